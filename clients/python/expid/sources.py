"""What some code reads: the names in it, and the variables that it takes from outside."""

import argparse
import contextlib
import dataclasses
import dis
import functools
import inspect
import sys
import types
from collections.abc import Iterable, Iterator
from typing import Any

# With one of these, code can reach settings that it does not name.
_INDIRECT = {"vars", "asdict", "getattr", "__dict__"}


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


class Reading:
    """Follows functions into the user's other functions and classes that they name."""

    def __init__(self, functions: Iterable[types.FunctionType]) -> None:
        self.names: set[str] = set()
        self._variables: dict[str, Any] = {}
        pending, seen = list(functions), set()
        while pending:
            function = pending.pop()
            if function in seen:
                continue
            seen.add(function)
            self.names |= _names_in(function)
            for name, value in _variables(function):
                is_global = name not in function.__code__.co_freevars
                if isinstance(value, types.ModuleType) or name == "__class__":
                    continue
                if isinstance(value, type) and is_own(value.__module__):
                    pending += methods(value)
                elif isinstance(value, types.FunctionType) and is_own(value.__module__):
                    pending.append(value)
                # A function or class under its own name is code. Under another, it is a choice.
                if not (is_global and getattr(value, "__name__", None) == name):
                    while self._variables.setdefault(name, value) is not value:
                        name += "'"

    def variables(self) -> dict[str, Any]:
        """Of a script's parsed options, only those that are named: the rest hold its budget."""
        found = dict(self._variables)
        for name, value in found.items():
            is_options = isinstance(value, argparse.Namespace) or dataclasses.is_dataclass(value)
            if is_options and hasattr(value, "__dict__") and not self.names & _INDIRECT:
                named = {key: item for key, item in vars(value).items() if key in self.names}
                found[name] = named or value
        return found
