"""Turns expressions into nodes and edges."""

from __future__ import annotations

import ast
import builtins
import contextlib
from dataclasses import replace

from .assignments import Assignments
from .boxes import Box, Source, constant_key, sequence, view_of
from .classes import Super
from .functions import Yielded
from .graph import Node, Step
from .program import Call, Loop
from .scopes import Module
from .things import (
    ANY,
    SHAPE,
    Thing,
    attribute,
    elements,
    invoke,
    invoke_method,
    merge,
    shape,
    show,
)

Comprehension = ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp


def _counts_steps(tree: ast.expr) -> bool:
    """Whether it reads as the number of steps in an epoch."""
    match tree:
        case ast.Call(ast.Name("len")):
            return True
        case ast.Name(name) | ast.Attribute(_, name):
            return name.lower().endswith("per_epoch")
    return False


class Expressions(Assignments):
    def on_Constant(self, tree: ast.Constant) -> Node:
        node = self.program.node() if tree.value is None else self.program.node(self.program.value)
        node.literal = tree.value
        self.program.literals.append(node)
        return node

    def on_Name(self, tree: ast.Name) -> Node:
        name = tree.id
        if name in self.temporaries:
            return self.temporaries[name]
        owner = self.scope.owner(name)
        if owner is not self.scope:
            owner.read_by_functions.add(name)
        if owner.parent and owner.holder:  # a class's body may still mean the one outside
            return self.program.union(owner.variable(name), owner.parent.owner(name).variable(name))
        if owner.parent or name in owner.names or name in owner.shared:
            return owner.variable(name)
        if name.startswith("__") and name != "__import__":
            return self.program.node(self.program.value)
        node = self.program.union(owner.variable(name))
        if hasattr(builtins, name):
            node.add(self.program.named(name))
        return node

    def on_Attribute(self, tree: ast.Attribute) -> Node:
        if tree.attr == "__subclasses__":
            self.program.loads_by_name = True
        return attribute(self.evaluate(tree.value), tree.attr, self.site)

    def on_Subscript(self, tree: ast.Subscript) -> Node:
        base, index, out = self.evaluate(tree.value), self.evaluate(tree.slice), self.program.node()
        site, key = self.site, constant_key(index)
        base.affect(out, Step.PART, site)
        if key is None:
            index.affect(out, Step.COMPUTE, site)
            index.affect(site.raises, Step.COMPUTE, site)
            self.program.lookups.append((index, out))
        if isinstance(tree.slice, ast.Slice):
            self._slice(base, tree.slice, index, out)
        else:
            base.watch(lambda thing: thing.item(key, index, out, site))
        return out

    def _slice(self, base: Node, tree: ast.Slice, index: Node, out: Node) -> None:
        site, part = self.site, Box(self.program)
        start = getattr(tree.lower, "value", None) if tree.lower else 0

        def take(thing: Thing) -> None:
            if not isinstance(thing, Box):
                thing.item(None, index, out, site)
                return
            out.add(part)
            thing.field(SHAPE).copy_to(part.field(SHAPE))
            is_argv = isinstance(thing, Source) and thing.reader == "argv" and not thing.path
            if is_argv and type(start) is int and not tree.step:
                for position in range(start or 0, self.program.process.argument_count()):
                    thing.read(position, part.field(position - (start or 0)))
            else:
                thing.read(None, part.field(ANY))

        base.watch(take)

    def on_Slice(self, tree: ast.Slice) -> Node:
        parts = [self.evaluate(each) for each in (tree.lower, tree.upper, tree.step)]
        return self.site.derive(Step.COMPUTE, *parts)

    def on_Tuple(self, tree: ast.Tuple | ast.List) -> Node:
        return self.program.node(self._sequence(tree.elts))

    on_List = on_Tuple

    def on_Set(self, tree: ast.Set) -> Node:
        return self._list_of(elements(self.program.node(self._sequence(tree.elts)), self.site))

    def _sequence(self, trees: list[ast.expr]) -> Box:
        box, is_counted = sequence(self.program, []), True
        for index, tree in enumerate(trees):
            is_counted = is_counted and not isinstance(tree, ast.Starred)
            self.evaluate(tree).copy_to(box.field(index if is_counted else ANY))
        return box

    def on_Starred(self, tree: ast.Starred) -> Node:
        return elements(self.evaluate(tree.value), self.site)

    def on_Dict(self, tree: ast.Dict) -> Node:
        box = Box(self.program, is_mapping=True)
        for key, value in zip(tree.keys, tree.values, strict=True):
            if key is None:
                merge(box, self.evaluate(value), self.site)
            else:
                self._put(box, self.evaluate(key), self.evaluate(value))
        return self.program.node(box)

    def _put(self, box: Box, index: Node, value: Node) -> None:
        key = constant_key(index)
        if key == "monitor":
            self.program.monitors.append(value)
        if mapping := self.program.pairs.get((index, value)):
            merge(box, mapping, self.site)
            return
        value.copy_to(box.field(ANY if key is None else key))
        if key is None:
            index.copy_to(box.field(SHAPE))
            index.affect(box.field(ANY), Step.CONTROL, self.site)

    def on_ListComp(self, tree: Comprehension) -> Node:
        box, outer = Box(self.program, isinstance(tree, ast.DictComp)), self.temporaries
        with contextlib.ExitStack() as stack:
            if isinstance(tree, ast.GeneratorExp):
                box = Yielded(self.program, self.program.node())
                stack.enter_context(self.under(box.guard))
            for each in tree.generators:
                guard = self.program.node()
                loop = Loop(self.site, tree, guard)
                element, mapping = self.iterate(each.iter, loop)
                self._bind_privately(each.target, element)
                self.note_pair(each.target, mapping)
                stack.enter_context(self.under(guard))
                self.site = replace(self.site, loops=(*self.site.loops, loop))
                for condition in [guard, *map(self.truth, each.ifs)]:
                    stack.enter_context(self.under(condition))
                    condition.affect(box.field(SHAPE), Step.CONTROL, self.site)
                    condition.affect(box.field(ANY), Step.CONTROL, self.site)
            if isinstance(tree, ast.DictComp):
                self._put(box, self.evaluate(tree.key), self.evaluate(tree.value))
            else:
                self.evaluate(tree.elt).copy_to(box.field(ANY))
        self.temporaries = outer
        return self.program.node(box)

    on_SetComp = on_DictComp = on_GeneratorExp = on_ListComp

    def on_JoinedStr(self, tree: ast.JoinedStr) -> Node:
        parts = [self.evaluate(each) for each in tree.values]
        return self.site.derive(Step.TEXT, *parts)

    def on_FormattedValue(self, tree: ast.FormattedValue) -> Node:
        parts = [self.evaluate(tree.value), self.evaluate(tree.format_spec)]
        show(self.site, parts[0])
        return self.site.derive(Step.TEXT, *parts)

    def on_BinOp(self, tree: ast.BinOp) -> Node:
        left, right = self.evaluate(tree.left), self.evaluate(tree.right)
        keeps_bound = isinstance(tree.op, ast.Mult) and any(
            map(_counts_steps, (tree.left, tree.right))
        )
        return self.operate(left, tree.op, right, keeps_bound=keeps_bound)

    def operate(
        self,
        left: Node,
        op: ast.operator,
        right: Node,
        in_place: bool = False,
        keeps_bound: bool = False,
    ) -> Node:
        site, steps = self.site, (Step.COMPUTE, Step.COMPUTE)
        if isinstance(op, ast.BitOr) and not in_place:
            return self._either(left, right)
        if keeps_bound or (isinstance(op, ast.Add) and 1 in (left.literal, right.literal)):
            steps = (Step.SHIFT, Step.SHIFT)
        elif isinstance(op, ast.Sub) and right.literal == 1:
            steps = (Step.SHIFT, Step.COMPUTE)
        elif isinstance(op, (ast.Add, ast.Div)):
            steps = (Step.JOIN, Step.JOIN)
        elif isinstance(op, ast.Mod) and isinstance(left.literal, str):
            steps = (Step.TEXT, Step.TEXT)
        out = site.derive(steps[0], left)
        right.affect(out, steps[1], site)
        if isinstance(op, (ast.Div, ast.FloorDiv, ast.Mod)):
            right.affect(site.raises, Step.CONTROL, site)
        left.watch(lambda thing: thing.operate(right, out, site, in_place))
        right.watch(lambda thing: thing.operate(left, out, site, False))
        return out

    def _either(self, *operands: Node) -> Node:
        """`|`, which merges dicts."""
        site, merged, out = self.site, Box(self.program, is_mapping=True), self.program.node()

        def take(thing: Thing) -> None:
            if isinstance(thing, Box) and thing.is_mapping:
                out.add(merged)
                merged.merge(thing, site)
            else:
                site.derive(Step.COMPUTE, *operands).copy_to(out)
                thing.operate(self.program.union(*operands), out, site, False)

        for node in operands:
            node.affect(out, Step.CONTROL, site)
            node.watch(take)
        return out

    def on_UnaryOp(self, tree: ast.UnaryOp) -> Node:
        if isinstance(tree.op, ast.Not):
            return self.truth(tree.operand)
        return self.operate(self.program.node(), ast.Sub(), self.evaluate(tree.operand))

    def on_BoolOp(self, tree: ast.BoolOp) -> Node:
        out = self.program.node()
        with contextlib.ExitStack() as stack:
            for each in tree.values:
                node = self.evaluate(each)
                node.copy_to(out)
                # `epochs or 10` is the budget still, so only what was computed from it taints.
                node.affect(out, Step.PRESENCE, self.site)
                stack.enter_context(self.under(shape(node, self.site)))
                if isinstance(tree.op, ast.And) and each is not tree.values[-1]:
                    shape(node, self.site).affect(out, Step.CONTROL, self.site)
        return out

    def on_Compare(self, tree: ast.Compare) -> Node:
        left, *rest = (self.evaluate(each) for each in (tree.left, *tree.comparators))
        if len(rest) == 1 and isinstance(tree.ops[0], (ast.Is, ast.IsNot)):
            is_with_none = ast.unparse(tree.comparators[0]) == "None"
            return self.site.derive(Step.PRESENCE if is_with_none else Step.CONTROL, left, *rest)
        is_key = isinstance(tree.ops[0], (ast.In, ast.NotIn)) and isinstance(left.literal, str)
        if is_key and len(rest) == 1:
            return self._has(rest[0], str(left.literal))
        out = self.program.node()
        for node in rest:
            self.operate(left, ast.Pow(), node).copy_to(out)
        return out

    def _has(self, container: Node, key: str) -> Node:
        site, out = self.site, shape(container, self.site)
        self.program.searches.append((container, out))

        def look(thing: Thing) -> None:
            if isinstance(thing, Box) and thing.is_mapping:
                thing.field(key).affect(out, Step.PRESENCE, site)
                if isinstance(thing, Source) and thing.path:
                    thing.home.affect(out, Step.CONTROL, site)  # it may be a list or a text
            else:
                self.program.node(thing).affect(out, Step.COMPUTE, site)

        container.watch(look)
        return out

    def on_IfExp(self, tree: ast.IfExp) -> Node:
        condition = self.truth(tree.test)
        with self.under(condition):
            out = self.program.union(self.evaluate(tree.body), self.evaluate(tree.orelse))
        condition.affect(out, Step.CONTROL, self.site)
        self.program.choices.append((condition, out))
        return out

    def on_NamedExpr(self, tree: ast.NamedExpr) -> Node:
        value = self.evaluate(tree.value)
        self.assign(tree.target, value)
        return value

    def on_Lambda(self, tree: ast.Lambda) -> Node:
        function = self.define(tree)
        function.captured = self.temporaries
        return self.program.node(function)

    def on_Await(self, tree: ast.Await) -> Node:
        return self.evaluate(tree.value)

    def on_Yield(self, tree: ast.Yield | ast.YieldFrom) -> Node:
        assert self.function
        value, yielded = self.evaluate(tree.value), self.function.yielded
        self.function.result.add(yielded)
        is_many = isinstance(tree, ast.YieldFrom)
        yielded.store(None, elements(value, self.site) if is_many else value, self.site)
        return self.program.node(self.program.opaque)

    on_YieldFrom = on_Yield

    def on_Call(self, tree: ast.Call) -> Node:
        if isinstance(tree.func, ast.Name) and (special := self._special(tree.func.id, tree)):
            return special
        is_method = isinstance(tree.func, ast.Attribute)
        callee = self.evaluate(
            tree.func.value if isinstance(tree.func, ast.Attribute) else tree.func
        )
        call = self._arguments(tree)
        if is_method:
            assert isinstance(tree.func, ast.Attribute)
            self.program.loads_by_name |= tree.func.attr == "__subclasses__"
            invoke_method(callee, tree.func.attr, call)
        else:
            invoke(callee, call)
        return call.result

    def _special(self, name: str, tree: ast.Call) -> Node | None:
        """The built-in functions that look at where they are called."""
        function = self.function
        if name == "super" and function and function.owner and function.positional:
            first = function.scope.variable(function.positional[0])
            return self.program.node(Super(function.owner, first))
        if name == "globals" and isinstance(module := self.scope.owner("").holder, Module):
            return self.program.node(view_of(module, self.site))
        return None

    def _arguments(self, tree: ast.Call) -> Call:
        count = next(
            (at for at, each in enumerate(tree.args) if isinstance(each, ast.Starred)),
            len(tree.args),
        )
        positional = [self.evaluate(each) for each in tree.args[:count]]
        call = Call(self.site, self.program.node(), positional, tree=tree)
        match tree.args[count:]:
            case [ast.Starred(value)]:
                call.starred = self.evaluate(value)
            case [_, *_] as rest:
                call.starred = self.program.node(self._sequence(rest))
        for keyword in tree.keywords:
            if keyword.arg:
                call.keywords[keyword.arg] = self.evaluate(keyword.value)
            else:
                call.mappings.append(self.evaluate(keyword.value))
        call.site = self.site.at(tree.lineno)
        if "monitor" in call.keywords and "Checkpoint" not in ast.unparse(tree.func):
            self.program.monitors.append(call.keywords["monitor"])
        return call
