"""Taking and putting back all that a training loop carries from one turn to the next."""

import builtins
import collections
import linecache
import os
import re
import sys
import warnings
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from types import FrameType, FunctionType
from typing import Any

from ..errors import Error
from ..inputs.places import loaded_files
from ..inputs.watcher import watcher
from . import copies, generators
from .batches import is_loader
from .carried import LoopSource
from .notes import Notes
from .outputs import Outputs
from .reporters import only_reports
from .reports import Reports
from .settings import Settings
from .survey import (
    Found,
    Path,
    Survey,
    changes,
    has_own_code,
    is_array,
    is_data,
    is_plain,
    is_sparse,
    is_tensor,
)

_UNSET: Any = object()
_NO_LOOP = "its loop is not a plain `for ... in run.epochs():` or `run.steps():` in a source file"
_FILE_IS_READ = "reads a file that the loop writes; keep its content in a tracked dict instead"
_FILE_IS_STALE = (
    "writes a file in turns that were skipped, so that file may be absent; keep its content in a "
    "tracked dict, and write it after the loop"
)
_REPLACED = "another object than the one that is tracked; change it in place"
_SHARED = "shares its data with another value, which a resume cannot restore; make it a copy"
_SET_IS_WALKED = (
    "is a set, whose order a resume cannot restore; use it through sorted(), or use a dict"
)
_HOLDS_ADDRESS = "keeps the id() of an object, which a resume changes; use a name or an index"
_SETS_SETTING = "its loop sets an environment variable or a module's setting"
_TRACKER_IS_READ = "uses what a tracker has counted; count it in a tracked dict instead"
_ADVICE = "pass it to run.track, in a dict if it is a number"
_REPORT_ADVICE = "keep it in a tracked dict, or log it and use run.metrics"


def _has_same_shape(old: Any, new: Any) -> bool:
    are_alike = (is_tensor(old) and is_tensor(new)) or (is_array(old) and is_array(new))
    return are_alike and (old.shape, old.dtype) == (new.shape, new.dtype)


def _can_be_refilled(old: Any, new: Any) -> bool:
    is_container = isinstance(old, (list, dict, set, collections.deque))
    return _has_same_shape(old, new) or (is_container and type(old) is type(new))


def _refill(old: Any, new: Any) -> None:
    """In place, since other names may refer to the same object."""
    if is_tensor(old):
        old.detach().copy_(new)
    elif is_array(old):
        old[...] = new
    else:
        old.clear()
        (old.update if isinstance(old, (dict, set)) else old.extend)(new)


def _owner_of(value: Any) -> Any:
    """The array or tensor that a view is of."""
    base = value.base if is_array(value) else value._base if is_tensor(value) else None
    return value if base is None else base


def _data_of(value: Any) -> int | None:
    """Equal for values of which a change in place to one would change the other."""
    if is_tensor(value):
        return None if is_sparse(value) else _owner_of(value).data_ptr() or None
    if is_array(value):
        whole = value.base if is_array(value.base) else value
        return int(whole.__array_interface__["data"][0]) if value.size else None
    return id(value) if _can_be_refilled(value, value) else None


def _shared_anew(
    these: Mapping[Path, Found], others: Mapping[Path, Found], saved: Collection[Path]
) -> Path | None:
    """A saved value of `these` that shares its data, and is another object in `others`."""
    around = {path[:size] for path in saved for size in range(len(path))}
    data = {path: _data_of(found.value) for path, found in these.items()}
    counts = collections.Counter(data.values())
    for path, key in data.items():
        is_same = path in others and others[path].value is these[path].value
        if not key or counts[key] == 1 or is_same:
            continue
        if path in around or any(path[: size + 1] in saved for size in range(len(path))):
            return path
    return None


def _sets_in(name: object, value: Any) -> Iterator[str]:
    """The name of each set in some data. A restored set may give its items in another order."""
    if isinstance(value, (set, frozenset)) and len(value) > 1:
        yield str(name)
    elif isinstance(value, dict):
        for key, item in value.items():
            yield from _sets_in(key if isinstance(key, str) else name, item)
    elif isinstance(value, (list, tuple)):
        for item in (it for it in value if isinstance(it, (set, frozenset, dict, list, tuple))):
            yield from _sets_in(name, item)


def _modes() -> tuple[bool, bool]:
    torch = sys.modules.get("torch")
    return (torch.is_grad_enabled(), torch.is_autocast_enabled()) if torch else (True, False)


def _addresses_in(found: Mapping[Path, Found]) -> set[int]:
    values = [it.value for it in found.values()]
    values += (item for it in found.values() if isinstance(it.items, list) for item in it.items)
    return copies.addresses_in(values)


def _spelt(path: Path) -> str:
    keys = (key for key in path[2:] if key not in ("_modules", "__class__", "__dict__"))
    return str(path[1]) + "".join(f".{k}" if isinstance(k, str) else f"[{k}]" for k in keys)


@dataclass(frozen=True)
class Taken:
    state: dict[str, Any]  # all that is in no state_dict
    resume: str  # "exact", or "random" if a resume would change the draws
    obstacle: str | None  # why it cannot be resumed at all
    is_needed_later: bool  # whether the code after the loop trains with something that is lost


class State:
    """The tracked objects, the generators, and the variables around one loop."""

    def __init__(self, tracked: Mapping[str, Any], frame: FrameType, records_later: bool) -> None:
        """Call it before the first turn, and before anything is put back."""
        self._tracked = tracked
        self._frame = frame
        watcher.watch_torch_saves()
        self._next_event = len(watcher.events)
        self._written: set[str] = set()  # in this attempt, or in those that it resumes
        self._written_by_own_code: set[str] = set()  # in this attempt
        self._read: dict[str, tuple[str, int]] = {}  # each with the first line that read it
        self._modes = _modes()
        self._settings: Settings | None = None
        self._notes = Notes()
        self._outputs = Outputs()
        self._survey = Survey(frame.f_globals)
        parts = (found.value for found in self._survey.walk(tracked, {}).values())
        owners = {id(part) for part in map(_owner_of, parts) if not is_plain(part)}

        def is_tracked(name: str) -> bool:
            values = map(self._value_of, (name, name.partition(".")[0]))
            is_part = any(id(_owner_of(value)) in owners for value in values)
            return is_part or self._survey.may_train(tracked, self._value_of(name), owners)

        def is_own(name: str) -> bool:
            return has_own_code(self._value_of(name))

        def is_reporter(name: str) -> bool | None:
            if (value := self._value_of(name)) is _UNSET:
                return hasattr(builtins, name) or None
            # What `run.log` is given goes on record, and must be that of an unbroken run.
            is_run = type(value).__module__.startswith("expid.")
            return not is_run and only_reports(value, owners)

        self._source = source = LoopSource.of(frame, records_later, is_tracked, is_own, is_reporter)
        self._lines = source.carried | source.later if source else {}
        # What has a state_dict is part of the training, even if the loop only writes to it.
        for name in source.mentioned if source else ():
            if hasattr(self._value_of(name), "state_dict"):
                self._lines.setdefault(name, frame.f_lineno)
        own = () if frame.f_locals is frame.f_globals else frame.f_code.co_varnames
        self._hidden = frame.f_globals.keys() & own
        things = set(map(id, tracked.values()))
        variables = frame.f_locals.keys() | self._lines.keys()
        self._holders = {
            it: value
            for it in variables
            if id(value := self._value_of(it)) in things and (it in self._lines or it in tracked)
        }
        self._start = self._walk()
        reported = source.reported if source else {}
        untracked = {
            name: line
            for name, line in reported.items()
            if name not in self._lines and id(self._value_of(name)) not in owners
        }
        self._reports = Reports(untracked, self._value_of)
        self._generators = {
            path: found.value
            for path, found in self._start.items()
            if generators.state_of(found.value) is not None
        }

    def parts(self) -> list[Any]:
        """The tracked objects and all that they hold, with the optimizer inside a wrapper."""
        parts = [found.value for path, found in self._start.items() if path[0] == "tracked"]
        inner = (getattr(it, "__dict__", {}).values() for it in self._tracked.values())
        return [*parts, *(it for values in inner for it in values)]

    def note_settings(self) -> None:
        """Call it before the first turn, if there is one."""
        self._settings = Settings()

    def _value_of(self, name: str) -> Any:
        variable, _, field = name.partition(".")
        scopes = (self._frame.f_locals, self._frame.f_globals, sys.modules)
        value = next((scope[variable] for scope in scopes if variable in scope), _UNSET)
        if not field:
            return value
        if field in getattr(value, "__dict__", {}):
            return vars(value)[field]
        member = getattr(type(value), field, _UNSET)
        if member is _UNSET and not hasattr(value, "__getattr__"):
            return _UNSET
        # The source shows what the loop's own class reads. Other methods may read any field.
        return member if self._is_in_same_class(member) else value

    def _is_in_same_class(self, method: Any) -> bool:
        if not isinstance(method, FunctionType):
            return False
        its, own = method.__code__, self._frame.f_code
        classes = {code.co_qualname.rpartition(".")[0] for code in (its, own)}
        return its.co_filename == own.co_filename and len(classes) == 1

    def _walk(self) -> dict[Path, Found]:
        values = {name: self._value_of(name) for name in self._lines}
        # The functions that the loop calls see a global even where a local hides it.
        for name in values.keys() & self._hidden:
            values[name] = (values[name], self._frame.f_globals[name])
        return self._survey.walk(self._tracked, values)

    def _can_be_put_back(self, path: Path, now: dict[Path, Found]) -> bool:
        if path[0] != "tracked" or path not in now:
            return False
        old, new = self._start[path].value if path in self._start else _UNSET, now[path].value
        if path[-1] in ("dtype", "layout") and is_tensor(now[path[:-1]].value):
            return False  # Loading a state_dict converts it to what the weight began with.
        if old is new and _has_same_shape(old, new):
            return True
        can_be_replaced = path[:-1] in now and now[path[:-1]].parts is not None
        can_be_refilled = _can_be_refilled(old, new) and not copies.is_made_otherwise(old, new)
        if copies.loses_layout([old, new] if _has_same_shape(old, new) else new):
            return False
        can_be_saved = is_data(new) and not copies.has_foreign_mapping(new)
        return can_be_saved and (can_be_replaced or can_be_refilled)

    def take(self) -> Taken:
        now = self._walk()
        values, lost, resume = {}, [], "exact"
        addresses, by_address = _addresses_in(now), None
        for path in changes(self._start, now):
            value = now[path].value if path in now else _UNSET
            if path in self._generators and value is self._generators[path]:
                continue
            if path[-1] == "_iterator" and is_loader(now[path[:-1]].value):
                resume = "random"  # Persistent workers have generators that we cannot reach.
            elif path[0] == "tracked" and copies.holds_address([path, value], addresses):
                lost.append(path)
                by_address = by_address or f"{path[1]} {_HOLDS_ADDRESS}"
            elif self._can_be_put_back(path, now):
                values[path] = value.detach() if is_tensor(value) else value
            else:
                lost.append(path)
        self._notes.catch_up()
        self._catch_up()
        with watcher.paused():
            self._outputs.catch_up(self._written_by_own_code)
        state = {"values": values, "draws": self.take_draws(), "written": sorted(self._written)}
        state |= {"notes": sorted(self._notes.left), "reports": self._reports.take()}
        state["outputs"] = self._outputs.digests
        source = self._source
        if not source:
            return Taken(state, resume, self._explain(lost[0]) if lost else _NO_LOOP, False)
        obstacle = by_address or (self._explain(lost[0]) if lost else None)
        read_later = source.file_read_later or (self._notes.left and source.directory_read_later)
        line = source.file_read or read_later
        place = self._place(line) if line else self.seen_read_back()
        if place and not obstacle:
            obstacle = f"{place} {_FILE_IS_READ}"
        if not obstacle and (source.sets_settings or self._modes != _modes()):
            obstacle = _SETS_SETTING
        if not obstacle and self._settings and (setting := self._settings.first_changed()):
            obstacle = f"{_SETS_SETTING}: {setting}"
        if source.tracker_read and not obstacle:
            obstacle = f"{self._place(source.tracker_read)} {_TRACKER_IS_READ}"
        if source.verdict_read and not obstacle:
            obstacle = f"{self._place(source.verdict_read)} trains by whether the run was resumed"
        for name in (it for path in values for it in _sets_in(path[-1], values[path])):
            if not source.only_tests(name) or self._is_named_elsewhere(name):
                obstacle = obstacle or f"{name} {_SET_IS_WALKED}"
        needed = source.later.keys() | source.read_afterwards
        unsaved = (it[1] for it in lost if not hasattr(self._tracked.get(it[1]), "state_dict"))
        is_lost = any(path[0] == "variable" and path[1] in needed for path in lost)
        is_lost |= not needed.isdisjoint(unsaved)
        # Restoring refills the old object, and so would overwrite whatever shares it.
        parted = _shared_anew(self._start, now, values)
        if shared := parted or _shared_anew(now, self._start, values):
            obstacle, is_lost = obstacle or f"{_spelt(shared)} {_SHARED}", is_lost or bool(parted)
        for name, thing in self._holders.items():
            if self._value_of(name) is not thing:
                obstacle, is_lost = f"the loop gives {name} {_REPLACED}", True
        return Taken(state, resume, obstacle, is_lost or bool(read_later))

    def _catch_up(self) -> None:
        """Notes the files that the loop has replaced or read since the last call."""
        events = watcher.events[self._next_event :]
        self._next_event += len(events)
        for event in events:
            if event.kind == "write":
                self._written.add(event.path)
                if event.line:
                    self._written_by_own_code.add(event.path)
            elif event.kind == "read" and event.line:
                self._read.setdefault(event.path, event.line)

    def seen_read_back(self) -> str | None:
        """A line that has read a file of the loop's. Unlike the source, this shows only late."""
        self._catch_up()
        lines = (line for path, line in self._read.items() if path in self._written)
        places = (f"{os.path.basename(file)}:{number}" for file, number in lines)
        return next(places, self._notes.read_at)

    def take_draws(self) -> dict[str, Any]:
        named = {path: generators.state_of(it) for path, it in self._generators.items()}
        return {"global": generators.global_states(), "named": named}

    def put_back(self, taken: Mapping[str, Any]) -> None:
        now = self._walk()
        self._written.update(taken["written"])
        self._notes.left = set(taken["notes"])
        self._outputs.digests = dict(taken["outputs"])
        for path, value in taken["values"].items():
            old = now[path].value if path in now else _UNSET
            can_be_replaced = path[:-1] in now and now[path[:-1]].parts is not None
            if _can_be_refilled(old, value) and not (
                can_be_replaced and copies.is_made_otherwise(old, value)
            ):
                _refill(old, value)
            elif path[:-1] not in now:
                raise Error(f"the checkpoint holds {_spelt(path)}, which this program lacks")
            elif is_tensor(holder := now[path[:-1]].parts):
                setattr(holder, path[-1], value)
            else:
                holder[path[-1]] = value

    def put_back_reports(self, taken: Mapping[str, Any], is_done: bool) -> list[str]:
        """Gives a warning for each thing that the skipped turns would have left behind."""
        if not (source := self._source):
            return []
        warnings = [
            f"{self._place(line)} uses {name}, which was not restored; {_REPORT_ADVICE}"
            for name, line in self._reports.put_back(taken.get("reports", {})).items()
            if is_done or source.is_read_first(name)
        ]
        if source.file_written:
            warnings.append(f"{self._place(source.file_written)} {_FILE_IS_STALE}")
        return warnings

    def put_back_draws(self, draws: Mapping[str, Any]) -> None:
        for path in self._generators.keys() & draws["named"].keys():
            generators.set_state(self._generators[path], draws["named"][path])
        generators.set_global_states(draws["global"])

    def _is_named_elsewhere(self, name: str) -> bool:
        """Whether another of the program's modules has an attribute or a key of this name."""
        others = loaded_files() - {os.path.abspath(self._frame.f_code.co_filename)}
        lines = (line for file in others for line in linecache.getlines(file))
        return any(map(re.compile(rf"[.'\"]{re.escape(name)}\b").search, lines))

    def _explain(self, path: Path) -> str:
        """Why a change cannot be put back, and what to do about it."""
        if path[0] == "tracked":
            return f"the loop changes {_spelt(path)} in a way that cannot be saved"
        place = self._place(self._lines[path[1]])
        return f"{place} uses {_spelt(path)}, which changes and is not tracked; {_ADVICE}"

    def _place(self, line: int) -> str:
        return f"{os.path.basename(self._frame.f_code.co_filename)}:{line}"


def _is_replayable(thing: Any) -> bool:
    schedulers: Any = sys.modules.get("torch.optim.lr_scheduler")
    return isinstance(thing, getattr(schedulers, "LRScheduler", ())) and not isinstance(
        thing, schedulers.ReduceLROnPlateau
    )


def load_under_another_budget(tracked: Mapping[str, Any], states: Mapping[str, Any]) -> None:
    """Loads the states of a run whose final decay began elsewhere.

    Its schedulers' states hold that run's milestones, and its optimizers' states may already hold
    its first decayed rate. So this run's own schedulers are stepped up to the same point instead.
    """
    schedulers = {name: thing for name, thing in tracked.items() if _is_replayable(thing)}
    with warnings.catch_warnings(action="ignore"):  # They are stepped without their optimizers.
        while behind := [
            it for name, it in schedulers.items() if it.last_epoch < states[name]["last_epoch"]
        ]:
            for scheduler in behind:
                scheduler.step()
    scheduled = [it.optimizer for it in schedulers.values()]
    for name, state in states.items():
        thing = tracked[name]
        if any(thing is optimizer for optimizer in scheduled):
            thing.load_state_dict(state | {"param_groups": thing.state_dict()["param_groups"]})
        elif name not in schedulers:
            thing.load_state_dict(state)
