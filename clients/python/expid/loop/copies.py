"""What a saved copy of some data does not bring into another process."""

import collections
from collections.abc import Container, Iterator
from typing import Any

from .survey import is_array, is_sparse, is_tensor

_CONTAINERS = (list, tuple, set, frozenset, collections.deque)


def _parts_of(value: Any, depth: int = 16) -> Iterator[Any]:
    if not isinstance(value, (dict, *_CONTAINERS)):
        yield value
    elif depth:
        for part in [*value, *value.values()] if isinstance(value, dict) else value:
            if type(part) is not float:
                yield from _parts_of(part, depth - 1)


def addresses_of(value: Any) -> list[int]:
    is_dense = is_tensor(value) and type(value).__name__ in ("Tensor", "Parameter")
    start = value.data_ptr() if is_dense and not is_sparse(value) else 0
    return [id(value), start] if start else [id(value)]


def holds_address(value: Any, addresses: Container[int]) -> bool:
    """As `momentum[id(weight)]` does. In another process, the weight lies elsewhere."""
    numbers = (
        int(part)
        for part in _parts_of(value)
        if type(part) is int or (type(part) is str and 6 < len(part) < 21 and part.isdecimal())
    )
    return any(number in addresses for number in numbers)


def loses_layout(value: Any) -> bool:
    """The order of an array in memory decides how its sums are rounded. A pickle keeps only two."""
    for part in _parts_of(value):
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
    traits = ("maxlen", "default_factory")
    return any(getattr(old, it, None) != getattr(new, it, None) for it in traits)
