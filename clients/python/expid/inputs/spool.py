"""Carries events from workers and other ranks to the process that records, through a file."""

import json
import os
from pathlib import Path

from ..digests import replace_file
from .events import Event


def _lines(events: list[Event]) -> bytes:
    return "".join(json.dumps(event) + "\n" for event in events).encode()


def send(path: str, events: list[Event]) -> None:
    """One write to a file in append mode is never mixed with another process's."""
    try:
        file = os.open(path, os.O_WRONLY | os.O_APPEND)
    except FileNotFoundError:
        return  # nobody is listening any more
    try:
        os.write(file, _lines(events))
    finally:
        os.close(file)


def create(path: str, events: list[Event]) -> bool:
    """Makes a spool for another to find. If it cannot, the reader takes the events as lost."""
    try:
        replace_file(Path(path), _lines(events))
    except OSError:
        return False
    return True


class Spool:
    """The receiving end."""

    def __init__(self, path: str) -> None:
        self.path = path
        self._offset = 0

    def receive(self) -> list[Event] | None:
        """The events that have come since the last call, or None if some may have been lost."""
        try:
            with open(self.path, "rb") as file:
                file.seek(self._offset)
                lines = file.read().split(b"\n")[:-1]
            events = [Event(*json.loads(line)) for line in lines]
        except (OSError, ValueError):
            return None
        self._offset += sum(len(line) + 1 for line in lines)
        return [it._replace(line=(it.line[0], it.line[1])) if it.line else it for it in events]
