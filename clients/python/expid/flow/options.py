"""The options that the training needs but that the config lacks, with their values at the launch.

Two launches that agree on the config and on these values must train alike. So a value is left out
only if nothing needs it, or if one field of the config, always the same, is equal to it.
"""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator, Mapping

from .boxes import COMMAND_LINE, ENVIRONMENT, FILE, Source
from .graph import Node
from .launches import Run
from .live import ABSENT, MISSING, Finder, counted_form, fields_of, is_same
from .program import Sink
from .reading import Reading
from .spread import Needs, Origins, origins
from .things import REST, SHAPE, Key, attribute

Field = tuple[str, ...]
_MOST_FIELDS = 5000
# Each process of one job has its own.
_NEVER_COUNTED = ("local_rank", "device")


def leaves(config: object, path: Field = ()) -> Iterator[tuple[Field, object]]:
    if isinstance(config, Mapping) and config:
        for key, value in config.items():
            yield from leaves(value, (*path, str(key)))
    elif path:
        yield path, config


class Options:
    def __init__(self, reading: Reading, runs: list[Run], config: object, budget: list[Field]):
        """Adds to the graph, which must be finished again."""
        self.reading, self.program, self.runs = reading, reading.program, runs
        self.values = dict(leaves(config))
        self.budget = budget
        self.nodes: dict[Field, Node] = {(): self.program.union(*(run.config for run in runs))}
        for field in [*budget, *list(self.values)[:_MOST_FIELDS]] if runs else ():
            self._node(field)
        self.counted: dict[str, object] = {}
        self._fields: dict[object, Field] = {}
        self._by_name: dict[str, list[Field]] = {}

    def _node(self, field: Field) -> Node:
        if field not in self.nodes:
            parent, site = self._node(field[:-1]), self.runs[0].made.site
            node = self.nodes[field] = attribute(parent, field[-1], site)
            if field[-1].isdigit():
                attribute(parent, int(field[-1]), site).copy_to(node)
        return self.nodes[field]

    def find(self, budget: Origins, config: object) -> tuple[dict[str, object], set[str]]:
        """The options, and the variables of the environment that only made the config."""
        self._budget_origins = {*budget.same, *budget.sources()}
        for field in self.values:
            self._by_name.setdefault(field[-1], []).append(field)
            for node in origins(self.nodes[field]).same if field in self.nodes else ():
                for each in (node, *node.things):
                    self._fields.setdefault(each, field)
        self._finder = Finder(self.reading, self.nodes[()], config)
        given = [each for each in (*self._fields, *budget.sources()) if isinstance(each, Source)]
        self._config_files = {each.root for each in given if each.channel == FILE}
        if not self._count(self._needs(budget)):
            self._config_files = set()  # their paths count instead, and their contents as inputs
            self._count(self._needs(budget))
        variables = {each for each in given if each.channel == ENVIRONMENT and len(each.path) == 1}
        return self.counted, {
            str(each.path[0])
            for each in variables
            if each.path != (REST,) and (not self._is_needed(each) or self._is_in_config(each))
        }

    def _is_in_config(self, variable: Source) -> bool:
        value = self.values.get(self._fields.get(variable, ()), MISSING)
        return os.environ.get(str(variable.path[0])) == str(value)

    def _needs(self, budget: Origins) -> Needs:
        reads = self.program.reads
        unread = {read.content for read in reads if self._config_files & read.content.things.keys()}
        needs = self.needs = Needs(unread)
        for node, kind in self.program.sinks:
            if kind is not Sink.SETTING:
                needs.add(node, kind)
        for node, kind in self.program.sinks:
            if kind is Sink.SETTING:
                needs.add(node, Sink.USE, stop=budget.same)
        for bound in self.program.bounds:
            needs.add(bound.node, Sink.USE, stop=budget.same)
        self._touched = {thing for node in needs.nodes for thing in node.things}
        return needs

    def _is_needed(self, source: Source) -> bool:
        return (
            self.program.is_reflective or source in self._touched or source.root in self.needs.whole
        )

    def _count(self, needs: Needs) -> bool:
        """Gives whether the value of each needed field of the config's files was found."""
        self.counted, is_complete = {}, True
        for root in list(self.program.roots.values()):
            if root.channel == ENVIRONMENT or (
                root.channel == FILE and root not in self._config_files
            ):
                continue
            if not self._count_source(root, self._finder.value_of(root)):
                is_complete = is_complete and root.channel != FILE
                if root.channel == COMMAND_LINE:
                    self.counted["argv"] = counted_form("argv", sys.argv[1:])
        return is_complete

    def _count_source(self, source: Source, value: object) -> bool:
        """Gives whether all that is needed of it has a known value."""
        rest = source.children.get(REST)
        is_whole = self.program.is_reflective or source in self.needs.whole or rest in self._touched
        fields = fields_of(value, source)
        if value is MISSING:
            inner = [each for key, each in source.children.items() if key != REST]
            if is_whole or (source in self._touched and not inner):
                return False
            return all([self._count_source(each, self._finder.value_of(each)) for each in inner])  # noqa: C419
        if fields is None:
            if is_whole or any(each in self._touched for each in source.descendants()):
                self.count(_name(source), value, source)
            return True
        if source.reader == "argv" and source.fields.get(SHAPE) in self.needs.nodes:
            self.count("len(argv)", len(sys.argv), None)
        keys: list[Key] = [*(fields if is_whole else ()), *source.children]
        for key in dict.fromkeys(keys):
            child = source.children.get(key)
            if is_whole and key != REST:
                self.count(_name(source, key), self._finder.member(value, key, source), child)
            elif child and key != REST:
                self._count_source(child, self._finder.member(value, key, source))
        return True

    def count(self, name: str, value: object, origin: Source | Node | None) -> None:
        last = name.rpartition(".")[2]
        if last in _NEVER_COUNTED:
            return
        if (fields := fields_of(value)) and len(fields) <= _MOST_FIELDS and name.count(".") < 8:
            for key, inner in fields.items():
                child = origin.children.get(key) if isinstance(origin, Source) else origin
                self.count(f"{name}.{key}", inner, child)
            return
        field = self._fields.get(origin) if origin else None
        if field is None or (isinstance(origin, Node) and last in self._by_name):
            # By its name alone it is not the budget, since nothing then follows what it does.
            is_holder = isinstance(origin, Node) and "." in name
            named = self._by_name.get(last, [])
            is_budget = origin in self._budget_origins or is_holder
            field = next((each for each in named if is_budget or each not in self.budget), None)
        if value is ABSENT and field is None:
            return
        if field is None or not is_same(value, self.values[field]):
            form = counted_form(name, value)
            while self.counted.setdefault(name, form) != form:
                name += "'"


def _name(source: Source, *more: Key) -> str:
    path = (*source.path, *more)
    if source.reader == "argv":
        return "argv" + "".join(f"[{key}]" for key in path)
    return ".".join(map(str, path)) or source.channel
