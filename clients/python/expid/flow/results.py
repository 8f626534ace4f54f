"""What shapes a result though the training never computes with it.

An option may set a metric's threshold, choose which weights are saved, or filter what a stage
writes. A launch with another value must not be handed that result.
"""

from __future__ import annotations

import linecache
import re
from collections.abc import Iterator

from .files import Disk
from .graph import Node, Step
from .launches import Run, Stage
from .program import Call, Program, Sink, Site
from .spread import Needs, origins

# A line that makes a stamp or a duration of the time, which selects no data.
_TIME_OF_DAY = re.compile(r"%[HMSTXfs]|seconds|now\(\)\.isoformat")


def _conditions(site: Site) -> list[tuple[Node, Site]]:
    return [(site.guard, site), (site.body.entry, site)]


def _of_stage(program: Program, stage: Run) -> Iterator[tuple[Node, Site]]:
    """Any file that it writes may be a part of its output, and so may that file's name."""
    for write in program.writes:
        yield from [(write.path, write.site), *_conditions(write.site)]
    for call in (*program.filings, *stage.records):
        yield from [*((it, call.site) for it in call.arguments()), *_conditions(call.site)]


def _of_model(run: Run, disk: Disk) -> Iterator[tuple[Node, Site]]:
    """If all checkpoints are written alike, a condition only says when."""
    uris = [call.argument(0, "uri") for call in run.records]
    writes = [write for write in disk.writes_of(uris) if write.content.things]
    if len({write.text for write in writes}) < 2:
        return
    for sites in ([it.site for it in writes], [it.site for it in run.records]):
        if len({site.guard for site in sites}) > 1:
            yield from (it for site in sites for it in _conditions(site))
    for uri, call in zip(uris, run.records, strict=True):
        found = origins(uri)
        is_choice = len({it.literal for it in found.same if it.literal} | {*found.edges}) > 1
        for node in found.same if is_choice and len(found.same) > 2 else ():
            yield from ((it, call.site) for it, step in node.inputs if step is Step.CONTROL)


def shaping(program: Program, runs: list[Run], disk: Disk) -> Iterator[tuple[Node, Site]]:
    yield from program.recorded
    for run in runs:
        yield from _of_stage(program, run) if isinstance(run, Stage) else _of_model(run, disk)


def _words(command: Call) -> Iterator[str]:
    given = Needs()
    given.add(command.argument(0, "args", "cmd"), Sink.USE)
    for node in given.nodes:
        yield from node.literal.split() if isinstance(node.literal, str) else ()


def _selects_by_date(program: Program, needs: Needs) -> bool:
    """Whether the date is computed with or read by, and does not only set a time limit."""

    def is_date(site: Site) -> bool:
        return not _TIME_OF_DAY.search(linecache.getline(site.file, site.line))

    uses = {node for node, kind in program.sinks if kind in (Sink.USE, Sink.SAVE, Sink.SETTING)}
    uses.update(read.path for read in program.reads)
    reached = [call.result for call in program.clocks if is_date(call.site)]
    seen = set(reached)
    for node in reached:
        steps = (it for it, step, site in node.edges if step is not Step.CONTROL and is_date(site))
        new = [it for it in (*node.copies, *steps) if it not in seen and it in needs.nodes]
        seen.update(new)
        reached += new
    return not (seen & needs.nodes).isdisjoint(uses)


def commands_needed(program: Program, needs: Needs) -> set[str]:
    """The words of the commands whose answers are needed. Python's own clock stands as `date`."""
    words = {word for it in program.commands if it.result in needs.nodes for word in _words(it)}
    return words | ({"date"} if _selects_by_date(program, needs) else set())
