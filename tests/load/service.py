"""The real service for suites that load it, under a cap on memory and time."""

import http.client
import json
import os
import resource
import signal
import socket
import subprocess
import tempfile
import time
from collections import namedtuple
from contextlib import closing, contextmanager, suppress
from pathlib import Path

MIB = 1 << 20
TOKEN = "the-admin-token-of-the-load-tests"

Answer = namedtuple("Answer", "status headers body")


class Service:
    def __init__(self, pid, port):
        self.pid = pid
        self.port = port

    def ask(self, method, path, body=None, media_type="application/json", token=TOKEN):
        """A body that is not bytes is sent as JSON."""
        if body is not None and not isinstance(body, bytes):
            body = json.dumps(body).encode()
        headers = {"Authorization": f"Bearer {token}", "Content-Type": media_type}
        with closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=90)) as connection:
            with suppress(ConnectionError):  # A refusal may come before the body is all sent.
                connection.request(method, path, body, headers)
            reply = connection.getresponse()
            headers = {name.lower(): value for name, value in reply.getheaders()}
            return Answer(reply.status, headers, reply.read())

    def call(self, method, path, body=None):
        """Gives the JSON of a call that must succeed."""
        answer = self.ask(method, path, body)
        assert answer.status < 300, f"{method} {path}: {answer.status} {answer.body[:300]}"
        return json.loads(answer.body)

    def connect(self, sending=b""):
        connection = socket.create_connection(("127.0.0.1", self.port), timeout=30)
        connection.sendall(sending)
        return connection

    def megabytes(self, field):
        status = Path(f"/proc/{self.pid}/status").read_text()
        return int(status.partition(f"{field}:")[2].split()[0]) / 1024

    def descriptors(self):
        return len(os.listdir(f"/proc/{self.pid}/fd"))

    def cap_memory(self, size):
        """Past the cap the server cannot allocate, and ends. Sanitizers need far more."""
        resource.prlimit(self.pid, resource.RLIMIT_DATA, (size, size))


def _give_up(number, _frame):
    raise SystemExit(f"ended by {signal.Signals(number).name}")


@contextmanager
def serve(program, seconds):
    """Gives up after `seconds`, and fails unless the server then stops cleanly."""
    for number in (signal.SIGALRM, signal.SIGTERM):
        signal.signal(number, _give_up)
    signal.alarm(seconds)
    with tempfile.TemporaryDirectory() as folder, open(f"{folder}/log", "w") as log:
        os.chmod(folder, 0o711)
        variables = {k: v for k, v in os.environ.items() if not k.startswith("EXPID_")}
        server = subprocess.Popen(
            [program, "serve", "--listen", "127.0.0.1:0", "--data-dir", f"{folder}/data"],
            stderr=log,
            env={**variables, "EXPID_ADMIN_TOKEN": TOKEN},
        )
        try:
            while "http://127.0.0.1:" not in (text := Path(log.name).read_text()):
                assert server.poll() is None, "the server did not start"
                time.sleep(0.05)
            port = text.partition("http://127.0.0.1:")[2].partition('"')[0]
            yield Service(server.pid, int(port))
        finally:
            server.terminate()
            server.wait()
            if server.returncode:
                lines = Path(log.name).read_text(errors="replace").splitlines()
                print(*[line for line in lines if '"event":"request"' not in line][-100:], sep="\n")
        assert server.returncode == 0, f"the server exited with {server.returncode}"
