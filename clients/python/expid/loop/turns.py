"""The turns of a tracked loop: which are left to do, and after which a checkpoint is saved."""

import collections
import math
from collections.abc import Iterable, Iterator
from types import FrameType
from typing import TYPE_CHECKING, Any, Generic, SupportsFloat, TypeVar

from ..errors import ConfigError, Error
from . import initial, outputs, signals
from .batches import Batches
from .checkpoints import OWN, Checkpoints, load, read_offered
from .state import State
from .survey import is_array, is_tensor

if TYPE_CHECKING:
    from ..launcher import Run

T = TypeVar("T")

_CHECKPOINTS_BY_STEPS = 100
_OTHER_WEIGHTS = "has other initial weights than last time, which the seed does not explain"
_OTHER_OUTPUT = (
    "has changed since this run's loop wrote it; to keep the reuse, write it only after the loop"
)


class Turns(Generic[T]):
    """What `run.epochs()` and `run.steps()` give. It has a length, for progress bars."""

    def __init__(self, turns: Iterator[T], count: int) -> None:
        self._turns = turns
        self._count = count

    def __iter__(self) -> Iterator[T]:
        return self._turns

    def __len__(self) -> int:
        return self._count


def _can_be_tracked(thing: object) -> bool:
    if hasattr(thing, "state_dict"):
        return hasattr(thing, "load_state_dict")
    is_container = isinstance(thing, (list, dict, set, collections.deque))
    is_generator = hasattr(thing, "bit_generator") or hasattr(thing, "get_state")
    can_change = is_container or is_generator or is_tensor(thing) or is_array(thing)
    return can_change or hasattr(thing, "__dict__")


class Loop:
    def __init__(self, run: "Run") -> None:
        self._run = run
        self._tracked: dict[str, Any] = {}
        self._initial: dict[str, dict[str, Any]] = {}  # a sample of each, before any training
        self._logged: dict[str, SupportsFloat] = {}
        self._offered: dict[str, Any] | None = None  # the content of the offered checkpoint
        self._has_loaded = False
        self._checkpoints: Checkpoints | None = None
        self._unit = ""
        self._turn: int | None = None  # the one that is under way

    def track(self, things: dict[str, Any]) -> None:
        if self._checkpoints:
            raise Error("call run.track before the loop, or a resume could not restore it")
        things = {name: thing for name, thing in things.items() if thing is not None}
        for name, thing in things.items():
            if name == "expid" or name in self._tracked:
                raise ConfigError(f"run.track: the name {name!r} is taken")
            if not _can_be_tracked(thing):
                raise ConfigError(
                    f"run.track: {name} is a {type(thing).__name__}, which cannot be restored in "
                    "place; give it a state_dict and a load_state_dict, or keep it in a dict"
                )
        self._tracked |= things
        self._initial |= {name: initial.sample_of(thing) for name, thing in things.items()}
        run = self._run
        self._offered = saved = self._offered or read_offered(run)
        if saved and (cause := run.ranks.share(lambda: self._cause_to_decline(saved))):
            if self._has_loaded:
                raise Error(f"{cause}; track all in one call, to train afresh")
            self._offered = None
            run.start_again(cause)
        elif saved and run.done:  # A program may skip the loop once it sees that the run is done.
            self._has_loaded = True
            load(run, things, saved)

    def _cause_to_decline(self, saved: dict[str, Any]) -> str | None:
        run, then, now = self._run, saved[OWN]["initial"], self._initial
        for name in now:
            if name in then and initial.differs(then[name], now[name]):
                return f"{name} {_OTHER_WEIGHTS}"
        # A run that was killed has usually written its files again since its last checkpoint.
        if not run.done and run.checkpoint and run.checkpoint["budget"] == run.budget:
            return None
        with run.own_files():
            changed = outputs.first_changed(saved[OWN]["outputs"])
        return changed and f"{changed} {_OTHER_OUTPUT}"

    def log(self, metrics: dict[str, Any]) -> None:
        for name, value in metrics.items():
            if not hasattr(value, "__float__") or math.prod(getattr(value, "shape", ())) != 1:
                raise ConfigError(f"run.log: {name} must be one number")
            # Reading a tensor would make each step wait for the device.
            self._logged[name] = value.detach().clone() if is_tensor(value) else value

    @property
    def metrics(self) -> dict[str, float]:
        offered = self._run.checkpoint["metrics"] if self._run.checkpoint else {}
        return {name: float(value) for name, value in {**offered, **self._logged}.items()}

    def begin(
        self,
        unit: str,
        every: int | None,
        loader: Iterable[Any] | None,
        frame: FrameType,
        records_later: bool,
    ) -> Turns[Any]:
        """Restores what the verdict offers. `unit` is "epoch" or "step"; `frame` is the loop's."""
        run = self._run
        budget = self._budget_in(unit)
        every = every or max(budget // _CHECKPOINTS_BY_STEPS, 1)
        if self._checkpoints:
            raise Error("a launch has one loop, and this one has begun already")
        if not self._tracked:
            raise ConfigError(f"call run.track(model=..., ...) before run.{unit}s()")

        batches = None if loader is None else Batches(loader)
        tracked = self._tracked | ({"the loader": loader} if batches else {})
        with run.own_files():
            state = State(tracked, frame, records_later)
        self._unit = unit
        self._checkpoints = Checkpoints(run, tracked, state, batches, self._initial)
        if self._offered:
            self._checkpoints.restore(self._offered)
        self._offered = None

        offered: Any = run.checkpoint
        first = budget if run.done else int(offered[unit]) if offered else 0
        saved_at = {self._end_of_trunk(unit, budget), budget}

        def turns() -> Iterator[Any]:
            signals.start()
            if first < budget:
                state.note_settings()
            for turn in range(first, budget):
                run.check()
                self._turn = turn
                yield (turn, batches.next(state.take_draws)) if batches else turn
                if self._turn is None:  # It was stopped, and the rest of the turn has run since.
                    self._save(turn + 1, is_last=True, final=True)
                    return
                self._turn = None
                if (turn + 1) % every == 0 or turn + 1 in saved_at:
                    self._save(turn + 1, is_last=turn + 1 == budget)

        return Turns(turns(), budget - first)

    def stop(self) -> None:
        """Saves at once, since a `break` may follow."""
        if self._turn is None:
            raise Error("run.stop belongs inside the loop of run.epochs() or run.steps()")
        turn, self._turn = self._turn, None
        self._save(turn + 1, is_last=True, final=True)

    @property
    def was_left(self) -> bool:
        """By a `break`. That may be for a time limit, so it must not make the run done."""
        return self._turn is not None

    @property
    def is_incomplete(self) -> bool:
        """Whether the code after the loop needs something that the last checkpoint lacks."""
        return bool(self._checkpoints and self._checkpoints.is_last_incomplete)

    def _budget_in(self, unit: str) -> int:
        budget: dict[str, Any] = dict(self._run.budget)
        amount = budget.get(f"{unit}s")
        if amount is None or amount != int(amount):
            field = "epochs" if unit == "epoch" else "max_steps"
            raise ConfigError(
                f"run.{unit}s() needs a whole number of {unit}s in the config, as in "
                f"'{field}: 10'; its budget is {budget or 'absent'}. If your field has another "
                "name, give that to launch as budget_field"
            )
        return int(amount)

    def _end_of_trunk(self, unit: str, budget: int) -> int:
        """The last turn before a declared decay, from which longer runs go on."""
        decay: dict[str, Any] = dict(self._run.decay or {})
        length: float = decay.get(f"{unit}s") or decay.get("fraction", 0) * budget
        return math.floor(round(budget - length, 6))

    def _save(self, turns: int, is_last: bool, **facts: Any) -> None:
        assert self._checkpoints
        signals.note()
        self._checkpoints.save(self._unit, turns, is_last, facts | {"metrics": self.metrics})
