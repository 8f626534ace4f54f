"""What one Python file says: its digest, imports, variables and strings.

A summary depends on the file's bytes alone. It is kept in the cache under a digest of those bytes
and of this package, so it is never stale.
"""

import ast
import contextlib
import functools
import hashlib
import json
import os
import re
import sys
import warnings
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

from .docstrings import Foundations, foundations_in
from .syntax import docstring_of, syntax_digest
from .texts import OWN_FILE, Patterns, Texts, last_name
from .uncounted import SESSION_VARIABLES
from .uses import Use, Uses, action_lines

_ENVIRONMENTS = {"environ", "environb"}
_VARIABLE_READERS = {"getenv", "getenvb"}
_SETTINGS_FROM_ANY_VARIABLE = {"BaseSettings", "Dynaconf"}
_VARIABLE = re.compile(r"[A-Z][A-Z0-9_]+")
# These packages make prompts, grammars or options of the docstrings in the code that uses them.
_DOCSTRING_READERS = {"dspy", "langchain", "langchain_core", "ply", "pydantic_ai", "smolagents"}
_HELP_KEYWORDS = {"description", "epilog", "help", "usage"}
_FILE_PATTERN = re.compile(r"(?=.*\*)(.*\.[A-Za-z]\w*|[\w./-]*\w\w[\w./-]\*[\w./*-]*)")
_TIMES = {"getmtime", "getctime", "st_mtime", "st_ctime", "st_mtime_ns", "st_ctime_ns"}
_DASH_OPENERS = {"FileType", "File", "open_file"}
_MODES = {"st_mode", "R_OK", "W_OK", "X_OK"}
_MACHINE = {
    **dict.fromkeys(("device_count", "local_device_count", "local_devices", "getGPUs"), "gpus"),
    **dict.fromkeys(("DataParallel", "MirroredStrategy", "list_physical_devices"), "gpus"),
    **dict.fromkeys(("nvmlDeviceGetCount", "getDeviceCount"), "gpus"),
    **dict.fromkeys(("sched_getaffinity", "process_cpu_count"), "nproc"),
    "cpu_count": "cpus",
    "active_branch": "branch",
}
_OWNERS = {
    **dict.fromkeys(("USER", "LOGNAME", "getuser", "getlogin", "getpwuid", "whoami"), "user"),
    **dict.fromkeys(("HOST", "HOSTNAME", "gethostname", "nodename", "node", "hostname"), "host"),
}
# A program that does without one of these only reports less.
REPORTERS = {
    *("wandb", "mlflow", "comet_ml", "neptune", "aim", "clearml", "tensorboard", "tensorboardX"),
    *("tqdm", "rich", "matplotlib", "psutil", "git", "dotenv", "expid", "typing_extensions"),
    *("nvidia-smi", "scontrol", "srun", "sbatch", *sys.stdlib_module_names),
}
_FINDERS = re.compile(
    r"find_spec|\w*(available|installed)|\w*(has|try|optional|can)_(module|package|import)"
)
_COMMIT_SIGNS = re.compile(r"\bgit (describe|log|rev-list)\b")
_BRANCH_SIGNS = re.compile(r"--abbrev-ref|--show-current|symbolic-ref|name-rev|git branch|git/HEAD")
_GPU_SIGNS = re.compile(r"nvidia-smi.*|\w+_VISIBLE_DEVICES|SLURM_\w*GPUS\w*")


@dataclass
class Summary:
    digest: str
    digest_with_docstrings: str
    reads_others_docstrings: bool = False
    imports: list[str] = field(default_factory=list)  # a relative one keeps its dots
    search_paths: list[str] = field(default_factory=list)  # what it adds to sys.path
    variables: list[str] = field(default_factory=list)
    reads_any_variable: bool = False
    reads_stdin: bool = False
    opens_dash: bool = False  # whether it takes the path `-` for standard input
    reads_source: bool = False  # with its comments
    foundations: Foundations = field(default_factory=dict)
    reads_arguments: bool = False
    reads_times: bool = False  # of files, as to find the newest
    scans_sizes: bool = False  # from a directory's entries, of which the watcher does not hear
    reads_modes: bool = False
    machine: list[str] = field(default_factory=list)  # what it asks of it, such as `gpus`
    optional: list[str] = field(default_factory=list)  # what it looks for, as `module:apex`
    owners: list[str] = field(default_factory=list)  # whose names it asks for: `user`, `host`
    strings: list[str] = field(default_factory=list)  # whatever may name a file that it reads
    patterns: list[str] = field(default_factory=list)  # the same, with * for computed parts
    outputs: list[str] = field(default_factory=list)  # paths that it writes and never reads
    first_action: int | None = None  # the first line that may read a file on import


class _Reader:
    def __init__(self, tree: ast.Module) -> None:
        self.tree = tree
        self.nodes = list(ast.walk(tree))
        self.parents = {child: node for node in self.nodes for child in ast.iter_child_nodes(node)}
        self.texts = Texts(self.nodes)
        # A plain word in such a place, as in state["model"], names no directory.
        self.keys = {key for n in self.nodes if isinstance(n, ast.Dict) for key in n.keys}
        self.keys |= {n.slice for n in self.nodes if isinstance(n, ast.Subscript)}
        self.aliases = {n.asname: n.name for n in self.nodes if isinstance(n, ast.alias)}

    def name_of(self, node: ast.AST) -> str | None:
        """The name that a node reads, as it was before any `import ... as`."""
        match node:
            case ast.Name(ctx=ast.Load()):
                return self.aliases.get(node.id, node.id)
            case ast.Attribute(ctx=ast.Load()):
                return node.attr
            case ast.Call(ast.Name("getattr"), [_, name, *_]):
                return self.texts.of(name)
        return None

    def imports(self, node: ast.AST) -> list[str]:
        match node:
            case ast.Import():
                return [alias.name for alias in node.names]
            case ast.ImportFrom():
                package = "." * node.level + (f"{node.module}." if node.module else "")
                return [package + alias.name for alias in node.names]
            case ast.Call(function, [first, *_]) if self.name_of(function) in (
                "import_module",
                "__import__",
            ):
                return [name] if (name := self.texts.of(first)) else []
        return []

    def search_paths(self, node: ast.AST) -> list[str]:
        """The directories in a statement that changes sys.path."""
        is_search_path = (
            isinstance(node, ast.Attribute) and node.attr == "path" and self.name_of(node.value)
        ) == "sys"
        if not is_search_path and self.name_of(node) != "addsitedir":
            return []
        while not isinstance(node, ast.stmt):
            node = self.parents[node]
        if not isinstance(node, (ast.Expr, ast.Assign, ast.AugAssign)):
            return []
        found, pending = list[str](), list[ast.AST]([node.value])
        while pending:
            if (text := self.texts.of(part := pending.pop())) is None:
                pending.extend(ast.iter_child_nodes(part))
            else:
                found.append(text)
        return found

    def variables(self, node: ast.AST) -> list[str | None]:
        """The variables that a node reads. None stands for any."""
        name, parent = self.name_of(node), self.parents.get(node)
        if name in _VARIABLE_READERS:
            return [self._first_argument(node)]
        if name == "expandvars":
            text = self._first_argument(node)
            return [None] if text is None else [*re.findall(r"\$\{?(\w+)", text)]
        if isinstance(node, ast.Call):  # A library may look them up, as for config("LR").
            given = [*node.args, *(keyword.value for keyword in node.keywords)]
            texts = [text for text in map(self.texts.of, given) if text]
            if found := [
                it for it in texts if _VARIABLE.fullmatch(it) and not SESSION_VARIABLES.match(it)
            ]:
                return [*found]
        if isinstance(node, ast.Constant) and isinstance(node.value, str):
            return [*re.findall(r"\$\{oc\.env:(\w+)", node.value)]
        if name in _SETTINGS_FROM_ANY_VARIABLE:
            return [None]
        if name not in _ENVIRONMENTS:
            return []
        match parent:
            case ast.Subscript() if parent.value is node:
                is_read = isinstance(parent.ctx, ast.Load) or isinstance(
                    self.parents[parent], ast.AugAssign
                )
                return [self.texts.of(parent.slice)] if is_read else []
            case ast.Compare(left, [ast.In() | ast.NotIn()]) if left is not node:
                return [self.texts.of(left)]
            case ast.Attribute(attr="get" | "pop" | "setdefault"):
                return [self._first_argument(parent)]
            case ast.Attribute(attr="update"):
                return []
        return [None]

    def _first_argument(self, function: ast.AST) -> str | None:
        call = self.parents[function]
        if isinstance(call, ast.Call) and call.func is function and call.args:
            return self.texts.of(call.args[0])
        return None

    def reads_docstring(self, node: ast.AST) -> bool:
        if self.name_of(node) not in ("__doc__", "getdoc"):
            return False
        use = self.parents[node]
        if not isinstance(use, ast.keyword) or use.arg not in _HELP_KEYWORDS:
            return True
        call = self.parents[use]
        return not isinstance(call, ast.Call) or last_name(call.func) not in (
            "ArgumentParser",
            "add_argument",
            "add_parser",
        )

    def reads_stdin(self, node: ast.AST) -> bool:
        if isinstance(node, ast.Call) and isinstance(node.func, ast.Name):
            return node.func.id == "input"
        name = self.name_of(node)
        return name in ("stdin", "fileinput") and last_name(self.parents[node]) != "isatty"

    def opens_dash(self, node: ast.AST) -> bool:
        if not isinstance(node, ast.Call) or self.name_of(node.func) not in _DASH_OPENERS:
            return False
        modes = (self.texts.of(it) or "" for it in (*node.args, *(k.value for k in node.keywords)))
        return not any(re.fullmatch(r"[wax][bt]?", mode) for mode in modes)

    def machine(self, node: ast.AST) -> str | None:
        """What a node asks of the machine, as the input `machine:...` calls it."""
        match node:
            case ast.Constant(str(text)) if _GPU_SIGNS.fullmatch(text):
                is_set = isinstance(getattr(self.parents[node], "ctx", None), ast.Store)
                return None if is_set else "gpus"
            case ast.Constant(str(text)) if _BRANCH_SIGNS.search(text):
                return "branch"
            case ast.List([ast.Constant("git"), ast.Constant("branch"), *_]):
                return "branch"
            case ast.Constant(str(text)) if _COMMIT_SIGNS.search(text):
                return "commit"
            case ast.List([ast.Constant("git"), ast.Constant("describe" | "log" | "rev-list"), *_]):
                return "commit"
            case ast.Attribute(ast.Name("jax"), "devices"):
                return "gpus"
            case ast.Attribute(path, "name" | "stem" | "parts") | ast.Call(
                ast.Attribute(_, "basename") | ast.Name("basename"), [path]
            ):
                return "directory" if self.texts.of(path) in (".", f"{OWN_FILE}/..") else None
            case (
                ast.Attribute(path, "split" | "rsplit" | "partition" | "rpartition" | "endswith")
                | ast.Compare(_, [ast.In() | ast.NotIn()], [path])
                | ast.Call(ast.Attribute(ast.Name("re")), [_, path, *_])
            ) if self.texts.of(path) in (".", OWN_FILE, f"{OWN_FILE}/.."):
                return "directory"
        return _MACHINE.get(self.name_of(node) or "")

    def optional(self, node: ast.AST) -> list[tuple[str, str]]:
        """The modules and programs that a node looks for, and may do without."""
        match node:
            case ast.Try(body, [_, *_]) | ast.With([ast.withitem(ast.Call())], body) if isinstance(
                node, ast.Try
            ) or "suppress" in ast.unparse(node.items[0]):
                inner = (it for line in body for it in ast.walk(line))
                return [("module", name) for it in inner for name in self.imports(it)]
            case ast.Call(function, [first, *_]) if name := self.texts.of(first):
                called = self.name_of(function) or ""
                if called == "which":
                    return [("program", name)]
                if called in ("version", "distribution", "get_distribution"):
                    return [("package", name)]
                return [("module", name)] if _FINDERS.fullmatch(called) else []
        return []

    def optional_inputs(self) -> set[str]:
        found = (it for node in self.nodes for it in self.optional(node))
        tops = ((kind, it.partition(".")[0] if kind == "module" else it) for kind, it in found)
        return {f"{kind}:{name}" for kind, name in tops if name and name not in REPORTERS}

    def paths(self) -> tuple[set[str], set[str], set[str]]:
        """The strings, the patterns and the outputs."""
        docstrings = set(map(docstring_of, self.nodes))
        uses, patterns = Uses(self.parents), Patterns(self.nodes)
        found: dict[str, set[Use]] = defaultdict(set)
        computed = set()
        for node in self.nodes:
            if not isinstance(node, ast.expr) or node in docstrings:
                continue
            text = self.texts.of(node)
            if text and text.startswith(("~/", "$")) and self.texts.of(uses.whole(node)):
                text = self.texts.of(uses.whole(node))  # `~/data` holds much else than `~/data/a`.
            if text and "\n" not in text and not (text.isidentifier() and node in self.keys):
                found[text] |= uses.of(node)
            pattern = patterns.of(node) or ""
            if _FILE_PATTERN.fullmatch(pattern) and "other" in uses.of(node):
                computed.add(patterns.of(uses.whole(node)) or "")
        outputs = {text for text, use in found.items() if "write" in use and "other" not in use}
        return found.keys() - outputs, set(filter(_FILE_PATTERN.fullmatch, computed)), outputs

    def summary(self) -> Summary:
        imports = {name for node in self.nodes for name in self.imports(node)}
        variables = {name for node in self.nodes for name in self.variables(node)}
        readers = [node for node in self.nodes if self.reads_docstring(node)]
        counts_docstrings = bool(readers) or any(
            name.partition(".")[0] in _DOCSTRING_READERS for name in imports
        )
        strings, patterns, outputs = self.paths()
        words = {*strings, *variables, *map(self.name_of, self.nodes)}
        whole = syntax_digest(self.tree, with_docstrings=True)
        return Summary(
            digest=whole if counts_docstrings else syntax_digest(self.tree, with_docstrings=False),
            digest_with_docstrings=whole,
            reads_others_docstrings=any(
                not (isinstance(node, ast.Name) and node.id == "__doc__") for node in readers
            ),
            imports=sorted(imports),
            search_paths=[path for node in self.nodes for path in self.search_paths(node)],
            variables=sorted(name for name in variables if name),
            reads_any_variable=None in variables,
            reads_stdin=any(map(self.reads_stdin, self.nodes)),
            opens_dash=any(map(self.opens_dash, self.nodes)),
            reads_source=not words.isdisjoint(("getsource", "getsourcelines", "getcomments")),
            reads_arguments=not words.isdisjoint(
                ("argv", "parse_args", "parse_known_args", "FLAGS")
            ),
            foundations=foundations_in(self.nodes),
            reads_times=not _TIMES.isdisjoint(map(self.name_of, self.nodes)),
            scans_sizes={"scandir", "st_size"} <= set(map(self.name_of, self.nodes)),
            reads_modes=not _MODES.isdisjoint(map(self.name_of, self.nodes)),
            machine=sorted(set(filter(None, map(self.machine, self.nodes)))),
            optional=sorted(self.optional_inputs()),
            owners=sorted({_OWNERS[it] for it in _OWNERS.keys() & words}),
            strings=sorted(strings),
            patterns=sorted(patterns),
            outputs=sorted(outputs),
            first_action=min(action_lines(self.tree), default=None),
        )


def _parse(text: bytes) -> Summary:
    try:
        with warnings.catch_warnings(action="ignore"):
            return _Reader(ast.parse(text)).summary()
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        # It may be written for another Python, so every byte of it counts.
        digest = "sha256:" + hashlib.sha256(text).hexdigest()
        reads_variables = b"environ" in text or b"getenv" in text
        return Summary(digest, digest, reads_any_variable=reads_variables, first_action=0)


@functools.cache
def _reader_version() -> bytes:
    files = sorted(Path(__file__).parent.glob("*.py"))
    return hashlib.sha256(b"".join([sys.version.encode(), *map(Path.read_bytes, files)])).digest()


def summarize(path: str, cache: str | None) -> Summary:
    """`cache` is expid's cache directory. One that cannot be read or written only costs time."""
    with open(path, "rb") as file:
        text = file.read()
    if not cache:
        return _parse(text)
    entry = os.path.join(cache, "source", hashlib.sha256(_reader_version() + text).hexdigest())
    with contextlib.suppress(OSError, ValueError, TypeError), open(entry, "rb") as file:
        return Summary(**json.load(file))
    summary = _parse(text)
    with contextlib.suppress(OSError):
        os.makedirs(os.path.dirname(entry), mode=0o700, exist_ok=True)
        # A reader that finds this half written finds no JSON, and parses the source itself.
        Path(entry).write_text(json.dumps(vars(summary)))
    return summary


def is_python(path: str) -> bool:
    if suffix := os.path.splitext(path)[1]:
        return suffix in (".py", ".pyw")
    with open(path, "rb") as file:
        return bool(re.match(rb"#!.*python", file.readline(256)))


def bytes_digest(path: str) -> str:
    with open(path, "rb") as file:
        return "sha256:" + hashlib.file_digest(file, "sha256").hexdigest()


def code_digest(path: str, cache: str | None = None) -> str | None:
    """The digest of one file of code: `absent` if there is none, and None if it cannot be read."""
    try:
        if not os.path.isfile(path):
            return None if os.path.exists(path) else "absent"
        return summarize(path, cache).digest if is_python(path) else bytes_digest(path)
    except OSError:
        return None
