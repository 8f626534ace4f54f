"""The program's own classes. All the instances of one class are a single thing.

An installed package is taken to read the fields of an object that it is handed, unless that is a
network, a data set or a callback, whose methods it calls instead. Otherwise `self.config = config`
in a network would be a use of the budget.
"""

from __future__ import annotations

import ast
import re
from collections.abc import Collection

from . import names
from .boxes import Box, BoxMethod, show_fields, view_of
from .functions import Function, Partial
from .graph import Node, Step
from .program import Body, Call, Loop, Program, Sink, Site
from .things import (
    ANY,
    SHAPE,
    Key,
    Thing,
    attribute,
    call_outside,
    call_outside_method,
    call_unknown_method,
    carrier_of,
    invoke,
    merge,
)


class Inherited(Thing):
    """A member that a class may have from a base that cannot be read."""

    def __init__(self, program: Program, base: str) -> None:
        super().__init__(program)
        self.base = base


class Class(Thing):
    def __init__(self, tree: ast.ClassDef, bases: Node, site: Site, defined: set[str]) -> None:
        super().__init__(site.program)
        self.tree, self.bases, self.site, self.defined = tree, bases, site, defined
        self.assigned = {
            each.attr
            for each in ast.walk(tree)
            if isinstance(each, ast.Attribute) and isinstance(each.ctx, ast.Store)
        }
        # The names that it may register a buffer or a layer under.
        self.texts = {each.value for each in ast.walk(tree) if isinstance(each, ast.Constant)}
        self.is_record = False  # whether its constructor stores its arguments, as a dataclass's
        self.is_dataclass = False
        self.instance = Instance(self)
        self.lineage = self.program.node(self)  # itself, and its bases at any depth
        self._members: dict[str, Node] = {}
        bases.watch_for(Class, self.field("<bases>").add)  # it holds what they hold
        bases.watch(self._inherit)
        self.lineage.watch(self._take_after)

    def _inherit(self, base: Thing) -> None:
        if isinstance(base, Class):
            base.lineage.copy_to(self.lineage)
        else:
            self.lineage.add(base)

    def _take_after(self, base: Thing) -> None:
        name = getattr(base, "dotted", "")
        if isinstance(base, Class):
            if base.defined & {"__call__", "state_dict"}:
                self.instance.is_open = False
            if base is not self and "__init_subclass__" in base.defined:
                self.escape(self.site)
        elif names.RECORD_BASES.fullmatch(name):
            self.is_record = True
        elif names.CLOSED_BASES.fullmatch(name):
            self.instance.is_open = False
        elif names.LISTENING_BASES.fullmatch(name):  # A logging config may make one by its name.
            self.instance.create()

    def member(self, name: str) -> Node:
        if name not in self._members:
            node = self._members[name] = self.program.union(self.field(name), self.field(ANY))
            if name not in self.defined:
                self.inherited(name, node)
        return self._members[name]

    def inherited(self, name: str, out: Node) -> None:
        def take(base: Thing) -> None:
            dotted = getattr(base, "dotted", "")
            if isinstance(base, Class):
                base.member(name).copy_to(out)
            elif name not in self.assigned and not names.EMPTY_BASES.fullmatch(dotted):
                out.add(Inherited(self.program, dotted))

        self.bases.watch(take)

    def each_name(self, out: Node) -> None:
        self.lineage.watch_for(Class, lambda base: base.read(None, out))

    def attribute(self, key: Key | None, out: Node, site: Site) -> None:
        def take(member: Thing) -> None:
            if isinstance(member, Function) and member.kind == "classmethod":
                out.add(self.instance.bind(member))
            else:
                out.add(self.program.opaque if isinstance(member, Inherited) else member)

        if key == "__dict__":
            out.add(self)
        elif key == "__name__":
            out.add(self.program.value)
        elif key is None:
            self.each_name(out)
        else:
            self.member(str(key)).copy_to(out)
            self.member(str(key)).watch(take)

    def item(self, key: Key | None, index: Node, out: Node, site: Site) -> None:
        out.add(self)  # as `Base[int]`
        self.attribute(key, out, site)

    def method(self, name: str, receiver: Node, call: Call) -> None:
        def run(member: Thing) -> None:
            if isinstance(member, Function) and member.kind == "classmethod":
                self.instance.bind(member).call(call)
            elif isinstance(member, Inherited) and self.is_record:  # such as `model_validate`
                self.call(Call(call.site, call.result, mappings=call.arguments()))
            elif isinstance(member, Inherited):
                self.escape(call.site)
                call_outside(call)
            else:
                member.call(call)

        self.member(name).watch(run)
        self.program.callees.append((self.member(name), lambda: call_outside(call)))

    def call(self, call: Call) -> None:
        call.result.add(self.instance)
        self.instance.create()
        unused = self.program.node()
        making = Call(
            call.site, unused, call.positional, call.keywords, call.starred, call.mappings
        )
        for name in ("__new__", "__init__"):
            if name == "__init__" or name in self.defined:
                self.instance.run(self.member(name), name, making)
        if self.is_dataclass and "__init__" not in self.defined:
            self.fill_record(making)
        else:
            self.program.callees.append((self.member("__init__"), lambda: self.fill_record(making)))

    def fill_record(self, call: Call) -> None:
        """Stores a call's arguments in the fields, as the constructor of a dataclass does."""
        instance = self.instance
        bases = [base for base in self.lineage.things if isinstance(base, Class)]
        declared = [name for base in reversed(bases) for name in _annotated(base.tree)]
        order = list(dict.fromkeys(declared))
        for index, node in enumerate(call.positional):
            if index >= len(order):  # as for a subclass of dict
                merge(instance, node, call.site)
            else:
                node.copy_to(instance.field(order[index] if len(bases) <= 2 else ANY))
        for name, node in call.keywords.items():
            node.copy_to(instance.field(name))
        for mapping in call.mappings:
            merge(instance, mapping, call.site)
        if call.starred:
            attribute(call.starred, None, call.site).copy_to(instance.field(ANY))
        for name in order:  # so that the defaults are among what the instance holds
            self.member(name).copy_to(instance.field(name))
        after = Call(call.site, self.program.node(), starred=self.program.node(instance))
        self.member("__post_init__").watch_for(Function, lambda f: instance.bind(f).call(after))

    def reveal(self, site: Site) -> None:
        self.instance.reveal(site)

    def on_escape(self, site: Site) -> None:
        def construct(member: Thing) -> None:
            if isinstance(member, Function):
                self.instance.bind(member).escape(site)

        self.instance.create()
        self.instance.escape(site)
        self.member("__init__").watch(construct)


def _annotated(tree: ast.ClassDef) -> list[str]:
    targets = [each.target for each in tree.body if isinstance(each, ast.AnnAssign)]
    return [target.id for target in targets if isinstance(target, ast.Name)]


class Instance(Thing):
    is_own_object = True

    def __init__(self, kind: Class) -> None:
        super().__init__(kind.program)
        self.kind = kind
        self.home = self.program.node(self)
        self._bound: dict[Function, Partial] = {}
        self.is_created = False

    def bind(self, function: Function) -> Thing:
        if function.kind == "staticmethod":
            return function
        if function not in self._bound:
            is_of_class = function.kind == "classmethod" or function.name == "__new__"
            first = self.program.node(self.kind) if is_of_class else self.home
            given = Call(function.site, self.program.node(), [first])
            self._bound[function] = Partial(self.program.node(function), given, is_method=True)
        return self._bound[function]

    def create(self) -> None:
        """Python calls its special methods, and a base that cannot be read may call any."""
        if self.is_created:
            return
        self.is_created = True

        def take(base: Thing) -> None:
            dotted = getattr(base, "dotted", "")
            if isinstance(base, Class):
                special = {name for name in base.defined if name.startswith("__")}
                self._expose(special - names.FOLLOWED_METHODS)
                for name in sorted(base.defined):
                    self._hold_default(base, name)
            elif names.LISTENING_BASES.fullmatch(dotted):
                self.kind.lineage.watch_for(Class, lambda each: self.listen(each.defined))
            elif not names.EMPTY_BASES.fullmatch(dotted):
                self.escape(self.kind.site)
                if not names.RECORD_BASES.fullmatch(dotted):
                    self.kind.site.sink(self.home, Sink.USE)
                if dotted and not names.is_known(dotted):
                    self.reveal(self.kind.site)

        self.kind.lineage.watch(take)

    def listen(self, members: Collection[str]) -> None:
        """These of its methods are called with log records."""
        for name in sorted(set(members) - {"__init__", "__post_init__"}):
            self.kind.member(name).watch_for(Function, lambda f: listen(self.bind(f), f.site))

    def prompt(self, methods: re.Pattern[str], site: Site) -> None:
        def take(base: Class) -> None:
            for name in filter(methods.fullmatch, sorted(base.defined)):
                base.field(name).watch_for(Function, lambda it: site.control(it.body.entry))

        self.kind.lineage.watch_for(Class, take)
        if methods is names.SHOWING and self.kind.is_record:
            show_fields(self, site)

    def _hold_default(self, base: Class, name: str) -> None:
        base.field(name).affect(self.field(f"<{name}>"), Step.TEXT, base.site)

    def _expose(self, members: set[str]) -> None:
        site = self.kind.site
        for name in sorted(members):
            self.kind.member(name).watch(
                lambda member: (
                    self.bind(member) if isinstance(member, Function) else member
                ).escape(site)
            )

    def _take(self, member: Node, out: Node, site: Site, is_trainers: bool = False) -> None:
        def take(thing: Thing) -> None:
            if isinstance(thing, Inherited):
                if names.LISTENING_BASES.fullmatch(thing.base):  # such as its buffer
                    out.add(self.program.records)
                elif not (names.RECORD_BASES.fullmatch(thing.base) or is_trainers):
                    out.add(self.program.opaque)
            elif not isinstance(thing, Function):
                out.add(thing)
            elif thing.kind == "property":
                self.bind(thing).call(Call(site, out))
            else:
                out.add(self.bind(thing))

        member.affect(out, Step.SAME, site)
        member.watch(take)

    def attribute(self, key: Key | None, out: Node, site: Site) -> None:
        if key in ("__dict__", "__class__"):
            out.add(view_of(self, self.kind.site) if key == "__dict__" else self.kind)
            return
        if not isinstance(key, str):  # a position, as in a named tuple, may be any field
            self.read(None, out)
            members = self.program.node()
            self.kind.each_name(members)
            self._take(members, out, site)
            self.kind.bases.watch(lambda base: self._from_base(base, None, out, site))
            return
        self.read(key, out)
        is_trainers = bool(self.program.trainer) and key in names.PARTS_OF_A_TRAINER
        self._take(self.kind.member(key), out, site, is_trainers)
        self.kind.member(key).watch(lambda member: self._from_base(member, key, out, site))
        self.kind.member(key).watch_for(Inherited, lambda it: self._bind_inherited(it, key, out))
        self.kind.member("__getattr__").watch_for(Function, lambda _: out.add(self.program.opaque))

    def _bind_inherited(self, member: Inherited, key: str, out: Node) -> None:
        """A method that is taken without being called still holds its object."""
        if names.RECORD_BASES.fullmatch(member.base):
            if key in names.MAPPING_METHODS:
                self.home.affect(out, Step.COMPUTE, self.kind.site)
        elif not self.is_open and key not in names.INHERITED_DATA:
            kinds = [each for each in self.kind.lineage.things if isinstance(each, Class)]
            if not any(key in each.assigned or key in each.texts for each in kinds):
                out.add(carrier_of(self))

    def _from_base(self, member: Thing, key: str | None, out: Node, site: Site) -> None:
        """What a trainer has set on the object, such as `self.trainer`."""
        if self.program.trainer and (key is None or isinstance(member, Inherited)):
            self.program.lent.read(key, out)

    def item(self, key: Key | None, index: Node, out: Node, site: Site) -> None:
        def take(member: Thing) -> None:
            if isinstance(member, Function):
                self.bind(member).call(Call(site, out, [index]))
            elif self.kind.is_record:
                self.read(key if isinstance(key, str) else None, out)
            else:
                out.add(self.program.opaque)
                if isinstance(member, Inherited) and member.base == "collections.defaultdict":
                    site.sink(index)
                    site.act()

        self.kind.member("__getitem__").watch(take)
        self.prompt(names.MISSING, site)

    def store(self, key: Key | None, value: Node, site: Site) -> None:
        super().store(key, value, site)

        def run(member: Thing) -> None:
            is_setter = isinstance(member, Function) and member.kind == "property"
            if is_setter or (isinstance(member, Function) and member.name.startswith("__set")):
                site.escape(value)
                site.act()
                self._expose({str(key)})
            elif isinstance(member, Instance) and "__set__" in member.kind.defined:
                site.escape(value)

        for name in (str(key), "__setattr__", "__setitem__"):
            self.kind.member(name).watch(run)

    def run(self, member: Node, name: str, call: Call) -> None:
        """Calls what a class has under `name`."""

        def run(thing: Thing) -> None:
            if isinstance(thing, Inherited):
                self._run_inherited(thing.base, name, call)
            elif not isinstance(thing, Function):
                thing.call(call)
            elif thing.kind == "property":
                got = self.program.node()
                self.bind(thing).call(Call(call.site, got))
                invoke(got, call)
            else:
                self.bind(thing).call(call)

        call.site.sink(member, Sink.ITSELF)
        member.watch(run)

    def _run_inherited(self, base: str, name: str, call: Call) -> None:
        if names.RECORD_BASES.fullmatch(base):
            if name == "__init__":
                self.kind.fill_record(call)
            else:
                view_of(self, self.kind.site).method(name, self.home, call)
        elif names.LISTENING_BASES.fullmatch(base):
            self.program.named(base).call(call)
            call.result.add(self.program.records)
        elif name == "save_hyperparameters":
            self._keep_hyperparameters(call)
        elif name == "__init__" and names.TRAINER_CLASSES.fullmatch(base):
            self.program.named(base).call(call)
        elif names.TRAINER_PACKAGES.match(base) and name.startswith(("on_", "create_")):
            call_outside(call, Sink.SAVE)  # a hook hands on what the trainer gave it
        else:
            if name == "__call__":
                self.run(self.kind.member("forward"), "forward", call)
            if name in names.METHODS_GIVING_SELF:
                call.result.add(self)
            is_known = names.REPORTING_BASES.fullmatch(base)
            (call_outside_method if is_known else call_unknown_method)(name, self.home, call)
            if self.program.trainer:
                self.program.lent.field(name).affect(call.result, Step.COMPUTE, call.site)

    def _keep_hyperparameters(self, call: Call) -> None:
        kept = Box(self.program, is_mapping=True)
        self.field("hparams").add(kept)
        self.field("hparams_initial").add(kept)
        for function in self.program.functions:
            if function.body is call.site.body:
                kept.merge(function.further_named, call.site)
                for name in function.parameters[1:]:
                    function.scope.variable(name).copy_to(kept.field(name))
        for node in call.positional:
            merge(kept, node, call.site)

    def method(self, name: str, receiver: Node, call: Call) -> None:
        own, member = self.program.node(), self.kind.member(name)
        self.read(name, own)
        call.site.sink(receiver, Sink.ITSELF)
        call.site.sink(own, Sink.ITSELF)
        own.watch(lambda thing: thing.call(call))
        self.run(member, name, call)
        self.program.callees.append((self.program.union(own, member), lambda: self._lacks(call)))

    def _lacks(self, call: Call) -> None:
        call.site.escape(self.home)
        call_outside(call)

    def call(self, call: Call) -> None:
        self.run(self.kind.member("__call__"), "__call__", call)

    def iterate(self, out: Node, site: Site, loop: Loop | None) -> None:
        out.add(self.program.opaque)  # what its special methods give has been handed over
        site.act()
        if self.kind.is_record:
            self.read(None, out)
        if loop:
            self.field(SHAPE).affect(loop.guard, Step.COMPUTE, site)

    def enter(self, out: Node, site: Site) -> None:
        self.run(self.kind.member("__enter__"), "__enter__", Call(site, out))
        site.act()

    def operate(self, other: Node, out: Node, site: Site, in_place: bool) -> None:
        out.add(self.program.opaque)
        site.escape(other)
        self.escape(site)
        self.prompt(names.OPERATING, site)
        if in_place:
            site.act()

    def on_escape(self, site: Site) -> None:
        def expose(base: Thing) -> None:
            if isinstance(base, Class):
                self._expose(base.defined - {"__init__", "__post_init__"})
                for name in sorted(base.defined):
                    if not name.startswith("__"):
                        self._lend(name)

        self.kind.lineage.watch(expose)
        self.lend()
        super().on_escape(site)

    def _lend(self, name: str) -> None:
        self._take(self.kind.member(name), self.program.lent.field(name), self.kind.site)


def listen(listener: Thing, site: Site) -> None:
    """A logger calls a handler or a filter with each record, and logs what that gives back."""
    program = site.program

    def call() -> None:
        outside, given = Body(program), program.node(program.records)
        outside.is_called_from_outside = True
        start = Site(program, site.file, site.line, outside, program.logs, outside.raises)
        made = Call(start, program.node(), starred=given, mappings=[given])
        made.result.affect(program.records.field("given"), Step.TEXT, site)
        program.tasks.append((listener.call, made))

    def look_into(key: Key, node: Node) -> None:
        node.watch(lambda thing: listen(thing, site))

    if isinstance(listener, Instance):
        listener.listen(names.LISTENING_METHODS)
    elif isinstance(listener, (Function, Partial, BoxMethod)):
        program.once(call, listener, "listens")
    elif isinstance(listener, Box):
        program.once(lambda: listener.each_field(look_into), listener, "listens")
    elif listener is program.foreign:
        site.sink(program.records.field("given"))


class Super(Thing):
    """What `super()` gives. Which class comes next depends on the instance, so it may be any."""

    def __init__(self, owner: Class, first: Node) -> None:
        super().__init__(owner.program)
        self.owner, self.first = owner, first

    def method(self, name: str, receiver: Node, call: Call) -> None:
        def run(thing: Thing) -> None:
            instance = thing.instance if isinstance(thing, Class) else thing
            if isinstance(instance, Instance):
                member = self.program.node()
                self.owner.inherited(name, member)
                if len(instance.kind.tree.bases) > 1:
                    instance.kind.inherited(name, member)
                instance.run(member, name, call)

        self.first.watch(run)

    def attribute(self, key: Key | None, out: Node, site: Site) -> None:
        attribute(self.first, key, site).copy_to(out)
        self.owner.bases.watch(lambda base: base.escape(site))
