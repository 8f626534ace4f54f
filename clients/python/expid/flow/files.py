"""Which of a program's paths may be one file, so that the budget can come back from the disk."""

from __future__ import annotations

from dataclasses import dataclass, replace

from .boxes import Source
from .graph import Node, Step
from .process import file_names
from .program import Access, Call, Program
from .spread import origins
from .summary import COMMAND_LINE, FILE


@dataclass
class Path:
    """What is known of a path from where it comes."""

    names: set[str]  # the texts in it that end as a file's name does
    parts: set[object]  # its other texts, and the options that it is made of
    is_unknown: bool
    is_checkpoint: bool
    nodes: list[Node]

    def may_be(self, other: Path) -> bool:
        if self.names and other.names:
            return any(a.endswith(b) or b.endswith(a) for a in self.names for b in other.names)
        return self.is_unknown or other.is_unknown or not self.parts.isdisjoint(other.parts)


def _path_of(program: Program, node: Node) -> Path:
    found = origins(node, through=(Step.NAME, Step.READ))
    nodes = [*found.same, *found.computed]
    texts = [each.literal for each in nodes if isinstance(each.literal, str)]
    options = [each for each in found.sources() if each.path and each.channel != FILE]
    parts: set[object] = {*texts, *options, *([program.directory] * (program.directory in nodes))}
    is_unknown = program.opaque in found.things() and not parts
    return Path(file_names(texts), parts, is_unknown, program.checkpoint in nodes, nodes)


class Disk:
    def __init__(self, program: Program) -> None:
        self.program = program
        self._linked: set[tuple[Access | None, Access]] = set()  # None stands for a logger
        self._paths: dict[Node, Path] = {}
        self._texts: dict[str, list[Node]] = {}

    def _path(self, node: Node) -> Path:
        if node not in self._paths:
            self._paths[node] = _path_of(self.program, node)
        return self._paths[node]

    def _destinations(self, write: Access) -> list[Path]:
        paths = [self._path(write.path)]
        for old, new in self.program.moves:
            if any(path.may_be(self._path(old)) for path in paths):
                paths.append(self._path(new))
        return paths

    def link(self) -> bool:
        """Lets what is written reach what may read it. Gives whether there was anything new."""
        known, self._paths = len(self._linked), {}
        reads = [(read, self._path(read.path)) for read in self.program.reads]
        for write in list(self.program.writes):
            destinations = self._destinations(write)
            for read, path in reads:
                if (write, read) not in self._linked and any(map(path.may_be, destinations)):
                    self._linked.add((write, read))
                    write.content.copy_to(read.content)
                    if not path.is_checkpoint:
                        write.site.control(read.content)
        logs = {name for node in self.program.log_files for name in self._path(node).names}
        for read, path in reads:
            if logs & path.names and (None, read) not in self._linked:
                self._linked.add((None, read))
                self.program.records.field("given").copy_to(read.content)
        return len(self._linked) > known

    def writes_of(self, uris: list[Node]) -> list[Access]:
        """Those that may write a checkpoint, or a file in one."""
        paths = [self._path(uri) for uri in uris]
        return [
            write
            for write in self.program.writes
            if any(each.may_be(path) for each in self._destinations(write) for path in paths)
        ]

    def reopenings(self, file: Source) -> list[Source]:
        """The other places where the file that holds the budget may be read."""
        paths = [self._as_given(read) for read in self.program.reads if file in read.content.things]
        return [
            thing
            for read in self.program.reads
            if any(self._as_given(read).may_be(path) for path in paths)
            for thing in read.content.things
            if isinstance(thing, Source) and thing.channel == FILE and thing is thing.root
            if thing is not file
        ]

    def _as_given(self, read: Access) -> Path:
        """With the names on the command line, if the path comes from there."""
        path = self._path(read.path)
        if not path.is_checkpoint and any(
            getattr(part, "channel", None) == COMMAND_LINE for part in path.parts
        ):
            return replace(path, names=path.names | self.program.process.files_on_command_line())
        return path

    def mentions(self, accesses: list[Access]) -> list[Node]:
        """The texts that name these files, by which an installed package could read them."""
        names = {name for access in accesses for name in self._path(access.path).names}
        return [node for name in sorted(names) for node in self._texts.get(name, ())]

    def copied_in(self, needed: set[Node]) -> list[Node]:
        """The paths of files that the program did not write, and copies to where it needs them."""
        reads = [self._path(read.path) for read in self.program.reads]
        reads = [path for path in reads if not path.is_checkpoint]
        own = [self._path(write.path) for write in self.program.writes if write.content.things]
        return [
            old
            for old, new in self.program.moves
            if any(map(self._path(new).may_be, reads)) or needed.intersection(self._path(new).nodes)
            if not any(self._path(old).names & path.names for path in own)
        ]

    def brings_in(self, call: Call) -> bool:
        """Whether it copies a file from elsewhere into the attempt's directory."""
        inside = [self.program.directory in self._path(it).parts for it in call.positional[:2]]
        return inside == [False, True]

    def is_log(self, path: Node) -> bool:
        """Whether it is spelled with all the parts of a logger's file."""
        logs = (self._path(log).parts for log in self.program.log_files)
        return any(parts and parts <= self._path(path).parts for parts in logs)

    def is_made_of(self, path: Node, nodes: set[Node]) -> bool:
        return not nodes.isdisjoint(self._path(path).nodes)

    def read_paths(self) -> set[Node]:
        """What the paths that the program itself reads are made of."""
        return {node for read in self.program.reads for node in self._path(read.path).nodes}

    def index(self) -> None:
        """Call it once the graph is finished."""
        for node in self.program.literals:
            if isinstance(node.literal, str):
                for name in file_names([node.literal]):
                    if not name.startswith("."):
                        self._texts.setdefault(name, []).append(node)
