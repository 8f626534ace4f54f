"""The graph of where values can go, and the worklist that completes it.

A node is a variable, a field or an expression. It holds the things (functions, containers, objects
of installed packages) that may be there at any time, and has an edge to each node that its value
can affect. The graph ignores the order of statements and which call a function is serving, so it
may show a flow that never happens. It must never lack one that can: that would be a false hit.
"""

from __future__ import annotations

import enum
from collections import deque
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar

if TYPE_CHECKING:
    from .program import Site
    from .things import Thing

MOST_STEPS = 1_200_000
_MOST_THINGS = 64  # in one node
_STEPS_PER_NODE = 4  # so that the limit on steps bounds memory too
Kind = TypeVar("Kind")


class TooLarge(Exception):
    """The graph was not complete after MOST_STEPS."""


class Step(enum.Enum):
    """What happens to a value along an edge."""

    COPY = enum.auto()
    SAME = enum.auto()  # a copy of which the things are passed on separately
    NUMBER = enum.auto()  # int(x)
    SHIFT = enum.auto()  # x + 1, or x times the steps in an epoch, which can still bound a loop
    TEXT = enum.auto()  # f"{x}"
    JOIN = enum.auto()  # x / y or x + y, which joins paths and texts, and computes with numbers
    COMPUTE = enum.auto()
    PART = enum.auto()  # x.y or x[y], where x itself, and not only a field of it, is affected
    PRESENCE = enum.auto()  # x is None
    CONTROL = enum.auto()  # x decides whether something happens
    READ = enum.auto()  # from a path to what the file holds
    NAME = enum.auto()  # two paths may be one file, and nothing else passes


# These look at a value alone. The others also take in whatever its fields hold.
SHALLOW = frozenset({Step.COPY, Step.SAME, Step.PART, Step.PRESENCE, Step.CONTROL, Step.NAME})


class Tasks(deque[tuple[Callable[[Any], object], Any]]):
    steps = 0  # the work done so far
    spill: Callable[[Node, Thing], None]  # takes a thing for which its node has no room


class Node:
    __slots__ = ("copies", "edges", "inputs", "literal", "owner", "tasks", "things", "watchers")

    def __init__(self, tasks: Tasks, owner: Thing | None = None) -> None:
        tasks.steps += _STEPS_PER_NODE
        self.tasks = tasks
        self.owner = owner  # the thing of which this is a field
        self.literal: object = None
        # Dicts serve as sets that keep their order, so that every launch finds the same.
        self.things: dict[Thing, None] = {}
        self.copies: dict[Node, None] = {}
        self.edges: list[tuple[Node, Step, Site]] = []
        self.inputs: list[tuple[Node, Step]] = []
        self.watchers: list[Callable[[Thing], object]] = []

    def add(self, thing: Thing) -> None:
        pending, tasks = [self], self.tasks
        while pending:
            node = pending.pop()
            if thing in node.things:
                continue
            if len(node.things) >= _MOST_THINGS and not thing.is_generic:
                tasks.spill(node, thing)
                continue
            tasks.steps += 1
            node.things[thing] = None
            thing.nodes.append(node)
            pending += node.copies
            for watcher in node.watchers:
                tasks.append((watcher, thing))

    def watch(self, watcher: Callable[[Thing], object]) -> None:
        """Has `watcher` called once for each thing that is here, or ever comes here."""
        self.watchers.append(watcher)
        self.tasks.extend([(watcher, thing) for thing in self.things])

    def watch_for(self, kind: type[Kind], watcher: Callable[[Kind], object]) -> None:
        self.watch(lambda thing: watcher(thing) if isinstance(thing, kind) else None)

    def copy_to(self, target: Node) -> None:
        if target is not self and target not in self.copies:
            self.copies[target] = None
            target.inputs.append((self, Step.COPY))
            for thing in list(self.things):
                target.add(thing)

    def affect(self, target: Node, step: Step, site: Site) -> None:
        self.edges.append((target, step, site))
        target.inputs.append((self, step))


class Graph:
    def __init__(self) -> None:
        self.tasks = Tasks()

    def node(self, *things: Thing) -> Node:
        node = Node(self.tasks)
        for thing in things:
            node.add(thing)
        return node

    def union(self, *nodes: Node) -> Node:
        union = Node(self.tasks)
        for node in nodes:
            node.copy_to(union)
        return union

    def check_size(self) -> None:
        if self.tasks.steps + len(self.tasks) > MOST_STEPS:
            raise TooLarge

    def solve(self) -> None:
        tasks = self.tasks
        while tasks:
            tasks.steps += 1
            self.check_size()
            task, argument = tasks.popleft()
            task(argument)
