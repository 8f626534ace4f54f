"""What some code reads: the names in it, and the variables that it takes from outside."""

import argparse
import contextlib
import dataclasses
import dis
import functools
import inspect
import itertools
import sys
import types
from collections.abc import Iterable, Iterator
from typing import Any


def _blocks(code: types.CodeType) -> Iterator[types.CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _blocks(constant)


def instructions(function: types.FunctionType) -> list[list[str]]:
    """The body, without its file and line numbers. It tells two lambdas apart."""

    def operand(value: object) -> str:
        if isinstance(value, frozenset):
            return repr(sorted(map(repr, value)))
        return "" if isinstance(value, types.CodeType) else repr(value)

    return [
        [step.opname, operand(step.argval)]
        for block in _blocks(function.__code__)
        for step in dis.get_instructions(block)
    ]


def methods(kind: type) -> Iterator[types.FunctionType]:
    """Those that the class itself defines."""
    for member in vars(kind).values():
        if isinstance(member, (staticmethod, classmethod)):
            member = member.__func__
        elif isinstance(member, property):
            member = member.fget
        if isinstance(member, types.FunctionType):
            yield inspect.unwrap(member)


def assigned_attributes(kind: type) -> set[str]:
    steps = (step for method in methods(kind) for step in dis.get_instructions(method))
    return {step.argval for step in steps if step.opname == "STORE_ATTR"}


def _names_in(function: types.FunctionType) -> set[str]:
    names = {function.__name__}
    for block in _blocks(function.__code__):
        names.update(block.co_names, block.co_varnames)
        names.update(text for text in block.co_consts if isinstance(text, str))
    return names


@functools.cache
def is_own(module: str | None) -> bool:
    """Whether a module is the user's, and neither Python's nor an installed package's."""
    if not module or module.partition(".")[0] in (*sys.stdlib_module_names, __package__):
        return False
    file = getattr(sys.modules.get(module), "__file__", None) or ""
    return "site-packages" not in file and "dist-packages" not in file


def _variables(function: types.FunctionType) -> Iterator[tuple[str, Any]]:
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with contextlib.suppress(ValueError):  # not yet assigned
            yield name, cell.cell_contents
    if not is_own(function.__module__):
        return
    for block in _blocks(function.__code__):
        for step in dis.get_instructions(block):
            if step.opname == "LOAD_GLOBAL" and step.argval in function.__globals__:
                yield step.argval, function.__globals__[step.argval]


def _part_read(function: types.FunctionType, name: str, value: Any) -> dict[str, Any]:
    """Of a script's parsed options, only those read: the rest hold the budget and paths."""
    if not (isinstance(value, argparse.Namespace) or dataclasses.is_dataclass(value)):
        return {name: value}
    uses = [
        following
        for block in _blocks(function.__code__)
        for step, following in itertools.pairwise(dis.get_instructions(block))
        if step.opname in ("LOAD_GLOBAL", "LOAD_DEREF") and step.argval == name
    ]
    options = getattr(value, "__dict__", {})
    if all(use.opname == "LOAD_ATTR" and use.argval in options for use in uses):
        return {f"{name}.{use.argval}": options[use.argval] for use in uses}
    return {name: value}


class Reading:
    """Follows functions into the user's other functions and classes that they name."""

    def __init__(self, functions: Iterable[types.FunctionType]) -> None:
        self.names: set[str] = set()
        self.variables: dict[str, Any] = {}
        pending, seen = list(functions), set()
        while pending:
            function = pending.pop()
            if function in seen:
                continue
            seen.add(function)
            self.names |= _names_in(function)
            for name, value in _variables(function):
                if isinstance(value, types.ModuleType) or name == "__class__":
                    continue
                if isinstance(value, type) and is_own(value.__module__):
                    pending += methods(value)
                elif isinstance(value, types.FunctionType) and is_own(value.__module__):
                    pending.append(value)
                # A function or class under its own name is code. Under another, it is a choice.
                is_global = name not in function.__code__.co_freevars
                if not (is_global and getattr(value, "__name__", None) == name):
                    self._add(_part_read(function, name, value))

    def _add(self, variables: dict[str, Any]) -> None:
        for name, value in variables.items():
            while self.variables.setdefault(name, value) is not value:
                name += "'"
