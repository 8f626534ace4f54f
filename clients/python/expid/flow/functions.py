"""The program's own functions, and how a call's arguments reach their parameters.

A function's body is read only once something may call it: the program, or a package that it was
handed to.
"""

from __future__ import annotations

import ast
import dataclasses
from typing import TYPE_CHECKING

from . import names
from .boxes import Box, root
from .graph import Node, Step
from .program import Body, Call, Loop, Program, Sink, Site
from .summary import COMMAND_LINE
from .things import ANY, Key, Thing, attribute, call_outside, elements, merge

if TYPE_CHECKING:
    from .classes import Class
    from .scopes import Scope

Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda


class Yielded(Box):
    """A generator, or the context manager that is made of one. It runs when asked for more."""

    def __init__(self, program: Program, guard: Node) -> None:
        super().__init__(program)
        self.guard = guard

    def enter(self, out: Node, site: Site) -> None:
        site.control(self.guard)
        self.read(None, out)

    def iterate(self, out: Node, site: Site, loop: Loop | None) -> None:
        site.control(self.guard)
        super().iterate(out, site, loop)

    def operate(self, other: Node, out: Node, site: Site, in_place: bool) -> None:
        site.control(self.guard)
        super().operate(other, out, site, in_place)

    def method(self, name: str, receiver: Node, call: Call) -> None:
        self.read(None, call.result)
        call_outside(call)


class Function(Thing):
    def __init__(self, tree: Definition, site: Site, scope: Scope, owner: Class | None) -> None:
        super().__init__(site.program)
        self.tree, self.site, self.scope, self.owner = tree, site, scope, owner
        self.name = getattr(tree, "name", "<lambda>")
        self.kind = "method"  # or staticmethod, classmethod or property
        self.body = Body(self.program)
        self.result = self.program.node()
        self.yielded = Yielded(self.program, self.body.entry)
        self.captured: dict[str, Node] = {}  # the variables of the loops around a lambda
        self.is_awake = False
        first = [*getattr(tree, "decorator_list", []), tree][0]
        self.identity = (site.file, first.lineno, self.name)  # as its frames give it
        arguments = tree.args
        self.positional = [each.arg for each in (*arguments.posonlyargs, *arguments.args)]
        self.parameters = [*self.positional, *(each.arg for each in arguments.kwonlyargs)]
        starred = [each.arg for each in (arguments.vararg, arguments.kwarg) if each]
        self.all_parameters = [*self.parameters, *starred]
        self.further, self.further_named = Box(self.program), Box(self.program, is_mapping=True)
        if arguments.vararg:
            scope.variable(arguments.vararg.arg).add(self.further)
        if arguments.kwarg:
            scope.variable(arguments.kwarg.arg).add(self.further_named)
        self.program.functions.append(self)

    def wake(self) -> None:
        if not self.is_awake:
            self.is_awake = True
            self.program.tasks.append((self.program.read_body, self))

    def call(self, call: Call) -> None:
        self.wake()
        self.body.callers.append(call)
        self.body.is_called_from_outside |= call.site.body.is_package
        call.site.control(self.body.entry)
        self.body.raises.affect(call.site.raises, Step.CONTROL, call.site)
        self.result.copy_to(call.result)
        self._pass_positional(call)
        for name, node in call.keywords.items():
            is_named = name in self.parameters
            node.copy_to(self.scope.variable(name) if is_named else self.further_named.field(name))
        for mapping in call.mappings:
            for name in self.parameters[len(call.positional) :]:
                if name not in call.keywords:
                    attribute(mapping, name, call.site).copy_to(self.scope.variable(name))
            merge(self.further_named, mapping, call.site, without=self.parameters)

    def _pass_positional(self, call: Call) -> None:
        for index, node in enumerate(call.positional):
            if index < len(self.positional):
                node.copy_to(self.scope.variable(self.positional[index]))
            else:
                node.copy_to(self.further.field(index - len(self.positional)))
        if call.starred:
            for index, name in enumerate(self.positional[len(call.positional) :]):
                attribute(call.starred, index, call.site).copy_to(self.scope.variable(name))
            if self.tree.args.vararg:
                elements(call.starred, call.site).copy_to(self.further.field(ANY))

    def attribute(self, key: Key | None, out: Node, site: Site) -> None:
        self.read(key, out)
        if key in ("__name__", "__qualname__", "__doc__"):
            out.add(self.program.value)
        elif key in ("setter", "deleter"):
            out.add(self.program.named("property"))
        elif key is None or str(key).startswith("__"):  # such as its defaults or its closure
            self.program.anything.copy_to(out)

    def operate(self, other: Node, out: Node, site: Site, in_place: bool) -> None:
        """It was given to a pure function such as `sorted`, which calls it."""
        _call_back(self, out, site)

    def on_escape(self, site: Site) -> None:
        self.call_from_outside([])

    def reveal(self, site: Site) -> None:
        self.program.once(lambda: site.reveal(self.result), self, "revealed")

    def call_from_outside(self, bound: list[str]) -> None:
        """A package may call it, with anything for all but the `bound` parameters."""
        if self.body.is_called_from_outside:
            return
        self.body.is_called_from_outside = True
        self.wake()
        given = [name for name in self.all_parameters if name not in bound]
        if self.identity in self.program.entered:  # as by click or Hydra
            for name in given:
                self.scope.variable(name).add(root(self.program, COMMAND_LINE, self.name, name))
            return
        known = self._take_from_trainer(given) if self.program.trainer else []
        for name in given:
            if name not in known:
                self.scope.variable(name).add(self.program.opaque)
        if self.name in ("__repr__", "__str__"):
            self.result.copy_to(self.field("<text>"))  # which its class, and so its instances, hold
        else:
            is_saved = self.name in ("state_dict", "__getstate__")
            self.site.escape(self.result, Sink.SAVE if is_saved else Sink.USE)

    def _take_from_trainer(self, given: list[str]) -> list[str]:
        """Gives the parameters that can only be the trainer or its module."""
        lent, is_hook = self.program.lent, self.name.startswith("on_")
        given = [name for name in given if name in self.parameters]
        known = [name for name in given if name in ("trainer", "pl_module")]
        if "pl_module" in known:
            self.scope.variable("pl_module").add(self.program.reporter)
        if is_hook:
            lent.field("trainer").copy_to(self.further.field(ANY))
        for index, name in enumerate(given):
            is_early = name in self.positional and index < (
                2 if self.program.trainer == "transformers" else 1
            )
            if name in names.BUDGET_MEMBERS or self.name == "create_scheduler" and not index:
                self.program.told.copy_to(self.scope.variable(name))
            elif name in names.LOGGED_MEMBERS:
                lent.field(name).copy_to(self.scope.variable(name))
            elif name in names.BUDGET_HOLDERS or (
                is_hook and is_early and name not in names.HOOK_DATA
            ):
                lent.field("trainer").copy_to(self.scope.variable(name))
        return known


def _call_back(function: Thing, out: Node, site: Site) -> None:
    def call() -> None:
        arguments = site.program.node(_Everything(site.program, out))
        site.program.tasks.append((function.call, Call(site, out, starred=arguments)))

    site.program.once(call, function, out)


class _Everything(Thing):
    """The arguments with which a pure function calls another: anything that its result has."""

    def __init__(self, program: Program, result: Node) -> None:
        super().__init__(program)
        self.result = result

    def attribute(self, key: Key | None, out: Node, site: Site) -> None:
        out.add(self.program.opaque)
        site.derive(Step.COMPUTE, self.result).copy_to(out)

    def iterate(self, out: Node, site: Site, loop: Loop | None) -> None:
        self.attribute(None, out, site)


class Partial(Thing):
    """A callable with some of its arguments: a bound method, or what `functools.partial` gives."""

    def __init__(self, callee: Node, given: Call, is_method: bool = False) -> None:
        super().__init__(given.site.program)
        self.callee, self.given, self.is_method = callee, given, is_method
        self._calls: set[Node] = set()

    def attribute(self, key: Key | None, out: Node, site: Site) -> None:
        out.add(self.program.value)
        if key != "__name__":
            for node in self.given.arguments():
                node.affect(out, Step.COMPUTE, site)
                node.copy_to(out)

    def call(self, call: Call) -> None:
        if call.result in self._calls and not self.is_method:  # `f = partial(f, x)` holds itself
            return
        self._calls.add(call.result)
        given = self.given
        whole = dataclasses.replace(
            call,
            positional=[*given.positional, *call.positional],
            keywords=given.keywords | call.keywords,
            mappings=[*given.mappings, *call.mappings],
        )
        call.site.sink(self.callee, Sink.ITSELF)
        self.callee.watch(lambda thing: thing.call(whole))

    def operate(self, other: Node, out: Node, site: Site, in_place: bool) -> None:
        _call_back(self, out, site)

    def reveal(self, site: Site) -> None:
        self.program.once(lambda: site.reveal(self.callee), self, "revealed")

    def on_escape(self, site: Site) -> None:
        def call(thing: Thing) -> None:
            if isinstance(thing, Function):
                given = self.given
                thing.call_from_outside(
                    [*thing.positional[: len(given.positional)], *given.keywords]
                )

        self.callee.watch(call)
        outside = Body(self.program)
        outside.is_called_from_outside = True
        start = Site(self.program, site.file, site.line, outside, outside.entry, outside.raises)
        self.call(Call(start, self.program.node()))
