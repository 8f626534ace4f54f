"""Tells whether a launch draws from the global generators where an earlier one stopped.

It does if the program has seeded a generator, and does not seed it again for this launch. Whether
the earlier launch really drew is not asked, as it may have been `done`, and the later one must have
the same ID either way. A program that never seeds has asked for no particular numbers.
"""

from __future__ import annotations

import itertools
import operator
import pickle
import random
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from types import FrameType
from typing import Any

from .options import Options
from .summary import Condition, Seeding

_COMPARISONS: dict[str, Callable[[Any, Any], object]] = {
    "is": operator.is_,
    "is not": operator.is_not,
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
Stack = list[tuple[int, int]]  # the line and the column that each frame has reached


@dataclass
class Draws:
    """The global generators as one launch finds them."""

    stack: Stack = field(default_factory=list)
    states: dict[str, object] = field(default_factory=dict)
    seeded: set[str] = field(default_factory=set)  # those that have had a seed
    are_carried: bool = False  # whether one of those is where the last launch left it

    def next(self, seedings: list[Seeding], frames: list[FrameType], found: Options) -> Draws:
        """As the launch after this one finds them."""
        if not seedings:
            return self
        stack, states = [_position(frame) for frame in frames], _generator_states()
        seeded, once, renewals = set(self.seeded), set[str](), []
        for each in seedings:
            outcomes = [_holds(condition, found) for condition in each.conditions]
            if False in outcomes:
                continue
            seeded |= each.generators
            if not each.place or None in outcomes or self._lies_between(*each.place, stack):
                once |= each.generators
            else:
                renewals.append(each)
        renewed = {
            name for it in renewals for name in it.generators if not (it.is_late and name in once)
        }
        if renewed:  # A program that seeds some for each launch may never draw from the others.
            renewed |= {name for name in states if states[name] == self.states.get(name)}
        return Draws(stack, states, seeded, bool(seeded - renewed))

    def _lies_between(self, depth: int, line: int, later: Stack) -> bool:
        """Whether this launch may have come between a place and a later launch."""
        own = self.stack
        return own[:depth] == later[:depth] and [(line, 0)] <= own[depth:] < later[depth:]


def _position(frame: FrameType) -> tuple[int, int]:
    positions = itertools.islice(frame.f_code.co_positions(), frame.f_lasti // 2, None)
    return frame.f_lineno, next(positions)[2] or 0


def _generator_states() -> dict[str, object]:
    """PyTorch's are not among them, as any training is taken to draw from those."""
    numpy = sys.modules.get("numpy.random")
    return {"random": random.getstate(), "numpy": numpy and pickle.dumps(list(numpy.get_state()))}


def _holds(condition: Condition, found: Options) -> bool | None:
    """None if that cannot be told."""
    values = [value for path, value in found.config.items() if path[-1] == condition.option]
    values += [it for name, it in found.counted.items() if name.split(".")[-1] == condition.option]
    sign, _, operand = condition.comparison.strip().rpartition(" ")
    try:
        limit = None if operand in ("", "None") else int(operand)
        outcomes = {bool(_COMPARISONS[sign](value, limit) if sign else value) for value in values}
    except TypeError:
        return None
    return outcomes.pop() == condition.outcome if len(outcomes) == 1 else None
