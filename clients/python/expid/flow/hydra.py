"""The rule for `@expid.hydra.launch`: the function's first parameter is launched as its second."""

from __future__ import annotations

from .boxes import root
from .functions import Function, Partial
from .launches import Run
from .program import Call, Site
from .summary import COMMAND_LINE
from .things import Thing, call_outside


class Decorator(Thing):
    def call(self, call: Call) -> None:
        call.argument(0).watch(lambda thing: self._decorate(thing, call))

    def _decorate(self, function: Thing, call: Call) -> None:
        if not isinstance(function, Function) or len(function.positional) < 2:
            call_outside(call)
            return
        program, body = self.program, function.body
        config, name = function.positional[:2]
        inside = Site(
            program, function.site.file, function.tree.lineno, body, program.node(), body.raises
        )
        run = Run(Call(inside, program.node()), function.scope.variable(config))
        run.has_block = False
        given = Call(call.site, call.result, keywords={name: program.node(run)})
        call.result.add(Partial(program.node(function), given))


def own_config(call: Call) -> None:
    """It has the job's number and directory, which the command line of a sweep does not decide."""
    call.result.add(root(call.site.program, COMMAND_LINE, "HydraConfig"))


def launch(call: Call) -> None:
    call.result.add(Decorator(call.site.program))
