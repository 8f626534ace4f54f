"""What expid's own objects give a program, and take from it."""

from __future__ import annotations

from .boxes import Box, Range, Source, Wrapper
from .graph import Node, Step
from .program import Call, Loop, Sink, Site
from .readers import load
from .things import ANY, Key, Thing, Value, attribute, call_outside, compute


class Fixed(Box):
    """A reply of the service. Any field that is not named as safe depends on the budget."""

    is_lazy = True

    def __init__(self, site: Site, safe: dict[str, Node]) -> None:
        super().__init__(site.program, is_mapping=True)
        self._unsafe = site.derive(Step.TEXT, site.program.told)
        self._safe = safe
        self.field("id")

    def fill(self, key: Key, node: Node) -> None:
        if not str(key).startswith("<"):
            self._safe.get(str(key), self._unsafe).copy_to(node)


class Outputs(Value):
    """What stages made before the run. The program did not write it, so it holds no budget."""

    def attribute(self, key: Key | None, out: Node, site: Site) -> None:
        out.add(self.program.value)

    def method(self, name: str, receiver: Node, call: Call) -> None:
        compute(call, Step.TEXT)


class Positions(Range):
    """`run.epochs()` or `run.steps()`: a loop over it records by itself."""

    def __init__(self, run: Run) -> None:
        super().__init__(run.program, run.program.told, run.program.node(run.program.value))
        self.run = run

    def iterate(self, out: Node, site: Site, loop: Loop | None) -> None:
        super().iterate(out, site, loop)
        if loop:
            self.run.loops.append(loop)


class Run(Thing):
    has_block = True  # whether the attempt ends with the statement in which it begins

    def __init__(self, call: Call, config: Node) -> None:
        super().__init__(call.site.program)
        program, site = self.program, call.site
        self.made, self.config = call, config
        self.records: list[Call] = []
        self.stops: list[Call] = []
        self.logs: list[Call] = []
        self.measures: list[tuple[Node, Call]] = []  # the metrics that each log or record is given
        self.loops: list[Loop] = []
        self._verdicts: list[tuple[Key | None, Node, Site]] = []  # what may tell of a resume
        self.metrics = Box(program, is_mapping=True)
        self.uri = site.derive(Step.NAME, program.directory, program.checkpoint)
        plain, metrics = program.node(program.value), program.node(self.metrics)
        self.metrics.field(ANY).add(program.value)
        budget = Box(program, is_mapping=True)
        program.told.copy_to(budget.field(ANY))
        facts = dict.fromkeys(("epoch", "step", "layout", "resumable"), plain)
        checkpoint = program.node(Fixed(site, facts | {"uri": self.uri, "metrics": metrics}))
        stages = dict.fromkeys(("corpus", "preprocessed", "encoded", "model"), plain)
        verdict = {"action": plain, "checkpoint": checkpoint, "remaining": program.node(budget)}
        members = {
            **dict.fromkeys(("done", "action", "lost", "ranks"), plain),
            "outputs": program.node(Outputs(program)),
            **dict.fromkeys(("checkpoint", "result"), checkpoint),
            "metrics": metrics,
            "budget": program.node(budget),
            "directory": program.directory,
            "ids": program.node(Fixed(site, stages)),
            "next": program.node(Fixed(site, verdict)),
        }
        self.members = Fixed(site, members)
        if not isinstance(self, Stage):
            program.told.copy_to(self.field("budget"))
        program.launches.append(self)

    def attribute(self, key: Key | None, out: Node, site: Site) -> None:
        if key in ("record", "log", "track"):
            out.add(_Method(self, str(key)))
        else:
            self.members.read(key, out)
        if key in ("action", "checkpoint", "next", "metrics", None):
            self._verdicts.append((key, out, site))

    def verdict_use(self, needed: set[Node]) -> str | None:
        """Where a tracked loop's training learns that it is resumed, as an unbroken one is not."""
        for loop in self.loops:
            end = getattr(loop.tree, "end_lineno", loop.site.line)
            for key, told, site in self._verdicts:
                is_beside = site.body is loop.site.body
                # From the first turn on, the metrics are those of an unbroken run.
                is_early = key != "metrics" or (is_beside and site.line < loop.site.line)
                if told in needed and is_early and not (is_beside and site.line > end):
                    return site.place
        return None

    def method(self, name: str, receiver: Node, call: Call) -> None:
        site, program = call.site, self.program
        if name == "record":
            self.records.append(call)
            call.argument(0, "uri").affect(self.uri, Step.NAME, site)
            self._keep(call.argument(99, "metrics"), call)
            program.recorded.append((call.argument(99, "final"), site))
            self.members.read("result", call.result)
        elif name == "log":
            self.logs.append(call)
            self._keep(program.node(_named(call)), call)
        elif name == "track":
            site.act()
            for node in call.arguments():
                site.escape(node, Sink.SAVE)
        elif name in ("epochs", "steps"):
            positions = program.node(Positions(self))
            has_loader = name == "steps" and (call.positional or "loader" in call.keywords)
            wrapped = [positions, *([call.argument(0, "loader")] if has_loader else [])]
            call.result.add(Wrapper(program, wrapped, gives_tuples=len(wrapped) > 1))
        elif name == "stop":
            site.act()
            self.records.append(call)
            self.stops.append(call)
        elif name == "directory_in":
            site.derive(Step.TEXT, program.directory, *call.arguments()).copy_to(call.result)
        elif name == "__enter__":
            call.result.add(self)
        elif name not in ("check", "fail", "forget", "own_files", "__exit__"):
            site.sink(receiver)
            call_outside(call)

    def _keep(self, metrics: Node, call: Call) -> None:
        """A later launch can read them back."""
        site = call.site
        self.program.recorded.append((metrics, site))
        self.measures.append((metrics, call))
        attribute(metrics, None, site).affect(self.metrics.field(ANY), Step.TEXT, site)


class Stage(Run):
    """It has no budget, and nothing that it gives depends on one."""

    def attribute(self, key: Key | None, out: Node, site: Site) -> None:
        out.add(self.program.value)

    def method(self, name: str, receiver: Node, call: Call) -> None:
        call.result.add(self if name == "__enter__" else self.program.value)
        if name == "record":
            self.records.append(call)


def _named(call: Call) -> Box:
    box = Box(call.site.program, is_mapping=True)
    for node in call.arguments():
        node.copy_to(box.field(ANY))
    return box


class _Method(Thing):
    def __init__(self, run: Run, name: str) -> None:
        super().__init__(run.program)
        self.run, self.name = run, name
        self.field("__self__").add(run)

    def call(self, call: Call) -> None:
        self.run.method(self.name, self.program.node(self.run), call)


def launch(call: Call) -> None:
    site, program = call.site, call.site.program
    given, config = call.argument(99 if program.trainer else 0, "config"), program.node()

    def take(thing: Thing) -> None:
        if thing is not program.value:
            config.add(thing)
        if thing is program.value or (isinstance(thing, Source) and thing.path):
            file = program.node()  # it may be a file's path
            load(Call(site, file, [given]))
            file.watch(config.add)

    given.watch(take)
    call.result.add(Run(call, config))


def stage(call: Call) -> None:
    call.result.add(Stage(call, call.argument(1, "config")))


def callback(call: Call) -> None:
    """Lightning is handed this one, so it must not count as holding the budget."""
    holder = Box(call.site.program, is_mapping=True)
    holder.is_open = False
    holder.field("run").add(Run(call, call.argument(99, "config")))
    call.result.add(holder)
