"""Finds the variables that a function takes from outside: globals, closures and defaults.

The program's source counts as `code`, but one source can train several models, as in a loop over
folds or settings. Those differ only in the values of such variables.
"""

import argparse
import contextlib
import dataclasses
import dis
import functools
import inspect
import os
import sys
import types
from collections.abc import Iterable, Iterator
from typing import Any


def code_blocks(code: types.CodeType) -> Iterator[types.CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from code_blocks(constant)


def instructions(function: types.FunctionType) -> list[list[str]]:
    """The body, without its file and line numbers. It tells two lambdas apart."""

    def operand(value: object) -> str:
        if isinstance(value, frozenset):
            return repr(sorted(map(repr, value)))
        return "" if isinstance(value, types.CodeType) else repr(value)

    return [
        [step.opname, operand(step.argval)]
        for block in code_blocks(function.__code__)
        for step in dis.get_instructions(block)
    ]


def methods(kind: type) -> Iterator[types.FunctionType]:
    """The methods that the class itself defines."""
    for member in vars(kind).values():
        if isinstance(member, (staticmethod, classmethod)):
            member = member.__func__
        elif isinstance(member, property):
            member = member.fget
        elif isinstance(member, functools.cached_property):
            member = member.func
        if isinstance(member, types.FunctionType):
            yield inspect.unwrap(member)


@functools.cache
def assigned_attributes(*kinds: type) -> frozenset[str]:
    """The attributes that the methods of these classes assign."""
    functions = (method for kind in kinds for method in methods(kind))
    steps = (step for function in functions for step in dis.get_instructions(function))
    return frozenset(step.argval for step in steps if step.opname == "STORE_ATTR")


def assigns_variables(function: types.FunctionType) -> bool:
    """Whether it assigns an attribute, a global or a variable of its closure."""
    return any(
        step.opname in ("STORE_ATTR", "STORE_GLOBAL")
        or (step.opname == "STORE_DEREF" and step.argval in function.__code__.co_freevars)
        for block in code_blocks(function.__code__)
        for step in dis.get_instructions(block)
    )


def does_something(hook: object) -> bool:
    """False for None, and for a function that only returns a constant, as with `pass`."""
    if not isinstance(hook, (types.FunctionType, types.MethodType)):
        return hook is not None
    idle = {"RESUME", "NOP", "LOAD_CONST", "RETURN_CONST", "RETURN_VALUE"}
    return any(step.opname not in idle for step in dis.get_instructions(hook))


def own_classes(kind: type) -> list[type]:
    """The user's own classes among a class and its bases."""
    return [base for base in kind.__mro__ if is_own(base.__module__)]


def class_settings(kind: type) -> dict[str, Any]:
    """The public values that the user's classes hold themselves."""
    return {
        name: value
        for base in reversed(own_classes(kind))
        for name, value in vars(base).items()
        if name[0] != "_" and not hasattr(type(value), "__get__")
    }


def _names_in(function: types.FunctionType) -> set[str]:
    names = {function.__name__}
    for block in code_blocks(function.__code__):
        names.update(block.co_names, block.co_varnames)
        names.update(text for text in block.co_consts if isinstance(text, str))
    return names


@functools.cache
def is_own(module: str | None) -> bool:
    """Whether a module is the user's, and neither Python's nor an installed package's."""
    if not module or module.partition(".")[0] in (*sys.stdlib_module_names, __package__):
        return False
    # A module of an extension has no file, and neither has a namespace package.
    modules = (sys.modules.get(name) for name in (module, module.partition(".")[0]))
    files = (getattr(loaded, "__file__", None) or "" for loaded in modules)
    return not any("site-packages" in file or "dist-packages" in file for file in files)


def enclosed(function: types.FunctionType) -> Iterator[tuple[str, Any]]:
    """The variables of its closure."""
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with contextlib.suppress(ValueError):  # not yet assigned
            if name != "__class__":
                yield name, cell.cell_contents


def global_variables(function: types.FunctionType) -> Iterator[tuple[str, Any]]:
    """The variables of its module that it reads."""
    for block in code_blocks(function.__code__):
        for step in dis.get_instructions(block):
            if step.opname == "LOAD_GLOBAL" and step.argval in function.__globals__:
                yield step.argval, function.__globals__[step.argval]


def _defaults(function: types.FunctionType) -> Iterator[tuple[str, Any]]:
    """Its default arguments. Those of `__init__` have had their effect already."""
    if function.__name__ != "__init__":
        for name, parameter in inspect.signature(function, follow_wrapped=False).parameters.items():
            if parameter.default is not parameter.empty:
                yield f"{function.__name__}.{name}", parameter.default


def options_in(value: object) -> dict[str, Any]:
    """The options in a namespace or a dataclass. Any other object has none."""
    is_bag = isinstance(value, (argparse.Namespace, types.SimpleNamespace))
    is_record = dataclasses.is_dataclass(type(value)) and not callable(value)
    return getattr(value, "__dict__", {}) if is_bag or is_record else {}


def _loads(function: types.FunctionType) -> Iterator[tuple[str, Any, Any]]:
    """Each outer variable that is loaded, with the attribute or constant key taken of it."""
    for block in code_blocks(function.__code__):
        steps = list(dis.get_instructions(block))
        for step, second, third in zip(steps, steps[1:], [*steps[2:], steps[-1]], strict=False):
            if step.opname in ("LOAD_GLOBAL", "LOAD_DEREF"):
                is_key = (second.opname, third.opname) == ("LOAD_CONST", "BINARY_SUBSCR")
                attribute = second.argval if second.opname == "LOAD_ATTR" else None
                yield step.argval, attribute, second.argval if is_key else None


def _part_read(function: types.FunctionType, name: str, value: Any) -> dict[str, Any]:
    """The variable or, if it holds a script's options, only those that the function reads."""
    is_dict = type(value) is dict
    options = value if is_dict else options_in(value)
    loads = _loads(function) if options else ()
    uses = [key if is_dict else attribute for loaded, attribute, key in loads if loaded == name]
    if uses and all(isinstance(use, str) and use in options for use in uses):
        return {f"{name}.{use}": options[use] for use in uses}
    return {name: value}


class Reading:
    """Follows functions into the user's other functions, classes and modules that they name."""

    def __init__(self, functions: Iterable[types.FunctionType]) -> None:
        self.names: set[str] = set()
        self.installed_names: set[str] = set()  # those in code that is not the user's
        self.variables: dict[str, Any] = {}
        self._pending = list(functions)
        self._seen: set[object] = set()
        # The members of the user's classes and modules, which count once some code names them.
        self._members: list[tuple[str, dict[str, Any]]] = []
        while self._pending:
            function = self._pending.pop()
            if self._is_new(function):
                self._read(function)

    def _is_new(self, code: object) -> bool:
        is_new = code not in self._seen
        self._seen.add(code)
        return is_new

    def _read(self, function: types.FunctionType) -> None:
        names = _names_in(function)
        self.names |= names
        chosen = list(enclosed(function))
        if is_own(function.__module__):
            for name, value in global_variables(function):
                self._take(function, name, value, code_name=name)
        else:
            self.installed_names |= names
        if is_own(function.__module__) or "<" in function.__qualname__:
            chosen += _defaults(function)
        for name, value in chosen:
            self._take(function, name, value)
        for owner, members in self._members:  # This list may grow meanwhile.
            for name in sorted(self.names & members.keys()):
                self._take(function, f"{owner}.{name}", members.pop(name), code_name=name)

    def _take(
        self, function: types.FunctionType, name: str, value: Any, code_name: str | None = None
    ) -> None:
        """A function or class under its own name, `code_name`, is code and is only followed.

        Under another name, as in `loss = focal_loss`, it is a choice, and counts as a variable.
        """
        if value is os.environ:  # The variables that the code reads count with the code.
            return
        if isinstance(value, types.ModuleType):
            if is_own(value.__name__) and self._is_new(value):
                members = {k: v for k, v in vars(value).items() if not k.startswith("__")}
                self._members.append((name, members))
            return
        if isinstance(value, type) and is_own(value.__module__) and self._is_new(value):
            self._pending += methods(value)
            self._members.append((name, class_settings(value)))
        elif isinstance(value, types.FunctionType) and is_own(value.__module__):
            self._pending.append(value)
        if code_name and getattr(value, "__name__", None) == code_name:
            return
        for part, content in _part_read(function, name, value).items():
            while self.variables.setdefault(part, content) is not content:
                part += "'"
