"""The client of expid, which tells a launcher whether to start, resume, wait or do nothing.

`launch` wraps a training loop, `stage` a preprocessing job, and `Client` is the whole HTTP API.
`expid.transformers` and `expid.lightning` plug into those trainers.
"""

from .claims import Lease, default_holder
from .client import Client
from .configs import plain
from .content import code_id, content_id
from .errors import Busy, ClaimLost, ConfigError, Conflict, Error, NotFound, Refused, Unavailable
from .launcher import Run, Stage, launch, stage
from .ranks import Ranks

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
    "Unavailable",
    "code_id",
    "content_id",
    "default_holder",
    "launch",
    "plain",
    "stage",
]
