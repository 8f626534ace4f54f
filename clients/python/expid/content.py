"""Digests of files, as `expid hash` prints them."""

import hashlib
import os
import stat
import sys
from collections.abc import Callable, Iterable

from . import handover, storage
from .digests import cache_directory, digest_of_tree, digests_of, digests_of_objects
from .errors import ConfigError
from .walks import Walk, state_in

__all__ = ["AnyPath", "cache_directory", "content_id", "file_digest", "tree_id"]

AnyPath = str | os.PathLike[str]

data_paths: dict[str, str] = {}  # where this process found each content ID, for the provenance


def _line(name: bytes, digest: bytes) -> bytes:
    """As GNU sha256sum writes it: a backslash in front says that the name has escapes."""
    escaped = name.replace(b"\\", b"\\\\").replace(b"\n", b"\\n").replace(b"\r", b"\\r")
    mark = b"" if escaped == name else b"\\"
    return b"%s%s  %s\n" % (mark, digest.hex().encode(), escaped)


def _id_of_listing(names: Iterable[bytes], digests: Iterable[bytes]) -> str:
    listing = b"".join(map(_line, names, digests))
    return f"tree-sha256:{hashlib.sha256(listing).hexdigest()}"


def file_digest(path: AnyPath) -> str:
    """The content ID of a regular file. Raises OSError if it cannot be read."""
    name = os.fsencode(path)
    status = os.stat(name)
    if not stat.S_ISREG(status.st_mode):
        raise ConfigError(f"{os.fspath(path)} is neither a file nor a directory")
    return f"sha256:{digests_of(name, [(name, state_in(status))])[0].hex()}"


def tree_id(walk: Walk, is_left_out: Callable[[str], object] | None = None) -> str:
    """The content ID of a directory, even an empty one. Files may be left out by their names."""
    root = os.path.join(os.fsencode(walk.root), b"")
    files = sorted(
        (root + os.fsencode(folder.path + name), state)
        for folder in walk.folders
        for name, state in folder.files()
        if not (is_left_out and is_left_out(name))
    )
    return _id_of_listing((file[len(root) :] for file, _ in files), digests_of(root, files))


def objects_id(url: str, entries: dict[str, storage.Entry]) -> str:
    """The content ID of what `storage.objects(url)` gave: that of the same files on a disk."""
    entries = {name: entries[name] for name in sorted(entries, key=str.encode)}
    digests = digests_of_objects(url, entries)
    if "" in entries:
        return f"sha256:{digests[0].hex()}"
    return _id_of_listing(map(str.encode, entries), digests)


def content_id(path: AnyPath) -> str:
    """What `expid hash` prints for a file or a directory. It may also be in an object store."""
    if isinstance(path, str) and storage.is_url(path):
        if not (entries := storage.objects(path)):
            raise ConfigError(f"cannot read {path}: there is no such object, prefix or bucket")
        return objects_id(path, entries)
    try:
        walk = Walk(os.fsdecode(path)) if os.path.isdir(path) else None
        found = digest_of_tree(walk, "content ID", tree_id) if walk else file_digest(path)
    except OSError as error:
        name = os.fsdecode(error.filename or path)
        raise ConfigError(f"cannot read {name}: {error.strerror}") from None
    if found == f"tree-sha256:{hashlib.sha256().hexdigest()}":
        raise ConfigError(f"{os.fspath(path)} holds no files")
    data_paths[found] = os.path.abspath(path)
    if walk:
        handover.offer(os.path.realpath(path), walk.state, sys._getframe(1))
    return found
