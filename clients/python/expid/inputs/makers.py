"""The part of a program that makes a cache, so that only an edit to that part outdates the cache.

It is the function or the statement that found the cache absent, the statements that call it, and
all the top-level code that they name, at any depth. Names are matched across all of the program's
files, which may take in too much but not too little.
"""

import ast
import warnings
from collections.abc import Iterable, Iterator

from ..source.syntax import syntax_digest

_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
_IMPORTS = (ast.Import, ast.ImportFrom)


def _statements(file: str) -> list[ast.stmt]:
    try:
        with open(file, "rb") as source, warnings.catch_warnings(action="ignore"):
            return ast.parse(source.read()).body
    except (OSError, SyntaxError, ValueError):
        return []


def _digest(statement: ast.stmt) -> str:
    return syntax_digest(ast.Module([statement], []), with_docstrings=False)


def _names_in(node: ast.AST) -> set[str]:
    names = (getattr(it, "id", None) or getattr(it, "attr", None) for it in ast.walk(node))
    return set(filter(None, names))


def _names_read_by(statement: ast.stmt) -> set[str]:
    parts = list(ast.walk(statement))
    reads = (it for it in parts if isinstance(getattr(it, "ctx", None), ast.Load))
    names = {getattr(it, "id", None) or getattr(it, "attr", "") for it in reads}
    return set(map(str, names)) | {it.name for it in parts if isinstance(it, ast.alias)}


def _inner(statement: ast.AST) -> list[ast.stmt]:
    parts = ast.iter_child_nodes(statement)
    blocks = (_inner(it) if isinstance(it, ast.ExceptHandler) else [it] for it in parts)
    return [it for block in blocks for it in block if isinstance(it, ast.stmt)]


def _flat(statements: Iterable[ast.stmt], enters_definitions: bool) -> Iterator[ast.stmt]:
    for statement in statements:
        is_whole = isinstance(statement, _DEFINITIONS) and not enters_definitions
        inner = [] if is_whole else _inner(statement)
        yield from _flat(inner, enters_definitions) if inner else [statement]


def _names_given_by(statement: ast.stmt) -> set[str]:
    """The names that a statement defines or assigns, or whose object it changes by a method."""
    match statement:
        case ast.FunctionDef(name) | ast.AsyncFunctionDef(name) | ast.ClassDef(name):
            return {name}
        case ast.Import(aliases) | ast.ImportFrom(_, aliases):
            return {alias.asname or alias.name for alias in aliases}
        case ast.Assign(targets):
            return set().union(*map(_names_in, targets))
        case ast.AugAssign(target) | ast.AnnAssign(target):
            return _names_in(target)
        case ast.Expr(ast.Call(ast.Attribute(ast.Name(name), "append" | "extend" | "update"))):
            return {name}
    return set()


def _around(statements: list[ast.stmt], line: int) -> list[ast.stmt]:
    """The definition that holds a line. Outside any, the `if` or `try`, or else what follows."""
    for at, statement in enumerate(statements):
        if statement.lineno <= line <= (statement.end_lineno or line):
            if isinstance(statement, (*_DEFINITIONS, ast.Try)):
                return [statement]
            inner = _around(_inner(statement), line)
            return inner or (statements[at : at + 1] if _inner(statement) else statements[at:])
    return []


def makers_of(place: tuple[str, int], files: Iterable[str]) -> dict[str, list[str]]:
    """By file, the digests of the statements behind the line that looked for a cache."""
    bodies = {file: _statements(file) for file in {place[0], *files} if file.endswith(".py")}
    found = dict.fromkeys(_around(bodies.get(place[0], []), place[1]), place[0])
    called = {it.name for it in found if isinstance(it, _DEFINITIONS) and it.name != "main"}
    top = {it: file for file, body in bodies.items() for it in _flat(body, False)}
    for file, body in bodies.items():
        found |= {it: file for it in _flat(body, True) if called & _names_in(it)}
    given = {statement: _names_given_by(statement) for statement in top}
    new = list(found)
    while new:
        names = set().union(*map(_names_read_by, new))
        new = [it for it in top if it not in found and names & given[it]]
        found |= {it: top[it] for it in new}
    digests: dict[str, list[str]] = {}
    for statement, file in found.items():
        if not isinstance(statement, _IMPORTS):
            digests.setdefault(file, []).append(_digest(statement))
    return digests


def edited_among(makers: dict[str, list[str]]) -> list[str]:
    """The files that no longer have all of those statements."""

    def digests_in(file: str) -> set[str]:
        parts = (part for it in _statements(file) for part in ast.walk(it))
        return {_digest(part) for part in parts if isinstance(part, ast.stmt)}

    return [file for file, digests in makers.items() if not digests_in(file).issuperset(digests)]
