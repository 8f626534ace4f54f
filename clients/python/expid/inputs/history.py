"""From the watcher's events to the paths that a training depends on.

A path is an input if the program looked at it before writing it. What was read before this
attempt counts too, even during an earlier attempt, because it may still be in memory.
"""

import linecache
import os
from collections.abc import Collection, Iterable, Iterator

from ..source.project import ancestors, is_within
from ..source.uncounted import LIKE_LOGS, NOT_CODE
from .events import ABSENT, CHANGED, COMMAND, DIRECTORY, Event, is_file, size_in

_LARGEST_COUNTER = 64  # bytes


def lies_in(path: str, directories: Collection[str]) -> bool:
    return bool(directories) and any(up in directories for up in ancestors(path))


class History:
    def __init__(self, root: str, tool: str | None = None) -> None:
        """What `tool` looks at for itself reaches the training only through the config."""
        self.root, self._tool = root, tool
        self.covered: set[str] = set()  # the paths that it looked at
        self.looks: dict[str, Event] = {}  # the read or probe that counts for each path
        self.listings: dict[str, Event] = {}
        self.crowded: dict[str, Event] = {}
        self.links: dict[str, Event] = {}
        self.missed: dict[str, Event] = {}  # the first look at each path that was absent
        self.loads: dict[str, Event] = {}
        self.writes: dict[str, Event] = {}
        self.read_back: set[str] = set()  # after the attempt had written them
        self.made: dict[str, Event] = {}  # directories, whether or not they were there already
        # For each path that the program's own code has asked about, the first look of each line.
        self.asked: dict[str, dict[tuple[str, int], Event]] = {}
        self.signals: list[Event] = []
        self.fetched: dict[str, dict[str, str | None]] = {}  # by host, the digest of each answer
        self.variables: set[tuple[str, str]] = set()  # each with the package that read it
        self.sought: dict[str, set[str]] = {"module": set(), "program": set()}
        self.temporary: set[str] = set()
        self.unseen: set[str] = set()
        self.has_run_command = False  # whose reads are unseen
        self._written_in: set[str] = set()
        self._appended: set[str] = set()
        self._above_root = set(ancestors(root))

    def add(self, events: Iterable[Event]) -> None:
        for event in events:
            match event.kind:
                case _ if event.tool and event.tool == self._tool:
                    self.covered.add(event.path)
                case "read" | "probe":
                    self._looked(event)
                case "list":
                    old = self.listings.get(event.path)
                    if not old or old.period < event.period:
                        self.listings[event.path] = event
                case "many":
                    self.crowded[event.path] = event
                case "link":
                    self.links[event.path] = event
                case "load":
                    self.loads.setdefault(event.path, event)
                case "write" | "append" | "update":
                    self._wrote(event)
                case "mkdir" if event.path not in self._above_root:
                    self.made.setdefault(event.path, event)
                case "temporary" if event.path not in self._above_root:
                    self.temporary.add(event.path)
                case "network":
                    self.fetched.setdefault(event.path, {})[event.state] = event.digest
                case "variable":
                    self.variables.add((event.path, event.state))
                case "signal":
                    self.signals.append(event)
                case "sought":
                    self.sought[event.state].add(event.path)
                case "unseen":
                    self.unseen.add(event.path)
                    self.has_run_command |= event.state == COMMAND

    def _wrote(self, event: Event) -> None:
        old = self.writes.get(event.path)
        # Adding to a file that the program has just replaced brings none of the old content back.
        if event.kind == "write" or not old or old.period < event.period:
            self.writes[event.path] = event
        if event.kind == "append":
            self._appended.add(event.path)
        self._written_in.update(ancestors(os.path.dirname(event.path)))

    def _looked(self, new: Event) -> None:
        old, write = self.looks.get(new.path), self.writes.get(new.path)
        old = old if old and old.period == new.period else None
        write = write if write and write.period == new.period else None
        is_read = new.kind == "read"
        if new.line and not is_read:
            lines = self.asked.setdefault(new.path, {})
            if new.line not in lines or lines[new.line].period < new.period:
                lines[new.line] = new
        if write and write.is_in_attempt and is_read:
            self.read_back.add(new.path)
        if new.state == ABSENT and new.line:
            self.missed.setdefault(new.path, new)
        if write and write.kind != "write" and write.is_in_attempt and is_read:
            # It reads what earlier launches added, and the next launch will find yet more.
            if not old or old.kind == "probe":
                self.looks[new.path] = new._replace(digest=CHANGED)
        elif not old:
            if not write or (is_read and not write.is_in_attempt):
                self.looks[new.path] = new
        elif old.state == new.state:
            if is_read and old.kind == "probe":
                self.looks[new.path] = new
        elif old.state == ABSENT:
            # It made what was missing, and now reads it as the next launch will. But a tiny file
            # that is written whether or not it was there is a counter, which that launch raises.
            if is_read and (size_in(new.state) > _LARGEST_COUNTER or _is_branch(write, old)):
                self.looks[new.path] = new
        elif (not write or write.time < old.time) and (is_read or old.kind == "probe"):
            # It has seen two versions, and not because it wrote one of them.
            self.looks[new.path] = new._replace(digest=CHANGED)

    def forget_below(self, directories: Collection[str]) -> None:
        """For directories that count as a whole, whose many events would slow each record."""
        for events in (self.looks, self.listings) if directories else ():
            for path in [path for path in events if lies_in(os.path.dirname(path), directories)]:
                del events[path]

    def looks_at_logs(self) -> Iterator[Event]:
        """At the files that the program appends to, whose content it need not depend on."""
        return (it for path in self._appended for it in self.asked.get(path, {}).values())

    def has_written_in(self, directory: str) -> bool:
        return directory in self._written_in

    def is_in_new_directory(self, path: str) -> bool:
        return any(self.made[up].state == ABSENT for up in ancestors(path) if up in self.made)

    def _is_housekeeping(
        self, look: Event, outputs: Collection[str], logs: Collection[str]
    ) -> bool:
        """Whether a probe or a listing only prepared for writing."""
        path, made = look.path, self.made.get(look.path)
        parts = os.path.relpath(path, self.root).split("/")
        # Data may be named like a log, or lie in the directory of an earlier run's logger.
        may_be_data = path.endswith(LIKE_LOGS) or not NOT_CODE.match(parts[-1])
        may_be_data &= path not in self.writes and path not in logs
        is_own_look = look.line and (look.kind == "list" or may_be_data)
        if not is_own_look and any(map(NOT_CODE.match, parts)):
            return True
        if look.kind == "probe" and not is_file(look.state):
            if path in self._above_root or any(is_within(output, path) for output in outputs):
                return True
            if look.state == DIRECTORY:
                return bool(made) or path in self._written_in
        if look.line and made:  # as in `if not exists(path): makedirs(path)`
            return look.kind == "probe" and _follows(made, look)
        if look.line:
            return path in self._appended  # What is asked of a log counts by the line that asks.
        if is_file(look.state):
            return path in self.writes
        # A logger lists its directory to number the run, and asks about files that it then makes.
        has_new_entry = any(
            event.state == ABSENT and os.path.dirname(inner) == path != self.root
            for inner, event in self.made.items()
        )
        is_for_writing = path in self.writes or lies_in(path, outputs)
        return is_for_writing or has_new_entry or self.is_in_new_directory(path)

    def counted(self, outputs: Collection[str], logs: Collection[str]) -> Iterator[Event]:
        """The looks and listings that are inputs.

        `outputs` are directories for results, and `logs` are paths that the code only writes.
        """
        for event in (*self.looks.values(), *self.listings.values(), *self.crowded.values()):
            if lies_in(event.path, self.temporary):
                continue
            is_read = event.kind in ("read", "many") and event.state != DIRECTORY
            if is_read or not self._is_housekeeping(event, outputs, logs):
                yield event


def _is_branch(write: Event | None, look: Event) -> bool:
    """Whether the line that writes is indented further than the line that looked."""
    if not (write and write.line and look.line) or write.line[0] != look.line[0]:
        return False
    inner, outer = linecache.getline(*write.line), linecache.getline(*look.line)
    return len(inner) - len(inner.lstrip()) > len(outer) - len(outer.lstrip())


def _follows(later: Event, earlier: Event) -> bool:
    if not later.line or not earlier.line:
        return False
    return later.line[0] == earlier.line[0] and 0 <= later.line[1] - earlier.line[1] <= 1
