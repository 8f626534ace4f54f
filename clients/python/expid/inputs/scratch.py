"""Files that an attempt writes outside its own directory, and reads back.

They pass for its own work. But the launches of a sweep may all write best.pt, and then load one
another's. So each signs those files in the user's cache, and sees later whether its name is still
there. `expid run` signs in the same places.
"""

import contextlib
import hashlib
import os
import re
import socket
from collections.abc import Iterator
from pathlib import Path

from ..digests import cache_directory, replace_file

_MOST_FILES = 256
_CONTESTED = b"contested"  # is no launch's name, so that every writer learns of the others
_LOCAL = re.compile(r"/(tmp|var/tmp|dev/shm|local[^/]*)/")


def _place_of(path: str) -> Path:
    """Jobs on two nodes may share the cache, but each has a /tmp of its own."""
    real = os.path.realpath(path)
    host = socket.gethostname() if _LOCAL.match(real) else ""
    return cache_directory() / "writers" / hashlib.sha256(os.fsencode(f"{host}:{real}")).hexdigest()


def _name_at(place: Path) -> bytes | None:
    try:
        return place.read_bytes()
    except OSError:
        return None


class Signatures:
    def __init__(self) -> None:
        self._signed: dict[str, tuple[Path, bytes]] = {}  # by file, where and with which name

    def sign(self, path: str, name: bytes) -> None:
        if path in self._signed:
            place, name = self._signed[path]
            if _name_at(place) not in (name, _CONTESTED):
                with contextlib.suppress(OSError):
                    replace_file(place, _CONTESTED)
        # Under `expid run`, that signs for the whole job.
        elif len(self._signed) < _MOST_FILES and "EXPID_WATCH" not in os.environ:
            with contextlib.suppress(OSError):
                replace_file(place := _place_of(path), name)
                self._signed[path] = place, name

    def lost_among(self, paths: set[str]) -> Iterator[str]:
        """Those that another launch has written too."""
        for path in paths & self._signed.keys():
            place, name = self._signed[path]
            if _name_at(place) != name:
                yield path

    def remove(self) -> None:
        signed, self._signed = self._signed, {}
        for place, name in signed.values():
            if _name_at(place) in (name, _CONTESTED):
                with contextlib.suppress(OSError):
                    place.unlink()
