"""Real Hydra programs under `@expid.hydra.launch`, each launched again after a change."""

import json
import subprocess
import sys

import pytest
from projects import Project

import expid
import expid.hydra
from scripts import Scripts

PROGRAM = """
import json, os, random
from pathlib import Path
import hydra
from hydra.core.hydra_config import HydraConfig
from hydra.utils import to_absolute_path
from omegaconf import OmegaConf
import expid.hydra

@hydra.main(config_path="conf", config_name="config", version_base=None)
@expid.hydra.launch(corpus=CORPUS)
def main(cfg, run):
    random.seed(cfg.seed)
    target = float(Path(to_absolute_path(cfg.data), "target.txt").read_text())
    state, lr = {"w": random.random()}, cfg.optim.lr
    # before
    run.track(state=state)
    for epoch in run.epochs():
        state["w"] += lr * (target + random.random() / 100 - state["w"])
        run.log(loss=abs(target - state["w"]))
        print("epoch", epoch)
    Path(cfg.paths.report).write_text(str(state))
    print("RESULT", json.dumps(run.metrics["loss"]))
    return run.metrics["loss"]

main()
"""
CONFIG = """
defaults:
  - optim: sgd
  - _self_
epochs: 2
seed: 1
data: data
stamp: ${now:%H%M%S%f}
paths:
  out: ${hydra:runtime.output_dir}
  report: ${.out}/report-${stamp}.txt
"""


@pytest.fixture(scope="module")
def scripts():
    scripts = Scripts("import hydra, omegaconf")
    yield scripts
    scripts.close()


@pytest.fixture
def project(scripts, tmp_path, corpus):
    project = Project(scripts, tmp_path / "project", corpus)
    project.write("train.py", PROGRAM)
    project.write("conf/config.yaml", CONFIG)
    project.write("conf/optim/sgd.yaml", "lr: 0.1")
    project.write("conf/optim/adam.yaml", "lr: 0.3")
    project.write("data/target.txt", "5")
    return project


def add(project, line):
    project.edit("train.py", "# before", line)


def test_a_job_is_extended_and_then_done(project):
    mode = "hydra.job.chdir=true"
    assert project.run(mode) == [0, 1]
    assert project.run(mode, "epochs=4") == [2, 3]
    extended = project.results
    assert project.run(mode, "epochs=4") == []
    assert project.results == extended
    assert project.run(mode, "epochs=4", "+replicate=1") == [0, 1, 2, 3]
    assert project.results == extended
    assert list(project.directory.glob("runs/*/*/epoch-4"))

    project.write("data/target.txt", "6")
    assert project.run(mode) == [0, 1]


def test_a_sweep_shares_its_work_with_other_sweeps_and_single_jobs(project):
    assert project.run("optim=adam") == [0, 1]
    single = project.results
    assert project.run("--multirun", "optim=sgd,adam", "epochs=2,3") == [0, 1, 2, 2]
    sweep = project.results
    assert sweep[2:3] == single and len(set(sweep)) == 4
    assert project.run("--multirun", "hydra.job.chdir=true", "epochs=3,2", "optim=adam,sgd") == []
    assert project.results == [sweep[3], sweep[1], sweep[2], sweep[0]]
    assert project.run("optim.lr=0.3", "epochs=4") == [3]


def test_the_sweeper_gets_the_return_value_of_a_job_that_is_done(project):
    callback = """
        from hydra.experimental.callback import Callback
        class Show(Callback):
            def on_job_end(self, config, job_return, **more):
                print("RESULT", job_return.return_value)
    """
    project.write("show.py", callback)
    project.edit("train.py", "import expid.hydra", "import expid.hydra, show")
    project.edit("train.py", 'return run.metrics["loss"]', 'return state["w"]')
    words = "--multirun", "+hydra.callbacks.show._target_=show.Show", "seed=1,2"
    assert project.run(*words) == [0, 1, 0, 1]
    first = project.results
    assert project.run(*words) == []
    assert project.results == first and len(set(first)) == 4


def test_only_a_change_to_the_composed_config_misses(project):
    project.run()
    project.write("conf/optim/adam.yaml", "lr: 0.4")
    project.edit("conf/config.yaml", "epochs: 2", "epochs: 3  # longer")
    assert project.run("hydra.run.dir=elsewhere") == [2]
    project.write("conf/optim/sgd.yaml", "lr: 0.2")
    assert project.run() == [0, 1, 2]
    assert "/model/optim/lr has changed" in project.output


@pytest.mark.parametrize(
    "line",
    [
        'lr *= OmegaConf.load("conf/optim/adam.yaml").lr',
        'lr *= hydra.compose("config", ["optim=adam"]).optim.lr',
    ],
)
def test_a_group_file_that_the_program_reads_itself_counts(project, line):
    add(project, line)
    assert project.run("--multirun", "optim=adam,sgd") == [0, 1, 0, 1]
    project.write("conf/optim/adam.yaml", "lr: 0.4")
    assert project.run() == [0, 1]


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("lr /= cfg.epochs", []),
        ("lr /= cfg.period", ["+period=${epochs}"]),
        ("lr /= 1 + len(HydraConfig.get().overrides.task)", []),
        ("with open(run.directory / 'log', 'w'): pass\n    lr /= cfg.epochs", []),
    ],
)
def test_a_use_of_the_budget_misses(project, line, words):
    add(project, line)
    project.run(*words)
    assert project.run(*words, "epochs=3") == [0, 1, 2]
    assert "expid: start:" in project.output


@pytest.mark.parametrize(
    "line",
    [
        "random.seed(cfg.stamp)",
        "random.seed(eval('cfg.stamp'))",
        "random.seed(str(cfg.paths))",
        "cfg = cfg.paths; random.seed(cfg.report); cfg = OmegaConf.create({'paths': dict(cfg)})",
    ],
)
def test_a_value_of_the_job_counts_if_the_training_needs_it(project, line):
    add(project, line)
    assert project.run() == project.run() == [0, 1]


def test_the_number_of_a_job_counts_if_the_training_needs_it(project):
    add(project, "random.seed(HydraConfig.get().job.num)")
    assert project.run("--multirun", "seed=1,1") == [0, 1, 0, 1]
    assert project.run("--multirun", "seed=1,1") == []


def test_saving_in_the_directory_of_the_job_costs_nothing(project):
    add(project, "OmegaConf.save(cfg, Path(HydraConfig.get().runtime.output_dir, 'used.yaml'))")
    project.run()
    assert project.run("epochs=3") == [2]


def test_a_generator_that_is_seeded_once_ties_a_job_to_the_one_before(project):
    project.edit("train.py", "    random.seed(cfg.seed)\n", "")
    project.edit("train.py", "\nmain()", "\nrandom.seed(0)\nmain()")
    project.run("--multirun", "optim=sgd,adam")
    assert project.run("optim=adam") == [0, 1]


def test_what_was_read_before_a_sweep_counts_for_each_job_under_chdir(project, tmp_path):
    (tmp_path / "scale").write_text("1")
    read = "SCALE = float((Path.cwd().parent / 'elacs'[::-1]).read_text())\n@hydra.main"
    project.edit("train.py", "@hydra.main", read)
    add(project, "lr *= SCALE")
    words = "--multirun", "hydra.job.chdir=true", "seed=1,2"
    project.run(*words)
    (tmp_path / "scale").write_text("2")
    assert project.run(*words) == [0, 1, 0, 1]


def test_a_structured_config_and_a_corpus_that_it_names(project):
    program = """
        import enum
        from dataclasses import dataclass, field
        import hydra
        from hydra.core.config_store import ConfigStore
        import expid.hydra

        class Loss(enum.Enum):
            L1, L2 = 1, 2

        @dataclass
        class Optim:
            lr: float = 0.1

        @dataclass
        class Config:
            epochs: int = 2
            data: str = "data"
            loss: Loss = Loss.L1
            out: str = "${hydra:runtime.output_dir}"
            optim: Optim = field(default_factory=Optim)

        ConfigStore.instance().store(name="config", node=Config)

        @hydra.main(config_name="config", version_base=None)
        @expid.hydra.launch(corpus=lambda cfg: CORPUS + expid.content_id(cfg.data))
        def main(cfg: Config, run: expid.Run) -> None:
            state = {"w": 0.0}
            run.track(state=state)
            for epoch in run.epochs():
                state["w"] += cfg.optim.lr * cfg.loss.value
                print("epoch", epoch)

        main()
    """
    project.write("train.py", program)
    assert project.run("hydra.job.chdir=true") == [0, 1]
    assert project.run("--multirun", "epochs=3", "loss=L1,L2") == [2, 0, 1, 2]


def test_a_job_that_fails_is_resumed(project, client):
    project.edit("train.py", 'print("epoch", epoch)', 'print("epoch", epoch); assert epoch < 1')
    assert project.run("epochs=3", status=1) == [0, 1]
    assert project.run("epochs=3", status=1) == [1]


def test_mistakes_are_named():
    with pytest.raises(TypeError, match=r"main must take \(cfg, run\)"):

        @expid.hydra.launch(corpus="data@1")
        def main(cfg):
            pass

    with pytest.raises(TypeError, match="'corpus' is required"):
        expid.hydra.launch()


def test_a_saved_config_is_resolved_without_its_directories(project):
    def saved(folder, *words):
        project.run(f"hydra.run.dir={folder}", "epochs=1", *words)
        return expid.hydra.saved_config(project.directory / folder)

    project.edit("conf/config.yaml", "stamp: ${now:%H%M%S%f}", "stamp: ${hydra:job.name}")
    assert saved("a", "optim=adam", "+rate=${optim.lr}") == {
        "optim": {"lr": 0.3},
        "epochs": 1,
        "seed": 1,
        "data": "data",
        "stamp": "train",
        "paths": {},
        "rate": 0.3,
    }
    printed = subprocess.check_output([sys.executable, "-m", "expid.hydra", "project/a"])
    assert json.loads(printed) == expid.hydra.saved_config("project/a")

    lost = "seed=${now:%H:%f}", "+user='${oc.env:WHO,${seed}}'"
    first, second = saved("b", *lost), saved("c", *lost)
    assert {key for key in first if first[key] != second[key]} == {"seed", "user"}
    with pytest.raises(expid.ConfigError, match="is not an output folder of Hydra"):
        expid.hydra.saved_config(project.directory)
