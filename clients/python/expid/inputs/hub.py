"""The versions of what a program takes from the cache of Hugging Face's Hub.

A newer version lies beside the old one, whose files stay as they were. Only a branch's file in
`refs` tells that a launch would now be given other files.
"""

import contextlib
import hashlib
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from .events import ABSENT

CURRENT = "current"

_IN_SNAPSHOT = re.compile(r"(.*/(?:models|datasets|spaces)--[^/]+)/snapshots/(\w+)(?:/|$)")


def refs_to(paths: Iterable[str]) -> Iterator[tuple[str, str]]:
    """The file of each branch or tag that leads to one of the paths, with its commit."""
    snapshots = {found.groups() for path in paths if (found := _IN_SNAPSHOT.match(path))}
    for repository, commit in snapshots:
        for ref in Path(repository, "refs").rglob("*"):
            with contextlib.suppress(OSError):
                if ref.read_bytes() == commit.encode():
                    yield str(ref), commit


def digest(name: str, digest_of_file: Callable[[str], str | None]) -> str:
    """For `REF@COMMIT`. A cache that lacks the branch, as a new job's does, tells of no change."""
    ref, _, commit = name.rpartition("@")
    same = (None, ABSENT, "sha256:" + hashlib.sha256(commit.encode()).hexdigest())
    return CURRENT if digest_of_file(ref) in same else "moved"
