"""A way to the service that can be made to fail, and what the tests of journals share."""

import http.client
import os
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from expid.inputs.watcher import watcher


class Relay(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    @watcher.paused()  # The training in this process must not count our calls as its inputs.
    def relay(self):
        gate = self.server
        if gate.fails_at_first_record and self.path.endswith("/checkpoints"):
            gate.trouble = 503
        trouble = gate.trouble
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        gate.calls.append(self.path)
        if trouble == "frozen":
            gate.thawed.wait()
        elif isinstance(trouble, int):
            self.send_error(trouble)
        if trouble in (None, "no reply"):
            service = http.client.HTTPConnection(gate.service)
            service.request(self.command, self.path, body or None, dict(self.headers))
            reply = service.getresponse()
            content = reply.read()
            service.close()
        if trouble is None:
            self.send_response(reply.status)
            self.send_header("X-Request-Id", reply.getheader("X-Request-Id"))
            self.end_headers()
            self.wfile.write(content)

    do_GET = do_POST = do_PATCH = relay


class Gate(ThreadingHTTPServer):
    """`trouble` is None, a status, "closed", "frozen" or "no reply"."""

    def __init__(self, service):
        super().__init__(("127.0.0.1", 0), Relay)
        self.service = service.removeprefix("http://")
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.trouble, self.calls, self.thawed = None, [], threading.Event()
        self.fails_at_first_record = False

    def handle_error(self, *_):
        pass  # A client that has given up


def journals():
    return sorted(Path(os.environ["EXPID_JOURNAL_DIR"]).rglob("*.jsonl"))
