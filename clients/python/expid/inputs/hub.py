"""The versions of what a program takes from the cache of Hugging Face's Hub.

A newer version lies beside the old one, whose files stay as they were. Only a branch's file in
`refs` tells that a launch would now be given other files. That file is up to date only if the
program has asked the Hub about the branch before the launch.
"""

import contextlib
import functools
import hashlib
import re
import sys
import traceback
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from .events import ABSENT
from .places import is_installed

CURRENT = "current"
SWITCHES = ("env:HF_HUB_OFFLINE", "env:TRANSFORMERS_OFFLINE")

_IN_SNAPSHOT = re.compile(r"(.*/(?:models|datasets|spaces)--[^/]+)/snapshots/(\w+)(?:/|$)")
_OF_BRANCH = re.compile(
    r"(?:/api(?:/models)?)?(/.+?)/(resolve|raw|revision|tree)/(?![0-9a-f]{40}(?:/|$))([^/]+)"
)
_UPLOADING = re.compile(r"_*(push_|upload_|create_commit)")
_CLIENTS = (("httpx", "Client"), ("requests", "Session"))


class Branches:
    """Hears each request of the Hub's client, as one connection may serve many."""

    def __init__(self, is_in_attempt: Callable[[], bool], note: Callable[[str], None]) -> None:
        self._is_in_attempt, self._note = is_in_attempt, note
        self._fresh: set[tuple[str, str]] = set()  # each repository, with a branch
        self._watched: set[type] = set()

    def watch_if_imported(self, guarded: Callable[..., None]) -> None:
        for module, name in _CLIENTS if "huggingface_hub" in sys.modules else ():
            kind = getattr(sys.modules.get(module), "__dict__", {}).get(name)
            if kind and kind not in self._watched:
                self._watched.add(kind)
                kind.send = self._heard(kind.send, guarded)

    def _heard(self, real: Callable[..., Any], guarded: Callable[..., None]) -> Callable[..., Any]:
        @functools.wraps(real)
        def send(client: object, request: Any, *rest: Any, **options: Any) -> Any:
            guarded(self._asked, str(request.url))
            return real(client, request, *rest, **options)

        return send

    def _asked(self, url: str) -> None:
        found = _OF_BRANCH.match(urlsplit(url).path)
        frames = [frame for frame, _ in traceback.walk_stack(sys._getframe())] if found else []
        modules = (str(it.f_globals.get("__name__")) for it in frames)
        if not found or not any(it.startswith("huggingface_hub") for it in modules):
            return
        if not self._is_in_attempt():
            self._fresh.update([(found[1], found[3])] if found[2] != "tree" else [])
        elif (found[1], found[3]) not in self._fresh and not any(
            _UPLOADING.match(it.f_code.co_name) and is_installed(it.f_code.co_filename)
            for it in frames
        ):
            self._note("hub")


def refs_to(paths: Iterable[str]) -> Iterator[tuple[str, str]]:
    """The file of each branch or tag that leads to one of the paths, with its commit."""
    snapshots = {found.groups() for path in paths if (found := _IN_SNAPSHOT.match(path))}
    for repository, commit in snapshots:
        for ref in Path(repository, "refs").rglob("*"):
            with contextlib.suppress(OSError):
                if ref.read_bytes() == commit.encode():
                    yield str(ref), commit


def digest(name: str, digest_of_file: Callable[[str], str | None]) -> str:
    """For `REF@COMMIT`. A cache that lacks the branch, as a new job's does, tells of no change."""
    ref, _, commit = name.rpartition("@")
    same = (None, ABSENT, "sha256:" + hashlib.sha256(commit.encode()).hexdigest())
    return CURRENT if digest_of_file(ref) in same else "moved"
