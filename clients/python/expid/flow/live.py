"""Finds the values that a program's options have now, and the form in which a value is counted."""

from __future__ import annotations

import argparse
import dataclasses
import hashlib
import json
import re
import sys
import types
from collections.abc import Iterator, Mapping
from typing import Any

from ..configs import dotted, plain
from .boxes import Box, Source
from .classes import Instance
from .graph import Node
from .reading import Reading
from .things import Key, Thing, Value

MISSING: Any = object()  # a value that was not found
ABSENT = "<absent>"  # the value of a field that its holder lacks
_DEEPEST = 3
_LONGEST_SHOWN = 200
_SECRET = re.compile(r"(?i)token\b|secret|key\b|auth|pass(word|wd)|credential|url|hook|argv|dsn")
_ADDRESS = re.compile(r"0x[0-9a-f]+")


def fields_of(value: object, source: Source | None = None) -> dict[Key, Any] | None:
    """Those of an object such as a program keeps its options in, and else None."""
    if source and source.reader in ("argv", "dataclasses") and not source.path:
        listed = dict[Key, Any](enumerate(value)) if isinstance(value, (list, tuple)) else None
        return listed and {at: each for at, each in listed.items() if at or source.reader != "argv"}
    try:
        if isinstance(value, Mapping):
            return {key: value[key] for key in value}
    except Exception:  # such as an interpolation that cannot be resolved
        return None
    is_bag = isinstance(value, (argparse.Namespace, types.SimpleNamespace))
    is_record = dataclasses.is_dataclass(type(value)) or hasattr(type(value), "model_fields")
    return getattr(value, "__dict__", None) if is_bag or is_record else None


def plain_form(value: object) -> Any:
    """As JSON, or MISSING if it has no such form."""
    try:
        return json.loads(json.dumps(plain(value), allow_nan=False))
    except Exception:  # the value is the user's, and reading it may raise anything
        return MISSING


def is_same(value: object, given: object) -> bool:
    """Whether the config's field has this value, perhaps as the number that a text spells."""
    form = plain_form(value)
    return form is not MISSING and (
        json.dumps(form) == json.dumps(plain_form(given)) or form == str(given)
    )


def counted_form(name: str, value: object) -> object:
    form = plain_form(value)
    if form is MISSING:
        text = f"{dotted(type(value))} {_ADDRESS.sub('', _described(value))}"
    else:
        text = json.dumps(form, sort_keys=True)
        is_number = (
            form is None
            or isinstance(form, (bool, float))
            or type(form) is int
            and abs(form) < 2**53
        )
        is_secret = _SECRET.search(name + text) or "://" in text
        if (is_number and not _SECRET.search(name.replace("argv", ""))) or not (
            is_number or is_secret or len(text) > _LONGEST_SHOWN
        ):
            return form
    return f"sha256:{hashlib.sha256(text.encode(errors='backslashreplace')).hexdigest()}"


def _described(value: object) -> str:
    if isinstance(value, types.FunctionType):  # two lambdas have one name
        code = value.__code__
        cells = [cell.cell_contents for cell in value.__closure__ or ()]
        return repr((code.co_qualname, code.co_names, code.co_consts, code.co_code, cells))
    state = getattr(value, "__dict__", {})
    simple = {k: v for k, v in state.items() if isinstance(v, (int, float, str)) and k[0] != "_"}
    return f"{value!r} {simple}"


class Finder:
    """Looks in the variables of the stack and of the modules, where the graph says that one is."""

    def __init__(self, reading: Reading) -> None:
        self._values: dict[Source, object] = {}
        self._seen: set[tuple[Thing, int]] = set()
        for root in reading.program.roots.values():
            if root.reader in ("argv", "orig_argv") and not root.path:
                self._values[root] = getattr(sys, root.reader)
            elif root.reader == "wandb.config":
                # Before wandb.init, any use of its config raises.
                run = getattr(sys.modules.get("wandb"), "run", None)
                self._values[root] = dict(sys.modules["wandb"].config) if run else {}
        self.doubtful: set[Source] = set()  # found in a variable that may have been used again
        for node, value, is_reused in _variables(reading):
            self._look(node, value, 0)
            if is_reused and fields_of(value) is None:
                self.doubtful.update(thing for thing in node.things if isinstance(thing, Source))

    def _look(self, node: Node, value: object, depth: int) -> None:
        for thing in node.things:
            if (thing, id(value)) in self._seen or isinstance(thing, Value):
                continue
            self._seen.add((thing, id(value)))
            if isinstance(thing, Source):
                # A variable that may hold several options cannot tell what each is.
                rivals = [e for e in node.things if isinstance(e, Source) and e is not thing]
                if any(each.root is thing.root for each in rivals):
                    continue
                is_leaf = not rivals and (thing.path or not thing.children)
                if is_leaf or fields_of(value, thing) is not None:
                    self._values.setdefault(thing, value)
            elif depth < _DEEPEST and isinstance(thing, (Instance, Box)):
                held = fields_of(value) or getattr(value, "__dict__", {})
                for key, field in list(thing.fields.items()):
                    if key in held:
                        self._look(field, held[key], depth + 1)

    def value_of(self, source: Source) -> object:
        return self._values.get(source, MISSING)

    def member(self, value: object, key: Key) -> object:
        if isinstance(value, (list, tuple)):
            return (
                (value[key] if key < len(value) else ABSENT)
                if isinstance(key, int)
                else key in value
            )
        try:
            return (
                value.get(key, ABSENT)
                if isinstance(value, Mapping)
                else getattr(value, str(key), ABSENT)
            )
        except Exception:
            return ABSENT


def _variables(reading: Reading) -> Iterator[tuple[Node, object, bool]]:
    namespaces = []
    for frame in reading.frames:
        if frame.function:
            namespaces.append((frame.function.scope, frame.live.f_locals))
        namespaces.append((reading.scopes[frame.file], frame.live.f_globals))
    for module in list(sys.modules.values()):
        file = getattr(module, "__dict__", {}).get("__file__")
        if isinstance(file, str) and file in reading.scopes:
            namespaces.append((reading.scopes[file], vars(module)))
    for scope, values in namespaces:
        for name, node in list(scope.variables.items()):
            if name in values:
                yield node, values[name], scope.bindings[name] > 1
