"""The `checkpoint-N` directories of a Transformers Trainer."""

import fnmatch
import hashlib
import json
import math
import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from . import pickles
from .pickles import Unreadable

STATE = "trainer_state.json"
_NAME = re.compile(r"checkpoint-([0-9]+)")
_WEIGHTS = ("*.safetensors", "*_model*.bin", "*_model_fsdp*", "*_model_states.pt")
_OPTIMIZER = ("*optimizer*", "*_optim_states.pt")
_HUB_TOKENS = ("hub_token", "push_to_hub_token")

Object = dict[str, Any]


def without_tokens(arguments: Mapping[str, Any]) -> Object:
    """Leaves out the Hub's token. Any other `*_token` may be a setting, so its digest counts."""
    return {
        name: "sha256:" + hashlib.sha256(value.encode()).hexdigest()
        if name.endswith("_token") and isinstance(value, str)
        else value
        for name, value in arguments.items()
        if name not in _HUB_TOKENS
    }


def before_training(model_config: Object) -> Object:
    """A model's config without the two fields that training sets as it goes."""
    config = {name: value for name, value in model_config.items() if name != "use_cache"}
    if config.get("problem_type") == "single_label_classification":
        del config["problem_type"]
    return config


def at(value: Any, *keys: str) -> Any:
    """What lies at the end of these keys in somebody's JSON, or None."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def is_number(value: object) -> bool:
    return isinstance(value, (int, float)) and not isinstance(value, bool)


def _number(value: Any, *keys: str, default: float = 0) -> float:
    found = at(value, *keys)
    return found if is_number(found) else default


def read_json(path: str | Path) -> Object:
    try:
        value = json.loads(Path(path).read_bytes()) if os.path.isfile(path) else None
    except OSError as error:
        raise Unreadable(f"cannot read {path}: {error.strerror}") from None
    except (ValueError, RecursionError) as error:
        raise Unreadable(f"{path} is not JSON: {error}") from None
    if not isinstance(value, dict):
        raise Unreadable(f"{path} is absent, or holds no JSON object")
    return value


def checkpoints_in(directory: str) -> list[str]:
    """The paths of its checkpoints, whole or not, in order of step. It may itself be one."""
    if _NAME.fullmatch(os.path.basename(directory)):
        return [directory]
    steps = {name: int(it[1]) for name in os.listdir(directory) if (it := _NAME.fullmatch(name))}
    return [os.path.join(directory, name) for name in sorted(steps, key=steps.__getitem__)]


@dataclass
class TrainerCheckpoint:
    path: str
    state: Object  # trainer_state.json
    arguments: Object  # the attributes of the TrainingArguments
    world_size: float
    size: int
    is_resumable: bool

    @property
    def has_epochs(self) -> bool:
        """For a dataset without a length, the Trainer sets the epochs to sys.maxsize."""
        return _number(self.state, "num_train_epochs") < 2**53

    def _metrics_at(self, step: float) -> Object:
        history = self.state.get("log_history")
        return {
            name: value
            for entry in (history if isinstance(history, list) else [])
            if _number(entry, "step", default=-1) == step
            for name, value in entry.items()
            if name not in ("epoch", "step") and is_number(value)
        }

    def best_metrics(self) -> Object | None:
        """Those of the best checkpoint, if the Trainer ends with its weights."""
        if not self.arguments.get("load_best_model_at_end"):
            return None
        return self._metrics_at(_number(self.state, "best_global_step"))

    def _has_stopped_early(self) -> bool:
        stopper = at(self.state, "stateful_callbacks", "EarlyStoppingCallback")
        waited = _number(stopper, "attributes", "early_stopping_patience_counter")
        return waited >= _number(stopper, "args", "early_stopping_patience", default=math.inf)

    def record(self) -> Object:
        """The body that records it."""
        step = _number(self.state, "global_step")
        is_last = step >= _number(self.state, "max_steps", default=math.inf)
        # The script then goes on with the best checkpoint's weights, so the last is not its result.
        loads_best = bool(self.arguments.get("load_best_model_at_end"))
        is_final = (is_last or self._has_stopped_early()) and not loads_best
        record = {"uri": self.path, "step": step, "bytes": self.size, "final": is_final}
        record |= {"resumable": self.is_resumable, "metrics": self._metrics_at(step)}
        if loads_best:
            record["intermediate"] = True
        if _number(self.state, "best_global_step") == step:
            record["best"] = True
        epoch = _number(self.state, "epoch")
        if not is_final and _number(self.arguments, "max_steps") <= 0:
            # A fractional budget is rounded up to a whole step.
            epoch = min(epoch, _number(self.arguments, "num_train_epochs", default=epoch))
        if self.has_epochs and epoch > 0:
            record["epoch"] = epoch
        return record


def _contents(path: str) -> Iterator[tuple[str, int | None]]:
    """The name of all that lies in a directory, at any depth, and the size of each file."""
    for directory, folders, files in os.walk(path):
        yield from ((name, None) for name in folders)
        for name in files:
            try:
                yield name, os.path.getsize(os.path.join(directory, name))
            except OSError:
                raise Unreadable(f"half-written: {name} cannot be read") from None


def read_checkpoint(path: str) -> TrainerCheckpoint:
    """Raises `Unreadable`, saying what is lacking, unless the checkpoint is whole."""
    try:
        state = read_json(os.path.join(path, STATE))  # The Trainer writes this file last.
    except Unreadable as error:
        raise Unreadable(f"half-written: {error}") from None
    if not _number(state, "global_step") > 0:
        raise Unreadable(f"{STATE} has no global_step")
    try:
        arguments = pickles.as_data(pickles.load(os.path.join(path, "training_args.bin")))
    except Unreadable as error:
        raise Unreadable(f"training_args.bin: {error}") from None
    world_size = _number(arguments, "distributed_state", "num_processes")
    if not world_size >= 1:
        raise Unreadable("training_args.bin does not hold TrainingArguments")

    contents = list(_contents(path))
    names = [name for name, _ in contents]

    def count(*patterns: str) -> int:
        return sum(len(fnmatch.filter(names, pattern)) for pattern in patterns)

    if count("checkpoint-is-incomplete.txt"):
        raise Unreadable("half-written: it is marked so")
    if any(n == 0 and it.endswith((".safetensors", ".bin", ".pt", ".pth")) for it, n in contents):
        raise Unreadable("half-written: a file is empty")
    if not count(*_WEIGHTS):
        raise Unreadable("half-written: it has no weights")
    ranks = count("rng_state*.pth")
    is_resumable = bool(ranks and count(*_OPTIMIZER))
    if is_resumable and ranks < world_size and not arguments.get("save_only_model"):
        raise Unreadable("half-written: not every rank has saved its state")
    size = sum(size or 0 for _, size in contents)
    return TrainerCheckpoint(path, state, arguments, world_size, size, is_resumable)
