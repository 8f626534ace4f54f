"""Finds where the budget comes from, and marks all that can be had from there."""

from __future__ import annotations

from .boxes import Source
from .graph import Node
from .loops import NotProved
from .program import Program
from .reading import Reading
from .spread import Form, Origins, Spread, origins
from .summary import COMMAND_LINE, FILE
from .things import REST, Opaque


def spread_budget(reading: Reading, found: Origins, keys: set[str]) -> Spread:
    """`keys` are the names of the budget's fields in the config."""
    program, sources = reading.program, found.sources()
    things = found.things()
    if any(isinstance(thing, Opaque) for thing in things) or not (things or program.trainer):
        raise NotProved("the budget comes from code that cannot be followed")
    spread = Spread(found.edges)
    spread.start([*found.same, program.told, *_repeated(program, found)], Form.SAME)
    spread.start([*found.computed, program.anything], Form.COMPUTED)
    spread.start([program.directory], Form.PLACE)

    # Any field of any file that has the budget's name may be the budget.
    keys = keys | {str(source.path[-1]) for source in sources if source.path} - {REST}
    files = [root for root in program.roots.values() if root.channel == FILE]
    named = [
        each for root in files for each in root.descendants() if each.path and each.path[-1] in keys
    ]
    spread.start([node for each in named for node in each.nodes], Form.SAME)

    readers = {source.reader for source in sources if source.channel == COMMAND_LINE}
    if readers or not things:
        is_one = len(readers) == 1
        others = [
            root
            for root in program.roots.values()
            if root.channel == COMMAND_LINE and not (is_one and root.reader in readers)
        ]
        spread.start([node for root in others for node in root.nodes], Form.TEXT)
    for source in sources:
        if source.channel == FILE:
            _spread_from_file(reading, source, spread)
    written = [write for write in program.writes if spread.reaches(write.content)]
    spread.start(reading.disk.mentions(written), Form.PLACE)
    # A text that states the budget may be an input deck, which a package finds in its directory.
    decks = [it for it in written if (Form.TEXT, False) in spread.marks[it.content]]
    for node in program.given_to_foreign if decks else ():
        if any(reading.disk.is_made_of(it.path, {*origins(node).same}) for it in decks):
            spread.start([node], Form.COMPUTED)
    return spread


def _spread_from_file(reading: Reading, source: Source, spread: Spread) -> None:
    for file in reading.disk.reopenings(source.root):
        for each in file.descendants():
            if each.path == source.path[: len(each.path)]:
                is_budget = each.path == source.path
                spread.start(each.nodes if is_budget else [each.field(REST)], Form.SAME)
    reads = [read for read in reading.program.reads if source.root in read.content.things]
    spread.start(reading.disk.mentions(reads), Form.PLACE)
    # A package that is given the option which names the file can read the budget there too.
    options = (it for read in reads for it in origins(read.path).sources() if it.channel != FILE)
    paths = Spread()
    paths.start([node for it in options if it.path for node in it.nodes], Form.PLACE)
    given = reading.program.given_to_foreign
    spread.start([it for it in given if (Form.PLACE, False) in paths.marks.get(it, ())], Form.PLACE)


def _repeated(program: Program, found: Origins) -> list[Node]:
    """A budget that is only ever one number in the source may be written there twice."""
    literals = {node.literal for node in found.same if node.literal is not None}
    if found.sources() or len(literals) != 1:
        return []
    return [
        n for n in program.literals if type(n.literal) in (int, float) and n.literal in literals
    ]
