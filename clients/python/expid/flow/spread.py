"""Walks over the finished graph: back to where a value comes from, and on to what it reaches."""

from __future__ import annotations

import enum
from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, field

from .boxes import Source
from .graph import SHALLOW, Node, Step
from .program import Program, Sink, Site
from .things import Thing


class Form(enum.Enum):
    """What a value is to the budget."""

    SAME = enum.auto()
    SHIFTED = enum.auto()  # fit to bound a loop
    TEXT = enum.auto()  # fit to be saved
    PLACE = enum.auto()  # a path of the attempt's own, fit to be saved and to be read from
    COMPUTED = enum.auto()  # fit only to be logged


# Any step that is not listed makes a value COMPUTED. None means that nothing passes.
_AFTER: dict[Step, dict[Form, Form | None]] = {
    Step.COPY: {form: form for form in Form},
    Step.SAME: {form: form for form in Form},
    Step.NAME: dict.fromkeys(Form),
    Step.NUMBER: {Form.SAME: Form.SAME, Form.SHIFTED: Form.SHIFTED},
    Step.SHIFT: {
        Form.SAME: Form.SHIFTED,
        Form.SHIFTED: Form.SHIFTED,
        Form.TEXT: Form.TEXT,
        Form.PLACE: Form.PLACE,
    },
    Step.TEXT: {Form.SAME: Form.TEXT, Form.TEXT: Form.TEXT, Form.PLACE: Form.PLACE},
    Step.JOIN: {Form.TEXT: Form.TEXT, Form.PLACE: Form.PLACE},
    Step.PART: {Form.TEXT: Form.TEXT, Form.PLACE: Form.PLACE},
    Step.PRESENCE: {Form.SAME: None, Form.PLACE: None},
    Step.CONTROL: {Form.PLACE: None},
    Step.READ: {Form.PLACE: None},
}
_SAVED = {Form.SAME, Form.TEXT, Form.PLACE}
_SAFE = {Sink.SAVE: _SAVED, Sink.PATH: {Form.PLACE}, Sink.NAME: {Form.TEXT, Form.PLACE}}

# A form, and whether it is held in a field rather than being the value itself.
Mark = tuple[Form, bool]


class Spread:
    """All that the budget reaches. Each mark keeps the first place that computed with it."""

    def __init__(self, blocked: Collection[tuple[Node, Node]] = ()) -> None:
        self.marks: dict[Node, dict[Mark, Site | None]] = {}
        self._blocked = blocked
        self._holders: set[tuple[Thing, Form]] = set()
        self._pending: deque[tuple[Node, Mark, Site | None]] = deque()

    def start(self, nodes: Iterable[Node], form: Form) -> None:
        for node in nodes:
            self._mark(node, (form, False), None)
        while self._pending:
            self._pass_on(*self._pending.popleft())

    def _mark(self, node: Node, mark: Mark, cause: Site | None) -> None:
        marks = self.marks.setdefault(node, {})
        if mark not in marks:
            marks[mark] = cause
            self._pending.append((node, mark, cause))

    def _pass_on(self, node: Node, mark: Mark, cause: Site | None) -> None:
        form, is_held = mark
        if not is_held:
            for target in node.copies:
                self._mark(target, mark, cause)
        for target, step, site in node.edges:
            if (is_held and step in SHALLOW) or (node, target) in self._blocked:
                continue
            is_whole = not is_held or step is Step.TEXT or form is Form.PLACE
            after = _AFTER.get(step, {}).get(form, Form.COMPUTED) if is_whole else Form.COMPUTED
            if after:
                is_changed = after in (Form.COMPUTED, Form.SHIFTED) and form is not after
                self._mark(target, (after, False), cause or (site if is_changed else None))
        owner = node.owner
        is_shown = owner and (owner.is_open or (owner.is_own_object and form not in _SAVED))
        if owner and is_shown and (owner, form) not in self._holders:
            self._holders.add((owner, form))
            for place in owner.nodes:
                self._mark(place, (form, True), cause)

    def reaches(self, node: Node, *, but: Collection[Form] = ()) -> bool:
        return any(not (form in but and not held) for form, held in self.marks.get(node, ()))

    def uses(
        self, program: Program, is_past: Callable[[Site], bool] | None = None
    ) -> Iterator[Site]:
        for (node, kind), sites in program.sinks.items():
            for (form, is_held), cause in self.marks.get(node, {}).items():
                is_safe = form in _SAFE.get(kind, ()) or (is_held and kind is Sink.ITSELF)
                if not is_safe:
                    yield from (cause or site for site in sites if not (is_past and is_past(site)))


def is_made_whole(node: Node) -> bool:
    """Whether taking a part of it may take from a text, rather than read a field."""
    return any(thing is thing.program.value for thing in node.things)


@dataclass
class Origins:
    """Where a value comes from, other than by the conditions that chose it."""

    same: dict[Node, None] = field(default_factory=dict)  # it is copied from these
    computed: dict[Node, None] = field(default_factory=dict)  # it is computed from these
    edges: set[tuple[Node, Node]] = field(default_factory=set)  # from `computed` into `same`

    def things(self) -> list[Thing]:
        return list({thing: None for node in (*self.same, *self.computed) for thing in node.things})

    def sources(self) -> list[Source]:
        return [thing for thing in self.things() if isinstance(thing, Source)]


_COPIES = (Step.COPY, Step.SAME, Step.NUMBER)


def origins(start: Node, *, through: Collection[Step] = ()) -> Origins:
    found, pending = Origins(), [(start, True)]
    while pending:
        node, is_same = pending.pop()
        seen = found.same if is_same else found.computed
        if node in seen or not node.things:
            continue
        seen[node] = None
        if not is_same:
            for thing in node.things:
                pending += [(each, False) for each in thing.fields.values() if thing.is_open]
        for source, step in node.inputs:
            if step in _COPIES:
                pending.append((source, is_same))
            elif step in through or (
                is_made_whole(source) if step is Step.PART else step not in (*SHALLOW, Step.READ)
            ):
                pending.append((source, False))
                if is_same:
                    found.edges.add((source, node))
    return found


class Needs:
    """All that may affect the training: whatever reaches a use, or is computed with and saved."""

    def __init__(self, unread: Collection[Node] = ()) -> None:
        self.nodes: set[Node] = set()
        self.whole: set[Thing] = set()  # needed with all that they hold
        self._unread = unread  # the contents of files whose paths do not matter
        self._seen: set[tuple[Node, bool, bool]] = set()

    def add(self, node: Node, kind: Sink, stop: Collection[Node] = ()) -> None:
        pending = [(node, kind is not Sink.ITSELF, kind in (Sink.SAVE, Sink.NAME))]
        while pending:
            state = node, is_deep, is_saved = pending.pop()
            if state in self._seen or node in stop:
                continue
            self._seen.add(state)
            if not is_saved:
                self.nodes.add(node)
            for thing in node.things if is_deep else ():
                if (thing.is_open or is_saved) and (is_saved or thing not in self.whole):
                    self.whole.update(() if is_saved else [thing])
                    pending += [(each, True, is_saved) for each in thing.fields.values()]
                elif not thing.is_open:  # its base may read a plain attribute, but no config
                    pending += [(each, False, False) for each in thing.fields.values()]
            for source, step in node.inputs:
                if step is not Step.NAME and not (step is Step.READ and node in self._unread):
                    is_kept = step in (*_COPIES, Step.PART, Step.TEXT, Step.READ)
                    pending.append((source, step not in SHALLOW, is_saved and is_kept))
