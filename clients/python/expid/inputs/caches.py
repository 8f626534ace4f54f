"""Files that a program makes if they are missing, and reads if they are there.

A launch that reads such a cache never opens the data that it was made from, so an edit to that data
would go unnoticed. The launch that makes one therefore leaves a note of what it read meanwhile.
Whatever is trained from the cache has those inputs too, as they were then.
"""

import contextlib
import hashlib
import json
import os
from pathlib import Path
from typing import NamedTuple

from ..digests import cache_directory, replace_file
from .events import state_of


class Origin(NamedTuple):
    state: str  # of the cache; the note says nothing about a later version
    sources: dict[str, str]  # the digest of each input, by name
    code: dict[str, str]  # the digest of each file of the program, by path


def _note_of(path: str) -> Path:
    return cache_directory() / "origins" / hashlib.sha256(os.fsencode(path)).hexdigest()


def keep_origin(path: str, origin: Origin) -> None:
    with contextlib.suppress(OSError):
        replace_file(_note_of(path), json.dumps(origin).encode())


def origin_of(path: str) -> Origin | None:
    try:
        origin = Origin(*json.loads(_note_of(path).read_bytes()))
    except (OSError, ValueError, TypeError):
        return None
    return origin if origin.state == state_of(path) else None
