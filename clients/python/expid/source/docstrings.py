"""The packages that are handed a docstring, which they may put in a prompt or in a schema.

A package gets one through a decorator or a base class. That may be the project's own, defined in
another file, and built on the package's in turn.
"""

import ast
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

from .syntax import docstring_of

# For each name that a file defines or imports, the names and packages that it is built on.
Foundations = dict[str, list[str]]

_DOCUMENTED = ""  # stands for all that has a docstring
_PACKAGE = "package:"


def foundations_in(nodes: Iterable[ast.AST]) -> Foundations:
    found: dict[str, set[str]] = defaultdict(set)
    for node in nodes:
        match node:
            case ast.ClassDef() | ast.FunctionDef() | ast.AsyncFunctionDef():
                trees = [*node.decorator_list, *getattr(node, "bases", ())]
                parts = [part for tree in trees for part in ast.walk(tree)]
                names = {it.id for it in parts if isinstance(it, ast.Name)}
                names |= {it.attr for it in parts if isinstance(it, ast.Attribute)}
                found[node.name] |= names
                found[_DOCUMENTED] |= names if docstring_of(node) else set()
            case ast.Import():
                for alias in node.names:
                    package = alias.name.partition(".")[0]
                    found[alias.asname or package].add(_PACKAGE + package)
            case ast.ImportFrom():
                package = "" if node.level else (node.module or "").partition(".")[0]
                for alias in node.names:
                    found[alias.asname or alias.name] |= {alias.name, _PACKAGE + package}
    return {name: sorted(names) for name, names in found.items() if names}


def _given(value: ast.AST) -> Iterator[str]:
    """The names that are handed over as they are, alone or in a collection, or as an instance."""
    match value:
        case ast.Name(name) | ast.Attribute(_, name):
            yield name
        case ast.Call(ast.Name(name)) if name[0].isupper():
            yield name
        case ast.List() | ast.Tuple() | ast.Set() | ast.Dict() | ast.Starred() | ast.keyword():
            for part in ast.iter_child_nodes(value):
                yield from _given(part)


def _callee(call: ast.Call) -> set[str]:
    return {it.id for it in ast.walk(call.func) if isinstance(it, ast.Name)}


def foundations_with_arguments(nodes: Sequence[ast.AST]) -> Foundations:
    """A package also gets the docstring of a function or a class that is an argument to it."""
    found = defaultdict(set, {name: set(names) for name, names in foundations_in(nodes).items()})
    for node in nodes:
        match node:
            case ast.ClassDef() | ast.FunctionDef() | ast.AsyncFunctionDef() if docstring_of(node):
                found[_DOCUMENTED].add(node.name)
            case ast.Call(function, arguments, keywords):
                for argument in (*arguments, *keywords):
                    # Even a common framework puts those of a model's tools into its prompt.
                    is_tool = getattr(argument, "arg", "") == "tools" or "get_json_schema" in (
                        _given(function)
                    )
                    for name in _given(argument):
                        found[name] |= {_PACKAGE + "<tools>"} if is_tool else _callee(node)
            case ast.Assign([ast.Name(target)], ast.Call() as maker):
                found[target] |= _callee(maker)
            case ast.Assign([ast.Name(target)], value):
                for name in _given(value):
                    found[name].add(target)
    return {name: sorted(names) for name, names in found.items() if names}


def takers(files: Mapping[str, Foundations]) -> Iterator[tuple[str, set[str]]]:
    """Each file, with the packages that get its docstrings. A name means the same in all files."""
    built_on: dict[str, set[str]] = defaultdict(set)
    for foundations in files.values():
        for name, names in foundations.items():
            built_on[name].update(names)
    for file, foundations in files.items():
        reached, last = set[str](), set(foundations.get(_DOCUMENTED, ()))
        while last:
            reached |= last
            last = {name for each in last for name in built_on[each]} - reached
        yield file, {it.removeprefix(_PACKAGE) for it in reached if it.startswith(_PACKAGE)} - {""}
