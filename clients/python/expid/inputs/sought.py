"""Files that a program names and that are absent, which its compiled code may look for unseen.

Such a file is an input, since it may change the training once it is there. But most of these names
are those of outputs, such as `model.pt`. So one that appears while the program runs is noted as the
program's own, and goes on counting as absent.
"""

import atexit
import contextlib
import hashlib
import os
from collections.abc import Iterable
from pathlib import Path

from ..digests import cache_directory, replace_file
from .events import ABSENT, is_file, state_of
from .watcher import watcher


def _note_of(path: str) -> Path:
    return cache_directory() / "outputs" / hashlib.sha256(os.fsencode(path)).hexdigest()


def sought_digest(path: str) -> str:
    return "present" if is_file(state_of(path)) and not _note_of(path).exists() else ABSENT


class Sought:
    def __init__(self) -> None:
        self._absent: set[str] = set()
        atexit.register(self.note_outputs)

    def add(self, paths: Iterable[str]) -> None:
        self.note_outputs()
        self._absent.update(paths)

    def note_outputs(self) -> None:
        with watcher.paused(), contextlib.suppress(OSError):
            for path in [it for it in self._absent.copy() if state_of(it) != ABSENT]:
                replace_file(_note_of(path), b"")
                self._absent.discard(path)


sought = Sought()
