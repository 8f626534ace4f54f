"""The command line, files and trackers: where a budget comes from, or may come back from."""

from __future__ import annotations

import ast
import dataclasses

from . import names
from .boxes import Source, root, sequence
from .classes import Class, listen
from .functions import Function, Partial
from .graph import Node, Step
from .program import Access, Call, Program, Site
from .summary import COMMAND_LINE, FILE
from .things import SHAPE, Key, Opaque, Thing, merge, shape, show, write, write_to

PARSER = "parser"
_LEVEL_SETTERS = ("setLevel", "set_verbosity", "disable", "dictConfig")
_LENGTHS = {"store": 2, "store_true": 1, "store_false": 1}  # in words, by argparse's action


class Parser(Thing):
    """Every argparse parser at once, so that parsing twice gives the same options."""

    def method(self, name: str, receiver: Node, call: Call) -> None:
        site, options = call.site, root(self.program, COMMAND_LINE, PARSER)
        if name == "add_argument":
            options.declared.add(_destination(call))
            _note_flags(options, call)
            for keyword, node in call.keywords.items():
                if keyword in ("default", "const"):
                    Thing.store(options, _destination(call), node, site)
                elif keyword in ("type", "action"):
                    site.escape(node)
            if "action" in call.keywords:
                call.keywords["action"].watch_for(Class, lambda kind: _note_action(kind, call))
        elif name == "set_defaults":
            options.method("update", options.home, call)
        elif name in ("parse_args", "parse_intermixed_args"):
            call.result.add(options)
            call.argument(1, "namespace").watch(lambda thing: self._fill(thing, options, site))
        elif name == "parse_known_args":
            rest = root(self.program, COMMAND_LINE, "rest")
            call.result.add(sequence(self.program, [options.home, rest.home]))
        elif name.startswith("parse_"):  # into dataclasses
            call.result.add(root(self.program, COMMAND_LINE, "dataclasses"))
        elif name in ("error", "exit"):
            site.control(site.raises)
        elif name == "get_default":
            options.read(None, call.result)
        else:
            call.result.add(self)

    def _fill(self, namespace: Thing, options: Source, site: Site) -> None:
        namespace.merge(options, site)
        options.merge(namespace, site)

    def attribute(self, key: Key | None, out: Node, site: Site) -> None:
        site.derive(Step.COMPUTE, root(self.program, COMMAND_LINE, PARSER).home).copy_to(out)


def _note_action(kind: Class, call: Call) -> None:
    """An action of the program's own may put its value anywhere, unless it sets an option."""
    if not any(getattr(it, "id", "") == "setattr" for it in ast.walk(kind.tree)):
        call.site.program.acting_flags.update(str(node.literal) for node in call.positional)


def _note_flags(options: Source, call: Call) -> None:
    action = call.keywords["action"].literal if "action" in call.keywords else "store"
    name, length = _destination(call), _LENGTHS.get(str(action))
    is_plain = name and length and "nargs" not in call.keywords
    for flag in (str(node.literal) for node in call.positional):
        noted = (str(name), length) if is_plain and length else ("", 0)
        # Two parsers may mean different things by one flag.
        options.flags[flag] = noted if options.flags.get(flag, noted) == noted else ("", 0)


def _destination(call: Call) -> str | None:
    flags = [node.literal for node in call.positional]
    if "dest" in call.keywords:
        flags = [call.keywords["dest"].literal]
    texts = [flag for flag in flags if isinstance(flag, str)]
    if not texts or len(texts) < len(flags) or call.mappings:
        return None
    return (
        next((text for text in texts if text[:2] == "--"), texts[0]).lstrip("-").replace("-", "_")
    )


def parser(call: Call) -> None:
    program = call.site.program
    call.result.add(program.singletons.setdefault(PARSER, Parser(program)))
    for node in call.positional:  # the dataclasses that a parser of Transformers fills
        node.watch(lambda thing: thing.escape(call.site))


def read_command_line(call: Call) -> None:
    call.result.add(root(call.site.program, COMMAND_LINE, call.site.place))
    for node in call.arguments():
        node.watch(lambda thing: thing.escape(call.site))


def load(call: Call) -> None:
    """An open file, its text and what is parsed from that are all one thing."""
    site, path = call.site, call.argument(0, "file", "f", "file_")
    file = root(site.program, FILE, site.place)
    call.result.add(file)
    if str(path.literal).startswith("/proc/"):  # which shows the command line and the environment
        site.program.named("locals").call(call)
    given = [*call.tree.args, *(each.value for each in call.tree.keywords)] if call.tree else []
    modes = {each.value for each in given if isinstance(each, ast.Constant)}
    file.is_appended_to |= bool(modes & {"a", "ab", "at", "a+"})
    manner = call.beyond(1, "file", "f", "file_", *names.DEVICE_KEYWORDS)
    if modes & {"w", "wb", "wt", "a", "ab", "x", "xb"}:
        path.affect(call.result, Step.NAME, site)
        site.program.filings.append(manner)
    else:
        manner.steer()
        path.affect(call.result, Step.READ, site)
        site.program.reads.append(Access(call.result, path, site))


def test(call: Call) -> None:
    content, path = call.site.program.node(), call.argument(0, "path")
    path.affect(content, Step.READ, call.site)
    call.site.program.looks.append(call)
    call.site.program.reads.append(Access(content, path, call.site))
    shape(content, call.site).copy_to(call.result)


def save(call: Call) -> None:
    content, path = (
        call.argument(0, "obj", "config", "data"),
        call.argument(1, "f", "fp", "file", "stream"),
    )
    manner = call.beyond(2, "obj", "config", "data", "f", "fp", "file", "stream")
    content.copy_to(call.result)  # without a file, `yaml.dump` gives the text
    if len(call.positional) > 1 or call.keywords.keys() & {"f", "fp", "file", "stream", "filename"}:
        write_to(content, path, call)
        call.site.program.filings.append(manner)
    else:
        manner.steer()


def save_to_first(call: Call) -> None:
    content = call.site.program.union(*call.arguments()[1:])
    write_to(content, call.argument(0, "file"), call, call.tree.args[1:] if call.tree else [])


def move(call: Call) -> None:
    """Or `str.replace`, which has the same name."""
    paths = call.arguments()
    call.site.derive(Step.TEXT, *paths).copy_to(call.result)
    for path in paths[1:2]:
        call.site.program.filings.append(call)
        call.site.program.moves.append((paths[0], path))
        write(call.site.program.node(), path, call)


class Tracker(Opaque):
    """Anything of one tracking package. What it is given is logged, and can be read back."""

    def __init__(self, program: Program, package: str, remembers: bool) -> None:
        super().__init__(program)
        self.package, self.remembers = package, remembers

    def attribute(self, key: Key | None, out: Node, site: Site) -> None:
        is_config = key == "config" and self.package == "wandb"
        out.add(tracker_config(self.program) if is_config else self)
        if not self.remembers and key in names.LEVEL_QUERIES:
            self.program.levels.affect(out, Step.COMPUTE, site)
        if not self.remembers and key in names.KEPT_RECORDS:
            out.add(self.program.records)
        elif not self.remembers and names.LISTENING_CALLS.fullmatch(f".{key}"):
            out.add(self.program.named(f"logging.{key}"))

    def item(self, key: Key | None, index: Node, out: Node, site: Site) -> None:
        out.add(self)

    def store(self, key: Key | None, value: Node, site: Site) -> None:
        value.affect(self.field("given"), Step.TEXT, site)
        site.control(self.field("given"))
        if not self.remembers and key in ("level", "disabled", "propagate"):
            _set_level(value, site)
        if not self.remembers:  # as in `handler.emit = function`
            value.watch(lambda thing: listen(thing, site))

    def call(self, call: Call) -> None:
        self.call_as("", call)

    def method(self, name: str, receiver: Node, call: Call) -> None:
        self.call_as(f".{name}", call)

    def call_as(self, dotted: str, call: Call) -> None:
        program, site = self.program, call.site
        call.result.add(self)
        is_logger = not self.remembers or self is program.records
        show(_if_let_through(site) if is_logger else site, *call.arguments())
        is_listening = is_logger and names.LISTENING_CALLS.fullmatch(dotted)
        for node in call.arguments():
            node.affect((program.records if is_logger else self).field("given"), Step.TEXT, site)
            node.watch(lambda thing: (listen if is_listening else _call_back)(thing, site))
        if is_logger:
            site.control(program.logs)
            _follow_level(dotted.rpartition(".")[2], call)
        if is_listening:
            _direct_records(dotted, call)
        if self.package == "wandb":
            merge(tracker_config(program), call.argument(99, "config"), site)

    def enter(self, out: Node, site: Site) -> None:
        out.add(self)

    def iterate(self, out: Node, site: Site, loop: object) -> None:
        out.add(self)

    def on_escape(self, site: Site) -> None:
        pass


def _if_let_through(site: Site) -> Site:
    """A logger makes text of its arguments only if its level lets the record through."""
    if not site.program.has_own_texts:
        return site
    guard = site.derive(Step.CONTROL, site.guard, site.program.levels)
    return dataclasses.replace(site, guard=guard)


def _follow_level(name: str, call: Call) -> None:
    levels = call.site.program.levels
    if name in names.LEVEL_QUERIES:
        levels.affect(call.result, Step.COMPUTE, call.site)
    elif "level" in call.keywords or name.startswith(_LEVEL_SETTERS):
        _set_level(call.argument(0, "level"), call.site)


def _set_level(level: Node, site: Site) -> None:
    """It also decides whether the program's own filters, handlers and formatters are called."""
    level.affect(site.program.levels, Step.COMPUTE, site)
    site.control(site.program.levels)
    site.program.levels.affect(site.program.logs, Step.CONTROL, site)


def _direct_records(dotted: str, call: Call) -> None:
    """A logger is told to put its records in a file, or somewhere that cannot be followed."""
    program = call.site.program

    def check(target: Thing) -> None:
        if target is program.opaque:
            call.site.sink(program.records.field("given"))

    program.log_files.append(call.argument(0, "filename", "stream", "sink"))
    if names.BUFFERING_CALLS.fullmatch(dotted):
        call.argument(0, "stream", "queue").watch(check)


def _call_back(thing: Thing, site: Site) -> None:
    """A tracker calls a function that it is given, as a sweep's agent does."""
    if isinstance(thing, (Function, Partial)):
        thing.escape(site)


def records(program: Program) -> Thing:
    """Every log record. It may hold whatever is logged, and trainers log their budget."""
    made = Tracker(program, "logging", remembers=True)
    program.told.copy_to(made.field("given"))
    made.field("given").copy_to(made.field(SHAPE))
    return made


def tracker(program: Program, dotted: str) -> Tracker:
    package, remembers = dotted.partition(".")[0], not names.LOGGERS.fullmatch(dotted)
    return program.once(lambda: Tracker(program, package, remembers), "tracker", package, remembers)


def tracker_config(program: Program) -> Source:
    """It is an input as well, since a sweep's server may set it."""
    return root(program, "tracker", "wandb.config")
