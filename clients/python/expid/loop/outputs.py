"""Notices that a file which a loop wrote, such as best.pt, is now another training's.

A reuse skips the turns that would write it again. Whoever then read it would take other weights for
this run's, so the run trains afresh. A file that is absent misleads nobody.
"""

import contextlib
import os
from collections.abc import Iterable, Mapping

from ..content import file_digest
from ..inputs.events import is_file, state_of
from ..inputs.names import relative_name
from ..source.project import is_within


def _portable(path: str) -> str:
    """Relative if it lies below the working directory, so that another checkout tests its own."""
    return relative_name(path, here) if is_within(path, here := os.getcwd()) else path


def _digest_of(path: str) -> str | None:
    with contextlib.suppress(OSError):
        if is_file(state_of(path)):
            return file_digest(path)
    return None


class Outputs:
    def __init__(self) -> None:
        self.digests: dict[str, str] = {}
        self._states: dict[str, str] = {}  # of each file when it was digested

    def catch_up(self, paths: Iterable[str]) -> None:
        """Call it at each checkpoint, with the files that this attempt's turns have written."""
        for path in paths:
            if self._states.get(path) == (state := state_of(path)):
                continue
            self._states[path] = state
            if digest := _digest_of(path):
                self.digests[_portable(path)] = digest
            else:
                self.digests.pop(_portable(path), None)


def first_changed(digests: Mapping[str, str]) -> str | None:
    return next(
        (path for path, old in digests.items() if _digest_of(path) not in (None, old)), None
    )
