"""The objects in stores that are inputs: those that the program used, and those that it names.

Digests are taken through the default settings of fsspec, as the next launch will take them. An
object whose version there is not the one that the program saw is `changed`, which never matches.
"""

import collections
import contextlib
import logging
import re
import time
from collections.abc import Collection, Iterable, Iterator

from .. import storage
from ..content import objects_id
from ..errors import ConfigError, StorageError
from ..locations import is_in_attempt_directory
from ..masking import masked_text
from .events import ABSENT, CHANGED, DIRECTORY, MANY, Event
from .stores import parts_of, prefixes_of, state_in, state_of_objects

log = logging.getLogger("expid")

_URL = re.compile(rf"\b({'|'.join(storage.SCHEMES)})://([^\s,;'\"]+)")
_SAME_SCHEMES = {"s3a": "s3", "gcs": "gs", "az": "abfs", "abfss": "abfs"}
_UNTOLD = "untold"  # the state of what is named, if the store did not answer
_FILE_NAME = re.compile(r".*://.*/.*\.\w+")


def _spelt(scheme: str, path: str) -> str:
    """With the scheme that the store's file system calls its own."""
    return f"{_SAME_SCHEMES.get(scheme, scheme)}://{path}"


def urls_in(texts: Iterable[str]) -> set[str]:
    """A pattern or a template gives its fixed prefix."""
    found = set()
    for scheme, path in (match for text in texts for match in _URL.findall(text)):
        fixed = re.sub(r"/?[^/]*[*?\[{$%].*", "", path).rstrip("/")
        found.add(_spelt(scheme, fixed))
    return found


def by_prefix(urls: Collection[str]) -> set[str]:
    """A prefix stands for the many objects below it that a manifest names."""
    counts = collections.Counter(prefix for url in urls for prefix in prefixes_of(url))
    crowded = {it for it, count in counts.items() if count >= MANY and it.count("/") > 2}
    return {next((it for it in prefixes_of(url) if it in crowded), url) for url in urls}


def _state(name: str) -> str:
    url, ending = parts_of(name)
    return storage.ask(url, lambda system, path: state_in(system, path, ending))


def _digest(name: str, state: str) -> str:
    """Of what has that state."""
    if not state.startswith("versions "):
        return state
    entries = storage.objects(url := parts_of(name)[0])
    return objects_id(url, entries) if state_of_objects(entries) == state else CHANGED


def _has_replaced(write: Event, look: Event) -> bool:
    """Whether the attempt looks at its own work. The old object stays until an upload ends."""
    is_own = write.kind == "upload" and write.is_in_attempt and write.period == look.period
    return is_own and write.state not in (look.state, CHANGED)


def _state_if_told(name: str) -> str:
    try:
        return _state(name)
    except (StorageError, ConfigError):
        return _UNTOLD


class Objects:
    def __init__(self) -> None:
        self.outputs: set[str] = set()  # the URLs of places for results
        self._looks: dict[str, Event] = {}  # the use that counts for each name
        self._writes: dict[str, Event] = {}
        self._missed: dict[str, Event] = {}  # the first look at each that was absent
        self._named: dict[str, str] = {}  # the state of each, before the training
        self._digests: dict[tuple[str, str], str] = {}
        self._asked: set[str] = set()
        self._told: set[str] = set()

    def add(self, event: Event) -> None:
        if event.kind in ("upload", "extend"):
            self._writes[event.path] = event
            return
        if event.state == ABSENT and event.line:
            self._missed.setdefault(event.path, event)
        old, write = self._looks.get(event.path), self._writes.get(event.path)
        if old and old.period == event.period:
            if old.state == event.state:
                event = old if old.kind == "object" else event
            elif old.state != ABSENT:  # If it was, the program made it as a cache and reads it now.
                event = event._replace(state=CHANGED)
        elif write and _has_replaced(write, event):
            return
        self._looks[event.path] = event

    def name(self, settings: Iterable[str], code: Iterable[str], may_read_unseen: bool) -> None:
        """Notes the state of what strings name, since compiled code or a command may read it.

        A prefix is costly and a store that does not answer means a miss, so those count only if the
        program has a way to read them unseen. A whole bucket is too much to guess at.
        """
        given = urls_in(settings)
        unknown = (given | urls_in(code)) - self._asked - self._around(self.outputs)
        self._asked |= unknown if may_read_unseen else set()
        unknown -= self._named.keys()
        urls = [url for url in unknown if url.count("/") > 2]
        for url, state in zip(urls, storage.concurrently(_state_if_told, urls), strict=True):
            if state == DIRECTORY:
                if may_read_unseen and f"{url}/**" not in self._named:
                    self._named[f"{url}/**"] = _state_if_told(f"{url}/**")
            elif state == _UNTOLD:
                if may_read_unseen and (url in given or _FILE_NAME.fullmatch(url)):
                    self._named[url] = state
            elif state != ABSENT:
                self._named[url] = state

    def reads(self) -> list[Event]:
        return [it for it in self._looks.values() if it.kind == "object"]

    def entry_of(self, read: Event) -> tuple[str, str]:
        return masked_text(read.path), self._proved(read.path, read.state)

    def take_made(self) -> Iterator[tuple[Event, str, int]]:
        """For each cache made since the last call: the look that missed it, its state, and when."""
        for url in self._missed.keys() & self._writes.keys():
            if (state := _state_if_told(url)).startswith("versions "):
                look = self._looks[url]
                made = look.time if look.state == state else time.time_ns()
                yield self._missed.pop(url), state, made

    def first_used(self) -> str | None:
        return min((masked_text(name) for name, _ in self._used(())), default=None)

    def digest(self, name: str, period: int | None = None) -> str | None:
        """Of what this launch would read, or has read already."""
        look = self._looks.get(name)
        is_read = look and look.period == period and look.kind == "object"
        digest = self._proved(name, look.state if look and is_read else None)
        return None if digest == CHANGED else digest

    def _proved(self, name: str, seen: str | None) -> str:
        """`seen` is the state that the input must still have."""
        if seen == CHANGED:
            return CHANGED
        # A listing may be long, so it is proved only once, as that of a directory is.
        if seen and parts_of(name)[1] and (name, seen) in self._digests:
            return self._digests[name, seen]
        try:
            state = _state(name)
            if seen not in (None, state):
                return CHANGED
            if (name, state) not in self._digests:
                self._digests[name, state] = _digest(name, state)
            return self._digests[name, state]
        except (StorageError, ConfigError) as error:
            self._tell(str(error))
            return CHANGED

    def _tell(self, cause: str) -> None:
        if cause not in self._told:
            self._told.add(cause)
            log.warning("expid: an input cannot be checked, which prevents reuse: %s", cause)

    @staticmethod
    def _around(urls: Iterable[str]) -> set[str]:
        stored = (_spelt(*url.rstrip("/").split("://", 1)) for url in urls if "://" in url)
        return {prefix for url in stored for prefix in prefixes_of(url)}

    def _fold_into(self, url: str, state: str) -> None:
        """A prefix stands for the objects that were read before it counted, if none has changed."""
        read = (it for it in self._looks.values() if it.kind == "object" and it.state != CHANGED)
        below = [it for it in read if it.path.startswith(f"{url}/") and not parts_of(it.path)[1]]
        with contextlib.suppress(StorageError):
            if below and state_of_objects(entries := storage.objects(url)) == state:
                for look in below:
                    entry = entries.get(look.path.removeprefix(f"{url}/"))
                    if entry and state_of_objects({"": entry}) == look.state:
                        del self._looks[look.path]

    def _used(self, results: Collection[str]) -> Iterator[tuple[str, str]]:
        places = self._around([*self.outputs, *self._writes, *results])
        for name, look in self._looks.items():
            if look.kind == "object" or not self._is_housekeeping(look, places):
                yield name, look.state

    def _is_housekeeping(self, look: Event, places: Collection[str]) -> bool:
        """Whether a probe or a listing only prepared for writing in one of the `places`."""
        url, ending = parts_of(look.path)
        if ending:  # A logger lists its directory to number the run.
            return not look.line and not urls_in(self.outputs).isdisjoint(prefixes_of(url))
        may_choose = look.line and url in self._writes and look.state != DIRECTORY
        return url in places and not may_choose

    def _guessed(self, results: Collection[str]) -> dict[str, str]:
        """What is named, unless the program was seen to use it or something below it."""
        read = (parts_of(name)[0] for name, it in self._looks.items() if it.kind == "object")
        explained = self._around([*self.outputs, *self._writes, *results, *read])
        return {name: it for name, it in self._named.items() if parts_of(name)[0] not in explained}

    def inputs(
        self, results: Collection[str], stage_outputs: Collection[str], vouched: Collection[str]
    ) -> tuple[dict[str, str], set[str]]:
        """The inputs so far, and those of the URLs `stage_outputs` that have been read.

        `vouched` are the buckets that the user has said cannot change the result.
        """
        for whole in [it for it in self._looks.values() if it.path.endswith("/**")]:
            self._fold_into(parts_of(whole.path)[0], whole.state)
        states = self._guessed(results) | dict(self._used(results))
        names, stages_read = [], set()
        for name in states:
            stages = {it for it in prefixes_of(name) if it in stage_outputs}
            stages_read |= stages
            # An output counts by its bytes, wherever a later attempt puts them.
            if not any(map(is_in_attempt_directory, stages)) and name.split("/")[2] not in vouched:
                names.append(name)
        digests = storage.concurrently(lambda name: self._proved(name, states[name]), names)
        return dict(zip(map(masked_text, names), digests, strict=True)), stages_read
