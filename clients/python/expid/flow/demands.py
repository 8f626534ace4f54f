"""Finds which of a program's inputs its training needs, and which variables hold them.

It walks back from everything that may affect the training. An input that this walk misses would
not count in the model's ID, and two launches that differ in it would share a result.
"""

from __future__ import annotations

from . import askings, results, sweeps, trainers
from .boxes import Box, Source
from .classes import Instance
from .graph import Node, Step
from .launches import Run, Stage
from .program import Sink
from .reading import Reading
from .scopes import Scope
from .spread import Needs, Origins, origins
from .summary import (
    COMMAND_LINE,
    ENVIRONMENT,
    FILE,
    MOST_FIELDS,
    Demand,
    Field,
    Input,
    Slot,
    Summary,
    SweepVariable,
    Variable,
)
from .things import REST, SHAPE, Thing, attribute

_STILL_TEXT = (Step.COPY, Step.SAME, Step.TEXT, Step.JOIN, Step.PART)


class Demands:
    def __init__(self, reading: Reading, runs: list[Run], fields: list[Field]) -> None:
        """Adds a node for each field of the config to the graph, which must be finished again."""
        self.reading, self.program, self.runs = reading, reading.program, runs
        self.nodes: dict[Field, Node] = {(): self.program.union(*(run.config for run in runs))}
        self._config_fields = fields[:MOST_FIELDS] if runs else []
        for field in self._config_fields:
            self._node(field)
        self._copied_to: dict[Node | Thing, Field] = {}
        self._inputs: dict[Source, Input] = {}
        self._slots: dict[Node | Source, int] = {}

    def _node(self, field: Field) -> Node:
        if field not in self.nodes:
            parent, site = self._node(field[:-1]), self.runs[0].made.site
            node = self.nodes[field] = attribute(parent, field[-1], site)
            if field[-1].isdigit():
                attribute(parent, int(field[-1]), site).copy_to(node)
        return self.nodes[field]

    def summarize(self, budget: Origins) -> Summary:
        for field in self._config_fields:
            for node in origins(self.nodes[field]).same:
                self._copied_to.setdefault(node, field)
                for thing in node.things:
                    self._copied_to.setdefault(thing, field)
        roots = list(self.program.roots.values())
        for root in roots:
            self._input(root)
        sources = budget.sources()
        given = [each for each in (*self._copied_to, *sources) if isinstance(each, Source)]
        config_files = {each.root for each in given if each.channel == FILE}
        sweep = sweeps.Sweep(self.reading, budget)
        summary = sweep.summary
        # Code that is evaluated may read the command line in a way of its own.
        is_read = any(root.channel == COMMAND_LINE for root in roots)
        summary.reads_command_line = is_read and not self.program.is_reflective
        summary.own_flags, summary.acting_flags = self._own_flags(), self.program.acting_flags
        summary.budget_flags = {
            str(each.path[-1]) for each in sources if each.channel == COMMAND_LINE and each.path
        }
        self._locate(summary, budget, sweep)
        for files in [config_files, set()] if config_files else [config_files]:
            summary.demands.append(self._demand(budget, given, files, sweep))
        return summary

    def _slot(self, holder: Node | Source) -> int:
        return self._slots.setdefault(holder, len(self._slots))

    def _input(self, source: Source) -> Input:
        children = {key: self._input(each) for key, each in source.children.items()}
        children.pop(REST, None)
        made = self._inputs[source] = Input(
            source.channel,
            source.reader,
            source.path,
            self._slot(source),
            children,
            bool(source.children),
            source.loses_fields,
            source.declared,
            source.overwritten,
        )
        return made

    def _locate(self, summary: Summary, budget: Origins, sweep: sweeps.Sweep) -> None:
        """Notes the variables in which an input, or a field of the config, may be found."""
        leading = _leading_to(
            [
                *(node for source in self._inputs for node in source.nodes),
                *(each for each in self._copied_to if isinstance(each, Node)),
                *budget.same,
            ]
        )

        def variables(scope: Scope) -> list[Variable]:
            return [
                Variable(name, self._slot(node), scope.bindings[name] > 1)
                for name, node in scope.variables.items()
                if node in leading
            ]

        for depth, function in enumerate(self.reading.functions):
            summary.locals[depth] = variables(function.scope) if function else []
        summary.globals = {file: variables(scope) for file, scope in self.reading.scopes.items()}
        for candidate in sweep.candidates:
            for node in candidate.nodes:
                self._slot(node)
        budgets = {*budget.same, *budget.sources()}
        holders = list(self._slots)
        for holder in holders:  # which grows as fields get their slots
            slot = Slot(self._copied_to.get(holder), holder in budgets)
            summary.slots.append(slot)
            things: list[Thing] = list(holder.things) if isinstance(holder, Node) else [holder]
            slot.inputs = self._inputs_among(things)
            for thing in things:
                for key, node in thing.fields.items() if isinstance(thing, (Box, Instance)) else ():
                    if node in leading:
                        holders += [] if node in self._slots else [node]
                        slot.fields.setdefault(key, []).append(self._slot(node))

    def _inputs_among(self, things: list[Thing]) -> list[tuple[Input, bool]]:
        """A variable that may hold several options of one parser cannot tell what each is."""
        sources = [each for each in things if isinstance(each, Source)]
        roots = [each.root for each in sources]
        return [
            (self._inputs[each], len(sources) == 1)
            for each in sources
            if roots.count(each.root) == 1
        ]

    def _demand(
        self, budget: Origins, given: list[Source], config_files: set[Source], sweep: sweeps.Sweep
    ) -> Demand:
        """The fields of `config_files` count. Any other file counts by its path and as an input."""
        needs, beyond_placement = self._needs(budget, config_files)
        is_all = self.program.is_reflective
        touched = {each for each in self._inputs if not needs.nodes.isdisjoint(each.nodes)}
        whole = {
            each
            for each in self._inputs
            if is_all
            or each in needs.whole
            or each.children.get(REST) in touched
            or (each.is_own_field and each in touched)
        }
        variables = {
            str(each.path[0]): self._copied_to.get(each, ())
            if is_all or each in touched or each.root in needs.whole
            else None
            for each in given
            if each.channel == ENVIRONMENT and len(each.path) == 1 and each.path != (REST,)
        }
        roots = self.program.roots.values()
        iterated = [each for each in self._inputs if is_all or _is_iterated(each, needs)]
        # The program may read the config's file a second time, so those are matched by name.
        sections = {each.path[-1:] for each in iterated if each.channel == FILE}
        return Demand(
            [
                self._inputs[root]
                for root in roots
                if root.channel != ENVIRONMENT and (root.channel != FILE or root in config_files)
            ],
            {self._inputs[each] for each in touched},
            {self._inputs[each] for each in whole},
            {self._inputs[each] for each in iterated},
            [
                field
                for field, node in self.nodes.items()
                if is_all
                or field[-1:] in sections
                or any(_is_iterated(thing, needs) for thing in node.things)
                or not (_is_followed(node) or self.program.trainer)
            ],
            [
                field
                for field in self._config_fields
                if field[-1].endswith(("name", "dir")) and self._is_computed_with(field, needs)
            ],
            self._typed_fields(needs),
            self._idle_flags(touched, whole),
            any(root.reader == "argv" and root.fields.get(SHAPE) in needs.nodes for root in roots),
            {
                slot
                for each, slot in self._slots.items()
                if is_all
                or not beyond_placement.isdisjoint([each] if isinstance(each, Node) else each.nodes)
            },
            variables,
            [
                SweepVariable(each.depth, each.name, self._slots[node], each.is_given)
                for each in sweep.candidates
                if (node := each.needed_node(needs))
            ],
            sweep.survivors(needs),
            sweep.has_replicates(needs),
            askings.needed(self.program, needs, beyond_placement),
            askings.idle_looks(self.program, needs),
            trainers.timing_settings(self.program, needs.nodes),
            next(filter(None, (run.verdict_use(needs.nodes) for run in self.runs)), None),
        )

    def _is_computed_with(self, field: Field, needs: Needs) -> bool:
        """Whether a text gives a number, a condition or a seed, and not only a path or a label."""
        uses = {node for _, call in self.program.seedings for node in call.arguments()}
        uses.update(self.program.generator_seeds)
        uses.update(text for text, answer in self.program.searches if answer in needs.nodes)
        if field[-1].endswith("name"):  # A package may look up a task or a module by it.
            sinks = self.program.sinks
            uses.update(node for node, kind in sinks if kind is Sink.USE and node in needs.nodes)
        # What is read from an output directory counts as an input, with that directory.
        telling = (Step.NUMBER, Step.COMPUTE, *([Step.READ] if field[-1].endswith("name") else []))
        reached = list(origins(self.nodes[field]).same)
        seen = set(reached)
        for node in reached:
            steps = [*((it, Step.COPY) for it in node.copies), *(it[:2] for it in node.edges)]
            for target, step in steps:
                if step in telling and target in needs.nodes:
                    return True
                if step in _STILL_TEXT and target not in seen:
                    seen.add(target)
                    reached.append(target)
        return not uses.isdisjoint(seen)

    def _typed_fields(self, needs: Needs) -> list[Field]:
        """Those that are asked for their type, or give it to an array or a text, as `snr2.0`."""
        asked = [value for value, answer in self.program.typed if answer in needs.nodes]
        asked += (it for node in needs.nodes for it, step in node.inputs if step is Step.TEXT)
        found = origins(self.program.union(*asked))
        same = found.same.keys() | found.computed.keys()
        return [
            it for it in self._config_fields if same and same & origins(self.nodes[it]).same.keys()
        ]

    def _own_flags(self) -> set[str] | None:
        """A program that does not refuse unknown flags may leave them for a package."""
        roots = {it.reader: it for it in self.program.roots.values() if it.channel == COMMAND_LINE}
        is_lenient = roots.keys() == {"argv"} or "rest" in roots
        if not (is_lenient and self.program.foreign.nodes):
            return None
        return {flag for root in roots.values() for flag in root.flags}

    def _idle_flags(self, touched: set[Source], whole: set[Source]) -> dict[str, int]:
        readers = [root for root in self.program.roots.values() if root.channel == COMMAND_LINE]
        needed = [root for root in readers if (touched | whole).intersection(root.descendants())]
        if len(needed) != 1 or needed[0] in whole:
            return {}
        return {
            flag: length
            for flag, (name, length) in needed[0].flags.items()
            if length and flag.startswith("-") and needed[0].children.get(name) not in touched
        }

    def _needs(self, budget: Origins, config_files: set[Source]) -> tuple[Needs, set[Node]]:
        """All that is needed, and the part of it that does more than choose a device."""
        program, disk = self.program, self.reading.disk
        needs = Needs(
            {it.content for it in program.reads if config_files & it.content.things.keys()}
        )
        is_later = sweeps.Later(self.reading).holds
        is_stage = any(isinstance(run, Stage) for run in self.runs)
        sinks = [sink for sink, sites in program.sinks.items() if not all(map(is_later, sites))]
        for node, kind in sinks:
            if kind not in (Sink.SETTING, Sink.DEVICE):  # What a stage saves is its output.
                needs.add(node, Sink.USE if is_stage and kind is Sink.SAVE else kind)
        for run in program.launches:  # This one may go on from what another has trained.
            if run not in self.runs and not isinstance(run, Stage) and not is_later(run.made.site):
                needs.add(run.config, Sink.USE)
        limits = [bound.node for bound in program.bounds if not is_later(bound.site)]
        limits += (it for it, at in results.shaping(program, self.runs, disk) if not is_later(at))
        for node in [*limits, *(node for node, kind in sinks if kind is Sink.SETTING)]:
            needs.add(node, Sink.USE, stop=budget.same)
        handed = needs.nodes - disk.read_paths()
        given = [
            *program.given_to_foreign,
            *(it for each in program.commands for it in each.arguments()),
        ]
        places = origins(program.union(*given)).same.keys() & needs.nodes
        for write in program.writes:  # of a file that a package is told of, or of its directory
            if handed.intersection(disk.mentions([write])) or disk.is_made_of(write.path, places):
                needs.add(write.content, Sink.USE)
        for node in disk.copied_in(handed):
            needs.add(node, Sink.USE)
        beyond_placement = set(needs.nodes)
        for node, kind in sinks:
            if kind is Sink.DEVICE:
                needs.add(node, Sink.USE)
        return needs, beyond_placement


def _is_followed(node: Node) -> bool:
    return bool(node.things) and all(isinstance(it, (Box, Instance)) for it in node.things)


def _is_iterated(thing: Thing, needs: Needs) -> bool:
    return thing in needs.whole or thing.fields.get(SHAPE) in needs.nodes


def _leading_to(nodes: list[Node]) -> set[Node]:
    """These nodes, and all that hold an object from whose fields one of them can be reached."""
    found, owners = set(nodes), set[Thing]()
    for node in nodes:
        if isinstance(node.owner, (Box, Instance)) and node.owner not in owners:
            owners.add(node.owner)
            nodes += [each for each in node.owner.nodes if each not in found]
            found.update(node.owner.nodes)
    return found
