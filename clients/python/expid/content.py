"""Digests of files, as `expid hash` prints them."""

import hashlib
import os
import stat
from collections.abc import Callable, Iterable

from . import storage
from .digests import File, cache_directory, digests_of, digests_of_objects
from .errors import ConfigError

__all__ = ["AnyPath", "cache_directory", "content_id", "file_digest", "tree_id"]

AnyPath = str | os.PathLike[str]
Skip = Callable[[str], bool]

data_paths: dict[str, str] = {}  # where this process found each content ID, for the provenance


def _files_below(root: bytes, skip: Skip | None) -> list[File]:
    """Each file below a directory, in the order of their paths. Links are followed."""
    files: list[File] = []

    def walk(path: bytes, status: os.stat_result, above: tuple[tuple[int, int], ...]) -> None:
        inode = (status.st_dev, status.st_ino)
        if not stat.S_ISDIR(status.st_mode):
            raise ConfigError(f"{os.fsdecode(path)} is neither a file nor a directory")
        if inode in above:
            raise ConfigError(f"{os.fsdecode(path)} is a loop of links")
        for entry in os.scandir(path):
            if skip and skip(os.fsdecode(entry.path[len(root) :])):
                continue
            if stat.S_ISREG((inner := entry.stat()).st_mode):
                files.append((entry.path, inner))
            else:
                walk(entry.path, inner, (*above, inode))

    walk(root, os.stat(root), ())
    return sorted(files, key=lambda file: file[0])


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
    return f"sha256:{digests_of(name, [(name, status)])[0].hex()}"


def tree_id(path: AnyPath, skip: Skip | None = None) -> str:
    """The content ID of a directory, even an empty one. Raises OSError if it cannot be read.

    `skip` says whether to leave out a file or a directory, by its path below `path`.
    """
    root = os.path.join(os.fsencode(path), b"")
    files = _files_below(root, skip)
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
        found = tree_id(path) if os.path.isdir(path) else file_digest(path)
    except OSError as error:
        name = os.fsdecode(error.filename or path)
        raise ConfigError(f"cannot read {name}: {error.strerror}") from None
    if found == f"tree-sha256:{hashlib.sha256().hexdigest()}":
        raise ConfigError(f"{os.fspath(path)} holds no files")
    data_paths[found] = os.path.abspath(path)
    return found
