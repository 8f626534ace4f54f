"""The code of the running program."""

import os
import sys
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from importlib.machinery import PathFinder
from types import FrameType

from ..content import AnyPath, cache_directory, file_digest
from ..errors import ConfigError
from ..flow import Finding
from ..source import Program, SourceError, find_root, read_program
from ..source.program import counts_unnamed, is_label, value_digest
from ..source.project import is_within
from ..source.summary import REPORTERS, Summary, summarize
from .config_files import digest_of
from .events import ABSENT, CHANGED, Event, state_of
from .history import History, lies_in
from .names import Project, digest_of_settings, relative_name
from .pickled import describe_pickled
from .places import is_own, loaded_files, loaded_modules
from .variables import ANY, COMMAND_LINE, SHELL, installed_among, is_setting, prefixes_of_libraries
from .watcher import watcher

Parts = AnyPath | Iterable[AnyPath]

# Just after this process began. The imports before this one may have taken long.
_STARTED = time.time() - time.thread_time() + 1


def _own_frames() -> Iterator[FrameType]:
    frame: FrameType | None = sys._getframe()
    while frame:
        if is_own(frame.f_code.co_filename):
            yield frame
        frame = frame.f_back


# How far each of the program's files had run when expid was imported.
_EARLY: dict[str, float] = dict.fromkeys(loaded_files(), float("inf"))
_EARLY_CALLS = [f.f_code.co_filename for f in _own_frames() if f.f_code.co_name != "<module>"]
_EARLY.update((os.path.abspath(f.f_code.co_filename), f.f_lineno) for f in _own_frames())


def ran_before_watching() -> str | None:
    """A file of the program that may have read something before the watcher began, if any."""
    for file, line in _EARLY.items():
        if file.endswith(".py") and os.path.isfile(file):
            first_action = summarize(file, str(cache_directory())).first_action
            if first_action is not None and first_action < line:
                return file
    return next(iter(_EARLY_CALLS), None)


def edited_since_loaded(file: str) -> bool:
    """Python goes on running what it has loaded, whatever becomes of the file."""
    if not os.path.isfile(file) or os.stat(file).st_ctime <= _STARTED:
        return False
    real = os.path.realpath(file)
    loads = (event for event in watcher.events if event.kind == "load")
    if states := {event.state for event in loads if os.path.realpath(event.path) == real}:
        return states != {state_of(file)}
    return real in map(os.path.realpath, _EARLY)


def running_files() -> list[str]:
    """The script, or the program's files that a tool such as pytest has called into."""
    script = getattr(sys.modules.get("__main__"), "__file__", None)
    if not script or not os.path.isfile(script):
        return []
    if is_own(script):
        return [script]
    return sorted({frame.f_code.co_filename for frame in _own_frames()})


def read_code(parts: list[str], root: str | None, output_dir: AnyPath | None = None) -> Program:
    output = None if output_dir is None else os.fspath(output_dir)
    try:
        return read_program(parts, root, output, str(cache_directory()), file_digest)
    except SourceError as error:
        raise ConfigError(str(error)) from None


@dataclass
class Code:
    counted: Program  # what is in the ID
    running: Program  # the same or, if that is only labels, the program that stands behind them
    origins: set[str] = field(default_factory=set)  # variables that only made the config
    # The inputs that only the check of the program knows, as they are at the time of the call.
    inputs: Callable[[], dict[str, str]] = dict
    asked: set[str] = field(default_factory=set)  # as in a finding
    idle_looks: set[tuple[str, int]] | None = None  # likewise
    checked: set[str] = field(default_factory=set)  # the files that the check has read

    def take(self, finding: Finding) -> None:
        self.origins, self.inputs, self.asked = finding.origins, finding.inputs, finding.asked
        self.idle_looks = finding.idle_looks

    def files_to_check(self, has_trainer: bool = False) -> set[str]:
        """With the modules that only a config names, if a trainer calls them or they look back."""
        script = getattr(sys.modules.get("__main__"), "__file__", None)
        others = loaded_files().difference(self.running.files) if is_own(script) else set()
        if not has_trainer and (back := self.looking_back(others)):
            others = back | {it for it in others if is_within(it, self.running.root)}
        elif not has_trainer:
            others = set()
        self.checked = {*self.running.files, *others}
        return self.checked

    def looking_back(self, files: Iterable[str]) -> set[str]:
        """Those that may take a setting from the command line or from the running program."""
        own = set(self.running.files)
        tops = {name.partition(".")[0] for name, file in loaded_modules() if file in own}

        def looks_back(file: str) -> bool:
            summary = summarize(file, str(cache_directory()))
            names = tops | ({""} if is_within(file, self.running.root) else set())  # relative ones
            imported = (it.partition(".")[0] for it in summary.imports)
            return summary.reads_arguments or not names.isdisjoint(imported)

        return {it for it in files if it.endswith(".py") and os.path.isfile(it) and looks_back(it)}

    def own_rank(self) -> dict[str, object]:
        """Tasks that form no group are separate trainings, which a rank may tell apart."""
        if {"MASTER_ADDR", "WORLD_SIZE"} <= os.environ.keys():
            return {}
        read = {name for summary in self.running.summaries.values() for name in summary.variables}
        ranks = (name for name in read if name.endswith(("RANK", "_PROCID", "_LOCALID", "_NODEID")))
        return {it: os.environ[it] for it in ranks if os.environ.get(it, "0") not in ("0", "-1")}

    def value(self, options: dict[str, object]) -> str | dict[str, object]:
        """The field `code` of the config."""
        if sys.flags.optimize:  # `python -O` runs other code: it leaves out each assert.
            options = options | {"python -O": sys.flags.optimize}
        # A warning that is made an error changes what the program does.
        if not all(
            it.startswith(("ignore", "default", "always", "once")) for it in sys.warnoptions
        ):
            options = options | {"python -W": sys.warnoptions}
        if pickled := describe_pickled(_own_frames()):
            options = options | {"as submitted": pickled}
        now, before = map(self.counted.variables, (os.environ, watcher.start_environment))
        # The program may have read a variable, and then changed or removed it.
        variables = now | {
            name: digest_of([old, now.get(name)])
            for name, old in before.items()
            if old != now.get(name)
        }
        code = self.counted.code({k: v for k, v in variables.items() if k not in self.origins})
        if isinstance(code, str) and not options:
            return code
        entries = (
            dict.fromkeys(self.counted.label_keys(), "label") if isinstance(code, str) else code
        )
        return {**entries, **{f"--{name}": digest_of(value) for name, value in options.items()}}


class RunTimeModules:
    """Modules that are not in the ID count as inputs, with the variables that they read."""

    def __init__(self, code: Code, project: Project) -> None:
        self._code, self._project = code, project
        self._variables = dict(os.environ)
        self._environment = project.digest("env:*") or CHANGED
        self._arguments = project.digest("argv:") or CHANGED
        self._states = {file: state_of(file) for file in code.counted.digests}
        self._time = time.time_ns()
        self._known = set(code.counted.digests)
        self._inputs: dict[str, str] = {}
        self._search_path, self._imported = sys.path[:], set(sys.modules)
        self.programs: list[Program] = []  # all that have been found
        self.has_unchecked = False  # whether some may read the budget or an option unnoticed
        # A label is the user's word for the code, but not for its variables.
        if code.running is not code.counted:
            self._add_variables_of(code.running)

    def _name(self, file: str) -> str:
        return f"code:{relative_name(file, self._project.root)}"

    def add_variables(self, names: Iterable[str]) -> None:
        self._add_values(set(names) - self._code.origins)

    def _add_values(self, names: Iterable[str]) -> None:
        for name in names:
            value = self._variables.get(name)
            self._inputs[f"env:{name}"] = ABSENT if value is None else value_digest(value)

    def add_variables_of_packages(
        self, summaries: Iterable[Summary], history: History, settings: Iterable[str]
    ) -> None:
        """Those that it reads in compiled code, or before the watcher began, bear its name."""
        imports = (name for it in summaries for name in it.imports)
        named = (it for it in settings if "." in it)  # as a class is, which Hydra is to make
        packages = set(installed_among([*imports, *history.sought["module"], *named]))
        reads = {it for it in history.variables if it[0] not in (ANY, COMMAND_LINE)}
        if any((COMMAND_LINE, package) in history.variables for package in packages):
            self._inputs["argv:"] = self._arguments
        if any((ANY, package) in history.variables for package in packages):
            self._inputs["env:*"] = self._environment
        # The check has not seen what a package or a shell does with one that made the config.
        self._add_values(name for name, by in reads if by in packages and is_setting(name))
        self._add_values(name for name, by in reads if by == SHELL and counts_unnamed(name))
        for start in (*(f"{it.upper()}_" for it in packages), *prefixes_of_libraries()):
            self._inputs[f"env:{start}*"] = digest_of_settings(self._variables, start)

    def add_sought(self, summaries: Iterable[Summary], history: History) -> None:
        """What is looked for under computed names. The project's own modules count as code."""
        spelled = {name.partition(".")[0] for it in summaries for name in it.imports}
        own = {name.partition(".")[0] for name, _ in loaded_modules()}
        modules = (f"module:{it}" for it in history.sought["module"] - spelled - own - REPORTERS)
        for name in (*modules, *(f"program:{it}" for it in history.sought["program"] - REPORTERS)):
            if name not in self._inputs:
                self._inputs[name] = self._project.digest(name) or CHANGED

    def _add_variables_of(self, program: Program) -> None:
        self.add_variables(program.variable_names)
        if program.reads_any_variable:
            self._inputs["env:*"] = self._environment

    def _add_origins(self, files: Collection[str]) -> None:
        """Another PYTHONPATH may lead to another copy of a module, and leave this one as it is."""
        tops = {name.partition(".")[0] for name, file in loaded_modules() if file in files}
        for top in tops - {"__main__", "__mp_main__"}:
            is_fixed = top in self._imported or PathFinder.find_spec(top, self._search_path)
            if is_fixed and (origin := self._project.digest(f"import:{top}")):
                self._inputs[f"import:{top}"] = origin

    def add(self, history: History, files: Iterable[str]) -> None:
        """`files` may have been run, as may every module that is loaded."""
        paths = {*files, *history.loads, *loaded_files()} - self._known
        new = {it for it in paths if os.path.isfile(it) and not lies_in(it, history.temporary)}
        if new and self._code.counted.digests:
            program = read_code(sorted(new), self._project.root)
            self._add_variables_of(program)
            self._add_origins(new)
            self.programs.append(program)
            for file in program.digests.keys() - self._known:
                digest = (
                    None if edited_since_loaded(file) else self._project.digest(self._name(file))
                )
                self._inputs[self._name(file)] = digest or CHANGED
            self._known |= new | program.digests.keys()
            if self._code.looking_back((new & history.loads.keys()) - self._code.checked):
                self.has_unchecked = True
                self._inputs["argv:"] = self._arguments
        if self.has_unchecked or history.has_run_command:
            self._add_values(self._code.origins)
        if history.has_run_command:
            self._inputs["machine:environment"] = (
                self._project.digest("machine:environment") or CHANGED
            )

    def inputs(self, loads: Mapping[str, Event]) -> dict[str, str]:
        # A module of the ID may have been edited between the launch and a late import.
        for file in self._states.keys() & loads.keys():
            if loads[file].state != self._states[file] and loads[file].time > self._time:
                self._inputs[self._name(file)] = CHANGED
        return dict(self._inputs)


def find_code(code: Parts | None, output_dir: AnyPath | None) -> Code:
    running = running_files()
    if code is None and not running:
        raise ConfigError(
            "expid cannot find this program's source, as in a notebook or with python -c; pass "
            "code=, with the files that the training runs or with a version label"
        )
    given = [code] if isinstance(code, (str, os.PathLike)) else running if code is None else code
    # A Path is never a label, even if it is mistyped.
    parts = [part if isinstance(part, str) else os.path.join(".", part) for part in given]
    is_labelled = bool(running) and all(map(is_label, parts))
    counted = read_code(parts, find_root(running[0]) if is_labelled else None, output_dir)
    if edited := next(filter(edited_since_loaded, counted.files), None):
        raise ConfigError(
            f"{edited} has changed since this program started, so its digest may not be that of "
            "the code that runs; start again, or run a copy that nobody edits"
        )
    return Code(counted, read_code(running, counted.root) if is_labelled else counted)


def code_id(
    code: Parts | None = None, output_dir: AnyPath | None = None
) -> str | dict[str, object]:
    """The field `code` that `launch` adds to a config that holds all of the program's options."""
    with watcher.paused():
        return find_code(code, output_dir).value({})
