"""Saves and restores single values: random generators, tensors and plain data."""

import collections
import io
import pickle
import random
import types
from collections.abc import Callable, Mapping
from typing import Any

import numpy
import torch

from .loop import copies, generators

GENERATORS = (random.Random, numpy.random.RandomState, numpy.random.Generator, torch.Generator)
COLLECTIONS = (list, tuple, set, frozenset, collections.deque)
_MOST_ITEMS = 100_000  # A longer collection is a cache of the data, too large for every checkpoint.
# A checkpoint may be another user's, so loading it builds only these, and so runs no code.
_LOADABLE = {
    "builtins": {"bytearray", "complex", "dict", "float", "int", "list", "range", "set", "slice"},
    "collections": {"Counter", "OrderedDict", "defaultdict", "deque"},
    "datetime": {"datetime", "timedelta"},
    "numpy": {"_frombuffer", "_reconstruct", "dtype", "ndarray", "scalar"}
    | {"MT19937", "PCG64", "SeedSequence", "__pyx_unpickle_SeedSequence"}
    | {"__bit_generator_ctor", "__generator_ctor", "__randomstate_ctor"},
    "random": {"Random"},
    "torch": {"Generator", "device"},
}

Packed = tuple[bytes, list[torch.Tensor]]


def global_generators() -> object:
    """Those of Python, NumPy and PyTorch's CPU, as an object for `Carried.add`."""
    python: Any = random.random
    return types.SimpleNamespace(
        python=python.__self__, numpy=numpy.random.mtrand._rand, torch=torch.default_generator
    )


def is_generator(value: object) -> bool:
    return isinstance(value, GENERATORS) and not isinstance(value, random.SystemRandom)


def overwrite(old: Any, new: Any) -> bool:
    """Gives `old` the content of `new`, if it can, since other objects may refer to it too."""
    if isinstance(old, torch.Tensor) and isinstance(new, torch.Tensor):
        old.data = new.to(old.device)
    elif type(old) is not type(new) or old is new or copies.is_made_otherwise(old, new):
        return False
    elif is_generator(old):
        generators.set_state(old, generators.state_of(new))
    elif isinstance(old, numpy.ndarray) and (old.shape, old.dtype) == (new.shape, new.dtype):
        old[...] = new
    elif isinstance(old, (dict, set)):
        old.clear()
        old.update(new)
    elif isinstance(old, (list, collections.deque)):
        old.clear()
        old.extend(new)
    else:
        return False
    return True


class _Pickler(pickle.Pickler):
    def __init__(self, file: io.BytesIO, refer: Callable[[object], object]) -> None:
        super().__init__(file)
        self._refer = refer

    def persistent_id(self, part: object) -> object:
        return self._refer(part)


class _Unpickler(pickle.Unpickler):
    def __init__(self, file: io.BytesIO, resolve: Callable[[object], object]) -> None:
        super().__init__(file)
        self._resolve = resolve

    def persistent_load(self, reference: object) -> object:
        return self._resolve(reference)

    def find_class(self, module: str, name: str) -> Any:
        if name not in _LOADABLE.get(module.partition(".")[0], ()):
            raise pickle.UnpicklingError(f"{module}.{name} is not plain data")
        return super().find_class(module, name)


def pack(value: object, places: Mapping[int, str]) -> Packed:
    """Raises unless `unpack` can rebuild it. The objects in `places`, by id, are only named."""
    if isinstance(value, (dict, *COLLECTIONS)) and len(value) > _MOST_ITEMS:
        raise pickle.PicklingError("it is too long")
    held: list[torch.Tensor] = []

    def refer(part: object) -> object:
        if isinstance(part, torch.Tensor):
            held.append(part.detach().to("cpu", copy=True))
            return (len(held) - 1, part.is_cpu)
        return None if isinstance(part, (dict, *COLLECTIONS)) else places.get(id(part))

    file = io.BytesIO()
    _Pickler(file, refer).dump(value)
    unpack((file.getvalue(), held), collections.defaultdict(object), torch.device("cpu"))
    return file.getvalue(), held


def unpack(packed: Packed, objects: Mapping[str, object], device: torch.device) -> Any:
    """Tensors that were not on the CPU go to `device`."""
    data, held = packed

    def resolve(reference: Any) -> object:
        if isinstance(reference, str):
            return objects[reference]
        at, is_cpu = reference
        return held[at] if is_cpu else held[at].to(device)

    return _Unpickler(io.BytesIO(data), resolve).load()
