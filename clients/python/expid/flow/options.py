"""The options that the training needs but that the config lacks, with their values at the launch.

Two launches that agree on the config and on these values must train alike. So a value is left out
only if nothing needs it, or if one field of the config, always the same, is equal to it.
"""

from __future__ import annotations

import ast
import os
import sys
from collections.abc import Iterator, Mapping, Sequence

from .boxes import COMMAND_LINE, ENVIRONMENT, FILE, Source
from .graph import Node
from .launches import Run, Stage
from .live import ABSENT, MISSING, Finder, counted_form, fields_of, is_same
from .program import Sink
from .reading import Reading
from .spread import Needs, Origins, origins
from .sweeps import Later
from .things import REST, SHAPE, Key, attribute

Field = tuple[str, ...]
_MOST_FIELDS = 5000
# Each process of one job has its own.
_NEVER_COUNTED = ("local_rank", "device")
# A trainer's settings that no profile clears, so that an option which equals one counts through it.
_COUNTED_SETTINGS = (
    *("learning_rate", "lr", "weight_decay", "warmup_steps", "lr_scheduler_type", "optim", "seed"),
    *("per_device_train_batch_size", "batch_size", "gradient_accumulation_steps", "max_grad_norm"),
    *("adam_beta1", "adam_beta2", "adam_epsilon", "label_smoothing_factor"),
    *("accumulate_grad_batches", "gradient_clip_val"),
)


def leaves(config: object, path: Field = ()) -> Iterator[tuple[Field, object]]:
    if isinstance(config, Mapping) and config:
        for key, value in config.items():
            yield from leaves(value, (*path, str(key)))
    elif path:
        yield path, config


def arguments() -> list[str]:
    """A notebook has none. Its kernel is given the file of a connection, which is always new."""
    return [] if sys.argv[0].endswith("kernel_launcher.py") else sys.argv[1:]


def _renamings(trees: list[ast.Module]) -> Iterator[tuple[str, str]]:
    """Each option that the source hands to such a setting, as in `learning_rate=args.rate`."""
    yield "lr", "learning_rate"
    for node in (node for tree in trees for node in ast.walk(tree)):
        if isinstance(node, ast.keyword) and node.arg in _COUNTED_SETTINGS:
            match node.value:
                case ast.Name(name) | ast.Attribute(_, name):
                    yield name, node.arg
                case ast.Subscript(_, ast.Constant(str(name))):
                    yield name, node.arg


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

    def find(self, budget: Origins) -> tuple[dict[str, object], set[str]]:
        """The options, and the variables of the environment that only made the config."""
        self._budget_origins = {*budget.same, *budget.sources()}
        for field in self.values:
            self._by_name.setdefault(field[-1], []).append(field)
            for node in origins(self.nodes[field]).same if field in self.nodes else ():
                for each in (node, *node.things):
                    self._fields.setdefault(each, field)
        for option, setting in _renamings(self.reading.trees) if self.program.trainer else ():
            if setting in self._by_name:
                self._by_name.setdefault(option, self._by_name[setting])
        self._finder = Finder(self.reading)
        given = [each for each in (*self._fields, *budget.sources()) if isinstance(each, Source)]
        self._config_files = {each.root for each in given if each.channel == FILE}
        if not self._count(budget):
            self._config_files = set()  # their paths count instead, and their contents as inputs
            self._count(budget)
        variables = {each for each in given if each.channel == ENVIRONMENT and len(each.path) == 1}
        return self.counted, {
            str(each.path[0])
            for each in variables
            if each.path != (REST,) and (not self._is_needed(each) or self._is_in_config(each))
        }

    def _is_in_config(self, variable: Source) -> bool:
        value = self.values.get(self._fields.get(variable, ()), MISSING)
        return os.environ.get(str(variable.path[0])) == str(value)

    def _find_needs(self, budget: Origins) -> None:
        reads = self.program.reads
        unread = {read.content for read in reads if self._config_files & read.content.things.keys()}
        needs = self.needs = Needs(unread)
        is_later = Later(self.reading).holds
        is_stage = any(isinstance(run, Stage) for run in self.runs)
        sinks = [
            sink for sink, sites in self.program.sinks.items() if not all(map(is_later, sites))
        ]
        for node, kind in sinks:
            if kind is not Sink.SETTING:  # what a stage saves is its output
                needs.add(node, Sink.USE if is_stage and kind is Sink.SAVE else kind)
        for run in self.program.launches:  # this one may go on from what another has trained
            if run not in self.runs and not isinstance(run, Stage) and not is_later(run.made.site):
                needs.add(run.config, Sink.USE)
        limits = [bound.node for bound in self.program.bounds if not is_later(bound.site)]
        for node in [*limits, *(node for node, kind in sinks if kind is Sink.SETTING)]:
            needs.add(node, Sink.USE, stop=budget.same)
        handed = needs.nodes - self.reading.disk.read_paths()
        for write in self.program.writes:  # of a file that an installed package is told of
            if handed.intersection(self.reading.disk.mentions([write])):
                needs.add(write.content, Sink.USE)
        self._touched = {thing for node in needs.nodes for thing in node.things}

    def _is_needed(self, source: Source) -> bool:
        return (
            self.program.is_reflective or source in self._touched or source.root in self.needs.whole
        )

    def _count(self, budget: Origins) -> bool:
        """Gives whether the value of each needed field of the config's files was found."""
        self._find_needs(budget)
        self.counted, is_complete = {}, True
        if arguments() and all(
            root.channel != COMMAND_LINE for root in self.program.roots.values()
        ):
            self.counted["argv"] = self._command_line(budget)  # only a package can have read it
        for root in list(self.program.roots.values()):
            if root.channel == ENVIRONMENT or (
                root.channel == FILE and root not in self._config_files
            ):
                continue
            if not self._count_source(root, self._finder.value_of(root)):
                is_complete = is_complete and root.channel != FILE
                if root.channel == COMMAND_LINE:
                    self.counted["argv"] = self._command_line(budget)
        return is_complete

    def _count_source(self, source: Source, value: object) -> bool:
        """Gives whether all that is needed of it has a known value."""
        is_touched = source in self._touched
        is_whole = (
            self.program.is_reflective
            or source in self.needs.whole
            or source.children.get(REST) in self._touched
            or (source.is_own_field and is_touched)
        )
        children = {key: child for key, child in source.children.items() if key != REST}
        fields = fields_of(value, source)
        if value is MISSING and (is_whole or (is_touched and not children)):
            return False
        if value is not MISSING and fields is None:
            if is_whole or any(each in self._touched for each in source.descendants()):
                self.count(_name(source), value, [source])
            return True
        if source.reader == "argv" and source.fields.get(SHAPE) in self.needs.nodes:
            self.count("len(argv)", len(sys.argv), [])
        for key, inner in fields.items() if fields and is_whole else ():
            self.count(_name(source, key), inner, [children[key]] if key in children else [])
        found = []
        for key, child in children.items():
            inner = MISSING if value is MISSING else self._finder.member(value, key)
            is_lost = inner is ABSENT and (source.loses_fields or key in source.declared)
            is_doubtful = key in source.declared & source.overwritten
            if inner is MISSING or is_lost:
                inner = self._finder.value_of(child)
                is_doubtful = child in self._finder.doubtful
            before = len(self.counted)
            found.append(self._count_source(child, inner))
            found.append(not is_doubtful or len(self.counted) == before)
        return all(found)

    def _command_line(self, budget: Origins) -> object:
        """All of it, for want of better, but for the one word that plainly is the budget."""
        words = [part for word in arguments() for part in word.split("=", 1)]
        values = {str(self.values.get(field)) for field in self.budget}
        given = [each for each in budget.sources() if each.channel == COMMAND_LINE and each.path]
        names = {field[-1] for field in self.budget} | {str(each.path[-1]) for each in given}
        places = [at for at, word in enumerate(words) if word in values]
        if len(places) == 1:
            flag = words[places[0] - 1].replace("-", "_") if places[0] else ""
            if flag.endswith(tuple(names)) or (given and not flag):
                words[places[0]] = ""
        return counted_form("argv", words)

    def count(self, name: str, value: object, holders: Sequence[Source | Node]) -> None:
        """`holders` are what the graph has for this value."""
        last = name.rpartition(".")[2]
        if last in _NEVER_COUNTED:
            return
        if (fields := fields_of(value)) and len(fields) <= _MOST_FIELDS and name.count(".") < 8:
            things = [t for h in holders for t in (h.things if isinstance(h, Node) else [h])]
            for key, inner in fields.items():
                nodes = [thing.fields[key] for thing in things if key in thing.fields]
                self.count(f"{name}.{key}", inner, nodes)
            return
        # A name alone does not make it the budget, since nothing would follow what it does then.
        is_budget = not self._budget_origins.isdisjoint(holders)
        named = [f for f in self._by_name.get(last, []) if is_budget or f not in self.budget]
        given = [self._fields[each] for each in holders if each in self._fields]
        field = next(iter([*(f for f in given if f in named), *given, *named]), None)
        if is_budget and any(is_same(value, self.values.get(each)) for each in self.budget):
            return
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
