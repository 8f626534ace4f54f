"""The client of expid, which tells a launcher whether to start, resume, wait or do nothing.

`launch` wraps a training loop, `stage` a preprocessing job, and `Client` is the whole HTTP API.
`expid.transformers` and `expid.lightning` plug into those trainers, and `expid.hydra` and
`expid.optuna` into those tools.

Import this package before the program reads anything, since it watches reads from then on.
"""

from .claims import Lease, default_holder
from .client import Client
from .configs import plain
from .content import content_id
from .errors import (
    Busy,
    ClaimLost,
    ConfigError,
    Conflict,
    Error,
    NotFound,
    Refused,
    StorageError,
    Unavailable,
)
from .inputs.modules import code_id
from .inputs.watcher import watcher as _watcher
from .launcher import Run, launch
from .ranks import Ranks
from .stages import Stage, stage

_watcher.start()

__all__ = [
    "Busy",
    "ClaimLost",
    "Client",
    "ConfigError",
    "Conflict",
    "Error",
    "Lease",
    "NotFound",
    "Ranks",
    "Refused",
    "Run",
    "Stage",
    "StorageError",
    "Unavailable",
    "code_id",
    "content_id",
    "default_holder",
    "launch",
    "plain",
    "stage",
]
