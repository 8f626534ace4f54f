"""The signals that reach the program's handlers during a tracked loop.

A program that goes on after Ctrl-C or a warning of preemption may have cut its turn short. What it
saves from then on need not be what an undisturbed training gives, and so serves no other launch.
"""

import contextlib
import os
import signal
import threading

from ..inputs.events import Event
from ..inputs.watcher import watcher

_HARMLESS = {signal.SIGCHLD, signal.SIGCONT, signal.SIGWINCH, signal.SIGPROF}
_pipe: list[int] = []


def stop() -> None:
    if _pipe:
        with contextlib.suppress(ValueError):  # Only the main thread may.
            signal.set_wakeup_fd(-1)
            while _pipe:
                os.close(_pipe.pop())


def note() -> None:
    """Those that have come since the last call."""
    with contextlib.suppress(BlockingIOError):
        for number in set(os.read(_pipe[0], 4096) if _pipe else b"") - _HARMLESS:
            name = next((it.name for it in signal.Signals if it == number), f"signal {number}")
            watcher.add(Event("signal", name, period=watcher.period))


def start() -> None:
    """The handlers stay as they are, since Python writes each signal's number to a pipe."""
    stop()
    if threading.current_thread() is not threading.main_thread():  # Handlers run only there.
        return
    _pipe.extend(os.pipe())
    for end in _pipe:
        os.set_blocking(end, False)
    if (other := signal.set_wakeup_fd(_pipe[1], warn_on_full_buffer=False)) != -1:
        stop()
        signal.set_wakeup_fd(other)  # An event loop needs it.


os.register_at_fork(after_in_child=stop)  # A worker's signals are its own.
