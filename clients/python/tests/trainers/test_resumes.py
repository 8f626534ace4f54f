"""A Trainer that was stopped, killed and extended ends just as the unbroken one, or says not."""

import os
import subprocess
import sys
from unittest import mock

import numpy
import pytest
import setups
import tiny_transformers as tiny
import transformers
from setups import SETUPS, make, outcome, trial
from tiny_transformers import Steps, train


@pytest.mark.parametrize("name", SETUPS)
def test_it_rejoins_the_unbroken_run(name, corpus, client):
    run, launches = trial(name, corpus)
    marks = {each["resume"] for each in client.checkpoints(run=run.ids["run"])} - {None, "exact"}
    expected = SETUPS[name]["resume"]
    assert marks <= {expected}
    assert run.result["exact"] == (expected != "random")
    if expected == "exact":
        assert launches[-2] <= 4, "it should go on from step 8 or later"


@pytest.mark.parametrize(
    ("name", "steps"),
    [("a cache", 3), ("a stream that draws as dropout does", 5), ("a copy of the model", 12)],
)
def test_it_goes_back_to_the_last_exact_checkpoint(name, steps, corpus):
    train(make(name, 3), corpus, Steps(9, setups.stop))
    assert train(make(name, 3), corpus)[1] == steps


@pytest.mark.parametrize("part", ["hook", "layer", "method", "schedule"])
def test_a_change_that_cannot_be_saved_is_not_resumed(part, corpus):
    def made():
        return tiny.trainer(1, {"callbacks": [setups.Surgery(part)]}, save_steps=1)

    train(made(), corpus, Steps(3, setups.stop))
    assert train(made(), corpus)[1] == 3


class Unsaved(transformers.TrainerCallback):
    def __init__(self, part):
        self.part, self.seeds, self.steps = part, numpy.random.SeedSequence(0), {}

    def on_step_end(self, args, state, control, model, **objects):
        if self.part == "compiled object":
            self.seeds.spawn(1)
        elif self.part == "address":
            self.steps[id(next(model.parameters()))] = state.global_step
        else:
            os.environ.update(NOISE="1")


@pytest.mark.parametrize("part", ["compiled object", "address", "environment"])
def test_state_outside_plain_data_is_not_resumed(part, corpus, caplog):
    def made():
        os.environ.pop("NOISE", None)
        return tiny.trainer(1, {"callbacks": [Unsaved(part)]}, save_steps=1)

    with mock.patch.dict(os.environ):
        train(made(), corpus, Steps(3, setups.stop))
        assert "is lossy" in caplog.text
        assert train(made(), corpus)[1] == 4


def test_a_module_first_imported_in_training_prevents_a_resume(corpus, tmp_path, monkeypatch):
    (tmp_path / "late_noise.py").write_text("import torch\nNOISE = torch.randn(2)\n")
    monkeypatch.syspath_prepend(tmp_path)

    class Late(transformers.TrainerCallback):
        def on_step_begin(self, args, state, control, **objects):
            import late_noise  # noqa: F401

    def made():
        return tiny.trainer(1, {"callbacks": [Late()]}, save_steps=1)

    train(made(), corpus, Steps(3, setups.stop))
    del sys.modules["late_noise"]
    assert train(made(), corpus)[1] == 4


def test_a_run_whose_epochs_end_early_finishes_and_serves_only_its_budget(corpus):
    def made(steps):
        return tiny.trainer(1, {"callbacks": [setups.ShortEpochs()]}, max_steps=steps, save_steps=1)

    train(made(8), corpus, Steps(3, setups.stop))
    assert [train(made(8), corpus)[1] for _ in range(2)] == [3, 0]
    for steps in (4, 12):
        train(resumed := made(steps), corpus)
        (unbroken := made(steps)).train()
        assert outcome(resumed) == outcome(unbroken)


def test_a_launch_can_refuse_other_draws(corpus):
    assert trial("random persistent workers", corpus, exact=True)[0].result["exact"]


def test_a_launch_can_accept_a_lossy_resume(corpus, caplog):
    train(make("a copy of the model", 3), corpus, Steps(9, setups.stop))
    assert "Teacher[0].teacher changes during training, and cannot be saved" in caplog.text
    run, steps = train(make("a copy of the model", 3), corpus, lossy=True)
    assert (steps, run.result["exact"]) == (3, False)


@pytest.mark.parametrize(
    "name", ["plain", "evaluation by epoch", "a budget in steps", "a curriculum", "averaging"]
)
def test_a_shorter_run_is_taken_from_a_longer_one(name, corpus):
    train(make(name, 3, save_steps=1), corpus)
    assert train(shorter := make(name, 2, save_steps=1), corpus)[1] == 0
    (unbroken := make(name, 2, output_dir="unbroken")).train()
    assert outcome(shorter) == outcome(unbroken)


def test_a_best_checkpoint_from_two_attempts_ago_is_the_runs_own(corpus, monkeypatch):
    """As if each launch were a new process, which knows nothing of the earlier ones."""
    monkeypatch.setattr("expid.inputs.earlier.Earlier.add_model", lambda *arguments: None)
    _, launches = trial("saving only the best", corpus)
    assert launches[-2:] == [4, 0]


@pytest.mark.parametrize("name", ["the best by epoch", "saving only the best"])
def test_the_best_weights_are_recorded_with_their_own_metrics(name, corpus, client):
    run, _ = train(trainer := make(name, 3), corpus)
    last = [entry["eval_loss"] for entry in trainer.state.log_history if "eval_loss" in entry][-1]
    assert run.result["metrics"]["eval_loss"] == trainer.evaluate()["eval_loss"] != last
    kept = [each for each in client.checkpoints(run=run.ids["run"]) if not each["missing"]]
    best = {each["uri"] for each in kept if each["best"]}
    assert best == {trainer.state.best_model_checkpoint, run.result["uri"]}


def test_two_processes(corpus):
    names = ["no seedable sampler", "seeded masking", "a stream", "the best by epoch"]
    torchrun = ["-m", "torch.distributed.run", "--nproc-per-node=2", "--rdzv-backend=c10d"]
    local = ["--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    command = [sys.executable, *torchrun, *local, setups.__file__, corpus, *names]
    subprocess.run(command, check=True, timeout=600)
