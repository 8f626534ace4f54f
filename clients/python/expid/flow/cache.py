"""Keeps the summary of a program, so that only its first launch pays for reading it.

A stale summary would be a false hit. So one is filed under a digest of the source, of this
package, of the stack and of the config's field names, and is used only if the process still gives
the answers that the reading asked it for.
"""

import contextlib
import functools
import hashlib
import pickle
import sys
from collections.abc import Callable, Mapping
from pathlib import Path

from ..digests import cache_directory, replace_file
from .process import Process
from .summary import Summary

_MOST_KEPT = 256


@functools.cache
def _own_source() -> list[bytes]:
    return [file.read_bytes() for file in sorted(Path(__file__).parent.glob("*.py*"))]


def recall(
    sources: Mapping[str, bytes], terms: object, process: Process, read: Callable[[], Summary]
) -> Summary:
    """What `read` gives. `terms` must show all that it depends on, beside the other two."""
    key = hashlib.sha256(ascii((sys.version, list(sources), terms, process.frames)).encode())
    for content in (*_own_source(), *sources.values()):
        key.update(hashlib.sha256(content).digest())
    path = cache_directory() / "programs" / key.hexdigest()
    summary: Summary
    with contextlib.suppress(OSError):
        content = path.read_bytes()
        if content[:32] == hashlib.sha256(content[32:]).digest():
            answers, summary = pickle.loads(content[32:])
            if process.agrees_with(answers):
                return summary
    process.answers.clear()
    summary = read()
    content = pickle.dumps((process.answers, summary))
    with contextlib.suppress(OSError):  # A cache that cannot be written only costs time.
        replace_file(path, hashlib.sha256(content).digest() + content)
        kept = sorted(path.parent.iterdir(), key=lambda file: file.stat().st_mtime)
        for file in kept[:-_MOST_KEPT]:
            file.unlink()
    return summary
