"""Finds the loop that records the checkpoints, and proves that the budget only says when it ends.

Then a shorter run is the beginning of a longer one. That fails if the loop runs twice in one
attempt, as its second round would start from where the budget ended the first; or if the budget
chooses what a checkpoint holds, as when the last one is saved from averaged weights.
"""

from __future__ import annotations

import ast
from collections.abc import Iterable

from .files import Disk
from .launches import Run
from .program import Body, Bound, Call, Loop, Program, Site
from .spread import Form, Spread


class NotProved(Exception):
    """The argument is the place of a use, or a clause that says what could not be found."""


def callers_of(sites: Iterable[Site]) -> list[Site]:
    """These places, and every call that may lead to one of them."""
    found, seen = list(sites), set[Body]()
    for site in found:
        if site.body not in seen:
            seen.add(site.body)
            found += [call.site for call in site.body.callers]
    return found


def _lines(tree: ast.AST) -> range:
    return range(getattr(tree, "lineno", 0), getattr(tree, "end_lineno", 0) + 1)


class RecordingLoop:
    def __init__(self, program: Program, run: Run, spread: Spread) -> None:
        self._run, self._spread = run, spread
        self.bounds = [bound for bound in program.bounds if spread.reaches(bound.node)]
        recording = callers_of(call.site for call in run.records)
        candidates = {*run.loops, *(loop for site in recording for loop in site.loops)}
        for bound in self.bounds:
            if bound.loop not in candidates and not bound.exit:
                raise NotProved(bound.site.place)
            if spread.reaches(bound.node, but=(Form.SAME, Form.SHIFTED)):
                raise NotProved(bound.site.place)
        if not self.bounds:
            raise NotProved("no loop that ends at the budget and records checkpoints was found")
        self.loop = self._outermost()
        if self.loop not in candidates or getattr(self.loop.tree, "orelse", None):
            raise NotProved(self.loop.site.place)
        endings = [
            range(bound.exit.body[0].lineno, _lines(bound.exit).stop)
            for bound in self.bounds
            if bound.exit
        ]
        # What is done on leaving the loop is done after it.
        self.lines = set(_lines(self.loop.tree)).difference(*endings)
        self._check_runs_once()

    def _outermost(self) -> Loop:
        """Loops may be nested if the same condition ends all, with nothing done in between."""
        ordered = sorted(self.bounds, key=lambda bound: len(_nest(bound)))
        outermost = ordered[0]
        assert outermost.loop
        for bound in ordered[1:]:
            if bound.counter != outermost.counter or outermost.loop not in _nest(bound):
                raise NotProved(bound.site.place)
        loop = ordered[-1].loop
        assert loop
        if all(_returns(bound) for bound in ordered if bound.loop is loop):  # which ends them all
            loop = next((each for each in _nest(ordered[-1]) if not self._launches(each)), loop)
        while loop is not outermost.loop and outermost.loop in loop.site.loops:
            inner, loop = loop, loop.site.loops[-1]
            if not self._ends_with(inner, loop):
                raise NotProved(inner.site.place)
        return loop

    def _ends_with(self, inner: Loop, outer: Loop) -> bool:
        body: list[ast.AST] = getattr(outer.tree, "body", [])
        if inner.tree not in body or getattr(inner.tree, "orelse", None):
            return False
        following = next(iter(body[body.index(inner.tree) + 1 :]), None)
        return any(bound.loop is outer and bound.exit is following for bound in self.bounds)

    def _launches(self, loop: Loop) -> bool:
        return any(loop in site.loops for site in callers_of([self._run.made.site]))

    def _check_runs_once(self) -> None:
        launching = {site.body for site in callers_of([self._run.made.site])}
        site, seen = self.loop.site, set[Body]()
        while all(map(self._launches, site.loops)):
            if site.body in launching:
                return
            callers = {call.site for call in site.body.callers}
            if len(callers) != 1 or site.body.is_called_from_outside or site.body in seen:
                break
            seen.add(site.body)
            (site,) = callers
        raise NotProved(self.loop.site.place)

    def _holds(self, site: Site) -> bool:
        return self.loop in site.loops and site.line in self.lines

    def _is_always_inside(self, site: Site, seen: set[Body]) -> bool:
        if self.loop in site.loops:
            return self._holds(site)
        if site.body in seen:
            return True
        seen.add(site.body)
        callers = [] if site.body.is_called_from_outside else site.body.callers
        return bool(callers) and all(self._is_always_inside(call.site, seen) for call in callers)

    def _is_inside(self, site: Site) -> bool:
        return any(map(self._holds, callers_of([site])))

    def records_after(self) -> bool:
        return not all(self._is_always_inside(call.site, set()) for call in self._run.records)

    def check_metrics(self) -> str | None:
        """Gives the place of a metric that is computed from the budget, if there is one.

        A resumed run starts with its checkpoint's metrics, so one more turn must replace it.
        """
        logs = [call for call in self._run.logs if self._is_inside(call.site)]
        measures = (call for node, call in self._run.measures if self._spread.reaches(node))
        computed = [call for call in measures if self._is_inside(call.site)]
        for call in logs:
            if self._is_chosen(call.site) or (call in computed and not self._is_renewed(call)):
                raise NotProved(call.site.place)
        return computed[0].site.place if computed else None

    def _is_renewed(self, log: Call) -> bool:
        """Whether every turn sets the same metrics here."""
        for statement in getattr(self.loop.tree, "body", ()):
            if isinstance(statement, ast.Expr) and log.tree and statement.value is log.tree:
                return all(keyword.arg for keyword in log.tree.keywords)
            if _may_end_turn(statement):
                break
        return False

    def check_checkpoints(self, disk: Disk) -> None:
        """The budget may choose when a checkpoint is made, if they are all made in one way."""
        records = [call for call in self._run.records if self._is_inside(call.site)]
        for call in records:
            for name in ("epoch", "step"):
                if name in call.keywords and self._spread.reaches(call.keywords[name]):
                    raise NotProved(call.site.place)
            marks = self._spread.marks.get(call.argument(0, "uri"), {})
            if (Form.COMPUTED, False) in marks:
                raise NotProved(call.site.place)
        uris = [call.argument(0, "uri") for call in records]
        writes = [write for write in disk.writes_of(uris) if self._is_inside(write.site)]
        sites = [*(write.site for write in writes), *(call.site for call in records)]
        chosen = [site for site in sites if self._is_chosen(site)]
        if not chosen:
            return
        ways = [
            {write.text for write in writes if self._is_chosen(write.site) is b}
            for b in (True, False)
        ]
        is_one_way = (
            not ways[0] or ways[0] == ways[1] or (not ways[1] and _is_one_block(chosen, ways[0]))
        )
        writing = {site.body for site in callers_of(write.site for write in writes)}
        for body in {site.body for site in callers_of(sites) if self.loop not in site.loops}:
            calls = [call for call in body.callers if self._is_inside(call.site)]
            is_one_way &= len({_spelling(call, body in writing) for call in calls}) <= 1
        if any(self._is_chosen(call.site) for call in records):
            is_one_way &= len({_spelling(call, False)[:1] for call in records}) == 1
        if not is_one_way:
            raise NotProved(chosen[0].place)

    def _is_chosen(self, site: Site) -> bool:
        return self._spread.reaches(site.guard) or self._spread.reaches(site.body.entry)


def _may_end_turn(tree: ast.AST) -> bool:
    if isinstance(tree, ast.For | ast.While):  # whose own `break` and `continue` stay inside it
        has_return = any(isinstance(it, ast.Return) for it in ast.walk(tree))
        return has_return or any(map(_may_end_turn, tree.orelse))
    is_exit = isinstance(tree, ast.Break | ast.Continue | ast.Return)
    return is_exit or any(map(_may_end_turn, ast.iter_child_nodes(tree)))


def _is_one_block(sites: list[Site], texts: set[str]) -> bool:
    """Several files may make up one checkpoint, if they are always written together."""
    return len(texts) == 1 or len({site.guard for site in sites}) == 1


def _returns(bound: Bound) -> bool:
    return bool(bound.exit and isinstance(bound.exit.body[-1], ast.Return))


def _nest(bound: Bound) -> tuple[Loop, ...]:
    return (*bound.loop.site.loops, bound.loop) if bound.loop else ()


def _spelling(call: Call, is_writing: bool) -> tuple[str, ...]:
    """A call's arguments. One that writes the checkpoint may name its file as it likes."""
    given = [*call.tree.args, *(each.value for each in call.tree.keywords)] if call.tree else []
    spelled = (ast.unparse(each) for each in given)
    return tuple(text for text in spelled if not (is_writing and text.endswith(("'", '"'))))
