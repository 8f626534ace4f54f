"""What a program takes from the network.

An answer over HTTP counts by the digest of its body, so weights that are fetched before the launch
are checked like a file. What is fetched after it, or in any other way, cannot be checked by the
next launch, and the result then serves nobody. Only the traffic listed here is known to be safe.
"""

import dis
import functools
import hashlib
import re
import sys
from collections.abc import Callable
from os.path import basename
from types import FrameType
from typing import Any
from urllib.parse import urlsplit

from ..source.uncounted import NETWORK_READERS, NETWORK_SAFE_PACKAGES
from .places import CLIENT, is_installed

_PLAIN_CLIENTS = {"urllib", "requests", "httpx"}
# A tracker also serves models and data, so only its calls that report are safe.
_TRACKERS = {"wandb", "mlflow", "comet_ml", "neptune", "aim", "clearml"}
_REPORTS = re.compile(
    r"_*(log|set|init$|start|end|finish|create|add|define|watch|save|update|track|report|flush"
    r"|close|stop|alert|register|upload|append|patch|safe_patch|exit|enter|(get_)?experiment"
    r"|<module>)"
)
# These download without a cache, each into the file that is this parameter.
_FETCHERS = {("gdown", "download"): "output", ("torch", "download_url_to_file"): "dst"}
_ADDRESS = re.compile(
    r"\b(?:https?|ftp|ssh|postgres\w*|mysql)://(?:[^/@]*@)?([\w.-]+)|^\w+@([\w.-]+):"
)
_CLIENTS = {"curl", "wget", "ssh", "scp", "psql", "mysql", "mongosh", "redis-cli", "bq", "kaggle"}
_MESSAGES = {"POST", "PUT", "--json", "--upload-file"}


def _drops_result(frame: FrameType) -> bool:
    steps = dis.get_instructions(frame.f_code)
    return next(step.opname for step in steps if step.offset > frame.f_lasti) == "POP_TOP"


def _asks_a_model(frame: FrameType | None) -> bool:
    """The Hub's client also calls hosted models, whose answers reach no file."""
    while frame and "huggingface_hub.inference" not in str(frame.f_globals.get("__name__")):
        frame = frame.f_back
    return frame is not None


def packages_behind_call(
    was_absent: Callable[[object], bool], is_in_attempt: bool
) -> list[str] | None:
    """The packages between the program and a use of the network. None if that use is safe."""
    packages: list[str] = []
    frame: FrameType | None = sys._getframe()
    is_streaming = False
    while frame and is_installed(frame.f_code.co_filename):
        code, module = frame.f_code, str(frame.f_globals.get("__name__"))
        package = module.partition(".")[0]
        is_expid = code.co_filename.startswith(CLIENT)
        if is_expid and "/inputs/" not in code.co_filename.removeprefix(CLIENT[:-1]):
            return None
        if is_streaming := bool(NETWORK_READERS.match(f"{module}:{code.co_name}")):
            break
        # A file that is fetched anew after the launch has not been checked by it.
        target = frame.f_locals.get(it) if (it := _FETCHERS.get((package, code.co_name))) else None
        is_direct = frame.f_back is not None and not is_installed(frame.f_back.f_code.co_filename)
        if target and is_direct and is_in_attempt and not was_absent(target):
            return packages
        if package in _TRACKERS:
            if _REPORTS.match(code.co_name):
                return None
        elif code.co_name == "socketpair" or (
            package in NETWORK_SAFE_PACKAGES and not _asks_a_model(frame)
        ):
            return None
        if code.co_name == "urlretrieve":  # A file that is fetched only once counts as a cache.
            return None if was_absent(frame.f_locals.get("filename")) else packages
        packages += [] if is_expid else [package]
        frame = frame.f_back
    if not frame and not _TRACKERS.isdisjoint(packages):  # A tracker's own thread only sends.
        return None
    # A bare `requests.post(...)` sends a message, and nothing of the answer is kept.
    is_plain = not is_streaming and _PLAIN_CLIENTS.intersection(packages[-1:])
    return None if frame and is_plain and _drops_result(frame) else packages


def line_asking_tracker() -> tuple[str, int] | None:
    """The program's line, if it has called a tracker to do anything but report."""
    frame: FrameType | None = sys._getframe()
    is_asking = False
    while frame and is_installed(frame.f_code.co_filename):
        if str(frame.f_globals.get("__name__")).partition(".")[0] in _TRACKERS:
            if _REPORTS.match(frame.f_code.co_name):
                return None
            is_asking = frame.f_back is not None and not is_installed(
                frame.f_back.f_code.co_filename
            )
        frame = frame.f_back
    return (frame.f_code.co_filename, frame.f_lineno) if frame and is_asking else None


def host_asked_by(words: list[str]) -> str | None:
    """The host from which a command may fetch. Stores are counted by objects.py."""
    options = (it for it in words if it in _MESSAGES or it.startswith("--data") or it == "-d")
    if basename(words[0]) == "curl" and any(options):  # which sends a message
        return None
    hosts = (match[1] or match[2] for word in words if (match := _ADDRESS.search(word)))
    return next(hosts, None) or next(filter(_CLIENTS.__contains__, map(basename, words)), None)


def is_download(words: list[str]) -> bool:
    is_to_file = not {"wget", "scp", "rsync", "clone", "install"}.isdisjoint(map(basename, words))
    is_to_file |= any(re.fullmatch(r"-[a-zA-Z]*[oO]|--output|>", word) for word in words)
    return is_to_file and not any(word.endswith(("O-", "|")) or word == "-" for word in words)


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
