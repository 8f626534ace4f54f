"""What counts of a program's source, and the vectors that the command line must pass too."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import SOURCE

import expid
from expid.inputs.names import Project
from expid.inputs.watcher import watcher
from expid.locations import is_present, look, unseen_root, uri_of
from expid.source import code_digest, read_program

VECTORS = SOURCE / "tests/vectors"


def vectors(name):
    rows = [json.loads(line) for line in (VECTORS / f"{name}.jsonl").read_bytes().splitlines()]
    return pytest.mark.parametrize("row", rows, ids=[row.get("about") for row in rows])


def write(files):
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)


@pytest.fixture(autouse=True)
def root(environment, tmp_path, monkeypatch):
    (tmp_path / "root").mkdir()
    monkeypatch.chdir(tmp_path / "root")
    return os.getcwd()


def arrange(row):
    write(row.get("files", {}))
    for name, target in row.get("links", {}).items():
        os.symlink(target, name)


def digest(text):
    write({"a.py": text})
    return code_digest("a.py")


@vectors("syntax")
def test_syntax_vectors(row):
    assert digest(row["source"]) == row["digest"]


@vectors("inputs")
def test_input_vectors(row, root, monkeypatch):
    arrange(row)
    output_dir = os.path.realpath(row["output_dir"]) if "output_dir" in row else None
    project = Project(root, os.path.abspath(row.get("cwd", ".")), output_dir)
    with monkeypatch.context() as patch:
        if row["name"].startswith(("env:", "machine:")):
            patch.setattr(os, "environ", row.get("environment", {}))
            patch.setattr(watcher, "start_environment", os.environ)
        assert project.digest(row["name"]) == row["digest"]


@vectors("holders")
def test_holder_vectors(row, monkeypatch):
    for name, value in row["environment"].items():
        monkeypatch.setenv(name, value)
    assert expid.default_holder() == row["holder"]


@vectors("locations")
def test_location_vectors(row, root):
    arrange(row)
    uri = uri_of(row["given"])
    assert (uri.removeprefix(f"{root}/"), not is_present(uri)) == (row["uri"], row["is_gone"])
    if "presence" in row:
        assert (look(uri).value, unseen_root(uri)) == (row["presence"], f"{root}/{row['unseen']}")


HELP = "\nargparse.ArgumentParser(description=__doc__)"


@pytest.mark.parametrize(
    ("first", "second", "is_same"),
    [
        ("x = f('a', 16)", '# note\nx = f(\n  "a",  # why\n  0x10,\n)', True),
        ("def f():\n  'old'\n  return 1", "def f():\n    return (1)", True),
        (f"'old'{HELP}", f"'new'{HELP}", True),
        ("'old'\ndocopt(__doc__)", "'new'\ndocopt(__doc__)", False),
        ("x = 1", "x = 1.0", False),
        ("x = 1", "x = True", False),
        ("x = None", "x = 'None'", False),
        ("x[a:]", "x[:a]", False),
        ("if a:\n  b\nc", "if a:\n  b\n  c", False),
        ("def f(*, a=1, b): pass", "def f(*, a, b=1): pass", False),
        ("print 'a'", "print 'a' # not Python 3", False),
        ("x = " + "1+" * 900 + "1", "x = " + "1+" * 900 + "2", False),
    ],
    ids=range(12),
)
def test_what_changes_the_digest(first, second, is_same):
    assert (digest(first) == digest(second)) == is_same


def test_docstrings_that_another_module_reads():
    write({"a.py": "import b\nprompt = b.f.__doc__", "b.py": "def f(): 'old'"})
    before = expid.code_id("a.py")
    write({"b.py": "def f(): 'new'"})
    assert expid.code_id("a.py")["b.py"] != before["b.py"]


@pytest.mark.parametrize(
    ("source", "files"),
    [
        ("import a", {"a.py": "def f():\n  import b", "b.py": "import a"}),
        ("from p.q import r", {"p/__init__.py": "", "p/q/r.py": "from ..s import x", "p/s.py": ""}),
        ("from p import *", {"p/__init__.py": "__all__ = ['q']", "p/q.py": "from . import x"}),
        ("import importlib\nimportlib.import_module('p.q')", {"p/q.py": ""}),
        ("import sys\nsys.path.append('lib')\nimport a", {"lib/a.py": ""}),
        (
            "import a, sys\nTOP = Path(__file__).resolve().parents[1]\n"
            "sys.path.insert(0, str(TOP / 'lib'))",
            {"../lib/a.py": ""},
        ),
        ("import a\nsys.path += [os.path.join(os.path.dirname(__file__), 'x')]", {"x/a.py": ""}),
    ],
    ids=range(7),
)
def test_imported_modules_count(source, files):
    write({"main.py": source, "unused.py": "", "p/unused/a.py": "", **files})
    assert expid.code_id("main.py").keys() == {"main.py", *files}


def test_an_environment_in_the_project_is_not_its_code(monkeypatch):
    packages = "env/lib/python3/site-packages"
    write({"main.py": "import a, b", "env/pyvenv.cfg": "", f"{packages}/a.py": "", "src/b.py": ""})
    monkeypatch.syspath_prepend(os.path.abspath(packages))
    monkeypatch.syspath_prepend(os.path.abspath("src"))  # as an editable install does
    assert expid.code_id("main.py").keys() == expid.code_id(".").keys() == {"main.py", "src/b.py"}


def test_a_directory_leaves_out_what_git_ignores():
    subprocess.run(["git", "init", "-q"], check=True)
    write({".gitignore": "data\n", "src/a.py": "", "src/new.yaml": "", "src/data/1": ""})
    write({"src/.a.py.swp": "", "src/train.log": ""})
    assert expid.code_id("src").keys() == {"src/a.py", "src/new.yaml"}


ENVIRONMENT = {"A": "1", "B": "2", "HF_TOKEN": "x", "SLURM_JOB_ID": "7", "SHLVL": "1"}


@pytest.mark.parametrize(
    ("source", "names"),
    [
        ("os.environ['A']; os.getenv('UNSET'); os.getenv('HF_TOKEN')", "A"),
        ("from os import environ as e\n'A' in e", "A"),
        ("NAME = 'B'\nos.environ.get(NAME)", "B"),
        ("os.path.expandvars('${A}/x')", "A"),
        ("os.environ['A'] = '1'; os.environ.update(B='2')", ""),
        ("def get(name): return os.getenv(name)", "AB"),
        ("dict(os.environ)", "AB"),
        ("get = os.environ.get", "AB"),
    ],
)
def test_variables(source, names):
    write({"a.py": source})
    assert read_program(["a.py"]).variables(ENVIRONMENT).keys() == set(names)


def test_a_label_that_may_hold_a_secret_is_digested():
    write({"a.py": ""})
    assert "hunter2" not in json.dumps(expid.code_id(["a.py", "https://me:hunter2@host/repo@1"]))


def test_the_entry_point_of_the_command_line():
    write({"a.py": "load('w.bin'); save(x, 'out.bin')", "w.bin": "", "out.bin": ""})

    def ask(**question):
        start = "import sys; sys.path[0] = sys.argv[1]; import source.__main__"
        command = [sys.executable, "-B", "-c", start, os.path.dirname(expid.__file__)]
        return json.loads(subprocess.check_output(command, input=json.dumps(question), text=True))

    reply = ask(parts=["a.py"], paths=["a.py"])
    assert reply["code"] == reply["digests"] == expid.code_id("a.py")
    assert reply["named"] == [os.path.abspath("w.bin")]
    assert ask(parts=["b.py"])["error"].startswith("cannot read b.py")
