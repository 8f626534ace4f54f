"""Processes with a loopback address and a directory of their own. None outlives its suite."""

import contextlib
import ctypes
import os
import pwd
import re
import resource
import secrets
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
import traceback
from pathlib import Path

import expid

SOURCE = Path(__file__).resolve().parents[2]
POSTGRES = Path(subprocess.check_output(["pg_config", "--bindir"], text=True).strip())
TOKEN = secrets.token_hex(16)
# Not 127.0.0.1, where another program could take the port of a server that is restarting.
HOST = "127." + ".".join(str(2 + secrets.randbelow(250)) for _ in range(3))
# PostgreSQL and PgBouncer refuse to run as root.
ACCOUNT = pwd.getpwnam("nobody") if os.geteuid() == 0 else pwd.getpwuid(os.geteuid())
# Nothing of the user's may lead a program to another service.
ENVIRONMENT = {"PATH": os.environ["PATH"], "LC_ALL": "C.UTF-8"}

PR_SET_CHILD_SUBREAPER = 36
_ports = set()


def free_port():
    while True:
        with socket.create_server((HOST, 0)) as listener:
            port = listener.getsockname()[1]
        if port not in _ports:
            _ports.add(port)
            return port


def until(what, probe, seconds=120):
    """The first true value of `probe`."""
    deadline = time.monotonic() + seconds
    while not (value := probe()):
        assert time.monotonic() < deadline, f"waited {seconds} s for {what}"
        time.sleep(0.2)
    return value


def tree(root):
    """A process and all that descend from it."""
    parents = {}
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError, IndexError):
            parents[int(stat.parent.name)] = int(stat.read_text().rpartition(")")[2].split()[1])
    family = [root]
    for member in family:
        family += [pid for pid, parent in parents.items() if parent == member]
    return family


def send(pids, number):
    for pid in pids:
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, number)


def freeze(*roots):
    send(roots, signal.SIGSTOP)  # first, so that they start no more
    pids = [pid for root in roots for pid in tree(root)]
    send(pids, signal.SIGSTOP)
    return pids


def spawn(log, *command, unprivileged=False, **variables):
    account = {"user": ACCOUNT.pw_uid, "group": ACCOUNT.pw_gid, "extra_groups": []}
    with open(log, "a") as output:
        return subprocess.Popen(
            [str(word) for word in command],
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            env=ENVIRONMENT | {name: str(value) for name, value in variables.items()},
            **(account if unprivileged and os.geteuid() == 0 else {}),
        )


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
        self.process.terminate()
        assert self.process.wait(60) == 0, f"the server did not stop cleanly: see {self.log}"


def run_cases(cases):
    """Each case starts where the last left off, so the first failure ends the suite."""
    for passed, case in enumerate(cases):
        began = time.monotonic()
        try:
            case()
        except Exception:
            traceback.print_exc()
            print(f"{passed} passed, 1 failed")
            return 1
        print(f"ok: {case.__name__.replace('_', ' ')} ({time.monotonic() - began:.0f} s)")
    print(f"{len(cases)} passed, 0 failed")
    return 0


def _end_descendants():
    # SIGQUIT is PostgreSQL's quickest way out that still frees its shared memory.
    deadline = time.monotonic() + 10
    send(tree(os.getpid())[1:], signal.SIGQUIT)
    while pids := tree(os.getpid())[1:]:
        send(pids, signal.SIGCONT if time.monotonic() < deadline else signal.SIGKILL)
        time.sleep(0.1)
        with contextlib.suppress(ChildProcessError):
            while os.waitpid(-1, os.WNOHANG)[0]:
                pass


def _show_logs(directory):
    for log in sorted(directory.glob("*.log")):
        lines = log.read_text(errors="replace").splitlines()
        events = [line for line in lines if not re.search('"status":(?!500)', line)]
        print(f"---- {log.name}", *(line[:240] for line in events[-10:]), sep="\n")


def supervise(suite, seconds):
    """Runs `suite` in a child and a new directory, adopts its orphans, and clears up after it."""
    sys.stdout.reconfigure(line_buffering=True)
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    directory = Path(tempfile.mkdtemp(prefix="expid-"))
    directory.chmod(0o711)

    if not (child := os.fork()):
        status = 1
        try:
            os.chdir(directory)
            status = suite()
        except Exception:
            traceback.print_exc()
        finally:
            os._exit(status)

    for number in signal.SIGALRM, signal.SIGTERM, signal.SIGHUP:
        signal.signal(number, lambda number, _: sys.exit(f"ended by {signal.strsignal(number)}"))
    signal.alarm(seconds)
    status = 1
    try:
        while (ended := os.wait())[0] != child:
            pass
        status = 1 if ended[1] else 0
    finally:
        signal.alarm(0)
        if status:
            _show_logs(directory)
        _end_descendants()
        for mount in filter(os.path.ismount, directory.iterdir()):
            subprocess.run(["umount", mount], check=True)
        shutil.rmtree(directory)
    sys.exit(status)
