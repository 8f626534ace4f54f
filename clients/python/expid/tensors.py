"""Digests of tensors and of PyTorch models."""

import functools
import hashlib
import json
from collections.abc import Iterable
from typing import Any

import torch

from .configs import dotted
from .errors import ConfigError
from .sources import is_own

# Where the model was loaded from, and what is set anew when training begins.
_INCIDENTAL = {"name_or_path", "training", "gradient_checkpointing"}


def digest(value: object) -> str:
    """Of anything that JSON can hold."""
    return "sha256:" + hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def tensor_digest(tensor: torch.Tensor, place: str) -> str:
    if torch.nn.parameter.is_lazy(tensor):
        return "uninitialized"
    if tensor.is_meta or hasattr(tensor, "ds_id") or hasattr(tensor, "placements"):
        raise ConfigError(
            f"{place} is sharded or not loaded, so the initial weights cannot be read; "
            "name them with base_model="
        )
    data = tensor.detach().to_dense().cpu().contiguous().reshape(-1).view(torch.uint8)
    content = hashlib.sha256(data.numpy()).hexdigest()
    return digest([str(tensor.dtype), list(tensor.shape), content])


def _setting(value: Any, place: str) -> Any:
    """None for what is no plain setting, such as a reference to the model's config."""
    if isinstance(value, (tuple, list)):
        return [_setting(item, place) for item in value]
    if isinstance(value, torch.Tensor):
        return tensor_digest(value, place)
    if isinstance(value, functools.partial):
        return _setting([value.func, value.args, list(value.keywords.items())], place)
    if hasattr(value, "__qualname__"):
        return dotted(value)
    return value if isinstance(value, (str, int, float)) else None


def layers(model: torch.nn.Module) -> list[Any]:
    """Each layer's class, hooks and plain settings, such as a dropout's rate."""
    found = []
    for name, layer in model.named_modules():
        kind = type(layer)
        settings = {
            key: _setting(value, f"{name}.{key}")
            for key, value in vars(layer).items()
            if key not in _INCIDENTAL and (is_own(kind.__module__) or not key.startswith("_"))
        }
        hooks = [*layer._forward_pre_hooks.values(), *layer._forward_hooks.values()]
        found.append([name, dotted(kind), settings, _setting(hooks, name)])
    return found


def weights_digest(model: torch.nn.Module) -> str:
    """Pins the layers below `model`, and all its parameters and buffers."""
    tensors = [*model.named_parameters(), *model.named_buffers()]
    values = {name: tensor_digest(tensor, name) for name, tensor in tensors}
    return "weights-" + digest([layers(model)[1:], values])


def summary(names: Iterable[str]) -> dict[str, Any] | None:
    """A set of names in brief, or None if it is empty."""
    ordered = sorted(names)
    return {"count": len(ordered), "digest": digest(ordered)} if ordered else None


def frozen(model: torch.nn.Module) -> dict[str, Any] | None:
    return summary(name for name, value in model.named_parameters() if not value.requires_grad)
