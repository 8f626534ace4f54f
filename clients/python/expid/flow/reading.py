"""Reads a program's source into a finished graph, knowing from the stack how it was entered."""

from __future__ import annotations

import ast
import functools
import os
import re
import warnings
from collections.abc import Iterator, Mapping

from . import library, names, readers, trainers
from .files import Disk
from .functions import Function
from .graph import Node
from .process import Process
from .program import Body, Program, Site
from .scopes import Modules, Scope, stem_of
from .statements import Statements, read_function
from .things import Foreign, Opaque, Reporter, Thing, Value

_SHOWING = re.compile(names.SHOWING.pattern.encode())


class Unreadable(Exception):
    """The argument is the file's name."""


def _copies_of(node: Node) -> Iterator[Node]:
    """Itself first."""
    nodes, seen = [node], {node}
    for each in nodes:
        yield each
        nodes += [copy for copy in each.copies if copy not in seen]
        seen.update(each.copies)


class Reading:
    def __init__(
        self, sources: Mapping[str, bytes], process: Process, root: str, trainer: str | None
    ) -> None:
        program = self.program = Program(root, trainer, process)
        program.value, program.opaque, program.lent = (
            Value(program),
            Opaque(program),
            Thing(program),
        )
        program.has_own_texts = any(map(_SHOWING.search, sources.values()))
        program.foreign, program.reporter = Foreign(program), Reporter(program)
        program.value.is_generic = program.opaque.is_generic = True
        program.tasks.spill = self._spill
        program.named = functools.partial(library.named, program)
        for node in (program.told, program.directory):
            node.add(program.value)
        program.records = readers.records(program)
        program.anything.add(program.opaque)
        self.modules = Modules(program, sources, root)
        program.read_body = functools.partial(read_function, self.modules)
        self.process, self.frames = process, process.frames
        self.functions: list[Function | None] = [None] * len(self.frames)  # those of the frames
        program.entered = {frame.identity for frame in self.frames if frame.is_entered}
        self.disk = Disk(program)
        self.scopes: dict[str, Scope] = {}
        self.bodies: dict[str, Body] = {}
        self.trees: list[ast.Module] = []
        self._settled = 0
        self._spilled: set[Thing] = set()
        self._unlent: list[Thing] = []
        if trainer:
            trainers.prepare(program)
        for file, source in sources.items():
            self._read_module(file, source)
            program.check_size()

    def scope_at(self, depth: int) -> Scope:
        function = self.functions[depth]
        return function.scope if function else self.scopes[self.frames[depth].file]

    def _read_module(self, file: str, source: bytes) -> None:
        program = self.program
        try:
            with warnings.catch_warnings(action="ignore"):
                tree = ast.parse(source, file)
        except (SyntaxError, ValueError) as error:
            raise Unreadable(os.path.relpath(file, program.root)) from error
        self.trees.append(tree)
        scope = self.scopes[file] = Scope(program, tree, None, self.modules.at(stem_of(file)))
        self._unlent += [scope.holder] if scope.holder else []
        scope.survey(tree.body)
        body = self.bodies[file] = Body(program)
        start = self._start = Site(program, file, 1, body, program.node(), body.raises)
        Statements(self.modules, scope, start, None).block(tree.body)

    def _spill(self, node: Node, thing: Thing) -> None:
        """A node that may hold a great many things makes the work grow as their square.

        So each further thing is taken to be handed to a package, from which it may come back there.
        """
        node.add(self.program.opaque)
        if thing not in self._spilled:
            self._spilled.add(thing)
            places = (site for each in _copies_of(node) for _, _, site in each.edges)
            next(places, self._start).escape(self.program.node(thing))

    def finish(self) -> None:
        """Completes the graph. It may be called again once more has been added."""
        self.program.solve()
        self._enter()
        while self._settle() or self._wake_the_rest() or self.disk.link():
            self.program.solve()

    def _enter(self) -> None:
        """A function on the stack was called, whether or not the source shows by what."""
        for depth, frame in enumerate(self.frames):
            found = (each for each in self.program.functions if each.identity == frame.identity)
            function = self.functions[depth] = next(found, None)
            if function and not function.is_awake:
                if function.owner and function.kind != "staticmethod":
                    function.owner.escape(function.site)
                else:
                    function.escape(function.site)
                self.program.solve()
        if self.frames and self.functions[0]:  # by a caller that may do anything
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
