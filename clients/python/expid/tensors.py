"""Digests of tensors and of PyTorch models."""

import hashlib
import json
from collections.abc import Iterable
from typing import Any

import torch

from .configs import dotted
from .errors import ConfigError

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


def _is_setting(value: object) -> bool:
    if isinstance(value, (tuple, list)):
        return all(map(_is_setting, value))
    return isinstance(value, (str, int, float)) or hasattr(value, "__qualname__")


def layers(model: torch.nn.Module) -> list[Any]:
    """Each layer's class and plain settings, such as a dropout's rate."""
    found = []
    for name, layer in model.named_modules():
        settings = {
            key: json.dumps(value, default=dotted)
            for key, value in vars(layer).items()
            if not key.startswith("_") and key not in _INCIDENTAL and _is_setting(value)
        }
        found.append([name, dotted(type(layer)), settings])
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
