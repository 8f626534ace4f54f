"""Which parts of a config file a program may walk through, and so may find in another order.

A mapping's order cannot matter if the program only looks up its keys by name. So the value that a
parser returns is followed through variables and lookups, and any other use hands a part of it on.
"""

import ast
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

Keys = tuple[str, ...]

_PARSERS = {"json", "json5", "yaml", "toml", "tomli", "tomllib"}
_LOADS = {"load", "loads", "safe_load", "full_load"}
_REFLECTION = {"globals", "locals", "eval", "exec"}


class _Module:
    def __init__(self, path: str) -> None:
        self.nodes = list(ast.walk(ast.parse(Path(path).read_bytes())))
        self.parents = {child: it for it in self.nodes for child in ast.iter_child_nodes(it)}
        self.names = [it for it in self.nodes if isinstance(it, ast.Name)]

    def parses(self) -> Iterator[ast.AST]:
        for node in self.nodes:
            match node:
                case ast.Call(ast.Attribute(ast.Name(parser), load), [_]):
                    if parser in _PARSERS and load in _LOADS:
                        yield node

    def uses(self, node: ast.AST, keys: Keys, shared: Collection[str]) -> Iterator[Keys]:
        """The parts that are handed on. A variable in `shared` is not followed."""
        parent = self.parents[node]
        match parent, self.parents.get(parent):
            case ast.Subscript(value, ast.Constant(str(key)), ast.Load()), _ if value is node:
                yield from self.uses(parent, (*keys, key), shared)
            case ast.Attribute(_, "get"), ast.Call(func, [ast.Constant(str(key)), *_]) as call if (
                func is parent
            ):
                yield from self.uses(call, (*keys, key), shared)
            case ast.Assign([ast.Name(name)]), _ if name not in shared:
                for use in self.names:
                    if use.id == name and isinstance(use.ctx, ast.Load):
                        yield from self.uses(use, keys, {*shared, name})
            case ast.Call(ast.Name("print")), _:
                pass
            case ast.Compare(ast.Constant(), [ast.In() | ast.NotIn()]), _:
                pass
            case _:
                yield keys

    def borrowed(self) -> Iterator[str]:
        """The names by which it may reach a variable of another module."""
        for node in self.nodes:
            match node:
                case ast.Attribute(_, name) | ast.alias(name):
                    yield name


def handed_on(paths: Sequence[str], fields: Collection[str]) -> list[Keys]:
    """`fields` are the top keys of a file that was opened once. The empty path is all of it."""
    modules = [_Module(path) for path in paths]
    shared = {name for module in modules for name in module.borrowed()}
    if "*" in shared or any(it.id in _REFLECTION for module in modules for it in module.names):
        return [()]
    parses = [set(it.uses(parse, (), shared)) for it in modules for parse in it.parses()]
    # The file may be read in some other way, unless one of these looks up most of its fields.
    found = (set(fields).intersection(keys[0] for keys in uses if keys) for uses in parses)
    is_parsed = any(2 * len(keys) >= len(fields) for keys in found)
    return sorted(set().union(*parses)) if is_parsed else [()]
