"""What a training loop changes in the objects that it can reach.

A resumed run is the unbroken run only if all that the loop carries from one turn to the next is put
back. A `state_dict` holds most of that, but not a layer that was unfrozen in epoch 3, a sampler's
generator, or a list that is shuffled in place. So each value that the loop can reach gets a mark
before the first turn, and again at each checkpoint. A value whose mark differs has changed. It is
then saved, if it is a generator or tracked data. Otherwise the checkpoint is not resumable.
"""

import contextlib
import functools
import io
import itertools
import logging
import os
import sys
import types
from collections import deque
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from ..source.project import holds_packages
from . import generators

Path = tuple[Any, ...]  # where a walk began, and then the keys that lead from there to a value

_PLAIN = (type(None), bool, int, float, complex, str, bytes)
_SEQUENCES = (list, tuple, deque)
_IGNORED = (logging.Logger, logging.Handler, types.FrameType)
_WRAPPERS = ("torch.nn.parallel", "torch._dynamo")  # Their own attributes are only bookkeeping.
_MOST_ITEMS = 256  # of a longer container, only this many items are looked into
_DEEPEST = 48


def is_tensor(value: object) -> bool:
    return isinstance(value, getattr(sys.modules.get("torch"), "Tensor", ()))


def is_array(value: object) -> bool:
    return isinstance(value, getattr(sys.modules.get("numpy"), "ndarray", ()))


def is_module(value: object) -> bool:
    return isinstance(value, getattr(sys.modules.get("torch.nn"), "Module", ()))


def _is_number(value: object) -> bool:
    return isinstance(value, getattr(sys.modules.get("numpy"), "generic", ()))


def is_data(value: Any) -> bool:
    """Whether a copy is as good as the value itself. A copy of a weight would not be trained."""
    if isinstance(value, dict):
        return all(isinstance(key, _PLAIN) and is_data(item) for key, item in value.items())
    if type(value) in (*_SEQUENCES, set, frozenset):
        return all(map(is_data, value))
    if is_tensor(value):
        return not (value.requires_grad and value.is_leaf)
    return isinstance(value, _PLAIN) or _is_number(value) or is_array(value)


def is_long(value: Any) -> bool:
    return isinstance(value, (dict, *_SEQUENCES)) and len(value) > _MOST_ITEMS


def _items_of(value: Any) -> list[Any]:
    """The items of a container that is marked by their identities, as few of them get marks."""
    if not (is_long(value) or isinstance(value, set)):
        return []
    return [*value, *value.values()] if isinstance(value, dict) else list(value)


def _tensors_in(state: Any) -> Iterator[Any]:
    if is_tensor(state):
        yield state
    elif isinstance(state, (dict, list, tuple)):
        for item in state.values() if isinstance(state, dict) else state:
            yield from _tensors_in(item)


def _names_in(code: types.CodeType) -> list[str]:
    inner = (_names_in(part) for part in code.co_consts if isinstance(part, types.CodeType))
    return list(itertools.chain(code.co_names, *inner))


def _is_own(code: Any) -> bool:
    """Whether a class, function or module is the program's, and not an installed package's."""
    name = code.__name__ if isinstance(code, types.ModuleType) else code.__module__ or ""
    file = getattr(sys.modules.get(name), "__dict__", {}).get("__file__")
    if name == "__main__" or name.partition(".")[0] == "expid" or not file:
        return name == "__main__"
    return not holds_packages(os.path.realpath(os.path.dirname(file)))


def _spread(items: Any) -> Any:
    return items[:: len(items) // _MOST_ITEMS + 1]


def _contents(tensor: Any) -> object:
    """Writes through `.data` do not count in a tensor's version, so some values are read too."""
    if tensor.is_sparse or tensor.is_meta or tensor.is_inference():
        return None
    return tensor._version, repr(_spread(tensor.detach().reshape(-1)).tolist())


@dataclass(frozen=True)
class Found:
    value: Any
    mark: object
    parts: Any = None  # the dict, list or tensor in which its parts can be replaced, if they can
    items: object = None  # kept alive, so that no other object can get an id that is in the mark


class Survey:
    """Walks from variables to all that they hold."""

    def __init__(self, scope: Mapping[str, Any]) -> None:
        """The globals of the loop's own module, `scope`, are walked only when given by name."""
        self._scope = scope
        self._saved: set[int] = set()

    def walk(self, tracked: Mapping[str, Any], others: Mapping[str, Any]) -> dict[Path, Found]:
        """Each path begins with "tracked" or "variable", and then has the name."""
        stateful = [thing for thing in tracked.values() if hasattr(thing, "state_dict")]
        tensors = (tensor for thing in stateful for tensor in _tensors_in(thing.state_dict()))
        self._saved = {tensor.data_ptr() for tensor in tensors if not tensor.is_sparse}
        # An installed optimizer or scheduler is trusted to know its own state.
        seen = {id(it) for it in stateful if not is_module(it) and not _is_own(type(it))}
        found: dict[Path, Found] = {}
        for name, value in tracked.items():
            self._visit(("tracked", name), value, seen, found)
        # Two variables may hold one object, and a change to it must show under both.
        for name, value in others.items():
            self._visit(("variable", name), value, set(seen), found)
        return found

    def _visit(self, path: Path, value: Any, seen: set[int], found: dict[Path, Found]) -> None:
        if isinstance(value, _PLAIN) or _is_number(value):
            text = value if isinstance(value, (str, bytes, int)) else repr(value)  # NaN too
            found[path] = Found(value, (type(value), text))
        elif id(value) in seen or isinstance(value, _IGNORED) or len(path) > _DEEPEST:
            found[path] = Found(value, id(value))
        else:
            seen.add(id(value))
            items = _items_of(value)
            parts, children = self._children(value)
            found[path] = Found(value, self._mark(value, items), parts, items)
            for key, child in children:
                self._visit((*path, key), child, seen, found)

    def _mark(self, value: Any, items: list[Any]) -> object:
        if (state := generators.state_of(value)) is not None:
            return state
        if is_tensor(value):
            return id(value), None if self._is_saved(value) else _contents(value)
        if is_array(value):
            whole = value if value.nbytes < 1 << 26 else _spread(value)
            return value.shape, hash(whole.tobytes())
        if isinstance(value, (dict, set, *_SEQUENCES)):
            keys = list(value) if isinstance(value, dict) and not items else None
            return type(value), len(value), keys, list(map(id, items))
        # How far an iterator has come cannot be seen, so it is taken to have moved.
        is_log = isinstance(value, io.IOBase) and (value.closed or not value.readable())
        return object() if isinstance(value, Iterator) and not is_log else id(value)

    def _is_saved(self, tensor: Any) -> bool:
        return not tensor.is_sparse and tensor.data_ptr() in self._saved

    def _children(self, value: Any) -> tuple[Any, list[tuple[Any, Any]]]:
        """What holds the value's parts, if they can be replaced there, and the parts by key."""
        if generators.state_of(value) is not None or is_array(value):
            return None, []
        if is_tensor(value):
            is_weight = value.is_leaf and self._is_saved(value)
            names = ("requires_grad", "grad") if is_weight else ()
            return value, [(name, getattr(value, name)) for name in names]
        if isinstance(value, dict):
            pairs = _spread(list(value.items()))
            if all(isinstance(key, _PLAIN) for key, _ in pairs):
                return value, pairs
            return None, [(index, item) for index, (_, item) in enumerate(pairs)]
        if isinstance(value, _SEQUENCES):
            indices = _spread(range(len(value)))
            return None if isinstance(value, tuple) else value, [(i, value[i]) for i in indices]
        if isinstance(value, (types.FunctionType, types.ModuleType, type)):
            return None, self._parts_of_code(value) if _is_own(value) else []
        if isinstance(value, (types.MethodType, types.BuiltinMethodType)):
            return None, [("__self__", value.__self__)]
        if isinstance(value, functools.partial):
            return None, [("func", value.func), ("args", value.args), ("keywords", value.keywords)]
        return self._parts_of_object(value)

    def _parts_of_code(self, value: Any) -> list[tuple[Any, Any]]:
        if not isinstance(value, types.FunctionType):
            members = {} if vars(value) is self._scope else vars(value)
            named = [(name, part) for name, part in members.items() if name != "__builtins__"]
            return [*named, ("__bases__", getattr(value, "__bases__", ()))]
        scope = {} if value.__globals__ is self._scope else value.__globals__
        parts = [(name, scope[name]) for name in _names_in(value.__code__) if name in scope]
        for name, cell in zip(value.__code__.co_freevars, value.__closure__ or (), strict=True):
            with contextlib.suppress(ValueError):  # The variable has no value yet.
                parts.append((name, cell.cell_contents))
        return [*parts, ("__defaults__", value.__defaults__)]

    def _parts_of_object(self, value: Any) -> tuple[Any, list[tuple[Any, Any]]]:
        kind = type(value)
        members = getattr(value, "__dict__", None)
        if kind.__module__.startswith(_WRAPPERS):
            return None, [("_modules", getattr(value, "_modules", None))]
        if kind.__module__.partition(".")[0] == "expid" or not isinstance(members, dict):
            return None, []
        if _is_own(kind):
            return members, [*members.items(), ("__class__", kind)]
        return members, list(members.items())


def changes(before: Mapping[Path, Found], now: Mapping[Path, Found]) -> list[Path]:
    """The outermost values that differ. A long container stands for whatever differs inside it."""
    changed: dict[Path, None] = {}
    for path in {**before, **now}:
        if path in before and path in now and before[path].mark == now[path].mark:
            continue
        outer = (path[:size] for size in range(2, len(path)))
        changed[next((p for p in outer if p in changed or is_long(now[p].value)), path)] = None
    return list(changed)
