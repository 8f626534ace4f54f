"""Finds the values that a program's options have now, and the form in which a value is counted."""

from __future__ import annotations

import argparse
import dataclasses
import hashlib
import json
import re
import sys
import types
from collections.abc import Mapping
from typing import Any

from ..configs import dotted, is_instance, plain
from .summary import Input, Key, Summary, Variable

MISSING: Any = object()  # a value that was not found
ABSENT = "<absent>"  # the value of a field that its holder lacks
_HYDRA = "hydra.core.hydra_config"
_DEEPEST = 3
_LONGEST_SHOWN = 200
_SECRET = re.compile(r"(?i)token\b|secret|key\b|auth|pass(word|wd)|credential|url|hook|argv|dsn")
_ADDRESS = re.compile(r"0x[0-9a-f]+")


def fields_of(value: object, source: Input | None = None) -> dict[Key, Any] | None:
    """Those of an object such as a program keeps its options in, and else None."""
    if source and source.reader in ("argv", "dataclasses") and not source.path:
        listed = dict[Key, Any](enumerate(value)) if isinstance(value, (list, tuple)) else None
        return listed and {at: each for at, each in listed.items() if at or source.reader != "argv"}
    try:
        if isinstance(value, Mapping):
            return {key: value[key] for key in value}
    except Exception:  # such as an interpolation that cannot be resolved
        return None
    if is_instance(value, "optuna.trial", "BaseTrial"):
        return {name: getattr(value, name) for name in ("params", "number", "user_attrs")}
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


def member(value: object, key: Key) -> object:
    if isinstance(value, (list, tuple)):
        if isinstance(key, str):
            return key in value
        return value[key] if key < len(value) else ABSENT
    try:
        if isinstance(value, Mapping):
            return value.get(key, ABSENT)
        return getattr(value, str(key), ABSENT)
    except Exception:  # The value is the user's, and reading it may raise anything.
        return ABSENT


class Finder:
    """Looks for inputs in those variables of the stack and the modules that the summary names."""

    def __init__(self, summary: Summary, frames: list[types.FrameType], files: list[str]) -> None:
        self._slots = summary.slots
        self._values: dict[Input, object] = {}
        self._seen: set[tuple[int, int]] = set()
        self.doubtful: set[Input] = set()  # found in a variable that may have been used again
        for depth, frame in enumerate(frames):
            self._search(summary.locals[depth], frame.f_locals)
            self._search(summary.globals[files[depth]], frame.f_globals)
        for module in list(sys.modules.values()):
            values = getattr(module, "__dict__", {})
            if isinstance(file := values.get("__file__"), str):
                self._search(summary.globals.get(file, []), values)

    def _search(self, variables: list[Variable], values: Mapping[str, object]) -> None:
        for each in variables:
            if each.name in values:
                self._look(each.slot, values[each.name], 0)
                if each.is_reused and fields_of(values[each.name]) is None:
                    self.doubtful.update(source for source, _ in self._slots[each.slot].inputs)

    def _look(self, at: int, value: object, depth: int) -> None:
        if (at, id(value)) in self._seen:
            return
        self._seen.add((at, id(value)))
        slot = self._slots[at]
        for source, is_alone in slot.inputs:
            is_leaf = is_alone and (source.path or not source.has_fields)
            if is_leaf or fields_of(value, source) is not None:
                self._values.setdefault(source, value)
        if slot.fields and depth < _DEEPEST:
            held = fields_of(value) or getattr(value, "__dict__", {})
            for key, places in slot.fields.items():
                for inner in places if key in held else ():
                    self._look(inner, held[key], depth + 1)

    def value_of(self, source: Input) -> object:
        if source.reader in ("argv", "orig_argv") and not source.path:
            return getattr(sys, source.reader)
        if source.reader == "wandb.config" and not source.path:
            # Before wandb.init, any use of its config raises.
            has_begun = getattr(sys.modules.get("wandb"), "run", None)
            return dict(sys.modules["wandb"].config) if has_begun else {}
        if source.reader == "HydraConfig" and not source.path and _HYDRA in sys.modules:
            holder = sys.modules[_HYDRA].HydraConfig
            return holder.get() if holder.initialized() else {}
        return self._values.get(source, MISSING)
