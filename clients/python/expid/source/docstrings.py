"""The packages that are handed a docstring, which they may put in a prompt or in a schema.

A package gets one through a decorator or a base class. That may be the project's own, defined in
another file, and built on the package's in turn.
"""

import ast
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping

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
