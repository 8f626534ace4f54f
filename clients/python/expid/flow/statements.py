"""Turns statements into nodes and edges, and notes what may end each loop."""

from __future__ import annotations

import ast
import contextlib
from collections.abc import Callable
from dataclasses import replace

from . import names
from .assignments import NotUnderstood
from .classes import Class
from .expressions import Expressions
from .functions import Function
from .graph import Node, Step
from .program import Bound, Call, Loop, Site
from .scopes import Module, Modules, Scope, bound_names
from .things import Thing, attribute, invoke, invoke_method

_BELOW, _ABOVE = (ast.Lt, ast.LtE), (ast.Gt, ast.GtE)


def read_function(modules: Modules, function: Function) -> None:
    tree, body, scope = function.tree, function.body, function.scope
    start = Site(
        modules.program, function.site.file, tree.lineno, body, modules.program.node(), body.raises
    )
    reader = Statements(modules, scope, start, function)
    if isinstance(tree, ast.Lambda):
        scope.survey([tree.body], function.all_parameters)
        for name in function.captured.keys() - scope.names:
            late = scope.owner(name).variable(name)
            reader.temporaries[name] = modules.program.union(function.captured[name], late)
        reader.evaluate(tree.body).copy_to(function.result)
    else:
        scope.survey(tree.body, function.all_parameters)
        reader.block(tree.body)


class Statements(Expressions):
    def block(self, trees: list[ast.stmt]) -> None:
        for tree in trees:
            self.site = self.site.at(tree.lineno)
            rule = getattr(self, f"do_{type(tree).__name__.removeprefix('Async')}", None)
            if rule is None:
                raise NotUnderstood(self.site)
            rule(tree)

    def do_Pass(self, tree: ast.stmt) -> None:
        pass

    do_TypeAlias = do_Pass

    def do_Expr(self, tree: ast.Expr) -> None:
        if not isinstance(tree.value, ast.Constant):
            self.evaluate(tree.value)

    def do_Global(self, tree: ast.Global | ast.Nonlocal) -> None:
        self.scope.declared.update(dict.fromkeys(tree.names, type(tree)))

    do_Nonlocal = do_Global

    def do_Assign(self, tree: ast.Assign) -> None:
        value = self.evaluate(tree.value)
        for target in tree.targets:
            self.assign(target, value)

    def do_AnnAssign(self, tree: ast.AnnAssign) -> None:
        if tree.value:
            self.assign(tree.target, self.evaluate(tree.value))

    def do_AugAssign(self, tree: ast.AugAssign) -> None:
        old, change = self.evaluate(tree.target), self.evaluate(tree.value)
        self.assign(tree.target, self.operate(old, tree.op, change, in_place=True))

    def do_Delete(self, tree: ast.Delete) -> None:
        for target in tree.targets:
            if isinstance(target, ast.Subscript):
                base, index = self.evaluate(target.value), self.evaluate(target.slice)
                invoke_method(base, "pop", Call(self.site, self.program.node(), [index]))
            else:
                self.assign(target, self.program.node())

    def do_Import(self, tree: ast.Import) -> None:
        for alias in tree.names:
            name = alias.name if alias.asname else alias.name.partition(".")[0]
            found = self.modules.find(name, self.site.file)
            self.bind(alias.asname or name, self.program.node(*found))
            self._run_on_import(self.modules.find(alias.name, self.site.file))

    def do_ImportFrom(self, tree: ast.ImportFrom) -> None:
        found = self.modules.find(tree.module or "", self.site.file, tree.level)
        self._run_on_import(found)
        for alias in tree.names:
            if alias.name != "*":
                member = attribute(self.program.node(*found), alias.name, self.site)
                self.bind(alias.asname or alias.name, member)
                continue
            for module in found:
                assert self.scope.holder
                if isinstance(module, Module):
                    self.scope.holder.merge(module, self.site)
                else:
                    self._import_all(module)

    def _import_all(self, package: Thing) -> None:
        used = {each.id for each in ast.walk(self.scope.tree) if isinstance(each, ast.Name)}
        for name in sorted(used - self.scope.names - names.BUILT_IN):
            package.attribute(name, self.scope.variable(name), self.site)

    def _run_on_import(self, found: list[Thing]) -> None:
        if any(isinstance(module, Module) for module in found):
            self.site.act()

    def do_FunctionDef(self, tree: ast.FunctionDef) -> None:
        self.bind(tree.name, self._decorated(self.define(tree), tree.decorator_list))

    def _decorated(self, thing: Thing, decorators: list[ast.expr]) -> Node:
        node = self.program.node(thing)
        for decorator in reversed(decorators):
            spelled = ast.unparse(decorator).rpartition(".")[2]
            if isinstance(thing, Function) and spelled in names.KINDS_OF_METHOD:
                thing.kind = names.KINDS_OF_METHOD[spelled]
                continue
            call = Call(self.site, self.program.node(), [node])
            invoke(self.evaluate(decorator), call)
            # What a package makes of a function is taken to call it, with the same arguments.
            call.result.watch(self._keeper(node, call.result))
            node = call.result
        return node

    def _keeper(self, inner: Node, outer: Node) -> Callable[[Thing], object]:
        return lambda thing: inner.copy_to(outer) if thing is self.program.opaque else None

    def do_ClassDef(self, tree: ast.ClassDef) -> None:
        bases = self.program.union(*map(self.evaluate, tree.bases))
        kind = Class(tree, bases, self.site, set(bound_names(tree.body)))
        scope = Scope(self.program, tree, self.scope, kind)
        scope.names = kind.defined
        Statements(self.modules, scope, self.site, self.function).block(tree.body)
        for keyword in tree.keywords:  # a metaclass may do anything with the class
            self.site.escape(self.evaluate(keyword.value))
            kind.escape(self.site)
        self.program.classes.append(kind)
        self.bind(tree.name, self._decorated(kind, tree.decorator_list))

    def do_Return(self, tree: ast.Return) -> None:
        assert self.function
        self.evaluate(tree.value).copy_to(self.function.result)
        for target in (self.function.result, self.function.body.entry):
            self.site.guard.affect(target, Step.CONTROL, self.site)

    def do_Break(self, tree: ast.Break | ast.Continue) -> None:
        self.site.guard.affect(self.site.loops[-1].guard, Step.CONTROL, self.site)

    do_Continue = do_Break

    def do_Raise(self, tree: ast.Raise) -> None:
        self.site.control(self.site.raises)
        for each in (tree.exc, tree.cause):
            self.evaluate(each).affect(self.site.raises, Step.COMPUTE, self.site)

    def do_Assert(self, tree: ast.Assert) -> None:
        self.truth(tree.test).affect(self.site.raises, Step.CONTROL, self.site)
        self.site.control(self.site.raises)
        self.evaluate(tree.msg)

    def do_Try(self, tree: ast.Try) -> None:
        is_caught = any(map(_goes_on, tree.handlers))
        with self._catching(tree) if is_caught else contextlib.nullcontext():
            self.block(tree.body)
            for handler in tree.handlers:
                self.evaluate(handler.type)
                if handler.name:
                    self.bind(handler.name, self.program.node(self.program.opaque))
                self.block(handler.body)
            self.block(tree.orelse)
        self.block(tree.finalbody)

    do_TryStar = do_Try

    def _catching(self, tree: ast.stmt) -> contextlib.ExitStack:
        """Whatever decides that an exception is raised then steers the program."""
        stack, raised = contextlib.ExitStack(), self.program.node()
        raised.affect(self.site.raises, Step.CONTROL, self.site)
        self.program.catches[raised] = tree, self.site
        stack.enter_context(self.under(raised, tree))
        self.site = replace(self.site, raises=raised)
        return stack

    def do_With(self, tree: ast.With) -> None:
        with contextlib.ExitStack() as stack:
            for item in tree.items:
                entered = self._entered(self.evaluate(item.context_expr))
                if item.optional_vars:
                    stack.enter_context(self.temporarily(item.optional_vars, entered, tree.body))
                if "suppress" in ast.unparse(item.context_expr):
                    stack.enter_context(self._catching(tree))
            self.block(tree.body)

    def _entered(self, manager: Node) -> Node:
        out, site = self.program.node(), self.site
        manager.affect(out, Step.SAME, site)
        manager.watch(lambda thing: thing.enter(out, site))
        return out

    def do_If(self, tree: ast.If) -> None:
        last = tree.body[-1]
        returns = isinstance(last, ast.Return)
        if self.site.loops and not tree.orelse and (isinstance(last, ast.Break) or returns):
            self._exit(tree)
            return
        condition = self.truth(tree.test)
        for branch in (tree.body, tree.orelse):
            with self.under(condition, tree):
                self.block(branch)

    def _exit(self, tree: ast.If) -> None:
        """`if step >= steps: break` bounds the loop. What else it does is under the condition."""
        loop = self.site.loops[-1]
        limits, others = self._limits(tree.test, loop, tree)
        with self.under(others, tree):
            with self.under(limits, tree):
                self.block(tree.body[:-1])
            self.block(tree.body[-1:])

    def _limits(self, test: ast.expr, loop: Loop, exit: ast.If | None) -> tuple[Node, Node]:
        """Notes the bounds in a loop's condition. Gives them, and the rest of the condition."""
        limits, others = self.program.node(), self.program.node()
        joiner = ast.Or if exit else ast.And
        is_joined = isinstance(test, ast.BoolOp) and isinstance(test.op, joiner)
        for part in test.values if isinstance(test, ast.BoolOp) and is_joined else [test]:
            sides = _counter_and_limit(part, is_exit=bool(exit))
            if not sides:
                self.truth(part).affect(others, Step.CONTROL, self.site)
                continue
            counter, limit = map(self.evaluate, sides)
            counter.affect(others, Step.COMPUTE, self.site)
            limit.affect(limits, Step.COMPUTE, self.site)
            self.program.bounds.append(Bound(limit, self.site, loop, ast.unparse(sides[0]), exit))
        return limits, others

    def do_While(self, tree: ast.While) -> None:
        loop = Loop(self.site, tree, self.program.node())
        with self.under(loop.guard, tree):
            self.site = replace(self.site, loops=(*self.site.loops, loop))
            self._limits(tree.test, loop, None)[1].affect(loop.guard, Step.CONTROL, self.site)
            self.block(tree.body)
        with self.under(loop.guard, tree):
            self.block(tree.orelse)

    def do_For(self, tree: ast.For) -> None:
        loop = Loop(self.site, tree, self.program.node())
        element, mapping = self.iterate(tree.iter, loop)
        with self.under(loop.guard, tree), self.temporarily(tree.target, element, tree.body):
            self.note_pair(tree.target, mapping)
            self.site = replace(self.site, loops=(*self.site.loops, loop))
            self.block(tree.body)
        with self.under(loop.guard, tree):
            self.block(tree.orelse)

    def do_Match(self, tree: ast.Match) -> None:
        subject = self.evaluate(tree.subject)
        condition = self.site.derive(Step.COMPUTE, subject)
        with self.under(condition, tree):
            for case in tree.cases:
                for each in ast.walk(case.pattern):
                    if isinstance(each, ast.MatchValue):
                        self.evaluate(each.value).affect(condition, Step.COMPUTE, self.site)
                for name in bound_names([case.pattern]):
                    self.site.escape(subject)
                    self.bind(name, self.program.node(self.program.opaque))
                if case.guard:
                    self.truth(case.guard).affect(condition, Step.CONTROL, self.site)
                self.block(case.body)


def _goes_on(handler: ast.ExceptHandler) -> bool:
    """Whether the program may go on after an exception that it raised itself."""
    last = ast.unparse(handler.body[-1])
    is_signal = handler.type is not None and ast.unparse(handler.type) == "KeyboardInterrupt"
    is_fatal = last.startswith(("raise", "sys.exit(")) and ".record(" not in ast.unparse(handler)
    return not (is_signal or is_fatal)


def _counter_and_limit(test: ast.expr, is_exit: bool) -> tuple[ast.expr, ast.expr] | None:
    match test:
        case ast.Compare(left, [op], [right]):
            if isinstance(op, (*_ABOVE, ast.Eq) if is_exit else (*_BELOW, ast.NotEq)):
                return left, right
            if isinstance(op, _BELOW if is_exit else _ABOVE):
                return right, left
    return None
