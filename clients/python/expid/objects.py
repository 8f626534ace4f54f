"""Describes the live objects of a training, so that whatever can be seen in them counts.

A description is the same in every process that builds the same objects. What cannot be described
is refused by name. Something that varies without need causes a miss, never a false hit.
"""

import dataclasses
import functools
import hashlib
import io
import json
import logging
import os
import re
import threading
import types
from collections.abc import Collection, Iterable, Mapping, Sized
from typing import Any

import torch

from . import tensors
from .client import Client
from .configs import Converter, below, dotted, is_instance
from .errors import ConfigError
from .launcher import Run
from .sources import Reading, instructions, is_own, methods

log = logging.getLogger("expid")

_MOST_VALUES = 2_000_000
_LONGEST_SHOWN = 4096
_LOCKS = (type(threading.Lock()), type(threading.RLock()))
_INERT = (io.IOBase, logging.Logger, types.ModuleType, Client, Run, *_LOCKS)
_MAY_BE_SECRET = re.compile(r"(token|secret|key|auth|url|hook|pass)[^/]*\Z", re.IGNORECASE)
# Code that names one of these may train differently under another budget.
_BUDGET_NAMES = {
    "create_scheduler",
    "estimated_stepping_batches",
    "max_epochs",
    "max_steps",
    "num_train_epochs",
    "num_training_steps",
}


class Observer(Converter):
    """`known` are counted elsewhere, and `ignore`, objects or classes, not at all."""

    def __init__(
        self, known: Mapping[str, object], ignore: Iterable[object], bases: Iterable[type]
    ) -> None:
        """The code of `bases`, the framework's own classes, is not read."""
        super().__init__()
        self.reads_budget = False
        self._known = {id(value): (f"<{name}>", value) for name, value in known.items()}
        self._ignore = list(ignore)
        self._bases = {kind for base in (*bases, torch.nn.Module) for kind in base.__mro__}
        self._values = 0

    def ignores(self, value: object) -> bool:
        return any(
            value is other or (isinstance(other, type) and isinstance(value, other))
            for other in self._ignore
        )

    def know(self, value: object, name: str) -> None:
        """From now on `value` is only named, since it is counted elsewhere."""
        self._known[id(value)] = (f"<{name}>", value)  # kept alive, so that its id stays its own

    def describe(self, value: object, place: str) -> Any:
        return _brief(self.convert(value, place))

    def instance(self, value: object, place: str, without: Collection[str] = ()) -> dict[str, Any]:
        """Its class and attributes, and the variables that its methods take from outside."""
        kinds = [kind for kind in type(value).__mro__ if kind not in self._bases]
        settings = {
            name: setting
            for kind in reversed(kinds)
            if is_own(kind.__module__)
            for name, setting in vars(kind).items()
            if isinstance(setting, (str, int, float, tuple, list, dict)) and name[0] != "_"
        } | vars(value)
        described = {
            "class_path": dotted(type(value)),
            "init_args": {
                name: self.describe(setting, below(place, name))
                for name, setting in settings.items()
                if name not in without
            },
        }
        return described | self._read((m for kind in kinds for m in methods(kind)), place)

    def optimizer(self, optimizer: Any, model: torch.nn.Module, place: str) -> dict[str, Any]:
        names = {id(value): name for name, value in model.named_parameters()}
        groups = [
            {**group, "params": tensors.summary(names.get(id(p), "") for p in group["params"])}
            for group in optimizer.param_groups
        ]
        state = list(optimizer.state.values())
        settings = {"param_groups": groups, "state": state or None}
        described = {name: self.describe(value, place) for name, value in settings.items() if value}
        return {"class_path": dotted(type(optimizer)), "init_args": described}

    def dataset(self, data: Any, place: str) -> dict[str, Any]:
        """Its settings: which part of the corpus it holds, and in what form. No sample is read."""
        if self.ignores(data):
            return {}
        if isinstance(data, dict):
            return present({name: self.dataset(part, place) for name, part in data.items()})
        settings: dict[str, Any] = {}
        for name, value in getattr(data, "__dict__", {}).items():
            inner = below(place, name)
            if name == "indices" and value is not None:
                settings[name] = tensors.tensor_digest(torch.as_tensor(value), inner)
            elif name == "dataset" or _is_dataset(value):
                settings[name] = self.sized_dataset(value, inner)
            elif name == "datasets" and isinstance(value, list):
                settings[name] = [self.sized_dataset(part, inner) for part in value]
            elif type(value) is int and value == length(data):
                continue  # the length counts anyway
            elif isinstance(value, (str, int, float, os.PathLike)) or callable(value):
                settings[name] = self.describe(value, inner)
        return settings

    def sized_dataset(self, data: Any, place: str) -> dict[str, Any]:
        return self.dataset(data, place) | {"samples": length(data)}

    def convert(self, value: Any, place: str, declared: object = None) -> Any:
        self._values += 1
        if self._values > _MOST_VALUES:
            raise _refusal(place, "is too large to describe")
        if isinstance(value, str) and _MAY_BE_SECRET.search(place):
            return tensors.digest(value)
        return super().convert(value, place, declared)

    def compound(self, value: Any, place: str, declared: object) -> Any:
        if id(value) in self._known:
            return self._known[id(value)][0]
        if self.ignores(value) or isinstance(value, _INERT):
            return None
        if isinstance(value, (bytes, bytearray)):
            return "sha256:" + hashlib.sha256(value).hexdigest()
        if isinstance(value, torch.Tensor):
            return tensors.tensor_digest(value, place)
        if is_instance(value, "numpy", "ndarray") and not value.dtype.hasobject:
            return [str(value.dtype), list(value.shape), self.convert(value.tobytes(), place)]
        if isinstance(value, torch.Generator):
            return self.convert(value.get_state(), place)
        if isinstance(value, torch.nn.Module):
            return [tensors.layers(value)[0], tensors.weights_digest(value)]
        if isinstance(value, torch.optim.Optimizer):
            return dotted(type(value))
        if _is_dataset(value):
            return self.sized_dataset(value, place)
        if is_instance(value, "transformers.tokenization_utils_base", "PreTrainedTokenizerBase"):
            shape = [value.padding_side, value.truncation_side, value.model_max_length]
            return tensors.digest([value.get_vocab(), value.special_tokens_map, shape])
        if hasattr(type(value), "to_diff_dict"):  # a config of Transformers, without its path
            return self.convert(value.to_diff_dict(), place)
        if isinstance(value, re.Pattern):
            return self.convert([value.pattern, value.flags], place)
        if dataclasses.is_dataclass(value) and callable(value):  # a collator: its code matters too
            return self.other(value, place)
        return super().compound(value, place, declared)

    def key(self, key: object, place: str) -> str:
        return key if isinstance(key, str) else json.dumps(self.convert(key, place), sort_keys=True)

    def loop(self, place: str) -> Any:
        return "<an enclosing object>"

    def other(self, value: Any, place: str) -> Any:
        if isinstance(value, functools.partial):
            return self.convert([value.func, value.args, value.keywords], place)
        if isinstance(value, types.MethodType):
            return self.convert([value.__func__, value.__self__], place)
        if isinstance(value, types.FunctionType):
            return self._function(value, place)
        if isinstance(value, (type, types.BuiltinFunctionType)):
            return dotted(value)
        if hasattr(value, "__dict__") and type(value).__basicsize__ == _Plain.__basicsize__:
            return self.instance(value, place)
        try:
            # An object that keeps its state elsewhere shows it to pickle.
            return self.convert(value.__reduce_ex__(2)[:3], place)
        except TypeError:
            raise _refusal(place, f"is a {dotted(type(value))}, which cannot be read") from None

    def _function(self, function: types.FunctionType, place: str) -> dict[str, Any]:
        described: dict[str, Any] = {"function": dotted(function)}
        if "<" in function.__qualname__ or described["function"].startswith("__main__."):
            described["body"] = tensors.digest(instructions(function))
            described["defaults"] = self.convert(
                [function.__defaults__, function.__kwdefaults__], place
            )
        return described | self._read([function], place)

    def _read(self, functions: Iterable[types.FunctionType], place: str) -> dict[str, Any]:
        reading = Reading(functions)
        self.reads_budget |= bool(reading.names & _BUDGET_NAMES)
        variables = {
            name: self.describe(value, below(place, name))
            for name, value in reading.variables.items()
        }
        variables = {name: value for name, value in variables.items() if value is not None}
        return {"variables": variables} if variables else {}


class _Plain:
    """The size of an object that has nothing but attributes."""


def _is_dataset(value: object) -> bool:
    return isinstance(value, torch.utils.data.Dataset) or is_instance(
        value, "datasets", "Dataset", "IterableDataset"
    )


def _refusal(place: str, trouble: str) -> ConfigError:
    return ConfigError(
        f"{place[:200]} {trouble}. If it cannot change the weights, list it or its owner in "
        "ignore=; otherwise put its settings in config= as well"
    )


def _brief(described: Any) -> Any:
    return tensors.digest(described) if len(json.dumps(described)) > _LONGEST_SHOWN else described


def warn_of_near_miss(run: Run) -> None:
    """A miss over what was observed, rather than configured, would otherwise be a mystery."""
    if run.ranks.rank != 0 or run.action != "start":
        return
    observed = ("/model/base_model", "/model/objects", "/model/seed_everything")
    for model in run.explain()["nearest"]:
        pointers = [change["pointer"] for change in model["changes"]]
        pointers = [pointer for pointer in pointers if not pointer.startswith("/budget")]
        if pointers and all(pointer.startswith(observed) for pointer in pointers):
            log.warning(
                "expid: starting afresh: the model %.12s differs only in %s. If that is not meant, "
                "set the seed before building the model, or see ignore=",
                model["id"],
                ", ".join(pointers[:5]),
            )
            return


def length(data: object) -> int | None:
    try:
        return len(data) if isinstance(data, Sized) else None
    except (TypeError, NotImplementedError):
        return None


def present(fields: Mapping[str, Any]) -> dict[str, Any]:
    """The fields that say something."""
    return {name: value for name, value in fields.items() if value not in (None, [], {})}
