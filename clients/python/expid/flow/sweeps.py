"""What tells apart the launches that one process makes, as in a sweep.

A program that launches once is decided by its code and its inputs. One that launches again may have
set anything differently meanwhile, so the variables of the loops and calls that led here count too.
"""

from __future__ import annotations

import ast
import sys
from collections.abc import Iterator

from .boxes import Source
from .graph import Node
from .live import MISSING, fields_of, plain_form
from .program import Body, Site
from .reading import Frame, Reading
from .scopes import bound_names
from .things import REST

_LOOPS = (
    ast.For,
    ast.AsyncFor,
    ast.While,
    ast.ListComp,
    ast.SetComp,
    ast.DictComp,
    ast.GeneratorExp,
)
_COMPOUND = (ast.If, ast.With, ast.Try, ast.For, ast.While)


class Later:
    """The code that runs only once the launch's block has been left, and so cannot affect it."""

    def __init__(self, reading: Reading) -> None:
        self._ends: dict[
            Body, int
        ] = {}  # for each body on the stack, where its present statement ends
        self._known: dict[Body, bool] = {}
        for frame in reading.frames:
            function = frame.function
            tree = function.tree if function else reading.scopes[frame.file].tree
            around = [each for each in ast.walk(tree) if _is_around(each, frame)]
            statements = [each for each in around if isinstance(each, ast.stmt)]
            is_once = not function or not (function.yielded.nodes or len(function.body.callers) > 1)
            is_open = frame is reading.frames[-1] and not isinstance(statements[-1], ast.With)
            if not is_once or is_open or any(isinstance(each, _LOOPS) for each in around):
                self._ends = {}
                return
            body = function.body if function else reading.bodies[frame.file]
            self._ends[body] = statements[-1].end_lineno or sys.maxsize

    def holds(self, site: Site) -> bool:
        body = site.body
        if body in self._ends:
            return site.line > self._ends[body]
        if body not in self._known:
            self._known[body] = False  # while its callers, of which it may be one, are looked at
            callers = [] if body.is_called_from_outside or not self._ends else body.callers
            self._known[body] = bool(callers) and all(self.holds(call.site) for call in callers)
        return self._known[body]


def _is_around(tree: ast.AST, frame: Frame) -> bool:
    return getattr(tree, "lineno", sys.maxsize) <= frame.line <= getattr(tree, "end_lineno", 0)


def variables(reading: Reading, needed: set[Node]) -> Iterator[tuple[str, object, Node | None]]:
    is_repeated = False
    for caller, frame in zip([None, *reading.frames], reading.frames, strict=False):
        if frame.live.f_code.co_name.endswith(("comp>", "<genexpr>")):
            yield from _of_comprehension(reading, frame, needed)
            continue
        function, values = frame.function, frame.live.f_locals
        scope = function.scope if function else reading.scopes[frame.file]
        loops = [each for each in ast.walk(scope.tree) if _encloses(each, frame)]
        calls = {call.tree for call in function.body.callers} if function else set()
        if caller and function and len(calls) > 1:
            is_repeated = True
            yield from _position(reading, caller, frame)
        if function and function.body.is_called_from_outside:
            # Plain arguments are counted as inputs. One such as a search's trial cannot be.
            is_repeated = is_repeated or not frame.is_entered or _has_odd_argument(frame)
        parameters = function.all_parameters if function and is_repeated else []
        targets = list(bound_names(part for loop in loops for part in _targets(loop)))
        assigned = [name for each in loops for name in _assigned(each, frame.line, sys.maxsize)]
        assigned += _assigned(scope.tree, frame.line, frame.line) if is_repeated else []
        for name in dict.fromkeys([*parameters, *targets, *assigned]):
            nodes = [scope.variable(name), *reading.program.temporaries.get((scope, name), ())]
            node = next((each for each in nodes if each in needed), None)
            if (
                node
                and name in values
                and _tells_apart(name in targets, name in parameters, node, values[name])
            ):
                yield name, values[name], node
        is_repeated = is_repeated or bool(loops)


def _tells_apart(is_target: bool, is_parameter: bool, node: Node, value: object) -> bool:
    inputs = [
        thing for thing in node.things if isinstance(thing, Source) and REST not in thing.path
    ]
    if not is_target and len(inputs) == len(node.things) == 1:
        return False  # it is counted as that input
    if is_target or is_parameter:
        return True
    # Anything else that is no plain setting was built from what is counted.
    is_simple = isinstance(value, (str, int, float, tuple, list)) or fields_of(value) is not None
    return is_simple and plain_form(value) is not MISSING


def _has_odd_argument(frame: Frame) -> bool:
    names = frame.function.all_parameters if frame.function else []
    return any(plain_form(frame.live.f_locals.get(name)) is MISSING for name in names)


def _encloses(tree: ast.AST, frame: Frame) -> bool:
    return isinstance(tree, _LOOPS) and _is_around(tree, frame)


def _targets(loop: ast.AST) -> list[ast.expr]:
    holders = getattr(loop, "generators", [loop])
    return [each.target for each in holders if hasattr(each, "target")]


def _assigned(tree: ast.AST, launch: int, end: int) -> list[str]:
    """The variables that are set or changed before line `end`, but not in the launch's block."""
    found: list[str] = []
    pending: list[ast.AST] = list(ast.iter_child_nodes(tree))
    for each in pending:
        if not isinstance(each, ast.stmt) or each.lineno > end or each.lineno == launch:
            continue
        if isinstance(each, (ast.Assign, ast.AugAssign, ast.AnnAssign)):
            for target in each.targets if isinstance(each, ast.Assign) else [each.target]:
                found += [name.id for name in ast.walk(target) if isinstance(name, ast.Name)]
        elif isinstance(each, ast.Expr):  # such as `seed(seeds.pop())`
            methods = [call.func for call in ast.walk(each) if isinstance(call, ast.Call)]
            found += [ast.unparse(m.value) for m in methods if isinstance(m, ast.Attribute)]
        elif isinstance(each, _COMPOUND):
            is_around = each.lineno <= launch <= (each.end_lineno or 0)
            pending += (
                ast.iter_child_nodes(each) if is_around or not isinstance(each, _LOOPS) else []
            )
    return found


def _of_comprehension(
    reading: Reading, frame: Frame, needed: set[Node]
) -> Iterator[tuple[str, object, Node | None]]:
    for (scope, name), nodes in reading.program.temporaries.items():
        node = next((each for each in nodes if each in needed), None)
        is_here = name in frame.live.f_code.co_varnames and name in frame.live.f_locals
        if node and is_here and scope.owner("") is reading.scopes[frame.file]:
            yield name, frame.live.f_locals[name], node


def _position(reading: Reading, caller: Frame, frame: Frame) -> Iterator[tuple[str, object, None]]:
    """Which of several calls this is, unless nothing but their plain arguments can differ."""
    assert frame.function
    calls = frame.function.body.callers
    tree = caller.function.tree if caller.function else reading.scopes[caller.file].tree
    lines = {call.site.line for call in calls if call.site.file == caller.file}
    between = [
        each
        for each in ast.walk(tree)
        if isinstance(each, (ast.Expr, ast.Assign, ast.AugAssign, ast.AnnAssign))
        and min(lines, default=0) < each.lineno < caller.line
        and not lines.intersection(range(each.lineno, (each.end_lineno or 0) + 1))
        and not ast.unparse(each).startswith("print(")
    ]
    # An integration describes the trainer, and all the objects that it holds.
    is_odd = not reading.program.trainer and _has_odd_argument(frame)
    if between or is_odd or len({call.site.body for call in calls}) > 1:
        earlier = sum(line < caller.line for line in lines) if is_odd else 0
        name = caller.live.f_code.co_name
        yield f"call of {frame.function.name}", [name, len(between), earlier], None
