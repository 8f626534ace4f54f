"""The project: its root, and which of the files in it are its own."""

import functools
import os
import subprocess
import sysconfig
from collections.abc import Iterator

from .uncounted import NOT_CODE

_STANDARD_LIBRARY = os.path.realpath(sysconfig.get_path("stdlib"))


def is_within(path: str, directory: str) -> bool:
    """Whether `path` is `directory` or lies below it. Both are absolute and normalized."""
    return path == directory or path.startswith(directory.rstrip("/") + "/")


def ancestors(path: str) -> Iterator[str]:
    """An absolute path, and then each directory above it."""
    yield path
    while (parent := os.path.dirname(path)) != path:
        yield (path := parent)


def find_root(program: str) -> str:
    """The git work tree that holds a file or directory, or else its own directory."""
    path = os.path.realpath(program)
    start = path if os.path.isdir(path) else os.path.dirname(path)
    return next((up for up in ancestors(start) if os.path.exists(f"{up}/.git")), start)


def is_environment(directory: str) -> bool:
    return any(os.path.exists(f"{directory}/{mark}") for mark in ("pyvenv.cfg", "conda-meta"))


@functools.cache
def holds_packages(directory: str) -> bool:
    """Whether installed packages lie in or above a directory. Their files are not the program's."""
    if directory == _STANDARD_LIBRARY:
        return True
    parent, name = os.path.split(directory)
    is_site = name in ("site-packages", "dist-packages")
    return is_site or (parent != directory and holds_packages(parent))


def git_files(directory: str, *options: str) -> list[str] | None:
    """What `git ls-files` lists, as absolute paths. None outside a work tree."""
    if not os.path.exists(f"{find_root(directory)}/.git"):
        return None
    # A repository's own settings could otherwise name a program for git to run.
    command = ["git", "-c", "core.fsmonitor=", "ls-files", "-z", *options]
    try:
        listing = subprocess.run(command, cwd=directory, capture_output=True, check=True).stdout
    except (OSError, subprocess.CalledProcessError):
        return None
    names = os.fsdecode(listing).split("\0")[:-1]
    return [os.path.normpath(os.path.join(directory, name)) for name in names]


def own_files(directory: str, output_dir: str | None) -> Iterator[str]:
    """The files below a directory, less outputs, environments, and what git or expid ignores."""
    ignored = git_files(directory, "--others", "--ignored", "--exclude-standard", "--directory")
    skipped = set(ignored or ())

    def walk(path: str, above: tuple[str, ...]) -> Iterator[str]:
        real = os.path.realpath(path)
        if real in above or (above and (real == output_dir or is_environment(path))):
            return
        for entry in list(os.scandir(path)):
            if entry.path in skipped or NOT_CODE.match(entry.name):
                continue
            if entry.is_dir():
                yield from walk(entry.path, (*above, real))
            elif entry.is_file():
                yield entry.path

    return walk(directory, ())
