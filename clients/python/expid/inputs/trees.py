"""Makes one input of a directory from which many files are read."""

import itertools
import os
from collections import Counter
from collections.abc import Collection, Iterator, Sequence

from ..source.project import ancestors
from ..source.uncounted import FILES
from .events import CHANGED, DIRECTORY, MANY, Event, digest_if_small, state_of
from .places import shared_places


def files_below(directory: str) -> Iterator[str]:
    for parent, _, names in os.walk(directory):
        yield from (os.path.join(parent, name) for name in names if not FILES.match(name))


def _changed_since(path: str, time: int) -> bool:
    try:
        return os.stat(path).st_ctime_ns > time
    except OSError:
        return True


def as_it_was(path: str, time: int) -> Event:
    """A look at a file that may have been read unseen at any moment since `time`."""
    state = state_of(path)
    is_stale = state != DIRECTORY and _changed_since(path, time)
    digest = CHANGED if is_stale else digest_if_small(path, state)
    return Event("probe", path, state, digest, time=time)


def is_unchanged(tree: Event) -> bool:
    """Whether the files in a directory are as they were when the first of them was read."""
    return not any(_changed_since(file, tree.time) for file in files_below(tree.path))


def _one_by_one(crowded: Event) -> Iterator[Event]:
    """For a directory that holds more than data, such as the project's root."""
    names = os.listdir(crowded.path)
    yield Event("list", crowded.path, DIRECTORY, names=names)
    for path in (os.path.join(crowded.path, name) for name in names):
        if os.path.isfile(path) and not FILES.match(os.path.basename(path)):
            yield as_it_was(path, crowded.time)


class Trees:
    def __init__(self, root: str) -> None:
        self.found: dict[str, Event] = {}
        self._root = root
        self._spelled_out: dict[str, list[Event]] = {}

    def _choose(self, events: Sequence[Event], mixed: Collection[str]) -> set[str]:
        """The deepest directories that have many. Two of those make their parent one."""
        chosen = {event.path for event in events if event.kind == "many"}.difference(mixed)
        weights = Counter(os.path.dirname(event.path) for event in events)
        for directory in sorted({up for it in weights for up in ancestors(it)}, key=len)[::-1]:
            weight = weights[directory]
            if weight >= MANY and directory not in mixed:
                chosen.add(directory)
                weight = MANY // 2
            weights[os.path.dirname(directory)] += weight
        return chosen | self.found.keys()

    def gather(self, events: Sequence[Event], results: Collection[str]) -> list[Event]:
        """The same inputs in fewer events. No directory that holds `results` is taken whole."""
        places = (self._root, *results, *shared_places())
        mixed = {up for path in places for up in ancestors(path)}
        chosen = self._choose(events, mixed)
        single, found = [], dict[str, Event]()
        for event in [*self.found.values(), *events]:
            if top := next((up for up in list(ancestors(event.path))[::-1] if up in chosen), None):
                tree = found.get(top) or Event("many", top, DIRECTORY, time=event.time)
                found[top] = tree._replace(
                    time=min(tree.time, event.time), base=tree.base or event.base
                )
            elif event.kind != "many":
                single.append(event)
            elif event.path not in self._spelled_out:
                self._spelled_out[event.path] = list(_one_by_one(event))
        self.found = found
        spelled_out = itertools.chain.from_iterable(self._spelled_out.values())
        return [*spelled_out, *single, *found.values()]
