"""What shapes a result though the training never computes with it.

An option may set a metric's threshold, choose which weights are saved, or filter what a stage
writes. A launch with another value must not be handed that result.
"""

from __future__ import annotations

from collections.abc import Iterator

from .files import Disk
from .graph import Node, Step
from .launches import Run, Stage
from .program import Program, Site
from .spread import origins


def _conditions(site: Site) -> list[tuple[Node, Site]]:
    return [(site.guard, site), (site.body.entry, site)]


def _of_stage(program: Program, stage: Run, disk: Disk) -> Iterator[tuple[Node, Site]]:
    """Any file that it writes may be a part of its output, and so may that file's name."""
    for write in program.writes:
        yield from [(write.path, write.site), *_conditions(write.site)]
    for call in stage.records:
        if disk.is_log(call.argument(0, "uri")):
            yield from [(program.records.field("given"), call.site), (program.logs, call.site)]
    printed = program.prints if program.redirects_output else []
    for call in (*program.filings, *printed, *stage.records):
        yield from [*((it, call.site) for it in call.arguments()), *_conditions(call.site)]


def _of_model(run: Run, disk: Disk) -> Iterator[tuple[Node, Site]]:
    """If all checkpoints are written alike, a condition only says when."""
    guards = {call.site.guard for call in run.records}
    for call in filter(disk.brings_in, disk.program.filings):
        yield from _conditions(call.site) if call.site.guard not in guards else ()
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
        yield from _of_stage(program, run, disk) if isinstance(run, Stage) else _of_model(run, disk)
