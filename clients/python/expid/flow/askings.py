"""What a program asks of its surroundings, such as the date or the commit, and then trains with.

Most programs only log these answers, so each counts only if it reaches the training.
"""

from __future__ import annotations

import linecache
import os
import re
from collections.abc import Collection, Iterator

from ..source.uncounted import VARIABLES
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
    names = set(map(os.path.basename, words))
    if "git" in names and not words <= _WITHOUT_COMMIT:
        yield "machine:commit"
    if "git" in names and not _OF_THE_TREE.isdisjoint(words):
        yield "machine:tree"
    for name in names:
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


def _choices(
    program: Program, sources: list[Node], needed: set[Node], stops: Collection[Step] = ()
) -> set[bool]:
    """For each way in which they choose a needed value: whether it is by more than being set.

    To decide only whether something is done, such as to exit or to log in, is no such choice. Nor
    is to be part of a path, since what is found there counts for itself.
    """
    reached = [(node, False) for node in sources]
    seen, stops = set(reached), {Step.READ, Step.NAME, *stops}
    for node, is_by_value in reached:
        steps = [(it, is_by_value) for it in node.copies]
        steps += (
            (target, is_by_value or step in (Step.NUMBER, Step.COMPUTE))
            for target, step, _ in node.edges
            if step not in stops and target in needed
        )
        reached += (it for it in dict.fromkeys(steps) if it not in seen)
        seen.update(steps)
    tests = {test for test, chosen in program.choices if chosen.things and chosen in needed}
    keys = {key for key, chosen in program.lookups if chosen in needed}
    return {by_value or node in keys for node, by_value in seen if node in tests or node in keys}


def _is_computed_with(variable: Source, needed: set[Node]) -> bool:
    """Whether a needed number is made of it. One that becomes a text again is a port or a name."""
    reached = [(node, False) for node in variable.nodes]
    seen = set(reached)
    for node, is_number in reached:
        steps = [(it, is_number) for it in node.copies]
        for target, step, _ in (it for it in node.edges if it[0] in needed):
            if is_number and step is Step.TEXT:
                return False
            if step not in (Step.READ, Step.NAME, Step.CONTROL, Step.PRESENCE):
                steps.append((target, is_number or step is Step.NUMBER))
        reached += (it for it in dict.fromkeys(steps) if it not in seen)
        seen.update(steps)
    return any(is_number for _, is_number in seen)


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


def needed(program: Program, needs: Needs, beyond_placement: set[Node]) -> set[str]:
    """The names of the inputs that stand for those answers."""
    names = {name for name, answer in program.askings if answer in needs.nodes}
    names.update(
        name for it in program.commands if it.result in needs.nodes for name in _asked_by(it)
    )
    names.update(
        name for name, answer in program.choosers if _choices(program, [answer], beyond_placement)
    )
    names.update(_variables(program, beyond_placement))
    return names | ({"date:"} if _selects_by_date(program, needs) else set())
