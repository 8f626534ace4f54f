"""The rules for Optuna's studies and trials.

What a program tells a study, such as its sampler, its storage or the number of trials, can reach a
training only through what the program reads back. So none of it counts, and all that is read from a
trial or a study is an input that counts by its value. Otherwise no study could reuse any other.
"""

from __future__ import annotations

import dataclasses

from . import launches
from .boxes import Source, constant_key, root
from .graph import Node
from .program import Body, Call, Program, Site
from .summary import STUDY
from .things import Key, Thing, attribute, invoke, store


def tell(call: Call) -> None:
    """The arguments are not used, but Optuna may call the program's own functions among them."""
    for node in call.arguments():
        node.watch(lambda thing: thing.escape(call.site))


def answer(site: Site, name: Key | None) -> Source:
    return root(site.program, STUDY, f"{name} at {site.place}", str(name))


class Study(Thing):
    """Any study, sampler, pruner or storage."""

    def __init__(self, program: Program) -> None:
        super().__init__(program)
        self.field("trials").add(root(program, STUDY, "study"))  # for a package that is given it

    def attribute(self, key: Key | None, out: Node, site: Site) -> None:
        out.add(answer(site, key))

    def method(self, name: str, receiver: Node, call: Call) -> None:
        if name == "optimize":
            self._call_objective(call.argument(0, "func"), call.site)
            others = {key: node for key, node in call.keywords.items() if key != "func"}
            call = dataclasses.replace(call, positional=call.positional[1:], keywords=others)
        tell(call)
        call.result.add(_trial(self.program) if name == "ask" else answer(call.site, name))

    def _call_objective(self, objective: Node, site: Site) -> None:
        program, outside = self.program, Body(self.program)
        outside.is_called_from_outside = outside.is_package = True
        start = Site(program, site.file, site.line, outside, outside.entry, outside.raises)
        invoke(objective, Call(start, program.node(), [_trial(program).home]))


class Trial(Source):
    def attribute(self, key: Key | None, out: Node, site: Site) -> None:
        if key == "study":
            out.add(_study(self.program))
        else:
            super().attribute(key, out, site)

    def method(self, name: str, receiver: Node, call: Call) -> None:
        site, key = call.site, call.argument(0, "name", "key")
        if name.startswith("suggest_"):
            tell(call)
            params = attribute(self.home, "params", site)
            attribute(params, constant_key(key), site).copy_to(call.result)
            if constant_key(key) is None:
                site.sink(key)
            self.program.callees.append((self.program.node(), lambda: self._expect(key)))
        elif name == "set_user_attr":
            attributes = attribute(self.home, "user_attrs", site)
            store(attributes, constant_key(key), key, call.argument(1, "value"), site)
        elif name in ("report", "should_prune"):
            call.result.add(answer(site, name))
        else:
            super().method(name, receiver, call)

    def _expect(self, name: Node) -> None:
        """Only the integration refuses a late suggestion. Without it, an absent one may be that."""
        if "expid.optuna.launch" not in self.program.singletons:
            self.children["params"].declared.add(constant_key(name))


def _study(program: Program) -> Study:
    return program.once(lambda: Study(program), Study)


def _trial(program: Program) -> Source:
    if "trial" not in program.roots:
        program.roots["trial"] = Trial(program, STUDY, "trial", ("trial",))
    return program.roots["trial"]


def make(call: Call) -> None:
    tell(call)
    call.result.add(_study(call.site.program))


def launch(call: Call) -> None:
    launches.launch(dataclasses.replace(call, positional=call.positional[1:]))
