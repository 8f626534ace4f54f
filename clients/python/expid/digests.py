"""Remembered digests, so that a corpus is read once and not at every launch.

A digest is believed for as long as its file keeps its inode number, size, modification time and
change time. The change time is what makes that safe: every write moves it, and no program can set
it back. But the clock of a file system ticks coarsely, and two writes within one tick leave the
same time. So a file that changed just before it was hashed is not remembered.

A tree of many files is also remembered whole, under a digest of all their paths and those four
numbers. That says no more than the files' own records do, and spares looking each of them up.

An object in a store is believed for as long as it keeps its version; see storage.py.

The command line reads and writes the same records. docs/reference/files.md has their format.
"""

import contextlib
import hashlib
import os
import struct
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from . import storage
from .errors import StorageError
from .walks import STATE, Walk

File = tuple[bytes, bytes]  # a path, and the file's state

_RECORD = struct.Struct(f"{STATE.size}s32s")
_MANY_FILES = 1000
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


def _read(cache: Path) -> bytes:
    """The records are followed by their own digest, which a torn file does not match."""
    try:
        content = cache.read_bytes()
    except OSError:
        return b""
    return content[:-32] if hashlib.sha256(content[:-32]).digest() == content[-32:] else b""


def _write(cache: Path, records: bytes) -> None:
    with contextlib.suppress(OSError):  # A failure costs only time.
        replace_file(cache, records + hashlib.sha256(records).digest())


def _load(cache: Path) -> dict[bytes, bytes]:
    return dict(_RECORD.iter_unpack(_read(cache)))


def _save(cache: Path, digests: dict[bytes, bytes]) -> None:
    _write(cache, b"".join(sorted(state + digest for state, digest in digests.items())))


def _rule_for(root: str | bytes) -> Callable[[bytes], bool]:
    """Tells by a file's state whether what is read of it from now on may be remembered."""
    settled = time.time_ns() - _SETTLING
    is_read_only = os.statvfs(root).f_flag & os.ST_RDONLY

    def can_be_remembered(state: bytes) -> bool:
        changed: int = STATE.unpack(state)[3]
        # The times in an image, such as a SquashFS, are whatever its builder chose, so two images
        # may agree in all but their bytes. Images are read-only, and keep whole seconds.
        return changed < settled and not (is_read_only and changed % _SECOND == 0)

    return can_be_remembered


def digests_of(root: bytes, files: list[File]) -> list[bytes]:
    """The SHA-256 of each of the files at or below `root`, which were listed just now."""
    # Less than a block is read as quickly as its cache would be.
    if sum(STATE.unpack(state)[1] for _, state in files) < _BLOCK:
        return [_read_digest(path) for path, _ in files]

    cache = cache_directory() / "digests" / hashlib.sha256(os.path.realpath(root)).hexdigest()
    can_be_remembered = _rule_for(root)
    recalled, remembered, digests = _load(cache), {}, []
    for path, state in files:
        digests.append(recalled.get(state) or _read_digest(path))
        if can_be_remembered(state):
            remembered[state] = digests[-1]
    if remembered.keys() - recalled.keys():
        _save(cache, remembered)
    return digests


def _tree_file(state: bytes, terms: object) -> Path:
    return cache_directory() / "trees" / hashlib.sha256(ascii((state, terms)).encode()).hexdigest()


def recall_tree(state: bytes, terms: object) -> str | None:
    """What `digest_of_tree` gave for a walk with this state, if that is remembered."""
    return _read(_tree_file(state, terms)).decode() or None


def digest_of_tree(walk: Walk, terms: object, work_out: Callable[[Walk], str]) -> str:
    """What `work_out` gives. `terms` must show all that it depends on, beside the tree."""
    if sum(len(folder.names) for folder in walk.folders) < _MANY_FILES:
        return work_out(walk)
    if digest := recall_tree(walk.state, terms):
        return digest
    can_be_remembered = _rule_for(walk.root)
    digest = work_out(walk)
    if all(can_be_remembered(state) for folder in walk.folders for _, state in folder.files()):
        _write(_tree_file(walk.state, terms), digest.encode())
    return digest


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
