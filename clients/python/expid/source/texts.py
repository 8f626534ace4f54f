"""The text that an expression stands for, where that can be told without running the program."""

import ast
import re
from collections import Counter
from collections.abc import Sequence

# Stands for the module's own path, so that a result holds wherever the module lies.
OWN_FILE = "\0"

_UNCHANGING = {"str", "fspath", "abspath", "realpath", "normpath", "expanduser"}
_UNCHANGING_METHODS = {"resolve", "absolute", "expanduser", "as_posix"}
_JOINING = {"join", "Path", "PurePath", "PosixPath"}
PATH_FUNCTIONS = {*_UNCHANGING, *_JOINING, "dirname"}
PATH_METHODS = {*_UNCHANGING_METHODS, "joinpath", "with_name", "with_suffix", "format"}
SCRATCH_SPACES = ("SCRATCH", "LOCAL_SCRATCH", "SLURM_TMPDIR", "TMPDIR")
_PLACES = {"HOME": "~", **{name: f"${name}" for name in SCRATCH_SPACES}}
_LONGEST = 4096
_DEEPEST = 24
_PLACEHOLDER = re.compile(r"\{[^{}/]*\}|%[0-9.]*[sdf]|(?<=\*)\*(?!/)")


def last_name(node: ast.AST) -> str | None:
    """`c`, for both `c` and `a.b.c`."""
    if isinstance(node, ast.Name):
        return node.id
    return node.attr if isinstance(node, ast.Attribute) else None


def _bound_name(node: ast.AST) -> str | None:
    match node:
        case ast.Name(id=name, ctx=ast.Store()) | ast.arg(arg=name):
            return name
        case ast.alias():
            return node.asname or node.name
        case ast.MatchAs() | ast.MatchStar():
            return node.name
    return None


class Texts:
    """Evaluates strings and paths in one module. A name has a value if it is bound only once."""

    def __init__(self, nodes: Sequence[ast.AST]) -> None:
        bindings = Counter(map(_bound_name, nodes))
        self._values: dict[str, ast.expr] = {}
        self._known: dict[ast.AST, str | None] = {}
        for node in nodes:
            match node:
                case (
                    ast.Assign(targets=[ast.Name(id=name)], value=value)
                    | ast.AnnAssign(target=ast.Name(id=name), value=ast.expr() as value)
                ) if bindings[name] == 1:
                    self._values[name] = value

    def of(self, node: ast.AST, depth: int = 0) -> str | None:
        if node not in self._known and depth < _DEEPEST:
            text = self._evaluate(node, depth + 1)
            self._known[node] = text if text is None or len(text) <= _LONGEST else None
        return self._known.get(node)

    def _join(self, separator: str, parts: Sequence[ast.AST | str], depth: int) -> str | None:
        texts = [part if isinstance(part, str) else self.of(part, depth) for part in parts]
        if len(parts) > 1 and (separator or (texts[1] or "").startswith("/")):
            texts[0] = self._place(parts[0], depth) or texts[0]
        known = [text for text in texts if text is not None]
        return separator.join(known) if len(known) == len(texts) else None

    def _place(self, node: ast.AST | str, depth: int) -> str | None:
        """The home directory or the scratch space at which a path begins."""
        match node:
            case ast.Call(ast.Attribute(ast.Name("Path") | ast.Attribute(_, "Path"), "home"), []):
                return "~"
            case ast.Subscript(source, ast.Constant(str(name))) | ast.Call(
                source, [ast.Constant(str(name)), *_]
            ) if name in _PLACES and re.search("environ|getenv", ast.unparse(source)):
                return _PLACES[name]
            case ast.Name(name) if name in self._values and depth < _DEEPEST:
                return self._place(self._values[name], depth + 1)
            case ast.FormattedValue(inner) | ast.Call(ast.Name("Path" | "str"), [inner]):
                return self._place(inner, depth + 1)
        return None

    def _evaluate(self, node: ast.AST, depth: int) -> str | None:
        match node:
            case ast.Constant(value=str(text)) if OWN_FILE not in text:
                return text
            case ast.Name(id="__file__"):
                return OWN_FILE
            case ast.Name(id=name) if name in self._values:
                return self.of(self._values[name], depth)
            case ast.JoinedStr(values=values):
                return self._join("", values, depth)
            case ast.FormattedValue(value=value, conversion=-1, format_spec=None):
                return self.of(value, depth)
            case ast.BinOp(left=left, op=ast.Add() | ast.Div() as operator, right=right):
                return self._join("/" * isinstance(operator, ast.Div), [left, right], depth)
            case ast.Attribute(value=value, attr="parent"):
                return self._join("/", [value, ".."], depth)
            case ast.Subscript(ast.Attribute(value, "parents"), ast.Constant(int(up))) if up < 64:
                return self._join("/", [value, *[".."] * (up + 1)], depth)
            case ast.Call():
                return self._call(node, depth)
        return None

    def _call(self, call: ast.Call, depth: int) -> str | None:
        name, arguments = last_name(call.func), call.args
        owner = call.func.value if isinstance(call.func, ast.Attribute) else None
        if name in ("getcwd", "cwd"):
            return "."
        if name == "dirname":
            return self._join("/", [*arguments, ".."], depth)
        if arguments and (name in _JOINING or name in _UNCHANGING):
            return self._join("/", arguments, depth)
        if owner and (name in _UNCHANGING_METHODS or name == "joinpath"):
            return self._join("/", [owner, *arguments], depth)
        if owner and name == "with_name":
            return self._join("/", [owner, "..", *arguments], depth)
        return None


class Patterns(Texts):
    """As Texts, with `*` for each part of a path that cannot be told."""

    def _evaluate(self, node: ast.AST, depth: int) -> str | None:
        text = super()._evaluate(node, depth)
        return "*" if text is None else _PLACEHOLDER.sub("*", text)
