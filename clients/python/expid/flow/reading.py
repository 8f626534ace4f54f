"""Reads a program's source into a finished graph, knowing from the stack how it was entered."""

from __future__ import annotations

import ast
import functools
import os
import sys
import warnings
from dataclasses import dataclass
from types import FrameType

from . import library, trainers
from .files import Disk
from .functions import Function
from .program import Body, Program, Site
from .scopes import Modules, Scope, stem_of
from .statements import Statements, read_function
from .things import Opaque, Thing, Value


class Unreadable(Exception):
    """The argument is the file's name."""


@dataclass
class Frame:
    """One of the program's own frames on the stack."""

    file: str
    live: FrameType
    line: int
    is_entered: bool  # whether what called it is not the program
    function: Function | None = None


def own_frames(files: set[str]) -> list[Frame]:
    """Outermost first."""
    frames: list[Frame] = []
    live: FrameType | None = sys._getframe()
    while live:
        file, caller = _real(live.f_code.co_filename), live.f_back
        if file in files:
            is_entered = not caller or _real(caller.f_code.co_filename) not in files
            frames.append(Frame(file, live, live.f_lineno, is_entered))
        live = caller
    return frames[::-1]


_real = functools.lru_cache(4096)(os.path.realpath)


class Reading:
    def __init__(self, files: set[str], root: str, trainer: str | None) -> None:
        program = self.program = Program(root, trainer)
        program.value, program.opaque, program.lent = (
            Value(program),
            Opaque(program),
            Thing(program),
        )
        program.named = functools.partial(library.named, program)
        for node in (program.told, program.directory):
            node.add(program.value)
        program.anything.add(program.opaque)
        self.modules = Modules(program, files, root)
        program.read_body = functools.partial(read_function, self.modules)
        self.frames = own_frames(files)
        program.entered = {_identity(frame) for frame in self.frames if frame.is_entered}
        self.disk = Disk(program)
        self.scopes: dict[str, Scope] = {}
        self.bodies: dict[str, Body] = {}
        self.trees: list[ast.Module] = []
        self._settled = 0
        self._unlent: list[Thing] = []
        if trainer:
            trainers.prepare(program)
        for file in sorted(files):
            self._read_module(file)

    def _read_module(self, file: str) -> None:
        program = self.program
        try:
            with open(file, "rb") as source, warnings.catch_warnings(action="ignore"):
                tree = ast.parse(source.read(), file)
        except (OSError, SyntaxError, ValueError) as error:
            raise Unreadable(os.path.relpath(file, program.root)) from error
        self.trees.append(tree)
        scope = self.scopes[file] = Scope(program, tree, None, self.modules.at(stem_of(file)))
        self._unlent += [scope.holder] if scope.holder else []
        scope.survey(tree.body)
        body = self.bodies[file] = Body(program)
        start = Site(program, file, 1, body, program.node(), body.raises)
        Statements(self.modules, scope, start, None).block(tree.body)

    def finish(self) -> None:
        """Completes the graph. It may be called again once more has been added."""
        self.program.solve()
        self._enter()
        while self._settle() or self._wake_the_rest() or self.disk.link():
            self.program.solve()

    def _enter(self) -> None:
        """A function on the stack was called, whether or not the source shows by what."""
        for frame in self.frames:
            found = (each for each in self.program.functions if each.identity == _identity(frame))
            function = frame.function = next(found, None)
            if function and not function.is_awake:
                if function.owner and function.kind != "staticmethod":
                    function.owner.escape(function.site)
                else:
                    function.escape(function.site)
                self.program.solve()
        if self.frames and self.frames[0].function:  # by a caller that may do anything
            self.program.loads_by_name = True

    def _settle(self) -> bool:
        """Treats each call of which nothing is known as one of an installed package."""
        callees, start = self.program.callees, self._settled
        while self._settled < len(callees):
            callee, fall_back = callees[self._settled]
            self._settled += 1
            if not callee.things:
                fall_back()
                self.program.solve()
        return self._settled > start

    def _wake_the_rest(self) -> bool:
        program = self.program
        if not (program.loads_by_name or program.is_reflective):
            return False
        while self._unlent:
            self._unlent.pop().lend()
        for kind in list(program.classes):
            if not kind.instance.is_created:
                kind.escape(kind.site)
                program.solve()
        for function in list(program.functions):
            if not function.is_awake and not function.owner:
                function.escape(function.site)
                program.solve()
        return bool(program.tasks) or self._settled < len(program.callees)


def _identity(frame: Frame) -> tuple[str, int, str]:
    return frame.file, frame.live.f_code.co_firstlineno, frame.live.f_code.co_name
