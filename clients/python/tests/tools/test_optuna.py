"""Real Optuna studies under `expid.optuna.launch`."""

import shutil

import pytest
from conftest import SOURCE
from projects import Project

from scripts import Scripts

EXAMPLE = SOURCE / "examples/optuna"
OBJECTIVE = """
import argparse, functools, json, random
import optuna
import expid.optuna

parser = argparse.ArgumentParser()
parser.add_argument("--name")
parser.add_argument("--epochs", type=int, default=4)
parser.add_argument("--rates", type=float, nargs="+", default=[0.5])
parser.add_argument("--prune", action="store_true")
args = parser.parse_args()

def objective(trial, epochs):
    lr = trial.suggest_float("lr", 0.0, 1.0)
    random.seed(0)
    state = {"w": random.random()}
    # before
    with expid.optuna.launch(trial, {"epochs": epochs}, metric="loss", corpus=CORPUS) as run:
        # inside
        run.track(state=state)
        for epoch in run.epochs():
            state["w"] += lr * (5 + random.random() / 100 - state["w"])
            run.log(loss=abs(5 - state["w"]))
            print("epoch", epoch)
            # last
    return run.metrics["loss"]

def show(study):
    for trial in study.trials:
        print("RESULT", json.dumps([trial.state.name, trial.value, trial.intermediate_values]))
"""
STUDY = """
pruner = optuna.pruners.MedianPruner(1, 2) if args.prune else optuna.pruners.NopPruner()
study = optuna.create_study(study_name=args.name, pruner=pruner, storage=None)
for rate in args.rates:
    study.enqueue_trial({"lr": rate})
study.optimize(lambda trial: objective(trial, args.epochs), n_trials=len(args.rates))
show(study)
"""


@pytest.fixture(scope="module")
def scripts():
    scripts = Scripts("import optuna, optuna.storages._rdb.storage, sqlalchemy.orm, alembic")
    yield scripts
    scripts.close()


@pytest.fixture
def project(scripts, tmp_path, corpus):
    project = Project(scripts, tmp_path / "project", corpus)
    project.write("train.py", OBJECTIVE + STUDY)
    return project


def test_a_repeated_trial_is_not_trained_and_reports_what_was_stored(project):
    assert project.run("--rates", 0.5, 0.2, 0.5) == [0, 1, 2, 3] * 2
    first, other, again = project.results
    assert first == again != other
    assert list(again[2]) == ["1", "2", "3", "4"]


@pytest.mark.parametrize(
    "storage",
    [
        "'sqlite:///studies.db'",
        "optuna.storages.JournalStorage(optuna.storages.journal.JournalFileBackend('studies.txt'))",
    ],
)
def test_a_second_study_reuses_and_extends_the_first(project, storage):
    project.edit("train.py", "storage=None", f"storage={storage}")
    project.run("--name", "a", "--rates", 0.5, 0.2, "--epochs", 2)
    assert project.run("--name", "b", "--rates", 0.2, 0.9, "--epochs", 3) == [2, 0, 1, 2]
    assert list(project.results[0][2]) == ["1", "2", "3"]


def test_a_pruned_trial_is_recorded_as_such_and_can_be_extended(project, client):
    def pruned():
        corpus = client.ids(corpus=project.corpus)["ids"]["corpus"]
        return [it["id"] for it in client.search(kind="run", tag="pruned", under=corpus)]

    assert project.run("--prune", "--rates", 0.5, 0.1) == [0, 1, 2, 3, 0, 1]
    first = project.results
    assert [state for state, _, _ in first] == ["COMPLETE", "PRUNED"]
    (run,) = pruned()
    assert [it["detail"] for it in client.attempts(run)] == ["pruned at epoch 2"]

    assert project.run("--prune", "--rates", 0.5, 0.1) == []
    assert project.results == first

    assert project.run("--rates", 0.1) == [2, 3]
    assert pruned() == []
    assert project.results[0][2].items() >= first[1][2].items()

    # The pruner decides as before, though the trial has been finished since.
    assert project.run("--prune", "--rates", 0.5, 0.1) == []
    assert project.results == first


def test_trials_are_pruned_and_resumed_offline(project):
    assert project.run("--prune", "--rates", 0.5, 0.1, EXPID_OFFLINE="1") == [0, 1, 2, 3, 0, 1]
    assert project.run("--rates", 0.5, 0.1, EXPID_OFFLINE="1") == [2, 3]


RUNGS = """
candidates = [{"lr": rate} for rate in (0.1, 0.2, 0.3, 0.4)]
for rung in (1, 2, 4):
    study = optuna.create_study(pruner=optuna.pruners.NopPruner())
    for params in candidates:
        study.enqueue_trial(params | {"epochs": rung})
    study.optimize(OBJECTIVE, n_trials=len(candidates))
    ranked = sorted(study.trials, key=lambda trial: trial.value)
    candidates = [trial.params for trial in ranked[: len(ranked) // 2]]
show(study)
"""


@pytest.mark.parametrize(
    "objective",
    [
        "functools.partial(objective, epochs=rung)",
        "lambda trial: objective(trial, trial.suggest_int('epochs', 1, 4))",
    ],
)
def test_a_promoted_trial_resumes_from_its_last_rung(project, objective):
    project.write("train.py", OBJECTIVE + RUNGS.replace("OBJECTIVE", objective))
    assert project.run() == [0, 0, 0, 0, 1, 1, 2, 3]
    assert list(project.results[0][2]) == ["1", "2", "3", "4"]


def test_ask_and_tell(project):
    loop = "for _ in range(2):\n    trial = study.ask()\n    study.tell(trial, objective(trial, 2))"
    project.edit("train.py", STUDY.splitlines()[-2], loop)
    assert project.run("--rates", 0.5, 0.2) == [0, 1, 0, 1]
    assert project.run("--rates", 0.2, 0.3) == [0, 1]


@pytest.mark.parametrize(
    ("place", "line"),
    [
        ("# inside", "random.seed(trial.number)"),
        ("# inside", "random.seed(eval('trial.number'))"),
        ("# inside", "random.seed(len(trial.study.trials))"),
        ("# inside", "random.seed(len(study.get_trials()))"),
        ("# before", "random.seed(trial.suggest_int('seed', 0, 10**15))"),
    ],
)
def test_whatever_else_the_training_takes_from_the_study_counts(project, place, line):
    project.edit("train.py", place, line)
    assert project.run("--rates", 0.5, 0.5, "--epochs", 1) == [0, 0]


def test_suggested_parameters_count_in_a_plain_launch_too(project):
    project.edit("train.py", "expid.optuna.launch(trial, ", "expid.launch(")
    project.edit("train.py", ' metric="loss",', "")
    assert project.run("--rates", 0.5, 0.2, 0.5, "--epochs", 1) == [0, 0]
    project.edit("train.py", "# inside", "random.seed(trial.suggest_int('seed', 0, 10**15))")
    assert project.run("--rates", 0.5, 0.5, "--epochs", 1) == [0, 0]


def test_a_model_that_passes_from_trial_to_trial_is_no_repeat(project):
    project.edit("train.py", '    state = {"w": random.random()}\n', "")
    project.edit("train.py", "def objective", 'state = {"w": 0.0}\ndef objective')
    assert project.run("--rates", 0.5, 0.5, "--epochs", 1) == [0, 0]


def test_a_use_of_the_budget_misses(project):
    project.edit("train.py", "# before", "lr /= epochs")
    project.run("--epochs", 1)
    assert project.run("--epochs", 2) == [0, 1]
    assert "uses the budget" in project.output


def test_the_programs_own_pruning_is_recorded_too(project):
    project.edit("train.py", ' metric="loss",', "")
    lines = (
        "trial.report(abs(5 - state['w']), epoch)",
        "if trial.should_prune(): raise optuna.TrialPruned()",
    )
    project.edit("train.py", "# last", "\n            ".join(lines))
    assert project.run("--prune", "--rates", 0.5, 0.1) == [0, 1, 2, 3, 0, 1, 2]
    assert project.run("--rates", 0.5, 0.1) == [2, 3]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("# inside", "lr *= trial.suggest_int('k', 1, 2)", "suggest 'k' before the launch"),
        ('metric="loss"', 'metric="los"', "the pruner needs 'los'"),
    ],
)
def test_mistakes_are_named(project, old, new, message):
    project.edit("train.py", old, new)
    project.run(status=1)
    assert message in project.output


def test_the_example_finds_the_same_best_trial_in_fewer_epochs(scripts, tmp_path):
    project = shutil.copytree(EXAMPLE, tmp_path / "it")
    plain, reusing = (scripts.run(project, name, 0, 4) for name in ("plain.py", "search.py"))
    assert plain.splitlines()[-1] == reusing.splitlines()[-1]
    assert plain.count("pruned") == reusing.count("pruned") > 0
    assert 0 < reusing.count("\nepoch") < plain.count("\nepoch")
