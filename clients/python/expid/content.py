"""Digests of files, as `expid hash` prints them."""

import hashlib
import os
import re
import stat
import sys
import time
from collections.abc import Callable, Iterable

from .digests import File, cache_directory, digests_of
from .errors import ConfigError

__all__ = ["AnyPath", "cache_directory", "content_id", "file_digest", "tree_id"]

AnyPath = str | os.PathLike[str]
Code = AnyPath | Iterable[AnyPath]
Skip = Callable[[str], bool]

# Just after this process began. The imports before this one may have taken long.
_STARTED = time.time() - time.thread_time() + 1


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
    names = (file[len(root) :] for file, _ in files)
    listing = b"".join(map(_line, names, digests_of(root, files)))
    return f"tree-sha256:{hashlib.sha256(listing).hexdigest()}"


def content_id(path: AnyPath) -> str:
    """What `expid hash` prints for a file or a directory."""
    try:
        found = tree_id(path) if os.path.isdir(path) else file_digest(path)
    except OSError as error:
        name = os.fsdecode(error.filename or path)
        raise ConfigError(f"cannot read {name}: {error.strerror}") from None
    if found == f"tree-sha256:{hashlib.sha256().hexdigest()}":
        raise ConfigError(f"{os.fspath(path)} holds no files")
    return found


def _is_not_code(path: str) -> bool:
    return os.path.basename(path) in (".git", "__pycache__")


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
    files = [os.fsencode(part)]
    if os.path.isdir(part):
        files = [path for path, _ in _files_below(os.path.join(files[0], b""), _is_not_code)]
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
        digest = tree_id(part, _is_not_code) if os.path.isdir(part) else content_id(part)
        values.add(digest + (f" {os.path.basename(part)}" if is_named else ""))
        _refuse_edited(part)
    return sorted(values) if len(parts) > 1 else values.pop()
