"""Follows labels through Python's statements. Fields and functions are told apart by name alone."""

import ast
import re
import sys
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator

from . import marks as m
from . import names
from .marks import HOLDS_OPTIONS, NONE, Findings, Form, Marks, derived, marked, only, union
from .shell import PYTHON, Shell

Function = ast.FunctionDef | ast.AsyncFunctionDef
_SCOPES = (Function, ast.Lambda, ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
STATUS = {"st_mode": m.MODE, "access": m.MODE, "st_size": m.SIZE, "getsize": m.SIZE}
STATUS |= {"tell": m.POSITION, "fstat": m.POSITION}
STATUS |= {f"{it}{at}time": m.TIME for it in ("st_", "get") for at in ("m", "c", "a", "birth")}


def text_of(node: ast.AST | None) -> str | None:
    return node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else None


def last_name(node: ast.AST) -> str:
    return str(getattr(node, "id", getattr(node, "attr", "")))


def is_text(node: ast.AST) -> bool:
    if isinstance(node, ast.BinOp):
        return is_text(node.right)
    return isinstance(node, ast.JoinedStr) or text_of(node) is not None


def as_text(marks: Marks) -> Marks:
    held = only(marks, Form.HELD)
    return (marks - held) | marked(Form.WHOLE, *(it.label for it in held))


def _under_own_key(marks: Marks) -> Marks:
    """Of a config's values that are copied one by one. Their keys still tell them apart."""
    values = marks & marked(Form.WHOLE, m.ALL_FIELDS, m.FILE)
    return (marks - values) | marked(Form.HELD, *(it.label for it in values))


def own_entries(marks: Marks) -> Marks:
    """What the job has put into a mapping itself. The config and the options go by their keys."""
    labels = {it.label for it in only(marks, Form.HELD)} - {m.ALL_FIELDS, m.FILE, m.OPTIONS}
    return marked(Form.WHOLE, *labels)


def item_of(marks: Marks) -> Marks:
    """Only a collection of paths is told from a text."""
    return only(marks, Form.INSIDE, Form.HELD) | m.last_name(marks)


def _directly_in(scope: ast.AST) -> Iterator[ast.AST]:
    for child in ast.iter_child_nodes(scope):
        yield child
        if not isinstance(child, _SCOPES):
            yield from _directly_in(child)


def _set_in(owner: ast.ClassDef) -> set[str]:
    statements = (it for it in owner.body if isinstance(it, ast.Assign | ast.AnnAssign))
    names_set = (it for statement in statements for it in ast.walk(statement))
    return {it.id for it in names_set if isinstance(it, ast.Name) and isinstance(it.ctx, ast.Store)}


def parameters(arguments: ast.arguments) -> list[str]:
    return [it.arg for it in (*arguments.posonlyargs, *arguments.args)]


class Syntax(ABC):
    def __init__(self, found: Findings, shell: Shell, modules: Iterable[str]) -> None:
        """`modules` are the names of the job's own files and of their directories."""
        self._found, self._shell, self._modules = found, shell, set(modules)
        self._trees: dict[str, ast.Module] = {}
        self._functions: dict[str, list[Function]] = defaultdict(list)
        self._imports: dict[str, str] = {}
        self._mentioned = {"__repr__", "__str__"}  # a package may call any other function
        self._class_fields: set[str] = set()
        self._locals: dict[ast.AST, set[str]] = {}
        self._scopes: list[ast.AST] = []
        self._declared: set[str] = set()  # the options that some parser of the job's has
        self._caught = {"StopIteration"}  # the errors that need not end the job
        self._handed: set[str] = set()  # the names that are given to calls
        self._values: dict[str, list[ast.expr]] = defaultdict(list)  # that each name is set to
        self._parses_options = self._reads_argv = self._sets_globals = False

    def add(self, text: str, is_run: bool) -> None:
        """`is_run` if a command starts it. A module that is imported may have an unused parser."""
        if text in self._trees:
            return
        self._trees[text] = ast.parse(text)
        self._found.size += 1
        self._parses_options |= is_run and bool(re.search(r"\.parse_(known_)?args\(", text))
        self._reads_argv |= is_run and "argv" in text
        self._sets_globals |= bool(re.search(r"\b(globals|locals|exec)\(", text))
        for node in ast.walk(self._trees[text]):
            match node:
                case ast.Call(_, given, keywords):
                    self._handed.update(map(last_name, [*given, *(it.value for it in keywords)]))
                case ast.ExceptHandler(ast.expr() as kinds):
                    self._caught.update(map(last_name, ast.walk(kinds)))
                case ast.Assign(targets, value):
                    for target in targets:
                        self._values[last_name(target)].append(value)
                case ast.AnnAssign(target, value=ast.expr() as value) | ast.NamedExpr(
                    target, value
                ):
                    self._values[last_name(target)].append(value)
                case ast.Name(name) | ast.Attribute(_, name):
                    self._mentioned.add(name)
                case ast.FunctionDef(name) | ast.AsyncFunctionDef(name):
                    self._functions[name].append(node)
                case ast.ClassDef(name, body=body):
                    made = (it for it in body if isinstance(it, Function) and it.name == "__init__")
                    self._functions[name] += made
                    self._class_fields |= _set_in(node)
                case ast.Import(aliases):
                    for it in aliases:
                        top = it.name.partition(".")[0]
                        self._imports[it.asname or top] = it.name if it.asname else top
                case ast.ImportFrom(module, aliases, level):
                    for it in aliases:
                        self._imports[it.asname or it.name] = f"{'.' * level}{module}.{it.name}"

    def read(self) -> None:
        for tree in self._trees.values():
            self._marks(tree)
        for name, functions in self._functions.items():
            if name not in self._mentioned or names.CALLED_UNNAMED.fullmatch(name):
                self._found.hand_over(union(self._found[it] for it in functions))
        if not (self._parses_options or self._reads_argv):  # A package takes the arguments.
            for option in self._found.options - self._declared:
                self._found.hand_over(self._found["option", option])
            self._found.add("unnamed", self._found["option", ""])

    # Names.

    def _variable(self, name: str) -> Hashable:
        return next((it for it in self._scopes[::-1] if name in self._locals[it]), None), name

    def _enter(self, scope: ast.AST) -> None:
        if scope not in self._locals:
            inner = list(_directly_in(scope))
            bound = {it.arg for it in inner if isinstance(it, ast.arg)}
            bound |= {
                it.id
                for it in inner
                if isinstance(getattr(it, "ctx", 0), ast.Store) and isinstance(it, ast.Name)
            }
            shared = (it.names for it in inner if isinstance(it, ast.Global | ast.Nonlocal))
            self._locals[scope] = bound.difference(*shared)
        self._scopes.append(scope)

    def _dotted(self, node: ast.AST) -> str:
        """As `os.path.join` or `print`. An unknown object's attribute is `.name`."""
        match node:
            case ast.Name(name) if self._variable(name) == (None, name):
                return self._imports.get(name, name)
            case ast.Attribute(value, name):
                root = value
                while isinstance(root, ast.Attribute):
                    root = root.value
                is_imported = isinstance(root, ast.Name) and root.id in self._imports
                return f"{self._dotted(value) if is_imported else ''}.{name}"
        return ""

    def _is_own(self, dotted: str) -> bool:
        return dotted.partition(".")[0] in self._modules or bool(re.match(r"\.+\w+\.", dotted))

    def _is_installed(self, dotted: str) -> bool:
        package, dot, _ = dotted.partition(".")
        return (
            bool(package and dot)
            and package not in sys.stdlib_module_names
            and not self._is_own(dotted)
        )

    def _member(self, holder: Marks, key: str) -> Marks:
        found = self._found
        marks = found[".", key] | (found.mentioned(key) if key in found.fields else NONE)
        if m.Mark(m.SECTION, Form.HELD) in holder:
            marks |= found.mentioned(f"{m.SECTION}_{key}")
        if holder | found[m.LOOSE] >= HOLDS_OPTIONS or not self._parses_options:
            marks |= found["option", key] | found["any option"]
        return marks | (found["$", key] if key.isupper() else NONE)

    def _assign(self, target: ast.AST, marks: Marks, value: ast.AST | None = None) -> None:
        if isinstance(value, ast.Call) and last_name(value.func) == "open":
            path = [
                *value.args[:1],
                *([value.func.value] if isinstance(value.func, ast.Attribute) else []),
            ]
            self._found.add(("name of", last_name(target)), union(map(self._marks, path)))
        match target, value:
            case ast.Name(name), _:
                self._found.add(self._variable(name), marks)
            case ((ast.Tuple(parts) | ast.List(parts)), _):
                values = self._unpacked(value)
                for at, part in enumerate(parts):
                    is_known = len(values) == len(parts)
                    self._assign(part, values[at] if is_known else item_of(marks))
            case ast.Starred(inner), _:
                self._assign(inner, marks)
            case ast.Attribute(_, key) | ast.Subscript(_, ast.Constant(str(key))), _:
                if self._dotted(target).partition(".")[0] not in names.TRACKERS:
                    self._found.add((".", key), marks)
                    self._found.add(("$", key), marks)
                    self._found.hand_over(
                        marks if self._is_installed(self._dotted(target)) else NONE
                    )
                    if isinstance(target, ast.Subscript):
                        self._assign(target.value, only(marks, Form.DERIVED))
            case ast.Subscript(holder, key), _:
                marks = _under_own_key(marks)
                self._put_into(holder, derived(marks | self._marks(key)) | only(marks, Form.HELD))
            case _:
                self._found.use(marks)

    def _put_into(self, holder: ast.expr, marks: Marks) -> None:
        """It is followed only into a collection that can have no earlier name."""
        self._assign(holder, marks)
        values = self._values.get(last_name(holder))
        scope = self._scopes[-1] if self._scopes else None
        is_given = isinstance(scope, Function) and getattr(holder, "id", "") in parameters(
            scope.args
        )
        if is_given or not values or not all(map(self._is_new, values)):
            self._found.use(marks)

    def _is_new(self, value: ast.expr) -> bool:
        if isinstance(value, ast.Call):
            return last_name(value.func) not in ("get", "setdefault", "getattr", *self._functions)
        return not isinstance(
            value, ast.Name | ast.Attribute | ast.Subscript | ast.IfExp | ast.BoolOp
        )

    def _keeps(self, function: ast.expr) -> bool:
        return self._dotted(function) in ("str", "pathlib.Path", "os.path.abspath")

    def _unpacked(self, value: ast.AST | None) -> list[Marks]:
        match value:
            case ast.Call(ast.Name("map"), [function, items]) if self._keeps(function):
                return self._unpacked(items)
            case ast.Tuple(parts):
                return [self._marks(it) for it in parts]
            case ast.Subscript(words, ast.Slice(ast.Constant(1), None)) if (
                self._dotted(words) == "sys.argv"
            ):
                return [it.marks for it in self._found.arguments(PYTHON)]
        return []

    # Statements and expressions.

    def _of_children(self, node: ast.AST) -> Marks:
        return union(map(self._marks, ast.iter_child_nodes(node)))

    def _test(self, test: ast.expr, branches: list[ast.stmt]) -> None:
        """A choice of what to log says nothing."""
        marks = self._marks(test)
        if branches and all(map(self._only_logs, branches)):
            return
        marks = self._found.test(marks)
        is_noted = marks == m.DIRTY and branches and all(map(self._only_notes, branches))
        self._found.use(NONE if is_noted else marks)

    def _only_notes(self, statement: ast.stmt) -> bool:
        """As a job does that saves its uncommitted changes, or adds "-dirty" to its commit."""
        match statement:
            case ast.Assign([target], value) | ast.AugAssign(target, value=value) if is_text(value):
                self._assign(target, m.DIRTY)
                return True
            case ast.With(body=body):
                return all(map(self._only_notes, body))
            case ast.Expr(
                ast.Call(ast.Attribute(_, "write" | "write_text" | "write_bytes"), given)
            ):
                return bool(union(map(self._marks, given)) & m.DIRTY)
        return self._only_logs(statement)

    def _loop(self, target: ast.expr, items: ast.expr) -> None:
        marks = self._marks(items)
        if isinstance(items, ast.Call) and self._dotted(items.func) in (".items", ".values"):
            values = (marks & marked(Form.WHOLE, m.ALL_FIELDS, m.FILE)) | own_entries(marks)
            self._assign(getattr(target, "elts", [target])[-1], values)
            marks -= values
        if isinstance(items, ast.Call) and self._dotted(items.func).endswith(".walk"):
            self._assign(getattr(target, "elts", [target])[0], m.above(marks))
        self._assign(target, item_of(marks))
        self._found.use(m.last_name(marks))

    def _only_logs(self, statement: ast.stmt) -> bool:
        match statement:
            case ast.Expr(ast.Call(function, given)):
                dotted = self._dotted(function)
                if names.ACTING.fullmatch(dotted):  # Only a refusal ends a job without a result.
                    status = getattr(given[0], "value", 1) if given else 0
                    return dotted.endswith("exit") and status != 0
                return dotted == "print" or bool(names.LOGGING.fullmatch(dotted))
            case ast.Raise(ast.expr() as error):
                return last_name(getattr(error, "func", error)) not in self._caught
        return isinstance(statement, ast.Raise | ast.Pass)

    def _marks(self, node: ast.AST) -> Marks:
        if not isinstance(node, _SCOPES):
            return self._visit(node)
        self._enter(node)
        marks = self._visit(node)
        self._scopes.pop()
        return marks

    def _visit(self, node: ast.AST) -> Marks:
        found = self._found
        match node:
            case ast.expr():
                return self._value(node)
            case ast.arg(name):
                told = NONE if self._parses_options else found["option", name] | found["unnamed"]
                function = getattr(self._scopes[-1], "name", "<lambda>")
                is_entry = getattr(self._scopes[-1], "decorator_list", ()) or "main" in function
                is_entry = is_entry or function in self._handed
                found.add(
                    self._variable(name), found.mentioned(name) | (told if is_entry else NONE)
                )
            case ast.arguments(defaults=defaults):
                for name, default in zip(parameters(node)[::-1], defaults[::-1], strict=False):
                    found.add(self._variable(name), self._marks(default))
                for named, given in zip(node.kwonlyargs, node.kw_defaults, strict=True):
                    found.add(self._variable(named.arg), self._marks(given) if given else NONE)
                self._of_children(node)
            case ast.ClassDef():
                self._of_children(node)
                for name in _set_in(node):
                    found.add((".", name), found[self._variable(name)])
            case ast.Assign(targets, value):
                for target in targets:
                    self._assign(target, self._marks(value), value)
            case ast.AnnAssign(target, value=ast.expr() as value) | ast.AugAssign(
                target, value=value
            ):
                self._assign(target, self._marks(value))
            case ast.withitem(value, ast.expr() as target):
                self._assign(target, self._marks(value), value)
            case ast.For(target, items) | ast.comprehension(target, items):
                self._loop(target, items)
                for test in getattr(node, "ifs", ()):
                    self._test(test, [])
                self._of_children(node)
            case ast.If(test, body, orelse) | ast.While(test, body, orelse):
                self._test(test, body + orelse)
                self._of_children(node)
            case ast.Try(body, [_, *_]):
                # Whether a conversion fails tells something of its argument.
                for call in (it for statement in body for it in ast.walk(statement)):
                    if isinstance(call, ast.Call) and names.FAILING.fullmatch(
                        self._dotted(call.func)
                    ):
                        found.use(self._marks(call))
                self._of_children(node)
            case ast.Raise(ast.Call(_, given)):
                found.add("raised", m.derived(as_text(union(map(self._marks, given)))))
                self._of_children(node)
            case ast.ExceptHandler(name=str(name)):
                found.add(self._variable(name), found["raised"])
                self._of_children(node)
            case ast.Match(subject):
                found.use(as_text(self._marks(subject)))
                self._of_children(node)
            case ast.Return(ast.expr() as value):
                found.add(self._scopes[-1], self._marks(value))
            case ast.keyword(value=value):
                return self._marks(value)
            case _:
                self._of_children(node)
        return NONE

    def _value(self, node: ast.expr) -> Marks:
        found = self._found
        match node:
            case ast.Constant(str(text)):
                is_git = re.match(r"git\b|rev-(parse|list)$", text)
                expanded = union(found["$", it] for it in re.findall(r"\$\{?(\w+)", text))
                return expanded | found.mentioned(text) | (m.of_git(text) if is_git else NONE)
            case ast.Name("__file__" | "__path__") | ast.Attribute(_, "__file__" | "co_filename"):
                return marked(Form.WHOLE, m.DIRECTORY)
            case ast.Subscript(path, ast.Constant()) if self._dotted(path) == "sys.path":
                return marked(Form.WHOLE, m.DIRECTORY)
            case ast.Name() | ast.Attribute() if self._dotted(node) == "sys.argv":
                return found["arguments"]
            case ast.Name(name):
                dotted = self._dotted(node)
                imported = found[None, dotted.rpartition(".")[2]] if self._is_own(dotted) else NONE
                if self._sets_globals and self._variable(name) == (None, name):
                    imported |= self._member(HOLDS_OPTIONS, name)
                return found[self._variable(name)] | imported | self._of_function(dotted)
            case ast.Attribute(value, name):
                opened = found["name of", last_name(value)] if name == "name" else NONE
                return self._attribute(node, self._marks(value), name) | opened
            case ast.Subscript(words, ast.Constant(int(at))) if (
                at >= 0 and self._dotted(words) == "sys.argv"
            ):
                return found[PYTHON, at - 1] if at else marked(Form.WHOLE, m.DIRECTORY)
            case ast.Subscript(value, key):
                return self._subscript(value, key)
            case ast.Call():
                return self._call(node)
            case ast.BinOp(left, ast.Div(), right):
                return m.joined(self._marks(left), text_of(right)) | self._marks(right)
            case ast.BinOp(left, ast.Add(), right):
                return self._concatenate([left, right])
            case ast.BinOp(left, ast.Mod(), right):
                return as_text(self._concatenate([left, right]))
            case ast.JoinedStr(parts):
                return as_text(self._concatenate(parts))
            case ast.List([first, *_]) | ast.Tuple([first, *_]) if text_of(first) == "git":
                return m.of_git(" ".join(text_of(it) or "$" for it in node.elts))
            case ast.Compare(_, [_], [right]) if self._dotted(right) == "sys.path":
                return NONE
            case ast.Compare(left, [_], [ast.Constant(None | "" | 0)]):
                is_size = {m.SIZE, m.POSITION}.issuperset(it.label for it in self._marks(left))
                return NONE if is_size else found.test(self._marks(left))
            case ast.Compare(left, [ast.In() | ast.NotIn()], [holder]) if (
                text_of(left) in found.fields
            ):
                return found.test(self._marks(left)) | derived(self._marks(holder))
            case ast.UnaryOp(ast.Not(), operand):
                return found.test(self._marks(operand)) - marked(Form.DERIVED, m.SIZE, m.POSITION)
            case ast.IfExp(test, body, orelse):
                choice = found.test(self._marks(test))
                choice = choice if is_text(body) or is_text(orelse) else derived(choice)
                return choice | self._marks(body) | self._marks(orelse)
            case ast.Dict(keys, values):
                return union(
                    self._entry(*it) for it in zip(map(text_of, keys), values, strict=True)
                ) | union(derived(self._marks(it)) for it in keys if it and not text_of(it))
            case ast.DictComp(key, value, loops):
                for loop in loops:
                    self._marks(loop)
                return derived(self._marks(key)) | _under_own_key(self._marks(value))
            case ast.BoolOp(ast.And(), [*tests, last]):
                return found.test(union(map(self._marks, tests))) | self._marks(last)
            case ast.NamedExpr(target, value):
                self._assign(target, self._marks(value))
                return self._marks(value)
            case ast.Yield() | ast.YieldFrom():
                found.add(self._scopes[-1], self._of_children(node))
                return NONE
            case ast.BinOp() | ast.UnaryOp() | ast.Compare() | ast.Lambda():
                return derived(self._of_children(node))
        return self._of_children(node)

    def _entry(self, key: str | None, value: ast.expr) -> Marks:
        marks = self._marks(value)
        self._found.add((".", key), marks)
        self._found.add(("$", key), marks if key and key.isupper() else NONE)
        held = marked(Form.HELD, *(it.label for it in only(marks, Form.WHOLE)))
        return only(marks, Form.DERIVED, Form.HELD) | held if key else marks

    def _concatenate(self, parts: list[ast.expr]) -> Marks:
        marks = NONE
        for part in parts:
            text = text_of(part) or ""
            marks = (m.joined(marks, text) if text.startswith("/") else marks) | self._marks(part)
        return marks

    def _of_function(self, dotted: str) -> Marks:
        """What it gives, whether it is called here or is handed on, as a key for sorting is."""
        name = dotted.rpartition(".")[2]
        status = STATUS.get(name.removesuffix("_ns").lower()) if "." in dotted else None
        returned = union(self._found[it] for it in self._functions.get(name, ()))
        return returned | (marked(Form.DERIVED, status) if status else NONE)

    def _attribute(self, node: ast.expr, holder: Marks, name: str) -> Marks:
        dotted = self._dotted(node)
        if name in ("parent", "parents"):
            return m.above(holder)
        if name == "suffix":  # That of the config says only how to parse it.
            places = marked(Form.WHOLE, m.CONFIG, m.FILE, m.DATA)
            self._found.used.update(f"suffix of {it.label}" for it in holder & places)
            return m.last_name(holder - places)
        own = self._found[None, name] if self._is_own(dotted) else NONE
        whole = holder - only(holder, Form.HELD)
        rest = whole if name in ("stdout", "returncode", "path", "hexsha") else m.last_name(whole)
        rest |= derived(whole) if name == "parts" else NONE
        rest |= only(holder, Form.HELD) if name == "__dict__" else NONE
        return self._member(holder, name) | self._of_function(dotted) | own | rest

    def _subscript(self, value: ast.expr, key: ast.expr) -> Marks:
        holder = self._marks(value)
        if (text := text_of(key)) is not None:
            return self._member(holder, text) | m.last_name(holder)
        if isinstance(value, ast.Attribute) and value.attr == "parents":
            return holder
        if isinstance(value, ast.Call) and self._dotted(value.func).endswith("stat"):
            return marked(Form.DERIVED, m.TIME, m.MODE, m.SIZE)
        if holder >= HOLDS_OPTIONS and isinstance(key, ast.JoinedStr | ast.BinOp):
            return self._found["arguments"] | derived(self._marks(key))
        is_short = isinstance(key, ast.Slice) and not key.lower  # as a commit often is
        kept = holder & marked(Form.WHOLE, m.COMMIT) if is_short else NONE
        return kept | own_entries(holder) | item_of(holder - kept) | derived(self._marks(key))

    @abstractmethod
    def _call(self, call: ast.Call) -> Marks: ...
