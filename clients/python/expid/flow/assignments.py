"""The base of the readers of expressions and statements.

It knows the place that is being read and the conditions around it, and it assigns values to names.
"""

from __future__ import annotations

import ast
import contextlib
from collections.abc import Iterator
from dataclasses import replace

from .boxes import Box, Source, constant_key
from .classes import Class
from .functions import Definition, Function
from .graph import Node, Step
from .program import Call, Loop, Site
from .scopes import Modules, Scope, bound_names
from .things import (
    ANY,
    Thing,
    elements,
    invoke_method,
    shape,
    store,
)


class NotUnderstood(Exception):
    """Syntax for which there is no rule. The argument is its site."""


class Assignments:
    def __init__(self, modules: Modules, scope: Scope, site: Site, function: Function | None):
        self.modules, self.scope, self.site, self.function = modules, scope, site, function
        self.program = site.program
        # The variables of a loop or a `with`, kept apart from others that reuse their names.
        self.temporaries: dict[str, Node] = {}
        # The conditions around this place, each with its statement if it has one.
        self.conditions: list[tuple[Node, ast.stmt | None]] = []

    def evaluate(self, tree: ast.expr | None) -> Node:
        if tree is None:
            return self.program.node()
        if tree.lineno != self.site.line:
            self.site = self.site.at(tree.lineno)
        rule = getattr(self, f"on_{type(tree).__name__}", None)
        if rule is None:
            raise NotUnderstood(self.site)
        node: Node = rule(tree)
        return node

    @contextlib.contextmanager
    def under(self, condition: Node, tree: ast.stmt | None = None) -> Iterator[None]:
        """What is read inside happens only as `condition` decides."""
        outer = self.site
        self.site = replace(outer, guard=outer.derive(Step.CONTROL, outer.guard, condition))
        self.conditions.append((condition, tree))
        yield
        self.conditions.pop()
        self.site = outer

    def truth(self, tree: ast.expr) -> Node:
        return shape(self.evaluate(tree), self.site)

    def assign(self, target: ast.expr, value: Node) -> None:
        if isinstance(target, ast.Name):
            self.bind(target.id, value)
        elif isinstance(target, ast.Attribute):
            store(self.evaluate(target.value), target.attr, self.program.node(), value, self.site)
        elif isinstance(target, ast.Subscript):
            base, index = self.evaluate(target.value), self.evaluate(target.slice)
            store(base, constant_key(index), index, value, self.site)
        elif isinstance(target, (ast.Tuple, ast.List)):
            self._unpack(target.elts, value)

    def _unpack(self, targets: list[ast.expr], value: Node) -> None:
        is_counted = True
        for index, target in enumerate(targets):
            if isinstance(target, ast.Starred):
                is_counted = False
                self.assign(target.value, self._list_of(elements(value, self.site)))
            else:
                self.assign(target, self._element(value, index if is_counted else None))

    def _element(self, value: Node, index: int | None) -> Node:
        out, site = self.program.node(), self.site
        value.affect(out, Step.PART, site)

        def take(thing: Thing) -> None:
            if isinstance(thing, Source) or (isinstance(thing, Box) and not thing.is_mapping):
                thing.read(index, out)
            else:
                thing.iterate(out, site, None)

        value.watch(take)
        return out

    def _list_of(self, element: Node) -> Node:
        box = Box(self.program)
        element.copy_to(box.field(ANY))
        return self.program.node(box)

    def bind(self, name: str, value: Node) -> None:
        owner = self.scope.owner(name)
        variable = owner.variable(name)
        value.copy_to(variable)
        owner.bindings[name] += 1
        if name in self.temporaries:
            value.copy_to(self.temporaries[name])
        if owner is not self.scope:
            self.site.control(variable)
        # A variable that lives only under a condition cannot carry that condition outside.
        is_private = not owner.holder or (bool(self.site.loops) and not owner.parent)
        for condition, tree in self.conditions:
            if not (
                is_private and tree and owner is self.scope and owner.is_only_within(name, tree)
            ):
                condition.affect(variable, Step.CONTROL, self.site)
                self.program.choices.append((condition, variable))

    @contextlib.contextmanager
    def temporarily(self, target: ast.expr, value: Node, body: list[ast.stmt]) -> Iterator[None]:
        """Assigns the target of a loop or a `with`. In `body`, its names mean that value alone."""
        outer = self.temporaries
        rebound = set(bound_names(body)) | self.scope.shared
        fresh = {name: self.program.node() for name in bound_names([target]) if name not in rebound}
        self._add_temporaries(fresh)
        self.assign(target, value)
        yield
        self.temporaries = outer

    def iterate(self, tree: ast.expr, loop: Loop) -> tuple[Node, Node | None]:
        """The elements and, if they are a mapping's items, that mapping."""
        match tree:
            case ast.Call(ast.Attribute(value, "items"), [], []):
                mapping, items = self.evaluate(value), self.program.node()
                invoke_method(mapping, "items", Call(self.site, items))
                return elements(items, self.site, loop), mapping
        iterated = self.evaluate(tree)
        self.program.iterated.setdefault(loop.tree, []).append(iterated)
        return elements(iterated, self.site, loop), None

    def note_pair(self, target: ast.expr, mapping: Node | None) -> None:
        match target:
            case ast.Tuple([ast.Name(key), ast.Name(value)]) if mapping:
                if key in self.temporaries and value in self.temporaries:
                    self.program.pairs[self.temporaries[key], self.temporaries[value]] = mapping

    def define(self, tree: Definition) -> Function:
        holder = self.scope.holder
        outer = self.function.owner if self.function else None
        owner = holder if isinstance(holder, Class) else outer
        scope = Scope(self.program, tree, self.scope)
        function = Function(tree, self.site.at(tree.lineno), scope, owner)
        arguments = tree.args
        optional = function.positional[len(function.positional) - len(arguments.defaults) :]
        named = [each.arg for each in arguments.kwonlyargs]
        defaults = [*arguments.defaults, *arguments.kw_defaults]
        for name, default in zip([*optional, *named], defaults, strict=True):
            self.evaluate(default).copy_to(scope.variable(name))
        return function

    def _bind_privately(self, target: ast.expr, element: Node) -> None:
        outer, self.scope = self.scope, Scope(self.program, target, self.scope)
        self.scope.names = set(bound_names([target]))
        fresh = {name: self.scope.variable(name) for name in self.scope.names}
        self.temporaries = self.temporaries | fresh
        self.assign(target, element)
        self.scope = outer
        self._add_temporaries(fresh)

    def _add_temporaries(self, fresh: dict[str, Node]) -> None:
        self.temporaries = self.temporaries | fresh
        for name, node in fresh.items():
            self.program.temporaries.setdefault((self.scope, name), []).append(node)
