"""What a launch costs through both launchers: when it is done, while it is watched, and in trips.

Each program is a whole process, as a user starts it. A row gives the best of several rounds, since
noise only ever adds.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple
from unittest import mock

from rig import PROGRAM, SOURCE, Service, print_table, serve

FILES, FILE_SIZE = 100_000, 45_000
MODULES = 500
LOADED_FILES, EPOCHS = 10_000, 5
LAUNCHES = (
    (1, "start", "start"),
    (1, "done", "done, and counted as a hit"),
    (1, "done", "done again"),
    (2, "resume", "resume"),
)
# A launcher that holds a claim explains its miss, and says where it runs.
AFTER_THE_VERDICT = "/v1/explain|/v1/models/|/v1/claims/"
SETTLING = 3.1  # seconds after which a new file's digest is remembered

# Both launchers run the same training: it reads each file of data/ once an epoch.
TRAINING = """
import json, os, sys, time

def list_files():
    return [os.path.join(top, name) for top, _, names in os.walk("data") for name in names]

def train_epoch(files):
    began, total = time.perf_counter(), 0
    print("training", flush=True)
    for path in files:
        with open(path, "rb") as file:
            total += len(file.read())
    print("seconds", time.perf_counter() - began, flush=True)
    time.sleep(config["pause"])
    return total

with open("config.json") as file:
    config = json.load(file)
"""
AS_COMMAND = """
files = list_files()
for epoch in range(int(sys.argv[2])):
    total = train_epoch(files)
with open(os.path.join(sys.argv[1], "model.txt"), "w") as file:
    file.write(str(total))
"""
IN_PYTHON = """
with expid.launch(config, corpus=expid.content_id("data"), budget_free=True) as run:
    print("expid:", run.action, file=sys.stderr)
    if not run.done:
        files = list_files()
        for epoch in range(config["epochs"]):
            total = train_epoch(files)
        (run.directory / "model.txt").write_text(str(total))
        run.record(run.directory / "model.txt", epoch=config["epochs"])
"""
FUNCTION = '''
def layer_{n}(values, scale={n}):
    """Scales the values that are large enough."""
    kept = [value * scale for value in values if value > {m}]
    if not kept:
        raise ValueError("nothing is left in layer {m}.{n}")
    return {{"mean": sum(kept) / len(kept), "count": len(kept)}}
'''

BARE = [sys.executable, "command.py", "."]
LAUNCHERS = {
    "`expid run`": [
        *(PROGRAM, "run", "--data", "data", "--code", "command.py", "--budget-free", "--resumable"),
        *("config.json", "--", sys.executable, "command.py", "{output_dir}", "{epochs}"),
    ],
    "Python": [sys.executable, "program.py"],
}


class Cost(NamedTuple):
    seconds: float
    cpu: float  # with that of its children

    def cells(self) -> list[str]:
        return [f"{it * 1000:,.0f}" for it in self]


def write_data(project: Path, files: int, size: int, per_directory: int) -> None:
    """Each file begins with bytes of its own, and the rest is a hole, to spare the disk."""
    for index in range(files):
        path = project / "data" / str(index // per_directory) / f"{index}.bin"
        if index % per_directory == 0:
            path.parent.mkdir(parents=True)
        with open(path, "wb") as file:
            file.write(index.to_bytes(8))
            file.truncate(size)


def write_modules(project: Path, count: int) -> None:
    """A package in which each module has 140 lines and imports two others."""
    (project / "layers").mkdir()
    (project / "layers/__init__.py").touch()
    for m in range(count):
        imports = (f"from layers import m{it}\n" for it in (2 * m + 1, 2 * m + 2) if it < count)
        functions = (FUNCTION.format(m=m, n=n) for n in range(20))
        (project / f"layers/m{m}.py").write_text("".join([*imports, *functions]))


def configure(project: Path, epochs: int = 1, pause: float = 0) -> None:
    config = {"project": project.name, "epochs": epochs, "pause": pause}
    (project / "config.json").write_text(json.dumps(config))


def make_project(project: Path, modules: int = 0) -> Path:
    """A git work tree with a program for each launcher, and as yet no data."""
    project.mkdir()
    start = "import layers.m0\n" if modules else ""
    if modules:
        write_modules(project, modules)
    (project / "command.py").write_text(start + TRAINING + AS_COMMAND)
    (project / "program.py").write_text("import expid\n" + start + TRAINING + IN_PYTHON)
    (project / ".gitignore").write_text("data\nruns\n__pycache__\nconfig.json\nmodel.txt\n")
    configure(project)
    author = ["-c", "user.name=bench", "-c", "user.email=bench@example.org"]
    for words in (["init"], ["add", "."], [*author, "commit", "-m", "Begin"]):
        execute(["git", *words], project)
    return project


def execute(command: Sequence[str], project: Path, expect: str = "") -> tuple[Cost, str]:
    """Gives what it printed too, which must have `expect` in it."""
    began = time.perf_counter()
    with start(command, project) as process:
        output = process.stdout.read() if process.stdout else ""
        _, status, usage = os.wait4(process.pid, 0)
    cost = Cost(time.perf_counter() - began, usage.ru_utime + usage.ru_stime)
    if status or expect not in output:
        raise RuntimeError(f"{' '.join(command)} should print {expect!r}, and printed:\n{output}")
    return cost, output


def start(command: Sequence[str], project: Path) -> subprocess.Popen[str]:
    return subprocess.Popen(
        command,
        cwd=project,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )


def best(command: Sequence[str], project: Path, expect: str = "", rounds: int = 5) -> Cost:
    costs = [execute(command, project, expect)[0] for _ in range(rounds)]
    return Cost(min(it.seconds for it in costs), min(it.cpu for it in costs))


def when_done(launcher: str, project: Path) -> Cost:
    execute(LAUNCHERS[launcher], project, "expid: start")
    return best(LAUNCHERS[launcher], project, "expid: done")


def time_dvc(project: Path) -> Cost | None:
    """The same training as a stage that has nothing to do."""
    if not shutil.which("micromamba"):
        print("DVC is left out. It is installed from conda-forge, with micromamba.\n")
        return None
    command = [str(SOURCE / "scripts/conda-env"), "dvc", "python=3.12", "dvc"]
    dvc = subprocess.check_output(command, text=True).strip() + "/bin/dvc"
    stage = ["-ntrain", "-ddata", "-dcommand.py", "-dconfig.json", "-omodel.txt"]
    execute([dvc, "init"], project)
    execute([dvc, "config", "core.check_update", "false"], project)
    execute([dvc, "stage", "add", *stage, *BARE, "1"], project)
    execute([dvc, "repro"], project)
    return best([dvc, "repro"], project, "up to date", rounds=3)


def corpus_rows(folder: Path) -> Iterator[list[str]]:
    large, light = make_project(folder / "large"), make_project(folder / "light")
    write_data(large, FILES, FILE_SIZE, 1000)
    write_data(light, FILES, FILE_SIZE // 100, 1000)
    time.sleep(SETTLING)
    ours = {name: (when_done(name, large), when_done(name, light)) for name in LAUNCHERS}
    walk = best(["find", "data", "-size", "+1G"], large)
    dvc = time_dvc(large)
    corpus = f"{FILES:,} files of {FILES * FILE_SIZE / 1e9:.1f} GB"
    for name, (cost, lighter) in ours.items():
        beside = f"{dvc.seconds / cost.seconds:.1f}× DVC" if dvc else ""
        yield [f"{name}, {corpus}", *cost.cells(), beside]
        beside = f"{cost.seconds / lighter.seconds:.2f}× as long with all the bytes"
        yield ["The same with a hundredth of the bytes", *lighter.cells(), beside]
    if dvc:
        yield ["`dvc repro` on that corpus", *dvc.cells(), ""]
    yield ["`find`, which asks for each file's status", *walk.cells(), ""]


def code_rows(folder: Path) -> Iterator[list[str]]:
    small, wide = make_project(folder / "small"), make_project(folder / "wide", MODULES)
    for project in (small, wide):
        write_data(project, 10, 1000, 10)
    time.sleep(SETTLING)
    empty = best([sys.executable, "-c", "pass"], small)
    imports = best([sys.executable, "-c", "import layers.m0"], wide).seconds - empty.seconds
    for name in LAUNCHERS:
        one, many = when_done(name, small), when_done(name, wide)
        # A Python program imports its modules with or without expid.
        check = many.seconds - one.seconds - (imports if name == "Python" else 0)
        yield [f"{name}, one script", *one.cells(), ""]
        yield [f"{name}, {MODULES} modules", *many.cells(), f"{check * 1000:.0f} ms to check"]
    yield ["`import expid`", *best([sys.executable, "-c", "import expid"], small).cells(), ""]
    yield ["Python with nothing to do", *empty.cells(), ""]


def epoch_seconds(command: Sequence[str], project: Path) -> tuple[float, float]:
    """Those of the first epoch, and of the quickest later one."""
    first, *later = map(float, re.findall(r"seconds (\S+)", execute(command, project)[1]))
    return first, min(later)


def watching_rows(folder: Path) -> Iterator[list[str]]:
    """The training only opens and reads, so that the watcher's part can be told from noise."""
    projects = {size: make_project(folder / f"loader-{size}") for size in (1000, 100)}
    for size, project in projects.items():
        write_data(project, LOADED_FILES, 4000, size)
        configure(project, EPOCHS)
    time.sleep(SETTLING)
    for size, project in projects.items():
        bare = min(epoch_seconds([*BARE, str(EPOCHS)], project))
        for name, command in LAUNCHERS.items():
            first, later = ((it - bare) / LOADED_FILES for it in epoch_seconds(command, project))
            figures = (first * 1e6, later * 1e6, later * 100 * 1e3)
            yield [f"{name}, {size:,} files a directory", *(f"{it:.1f}" for it in figures)]


def counters(service: Service) -> list[float]:
    """Calls and their trips to the database: those that lead to the verdict, and then all."""
    request = urllib.request.Request(f"{service.url}/metrics")
    request.add_header("Authorization", f"Bearer {service.token}")
    with urllib.request.urlopen(request) as reply:
        text = reply.read().decode()
    return [
        sum(map(float, re.findall(rf'{metric}_total\{{[^}}]*route="{routes}".* (\S+)', text)))
        for routes in (f'(?!{AFTER_THE_VERDICT})/v1/[^"]*', '/v1/[^"]*')
        for metric in ("http_requests", "http_request_trips")
    ]


def count_until_training(
    service: Service, command: Sequence[str], project: Path, action: str
) -> list[str]:
    before = counters(service)
    with start(command, project) as process:
        lines = process.stdout or iter(())
        output = "".join(iter(lambda: next(lines, "training\n"), "training\n"))
        after = counters(service)
        process.communicate()
    if process.returncode or f"expid: {action}" not in output:
        raise RuntimeError(f"{' '.join(command)} should {action}, and printed:\n{output}")
    return [f"{b - a:.0f}" for a, b in zip(before, after, strict=True)]


def trip_rows(folder: Path, service: Service) -> Iterator[list[str]]:
    project = make_project(folder / "trips")
    write_data(project, 10, 1000, 10)
    for name, command in LAUNCHERS.items():
        for epochs, action, label in LAUNCHES:
            configure(project, epochs, pause=0.3)
            yield [f"{name}, {label}", *count_until_training(service, command, project, action)]


def install_client(folder: Path) -> str:
    """As pip leaves it: among installed packages, and with its bytecode."""
    packages = folder / "site-packages"
    shutil.copytree(SOURCE / "clients/python/expid", packages / "expid")
    execute([sys.executable, "-m", "compileall", "-q", "expid"], packages)
    return str(packages)


def run() -> None:
    with tempfile.TemporaryDirectory() as name, serve() as service:
        folder = Path(name)
        variables = {"EXPID_URL": service.url, "EXPID_TOKEN": service.token}
        variables |= {"EXPID_CACHE_DIR": f"{name}/cache", "PYTHONPATH": install_client(folder)}
        variables |= dict.fromkeys(("DVC_SITE_CACHE_DIR", "DVC_GLOBAL_CONFIG_DIR"), f"{name}/dvc")
        variables |= {"DVC_NO_ANALYTICS": "1", "PYTHONDONTWRITEBYTECODE": ""}
        with mock.patch.dict(os.environ, variables):
            print_table(
                ["A launch that is done", "ms", "ms of CPU", "Beside"],
                [*corpus_rows(folder), *code_rows(folder)],
            )
            print_table(
                ["Watching adds", "µs a file, first epoch", "Later", "1% of a sample of, ms"],
                list(watching_rows(folder)),
            )
            print_table(
                ["Launch", "Calls to the verdict", "Their trips", "Calls in all", "Their trips"],
                list(trip_rows(folder, service)),
            )
