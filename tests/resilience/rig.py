"""Servers that can be killed and started again, on a loopback address of their own."""

import os
import secrets
import signal
import socket
import subprocess
from pathlib import Path

from support.suite import ACCOUNT, ENVIRONMENT, POSTGRES, send, spawn, stop_server, tree, until

import expid

TOKEN = secrets.token_hex(16)
# Not 127.0.0.1, where another program could take the port of a server that is restarting.
HOST = "127." + ".".join(str(2 + secrets.randbelow(250)) for _ in range(3))

_ports = set()


def free_port():
    while True:
        with socket.create_server((HOST, 0)) as listener:
            port = listener.getsockname()[1]
        if port not in _ports:
            _ports.add(port)
            return port


def freeze(*roots):
    send(roots, signal.SIGSTOP)  # first, so that they start no more
    pids = [pid for root in roots for pid in tree(root)]
    send(pids, signal.SIGSTOP)
    return pids


def own_directory(path):
    """Makes one for the unprivileged account."""
    path.mkdir(mode=0o700)
    os.chown(path, ACCOUNT.pw_uid, ACCOUNT.pw_gid)
    return path.resolve()


def psql(database, statement):
    command = [POSTGRES / "psql", "-XqAt", database, "-c", statement]
    return subprocess.run(command, env=ENVIRONMENT, capture_output=True, text=True, timeout=120)


def sql(database, statement):
    result = psql(database, statement)
    assert result.returncode == 0, result.stderr
    return result.stdout.strip()


def is_answered(call):
    try:
        call()
    except expid.Unavailable:
        return False
    return True


def refusal_of_look_up(endpoint, model):
    """Asks once, and waits for the service to give up."""
    try:
        endpoint.client(0).call("GET", f"/v1/models/{model}/resume?epochs=1", wait=60)
    except expid.Unavailable as error:
        return str(error)
    raise AssertionError("the look-up was answered")


class Endpoint:
    """Where clients find the service."""

    def __init__(self, program, scheme="http", ca_file=None):
        self.program = program
        self.address = f"{HOST}:{free_port()}"
        self.url = f"{scheme}://{self.address}"
        self.ca_file = ca_file

    def client(self, timeout=None):
        """With a timeout of 0, it tries each call once and waits one second."""
        return expid.Client(self.url, TOKEN, ca_file=self.ca_file, timeout=timeout)

    def command(self, *words, **variables):
        variables |= {"EXPID_URL": self.url, "EXPID_TOKEN": TOKEN}
        if self.ca_file:
            variables["EXPID_CA_FILE"] = self.ca_file
        result = subprocess.run(
            [self.program, *words], env=ENVIRONMENT | variables, capture_output=True, text=True
        )
        assert result.returncode == 0, f"expid {' '.join(words)}: {result.stdout}{result.stderr}"
        return result.stdout

    def await_ready(self):
        until(f"{self.url} to be ready", lambda: is_answered(self.client(0).ready))


class Server(Endpoint):
    def __init__(self, program, name, database):
        super().__init__(program)
        self.log = Path(f"{name}.log")
        self.database = database

    def start(self):
        self.process = spawn(
            self.log,
            *(self.program, "serve", "--listen", self.address, "--database", self.database),
            EXPID_ADMIN_TOKEN=TOKEN,
        )

    def kill(self):
        assert self.process.poll() is None, f"the server had died: see {self.log}"
        self.process.kill()
        self.process.wait()

    def stop(self):
        stop_server(self.process, self.log)
