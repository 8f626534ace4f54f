"""The weights in a result's files, read as data: no framework is needed, and nothing is run.

A result also holds things that differ between any two trainings, such as paths, times and the
states of generators. So if it has tensors, only those are its weights, less an optimizer's.
Otherwise every file but a log is compared, a text by its numbers and the words between them.
"""

import array
import collections
import functools
import io
import json
import math
import pickle
import re
import struct
import zipfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

_NOT_WEIGHTS = re.compile(
    r"(^|[/:])(optimizers?|optimizer_states|opt|optim|\w*scheduler\w*|scaler|draws"
    r"|(rng|random)(_state\w*)?|expid/(initial|reports|written)"
    r"|callbacks|loops|training_args|rank-\d+|checkpoint-\d+)(\.\w+)?($|[/:])"
)
_LOG = re.compile(r"\.(log|out|err)$|tfevents|(^|/)\.")
_NUMBER = re.compile(rb"-?\d+\.\d+(?:[eE][-+]?\d+)?|-?\d+[eE][-+]?\d+")
_FLOATS = {
    **{"DoubleStorage": "d", "FloatStorage": "f", "HalfStorage": "e", "BFloat16Storage": "b"},
    **{"F64": "d", "F32": "f", "F16": "e", "BF16": "b"},
}
_CHUNK = 1 << 20


@dataclass(frozen=True)
class Numbers:
    """One tensor, or the numbers of one text. They are read only when compared."""

    layout: object  # all but the numbers themselves, such as the shape
    code: str | None  # as in `struct`, or "b" for bfloat16; None for what must match exactly
    read: Callable[[], bytes]

    def _floats(self, data: bytes) -> Sequence[float]:
        if self.code != "b":
            return struct.unpack(
                f"<{len(data) // struct.calcsize(self.code or '')}{self.code}", data
            )
        wide = bytearray(2 * len(data))  # A bfloat16 is the upper half of a float.
        wide[2::4], wide[3::4] = data[::2], data[1::2]
        return array.array("f", wide)

    def gap_to(self, other: "Numbers") -> float:
        """The distance between the two, as a fraction of the larger's norm."""
        ours, theirs = self.read(), other.read()
        if (self.layout, self.code, len(ours)) != (other.layout, other.code, len(theirs)):
            return math.inf
        if ours == theirs or not self.code:
            return 0 if ours == theirs else math.inf
        distance = size = 0.0
        for start in range(0, len(ours), _CHUNK):
            a, b = (self._floats(data[start : start + _CHUNK]) for data in (ours, theirs))
            distance = math.hypot(distance, math.dist(a, b))
            size = math.hypot(size, max(math.hypot(*a), math.hypot(*b)))
        return distance / (size or 1) if math.isfinite(distance) else math.inf


Weights = dict[str, Numbers]


class _Inert:
    """Stands for every class and function that a pickle names, and only keeps what it is given."""

    name = ""

    def __new__(cls, *arguments: Any, **options: Any) -> "_Inert":
        made = super().__new__(cls)
        vars(made)["parts"] = list(arguments)
        return made

    def __setstate__(self, *state: Any) -> None:
        vars(self)["parts"] += state

    append = extend = add = __setitem__ = __setstate__


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        is_mapping = (module, name) == ("collections", "OrderedDict")
        return collections.OrderedDict if is_mapping else type(name, (_Inert,), {"name": name})

    def persistent_load(self, storage: Any) -> Any:
        return storage


def _member(path: Path, name: str) -> bytes:
    with zipfile.ZipFile(path) as archive:
        return archive.read(name)


def _slice(path: Path, start: int, size: int) -> bytes:
    with path.open("rb") as file:
        file.seek(start)
        return file.read(size)


def _leaves(place: str, value: Any, seen: set[int]) -> Iterator[tuple[str, Any]]:
    """The tensors and plain values in what was unpickled, by the keys that lead to them."""
    if _is_tensor(value) or not isinstance(value, (dict, list, tuple, _Inert)):
        yield place, value
    elif id(value) not in seen:
        seen.add(id(value))
        parts = vars(value)["parts"] if isinstance(value, _Inert) else value
        for number, key in enumerate(parts):
            is_named = isinstance(parts, dict) and isinstance(key, (str, int))
            part = parts[key] if isinstance(parts, dict) else key
            yield from _leaves(f"{place}/{key if is_named else number}".lstrip("/"), part, seen)


def _is_tensor(value: object) -> bool:
    return isinstance(value, _Inert) and value.name.startswith("_rebuild_tensor")


def _tensors_of_torch(path: Path, index: str) -> Iterator[tuple[str, Numbers]]:
    """`index` is the pickle inside the archive. A tensor is compared by its whole storage."""
    with zipfile.ZipFile(path) as archive, archive.open(index) as file:
        leaves = dict(_leaves("", _Unpickler(file).load(), set()))
    tensors = {place: value for place, value in leaves.items() if _is_tensor(value)}
    for place, tensor in tensors.items():
        (_, kind, key, *_), *layout = vars(tensor)["parts"][:4]
        read = functools.partial(_member, path, f"{index.removesuffix('.pkl')}/{key}")
        yield place, Numbers([kind.name, *layout], _FLOATS.get(kind.name), read)
    if not tensors:
        yield from _plain_values(leaves)


def _plain_values(leaves: dict[str, Any]) -> Iterator[tuple[str, Numbers]]:
    for place, value in leaves.items():
        if isinstance(value, float):
            yield place, Numbers(None, "d", array.array("d", [value]).tobytes)
        else:
            yield (
                place,
                Numbers(
                    value.name if isinstance(value, type) and issubclass(value, _Inert) else value,
                    None,
                    bytes,
                ),
            )


def _tensors_of_safetensors(path: Path) -> Iterator[tuple[str, Numbers]]:
    size = int.from_bytes(_slice(path, 0, 8), "little")
    for name, entry in json.loads(_slice(path, 8, min(size, path.stat().st_size))).items():
        if name != "__metadata__":
            start, end = entry["data_offsets"]
            read = functools.partial(_slice, path, 8 + size + start, end - start)
            yield name, Numbers([entry["dtype"], entry["shape"]], _FLOATS.get(entry["dtype"]), read)


def _tensors_in(path: Path) -> Iterator[tuple[str, Numbers]]:
    if path.suffix == ".safetensors":
        yield from _tensors_of_safetensors(path)
    elif zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            names = archive.namelist()
        if index := next((name for name in names if name.endswith("/data.pkl")), None):
            yield from _tensors_of_torch(path, index)
        else:  # NumPy's and Keras's archives hold the times at which they were written.
            for name in set(names) - {"metadata.json"}:
                yield name, Numbers(None, None, functools.partial(_member, path, name))
    elif path.suffix in (".pt", ".pkl", ".pickle") and _is_plain_pickle(path):
        yield from _plain_values(
            dict(_leaves("", _Unpickler(io.BytesIO(path.read_bytes())).load(), set()))
        )


def _is_plain_pickle(path: Path) -> bool:
    """PyTorch's old format begins with a pickle of protocol 2, and has its weights after that."""
    return _slice(path, 0, 2) in (b"\x80\x04", b"\x80\x05")


def _whole_file(path: Path) -> Numbers:
    if b"\0" in _slice(path, 0, 4096):
        return Numbers(None, None, path.read_bytes)
    text = path.read_bytes()
    numbers = array.array("d", map(float, _NUMBER.findall(text)))
    return Numbers(_NUMBER.sub(b"0.0", text), "d", numbers.tobytes)


def read_weights(location: str) -> Weights:
    """By file and name. A lone file's own name plays no part."""
    root = Path(location)
    if not root.exists():
        raise ValueError(f"{location} is not on this machine's disks")
    files = {str(path.relative_to(root)): path for path in root.rglob("*") if path.is_file()}
    files = files if root.is_dir() else {"": root}
    tensors: Weights = {}
    for name, path in files.items():
        try:
            tensors |= {f"{name}:{key}".lstrip(":"): found for key, found in _tensors_in(path)}
        except (pickle.PickleError, zipfile.BadZipFile, EOFError, LookupError, TypeError) as error:
            raise ValueError(f"cannot read the weights in {path}: {error}") from None
    if tensors:
        kept = {name: found for name, found in tensors.items() if not _NOT_WEIGHTS.search(name)}
        return kept or tensors
    return {
        name or "the file": _whole_file(path)
        for name, path in files.items()
        if not _LOG.search(name)
    }
