"""A fit that was stopped, killed and extended ends just as the unbroken one, or says not."""

import multiprocessing
import os
from pathlib import Path

import lightning.pytorch as pl
import pytest
import torch
from lightning.fabric.plugins.environments.lightning import find_free_network_port
from lightning.pytorch.utilities.exceptions import SIGTERMException
from lightning_setups import BEST, SETUPS, launch, outcome, trial
from tiny_lightning import Batches, loader

from expid.inputs.watcher import watcher


@pytest.mark.parametrize("name", SETUPS)
def test_it_rejoins_the_unbroken_run(name, corpus):
    run, redone = trial(name, corpus)
    assert (redone, bool(run.result["exact"])) == SETUPS[name][:2]


@pytest.mark.parametrize("name", ["the best", "state on the module", "random persistent workers"])
def test_a_check_trains_again_and_compares(name, corpus):
    for epochs in (1, 2):
        launch(name, corpus, epochs)
    run, _, batches = launch(name, corpus, 2, options={"check": True})
    assert batches == 8
    assert (run.comparison["outcome"] == "identical") == SETUPS[name][1], run.comparison


def test_a_launch_can_refuse_other_draws(corpus):
    name = "random persistent workers"
    launch(name, corpus, 2, stop=[6])
    run, model, batches = launch(name, corpus, 2, options={"exact": True})
    assert (batches, run.result["exact"]) == (5, True)
    assert outcome(model) == outcome(launch(name, None, 2)[1])


def test_a_launch_can_accept_a_lossy_resume(corpus, caplog):
    launch("reloading", corpus, 2, stop=[6])
    assert "lossy, because the loaders in use were made in an earlier epoch" in caplog.text
    run, _, batches = launch("reloading", corpus, 2, options={"lossy": True})
    assert (batches, run.result["exact"]) == (2, False)


@pytest.mark.parametrize(
    ("name", "saving", "action"),
    [
        ("a plateau", {"save_last": True}, "done"),
        ("the best", BEST, "done"),
        ("a stream by epochs", {"every_n_train_steps": 1}, "done"),
        ("a change at the end", {}, "resume"),
        ("a budget in steps", {"every_n_train_steps": 2}, "resume"),
    ],
)
def test_a_shorter_run_is_taken_from_a_longer_one(name, saving, action, corpus):
    saving = saving | {"save_top_k": -1}
    launch(name, corpus, 3, saving=saving)
    run, model, batches = launch(name, corpus, 1, saving=saving)
    assert (run.action, batches) == (action, 0)
    assert outcome(model) == outcome(launch(name, None, 1, saving=saving)[1])


@watcher.paused()
def loss_of(model, which):
    return model.trainer.test(model, loader(4, shuffle=False), ckpt_path=which, verbose=False)


@pytest.mark.parametrize("name", ["the best", "the best under one name"])
def test_the_best_is_found_kept_and_marked(name, corpus, client):
    unbroken = launch(name, None, 4)[1]
    launch(name, corpus, 1)
    with watcher.paused():
        earlier = {path: path.read_bytes() for path in Path("saved").rglob("*.ckpt")}
    for action in ("resume", "done"):
        run, model, _ = launch(name, corpus, 4)
        assert run.action == action, run.next["reason"]
        assert all(loss_of(model, it) == loss_of(unbroken, it) for it in ("best", "last"))
    with watcher.paused():
        assert {path: path.read_bytes() for path in earlier} == earlier
    best = model.trainer.checkpoint_callback.best_model_path
    records = [each for each in client.checkpoints(run=run.ids["run"]) if not each["missing"]]
    assert [(each["uri"], each["epoch"]) for each in records if each["best"]] == [(best, 2)]
    os.remove(best)
    assert launch(name, corpus, 4)[2] == 12, "without its best, the result does not serve"


class Crash(pl.callbacks.Checkpoint):
    """Comes after the ModelCheckpoint has replaced its best, and before the next resume point."""

    def on_train_epoch_end(self, trainer, model):
        if trainer.current_epoch == 1:
            trainer.checkpoint_callbacks[-1].on_train_epoch_end(trainer, model)
            raise MemoryError


def test_a_crash_just_after_a_new_best_loses_one_epoch(corpus):
    name = "the best under one name"
    with pytest.raises(MemoryError):
        launch(name, corpus, 3, callbacks=[Crash()])
    _, model, batches = launch(name, corpus, 1)
    assert batches == 0
    assert outcome(model) == outcome(launch(name, None, 1)[1])


class Expired(pl.callbacks.Timer):
    """Each batch takes a second."""

    seconds = 0

    def on_train_batch_start(self, *arguments):
        self.seconds += 1

    def time_elapsed(self, stage=None):
        return self._offset + self.seconds


@pytest.mark.parametrize("name", ["a late strategy", "uneven accumulation"])
def test_a_time_limit_is_for_one_attempt(name, corpus):
    counts = []
    while sum(counts) < 8:
        run, model, batches = launch(name, corpus, 2, callbacks=[Expired({"seconds": 2})])
        assert batches >= 1 and len(counts) < 4
        counts.append(batches)
    assert run.result and len(counts) > 1
    assert outcome(model)["weights"] == outcome(launch(name, None, 2)[1])["weights"]


class Terminate(Batches):
    def on_train_batch_end(self, trainer, *rest):
        if trainer.global_step == self.last:
            trainer._signal_connector.received_sigterm = True  # as Lightning's handler does


@pytest.mark.parametrize("step", [6, 8])
def test_a_terminated_fit_loses_no_step(step, corpus):
    with pytest.raises(SIGTERMException):
        launch("a plateau", corpus, 3, callbacks=[Terminate(step)])
    _, model, batches = launch("a plateau", corpus, 3)
    assert batches == 12 - step
    assert outcome(model) == outcome(launch("a plateau", None, 3)[1])


class Satisfied(pl.Callback):
    def on_train_epoch_end(self, trainer, model):
        trainer.should_stop = trainer.current_epoch == 1


def test_a_stop_by_the_users_own_rule_is_not_trained_past(corpus):
    for _ in range(2):
        run, model, _ = launch("plain", corpus, 4, callbacks=[Satisfied()])
        assert (model.trainer.global_step, run.result) == (8, None)


def test_every_file_is_recorded_at_its_own_position(corpus, client):
    run, _, _ = launch("the best two inside epochs", corpus, 3)
    records = [each for each in client.checkpoints(run=run.ids["run"]) if not each["missing"]]
    assert {each["uri"] for each in records} == set(map(str, Path.cwd().rglob("*.ckpt")))
    for record in records:
        saved = torch.load(record["uri"])
        assert (record["step"], record["epoch"]) == (saved["global_step"], saved["global_step"] / 4)
        assert record["resumable"] == ("expid" in saved)


def as_rank(rank, port, corpus):
    os.environ.update(LOCAL_RANK=str(rank), MASTER_ADDR="127.0.0.1", MASTER_PORT=str(port))
    for at, name in enumerate(["a stream", "logged metrics", "the best two inside epochs"]):
        run, redone = trial(name, f"{corpus}-{at}", devices=2, strategy="ddp")
        assert run.result["exact"] and redone <= 3, (name, redone)


def test_two_processes(corpus):
    port, fork = find_free_network_port(), multiprocessing.get_context("fork")
    ranks = [fork.Process(target=as_rank, args=(rank, port, corpus)) for rank in (0, 1)]
    for rank in ranks:
        rank.start()
    try:
        for rank in ranks:
            rank.join(300)
            assert rank.exitcode == 0
    finally:
        for rank in ranks:
            rank.kill()
