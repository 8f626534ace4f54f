"""What a training loop changes in the objects that it can reach.

A resumed run is the unbroken run only if all that the loop carries from one turn to the next is put
back. A `state_dict` holds most of that, but not a layer that was unfrozen in epoch 3, a sampler's
generator, or a list that is shuffled in place. So each value that the loop can reach gets a mark
before the first turn, and again at each checkpoint. A value whose mark differs has changed. It is
then saved, if it is a generator or tracked data. Otherwise the checkpoint is not resumable.
"""

import argparse
import array
import contextlib
import contextvars
import functools
import inspect
import io
import itertools
import logging
import marshal
import os
import pickle
import queue
import sys
import types
import zlib
from collections import deque
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from ..inputs.variables import KNOWN_PACKAGES
from ..labels.names import set_of
from ..source.project import holds_packages
from . import generators

Path = tuple[Any, ...]  # where a walk began, and then the keys that lead from there to a value

_PLAIN = (type(None), bool, int, float, complex, str, bytes)
_SEQUENCES = (list, tuple, deque)
_NAMESPACES = (argparse.Namespace, types.SimpleNamespace)
_HOLDERS = (dict, *_SEQUENCES, *_NAMESPACES, types.MethodType, functools.partial)
_IGNORED = (logging.Logger, logging.Handler, types.FrameType)
_WRAPPERS = ("torch.nn.parallel", "torch._dynamo")  # Most of their attributes are bookkeeping.
# What a loop reads from Optuna counts in the ID, so a trial or a study holds none of its state.
_OUTSIDE = ("expid.", "optuna.trial.", "optuna.study.")
_BOOKKEEPING = {"__builtins__", "__warningregistry__", "__slotnames__", "__loader__", "__spec__"}
# What these keep in compiled code or in their modules does not steer a training, or is saved.
_WITHOUT_HIDDEN_STATE = {
    *sys.stdlib_module_names,
    *("torch", "numpy", "scipy", "sklearn", "pandas", "pyarrow", "polars", "h5py", "lmdb", "PIL"),
    *("cv2", "tokenizers", "safetensors", "regex", "matplotlib", "psutil", "google", "expid"),
    *("wandb", "mlflow", "onnxruntime", "decord", "numba", "jax", "jaxlib", "triton", "zmq"),
}
_MOST_ITEMS = 256  # of a longer container, only this many items are walked; all are summed
_DEEPEST = 48
# A function that names only these, fixed data and others like itself gives the same at any time.
_TIMELESS = set_of("""
    abs dict enumerate float int len list max min range round set sorted str sum tuple zip open
    read read_text readlines load loads loadtxt read_csv from_pretrained join split strip lower
    get items keys values append path Path convert array asarray tensor from_numpy arange zeros
    ones eye full linspace tril triu stack cat outer exp log sqrt sin cos pi reshape view
    unsqueeze astype to bool long float32 int64 compile findall sub Image
""")


def is_tensor(value: object) -> bool:
    return isinstance(value, getattr(sys.modules.get("torch"), "Tensor", ()))


def is_sparse(tensor: Any) -> bool:
    return bool(tensor.layout != sys.modules["torch"].strided)


def is_array(value: object) -> bool:
    return isinstance(value, getattr(sys.modules.get("numpy"), "ndarray", ()))


def is_module(value: object) -> bool:
    return isinstance(value, getattr(sys.modules.get("torch.nn"), "Module", ()))


def is_plain(value: object) -> bool:
    return isinstance(value, (*_PLAIN, getattr(sys.modules.get("numpy"), "generic", ())))


def is_data(value: Any) -> bool:
    """Whether a copy is as good as the value itself. A copy of a weight would not be trained."""
    if isinstance(value, dict):
        return all(isinstance(key, _PLAIN) and is_data(item) for key, item in value.items())
    if type(value) in (*_SEQUENCES, set, frozenset):
        return all(map(is_data, value))
    if is_tensor(value):
        return not (value.requires_grad and value.is_leaf)
    # A checkpoint's reader builds no subclass, such as a masked array.
    return is_plain(value) or (is_array(value) and type(value).__name__ == "ndarray")


def is_long(value: Any) -> bool:
    return isinstance(value, (dict, *_SEQUENCES)) and len(value) > _MOST_ITEMS


def _items_of(value: Any) -> list[Any]:
    """The items of a container that is marked by their identities, as few of them get marks."""
    if not (is_long(value) or isinstance(value, set)):
        return []
    return [*value, *value.values()] if isinstance(value, dict) else list(value)


def _checksum(value: Any, depth: int = 0) -> object:
    """Changes when the data in a value does. It is much quicker than a walk."""
    if is_array(value):
        is_fixed = not value.flags.writeable
        if type(value).__module__.startswith("numpy.ma") and value.ndim:
            return _checksum(value.data), value.mask.tobytes()
        return (
            None
            if is_fixed
            else zlib.crc32(
                value.ravel("K").view("u1") if value.dtype.kind in "biufc" else value.tobytes()
            )
        )
    if is_tensor(value):
        return _contents(value, in_order=False)
    if _is_table(value):
        return _table_state(value)
    with contextlib.suppress(ValueError):
        return zlib.crc32(marshal.dumps(value, 2))
    if (state := generators.state_of(value)) is not None:
        return _checksum(state)
    if is_module(value):
        return hash(tuple(map(_checksum, (*value.parameters(), *value.buffers()))))
    parts = vars(value) if hasattr(value, "__dict__") and _is_own(type(value)) else value
    if depth < 3 and isinstance(parts, (dict, *_SEQUENCES)):
        items = parts.values() if isinstance(parts, dict) else parts
        return hash(tuple(_checksum(item, depth + 1) for item in items))
    return id(value)


class _Sum:
    """Stands in for the file of a pickle, which may be large."""

    total = 0

    def write(self, data: Any) -> None:
        self.total = zlib.crc32(
            data.raw() if isinstance(data, pickle.PickleBuffer) else data, self.total
        )


def _sum_of_pickle(value: Any, has_cycles: bool = True) -> int:
    pickler = pickle.Pickler(written := _Sum(), 5)
    pickler.fast = not has_cycles  # Equal items then give the same, whichever are one object.
    pickler.dump(value)
    return written.total


def _is_table(value: object) -> bool:
    return isinstance(value, _class_in("pandas.core.generic", "NDFrame"))


def _table_state(table: Any) -> object:
    """By columns, since pandas keeps them in compiled blocks, which it regroups as it is read."""
    columns = [it for _, it in table.items()] if table.ndim == 2 else [table]
    try:
        return _sum_of_pickle([table.axes, *(it.array for it in columns)], has_cycles=False)
    except Exception:  # What cannot be seen is taken to have changed.
        return object()


def _class_in(module: str, name: str) -> Any:
    return getattr(sys.modules.get(module), name, ())


def _native_state(value: Any) -> object:
    """The state that no attribute shows. Most compiled objects, such as simulators, pickle it."""
    kind = type(value)
    if isinstance(value, _class_in("multiprocessing.connection", "Connection")):
        return object()  # What the process at the other end holds cannot be seen.
    if isinstance(value, (_class_in("ctypes", "CDLL"), _class_in("ctypes", "_CFuncPtr"))):
        return object()  # Nor can a library's own variables.
    if isinstance(value, _class_in("mmap", "mmap")) and not value.closed:
        with memoryview(value) as memory:
            return value.tell(), None if memory.readonly else zlib.crc32(memory)
    if isinstance(value, contextvars.ContextVar):
        return _checksum(value.get(None))
    if any(base.__module__ == "_ctypes" for base in kind.__mro__):
        with contextlib.suppress(TypeError):
            return zlib.crc32(value)
    if isinstance(value, _class_in("sqlite3", "Connection")):
        with contextlib.suppress(Exception):  # It may be closed, or another thread's.
            return value.total_changes
    if hasattr(kind, "hexdigest") and getattr(value, "digest_size", None):
        return value.hexdigest()
    return pickled_state(value)


def pickled_state(value: Any) -> object:
    """A number for a compiled object that shows its state in a pickle."""
    kind = type(value)
    if hasattr(value, "__dict__") or kind.__module__.partition(".")[0] in (
        "builtins",
        "torch",
        "pyarrow",
    ):
        return None
    if hasattr(kind, "__slots__"):
        return None
    try:
        return _sum_of_pickle(value)
    except Exception:  # What cannot be seen is taken to have changed.
        is_known = callable(value) or kind.__module__.partition(".")[0] in _WITHOUT_HIDDEN_STATE
        return None if is_known else object()


def _compiled_state(value: Any) -> object:
    """What a compiled class keeps beside its attributes, as a tokenizer does its settings."""
    kind = type(value)
    method = getattr(kind, "__getstate__", None)
    is_inherited = method is object.__getstate__ or isinstance(method, types.FunctionType)
    if is_inherited or kind.__module__.partition(".")[0] in ("torch", *sys.stdlib_module_names):
        return None
    with contextlib.suppress(Exception):
        state = value.__getstate__()
        return zlib.crc32(state) if isinstance(state, bytes) else None
    return None


def _slots_of(value: Any) -> list[tuple[str, Any]]:
    """Also the parts of a method, a property, a partial function and their like."""
    return [
        (name, getattr(value, name, None))
        for kind in type(value).__mro__
        for name, member in vars(kind).items()
        if isinstance(member, types.MemberDescriptorType)
        and name not in ("__dict__", "__weakref__")
    ]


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


def _globals_of(code: Any) -> list[tuple[Any, Any]]:
    """The generators that an installed module keeps and, if it is little known, its data."""
    name = code.__name__ if isinstance(code, types.ModuleType) else str(code.__module__)
    if (package := name.partition(".")[0]) in _WITHOUT_HIDDEN_STATE:
        return []
    if package in KNOWN_PACKAGES:
        return _generators_in(name)
    members = list(getattr(sys.modules.get(name), "__dict__", {}).items())
    data = [(f"{name}.{key}", it) for key, it in members if key[:2] != "__" and is_data(it)]
    holders = [(key, it) for key, it in members if type(it).__module__ == name]
    holders += [(code.__name__, code)] if isinstance(code, type) else []
    counters = [
        (f"{name}.{holder}.{key}", part)
        for holder, it in holders
        for key, part in getattr(it, "__dict__", {}).items()
        if type(part) is int
    ]
    return [*_generators_below(package), *data, *counters]


@functools.cache
def _generators_below(package: str) -> list[tuple[Any, Any]]:
    modules = [name for name in list(sys.modules) if name.partition(".")[0] == package]
    return [it for module in modules for it in _generators_in(module)]


@functools.cache
def _generators_in(module: str) -> list[tuple[Any, Any]]:
    members = list(getattr(sys.modules.get(module), "__dict__", {}).items())
    return [(f"{module}.{key}", it) for key, it in members if generators.state_of(it) is not None]


def has_own_code(value: Any) -> bool:
    is_code = isinstance(value, (types.FunctionType, types.ModuleType, type))
    return _is_own(value if is_code else type(value))


def _spread(items: Any) -> Any:
    return items[:: len(items) // _MOST_ITEMS + 1]


def _contents(tensor: Any, in_order: bool = True) -> object:
    """Writes through `.data` do not count in a tensor's version, so its values are summed too.

    A sum does not show that they have been shuffled. A sample does, but is too slow for long lists.
    """
    if tensor.is_meta or tensor.is_inference() or tensor.is_mkldnn:
        return None
    if is_sparse(tensor):
        return _contents(tensor._values() if tensor.is_sparse else tensor.values(), in_order)
    flat, bits = tensor.detach().reshape(-1), None
    with contextlib.suppress(AttributeError, RuntimeError):  # Not every type has such a view.
        whole = getattr(sys.modules["torch"], f"int{8 * flat.element_size()}")
        bits = flat.view(whole).sum(dtype=whole).item()
    return tensor._version, bits, in_order and repr(_spread(flat).tolist())


def _additions(value: Any) -> list[tuple[Any, Any]]:
    """What a subclass or the program has added to a container or a tensor."""
    if is_tensor(value):
        names = ("__dict__", "_backward_hooks", "_post_accumulate_grad_hooks")
        return [(name, part) for name in names if (part := getattr(value, name, None))]
    if type(value).__module__ in ("builtins", "collections"):
        return []
    own_class = [("__class__", type(value))] if _is_own(type(value)) else []
    return [("__dict__", getattr(value, "__dict__", None)), *own_class]


def _beside_state(value: Any, saved: Collection[object]) -> list[tuple[Any, Any]]:
    """The data that a program may keep on an installed object, as in `optimizer.steps += 1`."""

    def is_kept(name: str, part: Any) -> bool:
        is_holder = is_tensor(part) or is_array(part) or type(part) in (list, dict)
        is_public = is_holder and not name.startswith("_")
        is_generator = generators.state_of(part) is not None
        return isinstance(part, (int, float)) or is_generator or (is_public and is_data(part))

    members = getattr(value, "__dict__", {}).items()
    return [(name, part) for name, part in members if name not in saved and is_kept(name, part)]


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
        self._tracked: set[int] = set()
        self._trusted: dict[int, Collection[object]] = {}  # each with the keys of its state

    def walk(self, tracked: Mapping[str, Any], others: Mapping[str, Any]) -> dict[Path, Found]:
        """Each path begins with "tracked" or "variable", and then has the name."""
        self._tracked = set(map(id, tracked.values()))
        stateful = [thing for thing in tracked.values() if hasattr(thing, "state_dict")]
        states = [thing.state_dict() for thing in stateful]
        self._saved = {it.data_ptr() for it in _tensors_in(states) if not is_sparse(it)}
        # An installed optimizer or scheduler is trusted to know its own state.
        self._trusted = {
            id(it): state if isinstance(state, Mapping) else ()
            for it, state in zip(stateful, states, strict=True)
            if not is_module(it) and not _is_own(type(it))
        }
        seen: set[int] = set()
        found: dict[Path, Found] = {}
        for name, value in tracked.items():
            self._visit(("tracked", name), value, seen, found)
        # Two variables may hold one object, and a change to it must show under both.
        for name, value in others.items():
            self._visit(("variable", name), value, set(seen), found)
        return found

    def may_train(self, tracked: Mapping[str, Any], value: Any, weights: set[int]) -> bool:
        """Whether a container, or something of the program's own, can reach what is tracked."""
        if not (has_own_code(value) or isinstance(value, _HOLDERS)):
            return False
        found = self.walk(tracked, {"": value})
        return any(
            id(it) in (weights if is_tensor(it) or is_array(it) else self._tracked)
            or self._uses_tracked(it)
            for it in (part.value for path, part in found.items() if path[0] == "variable")
        )

    def _visit(self, path: Path, value: Any, seen: set[int], found: dict[Path, Found]) -> None:
        if is_plain(value):
            text = value if isinstance(value, (str, bytes, int)) else repr(value)  # NaN too
            found[path] = Found(value, (type(value), text))
        elif id(value) in seen or isinstance(value, _IGNORED) or len(path) > _DEEPEST:
            found[path] = Found(value, id(value))
        elif id(value) in self._trusted:
            seen.add(id(value))
            found[path] = Found(value, id(value), getattr(value, "__dict__", None))
            for key, child in _beside_state(value, self._trusted[id(value)]):
                self._visit((*path, key), child, seen, found)
        else:
            seen.add(id(value))
            items = _items_of(value)
            parts, children = self._children(value, is_tracked=path[0] == "tracked")
            if is_tensor(value) or isinstance(value, (dict, set, *_SEQUENCES)):
                children += _additions(value)
            mark = self._mark(value, items)
            # A wrapper sets up what it keeps privately for each call, as those of Transformers do.
            if hasattr(value, "__dict__") and not str(path[-1]).startswith("_"):
                mark = mark, _compiled_state(value)
            elif isinstance(value, _class_in("tokenizers", "Tokenizer")):
                mark = mark, value.get_vocab_size()
            found[path] = Found(value, mark, parts, items)
            for key, child in children:
                self._visit((*path, key), child, seen, found)

    def _mark(self, value: Any, items: list[Any]) -> object:
        if (state := generators.state_of(value)) is not None:
            return state
        if is_tensor(value):
            return id(value), None if self._is_saved(value) else _contents(value)
        if is_array(value):
            return value.shape, value.strides, value.dtype, _checksum(value)
        if _is_table(value):
            return id(value), _table_state(value)
        if isinstance(value, queue.SimpleQueue):
            return value.qsize()
        if isinstance(value, (bytearray, array.array)):
            return zlib.crc32(value)
        if hasattr(type(value), "cache_info") and not self._is_timeless(value.__wrapped__):
            return value.cache_info().misses
        if isinstance(value, (dict, set, *_SEQUENCES)):
            keys = list(value) if isinstance(value, dict) and not items else None
            return (
                type(value),
                len(value),
                keys,
                value.maxlen if isinstance(value, deque) else None,
                hash(tuple((id(it), _checksum(it)) for it in items)),
            )
        # How far an iterator has come cannot be seen, so it is taken to have moved.
        is_log = isinstance(value, io.IOBase) and (value.closed or not value.readable())
        if isinstance(value, Iterator) and not is_log:
            return object()
        return id(value), _native_state(value)

    def _is_timeless(self, function: Any, depth: int = 4) -> bool:
        """Whether a resume may fill its memo anew. It must not draw, or read what is trained."""
        function = inspect.unwrap(function)
        if not isinstance(function, types.FunctionType) or not _is_own(function):
            return True

        def is_safe(name: str, value: Any) -> bool:
            if id(value) in self._tracked:
                return False
            if (
                callable(value)
                and isinstance(own := inspect.unwrap(value), types.FunctionType)
                and _is_own(own)
            ):
                return own is function or (depth > 0 and self._is_timeless(own, depth - 1))
            if isinstance(value, types.ModuleType):
                return name != "random"  # which is also the name of a draw
            return name in _TIMELESS or isinstance(value, os.PathLike) or is_data(value)

        scope = function.__globals__ | dict(self._parts_of_code(function))
        names = [*_names_in(function.__code__), *function.__code__.co_freevars]
        return all(is_safe(name, scope.get(name, ...)) for name in names)

    def _uses_tracked(self, function: Any) -> bool:
        """Whether a function names a tracked global."""
        names = _names_in(function.__code__) if isinstance(function, types.FunctionType) else ()
        return any(id(function.__globals__.get(name)) in self._tracked for name in names)

    def _is_saved(self, tensor: Any) -> bool:
        return not is_sparse(tensor) and tensor.data_ptr() in self._saved

    def _children(self, value: Any, is_tracked: bool) -> tuple[Any, list[tuple[Any, Any]]]:
        """What holds the value's parts, if they can be replaced there, and the parts by key."""
        if generators.state_of(value) is not None or is_array(value) or _is_table(value):
            return None, []
        if is_tensor(value):
            is_weight = value.is_leaf and (
                self._is_saved(value) or (is_tracked and value.requires_grad)
            )
            names = ("requires_grad", "grad") if is_weight else ()
            kind: list[tuple[str, Any]] = [("dtype", str(value.dtype))] if is_weight else []
            kind += [("layout", is_sparse(value) or value.is_contiguous())] if is_weight else []
            return value, [*kind, *((name, getattr(value, name)) for name in names)]
        if isinstance(value, dict):
            pairs = _spread(list(value.items()))
            if all(isinstance(key, _PLAIN) for key, _ in pairs):
                return value, pairs
            return None, [(index, item) for index, (_, item) in enumerate(pairs)]
        if isinstance(value, _SEQUENCES):
            indices = _spread(range(len(value)))
            return None if isinstance(value, tuple) else value, [(i, value[i]) for i in indices]
        if isinstance(value, (types.FunctionType, types.ModuleType, type)):
            return None, self._parts_of_code(value) if _is_own(value) else _globals_of(value)
        if isinstance(value, types.BuiltinMethodType):
            return None, [("__self__", value.__self__)]
        return self._parts_of_object(value)

    def _parts_of_code(self, value: Any) -> list[tuple[Any, Any]]:
        if not isinstance(value, types.FunctionType):
            members = {} if vars(value) is self._scope else vars(value)
            named = [(name, part) for name, part in members.items() if name not in _BOOKKEEPING]
            return [*named, ("__bases__", getattr(value, "__bases__", ()))]
        scope = {} if value.__globals__ is self._scope else value.__globals__
        names = _names_in(value.__code__)
        parts = [(name, scope[name]) for name in names if name in scope]
        # It may import a module of the program when it is called.
        modules = ((name, sys.modules.get(name)) for name in names if name not in scope)
        parts += ((name, module) for name, module in modules if module and _is_own(module))
        for name, cell in zip(value.__code__.co_freevars, value.__closure__ or (), strict=True):
            with contextlib.suppress(ValueError):  # The variable has no value yet.
                parts.append((name, cell.cell_contents))
        defaults = (value.__defaults__, value.__kwdefaults__)
        return [*parts, *vars(value).items(), *zip(("defaults", "keywords"), defaults, strict=True)]

    def _parts_of_object(self, value: Any) -> tuple[Any, list[tuple[Any, Any]]]:
        kind = type(value)
        members = getattr(value, "__dict__", None)
        if kind.__module__.startswith(_WRAPPERS):
            added = _beside_state(value, ["num_iterations"])
            numbers = [it for it in added if type(it[1]) in (int, float) and it[0][0] != "_"]
            return members, [("_modules", getattr(value, "_modules", None)), *numbers]
        if kind.__module__.startswith(_OUTSIDE):
            return None, []
        own_class = [("__class__", kind)] if _is_own(kind) else _globals_of(kind)
        if not isinstance(members, dict):
            return None, [*_slots_of(value), *own_class]
        slots = _slots_of(value)
        return None if slots else members, [*members.items(), *slots, *own_class]


def changes(before: Mapping[Path, Found], now: Mapping[Path, Found]) -> list[Path]:
    """The outermost values that differ. A long container stands for whatever differs inside it."""
    changed: dict[Path, None] = {}

    def stands_for_parts(path: Path) -> bool:
        if path not in changed:
            return is_long(now[path].value)
        # A tensor that has changed in place is saved without its gradient and its attributes.
        is_same = path in before and path in now and before[path].value is now[path].value
        return not (is_same and is_tensor(now[path].value))

    for path in {**before, **now}:
        if path in before and path in now and before[path].mark == now[path].mark:
            continue
        outer = (path[:size] for size in range(2, len(path)))
        changed[next(filter(stands_for_parts, outer), path)] = None
    return list(changed)
