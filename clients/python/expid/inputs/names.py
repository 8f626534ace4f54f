"""The names of inputs, and the digest that each has now.

A name comes from another launch's record, and the command line must digest it alike:
tests/vectors/inputs.jsonl pins both. Only regular files and directories are ever opened.
"""

import codecs
import hashlib
import importlib.util
import locale
import os
import re
import shutil
import sys
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from ..content import cache_directory, file_digest, tree_id
from ..digests import digest_of_tree, recall_tree
from ..errors import ConfigError
from ..handover import Handover
from ..source import code_digest
from ..source.machine import machine
from ..source.program import counts_unnamed, value_digest
from ..source.project import is_within
from ..source.summary import summarize
from ..source.uncounted import FILES, LIBRARY_SETTINGS
from ..walks import Walk
from .events import ABSENT, DIRECTORY, PIPE, SPECIAL, is_file, state_of
from .machine import branch_of, changes_in, commit_of, count_gpus, gigabytes, names_of_owners
from .variables import LIBRARY_PREFIXES, is_free_setting, is_setting
from .watcher import watcher


def split(name: str) -> tuple[str, str]:
    """The kind of a name, such as `code`, and the rest. A path has no kind."""
    kind, colon, rest = name.partition(":")
    return (kind, rest) if colon and "/" not in kind else ("", name)


def relative_name(path: str, root: str) -> str:
    name = os.path.relpath(path, root)
    return f"./{name}" if split(name)[0] else name


def is_uncounted(path: str) -> bool:
    return any(map(FILES.match, path.split("/")))


def _variables_digest(variables: Mapping[str, str], counts: Callable[[str], object]) -> str:
    settings = (f"{name}={value}\0" for name, value in variables.items() if counts(name))
    return value_digest("".join(sorted(settings, key=os.fsencode)))


def digest_of_settings(variables: Mapping[str, str], start: str) -> str:
    if start in LIBRARY_PREFIXES:  # These packages also leave notes for themselves in variables.
        given = watcher.start_environment
        return _variables_digest(given, lambda it: it.startswith(start) and is_free_setting(it))
    return _variables_digest(variables, lambda name: name.startswith(start) and is_setting(name))


def _library_settings() -> str:
    """The locale is one of them if it has `open` read text as anything but UTF-8."""
    given = watcher.start_environment.items()
    settings = {name: value for name, value in given if LIBRARY_SETTINGS.match(name)}
    encoding = codecs.lookup(locale.getpreferredencoding(False)).name
    return _variables_digest(settings | ({} if encoding == "utf-8" else {"LANG": encoding}), bool)


def _settings_in(path: str) -> dict[str, str]:
    text = Path(path).read_text(errors="replace") if os.path.isfile(path) else ""
    return dict(re.findall(r"(?m)^\s*(?:export\s+)?(\w+)\s*=(.*)", text))


def _unloaded_settings(path: str) -> str:
    """The lines of a .env file, but for those that count in the environment if they are read."""

    def counts(name: str) -> bool:
        is_librarys = name.startswith(tuple(LIBRARY_PREFIXES)) and is_free_setting(name)
        return counts_unnamed(name) and (name not in os.environ or is_librarys)

    return _variables_digest(_settings_in(path), counts)


def _with_empty_directories(walk: Walk) -> str:
    """A content ID has only files, but an empty directory may be a class that shifts the labels."""
    tree = tree_id(walk, FILES.match)
    leaves = (it for it in walk.folders if it.path and it.is_leaf and not it.is_linked)
    empty = sorted(it.path.removesuffix("/") for it in leaves if all(map(FILES.match, it.names)))
    return value_digest("\0".join([tree, *empty])) if empty else tree


@dataclass(frozen=True)
class Project:
    root: str
    directory: str  # the working directory of the launch
    output_dir: str | None = None  # with links resolved
    handovers: Sequence[Handover] = ()  # walks that still hold

    def path_of(self, name: str) -> str:
        return os.path.normpath(os.path.join(self.root, name))

    def _is_left_out(self, path: str) -> bool:
        return path == self.output_dir or bool(FILES.match(os.path.basename(path)))

    def listing_digest(self, directory: str, names: Iterable[str]) -> str:
        real = os.path.realpath(directory)
        paths = {name: os.path.join(real, name) for name in names}
        counted = (
            name
            for name, path in paths.items()
            if not self._is_left_out(path)
            and not (os.path.islink(path) and os.path.realpath(path) == self.output_dir)
        )
        listing = b"".join(name + b"\0" for name in sorted(map(os.fsencode, counted)))
        return "list-sha256:" + hashlib.sha256(listing).hexdigest()

    def _path_digest(self, name: str) -> str | None:
        path = self.path_of(name.removesuffix("**") if name.endswith("/**") else name)
        state = state_of(path)
        if state in (SPECIAL, PIPE):
            return None
        if not name.endswith(("/", "/**")):
            return file_digest(path) if is_file(state) else state
        if state != DIRECTORY:
            return ABSENT
        if name.endswith("/"):
            return self.listing_digest(path, os.listdir(path))
        return self._tree_digest(os.path.realpath(path))

    def _tree_digest(self, directory: str) -> str:
        terms = ("input", FILES.pattern, self.output_dir)
        for handover in self.handovers:
            if (state := handover.state_of(directory)) and (known := recall_tree(state, terms)):
                return known
        walk = Walk(directory, lambda below: self._is_left_out(os.path.join(directory, below)))
        return digest_of_tree(walk, terms, _with_empty_directories)

    def _order_by_time(self, directory: str) -> str:
        entries = [it for it in os.scandir(directory) if not self._is_left_out(it.path)]
        entries.sort(key=lambda entry: (entry.stat().st_mtime_ns, entry.name))
        return value_digest("/".join(entry.name for entry in entries))

    def _origin(self, module: str) -> str:
        """Where a top-level module is found, or would be."""
        try:
            spec = importlib.util.find_spec(module) if module.isidentifier() else None
        except ImportError:
            return ABSENT
        if not spec:
            return ABSENT
        places = spec.submodule_search_locations or [spec.origin or ""]
        return " ".join(os.path.relpath(place, self.root) for place in places)

    def _machine(self, part: str) -> str | None:
        match part:
            case "gpus":
                return str(count_gpus())
            case "cpus":
                return str(os.cpu_count())
            case "nproc" if hasattr(os, "sched_getaffinity"):
                return str(len(os.sched_getaffinity(0)))
            case "memory":
                return str(gigabytes())
            case "cards":
                return re.sub(r"\d+ x ", "", machine().get("gpus", "none"))
            case "zone":
                return f"{time.timezone} {time.altzone}"
            case "user" | "host":
                return value_digest(" ".join(names_of_owners()[part]))
            case "settings":
                return _library_settings()
            case "environment":
                loaded = _settings_in(self.path_of(".env"))
                return _variables_digest(loaded | watcher.start_environment, is_free_setting)
            case "debugger":
                return "present" if sys.gettrace() else ABSENT
            case "terminal":
                return " ".join(str(os.isatty(stream)) for stream in range(3))
            case "branch":
                return value_digest(branch) if (branch := branch_of(self.root)) else "none"
            case "commit":
                return value_digest(commit) if (commit := commit_of(self.root)) else "none"
            case "tree":
                return value_digest(changes_in(self.root))
            case "directory":
                return value_digest("/".join(map(os.path.basename, (self.root, self.directory))))
        return None

    def digest(self, name: str) -> str | None:
        """None if it cannot be told."""
        try:
            match split(name):
                case "", path:
                    return self._path_digest(path)
                case place, path if place.startswith("$"):
                    top = os.environ.get(place[1:])
                    return self._path_digest(os.path.join(top, path)) if top else None
                case "link", path:
                    return os.readlink(self.path_of(path))
                case "order", path:
                    return self._order_by_time(self.path_of(path))
                case "time", path:
                    return str(os.stat(self.path_of(path)).st_mtime_ns)
                case "mode", path:
                    return str(os.stat(self.path_of(path)).st_mode & 0o777)
                case "machine", part:
                    return self._machine(part)
                case "dotenv", path:
                    return _unloaded_settings(self.path_of(path))
                case "import", module:
                    return self._origin(module)
                case "code", path:
                    return code_digest(self.path_of(path), str(cache_directory()))
                case "env", "*":
                    return _variables_digest(os.environ, counts_unnamed)
                case "env", variable if variable.endswith("*"):
                    return digest_of_settings(os.environ, variable[:-1])
                case "set", variable:
                    return "present" if os.environ.get(variable) else ABSENT
                case "module", module:
                    return ABSENT if self._origin(module) == ABSENT else "present"
                case "package", package:
                    metadata = importlib.import_module("importlib.metadata")  # It is slow to load.
                    return "present" if list(metadata.distributions(name=package)) else ABSENT
                case "docstrings", path:
                    return summarize(
                        self.path_of(path), str(cache_directory())
                    ).digest_with_docstrings
                case "argv", "":
                    return value_digest("\0".join(sys.argv[1:]))
                case "program", program:
                    return "present" if shutil.which(program) else ABSENT
                case "env", variable:
                    return value_digest(os.environ[variable]) if variable in os.environ else ABSENT
                case "cwd", "" | "start" as which:
                    path = watcher.start_directory if which else self.directory
                    return os.path.relpath(path, self.root) if is_within(path, self.root) else path
                case "stdin", "":
                    is_empty = os.path.samestat(os.fstat(0), os.stat(os.devnull))
                    return ABSENT if is_empty else file_digest("/dev/stdin")
        except (OSError, ValueError, ConfigError):
            pass
        return None
