"""The entries of a running attempt that the service has not had yet."""

import logging
import threading
import time
from collections.abc import Callable

from .client import Client
from .errors import Error
from .inputs.watcher import watcher
from .journal import Entry, Journal, Receipt, is_outage
from .replies import Object

log = logging.getLogger("expid")

_LONGEST_PAUSE = 5.0
_PATIENCE = 30.0  # of the thread, for which nobody waits


class Backlog:
    """Sends them from a thread, in order. They are in memory too, in case the disk is full."""

    def __init__(self, client: Client, journal: Journal, on_receipt: Callable[[Receipt], None]):
        self.journal = journal
        self._client = client
        self._on_receipt = on_receipt
        self._lock = threading.Lock()
        self._entries: list[Entry] = []
        self._drafts: dict[str, Object] = {}
        self._sent: set[str] = set()
        self._is_sending = False

    def __bool__(self) -> bool:
        return bool(self._entries)

    def add(self, entry: Entry, draft: Object | None = None) -> None:
        """A record's `draft` gets its real ID once it is sent."""
        with self._lock, watcher.paused():
            try:
                self.journal.append(entry)
            except OSError as error:
                log.warning("expid: %s cannot be written: %s", self.journal.path, error.strerror)
            self._entries.append(entry)
            if draft:
                self._drafts[entry["id"]] = draft
            if not self._is_sending:
                self._is_sending = True
                threading.Thread(target=self._keep_sending, name="expid", daemon=True).start()

    def send(self, seconds: float) -> None:
        """Raises unless all are sent. Another thread may be sending the same ones."""
        while entries := self._entries[:]:
            receipt = self.journal.send(self._client, entries, seconds)
            self._on_receipt(receipt)
            with self._lock, watcher.paused():
                self._note(receipt)

    def _note(self, receipt: Receipt) -> None:
        for outcome in receipt["entries"]:
            self._sent.add(outcome["id"])
            draft = self._drafts.pop(outcome["id"], {})
            if outcome["result"]:
                draft["id"] = outcome["result"]
        self._entries = [entry for entry in self._entries if entry["id"] not in self._sent]
        if not self._entries:
            try:
                self.journal.delete_if_sent(self._sent)
            except OSError as error:
                log.debug("expid: the journal stays, and is harmless: %s", error)

    def _keep_sending(self) -> None:
        pause = 0.1
        while True:
            time.sleep(pause)
            pause = min(2 * pause, _LONGEST_PAUSE)
            try:
                self.send(_PATIENCE)
            except Error as error:
                if not is_outage(error):
                    log.warning("expid: %s is refused: %s", self.journal.path, error)
                    return
            with self._lock:
                if not self._entries:
                    self._is_sending = False
                    return
