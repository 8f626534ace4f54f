"""Notices that a training would start from other weights than a checkpoint's did.

Weights can come from where nothing is watched, such as a server or an installed package. So each
checkpoint keeps a sample of the weights as they were first tracked. If the random generator was in
the same state then as now, chance cannot explain a difference, and the checkpoint is not used.
"""

import math
from collections.abc import Mapping
from typing import Any

from . import generators
from .files import digest_of
from .survey import is_array, is_module, is_sparse, is_tensor

_SAMPLED = 16  # values of each tensor
_ROUNDING = 1e-6  # by which one seed's weights may differ between processors


def _values_of(weights: Any) -> list[float]:
    if is_tensor(weights) and type(weights).__name__ in ("Tensor", "Parameter"):
        if weights.is_floating_point() and not (is_sparse(weights) or weights.is_meta):
            flat = weights.detach().reshape(-1)
            return list(flat[:: len(flat) // _SAMPLED + 1].tolist())
    elif is_array(weights) and weights.dtype.kind == "f":
        return list(weights.flat[:: weights.size // _SAMPLED + 1].tolist())
    return []


def _weights_in(thing: Any) -> list[Any]:
    if is_module(thing):
        return [*thing.parameters(), *thing.buffers()]
    parts = getattr(thing, "__dict__", None) or thing
    return (
        [*parts.values()] if isinstance(parts, dict) else parts if type(parts) is list else [thing]
    )


def sample_of(thing: Any) -> dict[str, Any]:
    weights = _weights_in(thing)
    generator = "numpy" if any(map(is_array, weights)) else "torch"
    return {
        "values": [value for each in weights for value in _values_of(each)],
        "draws": digest_of(repr(generators.global_states().get(generator))),
    }


def differs(old: Mapping[str, Any], new: Mapping[str, Any]) -> bool:
    pairs = zip(old["values"], new["values"], strict=False)
    return old["draws"] == new["draws"] and any(
        abs(a - b) > _ROUNDING * max(abs(a), 1) or math.isnan(a) != math.isnan(b) for a, b in pairs
    )
