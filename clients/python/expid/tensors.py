"""Digests of tensors and of PyTorch models."""

import hashlib
import json
from collections.abc import Iterable
from typing import Any

import torch

from .errors import ConfigError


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


def values_digest(model: torch.nn.Module) -> str:
    """Of its parameters and buffers, and the tensors that its layers hold as plain attributes."""
    held = [
        (f"{name}.{key}", value)
        for name, layer in model.named_modules()
        for key, value in vars(layer).items()
        if isinstance(value, torch.Tensor)
    ]
    tensors = [*model.named_parameters(), *model.named_buffers(), *held]
    return digest({name: tensor_digest(tensor, name) for name, tensor in tensors})


def summary(names: Iterable[str]) -> dict[str, Any] | None:
    """A set of names in brief, or None if it is empty."""
    ordered = sorted(names)
    return {"count": len(ordered), "digest": digest(ordered)} if ordered else None


def frozen(model: torch.nn.Module) -> dict[str, Any] | None:
    return summary(name for name, value in model.named_parameters() if not value.requires_grad)
