"""The Trainer's checkpoint directories, and the file that expid adds to each."""

import json
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import torch

from ..errors import ConfigError
from ..locations import is_present

FINAL = "final"  # the directory of a result that differs from the last checkpoint
STATE = "trainer_state.json"
_INCOMPLETE = "checkpoint-is-incomplete.txt"
_WEIGHTS = ("*.safetensors", "*_model*.bin", "pytorch_model_fsdp*", "*/*.safetensors")
_OPTIMIZER = ("*optimizer*", "global_step*")


def _holds(directory: str, patterns: Iterable[str]) -> bool:
    return any(any(Path(directory).glob(pattern)) for pattern in patterns)


def read_state(directory: str) -> dict[str, Any] | None:
    """The Trainer writes this file last, so a checkpoint without it is not whole."""
    try:
        return dict(json.loads(Path(directory, STATE).read_bytes()))
    except (FileNotFoundError, NotADirectoryError, ValueError):
        return None


def is_resumable(directory: str) -> bool:
    return _holds(directory, _OPTIMIZER) and _holds(directory, ["rng_state*"])


def is_whole(uri: str, needs_best: bool) -> bool:
    """With `needs_best`, a checkpoint is of no use without the best one that it refers to."""
    if not os.path.isabs(uri):
        raise ConfigError(f"the Trainer can read only local checkpoints, and this one is at {uri}")
    if not is_present(uri) or os.path.exists(os.path.join(uri, _INCOMPLETE)):
        return False
    if os.path.basename(uri) == FINAL:
        return _holds(uri, (*_WEIGHTS, *_OPTIMIZER))
    state = read_state(uri)
    if state is None or not _holds(uri, (*_WEIGHTS, *_OPTIMIZER)):
        return False
    best = state.get("best_model_checkpoint")
    return not (needs_best and best and not is_present(best))


def _extras_file(directory: str, rank: int) -> Path:
    return Path(directory, f"expid_state_{rank}.pt")


def write_extras(directory: str, rank: int, extras: dict[str, Any]) -> None:
    """Writes what this process needs for an exact resume, beyond what the Trainer saves."""
    os.makedirs(directory, exist_ok=True)
    torch.save(extras, _extras_file(directory, rank))


def read_extras(directory: str, rank: int) -> dict[str, Any] | None:
    """None for a checkpoint that a plain Trainer wrote."""
    file = _extras_file(directory, rank)
    return dict(torch.load(file, weights_only=True)) if file.exists() else None
