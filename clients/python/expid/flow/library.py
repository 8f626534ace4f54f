"""What calls to installed packages do. Any call that has no rule here is a use of its arguments."""

from __future__ import annotations

import ast
import dataclasses
import functools
import re
from collections.abc import Callable

from ..labels.names import AnyOf
from . import hydra, launches, names, optuna, readers, submitit, trainers
from .boxes import Box, Range, Wrapper, constant_key, root, sequence
from .classes import Class, Instance
from .functions import Partial
from .graph import Node, Step
from .program import Call, Program, Sink, Site
from .summary import COMMAND_LINE, ENVIRONMENT
from .things import (
    ANY,
    SHAPE,
    Growing,
    Key,
    Opaque,
    Thing,
    Unpickled,
    attribute,
    call_outside,
    carry,
    compute,
    elements,
    invoke,
    make_directory,
    merge,
    shape,
    show,
    store,
    write_to,
)

Rule = Callable[[Call], object]
_MOST_NAMES = 3  # that one expression may stand for
_PLAIN_FACTORY = re.compile(r"int|float|str|list|dict|set|(\w+\.)?(Counter|deque)|lambda: [^(]*")


class Named(Opaque):
    """A member of an installed package, or a built-in function."""

    def __init__(self, program: Program, dotted: str) -> None:
        super().__init__(program)
        self.dotted = dotted
        self.part: Thing = program.opaque  # what stands for a part of it that has no name
        if names.TRACKERS.fullmatch(dotted):  # as `wandb.run`, it may show what was logged
            self.part = readers.tracker(program, dotted)
            self.field("tracker").add(self.part)

    def attribute(self, key: Key | None, out: Node, site: Site) -> None:
        program, dotted = self.program, f"{self.dotted}.{key}"
        if dotted in ("sys.argv", "sys.orig_argv", "absl.flags.FLAGS"):
            out.add(root(program, COMMAND_LINE, str(key)))
        elif dotted in ("os.environ", "os.environb"):
            out.add(root(program, ENVIRONMENT, "environ"))
        elif dotted == "wandb.config":
            out.add(readers.tracker_config(program))
        elif dotted == "sys.modules":
            program.loads_by_name = True
            out.add(program.opaque)
        elif key is None or self._is_one_too_many(out):
            out.add(self.part)
        else:
            out.add(named(program, dotted.removeprefix("builtins.")))

    def _is_one_too_many(self, out: Node) -> bool:
        """`x = x.y` would make names for ever."""
        self.program.tally[out] += "." in self.dotted
        return "." in self.dotted and self.program.tally[out] > _MOST_NAMES

    def item(self, key: Key | None, index: Node, out: Node, site: Site) -> None:
        is_generic = self.dotted.startswith(("typing.", "torch.utils.data."))
        out.add(self if is_generic else self.part)

    def store(self, key: Key | None, value: Node, site: Site) -> None:
        self.program.redirects_output |= (self.dotted, key) == ("sys", "stdout")
        super().store(key, value, site)

    def method(self, name: str, receiver: Node, call: Call) -> None:
        Thing.method(self, name, receiver, call)

    def call(self, call: Call) -> None:
        is_logging = names.TRACKERS.fullmatch(self.dotted) or names.LOGGERS.fullmatch(self.dotted)
        if is_logging and ".load" not in self.dotted:
            readers.tracker(self.program, self.dotted).call_as(self.dotted, call)
        else:
            if names.RESTORERS.fullmatch(self.dotted):
                self.program.loose_seedings.append((self.dotted, call.site))
            elif names.SEEDERS.fullmatch(self.dotted):
                self.program.seedings.append((self.dotted, call))
            elif names.SEEDED.fullmatch(self.dotted):
                self.program.generator_seeds += call.arguments()
            elif names.CLOCKS.fullmatch(self.dotted):
                self.program.clocks.append((call, False))
            elif names.CALENDARS.fullmatch(self.dotted):
                self.program.clocks.append((call, True))
            elif names.ARRAY_MAKERS.fullmatch(self.dotted):
                self.program.typed += (
                    (call.site.derive(Step.COMPUTE, it), it) for it in call.arguments()
                )
            if name := names.ASKINGS.get(self.dotted.rpartition(".")[2]):
                self.program.askings.append((name, call.result))
            if name := names.CHOOSERS.get(self.dotted):
                self.program.choosers.append((name, call.result))
            self.program.redirects_output |= self.dotted == "contextlib.redirect_stdout"
            rule = _rule(self.dotted)
            rule(call)
            if names.UNPICKLERS.fullmatch(self.dotted):
                call.result.add(Unpickled(self.program, is_plain=True))
            elif names.DATA_SETS.fullmatch(self.dotted):
                call.result.add(Growing(self.program, is_plain=False))
            if rule is call_outside:
                (carry if names.is_known(self.dotted) else self.program.foreign.call)(call)

    def operate(self, other: Node, out: Node, site: Site, in_place: bool) -> None:
        self.program.opaque.operate(other, out, site, in_place)

    def iterate(self, out: Node, site: Site, loop: object) -> None:
        out.add(self.part)

    def on_escape(self, site: Site) -> None:
        if names.SEEDERS.fullmatch(self.dotted):
            self.program.loose_seedings.append((self.dotted, site))
        if _rule(self.dotted) in (_evaluate, _reflect):
            _evaluate(Call(site, self.program.node()))


def named(program: Program, dotted: str) -> Thing:
    if dotted not in program.singletons:
        program.singletons[dotted] = Named(program, dotted)
    return program.singletons[dotted]


def _same_object(call: Call) -> None:
    """A copy or a conversion has the same fields, so it is taken for its original."""
    for node in call.positional or [call.argument(0, "default", "obj", "cfg", "stream")]:
        node.copy_to(call.result)
    call.beyond(len(call.positional), "default", "obj", "cfg", "stream", "help").steer()
    for name in ("object_hook", "object_pairs_hook", "cls"):
        if name in call.keywords:
            invoke(call.keywords[name], Call(call.site, call.result, [call.argument(0)]))


def _table_writer(call: Call) -> None:
    call.argument(0, "f").copy_to(call.result)
    call.site.program.filings.append(call.beyond(1, "f"))


def _same_function(call: Call) -> None:
    """`@cache` or `@cache(...)`."""
    program = call.site.program
    for setting in call.beyond(1).arguments():
        call.site.escape(setting)
    if call.positional and not call.positional[0].literal:
        call.positional[0].copy_to(call.result)
    else:
        call.result.add(program.named("functools.cache"))


def _wraps(call: Call) -> None:
    call.result.add(call.site.program.named("functools.cache"))


def _dataclass(call: Call) -> None:
    def mark(thing: Thing) -> None:
        if isinstance(thing, Class):
            thing.is_record = thing.is_dataclass = True
        call.result.add(thing)

    if call.positional:
        call.positional[0].watch(mark)
    else:
        call.result.add(call.site.program.named("dataclasses.dataclass"))


def _field(call: Call) -> None:
    call.argument(0, "default").copy_to(call.result)
    if factory := call.keywords.get("default_factory") or call.keywords.get("factory"):
        invoke(factory, Call(call.site, call.result))


def _structured(call: Call) -> None:
    def make(thing: Thing) -> None:
        if isinstance(thing, Class):
            thing.call(Call(call.site, call.result))
        else:
            call.result.add(thing)

    call.argument(0, "obj").watch(make)


def _mapping(call: Call) -> None:
    box = Box(call.site.program, is_mapping=True)
    call.result.add(box)

    def keep_methods(thing: Thing) -> None:  # as `dataclasses.replace` does
        if isinstance(thing, Instance):
            call.result.add(thing)
            for name, node in call.keywords.items():
                node.copy_to(thing.field(name))

    for node in call.positional:
        box.extend(node, call.site)
        node.watch(keep_methods)
    for node in [*call.mappings, *([elements(call.starred, call.site)] if call.starred else [])]:
        merge(box, node, call.site)
    for name, node in call.keywords.items():
        node.copy_to(box.field(name))


def _collection(call: Call) -> None:
    box = Box(call.site.program)
    call.result.add(box)
    items = elements(call.argument(0, "iterable"), call.site)
    items.copy_to(box.field(ANY))
    items.affect(box.field(SHAPE), Step.PRESENCE, call.site)
    for node in [*call.positional[1:], *call.keywords.values()]:  # an order, or a most length
        order = call.site.program.node()
        compute(Call(call.site, order, [node, items]), Step.COMPUTE)
        order.affect(box.field(ANY), Step.CONTROL, call.site)
        order.affect(box.field(SHAPE), Step.CONTROL, call.site)


def _defaultdict(call: Call) -> None:
    factory = ast.unparse(call.tree.args[0]) if call.tree and call.tree.args else ""
    call_outside(call)
    carry(call)
    call.result.add(Growing(call.site.program, bool(_PLAIN_FACTORY.fullmatch(factory))))


def _range(call: Call) -> None:
    site, arguments = call.site, call.positional
    if call.starred or not arguments:
        compute(call, Step.COMPUTE)
        return
    stop = arguments[min(1, len(arguments) - 1)]
    start_and_step = [*arguments[:1], *arguments[2:]] if len(arguments) > 1 else []
    call.result.add(Range(site.program, stop, site.derive(Step.COMPUTE, *start_and_step)))


def _trange(call: Call) -> None:
    numbers = call.site.program.node()
    _range(Call(call.site, numbers, call.positional, starred=call.starred))
    _bar(Call(call.site, call.result, [numbers], call.keywords, mappings=call.mappings))


def _bar(call: Call) -> None:
    bar = Wrapper(call.site.program, [call.argument(0, "iterable")], gives_tuples=False)
    for node in call.arguments():
        node.affect(bar.field("settings"), Step.COMPUTE, call.site)
    call.argument(2, "total").copy_to(bar.field(SHAPE))
    call.result.add(bar)


def _zip(call: Call) -> None:
    if call.starred:
        _collection(Call(call.site, call.result, [call.site.program.node()]))
        inner = elements(elements(call.starred, call.site), call.site)
        row = Box(call.site.program)
        inner.copy_to(row.field(ANY))
        call.result.watch(lambda thing: thing.field(ANY).add(row))
    call.result.add(Wrapper(call.site.program, call.positional, gives_tuples=True))


def _product(call: Call) -> None:
    """Its rows do not come in step with any one range, so none of them bounds a loop."""
    site, rows = call.site, Box(call.site.program)
    if call.starred or call.keywords:
        call_outside(call)
        return
    columns = [elements(node, site) for node in call.positional]
    rows.field(ANY).add(sequence(site.program, columns))
    for node in call.positional:
        shape(node, site).copy_to(rows.field(SHAPE))
    call.result.add(rows)


def _enumerate(call: Call) -> None:
    program, start = call.site.program, call.site.derive(Step.COMPUTE, call.argument(1, "start"))
    numbers = program.node(Range(program, program.node(), start))
    call.result.add(Wrapper(program, [numbers, call.argument(0, "iterable")], gives_tuples=True))


def _islice(call: Call) -> None:
    numbers, program = call.site.program.node(), call.site.program
    _range(Call(call.site, numbers, call.positional[1:], starred=call.starred))
    call.result.add(Wrapper(program, [call.argument(0), numbers], gives_tuples=False))


def _getattr(call: Call) -> None:
    name = call.argument(1)
    attribute(call.argument(0), constant_key(name), call.site).copy_to(call.result)
    name.affect(call.result, Step.COMPUTE, call.site)
    call.argument(2).copy_to(call.result)


def _select(call: Call) -> None:
    node, path = call.argument(0), call.argument(1, "key").literal
    if not isinstance(path, str) or not re.fullmatch(r"[\w.]+", path):
        compute(call, Step.COMPUTE)
        return
    for key in path.split("."):
        node = attribute(node, key, call.site)
    call.site.program.union(node, call.argument(2, "default")).copy_to(call.result)


def _hasattr(call: Call) -> None:
    member = call.site.program.node()
    _getattr(Call(call.site, member, call.positional, starred=call.starred))
    call.site.derive(Step.PRESENCE, member, shape(call.argument(0), call.site)).copy_to(call.result)


def _setattr(call: Call) -> None:
    name = call.argument(1)
    store(call.argument(0), constant_key(name), name, call.argument(2), call.site)


def _vars(call: Call) -> None:
    if call.arguments():
        attribute(call.argument(0), "__dict__", call.site).copy_to(call.result)
    else:
        _reflect(call)


def _type(call: Call) -> None:
    program = call.site.program
    if len(call.positional) != 1:
        call_outside(call)
        return
    call.positional[0].affect(call.result, Step.PRESENCE, call.site)
    program.typed.append((call.positional[0], call.result))
    call.positional[0].watch(
        lambda thing: call.result.add(thing.kind if isinstance(thing, Instance) else program.opaque)
    )


def _isinstance(call: Call) -> None:
    call.site.derive(Step.PRESENCE, *call.arguments()).copy_to(call.result)
    if call.tree and re.search(r"\b(int|float)\b", "".join(map(ast.unparse, call.tree.args[1:]))):
        call.site.program.typed.append((call.argument(0), call.result))


def _getenv(call: Call) -> None:
    environment = root(call.site.program, ENVIRONMENT, "environ")
    environment.method("get", environment.home, call)


def _partial(call: Call) -> None:
    given = Call(call.site, call.result, call.positional[1:], call.keywords, mappings=call.mappings)
    if call.starred or not call.positional:
        call_outside(call)
    else:
        call.result.add(Partial(call.positional[0], given))


def _spawn(call: Call) -> None:
    program = call.site.program
    rank = program.node(program.value)
    invoke(
        call.argument(0, "fn"),
        Call(call.site, call.result, [rank], starred=call.argument(1, "args")),
    )
    call.site.escape(call.argument(2, "nprocs"))


def _print(call: Call) -> None:
    def save(thing: Thing) -> None:
        if not isinstance(thing, Named):  # such as standard error
            write_to(call.site.derive(Step.TEXT, *call.positional), call.keywords["file"], call)
            call.site.program.filings.append(call.beyond(len(call.positional), "file"))

    call.site.program.prints.append(call)
    show(call.site, *call.arguments())
    if "file" in call.keywords:
        call.keywords["file"].watch(save)


def _filter_warnings(call: Call) -> None:
    """A warning that is made an error changes what the program does."""
    if call.argument(0, "action").literal in ("error", None):
        call_outside(call)


def _exit(call: Call) -> None:
    call.site.control(call.site.raises)


def _reflect(call: Call) -> None:
    call.site.program.is_reflective = True
    call.site.program.anything.copy_to(call.result)


def _evaluate(call: Call) -> None:
    _reflect(call)
    call.site.sink(call.site.program.anything, Sink.USE)


def _load_by_name(call: Call) -> None:
    call.site.program.loads_by_name = True
    call_outside(call)


def _instantiate(call: Call) -> None:
    """Under Lightning, the section `trainer` of a Hydra config is taken to make the trainer."""
    program, spelled = call.site.program, call.tree.args[:1] if call.tree else []
    if program.trainer == "lightning" and [getattr(it, "attr", "") for it in spelled] == [
        "trainer"
    ]:
        program.loads_by_name = True
        mappings = [call.positional[0], *call.mappings]
        trainers.construct(dataclasses.replace(call, positional=[], mappings=mappings))
    else:
        _load_by_name(call)


def _read_environment(call: Call) -> None:
    call.site.sink(root(call.site.program, ENVIRONMENT, "environ").home)
    call.site.program.commands.append(call)
    call_outside(call)


def _open_repository(call: Call) -> None:
    program = call.site.program
    call_outside(call)
    git = program.node(program.value)
    git.literal = "git"
    program.commands.append(Call(call.site, call.result, [git]))


def _number(call: Call) -> None:
    compute(call, Step.NUMBER if len(call.arguments()) == 1 else Step.COMPUTE)


def _size(call: Call) -> None:
    call.site.program.looks.append(call)
    compute(call, Step.COMPUTE)


def _reporter(call: Call) -> None:
    call_outside(dataclasses.replace(call, result=call.site.program.node()))
    call.result.add(call.site.program.reporter)


def _giving(result: Callable[[Call], Node]) -> Rule:
    return lambda call: result(call).copy_to(call.result)


_RULES: list[tuple[AnyOf | re.Pattern[str] | str, Rule]] = [
    (r"expid\.(launch|transformers\.train)", launches.launch),
    (r"expid\.stage", launches.stage),
    (r"expid\.hydra\.launch", hydra.launch),
    (r".*\.HydraConfig\.get", hydra.own_config),
    (r"expid\.optuna\.launch", optuna.launch),
    (r"optuna\.(study\.)?(create|load)_study|optuna\.(\w+\.)?TrialPruned", optuna.make),
    (r"submitit\.(Auto|Slurm|Local)Executor", submitit.make),
    (r"optuna\.(samplers|pruners|storages|distributions|logging)\..*", optuna.make),
    (r"expid\.lightning\.(Expid|Describe)", launches.callback),
    (r"expid\.(content_id|code_id|Client)", lambda call: compute(call, Step.COMPUTE)),
    (names.TRAINER_ARGUMENTS, functools.partial(trainers.construct, order=("output_dir",))),
    (names.TRAINER_CLASSES, trainers.construct),
    ("print", _print),
    ("int|float", _number),
    ("range", _range),
    ("len", _giving(lambda call: shape(call.argument(0), call.site))),
    ("isinstance|callable", _isinstance),
    (r"list|tuple|set|frozenset|sorted|reversed|collections\.deque", _collection),
    (r"collections\.defaultdict", _defaultdict),
    ("zip", _zip),
    (r"itertools\.product", _product),
    ("enumerate", _enumerate),
    (r"itertools\.islice", _islice),
    (r"tqdm(\.\w+)?\.tqdm|rich\.progress\.track", _bar),
    (r"tqdm(\.\w+)?\.trange", _trange),
    ("getattr", _getattr),
    ("hasattr", _hasattr),
    (r"setattr|object\.__setattr__", _setattr),
    (r"omegaconf\.OmegaConf\.select", _select),
    (r"omegaconf\.OmegaConf\.structured", _structured),
    ("vars", _vars),
    ("type", _type),
    (r"os\.getenv", _getenv),
    (r"functools\.partial", _partial),
    (r"functools\.wraps", _wraps),
    (r"dataclasses\.dataclass|attrs?\.(define|frozen|s)", _dataclass),
    (r"dataclasses\.field|attrs?\.field|pydantic\.Field", _field),
    (r"torch\.multiprocessing\.spawn", _spawn),
    (r"sys\.exit|exit", _exit),
    (r"argparse\.ArgumentParser", readers.parser),
    (r"transformers\.HfArgumentParser", readers.parser),
    (r"os\.path\.(exists|isfile|isdir)", readers.test),
    (names.SIZERS, _size),
    (names.REPORTERS, _reporter),
    (r"torch\.cuda\.(set_device|device|synchronize)", lambda c: call_outside(c, Sink.DEVICE)),
    (names.COMMAND_LINE_READERS, readers.read_command_line),
    (names.LOADERS, readers.load),
    (names.SAVERS, readers.save),
    (names.PATH_FIRST_SAVERS, readers.save_to_first),
    (names.MOVERS, readers.move),
    (r"csv\.(writer|DictWriter)", _table_writer),
    (names.SAME_OBJECT, _same_object),
    (names.SAME_FUNCTION, _same_function),
    (names.MAPPINGS, _mapping),
    (names.TEXT_FUNCTIONS, lambda call: compute(call, Step.TEXT)),
    (names.PURE_FUNCTIONS, lambda call: compute(call, Step.COMPUTE)),
    (r"os\.(makedirs|mkdir)", make_directory),
    (names.FILING_FUNCTIONS, lambda call: call.site.program.filings.append(call)),
    (r"warnings\.filterwarnings", _filter_warnings),
    (names.SILENT_FUNCTIONS, lambda call: show(call.site, *call.arguments())),
    (names.READERS_OF_THE_ENVIRONMENT, _read_environment),
    (r"git\.(\w+\.)*(Repo|Git)|pygit2\.Repository|dulwich\..*", _open_repository),
    (names.REFLECTION, _reflect),
    (names.EVALUATION, _evaluate),
    (r"hydra\.utils\.instantiate", _instantiate),
    (names.LOADING_BY_NAME, _load_by_name),
]


@functools.cache
def _rule(dotted: str) -> Rule:
    for pattern, rule in _RULES:
        if (re.compile(pattern) if isinstance(pattern, str) else pattern).fullmatch(dotted):
            return rule
    return call_outside
