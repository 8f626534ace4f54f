"""`expid check` and `check=True`, on programs whose reuse is right, nearly right and wrong."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import cli

JOB = """
import json, os, time
from pathlib import Path
epochs, resume = int(os.environ["EXPID_EPOCHS"]), os.environ.get("EXPID_CHECKPOINT")
first, w = json.loads(Path(resume, "state").read_text()) if resume else (0, 0.0)
for epoch in range(first, epochs):
    w += RATE * (1 - w)
Path(os.environ["EXPID_OUTPUT_DIR"], "state").write_text(json.dumps([epochs, w]))
Path(os.environ["EXPID_OUTPUT_DIR"], "train.log").write_text(str(time.time()))
"""
PROGRAM = """
import json, os, sys
import expid
config, state = {"epochs": int(sys.argv[1])}, {"w": 0.0}
epochs = config["epochs"]
check = json.loads(os.environ["EXPID_TEST_CHECK"])
with expid.launch(config, corpus=sys.argv[2], code="v1", budget_free=True, check=check) as run:
    run.track(state=state)
    for epoch in run.epochs():
        state["w"] += RATE * (1 - state["w"])
        run.log(w=state["w"])
print(json.dumps([run.action, run.comparison and run.comparison["outcome"]]))
"""
ANNEALED = "0.5 * (1 - epoch / epochs)"


def launcher(corpus, rate):
    Path("job.py").write_text(JOB.replace("RATE", rate))

    def launch(command, epochs, *options, status=0):
        Path("model.yaml").write_text(f"epochs: {epochs}\n")
        counted = ["--content-id", corpus, "--code", "job.py", "--budget-free", "--resumable"]
        job = ["--", sys.executable, "job.py"]
        return cli(command, *counted, *options, "model.yaml", *job, status=status)

    return launch


@pytest.mark.parametrize("rate, outcome", [("0.1", "identical"), ("(0.1 + epochs / 1e9)", "close")])
def test_a_right_reuse_passes(corpus, rate, outcome):
    launch = launcher(corpus, rate)
    assert "no result to check" in launch("check", 8, status=3).stderr
    launch("run", 4)
    assert "resume" in launch("run", 8).stderr
    assert launch("check", 8, "--withdraw").stdout.startswith(f"{outcome}: ")
    assert "resume" in launch("run", 12).stderr


@pytest.mark.parametrize("is_pasted", [False, True])
def test_a_wrong_declaration_is_found_and_withdrawn(corpus, is_pasted):
    launch = launcher(corpus, ANNEALED)
    for epochs in (4, 8, 12):
        launch("run", epochs)
    found = launch("check", 8, status=1)
    assert found.stdout.startswith("different: state differs by 0.0")
    advice = found.stderr.partition("nothing is withdrawn yet; to stop this reuse: expid ")[2]
    assert advice.startswith("declare ")
    if is_pasted:
        cli(*advice.split())
    else:
        assert "withdrawn: " in launch("check", 12, "--withdraw", status=1).stderr
    assert "start: " in launch("run", 16).stderr


def test_a_training_that_does_not_repeat_itself_withdraws_nothing(corpus):
    launch = launcher(corpus, "time.time() % 1 / 4")
    launch("run", 4)
    assert "Nothing was reused" in launch("check", 4, "--withdraw", status=1).stdout
    assert "done: " in launch("run", 4).stderr


@pytest.mark.parametrize(
    "rate, outcome, then", [("0.1", "identical", "resume"), (ANNEALED, "different", "start")]
)
def test_a_python_launch_is_checked(corpus, rate, outcome, then):
    Path("train.py").write_text(PROGRAM.replace("RATE", rate))

    def launch(epochs, check=None, **variables):
        words = [sys.executable, "train.py", str(epochs), corpus]
        variables["EXPID_TEST_CHECK"] = json.dumps(check)
        return json.loads(subprocess.check_output(words, env=os.environ | variables))

    assert launch(4) == ["start", None]
    assert launch(4, EXPID_CHECK="1") == ["start", "identical"]
    assert launch(4, check=False, EXPID_CHECK="1") == ["done", None]
    assert launch(8, check=True) == ["resume", None]
    assert launch(8, check="withdraw") == ["start", outcome]
    assert launch(12) == [then, None]
