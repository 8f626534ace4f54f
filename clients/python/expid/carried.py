"""Carries across a resume the state that a trainer's own checkpoint leaves out.

A resumed script builds its objects anew, so whatever training had changed in them is gone: a
callback's counter, a collator's random generator, a layer that was unfrozen. A resume is exact only
if each such change is put back. So we note the objects' attributes when training begins, and save
those that differ at a checkpoint. A change that cannot be saved is reported by name, and the
checkpoint must then not pass for exact.
"""

import array
import dataclasses
import functools
import sys
import time
import types
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from typing import Any

import numpy
import torch

from . import tensors, values
from .loop import copies, generators
from .loop.optimizers import keeping_types
from .loop.settings import Settings
from .loop.survey import pickled_state
from .sources import (
    assigns_variables,
    class_settings,
    enclosed,
    global_variables,
    is_own,
    methods,
    own_classes,
)
from .tensors import picks
from .values import COLLECTIONS, GENERATORS, is_generator

_SCALARS = (type(None), bool, int, float, str)
_CLOCKS = (time.time, time.monotonic, time.perf_counter)
# Lightning lists a module's metrics by their addresses, and does so anew in each process.
_LAYER_INTERNALS = frozenset([*vars(torch.nn.Module()), "_metric_attributes"])
_HOOK_TABLES = ("_forward_pre_hooks", "_forward_hooks", "_backward_pre_hooks", "_backward_hooks")
_WEIGHT_HOOK_TABLES = ("_backward_hooks", "_post_accumulate_grad_hooks")
_SAMPLES = 64  # Of a longer collection, only this many items are looked into.
_WHOLE = 1_000_000  # Of a longer one, only those items are compared at all.

Snapshot = dict[str, Any]


@dataclasses.dataclass
class _Scope:
    """Some variables: an object's attributes, a function's globals, or a closure's."""

    read: Callable[[], Mapping[str, Any]]
    write: Callable[[str, Any], object]
    delete: Callable[[str], object] = lambda name: None


def _attributes(owner: object) -> dict[str, Any]:
    members = (item for kind in own_classes(type(owner)) for item in vars(kind).items())
    slots = [name for name, member in members if isinstance(member, types.MemberDescriptorType)]
    return {name: getattr(owner, name, None) for name in slots} | getattr(owner, "__dict__", {})


def _outline(collection: Any) -> int:
    """A hash of its scalars, and of which objects the rest of its items are."""
    parts = [*collection, *collection.values()] if isinstance(collection, dict) else collection
    return hash(tuple(part if type(part) in _SCALARS else id(part) for part in parts))


def _compiled_state(value: object) -> object:
    """None if it cannot be seen. What pandas keeps in compiled code changes as it is read."""
    if isinstance(value, (bytearray, array.array)):
        return hash(bytes(value))
    if isinstance(value, Iterator) or type(value).__module__.startswith("pandas."):
        return None
    state = pickled_state(value)
    return state if isinstance(state, int) else None


class _Unsavable(tuple[object, ...]):
    """Values that are compared like any others, but that cannot be put back."""


def _is_own_code(value: object) -> bool:
    code = value.func if isinstance(value, functools.partial) else value
    return callable(code) and is_own(getattr(code, "__module__", None))


def _structure(layer: torch.nn.Module) -> _Unsavable:
    """Its layers, the names of its weights, and the user's hooks and functions on any of those."""
    tables = [vars(layer)[name] for name in _HOOK_TABLES]
    for weight in layer._parameters.values():
        tables += [getattr(weight, name, None) or {} for name in _WEIGHT_HOOK_TABLES]
    if not own_classes(type(layer)):
        tables.append(vars(layer))
    code = [value for table in tables for value in table.values() if _is_own_code(value)]
    return _Unsavable([*layer._parameters, *layer._modules.values(), *code])


def _load_optimizer(optimizer: torch.optim.Optimizer, name: str, state: Any) -> None:
    with keeping_types([optimizer]):
        optimizer.load_state_dict(state[0])


class Carried:
    """Watches some objects, and what their own code can reach.

    `is_opaque` picks the objects to leave alone: those that the trainer saves, and those that the
    user ignores. Add the same objects in the same order in every launch, before any hook has run.
    """

    def __init__(self, is_opaque: Callable[[object], bool], device: torch.device) -> None:
        self.assigns = False  # whether the user's code that was reached assigns any variable
        self._is_left_alone = is_opaque
        self._device = device
        self._scopes: dict[str, _Scope] = {}
        self._objects: dict[str, object] = {}
        self._places: dict[int, str] = {}
        self._trained: set[int] = set()
        self._initial: Snapshot = {}  # each variable's mark when it was added
        self._restored: set[tuple[str, str]] = set()  # which every later checkpoint needs too
        self._modules = set(sys.modules)
        self._compiled: dict[str, object] = {}  # the state of each object that has no attributes
        self._settings: Settings | None = None
        self._clocks = [clock() for clock in _CLOCKS]

    def add(self, place: str, value: object, without: Collection[str] = ()) -> None:
        """Watches `value`, even if it is opaque, but for the attributes in `without`."""
        if isinstance(value, (*COLLECTIONS, *GENERATORS)) or type(value) is dict:
            self._search_part(place, value)
        elif type(value) not in _SCALARS and self._is_new(place, value):
            self._enter(place, value, without)

    def add_model(self, place: str, model: torch.nn.Module) -> None:
        """The trainer saves its weights, but not which of them are frozen."""
        self._trained.update(map(id, [*model.modules(), *model.parameters()]))
        self.add(place, model)

    def add_settings(self, place: str, owner: object, without: Collection[str] = ()) -> None:
        """Watches only the public numbers, texts and tensors of `owner`."""
        self._watch_attributes(
            place,
            owner,
            lambda name, value: (
                name[0] != "_"
                and name not in without
                and (type(value) in _SCALARS or isinstance(value, torch.Tensor))
            ),
        )

    def add_process(self) -> None:
        """Watches the environment and the packages' settings, which cannot be put back."""
        self._settings = Settings()

    def _is_opaque(self, value: object) -> bool:
        return type(value) is not _Unsavable and self._is_left_alone(value)

    def _is_new(self, place: str, value: object) -> bool:
        if id(value) in self._places:
            return False
        self._places[id(value)], self._objects[place] = place, value
        return True

    def _watch(self, place: str, scope: _Scope) -> None:
        self._scopes[place] = scope
        for name, value in scope.read().items():
            self._search(f"{place}.{name}", value)
            self._initial[f"{place}.{name}"] = self._mark(value)

    def _watch_attributes(
        self, place: str, owner: object, is_watched: Callable[[str, Any], bool]
    ) -> None:
        def read() -> dict[str, Any]:
            return {k: v for k, v in _attributes(owner).items() if is_watched(k, v)}

        write = functools.partial(object.__setattr__, owner)
        self._watch(place, _Scope(read, write, functools.partial(object.__delattr__, owner)))

    def _search(self, place: str, value: Any) -> None:
        """Looks for objects and functions in `value`."""
        is_data = isinstance(value, (*_SCALARS, *GENERATORS, torch.Tensor, numpy.ndarray))
        if is_data or self._is_opaque(value):
            return
        if isinstance(value, (dict, *COLLECTIONS)):
            if len(value) <= _SAMPLES and not isinstance(value, (set, frozenset)):
                is_first = self._is_new(place, value) if value else False
                parts = value.values() if isinstance(value, dict) else value
                for at, part in enumerate(parts if is_first else ()):
                    self._search_part(f"{place}[{at}]", part)
        elif self._is_new(place, value):
            self._enter(place, value)

    def _search_part(self, place: str, value: object) -> None:
        """Like `_search`, for a value that no watched variable holds."""
        if is_generator(value):
            self._watch_fixed(place, [value])
        else:
            self._search(place, value)

    def _watch_fixed(self, place: str, parts: Iterable[object]) -> None:
        """Watches values that cannot be replaced but may change, such as default arguments."""
        named = {str(at): part for at, part in enumerate(parts)}
        self._watch(f"{place}()", _Scope(lambda: named, lambda name, value: None))

    def _enter(self, place: str, value: Any, without: Collection[str] = ()) -> None:
        if isinstance(value, functools.partial):
            self._watch_fixed(place, [value.func, *value.args, *value.keywords.values()])
        elif isinstance(value, types.MethodType):
            self._watch_fixed(place, [value.__func__, value.__self__])
        elif isinstance(value, types.BuiltinMethodType):
            self._watch_fixed(place, [value.__self__])
        elif isinstance(value, types.FunctionType):
            self._enter_function(place, value)
        elif isinstance(value, types.ModuleType):
            if is_own(value.__name__):
                self._watch_attributes(place, value, lambda name, _: not name.startswith("__"))
        elif isinstance(value, type):
            if is_own(value.__module__):
                write = functools.partial(setattr, value)
                self._watch(place, _Scope(lambda: class_settings(value), write))
                for method in methods(value):
                    self._search(f"{place}.{method.__name__}", method)
        elif isinstance(value, torch.optim.Optimizer) and not without:
            # In a tuple, since a dict would be restored in place, and this one is only a copy.
            load = functools.partial(_load_optimizer, value)
            self._watch(place, _Scope(lambda: {"state": (value.state_dict(),)}, load))
        elif isinstance(value, torch.nn.Module):
            self._enter_layer(place, value)
        elif type(value).__module__.startswith("datasets."):
            # It keeps books on its position, but starts each pass from its settings alone.
            for name, part in _attributes(value).items():
                self._search(f"{place}.{name}", part)
        else:
            self._watch_attributes(place, value, lambda name, _: name not in without)
            if (state := _compiled_state(value)) is not None:
                self._compiled[place] = state
        for kind in own_classes(type(value)):
            self._search(f"{place}.<{kind.__name__}>", kind)

    def _enter_function(self, place: str, function: types.FunctionType) -> None:
        if not is_own(function.__globals__.get("__name__")):
            self._search(f"{place}()", [value for _, value in enclosed(function)])
            return
        self.assigns |= function.__name__ != "__init__" and assigns_variables(function)
        cells = dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))
        names, namespace = dict(global_variables(function)).keys(), function.__globals__

        def write(name: str, value: object) -> None:
            if name in cells:
                cells[name].cell_contents = value
            else:
                namespace[name] = value

        def read() -> dict[str, Any]:
            return {k: namespace[k] for k in names if k in namespace} | dict(enclosed(function))

        self._watch(place, _Scope(read, write))
        keywords = function.__kwdefaults__ or {}
        self._watch_fixed(place, [*(function.__defaults__ or ()), *keywords.values()])

    def _enter_layer(self, place: str, layer: torch.nn.Module) -> None:
        if own_classes(type(layer)):
            self._watch_attributes(place, layer, lambda name, _: name not in _LAYER_INTERNALS)
        else:
            self.add_settings(place, layer, without=_LAYER_INTERNALS)

        is_trained = id(layer) in self._trained

        def read() -> dict[str, Any]:
            weights = {
                name: weight.requires_grad if is_trained else weight
                for name, weight in layer._parameters.items()
                if weight is not None
            }
            return {**weights, **layer._buffers, "<structure>": _structure(layer)}

        def write(name: str, value: Any) -> None:
            if isinstance(value, bool):
                layer.get_parameter(name).requires_grad_(value)
            else:
                setattr(layer, name, value)

        self._watch(f"{place}:", _Scope(read, write))
        for name, child in layer.named_children():
            self._search(f"{place}.{name}", child)

    def _variables(self) -> Iterator[tuple[str, _Scope, str, Any]]:
        for place, scope in self._scopes.items():
            for name, value in list(scope.read().items()):
                yield f"{place}.{name}", scope, name, value

    def _mark(self, value: Any, depth: int = 0) -> Any:
        """Something that differs once `value` has changed. An object has a scope of its own."""
        if isinstance(value, (*_SCALARS, numpy.generic)):
            return value if type(value) in _SCALARS and value == value else repr(value)
        if is_generator(value):
            return generators.state_of(value)
        if isinstance(value, torch.Tensor):
            if id(value) in self._trained:
                return ("object", id(value))
            # PyTorch counts the changes in place, except those made through `.data`.
            return [0 if value.is_inference() else value._version, tensors.sample(value)]
        if isinstance(value, numpy.ndarray):
            part = value if value.size <= _WHOLE else value.flat[picks(value.size, 16 * _SAMPLES)]
            return [value.shape, value.strides, hash(part.tobytes())]
        if isinstance(value, (dict, *COLLECTIONS)) and depth < 8 and not self._is_opaque(value):
            parts: Any = value.values() if isinstance(value, dict) else value
            parts = parts if isinstance(parts, list) else list(parts)
            chosen = picks(len(parts), _SAMPLES >> min(2 * depth, 4))
            marks = [self._mark(parts[at], depth + 1) for at in chosen]
            return [len(parts), _outline(value) if len(parts) <= _WHOLE else None, marks]
        return ("object", id(value))

    def _is_clock_reading(self, value: object) -> bool:
        """A time limit is for one attempt. With the old starting time, it would stop at once."""
        spans = zip(self._clocks, _CLOCKS, strict=True)
        return type(value) is float and any(start <= value <= clock() for start, clock in spans)

    def snapshot(self) -> Snapshot:
        """The generators, and the scalars that have changed. Cheap enough for every batch."""
        return {
            place: generators.state_of(value) if is_generator(value) else value
            for place, _, _, value in self._variables()
            if is_generator(value)
            or (type(value) in _SCALARS and self._mark(value) != self._initial.get(place, ...))
        }

    def rewind(self, snapshot: Snapshot) -> None:
        """Puts the generators and the scalars back as they were at `snapshot`."""
        for place, scope, name, value in self._variables():
            wanted = snapshot.get(place, self._initial.get(place, ...))
            if wanted is ...:
                if type(value) in _SCALARS or is_generator(value):
                    scope.delete(name)
            elif type(wanted) not in _SCALARS:
                if is_generator(value):
                    generators.set_state(value, wanted)
            elif (type(value) in _SCALARS or is_generator(value)) and self._mark(value) != wanted:
                scope.write(name, wanted)

    def contents(self) -> Snapshot:
        """Marks of all that `snapshot` leaves out, to tell whether any of it changes."""
        return {
            place: self._mark(value)
            for place, _, _, value in self._variables()
            if type(value) not in _SCALARS and not is_generator(value)
        }

    def save(self) -> tuple[dict[str, Any], list[str]]:
        """The changes, in types that `torch.load(weights_only=True)` takes, and those not saved."""
        saved: dict[str, Any] = {}
        # A resume would run such a module's code at another step, and nothing watches its state.
        late = sorted(name for name in {*sys.modules} - self._modules if name[0] != "_")
        lost = [
            f"the module {name}, which the program imports only then,"
            for name in late
            if is_own(name) and getattr(sys.modules.get(name), "__file__", None)
        ]
        compiled = self._compiled.items()
        lost += (it for it, state in compiled if _compiled_state(self._objects[it]) != state)
        if self._settings and (setting := self._settings.first_changed()):
            lost.append(setting)
        addresses = self._places.keys() | self._trained
        for place, scope in self._scopes.items():
            for name, value in scope.read().items():
                if self._is_opaque(value) or self._is_clock_reading(value):
                    continue
                is_same = self._mark(value) == self._initial.get(f"{place}.{name}", ...)
                if isinstance(value, Iterator):
                    lost.append(f"{place}.{name}")  # Its position cannot be seen.
                elif not is_same and (
                    copies.holds_address(value, addresses) or copies.loses_layout(value)
                ):
                    lost.append(f"{place}.{name}")
                elif not is_same or is_generator(value) or (place, name) in self._restored:
                    try:
                        saved.setdefault(place, {})[name] = values.pack(value, self._places)
                    except Exception:  # Pickling runs the object's own code, which may raise any.
                        lost.append(f"{place}.{name}")
        return saved, lost

    def restore(self, saved: dict[str, Any]) -> None:
        """Puts back what `save` gave. An object that this launch lacks was an ignored one."""
        for place in saved.keys() & self._scopes.keys():
            scope = self._scopes[place]
            for name, packed in saved[place].items():
                value = values.unpack(packed, self._objects, self._device)
                self._restored.add((place, name))
                if not values.overwrite(scope.read().get(name), value):
                    scope.write(name, value)
