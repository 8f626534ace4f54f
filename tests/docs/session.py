"""Runs a page's blocks in order, in one shell, with a service and a directory of their own."""

import contextlib
import os
import re
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

from support.s3_server import s3_server
from support.suite import SOURCE, private_server

from .page import RUNNABLE

# All that a page finds on PATH, so that an unmarked `sudo` or `docker` fails and harms nothing.
TOOLS = """cat cp curl cut dot find git grep head jq mkdir mv protoc psql rm sed sh sha256sum sort
    tail tar xargs""".split()  # noqa: SIM905
SECONDS = 120
# On these pages `python3` has the packages of tests/support/tools-env, and elsewhere none.
WITH_PACKAGES = ("sweeps.md", "storage.md")

# The trap also sees a failure inside $(...), which the shell would pass over.
_PROLOGUE = """set -Eeuo pipefail
trap 'echo "status $?" >>"$steps/$step.failed"' ERR
"""


def is_shown(expected, output):
    """Whether `output` is `expected`, in which `...` is any text. Runs of blanks are alike."""
    parts = [re.escape(" ".join(part.split())) for part in expected.split("...")]
    return re.fullmatch(".*".join(parts), " ".join(output.split())) is not None


def steps_of(block, file):
    """Each command of a block: its line, its text, and the output shown for it or None."""
    if block.file_name:
        file.write_text(block.text)
        yield block.line, f"cp {file} {block.file_name}", None
    elif block.language == "sh":
        yield block.line, block.text, None
    elif block.language == "python":
        file.write_text(block.text)
        yield block.line, f"python3 {file}", None
    elif block.language == "sql":
        file.write_text(block.text)
        yield block.line, f'psql -X -v ON_ERROR_STOP=1 -f {file} "$database"', None
    elif not block.text.startswith("$ "):
        yield block.line, "echo 'a console block begins with a prompt'; false", None
    else:
        for step in re.finditer(r"(?m)^\$ ((?:.*\\\n)*.*\n)((?:(?!\$ ).*\n)*)", block.text):
            yield block.line + 1 + block.text.count("\n", 0, step.start()), step[1], step[2] or None


def furnish(scratch, program, python):
    """Lays out what a reader has at hand, and gives the variables that lead to it."""
    for name in ("bin", "steps", "work"):
        (scratch / name).mkdir()
    for name in ("examples", "tests/vectors/compat/models"):
        shutil.copytree(SOURCE / name, scratch / "work" / name)
    tools = {name: shutil.which(name) for name in TOOLS} | {"expid": program}
    for name, path in (tools | {"python3": python}).items():
        (scratch / "bin" / name).symlink_to(path)
    return {
        "PATH": str(scratch / "bin"),
        "HOME": str(scratch),
        "LC_ALL": "C.UTF-8",
        "PYTHONPATH": str(SOURCE / "clients/python"),
        "PYTHONDONTWRITEBYTECODE": "1",
        "PYTHONUNBUFFERED": "1",  # for the order of lines that a terminal shows
        "EXPID_DATA_DIR": str(scratch / "data"),
        "EXPID_LISTEN": "127.0.0.1:0",
        "steps": str(scratch / "steps"),
    }


def shell(script, directory, variables):
    process = subprocess.Popen(
        [shutil.which("bash"), "--norc", "-c", script],
        cwd=directory,
        env=variables,
        stdin=subprocess.DEVNULL,
        start_new_session=True,
    )
    with contextlib.suppress(subprocess.TimeoutExpired):
        process.wait(SECONDS)
    with contextlib.suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()


@contextlib.contextmanager
def store_for(page, prefix):
    """Gives the variables that lead to an empty bucket `team`, for the page that needs one."""
    if page.path.name != "storage.md":
        yield {}
        return
    with s3_server(f"{prefix}/bin/weed") as variables:
        make = "import fsspec; fsspec.filesystem('s3').mkdir('team')"
        subprocess.run([f"{prefix}/bin/python3", "-c", make], env=variables, check=True)
        yield variables


def run(page, program, registry):
    """Gives the line and the text of each fault, up to the first command that fails.

    `registry` is a data directory to copy, which is quicker than making one anew.
    """
    blocks = [b for b in page.blocks if not b.excuse and (b.language in RUNNABLE or b.file_name)]
    if not blocks:
        return
    scratch = Path(tempfile.mkdtemp(dir=Path.cwd()))
    scratch.chmod(0o711)
    subprocess.run(["cp", "--archive", registry, scratch / "data"], check=True)
    prefix = os.environ["EXPID_TOOLS"] if page.path.name in WITH_PACKAGES else "/usr"
    variables = furnish(scratch, program, f"{prefix}/bin/python3")
    files = scratch / "steps"
    steps = [step for b in blocks for step in steps_of(b, files / f"block{b.line}")]
    script = _PROLOGUE + "".join(
        f'step={line}\n{{\n{text}\n}} >"$steps/{line}" 2>&1\necho $? >"$steps/{line}.status"\n'
        for line, text, _ in steps
    )
    with private_server(program, scratch / "data") as server, store_for(page, prefix) as store:
        variables |= store | {"EXPID_URL": server.url, "database": server.database}
        shell(script, scratch / "work", variables)
    shutil.rmtree(scratch / "data")

    def read(name):
        return (files / name).read_text() if (files / name).exists() else ""

    for line, _, expected in steps:
        output = read(f"{line}")
        if read(f"{line}.failed") or read(f"{line}.status") != "0\n":
            yield line, f"this failed, or never ended:\n{output}{read(f'{line}.failed')}"
            return
        if expected and not is_shown(expected, output):
            yield line, f"the page shows:\n{expected}but the output is:\n{output}"
