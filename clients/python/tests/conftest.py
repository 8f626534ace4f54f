"""The real service, on a private PostgreSQL. EXPID_PROGRAM is the program under test."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import threading
import time
import uuid
from pathlib import Path

import pytest
from outages import Gate

import expid
from expid.inputs.earlier import earlier
from expid.inputs.watcher import watcher

TOKEN = "the-admin-token-of-the-tests-0123456789"
PROGRAM = os.environ["EXPID_PROGRAM"]
SOURCE = Path(os.environ["EXPID_SOURCE"])


def until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.02)
    return result


class Service:
    def __init__(self):
        self.directory = Path(tempfile.mkdtemp(prefix="expid-python-"))
        self.directory.chmod(0o711)  # as root, PostgreSQL runs as another user
        self.url = "http://127.0.0.1:0"

    def start(self, program=PROGRAM):
        log = self.directory / "log"
        address = self.url.removeprefix("http://")
        with log.open("w") as file:
            self.process = subprocess.Popen(
                [program, "serve", "--listen", address, "--data-dir", self.directory / "data"],
                env=os.environ | {"EXPID_ADMIN_TOKEN": TOKEN},
                stderr=file,
            )

        def listening():
            assert self.process.poll() is None, log.read_text()
            lines = log.read_text().split("\n")[:-1]
            return [json.loads(line) for line in lines if '"event":"listening"' in line]

        self.url = until(listening)[0]["url"]

    def stop(self):
        self.process.terminate()
        assert self.process.wait(60) == 0, (self.directory / "log").read_text()[-4000:]


@pytest.fixture(scope="session")
def service():
    service = Service()
    service.start()
    yield service
    service.stop()
    shutil.rmtree(service.directory)


@pytest.fixture(autouse=True)
def environment(service, monkeypatch, tmp_path, tmp_path_factory):
    for name in [name for name in os.environ if name.startswith(("EXPID_", "SLURM_"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("EXPID_URL", service.url)
    monkeypatch.setenv("EXPID_TOKEN", TOKEN)
    monkeypatch.setenv("EXPID_DATA_DIR", str(tmp_path / "home"))
    monkeypatch.setenv("EXPID_CACHE_DIR", str(service.directory / "cache"))
    monkeypatch.setenv("EXPID_JOURNAL_DIR", str(tmp_path_factory.mktemp("journals")))
    monkeypatch.setenv("EXPID_TIMEOUT", "60")
    monkeypatch.chdir(tmp_path)
    # Each test stands for a new program, which has read nothing yet.
    watcher.end([])
    watcher.events.clear()
    earlier.__init__()
    if service.process.poll() is not None:
        pytest.exit("the service has died: " + (service.directory / "log").read_text()[-4000:], 1)


@pytest.fixture
def notebook(monkeypatch):
    """For tests that launch one request again and again, as the cells of a notebook do.

    In a script, which of several calls made a launch counts, so each would be another model.
    """
    monkeypatch.delattr(sys.modules["__main__"], "__file__")


@pytest.fixture
def client():
    with expid.Client() as client:
        yield client


@pytest.fixture
def gate(service):
    with Gate(service.url) as gate:
        threading.Thread(target=gate.serve_forever, args=[0.01], daemon=True).start()
        yield gate
        gate.thawed.set()
        gate.shutdown()


@pytest.fixture
def corpus():
    """A content ID that no other test has."""
    return f"test-{uuid.uuid4().hex}"


def cli(*words, status=0):
    done = subprocess.run([PROGRAM, *map(str, words)], capture_output=True, text=True, timeout=120)
    assert done.returncode == status, done.stdout + done.stderr
    return done
