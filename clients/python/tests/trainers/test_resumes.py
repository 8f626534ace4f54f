"""A Trainer that was stopped, killed and extended ends just as the unbroken one, or says not."""

import subprocess
import sys

import pytest
import setups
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
