"""Tells a launch from the earlier ones of its process, when their configs and options do not.

A launch may go on with a model that an earlier one has trained. Its result then depends on that
launch's config and budget, so a digest of those counts as the option `after`. And a loop may launch
one config several times, with a seed that is set out of sight, or that is meant to differ. Which
time it is then counts as the option `repeat`. Without these, the later launch would be `done` with
the result of another.

A global generator that is seeded once passes from launch to launch as a model does. `draws` finds
that, and the earlier launch then counts as `after` too. Stages and threads share those generators
as well. If launches in two threads draw at the same time, neither result can be made again.
"""

from __future__ import annotations

import gc
import hashlib
import json
import sys
import threading
import weakref
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

from ..loop import generators
from ..loop.survey import Survey
from .draws import Draws
from .options import Options
from .process import Process
from .summary import Summary, Survivor


@dataclass
class State:
    """What a variable held at a launch. It does not keep a model alive."""

    value: Callable[[], object]
    marks: dict[object, object]
    survivor: Survivor
    ended: int = 0  # how many launches had ended by then
    makers: list[str] = field(default_factory=list)  # the launches that may have shaped it

    def follow(self, earlier: State | None, ended: list[str]) -> None:
        """A model that one launch has trained is that launch's work for all that come later."""
        self.ended, each = len(ended), self.survivor
        if not earlier:
            self.makers = ended[:] if each.is_result else []
        elif each.is_carried or each.is_result or self.value() is earlier.value():
            is_same = self.marks == earlier.marks
            self.makers = earlier.makers if is_same else ended[earlier.ended :]


@dataclass
class History:
    program: object = None
    ended: list[str] = field(default_factory=list)  # the digest of each launch
    states: dict[object, State] = field(default_factory=dict)  # as they were last found
    successes: Counter[str] = field(default_factory=Counter)
    draws: Draws = field(default_factory=Draws)
    drawer: str = ""  # the digest of the last launch of a program that seeds
    # If that launch failed, the digest of its request, with the launch whose draws it followed.
    failed: dict[str, str] = field(default_factory=dict)
    # For each stage, the launch whose draws it followed. A sweep asks for it again and again.
    stages: dict[str, str] = field(default_factory=dict)
    under_way: dict[int, Launch] = field(default_factory=dict)  # by thread


_history = History()


def _digest(config: dict[tuple[str, ...], object], options: dict[str, object]) -> str:
    text = json.dumps([sorted(config.items()), options], sort_keys=True, default=repr)
    return f"sha256:{hashlib.sha256(text.encode()).hexdigest()}"


def _reference(value: object) -> Callable[[], object]:
    try:
        return weakref.ref(value)
    except TypeError:  # such as a list or a number
        return lambda: value


def _history_of(process: Process) -> History:
    """A function that something else calls, as a test runner does, is a program of its own."""
    global _history
    outermost = process.live[0]
    is_main = outermost.f_globals.get("__name__") == "__main__"
    program = outermost.f_globals if is_main else outermost
    if threading.current_thread() is not threading.main_thread():
        program = vars(sys.modules["__main__"])
    if _history.program is not program:
        _history = History(program)
    return _history


class Launch:
    def __init__(
        self, summary: Summary, process: Process, found: Options, stage: str | None
    ) -> None:
        self.options = dict(found.counted)
        self._history = history = _history_of(process) if summary.may_repeat else History()
        # Any two launches share the generators, even if neither of them is ever repeated.
        self._seeded = seeded = _history_of(process) if summary.seedings else History()
        self._draws = seeded.draws.next(summary.seedings, process.live, found)
        self._request = _digest(found.config, self.options) + (stage or "")
        drawer = seeded.drawer if self._draws.are_carried else ""
        self._drawer = seeded.failed.get(self._request, drawer)
        self._is_known_stage = stage in seeded.stages
        if stage:
            self._drawer = seeded.stages.setdefault(stage, self._drawer)
        self._generators = generators.global_states() if self._draws.seeded else None
        seeded.under_way[threading.get_ident()] = self
        self._has_company = False
        for launch in list(seeded.under_way.values()) if len(seeded.under_way) > 1 else ():
            launch._has_company = True
        before = [self._drawer] if self._drawer else []
        self._states = _states(process, found)
        for key, state in self._states.items():
            state.follow(history.states.get(key), history.ended)
        makers = {it for state in self._states.values() for it in state.makers}
        before += (it for it in history.ended if it in makers)
        if before:
            self.options["after"] = " ".join(dict.fromkeys(before))
        ignored = found.budgets if summary.has_hidden_turns else []
        config = {field: value for field, value in found.config.items() if field not in ignored}
        self._kind = _digest(config, self.options)
        is_meant_to_differ = found.demand.has_replicates or summary.has_hidden_turns
        if is_meant_to_differ and history.successes[self._kind]:
            self.options["repeat"] = history.successes[self._kind]
        self._digest = _digest(found.config, self.options) + (stage or "")

    def has_shared_draws(self) -> bool:
        """Whether the seeded generators have moved while another thread was launching too."""
        if not (self._has_company and self._generators):
            return False
        return generators.global_states() != self._generators

    def note_end(self, has_succeeded: bool) -> None:
        """A launch that is tried again after a failure is no repeat, and so it resumes."""
        self._history.ended.append(self._digest)
        self._history.states |= self._states
        self._history.successes[self._kind] += has_succeeded
        self._seeded.under_way.pop(threading.get_ident(), None)
        if self._is_known_stage:
            return
        self._seeded.drawer, self._seeded.draws = self._digest, self._draws
        self._seeded.failed = {} if has_succeeded else {self._request: self._drawer}


def _marks(value: object, scope: dict[str, object]) -> dict[object, object]:
    if hasattr(type(value), "cache_info"):  # Only the collector can see what such a cache holds.
        value = [each for each in gc.get_referents(value) if not isinstance(each, type)]
    try:
        return {path: part.mark for path, part in Survey(scope).walk({}, {"": value}).items()}
    except Exception:  # The value is the user's. If it cannot be read, it may have changed.
        return {(): object()}


def _states(process: Process, found: Options) -> dict[object, State]:
    states: dict[object, State] = {}
    for each in found.demand.survivors:
        frame = process.live[each.depth]
        values = frame.f_globals if each.is_global else frame.f_locals
        if each.name in values and (each.depth, each.name) not in found.by_value:
            value = values[each.name]
            marks = _marks(value, frame.f_globals)
            scope = frame.f_code.co_filename if each.is_global else frame.f_code
            states[scope, each.name] = State(_reference(value), marks, each)
    return states
