"""examples/hydra goes from plain Hydra and PyTorch to expid in a few lines, with equal results."""

import difflib
import re
import shutil

from conftest import SOURCE

from scripts import Scripts

EXAMPLE = SOURCE / "examples/hydra"


def test_the_diff_has_under_ten_lines():
    before, after = ((EXAMPLE / it).read_text().splitlines() for it in ("plain.py", "train.py"))
    changed = [line for line in difflib.ndiff(before, after) if line[0] in "+-"]
    assert 0 < len(changed) < 10


def test_a_sweep_extends_a_job_and_gives_what_the_plain_program_does(tmp_path):
    project = shutil.copytree(EXAMPLE, tmp_path / "project")
    scripts = Scripts("import hydra, torch, torch._dynamo")

    def run(*words):
        output = scripts.run(project, *words)
        return len(re.findall(r"(?m)^epoch", output)), re.findall(r"final loss (.*)", output)

    try:
        sweep = "--multirun", "optim=sgd,adam", "epochs=6"
        epochs, losses = run("plain.py", *sweep)
        assert (epochs, len(set(losses))) == (12, 2)
        assert run("train.py")[0] == 4
        assert run("train.py", *sweep) == (2 + 6, losses)
        assert run("train.py", *sweep, "hydra.job.chdir=true") == (0, losses)
    finally:
        scripts.close()
