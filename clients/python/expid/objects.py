"""Describes the live objects of a training, for what the program's source does not show.

The source, its options and its files count by themselves. But one program can train many models, as
in a loop over folds or settings, and its initial weights come from outside. So the values in its
objects count too. A description is the same in every process that builds the same objects, and what
cannot be described is refused by name. A value that varies without need causes a miss, never a
false hit.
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
from .launcher import Run
from .samples import Outline, Sample
from .sources import (
    Reading,
    assigned_attributes,
    class_settings,
    does_something,
    instructions,
    methods,
    options_in,
    own_classes,
)

log = logging.getLogger("expid")

_MOST_VALUES = 2_000_000
_LONGEST_SHOWN = 4096
_LOCKS = (type(threading.Lock()), type(threading.RLock()))
_INERT = (io.IOBase, logging.Logger, Client, Run, *_LOCKS)
_MAY_BE_SECRET = re.compile(r"(?i)(token|secret|key|auth|url|hook|pass)[^/]*(/\d+)*\Z")
_MAY_BE_SAMPLES = re.compile(r"\s|.{200}")  # text that is no name or path
_BUDGET_OPTIONS = {
    "epochs": re.compile(r"(n_?|num_|num_train_|max_|total_)?epochs?", re.I),
    "steps": re.compile(r"(num_|max_|max_train_|total_|train_)?(steps|iters)", re.I),
}
_OUTPUT_OPTION = re.compile(r"(out|output|save|log|logging)_?dir", re.I)
# The budget check reads only the user's source. Installed code that has one of these names in it
# may train differently under another budget.
_BUDGET_NAMES = {
    "create_scheduler",
    "estimated_stepping_batches",
    "max_epochs",
    "max_steps",
    "num_train_epochs",
    "num_training_steps",
}
# What every layer has, where it was loaded from, and what is set anew when training begins.
_NO_SETTING = {*vars(torch.nn.Module()), "name_or_path", "gradient_checkpointing"}


class Observer(Converter):
    """Describes objects. Those in `known` count elsewhere, and those in `ignore` do not count.

    `bases` are the framework's own classes, whose code is not read. `budget` is the trainer's, in
    `epochs` or `steps` or both, and `output_dir` is where the trainer writes.
    """

    def __init__(
        self,
        known: Mapping[str, object],
        ignore: Iterable[object],
        bases: Iterable[type],
        budget: Mapping[str, object],
        output_dir: str | None = None,
    ) -> None:
        super().__init__()
        self._names: set[str] = set()  # in the code that has been read
        self._installed_names: set[str] = set()
        self._methods_read: dict[type, dict[str, Any]] = {}
        self._known = {id(value): (f"<{name}>", value) for name, value in known.items()}
        self._ignore = list(ignore)
        self._bases = {kind for base in (*bases, torch.nn.Module) for kind in base.__mro__}
        self._budget = dict(budget)
        self._output_dir = output_dir and os.path.abspath(output_dir)
        self._directories: set[tuple[str, str]] = set()  # options that `counted` has set aside
        self._values = 0
        self._outline = Outline(self._is_particular, self.convert, self.counted)

    def ignores(self, value: object) -> bool:
        return is_listed(value, self._ignore)

    def know(self, value: object, name: str) -> None:
        """From now on `value` is only named, since it is counted elsewhere."""
        self._known[id(value)] = (f"<{name}>", value)  # kept alive, so that its id stays its own

    def describe(self, value: object, place: str) -> Any:
        return _brief(self.convert(value, place))

    def remainder(self, reads_budget: bool = False) -> dict[str, Any]:
        """What turns out to count once all the code has been read, so call it last.

        With the budget among its objects, a model serves no other budget. A directory counts if
        some code names it, since that code may read from it.
        """
        directories = sorted(pair for pair in self._directories if pair[0] in self._names)
        reads_budget |= bool(self._installed_names & _BUDGET_NAMES)
        return {
            "budget": self._budget if reads_budget else None,
            "directories": tensors.digest(directories) if directories else None,
        }

    def counted(self, options: Mapping[Any, Any]) -> dict[Any, Any]:
        """The options, less a copy of the budget and less the directories for output.

        The budget check follows that copy, and says whether the program uses it.
        """
        kept = {}
        for key, value in options.items():
            name = key.rpartition(".")[2] if isinstance(key, str) else ""  # as of `args.epochs`
            if isinstance(value, (str, os.PathLike)) and _OUTPUT_OPTION.fullmatch(name):
                if os.path.abspath(value) != self._output_dir:
                    self._directories.add((name, os.fsdecode(value)))
            elif not self._is_budget(name, value):
                kept[key] = value
        return kept

    def _is_budget(self, name: str, value: object) -> bool:
        return isinstance(value, (int, float)) and any(
            value == amount and _BUDGET_OPTIONS[unit].fullmatch(name)
            for unit, amount in self._budget.items()
        )

    def _settings_of(self, value: object) -> dict[str, Any]:
        """Its attributes. Only the user's own objects are covered by the budget check."""
        settings = class_settings(type(value)) | vars(value)
        own = own_classes(type(value))
        if not own:
            return settings
        inherited = assigned_attributes(*(base for base in type(value).__mro__ if base not in own))
        counted = self.counted(settings)
        return {k: v for k, v in settings.items() if k in counted or k in inherited}

    def mapping(self, items: Mapping[Any, Any], place: str) -> dict[str, Any]:
        return super().mapping(self.counted(items), place)

    def instance(self, value: object, place: str, without: Collection[str] = ()) -> dict[str, Any]:
        """Its class and attributes, and the variables that its methods take from outside."""
        described = {
            "class_path": dotted(type(value)),
            "init_args": {
                name: self.describe(setting, below(place, name))
                for name, setting in self._settings_of(value).items()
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
            found.append([name, settings, self._outline.convert(hooks, name)])
        return tensors.digest(found)

    def _settings(self, layer: torch.nn.Module, place: str) -> list[Any]:
        """What the user's own code has set is described in full, and the rest in outline."""
        if self.ignores(layer):
            return []
        own = own_classes(type(layer))
        settings = self._settings_of(layer).keys() & vars(layer).keys()
        names = {k for k in settings if not isinstance(vars(layer)[k], torch.Tensor)} - _NO_SETTING
        in_full = names & assigned_attributes(*own)
        rest = {k: vars(layer)[k] for k in sorted(names - in_full) if own or k[0] != "_"}
        described = self.instance(layer, place, vars(layer).keys() - in_full) if own else None
        return [dotted(type(layer)), described, self._outline.convert(rest, place)]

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
            described["attributes"] = tensors.digest(self._outline.convert(added, place))
        variables = self._read(_own_methods(type(optimizer)), place, self.describe)
        return {"class_path": dotted(type(optimizer)), "init_args": described} | variables

    def dataset(self, data: Any, place: str) -> dict[str, Any]:
        """Which part of the corpus it holds, and in what form. It is never asked for a sample."""
        if data is None or self.ignores(data):
            return {}
        if isinstance(data, dict):
            return present({name: self.dataset(part, place) for name, part in data.items()})
        excerpt = Sample(
            lambda part: part is not data and (callable(part) or self._is_particular(part)),
            self.convert,
            self.counted,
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
        for name, value in self._settings_of(data).items():
            inner = below(place, name)
            if name == "indices" and value is not None:
                settings[name] = tensors.tensor_digest(torch.as_tensor(value), inner)
            elif name == "dataset" or _is_dataset(value):
                settings[name] = self.sized_dataset(value, inner)
            else:
                settings[name] = sampled(value, inner)
        return settings | self._read(_own_methods(type(data)), place, sampled)

    def sized_dataset(self, data: Any, place: str) -> dict[str, Any]:
        return self.dataset(data, place) | {"samples": length(data)}

    def _is_particular(self, value: object) -> bool:
        """Whether `compound` describes it better than an outline would."""
        return (
            id(value) in self._known
            or self.ignores(value)
            or isinstance(value, (torch.nn.Module, torch.Generator, re.Pattern))
            or _is_dataset(value)
            or is_tokenizer(value)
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
        if self.ignores(value) or is_inert(value) or isinstance(value, types.ModuleType):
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
        if is_tokenizer(value):
            shape = [value.padding_side, value.truncation_side, value.model_max_length]
            return tensors.digest([value.get_vocab(), value.special_tokens_map, shape])
        if hasattr(type(value), "to_diff_dict"):  # a config of Transformers, without its path
            attention = getattr(value, "_attn_implementation", None)
            return self.convert([without_version(value.to_diff_dict()), attention], place)
        if isinstance(value, re.Pattern):
            return self.convert([value.pattern, value.flags], place)
        if dataclasses.is_dataclass(value) and callable(value):  # a collator: its code matters too
            return self.other(value, place)
        if options := options_in(value):
            return self.mapping(options, place) | {"__class__": type(value).__qualname__}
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
            settings = self.counted(class_settings(value))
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
        """Reads each class only once, since a model may have thousands of layers of it."""
        if kind not in self._methods_read:
            bases = [base for base in kind.__mro__ if base not in self._bases]
            functions = (method for base in bases for method in methods(base))
            self._methods_read[kind] = self._read(functions, place, self.describe)
        return self._methods_read[kind]

    def _read(
        self,
        functions: Iterable[types.FunctionType],
        place: str,
        describe: Callable[[Any, str], Any],
    ) -> dict[str, Any]:
        reading = Reading(functions)
        self._names |= reading.names
        self._installed_names |= reading.installed_names
        variables = {
            name: describe(value, below(place, name))
            for name, value in self.counted(reading.variables).items()
        }
        variables = {name: value for name, value in variables.items() if value is not None}
        return {"variables": variables} if variables else {}


class _Plain:
    """Gives the size of an object that has nothing but attributes."""


def is_listed(value: object, listed: Iterable[object]) -> bool:
    """Whether it is one of the listed objects, or an instance of one of the listed classes."""
    return any(
        value is other or (isinstance(other, type) and isinstance(value, other))
        for other in listed
        if not isinstance(other, str)  # A string is the name of a field, not an object.
    )


def overrides(objects: Iterable[object], hooks: Collection[str], ignore: Iterable[object]) -> bool:
    """Whether any object that is not ignored has one of these hooks, and not an empty one."""
    counted = (each for each in objects if not is_listed(each, ignore))
    return any(does_something(getattr(each, hook, None)) for each in counted for hook in hooks)


def is_inert(value: object) -> bool:
    """Whether it is a file, a logger, a lock or the like, which cannot change the weights."""
    return isinstance(value, _INERT)


def is_tokenizer(value: object) -> bool:
    return is_instance(value, "transformers.tokenization_utils_base", "PreTrainedTokenizerBase")


def without_version(config: Mapping[str, Any]) -> dict[str, Any]:
    """A config of Transformers or PEFT, less the version of the library that wrote it."""
    return {k: v for k, v in config.items() if k not in ("transformers_version", "peft_version")}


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
    if run.ranks.rank != 0 or run.action != "start" or run._is_offline:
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
    """The fields that are not empty."""
    return {name: value for name, value in fields.items() if value not in (None, [], {})}
