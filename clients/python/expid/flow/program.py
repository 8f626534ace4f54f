"""What is gathered while a program's source is read: the graph, and the places that matter."""

from __future__ import annotations

import ast
import enum
import os
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from .graph import Graph, Kind, Node, Step
from .process import Process

if TYPE_CHECKING:
    from .boxes import Source
    from .classes import Class
    from .functions import Function
    from .launches import Run
    from .scopes import Scope
    from .things import Thing


class Sink(enum.Enum):
    """How a value leaves what the check can follow."""

    USE = enum.auto()  # it may affect the training, and so may anything that it holds
    ITSELF = enum.auto()  # the same, but for what it holds
    SETTING = enum.auto()  # a use, as a setting that a trainer's config counts already
    DEVICE = enum.auto()  # a use that may only say where to compute
    PATH = enum.auto()  # a use, unless it is one of the attempt's own paths
    NAME = enum.auto()  # of a file that is written, so it may be any text or path
    SAVE = enum.auto()  # it may be the budget or the config, but nothing computed from them


class Body:
    """Code that runs as a whole: a module's or a function's."""

    def __init__(self, graph: Graph) -> None:
        self.entry = graph.node()  # what decides whether it runs
        self.raises = graph.node()  # what decides whether it raises
        self.callers: list[Call] = []
        self.is_called_from_outside = False
        self.is_package = False  # whether it stands for a package that calls the program


@dataclass(eq=False)
class Loop:
    site: Site
    tree: ast.AST
    guard: Node  # what decides whether its body runs


@dataclass(eq=False, slots=True)
class Site:
    """A place in the source, with what decides whether it is reached."""

    program: Program
    file: str
    line: int
    body: Body
    guard: Node  # the conditions around it, within its body
    raises: Node
    loops: tuple[Loop, ...] = ()

    @property
    def place(self) -> str:
        return f"{os.path.relpath(self.file, self.program.root)}:{self.line}"

    def at(self, line: int) -> Site:
        return Site(self.program, self.file, line, self.body, self.guard, self.raises, self.loops)

    def control(self, target: Node) -> None:
        """`target` changes only if this place is reached."""
        self.guard.affect(target, Step.CONTROL, self)
        self.body.entry.affect(target, Step.CONTROL, self)
        self.program.choices += ((self.guard, target), (self.body.entry, target))

    def sink(self, node: Node, kind: Sink = Sink.USE) -> None:
        self.program.sinks.setdefault((node, kind), []).append(self)

    def act(self) -> None:
        """Something happens here that may affect the training."""
        self.sink(self.guard, Sink.ITSELF)
        self.sink(self.body.entry, Sink.ITSELF)

    def escape(self, node: Node, kind: Sink = Sink.USE) -> None:
        """Hands a value to code that cannot be read."""
        if (node, kind) not in self.program.sinks:
            node.watch(lambda thing: thing.escape(self))
        self.sink(node, kind)

    def reveal(self, node: Node) -> None:
        """Hands a value to a package that may look at any attribute, even of a network."""
        node.watch(lambda thing: thing.reveal(self))

    def derive(self, step: Step, *nodes: Node) -> Node:
        result = self.program.node(self.program.value)
        for node in nodes:
            node.affect(result, step, self)
        return result


@dataclass(eq=False)
class Call:
    site: Site
    result: Node
    positional: list[Node] = field(default_factory=list)
    keywords: dict[str, Node] = field(default_factory=dict)
    starred: Node | None = None  # a sequence of further positional arguments
    mappings: list[Node] = field(default_factory=list)  # each `**mapping`
    tree: ast.Call | None = None

    def arguments(self) -> list[Node]:
        starred = [self.starred] if self.starred else []
        return [*self.positional, *starred, *self.keywords.values(), *self.mappings]

    def beyond(self, count: int, *names: str) -> Call:
        """Without its first `count` arguments, those named, and any that is spelled out."""
        named = [node for name, node in self.keywords.items() if name not in names]
        rest = [*self.positional[count:], *named, *self.mappings]
        return Call(self.site, self.result, [node for node in rest if node.literal is None])

    def steer(self) -> None:
        """Its arguments decide how the result is made, and are no part of it."""
        if given := self.arguments():
            self.site.derive(Step.COMPUTE, *given).affect(self.result, Step.CONTROL, self.site)

    def argument(self, index: int, *names: str) -> Node:
        """One argument. If it is not plainly given, whatever may hold it."""
        if index < len(self.positional):
            return self.positional[index]
        named = [self.keywords[name] for name in names if name in self.keywords]
        starred = [self.starred] if self.starred else []
        return self.site.program.union(*(named or [*starred, *self.mappings]))


@dataclass(eq=False)
class Bound:
    """A value at which a loop ends."""

    node: Node
    site: Site
    loop: Loop | None  # None in a comprehension
    counter: str = ""  # what is compared with it
    exit: ast.If | None = None  # the `if` that leaves the loop


@dataclass(eq=False)
class Access:
    """A file is read into `content`, or written from it."""

    content: Node
    path: Node
    site: Site
    text: str = ""  # the expression that is written


class Program(Graph):
    value: Thing  # any number, text or path that the program computes itself
    opaque: Thing  # any object that an installed package made
    foreign: Thing  # beside `opaque`, where the package is not a known one
    reporter: Thing  # a known object that logs and saves for the program
    records: Thing  # what the program's own log handlers and filters are given
    lent: Thing  # by name, the members of own objects that may come back as opaque ones
    named: Callable[[str], Thing]  # a member of an installed package
    read_body: Callable[[Function], None]

    def __init__(self, root: str, trainer: str | None, process: Process) -> None:
        super().__init__()
        self.root = root
        self.trainer = trainer
        self.process = process
        self.sinks: dict[tuple[Node, Sink], list[Site]] = {}
        self.budget = self.node()  # as it is given to expid or to a trainer
        self.told = self.node()  # the budget as they give it back
        self.directory = self.node()  # paths whose names depend on the budget
        self.checkpoint = self.node()  # the path of the checkpoint that is offered
        self.logs = self.node()  # what decides whether something is logged
        self.levels = self.node()  # what decides how much a logger lets through
        self.anything = self.node()  # what reflection finds
        self.is_reflective = False  # whether it may read any variable by its name
        self.loads_by_name = False  # whether it may run code that it never mentions
        self.has_own_texts = False  # whether a class of its own may say how it is shown
        self.roots: dict[str, Source] = {}
        self.literals: list[Node] = []
        self.functions: list[Function] = []
        self.launches: list[Run] = []
        self.classes: list[Class] = []
        self.bounds: list[Bound] = []
        self.moves: list[tuple[Node, Node]] = []  # from one path to another
        self.monitors: list[Node] = []  # the names of the metrics that steer a trainer
        self.logged: list[Call] = []  # calls that give a trainer a metric
        self.seedings: list[tuple[str, Call]] = []  # each with the function that is called
        # Where a generator's state is restored, or a function that seeds is handed to a package.
        self.generator_seeds: list[Node] = []  # for generators of the program's own
        self.searches: list[tuple[Node, Node]] = []  # the `x` of each `"a" in x`, and the answer
        self.loose_seedings: list[tuple[str, Site]] = []
        self.commands: list[Call] = []  # calls that run another program, and give what it says
        self.clocks: list[tuple[Call, bool]] = []  # each with whether it tells the date
        self.choices: list[tuple[Node, Node]] = []  # a condition, and what it decides
        self.lookups: list[tuple[Node, Node]] = []  # a key, and what it picks
        self.choosers: list[tuple[str, Node]] = []  # as askings, if they choose a value
        self.catches: dict[Node, tuple[ast.stmt, Site]] = {}  # by what decides if one is raised
        self.makings: list[Site] = []  # of directories, by calls that raise if one is there
        self.typed: list[tuple[Node, Node]] = []  # a value, and whether it is an int or a float
        self.given_to_foreign: list[Node] = []  # the arguments of little-known packages
        self.acting_flags: set[str] = set()  # those whose values reach no option
        self.askings: list[tuple[str, Node]] = []  # an input's name, and the answer behind it
        self.looks: list[Call] = []  # calls that ask whether a file exists, or for its size
        self.package_seeds: list[Node] = []  # that are handed to an installed package
        self.prints: list[Call] = []
        self.redirects_output = False  # whether what it prints may go to a file of its own
        self.recorded: list[tuple[Node, Site]] = []  # what goes on record beside a result
        self.filings: list[Call] = []  # calls that make, move or remove a file, or set its format
        self.log_files: list[Node] = []  # their paths
        self.reads: list[Access] = []
        self.writes: list[Access] = []
        # For the variables of `for key, value in mapping.items()`, that mapping.
        self.pairs: dict[tuple[Node, Node], Node] = {}
        # What is called, and what to do if the graph ends with nothing there.
        self.callees: list[tuple[Node, Callable[[], None]]] = []
        # The functions on the stack that something else than the program called.
        self.entered: set[tuple[str, int, str]] = set()
        self.temporaries: dict[tuple[Scope, str], list[Node]] = {}
        self.iterated: dict[ast.AST, list[Node]] = {}  # what each loop runs over
        self.singletons: dict[str, Thing] = {}
        self._made: dict[tuple[object, ...], Any] = {}
        self.tally = Counter[object]()  # for the limits on what a cycle could make without end

    def once(self, make: Callable[[], Kind], *key: object) -> Kind:
        """One thing for each place, as a rule that made one each time might never end."""
        if key not in self._made:
            self._made[key] = make()
        made: Kind = self._made[key]
        return made
