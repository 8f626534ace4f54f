"""A week of ordinary work on a sweep of 200 models, in which nothing is trained needlessly.

Each pass over the sweep is one process that really launches its models. The project is edited in
between, and each command that is run is the one that the launch before it printed. The script's
variables EXPID_TEST_* stand for Ctrl-C and for a shorter pass, and never count.
"""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path

from conftest import cli

PROJECT = {
    "raw.txt": "One Two  THREE",
    "settings.json": json.dumps(
        {"epochs": 2, "log_every": 10, "note": "try 1", "wandb": {"project": "first"}}
    ),
    "README.md": "A sweep.",
    ".gitignore": "runs/\n",
    "clean.py": """
from pathlib import Path

import expid

with expid.stage("preprocessed", corpus=CORPUS) as stage:
    if not stage.done:
        (stage.directory / "text").write_text(" ".join(Path("raw.txt").read_text().lower().split()))
        stage.record(stage.directory / "text")
print(stage.action)
""",
    "train.py": """
import json
import os
from pathlib import Path

import expid


def train(config):
    with expid.launch(config, corpus=CORPUS, ignore=["log_every"]) as run:
        first, weight = 0, 0.0
        if run.checkpoint:
            first, weight = json.loads(Path(run.checkpoint["uri"]).read_text())
        if not run.done:
            if os.environ.get("EXPID_TEST_INTERRUPT"):
                raise KeyboardInterrupt
            target = len(Path(run.outputs.uri("preprocessed")).read_text())
            for epoch in range(first, config["epochs"]):
                weight += config["lr"] * (target - weight)
                path = run.directory / f"epoch-{epoch + 1}"
                path.write_text(json.dumps([epoch + 1, weight]))
                run.record(path, epoch=epoch + 1)
    print(run.action, weight)


with open("settings.json") as file:
    settings = json.load(file)
for lr in [number / 1000 for number in range(1, 201, int(os.environ["EXPID_TEST_EVERY"]))]:
    train({**settings, "lr": lr})
""",
}
STEPS = """
def step(weight, target, lr):
    return weight + lr * (target - weight)
"""
MODELS = 200


def edit(name, old, new):
    text = Path(name).read_text()
    assert old in text
    Path(name).write_text(text.replace(old, new))


def python(script, **variables):
    command = [sys.executable, script]
    environment = os.environ | {"EXPID_TEST_EVERY": "1"} | variables
    return subprocess.run(command, capture_output=True, text=True, env=environment, timeout=600)


def sweep(action, every=1, saying=""):
    """Launches the models, or some, each of which must get that verdict. Gives their weights."""
    done = python("train.py", EXPID_TEST_EVERY=str(every))
    lines = [line.split() for line in done.stdout.splitlines()]
    assert Counter(it for it, _ in lines) == {action: MODELS // every}, done.stderr[:2000]
    assert done.stderr.count(saying) >= MODELS or not saying
    return [weight for _, weight in lines]


def miss():
    """Begins the sweep, and interrupts its first training. Gives the line that explains it."""
    done = python("train.py", EXPID_TEST_INTERRUPT="1")
    assert not done.stdout and "KeyboardInterrupt" in done.stderr, done.stderr[:2000]
    return done.stderr.splitlines()[0]


def paste(line, reason, *more):
    """Runs the command that a line ends with, and gives the equivalence."""
    command = re.search(r"expid (equate .*) '\.\.\.'$", line)
    assert command, line
    return json.loads(cli(*shlex.split(command[1]), reason, *more, "--json").stdout)


def test_the_week(client, corpus, tmp_path, monkeypatch):
    (tmp_path / "project").mkdir()
    monkeypatch.chdir(tmp_path / "project")
    for name, text in PROJECT.items():
        Path(name).write_text(text.replace("CORPUS", repr(corpus)))
    subprocess.run(["git", "init", "-q"], check=True)
    subprocess.run(["git", "add", "."], check=True)
    assert python("clean.py").stdout == "start\n"
    weights = sweep("start")
    assert len(set(weights)) == MODELS

    # A comment, another tracker project and another log_every need no declaration.
    edit("train.py", "def train", "# Trains one model.\ndef train")
    edit("settings.json", "first", "second")
    edit("settings.json", '"log_every": 10', '"log_every": 50')
    assert sweep("done") == weights

    # A refactor.
    Path("steps.py").write_text(STEPS)
    edit("train.py", "import expid\n", "import expid\nfrom steps import step\n")
    edit("train.py", '+= config["lr"] * (target - weight)', '= step(weight, target, config["lr"])')
    assert "train.py has changed and steps.py has been added since model" in (line := miss())
    refactor = paste(line, "moved the step into a module")
    assert sweep("done", saying="moved the step into a module") == weights

    # A new option, whose default is what the code did before.
    edit("settings.json", '"epochs"', '"decay": 0, "epochs"')
    edit("train.py", "first, weight = 0, 0.0", 'first, weight, decay = 0, 0.0, config["decay"]')
    edit("train.py", "step(weight, ", "step(weight * (1 - decay), ")
    paste(miss(), "decay is off by default")
    assert sweep("done") == weights

    # A field that only matters to people, and that nobody thought of ignoring.
    edit("settings.json", '"note": "try 1"', '"note": "try 2"')
    paste(miss(), "it is only a note", "--any-value", "note")
    edit("settings.json", "try 2", "try 3")

    # The checkout moves. Its results stay where they were recorded.
    moved = tmp_path / "elsewhere" / "renamed"
    shutil.copytree(".", moved, ignore=shutil.ignore_patterns("runs"))
    monkeypatch.chdir(moved)
    assert sweep("done", every=10) == weights[::10]

    with monkeypatch.context() as teammate:
        home = tmp_path / "teammate"
        shutil.copytree(".", home / "work" / "sweep")
        teammate.chdir(home / "work" / "sweep")
        teammate.setenv("HOME", str(home))
        teammate.setenv("EXPID_CACHE_DIR", str(home / "cache"))
        teammate.setenv("EXPID_TOKEN", client.create_token(corpus, "writer")["token"])
        assert sweep("done") == weights

    # The cleaning is rewritten, and gives the same text.
    edit("clean.py", ".lower()", ".casefold()")
    assert python("clean.py").stdout == "start\n"
    assert sweep("done") == weights

    # Real changes still miss: to the option, to the cleaned text, and to the code.
    edit("settings.json", '"decay": 0', '"decay": 0.5')
    assert "/model/decay has changed" in miss()
    edit("settings.json", '"decay": 0.5', '"decay": 0')
    edit("clean.py", '" ".join', '"".join')
    assert python("clean.py").stdout == "start\n"
    assert re.search("the output of stage .* has changed .* --input output:", miss())
    edit("clean.py", '"".join', '" ".join')
    assert python("clean.py").stdout == "done\n"
    edit("steps.py", "weight + lr", "weight + 2 * lr")
    assert "steps.py has changed" in (line := miss())

    # That last one is wrongly declared harmless, and longer runs and a fine-tune are built on it.
    wrong = paste(line, "it looks the same to me")
    edit("settings.json", '"epochs": 2', '"epochs": 3')
    spliced = sweep("resume", every=10)
    last = next(client.search(kind="checkpoint", order="newest"))["id"]
    tuned = client.register({"epochs": 1}, corpus=corpus, parents={"init": last})["ids"]["run"]
    client.record_checkpoint(tuned, "s3://bucket/tuned", epoch=1)
    assert client.next(tuned)["action"] == "done"

    undone = json.loads(cli("undo", "--json", wrong["id"][:12]).stdout)
    assert undone["withdrawn"]["checkpoints"] == len(spliced) + 1
    assert client.next(tuned)["action"] != "done"
    assert not set(sweep("start", every=10)) & set(spliced)

    # What was rightly declared is still in force.
    edit("steps.py", "weight + 2 * lr", "weight + lr")
    edit("settings.json", '"epochs": 3', '"epochs": 2')
    assert sweep("done", every=10) == weights[::10]
    assert not client.equivalence(refactor["id"])["undone"]
