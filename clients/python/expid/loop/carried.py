"""Which of the variables around a loop can carry something into the training of a later turn.

A variable cannot if each turn assigns it before reading it, or if its value only ever reaches
printing and logging, as with a list of losses. Any other variable is taken to carry something.
"""

import ast
import functools
import itertools
import linecache
import re
from collections.abc import Callable, Iterable, Iterator
from types import FrameType

_REPORTING = {
    *("print", "pprint", "log", "debug", "info", "warning", "error", "write", "writerow", "flush"),
    *("add_scalar", "add_scalars", "log_metric", "log_metrics", "set_postfix", "set_description"),
}
_COLLECTING = {"append", "extend", "add", "update"}
_PURE = {
    *("abs", "dict", "float", "format", "int", "len", "list", "max", "min", "round", "str", "sum"),
    *("dumps", "item", "mean", "join", "time", "perf_counter", "monotonic", "detach", "cpu"),
}
_SAVING = {"save", "save_file", "savez", "savetxt", "to_csv", "save_pretrained"}
_LOADING = {"load", "load_file", "loadtxt", "read_csv", "from_pretrained"}
_FILING = re.compile(
    r"(?P<writes>(to|save|write|dump|imwrite|export)(_\w+)?)|(read|load|imread)(_\w+)?"
)
_PATH = re.compile(r"(?i)path|file|\.\w+'\)?$")
_NAMING = {"Path", "join", "joinpath", "str", "record"}
_SETTING = {
    *("putenv", "chdir", "setcontext", "set_default_dtype", "set_default_device"),
    *("set_float32_matmul_precision", "use_deterministic_algorithms"),
}
_SETTER = re.compile(r"set_|seterr|use_|enable_|disable_")
# What these set is restored, or compared after each turn, or only shapes a report.
_HARMLESS_SETTER = re.compile(r"seed|state|device|grad_enabled|verbosity|progress|print|tag")
# The members of a run that are the same in a resumed loop as in an unbroken one.
_OF_ANY_ATTEMPT = {
    *("log", "metrics", "stop", "record", "forget", "fail", "check", "own_files", "lost", "done"),
    *("directory", "directory_in", "ids", "budget", "decay", "outputs", "ranks", "client"),
    *("epochs", "steps", "track"),
}
_SELECTING = {"filter", "where", "nonzero", "flatnonzero", "argwhere", "masked_select", "query"}
_PROGRESS_BARS = {"tqdm", "track", "progress_bar"}
_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)


def _called(node: ast.AST) -> str | None:
    function = node.func if isinstance(node, ast.Call) else None
    return getattr(function, "attr", None) or getattr(function, "id", None)


def _variable(node: ast.AST) -> str | None:
    """`name`, or `self.name`. A method's object stands for its fields one by one."""
    if isinstance(node, ast.Attribute) and _variable(node.value) == "self":
        return f"self.{node.attr}"
    if isinstance(node, ast.Name):
        return "self" if node.id == "super" else node.id
    return None


def _last_key(node: ast.AST) -> object:
    """`c`, for each of `c`, `a.c` and `a["c"]`."""
    match node:
        case ast.Name(key) | ast.Attribute(_, key) | ast.Subscript(_, ast.Constant(key)):
            return key
    return None


def _may_be_zero(count: ast.expr) -> bool:
    match count:
        case ast.IfExp(_, first, second) | ast.Call(ast.Name("max"), [first, second]):
            return _may_be_zero(first) or _may_be_zero(second)
    return isinstance(count, ast.Constant) and count.value == 0


def _selects(node: ast.AST) -> bool:
    """Whether it picks some of a collection's items, and so perhaps none."""
    match node:
        case ast.comprehension(ifs=[_, *_]) | ast.List([]):
            return True
        case ast.Subscript(_, index):
            return any(isinstance(it, ast.Compare) for it in ast.walk(index))
    return _called(node) in _SELECTING


def _reads(node: ast.AST) -> Iterator[ast.expr]:
    """Each place that reads a variable. `n += 1` reads `n`."""
    if isinstance(node, ast.AugAssign) and _variable(node.target):
        yield node.target
    if isinstance(node, (ast.Name, ast.Attribute)) and _variable(node):
        if isinstance(node.ctx, ast.Load):
            yield node
    else:
        for child in ast.iter_child_nodes(node):
            yield from _reads(child)


def _assigned(node: ast.AST) -> set[str]:
    names = (part for part in ast.walk(node) if isinstance(part, ast.Name))
    return {name.id for name in names if isinstance(name.ctx, ast.Store)}


def _locals_of(function: ast.AST) -> set[str]:
    parts = list(ast.walk(function))
    shared = {
        name for it in parts if isinstance(it, ast.Global | ast.Nonlocal) for name in it.names
    }
    parameters = {part.arg for part in parts if isinstance(part, ast.arg)}
    return (_assigned(function) | parameters) - shared


def _is_pure(node: ast.AST) -> bool:
    return all(_called(part) in _PURE for part in ast.walk(node) if isinstance(part, ast.Call))


def _never_jumps(statement: ast.stmt) -> bool:
    return not any(isinstance(part, ast.Break | ast.Continue) for part in ast.walk(statement))


def _sets_setting(node: ast.AST, imported: set[str]) -> bool:
    """Whether it changes the environment, or something that an imported module keeps."""
    match node:
        case ast.Call(ast.Attribute(owner, "update" | "setdefault" | "pop")):
            return ast.unparse(owner).endswith("environ")
        case ast.Subscript(owner, ctx=ast.Store()) | ast.Attribute(owner, ctx=ast.Store()):
            text = ast.unparse(owner)
            return text.endswith("environ") or text.partition(".")[0] in imported
    return _called(node) in _SETTING


def _calls_setter(node: ast.AST, packages: set[str]) -> bool:
    """As `torch.set_flush_denormal(True)` does, unlike a `with` that puts the setting back."""
    match node:
        case ast.Expr(ast.Call(ast.Attribute(owner, name))) if _base(owner) in packages:
            is_of_module = not any(map(_called, ast.walk(owner)))
            return is_of_module and bool(_SETTER.match(name)) and not _HARMLESS_SETTER.search(name)
    return False


def _holds_line(node: ast.expr, line: int) -> bool:
    return node.lineno <= line <= (node.end_lineno or node.lineno)


def _root(node: ast.expr) -> str | None:
    while isinstance(node, ast.Subscript):
        node = node.value
    return _variable(node)


def _base(node: ast.expr) -> str:
    """The variable at the start of `a.b[0].c()`. A literal or a computed value has none."""
    while not _variable(node) and isinstance(node, (ast.Attribute, ast.Subscript, ast.Call)):
        node = node.func if isinstance(node, ast.Call) else node.value
    return _variable(node) or ""


def _makers(tree: ast.AST, name: str) -> Iterator[str]:
    """The variables from which a variable gets its value, as `tqdm` in `bar = tqdm(loader)`."""
    for node in ast.walk(tree):
        match node:
            case (
                ast.Assign([target], value)
                | ast.withitem(value, ast.expr() as target)
                | ast.For(target, value)
                | ast.NamedExpr(target, value)
            ) if name in _assigned(target) or name == _variable(target):
                is_literal = isinstance(value, (ast.List, ast.Dict, ast.Set, ast.Constant))
                yield "list" if is_literal else _base(value)
            case ast.FunctionDef(function, ast.arguments(args=parameters)):
                for at in (at for at, it in enumerate(parameters) if it.arg == name):
                    calls = (it for it in ast.walk(tree) if isinstance(it, ast.Call))
                    for call in (it for it in calls if _called(it) == function):
                        given = [it.value for it in call.keywords if it.arg == name]
                        at_call = at - (parameters[0].arg == "self")
                        yield from map(_base, given or call.args[at_call : at_call + 1])


def _destinations(
    statement: ast.stmt, is_shared: Callable[[str], bool], only_reports: Callable[[str], bool]
) -> set[str | None]:
    """The variables that a statement's values reach. None stands for anywhere.

    A change in place reaches anywhere if the variable's object `is_shared` with the training.
    """

    def changed(name: str | None) -> str | None:
        return None if name is None or is_shared(name) else name

    match statement:
        case ast.Expr(ast.Call(function, arguments, keywords) as call):
            owner = _root(function.value) if isinstance(function, ast.Attribute) else None
            callee = _variable(function) or _base(function)
            if all(map(_is_pure, [function, *arguments, *keywords])) and only_reports(callee):
                if _called(call) in _REPORTING and not is_shared(owner or callee):
                    return set()
                if _called(call) in _COLLECTING:
                    return {changed(owner)}
        case ast.Assign([ast.Name(name)], value) if _is_pure(value):
            return {name}
        case ast.Assign([target], value) | ast.AugAssign(target, _, value) if _is_pure(value):
            return {changed(_variable(target))}
        case ast.If(test, body, orelse) if _is_pure(test):
            return set().union(
                *(_destinations(it, is_shared, only_reports) for it in body + orelse)
            )
    return {None}


def _aliases_in(node: ast.AST) -> Iterator[str]:
    """The variables that may be given an object that exists already, as by `p = params[0]`."""
    for part in ast.walk(node):
        match part:
            case ast.For(target) | ast.Assign(
                [target], ast.Name() | ast.Attribute() | ast.Subscript()
            ):
                yield from _assigned(target)


def _handed_in(node: ast.AST) -> Iterator[tuple[str, list[str]]]:
    """For each call, the variable of its function or object, and those in its arguments."""
    for call in (it for it in ast.walk(node) if isinstance(it, ast.Call)):
        callee = _root(call.func.value if isinstance(call.func, ast.Attribute) else call.func)
        reads = (read for it in (*call.args, *call.keywords) for read in _reads(it))
        if callee:
            yield callee, [name for it in reads if (name := _variable(it))]


def _takes_from_directory(node: ast.AST) -> bool:
    """As `best = fetch(run.directory)` does."""
    match node:
        case ast.Assign(value=ast.Call() as call) if _called(call) not in _NAMING:
            return any(getattr(part, "attr", None) == "directory" for part in ast.walk(call))
    return False


def _files_in(nodes: Iterable[ast.AST]) -> Iterator[tuple[str, bool, int]]:
    """Each expression that may be the path of a file, whether it is replaced, and its line."""
    for node in nodes:
        match node:
            case ast.Call(ast.Name("open"), [path, *rest]) | ast.Call(
                ast.Attribute(path, "open"), rest
            ):
                modes = [*rest[:1], *(it.value for it in node.keywords if it.arg == "mode")]
                mode = ast.unparse(modes[0]) if modes else "r"
                if "a" not in mode:
                    yield ast.unparse(path), "w" in mode, node.lineno
            case ast.Call(
                ast.Attribute(
                    path, "write_text" | "write_bytes" | "read_text" | "read_bytes" as name
                )
            ):
                yield ast.unparse(path), name.startswith("write"), node.lineno
            case ast.Call(_, paths) if _called(node) in _SAVING:
                yield from ((ast.unparse(path), True, node.lineno) for path in paths)
            case ast.Call(_, [path, *_]) if _called(node) in _LOADING:
                yield ast.unparse(path), False, node.lineno


def _files_of_packages(nodes: Iterable[ast.AST]) -> Iterator[tuple[str, bool, int]]:
    """The same, going only by how a call and its argument are named."""
    for call in (it for it in nodes if isinstance(it, ast.Call)):
        if verb := _FILING.fullmatch(_called(call) or ""):
            paths = filter(_PATH.search, map(ast.unparse, call.args))
            yield from ((path, bool(verb["writes"]), call.lineno) for path in paths)


def _reads_back(writers: list[ast.AST], readers: list[ast.AST]) -> int | None:
    """The line at which a file is read that the `writers` replace."""
    writes = (*_files_in(writers), *_files_of_packages(writers))
    written = {path for path, is_replaced, _ in writes if is_replaced}
    lines = (
        line
        for path, is_replaced, line in (*_files_in(readers), *_files_of_packages(readers))
        if not is_replaced and path in written
    )
    return min(lines, default=None)


class LoopSource:
    """The `for` statement that a frame is about to run, and the functions of its file."""

    def __init__(
        self,
        tree: ast.Module,
        loop: ast.For,
        records_after: bool,
        is_tracked: Callable[[str], bool],
        is_own: Callable[[str], bool],
        only_reports: Callable[[str], bool | None],
    ) -> None:
        """`only_reports` gives None for a variable that has no value yet."""
        self._loop = loop
        self._parents = {c: node for node in ast.walk(tree) for c in ast.iter_child_nodes(node)}
        around = list(self._around(loop))
        functions = [it for it in ast.walk(tree) if isinstance(it, _FUNCTIONS) and it not in around]
        owner = next((it for it in around if isinstance(it, ast.ClassDef)), None)
        methods = (
            [it for it in owner.body if getattr(it, "name", "") != "__init__"] if owner else []
        )
        aliases = {name for node in (loop, *functions) for name in _aliases_in(node)}
        # The program's own `log(model)` or `meter.update(model)` may change what it is handed.
        aliases |= {
            callee
            for callee, given in _handed_in(loop)
            if is_own(callee) and any(map(is_tracked, given))
        }
        self._is_shared = functools.cache(lambda name: name in aliases or is_tracked(name))

        @functools.cache
        def is_reporter(name: str, depth: int = 3) -> bool:
            if (is_safe := only_reports(name)) is not None:
                return is_safe
            makers = set(_makers(tree, name)) - {name}  # It is made in the loop or in a function.
            return depth > 0 and bool(makers) and all(is_reporter(it, depth - 1) for it in makers)

        self._is_reporter = is_reporter
        self._called_reads = [
            read
            for function in functions
            for hidden in [_locals_of(function) - ({"self"} if function in methods else set())]
            for read in _reads(function)
            if _variable(read) not in hidden
        ]
        scope = next((node for node in around if isinstance(node, _FUNCTIONS)), tree)
        later = [node for node in ast.walk(scope) if self._is_later(node)]
        # `model.load_state_dict(best)` makes the weights depend on what the loop left in `best`.
        decides_later = records_after or any(_called(n) == "load_state_dict" for n in later)
        later_reads = [read for read in _reads(scope) if self._is_later(read)]
        self._reads = [*_reads(ast.Module(loop.body, [])), *self._called_reads]
        self._read_first: set[str | None] = set()
        self._scan(loop.body, _assigned(loop.target))
        called = {_called(node) for node in ast.walk(loop)}
        in_loop = [loop, *(it for it in functions if getattr(it, "name", "") in called)]
        parts = [part for node in in_loop for part in ast.walk(node)]
        # A file can carry something too, and a resume would find it missing or from another run.
        self.file_read_later = _reads_back(parts, later) if decides_later else None
        asked = (it.lineno for it in parts if isinstance(it, ast.Call) and _called(it) == "tell")
        self.file_read = _reads_back(parts, parts) or self.file_read_later or next(asked, None)
        imports = (name for it in ast.walk(tree) if isinstance(it, ast.Import) for name in it.names)
        imported = {it.asname or it.name.partition(".")[0] for it in imports}
        packages = {name for name in imported if not is_own(name)}
        self.sets_settings = any(
            _sets_setting(part, imported) or _calls_setter(part, packages) for part in parts
        )
        self.verdict_read = min(self._reads_of_verdict(scope), default=None)
        self.directory_read_later = next(
            (it.lineno for it in later if isinstance(it, ast.stmt) and _takes_from_directory(it)),
            None,
        )
        self.read_afterwards = set(map(_variable, later_reads))
        touched = (self.mentioned | _assigned(loop)) - set().union(*map(_assigned, later))
        self.reported = {
            name: read.lineno
            for read in reversed(later_reads)
            if (name := _variable(read) or "") in touched
        }
        saving = (line for _, is_replaced, line in _files_in(parts) if is_replaced)
        own = {
            it.lineno for it in parts if isinstance(it, ast.Attribute) and it.attr == "directory"
        }
        self.file_written = min(set(saving) - own, default=None)
        self.tracker_read = next((it.lineno for it in self._reads if self._reads_tracker(it)), None)
        # Both give each variable with a line that uses it.
        self.later = self._matter(later_reads, {}) if decides_later else {}
        self.carried = {
            name: line
            for name, line in self._matter(self._reads, self.later).items()
            if name in self._read_first or name.startswith("self.")
        }

    @staticmethod
    def of(
        frame: FrameType,
        records_after: bool,
        is_tracked: Callable[[str], bool],
        is_own: Callable[[str], bool],
        only_reports: Callable[[str], bool | None],
    ) -> "LoopSource | None":
        """None unless the frame is at `for … in run.epochs():`, with at most a progress bar."""
        try:
            tree = ast.parse("".join(linecache.getlines(frame.f_code.co_filename)))
        except SyntaxError:
            return None
        for loop in ast.walk(tree):
            if isinstance(loop, ast.For) and _holds_line(loop.iter, frame.f_lineno):
                turns = loop.iter
                while (
                    isinstance(turns, ast.Call) and _called(turns) in _PROGRESS_BARS and turns.args
                ):
                    turns = turns.args[0]
                if _called(turns) in ("epochs", "steps"):
                    return LoopSource(tree, loop, records_after, is_tracked, is_own, only_reports)
        return None

    @property
    def mentioned(self) -> set[str]:
        return {name for read in self._reads if (name := _variable(read))}

    def is_read_first(self, name: str) -> bool:
        """Whether a turn may use the value that the turn before it left."""
        return name in self._read_first

    def only_tests(self, name: str) -> bool:
        """Whether the file uses the set of this name, and in no way that could show its order."""

        def is_safe(use: ast.AST) -> bool:
            match parent := self._parents[use]:
                case ast.Compare():
                    return True
                case ast.Attribute(_, method):
                    return method in ("add", "discard", "remove", "update", "clear")
                case ast.keyword():
                    return _called(self._parents[parent]) == "track"
            is_read = isinstance(getattr(use, "ctx", None), ast.Load)
            return not is_read or _called(parent) in ("len", "sorted", "min", "max", "print")

        uses = [it for it in self._parents if _last_key(it) == name]
        return bool(uses) and all(map(is_safe, uses))

    def _reads_tracker(self, read: ast.AST) -> bool:
        """Whether it begins `wandb.run.step`, which starts afresh in a resumed run."""
        outer = self._parents.get(self._parents.get(read, read))
        if not isinstance(outer, ast.Attribute) or ast.unparse(outer) != "wandb.run.step":
            return False
        statement = next(node for node in self._around(read) if isinstance(node, ast.stmt))
        return bool(_destinations(statement, self._is_shared, self._is_reporter))

    def _reads_of_verdict(self, scope: ast.AST) -> Iterator[int]:
        """The lines that train by where this attempt began, which an unbroken run never did."""
        calls = (it for it in ast.walk(self._loop.iter) if _called(it) in ("epochs", "steps"))
        runs = {_base(it) for it in calls if isinstance(it, ast.Call)} - {"self"}
        told: set[str] = set()

        def tells(read: ast.AST) -> bool:
            member, name = getattr(self._parents.get(read), "attr", "log"), _variable(read)
            return name in told or (name in runs and member not in _OF_ANY_ATTEMPT)

        earlier = [it for it in ast.walk(scope) if isinstance(it, ast.Assign)]
        for each in sorted(earlier, key=lambda it: it.lineno):
            is_plain = each.lineno < self._loop.lineno and _is_pure(each.value)
            if is_plain and any(map(tells, _reads(each.value))):
                told |= {name for name in _assigned(each) if not self._is_shared(name)}
        for read in filter(tells, self._reads):
            statement = next(node for node in self._around(read) if isinstance(node, ast.stmt))
            if _destinations(statement, self._is_shared, self._is_reporter):
                yield read.lineno

    def _around(self, node: ast.AST) -> Iterator[ast.AST]:
        while node in self._parents:
            yield (node := self._parents[node])

    def _is_later(self, node: ast.AST) -> bool:
        return getattr(node, "lineno", 0) > (self._loop.end_lineno or 0)

    def _matter(self, reads: Iterable[ast.expr], known: dict[str, int]) -> dict[str, int]:
        """The variables whose values can reach more than a report, each with such a line."""
        uses = []
        for read in reads:
            statement = next(node for node in self._around(read) if isinstance(node, ast.stmt))
            reached = _destinations(statement, self._is_shared, self._is_reporter)
            uses.append((_variable(read) or "", read.lineno, reached))
        lines = dict(known)
        while found := [
            (name, line)
            for name, line, reached in uses
            if name not in lines and any(to is None or to in lines for to in reached)
        ]:
            lines.update(reversed(found))
        return lines

    def _read(self, node: ast.AST, assigned: set[str]) -> None:
        inner = [part for part in ast.walk(node) if isinstance(part, ast.comprehension)]
        names = {_variable(read) for read in _reads(node)}
        names -= set().union(*(_assigned(part.target) for part in inner)) - {
            _variable(read) for part in inner for read in _reads(part.iter)
        }
        if not _is_pure(node):  # Any call may lead to any function.
            names |= set(map(_variable, self._called_reads))
        self._read_first |= names - assigned

    def _may_be_empty(self, source: ast.expr) -> bool:
        """A range or a selection that depends on the turn may be. A progress bar's label is not."""
        while isinstance(source, ast.Call) and _called(source) in _PROGRESS_BARS and source.args:
            source = source.args[0]
        if not _assigned(self._loop.target).isdisjoint(map(_variable, _reads(source))):
            return True
        assignments = [it for it in ast.walk(self._loop) if isinstance(it, ast.Assign)]
        values = [source]
        for value in values:  # which grows by what its variables are given in the loop
            names = set(map(_variable, _reads(value)))
            values += (
                it.value for it in assignments if names & _assigned(it) and it.value not in values
            )
        if _called(source) == "range" and any(map(_may_be_zero, values)):
            return True
        return any(_selects(part) for value in values for part in ast.walk(value))

    def _scan(self, statements: list[ast.stmt], assigned: set[str]) -> set[str]:
        """Notes what is read before it is assigned, and gives what is surely assigned after."""
        for statement in statements:
            match statement:
                case ast.Assign(targets):
                    self._read(statement, assigned)
                    assigned = assigned.union(*map(_assigned, targets))
                case ast.For(target, source, body, []):  # A loader is taken not to be empty.
                    self._read(source, assigned)
                    if self._may_be_empty(source):
                        self._scan(body, assigned | _assigned(target))
                        continue
                    sure = list(itertools.takewhile(_never_jumps, body))
                    assigned = self._scan(sure, assigned | _assigned(target))
                    self._scan(body[len(sure) :], assigned)
                case ast.If(test, body, orelse):
                    self._read(test, assigned)
                    assigned = self._scan(body, assigned) & self._scan(orelse, assigned)
                case ast.With(items, body):
                    for item in items:
                        self._read(item, assigned)
                        assigned = assigned | _assigned(item)
                    at_end = self._scan(body, assigned)
                    may_be_left = any(_called(it.context_expr) == "suppress" for it in items)
                    assigned = assigned if may_be_left else at_end
                case ast.Try(body, handlers, orelse, finalbody):
                    at_end = self._scan([*body, *orelse], assigned)
                    for handler in handlers:  # The body may have been left at any point.
                        self._read(handler.type or ast.Pass(), assigned)
                        handled = self._scan(handler.body, assigned | {handler.name or ""})
                        if not isinstance(handler.body[-1], ast.Continue | ast.Break | ast.Raise):
                            at_end = at_end & handled
                    assigned = at_end | self._scan(finalbody, assigned)
                case _:
                    self._read(statement, assigned)
        return assigned
