"""What reading a program yields, as plain data that can be kept for later launches.

It holds no value of the running program. It says where to look for values, and what each would
mean, so that one summary serves a launch with any options.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

Key = str | int
Field = tuple[str, ...]  # a path in the config
COMMAND_LINE, ENVIRONMENT, FILE = "command line", "environment", "file"
STUDY = "study"  # what Optuna gives the program
MOST_FIELDS = 5000  # of a config; the rest are matched with options by name alone


def leaves(config: object, path: Field = ()) -> Iterator[tuple[Field, object]]:
    if isinstance(config, Mapping) and config:
        for key, value in config.items():
            yield from leaves(value, (*path, str(key)))
    elif path:
        yield path, config


@dataclass(eq=False)
class Input:
    """The command line, a parser's options or a file, or a field of one that the code names."""

    channel: str
    reader: str
    path: tuple[Key, ...]
    slot: int
    children: dict[Key, Input]
    has_fields: bool
    loses_fields: bool  # whether the program may remove one
    declared: set[Key | None]  # the options that a parser was told of
    overwritten: set[Key | None]

    def name(self, *more: Key) -> str:
        path = (*self.path, *more)
        if self.reader == "argv":
            return "argv" + "".join(f"[{key}]" for key in path)
        return ".".join(map(str, path)) or self.channel


@dataclass
class Slot:
    """A place that holds a value: a variable, an object's field or an input."""

    config_field: Field | None  # the field of the config that is copied from here
    is_budget: bool
    # The inputs that the value may be, each with whether it can be nothing else.
    inputs: list[tuple[Input, bool]] = field(default_factory=list)
    fields: dict[Key, list[int]] = field(default_factory=dict)


@dataclass
class Variable:
    name: str
    slot: int
    is_reused: bool = False  # whether more than one statement assigns it


@dataclass
class SweepVariable:
    """A variable of a loop or a call that leads to the launch."""

    depth: int  # of its frame
    name: str
    slot: int
    is_given: bool  # whether it is a loop's target or a parameter, which counts whatever it holds


@dataclass
class Survivor:
    """A variable through which one launch can leave something to the next."""

    depth: int
    name: str
    is_global: bool
    is_carried: bool  # whether a new value that the earlier launch gave it is used
    is_result: bool  # whether it is assigned by a statement that launches


@dataclass(frozen=True)
class Condition:
    """A test of one option, such as `seed is not None`. Any other test names no option."""

    option: str
    comparison: str  # what follows the option in the test
    outcome: bool


@dataclass(frozen=True)
class Seeding:
    """A call that seeds global generators."""

    generators: frozenset[str]
    conditions: tuple[Condition, ...] = ()
    place: tuple[int, int] | None = None  # a frame's depth and a line, if it is for each launch
    is_late: bool = False  # whether the launch may have drawn from the generators before it


@dataclass
class Demand:
    """What the training needs."""

    roots: list[Input]  # those of which options can count
    touched: set[Input]
    whole: set[Input]  # needed with all that they hold
    iterated: set[Input]  # those of which the order of the keys is needed
    iterated_fields: list[Field]  # the same, in the config
    computed_fields: list[Field]  # the names and directories from which something is worked out
    typed_fields: list[Field]  # those that it may tell apart by their types, as 2 from 2.0
    idle_flags: dict[str, int]  # those that it does not need, each with its number of words
    counts_arguments: bool  # whether the length of the command line matters
    beyond_placement: set[int]  # the slots that do more than choose a device
    # The environment's variables that went into the config. Each has its field if it is needed too.
    variables: dict[str, Field | None]
    sweep: list[SweepVariable]
    survivors: list[Survivor]
    has_replicates: bool  # whether a loop around the launch varies nothing that can be seen
    asked: set[str]  # the inputs that stand for what it asks of its surroundings, such as `date:`
    idle_looks: set[tuple[str, int]]
    timing_settings: set[str]  # those of a trainer's that its training depends on
    verdict_use: str | None  # a place that makes a tracked loop depend on whether it is resumed


@dataclass
class Summary:
    use: str | None  # a place, as `train.py:31`, or a clause
    records_after_loop: bool = False
    budget_metric: str | None = None  # the place of a metric that is computed from the budget
    loop_file: str = ""
    loop_lines: set[int] = field(default_factory=set)
    # The second is for when the config's files can only be counted by their paths.
    # There is none if nothing is known of what the program reads.
    demands: list[Demand] = field(default_factory=list)
    slots: list[Slot] = field(default_factory=list)  # which others refer to by position
    locals: dict[int, list[Variable]] = field(default_factory=dict)  # by the depth of their frame
    globals: dict[str, list[Variable]] = field(default_factory=dict)  # by their module's file
    reads_command_line: bool = False
    # The flags that it knows, if a little-known package may read the others. Otherwise None.
    own_flags: set[str] | None = None
    acting_flags: set[str] = field(default_factory=set)  # those whose values reach no option
    budget_flags: set[str] = field(default_factory=set)  # its names on the command line
    renamings: list[tuple[str, str]] = field(default_factory=list)  # an option, and its setting
    position: dict[str, object] = field(default_factory=dict)  # which launch of the source this is
    may_repeat: bool = False  # whether the process may launch more than once
    seedings: list[Seeding] = field(default_factory=list)
    has_hidden_turns: bool = False  # whether a loop around the launch runs over a generator
