"""Finds the files that compiled code opens, which Python's audit hook never hears of.

The kernel tells of every open in the project's directories, through inotify. Python's own opens
are counted as they happen, so a file that was opened more often was opened by something else. The
kernel does not say by which process. Another program's read may therefore count too, which can
cost a hit but never gives a false one.
"""

import collections
import contextlib
import ctypes
import itertools
import os
import struct
import threading
import time
from collections.abc import Iterable, Iterator

from ..locations import is_in_attempt_directory
from ..source.project import is_environment
from ..source.uncounted import NOT_CODE
from .events import MANY

_MODIFY, _CLOSE_NOWRITE, _OPEN, _MOVED_TO, _CREATE = 0x2, 0x10, 0x20, 0x80, 0x100
_OVERFLOW, _IS_DIRECTORY = 0x4000, 0x4000_0000
_WRITES = _MODIFY | _MOVED_TO | _CREATE
_HEADER = struct.Struct("iIII")  # the watch, the kind of event, a cookie, and the name's size
_MOST_DIRECTORIES, _MOST_ENTRIES = 1000, 300  # in one walk, and of one directory
_PAUSE = 0.05  # seconds between two looks at the kernel's queue, which holds 16,384 events


def _directories_in(top: str) -> Iterator[str]:
    """The nearest first, since a data set may have very many."""
    pending = collections.deque([top])
    while pending:
        yield (directory := pending.popleft())
        with contextlib.suppress(OSError), os.scandir(directory) as entries:
            pending += (
                entry.path
                for entry in itertools.islice(entries, _MOST_ENTRIES)
                if entry.is_dir()
                and not NOT_CODE.match(entry.name)
                and not is_in_attempt_directory(f"{entry.path}/{'0' * 12}")
                and not is_environment(entry.path)
            )


class Natives:
    def __init__(self) -> None:
        self.has_missed = False  # whether some opens may not have been told
        self.crowded: dict[str, int] = {}  # directories in which too many were found to go on
        self._found: dict[str, int] = {}  # each with a time just before it was opened
        self._last_look = time.time_ns()
        self._begin_process()
        os.register_at_fork(after_in_child=self._forked)

    def _begin_process(self) -> None:
        self._queue: int | None = None
        self._lock = threading.RLock()
        self._directories: dict[int, str] = {}  # by the number of each watch
        self._watched: set[str] = set()
        self._expected: collections.Counter[str] = collections.Counter()
        self._found_in: collections.Counter[int] = collections.Counter()
        self._read: set[str] = set()
        self._written: set[str] = set()

    def _forked(self) -> None:
        """The parent goes on hearing what a worker opens."""
        if self._queue is not None:
            os.close(self._queue)
        self._begin_process()

    def watch(self, tops: Iterable[str]) -> None:
        """From now on, hears of the files in these directories and below them."""
        with self._lock:
            if self._queue is None:
                self._libc = ctypes.CDLL(None)
                start = getattr(self._libc, "inotify_init1", lambda flags: -1)
                if (queue := start(os.O_NONBLOCK | os.O_CLOEXEC)) < 0:
                    self.has_missed = True
                    return
                self._queue = queue
                threading.Thread(target=self._follow, name="expid-reads", daemon=True).start()
            for top in (it for it in tops if it not in self._watched):
                for directory in itertools.islice(_directories_in(top), _MOST_DIRECTORIES):
                    self._add_watch(directory)
            self._catch_up()

    def extend_to(self, directory: str) -> None:
        """Where the program's own code reads, its libraries may read too."""
        is_open = self._queue is not None and len(self._watched) < 2 * _MOST_DIRECTORIES
        if is_open and directory not in self._watched:
            self.watch([directory])

    def _add_watch(self, directory: str) -> None:
        kinds = _OPEN | _CLOSE_NOWRITE | _WRITES
        number = self._libc.inotify_add_watch(self._queue, os.fsencode(directory), kinds)
        if number >= 0:
            self._watched.add(self._directories.setdefault(number, directory))
        elif os.access(directory, os.R_OK):
            self.has_missed = True

    def expect(self, path: str) -> None:
        """Python itself is about to open a file."""
        if os.path.dirname(path) in self._watched:
            self._expected[path] += 1

    def _follow(self) -> None:
        while True:
            time.sleep(_PAUSE)
            self._catch_up()

    def _events(self) -> Iterator[tuple[int, int, str]]:
        with contextlib.suppress(OSError):  # which is how an empty queue answers
            while self._queue is not None and (block := os.read(self._queue, 1 << 16)):
                at = 0
                while at < len(block):
                    number, kind, _, size = _HEADER.unpack_from(block, at)
                    at += _HEADER.size + size
                    yield number, kind, os.fsdecode(block[at - size : at].rstrip(b"\0"))

    def _catch_up(self) -> None:
        with self._lock:
            now = time.time_ns()
            for number, kind, name in self._events():
                self.has_missed |= bool(kind & _OVERFLOW)
                if name and not kind & _IS_DIRECTORY:
                    self._note(number, kind, os.path.join(self._directories[number], name))
            self._last_look = now

    def _note(self, number: int, kind: int, path: str) -> None:
        """A file that is written before it is read is an output."""
        if kind & _WRITES and path not in self._read:
            self._written.add(path)
            self._found.pop(path, None)
        elif kind & _CLOSE_NOWRITE and path in self._found:
            self._read.add(path)
        elif kind & _OPEN and self._expected[path]:
            self._expected[path] -= 1
        elif kind & _OPEN and path not in self._written and path not in self._found:
            self._found[path] = self._last_look
            self._found_in[number] += 1
            if self._found_in[number] == 2 * MANY:
                self.crowded[self._directories[number]] = self._last_look
                self._libc.inotify_rm_watch(self._queue, number)

    def found(self) -> dict[str, int]:
        with self._lock:
            self._catch_up()
            return dict(self._found)

    @contextlib.contextmanager
    def deaf(self) -> Iterator[None]:
        """Around a subprocess of expid's own, such as git, which opens the project's files."""
        with self._lock:
            self._catch_up()
            try:
                yield
            finally:
                collections.deque(self._events(), 0)
                self._expected.clear()


natives = Natives()
