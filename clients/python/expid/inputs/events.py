"""One thing that a program did to a file."""

import hashlib
import os
import stat
from typing import Literal, NamedTuple

ABSENT, DIRECTORY, SPECIAL, CHANGED = "absent", "directory", "special", "changed"
PIPE = "pipe"
COMMAND = "command"  # the state of something unseen, if it is a subprocess

Kind = Literal[
    "read",  # opened a file to read it, or tried to
    "probe",  # asked whether a path exists, or for its size
    "list",  # listed a directory
    "many",  # read so many files in one directory that no more of them are noted
    "link",  # asked where a symbolic link points
    "load",  # ran a file as Python code
    "write",  # replaced or removed a file
    "append",
    "update",  # opened a file to write in it, keeping what is there
    "mkdir",
    "temporary",  # had the tempfile module make a path
    "network",  # took something from the host that is its `path`; `state` tells such takings apart
    "variable",  # had the package that is its `state` read the variable that is its `path`
    "sought",  # looked for its `path`, which its `state` says is a `module` or a `program`
    "object",  # read in an object store; stores.py says how its `path` names what
    "object probe",  # asked about something there, or listed it
    "upload",  # replaced or removed something there
    "extend",  # added to an object
    "signal",  # went on with a tracked loop after the signal that is its `path`
    "unseen",  # started something whose reads cannot be seen
]

IN_STORES = ("object", "object probe", "upload", "extend")
# The kinds whose `path` is no file's.
REMOTE = ("network", "variable", "sought", "signal", *IN_STORES)

MANY = 128  # so many files of one directory count as that directory
MOST_FILES = 10_000  # a directory of more is too large to count without a sign that it is read

_SMALL = 256 << 10


class Event(NamedTuple):
    kind: Kind
    path: str
    state: str = ""  # of the path, just before; see state_of
    digest: str | None = None  # of a small file, at that moment
    names: list[str] | None = None  # in a listed directory
    base: str | None = None  # the working directory, if the path was given relative to it
    line: tuple[str, int] | None = None  # of the program's own code; None if a library did it
    time: int = 0
    period: int = 0  # how many attempts had ended in this process
    is_in_attempt: bool = False
    tool: str | None = None  # that looked at the path for itself; see callers.py


def state_of(path: str) -> str:
    """A text that changes whenever a file's content does."""
    try:
        status = _stat(path)
    except (FileNotFoundError, NotADirectoryError):
        return ABSENT
    except (OSError, ValueError):
        return SPECIAL
    if stat.S_ISFIFO(status.st_mode):
        return PIPE
    if stat.S_ISREG(status.st_mode):
        return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns} {status.st_ino}"
    return DIRECTORY if stat.S_ISDIR(status.st_mode) else SPECIAL


def is_file(state: str) -> bool:
    return state[:1].isdigit()


def size_in(state: str) -> int:
    return int(state.partition(" ")[0]) if is_file(state) else 0


def digest_if_small(path: str, state: str) -> str | None:
    """Small files are digested at once, since they are the ones that get edited during a run."""
    if not is_file(state) or size_in(state) > _SMALL:
        return None
    try:
        with open(path, "rb") as file:
            return "sha256:" + hashlib.sha256(file.read()).hexdigest()
    except OSError:
        return None


_stat = os.stat  # as it is before the watcher wraps it
