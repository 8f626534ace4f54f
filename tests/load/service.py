"""The real service for suites that load it, with no client that would retry or mend a call."""

import http.client
import json
import os
import resource
import socket
from collections import namedtuple
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from support.suite import private_server

MIB = 1 << 20
TOKEN = "the-admin-token-of-the-load-tests"

Answer = namedtuple("Answer", "status headers body")


class Service:
    def __init__(self, running):
        self.pid, self.database = running.pid, running.database
        self.port = int(running.url.rpartition(":")[2])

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


@contextmanager
def serve(program, name, **variables):
    with private_server(program, name, EXPID_ADMIN_TOKEN=TOKEN, **variables) as running:
        yield Service(running)
