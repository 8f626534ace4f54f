"""Notes what this process does to files, from the moment that expid is imported.

A result may be reused only if every file that shaped it is among its inputs, so a read that is
lost here can become a false hit. Python's audit hook reports opens, listings and new processes.
It does not report `stat`, so the functions that ask whether a path exists are wrapped. Workers of
`fork` and `multiprocessing` send their events here. What cannot be seen at all, such as a
subprocess, is noted as `unseen`, and named.py then counts all that it could have read.

The hook runs inside the training's own calls. So it never raises, and it only takes notes:
history.py decides later what they mean.
"""

import atexit
import contextlib
import functools
import glob
import http.client
import multiprocessing
import os
import re
import secrets
import shutil
import socket
import sys
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import Any
from urllib.parse import urlsplit

from ..source.project import ancestors, find_root
from ..storage import is_own_call
from . import hub, network, spool, variables
from .callers import Caller, find_caller, reads_nothing, reads_only_arguments, words_of
from .events import (
    ABSENT,
    COMMAND,
    DIRECTORY,
    MANY,
    Event,
    Kind,
    digest_if_small,
    is_file,
    state_of,
)
from .natives import natives
from .places import absolute, is_installed, is_system, shared_places
from .scratch import Signatures
from .sockets import Sockets, host_of
from .stores import Stores, is_explained

_DIGESTED_AT_ONCE = 2000
_HEADERS = ("Content-Length", "ETag", "Last-Modified")  # which stand for a body that is not sent
_SQLITE_URI = re.compile(r"^file:(?://)?([^?]*).*")


class _Thread(threading.local):
    is_paused = False


class Watcher:
    def __init__(self) -> None:
        self.events: list[Event] = []
        self.period = 0
        self.start_directory = os.path.realpath(os.curdir)
        self._start_time = time.time_ns()
        self.start_environment = dict(os.environ)
        self.listeners: list[str] = []  # the spools to which each event is sent too
        self.before_unseen: list[Callable[[], None]] = []  # called before a subprocess starts
        # What is done in the attempt's own directory, by the path below it, while a loop asks.
        self.own_uses: dict[tuple[Kind, str], Caller | None] | None = None
        self._attempts: list[Sequence[str]] = []
        self._noted: dict[tuple[Kind, str], str] = {}
        self._variables: set[tuple[str, str]] = set()
        self._askers: set[tuple[str, tuple[str, int]]] = set()
        self._files_in: Counter[str] = Counter()
        self._links: set[str] = set()  # that this process has made
        self._place: tuple[str, str] | None = None
        self._first_period = 0
        self._inherited = {fd for fd in (0, *range(3, 256)) if _is_inherited(fd)}
        self._thread = _Thread()
        self._stores = Stores(self)
        self.sockets = Sockets(self._streamed)
        self.signatures = Signatures()
        self._branches = hub.Branches(lambda: self.is_in_attempt, self._streamed)
        self._workers: spool.Spool | None = None
        self._receiving = threading.Lock()

    @contextlib.contextmanager
    def paused(self) -> Iterator[None]:
        """What this thread does inside is not noted."""
        was_paused, self._thread.is_paused = self._thread.is_paused, True
        try:
            yield
        finally:
            self._thread.is_paused = was_paused

    def begin(self, own_paths: Sequence[str]) -> None:
        """An attempt begins. Paths that contain one of `own_paths` are not its inputs."""
        self._attempts = [*self._attempts, own_paths]
        self._noted = {key: state for key, state in self._noted.copy().items() if key[0] != "write"}

    def end(self, own_paths: Sequence[str]) -> None:
        self.receive()
        self._attempts = [paths for paths in self._attempts if paths is not own_paths]
        self.period += 1
        self.own_uses = None
        self._noted, self._files_in, self._askers = {}, Counter(), set()
        self._stores.forget()
        if not self._attempts:
            self.signatures.remove()

    def first_period_in(self, root: str) -> int:
        """Since when this process has launched only in this project, and from this directory."""
        place = (root, os.getcwd())
        if self._place not in (None, place):
            self._first_period = self.period
        self._place = place
        return self._first_period

    def note_moved(self) -> None:
        """The program is the same as at the last launch, though its directory may be another."""
        self._place = self._place and (self._place[0], os.getcwd())

    def add(self, event: Event) -> None:
        self.events.append(event)
        for listener in self.listeners:
            spool.send(listener, [event])

    @property
    def is_in_attempt(self) -> bool:
        return bool(self._attempts)

    def is_own_use(self, kind: Kind, path: str) -> bool:
        """Whether a path or URL is the attempt's own. Its use is then noted for a loop."""
        parts = (f"{path}/".partition(own) for paths in self._attempts for own in paths)
        below = next((below for _, found, below in parts if found), None)
        if below is not None and (uses := self.own_uses) is not None and (kind, below) not in uses:
            uses[kind, below] = find_caller(through_fsspec="://" in path)
        return below is not None

    def _note(self, kind: Kind, given: Any) -> None:
        if isinstance(given, int):
            return
        text = os.fsdecode(os.curdir if given is None else given)
        if is_system(text) or text.endswith(".pyc") or is_system(path := absolute(text)):
            return
        directory, is_look = os.path.dirname(path), kind in ("read", "probe")
        if self._links and kind in ("read", "list"):
            self._note_behind_link(kind, path)
        if is_look and ("many", directory) in self._noted:
            return
        if self.is_own_use(kind, path):
            return
        if kind == "write" and (attempts := self._attempts):
            self.signatures.sign(path, os.fsencode(" ".join(attempts[0])))
        state = "" if kind in ("write", "append", "update") else state_of(path)
        if self._noted.get((kind, path)) == state and kind != "probe":
            return
        caller = (
            find_caller(is_resolving=True) or Caller(None)
            if kind == "link"
            else find_caller(is_reading_data=kind == "read" and not path.endswith(".py"))
        )
        if caller is None and (is_look or kind == "list"):
            return
        if kind == "list" and caller and not caller.line:  # as when it searches its earlier runs
            caller = caller._replace(line=network.line_asking_tracker())
        is_own_look = caller and caller.line and is_look and is_file(state)
        if is_own_look and directory not in shared_places():
            natives.extend_to(directory)
        # The program may read the same file later, and that must not pass for a repetition.
        tool = caller.tool if caller and (is_look or kind == "list") else None
        key = f"{tool}:{path}" if tool else path
        # One line may ask whether a log needs a header, and another train by the answer.
        asker = (path, caller.line) if kind == "probe" and caller and caller.line else None
        if self._noted.get((kind, key)) == state and (not asker or asker in self._askers):
            return
        self._askers.update([asker] if asker else [])
        is_new = not tool and not any(
            (other, path) in self._noted for other in ("read", "probe", "write")
        )
        self._noted[kind, key] = state
        is_digested = is_look and len(self._noted) < _DIGESTED_AT_ONCE
        event = Event(
            kind,
            path,
            state,
            digest_if_small(path, state) if is_digested else None,
            os.listdir(path) if kind == "list" and state == DIRECTORY else None,
            None if os.path.isabs(text) else os.getcwd(),
            caller.line if caller else None,
            time.time_ns(),
            self.period,
            self.is_in_attempt,
            tool,
        )
        if kind == "link":
            if not os.path.islink(path) or is_installed(os.path.realpath(path)):
                return
            event = event._replace(digest=os.readlink(path))
        self.add(event)
        if is_look and is_new and is_file(state):
            self._files_in[directory] += 1
            if self._files_in[directory] == MANY:
                self._noted["many", directory] = state
                self.add(event._replace(kind="many", path=directory))

    def _opened(self, path: Any, mode: object, flags: int) -> None:
        if isinstance(path, int) and path in self._inherited and _is_inherited(path):
            path = f"/dev/fd/{path}"
        if flags & os.O_EXCL and os.path.lexists(path):  # It fails, and the old file stays.
            self._note("probe", path)
            return
        if flags & (os.O_TRUNC | os.O_EXCL):
            self._note("write", path)
            return
        if flags & os.O_ACCMODE != os.O_WRONLY:
            self._note("read", path)
        if flags & os.O_ACCMODE != os.O_RDONLY:
            self._note("append" if flags & os.O_APPEND else "update", path)

    def _opened_database(self, name: Any) -> None:
        """While another program has it open, its latest rows are in a file beside it."""
        self._note("read", path := _SQLITE_URI.sub(r"\1", os.fsdecode(name)))
        if os.path.isfile(path):
            self._note("read", f"{path}-wal")

    def _moved(self, source: Any, target: Any, *directories: object) -> None:
        """An old file may be read under its new name. A new one is a draft, written unseen."""
        is_old = os.path.lexists(source) and os.lstat(source).st_ctime_ns < self._start_time
        self._note("read" if is_old else "write", source)
        self._note("write", target)

    def _streamed(self, host: str) -> None:
        self.add(Event("network", host, "a connection", period=self.period))

    def _asked_for(self, name: Any, package: str) -> None:
        if (name, package) not in self._variables:
            self._variables.add((name, package))
            self.add(Event("variable", os.fsdecode(name), package, period=self.period))

    def _executed(self, code: Any) -> None:
        network.watch_hub_streams(self._streamed)
        self._branches.watch_if_imported(self.guarded)
        if (file := getattr(code, "co_filename", "<")).endswith(".py") and not is_installed(file):
            self._note("load", file)

    def _copied(self, source: Any, target: object) -> None:
        """Programs copy their source beside their results. That makes no data of its comments."""
        if (path := absolute(os.fsdecode(source))).endswith(".py"):
            self._note("probe", source)
            self._noted["read", path] = state_of(path)

    def _started(self, command: Any, directory: Any = None) -> None:
        words, caller = words_of(command), find_caller()
        if caller is None or reads_nothing(words):
            return
        # A download before the launch counts as the file that it makes.
        if (host := network.host_asked_by(words)) and (
            self.is_in_attempt or not network.is_download(words)
        ):
            self._streamed(host)
        if reads_only_arguments(words):
            for word in filter(os.path.isdir, words[1:-1]):
                self._note("many", word)
        elif not caller.starts_only_tools:
            self.add(Event("unseen", os.path.basename(words[0]), COMMAND, period=self.period))
            for prepare in self.before_unseen[:]:
                prepare()
            if program := shutil.which(words[0]):
                self._note("probe", program)
        for word in words:
            self._given_to_command(word, os.fsdecode(directory or ""))

    def _given_to_command(self, word: str, directory: str) -> None:
        """A shell may expand the word, and so may the command."""
        for name in re.findall(r"\$\{?([A-Za-z_]\w*)", word):
            self._asked_for(name, variables.SHELL)
        text = os.path.expanduser(os.path.expandvars(word.rpartition("=")[2]))
        text = os.path.join(directory, text)
        paths = glob.glob(text) if "*" in text and "/" in text else []
        for parent in {*map(os.path.dirname, paths)} - shared_places():
            self._note("list", parent)
        for path in filter(os.path.isfile, [text, *paths]):
            self._note("probe", path)

    def _note_behind_link(self, kind: Kind, path: str) -> None:
        """A link that the program has made may lie where nothing counts, as in scratch space."""
        link = next((up for up in ancestors(path) if up in self._links), None)
        if link and os.path.islink(link) and (real := os.path.realpath(path)) != path:
            self._note(kind, real)

    def _was_absent(self, path: Any) -> bool:
        return bool(path) and self._noted.get(("probe", absolute(os.fsdecode(path)))) == ABSENT

    def _connected(self, connection: socket.socket, address: Any) -> None:
        is_stream = connection.type == socket.SOCK_STREAM
        if is_stream and (host := host_of(address)) and not is_explained():
            packages = network.packages_behind_call(self._was_absent, self.is_in_attempt)
            if packages is not None and {"http", "urllib3"}.isdisjoint(packages):
                self._streamed(host)

    def _answered(self, host: str, response: Any) -> None:
        if (
            is_explained()
            or network.packages_behind_call(self._was_absent, self.is_in_attempt) is None
        ):
            return
        event = Event("network", host, secrets.token_hex(8), period=self.period)
        if response.status in (301, 302, 303, 307, 308):  # Its query may be a signature.
            target = urlsplit(response.getheader("Location", "")).path
            self.add(event._replace(state=secrets.token_hex(8), digest=f"moved to {target}"))
        if response.fp and response.length != 0:
            self.add(event)
            response.fp = network.Body(response.fp, lambda it: self.add(event._replace(digest=it)))
        else:
            told = map(response.getheader, _HEADERS if response._method == "HEAD" else ())
            digest = " ".join([f"status {response.status}", *filter(None, told)])
            self.add(event._replace(digest=digest))

    def _watch_http(self) -> None:
        """No audit event tells of an answer, and one connection may bring many."""
        real = http.client.HTTPConnection.getresponse

        @functools.wraps(real)
        def getresponse(connection: http.client.HTTPConnection) -> http.client.HTTPResponse:
            response = real(connection)
            self.guarded(self._answered, connection.host, response)
            return response

        http.client.HTTPConnection.getresponse = getresponse  # type: ignore[assignment]

    def watch_torch_saves(self) -> None:
        """`torch.save` opens its file in compiled code, and so no audit event tells of that."""
        torch: Any = sys.modules.get("torch")
        if not (real := getattr(torch, "save", None)) or hasattr(real, "is_watched"):
            return

        @functools.wraps(real)
        def save(obj: object, f: object, *rest: Any, **options: Any) -> None:
            if isinstance(f, (str, os.PathLike)):
                self.guarded(self._note, "write", f)
            real(obj, f, *rest, **options)

        vars(save)["is_watched"] = True
        torch.save = torch.serialization.save = save  # Pickle finds it by the second name.

    def guarded(self, note: Callable[..., None], *arguments: Any) -> None:
        thread = self._thread
        if thread.is_paused or is_own_call.get():
            return
        thread.is_paused = True
        try:
            note(*arguments)
        except (TypeError, PermissionError):
            pass  # the call itself is about to fail in the same way
        except Exception as error:
            self.events.append(Event("unseen", type(error).__name__, period=self.period))
        finally:
            thread.is_paused = False

    def find_spec(self, name: str, path: Sequence[str] | None, target: object = None) -> None:
        """As the last finder, it hears of imports that fail. Such a module may appear later."""
        self.guarded(self._not_found, name.rpartition(".")[2], path or sys.path)

    def _sought(self, kind: str, name: str) -> None:
        if (caller := find_caller()) and caller.line:
            self.add(Event("sought", os.fsdecode(name), kind, period=self.period))

    def _watch_searches(self) -> None:
        real = shutil.which

        @functools.wraps(real)
        def which(cmd: Any, *arguments: Any, **options: Any) -> Any:
            self.guarded(self._sought, "program", cmd)
            return real(cmd, *arguments, **options)

        shutil.which = which

    def _not_found(self, name: str, directories: Sequence[str]) -> None:
        if (caller := find_caller()) and caller.line:
            for directory in directories:
                for file in (f"{name}.py", f"{name}/__init__.py"):
                    self._note("probe", os.path.abspath(os.path.join(directory, file)))

    def _spool_for_workers(self) -> str:
        if not self._workers:
            with self.paused():
                file, path = tempfile.mkstemp(prefix="expid-reads-")
            os.close(file)
            self._workers = spool.Spool(path)
            atexit.register(_remove, path, os.getpid())
        return self._workers.path

    def _forked(self) -> None:
        self.listeners = [*self.listeners, self._spool_for_workers()]
        self._workers, self._receiving, self.before_unseen = None, threading.Lock(), []
        self.sockets.start()

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickled for a spawned process, which may be a worker or may itself launch."""
        listeners = [*self.listeners, self._spool_for_workers()]
        return _spawned, (listeners, self.events[:], self.period, self._attempts)

    def receive(self) -> None:
        """Takes in what the workers have done."""
        with self._receiving, self.paused():
            events = self._workers.receive() if self._workers else []
            for event in [Event("unseen", "a worker")] if events is None else events:
                is_new = self._noted.get((event.kind, event.path)) != event.state
                if is_new or event.kind in ("network", "signal"):
                    if not event.tool:
                        self._noted[event.kind, event.path] = event.state
                    self.events.append(event._replace(period=self.period))

    def start(self) -> None:
        note = self._note
        handlers: dict[str, Callable[..., None]] = {
            "open": self._opened,
            "sqlite3.connect": self._opened_database,
            "ctypes.dlopen": lambda path: note("read", path) if "/" in str(path) else None,
            "os.listdir": lambda path: note("list", path),
            "os.scandir": lambda path: note("list", path),
            "os.mkdir": lambda path, *rest: note("mkdir", path),
            "os.remove": lambda path, at: note("write", path) if at == -1 else None,
            "shutil.copyfile": self._copied,
            "os.symlink": lambda source, link, at: self._links.add(absolute(os.fsdecode(link))),
            "os.rename": self._moved,
            "tempfile.mkstemp": lambda path: note("temporary", path),
            "tempfile.mkdtemp": lambda path: note("temporary", path),
            "socket.connect": self._connected,
            "exec": self._executed,
            "os.system": self._started,
            "subprocess.Popen": lambda program, words, cwd, *rest: self._started(words, cwd),
            "os.posix_spawn": lambda program, words, *rest: self._started(words),
            "os.exec": lambda program, words, *rest: self._started(words),
        }

        def hook(name: str, arguments: tuple[Any, ...]) -> None:
            if name == "open":
                with contextlib.suppress(TypeError, ValueError, OSError):
                    natives.expect(os.path.abspath(os.fsdecode(arguments[0])))
            if name == "socket.connect":
                self.sockets.expect(arguments[0])
            if name == "exec":
                self._stores.watch_if_imported()
            if name in handlers:
                self.guarded(handlers[name], *arguments)

        script = getattr(sys.modules.get("__main__"), "__file__", None)
        if script and not is_installed(script):
            natives.watch([find_root(script)])
        sys.addaudithook(hook)
        self.sockets.start()
        self._watch_http()
        self._watch_searches()
        variables.watch(functools.partial(self.guarded, self._asked_for))
        self._stores.watch_if_imported()
        self._branches.watch_if_imported(self.guarded)
        for name in ("stat", "lstat", "access"):
            setattr(os, name, _Probe(getattr(os, name), "probe"))
        os.readlink = _Probe(os.readlink, "link")
        sys.meta_path[:] = [_FirstFinder(), *sys.meta_path, self]
        os.register_at_fork(before=self._spool_for_workers, after_in_child=self._forked)
        # Each Process copies this dict, and a spawned one unpickles its copy before it runs.
        multiprocessing.current_process()._config["expid"] = self  # type: ignore[attr-defined]


class _FirstFinder:
    """Hears of each top-level module that is looked for, whether or not it is there."""

    def find_spec(self, name: str, path: Sequence[str] | None, target: object = None) -> None:
        if path is None and name not in sys.stdlib_module_names:
            watcher.guarded(watcher._sought, "module", name)


class _Probe:
    """Stands in for os.stat and its like. A function would be bound when a class holds it."""

    def __init__(self, function: Callable[..., Any], kind: Kind) -> None:
        functools.update_wrapper(self, function)
        self.__module__ = "os"  # where pickle finds it by name
        self._function, self._kind = function, kind
        for able in (os.supports_fd, os.supports_dir_fd, os.supports_follow_symlinks):
            if function in able:
                able.add(self)

    def __call__(self, path: Any, *arguments: Any, **options: Any) -> Any:
        if options.get("dir_fd") is None:
            watcher.guarded(watcher._note, self._kind, path)
        return self._function(path, *arguments, **options)

    def __reduce__(self) -> str:
        return self._function.__name__


def _is_inherited(descriptor: int) -> bool:
    try:
        return os.get_inheritable(descriptor)
    except OSError:
        return False


def _remove(path: str, owner: int) -> None:
    if os.getpid() == owner:
        with contextlib.suppress(OSError):
            os.remove(path)


def _spawned(
    listeners: list[str], events: list[Event], period: int, attempts: list[Sequence[str]]
) -> Watcher:
    watcher.listeners, watcher.period, watcher._attempts = listeners, period, attempts
    watcher.events[:0] = events
    return watcher


watcher = Watcher()
