"""Short programs that are launched, changed and launched again. They are in tests/programs/*.txt.

A scenario begins with `=== NAME`, and each of its parts with `--- PART`:

before, track, turn, after   pieces of PROGRAM, unless the scenario has its own train.py
setup, first, change, then   shell commands, in that order
reuse                        present if the first training must be reused
says                         what the second launch must print on standard error
any other name               a file of the project

What lies in ../site-packages is installed, as is `served`, a web server that answers $SERVED.
It takes that from `posix`, since a look-up in `os.environ` would itself be counted.
Whatever is reused, the result must be that of a fresh training.
"""

import os
import re
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest
from conftest import SOURCE

HEAD = """\
import argparse, csv, glob, json, math, os, random, shutil, subprocess, sys
from pathlib import Path
import expid
"""
NATIVE = """\
import ctypes
def native(path):
    "Reads as a compiled library does, unseen by Python."
    libc, text = ctypes.CDLL(None), ctypes.create_string_buffer(64)
    libc.read(libc.open(os.fsencode(path), 0), text, 63)
    return float(text.value)
"""
PROGRAM = """\
#HEAD
cfg = {{"epochs": int(sys.argv[1]), "lr": 0.1}}
state, x = {{"w": 0.0}}, 1.0
{before}
with expid.launch(cfg, corpus=os.environ["CORPUS"]) as run:
    run.track(state=state{track})
    for epoch in run.epochs():
{turn}
        state["w"] += cfg["lr"] * (x + epoch - state["w"])
        print("turn", epoch)
{after}
print("RESULT", state["w"])
"""
SERVED = """\
import http.server, posix, threading
class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        text = posix.environ.get(b"SERVED", b"")
        self.send_response(200 if text else 404)
        self.send_header("Content-Length", len(text))
        self.end_headers()
        self.wfile.write(text)
    do_HEAD = do_POST = do_GET
server = http.server.HTTPServer(("127.0.0.1", 0), Handler)
threading.Thread(target=server.serve_forever, daemon=True).start()
port, url = server.server_port, f"http://127.0.0.1:{server.server_port}/"
"""
PIECES = ("before", "track", "turn", "after")
NOT_FILES = (*PIECES, "setup", "first", "change", "then", "reuse", "says")


def sections(mark, text):
    parts = re.split(rf"^{mark} (.*)\n", text, flags=re.MULTILINE)
    return dict(zip(parts[1::2], parts[2::2], strict=True))


SCENARIOS = {
    name: sections("---", text)
    for file in sorted((SOURCE / "tests/programs").glob("*.txt"))
    for name, text in sections("===", file.read_text()).items()
}


def write(project, parts):
    pieces = {name: parts.get(name, "").strip("\n") for name in PIECES}
    pieces["turn"] = textwrap.indent(pieces["turn"], " " * 8)
    head = HEAD + (NATIVE if re.search(r"native\b|ctypes", "".join(parts.values())) else "")
    for name, text in {"train.py": PROGRAM.format(**pieces), **parts}.items():
        if name not in NOT_FILES:
            (project / name).parent.mkdir(parents=True, exist_ok=True)
            (project / name).write_text(text.replace("#HEAD\n", head))


@pytest.mark.parametrize("name", SCENARIOS)
def test_what_is_reused_equals_a_fresh_training(name, corpus, tmp_path):
    parts, project = SCENARIOS[name], tmp_path / "project"
    write(project, parts)
    (tmp_path / "site-packages").mkdir(exist_ok=True)
    (tmp_path / "site-packages/served.py").write_text(SERVED)
    (tmp_path / "tmp").mkdir(exist_ok=True)
    environment = os.environ | {
        "HOME": str(tmp_path / "home"),
        "TMPDIR": str(tmp_path / "tmp"),
        "PYTHONPATH": f"{os.environ['PYTHONPATH']}:{tmp_path / 'site-packages'}",
        "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
    }

    def run(command, corpus=corpus):
        variables = environment | {"CORPUS": corpus}
        done = subprocess.run(
            ["bash", "-c", command], cwd=project, env=variables, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return done

    first = parts.get("first", "python train.py 4")
    is_repeated = "change" in parts and "reuse" not in parts
    then = parts.get("then", first if is_repeated else "python train.py 8")
    for command in (parts.get("setup", ""), first, parts.get("change", "")):
        run(command)
    second = run(then)
    assert parts.get("says", "").strip() in second.stderr
    if "turn 0" in second.stdout:
        assert "reuse" not in parts, second.stderr
    else:
        fresh = run(then, corpus + "0")
        assert re.search("RESULT.*", second.stdout)[0] == re.search("RESULT.*", fresh.stdout)[0]
