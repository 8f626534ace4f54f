"""The results of other launches that a program goes on from, without naming them as parents.

Such a result never changes: a newer one lies in another directory. So its content proves nothing,
and the next launch must show that it would be led to the same one.
"""

import os
from collections.abc import Collection, Iterable, Iterator, Mapping

from ..locations import attempt_directory_of
from ..storage import is_in_store
from .events import CHANGED, Event
from .history import History, lies_in
from .names import relative_name, split

_GIVEN = "given"


class Earlier:
    """What the launches of this process were offered or have recorded."""

    def __init__(self) -> None:
        self.of_stages: set[str | None] = set()  # the attempts' directories
        self.of_models: set[str | None] = set()
        # The files behind each offered model, which may be in memory now. By the project's root.
        self.inputs: dict[str, dict[str, str]] = {}

    def add_model(self, uri: str, root: str, inputs: Mapping[str, str]) -> None:
        self.of_models.add(attempt_directory_of(uri))
        files = (it for it in inputs if is_in_store(it) or split(it)[0][:1] in ("", "$"))
        self.inputs.setdefault(root, {}).update((name, inputs[name]) for name in files)


earlier = Earlier()


class Taken:
    """The same, as one launch finds it."""

    def __init__(self, root: str, history: History, period: int) -> None:
        self._root, self._history, self._period = root, history, period
        self._inherited = dict(earlier.inputs.get(root, {}))
        self._given = {*earlier.of_stages, *map(attempt_directory_of, history.looks)}
        self.has_parents = False  # If so, the service may be asked where those lie.
        self.resumed: Iterator[str] = iter(())  # where each checkpoint behind this attempt lies
        self._own: set[str | None] = set()

    def _is_own(self, directory: str) -> bool:
        """A resumed training may go back to its earlier attempts, as for its best weights."""
        while directory not in self._own and (uri := next(self.resumed, None)):
            self._own.add(attempt_directory_of(uri))
        return directory in self._own

    def digest(self, directory: str) -> str:
        return _GIVEN if directory in self._given else "another"

    def inputs(self, events: Iterable[Event], named: Collection[str]) -> dict[str, str]:
        """`named` are the paths that the program spells out."""
        reads = (it for it in events if it.kind != "list" and it.period == self._period)
        directories = {attempt_directory_of(it.path) for it in reads}
        directories -= {*earlier.of_models, *map(attempt_directory_of, named)}
        inputs = dict(self._inherited)
        for directory in filter(None, directories):
            name = f"given:{relative_name(directory, self._root)}"
            is_listed = lies_in(os.path.dirname(directory), self._history.listings.keys())
            if directory in self._given:
                inputs[name] = _GIVEN
            elif not (is_listed or self.has_parents or self._is_own(directory)):
                inputs[name] = CHANGED
        return inputs
