"""One attempt's inputs, by name and digest.

Each digest must be that of what the training read, not of what is there when a checkpoint is
recorded. Where a file has changed in between and its old digest is not known, the input is
`changed`, which no launcher ever matches.
"""

import itertools
import logging
import os
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence

from ..source import Program
from ..source.project import ancestors, is_within
from .config_files import ConfigFiles, digest_of
from .events import ABSENT, CHANGED, DIRECTORY, SPECIAL, Event, is_file, state_of
from .history import History, lies_in
from .modules import Code, edited_since_loaded, loaded_files, ran_before_watching, read_code
from .named import MOST_FILES, Named
from .names import Project, is_uncounted, relative_name, split
from .places import is_installed, is_machine_state
from .spool import Spool
from .watcher import MANY, watcher

log = logging.getLogger("expid")

_MOST_CONFIG_FILES = 64


def _files_below(directory: str) -> Iterator[str]:
    for parent, _, names in os.walk(directory):
        yield from (os.path.join(parent, name) for name in names if not is_uncounted(name))


def _is_large(directory: str) -> bool:
    return any(itertools.islice(_files_below(directory), MOST_FILES, None))


def _changed_since(path: str, time: int) -> bool:
    try:
        return os.stat(path).st_ctime_ns > time
    except OSError:
        return True


class Ledger:
    def __init__(
        self,
        code: Code,
        project: Project,
        config_files: ConfigFiles,
        settings: Iterable[str],
        outputs: Iterable[str],
    ) -> None:
        """`settings` are strings that may name files, and `outputs` are places for results."""
        self.project = project
        self.spools: list[Spool] = []  # of the other ranks
        self.results: set[str] = set()  # the checkpoints that were offered or recorded
        self._code, self._config_files = code, config_files
        self._history = History(project.root)
        self._cursor = 0
        self._period = watcher.period
        self._first_period = watcher.first_period_in(project.root)
        self._digests: dict[tuple[str, str], str] = {}
        self._states = {file: state_of(file) for file in code.counted.digests}
        self._variables = dict(os.environ)
        self._whole_project: list[Event] | None = None
        self._modules: dict[str, str] = {}
        self._digested_modules: set[str] = set()
        self._inputs: dict[str, str] | None = None
        self._stages_read: set[str] = set()
        self._outputs = {os.path.realpath(path) for path in outputs}
        self._outputs.update(map(os.path.abspath, outputs))
        self._outputs.update(os.path.abspath(text) for text, _ in code.running.texts("outputs"))
        self._named = Named(code.running, settings, project.start_directory, self._outputs)
        self._catch_up()
        if file := ran_before_watching():
            self._history.unseen.add(f"{os.path.basename(file)}, before it imported expid")
        self._remainders, self.config_digest = self._find_config_files()

    def _catch_up(self) -> bool:
        """Whether anything has happened since the last call."""
        watcher.receive()
        events = watcher.events[self._cursor :]
        self._cursor += len(events)
        for spool in self.spools:
            # Another rank may be on another machine, where the same file has another state.
            received = spool.receive()
            for event in [Event("unseen", "another rank")] if received is None else received:
                state = state_of(event.path) if is_file(event.state) else event.state
                if state == event.state or is_file(state):
                    events.append(event._replace(state=state, period=self._period))
        self._history.add(filter(self._is_relevant, events))
        return bool(events)

    def _is_relevant(self, event: Event) -> bool:
        """What an earlier launch from another directory did outside this project is not."""
        is_foreign = event.period < self._first_period
        return not is_foreign or is_within(event.path, self.project.root) or event.kind == "load"

    def _find_config_files(self) -> tuple[dict[str, str | None], str]:
        """The digest of each one's remainder, if any, and one digest of the latest remainders.

        The latter has no path in it. It notices a launch whose config came from another file.
        """
        found = self._named.found | self._history.looks
        files = (event for event in found.values() if is_file(event.state) and event.digest)
        remainders: dict[str, str | None] = {}
        periods: dict[int, set[str]] = {}
        latest = sorted(files, key=lambda event: -event.time)
        candidates = (e for e in latest if self._config_files.may_be_one(e.path))
        for event in itertools.islice(candidates, _MOST_CONFIG_FILES):
            remainder = self._config_files.remainder(event.path)
            if remainder is not None and state_of(event.path) == event.state:
                digest = remainders[event.path] = digest_of(remainder) if remainder else None
                period = event.period if event.path in self._history.looks else self._period
                periods.setdefault(period, set()).update([digest] if digest else [])
        return remainders, digest_of(sorted(periods[max(periods)] if periods else ()))

    def add_output(self, directory: str) -> None:
        self._outputs.add(directory)

    def begin(self) -> None:
        """Takes note of what may be read unseen. A launch that is done need not."""
        self._named.expand_patterns()
        self._unseen()

    def digest(self, name: str) -> str | None:
        """For a name in another launch's record: the digest of what this launch would read."""
        kind, rest = split(name)
        path = self.project.path_of(rest)
        if kind == "config":
            if not rest:
                return self.config_digest
            return self._remainders.get(path) or digest_of(self._config_files.remainder(path))
        if kind == "code" and edited_since_loaded(path):
            return None
        look = self._history.looks.get(path) if not kind and not name.endswith("/") else None
        if look and look.kind == "read" and look.period == self._period:
            return None if (digest := self._digest_of(look)) == CHANGED else digest
        return self.project.digest(name)

    def _digest_of(self, event: Event) -> str:
        if event.kind == "list":
            names = event.names
            return ABSENT if names is None else self.project.listing_digest(event.path, names)
        if event.kind != "many" and (event.digest or not is_file(event.state)):
            return event.digest or event.state
        key = (event.path, "" if event.kind == "many" else event.state)
        if key not in self._digests:
            if event.kind == "many":
                digest = self.project.digest(f"{event.path}/**")
                is_same = not any(_changed_since(f, event.time) for f in _files_below(event.path))
            else:
                digest = self.project.digest(event.path)
                is_same = state_of(event.path) == event.state
            self._digests[key] = digest if digest and is_same else CHANGED
        return self._digests[key]

    def _unseen(self) -> list[Event]:
        if self._history.unseen and self._whole_project is None:
            cause = min(self._history.unseen)
            log.warning("expid: all of the project's files count, as reads are unseen in %s", cause)
            self._whole_project = self._named.whole_project(self.project.output_dir)
            if self._whole_project is None:
                self._whole_project = []
                self._modules["unseen:too many files"] = CHANGED
        history = self._history
        return [
            event
            for event in self._whole_project or ()
            if event.path not in history.writes and not lies_in(event.path, history.made)
        ]

    def _counts(self, event: Event) -> bool:
        root, path = self.project.root, event.path
        if event.state == SPECIAL or lies_in(path, self.results):
            return False
        # Variables that are loaded from .env during the attempt are not in the ID.
        is_late = event.kind == "read" and event.is_in_attempt and path.endswith("/.env")
        if is_uncounted(os.path.relpath(path, root)) and not is_late:
            return False
        if event.kind != "list" and path in self._code.counted.digests:
            return event.kind == "read" and bool(event.line) and path.endswith(".py")
        is_for_output = any(is_within(output, path) for output in self._outputs)
        return not (event.kind == "probe" and not is_file(event.state) and is_for_output) or (
            path in self._outputs
            and path not in self._history.made
            and path in self._history.writes
        )

    def _counts_outside(self, event: Event) -> bool:
        """Libraries look around the machine, so only what they read there counts."""
        root, path = self.project.root, event.path
        if is_within(path, root):
            return True
        is_wanted = event.line or is_file(event.state) or lies_in(path, self._named.found)
        return bool(is_wanted) and not is_machine_state(path, root) and not is_installed(path)

    def _gathered(self, events: Sequence[Event]) -> Iterator[Event]:
        """The same inputs, with each directory of many as one."""
        root = self.project.root
        mixed = {up for path in (root, *self._outputs, *self.results) for up in ancestors(path)}
        trees = {event.path: event for event in events if event.kind == "many"}
        weights = Counter(os.path.dirname(event.path) for event in events)
        directories = {up for path in weights for up in ancestors(path)} | trees.keys()
        for directory in sorted(directories, key=len, reverse=True):
            if directory not in mixed and weights[directory] >= MANY:
                trees.setdefault(directory, Event("many", directory, DIRECTORY, time=1 << 63))
            is_crowd = directory in trees and weights[directory] >= MANY
            weights[os.path.dirname(directory)] += MANY // 2 if is_crowd else weights[directory]
        for directory in trees.keys() & mixed:
            # It holds more than data, so its files count one by one.
            time = trees.pop(directory).time
            names = os.listdir(directory)
            yield Event("list", directory, DIRECTORY, names=names)
            for path in (os.path.join(directory, name) for name in names):
                if is_file(state := state_of(path)) and path not in self._history.writes:
                    yield Event(
                        "probe", path, state, CHANGED if _changed_since(path, time) else None
                    )
        whole: dict[str, Event] = {}
        for event in events:
            if above := [up for up in ancestors(event.path) if up in trees]:
                tree = whole.get(above[-1], trees[above[-1]])
                whole[tree.path] = tree._replace(
                    time=min(tree.time, event.time),
                    is_relative=tree.is_relative or event.is_relative,
                )
            elif event.kind != "many":
                yield event
        for path, tree in whole.items():
            # A large directory outside the project is a corpus, which its content ID must pin.
            if is_within(path, root) or (path, "") in self._digests or not _is_large(path):
                yield tree

    def _names_of(self, event: Event) -> list[str]:
        """Outside the project, a path that no string spells out may move with the checkout."""
        root, path = self.project.root, event.path
        relative = relative_name(path, root)
        if is_within(path, root):
            return [relative]
        is_spelled = any(
            up in self._named.anchors and not is_within(root, up) for up in ancestors(path)
        )
        if is_spelled and not event.is_relative:
            return [path]
        return [relative, path] if event.state == ABSENT else [relative]

    def _add_modules(self, files: Collection[str]) -> None:
        """Modules that are not in the ID count as inputs, with the variables that they read."""
        root, counted = self.project.root, self._code.counted
        new = {file for file in files if os.path.isfile(file)} - self._digested_modules
        self._digested_modules |= new
        programs: list[Program] = [] if counted.digests else [self._code.running]
        if new := new - counted.digests.keys() if counted.digests else set():
            programs.append(program := read_code(sorted(new), root))
            for file in program.digests.keys() - counted.digests.keys():
                name = f"code:{relative_name(file, root)}"
                digest = None if edited_since_loaded(file) else self.project.digest(name)
                self._modules.setdefault(name, digest or CHANGED)
        for program in programs:
            found = program.variables(self._variables)
            for variable in (program.variable_names | found.keys()) - self._code.origins:
                self._modules.setdefault(f"env:{variable}", found.get(variable, ABSENT))
        for file, state in self._states.items():
            load = self._history.loads.get(file)
            if load and load.period == self._period and load.is_in_attempt and load.state != state:
                self._modules[f"code:{relative_name(file, root)}"] = CHANGED

    def inputs(self, stage_outputs: Collection[str]) -> tuple[dict[str, str], set[str]]:
        """The inputs so far, and those of the paths `stage_outputs` that have been read."""
        if not self._catch_up() and self._inputs is not None:
            return self._inputs, self._stages_read
        history = self._history
        seen = filter(self._counts_outside, history.counted(self._outputs))
        found = [*self._unseen(), *self._named.counted(history, self.results), *seen]
        events, modules = [], {*loaded_files(), *history.loads}
        for event in filter(self._counts, found):
            if stages := {up for up in ancestors(event.path) if up in stage_outputs}:
                self._stages_read |= stages
            elif event.kind == "probe" and is_file(event.state) and event.path.endswith(".py"):
                modules.add(event.path)
            else:
                events.append(event)
        self._add_modules([file for file in modules if not lies_in(file, history.temporary)])
        inputs = dict(self._modules)
        if self._remainders:
            inputs["config:"] = self.config_digest
        if any(summary.reads_stdin for summary in self._code.running.summaries.values()):
            inputs["stdin:"] = self.project.digest("stdin:") or CHANGED
        for event in self._gathered(events):
            if event.is_relative:
                inputs["cwd:"] = self.project.digest("cwd:") or CHANGED
            for name in self._names_of(event):
                if event.path not in self._remainders:
                    inputs[name + _ENDINGS.get(event.kind, "")] = self._digest_of(event)
                elif digest := self._remainders[event.path]:
                    inputs[f"config:{name}"] = digest
        self._inputs = inputs
        return inputs, self._stages_read


_ENDINGS = {"list": "/", "many": "/**"}
