"""The processes of a distributed training. Only rank 0 talks to the service.

Every rank must make the same calls to `share`, in the same order, because each is a broadcast.
Rank 0 broadcasts even when it fails. Otherwise the other ranks would wait for it for ever.
"""

import os
import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar, cast

from .errors import ConfigError, Error

T = TypeVar("T")


@dataclass(frozen=True)
class Ranks:
    """`broadcast` is called on every rank, and returns what rank 0 passed to it."""

    rank: int = 0
    size: int = 1
    broadcast: Callable[[Any], Any] = lambda value: value

    @staticmethod
    def current() -> "Ranks":
        """The default process group of torch.distributed, or else this process alone."""
        distributed: Any = sys.modules.get("torch.distributed")
        if not (distributed and distributed.is_available() and distributed.is_initialized()):
            if os.environ.get("WORLD_SIZE", "1") != "1":
                raise ConfigError(
                    "WORLD_SIZE says that this process is one of several; call "
                    "torch.distributed.init_process_group first, or pass ranks="
                )
            return Ranks()

        def broadcast(value: Any) -> Any:
            box = [value]
            distributed.broadcast_object_list(box, src=0)
            return box[0]

        return Ranks(distributed.get_rank(), distributed.get_world_size(), broadcast)

    def share(self, work: Callable[[], T]) -> T:
        """Does `work` on rank 0, and gives every rank its result or its error."""
        if self.rank != 0:
            received, failure = self.broadcast(None)
            if failure:
                raise failure
            return cast(T, received)
        try:
            result = work()
        except Exception as error:
            shared = error if isinstance(error, Error) else Error(f"rank 0 failed: {error!r}")
            self.broadcast((None, shared))
            raise
        self.broadcast((result, None))
        return result
