"""What tells apart the launches that one process makes, as in a sweep.

A program that launches once is decided by its code and its inputs. One that launches again may have
set anything differently meanwhile, so the variables of the loops and calls that led here count too.
"""

from __future__ import annotations

import ast
from collections.abc import Iterator

from .boxes import Source
from .graph import Node
from .live import MISSING, fields_of, plain_form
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


def variables(reading: Reading, needed: set[Node]) -> Iterator[tuple[str, object, Node | None]]:
    is_repeated = False
    for caller, frame in zip([None, *reading.frames], reading.frames, strict=False):
        if frame.live.f_code.co_name.endswith(("comp>", "<genexpr>")):
            yield from _of_comprehension(reading, frame, needed)
            continue
        function, values = frame.function, frame.live.f_locals
        scope = function.scope if function else reading.scopes[frame.file]
        loops = [each for each in ast.walk(scope.tree) if _encloses(each, frame, scope.tree)]
        calls = {call.site.place for call in function.body.callers} if function else set()
        if caller and function and len(calls) > 1:
            is_repeated = True
            yield from _position(reading, caller, frame)
        is_repeated = is_repeated or bool(function and function.body.is_called_from_outside)
        parameters = function.all_parameters if function and is_repeated else []
        start = 0 if is_repeated else min((loop.lineno for loop in loops), default=frame.line)
        targets = list(bound_names(part for loop in loops for part in _targets(loop)))
        assigned = _assigned(scope.tree, start, frame.line)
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
    is_simple = isinstance(value, (str, int, float, tuple)) or fields_of(value) is not None
    return is_simple and plain_form(value) is not MISSING


def _encloses(tree: ast.AST, frame: Frame, within: ast.AST) -> bool:
    if not isinstance(tree, _LOOPS):
        return False
    return tree.lineno <= frame.line <= (tree.end_lineno or 0)


def _targets(loop: ast.AST) -> list[ast.expr]:
    holders = getattr(loop, "generators", [loop])
    return [each.target for each in holders if hasattr(each, "target")]


def _assigned(tree: ast.AST, start: int, end: int) -> list[str]:
    """The names that are assigned between two lines, outside functions and finished loops."""
    found: list[str] = []
    pending: list[ast.AST] = list(ast.iter_child_nodes(tree))
    for each in pending:
        if isinstance(each, (ast.Assign, ast.AugAssign, ast.AnnAssign)):
            if start <= each.lineno < end:
                found += bound_names([each])
        elif isinstance(each, _COMPOUND) and each.lineno <= end:
            is_finished = isinstance(each, _LOOPS) and (each.end_lineno or 0) < end
            pending += [] if is_finished else ast.iter_child_nodes(each)
    return found


def _of_comprehension(
    reading: Reading, frame: Frame, needed: set[Node]
) -> Iterator[tuple[str, object, Node | None]]:
    for (scope, name), nodes in reading.program.temporaries.items():
        node = next((each for each in nodes if each in needed), None)
        if node and name in frame.live.f_code.co_varnames and name in frame.live.f_locals:
            if scope.owner("") is reading.scopes[frame.file]:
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
    given = (frame.live.f_locals.get(name) for name in frame.function.all_parameters)
    is_odd = any(plain_form(value) is MISSING for value in given)
    if between or is_odd or len({call.site.body for call in calls}) > 1:
        earlier = sum(line < caller.line for line in lines) if is_odd else 0
        name = caller.live.f_code.co_name
        yield f"call of {frame.function.name}", [name, len(between), earlier], None
