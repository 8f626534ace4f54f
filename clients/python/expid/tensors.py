"""Digests of tensors and of PyTorch models."""

import functools
import hashlib
import json
import random
from collections.abc import Iterable
from typing import Any

import torch

from .errors import ConfigError


def digest(value: object) -> str:
    """The digest of anything that JSON can hold."""
    return "sha256:" + hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def _is_elsewhere(tensor: torch.Tensor) -> bool:
    """Whether it is sharded by DeepSpeed or FSDP, or not loaded."""
    return tensor.is_meta or hasattr(tensor, "ds_id") or hasattr(tensor, "placements")


@functools.lru_cache(maxsize=256)
def picks(size: int, most: int) -> list[int]:
    """A fixed sample of indexes. Even spacing could hit the same blank corner of every image."""
    return sorted(random.Random(0).sample(range(size), min(size, most)))


def sample(tensor: torch.Tensor, most: int = 1024) -> list[Any]:
    """Its shape, and a fixed sample of its values if this process has them."""
    if torch.nn.parameter.is_lazy(tensor):
        return []
    if _is_elsewhere(tensor) or tensor.layout != torch.strided:
        return [list(tensor.shape)]
    chosen = torch.tensor(picks(tensor.numel(), most), dtype=torch.long)
    return [list(tensor.shape), repr(tensor.detach().reshape(-1)[chosen].tolist())]


def tensor_digest(tensor: torch.Tensor, place: str) -> str:
    if torch.nn.parameter.is_lazy(tensor):
        return "uninitialized"
    if _is_elsewhere(tensor):
        raise ConfigError(
            f"{place} is sharded or not loaded, so the initial weights cannot be read; "
            "name them with base_model="
        )
    data = tensor.detach().to_dense().cpu().contiguous().reshape(-1).view(torch.uint8)
    content = hashlib.sha256(data.numpy()).hexdigest()
    return digest([str(tensor.dtype), list(tensor.shape), content])


def values_digest(model: torch.nn.Module) -> str:
    """Covers its parameters, its buffers, and the tensors that are plain attributes of a layer."""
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
