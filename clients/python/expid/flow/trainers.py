"""Where Transformers and Lightning take the budget, and where they show it to the program."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from . import names
from .boxes import Box
from .graph import Node, Step
from .program import Call, Program, Sink, Site
from .readers import tracker
from .spread import Spread
from .things import ANY, Key, Opaque, Thing, attribute, call_outside, call_outside_method, merge

_HOLDER = "trainer"


class Holder(Opaque):
    """A trainer, its arguments or its state."""

    def __init__(self, program: Program) -> None:
        super().__init__(program)
        program.told.copy_to(self.field("budget"))

    def attribute(self, key: Key | None, out: Node, site: Site) -> None:
        if key == "__dict__":
            out.add(self)
        else:
            self.program.opaque.attribute(key, out, site)

    def item(self, key: Key | None, index: Node, out: Node, site: Site) -> None:
        self.attribute(key, out, site)

    def merged_into(self, target: Thing) -> None:
        target.field(ANY).add(self.program.opaque)
        for name in names.BUDGET_KEYWORDS:
            self.program.told.copy_to(target.field(name))

    def store(self, key: Key | None, value: Node, site: Site) -> None:
        if key in names.BUDGET_KEYWORDS:
            value.copy_to(self.program.budget)
            site.act()
        elif key not in names.REPORTING_KEYWORDS:
            super().store(key, value, site)

    def method(self, name: str, receiver: Node, call: Call) -> None:
        if name.startswith("to_") or name in ("get", "items", "values", "copy"):
            call.result.add(self)
            self.program.node(self).affect(call.result, Step.TEXT, call.site)
        else:
            call_outside_method(name, self.program.node(self.program.opaque), call)
            self.program.lent.field(name).affect(call.result, Step.COMPUTE, call.site)
            self.program.lent.field(name).watch(lambda thing: thing.call(call))

    def iterate(self, out: Node, site: Site, loop: object) -> None:
        self.attribute(None, out, site)

    def on_escape(self, site: Site) -> None:
        pass


def prepare(program: Program) -> None:
    """Any object of an installed package may be the trainer's, so these names count on all."""
    holder = program.singletons[_HOLDER] = Holder(program)
    for name in names.BUDGET_MEMBERS:
        program.told.copy_to(program.lent.field(name))
    for name in names.LOGGED_MEMBERS:
        program.lent.field("log_history").copy_to(program.lent.field(name))
    for name in names.BUDGET_HOLDERS:
        program.lent.field(name).add(holder)
    program.lent.field("logger").add(tracker(program, "lightning.loggers"))
    program.lent.field("logger").copy_to(program.lent.field("loggers"))


def follow_monitors(program: Program) -> None:
    """A metric that a schedule or an early stop monitors is not only logged."""
    monitored = {node.literal for node in program.monitors}
    for call in program.logged if monitored else ():
        name = call.argument(0, "name").literal
        if name is None or monitored & {name, None}:
            for node in call.arguments():
                call.site.sink(node)


def budget_metrics(program: Program, spread: Spread) -> list[Call]:
    return [call for call in program.logged if any(map(spread.reaches, call.arguments()))]


def is_renewed(log: Call) -> bool:
    """Whether each of Lightning's steps replaces this metric, so that one more step rights it."""
    program, tree = log.site.program, log.tree
    if program.trainer != "lightning" or not tree or not tree.args:
        return False
    if not isinstance(tree.args[0], ast.Constant) or log.mappings or "on_epoch" in log.keywords:
        return False
    hooks = (it for it in program.functions if it.body is log.site.body)
    step = next((it.tree for it in hooks if it.name == "training_step"), None)
    for statement in step.body if isinstance(step, ast.FunctionDef) else ():
        if isinstance(statement, ast.Expr) and statement.value is tree:
            return True
        if any(isinstance(it, ast.Return) for it in ast.walk(statement)):
            break
    return False


def timing_settings(program: Program, needed: set[Node]) -> set[str]:
    """When to log and to save is in no ID, but a hook may train by it, or draw when it is due."""
    hooks = {it.name for it in program.functions if it.body.entry in needed}
    return {
        name
        for hook, settings in (names.TIMING_SETTINGS.items() if program.trainer else ())
        for name in settings
        if hook in hooks or program.lent.fields.get(name) in needed
    }


def renamings(trees: list[ast.Module]) -> Iterator[tuple[str, str]]:
    """Each option that the source hands to a counted setting, as in `learning_rate=args.rate`."""
    yield "lr", "learning_rate"
    for node in (node for tree in trees for node in ast.walk(tree)):
        if isinstance(node, ast.keyword) and node.arg and node.arg in names.COUNTED_SETTINGS:
            match node.value:
                case ast.Name(name) | ast.Attribute(_, name):
                    yield name, node.arg
                case ast.Subscript(_, ast.Constant(str(name))):
                    yield name, node.arg


def construct(call: Call, order: tuple[str, ...] = ("model", "args")) -> None:
    """A trainer or its arguments. The budget may be given here, and nowhere else."""
    site, program = call.site, call.site.program
    if not program.trainer:
        call_outside(call)
        return
    site.act()
    call.result.add(program.singletons[_HOLDER])
    given = Box(program, is_mapping=True)
    for name, node in [
        *zip(order, call.positional, strict=False),
        *call.keywords.items(),
    ]:
        node.copy_to(given.field(name))
    for node in [*call.positional[len(order) :], *([call.starred] if call.starred else [])]:
        site.escape(node)
    for mapping in call.mappings:
        merge(given, mapping, site)
    arguments = program.node()
    given.read("args", arguments)
    arguments.watch(lambda thing: _take_arguments(thing, site))
    site.sink(arguments, Sink.ITSELF)
    for name in names.BUDGET_KEYWORDS:
        given.read(name, program.budget)

    def take(key: Key, node: Node) -> None:
        if key in names.REPORTING_KEYWORDS - names.OUTPUT_KEYWORDS:  # A hook may ask for it.
            node.affect(program.lent.field(key), Step.CONTROL, site)
        elif key not in (*names.BUDGET_KEYWORDS, *names.OUTPUT_KEYWORDS, "args"):
            site.escape(node, Sink.SETTING)

    given.each_field(take)


def _take_arguments(arguments: Thing, site: Site) -> None:
    """Arguments that a parser made. Those that the program made have given their budget."""
    if not isinstance(arguments, Opaque):
        for name in names.BUDGET_KEYWORDS[1:]:
            attribute(site.program.node(arguments), name, site).copy_to(site.program.budget)
