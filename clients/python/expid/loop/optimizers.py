"""Has PyTorch's optimizers load their state as it was saved.

Left alone, they convert each tensor of it to the type of its weight. That rounds the float32 copy
of a bfloat16 weight and turns counts into fractions, and a resumed run then trains otherwise.
"""

import contextlib
import sys
from collections.abc import Iterable, Iterator
from typing import Any

from .survey import is_tensor


def _as_saved(loaded: Any, saved: Any) -> Any:
    if is_tensor(loaded) and is_tensor(saved):
        return loaded if loaded.dtype == saved.dtype else saved.to(loaded.device)
    if isinstance(loaded, dict) and isinstance(saved, dict):
        loaded.update({key: _as_saved(loaded[key], saved[key]) for key in saved if key in loaded})
    elif type(loaded) in (list, tuple) and type(saved) is type(loaded):
        return type(loaded)(map(_as_saved, loaded, saved))
    return saved if isinstance(saved, str) else loaded  # It takes a text for a sequence.


def _hook(optimizer: Any, hooks: contextlib.ExitStack) -> None:
    given: dict[str, Any] = {}

    def repair(_: object) -> None:
        for group, saved in zip(optimizer.param_groups, given["param_groups"], strict=False):
            for weight, index in zip(group["params"], saved["params"], strict=False):
                _as_saved(optimizer.state.get(weight), given["state"].get(index))

    hooks.enter_context(optimizer.register_load_state_dict_pre_hook(lambda _, it: given.update(it)))
    hooks.enter_context(optimizer.register_load_state_dict_post_hook(repair, prepend=True))


@contextlib.contextmanager
def keeping_types(things: Iterable[Any]) -> Iterator[None]:
    """Holds for the optimizers among `things`, whoever loads them inside the block."""
    kind = getattr(sys.modules.get("torch.optim"), "Optimizer", ())
    with contextlib.ExitStack() as hooks:
        for thing in things:
            # A wrapper may be of that class too, but has no hooks of its own.
            if isinstance(thing, kind) and "_optimizer_load_state_dict_pre_hooks" in vars(thing):
                _hook(thing, hooks)
        yield
