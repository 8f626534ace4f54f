"""What the suites in Python share. No process or file outlives a suite under `supervise`."""

import contextlib
import ctypes
import json
import os
import pwd
import re
import resource
import shutil
import signal
import subprocess
import sys
import tempfile
import time
import traceback
from collections import namedtuple
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[2]
POSTGRES = Path(subprocess.check_output(["pg_config", "--bindir"], text=True).strip())
# PostgreSQL and PgBouncer refuse to run as root.
ACCOUNT = pwd.getpwnam("nobody") if os.geteuid() == 0 else pwd.getpwuid(os.geteuid())
# Nothing of the user's may lead a program to another service.
ENVIRONMENT = {"LC_ALL": "C.UTF-8"} | {
    name: value for name, value in os.environ.items() if re.fullmatch(r"PATH|\w+SAN_OPTIONS", name)
}

PR_SET_CHILD_SUBREAPER = 36

Running = namedtuple("Running", "pid url database")


def program_in(variable):
    """Call it before `supervise`, which leaves the directory."""
    if variable not in os.environ:
        sys.exit(f"set {variable} to the path of expid, or run this suite with ./dev test")
    return os.path.abspath(os.environ[variable])


def until(what, probe, seconds=120):
    """The first true value of `probe`."""
    deadline = time.monotonic() + seconds
    while not (value := probe()):
        assert time.monotonic() < deadline, f"waited {seconds} s for {what}"
        time.sleep(0.1)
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


def _log_tail(log, count):
    """Leaves out the requests that went as they should."""
    lines = log.read_text(errors="replace").splitlines()
    events = [line[:240] for line in lines if not re.search('"status":(?!500)', line)]
    return "\n".join([f"---- {log}", *events[-count:]])


def stop_server(process, log):
    """Fails unless it exits cleanly, which it does not after a sanitizer's report."""
    process.terminate()
    status = process.wait(120)
    assert status == 0, f"the server exited with {status}\n{_log_tail(log, 100)}"


@contextlib.contextmanager
def private_server(program, data_dir, **variables):
    """The service on a free port and its private database, with its log beside `data_dir`."""
    log = Path(f"{data_dir}.log")
    log.write_text("")
    command = [program, "serve", "--listen", "127.0.0.1:0", "--data-dir", data_dir]
    process = spawn(log, *command, **variables)

    def listening():
        assert process.poll() is None, "the server did not start"
        whole_lines = log.read_text().rpartition("\n")[0]
        return '"listening"' in whole_lines and whole_lines.splitlines()

    try:
        events = {e["event"]: e for e in map(json.loads, until("the server to listen", listening))}
        yield Running(
            process.pid, events["listening"]["url"], events["database.private"]["message"]
        )
    finally:
        stop_server(process, log)


def run_cases(cases, names=(), are_independent=False):
    """Runs those named, or all. Unless they are independent, the first failure ends the suite."""
    unknown = set(names) - {case.__name__ for case in cases}
    assert not unknown, f"no such case: {unknown}"
    passed = failed = 0
    for case in cases:
        if (names and case.__name__ not in names) or (failed and not are_independent):
            continue
        began = time.monotonic()
        try:
            case()
            passed += 1
            print(f"ok: {case.__name__} ({time.monotonic() - began:.0f} s)")
        except Exception:
            failed += 1
            print(f"{traceback.format_exc()}FAILED: {case.__name__}")
    print(f"{passed} passed, {failed} failed")
    return failed > 0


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


def supervise(suite, seconds):
    """Runs `suite` in a child and a new directory, adopts its orphans, and clears up after it.

    It fails if it raises an exception, gives a true value, or takes more than `seconds`.
    """
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    directory = Path(tempfile.mkdtemp(prefix="expid-"))
    directory.chmod(0o711)  # Under root, PostgreSQL runs as another user.

    if not (child := os.fork()):
        status = 1
        try:
            os.chdir(directory)
            status = int(bool(suite()))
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
        for log in sorted(directory.glob("*.log")) if status else []:
            print(_log_tail(log, 10))
        _end_descendants()
        for mount in filter(os.path.ismount, directory.iterdir()):
            subprocess.run(["umount", mount], check=True)
        shutil.rmtree(directory)
    sys.exit(status)
