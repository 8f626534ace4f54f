"""The batches of `run.steps(loader)`: pass after pass, from wherever a checkpoint left off.

An iterator cannot be saved. So a checkpoint keeps the generators as they were when the pass began,
and how many batches it has given. A resume begins that pass again, and skips as many.
"""

import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

from ..errors import ConfigError

_END = object()


def is_loader(value: object) -> bool:
    return isinstance(value, getattr(sys.modules.get("torch.utils.data"), "DataLoader", ()))


def _is_order_fixed_at_the_start(loader: Any) -> bool:
    """Otherwise it may draw as it goes, between the training's draws, which a skip leaves out."""
    if not is_loader(loader):
        return isinstance(loader, Sequence)
    parts = (loader.sampler, loader.batch_sampler)
    return not isinstance(loader.dataset, sys.modules["torch.utils.data"].IterableDataset) and all(
        type(part).__module__.startswith(("torch.", "builtins")) for part in parts
    )


class Batches:
    def __init__(self, loader: Iterable[Any]) -> None:
        if isinstance(loader, Iterator):
            raise ConfigError("run.steps needs a loader or a list, which it can go through again")
        self.loader = loader
        self._passes = 0
        self._given = 0
        self._at_start: dict[str, Any] = {}
        self._rest: Iterator[Any] = iter(())

    def _begin_pass(self) -> None:
        if set_epoch := getattr(getattr(self.loader, "sampler", None), "set_epoch", None):
            set_epoch(self._passes - 1)
        self._rest = iter(self.loader)

    def next(self, take_draws: Callable[[], dict[str, Any]]) -> Any:
        if (batch := next(self._rest, _END)) is _END:
            self._passes, self._given, self._at_start = self._passes + 1, 0, take_draws()
            self._begin_pass()
            if (batch := next(self._rest, _END)) is _END:
                raise ConfigError("the loader that was given to run.steps has no batches")
        self._given += 1
        return batch

    @property
    def obstacle(self) -> str | None:
        """Why a pass cannot be resumed in its middle."""
        if _is_order_fixed_at_the_start(self.loader):
            return None
        return "its loader is a stream, or has a sampler that is not one of PyTorch's"

    def take(self) -> dict[str, Any]:
        return {"passes": self._passes, "given": self._given, "at_start": self._at_start}

    def put_back(self, taken: Mapping[str, Any], put_back_draws: Callable[[Any], None]) -> None:
        self._passes, self._given = taken["passes"], taken["given"]
        self._at_start = taken["at_start"]
        put_back_draws(self._at_start)
        self._begin_pass()
        for _ in range(self._given):
            next(self._rest)
