"""Each program in tests/programs is trained, changed, and launched again.

Its case.json says what changes, and whether the first training must then be reused. Whatever is
reused, the weights must be those of a fresh training.
"""

import json
import os
import shutil
import subprocess
import sys
import uuid
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from conftest import PROGRAM, SOURCE

CASES = SOURCE / "tests/programs"


def train(folder, corpus, epochs, environment):
    command = [sys.executable, "train.py", str(epochs)]
    environment = environment | {"CORPUS": corpus}
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout.splitlines()[-1]) | {"stderr": done.stderr}


def copy(source, target):
    if source.exists():
        ignored = shutil.ignore_patterns("edit", "case.json")
        shutil.copytree(source, target, ignore=ignored, dirs_exist_ok=True)


def judge(source, scratch, environment):
    case = json.loads((source / "case.json").read_text())
    then, corpus = case["then"], f"programs/{uuid.uuid4()}@1"
    copy(source, folder := scratch / "first")
    train(folder, corpus, case.get("epochs", 4), environment)
    if then.get("moved"):
        copy(source, folder := scratch / "else where")
    copy(source / "edit", folder)
    environment = environment | then.get("env", {})
    second = train(folder, corpus, then["epochs"], environment)
    if case["must_reuse"]:
        assert second["from"] == 4, second["stderr"]
    if second["from"]:  # otherwise it was a fresh training itself
        fresh = train(folder, corpus + "0", then["epochs"], environment)
        assert (fresh["from"], fresh["weights"]) == (0, second["weights"])


@pytest.fixture(scope="module")
def judging(request, service, tmp_path_factory):
    """Starts all the selected cases, two at a time, when the first is asked for."""
    selected = [
        it.callspec.params["case"] for it in request.session.items if it.module is request.module
    ]
    started = {}
    with ThreadPoolExecutor(2) as pool:

        def result(case):
            environment = os.environ | {"PATH": f"{Path(PROGRAM).parent}:{os.environ['PATH']}"}
            for name in [] if started else selected:
                scratch = tmp_path_factory.mktemp(name)
                started[name] = pool.submit(judge, CASES / name, scratch, environment)
            return started[case].result()

        yield result


@pytest.mark.parametrize("case", sorted(path.parent.name for path in CASES.glob("*/case.json")))
def test_no_false_hit(case, judging):
    judging(case)
