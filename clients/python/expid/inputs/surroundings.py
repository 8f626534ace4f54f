"""The inputs that stand for what a program asks of its machine, its repository and the calendar."""

import re
import time
from collections.abc import Callable, Collection, Iterable

from ..source.summary import Summary
from .events import CHANGED
from .machine import has_opened_driver, names_of_owners
from .modules import Code
from .names import Project, split

# A program may change these after it has asked, so they are noted at the launch.
_CHANGEABLE = ("settings", "gpus", "cpus", "nproc", "directory", "branch")


def _words_in(texts: Iterable[str]) -> str:
    return " {} ".format(re.sub(r"[\W_]+", " ", " ".join(texts)))


class Surroundings:
    def __init__(self, code: Code, project: Project) -> None:
        self._code, self._project = code, project
        self.date = time.strftime("%F")
        self._digests = {"date:": self.date}
        self._inputs(f"machine:{part}" for part in _CHANGEABLE)
        self._inputs(name for it in code.running.summaries.values() for name in it.optional)
        self._inputs(code.asked - {"machine:commit"})

    def _inputs(self, names: Iterable[str]) -> dict[str, str]:
        wanted = set(names)
        for name in wanted - self._digests.keys():
            self._digests[name] = self._project.digest(name) or CHANGED
        return {name: self._digests[name] for name in wanted}

    def note_commit(self) -> None:
        """That takes a run of git, which a launch that is done can do without."""
        self._inputs(["machine:commit"])

    def inputs(
        self, summaries: Collection[Summary], texts: Callable[[], list[str]]
    ) -> dict[str, str]:
        """`texts` gives the program's strings."""
        names = {"machine:settings", *self._code.asked}
        for summary in summaries:
            names.update(summary.optional, (f"machine:{part}" for part in summary.machine))
        if self._code.idle_looks is None and {"git", "HEAD"} <= set(" ".join(texts()).split()):
            names.add("machine:commit")
        return self._inputs(names | ({"machine:gpus"} if has_opened_driver() else set()))

    def in_paths(
        self, inputs: Iterable[str], summaries: Collection[Summary], texts: list[str]
    ) -> dict[str, str]:
        """Another user or host would be led to another file, and leave this one as it is."""
        if not (asked := {part for summary in summaries for part in summary.owners}):
            return {}
        parts = (split(name) for name in inputs if name not in texts)
        paths = _words_in(path for kind, path in parts if kind[:1] in ("", "$"))
        spelled, owners = _words_in(it for it in texts if "/" in it), names_of_owners()
        return self._inputs(
            f"machine:{part}"
            for part in asked
            for name in owners[part]
            if _words_in([name]) in paths and _words_in([name]) not in spelled
        )
