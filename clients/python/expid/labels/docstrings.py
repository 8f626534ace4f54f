"""Whether a package is handed a docstring, which it may put in a prompt or in a schema."""

import ast
import sys
from collections.abc import Collection, Iterable

from .names import FRAMEWORKS, set_of

_Definition = ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef
# These make nothing of a docstring, or only a help text.
_INDIFFERENT = {
    *sys.stdlib_module_names,
    *(FRAMEWORKS - {"pydantic"}),
    *set_of("expid click typer attr numba triton gym gymnasium torchmetrics typing_extensions"),
}


def _takers(definition: _Definition) -> set[str]:
    """The names in its decorators and bases."""
    trees = [*definition.decorator_list, *getattr(definition, "bases", ())]
    parts = (part for tree in trees for part in ast.walk(tree))
    return {it.id if isinstance(it, ast.Name) else getattr(it, "attr", "") for it in parts}


def hands_on_docstrings(sources: Iterable[str], modules: Collection[str]) -> bool:
    """`modules` are the project's own."""
    foreign: set[str] = set()
    definitions: list[_Definition] = []
    for text in sources:
        try:
            tree = ast.parse(text)
        except (SyntaxError, ValueError, RecursionError):
            continue  # Such source counts by its bytes.
        for node in ast.walk(tree):
            if isinstance(node, _Definition):
                definitions.append(node)
            elif isinstance(node, ast.Import | ast.ImportFrom) and not getattr(node, "level", 0):
                for alias in node.names:
                    package = getattr(node, "module", alias.name).partition(".")[0]
                    if package not in _INDIFFERENT and package not in modules:
                        foreign.add(alias.asname or alias.name.partition(".")[0])
    takers = {it: _takers(it) for it in definitions}
    while taken := [it for it, names in takers.items() if names & foreign]:
        for definition in taken:
            if ast.get_docstring(definition):
                return True
            foreign.add(definition.name)
            del takers[definition]
    return False
