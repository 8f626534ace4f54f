"""The check: whether a program's training can depend on its budget, and which options it reads.

expid leaves the budget out of a model's ID, so a checkpoint may serve another budget only if the
budget did nothing but end the loop. The check proves that from the program's source, or says where
it could not. Only what it knows to be safe is safe, so a gap in its knowledge costs a miss.

`reading` turns the source into a `graph` of where values can go, with the rules in `expressions`,
`statements` and `library`. `budget` walks back from the config to where the budget comes from, and
then on to all that this reaches. `loops` checks the one use that is allowed. `options` and `sweeps`
walk back from everything that may affect the training, to the options that the config lacks.
"""

import gc
import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

from . import names, sweeps, trainers
from .assignments import NotUnderstood
from .budget import spread_budget
from .graph import TooLarge
from .launches import Run
from .live import counted_form
from .loops import NotProved, RecordingLoop, callers_of
from .options import Options, arguments
from .reading import Reading, Unreadable, own_frames
from .spread import Form, Spread, origins

Trainer = Literal["transformers", "lightning"]
AnyPath = str | os.PathLike[str]


@dataclass(frozen=True)
class Finding:
    """What the check found. `use` is None only if the program is proved budget-free."""

    use: str | None  # a place, as `train.py:31`, or a clause
    records_after_loop: bool = False
    is_in_loop: Callable[[], bool] = lambda: False  # whether its caller is
    options: dict[str, object] = field(default_factory=dict)
    origins: set[str] = field(default_factory=set)  # variables that only made the config


def check(
    files: Iterable[AnyPath],
    root: AnyPath,
    budget_field: tuple[str, ...] | None,
    trainer: Trainer | None = None,
    *,
    config: Mapping[str, object] | None = None,
    other_budget_fields: Iterable[tuple[str, ...]] = (),
) -> Finding:
    """Checks the program that is now calling expid, whose own source is in `files`."""
    root = os.path.realpath(root)
    paths = {os.path.realpath(os.path.join(root, file)) for file in files}
    fields = [*([budget_field] if budget_field else []), *other_budget_fields]
    if not any(path.endswith(".py") for path in paths):  # as in a notebook
        return Finding("the program's source cannot be read", options=_all_arguments())
    # The graph is many small objects that all stay in use. Collecting them would triple the time.
    was_collecting = gc.isenabled()
    gc.disable()
    try:
        reading = Reading({path for path in paths if path.endswith(".py")}, root, trainer)
        return _check(reading, config or {}, fields)
    except Unreadable as error:
        cause = f"{error} cannot be read"
    except NotUnderstood as error:
        cause = f"the syntax at {error.args[0].place} is not understood"
    except (TooLarge, RecursionError):
        cause = "the program is too large to check"
    finally:
        if was_collecting:
            gc.enable()
    return Finding(cause, options=_all_arguments())


def _all_arguments() -> dict[str, object]:
    """With nothing known of what the program reads, its whole command line counts."""
    return {"argv": counted_form("argv", arguments())} if arguments() else {}


def _check(
    reading: Reading, config: Mapping[str, object], fields: list[tuple[str, ...]]
) -> Finding:
    program = reading.program
    reading.finish()
    runs = _current_runs(reading)
    if not runs and not program.trainer:
        return Finding(
            "the call of expid.launch was not found in the source", options=_all_arguments()
        )
    options = Options(reading, runs, config, fields)
    for each in fields if runs and not program.trainer else ():
        options.nodes[each].copy_to(program.budget)
    reading.finish()
    reading.disk.index()
    trainers.follow_monitors(program)
    found = origins(program.budget)
    counted, variables = options.find(found)
    for name, value, node in sweeps.variables(reading, options.needs.nodes):
        options.count(name, value, [node] if node else [])
    if len(runs) == 1 and not program.trainer:  # two blocks may do different things with one config
        alike = [run.made.site for run in program.launches if type(run) is type(runs[0])]
        site = runs[0].made.site
        if earlier := sum((each.file, each.line) < (site.file, site.line) for each in alike):
            counted["launch"] = earlier
    finding = Finding(None, options=counted, origins=variables)
    try:
        if not fields:
            raise NotProved("the config has no budget")
        values = [options.values.get(each) for each in fields]
        spread = spread_budget(reading, found, {each[-1] for each in fields}, values)
        if program.trainer:
            finding = replace(
                finding, records_after_loop=_acts_at_end(reading), is_in_loop=lambda: True
            )
        _check_uses(reading, spread)
        return finding if program.trainer else _with_loop(finding, reading, runs, spread)
    except NotProved as error:
        return replace(finding, use=str(error))


def _current_runs(reading: Reading) -> list[Run]:
    """The calls of expid that may have made the run that is being entered."""
    runs = reading.program.launches
    for frame in reversed(reading.frames) if len(runs) > 1 else ():
        here = [
            run
            for run in runs
            for site in callers_of([run.made.site])
            if (site.file, site.line) == (frame.file, frame.line)
        ]
        if here:
            return list(dict.fromkeys(here))
    return runs if reading.frames else []


def _check_uses(reading: Reading, spread: Spread) -> None:
    program = reading.program
    uses = list(spread.uses(program, sweeps.Later(reading).holds))
    if program.trainer:
        uses += [bound.site for bound in program.bounds if spread.reaches(bound.node)]
    if uses:
        raise NotProved(min(uses, key=lambda site: (site.file, site.line)).place)


def _with_loop(finding: Finding, reading: Reading, runs: list[Run], spread: Spread) -> Finding:
    if len(runs) > 1:
        raise NotProved("it cannot be told which call of expid.launch made this run")
    loop = RecordingLoop(reading.program, runs[0], spread)
    loop.check_checkpoints(reading.disk)
    holds, files = loop.extent(), set(reading.scopes)

    def is_in_loop() -> bool:
        return any(holds(frame.file, frame.line) for frame in own_frames(files))

    return replace(finding, records_after_loop=loop.records_after(), is_in_loop=is_in_loop)


def _acts_at_end(reading: Reading) -> bool:
    """Whether a hook that follows the last checkpoint does more than print, log and save."""
    program, spread = reading.program, Spread()
    hooks = [
        each for each in program.functions if each.name in names.ENDING_HOOKS and each.is_awake
    ]
    spread.start([hook.body.entry for hook in hooks], Form.COMPUTED)
    return any(spread.uses(program))
