"""Files that the program may read where the watcher cannot see.

Native code, as in safetensors or HDF5, opens files without telling Python. But it must be given a
path, and that path is made of strings in the config, the command, a variable, the code or a file
that was read. So whatever those strings name counts, alone or joined to a directory that they name.
So does what natives.py finds. If the program starts a subprocess, or did things before it imported
expid, all of the project's files count.
"""

import functools
import glob
import itertools
import os
import re
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from typing import Any

from ..locations import is_in_attempt_directory
from ..source import Program
from ..source.imports import Listings
from ..source.program import existing_paths
from ..source.project import ancestors, is_environment, is_within, own_files
from ..source.texts import SCRATCH_SPACES
from ..source.uncounted import LIKE_BACKUPS, LIKE_LOGS, NOT_CODE
from . import mentions
from .events import ABSENT, DIRECTORY, MANY, MOST_FILES, Event, Kind, digest_if_small, state_of
from .history import History, lies_in
from .natives import natives
from .objects import urls_in
from .places import is_system, shared_places
from .trees import as_it_was, files_below

_FILE_NAME = re.compile(r"[\w./-]*\w\.[A-Za-z]\w*")
_MOST_SOUGHT = 2000
_NOT_DATA = {".py", ".ipynb", ".md", ".rst", ".sh"}
_REPORTS = {".csv", ".tsv", ".txt", ".jsonl", *LIKE_LOGS}
# These packages open files through Python or ask about them first, so the watcher sees it.
_SEEN_READERS = {
    *(
        "expid",
        "torch",
        "numpy",
        "scipy",
        "sklearn",
        "PIL",
        "matplotlib",
        "einops",
        "yaml",
        "hydra",
    ),
    *("omegaconf", "click", "typer", "tqdm", "rich", "wandb", "mlflow", "tensorboardX", "dotenv"),
    *("fsspec", "s3fs", "gcsfs", "adlfs"),
    *sys.stdlib_module_names - {"ctypes", "dbm", "shelve", "sqlite3"},
}


def _may_read_natively(program: Program) -> bool:
    own = {part.removesuffix(".py") for file in program.summaries for part in file.split("/")}
    imports = (name for summary in program.summaries.values() for name in summary.imports)
    return bool({name.partition(".")[0] for name in imports} - _SEEN_READERS - own - {""})


def _is_large(directory: str) -> bool:
    return any(itertools.islice(files_below(directory), MOST_FILES, None))


def _kind(path: str) -> str:
    return os.path.splitext(path)[1]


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
    names = glob.iglob(
        os.path.expanduser(os.path.expandvars(pattern)), root_dir=base, recursive="/**/" in pattern
    )
    return (os.path.normpath(os.path.join(base, name)) for name in names)


def _by_directory(paths: Iterable[str], since: int, base: str | None) -> Iterator[Event]:
    """A look at each of the paths, or one at a directory that holds many of them."""
    inside = defaultdict(list)
    for path in paths:
        inside[os.path.dirname(path)].append(path)
    for directory, files in inside.items():
        if len(files) >= MANY:
            yield Event("many", directory, DIRECTORY, base=base, time=since)
        else:
            yield from (as_it_was(file, since)._replace(base=base) for file in files)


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
        self._time = time.time_ns()
        self._listings = Listings()
        self._is_large = functools.cache(_is_large)
        self._texts: list[tuple[str, str]] = []  # each with the directory that it may start from
        self._patterns: set[tuple[str, str]] = set()
        self._matches: dict[tuple[str, str], list[Event]] = {}  # by pattern and base
        self._listed: dict[str, list[Event]] = {}
        self._opened: dict[str, Event | None] = {}  # None for one that does not count
        self._scanned: set[str] = set()
        self._directories: list[str] = []
        self.may_read_natively = False
        self.urls: set[str] = set()  # of objects in stores, as the files that were read name them
        self.written: set[str] = set()
        self.absolute = {os.path.normpath(text) for text in settings if text.startswith("/")}
        self.found: dict[str, Event] = {}
        self.add_program(program, settings)

    def add_program(self, program: Program, settings: Iterable[str] = ()) -> None:
        self.may_read_natively |= _may_read_natively(program)
        self.written.update(os.path.abspath(text) for text, _ in program.texts("outputs"))
        spelled = (text for summary in program.summaries.values() for text in summary.strings)
        self.absolute.update(os.path.normpath(text) for text in spelled if text.startswith("/"))
        texts = [*program.texts("strings"), *((text, program.root) for text in settings)]
        self._texts += texts
        self._patterns.update(program.texts("patterns"))
        self._patterns.update((text, home) for text, home in texts if "*" in text and "/" in text)
        for text, home in texts:
            self._find(text, [*self._bases, program.root, home])
        # Any string may be joined to any of the directories, and to those that this finds.
        done = 0
        while directories := self._directories[done:]:
            done += len(directories)
            for text, _ in self._texts:
                if not text.lstrip("/").startswith("."):
                    self._find(text.lstrip("/"), directories)

    def texts(self) -> list[str]:
        return [text for text, _ in (*self._texts, *self._patterns)]

    def _may_count(self, path: str, is_singled_out: bool = False) -> bool:
        """A file that is named in full, or seen to be opened, may be data whatever its suffix."""
        root = self._program.root
        may_be_data = is_singled_out and path.endswith((*LIKE_LOGS, *LIKE_BACKUPS))
        return not (
            path in self._program.digests
            or path in self._outputs
            or (path in self.written and not os.path.isdir(path))
            or is_system(path + "/")
            or any(is_within(place, path) for place in (root, *self._bases))
            or (NOT_CODE.match(os.path.basename(path)) and not may_be_data)
            or _is_job_log(path)
        )

    def watch_natives(self) -> None:
        if self.may_read_natively:
            natives.watch([self._program.root, *filter(self._may_count, self._directories)])

    def opened_natively(self, history: History, is_config: Callable[[str], bool]) -> list[Event]:
        """The kernel also tells of other jobs, which read source and their own configs."""
        if not (self.may_read_natively or history.has_run_command):
            return []
        if natives.has_missed:
            history.unseen.add("compiled code")
        places, found = {self._program.root, *self._directories}, natives.found()
        for path in found.keys() - self._opened.keys():
            is_data = _kind(path) not in _NOT_DATA and not os.path.basename(path).startswith(".")
            is_data &= not path.endswith(("-shm", "-wal", "-journal"))  # SQLite's own
            counts = is_data and lies_in(path, places) and self._may_count(path, True)
            is_wanted = counts and not is_config(path)
            self._opened[path] = as_it_was(path, found[path]) if is_wanted else None
        accounted = (history.looks, history.writes, history.covered, self.found)
        events = [
            event
            for event in filter(None, map(self._opened.get, found))
            if not any(event.path in it for it in accounted)
            # A table or a log that is still growing is another job's, which someone has looked at.
            if _kind(event.path) not in _REPORTS or state_of(event.path) == event.state
        ]
        crowded = natives.crowded.keys() & {os.path.dirname(it.path) for it in events}
        events += (Event("many", it, DIRECTORY, time=natives.crowded[it]) for it in crowded)
        return [event._replace(base=self._start) for event in events]

    def _with_any_suffix(self, text: str, base: str) -> Iterator[str]:
        """As `data/wiki` names `data/wiki.bin` and `data/wiki.idx`."""
        if "/" in text.strip("/") and self.may_read_natively:
            directory, stem = os.path.split(os.path.join(base, os.path.expanduser(text)))
            for name in self._listings[directory] if stem.strip(".") else ():
                if name.startswith(f"{stem}.") and _kind(name) not in _NOT_DATA:
                    yield os.path.normpath(os.path.join(directory, name))

    def _find(self, text: str, bases: Iterable[str]) -> None:
        if text.startswith("$") and text[1:].partition("/")[0] in SCRATCH_SPACES:
            text = os.path.expandvars(text)
        is_name = "/" not in text and text.strip(".")
        for base in dict.fromkeys(bases):
            if is_name and text not in self._listings[base]:
                continue  # Nearly every string of a program ends here.
            exact = list(existing_paths(text, [base], self._listings))
            for path in (*exact, *self._with_any_suffix(text, base)):
                if path not in self.found and self._may_count(path, path in exact):
                    self._add(as_it_was(path, self._time)._replace(base=self._base_of(text, base)))

    def _add(self, event: Event) -> None:
        self.found[event.path] = event
        if event.state == DIRECTORY and event.kind == "probe":
            self._directories.append(event.path)

    def _base_of(self, text: str, base: str) -> str | None:
        if base in self.found:
            return self.found[base].base
        return base if base in self._bases and not text.startswith(("/", "~/")) else None

    def expand_patterns(self) -> None:
        """Finds the files that computed paths may mean, as for f"weights/{name}.safetensors"."""
        for pattern, home in self._patterns:
            # A computed directory is most likely one that another string names.
            is_below = pattern.startswith("*/")
            bases = self._directories if is_below else {*self._bases, self._program.root, home}
            for base in bases:
                if (pattern, base) in self._matches:
                    continue
                paths = list(filter(self._may_count, _matches(pattern.removeprefix("*/"), base)))
                events = list(_by_directory(paths, self._time, self._base_of(pattern, base)))
                if (pattern, home) in self._texts:  # The program itself has the `*`.
                    events += (_as_now(it, "list") for it in {*map(os.path.dirname, paths)})
                self._matches[pattern, base] = events

    def scan(self, file: str, blocks: Iterable[str]) -> list[str]:
        """Adds what the words of a file name. Gives the variables that it names."""
        if file in self._scanned:
            return []
        self._scanned.add(file)
        bases = {*self._bases, self._program.root, os.path.dirname(file), *self._directories}
        paths: dict[str | None, set[str]] = defaultdict(set)
        variables = []
        for block in blocks:
            variables += mentions.variables_in(file, block)
            is_script = mentions.is_script(file, block)
            words = mentions.words_in(block)
            rooted = {word for word in words if "/" in word}
            urls = urls_in([block]) - self.urls if "://" in block else set()
            self.urls |= urls
            fruitful = set()
            for base in bases:
                for word in rooted | (words & self._listings[base]):
                    path = os.path.normpath(os.path.join(base, os.path.expanduser(word)))
                    directory, name = os.path.split(path)
                    # A plain word of a corpus is not taken for a directory that has its name.
                    if name in self._listings[directory] and (
                        is_script or word in rooted or not os.path.isdir(path)
                    ):
                        if path not in (named := paths[self._base_of(word, base)]):
                            fruitful.add(base)
                        named.add(path)
                        if word.startswith("/"):
                            self.absolute.add(directory)
            # A manifest names new files all the way through, and a corpus soon stops doing so.
            if not (bases := fruitful) and not urls:
                break
        for start, named in paths.items():
            data = (it for it in named - self.found.keys() if not it.endswith((".py", ".md")))
            for event in _by_directory(filter(self._may_count, data), self._time, start):
                self._add(event)
        return variables

    def counted(self, history: History, results: Iterable[str]) -> Iterator[Event]:
        """Those for which the watcher has no better account. `results` are checkpoints."""
        read = {path for path, look in history.looks.items() if look.kind == "read"}
        seen = read | history.writes.keys() | history.covered
        used = {*history.looks, *seen, *results, *self._program.digests, *history.loads}
        explained = {up for path in map(os.path.dirname, used) for up in ancestors(path)}
        places = (*self._outputs, *history.made, *shared_places())
        explained.update(up for path in places for up in ancestors(path))
        events = list(self.found.values())
        for matches in self._matches.values():
            # If the program was seen to use one of them, it would be seen to use any.
            probed = (it.path for it in matches if it.kind == "probe")
            if history.unseen or not any(path in seen or path in explained for path in probed):
                events += matches
        matched = {os.path.dirname(it.path) for each in self._matches.values() for it in each}
        explained.update(up for path in matched for up in ancestors(path))
        for event in events:
            if event.kind != "probe":
                yield event
            elif event.state != DIRECTORY:
                if event.path not in seen:
                    yield event
            elif event.path not in explained and self._may_be_read_whole(event.path, history):
                yield event._replace(kind="many")
        if self.may_read_natively:
            yield from self._beside(read, history)

    def _may_be_read_whole(self, directory: str, history: History) -> bool:
        """For a directory in which no read was seen. A large one is too costly for a mere guess."""
        if is_environment(directory):
            return False
        holds_named = any(it != directory and is_within(it, directory) for it in self.found)
        is_likely = bool(history.unseen) or (self.may_read_natively and not holds_named)
        return is_likely or not self._is_large(directory)

    def _beside(self, read: Collection[str], history: History) -> Iterator[Event]:
        """As `base.bin` beside `base.json`, or images beside their labels in a named directory."""
        for path in read:
            for other in self._with_any_suffix(os.path.splitext(path)[0], "/"):
                is_used = other in read or other in history.writes
                if not is_used and is_within(other, self._program.root) and self._may_count(other):
                    yield as_it_was(other, self._time)._replace(base=history.looks[path].base)
        for directory in {*map(os.path.dirname, read)}:
            if named := next(
                (self.found[it] for it in ancestors(directory) if it in self.found), None
            ):
                names = list(self._listings[directory])
                listing = Event("list", directory, names=names, base=named.base, time=self._time)
                unread = self.unread_in(listing, history)
                yield from (data := [it for it in unread if _kind(it.path) not in _NOT_DATA])
                # Compiled code that reads those may also list the directory, and find new ones.
                if data and named.path == directory and not history.has_written_in(directory):
                    yield listing._replace(state=DIRECTORY)

    def unread_in(self, listing: Event, history: History) -> list[Event]:
        """The files of a directory, of each kind of which the program was seen to use none."""
        directory = listing.path
        if directory not in self._listed:
            paths = [os.path.join(directory, name) for name in listing.names or ()]
            used = {_kind(it) for it in paths if it in history.looks or it in history.writes}
            if any(summary.scans_sizes for summary in self._program.summaries.values()):
                used, paths = set(), [path for path in paths if path not in history.looks]
            unread = [path for path in paths if _kind(path) not in used]
            files = filter(self._may_count, filter(os.path.isfile, unread))
            self._listed[directory] = list(_by_directory(files, listing.time, listing.base))
        return [event for event in self._listed[directory] if event.path not in history.writes]

    def whole_project(self, output_dir: str | None) -> list[Event]:
        """Each file of the project, and each absent one that a string could name."""
        root = self._program.root
        files = list(own_files(root, output_dir))
        files = [
            file for file in files if self._may_count(file) and not is_in_attempt_directory(file)
        ]
        events = list(_by_directory(files, time.time_ns(), self._bases[0]))
        # The root itself is not listed, since logs and results land there.
        events += (_as_now(path, "list") for path in {*map(os.path.dirname, files)} - {root})
        return [*events, *self._absent()]

    def _absent(self) -> Iterator[Event]:
        for text, home in self._texts:
            for base in {self._start, home} if _FILE_NAME.fullmatch(text) else ():
                event = _as_now(os.path.normpath(os.path.join(base, text)), base=self._start)
                if event.state == ABSENT and self._may_count(event.path):
                    yield event

    def _sought(self) -> Iterator[str]:
        """The absent files that compiled code could be told to look for."""
        for text, home in self._texts if self.may_read_natively else ():
            if _FILE_NAME.fullmatch(text) and "_" not in _kind(text):
                for base in {self._start, home, *self._directories}:
                    path = os.path.normpath(os.path.join(base, text))
                    directory, name = os.path.split(path)
                    is_near = base not in self._directories or self._listings[directory]
                    if is_near and name not in self._listings[directory] and self._may_count(path):
                        yield path

    def sought_natively(self) -> list[str]:
        """Nothing tells of a search that finds no file, so any absent one that is named counts."""
        paths = (it for it in dict.fromkeys(self._sought()) if not lies_in(it, self._outputs))
        return list(itertools.islice(paths, _MOST_SOUGHT))
