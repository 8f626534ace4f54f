"""Digests of files, as `expid hash` prints them."""

import hashlib
import os
import re
import stat
import sys
import time
from collections.abc import Collection, Iterable, Iterator

from .errors import ConfigError

AnyPath = str | os.PathLike[str]
Code = AnyPath | Iterable[AnyPath]

_NOT_CODE = (b".git", b"__pycache__")
# Just after this process began. The imports before this one may have taken long.
_STARTED = time.time() - time.thread_time() + 1


def _file_digest(path: bytes) -> str:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _walk(
    path: bytes, name: bytes, skipped: Collection[bytes], above: tuple[tuple[int, int], ...]
) -> Iterator[tuple[bytes, bytes]]:
    """Each file at or below `path`: its name in the listing, and its path."""
    status = os.stat(path)
    inode = (status.st_dev, status.st_ino)
    if stat.S_ISREG(status.st_mode):
        yield name, path
    elif not stat.S_ISDIR(status.st_mode):
        raise ConfigError(f"{os.fsdecode(path)} is neither a file nor a directory")
    elif inode in above:
        raise ConfigError(f"{os.fsdecode(path)} is a loop of links")
    else:
        for entry in os.listdir(path):
            if entry not in skipped:
                inner = name + b"/" + entry if name else entry
                yield from _walk(os.path.join(path, entry), inner, skipped, (*above, inode))


def _line(name: bytes, path: bytes) -> bytes:
    """As GNU sha256sum writes it."""
    escaped = name.replace(b"\\", b"\\\\").replace(b"\n", b"\\n").replace(b"\r", b"\\r")
    mark = b"" if escaped == name else b"\\"
    return b"%s%s  %s\n" % (mark, _file_digest(path).encode(), escaped)


def _hash(path: AnyPath, skipped: Collection[bytes]) -> str:
    try:
        files = sorted(_walk(os.fsencode(path), b"", skipped, ()))
        if not files:
            raise ConfigError(f"{os.fspath(path)} holds no files")
        if not os.path.isdir(path):
            return f"sha256:{_file_digest(files[0][1])}"
        listing = b"".join(_line(*file) for file in files)
    except OSError as error:
        name = os.fsdecode(error.filename or path)
        raise ConfigError(f"cannot read {name}: {error.strerror}") from None
    return f"tree-sha256:{hashlib.sha256(listing).hexdigest()}"


def content_id(path: AnyPath) -> str:
    """What `expid hash` prints for a file or a directory."""
    return _hash(path, ())


def _is_label(part: AnyPath) -> bool:
    """A mistyped path must not pass for a label, under which edits would go unseen."""
    if not isinstance(part, str) or not part or os.path.lexists(part):
        return False
    return bool(re.search("[@:]", part)) or not re.search(r"/|\.[A-Za-z]+\Z", part)


def _refuse_output_within(part: AnyPath, output_dir: AnyPath) -> None:
    code, output = os.path.realpath(part), os.path.realpath(output_dir)
    if os.path.commonpath([code, output]) == code:
        raise ConfigError(
            f"the output directory {os.fspath(output_dir)} is inside the code {os.fspath(part)}, "
            "so each checkpoint would change the ID; name only the sources"
        )


def _refuse_edited(part: AnyPath) -> None:
    """Python goes on running what it has loaded, whatever becomes of the file."""
    files = (path for _, path in _walk(os.fsencode(part), b"", _NOT_CODE, ()))
    edited = {os.path.realpath(path) for path in files if os.stat(path).st_ctime > _STARTED}
    for module in list(sys.modules.values()) if edited else ():
        file = getattr(module, "__dict__", {}).get("__file__")
        if isinstance(file, str) and os.path.realpath(os.fsencode(file)) in edited:
            raise ConfigError(
                f"{file} has changed since this program started, so its digest may not be that of "
                "the code that runs; start again, or run a copy that nobody edits"
            )


def code_id(code: Code, output_dir: AnyPath | None = None) -> str | list[str]:
    """The value of the field `code`, for version labels and for files or directories to hash."""
    parts = [code] if isinstance(code, (str, os.PathLike)) else list(code or ())
    if not parts or "" in parts:
        raise ConfigError("code is required: a version label, or the files that the training runs")
    values = set()
    for part in parts:
        if _is_label(part):
            values.add(os.fspath(part))
            continue
        if output_dir is not None:
            _refuse_output_within(part, output_dir)
        is_named = len(parts) > 1 and not os.path.isdir(part)
        values.add(_hash(part, _NOT_CODE) + (f" {os.path.basename(part)}" if is_named else ""))
        _refuse_edited(part)
    return sorted(values) if len(parts) > 1 else values.pop()
