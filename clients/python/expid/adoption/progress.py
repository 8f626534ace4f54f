"""What the command prints while it works."""

import sys
import time
from typing import Self


def printable(text: str) -> str:
    """Names come from other people's files, and must not steer the terminal."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def note(text: str) -> None:
    print(f"expid: {printable(text)}", file=sys.stderr)


class Progress:
    """A count on standard error: one line that is rewritten on a terminal, or else a few lines."""

    def __init__(self, what: str, total: int | None = None) -> None:
        self._what, self._of = what, "" if total is None else f" of {total}"
        self._count = 0
        self._is_terminal = sys.stderr.isatty()
        self._shown_at = time.monotonic()

    def advance(self) -> None:
        self._count += 1
        if time.monotonic() - self._shown_at >= (0.1 if self._is_terminal else 2):
            self._shown_at = time.monotonic()
            line = f"expid: {self._what}: {self._count}{self._of}"
            print(line, end="\r" if self._is_terminal else "\n", file=sys.stderr, flush=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        if self._is_terminal:
            print("\x1b[K", end="", file=sys.stderr, flush=True)
