"""A researcher's repository, and a colleague who is given only an ID."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from conftest import PROGRAM, cli

WRAPPED = """\
import json, sys
from pathlib import Path
from model import fit

config = json.loads(Path(sys.argv[1]).read_text())
Path(sys.argv[2], "weights").write_text(repr(fit(config, Path("data/a.txt").read_text())))
"""

LAUNCHED = """\
import expid
from pathlib import Path
from model import fit
import json, sys

config = json.loads(Path(sys.argv[1]).read_text())
with expid.launch(config, corpus=expid.content_id("data")) as run:
    if not run.done:
        (run.directory / "weights").write_text(repr(fit(config, Path("data/a.txt").read_text())))
        run.record(run.directory, epoch=config["epochs"], metrics={"loss": 0.25})
"""

MODEL = """\
def fit(config, text):
    return config["lr"], config["scale"], len(text)
"""


def shell(script, cwd, status=0, **variables):
    tools = os.pathsep.join([os.path.dirname(sys.executable), os.path.dirname(PROGRAM)])
    env = os.environ | {"PATH": tools + os.pathsep + os.environ["PATH"]} | variables
    done = subprocess.run(
        ["bash", "-ec", script], cwd=cwd, env=env, capture_output=True, text=True, timeout=120
    )
    assert done.returncode == status, done.stdout + done.stderr
    return done


def shown(id):
    return json.loads(cli("show", id, "--json").stdout)


class Project:
    """Its data is not in git, and is like no other test's."""

    def __init__(self, top, launcher, corpus):
        self.root = top / "alice"
        self.remote = top / "remote.git"
        self.elsewhere = top / "bob"
        self.command = {
            "run": "expid run --data data --code train.py model.json -- "
            "python train.py {config} {output_dir}",
            "python": "python train.py model.json",
        }[launcher]
        self.elsewhere.mkdir()
        self.write("train.py", WRAPPED if launcher == "run" else LAUNCHED)
        self.write("model.py", MODEL)
        self.configure(lr=0.1)
        self.write("data/a.txt", corpus)
        self.write(".gitignore", "data\nruns\nprivate.py\n")
        self.run(f"git init -q --bare {self.remote} && git init -q -b main")
        self.run(f"git remote add origin {self.remote}")
        self.commit()

    def write(self, name, text):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)

    def configure(self, **fields):
        self.write("model.json", json.dumps({"epochs": 2, "scale": 1.0} | fields))

    def run(self, script, status=0, **variables):
        return shell(script, self.root, status, **variables)

    def commit(self):
        self.run("git add -A && git -c user.name=a -c user.email=a@b commit -qm work")
        self.run("git push -q origin main")
        self.head = self.run("git rev-parse HEAD").stdout.strip()

    def edit(self):
        """Edits a tracked module, and has it import one that git does not know."""
        self.write("lib/new part.txt", "not code")
        self.write("extra.py", "BONUS = 7\n# no line break follows")
        self.write("model.py", "import extra\n" + MODEL.replace("len(text)", "extra.BONUS"))

    def launch(self, more="", status=0, **variables):
        """Gives the ID of the run that was claimed."""
        self.run(f"{self.command} {more}", status, **variables)
        return json.loads(cli("claims", "--json", "--limit", 100000).stdout)["items"][-1]["node"]

    def hide(self):
        """Puts the checkout out of reach, but for its data."""
        for path in self.root.iterdir():
            if path.name != "data":
                shutil.rmtree(path) if path.is_dir() else path.unlink()

    def reproduce(self, id, more="", status=0, **variables):
        return shell(f"expid reproduce {id} again {more}", self.elsewhere, status, **variables)

    def assert_launches(self, run, command):
        """The command trains this very run again, once its result is out of use."""
        before = shown(run)
        for result in before["results"]:
            cli("missing", result["id"])
        shell(command, self.elsewhere)
        after = shown(run)
        assert len(after["attempts"]) == len(before["attempts"]) + 1
        weights = Path(after["results"][0]["uri"], "weights")
        assert weights.is_relative_to(self.elsewhere / "again")
        return weights.read_text()


def field(text, title):
    return re.search(rf"(?m)^{title} +(.*)", text)[1]
