"""What a loop leaves for its reader and not for its training, such as a list of losses.

It is no obstacle to a resume. But the code after the loop may print it or write it out, and after a
reuse would silently replace a whole history with an empty one. So a list or a dict that the loop
alone has filled is saved and restored, and anything else is named in a warning.
"""

import collections
import itertools
from collections.abc import Callable, Mapping
from typing import Any

from .survey import is_array, is_tensor

_SCALARS = (type(None), bool, int, float, str)
_MOST_ITEMS = 64


def _is_empty(value: Any) -> bool:
    if isinstance(value, dict):
        return all(map(_is_empty, value.values()))
    return type(value) is list and not value


def _copy(value: Any) -> Any:
    """Raises TypeError for anything that a checkpoint cannot hold."""
    if type(value) in _SCALARS:
        return value
    if isinstance(value, dict):
        return {_copy(key): _copy(item) for key, item in value.items()}
    if type(value) in (list, tuple):
        return type(value)(map(_copy, value))
    if is_tensor(value):
        return value.detach()
    is_numpy = is_array(value) or type(value).__module__ == "numpy"
    if is_numpy and getattr(getattr(value, "dtype", None), "kind", "O") in "biuf":
        return value
    raise TypeError


def _fill(old: Any, new: Any) -> None:
    """In place, since other names may refer to its lists."""
    if isinstance(old, list):
        old.extend(new)
        return
    for key, item in new.items():
        if key in old and _is_alike(old[key], item):
            _fill(old[key], item)
        else:
            old[key] = item


def _is_alike(old: Any, new: Any) -> bool:
    return any(isinstance(old, kind) and isinstance(new, kind) for kind in (list, dict))


def _parts(value: Any, depth: int = 2) -> list[Any]:
    """The value and some of its items. One is another object once the loop has changed it."""
    if not depth or not isinstance(value, (list, dict, set, collections.deque)):
        return [value]
    items = value.values() if isinstance(value, dict) else value
    ends = [*itertools.islice(items, _MOST_ITEMS), *(value[-1:] if isinstance(value, list) else ())]
    return [value, *(part for item in ends for part in _parts(item, depth - 1))]


class Reports:
    def __init__(self, lines: Mapping[str, int], value_of: Callable[[str], Any]) -> None:
        """`lines` has each untracked variable of the loop that a later line reads."""
        self._lines = lines
        self._value_of = value_of
        self._start = {name: _parts(value_of(name)) for name in lines}
        self._empty = {name for name in lines if _is_empty(value_of(name))}
        self._lost: set[str] = set()  # by an attempt that this one resumed

    def take(self) -> dict[str, Any]:
        kept, lost = {}, set(self._lost)
        for name, old in self._start.items():
            new = _parts(self._value_of(name))
            if new[0] is old[0] and name in self._empty:
                try:
                    kept[name] = _copy(new[0])
                except (TypeError, RecursionError):
                    lost.add(name)
            elif list(map(id, new)) != list(map(id, old)):
                lost.add(name)
        return {"kept": kept, "lost": sorted(lost)}

    def put_back(self, taken: Mapping[str, Any]) -> dict[str, int]:
        """Gives the variables that could not be restored, each with a line that reads it."""
        self._lost = set(taken.get("lost", ()))
        for name, value in taken.get("kept", {}).items():
            if name in self._empty and _is_alike(old := self._value_of(name), value):
                if _is_empty(old):  # Two names may stand for one list.
                    _fill(old, value)
            else:
                self._lost.add(name)
        return {name: line for name, line in self._lines.items() if name in self._lost}
