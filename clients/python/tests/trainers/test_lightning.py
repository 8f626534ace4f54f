import argparse
import contextlib
import os
import subprocess
import sys
from functools import partial
from pathlib import Path

import pytest
import tiny_lightning as tiny
import torch
from lightning.pytorch.callbacks import EarlyStopping, ModelCheckpoint, StochasticWeightAveraging
from lightning.pytorch.utilities import CombinedLoader
from tiny_lightning import Net, Stop, fit, loader
from torch.optim import lr_scheduler

import expid


def same(first, second):
    first, second = (w if isinstance(w, dict) else w.state_dict() for w in (first, second))
    return all(torch.equal(first[name], second[name]) for name in first)


def stepped(optimizer, net):
    return lr_scheduler.StepLR(optimizer, 3, 0.5)


def plateau(optimizer, net):
    return lr_scheduler.ReduceLROnPlateau(optimizer, "max", 0.5, patience=0)


def cosine(optimizer, net):
    return lr_scheduler.CosineAnnealingLR(optimizer, net.trainer.max_epochs)


def hidden(optimizer, net):
    return lr_scheduler.LambdaLR(optimizer, lambda epoch: 1 - epoch / net.trainer.max_epochs)


@pytest.mark.parametrize("schedule", [None, stepped])
def test_ten_epochs_and_then_twenty(corpus, schedule):
    net = partial(Net, schedule)
    run, model = fit(corpus, 10, net)
    assert (run.action, model.steps, run.result["epoch"]) == ("start", 40, 10)
    run, extended = fit(corpus, 20, net)
    assert (run.action, extended.steps) == ("resume", 40), run.next
    assert same(extended, fit(None, 20, net)[1])
    run, again = fit(corpus, 20, net)
    assert (run.action, again.steps) == ("done", 0)
    assert same(again, extended)


class Configured(Net):
    def __init__(self, args):
        super().__init__()
        self.args = args

    def configure_optimizers(self):
        return torch.optim.Adam(self.parameters(), self.args.lr)


class Fading(Configured):
    def training_step(self, batch, index):
        return super().training_step(batch, index) * (1 - self.current_epoch / self.args.epochs)


@pytest.mark.parametrize(("net", "action"), [(Configured, "resume"), (Fading, "start")])
def test_a_model_that_keeps_the_scripts_options(corpus, net, action):
    for epochs in (2, 4):
        args = argparse.Namespace(lr=0.01, epochs=epochs, output_dir=f"out-{epochs}")
        run, _ = fit(corpus, epochs, partial(net, args))
    assert run.action == action, run.next


@pytest.mark.parametrize("schedule", [cosine, hidden])
def test_a_schedule_over_the_budget_starts_afresh(corpus, schedule):
    fit(corpus, 2, partial(Net, schedule))
    run, model = fit(corpus, 4, partial(Net, schedule))
    assert (run.action, model.steps) == ("start", 16)


@pytest.mark.parametrize("error", [None, MemoryError])
@pytest.mark.parametrize("step", [10, 12])
@pytest.mark.parametrize(
    ("schedule", "saving", "arguments"),
    [
        (None, {}, {}),
        (cosine, {"save_last": True}, {}),
        (plateau, {}, {}),
        (stepped, {"every_n_train_steps": 2}, {}),
        (stepped, {}, {"val_check_interval": 2}),
        (stepped, {}, {"check_val_every_n_epoch": 2}),
        (stepped, {}, {"max_steps": 22}),
        (plateau, {}, {"max_steps": 22}),
        (stepped, {"every_n_train_steps": 3}, {"max_steps": 22}),
    ],
)
def test_an_interrupted_run_ends_as_an_unbroken_one(
    corpus, schedule, saving, arguments, step, error
):
    def attempt(corpus, *callbacks):
        callbacks = [*callbacks, ModelCheckpoint(**saving)]
        return fit(corpus, 6, partial(Net, schedule), callbacks=callbacks, **arguments)

    with pytest.raises(error) if error else contextlib.nullcontext():
        attempt(corpus, Stop(step, error))
    run, resumed = attempt(corpus)
    assert run.action == "resume"
    assert same(resumed, attempt(None)[1])


class Stateful:
    """A loader that can go on from inside an epoch."""

    def __init__(self):
        self.batches, self.taken = list(loader(shuffle=False)), 0

    def __len__(self):
        return len(self.batches)

    def __iter__(self):
        self.taken %= len(self)
        while self.taken < len(self):
            self.taken += 1
            yield self.batches[self.taken - 1]

    def state_dict(self):
        return {"taken": self.taken}

    def load_state_dict(self, state):
        self.taken = state["taken"]


@pytest.mark.parametrize("budget", [{}, {"max_steps": 22}])
@pytest.mark.parametrize("step", [7, 8, 9, 10])
def test_a_stateful_loader_is_resumed_inside_an_epoch(corpus, step, budget):
    def attempt(corpus, *callbacks):
        callbacks = [*callbacks, ModelCheckpoint(every_n_train_steps=1)]
        return fit(corpus, 6, partial(Net, stepped, dropout=0), Stateful(), callbacks, **budget)

    with pytest.raises(MemoryError):
        attempt(corpus, Stop(step, MemoryError))
    run, resumed = attempt(corpus)
    assert run.checkpoint["step"] == step - 1
    assert same(resumed, attempt(None)[1])


def test_checkpoints_are_truthful(corpus, client):
    savers = [
        ModelCheckpoint("full", save_last=True),
        ModelCheckpoint("light", monitor="val_loss", save_weights_only=True),
    ]
    run, _ = fit(corpus, 3, callbacks=savers)
    records = [c for c in client.checkpoints(run=run.ids["run"]) if not c["missing"]]
    assert {c["uri"] for c in records} == {str(p) for p in Path.cwd().rglob("*.ckpt")}
    for record in records:
        saved = torch.load(record["uri"])
        assert (record["step"], record["epoch"]) == (saved["global_step"], saved["global_step"] / 4)
        assert record["resumable"] == ("optimizer_states" in saved)


def test_without_checkpointing_there_is_still_a_result(corpus):
    fit(corpus, 2, enable_checkpointing=False)
    run, model = fit(corpus, 4, enable_checkpointing=False)
    assert (run.action, model.steps) == ("resume", 8)
    assert same(model, fit(None, 4)[1])


def test_a_budget_in_steps(corpus):
    assert fit(corpus, None, max_steps=6)[1].steps == 6
    assert fit(corpus, None, max_steps=6)[0].done
    assert same(fit(corpus, None, max_steps=10)[1], fit(None, None, max_steps=10)[1])


def test_early_stopping(corpus, client):
    def attempt():
        return fit(corpus, 9, callbacks=[EarlyStopping("val_loss", min_delta=9, patience=2)])

    run, model = attempt()
    assert (model.steps, next(client.attempts(run.ids["run"]))["outcome"]) == (12, "stopped_early")
    assert attempt()[0].done


def test_an_early_stop_at_the_budget_is_not_trained_past(corpus):
    def attempt(epochs):
        return fit(corpus, epochs, callbacks=[EarlyStopping("val_loss", min_delta=9, patience=2)])

    _, short = attempt(3)
    run, long = attempt(9)
    assert (run.action, long.steps, run.result["epoch"]) == ("resume", 0, 3)
    assert same(long, short)


def normalized():
    net = Net()
    net.layers.insert(1, torch.nn.BatchNorm1d(8))
    return net


@pytest.mark.parametrize("net", [Net, normalized])
def test_the_result_is_the_average_that_is_delivered(corpus, net):
    def attempt(epochs):
        return fit(corpus, epochs, net, callbacks=[StochasticWeightAveraging(0.01, 0.5)])

    run, first = attempt(4)
    assert same(first, attempt(4)[1])
    os.remove(run.result["uri"])
    assert not attempt(4)[0].done
    assert attempt(8)[0].action == "start"


class Halved(Net):
    def on_train_end(self):
        self.layers[0].weight.data /= 2


def test_what_is_done_at_the_end_is_not_resumed_from(corpus):
    fit(corpus, 2, Halved, enable_checkpointing=False)
    assert same(fit(corpus, 4, Halved, enable_checkpointing=False)[1], fit(None, 4, Halved)[1])


def test_a_used_trainer_is_refused(corpus):
    _, model = fit(corpus, 1)
    model.trainer.fit_loop.max_epochs = 2
    with pytest.raises(expid.ConfigError, match="trained before"):
        model.trainer.fit(model, loader())


class Paired(Net):
    def training_step(self, batch, index):
        return super().training_step(batch[0], index)


def test_whatever_changes_the_weights_counts(corpus):
    def frozen():
        net = Net()
        net.layers[0].requires_grad_(False)
        return net

    def variants():
        return [
            {},
            {"seed": 1},
            {"net": partial(Net, rate=0.02)},
            {"net": partial(Net, dropout=0.3)},
            {"net": frozen},
            {"base_model": "a"},
            {"base_model": "a", "net": partial(Net, dropout=0.3)},
            {"net": Paired, "data": [loader(), loader(8)]},
            {"net": Paired, "data": CombinedLoader([loader(), loader(8)], "min_size")},
            {"data": loader(15)},
            {"data": loader(batch_size=2)},
            {"data": loader(shuffle=False)},
            {"gradient_clip_val": 0.1},
            {"accumulate_grad_batches": 2},
            {"limit_train_batches": 1},
        ]

    assert {fit(corpus, 1, **variant)[0].action for variant in variants()} == {"start"}
    assert {fit(corpus, 1, **variant)[0].action for variant in variants()} == {"done"}


def test_every_rank_gets_the_verdict(corpus):
    def launch(corpus, epochs):
        subprocess.run(
            [sys.executable, tiny.__file__, corpus, str(epochs)], check=True, timeout=300
        )
        return [torch.load(f"rank-{rank}.pt") for rank in (0, 1)]

    assert [report[:2] for report in launch(corpus, 2)] == [("start", 4)] * 2
    extended = launch(corpus, 3)
    assert [report[:2] for report in extended] == [("resume", 2)] * 2
    assert same(extended[0][2], launch("-", 3)[0][2])
