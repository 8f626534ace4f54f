"""Lists a tree on disk, with the state of each file.

Once a corpus's digests are remembered, this is all that hashing it costs. So the work for each file
is done by `map` and built-in functions, and no Python code runs for it.
"""

import functools
import hashlib
import itertools
import operator
import os
import stat
import struct
from collections.abc import Callable, Iterator
from typing import NamedTuple

from .errors import ConfigError

Skip = Callable[[str], bool]

STATE = struct.Struct(">QQqq")
_numbers_of = operator.attrgetter("st_ino", "st_size", "st_mtime_ns", "st_ctime_ns")
_name_of = operator.attrgetter("name")


def state_in(status: os.stat_result) -> bytes:
    """The four numbers by which a file's digest is remembered."""
    return STATE.pack(*_numbers_of(status))


class Folder(NamedTuple):
    path: str  # below the root: empty, or with a slash at its end
    names: list[str]  # of the files in it
    states: bytes  # of those files, one after another
    is_leaf: bool  # whether it has no directory in it
    is_linked: bool  # whether a link lies on the way to it

    def files(self) -> Iterator[tuple[str, bytes]]:
        starts = range(0, len(self.states), STATE.size)
        states = (self.states[at : at + STATE.size] for at in starts)
        return zip(self.names, states, strict=True)


class Walk:
    """The tree at `root`, just now. Links are followed. Raises OSError if it cannot be read.

    `skip` says whether to leave out something that is not a file, by its path below the root.
    """

    def __init__(self, root: str, skip: Skip | None = None) -> None:
        self.root, self._skip = root, skip
        self.folders: list[Folder] = []
        self._add("", (), is_linked=False)

    def _read(self, path: str) -> tuple[list[str], bytes, list[str]]:
        """The files' names, their states, and the other names."""
        directory = os.open(path, os.O_RDONLY | os.O_DIRECTORY)
        try:
            entries = list(os.scandir(directory))
            files = list(filter(os.DirEntry.is_file, entries))
            numbers = map(_numbers_of, map(os.DirEntry.stat, files))
            states = b"".join(itertools.starmap(STATE.pack, numbers))
        except OSError as error:
            error.filename = os.path.join(path, error.filename or "")
            raise
        finally:
            os.close(directory)
        others = [] if len(files) == len(entries) else {*entries}.difference(files)
        return list(map(_name_of, files)), states, sorted(map(_name_of, others))

    def _add(self, below: str, above: tuple[tuple[int, int], ...], is_linked: bool) -> None:
        path = os.path.join(self.root, below.removesuffix("/"))
        status = os.stat(path)
        inode = (status.st_dev, status.st_ino)
        if not stat.S_ISDIR(status.st_mode):
            raise ConfigError(f"{path} is neither a file nor a directory")
        if inode in above:
            raise ConfigError(f"{path} is a loop of links")
        names, states, others = self._read(path)
        others = [it for it in others if not (self._skip and self._skip(below + it))]
        self.folders.append(Folder(below, names, states, not others, is_linked))
        for name in others:
            is_link = os.path.islink(os.path.join(path, name))
            self._add(f"{below}{name}/", (*above, inode), is_linked or is_link)

    @functools.cached_property
    def state(self) -> bytes:
        """A digest of all that was found, and of where."""
        digest = hashlib.sha256(os.fsencode(os.path.realpath(self.root)) + b"\0")
        for folder in self.folders:
            head = f"{folder.is_linked:d}{folder.path}\0{'/'.join(folder.names)}\0"
            digest.update(os.fsencode(head) + folder.states)
        return digest.digest()
