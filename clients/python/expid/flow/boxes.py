"""The things that hold others: lists and dicts, the program's inputs, ranges and iterators."""

from __future__ import annotations

import dataclasses
import re

from . import names
from .graph import Node, Step
from .program import Body, Bound, Call, Loop, Program, Sink, Site
from .summary import ENVIRONMENT, FILE
from .things import (
    ANY,
    REST,
    SHAPE,
    Key,
    Opaque,
    Thing,
    Value,
    call_outside_method,
    call_unknown_method,
    compute,
    elements,
    merge,
    show,
    store,
)

_FLAT_READERS = ("argv", "environ", "parser", "rest")
_DEEPEST, _MOST_DEEP_FIELDS = 6, 250


def constant_key(node: Node) -> Key | None:
    """A negative index is none, as it names the same element as another."""
    key = node.literal
    return key if isinstance(key, str) or (type(key) is int and key >= 0) else None


class Box(Thing):
    """A list, a tuple, a set or, if `is_mapping`, a dict or a namespace."""

    def __init__(self, program: Program, is_mapping: bool = False) -> None:
        super().__init__(program)
        self.is_mapping = is_mapping

    def attribute(self, key: Key | None, out: Node, site: Site) -> None:
        if key == "__dict__":
            out.add(self)
            return
        self.read(key, out)
        if key in names.CONTAINER_METHODS:
            out.add(self.program.once(lambda: BoxMethod(self, str(key)), self, key))

    def item(self, key: Key | None, index: Node, out: Node, site: Site) -> None:
        self.read(key, out)

    def iterate(self, out: Node, site: Site, loop: Loop | None) -> None:
        self.field(SHAPE).affect(loop.guard if loop else out, Step.COMPUTE, site)
        if self.is_mapping:
            out.add(self.program.value)
            self.field(SHAPE).copy_to(out)
        else:
            self.read(None, out)

    def operate(self, other: Node, out: Node, site: Site, in_place: bool) -> None:
        if in_place:
            self.extend(other, site)
        # The result may hold the same objects, at other positions.
        gathered = self.program.once(lambda: Box(self.program), out, "gathered")
        out.add(gathered)
        self.read(None, gathered.field(ANY))

    def prompt(self, methods: re.Pattern[str], site: Site) -> None:
        if methods is names.SHOWING:
            show_fields(self, site)

    def extend(self, other: Node, site: Site) -> None:
        site.control(self.field(SHAPE))
        site.control(self.field(ANY))
        if not self.is_mapping:
            elements(other, site).copy_to(self.field(ANY))
            return
        merge(self, other, site)

        def take_pairs(thing: Thing) -> None:
            if isinstance(thing, Wrapper) or (isinstance(thing, Box) and not thing.is_mapping):
                pairs = self.program.node()
                thing.iterate(pairs, site, None)
                elements(pairs, site).copy_to(self.field(ANY))

        other.watch(take_pairs)

    def method(self, name: str, receiver: Node, call: Call) -> None:
        site, out, first = call.site, call.result, call.argument(0)
        if name in ("get", "pop", "setdefault"):
            key, default = constant_key(first), call.argument(1, "default")
            self.read(key if self.is_mapping else None, out)
            first.affect(out, Step.COMPUTE, site)
            default.copy_to(out)
            if name == "setdefault":
                store(self.program.node(self), key, first, default, site)
            elif name == "pop":
                self.rearrange(call)
        elif name in ("keys", "values", "items"):
            self._view(name, out)
        elif name in names.CONVERTING_METHODS:
            out.add(self)
        elif name in ("update", "extend", "merge_with"):
            for other in (*call.positional, *call.mappings):
                self.extend(other, site)
            for keyword, value in call.keywords.items():
                self.store(keyword, value, site)
            if call.starred:
                self.extend(elements(call.starred, site), site)
        elif name in ("append", "appendleft", "add", "insert"):
            self.store(None, self.program.union(*call.arguments()), site)
            if name != "append":
                self.rearrange(call)
        elif name in ("remove", "discard", "clear", "sort", "reverse", "popleft", "popitem"):
            self.read(None, out)
            self.rearrange(call)
        else:
            self.other_method(name, receiver, call)

    def _view(self, name: str, out: Node) -> None:
        program = self.program
        view, pair = program.once(lambda: (Box(program), Box(program)), out, name)
        out.add(view)
        keys, values = pair.field(0), pair.field(1)
        keys.add(program.value)
        self.field(SHAPE).copy_to(keys)
        self.field(SHAPE).copy_to(view.field(SHAPE))
        self.read(None, values)
        if name == "items":
            view.field(ANY).add(pair)
        else:
            (keys if name == "keys" else values).copy_to(view.field(ANY))

    def other_method(self, name: str, receiver: Node, call: Call) -> None:
        """One that is no container's, unless the program keeps a function under that name."""
        stored, member = self.program.node(), self.program.node()
        if name not in names.HARMLESS_METHODS:
            self.read(name, member)
        member.watch(
            lambda thing: None if isinstance(thing, (Source, Value)) else stored.add(thing)
        )
        member.watch_for(Opaque, lambda thing: thing.call(call))
        call.site.sink(member, Sink.ITSELF)
        stored.watch(lambda thing: thing.call(call))
        self.program.callees.append((stored, lambda: call_outside_method(name, receiver, call)))

    def rearrange(self, call: Call) -> None:
        """Elements go, or change their places."""
        for field in (self.field(SHAPE), self.field(ANY)):
            call.site.control(field)
            for node in call.arguments()[:1]:
                node.affect(field, Step.COMPUTE, call.site)
                node.watch(lambda thing: thing.escape(call.site))
        if not self.is_mapping:
            self.read(None, self.field(ANY))


class BoxMethod(Thing):
    """A container's method that is kept for later, as `get = config.get`."""

    def __init__(self, box: Box, name: str) -> None:
        super().__init__(box.program)
        self.box, self.name = box, name
        self.field("__self__").add(box)

    def attribute(self, key: Key | None, out: Node, site: Site) -> None:
        if key == "__self__":
            out.add(self.box)

    def call(self, call: Call) -> None:
        self.box.method(self.name, self.program.node(self.box), call)


def show_fields(thing: Thing, site: Site) -> None:
    """The text of a container has those of all that it holds."""
    program = thing.program

    def begin() -> Node:
        inner = dataclasses.replace(site, body=Body(program), guard=program.node())
        thing.each_field(lambda key, node: show(inner, node))
        return inner.guard

    if program.has_own_texts:
        site.control(program.once(begin, thing, "shown"))


def view_of(thing: Thing, site: Site) -> Thing:
    """Its `__dict__`, which shows the fields even of an object that is not open."""
    program, key = thing.program, f"vars {id(thing)}"
    if key not in program.singletons:
        view = program.singletons[key] = Box(program, is_mapping=True)
        view.merge(thing, site)
        thing.merge(view, site)
    return program.singletons[key]


def sequence(program: Program, nodes: list[Node]) -> Box:
    box = Box(program)
    for index, node in enumerate(nodes):
        node.copy_to(box.field(index))
    return box


class Source(Box):
    """An input, or a field of one at any depth. Its type is unknown, and it has every field."""

    is_lazy = True

    def __init__(self, program: Program, channel: str, reader: str, path: tuple[Key, ...] = ()):
        super().__init__(program, is_mapping=True)
        self.channel = channel
        self.reader = reader  # readers of one channel see the same things under other names
        self.path = path
        self.root = self
        self.is_own_field = False  # whether it stands for a field of its own as well
        self.loses_fields = False  # whether the program may remove one
        self.is_appended_to = False
        self.declared: set[Key | None] = set()  # the options that a parser was told of
        self.flags: dict[str, tuple[str, int]] = {}  # each with its option, and its number of words
        self.overwritten: set[Key | None] = set()
        self.children: dict[Key, Source] = {}
        self.home = program.node(self)

    def fill(self, key: Key, node: Node) -> None:
        super().fill(key, node)
        if key in (ANY, SHAPE):
            return
        if key == 0 and self.reader == "argv" and not self.path:  # the program's own name
            node.add(self.program.value)
            return
        child = self
        if self._may_grow(key):
            child = Source(self.program, self.channel, self.reader, (*self.path, key))
            child.root, self.children[key] = self.root, child
        self.is_own_field |= child is self
        child.home.copy_to(node)

    def _may_grow(self, key: Key) -> bool:
        """`node = node.next` would make fields for ever. Past a limit, one stands for its own."""
        if REST in self.path or key in self.path[:-1] or len(self.path) >= _DEEPEST:
            return False
        if self.path and self.reader in _FLAT_READERS:
            return False
        if not self.path or key == REST:
            return True
        self.program.tally[self.channel] += 1
        return self.program.tally[self.channel] <= _MOST_DEEP_FIELDS

    def store(self, key: Key | None, value: Node, site: Site) -> None:
        super().store(key, value, site)
        self.overwritten.add(key)
        if self.channel == ENVIRONMENT or self.reader == "argv":  # which any package may read
            site.escape(value)
            site.act()

    def iterate(self, out: Node, site: Site, loop: Loop | None) -> None:
        self.field(SHAPE).affect(loop.guard if loop else out, Step.COMPUTE, site)
        self.read(None, out)

    def operate(self, other: Node, out: Node, site: Site, in_place: bool) -> None:
        """Nearly always a number or a text, which the edges of the operator cover."""

    def method(self, name: str, receiver: Node, call: Call) -> None:
        is_shared = self.channel == ENVIRONMENT or self.reader == "argv"
        if is_shared and name in ("update", "setdefault", "append", "extend", "insert"):
            for node in call.arguments():
                call.site.escape(node)
        self.loses_fields |= name in ("pop", "popitem", "clear", "remove")
        if self.reader == "argv" and name in ("pop", "insert", "remove"):
            self.read(None, self.field(ANY))
        if name in ("read", "strip", "decode", "__enter__"):
            call.result.add(self)
            call.beyond(0).steer()
        elif name == "tell" and self.is_appended_to:
            call.result.add(self.program.value)
            self.program.askings.append(("size:a file that the program appends to", call.result))
        elif name in names.PROCESS_METHODS:
            call.result.add(self.program.value)
        elif name in ("readline", "readlines"):
            compute(call, Step.TEXT, self.home)
        elif self.channel == FILE and (name in names.LOGGING_METHODS or names.SAVING.match(name)):
            call_unknown_method(name, receiver, call)  # A pickle may hold any object.
        else:
            super().method(name, receiver, call)

    def descendants(self) -> list[Source]:
        """Itself first."""
        return [self, *(each for child in self.children.values() for each in child.descendants())]


def root(program: Program, channel: str, reader: str, name: str = "") -> Source:
    key = f"{reader} {name}"
    if key not in program.roots:
        program.roots[key] = Source(program, channel, reader, (name,) if name else ())
    return program.roots[key]


class Range(Thing):
    """Its elements do not depend on where it stops, so a loop over it is cut short and no more."""

    def __init__(self, program: Program, stop: Node, items: Node) -> None:
        super().__init__(program)
        self.stop, self.items = stop, items
        stop.copy_to(self.field(SHAPE))
        items.copy_to(self.field(ANY))
        items.copy_to(self.field(SHAPE))

    def attribute(self, key: Key | None, out: Node, site: Site) -> None:
        site.derive(Step.COMPUTE, self.program.node(self)).copy_to(out)

    def iterate(self, out: Node, site: Site, loop: Loop | None) -> None:
        self.items.copy_to(out)
        self.program.bounds.append(Bound(self.stop, site, loop))
        if loop:
            self.items.affect(loop.guard, Step.CONTROL, site)

    def method(self, name: str, receiver: Node, call: Call) -> None:
        compute(call, Step.COMPUTE, receiver)


class Wrapper(Thing):
    """`zip`, `enumerate` or a progress bar: a loop over it is one over all that it wraps."""

    def __init__(self, program: Program, wrapped: list[Node], gives_tuples: bool) -> None:
        super().__init__(program)
        self.wrapped, self.gives_tuples = wrapped, gives_tuples
        self._looped: set[tuple[Node, Loop | None]] = set()
        for node in wrapped:
            node.copy_to(self.field(SHAPE))

    def attribute(self, key: Key | None, out: Node, site: Site) -> None:
        site.derive(Step.COMPUTE, self.program.node(self)).copy_to(out)

    def iterate(self, out: Node, site: Site, loop: Loop | None) -> None:
        if (out, loop) in self._looped:  # `loader = tqdm(loader)` wraps itself
            return
        self._looped.add((out, loop))
        row = self.program.once(lambda: Box(self.program), self, "row")
        parts = [row.field(at) if self.gives_tuples else out for at in range(len(self.wrapped))]
        if self.gives_tuples:
            out.add(row)
        for node, part in zip(self.wrapped, parts, strict=True):
            self._iterate_over(node, part, site, loop)

    def _iterate_over(self, node: Node, out: Node, site: Site, loop: Loop | None) -> None:
        node.affect(out, Step.PART, site)
        node.affect(loop.guard if loop else out, Step.CONTROL, site)

        def iterate(thing: Thing) -> None:
            if thing is self and self.gives_tuples:
                site.derive(Step.COMPUTE, node).copy_to(out)
            else:
                thing.iterate(out, site, loop)

        node.watch(iterate)

    def method(self, name: str, receiver: Node, call: Call) -> None:
        if name in names.BAR_METHODS:
            for node in call.arguments() if name in ("update", "reset") else ():
                node.affect(self.field(SHAPE), Step.COMPUTE, call.site)
        else:
            call_outside_method(name, receiver, call)
