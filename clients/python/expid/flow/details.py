"""What a config says that its ID leaves out, but that the program may go by.

An ID has no order of keys, takes 1 and 1.0 for one number, and lacks fields such as `run_name`.
Where the program can tell such a difference, it is an input of the result instead.
"""

import contextlib
import hashlib
import json
from collections.abc import Collection, Iterable, Iterator, Mapping

from ..configs import Types
from .summary import Field

_LONGEST_NAME, _LONGEST_LIST = 100, 400
_KEPT = "as listed"
_SEQUENCE = " (whether it is a list)"


def _name(field: Iterable[str]) -> str:
    return "/".join(field)[-_LONGEST_NAME:] or "the config"


def _digest(value: object) -> str:
    return "sha256:" + hashlib.sha256(ascii(value).encode()).hexdigest()


def key_orders(
    value: object, iterated: Collection[Field] | None, field: Field = ()
) -> Iterator[tuple[str, object]]:
    """The keys of the config's mappings that are `iterated`, which are all if that is None."""
    if isinstance(value, list):  # What becomes of its items is not followed.
        for at, item in enumerate(value):
            yield from key_orders(item, None, (*field, str(at)))
    elif isinstance(value, Mapping):
        if len(value) > 1 and (iterated is None or field in iterated):
            yield _name(field), list(value)
        for key, inner in value.items():
            yield from key_orders(inner, iterated, (*field, str(key)))


def of_orders(orders: Iterable[tuple[str, object]]) -> dict[str, str]:
    """The keys are in the input's name, so that one which is added or ignored changes nothing."""
    inputs: dict[str, str] = {}
    for place, keys in orders:
        name, listed = f"keys:{_name([place])}", json.dumps(keys)
        is_short = len(listed) <= _LONGEST_LIST
        inputs |= {f"{name} {listed}": _KEPT} if is_short else {name: _digest(keys)}
    return inputs


def _is_order_kept(name: str, own: Iterable[str]) -> bool:
    place, _, listed = name.partition(' ["')
    for other in (it.removeprefix(place) for it in own if it.startswith(f'{place} ["')):
        then, now = json.loads(f'["{listed}'), json.loads(other)
        if [key for key in then if key in now] != [key for key in now if key in then]:
            return False
    return place not in own


def digest_among(own: Mapping[str, str], name: str) -> str | None:
    """For a name in another launch's record. `own` are those that this launch would record."""
    kind, _, place = name.partition(":")
    if kind in ("int", "float"):  # Another value is told apart by the ID, or is ignored.
        other = "float" if kind == "int" else "int"
        return other if f"{other}:{place}" in own else kind
    if kind == "keys" and name.endswith('"]'):
        with contextlib.suppress(ValueError):
            return _KEPT if _is_order_kept(name, own) else "another"
    if name.endswith(_SEQUENCE):  # A file has only lists.
        return own.get(name, _digest(["list"]))
    return own.get(name)


def of_fields(values: Mapping[Field, object], fields: Iterable[Field]) -> dict[str, str]:
    return {f"field:{_name(field)}": _digest(values.get(field)) for field in fields}


def of_containers(types: Types) -> dict[str, str]:
    return {
        f"field:{_name([place[1:]])}{what}": _digest(sorted(kinds))
        for what, places in ((" (the type of its keys)", types.keys), (_SEQUENCE, types.sequences))
        for place, kinds in places.items()
    }


def of_settings(values: Mapping[Field, object], names: Iterable[str]) -> dict[str, str]:
    """Each counts in whichever section it is, and so does its absence."""
    return {
        f"field:{name}": _digest([values[it] for it in sorted(values) if it[-1] == name])
        for name in names
    }


def of_types(
    values: Mapping[Field, object], typed: Collection[Field], budgets: Collection[Field]
) -> dict[str, str]:
    """Packages take 1 for a count of one, and 1.0 for the whole. The program tests `typed`."""
    told = (it for it in values if (values[it] == 1 or it in typed) and it not in budgets)
    return {f"{kind}:{_name(it)}": kind for it in told if (kind := _kind_of(values[it]))}


def _kind_of(value: object) -> str | None:
    """That of a whole number, or of an array that is made from a list of them."""
    if isinstance(value, list):
        kinds = set(map(_kind_of, value))
        return "float" if "float" in kinds else "int" if kinds == {"int"} else None
    is_whole = type(value) is int or (type(value) is float and value.is_integer())
    return type(value).__name__ if is_whole else None
