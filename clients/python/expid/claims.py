"""Holding a claim, and writing under it.

No write here may stall or fail a training because the service is away. Each gets one short try, and
then goes into the journal. Once anything is in there, later writes follow it without a try, since
the service must see them in order.
"""

import contextlib
import logging
import os
import secrets
import socket
import threading
from typing import Any

from .backlog import Backlog
from .calls import given, path_of
from .client import Client
from .errors import ClaimLost, ConfigError, Conflict, Error, NotFound
from .journal import Entry, Journal, Receipt, is_outage, journal_directory, new_id
from .masking import has_credential, masked_record
from .replies import Claim, Object, Outcome

log = logging.getLogger("expid")

_LONGEST_INTERVAL = 20.0
_PATIENCE = 3.0  # seconds for which a frozen service may hold up a write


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
        self._node = claim["node"]
        self._process = os.getpid()
        self._ended = threading.Event()
        self._invalidation: str | None = None  # of what was sent from the journal
        self._is_separate = False
        journal = Journal(journal_directory(), self._node, self.id)
        self._backlog = Backlog(client, journal, self._take_receipt)
        self._start_beating(min(claim["ttl"] / 3, _LONGEST_INTERVAL))

    def _start_beating(self, interval: float) -> None:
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

    @property
    def is_behind(self) -> bool:
        """Whether writes are going into the journal, so that the service is not worth a call."""
        return bool(self._backlog)

    def _take_receipt(self, receipt: Receipt) -> None:
        self._invalidation = receipt["invalidation"]
        if receipt["separate"] and not self._is_separate:
            self._is_separate = True
            self.lost = self.lost or "the claim was lost while the service was away"
            log.warning(
                "expid: the claim was lost, so the journal is stored as the separate attempt %.12s",
                receipt["attempt"],
            )

    def _try(self, method: str, path: str, body: Object) -> Object | None:
        """The reply, or None if the write must go into the journal."""
        if self.is_behind:
            return None
        try:
            reply: Object = self._client.call_once(method, path, body, _PATIENCE)
        except Error as error:
            if is_outage(error):
                where = self._backlog.journal.path
                log.warning(
                    "expid: %s; training goes on, and keeps its records in %s", error, where
                )
                return None
            if isinstance(error, Conflict):
                self.lost = error.detail
                raise ClaimLost(error.detail) from None
            raise
        return reply

    def _keep(self, entry: Entry, draft: Object | None = None) -> None:
        self._backlog.add(entry, draft)

    def record(self, pattern: str, draft: Object, body: Object) -> Any:
        """Gives the result. While that is only in the journal, `draft` stands in for it."""
        self.check()
        if reply := self._try("POST", path_of(pattern, self._node), body | {"claim": self.id}):
            return reply
        if "://" in body["uri"] and has_credential(body["uri"]):
            raise ConfigError("/uri: must not carry a credential")
        body, draft["id"] = masked_record(body) | {"uri": body["uri"]}, new_id()
        self._keep({"id": draft["id"], "type": "record", "body": body}, draft)
        return draft

    def correct(self, checkpoint: str, **changes: Any) -> None:
        self.check()
        path = path_of("/v1/checkpoints/{}", checkpoint)
        try:
            if not self._try("PATCH", path, changes | {"claim": self.id}):
                self._keep(
                    {"id": new_id(), "type": "correction", "of": checkpoint, "body": changes}
                )
        except NotFound:
            log.debug("expid: there is nothing to correct, as the journal's record was refused")

    def end(self, outcome: Outcome | None = None, detail: str | None = None) -> None:
        """Ends the attempt. Without an outcome, the service tells it from what was recorded.

        Only the first call, in the claiming process, counts.
        """
        if not self.is_open:
            return
        self._ended.set()
        try:
            self._end(given({"outcome": outcome, "detail": detail}))
        except Error as error:
            if outcome != "failed":
                raise
            # The failure itself is what the caller must see, and the claim will expire anyway.
            if not isinstance(error, ClaimLost):
                log.warning("expid: the failure was not recorded: %s", error)

    def _end(self, body: Object) -> None:
        was_behind = self.is_behind
        if not (was_behind or self._is_separate):
            self.check()
            if self._try("POST", path_of("/v1/claims/{}/end", self.id), body):
                return
        self._keep({"id": new_id(), "type": "end", "body": masked_record(body)})
        if was_behind or self._is_separate:
            with contextlib.suppress(Error):
                self._backlog.send(_PATIENCE)
        if self._backlog:
            log.warning("expid: the journal is not sent; `expid sync` or the next launch sends it")
        if self._invalidation:
            raise ClaimLost(f"the attempt's records are invalid: {self._invalidation}")
