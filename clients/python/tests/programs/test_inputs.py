"""Each way for a file to reach a training, with a change that must miss or one that must hit."""

import json
import os
import signal
import subprocess
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

PROGRAM = """\
{first}
import ctypes, glob, importlib, json, multiprocessing, os, shutil, subprocess, sys, tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
import expid

def native(path):
    "Reads as a compiled library does, unseen by Python."
    libc, text = ctypes.CDLL(None), ctypes.create_string_buffer(64)
    libc.read(libc.open(os.fsencode(path), 0), text, 63)
    return text.value.decode()

def hidden(name):
    "A path that no string names."
    return name[::-1]

def work(name):
    return open(hidden(name)).read()

def main():
    config, x = {{"epochs": int(sys.argv[1]), "lr": 1}}, None
{before}
    with expid.launch(config, corpus=os.environ["CORPUS"], budget_free=True) as run:
        if not run.done:
{during}
            path = run.directory / "state"
            path.write_text(repr(x))
            run.record(path, epoch=config["epochs"])
{after}
    print(json.dumps([run.action, run.result]))

if __name__ == "__main__":
    main()
"""


def write(files):
    for name, text in files.items():
        if text is None:
            os.remove(name)
        else:
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            Path(name).write_text(text)


class Project:
    def __init__(self, corpus):
        self.corpus = corpus

    def create(self, files=None, first="", before="", during="", after=""):
        text = PROGRAM.format(
            first=first,
            before=textwrap.indent(before, " " * 4),
            during=textwrap.indent(during, " " * 12),
            after=textwrap.indent(after, " " * 4),
        )
        write({"train.py": text, **(files or {})})

    def launch(self, *words, epochs=1, cwd=".", script="train.py", stdin="/dev/null", **variables):
        command = [sys.executable, os.path.abspath(script), str(epochs), *words]
        environment = os.environ | {"CORPUS": self.corpus} | variables
        with open(stdin) as given:
            done = subprocess.run(
                command, cwd=cwd, env=environment, stdin=given, capture_output=True, text=True
            )
        assert done.returncode == 0, done.stderr
        self.stderr = done.stderr
        action, result = json.loads(done.stdout.splitlines()[-1])
        self.inputs = result["inputs"]
        return action


@pytest.fixture
def project(corpus, tmp_path, monkeypatch):
    (tmp_path / "project").mkdir()
    monkeypatch.chdir(tmp_path / "project")
    return Project(corpus)


def in_workers(method):
    return f"""\
with multiprocessing.get_context("{method}").Pool(1) as pool:
    x = pool.map(work, ["txt.a"])"""


A, EDITED = {"a.txt": "1"}, {"a.txt": "2"}
MANY = {f"data/{n % 3}/{n}.txt": "1" for n in range(600)}
READ_ALL = "x = [p.read_text() for p in Path(hidden('atad')).rglob('*') if p.is_file()]"

# The program's parts, its files, and a change after which its result must not be reused.
CHANGES = {
    "read before": ({"before": "x = work('txt.a')"}, A, EDITED),
    "read during": ({"during": "x = work('txt.a')"}, A, EDITED),
    "removed": ({"during": "x = os.path.isfile(hidden('txt.a'))"}, A, {"a.txt": None}),
    "appears": ({"during": "x = Path(hidden('txt.a')).exists()"}, {}, A),
    "directory appears": ({"during": "x = os.path.isdir(hidden('d'))"}, {}, {"d/a": ""}),
    "size": ({"during": "x = os.path.getsize(hidden('txt.a'))"}, A, {"a.txt": "22"}),
    "glob": ({"during": "x = glob.glob(hidden('*/d'))"}, {"d/a": ""}, {"d/b": ""}),
    "thread": ({"during": "x = ThreadPoolExecutor().submit(work, 'txt.a').result()"}, A, EDITED),
    "fork": ({"during": in_workers("fork")}, A, EDITED),
    "spawn": ({"during": in_workers("spawn")}, A, EDITED),
    "forkserver": ({"during": in_workers("forkserver")}, A, EDITED),
    "subprocess": ({"during": "x = subprocess.getoutput('cat a.*')"}, A, EDITED),
    "subprocess globs": ({"during": "os.system('cat d/?')"}, {"d/a": ""}, {"d/b": ""}),
    "before the import": ({"first": "early = open('txt.a'[::-1]).read()"}, A, EDITED),
    "module before the import": (
        {"first": "import early"},
        {"early.py": "import os\nx = os.path.exists('a.txt')"},
        A,
    ),
    "native, named": ({"before": "x = native('a.txt')"}, A, EDITED),
    "native, in the config": (
        {"before": "config['init'] = hidden('txt.a')\nx = native(config['init'])"},
        A,
        EDITED,
    ),
    "native, joined": (
        {"before": "config['d'] = 'w'\nx = native(os.path.join(config['d'], 'a.txt'))"},
        {"w/a.txt": "1"},
        {"w/a.txt": "2"},
    ),
    "native, computed": (
        {"before": "x = native(f'w/{hidden(\"a\")}.txt')"},
        {"w/a.txt": "1"},
        {"w/a.txt": "2"},
    ),
    "native, a directory": (
        {"before": "config['db'] = 'w'\nx = native(config['db'] + hidden('a/'))"},
        {"w/a": "1"},
        {"w/a": "2"},
    ),
    "native, listed": (
        {"during": "x = [native(p) for p in Path(hidden('d')).iterdir()], work('vsc.l/d')"},
        {"d/a.png": "1", "d/l.csv": ""},
        {"d/a.png": "2"},
    ),
    "outside": ({"during": "x = work('txt.a/..')"}, {"../a.txt": "1"}, {"../a.txt": "2"}),
    "named, in a hidden directory": (
        {"during": "open('../.cache/a').read()"},
        {"../.cache/a": "1"},
        {"../.cache/a": "2"},
    ),
    "large": ({"during": "x = work('txt.a')[0]"}, {"a.txt": "1" * 10**6}, {"a.txt": "2" * 10**6}),
    "computed import": (
        {"during": "x = importlib.import_module(hidden('ten')).x"},
        {"net.py": "x = 1"},
        {"net.py": "x = 2"},
    ),
    "computed import appears": (
        {"during": "x = importlib.util.find_spec(hidden('ten'))", "first": "import importlib.util"},
        {},
        {"net.py": "x = 2"},
    ),
    "run as a script": (
        {"first": "import runpy", "during": "x = runpy.run_path(hidden('yp.ten'))['x']"},
        {"net.py": "x = 1"},
        {"net.py": "x = 2"},
    ),
    "copied first": (
        {"during": "shutil.copy(hidden('txt.a'), run.directory / 'b')"},
        A,
        EDITED,
    ),
    "field that the config lacks": (
        {"before": "x = json.load(open('c.json'))\nconfig['lr'] = x['lr']"},
        {"c.json": '{"lr": 1, "noise": 1}'},
        {"c.json": '{"lr": 1, "noise": 2}'},
    ),
    "field that appears": (
        {"before": "x = json.load(open('c.json'))\nconfig['lr'] = x['lr']"},
        {"c.json": '{"lr": 1}'},
        {"c.json": '{"lr": 1, "noise": 2}'},
    ),
    "a side file that agreed with the config": (
        {"before": "x = json.load(open('c.json'))"},
        {"c.json": '{"lr": 1}'},
        {"c.json": '{"lr": 2}'},
    ),
    "linecache": (
        {"first": "import linecache", "during": "linecache.getline(hidden('txt.a'), 1)"},
        A,
        EDITED,
    ),
    "sqlite": (
        {"first": "import sqlite3", "during": "sqlite3.connect(hidden('txt.a'))"},
        A,
        EDITED,
    ),
    "a directory that is made if need be": (
        {"during": "os.makedirs('d', exist_ok=True)\nx = os.listdir('d')"},
        {"d/a": ""},
        {"d/b": ""},
    ),
    "cache": (
        {"during": "if not os.path.exists('c'):\n    Path('c').write_text('1')\nx = work('c')"},
        {},
        {"c": "2"},
    ),
    "one of many": ({"during": READ_ALL}, MANY, {"data/2/599.txt": "2"}),
    "one more of many": ({"during": READ_ALL}, MANY, {"data/3/0.txt": "2"}),
    "many beside the code": (
        {"during": "x = [work(str(n)) for n in range(1, 200) if n % 10]"},
        {str(n)[::-1]: "1" for n in range(200)},
        {"991": "2"},
    ),
}


@pytest.mark.parametrize("case", CHANGES)
def test_a_hit_until_the_input_changes(project, case):
    parts, files, change = CHANGES[case]
    project.create(files, **parts)
    assert project.launch() == "start"
    write({"notes.md": "unrelated", "slurm-7.out": "a log"} if "beside" not in case else {})
    assert project.launch(SLURM_JOB_ID="7") == "done", project.stderr
    write(change)
    assert project.launch() == "start", project.inputs
    assert "expid: start: " in project.stderr


# Programs that change what they read, so that a second training differs from the first.
SELF_CHANGING = {
    "rewritten": "x = work('txt.a')\nPath('a.txt').write_text(x + '1')",
    "updated in place": "with open('a.txt', 'r+') as f:\n    x = f.read()\n    f.write('1')",
    "appended and read": "print(1, file=open('a.txt', 'a'), flush=True)\nx = work('txt.a')",
    "warm start": "x = os.path.exists('b') and work('b')\nPath('b').write_text('1')",
    "warm from a log": "os.path.exists('b') and open('b').read()\nopen('b', 'a').write('1')",
    "a marker": "x = os.path.exists('b')\nPath('b').touch()",
    "by a subprocess": "x = subprocess.getoutput('cat a.txt; echo 1 >>a.txt')",
    "replaced": "x = work('txt.a')\nPath('b').write_text(x + '1')\nos.replace('b', 'a.txt')",
}


@pytest.mark.parametrize("part", ["before", "during"])
@pytest.mark.parametrize("case", SELF_CHANGING)
def test_a_program_that_changes_its_input(project, case, part):
    project.create(A, **{part: SELF_CHANGING[case]})
    assert [project.launch(), project.launch()] == ["start", "start"]


HARMLESS = {
    "a log": {"during": "open('log.txt', 'a').write('x')"},
    "a log with a header": {
        "before": "if not os.path.exists('log.csv'):\n    open('log.csv', 'w').write('loss')",
        "during": "open('log.csv', 'a').write('x')",
    },
    "a log in the config": {
        "before": "config['history'] = hidden('txt.h')",
        "during": "open(config['history'], 'a').write('x')",
    },
    "logging": {"first": "import logging", "before": "logging.basicConfig(filename='x.txt')"},
    "a result": {"after": "out = Path('result.json')\nout.write_text(str(os.getpid()))"},
    "a directory for plots": {
        "during": "if not os.path.exists('plots'):\n    os.mkdir('plots')\nopen('plots/a', 'w')",
    },
    "the output directory": {"before": "os.path.exists('runs') or os.makedirs('runs')"},
    "a draft that native code wrote": {
        "during": "ctypes.CDLL(None).creat(b't', 0o600)\nos.replace('t', hidden('tseb'))"
    },
    "scratch": {"during": "Path('t').write_text(str(os.getpid()))\nwork('t')"},
    "a temporary file": {
        "before": "with tempfile.TemporaryDirectory() as d:\n"
        "    Path(d, 'a').write_text(d)\n    Path(d, 'a').read_text()"
    },
    "a listing of the project": {"during": "os.listdir()"},
    "its own result": {"after": "Path(run.result['uri']).read_text()"},
    "a copy of its code": {"during": "shutil.copy(__file__, run.directory)"},
    "git": {"before": "subprocess.run(['git', 'rev-parse', 'HEAD'], capture_output=True)"},
}


@pytest.mark.parametrize("case", HARMLESS)
def test_what_a_program_writes_costs_no_hit(project, case):
    project.create({"notes.md": "1"}, **HARMLESS[case])
    assert project.launch() == "start"
    write({"notes.md": "2", "train.py": Path("train.py").read_text() + "# a comment\n"})
    assert project.launch(epochs=2) == "resume", project.stderr
    assert project.launch(epochs=2) == "done", project.stderr


@pytest.mark.parametrize("is_overwritten", [False, True])
@pytest.mark.parametrize("afterwards", ["", "Path('best').write_text('')"])
def test_a_file_that_another_launch_writes_meanwhile(project, is_overwritten, afterwards):
    during = f"""\
Path('best').write_text(str(os.getpid()))
if os.getsid(0) == os.getpid():
    os.kill(os.getpid(), {signal.SIGSTOP:d})
x = Path('best').read_text()
{afterwards}"""
    project.create(during=during)
    environment = os.environ | {"CORPUS": project.corpus}
    command = [sys.executable, os.path.abspath("train.py"), "1"]
    with subprocess.Popen(command, env=environment, start_new_session=True) as first:
        assert os.WIFSTOPPED(os.waitpid(first.pid, os.WUNTRACED)[1])
        try:
            if is_overwritten:
                project.launch(CORPUS=project.corpus + "0")
        finally:
            first.send_signal(signal.SIGCONT)
    assert first.returncode == 0
    assert project.launch() == ("start" if is_overwritten else "done"), project.stderr
    assert ("best changed while" in project.stderr) == is_overwritten, project.stderr
    assert project.launch() == "done", project.stderr


def test_a_directory_of_many_files_is_one_input(project):
    project.create(MANY, during=READ_ALL)
    project.launch()
    others = {"data/.ipynb_checkpoints", "cwd:", "int:lr", "machine:settings"}
    assert project.inputs.keys() == {"data/**", *others}


def test_a_moved_checkout(project):
    project.create(A | {"d/b": ""}, during="x = work('txt.a'), os.listdir('d')")
    project.launch()
    subprocess.run(["cp", "-r", ".", "../moved"], check=True)
    write(EDITED)
    assert project.launch(cwd="../moved", script="../moved/train.py") == "done", project.stderr


def test_the_working_directory_decides_what_a_relative_path_means(project):
    project.create({"one/a.txt": "1", "two/a.txt": "2"}, during="x = work('txt.a')")
    assert [project.launch(cwd=cwd) for cwd in ("one", "two", "one")] == ["start", "start", "done"]


def test_a_program_that_changes_its_directory(project):
    files = {"one/a.txt": "1", "two/a.txt": "2"}
    project.create(files, before="os.chdir(os.environ['JOB_ID'])", during="x = work('txt.a')")
    assert [project.launch(JOB_ID=n) for n in ("one", "two", "one")] == ["start", "start", "done"]


@pytest.mark.parametrize("place", ["parent / 'a.txt'", "resolve().parent.parent / 'a.txt'"])
def test_a_copied_checkout_is_judged_by_its_own_files(project, tmp_path, place):
    for top in (tmp_path / "one", tmp_path / "two"):
        project.create(during=f"x = (Path(__file__).{place}).read_text()")
        write({top / "p/train.py": Path("train.py").read_text()})
        write({top / "p/a.txt": top.name, top / "a.txt": top.name})
        (top / "link").symlink_to("p")
        assert project.launch(script=top / "link/train.py", cwd=top / "p") == "start"
        assert project.launch(script=top / "link/train.py", cwd=top / "p") == "done"


def test_an_absolute_path_stays_behind_when_the_checkout_moves(project):
    project.create(A, during=f"x = open({os.path.abspath('a.txt')!r}).read()")
    project.launch()
    subprocess.run(["cp", "-r", ".", "../moved"], check=True)
    write(EDITED)
    assert project.launch(cwd="../moved", script="../moved/train.py") == "start"


def test_each_user_has_a_home(project, tmp_path):
    files = {"../ann/a.txt": "1", "../bob/a.txt": "2"}
    project.create(files, during="x = (Path.home() / hidden('txt.a')).read_text()")
    homes = [str(tmp_path / name) for name in ("ann", "bob", "ann")]
    assert [project.launch(HOME=home) for home in homes] == ["start", "start", "done"]


def test_a_link_that_is_pointed_elsewhere(project):
    project.create({"one": "1", "two": "2"}, during="x = work('txt.a')")
    for target in ("one", "two"):
        subprocess.run(["ln", "-sf", target, "a.txt"], check=True)
        assert project.launch() == "start"


def test_the_budget_may_be_raised_in_the_file_that_made_the_config(project):
    project.create(before="config = json.load(open('c.json'))['train']")
    for epochs, action in [(1, "start"), (2, "resume")]:
        write({"c.json": json.dumps({"train": {"epochs": epochs, "lr": 1}, "noise": 1})})
        assert project.launch() == action


def test_another_file_with_the_same_config(project):
    files = {"1.json": '{"lr": 1, "noise": 1}', "2.json": '{"lr": 1, "noise": 2}'}
    project.create(files, before="x = json.load(open(os.environ['JOB_ID'] + '.json'))")
    assert [project.launch(JOB_ID=n) for n in "121"] == ["start", "start", "done"]


def test_a_variable_that_a_computed_import_reads(project):
    net = "import os\nx = os.getenv('WIDTH')"
    project.create({"net.py": net}, during="x = importlib.import_module(hidden('ten')).x")
    assert [project.launch(), project.launch(WIDTH="2"), project.launch()] == [
        "start",
        "start",
        "done",
    ]


def test_a_variable_that_the_program_removes(project):
    project.create(before="x = os.environ.pop('WIDTH')")
    assert [project.launch(WIDTH=n) for n in "121"] == ["start", "start", "done"]


def test_standard_input(project):
    project.create({"one": "1", "two": "2"}, during="x = sys.stdin.read()")
    assert [project.launch(stdin=n) for n in ("one", "two", "one")] == ["start", "start", "done"]


def test_a_large_file_that_is_edited_before_its_digest_serves_nobody(project):
    edit = "native_write = ctypes.CDLL(None).truncate(hidden('txt.a').encode(), 999999)"
    project.create({"a.txt": "1" * 10**6}, during=f"x = len(work('txt.a'))\n{edit}")
    assert (project.launch(), project.inputs["a.txt"]) == ("start", "changed")
    assert project.launch() == "start"


def test_a_miss_names_the_file(project):
    project.create({"net.py": "x = 1"} | A, first="import net", during="x = work('txt.a')")
    project.launch()
    write(EDITED)
    project.launch()
    assert project.stderr.startswith("expid: start: a.txt has changed since checkpoint ")
    write({"net.py": "x = 22"})
    project.launch()
    assert project.stderr.startswith("expid: start: net.py has changed since model ")


def test_a_program_without_source_is_asked_for_code():
    script = "import expid; expid.launch({}, corpus='c@1').__enter__()"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "pass code=" in done.stderr


RANKS = """\
import json, os, pathlib, pickle, time, expid

rank, turns = int(os.environ["RANK"]), iter(range(99))

def meet(name, value=None):
    path = pathlib.Path(os.environ["SCRATCH"], name)
    if value:
        path.with_suffix(".new").write_bytes(pickle.dumps(value))
        path.with_suffix(".new").rename(path)
    while not path.exists():
        time.sleep(0.01)
    return pickle.loads(path.read_bytes())[0]

ranks = expid.Ranks(rank, 2, lambda value: meet(str(next(turns)), not rank and [value]))
with expid.launch({"epochs": 1}, corpus=os.environ["CORPUS"], ranks=ranks) as run:
    if not run.done:
        open("part"[::-1] + str(rank)).read()
        with run.own_files():
            meet("step", rank and [0])
        (run.directory / "state").write_text("weights")
        run.record(run.directory, epoch=1)
print(json.dumps([run.action, run.result or {"inputs": None}]))
"""


def test_what_another_rank_reads(project, tmp_path_factory):
    def launch():
        scratch = str(tmp_path_factory.mktemp("meeting"))
        with ThreadPoolExecutor() as pool:
            return set(pool.map(lambda rank: project.launch(RANK=rank, SCRATCH=scratch), "01"))

    write({"train.py": RANKS, "trap0": "1", "trap1": "1", "notes.md": "1"})
    assert launch() == {"start"}
    write({"notes.md": "2"})
    assert launch() == {"done"}
    write({"trap1": "2"})
    assert launch() == {"start"}
