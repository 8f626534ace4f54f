"""Files and objects that a program makes if they are missing, and reads if they are there.

A launch that reads such a cache never opens the data that it was made from, so an edit to that data
would go unnoticed. The launch that makes one therefore leaves a note of what it read meanwhile.
Whatever is trained from the cache has those inputs too, as they were then. If the code that made
it has changed since, what is trained from it serves nobody.
"""

import contextlib
import functools
import hashlib
import itertools
import json
import logging
import os
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from ..digests import cache_directory, replace_file
from ..masking import masked_text
from ..storage import is_in_store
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


def _origin_of(path: str, state: str) -> Origin | None:
    try:
        origin = Origin(*json.loads(_note_of(path).read_bytes()))
    except (OSError, ValueError, TypeError):
        return None
    return origin if origin.state == state else None


def _is_data(name: str) -> bool:
    return is_in_store(name) or not split(name)[0]


def files_made(missed: Mapping[str, Event]) -> Iterator[tuple[Event, str, int]]:
    """Those that are there now, as `Caches.note` takes them."""
    for path, miss in missed.items():
        if is_file(state := state_of(path)):
            yield miss, state, os.stat(path).st_ctime_ns + _CLOCK_TICK


class Caches:
    def __init__(self, root: str, code: list[str], digest: Callable[[str], str | None]) -> None:
        """`digest` gives that of an input, by its name."""
        self._root, self._digest = root, digest
        self._makers = functools.cache(lambda line: makers_of(line, code))
        self._sources: dict[str, dict[str, str]] = {}

    def note(
        self,
        made: Iterable[tuple[Event, str, int]],
        events: Collection[Event],
        inputs_of: Callable[[Event], Iterable[tuple[str, str]]],
    ) -> None:
        """`made` has for each cache the look that missed it, its state, and when it was whole."""
        for miss, state, end in made:
            if miss.line:
                meanwhile = (it for it in events if miss.time < it.time < end)
                entries = (inputs_of(it) for it in meanwhile if it.path != miss.path)
                sources = dict(itertools.chain.from_iterable(entries))
                _keep_origin(miss.path, Origin(state, sources, self._makers(tuple(miss.line))))
                self._sources[miss.path] = {}

    def sources_of(self, read: Event) -> dict[str, str]:
        """The inputs of a file that an earlier launch made. The user hears if it is out of date."""
        if (cache := read.path) not in self._sources:
            origin = _origin_of(cache, read.state)
            name = masked_text(cache) if read.kind == "object" else relative_name(cache, self._root)
            self._sources[cache] = sources = origin.sources if origin else {}
            stale = [it for it in sources if _is_data(it) and self._digest(it) != sources[it]]
            if origin and (edited := edited_among(origin.makers)):
                stale += (os.path.relpath(it, self._root) for it in edited)
                sources[f"made:{name}"] = digest_of(origin.makers)
            if stale:
                advice = "until you delete it, nothing that is made from it is reused"
                log.warning("expid: %s was made before %s changed; %s", name, stale[0], advice)
        return self._sources[cache]
