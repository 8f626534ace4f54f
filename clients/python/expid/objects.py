"""Describes the live objects of a training, so that whatever can be seen in them counts.

A description is the same in every process that builds the same objects. What cannot be described
is refused by name. Something that varies without need causes a miss, never a false hit.
"""

import copyreg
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
from collections.abc import Callable, Collection, Iterable, Mapping, Sized
from typing import Any

import torch

from . import tensors
from .client import Client
from .configs import Converter, below, dotted, is_instance
from .errors import ConfigError
from .glances import Excerpt, Glance
from .launcher import Run
from .sources import (
    Reading,
    assigned_attributes,
    class_settings,
    instructions,
    methods,
    options_in,
    own_classes,
)

log = logging.getLogger("expid")

_MOST_VALUES = 2_000_000
_LONGEST_SHOWN = 4096
_LOCKS = (type(threading.Lock()), type(threading.RLock()))
_INERT = (io.IOBase, logging.Logger, types.ModuleType, Client, Run, *_LOCKS)
_MAY_BE_SECRET = re.compile(r"(?i)(token|secret|key|auth|url|hook|pass)[^/]*(/\d+)*\Z")
_MAY_BE_SAMPLES = re.compile(r"\s|.{200}")  # text that is no name or path
# The options that differ between the launches of one model.
_OF_A_LAUNCH = re.compile(
    r"(n_|num_|num_train_|max_)?epochs|max_steps|(out|output|save|log|logging)_dir"
)
# Code that names one of these may change the weights after the last checkpoint.
_ENDING_NAMES = {"on_fit_end", "on_train_end"}
# Code that names one of these may train differently under another budget.
_BUDGET_NAMES = _ENDING_NAMES | {
    "create_scheduler",
    "estimated_stepping_batches",
    "max_epochs",
    "max_steps",
    "num_train_epochs",
    "num_training_steps",
}
# What every layer has, where it was loaded from, and what is set anew when training begins.
_NO_SETTING = {*vars(torch.nn.Module()), "name_or_path", "gradient_checkpointing"}
_TOKENIZER = ("transformers.tokenization_utils_base", "PreTrainedTokenizerBase")


class Observer(Converter):
    """`known` are counted elsewhere, and `ignore`, objects or classes, not at all."""

    def __init__(
        self, known: Mapping[str, object], ignore: Iterable[object], bases: Iterable[type]
    ) -> None:
        """The code of `bases`, the framework's own classes, is not read."""
        super().__init__()
        self._names: set[str] = set()  # in the code that has been read
        self._chains: set[tuple[str, str | None]] = set()
        self._noted: set[type] = set()
        self._set_aside: list[tuple[str, dict[str, Any]]] = []  # attributes, and their options
        self._methods_read: dict[type, dict[str, Any]] = {}
        self._known = {id(value): (f"<{name}>", value) for name, value in known.items()}
        self._ignore = list(ignore)
        self._bases = {kind for base in (*bases, torch.nn.Module) for kind in base.__mro__}
        self._values = 0
        self._glance = Glance(self._is_particular, self.convert, self._note)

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

    def budget_read(self, *budget: object) -> dict[str, Any]:
        """Call it last. With the budget among the objects, a model serves no other budget."""
        options = [self._options_read(*held) for held in list(self._set_aside)]
        return {
            "options": tensors.digest(options) if any(options) else None,
            "budget": list(budget) if self._names & _BUDGET_NAMES else None,
            "acts_at_end": bool(self._names & _ENDING_NAMES) or None,
        }

    def _held(self, owner: object, name: str, value: Any) -> Any:
        """An attribute such as `self.args`, less the budget and directories: see `budget_read`."""
        options = class_settings(value) if isinstance(value, type) else options_in(value)
        kept = {k: v for k, v in options.items() if not _OF_A_LAUNCH.fullmatch(k)}
        if len(kept) == len(options) or self._is_particular(value):
            return value
        own = own_classes(type(owner))
        others = (base for base in type(owner).__mro__ if base not in own)
        if name not in assigned_attributes(*own) - assigned_attributes(*others):
            return value
        self._set_aside.append((name, options))
        return kept | {"__class__": dotted(value if isinstance(value, type) else type(value))}

    def _options_read(self, name: str, options: dict[str, Any]) -> dict[str, Any]:
        """Those set aside that some code names, or may reach by handing their holder on."""
        is_handed_on = any(first == name and then not in options for first, then in self._chains)
        return {
            option: self.describe(value, option)
            for option, value in options.items()
            if _OF_A_LAUNCH.fullmatch(option) and (is_handed_on or option in self._names)
        }

    def instance(self, value: object, place: str, without: Collection[str] = ()) -> dict[str, Any]:
        """Its class and attributes, and the variables that its methods take from outside."""
        described = {
            "class_path": dotted(type(value)),
            "init_args": {
                name: self.describe(self._held(value, name, setting), below(place, name))
                for name, setting in (class_settings(type(value)) | vars(value)).items()
                if name not in without
            },
        }
        return described | self._read_methods(type(value), place)

    def weights(self, model: torch.nn.Module, place: str) -> str:
        """Pins the layers of `model` and all its tensors."""
        return "weights-" + tensors.digest(
            [self.layers(model, place), tensors.values_digest(model)]
        )

    def layers(self, model: torch.nn.Module, place: str) -> str:
        """Pins the hooks of `model`, and the class, settings and hooks of each layer below it."""
        named = list(model.named_modules(prefix=place))
        for name, layer in named[1:]:
            self.know(layer, name)
        found = []
        for name, layer in named:
            hooks = [*layer._forward_pre_hooks.values(), *layer._forward_hooks.values()]
            hooks += [*layer._backward_pre_hooks.values(), *layer._backward_hooks.values()]
            settings = None if layer is model else self._settings(layer, name)
            found.append([name, settings, self._glance.convert(hooks, name)])
        return tensors.digest(found)

    def _settings(self, layer: torch.nn.Module, place: str) -> list[Any]:
        """What the user's own code has set is described in full, and the rest at a glance."""
        if self.ignores(layer):
            return []
        own = own_classes(type(layer))
        names = {k for k, v in vars(layer).items() if not isinstance(v, torch.Tensor)} - _NO_SETTING
        in_full = names & assigned_attributes(*own)
        rest = {k: vars(layer)[k] for k in sorted(names - in_full) if own or k[0] != "_"}
        described = self.instance(layer, place, vars(layer).keys() - in_full) if own else None
        return [dotted(type(layer)), described, self._glance.convert(rest, place)]

    def optimizer(self, optimizer: Any, model: torch.nn.Module, place: str) -> dict[str, Any]:
        names = {id(value): name for name, value in model.named_parameters()}
        groups = [
            {**group, "params": tensors.summary(names.get(id(p), "") for p in group["params"])}
            for group in optimizer.param_groups
        ]
        stock = ("defaults", "state", "param_groups", "step")
        added = {k: v for k, v in vars(optimizer).items() if k[0] != "_" and k not in stock}
        settings = {"param_groups": groups, "state": list(optimizer.state.values())}
        described = {name: self.describe(value, place) for name, value in settings.items() if value}
        if added:
            described["attributes"] = tensors.digest(self._glance.convert(added, place))
        variables = self._read(_own_methods(type(optimizer)), place, self.describe)
        return {"class_path": dotted(type(optimizer)), "init_args": described} | variables

    def dataset(self, data: Any, place: str) -> dict[str, Any]:
        """Which part of the corpus it holds, and in what form. It is never asked for a sample."""
        if data is None or self.ignores(data):
            return {}
        if isinstance(data, dict):
            return present({name: self.dataset(part, place) for name, part in data.items()})
        excerpt = Excerpt(
            lambda part: part is not data and (callable(part) or self._is_particular(part)),
            self.convert,
            self._note,
        )

        def sampled(part: object, at: str) -> Any:
            if isinstance(part, str) and _MAY_BE_SAMPLES.search(part[:200]):
                return tensors.digest(part)
            if part is None or isinstance(part, (str, int, float)) or callable(part):
                return self.describe(part, at)
            return tensors.digest(excerpt.convert(part, at))

        if _is_bare(data):
            return {"excerpt": sampled(data, place)}
        settings: dict[str, Any] = {"class_path": dotted(type(data))}
        for name, value in (class_settings(type(data)) | vars(data)).items():
            inner = below(place, name)
            if name == "indices" and value is not None:
                settings[name] = tensors.tensor_digest(torch.as_tensor(value), inner)
            elif name == "dataset" or _is_dataset(value):
                settings[name] = self.sized_dataset(value, inner)
            else:
                settings[name] = sampled(self._held(data, name, value), inner)
        return settings | self._read(_own_methods(type(data)), place, sampled)

    def sized_dataset(self, data: Any, place: str) -> dict[str, Any]:
        return self.dataset(data, place) | {"samples": length(data)}

    def _is_particular(self, value: object) -> bool:
        """Whether `compound` knows better than a glance."""
        return (
            id(value) in self._known
            or self.ignores(value)
            or isinstance(value, (torch.nn.Module, torch.Generator, re.Pattern))
            or _is_dataset(value)
            or is_instance(value, *_TOKENIZER)
            or hasattr(type(value), "to_diff_dict")
        )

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
        if value is os.environ:
            return tensors.digest(dict(value))
        if isinstance(value, (bytes, bytearray)):
            return "sha256:" + hashlib.sha256(value).hexdigest()
        if isinstance(value, torch.Tensor):
            return tensors.tensor_digest(value, place)
        if is_instance(value, "numpy", "ndarray") and not value.dtype.hasobject:
            return [str(value.dtype), list(value.shape), self.convert(value.tobytes(), place)]
        if isinstance(value, torch.Generator):
            return self.convert(value.get_state(), place)
        if isinstance(value, torch.nn.Module):
            return [self._settings(value, place), self.weights(value, place)]
        if isinstance(value, torch.optim.Optimizer):
            return dotted(type(value))
        if _is_dataset(value):
            return self.sized_dataset(value, place)
        if is_instance(value, *_TOKENIZER):
            shape = [value.padding_side, value.truncation_side, value.model_max_length]
            return tensors.digest([value.get_vocab(), value.special_tokens_map, shape])
        if hasattr(type(value), "to_diff_dict"):  # a config of Transformers, without its path
            attention = getattr(value, "_attn_implementation", None)
            return self.convert([value.to_diff_dict(), attention], place)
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
            compiled = getattr(value, "_torchdynamo_orig_callable", None)
            return self.convert(compiled, place) if compiled else self._function(value, place)
        if isinstance(value, type):
            settings = class_settings(value)
            return [dotted(value), self.convert(settings, place)] if settings else dotted(value)
        if isinstance(value, types.BuiltinFunctionType):
            owner = self.convert(value.__self__, place)
            return dotted(value) if owner is None else [dotted(value), owner]
        if hasattr(value, "__dict__") and type(value).__basicsize__ == _Plain.__basicsize__:
            return self.instance(value, place)
        try:
            # An object that keeps its state elsewhere shows it to pickle.
            reduce = copyreg.dispatch_table.get(type(value))
            reduced = reduce(value) if reduce else value.__reduce_ex__(2)
        except Exception:
            raise _refusal(place, f"is a {dotted(type(value))}, which cannot be read") from None
        return reduced if isinstance(reduced, str) else self.convert(reduced[:3], place)

    def _function(self, function: types.FunctionType, place: str) -> dict[str, Any]:
        described: dict[str, Any] = {"function": dotted(function)}
        if "<" in function.__qualname__ or described["function"].startswith("__main__."):
            described["body"] = tensors.digest(instructions(function))
        return described | self._read([function], place, self.describe)

    def _read_methods(self, kind: type, place: str) -> dict[str, Any]:
        """Once for each class, of which a model may have thousands of layers."""
        if kind not in self._methods_read:
            bases = [base for base in kind.__mro__ if base not in self._bases]
            functions = (method for base in bases for method in methods(base))
            self._methods_read[kind] = self._read(functions, place, self.describe)
        return self._methods_read[kind]

    def _note(self, kind: type) -> None:
        """Learns what the methods of an object name, of which a glance shows nothing."""
        if kind not in self._noted:
            self._noted.add(kind)
            self._read(_own_methods(kind), "", lambda value, place: None)

    def _read(
        self,
        functions: Iterable[types.FunctionType],
        place: str,
        describe: Callable[[Any, str], Any],
    ) -> dict[str, Any]:
        reading = Reading(functions)
        self._names |= reading.names
        self._chains |= reading.chains
        variables = {
            name: describe(value, below(place, name)) for name, value in reading.variables.items()
        }
        variables = {name: value for name, value in variables.items() if value is not None}
        return {"variables": variables} if variables else {}


class _Plain:
    """The size of an object that has nothing but attributes."""


def _is_dataset(value: object) -> bool:
    return isinstance(value, torch.utils.data.Dataset) or is_instance(
        value, "datasets", "Dataset", "IterableDataset"
    )


def _is_bare(data: object) -> bool:
    """Whether a dataset is only its samples, with no attributes to tell of them."""
    is_array = isinstance(data, torch.Tensor) or is_instance(data, "numpy", "ndarray")
    return is_array or isinstance(data, list) or not hasattr(data, "__dict__")


def _own_methods(kind: type) -> list[types.FunctionType]:
    return [method for base in own_classes(kind) for method in methods(base)]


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
