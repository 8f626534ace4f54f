"""Holding a claim."""

import contextlib
import logging
import os
import secrets
import socket
import threading
from collections.abc import Iterator

from .client import Client
from .errors import ClaimLost, Conflict, Error, NotFound
from .replies import Claim, Outcome

log = logging.getLogger("expid")

_LONGEST_INTERVAL = 20.0


def default_holder() -> str:
    """EXPID_HOLDER, or the Slurm job and array task, or else a name that is new at each call."""
    variable = os.environ.get
    cluster = variable("SLURM_CLUSTER_NAME") or "slurm"
    if holder := variable("EXPID_HOLDER"):
        return holder
    if (array := variable("SLURM_ARRAY_JOB_ID")) and (task := variable("SLURM_ARRAY_TASK_ID")):
        return f"{cluster}:{array}_{task}"
    if job := variable("SLURM_JOB_ID"):
        return f"{cluster}:{job}"
    # Containers may share both a host name and a process ID.
    return f"{socket.gethostname()}:{os.getpid()}:{secrets.token_hex(4)}"


class Lease:
    """Keeps a claim alive from a thread, until it is ended or lost."""

    def __init__(self, client: Client, claim: Claim) -> None:
        self.id = claim["id"]
        self.lost: str | None = None  # why, once it is
        self._client = client
        self._process = os.getpid()
        self._ended = threading.Event()
        interval = min(claim["ttl"] / 3, _LONGEST_INTERVAL)
        threading.Thread(target=self._beat, args=[interval], name="expid", daemon=True).start()

    def _beat(self, interval: float) -> None:
        is_failing = False
        while not self._ended.wait(interval):
            try:
                self._client.heartbeat(self.id, timeout=interval)
                is_failing = False
            except (Conflict, NotFound) as error:
                if not self._ended.is_set():
                    self.lost = error.detail
                    log.warning("expid: the claim is lost: %s", error)
                return
            except Error as error:
                # Training goes on: a late heartbeat revives a claim that nobody has taken over.
                if not is_failing:
                    log.warning("expid: a heartbeat failed, and will be tried again: %s", error)
                is_failing = True

    @property
    def is_open(self) -> bool:
        """Whether this process has yet to end it. A forked child never does."""
        return self._process == os.getpid() and not self._ended.is_set()

    def check(self) -> None:
        """Raises ClaimLost if the last heartbeat said so. It makes no call."""
        if self.lost:
            raise ClaimLost(self.lost)

    @contextlib.contextmanager
    def writing(self) -> Iterator[None]:
        """Around a call that carries the claim, for which a conflict means that it is lost."""
        self.check()
        try:
            yield
        except Conflict as error:
            self.lost = error.detail
            raise ClaimLost(error.detail) from None

    def end(self, outcome: Outcome | None = None, detail: str | None = None) -> None:
        """Ends the attempt. Without an outcome, the service tells it from what was recorded.

        Only the first call, in the claiming process, counts.
        """
        if not self.is_open:
            return
        self._ended.set()
        if outcome != "failed":
            with self.writing():
                self._client.end(self.id, outcome, detail)
        elif not self.lost:
            # The failure itself is what the caller must see, and the claim will expire anyway.
            try:
                self._client.end(self.id, outcome, detail, timeout=10)
            except Error as error:
                log.warning("expid: the failure was not recorded: %s", error)
