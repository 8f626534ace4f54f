"""The rule for submitit's executors and jobs.

An executor does nothing with a function's arguments but call it with them, in another process.
There they count by their values, as do those of any function that a package calls. So a config may
pass through it without that being a use of the budget.
"""

from __future__ import annotations

from .graph import Node
from .optuna import answer, tell
from .program import Call, Loop, Site
from .things import Key, Thing


class Executor(Thing):
    """Any executor, job or list of jobs."""

    def attribute(self, key: Key | None, out: Node, site: Site) -> None:
        out.add(answer(site, key))

    def method(self, name: str, receiver: Node, call: Call) -> None:
        tell(call)
        call.result.add(self if name in ("submit", "map_array") else answer(call.site, name))

    def iterate(self, out: Node, site: Site, loop: Loop | None) -> None:
        out.add(self)


def make(call: Call) -> None:
    tell(call)
    program = call.site.program
    call.result.add(program.once(lambda: Executor(program), Executor))
