"""Finds the variables that can differ between the launches of one process, as in a sweep.

A program that launches once is decided by its code and its inputs. One that launches again may have
set anything differently meanwhile. So the variables of the loops and calls that led to the launch
count too, and `history` watches those through which one launch can affect the next.
"""

from __future__ import annotations

import ast
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from .boxes import Box, Range, Source, Wrapper
from .classes import Instance
from .functions import Function, Yielded
from .graph import Node
from .launches import Stage
from .library import Named
from .loops import callers_of
from .optuna import Study
from .process import Frame
from .program import Body, Site
from .readers import Parser, Tracker
from .reading import Reading
from .scopes import Scope, bound_names
from .spread import Needs, Origins
from .summary import Summary, Survivor
from .things import REST, Thing

_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
LOOPS = (ast.For, ast.AsyncFor, ast.While, *_COMPREHENSIONS)


def around(scope: Scope, frame: Frame) -> list[ast.AST]:
    """The syntax that encloses a frame's present line, outermost first."""
    return [each for each in ast.walk(scope.tree) if encloses(each, frame.line)]


def encloses(tree: ast.AST, line: int) -> bool:
    return getattr(tree, "lineno", sys.maxsize) <= line <= getattr(tree, "end_lineno", 0)


class Later:
    """The code that runs only once the launch's block has been left, and so cannot affect it."""

    def __init__(self, reading: Reading) -> None:
        # For each body on the stack that runs once, the last line that may precede the launch.
        self._ends: dict[Body, int] = {}
        self._known: dict[Body, bool] = {}
        stack = [around(reading.scope_at(at), frame) for at, frame in enumerate(reading.frames)]
        statements = [[each for each in trees if isinstance(each, ast.stmt)] for trees in stack]
        if not (stack and all(statements) and isinstance(statements[-1][-1], ast.With)):
            return  # Without a block, it is not known where the attempt ends.
        if not all(run.has_block for run in reading.program.launches):
            return
        if any(function and function.yielded.nodes for function in reading.functions):
            return
        for depth, function in enumerate(reading.functions):
            if function and len(function.body.callers) > 1:
                return
            loops = [each for each in stack[depth] if isinstance(each, LOOPS)]
            body = function.body if function else reading.bodies[reading.frames[depth].file]
            self._ends[body] = [*loops, statements[depth][-1]][0].end_lineno or sys.maxsize
            if loops:
                return

    def holds(self, site: Site) -> bool:
        body = site.body
        if body in self._ends:
            return site.line > self._ends[body]
        if body not in self._known:
            self._known[body] = False  # while its callers, of which it may be one, are looked at
            callers = [] if body.is_called_from_outside or not self._ends else body.callers
            self._known[body] = bool(callers) and all(self.holds(call.site) for call in callers)
        return self._known[body]


@dataclass
class Candidate:
    """A variable that counts by its value if the training needs it."""

    depth: int
    name: str
    nodes: list[Node]
    is_target: bool
    is_given: bool

    def needed_node(self, needs: Needs) -> Node | None:
        node = next((each for each in self.nodes if each in needs.nodes), None)
        if node and not self.is_target and len(node.things) == 1:
            (thing,) = node.things
            if isinstance(thing, Source) and REST not in thing.path:
                return None  # It is counted as that input.
        return node


class Sweep:
    """The loops and calls that lead to the launch. It begins the program's summary."""

    def __init__(self, reading: Reading, budget: Origins) -> None:
        self._reading, self._budget = reading, budget
        self.summary = Summary(None)
        self.candidates: list[Candidate] = []
        self._loop_targets: list[list[Node]] = []  # of each loop that does not vary the budget
        self._carried: set[tuple[Scope, str]] = set()
        self._results: set[tuple[Scope, str]] = set()
        models = (run for run in reading.program.launches if not isinstance(run, Stage))
        self._launching = callers_of(run.made.site for run in models)
        self._is_repeated = False  # whether the frame that is looked at may be made again
        for depth, frame in enumerate(reading.frames):
            if frame.name.endswith(("comp>", "<genexpr>")):
                self._add_comprehension(depth)
            else:
                self._add_frame(depth)
        self.summary.may_repeat |= self._is_repeated

    def _nodes(self, scope: Scope, name: str) -> list[Node]:
        return [scope.variable(name), *self._reading.program.temporaries.get((scope, name), ())]

    def _add_frame(self, depth: int) -> None:
        reading = self._reading
        frame, function = reading.frames[depth], reading.functions[depth]
        scope = reading.scope_at(depth)
        if function:
            self._add_call(depth, function)
        loops = [each for each in around(scope, frame) if isinstance(each, LOOPS)]
        for loop in loops:
            self._add_loop(scope, loop)
        if loops:
            self._carried |= {(scope, name) for name in _read_before_set(scope, loops[0], frame)}
        lines = {site.line for site in self._launching if site.file == frame.file}
        self._results |= {(scope, name) for name in _assigned_at(scope, lines, frame, loops)}
        parameters = function.all_parameters if function and self._is_repeated else []
        targets = [name for loop in loops for name in _targets(loop)]
        assigned = [name for each in loops for name in _assigned(each, frame.line, sys.maxsize)]
        assigned += _assigned(scope.tree, frame.line, frame.line) if self._is_repeated else []
        for name in dict.fromkeys([*parameters, *targets, *assigned]):
            is_target = name in targets
            nodes = self._nodes(scope, name)
            is_given = is_target or name in parameters
            self.candidates.append(Candidate(depth, name, nodes, is_target, is_given))
        self._is_repeated |= bool(loops)

    def _is_given_result(self, caller: Frame, function: Function) -> bool:
        """As in `train(teacher=train())`."""
        launching = {call.tree for site in self._launching for call in site.body.callers}
        return any(
            part in launching and part is not call.tree
            for call in function.body.callers
            if call.tree and call.site.file == caller.file and encloses(call.tree, caller.line)
            for part in ast.walk(call.tree)
        )

    def _add_call(self, depth: int, function: Function) -> None:
        if depth and self._is_given_result(self._reading.frames[depth - 1], function):
            self._results |= {(function.scope, name) for name in function.all_parameters}
        if depth and len({call.tree for call in function.body.callers}) > 1:
            self._is_repeated = True
            self.summary.position.update(_position(self._reading, depth, function))
        if function.body.is_called_from_outside:
            self.summary.may_repeat = True
            # Plain arguments are counted as inputs. One such as a search's trial cannot be.
            is_entered = self._reading.frames[depth].is_entered
            self._is_repeated |= not is_entered or self._reading.process.has_object_argument(depth)

    def _add_loop(self, scope: Scope, loop: ast.AST) -> None:
        nodes = [node for name in _targets(loop) for node in self._nodes(scope, name)]
        if self._budget.same.keys().isdisjoint(nodes):
            self._loop_targets.append(nodes)
        self.summary.has_hidden_turns |= _runs_code(self._reading.program.iterated.get(loop, []))

    def _add_comprehension(self, depth: int) -> None:
        """It has a frame of its own, but no function."""
        frame = self._reading.frames[depth]
        module = self._reading.scopes[frame.file]
        loops = [each for each in around(module, frame) if isinstance(each, _COMPREHENSIONS)]
        targets = {name for loop in loops for name in _targets(loop)}
        for (scope, name), nodes in self._reading.program.temporaries.items():
            if name in targets and scope.owner("") is module:
                self.candidates.append(Candidate(depth, name, nodes, True, True))

    def has_replicates(self, needs: Needs) -> bool:
        return any(map(needs.nodes.isdisjoint, self._loop_targets))

    def survivors(self, needs: Needs) -> list[Survivor]:
        found: dict[tuple[Scope, str], Survivor] = {}
        for depth in range(len(self._reading.frames)) if self.summary.may_repeat else ():
            scope: Scope | None = self._reading.scope_at(depth)
            while scope:
                for name, node in scope.variables.items():
                    if node in needs.nodes and any(_can_change(it, needs) for it in node.things):
                        is_carried = (scope, name) in self._carried or name in scope.shared
                        is_result = (scope, name) in self._results
                        survivor = Survivor(depth, name, not scope.parent, is_carried, is_result)
                        found.setdefault((scope, name), survivor)
                scope = scope.parent
        return list(found.values())


def _can_change(thing: Thing, needs: Needs) -> bool:
    """Whether a change to it could reach the training, other than as an option."""
    if isinstance(thing, (Source, Tracker, Parser, Named, Study)):
        return False
    if isinstance(thing, (Box, Instance, Wrapper)) and thing.is_open and thing not in needs.whole:
        return not needs.nodes.isdisjoint(thing.fields.values())
    return True


def _runs_code(iterated: list[Node]) -> bool:
    """Whether taking the next element may run a generator or a package's code."""
    nodes = list(iterated)
    for node in nodes:
        for thing in node.things:
            if isinstance(thing, Wrapper):
                nodes += [each for each in thing.wrapped if each not in nodes]
            elif isinstance(thing, Yielded) or not (
                isinstance(thing, (Box, Range)) or thing is thing.program.value
            ):
                return True
    return False


def _targets(loop: ast.AST) -> list[str]:
    holders = getattr(loop, "generators", [loop])
    return list(bound_names(each.target for each in holders if hasattr(each, "target")))


def _assigned_at(scope: Scope, lines: set[int], frame: Frame, loops: Sequence[ast.AST]) -> set[str]:
    """What those of `lines` assign that come before the frame's own statement and its loops."""
    first = min([frame.line, *(getattr(loop, "lineno", 0) for loop in loops)])
    return {
        name
        for each in ast.walk(scope.tree)
        if isinstance(each, (ast.Assign, ast.AnnAssign, ast.AugAssign))
        and (each.end_lineno or 0) < first
        and any(encloses(each, line) for line in lines)
        for name in bound_names([each])
    }


def _read_before_set(scope: Scope, loop: ast.AST, frame: Frame) -> set[str]:
    """The variables in which a turn of the loop may find what the turn before has left there."""
    found: set[str] = set()

    def visit(tree: ast.AST, assigned: set[str]) -> None:
        if isinstance(tree, ast.Name):
            if isinstance(tree.ctx, ast.Store):
                assigned.add(tree.id)
            elif tree.id not in assigned:
                found.add(tree.id)
            return
        parts = list(ast.iter_child_nodes(tree))
        if isinstance(tree, ast.AugAssign):
            found.update(set(bound_names([tree.target])) - assigned)
        elif isinstance(tree, (ast.Assign, ast.AnnAssign, ast.NamedExpr, *_COMPREHENSIONS)):
            parts.reverse()  # The value is computed before the target is set.
        if isinstance(tree, (ast.For, ast.While, ast.Expr)) and tree.lineno >= frame.line:
            found.update(scope.read_by_functions - assigned)  # The training may begin here.
        is_optional = isinstance(tree, (ast.If, ast.Try, *LOOPS)) and tree is not loop
        inner = set(assigned) if is_optional else assigned
        for part in parts:
            visit(part, inner)
        if isinstance(tree, ast.If) and tree.orelse:
            assigned |= set(bound_names(tree.body)) & set(bound_names(tree.orelse))

    visit(loop, set())
    return found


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
        elif isinstance(each, (ast.If, ast.With, ast.Try)) or encloses(each, launch):
            pending += ast.iter_child_nodes(each)
    return found


def _position(reading: Reading, depth: int, function: Function) -> Iterator[tuple[str, object]]:
    """Which of several calls this is, unless nothing but their plain arguments can differ."""
    caller, calls = reading.frames[depth - 1], function.body.callers
    lines = {call.site.line for call in calls if call.site.file == caller.file}
    between = [
        each
        for each in ast.walk(reading.scope_at(depth - 1).tree)
        if isinstance(each, (ast.Expr, ast.Assign, ast.AugAssign, ast.AnnAssign))
        and min(lines, default=0) < each.lineno < caller.line
        and not lines.intersection(range(each.lineno, (each.end_lineno or 0) + 1))
        and not ast.unparse(each).startswith("print(")
    ]
    # An integration describes the trainer, and all the objects that it holds.
    has_object = not reading.program.trainer and reading.process.has_object_argument(depth)
    if between or has_object or len({call.site.body for call in calls}) > 1:
        earlier = sum(line < caller.line for line in lines) if has_object else 0
        yield f"call of {function.name}", [caller.name, len(between), earlier]
