"""Files that the program may read where the watcher cannot see.

Native code, as in safetensors or HDF5, opens files without telling Python. But it must be given a
path, and that path comes from a string in the config, the command, a variable or the code. So
whatever those strings name counts. If the program starts a subprocess, or did things before it
imported expid, all of the project's files count.
"""

import fnmatch
import glob
import itertools
import os
import re
import time
from collections.abc import Collection, Iterable, Iterator
from typing import Any

from ..source import Program
from ..source.imports import Listings
from ..source.program import existing_paths
from ..source.project import ancestors, is_environment, is_within, own_files
from ..source.uncounted import NOT_CODE
from .events import ABSENT, DIRECTORY, MOST_FILES, Event, Kind, digest_if_small, state_of
from .history import History
from .places import is_system
from .trees import as_it_was

_FILE_NAME = re.compile(r"[\w./-]*\w\.[A-Za-z]\w*")


def texts_in(value: Any) -> Iterator[str]:
    """Each string of a config or a command, and its pieces, as in `--init=a.pt,b.pt`."""
    if isinstance(value, str):
        if len(value) < 4096 and "\0" not in value:
            yield from filter(None, {value, *re.split(r"[=,:\s]", value), value.partition("=")[2]})
    elif isinstance(value, dict):
        yield from texts_in([*value.values(), *(key for key in value if not key.isidentifier())])
    elif isinstance(value, list):
        for item in value:
            yield from texts_in(item)


def _as_now(path: str, kind: Kind = "probe", base: str | None = None) -> Event:
    state = state_of(path)
    names = os.listdir(path) if kind == "list" else None
    digest = digest_if_small(path, state)
    return Event(kind, path, state, digest, names, base, time=time.time_ns())


def _matches(pattern: str, base: str) -> Iterator[str]:
    names = glob.iglob(os.path.expanduser(pattern), root_dir=base, recursive="/**/" in pattern)
    paths = (os.path.normpath(os.path.join(base, name)) for name in names)
    return itertools.islice(filter(os.path.isfile, paths), MOST_FILES)


def _is_job_log(path: str) -> bool:
    """Whether the program's own output is being sent there."""
    try:
        return any(os.path.samestat(os.stat(path), os.fstat(stream)) for stream in (1, 2))
    except OSError:
        return False


class Named:
    """What strings name, as it is when the launch begins."""

    def __init__(
        self, program: Program, settings: Collection[str], start: str, outputs: Collection[str]
    ) -> None:
        """`settings` are the strings from outside the code. `outputs` are places for results."""
        self._program, self._start, self._outputs = program, start, outputs
        self._bases = [os.getcwd(), start]
        self.written = {os.path.abspath(text) for text, _ in program.texts("outputs")}
        self._texts = [*program.texts("strings"), *((text, program.root) for text in settings)]
        self._globs = [(text, at) for text, at in self._texts if "*" in text and "/" in text]
        self._matches: dict[str, list[Event]] = {}
        self._listed: dict[str, list[Event]] = {}
        spelled = [*settings, *(text for it in program.summaries.values() for text in it.strings)]
        self.absolute = {os.path.normpath(text) for text in spelled if text.startswith("/")}
        self.found: dict[str, Event] = {}
        listings = Listings()
        for text, home in self._texts:
            self._find(text, [*self._bases, program.root, home], listings)
        self._directories = [path for path, e in self.found.items() if e.state == DIRECTORY]
        for text, _ in self._texts if self._directories else ():
            if _FILE_NAME.fullmatch(text):
                self._find(text.lstrip("/"), self._directories, listings)

    def _may_count(self, path: str) -> bool:
        root = self._program.root
        return not (
            path in self._program.digests
            or path in self._outputs
            or (path in self.written and not os.path.isdir(path))
            or is_system(path + "/")
            or any(is_within(place, path) for place in (root, *self._bases))
            or NOT_CODE.match(os.path.basename(path))
            or _is_job_log(path)
        )

    def _find(self, text: str, bases: Iterable[str], listings: Listings) -> None:
        for base in dict.fromkeys(bases):
            for path in existing_paths(text, [base], listings):
                if path not in self.found and self._may_count(path):
                    self.found[path] = _as_now(path, base=self._base_of(text, base))

    def _base_of(self, text: str, base: str) -> str | None:
        return base if base in self._bases and not text.startswith(("/", "~/")) else None

    def expand_patterns(self) -> None:
        """Finds the files that computed paths may mean, as for f"weights/{name}.safetensors"."""
        for pattern, home in {*self._program.texts("patterns"), *self._globs}:
            # A computed directory is most likely one that another string names.
            is_below = pattern.startswith("*/")
            bases = self._directories if is_below else {*self._bases, self._program.root, home}
            events = [
                _as_now(path, base=self._base_of(pattern, base))
                for base in bases
                for path in _matches(pattern.removeprefix("*/"), base)
                if self._may_count(path)
            ]
            if (pattern, home) in self._globs:
                parents = {os.path.dirname(event.path) for event in events}
                events += (_as_now(path, "list") for path in parents)
            if events:
                self._matches.setdefault(pattern, []).extend(events)

    def counted(self, history: History, results: Iterable[str]) -> Iterator[Event]:
        """Those for which the watcher has no better account. `results` are checkpoints."""
        touched = [*history.looks, *history.writes, *results]
        events = list(self.found.values())
        for pattern, matches in self._matches.items():
            if history.unseen or not fnmatch.filter(touched, "*" + pattern.lstrip("./")):
                events += matches
        # A directory in which the program was seen to use anything is accounted for.
        used = {*touched, *self._program.digests, *history.loads}
        used.update(event.path for matches in self._matches.values() for event in matches)
        explained = {up for path in map(os.path.dirname, used) for up in ancestors(path)}
        explained.update(up for path in (*self._outputs, *history.made) for up in ancestors(path))
        for event in events:
            path, look = event.path, history.looks.get(event.path)
            if event.kind == "list":
                yield event
            elif event.state != DIRECTORY:
                if path not in history.writes and not (look and look.kind == "read"):
                    yield event
            elif path not in explained and not is_environment(path):
                yield event._replace(kind="many")

    def unread_in(self, listing: Event, history: History) -> list[Event]:
        """The files that the program has listed, of each kind of which it was seen to read none."""
        directory = listing.path
        if directory not in self._listed:
            paths = [os.path.join(directory, name) for name in listing.names or ()]
            read = {os.path.splitext(path)[1] for path in paths if path in history.looks}
            unread = [path for path in paths if os.path.splitext(path)[1] not in read]
            files = filter(self._may_count, filter(os.path.isfile, unread))
            self._listed[directory] = [as_it_was(file, listing.time) for file in files]
        return [event for event in self._listed[directory] if event.path not in history.writes]

    def whole_project(self, output_dir: str | None) -> list[Event] | None:
        """Each file of the project, and each that a string could name. None if it is too large."""
        root = self._program.root
        files = list(itertools.islice(own_files(root, output_dir), MOST_FILES + 1))
        if len(files) > MOST_FILES:
            return None
        files = [file for file in files if self._may_count(file) and not _is_result(file)]
        events = [_as_now(file, base=self._bases[0]) for file in files]
        # The root itself is not listed, since logs and results land there.
        events += (_as_now(path, "list") for path in {*map(os.path.dirname, files)} - {root})
        for text, home in self._texts:
            for base in {self._start, home} if _FILE_NAME.fullmatch(text) else ():
                event = _as_now(os.path.normpath(os.path.join(base, text)), base=self._start)
                if event.state == ABSENT and self._may_count(event.path):
                    events.append(event)
        return [event for event in events if event.state != DIRECTORY or event.kind == "list"]


def _is_result(path: str) -> bool:
    """Whether a file lies in the directory of some attempt."""
    return bool(re.search(r"/[0-9a-f]{12}/[0-9a-f]{12}/", path))
