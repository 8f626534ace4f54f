"""A thing is the graph's stand-in for an object, such as a dict, a function or a tensor.

Its methods say what reading, writing, calling and looping over that object do. A thing "escapes"
when it is handed to code that cannot be read, and is then "lent": that code may give it back.

The methods of `Thing` assume the worst, so that a kind of thing is safe only where it says so.
Attributes and keys are the same fields, as configs are often reached in both ways.
"""

from __future__ import annotations

import ast
import dataclasses
import re
from collections.abc import Callable, Collection

from . import names
from .graph import Node, Step
from .program import Access, Call, Loop, Program, Sink, Site
from .summary import Key as Key

ANY = "<any>"  # the field for what was stored under a computed key
REST = "<rest>"  # the fields of an input that the code does not name
SHAPE = "<shape>"  # the keys, and what decides which there are


class Thing:
    # Whether code that is handed this thing is taken to read its fields.
    is_open = True
    is_own_object = False
    is_generic = False  # whether it stands for values of any origin, so that any node takes it
    is_lazy = False  # whether it makes a field when that is first named

    def __init__(self, program: Program) -> None:
        self.program = program
        self.nodes: list[Node] = []  # where it is found
        self.fields: dict[Key, Node] = {}
        self._field_watchers: list[Callable[[Key, Node], object]] = []
        self._merged: set[Thing] = set()
        self._inputs: Node | None = None
        self._has_escaped = self._is_revealed = False

    def field(self, key: Key) -> Node:
        node = self.fields.get(key)
        if node is None:
            node = self.fields[key] = Node(self.program.tasks, self)
            self.fill(key, node)
            for watcher in list(self._field_watchers):
                watcher(key, node)
        return node

    def fill(self, key: Key, node: Node) -> None:
        """Called when a field is first named. An input makes its fields only then."""
        for other in list(self._inputs.things) if self._inputs else ():
            if other is not self:
                self.program.tasks.append((other.field, key))

    def inputs(self) -> Node:
        """The things merged into this one, at any remove, that make their fields when named."""
        if self._inputs is None:
            self._inputs = self.program.node(*([self] if self.is_lazy else []))
            self._inputs.watch(lambda other: [other.field(key) for key in [REST, *self.fields]])
        return self._inputs

    def each_field(self, watcher: Callable[[Key, Node], object]) -> None:
        self._field_watchers.append(watcher)
        for key, node in list(self.fields.items()):
            watcher(key, node)

    def merge(self, other: Thing, site: Site, without: Collection[Key] = ()) -> None:
        """Takes the fields of `other`, each under its own name."""
        if other is self or other in self._merged:
            return
        self._merged.add(other)
        other.merged_into(self)
        other.inputs().copy_to(self.inputs())
        tasks = self.program.tasks

        def take(key: Key, node: Node) -> None:
            if key not in without:
                tasks.append((lambda key: node.copy_to(self.field(key)), key))

        other.each_field(take)

    def lend(self) -> None:
        """From now on, any opaque object may be this one."""
        lent = self.program.lent
        self.each_field(lambda key, node: None if key == SHAPE else node.copy_to(lent.field(key)))

    def merged_into(self, target: Thing) -> None:
        """Gives `target` what this has beyond its known fields."""

    def read(self, key: Key | None, out: Node) -> None:
        """Copies a field to `out`, or all of them if the key is computed."""
        if key is None:
            self.field(REST)
            self.each_field(lambda key, node: None if key == SHAPE else node.copy_to(out))
        else:
            self.field(key).copy_to(out)
            self.field(ANY).copy_to(out)

    def attribute(self, key: Key | None, out: Node, site: Site) -> None:
        self.read(key, out)

    def item(self, key: Key | None, index: Node, out: Node, site: Site) -> None:
        self.attribute(key, out, site)

    def store(self, key: Key | None, value: Node, site: Site) -> None:
        field = self.field(ANY if key is None else key)
        value.copy_to(field)
        site.control(field)
        site.control(self.field(SHAPE))

    def call(self, call: Call) -> None:
        call_outside(call)

    def method(self, name: str, receiver: Node, call: Call) -> None:
        member = self.program.node()
        self.attribute(name, member, call.site)
        invoke(member, call)

    def iterate(self, out: Node, site: Site, loop: Loop | None) -> None:
        self.read(None, out)

    def enter(self, out: Node, site: Site) -> None:
        out.add(self)

    def operate(self, other: Node, out: Node, site: Site, in_place: bool) -> None:
        """It is an operand of an operator, beside `other`."""

    def prompt(self, methods: re.Pattern[str], site: Site) -> None:
        """Python may call these of its special methods here, though the source shows no call."""

    def escape(self, site: Site) -> None:
        if not self._has_escaped:
            self._has_escaped = True
            self.on_escape(site)

    def on_escape(self, site: Site) -> None:
        self.each_field(lambda key, node: node.watch(lambda thing: thing.escape(site)))

    def reveal(self, site: Site) -> None:
        def reveal_field(key: Key, node: Node) -> None:
            site.sink(node)
            site.reveal(node)

        if self._is_revealed:
            return
        self._is_revealed = True
        if self.is_own_object:
            self.each_field(reveal_field)
        elif self.is_open:
            self.each_field(lambda key, node: site.reveal(node))


class Value(Thing):
    """A number, a text or a path. What is done with it shows in the edges alone."""

    def attribute(self, key: Key | None, out: Node, site: Site) -> None:
        out.add(self)

    def store(self, key: Key | None, value: Node, site: Site) -> None:
        site.escape(value)
        site.act()

    def method(self, name: str, receiver: Node, call: Call) -> None:
        call_outside_method(name, receiver, call)

    def iterate(self, out: Node, site: Site, loop: Loop | None) -> None:
        out.add(self)

    def merged_into(self, target: Thing) -> None:
        target.field(ANY).add(self)


class Opaque(Value):
    """What an installed package made. It may be, or wrap, an own object that it was handed."""

    def attribute(self, key: Key | None, out: Node, site: Site) -> None:
        if self.program.trainer and key in names.PARTS_OF_A_TRAINER:
            self.program.lent.field(key).copy_to(out)
            return
        out.add(self.program.opaque)
        if key is None or key in names.REFLECTIVE_MEMBERS:
            self.program.node(self.program.lent).affect(out, Step.COMPUTE, site)
        else:
            self.program.lent.read(key, out)

    def item(self, key: Key | None, index: Node, out: Node, site: Site) -> None:
        out.add(self)

    def method(self, name: str, receiver: Node, call: Call) -> None:
        if name in names.METHODS_OF_MODELS:
            call.site.act()
        call_unknown_method(name, receiver, call)
        if not name.startswith("__"):
            self.program.lent.field(name).watch(lambda thing: thing.call(call))

    def iterate(self, out: Node, site: Site, loop: Loop | None) -> None:
        out.add(self.program.opaque)
        site.act()  # a loader draws random numbers

    def enter(self, out: Node, site: Site) -> None:
        out.add(self)
        site.act()

    def operate(self, other: Node, out: Node, site: Site, in_place: bool) -> None:
        out.add(self)
        if in_place:  # as a tensor is, under all of its names
            self.store(None, other, site)


class Reporter(Opaque):
    """An object such as an `Accelerator`, whose methods log and save as their names say."""

    def method(self, name: str, receiver: Node, call: Call) -> None:
        call_outside_method(name, receiver, call)
        self.program.lent.field(name).watch(lambda thing: thing.call(call))
        carry(call)


class Foreign(Thing):
    """Marks what an unknown package made, since its methods may look into their arguments."""

    is_generic = True

    def attribute(self, key: Key | None, out: Node, site: Site) -> None:
        out.add(self)

    def item(self, key: Key | None, index: Node, out: Node, site: Site) -> None:
        out.add(self)
        site.sink(index)  # It may add a key, or draw a sample.
        site.act()

    def store(self, key: Key | None, value: Node, site: Site) -> None:
        site.reveal(value)

    def call(self, call: Call) -> None:
        call.result.add(self)
        for node in call.arguments():
            call.site.reveal(node)
            self.program.given_to_foreign.append(node)
        # Nothing says that it only writes there.
        places = (node for name, node in call.keywords.items() if name in names.OUTPUT_KEYWORDS)
        self.program.recorded += ((node, call.site) for node in places)

    def method(self, name: str, receiver: Node, call: Call) -> None:
        self.call(call)


class Growing(Thing):
    """Marks a `defaultdict`, to which a mere look adds a key, or a data set, where it may draw."""

    def __init__(self, program: Program, is_plain: bool) -> None:
        super().__init__(program)
        self.is_plain = is_plain  # whether making a value does nothing else

    def attribute(self, key: Key | None, out: Node, site: Site) -> None:
        self.field(SHAPE).affect(out, Step.COMPUTE, site)

    def item(self, key: Key | None, index: Node, out: Node, site: Site) -> None:
        site.control(self.field(SHAPE))
        index.affect(self.field(SHAPE), Step.COMPUTE, site)
        if not self.is_plain:
            site.sink(self.field(SHAPE))

    def store(self, key: Key | None, value: Node, site: Site) -> None:
        if key == "default_factory":
            site.sink(self.field(SHAPE))

    def method(self, name: str, receiver: Node, call: Call) -> None:
        self.attribute(name, call.result, call.site)

    def iterate(self, out: Node, site: Site, loop: Loop | None) -> None:
        self.field(SHAPE).affect(loop.guard if loop else out, Step.COMPUTE, site)


class Unpickled(Growing):
    """Marks what a pickle held, any part of which may be a `defaultdict`."""

    def attribute(self, key: Key | None, out: Node, site: Site) -> None:
        out.add(self)

    def item(self, key: Key | None, index: Node, out: Node, site: Site) -> None:
        super().item(key, index, out, site)
        out.add(self)


class Carrier(Thing):
    """Marks a known package's wrapper, such as a loader, which holds the program's own objects."""

    def attribute(self, key: Key | None, out: Node, site: Site) -> None:
        if key in ("module", "dataset", "forward", "__call__", *names.METHODS_GIVING_SELF):
            out.add(self)

    def store(self, key: Key | None, value: Node, site: Site) -> None:
        pass

    def call(self, call: Call) -> None:
        pass

    def method(self, name: str, receiver: Node, call: Call) -> None:
        if name in names.METHODS_GIVING_SELF:
            call.result.add(self)

    def iterate(self, out: Node, site: Site, loop: Loop | None) -> None:
        pass


def carrier_of(thing: Thing) -> Carrier:
    carrier = thing.program.once(lambda: Carrier(thing.program), thing, "carrier")
    carrier.field("<held>").add(thing)
    return carrier


def carry(call: Call) -> None:
    """What the call gives may hold those of its arguments that are networks or data sets."""

    def take(thing: Thing) -> None:
        if isinstance(thing, Carrier):
            call.result.add(thing)
        elif thing.is_own_object:
            call.result.add(carrier_of(thing))
        elif thing.is_open and not isinstance(thing, Value):  # such as a list of layers
            call.site.program.once(lambda: thing.each_field(look_into), thing, call.result)

    def look_into(key: Key, node: Node) -> None:
        node.watch(lambda thing: take(thing) if thing.is_own_object else None)

    for node in call.arguments():
        node.watch(take)


def attribute(base: Node, key: Key | None, site: Site) -> Node:
    out = site.program.node()
    base.affect(out, Step.PART, site)
    base.watch(lambda thing: thing.attribute(key, out, site))
    if key in names.METHODS_OF_ALL:  # Such a method holds its object.
        base.affect(out, Step.COMPUTE, site)
        carry(Call(site, out, [base]))
    return out


def store(base: Node, key: Key | None, index: Node, value: Node, site: Site) -> None:
    """`base[index] = value`, where `key` is the index if that is a constant."""
    mapping = site.program.pairs.get((index, value))

    def put(thing: Thing) -> None:
        if mapping and thing.is_open and not isinstance(thing, Value):
            merge(thing, mapping, site)
            site.control(thing.field(ANY))
            site.control(thing.field(SHAPE))
            return
        thing.store(key, value, site)
        if isinstance(thing, Value):
            site.sink(index)
        elif key is None:
            index.copy_to(thing.field(SHAPE))
            index.affect(thing.field(ANY), Step.CONTROL, site)

    site.sink(base, Sink.ITSELF)
    base.watch(put)


def merge(target: Thing, mapping: Node, site: Site, without: Collection[Key] = ()) -> None:
    mapping.affect(target.field(ANY), Step.PART, site)
    mapping.watch(lambda thing: target.merge(thing, site, without))


def shape(node: Node, site: Site) -> Node:
    """What the truth or the length of a value depends on."""
    out = site.derive(Step.CONTROL, node)

    def measure(thing: Thing) -> None:
        thing.field(SHAPE).affect(out, Step.COMPUTE, site)
        thing.prompt(names.MEASURING, site)

    node.watch(measure)
    return out


def show(site: Site, *nodes: Node) -> None:
    """They are turned into text, which runs the program's own `__repr__`."""
    for node in (it for it in nodes if it.literal is None):
        node.watch(lambda thing: thing.prompt(names.SHOWING, site))


def elements(node: Node, site: Site, loop: Loop | None = None) -> Node:
    """What a loop over a value gives. Without a loop, how many there are taints each."""
    out = site.program.node()
    node.affect(out, Step.PART, site)
    node.affect(loop.guard if loop else out, Step.CONTROL, site)
    node.watch(lambda thing: thing.iterate(out, site, loop))
    return out


def invoke(callee: Node, call: Call) -> None:
    call.site.sink(callee, Sink.ITSELF)
    callee.watch(lambda thing: thing.call(call))
    call.site.program.callees.append((callee, lambda: call_outside(call)))


def invoke_method(receiver: Node, name: str, call: Call) -> None:
    if name == "get" and call.positional:
        call.site.program.lookups.append((call.positional[0], call.result))
    if name not in names.READING_METHODS and name not in names.TESTING_METHODS:
        receiver.affect(call.result, Step.PART, call.site)
    if name not in names.HARMLESS_METHODS and not names.SAVING.fullmatch(name):
        call.site.sink(receiver, Sink.ITSELF)
    receiver.watch(lambda thing: thing.method(name, receiver, call))
    call.site.program.callees.append((receiver, lambda: call_outside_method(name, receiver, call)))


def call_outside(call: Call, kind: Sink = Sink.USE) -> None:
    """A call of code that cannot be read, which may do anything with what it is given."""
    site = call.site
    for node in dataclasses.replace(call, keywords={}).arguments():
        site.escape(node, kind)
    if call.tree and names.SEED_WORDS.fullmatch(getattr(call.tree.func, "attr", "")):
        site.program.package_seeds += call.positional
    for name, node in call.keywords.items():
        if names.SEED_WORDS.fullmatch(name):
            site.program.package_seeds.append(node)
        if name in names.OUTPUT_KEYWORDS:  # The program may read it back.
            node.affect(site.program.lent.field(name), Step.TEXT, site)
            if call.tree and names.FETCHING.fullmatch(ast.unparse(call.tree.func)):
                site.sink(node, Sink.PATH)
        else:
            site.escape(node, Sink.DEVICE if name in names.DEVICE_KEYWORDS else kind)
    call.site.act()
    call.result.add(call.site.program.opaque)


def compute(call: Call, step: Step, *operands: Node) -> None:
    """A call that only gives a result. It may call a function that it is given, such as a key."""
    call.result.add(call.site.program.value)
    site, nothing = call.site, call.site.program.node()

    def operate(thing: Thing) -> None:
        thing.prompt(names.SHOWING, site)
        if not (step is Step.TEXT and thing.is_own_object):  # an own object is only shown
            thing.operate(nothing, call.result, site, False)

    for node in (*operands, *call.arguments()):
        node.affect(call.result, step, site)
        node.watch(operate)


def write(content: Node, path: Node, call: Call, written: list[ast.expr] | None = None) -> None:
    """Saves `content`, which is spelled `written`, or else as the call's first argument."""
    written = written or (call.tree.args[:1] if call.tree else [])
    call.site.sink(content, Sink.SAVE)
    call.site.program.writes.append(
        Access(content, path, call.site, "".join(map(ast.unparse, written)))
    )


def write_to(content: Node, file: Node, call: Call, written: list[ast.expr] | None = None) -> None:
    """If `file` is no file but, say, a buffer, what it holds cannot be followed."""

    def check(thing: Thing) -> None:
        if thing is call.site.program.opaque or thing.is_own_object:
            call.site.sink(content)

    write(content, file, call, written)
    file.watch(check)


def call_unknown_method(name: str, receiver: Node, call: Call) -> None:
    """A method of an object of any class, which need not log or save because it is named so."""
    site, given = call.site, call.arguments()
    if name in names.LOGGING_METHODS and (given or name != "log"):  # but for a tensor's `log()`
        site.escape(receiver)
        call_outside(call)
        return
    if names.SAVING.fullmatch(name):
        trees = [*call.tree.args, *call.tree.keywords] if call.tree else []
        is_to_file = bool(trees and names.PATH_WORDS.search(ast.unparse(trees[0])))
        for node in given[is_to_file:]:
            site.escape(node, Sink.PATH)
        if is_to_file:
            site.sink(given[0], Sink.NAME)
        else:
            site.act()
    elif name in ("flush", "close", "log"):
        site.act()
    elif name in names.HARMLESS_METHODS and name not in names.WRITING_METHODS:
        for node in given:
            site.escape(node, Sink.PATH)
    call_outside_method(name, receiver, call)


def make_directory(call: Call) -> None:
    call.site.program.filings.append(call)
    if not call.tree or "exist_ok=True" not in map(ast.unparse, call.tree.keywords):
        call.site.program.makings.append(call.site)


def _appends(call: Call) -> bool:
    """As to a log, whose header is then only a matter of format."""
    return "mode" in call.keywords and call.keywords["mode"].literal == "a"


def call_outside_method(name: str, receiver: Node, call: Call) -> None:
    """A method of a value, or of a known package's object, that does what its name says."""
    site, program = call.site, call.site.program
    if name in names.ASKINGS:
        program.askings.append((names.ASKINGS[name], call.result))
    if not names.IN_PLACE_KEYWORDS.isdisjoint(call.keywords):  # as in `table.replace(inplace=True)`
        site.escape(receiver)
        call_outside(call)
    elif name in names.TEXT_METHODS:
        compute(call, Step.TEXT, receiver)
    elif name in names.PURE_METHODS:
        compute(call, Step.COMPUTE, receiver)
    elif name in names.LOGGING_METHODS:
        compute(call, Step.COMPUTE)
        if program.trainer and name in ("log", "log_dict"):
            program.logged.append(call)
            for node in call.arguments():
                node.affect(program.lent.field("log_history"), Step.TEXT, site)
    elif name == "stat" and not call.arguments():
        program.named("os.stat").call(Call(site, call.result, [receiver]))
    elif name in names.TESTING_METHODS:
        program.named("os.path.exists").call(Call(site, call.result, [receiver]))
    elif name in names.READING_METHODS:
        program.named("open").call(
            dataclasses.replace(call, positional=[receiver, *call.positional])
        )
    elif name in names.WRITING_METHODS:
        write_to(program.union(*call.arguments()), receiver, call)
    elif name in names.MOVING_METHODS:
        program.named("os.replace").call(Call(site, call.result, [receiver, *call.arguments()]))
    elif names.SAVING.fullmatch(name):
        saved = [call.tree.func] if call.tree else []
        given = call.arguments()  # One that stands alone is the path.
        write(
            program.union(receiver, *given[len(given) == 1 :]), program.union(*given), call, saved
        )
    elif name in names.PARSING_METHODS:  # of a parser that is built on argparse
        parser = program.node()
        program.named("argparse.ArgumentParser").call(Call(site, parser))
        site.escape(receiver)
        invoke_method(parser, name, call)
    elif name == "to_csv" and "header" in call.keywords and _appends(call):
        program.filings.append(Call(site, call.result, [call.keywords["header"]]))
        others = {key: node for key, node in call.keywords.items() if key != "header"}
        call_outside_method(name, receiver, dataclasses.replace(call, keywords=others))
    elif name == "mkdir":
        make_directory(dataclasses.replace(call, positional=[receiver]))
    elif name in ("unlink", "rmdir"):
        program.filings.append(Call(site, call.result, [receiver]))
    elif name not in names.FILING_METHODS:
        site.escape(receiver)
        call_outside(call, Sink.DEVICE if name in ("to", "cuda") else Sink.USE)
