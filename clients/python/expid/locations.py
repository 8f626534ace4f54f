"""Where results lie. Only a local path can be looked at; a URL is taken on trust."""

import os
import re
import stat
from pathlib import Path

from .content import AnyPath, content_id
from .errors import ConfigError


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


def is_present(uri: str) -> bool:
    """False only for a path that is certainly gone: not for a URL, nor for a lack of permission.

    A purge of scratch space deletes files and leaves directories, so an empty one is gone too.
    """
    if not os.path.isabs(uri):
        return True
    try:
        return not stat.S_ISDIR(os.stat(uri).st_mode) or _holds_data(uri)
    except (FileNotFoundError, NotADirectoryError):
        return os.path.isdir(uri)  # then only something inside it went, just now
    except OSError:
        return True


def is_in_attempt_directory(path: str) -> bool:
    """Whether a path lies in RUN/CLAIM, where only one attempt ever writes."""
    return bool(re.search(r"/[0-9a-f]{12}/[0-9a-f]{12}(/|$)", path))


def is_overwritten(uri: str, digest: str | None) -> bool:
    """A launch may write over another's result, and then fail before it records its own."""
    is_checkable = os.path.isabs(uri) and (digest or "").startswith(("sha256:", "tree-sha256:"))
    if not is_checkable or is_in_attempt_directory(uri):
        return False
    try:
        return content_id(uri) != digest
    except ConfigError:
        return False


def size_of(uri: str) -> int | None:
    """The bytes in a local file or directory."""
    if not os.path.isabs(uri):
        return None
    path = Path(uri)
    files = path.rglob("*") if path.is_dir() else [path]
    return sum(file.lstat().st_size for file in files if file.is_file())
