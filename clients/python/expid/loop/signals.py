"""The signals that reach the program's handlers before or during a tracked loop.

A program that goes on after Ctrl-C or a warning of preemption may have cut its turn short. What it
saves from then on need not be what an undisturbed training gives, and so serves no other launch.

Each handler is wrapped, unseen by the program. Python's wakeup descriptor would tell the same, but
an event loop may own it, and a loop off the main thread cannot set it.
"""

import contextlib
import os
import signal
import sys
from collections.abc import Callable
from types import FrameType
from typing import Any

from ..inputs.events import Event
from ..inputs.watcher import watcher

_HARMLESS = {signal.SIGCHLD, signal.SIGCONT, signal.SIGWINCH, signal.SIGPROF}
_come: list[tuple[int, object]] = []  # each signal, with its handler


class _Noting:
    def __init__(self, handler: Callable[[int, FrameType | None], object]) -> None:
        self.handler = handler

    def __call__(self, number: int, frame: FrameType | None) -> None:
        if (number, self.handler) not in _come:
            _come.append((number, self.handler))
        self.handler(number, frame)


def note() -> None:
    """Those that have come since the last call."""
    while _come:
        number, _ = _come.pop()
        name = next((it.name for it in signal.Signals if it == number), f"signal {number}")
        watcher.add(Event("signal", name, period=watcher.period))


def start() -> None:
    """An earlier signal may have set a flag that the loop reads, but a plain Ctrl-C sets none."""
    with contextlib.suppress(ValueError):
        _come.remove((signal.SIGINT, signal.default_int_handler))


def _watch() -> None:
    native: Any = sys.modules["_signal"]  # The module `signal` looks its functions up there.
    real_set, real_get = native.signal, native.getsignal

    def unwrapped(handler: object) -> object:
        return handler.handler if isinstance(handler, _Noting) else handler

    def set_handler(number: int, handler: Any) -> object:
        is_noted = callable(handler) and number not in _HARMLESS
        return unwrapped(real_set(number, _Noting(handler) if is_noted else handler))

    native.signal, native.getsignal = set_handler, lambda number: unwrapped(real_get(number))
    with contextlib.suppress(ValueError):  # Only the main thread may.
        for number in signal.valid_signals() - _HARMLESS:
            if callable(handler := real_get(number)):
                set_handler(number, handler)
    os.register_at_fork(after_in_child=_come.clear)  # A worker's signals are its own.


_watch()
