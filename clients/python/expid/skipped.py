"""Leaves the random generators after a stage that is done as the stage itself left them.

A program may seed once, shuffle in a stage, and go on to draw its model's weights. If the stage
were merely skipped, that model would differ from the one that the same program trains from scratch.
"""

import contextlib
import sys
from pathlib import Path
from types import FrameType
from typing import Any

from .digests import cache_directory
from .inputs.places import is_own
from .locations import attempt_directory_of
from .loop import files, generators


def _own_generators() -> dict[tuple[str, str], Any]:
    """Those in the variables of the program's calls that are under way, by function and name."""
    found = {}
    frame: FrameType | None = sys._getframe()
    while frame:
        scopes = (frame.f_globals, frame.f_locals) if is_own(frame.f_code.co_filename) else ()
        for name, value in [item for scope in scopes for item in list(scope.items())]:
            if generators.state_of(value) is not None:
                found[frame.f_code.co_qualname, name] = value
        frame = frame.f_back
    return found


class StageDraws:
    def __init__(self, node: str, is_seeded: bool) -> None:
        """Make it when the stage's block begins. `is_seeded` is about the global generators."""
        self._node, self._is_seeded = node, is_seeded
        self._own = _own_generators()
        self._at_start = self._states()

    def _states(self) -> dict[Any, Any]:
        own = {key: generators.state_of(it) for key, it in self._own.items()}
        return {**own, **(generators.global_states() if self._is_seeded else {})}

    def _file_of(self, uri: str) -> Path:
        """Beside the attempt's directory, since that may itself be the output."""
        if (directory := attempt_directory_of(uri)) and "://" not in directory:
            return Path(f"{directory}.draws")
        return cache_directory() / "draws" / files.digest_of(f"{self._node} {uri}")

    def keep(self, uri: str) -> None:
        """For an output that this attempt has made."""
        now, file = self._states(), self._file_of(uri)
        moved = {key: (it, now[key]) for key, it in self._at_start.items() if it != now[key]}
        with contextlib.suppress(NotADirectoryError):  # The user does without a cache.
            if moved:
                file.parent.mkdir(parents=True, exist_ok=True)
                files.write(file, moved)
            else:
                file.unlink(missing_ok=True)

    def put_back(self, uri: str) -> None:
        """A generator that stood elsewhere when the output was made had no seed, or another."""
        try:
            moved: dict[Any, Any] = files.read(self._file_of(uri)) if self._at_start else {}
        except (FileNotFoundError, NotADirectoryError):
            return
        ends = {key: end for key, (start, end) in moved.items() if start == self._at_start.get(key)}
        for key in ends.keys() & self._own.keys():
            generators.set_state(self._own[key], ends.pop(key))
        if ends:
            generators.set_global_states(generators.global_states() | ends)
