"""One attempt's inputs, by name and digest.

Each digest must be that of what the training read, not of what is there when a checkpoint is
recorded. Where a file has changed in between and its old digest is not known, the input is
`changed`, which no launcher ever matches.
"""

import functools
import itertools
import json
import linecache
import logging
import os
import re
from collections.abc import Collection, Iterable, Iterator

from ..flow.details import digest_among
from ..flow.names import STOPPED_BY_CLOCK
from ..source.docstrings import takers
from ..source.program import counts_unnamed
from ..source.project import ancestors, is_within
from ..source.uncounted import LIKE_BACKUPS
from ..storage import is_in_store, is_url
from . import hub
from .caches import Caches, files_made
from .config_files import ConfigFiles, Remainder, Supply, digest_of
from .earlier import Taken
from .events import (
    ABSENT,
    CHANGED,
    DIRECTORY,
    IN_STORES,
    MANY,
    PIPE,
    REMOTE,
    SPECIAL,
    Event,
    is_file,
    state_of,
)
from .history import History, lies_in
from .mentions import blocks_of
from .modules import Code, RunTimeModules, edited_since_loaded, ran_before_watching
from .named import Named
from .names import Project, is_uncounted, relative_name, split
from .natives import natives
from .objects import Objects, by_prefix
from .places import is_installed, is_tool_state, place_of, shared_places
from .sought import sought, sought_digest
from .spool import Spool
from .surroundings import Surroundings
from .trees import Trees, as_it_was, is_unchanged
from .variables import PARSERS, installed_among
from .watcher import watcher

log = logging.getLogger("expid")

_MOST_CONFIG_FILES = 64
_MOST_INPUTS = 10_000  # the service's limit
_MOST_CLASS_LISTINGS = 32  # the directories, from the top, in which Jupyter's folder counts
_NOTEBOOKS = ".ipynb_checkpoints"
_ONLY_EXISTENCE = re.compile(r"(?!.*(size|stat|time)\w*\().*(exists|is_?file)\(.*")
_ENDINGS = {"list": "/", "many": "/**"}


class Ledger:
    def __init__(
        self,
        code: Code,
        project: Project,
        config_files: ConfigFiles,
        settings: Collection[str],
        outputs: Iterable[str],
        tool: str | None = None,
    ) -> None:
        """`settings` are strings that may name files, and `outputs` are places for results."""
        self.project = project
        self.spools: list[Spool] = []  # of the other ranks
        self.results: set[str] = set()  # the checkpoints that were offered or recorded
        self.ignored_hosts: set[str] = set()
        self.is_stopped = False  # by `run.stop()`
        self._code, self._config_files = code, config_files
        self._history = History(project.root, tool)
        self._objects, self._settings = Objects(), settings
        self._cursor = 0
        self._summaries = list(code.running.summaries.values())
        self._surroundings = Surroundings(code, project)
        self._opened_natively = 0
        self._caches = Caches(project.root, code.running.files, self.digest)
        self._resolved = functools.cache(os.path.realpath)
        self._period = watcher.period
        self._first_period = watcher.first_period_in(project.root)
        self._digests: dict[tuple[str, str], str] = {}
        self._modules = RunTimeModules(code, project)
        self._trees = Trees(project.root)
        self._whole_project: list[Event] | None = None
        self._is_told_of_unseen = False
        self._inputs: dict[str, str] | None = None
        self._folders: dict[str, dict[str, str]] = {}  # the inputs for each listed directory
        self._stages_read: set[str] = set()
        self._outputs: set[str] = set()
        for directory in outputs:
            self.add_output(directory)
        self._outputs_digest = digest_of(
            sorted(relative_name(it, project.root) for it in self._outputs)
        )
        self._named = Named(code.running, settings, watcher.start_directory, self._outputs)
        self._named.watch_natives()
        self._sought = self._named.sought_natively()
        sought.add(self._sought)
        self._catch_up()
        self.taken = Taken(project.root, self._history, self._period)
        if file := ran_before_watching():
            self._history.unseen.add(f"{os.path.basename(file)}, before it imported expid")
        self._remainders, latest = self._find_config_files()
        self.config_digest = digest_of(sorted(map(digest_of, latest)))
        self._left_digest = digest_of(sorted(digest_of(remainder.left) for remainder in latest))
        self._supply = Supply(config_files.field_names(), latest)
        self._budgets = {path: self.digest(f"budget:{path}") for path in self._remainders}
        self._with_other_budgets = {
            path
            for path in self._remainders
            if not all(is_own for _, _, is_own in config_files.budgets(path))
        }
        self._source_texts = self._texts_of_source()

    def _texts_of_source(self) -> dict[str, str]:
        """Comments count for a program that reads its source, and docstrings if a package may."""
        files = self._code.counted.files if any(it.reads_source for it in self._summaries) else ()
        names = [relative_name(file, self.project.root) for file in files]
        summaries = self._code.counted.summaries
        for file, packages in takers({file: it.foundations for file, it in summaries.items()}):
            if set(installed_among(packages)) - PARSERS:
                names.append(f"docstrings:{relative_name(file, self.project.root)}")
        return {name: self.project.digest(name) or CHANGED for name in names}

    def _catch_up(self) -> bool:
        """Whether anything has happened since the last call."""
        watcher.receive()
        events = watcher.events[self._cursor :]
        self._cursor += len(events)
        for spool in self.spools:
            # Another rank may be on another machine, where the same file has another state.
            received = spool.receive()
            for event in [Event("unseen", "another rank")] if received is None else received:
                state = (
                    state_of(event.path)
                    if event.kind not in REMOTE and is_file(event.state)
                    else event.state
                )
                if state == event.state or is_file(state):
                    events.append(event._replace(state=state, period=self._period))
        for event in events:
            if event.kind in IN_STORES:
                self._objects.add(event)
        self._history.add(filter(self._is_relevant, map(self._by_its_own_path, events)))
        before, self._opened_natively = self._opened_natively, len(natives.found())
        return bool(events) or before != self._opened_natively

    def _by_its_own_path(self, event: Event) -> Event:
        """A file of the project may have been reached through a link to the project."""
        root = self.project.root
        if event.kind in ("unseen", *REMOTE) or is_within(event.path, root):
            return event
        for up in ancestors(os.path.dirname(event.path)):
            if self._resolved(up) == root:
                return event._replace(path=os.path.join(root, os.path.relpath(event.path, up)))
        return event

    def _is_relevant(self, event: Event) -> bool:
        """What an earlier launch from another directory did outside this project is not."""
        is_foreign = event.period < self._first_period
        is_kept = event.kind in ("load", "sought", "network", "variable") or is_within(
            event.path, self.project.root
        )
        return is_kept or not is_foreign

    def _find_config_files(self) -> tuple[dict[str, str | None], list[Remainder]]:
        """For each one, the digest that counts under its name; and the latest ones' remainders.

        Those count without their paths. That notices a launch whose config came from another file,
        and lets a file go that has nothing but the config in it.
        """
        looks = self._history.looks
        named = {path: it._replace(period=self._period) for path, it in self._named.found.items()}
        found = sorted((named | looks).values(), key=lambda it: (it.period, it.kind), reverse=True)
        candidates = (it for it in found if is_file(it.state) and ConfigFiles.may_be_one(it.path))
        remainders = [
            (event, remainder)
            for event in itertools.islice(candidates, _MOST_CONFIG_FILES)
            if (remainder := self._config_files.remainder(event.path))
            and state_of(event.path) == event.state
        ]
        latest = max((event.period for event, _ in remainders), default=None)
        by_path: dict[str, str | None] = {}
        for event, remainder in remainders:
            counted = remainder.left if event.period == latest else remainder
            by_path[event.path] = digest_of(counted) if counted else None
        return by_path, [remainder for event, remainder in remainders if event.period == latest]

    def add_output(self, directory: str) -> None:
        if is_url(directory):
            self._objects.outputs.add(directory)
        elif not is_within(self.project.root, real := os.path.realpath(directory)):
            self._outputs.update((real, os.path.abspath(directory)))

    def begin(self) -> None:
        """Takes note of what may be read unseen. A launch that is done need not."""
        self._surroundings.note_commit()
        self._named.expand_patterns()
        self._name_objects(self._named.may_read_natively)
        watcher.before_unseen.append(self._note_whole_project)
        if self._history.unseen:
            self._note_whole_project()

    def _name_objects(self, may_read_unseen: bool) -> None:
        mentioned = by_prefix(self._named.urls) if may_read_unseen else []
        self._objects.name(self._settings, [*self._named.texts(), *mentioned], may_read_unseen)

    def end(self) -> None:
        sought.note_outputs()
        if self._note_whole_project in watcher.before_unseen:
            watcher.before_unseen.remove(self._note_whole_project)

    def digest(self, name: str) -> str | None:
        """For a name in another launch's record: the digest of what this launch would read."""
        if is_in_store(name):
            return self._objects.digest(name, self._period)
        kind, rest = split(name)
        path = self.project.path_of(rest)
        if kind == "config":
            if not rest:
                return self._left_digest
            if rest.startswith("[") and rest.endswith("]"):
                return self._supply.digest(rest)
            return self._remainders.get(path) or digest_of(self._config_files.remainder(path))
        if kind in ("keys", "field", "int", "float"):
            return digest_among(self._code.inputs(), name)
        if kind == "network":
            return self._fetched_from(rest)
        if kind == "sought":
            sought.note_outputs()
            return sought_digest(path)
        if kind == "present":  # The program may have made it since it asked.
            asked = self._history.asked.get(path, {}).values()
            states = (it.state for it in asked if it.period == self._period)
            return ABSENT if next(states, state_of(path)) == ABSENT else "present"
        if kind == "hub":
            return hub.digest(rest, self.project.digest)
        if kind == "date":
            return self._surroundings.date
        if kind == "given":
            return self.taken.digest(path)
        if kind == "made":
            return "the code as it is"
        if kind == "outputs":
            return self._outputs_digest
        if kind == "budget":
            return digest_of([it[:2] for it in self._config_files.budgets(path)])
        if kind == "code" and edited_since_loaded(path):
            return None
        look = self._history.looks.get(path) if not kind and not name.endswith("/") else None
        if look and look.kind == "read" and look.period == self._period:
            return None if (digest := self._digest_of(look)) == CHANGED else digest
        return self.project.digest(name)

    def _hosts(self) -> set[str]:
        return self._history.fetched.keys() - self.ignored_hosts

    def _fetched_from(self, host: str) -> str:
        answers = self._history.fetched.get(host, {}).values()
        digests = sorted({it for it in answers if it})
        return CHANGED if None in answers else digest_of(digests) if digests else ABSENT

    def written_since(self, time: int, result: str) -> str | None:
        """For a result that records no inputs: something that it may not have been made from."""
        self.results.add(result)
        variables = self._code.running.variables(os.environ).keys() - self._code.origins
        if variables and self._code.running is not self._code.counted:  # They are not in its ID.
            return f"the variable {min(variables)}"
        if hosts := self._hosts():
            return f"what comes from {min(hosts)}"
        if url := self._objects.first_used():
            return url
        project = filter(self._counts, self._named.whole_project(self.project.output_dir))
        for event in (*self._events(), *project):
            if event.path in self._remainders or event.path.endswith((".py", ".md")):
                continue
            if event.kind == "many" and not is_unchanged(event._replace(time=time)):
                return relative_name(event.path, self.project.root)
            if is_file(event.state) and as_it_was(event.path, time).digest == CHANGED:
                return relative_name(event.path, self.project.root)
        return None

    def _digest_of(self, event: Event) -> str:
        if event.kind == "list":
            names = event.names
            return ABSENT if names is None else self.project.listing_digest(event.path, names)
        if event.state == PIPE:
            return CHANGED
        if event.kind != "many" and (event.digest or not is_file(event.state)):
            return event.digest or event.state
        key = (event.path, "" if event.kind == "many" else event.state)
        if key not in self._digests:
            if event.kind == "many":
                digest = self.project.digest(f"{event.path}/**")
                is_same = is_unchanged(event)
            else:
                digest = self.project.digest(event.path)
                is_same = state_of(event.path) == event.state
            self._digests[key] = digest if digest and is_same else CHANGED
        return self._digests[key]

    def _note_whole_project(self) -> None:
        if self._whole_project is None:
            self._name_objects(may_read_unseen=True)
            self._whole_project = self._named.whole_project(self.project.output_dir)

    def _unseen(self) -> list[Event]:
        history = self._history
        if not history.unseen:
            return []
        if not self._is_told_of_unseen:
            self._is_told_of_unseen = True
            cause = min(history.unseen)
            log.warning("expid: all of the project's files count, as reads are unseen in %s", cause)
        self._note_whole_project()
        return [
            event
            for event in self._whole_project or ()
            if event.path not in history.writes and not history.is_in_new_directory(event.path)
        ]

    def _counts(self, event: Event) -> bool:
        root, path = self.project.root, event.path
        is_unread_pipe = event.state == PIPE and event.kind != "read"
        if event.state == SPECIAL or is_unread_pipe or lies_in(path, self.results):
            return False
        # Variables that are loaded from .env during the attempt are not in the ID.
        is_late = event.kind == "read" and event.is_in_attempt and path.endswith("/.env")
        # A back-up that the program reads or names, such as labels.orig, is data.
        is_used = event.kind == "read" or path in self._named.found
        is_wanted = is_used and path.endswith(LIKE_BACKUPS)
        if is_uncounted(os.path.relpath(path, root)) and not (is_late or is_wanted):
            return False
        # A file of the code is in the ID, unless its comments may be read as data.
        is_data = event.kind == "read" and bool(event.line) and path.endswith(".py")
        return is_data or path not in self._code.counted.digests

    def _counts_outside(self, event: Event) -> bool:
        """Libraries look around the machine, so only what they read there counts."""
        root, path = self.project.root, event.path
        if is_within(path, root) or (is_file(event.state) and path in self._named.found):
            return True
        place = place_of(path, root)
        is_made = path in self._history.writes or self._history.is_in_new_directory(path)
        if place and place[0] != "HOME" and is_made:
            return False  # A copy in scratch space counts through its source.
        if event.state == PIPE or (event.line and path.startswith(("/dev/fd/", "/dev/stdin"))):
            return True
        if event.line:
            return not is_installed(path)
        is_wanted = is_file(event.state) or event.kind == "many" or lies_in(path, self._named.found)
        return is_wanted and not is_tool_state(path, root) and not is_installed(path)

    def _around_data(self, looks: list[Event], seen: list[Event]) -> list[Event]:
        """A library's listings and vain searches count too where it has found data."""
        root, known = self.project.root, {(it.kind, it.path) for it in seen}
        others = [it for it in looks if it.kind == "list" or it.state == ABSENT]
        others = [it for it in others if (it.kind, it.path) not in known]
        if not others:
            return []
        read = {os.path.dirname(it.path) for it in seen if it.kind == "read" and is_file(it.state)}
        holding = {up for it in read if self._is_lasting(f"{it}/.") for up in ancestors(it)}
        holding -= {up for it in (root, *shared_places()) for up in ancestors(it)}
        listed = holding & self._history.listings.keys()
        return [
            it
            for it in others
            if it.path in listed
            or os.path.dirname(it.path) in (listed if it.kind == "list" else read & holding)
        ]

    def _names_of(self, event: Event) -> list[str]:
        """A path moves with the checkout, unless an absolute string or a variable places it."""
        root, path = self.project.root, event.path
        relative = relative_name(path, root)
        spelled = [up for up in ancestors(path) if up in self._named.absolute and not event.base]
        if is_within(path, root):
            return [relative, path] if any(is_within(up, root) for up in spelled) else [relative]
        if any(not is_within(root, up) for up in spelled):
            return [path]
        if not event.base and (place := place_of(path, root)):
            return ["${}:{}".format(*place)]
        # Under another name, a file would not be found and so miss. An absent one would hit.
        return [relative, path] if event.state == ABSENT else [relative]

    def _events(self) -> list[Event]:
        """All that may have been read, whether or not it was seen."""
        history, named = self._history, self._named
        looks = list(history.counted(self._outputs, named.written))
        seen = [*filter(self._counts_outside, looks)]
        seen += self._around_data(looks, seen)
        for listing in [it for it in seen if it.kind == "list" and it.line]:
            if listing.path != self.project.root and not lies_in(listing.path, self._outputs):
                seen += named.unread_in(listing, history)
        while self._modules.programs:
            named.add_program(program := self._modules.programs.pop())
            self._summaries += program.summaries.values()
        seen += named.opened_natively(history, lambda it: bool(self._config_files.remainder(it)))
        results = [*self.results, *(f"{it}/" for it in self._trees.found)]
        # A file that is found this way may name yet more.
        known = -1
        while known < len(named.found):
            known = len(named.found)
            named.expand_patterns()
            events = [*filter(self._counts, [*named.counted(history, results), *seen])]
            for event in events:
                is_used = event.kind == "read" or event.line or event.path.endswith(".sh")
                if is_used and is_file(event.state) and not event.path.endswith(".py"):
                    variables = named.scan(event.path, self._text_of(event.path))
                    self._modules.add_variables(filter(counts_unnamed, variables))
        return [*filter(self._counts, self._unseen()), *events]

    def _text_of(self, path: str) -> Iterator[str]:
        """What reached the config has been looked at already, or is known not to count."""
        remainder = self._config_files.remainder(path) if path in self._remainders else None
        if remainder:
            yield json.dumps([value for _, value in remainder.left], ensure_ascii=False)
        else:
            yield from blocks_of(path)

    def inputs(self, stage_outputs: Collection[str]) -> tuple[dict[str, str], set[str]]:
        """The inputs so far, and those of the places `stage_outputs` that have been read."""
        watcher.sockets.catch_up()
        sought.note_outputs()
        files, read = self._local_inputs(stage_outputs)
        objects, fetched = self._objects.inputs(self.results, stage_outputs, self.ignored_hosts)
        return files | objects | dict(self._overwritten()), read | fetched

    def _overwritten(self) -> Iterator[tuple[str, str]]:
        """Its own files that another launch has written too. A cache counts by its content."""
        root, looks = self.project.root, self._history.looks
        for path in watcher.signatures.lost_among(self._history.read_back):
            is_cache = path in looks and looks[path].kind == "read"
            if not is_cache and (is_within(path, root) or not is_tool_state(path, root)):
                yield relative_name(path, root), CHANGED

    def _local_inputs(self, stage_outputs: Collection[str]) -> tuple[dict[str, str], set[str]]:
        if not self._catch_up() and self._inputs is not None:
            return self._inputs | self._unfiled(), self._stages_read
        history = self._history
        self._modules.add(history, ())
        events, modules = [], []
        for event in self._events():
            is_python = is_file(event.state) and event.path.endswith(".py")
            if is_python:
                modules.append(event.path)
            if stages := {up for up in ancestors(event.path) if up in stage_outputs}:
                self._stages_read |= stages
            elif not (is_python and event.kind == "probe"):
                events.append(event)
        self._modules.add(history, modules)
        if self._named.urls:
            self._name_objects(self._named.may_read_natively or bool(history.unseen))
        self._modules.add_variables_of_packages(self._summaries, history, self._settings)
        self._modules.add_sought(self._summaries, history)
        inputs = self._modules.inputs(history.loads) | self.taken.inputs(events, self._named.found)
        for path in self._sought:
            if path not in history.writes and path not in history.looks:
                inputs[f"sought:{relative_name(path, self.project.root)}"] = ABSENT
        inputs |= dict(self._links()) | dict(self._logs()) | dict(self._hub_versions())
        for event in (it for it in history.signals if it.period == self._period):
            inputs[f"unseen:what the program did on {event.path}"] = CHANGED
        for path, look in history.looks.items():
            if path.endswith("/.env") and look.kind == "read":
                name = f"dotenv:{relative_name(path, self.project.root)}"
                inputs[name] = (state_of(path) == look.state and self.digest(name)) or CHANGED
        if self._remainders:
            inputs |= {"config:": self._left_digest, **self._supply.inputs()}
        if self._reads_stdin():
            inputs["stdin:"] = self.project.digest("stdin:") or CHANGED
        inputs |= self._notebook_folders(events)
        events = self._trees.gather(events, self._outputs | self.results)
        for event in events:
            inputs |= self._entries(event)
        reads = [*events, *self._objects.reads()]
        made = [*files_made(history.missed), *self._objects.take_made()]
        self._caches.note(made, reads, self._entries)
        for event in reads:
            if is_file(event.state) or event.kind == "object":
                inputs |= self._caches.sources_of(event)
        history.forget_below(self._trees.found)
        if len(inputs) > _MOST_INPUTS:
            log.warning("expid: too many files may be inputs, so the result will not be reused")
            inputs = {"unseen:too many files": CHANGED}
        inputs |= self._surroundings.in_paths(inputs, self._summaries, self._named.texts())
        self._inputs = inputs
        return inputs | self._unfiled(), self._stages_read

    def _notebook_folders(self, events: list[Event]) -> dict[str, str]:
        """No listing has Jupyter's folder, but among a data set's classes it shifts the labels."""
        listings = (it for it in events if it.names and it.path not in self._folders)
        room = max(_MOST_CLASS_LISTINGS - len(self._folders), 0)
        for listing in sorted(listings, key=lambda it: (it.path.count("/"), it.path))[:room]:
            inside = (os.path.join(listing.path, name) for name in (listing.names or [])[:MANY])
            has_classes = listing.path != self.project.root and any(map(os.path.isdir, inside))
            state = DIRECTORY if _NOTEBOOKS in (listing.names or ()) else ABSENT
            folder = listing._replace(path=os.path.join(listing.path, _NOTEBOOKS))
            names = self._names_of(folder) if has_classes else []
            self._folders[listing.path] = dict.fromkeys(names, state)
        return {name: state for it in self._folders.values() for name, state in it.items()}

    def _reads_stdin(self) -> bool:
        opens_dash = any(it.opens_dash for it in self._summaries) and "-" in self._named.texts()
        return opens_dash or any(summary.reads_stdin for summary in self._summaries)

    def _links(self) -> Iterator[tuple[str, str]]:
        """Outside the project, those count that the program's own code has followed to data."""
        root, history = self.project.root, self._history
        places = {up for it in (root, *shared_places(), *self._outputs) for up in ancestors(it)}
        for link, event in history.links.items():
            if is_within(link, root):
                name = f"link:{relative_name(link, root)}"
            elif (
                event.line
                and places.isdisjoint((link, self._resolved(link)))
                and self._is_lasting(link)
                and not lies_in(link, history.temporary)
            ):
                name = f"link:{link}"
            else:
                continue
            if not is_uncounted(name) and link not in history.writes:
                yield name, event.digest or CHANGED

    def _logs(self) -> Iterator[tuple[str, str]]:
        """Whether one exists may count. So may its size, which each launch changes."""
        for look in self._history.looks_at_logs():
            file, line = look.line or ("", 0)
            if (self._resolved(file), line) in (self._code.idle_looks or ()):
                continue
            is_inside = is_within(look.path, self.project.root)
            name = relative_name(look.path, self.project.root) if is_inside else look.path
            if _ONLY_EXISTENCE.fullmatch(linecache.getline(file, line).strip()):
                yield f"present:{name}", self.digest(f"present:{name}") or CHANGED
                yield from [("cwd:", self.digest("cwd:") or CHANGED)] if look.base else ()
            else:
                yield f"size:{name}", CHANGED

    def _hub_versions(self) -> Iterator[tuple[str, str]]:
        for ref, commit in hub.refs_to([*self._history.looks, *self._history.made]):
            for name in self._names_of(Event("read", ref)):
                yield f"hub:{name}@{commit}", hub.CURRENT
            # What was taken offline after the launch may be older than what the Hub would give.
            if (look := self._history.looks.get(ref)) and look.is_in_attempt:
                yield from ((it, self.digest(it) or CHANGED) for it in hub.SWITCHES)

    def _is_lasting(self, path: str) -> bool:
        """Whether a path outside the project is in no cache and no scratch space."""
        place = place_of(path, self.project.root)
        return not place or (place[0] == "HOME" and not place[1].startswith(".cache/"))

    def _unfiled(self) -> dict[str, str]:
        """The inputs that are no files."""
        inputs = {f"network:{host}": self._fetched_from(host) for host in self._hosts()}
        inputs |= self._surroundings.inputs(self._summaries, self._named.texts)
        if not self.is_stopped:
            inputs.pop(STOPPED_BY_CLOCK, None)
        return inputs | self._code.inputs() | self._source_texts

    def _entries(self, event: Event) -> Iterator[tuple[str, str]]:
        if event.kind == "object":
            yield self._objects.entry_of(event)
            return
        base, start = event.base, watcher.start_directory
        own_name = relative_name(event.path, self.project.root)
        reads_times = any(summary.reads_times for summary in self._summaries)
        is_asked = is_file(event.state) and event.path in self._history.asked
        context = {
            # The program may have changed its directory, before the launch or after it.
            "cwd:": base and (base == self.project.directory or base != start),
            "cwd:start": base and base != self.project.directory,
            # Such a directory is not in the ID, and another one may hold another file.
            "outputs:": event.kind == "read"
            and lies_in(event.path, self._outputs - {self.project.output_dir}),
            f"order:{own_name}": reads_times and (event.names or event.kind == "many"),
            f"time:{own_name}": reads_times and is_asked,
            f"mode:{own_name}": is_asked and any(it.reads_modes for it in self._summaries),
        }
        yield from ((it, self.digest(it) or CHANGED) for it in context if context[it])
        for name in self._names_of(event):
            if event.path not in self._remainders:
                yield name + _ENDINGS.get(event.kind, ""), self._digest_of(event)
                continue
            if digest := self._remainders[event.path]:
                yield f"config:{name}", digest
            # Code that the check has not read may take the budget from the file.
            is_unchecked = self._history.has_run_command or self._modules.has_unchecked
            is_counted = is_unchecked or event.path in self._with_other_budgets
            if is_counted and (digest := self._budgets[event.path]):
                yield f"budget:{name}", digest
