"""What the check may know of the running process: its stack, its imports and its command line.

The result of reading a program is kept for later launches (see `cache`), and is valid only where
the same questions get the same answers. So the reading must learn of the process through `Process`
alone, which notes each answer. A fact that was learned in another way could give a false hit.
"""

from __future__ import annotations

import functools
import inspect
import os
import re
import sys
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from types import FrameType
from typing import Any, TypeVar

from .live import MISSING, plain_form

_FILE_NAME = re.compile(r".*\.[A-Za-z]\w*")
_real = functools.lru_cache(4096)(os.path.realpath)


@dataclass(frozen=True)
class Frame:
    """One of the program's own frames on the stack, by its place in the source."""

    file: str
    line: int
    name: str
    first_line: int
    is_entered: bool  # whether what called it is not the program

    @property
    def identity(self) -> tuple[str, int, str]:
        return self.file, self.first_line, self.name


def own_frames(files: Collection[str]) -> list[tuple[Frame, FrameType]]:
    """Outermost first."""
    frames = []
    live: FrameType | None = sys._getframe()
    while live:
        code, caller = live.f_code, live.f_back
        if (file := _real(code.co_filename)) in files:
            is_entered = not caller or _real(caller.f_code.co_filename) not in files
            frame = Frame(file, live.f_lineno, code.co_name, code.co_firstlineno, is_entered)
            frames.append((frame, live))
        live = caller
    return frames[::-1]


def file_names(texts: Iterable[str]) -> set[str]:
    """The last parts of those texts that end as a file's name does."""
    names = (os.path.basename(text).rpartition("*")[2].rpartition("=")[2] for text in texts)
    return {name for name in names if _FILE_NAME.fullmatch(name)}


Answer = TypeVar("Answer")
Answers = dict[tuple[Any, ...], object]


class Process:
    def __init__(self, files: Collection[str]) -> None:
        stack = own_frames(files)
        self.frames = [frame for frame, _ in stack]
        self.live = [live for _, live in stack]
        self.answers: Answers = {}

    def agrees_with(self, answers: Answers) -> bool:
        return all(getattr(self, name)(*given) == it for (name, *given), it in answers.items())

    def _noted(self, answer: Answer, question: Callable[..., Answer], *given: object) -> Answer:
        self.answers[question.__name__, *given] = answer
        return answer

    def import_path(self) -> list[str]:
        return self._noted([os.path.realpath(entry) for entry in sys.path], self.import_path)

    def module_file(self, name: str) -> str | None:
        """None if the module is not loaded, or has no file."""
        file = getattr(sys.modules.get(name), "__file__", None)
        return self._noted(_real(file) if file else None, self.module_file, name)

    def argument_count(self) -> int:
        return self._noted(len(sys.argv), self.argument_count)

    def files_on_command_line(self) -> set[str]:
        return self._noted(file_names(sys.argv[1:]), self.files_on_command_line)

    def has_object_argument(self, depth: int) -> bool:
        """Whether that frame's function was given something that JSON cannot hold."""
        names, *starred, values = inspect.getargvalues(self.live[depth])
        given = (values.get(name) for name in (*names, *starred) if name)
        forms = (plain_form(it) for it in given if type(it).__module__ != "expid.hydra")  # its run
        return self._noted(any(form is MISSING for form in forms), self.has_object_argument, depth)
