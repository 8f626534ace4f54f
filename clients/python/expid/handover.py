"""Lets a launch use the walk that `content_id` has just made.

A training that reads its corpus has that directory among its inputs, so a launch would walk it a
second time. The first walk may stand in only if the program cannot have changed anything since.
That is proved from the caller's bytecode: from one call into expid to the next, it did nothing but
load and store values. An edit by another process at that moment is no different from one just
after a second walk.
"""

import dis
import threading
import time
from types import CodeType, FrameType
from typing import NamedTuple

_LONGEST_DELAY = 1.0  # seconds, in case the service is slow to answer
_HARMLESS = {
    *("LOAD_CONST", "LOAD_SMALL_INT", "LOAD_NAME", "LOAD_GLOBAL", "LOAD_DEREF", "PUSH_NULL"),
    *("LOAD_FAST", "LOAD_FAST_CHECK", "LOAD_FAST_BORROW", "LOAD_FAST_LOAD_FAST"),
    *("LOAD_FAST_BORROW_LOAD_FAST_BORROW", "STORE_FAST_LOAD_FAST"),
    *("STORE_NAME", "STORE_GLOBAL", "STORE_FAST", "STORE_DEREF"),
    *("BUILD_LIST", "BUILD_TUPLE", "BUILD_MAP", "BUILD_CONST_KEY_MAP"),
    *("KW_NAMES", "PRECALL", "EXTENDED_ARG", "NOP", "COPY", "SWAP", "LOAD_SPECIAL"),
}


class Handover(NamedTuple):
    root: str  # with links resolved
    state: bytes  # of the walk
    time: float
    code: CodeType  # that last called expid, and where
    offset: int

    def passed_to(self, caller: FrameType) -> "Handover | None":
        """None unless `caller` has come straight from there to the call that it now makes."""
        if caller.f_code is not self.code:
            return None
        steps = dis.get_instructions(self.code)
        since = [it for it in steps if self.offset < it.offset <= caller.f_lasti]
        if not since or not all(map(_is_harmless, since[:-1])):
            return None
        return self._replace(offset=caller.f_lasti)

    def state_of(self, root: str) -> bytes | None:
        is_fresh = time.monotonic() - self.time < _LONGEST_DELAY
        return self.state if is_fresh and root == self.root else None


def _is_harmless(step: dis.Instruction) -> bool:
    """Any other attribute may be a property, which runs code."""
    is_ours = step.opname in ("LOAD_ATTR", "LOAD_METHOD") and step.argval == "launch"
    return is_ours or step.opname in _HARMLESS


class _Thread(threading.local):
    offered: Handover | None = None


_thread = _Thread()


def offer(root: str, state: bytes, caller: FrameType) -> None:
    _thread.offered = Handover(root, state, time.monotonic(), caller.f_code, caller.f_lasti)


def take(caller: FrameType) -> Handover | None:
    offered, _thread.offered = _thread.offered, None
    return offered and offered.passed_to(caller)
