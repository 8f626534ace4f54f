"""Files that made the config.

Such a file cannot count by its bytes, or raising the budget in it would lose every checkpoint. Nor
can it be left out, since the program may use a field of it that never reached the config. So it
counts for its remainder: the fields that the config does not have with the same value.
"""

import hashlib
import json
import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

from ..errors import Error, Unavailable

Field = tuple[str, ...]

_SUFFIXES = (".json", ".yaml", ".yml", ".toml")
_LARGEST = 256 << 10
_LONGEST_NAME = 400  # so that the name of an input stays within the limit, in any script


def leaves(value: Any, field: Field = ()) -> Iterator[tuple[Field, Any]]:
    """Each value that is no mapping, with the keys that lead to it. A list is one value."""
    if isinstance(value, dict) and value:
        for key, inner in value.items():
            yield from leaves(inner, (*field, key))
    else:
        yield field, value


def field_at(pointer: str) -> Field:
    return tuple(key.replace("~1", "/").replace("~0", "~") for key in pointer.split("/")[1:])


def _aligned(first: Field, second: Field) -> bool:
    """A file may be one section of the config, and the config may be one section of a file."""
    return all(a == b for a, b in zip(reversed(first), reversed(second), strict=False))


def _is_same(first: Any, second: Any) -> bool:
    return bool(first == second) and isinstance(first, bool) == isinstance(second, bool)


def _dotted(field: Field) -> str:
    return ".".join(field)[-_LONGEST_NAME:]


def digest_of(value: object) -> str:
    return "sha256:" + hashlib.sha256(json.dumps(value).encode()).hexdigest()


class Remainder(NamedTuple):
    left: list[tuple[Field, Any]]
    blanked: list[Field]  # the fields whose values are in the config, and so in the ID
    supplied: list[str]  # the same, by the names that they have in the config


class ConfigFiles:
    def __init__(
        self, configs: Iterable[Any], taken: Iterable[Field], load: Callable[[str], Any]
    ) -> None:
        """`taken` are the fields that are outside the ID, such as the budget."""
        self._load = load
        self._taken = list(taken)
        self._by_key: dict[Field, list[tuple[Field, Any]]] = defaultdict(list)
        for config in configs:
            for field, value in leaves(config):
                self._by_key[field[-1:]].append((field, value))

    def _namesakes(self, field: Field) -> list[tuple[Field, Any]]:
        return [it for it in self._by_key.get(field[-1:], ()) if _aligned(field, it[0])]

    def field_names(self) -> set[str]:
        fields = (field for namesakes in self._by_key.values() for field, _ in namesakes)
        return {_dotted(field) for field in fields if field not in self._taken}

    @staticmethod
    def may_be_one(path: str) -> bool:
        return path.lower().endswith(_SUFFIXES)

    def _content(self, path: str) -> Any:
        try:
            is_small = (
                self.may_be_one(path) and os.path.isfile(path) and os.path.getsize(path) <= _LARGEST
            )
            return self._load(path) if is_small else None
        except Unavailable:
            raise
        except (Error, OSError):
            return None

    def budgets(self, path: str) -> list[tuple[Field, Any, bool]]:
        """The numbers that are named like the budget, and whether each is the config's.

        One that is not may have been overridden, or may be another's, as the epochs of a warm-up.
        """
        found = []
        for field, value in leaves(self._content(path)):
            taken = [its for other, its in self._namesakes(field) if other in self._taken]
            if taken and type(value) in (int, float):
                found.append((field, value, value in taken))
        return found

    def remainder(self, path: str) -> Remainder | None:
        """None for a file that did not make the config."""
        content = self._content(path)
        if not isinstance(content, dict):
            return None
        remainder, is_config = Remainder([], [], []), False
        for field, value in sorted(leaves(content), key=lambda leaf: leaf[0][:1]):
            namesakes = self._namesakes(field)
            if taken := [its for other, its in namesakes if other in self._taken]:
                is_config = True
                if (
                    isinstance(value, str)
                    and value not in taken
                    and all(type(it) is str for it in taken)
                ):
                    remainder.left.append((field, value))  # It may be another run's directory.
            elif same := [other for other, its in namesakes if _is_same(value, its)]:
                is_config = True
                remainder.blanked.append(field)
                remainder.supplied.extend(map(_dotted, same))
            else:
                remainder.left.append((field, value))
        return remainder if is_config else None


class Supply:
    """Which of the config's fields came from its files, and which did not.

    A program may read a file's field itself, with a fallback, so it matters whether the file has
    that field. One digest of all the fields would also change when the config gains or loses one,
    and an equivalence could then not bring the old results back. So the input's name lists the
    fields as they were, and its digest is of those that are otherwise now.
    """

    def __init__(self, fields: set[str], remainders: Iterable[Remainder]) -> None:
        supplied = {name for remainder in remainders for name in remainder.supplied}
        self._marks = {name: "+" if name in supplied else "-" for name in sorted(fields)}

    def inputs(self) -> dict[str, str]:
        groups: list[list[str]] = [[]]
        for name, mark in self._marks.items():
            if sum(map(len, groups[-1])) > _LONGEST_NAME:
                groups.append([])
            groups[-1].append(mark + name)
        names = (json.dumps(group, ensure_ascii=False, separators=(",", ":")) for group in groups)
        return {f"config:{name}": digest_of([]) for name in names}

    def digest(self, listed: str) -> str | None:
        try:
            entries = [(str(each)[:1], str(each)[1:]) for each in json.loads(listed)]
        except ValueError:
            return None
        return digest_of([name for mark, name in entries if self._marks.get(name, mark) != mark])
