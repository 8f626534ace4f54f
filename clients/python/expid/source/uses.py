"""What a module does with the paths that it names, and when it first does anything."""

import ast
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Literal

from .texts import PATH_FUNCTIONS, PATH_METHODS, last_name

Use = Literal["write", "look", "other"]

_WRITING_METHODS = {"write_text", "write_bytes", "touch", "mkdir", "unlink"}
_WRITING_FUNCTIONS = {
    *("save", "save_file", "save_model", "save_pretrained", "save_checkpoint", "savefig"),
    *("savez", "savez_compressed", "savetxt", "dump", "imwrite", "to_csv", "to_json"),
    *("to_parquet", "basicConfig", "FileHandler", "SummaryWriter", "makedirs", "mkdir", "record"),
}
_WRITING_KEYWORDS = {"output_dir", "log_dir", "logging_dir", "save_dir", "default_root_dir"}
_LOOKING = {"exists", "isfile", "isdir", "is_file", "is_dir", "print", "info", "debug"}
_HARMLESS = {
    *PATH_FUNCTIONS,
    *PATH_METHODS,
    *("getLogger", "basicConfig", "filterwarnings", "print", "compile", "TypeVar", "NewType"),
    *("namedtuple", "dataclass", "field", "auto", "get", "getenv", "setdefault", "insert"),
    *("append", "int", "float", "dict", "list", "set", "tuple", "frozenset", "range", "len"),
    *("ArgumentParser", "add_argument", "parse_args", "seed", "manual_seed", "getcwd", "cwd"),
    *("no_grad", "lru_cache", "wraps", "device", "is_available"),
}


def _opens_to_write(call: ast.Call, mode_at: int) -> bool:
    modes = [
        *call.args[mode_at : mode_at + 1],
        *(k.value for k in call.keywords if k.arg == "mode"),
    ]
    return any(
        isinstance(mode, ast.Constant) and mode.value in ("w", "wb", "wt", "a", "ab", "at")
        for mode in modes
    )


class Uses:
    def __init__(self, parents: Mapping[ast.AST, ast.AST]) -> None:
        self._parents = parents
        self._loads: dict[str, list[ast.AST]] = defaultdict(list)
        self._of_names: dict[str, set[Use]] = {}
        for node in parents:
            if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load):
                self._loads[node.id].append(node)

    def whole(self, node: ast.AST) -> ast.AST:
        """The largest expression that builds a path from `node`."""
        while True:
            match parent := self._parents[node]:
                case ast.BinOp() | ast.FormattedValue() | ast.JoinedStr():
                    pass
                case ast.Attribute(attr=name) if name in PATH_METHODS or name == "parent":
                    pass
                case ast.Call(function) if last_name(function) in PATH_FUNCTIONS | PATH_METHODS:
                    pass
                case _:
                    return node
            node = parent

    def of(self, node: ast.AST) -> set[Use]:
        """All that becomes of the path that `node` is a part of."""
        node = self.whole(node)
        match parent := self._parents[node]:
            case ast.Assign(targets=[ast.Name(id=name)]):
                return self._of_name(name)
            case ast.keyword(arg=name) if name in _WRITING_KEYWORDS:
                return {"write"}
            case ast.keyword():
                parent = self._parents[parent]
        if isinstance(parent, ast.Attribute) and isinstance(
            call := self._parents[parent], ast.Call
        ):
            called: str | None = parent.attr
            writes = called in _WRITING_METHODS or (called == "open" and _opens_to_write(call, 0))
        elif isinstance(parent, ast.Call):
            called = last_name(parent.func)
            writes = called in _WRITING_FUNCTIONS or (
                called == "open" and _opens_to_write(parent, 1)
            )
        else:
            return {"other"}
        return {"write" if writes else "look" if called in _LOOKING else "other"}

    def _of_name(self, name: str) -> set[Use]:
        if name not in self._of_names:
            self._of_names[name] = {"other"}  # for a name that is assigned from itself
            uses = {use for load in self._loads[name] for use in self.of(load)}
            self._of_names[name] = uses or {"other"}
        return self._of_names[name]


def action_lines(tree: ast.Module) -> Iterator[int]:
    """The lines that may read a file when the module is imported."""
    pending: list[ast.AST] = [tree]
    while pending:
        match node := pending.pop():
            case ast.FunctionDef() | ast.AsyncFunctionDef():
                pending += [node.args, *node.decorator_list]
            case ast.If(ast.Compare(ast.Name("__name__"), [ast.Eq()])) | ast.Lambda():
                pass
            case ast.Call(function) if last_name(function) not in _HARMLESS:
                yield node.lineno
            case _:
                pending += ast.iter_child_nodes(node)
