"""What a program takes from the network.

An answer over HTTP counts by the digest of its body, so weights that are fetched before the launch
are checked like a file. What is fetched after it, or in any other way, cannot be checked by the
next launch, and the result then serves nobody. Only the traffic listed here is known to be safe.
"""

import dis
import functools
import hashlib
import sys
from collections.abc import Callable
from types import FrameType
from typing import Any
from urllib.parse import urlsplit

from ..source.uncounted import NETWORK_SAFE_PACKAGES
from .places import CLIENT, is_installed

_PLAIN_CLIENTS = {"urllib", "requests", "httpx"}


def _drops_result(frame: FrameType) -> bool:
    steps = dis.get_instructions(frame.f_code)
    return next(step.opname for step in steps if step.offset > frame.f_lasti) == "POP_TOP"


def packages_behind_call(was_absent: Callable[[object], bool]) -> list[str] | None:
    """The packages between the program and a use of the network. None if that use is safe."""
    packages: list[str] = []
    frame: FrameType | None = sys._getframe()
    while frame and is_installed(frame.f_code.co_filename):
        code, package = frame.f_code, str(frame.f_globals.get("__name__")).partition(".")[0]
        is_expid = code.co_filename.startswith(CLIENT)
        if is_expid and "/inputs/" not in code.co_filename.removeprefix(CLIENT[:-1]):
            return None
        is_safe = package in NETWORK_SAFE_PACKAGES
        # A DataLoader or a worker may be running a data set that streams.
        if code.co_name in ("fetch", "_worker_loop", "_bootstrap") and is_safe:
            break
        if is_safe or code.co_name == "socketpair":
            return None
        if code.co_name == "urlretrieve":  # A file that is fetched only once counts as a cache.
            return None if was_absent(frame.f_locals.get("filename")) else packages
        packages += [] if is_expid else [package]
        frame = frame.f_back
    # A bare `requests.post(...)` sends a message, and nothing of the answer is kept.
    if frame and _PLAIN_CLIENTS.intersection(packages[-1:]) and _drops_result(frame):
        return None
    return packages


def watch_hub_streams(note: Callable[[str], None]) -> None:
    """A file that is opened on the Hub is read from there, and leaves nothing in the cache.

    It may come over a connection that was made for a download, so its opening is what tells. This
    is called before any module runs, and takes effect once fsspec has been imported.
    """
    base = getattr(sys.modules.get("fsspec.spec"), "AbstractBufferedFile", None)
    if base is None or hasattr(base, "_tells_expid_of_the_hub"):
        return
    real = base.__init__

    @functools.wraps(real)
    def opened(file: Any, *arguments: Any, **options: Any) -> None:
        real(file, *arguments, **options)
        if type(file).__module__.startswith("huggingface_hub.") and "r" in file.mode:
            note(urlsplit(file.fs.endpoint).hostname or "the Hub")

    base.__init__, base._tells_expid_of_the_hub = opened, True


class Body:
    """Stands in for the stream that an HTTP response reads, and digests what passes."""

    def __init__(self, stream: Any, note: Callable[[str], None]) -> None:
        self._stream, self._note = stream, note
        self._digest = hashlib.sha256()

    def __getattr__(self, name: str) -> Any:
        member = getattr(self._stream, name)
        if name not in ("read", "read1", "readline"):
            return member

        def read(*size: int) -> bytes:
            self._digest.update(data := member(*size))
            return bytes(data)

        return read

    def readinto(self, buffer: Any) -> int:
        size: int = self._stream.readinto(buffer)
        self._digest.update(memoryview(buffer)[:size])
        return size

    def close(self) -> None:
        self._stream.close()
        self._note("sha256:" + self._digest.hexdigest())
