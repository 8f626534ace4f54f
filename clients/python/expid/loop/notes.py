"""Notices a loop that looks at what an earlier turn left in the attempt's own directory.

Those files are no inputs, and a resumed attempt has a new directory. So a loop that reads its log,
lists its snapshots or asks for a marker there would train otherwise after a resume.
"""

import os

from ..inputs.watcher import watcher

_WRITES = ("write", "append", "update")


class Notes:
    def __init__(self) -> None:
        self.left: set[str] = set()  # the files that were written before the latest checkpoint
        self.read_at: str | None = None  # the first line that looked at one of them
        watcher.own_uses = {}

    def catch_up(self) -> None:
        """Call it at each checkpoint."""
        uses, watcher.own_uses = dict(watcher.own_uses or {}), {}
        written = {name for kind, name in uses if kind in _WRITES}
        replaced = set()
        for (kind, name), caller in uses.items():
            if kind == "write":
                replaced.add(name)
            if kind == "list":
                is_needed = any(it.startswith(name) for it in self.left)
            elif kind == "probe":  # A program asks before it writes, as for a table's header.
                is_needed = name in self.left and name not in written
            else:
                is_needed = kind == "read" and name in self.left and name not in replaced
            if is_needed and caller and caller.line and not self.read_at:
                self.read_at = f"{os.path.basename(caller.line[0])}:{caller.line[1]}"
        self.left |= written
