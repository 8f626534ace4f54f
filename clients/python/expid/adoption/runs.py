"""A past run as every source gives it, and what the user has said about those to adopt.

An adopted run must never be a false hit. With `--code`, the user has said which code made it, and
it gets the ID that a launch of that code would. Without, its field `code` holds a key that no
launcher makes and no bare config has, so nothing reaches it but an equivalence. An equivalence
covers all the models that have the same `code`. So the key's value is the run's origin, and the
user's word for one program's runs is not taken for another's.
"""

import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from ..client import Client
from ..configs import add_fields
from ..replies import Object

UNKNOWN = "<unknown>"  # as in src/reuse/miss.c

# A record that may not be the run's result. It is never offered, and clean-up keeps it.
NOT_A_RESULT = {"final": True, "intermediate": True, "resumable": False}


@dataclass
class Saved:
    """A checkpoint. Each has its own config, since a folder may have been used again."""

    config: Object
    record: Object  # the body that records it
    written: float  # in seconds since 1970, like the other times here


@dataclass
class PastRun:
    source: str  # its folder, or its ID in a tracker
    profile: str
    saved: list[Saved]  # at least one, in the order of training
    started: float
    ended: float
    has_failed: bool = False
    is_chain: bool = False  # whether a change of config along `saved` may be a resume
    holder: str = "unknown"
    detail: str = ""
    data: str = ""  # what a tracker says of the datasets
    trackers: list[dict[str, str]] = field(default_factory=list)


@dataclass
class Adoption:
    """One use of the command."""

    client: Client
    request: Object  # an experiment but for its model
    counted: Object  # the fields `code` and `replicate`, if they were given
    options: dict[str, Any]  # the others, by name
    left_out: list[dict[str, str]] = field(default_factory=list)

    @property
    def knows_code(self) -> bool:
        return "code" in self.counted

    def with_code(self, config: Object, origin: str, options: Object | None = None) -> Object:
        """`options` are a script's. They count inside `code`, beside its files or its label."""
        code = self.counted.get("code", {UNKNOWN: origin})
        if options:
            code = ({code: "label"} if isinstance(code, str) else code) | options
        return add_fields(config, self.counted | {"code": code})

    def leave_out(self, uri: object, reason: object) -> None:
        self.left_out.append({"uri": str(uri), "reason": str(reason)})


def run_in_folder(
    folder: str, profile: str, saved: list[Saved], first_files: Iterable[str] = ()
) -> PastRun:
    """A folder has no dates but those of its files. `first_files` are written at the start."""
    times = [it.written for it in saved]
    times += [os.path.getmtime(file) for file in first_files if os.path.exists(file)]
    return PastRun(folder, profile, saved, min(times), max(times), detail=f"adopted from {folder}")
