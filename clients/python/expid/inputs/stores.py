"""Notes what the program does to object stores through fsspec.

Traffic that is noted here is exempt from network.py, so each way to read must either be listed
here or stay unaccounted for. Before a read, the object's version is noted, as the program's own
file system sees it. objects.py later proves that it digests that very version.

An input's name is a URL. It ends in `/` for the names directly below a prefix, in `/**/` for all
the names below it, and in `/**` for all that lies there.
"""

import contextvars
import functools
import inspect
import itertools
import re
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

from .. import storage
from .callers import find_caller
from .config_files import digest_of
from .events import ABSENT, CHANGED, DIRECTORY, MANY, Event, Kind

if TYPE_CHECKING:
    from .watcher import Watcher

is_accounted = contextvars.ContextVar("is_accounted", default=False)

_PATTERN = re.compile(r"[*?\[]")
_READS = ("cat", "cat_file", "cat_ranges", "get", "get_file")
_PROBES = ("exists", "isfile", "isdir", "info", "size", "sizes", "checksum", "modified")
_WRITES = ("pipe", "pipe_file", "touch", "rm", "rm_file", "mkdir", "makedirs", "rmdir")
# What each method does to the paths in its first arguments.
_METHODS: dict[str, tuple[Kind | None, ...]] = {
    **dict.fromkeys(("_open", *_READS), ("read",)),
    **dict.fromkeys(_PROBES, ("probe",)),
    **dict.fromkeys(_WRITES, ("write",)),
    **dict.fromkeys(("copy", "cp_file", "mv"), ("read", "write")),
    **dict.fromkeys(("put", "put_file"), (None, "write")),
    **dict.fromkeys(("ls", "glob", "find", "walk", "expand_path"), ("list",)),
}
_EXPANDING = ("cat", "get", "copy", "mv", "glob", "expand_path")  # These take patterns.
# Every request of s3fs and gcsfs passes through one of these.
_REQUESTS = ("call_s3", "_call_s3", "call", "_call")


def parts_of(name: str) -> tuple[str, str]:
    """A name's URL, and its ending."""
    ending = next((it for it in ("/**/", "/**", "/") if name.endswith(it)), "")
    return name.removesuffix(ending), ending


def state_of_objects(entries: dict[str, storage.Entry]) -> str:
    if not all(entry.version for entry in entries.values()):
        return CHANGED
    versions = sorted((name, entry.version) for name, entry in entries.items())
    return f"versions {digest_of(versions)}" if entries else ABSENT


def state_in(system: Any, path: str, ending: str) -> str:
    """A text that changes whenever the input does. For a listing, it is also the digest."""
    if ending == "/":
        return digest_of(storage.names_in(system, path))
    if ending == "/**/":
        return digest_of(sorted(storage.objects_in(system, path)))
    if ending:
        return state_of_objects(storage.objects_in(system, path))
    if not (info := storage.info_in(system, path)):
        return ABSENT
    return state_of_objects({"": storage.entry_of(info)}) if info["type"] == "file" else DIRECTORY


def prefixes_of(url: str) -> Iterator[str]:
    """The URL itself, and each prefix above it up to its bucket."""
    while url.count("/") >= 2:
        yield url
        url = url.rpartition("/")[0]


def _accounted(function: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
    token = is_accounted.set(True)
    try:
        return function(*arguments, **options)
    finally:
        is_accounted.reset(token)


def _accounted_steps(steps: Iterator[Any]) -> Iterator[Any]:
    while step := _accounted(next, steps, None):
        yield step


@functools.cache
def _account_for_files(kind: type) -> None:
    """A file was noted when it was opened, so its later requests need not be."""
    for name in ("read", "flush", "close", "commit", "discard"):
        if real := getattr(kind, name, None):
            setattr(kind, name, functools.partialmethod(_call_on_file, real))


def _call_on_file(file: Any, method: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
    if hasattr(getattr(file, "fs", None), "_is_watched_by_expid"):
        return _accounted(method, file, *arguments, **options)
    return method(file, *arguments, **options)


def _is_store(system: Any) -> bool:
    return storage.scheme_of(system) in storage.SCHEMES and not system.asynchronous


def is_explained() -> bool:
    """Whether the traffic of this moment is expid's own, or has been noted here."""
    return is_accounted.get() or storage.is_own_call.get()


class Stores:
    def __init__(self, watcher: "Watcher") -> None:
        self._watcher = watcher
        self._is_watching = False
        self.forget()

    def forget(self) -> None:
        self._noted: set[tuple[Kind, str]] = set()
        self._read_below: dict[str, set[str]] = defaultdict(set)

    def watch_if_imported(self) -> None:
        """Called before any module runs, and so between fsspec's base classes and any store's."""
        spec: Any = sys.modules.get("fsspec.spec")
        if self._is_watching or not hasattr(spec, "AbstractBufferedFile"):
            return
        self._is_watching = True
        factory = type(spec.AbstractFileSystem)
        make = factory.__call__
        factory.__call__ = lambda *given, **options: self._watch(make(*given, **options))
        classes = [spec.AbstractFileSystem]
        for each in classes:
            classes += each.__subclasses__()
            for system in list(each._cache.values()):
                self._watch(system)

    def _watch(self, system: Any) -> Any:
        if _is_store(system) and not hasattr(system, "_is_watched_by_expid"):
            system._is_watched_by_expid = True
            for name in (*_METHODS, *_REQUESTS):
                if hasattr(system, name):
                    setattr(system, name, self._watched(system, name))
        return system

    def _watched(self, system: Any, name: str) -> Callable[..., Any]:
        real = getattr(system, name)

        @functools.wraps(real)
        def method(*arguments: Any, **options: Any) -> Any:
            if is_explained():
                return real(*arguments, **options)
            note = functools.partial(self._called, system, name, real, arguments, options)
            _accounted(self._watcher.guarded, note)
            result = _accounted(real, *arguments, **options)
            if name == "_open":
                _account_for_files(result.__class__)
            return _accounted_steps(result) if inspect.isgenerator(result) else result

        return method

    def _called(self, system: Any, name: str, real: Any, arguments: Any, options: Any) -> None:
        scheme = storage.scheme_of(system)
        if name in _REQUESTS:
            self._note("object", f"{scheme}://{options.get('Bucket', '')}/**", lambda: CHANGED)
            return
        given = inspect.signature(real).bind_partial(*arguments, **options).arguments
        uses = _METHODS[name]
        if name == "_open" and "r" not in (mode := given.get("mode", "rb")):
            uses = ("append",) if "a" in mode else ("write",)
        for use, paths in zip(uses, given.values(), strict=False):
            if not use:
                continue
            listed = paths if isinstance(paths, list | dict | tuple) else [paths]
            plain = (system._strip_protocol(it).rstrip("/") for it in listed)
            reached = [_reach(name, use, it, bool(given.get("recursive"))) for it in plain]
            for path, ending in reached:
                if use == "read" and not ending:
                    self._gather(system, f"{scheme}://{path}")
            for path, ending in reached:
                self._used(system, path, ending, use)

    def _used(self, system: Any, path: str, ending: str, use: Kind) -> None:
        url = f"{storage.scheme_of(system)}://{path}"
        if self._watcher.is_own_use(use, url):
            return

        def state() -> str:
            system.invalidate_cache(path)
            return state_in(system, path, ending)

        if use in ("write", "append"):
            self._note("upload" if use == "write" else "extend", url, state)
        elif not any(("object", f"{prefix}/**") in self._noted for prefix in prefixes_of(url)):
            self._note("object" if use == "read" else "object probe", url + ending, state)

    def _gather(self, system: Any, url: str) -> None:
        """A prefix with many objects or prefixes that are read counts as a whole."""
        for inner, outer in itertools.pairwise(prefixes_of(url)):
            self._read_below[outer].add(inner)
            if len(self._read_below[outer]) == MANY:
                self._used(system, outer.partition("://")[2], "/**", "read")

    def _note(self, kind: Kind, name: str, find_state: Callable[[], str]) -> None:
        watcher = self._watcher
        if (kind, name) in self._noted or not (caller := find_caller(through_fsspec=True)):
            return
        try:
            state = find_state()
        except Exception:  # The program's own call may yet succeed.
            state = CHANGED
        self._noted.add((kind, name))
        event = Event(kind, name, state, line=caller.line, period=watcher.period)
        watcher.add(event._replace(time=time.time_ns(), is_in_attempt=watcher.is_in_attempt))


def _reach(method: str, use: Kind, path: str, is_recursive: bool) -> tuple[str, str]:
    """The path and the ending of a name that covers all that a call can see."""
    is_pattern = bool(_PATTERN.search(path)) and method in _EXPANDING and use != "write"
    top = _PATTERN.split(path)[0].rpartition("/")[0] if is_pattern else path
    if use == "read":
        return top, "/**" if is_pattern or is_recursive else ""
    if use != "list" or (method == "glob" and not is_pattern):
        return top, ""
    is_flat = method == "glob" and "**" not in path and "/" not in path[len(top) + 1 :]
    return top, "/" if is_flat or method == "ls" else "/**/"
