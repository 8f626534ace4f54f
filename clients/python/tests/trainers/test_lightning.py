"""What counts of a Lightning Trainer, what its result is, and what is refused."""

import inspect
import os
from functools import partial

import lightning.pytorch as pl
import pytest
import torch
from lightning.pytorch.callbacks import EarlyStopping, ModelCheckpoint, StochasticWeightAveraging
from lightning.pytorch.plugins import AsyncCheckpointIO, Precision
from lightning.pytorch.strategies import SingleDeviceStrategy
from lightning.pytorch.utilities import CombinedLoader
from lightning_setups import Halved, Paired, normalized, stepped, weights
from tiny_lightning import Net, fit, loader

import expid
from expid.launcher import Options
from expid.lightning import Expid


def same(first, second):
    return weights(first.state_dict()) == weights(second.state_dict())


def test_ten_epochs_and_then_twenty(corpus):
    net = partial(Net, stepped)
    run, _, batches = fit(corpus, 10, net)
    assert (run.action, batches, run.result["epoch"]) == ("start", 40, 10)
    run, extended, batches = fit(corpus, 20, net)
    assert (run.action, batches) == ("resume", 40), run.next
    assert same(extended, fit(None, 20, net)[1])
    run, again, batches = fit(corpus, 20, net)
    assert (run.action, batches) == ("done", 0)
    assert same(again, extended)


def test_without_checkpointing_there_is_still_a_result(corpus):
    fit(corpus, 2, enable_checkpointing=False)
    run, model, batches = fit(corpus, 4, enable_checkpointing=False)
    assert (run.action, batches) == ("resume", 8)
    assert same(model, fit(None, 4)[1])


def test_a_saver_that_was_added_since_delivers_the_result(corpus):
    fit(corpus, 1, enable_checkpointing=False)
    run, _, _ = fit(corpus, 1, callbacks=[saver := ModelCheckpoint(save_last=True)])
    assert saver.best_model_path == saver.last_model_path == run.checkpoint["uri"]


def impatient(corpus, epochs):
    return fit(corpus, epochs, callbacks=[EarlyStopping("val_loss", min_delta=9, patience=2)])


def test_early_stopping(corpus, client):
    run, _, batches = impatient(corpus, 9)
    assert (batches, next(client.attempts(run.ids["run"]))["outcome"]) == (12, "stopped_early")
    assert impatient(corpus, 9)[0].done


def test_an_early_stop_at_the_budget_is_not_trained_past(corpus):
    short = impatient(corpus, 3)[1]
    run, long, batches = impatient(corpus, 9)
    assert (batches, run.result["epoch"]) == (0, 3)
    assert same(long, short)


@pytest.mark.parametrize("net", [Net, normalized])
def test_the_result_is_the_average_that_is_delivered(corpus, net):
    def attempt(corpus, epochs):
        return fit(corpus, epochs, net, callbacks=[StochasticWeightAveraging(0.01, 0.5)])

    unbroken = attempt(None, 4)[1]
    for action in ("start", "done"):
        run, model, _ = attempt(corpus, 4)
        assert run.action == action and same(model, unbroken)
    os.remove(run.result["uri"])
    run, model, _ = attempt(corpus, 4)
    assert not run.done and same(model, unbroken)
    assert attempt(corpus, 8)[0].action == "start"


class HalvedLast(Net):
    def on_fit_end(self):
        self.layers[0].weight.data /= 2


def halving():
    return [pl.callbacks.LambdaCallback(on_train_end=lambda _, net: Halved.on_train_end(net))]


@pytest.mark.parametrize(("net", "callbacks"), [(Halved, list), (HalvedLast, list), (Net, halving)])
def test_what_is_done_at_the_end_is_done_once(corpus, net, callbacks):
    def attempt(corpus, epochs):
        return fit(corpus, epochs, net, callbacks=callbacks(), enable_checkpointing=False)

    attempt(corpus, 1)
    for batches in (4, 0):
        _, model, trained = attempt(corpus, 2)
        assert trained == batches and same(model, attempt(None, 2)[1])


def test_the_run_of_an_mlflow_logger_is_linked(corpus, client):
    class MLFlowLogger(pl.loggers.logger.DummyLogger):
        _tracking_uri, experiment_id, run_id = "https://mlflow.example", "3", "m1"

    run, _, _ = fit(corpus, 1, logger=MLFlowLogger())
    [tracker] = client.provenance(run.next["claim"]["id"])["trackers"]
    assert tracker["url"] == "https://mlflow.example/#/experiments/3/runs/m1"


def test_a_used_trainer_is_refused(corpus):
    model = fit(corpus, 1)[1]
    model.trainer.fit_loop.max_epochs = 2
    with pytest.raises(expid.ConfigError, match="trained before"):
        model.trainer.fit(model, loader())


def test_saving_in_the_background_is_refused(corpus):
    with pytest.raises(expid.ConfigError, match="AsyncCheckpointIO"):
        fit(corpus, 1, plugins=[AsyncCheckpointIO()])


@pytest.mark.parametrize("version", ["2.5.5", "2.7.0"])
def test_another_version_is_refused(monkeypatch, version):
    monkeypatch.setattr(pl, "__version__", version)
    with pytest.raises(expid.ConfigError, match=f"Lightning 2.6, and this is {version}"):
        Expid(corpus="any")


def test_it_takes_every_option_of_a_launch():
    assert Options.__annotations__.keys() <= inspect.signature(Expid).parameters.keys()


class Scaled(Precision):
    def __init__(self, scale):
        self.scale = scale

    def pre_backward(self, loss, module):
        return super().pre_backward(loss * self.scale, module)


class Tuned(SingleDeviceStrategy):
    def __init__(self, setting):
        super().__init__()
        self.setting = setting


def test_whatever_changes_the_result_counts(corpus):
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
            {"options": {"base_model": "a"}},
            {"options": {"base_model": "a"}, "net": partial(Net, dropout=0.3)},
            {"net": Paired, "data": [loader(), loader(8)]},
            {"net": Paired, "data": CombinedLoader([loader(), loader(8)], "min_size")},
            {"data": loader(15)},
            {"data": loader(batch_size=2)},
            {"data": loader(shuffle=False)},
            {"data": loader(generator=torch.Generator().manual_seed(1))},
            {"data": loader(generator=torch.Generator().manual_seed(2))},
            {"gradient_clip_val": 0.1},
            {"accumulate_grad_batches": 2},
            {"limit_train_batches": 1},
            {"num_sanity_val_steps": 0},
            {"plugins": [Scaled(1.0)]},
            {"plugins": [Scaled(0.1)]},
            {"strategy": Tuned(1)},
            {"strategy": Tuned(2)},
            {"callbacks": [ModelCheckpoint(monitor="val_loss")]},
            {"callbacks": [ModelCheckpoint(monitor="val_loss", mode="max")]},
            {"callbacks": [ModelCheckpoint(monitor="loss")]},
        ]

    for action in ("start", "done"):
        assert [fit(corpus, 1, **each)[0].action for each in variants()] == [action] * 25
