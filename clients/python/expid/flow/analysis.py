"""Reads a program, and sums up what its budget reaches and what its training needs."""

import gc
from collections.abc import Mapping

from . import names, sweeps, trainers
from .assignments import NotUnderstood
from .budget import spread_budget
from .demands import Demands
from .graph import TooLarge
from .launches import Run
from .loops import NotProved, RecordingLoop, callers_of
from .process import Process
from .reading import Reading, Unreadable
from .seeds import Seedings
from .spread import Form, Spread, origins
from .summary import Field, Summary


def analyse(
    sources: Mapping[str, bytes],
    process: Process,
    root: str,
    trainer: str | None,
    budgets: list[Field],
    fields: list[Field],
) -> Summary:
    """`fields` are all the fields of the config, and `budgets` those that hold the budget."""
    # The graph is many small objects that all stay in use. Collecting them would triple the time.
    was_collecting = gc.isenabled()
    gc.disable()
    try:
        return _analyse(Reading(sources, process, root, trainer), budgets, fields)
    except Unreadable as error:
        return Summary(f"{error} cannot be read")
    except NotUnderstood as error:
        return Summary(f"the syntax at {error.args[0].place} is not understood")
    except (TooLarge, RecursionError):
        return Summary("the program is too large to check")
    finally:
        if was_collecting:
            gc.enable()


def _analyse(reading: Reading, budgets: list[Field], fields: list[Field]) -> Summary:
    program = reading.program
    reading.finish()
    runs = _current_runs(reading)
    if not runs and not program.trainer:
        return Summary("the call of expid.launch was not found in the source")
    demands = Demands(reading, runs, [*budgets, *fields])
    for each in budgets if not program.trainer else ():
        demands.nodes[each].copy_to(program.budget)
    reading.finish()
    reading.disk.index()
    trainers.follow_monitors(program)
    found = origins(program.budget)
    summary = demands.summarize(found)
    if reading.frames:
        summary.seedings = Seedings(reading).find()
    if program.trainer:
        summary.renamings = list(trainers.renamings(reading.trees))
    if len(runs) == 1 and not program.trainer:  # Two blocks may do different things with a config.
        alike = [run.made.site for run in program.launches if type(run) is type(runs[0])]
        site = runs[0].made.site
        if earlier := sum((each.file, each.line) < (site.file, site.line) for each in alike):
            summary.position["launch"] = earlier
    try:
        if not budgets:
            raise NotProved("the config has no budget")
        spread = spread_budget(reading, found, {each[-1] for each in budgets})
        summary.records_after_loop = bool(program.trainer) and _acts_at_end(reading)
        _check_uses(reading, spread)
        if not program.trainer:
            _check_loop(reading, runs, spread, summary)
        elif metrics := trainers.budget_metrics(program, spread):
            summary.budget_metric = metrics[0].site.place
    except NotProved as error:
        summary.use = str(error)
    return summary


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
        # A checkpoint keeps its metrics, and so would hand on those of another budget.
        metrics = trainers.budget_metrics(program, spread)
        uses += [call.site for call in metrics if not trainers.is_renewed(call)]
    if uses:
        launching = {frame.file for frame in reading.frames}  # where the user will look first
        first = min(uses, key=lambda site: (site.file not in launching, site.file, site.line))
        raise NotProved(first.place)


def _check_loop(reading: Reading, runs: list[Run], spread: Spread, summary: Summary) -> None:
    if len(runs) > 1:
        raise NotProved("it cannot be told which call of expid.launch made this run")
    loop = RecordingLoop(reading.program, runs[0], spread)
    loop.check_checkpoints(reading.disk)
    summary.budget_metric = loop.check_metrics()
    summary.loop_file, summary.loop_lines = loop.loop.site.file, loop.lines
    summary.records_after_loop = loop.records_after()


def _acts_at_end(reading: Reading) -> bool:
    """Whether a hook that follows the last checkpoint does more than print, log and save."""
    program, spread = reading.program, Spread()
    hooks = [
        each for each in program.functions if each.name in names.ENDING_HOOKS and each.is_awake
    ]
    spread.start([hook.body.entry for hook in hooks], Form.COMPUTED)
    return any(spread.uses(program))
