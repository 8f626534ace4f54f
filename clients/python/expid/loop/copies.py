"""What a saved copy of some data does not bring into another process."""

import collections
from collections.abc import Container, Iterable, Iterator
from typing import Any

from .survey import is_array, is_plain, is_sparse, is_tensor

_CONTAINERS = (list, tuple, set, frozenset, collections.deque)
_MAPPINGS = (dict, collections.OrderedDict, collections.Counter, collections.defaultdict)
_FACTORIES = (None, int, float, list, set, collections.deque, *_MAPPINGS)
_SCALARS = {type(None), bool, int, float, str}
_STOCK_TENSORS = ("Tensor", "Parameter")


def _objects_in(value: Any, depth: int = 16) -> Iterator[Any]:
    """A list may hold millions of numbers, so those are passed over at once."""
    if not isinstance(value, (dict, *_CONTAINERS)):
        yield value
    elif depth:
        for part in [it for it in _items_of(value) if type(it) not in _SCALARS]:
            yield from _objects_in(part, depth - 1)


def _items_of(container: Any) -> Any:
    return [*container, *container.values()] if isinstance(container, dict) else container


def has_foreign_mapping(value: Any) -> bool:
    """A checkpoint's reader builds no class of the program's, and no function."""
    if isinstance(value, dict):
        factory = value.default_factory if type(value) is collections.defaultdict else None
        if type(value) not in _MAPPINGS or factory not in _FACTORIES:
            return True
    parts = _items_of(value) if isinstance(value, (dict, *_CONTAINERS)) else ()
    return any(map(has_foreign_mapping, [it for it in parts if type(it) not in _SCALARS]))


def addresses_in(values: Iterable[Any]) -> set[int]:
    """Those of the objects among them, and of the tensors' data."""
    objects = [it for it in values if type(it) not in _SCALARS and not is_plain(it)]
    tensors = (it for it in objects if is_tensor(it) and type(it).__name__ in _STOCK_TENSORS)
    return {*map(id, objects), *(it.data_ptr() for it in tensors if not is_sparse(it))} - {0}


def holds_address(value: Any, addresses: Container[int], depth: int = 16) -> bool:
    """As `momentum[id(weight)]` does. In another process, the weight lies elsewhere."""
    for part in _items_of(value) if isinstance(value, (dict, *_CONTAINERS)) else [value]:
        kind = type(part)
        if kind is int:
            is_held = part in addresses
        elif kind is str:
            is_held = 6 < len(part) < 21 and part.isdecimal() and int(part) in addresses
        else:
            is_container = kind is not float and isinstance(part, (dict, *_CONTAINERS))
            is_held = is_container and depth > 1 and holds_address(part, addresses, depth - 1)
        if is_held:
            return True
    return False


def loses_layout(value: Any) -> bool:
    """The order of an array in memory decides how its sums are rounded. A pickle keeps only two."""
    for part in _objects_in(value):
        if is_array(part) and part.dtype.kind in "fc" and not part.flags.forc:
            steps = [it for it, size in zip(part.strides, part.shape, strict=True) if size > 1]
            if steps != sorted(map(abs, steps), reverse=True):
                return True
    return False


def is_made_otherwise(old: Any, new: Any) -> bool:
    """Whether `old` would still differ from its like, `new`, if it were given the same items."""
    if is_array(old):  # A copy of a view with gaps has none, so that tells nothing.
        return bool(old.flags.forc and old.flags.c_contiguous != new.flags.c_contiguous)
    if is_tensor(old):
        return not (is_sparse(old) or is_sparse(new)) and old.stride() != new.stride()
    if isinstance(old, collections.defaultdict):
        return bool(old.default_factory != new.default_factory)
    return isinstance(old, collections.deque) and old.maxlen != new.maxlen
