"""Files that a program makes if they are missing, and reads if they are there.

A launch that reads such a cache never opens the data that it was made from, so an edit to that data
would go unnoticed. The launch that makes one therefore leaves a note of what it read meanwhile.
Whatever is trained from the cache has those inputs too, as they were then. If the code that made
it has changed since, what is trained from it serves nobody.
"""

import contextlib
import functools
import hashlib
import json
import logging
import os
from collections.abc import Callable, Collection, Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from ..digests import cache_directory, replace_file
from .config_files import digest_of
from .events import Event, is_file, state_of
from .makers import edited_among, makers_of
from .names import relative_name, split

log = logging.getLogger("expid")

_CLOCK_TICK = 10**7  # nanoseconds by which a file's time may lag behind the clock


class Origin(NamedTuple):
    state: str  # of the cache; the note says nothing about a later version
    sources: dict[str, str]  # the digest of each input, by name
    makers: dict[str, list[str]]  # the code that made it; see makers.py


def _note_of(path: str) -> Path:
    return cache_directory() / "makers" / hashlib.sha256(os.fsencode(path)).hexdigest()


def _keep_origin(path: str, origin: Origin) -> None:
    with contextlib.suppress(OSError):
        replace_file(_note_of(path), json.dumps(origin).encode())


def _origin_of(path: str) -> Origin | None:
    try:
        origin = Origin(*json.loads(_note_of(path).read_bytes()))
    except (OSError, ValueError, TypeError):
        return None
    return origin if origin.state == state_of(path) else None


class Caches:
    def __init__(self, root: str, code: list[str], digest: Callable[[str], str | None]) -> None:
        """`digest` gives that of an input, by its name."""
        self._root, self._digest = root, digest
        self._makers = functools.cache(lambda line: makers_of(line, code))
        self._sources: dict[str, dict[str, str]] = {}

    def note(
        self,
        missed: Mapping[str, Event],
        events: Collection[Event],
        inputs_of: Callable[[Event], Iterable[tuple[str, str]]],
    ) -> None:
        """Leaves a note for each file that was `missed` and is there now."""
        for path, miss in missed.items():
            if miss.line and is_file(state := state_of(path)):
                made = os.stat(path).st_ctime_ns + _CLOCK_TICK
                meanwhile = (it for it in events if miss.time < it.time < made and it.path != path)
                sources = dict(entry for it in meanwhile for entry in inputs_of(it))
                _keep_origin(path, Origin(state, sources, self._makers(tuple(miss.line))))

    def sources_of(self, cache: str) -> dict[str, str]:
        """The inputs of a file that an earlier launch made. The user hears if it is out of date."""
        if cache not in self._sources:
            origin, name = _origin_of(cache), relative_name(cache, self._root)
            self._sources[cache] = sources = origin.sources if origin else {}
            stale = [it for it in sources if not split(it)[0] and self._digest(it) != sources[it]]
            if origin and (edited := edited_among(origin.makers)):
                stale += (os.path.relpath(it, self._root) for it in edited)
                sources[f"made:{name}"] = digest_of(origin.makers)
            if stale:
                advice = "until you delete it, nothing that is made from it is reused"
                log.warning("expid: %s was made before %s changed; %s", name, stale[0], advice)
        return self._sources[cache]
