"""Describes what is too large or too foreign to describe in full: datasets and stock layers."""

import functools
import json
import types
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import torch

from .configs import Converter, dotted, is_instance
from .sources import is_own, options_in
from .tensors import picks, sample

_SAMPLES = 256  # of a long collection
_PARTS = 16  # of a long collection inside one, and of each sample of an array


class Outline(Converter):
    """Refuses nothing: an object of an installed package counts only by its class.

    Whatever `is_described` picks is left to `describe`, as are the user's own callables.
    `counted` picks the entries of a mapping that count.
    """

    def __init__(
        self,
        is_described: Callable[[object], bool],
        describe: Callable[[object, str], Any],
        counted: Callable[[Mapping[Any, Any]], Mapping[Any, Any]],
    ) -> None:
        super().__init__()
        self._is_described = is_described
        self._describe = describe
        self._counted = counted

    def compound(self, value: Any, place: str, declared: object) -> Any:
        if isinstance(value, torch.Tensor) and (value.requires_grad or value.is_meta):
            return "<weights>"  # They count elsewhere, and may be sharded.
        if self._is_described(value) or isinstance(value, (torch.Tensor, bytes)):
            return self._describe(value, place)
        if options := options_in(value):
            return [type(value).__qualname__, self.mapping(options, place)]
        return super().compound(value, place, declared)

    def mapping(self, items: Mapping[Any, Any], place: str) -> dict[str, Any]:
        """Gives a list of pairs, since two keys may have the same description."""
        pairs = (
            [self.convert(part, place) for part in pair] for pair in self._counted(items).items()
        )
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


class Sample(Outline):
    """Takes a fixed sample of each long collection, which tells one fold or split from another."""

    _most = _SAMPLES

    def compound(self, value: Any, place: str, declared: object) -> Any:
        if self._is_described(value):
            return self._describe(value, place)
        if is_instance(value, "pandas", "DataFrame", "Series"):
            return self.convert(value.iloc[picks(len(value), self._most)].to_numpy(), place)
        if isinstance(value, torch.Tensor) and value.layout == torch.strided:
            return sample(value, self._most * _PARTS)
        if is_instance(value, "numpy", "ndarray"):
            items = value.flat[picks(value.size, self._most * _PARTS)].tolist()
            return self._sampled([value.shape, *items], place)
        if isinstance(value, (Mapping, Sequence)) and len(value) > self._most:
            keys = list(value) if isinstance(value, Mapping) else range(len(value))
            items = [(keys[at], value[keys[at]]) for at in picks(len(keys), self._most)]
            return self._sampled([len(keys), *items], place)
        return super().compound(value, place, declared)

    def _sampled(self, items: Iterable[object], place: str) -> list[Any]:
        most, self._most = self._most, _PARTS
        converted = [self.convert(item, place) for item in items]
        self._most = most
        return converted


def _home(code: Any) -> str:
    """The module that defines it. A wrapper's `__module__` names that of what it wraps."""
    function = getattr(code, "__func__", code)
    if isinstance(function, types.FunctionType):
        return str(function.__globals__.get("__name__"))
    return (code if isinstance(code, type) else type(code)).__module__
