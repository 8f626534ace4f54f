"""Remembered digests, so that a corpus is read once and not at every launch.

A digest is believed for as long as its file keeps its inode number, size, modification time and
change time. The change time is what makes that safe: every write moves it, and no program can set
it back. But the clock of a file system ticks coarsely, and two writes within one tick leave the
same time. So a file that changed just before it was hashed is not remembered.

An object in a store is believed for as long as it keeps its version; see storage.py.

The command line reads and writes the same files. docs/reference/files.md has their format.
"""

import contextlib
import hashlib
import os
import struct
import tempfile
import time
from pathlib import Path

from . import storage
from .errors import StorageError

File = tuple[bytes, os.stat_result]

_STATE = struct.Struct(">QQqq")
_RECORD = struct.Struct(f"{_STATE.size}s32s")
_SECOND = 10**9
_SETTLING = 2 * _SECOND  # the coarsest tick of any file system
_BLOCK = 128 << 10


def cache_directory() -> Path:
    """Where launchers keep what they can work out again."""
    if given := os.environ.get("EXPID_CACHE_DIR"):
        return Path(given)
    return Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "expid")


def replace_file(path: Path, content: bytes) -> None:
    """Writes a private file and its directories. Readers see the old content or the new."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent) as drafts:
        Path(drafts, "draft").write_bytes(content)
        Path(drafts, "draft").replace(path)


def _read_digest(path: bytes) -> bytes:
    digest = hashlib.sha256()
    with open(path, "rb", buffering=0) as file:
        while block := file.read(_BLOCK):
            digest.update(block)
    return digest.digest()


def _load(cache: Path) -> dict[bytes, bytes]:
    """The records are followed by their own digest, which a torn file does not match."""
    try:
        content = cache.read_bytes()
    except OSError:
        return {}
    records, check = content[:-32], content[-32:]
    return dict(_RECORD.iter_unpack(records)) if hashlib.sha256(records).digest() == check else {}


def _save(cache: Path, digests: dict[bytes, bytes]) -> None:
    records = b"".join(sorted(state + digest for state, digest in digests.items()))
    with contextlib.suppress(OSError):  # A failure costs only time.
        replace_file(cache, records + hashlib.sha256(records).digest())


def digests_of(root: bytes, files: list[File]) -> list[bytes]:
    """The SHA-256 of each of the files at or below `root`, which were listed just now."""
    # Less than a block is read as quickly as its cache would be.
    if sum(status.st_size for _, status in files) < _BLOCK:
        return [_read_digest(path) for path, _ in files]

    cache = cache_directory() / "digests" / hashlib.sha256(os.path.realpath(root)).hexdigest()
    settled = time.time_ns() - _SETTLING
    is_read_only = os.statvfs(root).f_flag & os.ST_RDONLY
    recalled, remembered, digests = _load(cache), {}, []
    for path, status in files:
        changed = status.st_ctime_ns
        state = _STATE.pack(status.st_ino, status.st_size, status.st_mtime_ns, changed)
        digests.append(recalled.get(state) or _read_digest(path))
        # The times in an image, such as a SquashFS, are whatever its builder chose, so two images
        # may agree in all but their bytes. Images are read-only, and keep whole seconds.
        if changed < settled and not (is_read_only and changed % _SECOND == 0):
            remembered[state] = digests[-1]
    if remembered.keys() - recalled.keys():
        _save(cache, remembered)
    return digests


def digests_of_objects(url: str, entries: dict[str, storage.Entry]) -> list[bytes]:
    """The SHA-256 of each of the objects that `storage.objects(url)` gave just now."""
    cache = cache_directory() / "digests" / hashlib.sha256(url.rstrip("/").encode()).hexdigest()
    states = {
        name: hashlib.sha256(f"{name}\0{entry.version}".encode()).digest()
        for name, entry in entries.items()
        if entry.version
    }
    recalled = _load(cache)
    digests = {name: recalled[state] for name, state in states.items() if state in recalled}
    if unread := {name: entry for name, entry in entries.items() if name not in digests}:
        digests.update(zip(unread, storage.read_digests(url, unread), strict=True))
        # Otherwise the new bytes would be remembered under the old version.
        if storage.objects(url) != entries:
            raise StorageError(f"{url} changed while it was being hashed")
        _save(cache, {state: digests[name] for name, state in states.items()})
    return [digests[name] for name in entries]
