"""Where results lie, and what this machine can tell of them.

That a path is absent here does not show that it is gone: this machine may lack the mount. Marking
it missing would then take it from every other launcher too. So a location counts as gone only if
we can see the storage that held it. The safe cases are these:

- the path itself is here, but holds no data or has another digest than its record;
- the directory RUN/CLAIM that it lay in is here, which only its own attempt ever made;
- this very attempt recorded it, and so saw it a moment ago.

In any other case the launcher skips it only for itself. src/cli/launch/location.c has the same
rule, and tests/vectors/locations.jsonl holds the two together.

The rule also holds for an object store, since two stores may each have a bucket of one name. Any
other URL is taken on trust. So is every URL for the command line, and on a machine that is not set
up to ask the store: the program may well have its own way to fetch it.
"""

import contextlib
import enum
import logging
import os
import re
import stat
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from . import storage
from .content import AnyPath, content_id, objects_id
from .errors import ConfigError, StorageError
from .replies import Stored
from .staging import MARK

log = logging.getLogger("expid")

_ATTEMPT_DIRECTORY = re.compile(r".*/[0-9a-f]{12}/[0-9a-f]{12}(?=/|$)", re.DOTALL)


class Presence(enum.Enum):
    THERE = "there"
    GONE = "gone"  # for everyone
    UNKNOWN = "unknown"  # we cannot read it, but others may


def uri_of(where: AnyPath) -> str:
    """A URL as it is, and a path made absolute with its links resolved, as one may be moved."""
    text = os.fspath(where)
    return text if "://" in text else os.path.realpath(text)


def _holds_data(directory: str) -> bool:
    with os.scandir(directory) as entries:
        return any(
            entry.is_symlink()
            or (_holds_data(entry.path) if entry.is_dir() else entry.stat().st_size)
            for entry in entries
        )


def _objects_if_seen(uri: str) -> dict[str, storage.Entry] | None:
    """None unless it is in a store that answers, and that has its bucket."""
    with contextlib.suppress(StorageError, ConfigError):
        if storage.is_in_store(uri):
            entries = storage.objects(uri)
            return entries if entries or storage.exists("/".join(uri.split("/")[:3])) else None
    return None


def is_present(uri: str) -> bool:
    """False only for a place that is seen to hold nothing, and never for an error.

    A purge of scratch space deletes files and leaves directories, so an empty one holds nothing.
    """
    if not os.path.isabs(uri):
        return _objects_if_seen(uri) != {}
    try:
        return not stat.S_ISDIR(os.stat(uri).st_mode) or _holds_data(uri)
    except (FileNotFoundError, NotADirectoryError):
        return os.path.isdir(uri)  # then only something inside it went, just now
    except OSError:
        return True


def _look_in_store(url: str) -> Presence:
    try:
        if storage.objects(url):
            return Presence.THERE
        attempt = _ATTEMPT_DIRECTORY.match(url)
        sees_storage = attempt and (
            storage.exists(attempt[0] + MARK) or storage.objects(attempt[0])
        )
        return Presence.GONE if sees_storage else Presence.UNKNOWN
    except (storage.NotSetUp, ConfigError):
        return Presence.THERE
    except StorageError as error:
        log.warning("expid: %s", error)
        return Presence.UNKNOWN


def look(uri: str) -> Presence:
    if not os.path.isabs(uri):
        return _look_in_store(uri) if storage.is_in_store(uri) else Presence.THERE
    if is_present(uri):
        return Presence.THERE if os.access(uri, os.R_OK) else Presence.UNKNOWN
    attempt = _ATTEMPT_DIRECTORY.match(uri)
    sees_storage = os.path.isdir(uri) or (attempt and os.path.isdir(attempt[0]))
    return Presence.GONE if sees_storage else Presence.UNKNOWN


def _shows_nothing(directory: str) -> bool:
    try:
        with os.scandir(directory) as entries:
            return not any(entries)
    except OSError:
        return not os.access(directory, os.X_OK)


def unseen_root(uri: str) -> str:
    """The widest place around a location in which we can see nothing, such as a mount point."""
    while os.path.isabs(uri):
        parent = uri.rpartition("/")[0]
        if not parent or not _shows_nothing(parent):
            break
        uri = parent
    return uri


class Choice(NamedTuple):
    uri: str | None  # the location to use, if any serves
    gone: list[str]  # those that are gone for everyone
    unseen: list[str]  # the places to skip, for the next question


def choose(
    result: Stored,
    exists: Callable[[str], bool] | None = None,
    is_changed: Callable[[str], bool] = lambda _: False,
) -> Choice:
    """Picks one of a result's locations, and a path before a URL.

    `exists` replaces our own look. Its False proves nothing of what other launchers can see.
    """
    gone: list[str] = []
    unseen: list[str] = []
    for uri in sorted([result["uri"], *result["copies"]], key=lambda it: not os.path.isabs(it)):
        presence = look(uri)
        if exists(uri) if exists else presence is Presence.THERE:
            if not is_changed(uri):
                return Choice(uri, gone, unseen)
            presence = Presence.GONE
        if presence is Presence.GONE:
            gone.append(uri)
        # A store that fails may be slow to do so, so it is not asked for each of the checkpoints.
        is_unanswered = presence is Presence.UNKNOWN and storage.is_in_store(uri)
        attempt = _ATTEMPT_DIRECTORY.match(uri) if is_unanswered else None
        unseen.append(attempt[0] if attempt else unseen_root(uri))
    return Choice(None, gone, unseen)


def is_in_attempt_directory(path: str) -> bool:
    """Whether a path lies in RUN/CLAIM, where only one attempt ever writes."""
    return bool(_ATTEMPT_DIRECTORY.match(path))


def attempt_directory_of(path: str) -> str | None:
    return found[0] if (found := _ATTEMPT_DIRECTORY.match(path)) else None


def is_content_id(digest: str | None) -> bool:
    return (digest or "").startswith(("sha256:", "tree-sha256:"))


def is_one_file(uri: str) -> bool:
    return os.path.isfile(uri) or "" in (_objects_if_seen(uri) or ())


def digest_if_seen(uri: str) -> str | None:
    """The content ID of a path, or of a URL that this machine can read."""
    if os.path.isabs(uri):
        return content_id(uri)
    with contextlib.suppress(StorageError):
        if entries := _objects_if_seen(uri):
            return objects_id(uri, entries)
    return None


def is_overwritten(uri: str, digest: str | None) -> bool:
    """A launch may write over another's result, and then fail before it records its own."""
    if not is_content_id(digest) or is_in_attempt_directory(uri):
        return False
    try:
        return digest_if_seen(uri) not in (digest, None)
    except ConfigError:
        return False


def size_of(uri: str) -> int | None:
    """The bytes in a file or directory, if this machine can tell."""
    if not os.path.isabs(uri):
        entries = _objects_if_seen(uri)
        return sum(entry.size for entry in entries.values()) if entries else None
    path = Path(uri)
    files = path.rglob("*") if path.is_dir() else [path]
    return sum(file.lstat().st_size for file in files if file.is_file())
