"""Looks into what is too foreign or too large to describe in full: layers and datasets."""

import functools
import json
import random
import types
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import torch

from .configs import Converter, dotted, is_instance
from .sources import is_own

_SAMPLES = 256  # of a long collection
_PARTS = 16  # of a long collection inside one, and of each sample of an array


class Glance(Converter):
    """Lenient: an object of an installed package counts only by its class.

    Whatever `is_described` picks is left to `describe`, as are the user's own callables.
    `note` is told the class of each other object of the user's.
    """

    def __init__(
        self,
        is_described: Callable[[object], bool],
        describe: Callable[[object, str], Any],
        note: Callable[[type], object],
    ) -> None:
        super().__init__()
        self._is_described = is_described
        self._describe = describe
        self._note = note

    def compound(self, value: Any, place: str, declared: object) -> Any:
        if isinstance(value, torch.Tensor) and (value.requires_grad or value.is_meta):
            return "<weights>"  # which count elsewhere, and may be sharded
        if self._is_described(value) or isinstance(value, (torch.Tensor, bytes)):
            return self._describe(value, place)
        if is_own(type(value).__module__):
            self._note(type(value))
        return super().compound(value, place, declared)

    def mapping(self, items: Mapping[Any, Any], place: str) -> dict[str, Any]:
        """As pairs, since two keys may look alike."""
        pairs = ([self.convert(part, place) for part in pair] for pair in items.items())
        return {"items": sorted(pairs, key=json.dumps)}

    def loop(self, place: str) -> Any:
        return "<an enclosing object>"

    def other(self, value: Any, place: str) -> Any:
        if isinstance(value, functools.partial):
            return self.convert([value.func, value.args, value.keywords], place)
        if callable(value) and is_own(_home(value)):
            return self._describe(value, place)
        if is_own(type(value).__module__):
            return [dotted(type(value)), self.convert(getattr(value, "__dict__", None), place)]
        return dotted(value if hasattr(value, "__qualname__") else type(value))


class Excerpt(Glance):
    """Takes a fixed sample of each long collection, which tells one fold or split from another."""

    _most = _SAMPLES

    def compound(self, value: Any, place: str, declared: object) -> Any:
        if self._is_described(value):
            return self._describe(value, place)
        if is_instance(value, "pandas", "DataFrame", "Series"):
            return self.convert(value.iloc[_picks(len(value), self._most)].to_numpy(), place)
        if isinstance(value, torch.Tensor) and value.layout == torch.strided:
            picks = torch.tensor(_picks(value.numel(), self._most * _PARTS), dtype=torch.long)
            return [list(value.shape), repr(value.reshape(-1)[picks].tolist())]
        if is_instance(value, "numpy", "ndarray"):
            items = value.flat[_picks(value.size, self._most * _PARTS)].tolist()
            return self._sampled([value.shape, *items], place)
        if isinstance(value, (Mapping, Sequence)) and len(value) > self._most:
            keys = list(value) if isinstance(value, Mapping) else range(len(value))
            items = [(keys[at], value[keys[at]]) for at in _picks(len(keys), self._most)]
            return self._sampled([len(keys), *items], place)
        return super().compound(value, place, declared)

    def _sampled(self, items: Iterable[object], place: str) -> list[Any]:
        most, self._most = self._most, _PARTS
        converted = [self.convert(item, place) for item in items]
        self._most = most
        return converted


def _home(code: Any) -> str:
    """The module that defines it, which for a wrapper is not the one that it names."""
    function = getattr(code, "__func__", code)
    if isinstance(function, types.FunctionType):
        return str(function.__globals__.get("__name__"))
    return (code if isinstance(code, type) else type(code)).__module__


def _picks(size: int, most: int) -> list[int]:
    """Not evenly spaced, which could hit the same blank corner of every image."""
    return sorted(random.Random(0).sample(range(size), min(size, most)))
