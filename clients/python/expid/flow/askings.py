"""What a program asks of its surroundings, such as the date or the commit, and then trains with.

Most programs only log these answers, so each counts only if it reaches the training.
"""

from __future__ import annotations

import ast
import linecache
import os
import re
from collections.abc import Callable, Collection, Iterable, Iterator

from ..source.uncounted import VARIABLES
from . import names
from .boxes import Source
from .graph import Node, Step
from .program import Call, Program, Sink, Site
from .spread import Needs
from .summary import ENVIRONMENT

# A line that makes a stamp or a duration of the time, which selects no data.
_TIME_OF_DAY = re.compile(r"%[HMSTXfs]|seconds|now\(\)\.isoformat")
# A line that counts in days, or goes back by some. A time limit does neither.
_BY_DAY = re.compile(
    r"date\.today|\.date\(\)|\.days\b"
    r"|-[\w. *(]*(delta\((days|weeks|months|years)|Offset\(|86_?400|\b24 ?\*|\* ?24\b)"
)
# A line that takes the time of day as a number.
_HOUR = re.compile(r"\.(hour|minute|tm_hour|tm_min)\b|int\(.*strftime\(.%[HIM]")
# A text by which a package or a database is asked for the date.
_TODAY = re.compile(r"(?is)today|now|.*\bselect\b.*('now'|\bnow\(\)|current_(date|timestamp)).*")
# These variables differ between the ranks and the restarts of one job.
_OF_PLACEMENT = re.compile(
    r".*(RANK|PROCID|LOCALID|NODE(ID|LIST|FILE)|HOSTS|_ADDR|_PORT|_IP|DEVICE.*|GPUS|RESTART_COUNT"
    r"|_TIME|TMP|TMPDIR|TEMP|SCRATCH)|(EXPID|TORCHELASTIC|NCCL|PMIX|GLOO)_.*"
)
_OF_THE_SUBMISSION = ("SLURM_SUBMIT_DIR", "SLURM_CLUSTER_NAME", "SLURM_JOB_PARTITION")
_SECRET = re.compile("KEY|TOKEN|SECRET|PASSWORD|CREDENTIALS")
_WITHOUT_COMMIT = {"git", "rev-parse", "--show-toplevel", "branch", "--show-current"}
_OF_THE_TREE = {"status", "diff", "diff-index", "ls-files", "grep", "--dirty"}
# Handlers of these alone let the error of a directory that is there pass.
_OTHER_ERRORS = re.compile(r"(\W*([\w.]*OutOfMemory|Runtime|Value|Key|Index|Type|Import)Error\W*)+")
_TRYING_AGAIN = re.compile(r"(FileExists|OS|IO)Error|\+=")
_ANSWERS_OF_COMMANDS = {
    "date": ["date:"],
    "free": ["machine:memory"],
    "nproc": ["machine:nproc", "env:OMP_NUM_THREADS"],
}


def _made_of(nodes: list[Node]) -> set[Node]:
    needs = Needs()
    for node in nodes:
        needs.add(node, Sink.USE)
    return needs.nodes


def _asked_by(command: Call) -> Iterator[str]:
    texts = (node.literal for node in _made_of([command.argument(0, "args", "cmd")]))
    words = {word for text in texts if isinstance(text, str) for word in text.split()}
    programs = set(map(os.path.basename, words))
    if "git" in programs and not words <= _WITHOUT_COMMIT:
        yield "machine:commit"
    if "git" in programs and not _OF_THE_TREE.isdisjoint(words):
        yield "machine:tree"
    for name in programs:
        yield from _ANSWERS_OF_COMMANDS.get(name, ())


def _selects_by_date(program: Program, needs: Needs) -> bool:
    """Whether the date is computed with or read by, and does not only set a time limit."""

    def has(pattern: re.Pattern[str], site: Site) -> bool:
        return bool(pattern.search(linecache.getline(site.file, site.line)))

    texts = (node.literal for node in program.literals if node in needs.nodes)
    if any(isinstance(text, str) and _TODAY.fullmatch(text) for text in texts):
        return True
    uses = {node for node, kind in program.sinks if kind in (Sink.USE, Sink.SAVE, Sink.SETTING)}
    uses.update(read.path for read in program.reads)
    # Each node, with whether it holds a date and whether it has been counted in days.
    reached = [
        (call.result, is_date and not has(_TIME_OF_DAY, call.site), has(_BY_DAY, call.site))
        for call, is_date in program.clocks
    ]
    seen = set(reached)
    for node, is_date, is_by_day in reached:
        if node not in needs.nodes:
            continue
        if ((is_date or is_by_day) and node in uses) or (is_by_day and node.owner):
            return True
        steps = [(it, is_date, is_by_day) for it in node.copies]
        for target, step, site in node.edges:
            is_in_days = is_by_day or has(_BY_DAY, site)
            if step is not Step.CONTROL:
                steps.append((target, is_date and not has(_TIME_OF_DAY, site), is_in_days))
            elif is_by_day and target in needs.nodes:
                return True
        reached += (it for it in dict.fromkeys(steps) if it not in seen)
        seen.update(steps)
    return False


def _is_number_among(variable: Source, needed: set[Node]) -> bool:
    numbers = (it for node in variable.nodes for it, step, _ in node.edges if step is Step.NUMBER)
    return not needed.isdisjoint(numbers)


def _reached(
    sources: list[Node], needed: set[Node], stops: Collection[Step], marking: Collection[Step]
) -> set[tuple[Node, bool]]:
    """The needed nodes that they lead to, each with whether by way of a `marking` step."""
    reached = [(node, False) for node in sources]
    seen, stops = set(reached), {Step.READ, Step.NAME, *stops}
    for node, is_marked in reached:
        steps = [(it, is_marked) for it in node.copies]
        steps += (
            (target, is_marked or step in marking)
            for target, step, _ in node.edges
            if step not in stops and target in needed
        )
        reached += (it for it in dict.fromkeys(steps) if it not in seen)
        seen.update(steps)
    return seen


def _choices(
    program: Program, sources: list[Node], needed: set[Node], stops: Collection[Step] = ()
) -> set[bool]:
    """For each way in which they choose a needed value: whether it is by more than being set.

    To decide only whether something is done, such as to exit or to log in, is no such choice. Nor
    is to be part of a path, since what is found there counts for itself.
    """
    seen = _reached(sources, needed, stops, (Step.NUMBER, Step.COMPUTE))
    tests = {test for test, chosen in program.choices if chosen.things and chosen in needed}
    keys = {key for key, chosen in program.lookups if chosen in needed}
    return {by_value or node in keys for node, by_value in seen if node in tests or node in keys}


def _is_computed_with(variable: Source, needed: set[Node]) -> bool:
    """Whether a needed number is made of it. One that becomes a text again is a port or a name."""
    seen = _reached(variable.nodes, needed, (Step.CONTROL, Step.PRESENCE), [Step.NUMBER])
    numbers = [node for node, is_number in seen if is_number]
    edges = (edge for node in numbers for edge in node.edges)
    return bool(numbers) and not any(step is Step.TEXT and it in needed for it, step, _ in edges)


def _variables(program: Program, beyond_placement: set[Node]) -> Iterator[str]:
    """Those that are in no ID count as a seed, as a fold's number, or if they choose a value."""
    seeds = [node for _, call in program.seedings for node in call.arguments()]
    given = _made_of([*seeds, *program.generator_seeds, *program.package_seeds])
    for root in program.roots.values():
        for name, variable in root.children.items() if root.channel == ENVIRONMENT else ():
            is_job = str(name).endswith(("JOB_ID", "JOBID"))
            is_device = str(name).endswith("_VISIBLE_DEVICES")
            is_place = str(name) in _OF_THE_SUBMISSION
            if (
                (is_job and not given.isdisjoint(variable.nodes))
                or (is_device and _is_number_among(variable, beyond_placement))
                or (is_place and not beyond_placement.isdisjoint(variable.nodes))
            ):
                yield f"env:{name}"
            elif VARIABLES.match(str(name)) and not _OF_PLACEMENT.fullmatch(str(name)):
                if not _SECRET.search(str(name)) and _is_computed_with(variable, beyond_placement):
                    yield f"env:{name}"
                stops = (Step.TEXT, Step.JOIN) if is_job else ()  # It names a job's directories.
                for is_by_value in _choices(program, variable.nodes, beyond_placement, stops):
                    is_shown = is_by_value and not _SECRET.search(str(name))
                    yield f"env:{name}" if is_shown else f"set:{name}"


def _catches(program: Program, start: Site, passes: Callable[[ast.stmt], bool]) -> set[Node]:
    """Where an exception from there may be caught, in its own function or in any caller."""
    sites, seen = [start], set[Node]()
    for site in sites:
        if site.raises not in seen:
            seen.add(site.raises)
            if site.raises not in program.catches:
                sites += (call.site for call in site.body.callers)
            elif passes(program.catches[site.raises][0]):
                sites.append(program.catches[site.raises][1])
    return seen & program.catches.keys()


def _failures_to_make(program: Program) -> Iterator[Node]:
    """What stands for a directory's being there already, as when a program numbers its trials."""

    def handlers(tree: ast.stmt) -> list[ast.ExceptHandler]:
        return getattr(tree, "handlers", [])

    def misses(tree: ast.stmt) -> bool:
        kinds = [ast.unparse(it.type) if it.type else "any" for it in handlers(tree)]
        return bool(_OTHER_ERRORS.fullmatch(" ".join(kinds)))

    def passes(tree: ast.stmt) -> bool:
        parts = (part for it in handlers(tree) for part in ast.walk(it))
        return misses(tree) or any(isinstance(it, ast.Raise) for it in parts)

    asked = {(it.site.file, it.site.line + 1) for it in program.looks}  # as by `if not exists`
    # A `try` around the whole launch only reports that there was none.
    around = {it for run in program.launches for it in _catches(program, run.made.site, bool)}
    for site in (it for it in program.makings if (it.file, it.line) not in asked):
        for raised in _catches(program, site, passes):
            tree, _ = program.catches[raised]
            tries_again = any(map(_TRYING_AGAIN.search, map(ast.unparse, handlers(tree))))
            if not misses(tree) and (tries_again or raised not in around):
                yield raised


def _stops_by_clock(program: Program) -> bool:
    """Whether the time decides on `run.stop()`. To leave the loop by it is only an interruption."""
    needs = Needs()
    for run in program.launches:
        leaving = {node for loop in run.loops for node in (loop.guard, loop.site.body.entry)}
        for call in run.stops:
            for node in (call.site.guard, call.site.body.entry):
                needs.add(node, Sink.ITSELF, stop=leaving)
    return any(call.result in needs.nodes for call, _ in program.clocks)


def _trains_by_hour(program: Program, needed: set[Node]) -> bool:
    """Whether the hour is computed with or chooses a value, and does not only end the loop."""
    dates = [call.result for call, is_date in program.clocks if is_date]
    hours = [
        target
        for node, _ in _reached(dates, needed, [Step.CONTROL], ())
        for target, _, site in node.edges
        if target in needed and _HOUR.search(linecache.getline(site.file, site.line))
    ]
    if not hours:
        return False
    needs = Needs()
    leaving = {loop.guard for run in program.launches for loop in run.loops}
    for node, kind in program.sinks:
        if node in needed or kind is Sink.SAVE:
            needs.add(node, kind, stop=leaving)
    return not needs.nodes.isdisjoint(hours)


def needed(program: Program, needs: Needs, beyond_placement: set[Node]) -> set[str]:
    """The names of the inputs that stand for those answers."""
    asked = {name for name, answer in program.askings if answer in needs.nodes}
    asked.update(
        name for it in program.commands if it.result in needs.nodes for name in _asked_by(it)
    )
    asked.update(
        name for name, answer in program.choosers if _choices(program, [answer], beyond_placement)
    )
    if _choices(program, list(_failures_to_make(program)), beyond_placement):
        asked.add(names.DIRECTORY_WAS_THERE)
    if _stops_by_clock(program):
        asked.add(names.STOPPED_BY_CLOCK)
    if _trains_by_hour(program, beyond_placement):
        asked.add(names.TIME_OF_DAY)
    asked.update(_variables(program, beyond_placement))
    return asked | ({"date:"} if _selects_by_date(program, needs) else set())


def mentioned(sources: Iterable[bytes]) -> set[str]:
    """The same for a program that cannot be followed, which may train with whatever it asks."""
    asked: set[str | None] = set()
    for line in (it for source in sources for it in source.decode(errors="replace").splitlines()):
        called = re.findall(r"([\w.]+)\(", line)
        asked |= {names.ASKINGS.get(it.rpartition(".")[2]) for it in called}
        asked.update(names.STOPPED_BY_CLOCK for it in called if names.CLOCKS.fullmatch(it))
        is_date = any(map(names.CALENDARS.fullmatch, called)) and not _TIME_OF_DAY.search(line)
        texts = re.findall(r"""(?:"([^"]*)"|'([^']*)')""", line)
        if is_date or _BY_DAY.search(line) or any(_TODAY.fullmatch(a or b) for a, b in texts):
            asked.add("date:")
    return {name for name in asked if name}


def idle_looks(program: Program, needs: Needs) -> set[tuple[str, int]]:
    """The lines that ask about a file to no effect on the training, as for a log's header."""
    lines: dict[bool, set[tuple[str, int]]] = {True: set(), False: set()}
    for call in program.looks:
        lines[call.result in needs.nodes].add((call.site.file, call.site.line))
    return lines[False] - lines[True]
