"""Which variable a name means, and which file an import means."""

from __future__ import annotations

import ast
import os
import sys
from collections import Counter
from collections.abc import Iterable, Iterator

from .boxes import view_of
from .graph import Node
from .program import Call, Program, Site
from .things import Key, Thing, invoke

_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda, ast.ClassDef)


def bound_names(trees: Iterable[ast.AST]) -> Iterator[str]:
    """The names that some code binds, but for those in its own functions and comprehensions."""
    pending = list(trees)
    while pending:
        tree = pending.pop()
        if isinstance(tree, ast.Name):
            if not isinstance(tree.ctx, ast.Load):
                yield tree.id
            continue
        if isinstance(tree, ast.alias):
            yield tree.asname or tree.name.partition(".")[0]
        elif name := getattr(tree, "name", None) or getattr(tree, "rest", None):
            yield name
        if isinstance(tree, ast.comprehension):
            pending += [tree.iter, *tree.ifs]
        elif not isinstance(tree, _SCOPES):
            pending += ast.iter_child_nodes(tree)


class Scope:
    """A function's variables or, with a `holder`, a module's or a class's."""

    def __init__(
        self, program: Program, tree: ast.AST, parent: Scope | None, holder: Thing | None = None
    ) -> None:
        self.program, self.tree, self.parent, self.holder = program, tree, parent, holder
        self.variables: dict[str, Node] = {}
        self.names: set[str] = set()
        self.declared: dict[str, type] = {}  # global or nonlocal
        self.shared: set[str] = set()  # declared so here, or by a function within
        self.read_by_functions: set[str] = set()  # by those that are defined within
        self.bindings = Counter[str]()  # how many statements assign each name
        self._lines: dict[str, tuple[int, int]] = {}

    def survey(self, body: list[ast.stmt] | list[ast.expr], parameters: Iterable[str] = ()) -> None:
        for each in ast.walk(self.tree):
            if isinstance(each, ast.Name):
                first, last = self._lines.get(each.id, (each.lineno, each.lineno))
                self._lines[each.id] = (min(first, each.lineno), max(last, each.lineno))
            elif isinstance(each, (ast.Global, ast.Nonlocal)):
                self.shared.update(each.names)
        self.bindings.update(parameters)
        self.names = {*bound_names(body), *parameters}

    def variable(self, name: str) -> Node:
        if name not in self.variables:
            self.variables[name] = self.holder.field(name) if self.holder else self.program.node()
        return self.variables[name]

    def owner(self, name: str) -> Scope:
        scope = self
        while scope.parent:
            declared = scope.declared.get(name)
            is_visible = scope is self or not scope.holder  # a method cannot see its class's
            if is_visible and name in scope.names and not declared:
                break
            scope = scope.parent
            while declared is ast.Global and scope.parent:
                scope = scope.parent
        return scope

    def is_only_within(self, name: str, tree: ast.stmt) -> bool:
        first, last = self._lines.get(name, (0, 0))
        return tree.lineno <= first and last <= (tree.end_lineno or 0)


class Module(Thing):
    """One of the program's modules or packages. `stem` is its path without `.py`."""

    def __init__(self, modules: Modules, stem: str) -> None:
        super().__init__(modules.program)
        self.modules, self.stem = modules, stem

    def attribute(self, key: Key | None, out: Node, site: Site) -> None:
        if key == "__dict__":
            out.add(view_of(self, site))
            return
        self.read(key, out)
        if inner := self.modules.at(os.path.join(self.stem, str(key))):
            out.add(inner)

    def method(self, name: str, receiver: Node, call: Call) -> None:
        member = self.program.node()
        self.attribute(name, member, call.site)
        invoke(member, call)

    def on_escape(self, site: Site) -> None:
        self.lend()
        super().on_escape(site)


def stem_of(file: str) -> str:
    return os.path.splitext(file)[0].removesuffix(f"{os.sep}__init__")


class Modules:
    def __init__(self, program: Program, files: Iterable[str], root: str) -> None:
        self.program = program
        self._stems = {stem_of(file) for file in files}
        for stem in list(self._stems):  # a package needs no `__init__.py`
            while (stem := os.path.dirname(stem)).startswith(root + os.sep):
                self._stems.add(stem)
        self._directories = [root, *program.process.import_path()]
        self._made: dict[str, Module] = {}
        self._found: dict[tuple[str, str], list[Thing]] = {}

    def at(self, stem: str) -> Module | None:
        if stem in self._stems and stem not in self._made:
            self._made[stem] = Module(self, stem)
        return self._made.get(stem)

    def find(self, name: str, importer: str, level: int = 0) -> list[Thing]:
        """What an import may give. A module that is not loaded yet may be any of its name."""
        directory, relative = os.path.dirname(importer), name.replace(".", os.sep)
        if level:
            stem = os.path.normpath(os.path.join(directory, *[".."] * (level - 1), relative))
            self._stems.update([stem] if os.path.isdir(stem) else [])
            return [self.at(stem) or self.program.opaque]
        if (name, directory) not in self._found:
            self._found[name, directory] = self._search(name, directory, relative)
        return self._found[name, directory]

    def _search(self, name: str, directory: str, relative: str) -> list[Thing]:
        if name.partition(".")[0] == "expid":
            return [self.program.named(name)]
        if file := self.program.process.module_file(name):
            stems = [stem_of(file)]
        elif name.partition(".")[0] in sys.stdlib_module_names:
            stems = []
        else:
            stems = [os.path.join(each, relative) for each in (directory, *self._directories)]
            if not self._stems.intersection(stems):
                stems = sorted(stem for stem in self._stems if stem.endswith(os.sep + relative))
        own: list[Thing] = [module for stem in stems if (module := self.at(stem))]
        return own or [self.program.named(name)]
