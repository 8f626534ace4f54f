"""The journal: what an attempt could not tell the service, kept on disk until it can.

An entry is on the disk before the training goes on, and a file is deleted only if nothing was added
since it was read for sending. Otherwise a crash, or a second sender, would lose a checkpoint.

The command line reads and writes the same files. docs/reference/formats.md has their format.
"""

import contextlib
import errno
import fcntl
import json
import logging
import os
import re
import secrets
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO, Literal, NotRequired, TypedDict

from .client import Client
from .errors import Error, Refused
from .replies import Object

log = logging.getLogger("expid")

_NAME = re.compile(r"([0-9a-f]{64})-([0-9a-f]{64})\.jsonl")
_MOST_ENTRIES = 100  # in one call
_MOST_BYTES = 4 << 20


class Entry(TypedDict):
    id: str
    type: Literal["record", "fallback", "correction", "end", "launch", "synced"]
    body: Object
    of: NotRequired[str]


class Outcome(TypedDict):
    id: str
    result: str | None
    refusal: str | None


class Receipt(TypedDict):
    attempt: str
    separate: bool
    invalidation: str | None
    entries: list[Outcome]


def new_id() -> str:
    return secrets.token_hex(32)


def journal_directory() -> Path:
    if given := os.environ.get("EXPID_JOURNAL_DIR"):
        return Path(given).absolute()
    state = os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state")
    return Path(state, "expid", "journal").absolute()


def is_outage(error: Error) -> bool:
    """Whether the same call may yet succeed. A token that has expired can be replaced."""
    if not isinstance(error, Refused):
        return True
    return error.request_id is None or error.status in (401, 429) or error.status >= 500


def _private(path: str, flags: int) -> int:
    return os.open(path, flags | os.O_NOFOLLOW, 0o600)


def _make_private_directory(path: Path) -> None:
    """Unlike `mkdir(parents=True)`, this gives that mode to the parents that it makes too."""
    if not path.parent.exists():
        _make_private_directory(path.parent)
    path.mkdir(mode=0o700, exist_ok=True)


class Journal:
    """The file of one attempt."""

    def __init__(self, directory: Path, node: str, claim: str) -> None:
        self.node, self.claim = node, claim
        self.path = directory / f"{node}-{claim}.jsonl"

    @staticmethod
    def all_in(directory: Path, node: str = "") -> list["Journal"]:
        try:
            names = [_NAME.fullmatch(it) for it in os.listdir(directory) if it.startswith(node)]
        except OSError:
            return []
        return [Journal(directory, name[1], name[2]) for name in names if name]

    @contextlib.contextmanager
    def _locked(self) -> Iterator[BinaryIO]:
        while True:
            with open(self.path, "ab+", opener=_private) as file:
                with contextlib.suppress(OSError):  # Some cluster file systems have no locks.
                    fcntl.flock(file, fcntl.LOCK_EX)
                if os.fstat(file.fileno()).st_nlink:  # or else a sender has just deleted it
                    yield file
                    return

    def append(self, entry: Entry) -> None:
        _make_private_directory(self.path.parent)
        with self._locked() as file:
            # A launch has the config, and so any secret that only the service's rules would know.
            # Some mounts give every file one mode, whatever is asked for.
            if entry["type"] == "launch" and os.fstat(file.fileno()).st_mode & 0o077:
                raise PermissionError(errno.EACCES, "other users could read it there")
            size = file.seek(0, os.SEEK_END)
            is_torn = size > 0 and os.pread(file.fileno(), 1, size - 1) != b"\n"
            file.write(b"\n" * is_torn + json.dumps(entry, separators=(",", ":")).encode() + b"\n")
            file.flush()
            os.fsync(file.fileno())
        if size == 0:
            directory = os.open(self.path.parent, os.O_RDONLY)
            try:
                os.fsync(directory)
            finally:
                os.close(directory)

    def read(self) -> list[Entry]:
        """The entries, without any line that is torn. A file that has gone has none."""
        try:
            lines = self.path.read_bytes().split(b"\n")
        except FileNotFoundError:
            return []
        return [entry for line in lines if (entry := _parse(line))]

    def delete_if_sent(self, sent: set[str]) -> None:
        with self._locked():
            if all(entry["id"] in sent for entry in self.read()):
                self.path.unlink(missing_ok=True)

    def send(self, client: Client, entries: list[Entry], seconds: float) -> Receipt:
        """Makes one call, with as many of the first entries as fit."""
        batch: list[Entry] = []
        size = 0
        for entry in entries[:_MOST_ENTRIES]:
            size += len(json.dumps(entry))
            if batch and size > _MOST_BYTES:
                break
            batch.append(entry)
        receipt: Receipt = client.send_journal(self.node, self.claim, batch, seconds)
        for outcome in receipt["entries"]:
            if outcome["refusal"]:
                log.warning("expid: an entry of the journal is refused: %s", outcome["refusal"])
        return receipt


def _parse(line: bytes) -> Entry | None:
    try:
        entry: Entry = json.loads(line)
        is_whole = re.fullmatch("[0-9a-f]{64}", entry["id"]) and isinstance(entry["body"], dict)
        return entry if is_whole and isinstance(entry["type"], str) else None
    except (ValueError, LookupError, TypeError, RecursionError):
        return None


def send_leftovers(client: Client) -> None:
    """Sends what earlier attempts have left, so that this launch can resume from it.

    Whatever fails stays for `expid sync`, which says why.
    """
    for journal in Journal.all_in(journal_directory()):
        try:
            entries = journal.read()
            sent = {entry["id"] for entry in entries}
            while entries:
                del entries[: len(journal.send(client, entries, 30)["entries"])]
            journal.delete_if_sent(sent)
        except (Error, OSError) as error:
            if isinstance(error, Error) and is_outage(error):
                return
