"""Follows labels through Python source. Fields and functions are told apart only by their names."""

import ast
import re
import sys
from collections import defaultdict
from collections.abc import Hashable, Iterable

from . import marks as m
from . import names
from .marks import NONE, Findings, Form, Mark, Marks, Word, derived, marked, only, union
from .shell import PRINTED, PYTHON, Shell

Function = ast.FunctionDef | ast.AsyncFunctionDef
_SCOPES = (Function, ast.Lambda, ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
_STATUS = {"st_mode": m.MODE, "access": m.MODE, "st_size": m.SIZE, "getsize": m.SIZE}
_STATUS |= {"tell": m.POSITION, "fstat": m.POSITION}
_STATUS |= {f"{it}{at}time": m.TIME for it in ("st_", "get") for at in ("m", "c", "a", "birth")}
_HOLDS_OPTIONS = marked(Form.HELD, m.OPTIONS)


def _text_of(node: ast.AST | None) -> str | None:
    return node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else None


def _is_text(node: ast.AST) -> bool:
    if isinstance(node, ast.BinOp):
        return _is_text(node.right)
    return isinstance(node, ast.JoinedStr) or _text_of(node) is not None


def _as_text(marks: Marks) -> Marks:
    held = only(marks, Form.HELD)
    return (marks - held) | marked(Form.WHOLE, *{it.label for it in held} - {m.OPTIONS})


def _under_own_key(marks: Marks) -> Marks:
    """Of a config's values that are copied one by one. Their keys still tell them apart."""
    values = marks & marked(Form.WHOLE, m.ALL_FIELDS, m.FILE)
    return (marks - values) | marked(Form.HELD, *(it.label for it in values))


def _item_of(marks: Marks) -> Marks:
    """Only a collection of paths is told from a text."""
    return only(marks, Form.INSIDE, Form.HELD) | m.last_name(marks)


def _set_in(owner: ast.ClassDef) -> set[str]:
    statements = (it for it in owner.body if isinstance(it, ast.Assign | ast.AnnAssign))
    names_set = (it for statement in statements for it in ast.walk(statement))
    return {it.id for it in names_set if isinstance(it, ast.Name) and isinstance(it.ctx, ast.Store)}


def _parameters(arguments: ast.arguments) -> list[str]:
    return [it.arg for it in (*arguments.posonlyargs, *arguments.args)]


class Python:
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
        self._parses_options = self._reads_argv = False

    def add(self, text: str) -> None:
        if text in self._trees:
            return
        self._trees[text] = ast.parse(text)
        self._found.size += 1
        self._parses_options |= bool(re.search(r"\.parse_(known_)?args\(", text))
        self._reads_argv |= "argv" in text
        for node in ast.walk(self._trees[text]):
            match node:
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
            self._found.hand_over(self._found["handed"])
            self._found.add("unnamed", self._found["option", ""])

    # Names.

    def _variable(self, name: str) -> Hashable:
        return next((it for it in self._scopes[::-1] if name in self._locals[it]), None), name

    def _enter(self, scope: ast.AST) -> None:
        if scope not in self._locals:
            inner = list(ast.walk(scope))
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

    def _member(self, holder: Marks, key: str) -> Marks:
        found = self._found
        marks = found[".", key] | (found.mentioned(key) if key in found.fields else NONE)
        if holder >= _HOLDS_OPTIONS or not self._parses_options:
            marks |= found["option", key] | found["any option"]
        return marks | (found["$", key] if key.isupper() else NONE)

    def _assign(self, target: ast.AST, marks: Marks, value: ast.AST | None = None) -> None:
        match target, value:
            case ast.Name(name), _:
                self._found.add(self._variable(name), marks)
            case ((ast.Tuple(parts) | ast.List(parts)), _):
                values = self._unpacked(value)
                for at, part in enumerate(parts):
                    is_known = len(values) == len(parts)
                    self._assign(part, values[at] if is_known else _item_of(marks))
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
        """What a function puts into its argument is not followed back to the caller."""
        self._assign(holder, marks)
        scope = self._scopes[-1] if self._scopes else None
        if isinstance(scope, Function) and getattr(holder, "id", "") in _parameters(scope.args):
            self._found.use(marks)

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
            case ast.Assign([target], value) | ast.AugAssign(target, value=value) if _is_text(
                value
            ):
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
            values = marks & marked(Form.WHOLE, m.ALL_FIELDS, m.FILE)
            self._assign(getattr(target, "elts", [target])[-1], values)
            marks -= values
        if isinstance(items, ast.Call) and self._dotted(items.func).endswith(".walk"):
            self._assign(getattr(target, "elts", [target])[0], m.above(marks))
        self._assign(target, _item_of(marks))
        self._found.use(m.last_name(marks))

    def _only_logs(self, statement: ast.stmt) -> bool:
        match statement:
            case ast.Expr(ast.Call(function)):
                dotted = self._dotted(function)
                return dotted == "print" or bool(names.LOGGING.fullmatch(dotted))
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
                is_entry = getattr(self._scopes[-1], "decorator_list", ()) or "main" in getattr(
                    self._scopes[-1], "name", ""
                )
                found.add(
                    self._variable(name), found.mentioned(name) | (told if is_entry else NONE)
                )
            case ast.arguments(defaults=defaults):
                for name, default in zip(_parameters(node)[::-1], defaults[::-1], strict=False):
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
                self._assign(target, self._marks(value))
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
            case ast.Match(subject):
                found.use(_as_text(self._marks(subject)))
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
                return found[self._variable(name)] | imported | self._of_function(dotted)
            case ast.Attribute(value, name):
                return self._attribute(node, self._marks(value), name)
            case ast.Subscript(words, ast.Constant(int(at))) if (
                at >= 0 and self._dotted(words) == "sys.argv"
            ):
                return found[PYTHON, at - 1] if at else marked(Form.WHOLE, m.DIRECTORY)
            case ast.Subscript(value, key):
                return self._subscript(value, key)
            case ast.Call():
                return self._call(node)
            case ast.BinOp(left, ast.Div(), right):
                return m.below(self._marks(left)) | self._marks(right)
            case ast.BinOp(left, ast.Add(), right):
                return self._concatenate([left, right])
            case ast.BinOp(left, ast.Mod(), right):
                return _as_text(self._concatenate([left, right]))
            case ast.JoinedStr(parts):
                return _as_text(self._concatenate(parts))
            case ast.List([first, *_]) | ast.Tuple([first, *_]) if _text_of(first) == "git":
                return m.of_git(" ".join(_text_of(it) or "$" for it in node.elts))
            case ast.Compare(_, [_], [right]) if self._dotted(right) == "sys.path":
                return NONE
            case ast.Compare(left, [_], [ast.Constant(None | "" | 0)]):
                is_size = {m.SIZE, m.POSITION}.issuperset(it.label for it in self._marks(left))
                return NONE if is_size else found.test(self._marks(left))
            case ast.Compare(left, [ast.In() | ast.NotIn()], [holder]) if (
                _text_of(left) in found.fields
            ):
                return found.test(self._marks(left)) | derived(self._marks(holder))
            case ast.UnaryOp(ast.Not(), operand):
                return found.test(self._marks(operand)) - marked(Form.DERIVED, m.SIZE, m.POSITION)
            case ast.IfExp(test, body, orelse):
                choice = found.test(self._marks(test))
                choice = choice if _is_text(body) or _is_text(orelse) else derived(choice)
                return choice | self._marks(body) | self._marks(orelse)
            case ast.Dict(keys, values):
                return union(
                    self._entry(*it) for it in zip(map(_text_of, keys), values, strict=True)
                ) | union(derived(self._marks(it)) for it in keys if it and not _text_of(it))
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
        return only(marks, Form.DERIVED, Form.HELD) if key else marks

    def _concatenate(self, parts: list[ast.expr]) -> Marks:
        marks = NONE
        for part in parts:
            is_below = re.match(r"/(?!\.\.)", _text_of(part) or "")
            marks = (m.below(marks) if is_below else marks) | self._marks(part)
        return marks

    def _of_function(self, dotted: str) -> Marks:
        """What it gives, whether it is called here or is handed on, as a key for sorting is."""
        name = dotted.rpartition(".")[2]
        status = _STATUS.get(name.removesuffix("_ns").lower()) if "." in dotted else None
        returned = union(self._found[it] for it in self._functions.get(name, ()))
        return returned | (marked(Form.DERIVED, status) if status else NONE)

    def _attribute(self, node: ast.expr, holder: Marks, name: str) -> Marks:
        dotted = self._dotted(node)
        if name in ("parent", "parents"):
            return m.above(holder)
        if name == "suffix":
            return NONE
        own = self._found[None, name] if self._is_own(dotted) else NONE
        whole = holder - only(holder, Form.HELD)
        rest = whole if name in ("stdout", "returncode", "path", "hexsha") else m.last_name(whole)
        rest |= derived(whole) if name == "parts" else NONE
        rest |= only(holder, Form.HELD) if name == "__dict__" else NONE
        return self._member(holder, name) | self._of_function(dotted) | own | rest

    def _subscript(self, value: ast.expr, key: ast.expr) -> Marks:
        holder = self._marks(value)
        if (text := _text_of(key)) is not None:
            return self._member(holder, text) | m.last_name(holder)
        if isinstance(value, ast.Attribute) and value.attr == "parents":
            return holder
        if isinstance(value, ast.Call) and self._dotted(value.func).endswith("stat"):
            return marked(Form.DERIVED, m.TIME, m.MODE, m.SIZE)
        is_short = isinstance(key, ast.Slice) and not key.lower  # as a commit often is
        kept = holder & marked(Form.WHOLE, m.COMMIT) if is_short else NONE
        return kept | _item_of(holder - kept) | derived(self._marks(key))

    # Calls.

    def _is_own(self, dotted: str) -> bool:
        return dotted.partition(".")[0] in self._modules or bool(re.match(r"\.+\w+\.", dotted))

    def _is_installed(self, dotted: str) -> bool:
        package, dot, _ = dotted.partition(".")
        return (
            bool(package and dot)
            and package not in sys.stdlib_module_names
            and not self._is_own(dotted)
        )

    def _bind(self, function: Function, call: ast.Call) -> None:
        arguments, found = function.args, self._found
        places = [it for it in _parameters(arguments) if it not in ("self", "cls")]
        every = [*places, *(it.arg for it in arguments.kwonlyargs)]
        spare = [it.arg for it in (arguments.vararg, arguments.kwarg) if it]
        for at, value in enumerate(call.args):
            is_spread = any(isinstance(it, ast.Starred) for it in call.args[: at + 1])
            for name in places + spare if is_spread else places[at : at + 1] or spare:
                found.add((function, name), self._marks(value))
        for keyword in call.keywords:
            marks = (
                self._entry(keyword.arg, keyword.value)
                if keyword.arg not in every
                else self._marks(keyword)
            )
            for name in [keyword.arg] if keyword.arg in every else spare:
                found.add((function, name), marks)
            for name in every if keyword.arg is None else ():
                found.add((function, name), self._member(marks, name) | only(marks, Form.DERIVED))

    def _declare_option(self, call: ast.Call) -> None:
        flags = [text for it in call.args if (text := _text_of(it))]
        given = {it.arg: it.value for it in call.keywords}
        spelled = [it.lstrip("-").replace("-", "_") for it in sorted(flags, key=len)]
        if not flags:
            self._found.add("any option", self._found["option", ""])
            return
        # An option may be given by the start of its name.
        starts = [it[:size] for it in spelled for size in range(1, len(it) + 1)]
        marks = union(self._found["option", it if flags[0][0] == "-" else ""] for it in starts)
        marks |= self._marks(given["default"]) if "default" in given else NONE
        if "type" in given and self._dotted(given["type"]) in ("int", "float"):
            self._found.use(marks if flags[0][0] == "-" else only(marks, Form.DERIVED))
        else:
            self._found.add(("option", _text_of(given.get("dest")) or spelled[-1]), marks)

    def _call(self, call: ast.Call) -> Marks:
        found, dotted = self._found, self._dotted(call.func)
        package, name = dotted.partition(".")[0], dotted.rpartition(".")[2]
        is_method = isinstance(call.func, ast.Attribute) and not package
        receiver = self._marks(call.func.value) if isinstance(call.func, ast.Attribute) else NONE
        functions = self._functions.get(name, [])
        if is_method or self._is_own(dotted) or dotted == name:
            for function in functions:
                self._bind(function, call)
            if functions and not receiver - only(receiver, Form.HELD):
                return self._of_function(dotted)
        is_fetch = package in names.TRACKERS and not names.SENDING.fullmatch(name)
        if (is_fetch and ".config." not in dotted) or name in names.FETCHING_METHODS:
            found.used.add(m.TRACKER + (package if is_fetch else "wandb"))
        if name == "add_argument":
            self._declare_option(call)
        if (is_method and name in ("get", "pop")) or names.LOOKING_UP.fullmatch(dotted):
            holder = [] if name == "getattr" else [getattr(call.func, "value", call.func)]
            if len(parts := [*holder, *call.args]) > 1:
                return self._subscript(*parts[:2]) | union(map(self._marks, parts[2:]))
        if is_method and name in names.GROWING and isinstance(call.func, ast.Attribute):
            added = [
                *map(self._marks, call.args),
                *(self._entry(it.arg, it.value) for it in call.keywords),
            ]
            self._put_into(call.func.value, union(added))
            return NONE
        if names.RUNNING.fullmatch(dotted) and call.args:
            for keyword in call.keywords:
                (found.open if keyword.arg == "cwd" else found.use)(self._marks(keyword))
            return self._run(call.args[0])
        if is_method and name in ("items", "values") and Mark(m.FILE, Form.HELD) in receiver:
            return _as_text(receiver)
        if dotted == "setattr" and len(call.args) == 3:
            self._assign(ast.Subscript(*call.args[:2]), self._marks(call.args[2]))
            return NONE
        return self._call_library(call, dotted, receiver) | self._of_function(dotted)

    def _run(self, command: ast.expr) -> Marks:
        marks = self._marks(command)
        printed = frozenset(it for it in marks if it.label in (*m.GIT, m.DIRECTORY))
        if isinstance(command, ast.List | ast.Tuple) and command.elts and not printed:
            words = [
                Word(
                    "python" if self._dotted(it) == "sys.executable" else _text_of(it) or "$",
                    self._marks(it),
                )
                for it in command.elts
            ]
            return self._shell.run(words)
        self._found.use(marks - printed)
        texts = (_text_of(it) for it in ast.walk(command))
        return printed or self._shell.read("", " ".join(filter(None, texts)))

    def _call_library(self, call: ast.Call, dotted: str, receiver: Marks) -> Marks:
        found, package, name = self._found, dotted.partition(".")[0], dotted.rpartition(".")[2]
        given = [self._marks(it) for it in call.args]
        keywords = {it.arg: self._marks(it) for it in call.keywords}
        everything = union([receiver, *given, *keywords.values()])
        if not package and name in self._class_fields:  # It may be any function.
            found.use(union([*given, *keywords.values()]))
        if name in ("stat", "getmtime", "getctime") and m.leads_to_config(everything):
            found.used.add(m.CONFIG_STATUS)
        if dotted == "os.chdir":
            found.add(("$", "PWD"), everything)
        if dotted == "len" and Mark(m.FILE, Form.HELD) in everything:
            return marked(Form.DERIVED, m.ALL_FIELDS)
        if package in names.TRACKERS or names.LOGGING.fullmatch(dotted):
            return NONE
        if names.PRINTING.fullmatch(dotted):
            streams = [self._dotted(it.value) for it in call.keywords if it.arg == "file"]
            found.add(PRINTED, _as_text(everything))
            found.add("written", _as_text(everything) if streams else NONE)
            found.save(everything if streams and not streams[0].startswith("sys.") else NONE)
            return NONE
        if names.LOCATING.fullmatch(dotted):
            return found["$", "PWD"]
        if package in ("git", "pygit2", "dulwich"):
            return marked(Form.WHOLE, m.COMMIT, m.BRANCH, m.REFS)
        if names.FETCHING.fullmatch(dotted) or name == "urlretrieve":
            found.used.update([m.REPLY] if name == "urlretrieve" else [])
            return marked(Form.DERIVED, m.REPLY)
        if name in ("parse_args", "parse_known_args"):
            return _HOLDS_OPTIONS
        if names.PARSING.fullmatch(dotted):
            found.open(everything)
            return marked(Form.HELD, m.ALL_FIELDS, *[m.FILE] * m.leads_to_config(everything))
        if names.JOINING.fullmatch(dotted):
            *start, last = [receiver, *given]
            return (
                union(
                    start if any(_text_of(it) == ".." for it in call.args) else map(m.below, start)
                )
                | last
            )
        if names.SHOWING.fullmatch(dotted) and not (name == "dump" and len(given) > 1):
            return _as_text(everything)
        if names.KEEPING.fullmatch(dotted):
            is_located = name in ("resolve", "absolute", "abspath", "realpath") and not everything
            entries = union(self._entry(it.arg, it.value) for it in call.keywords)
            return union(
                [receiver, *given, entries, marked(Form.WHOLE, m.DIRECTORY) if is_located else NONE]
            )
        for pattern, path in names.SAVING:
            if pattern.fullmatch(dotted):
                saved = union(it for at, it in enumerate(given) if at != path)
                found.add("written", saved)
                (found.open if package in ("shutil", "os") else found.save)(
                    saved | union(keywords.values())
                )
                return NONE
        if names.OPENING.fullmatch(dotted):
            modes = (_text_of(it) or "" for it in [*call.args, *(it.value for it in call.keywords)])
            is_read = name == "read"
            content = frozenset(it for it in receiver if is_read and it.label in (*m.GIT, m.REPLY))
            if not any(re.fullmatch("[wax][bt]?", it) for it in modes):
                found.open(everything - content)
                content |= m.content(everything) if name.startswith(("open", "read")) else NONE
            return content
        if names.LISTING.fullmatch(dotted):
            found.open(everything)
            found.use(frozenset(it for it in everything if not it.is_path))
            return m.below(everything - only(everything, Form.DERIVED))
        if dotted in ("bool", "len") and everything == m.DIRTY:
            return everything
        if dotted == "map" and call.args and self._keeps(call.args[0]):
            return everything
        if (
            package == "re"
            and call.args
            and re.match(r"(\^|\\b|\(\?m\))*\w\w", _text_of(call.args[0]) or "")
        ):
            return derived(everything - marked(Form.WHOLE, m.ALL_FIELDS))  # It looks up one field.
        if name == "getvalue":
            return found["written"]
        if name in _STATUS:
            return NONE
        if name == "dirname":
            return m.above(everything)
        if name in ("basename", "endswith", "len"):
            return m.last_name(everything)
        if names.COLLECTING.fullmatch(dotted):
            return _item_of(everything)
        if dotted in ("random.shuffle", "random.choice", "random.sample"):
            found.use(m.last_name(everything))
            return only(everything, Form.INSIDE)
        handed = union(
            [
                *given,
                *(marks for key, marks in keywords.items() if key not in names.OUTPUT_KEYWORDS),
            ]
        )
        if self._is_installed(dotted):
            found.hand_over(handed)
            found.use(NONE if package in names.FRAMEWORKS else m.within_reach(handed))
            return NONE
        if receiver - only(receiver, Form.HELD) or names.COMPUTING.fullmatch(dotted):
            return derived(everything)
        found.use(handed)
        found.hand_over(self._marks(call.func))
        return NONE
