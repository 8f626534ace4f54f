"""Finds where a program seeds the global generators, and whether it does so for each launch.

A generator that is seeded once passes from each launch to the next, like a model that goes on
training. `history` then counts the earlier launch. So a seeding may be said to be for each launch
only if it is reached whenever the launch is, and no loop or package repeats the launch without it.
"""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from dataclasses import replace

from . import names
from .program import Body, Site
from .reading import Reading
from .summary import Condition, Seeding
from .sweeps import LOOPS, Later, around, encloses

# A test of an option that switches the seeding on, as `args.seed is not None` or `cfg.get('seed')`.
_SWITCH = re.compile(
    r"(?P<negation>not )?(?:[\w.\[\]']*(?:\.get\('|\['|\.))?"
    r"(?P<option>\w*(?:seed|deterministic|reproducible))(?:'\)|'\])?"
    r"(?P<comparison> is(?: not)? None| (?:[<>]=?|[!=]=) -?\d+)?",
    re.IGNORECASE,
)
_UNKNOWN = Condition("", "", True)
_CHOICES = (ast.IfExp, ast.BoolOp, ast.Match, ast.ExceptHandler)


def _generators(dotted: str) -> frozenset[str]:
    if names.SEEDERS_OF_ALL.fullmatch(dotted):
        return frozenset({"random", "numpy", "torch", "cuda"})
    if dotted.startswith("torch."):
        return frozenset({"cuda"} if ".cuda." in dotted else {"torch", "cuda"})
    return frozenset({dotted.partition(".")[0]})


def _tests(tree: ast.AST, line: int, launch: int | None) -> Iterator[tuple[str, bool]]:
    """What decides whether `line` is reached, but not `launch`, each with the outcome it needs."""
    for each in ast.walk(tree):
        if isinstance(each, _CHOICES) and encloses(each, line):
            if not isinstance(each, ast.expr) or re.search(r"seed\w*\(", ast.unparse(each)):
                yield "", True
        elif isinstance(each, LOOPS) and encloses(each, line):
            if launch and line < launch and not encloses(each, launch):  # It may have no turns.
                yield "", True
        elif isinstance(each, ast.If):
            for branch, outcome in ((each.body, True), (each.orelse, False)):
                if any(encloses(it, line) for it in branch):
                    if not any(encloses(it, launch or 0) for it in branch):
                        yield ast.unparse(each.test), outcome
                elif not launch and each.lineno < line and ast.Return in map(type, branch):
                    yield ast.unparse(each.test), not outcome


def _conditions(tree: ast.AST, line: int, launch: int | None = None) -> tuple[Condition, ...]:
    found = []
    for test, outcome in _tests(tree, line, launch):
        if switch := _SWITCH.fullmatch(test):
            wanted = outcome != bool(switch["negation"])
            found.append(Condition(switch["option"], switch["comparison"] or "", wanted))
        elif not (outcome and re.fullmatch(r"[\w.]*available\(\)", test)):
            found.append(_UNKNOWN)
    return tuple(found)


def _is_drawn(seed: ast.expr) -> bool:
    calls = (each for each in ast.walk(seed) if isinstance(each, ast.Call))
    return any(re.search(r"rand(?!om_)", ast.unparse(call.func)) for call in calls)


def _is_undone(tree: ast.AST, line: int, launch: int = 0) -> bool:
    """Whether a block that restores the generators ends between `line` and the launch."""
    return any(
        re.search("(fork|isolate)_rng", ast.unparse(item))
        for each in ast.walk(tree)
        if isinstance(each, ast.With) and encloses(each, line) and not encloses(each, launch)
        for item in each.items
    )


def _may_draw(tree: ast.AST, first: int, last: int) -> bool:
    """Whether something that is made between two lines may be random, as a new network is."""
    return any(
        not names.DRAW_NOTHING.fullmatch(ast.unparse(call.func))
        for each in ast.walk(tree)
        if isinstance(each, (ast.Assign, ast.AnnAssign, ast.Expr)) and first <= each.lineno < last
        for call in ast.walk(each)
        if isinstance(call, ast.Call)
    )


class Seedings:
    def __init__(self, reading: Reading) -> None:
        self._reading, self._later = reading, Later(reading)
        self._functions = {each.body: each for each in reading.program.functions}
        self._depths: dict[Body, int] = {}  # of the bodies on the stack
        # The depth and the line at which the innermost loop, or call from a package, begins.
        self._turn = 0, 0
        self._call = 0, 0  # the same, or else a function that the program calls more than once
        for depth, frame in enumerate(reading.frames):
            function = reading.functions[depth]
            if function or frame.name == "<module>":
                self._depths[function.body if function else reading.bodies[frame.file]] = depth
            if function and self._is_called_by_package(depth, function.body):
                self._turn = self._call = depth, 0
            elif function and len(function.body.callers) > 1:
                self._call = depth, 0
            for loop in around(reading.scope_at(depth), frame):
                if isinstance(loop, LOOPS):
                    first = loop.body[0].lineno if isinstance(loop, ast.stmt) else frame.line + 1
                    self._turn = self._call = depth, first

    def _is_called_by_package(self, depth: int, body: Body) -> bool:
        """A built-in function such as `map` leaves no frame on the stack."""
        frames = self._reading.frames
        return body.is_called_from_outside and (
            frames[depth].is_entered
            or all(call.site.line != frames[depth - 1].line for call in body.callers)
        )

    def find(self) -> list[Seeding]:
        program = self._reading.program
        found: list[Seeding] = []
        for dotted, call in program.seedings:
            if call.arguments() or not dotted.endswith(".seed"):  # which takes the seed away
                is_drawn = call.tree and any(map(_is_drawn, call.tree.args))
                seeding = Seeding(_generators(dotted), (_UNKNOWN,) if is_drawn else ())
                found += self._follow(seeding, call.site, set())
        for dotted, site in program.loose_seedings:
            # Within a launch these resume it, or seed a loader's workers.
            seedings = self._follow(Seeding(_generators(dotted)), site, set())
            found += [each for each in seedings if not each.place]
        return list(dict.fromkeys(found))

    def _follow(self, seeding: Seeding, site: Site, seen: set[Body]) -> Iterator[Seeding]:
        """Goes up through the calls that lead to a seeding, as far as the launch's stack."""
        function = self._functions.get(site.body)
        if site.body in self._depths:
            depth = self._depths[site.body]
            tree, launch = self._reading.scope_at(depth).tree, self._reading.frames[depth].line
            if not (self._later.holds(site) or _is_undone(tree, site.line, launch)):
                yield self._place(seeding, depth, site.line)
        elif not function:
            if not site.body.is_called_from_outside:  # It is a module that is imported.
                yield seeding
        elif site.body not in seen:
            if not function.yielded.nodes and _is_undone(function.tree, site.line):
                return
            conditions = _conditions(function.tree, site.line)
            decorators = getattr(function.tree, "decorator_list", ())
            if any("cache" in ast.unparse(each) for each in decorators):  # It runs only once.
                conditions += (_UNKNOWN,)
            seeding = replace(seeding, conditions=seeding.conditions + conditions)
            is_hook = function.owner or re.search("worker|<lambda>", function.name)
            if site.body.is_called_from_outside and not is_hook:
                yield seeding
            for call in site.body.callers:
                yield from self._follow(seeding, call.site, seen | {site.body})

    def _place(self, seeding: Seeding, depth: int, line: int) -> Seeding:
        frame, scope = self._reading.frames[depth], self._reading.scope_at(depth)
        conditions = seeding.conditions + _conditions(scope.tree, line, frame.line)
        statements = [each for each in around(scope, frame) if isinstance(each, ast.stmt)]
        is_in_block = any(isinstance(it, ast.With) and encloses(it, line) for it in statements[-1:])
        if (depth, line) < self._turn or not (line <= frame.line or is_in_block):
            return replace(seeding, conditions=conditions)
        top, first = self._call
        if depth < top:  # This launch's own code begins after the call that made the last one.
            called, turn = self._reading.functions[depth + 1], self._turn
            calls = [call.site for call in called.body.callers] if called else []
            lines = [it.line + 1 for it in calls if it.file == frame.file and it.line < line]
            top, first = depth, max(lines, default=turn[1] if turn[0] == depth else 0)
        is_late = any(
            _may_draw(
                self._reading.scope_at(at).tree,
                first if at == top else 0,
                line if at == depth else self._reading.frames[at].line,
            )
            for at in range(top, depth + 1)
        )
        return Seeding(seeding.generators, conditions, (depth, line), is_late)
