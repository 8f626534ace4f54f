"""The options that the training needs but that the config lacks, with their values at the launch.

Two launches that agree on the config and on these values must train alike. So a value is left out
only if nothing needs it, or if one field of the config, always the same, is equal to it.
"""

from __future__ import annotations

import os
import re
import secrets
import sys
from collections.abc import Mapping

from .live import ABSENT, MISSING, Finder, counted_form, fields_of, is_same, member, plain_form
from .names import BUDGET_KEYWORDS, OUTPUT_KEYWORDS
from .process import Process
from .summary import COMMAND_LINE, FILE, MOST_FIELDS, STUDY, Demand, Field, Input, Summary

# These differ between the machines and processes of one job, and only say where it computes.
_DEVICES = ("device", "local_rank", "gpu", "gpu_id")
_DEEPEST = 8


def _arguments() -> list[str]:
    """A notebook has none. Its kernel is given the file of a connection, which is always new."""
    return [] if sys.argv[0].endswith("kernel_launcher.py") else sys.argv[1:]


def all_arguments() -> dict[str, object]:
    """With nothing known of what the program reads, its whole command line counts."""
    return {"argv": counted_form("argv", _arguments())} if _arguments() else {}


class Options:
    """`counted` has the options, and `origins` the variables that only made the config."""

    def __init__(
        self, summary: Summary, process: Process, config: dict[Field, object], budgets: list[Field]
    ) -> None:
        self._summary, self.config, self.budgets = summary, config, budgets
        self._finder = Finder(summary, process.live, [frame.file for frame in process.frames])
        self._by_name: dict[str, list[Field]] = {}
        for field in config:
            self._by_name.setdefault(field[-1], []).append(field)
        for option, setting in summary.renamings:
            if setting in self._by_name:
                self._by_name.setdefault(option, self._by_name[setting])
        for demand in summary.demands:
            if self._count_inputs(demand):
                break
        self.by_value: set[tuple[int, str]] = set()  # a sweep's variables that count in full
        for each in self.demand.sweep:
            value = process.live[each.depth].f_locals.get(each.name, MISSING)
            if _is_setting(value):
                self.by_value.add((each.depth, each.name))
            if value is not MISSING and (each.is_given or _is_setting(value)):
                self._count(each.name, value, [each.slot])
        self.counted |= summary.position
        self.origins = {
            name
            for name, field in self.demand.variables.items()
            if field is None or os.environ.get(name) == str(config.get(field, MISSING))
        }

    def _count_inputs(self, demand: Demand) -> bool:
        """Gives whether the value of each needed field of the config's files was found."""
        self.demand = demand
        self.counted: dict[str, object] = {}
        self.orders: dict[str, object] = {}  # the keys of each option whose order matters
        self.containers: dict[str, object] = {}  # those of which JSON does not show the types
        lost = [
            root.channel
            for root in demand.roots
            if not self._count_input(root, self._finder.value_of(root))
        ]
        # If the program does not read its command line, a package has.
        if COMMAND_LINE in lost or (_arguments() and not self._summary.reads_command_line):
            self.counted["argv"] = self._command_line()
        elif flags := self._unfollowed_flags():
            self.counted["other flags"] = counted_form("argv", flags)
        if STUDY in lost:  # Nothing tells what the study said, so this launch is like no other.
            self.counted["answer of the study"] = secrets.token_hex()
        if demand.counts_arguments:
            self.counted["len(argv)"] = len(sys.argv)
        return FILE not in lost

    def _is_unfollowed(self, flag: str) -> bool:
        """Whether it goes to an action, or is unknown to both the program and the config."""
        own, name = self._summary.own_flags, flag[2:].replace("-", "_").rpartition(".")[2]
        is_known = own is None or flag in own or name in self._by_name or name in _DEVICES
        return flag in self._summary.acting_flags or (flag.startswith("--") and not is_known)

    def _unfollowed_flags(self) -> list[str]:
        """Each with its values."""
        words, is_taken = [], False
        for word in _arguments():
            if re.match("--?[A-Za-z]", word):
                is_taken = self._is_unfollowed(word.partition("=")[0])
            words += [word] if is_taken else []
        return words

    def _is_touched(self, each: Input) -> bool:
        inner = each.children.values()
        return (
            each in self.demand.touched
            or each in self.demand.whole
            or any(map(self._is_touched, inner))
        )

    def _count_input(self, source: Input, value: object) -> bool:
        """Gives whether all that is needed of it has a known value."""
        is_whole, children = source in self.demand.whole, source.children
        fields = fields_of(value, source)
        if value is MISSING and (is_whole or (source in self.demand.touched and not children)):
            return False
        if value is not MISSING and fields is None:
            if self._is_touched(source):
                self._count(source.name(), value, [source.slot])
            return True
        if fields and source in self.demand.iterated and isinstance(value, Mapping):
            self.orders[source.name()] = [*map(str, fields)]
        for key, inner in fields.items() if fields and is_whole else ():
            if key in children:
                self._count(source.name(key), inner, [children[key].slot])
            elif key not in OUTPUT_KEYWORDS:  # Only a package reads it, to know where to write.
                self._count(source.name(key), inner, [])
        found = []
        for key, child in children.items():
            inner = MISSING if value is MISSING else member(value, key)
            is_lost = inner is ABSENT and (source.loses_fields or key in source.declared)
            is_doubtful = key in source.declared & source.overwritten
            if inner is MISSING or is_lost:
                inner = self._finder.value_of(child)
                is_doubtful = child in self._finder.doubtful
            before = len(self.counted)
            found.append(self._count_input(child, inner))
            found.append(not is_doubtful or len(self.counted) == before)
        return all(found)

    def _command_line(self) -> object:
        """All of it, for want of better, but for idle flags and the word that is the budget."""
        words: list[str] = []
        rest = _arguments()
        while rest:
            flag, equals, _ = rest[0].partition("=")
            length = 0 if "--" in words else self.demand.idle_flags.get(flag, 0)
            words += [] if length else rest[0].split("=", 1)
            rest = rest[length if length and not equals else 1 :]
        values = {str(self.config.get(field)) for field in self.budgets}
        flags = self._summary.budget_flags
        places = [at for at, word in enumerate(words) if word in values]
        if len(places) == 1:
            flag = words[places[0] - 1].replace("-", "_") if places[0] else ""
            if flag.endswith((*flags, *(it[-1] for it in self.budgets))) or (flags and not flag):
                words[places[0]] = ""
        return counted_form("argv", words)

    def _is_budget(self, value: object, key: object) -> bool:
        return any(it == (key,) and is_same(value, self.config.get(it)) for it in self.budgets)

    def _count(self, name: str, value: object, places: list[int]) -> None:
        """`places` are the slots that hold this value."""
        last, slots = name.rpartition(".")[2], [self._summary.slots[at] for at in places]
        if last in _DEVICES and places and self.demand.beyond_placement.isdisjoint(places):
            if isinstance(value, (list, tuple)) and len(value) > 1:  # A batch is split among them.
                self.counted[f"len({name})"] = len(value)
            return
        if (
            (fields := fields_of(value))
            and len(fields) <= MOST_FIELDS
            and name.count(".") < _DEEPEST
        ):
            if isinstance(value, Mapping):
                self.orders[name] = [*map(str, fields)]
                self.containers[f"--{name}"] = dict.fromkeys(value)
            is_trainers = any(it.__name__ == "TrainingArguments" for it in type(value).__mro__)
            for key, inner in fields.items():
                inside = [at for slot in slots for at in slot.fields.get(key, ())]
                # The check follows this setting of a trainer wherever the program reads it.
                if not (is_trainers and key in BUDGET_KEYWORDS and self._is_budget(inner, key)):
                    self._count(f"{name}.{key}", inner, inside)
            return
        # A name alone does not make it the budget, since nothing would follow what it does then.
        is_budget = any(slot.is_budget for slot in slots)
        if is_budget and any(is_same(value, self.config.get(each)) for each in self.budgets):
            return
        if isinstance(value, (dict, list, tuple, set)):
            self.containers[f"--{name}"] = value
        named = [it for it in self._by_name.get(last, []) if is_budget or it not in self.budgets]
        given = [slot.config_field for slot in slots if slot.config_field]
        field = next(iter([*(it for it in given if it in named), *given, *named]), None)
        if is_same(value, self.config.get(field)) if field else value is ABSENT:
            return
        form = counted_form(name, value)
        while self.counted.setdefault(name, form) != form:
            name += "'"


def _is_setting(value: object) -> bool:
    """Any other object that a sweep's loop makes was built from what is counted."""
    is_simple = isinstance(value, (str, int, float, tuple, list)) or fields_of(value) is not None
    return is_simple and plain_form(value) is not MISSING
