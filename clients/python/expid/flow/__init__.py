"""The check: whether a program's training can depend on its budget, and which options it reads.

expid leaves the budget out of a model's ID, so a checkpoint may serve another budget only if the
budget did nothing but end the loop. The check proves that from the program's source, or says where
it could not. Only what it knows to be safe is safe, so a gap in its knowledge costs a miss.

It works in three steps:

1. `reading` turns the source into a `graph` of where values can go. The rules for Python are in
   `statements` and `expressions`, and those for installed packages in `library` and `names`.
2. `analysis` walks that graph. `budget` follows the budget, `loops` checks the one use that is
   allowed, and `demands` and `sweeps` find what else the training needs. The result is a
   `summary`, which `cache` keeps for later launches.
3. At each launch, `options` looks up the values that the summary asks for, and `history` compares
   the launch with the earlier ones of its process.
"""

import itertools
import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from ..configs import Types, types_in
from . import askings, details, history
from .analysis import analyse
from .cache import recall
from .options import Options, all_arguments
from .process import Process, own_frames
from .summary import leaves

Trainer = Literal["transformers", "lightning"]
AnyPath = str | os.PathLike[str]


@dataclass(frozen=True)
class Finding:
    """What the check found. `use` is None only if the program is proved budget-free."""

    use: str | None  # a place, as `train.py:31`, or a clause
    records_after_loop: bool = False
    is_in_loop: Callable[[], bool] = lambda: False  # whether its caller is
    options: dict[str, object] = field(default_factory=dict)
    origins: set[str] = field(default_factory=set)  # variables that only made the config
    # To be called when the launch ends, with whether it succeeded, for the sake of later launches.
    note_end: Callable[[bool], None] = lambda has_succeeded: None
    is_followed: bool = False  # whether `options` are what the source was found to need
    inputs: Callable[[], dict[str, str]] = dict  # what counts on the result, and not in the ID
    # The inputs that stand for what the training asks of its surroundings.
    asked: set[str] = field(default_factory=set)
    # The lines that ask about a file to no effect on the training. None if that is not known.
    idle_looks: set[tuple[str, int]] | None = None
    budget_metric: str | None = None  # as in a summary
    verdict_use: str | None = None  # as in a demand
    is_seeded: bool = True  # whether the program may have seeded a global generator


def _unchecked(use: str | None, config: object, sources: Iterable[bytes] = ()) -> Finding:
    inputs = details.of_orders(details.key_orders(config, None))
    return Finding(
        use, options=all_arguments(), inputs=lambda: inputs, asked=askings.mentioned(sources)
    )


def check(
    files: Iterable[AnyPath],
    root: AnyPath,
    budget_field: tuple[str, ...] | None,
    trainer: Trainer | None = None,
    *,
    config: Mapping[str, object] | None = None,
    other_budget_fields: Iterable[tuple[str, ...]] = (),
    cleared_fields: Iterable[tuple[str, ...]] = (),
    types: Types | None = None,
    corpus: object = None,
    stage: str | None = None,
) -> Finding:
    """Checks the program that is now calling expid, whose own source is in `files`.

    `stage` is the ID of the stage that it launches, if it is not launching a model.
    """
    top = os.path.realpath(root)
    paths = {os.path.realpath(os.path.join(top, file)) for file in files}
    sources = {}
    for path in sorted(path for path in paths if path.endswith(".py")):
        try:
            sources[path] = Path(path).read_bytes()
        except OSError:
            return _unchecked(f"{os.path.relpath(path, top)} cannot be read", config)
    if not sources:  # as in a notebook
        return _unchecked("the program's source cannot be read", config)
    budgets = [*([budget_field] if budget_field else []), *other_budget_fields]
    values, process = dict(leaves(config or {})), Process(sources)
    terms = (top, trainer, budgets, sorted(values))
    summary = recall(sources, terms, process, lambda: analyse(sources, process, *terms))
    if not summary.demands:
        return _unchecked(summary.use, config, sources.values())
    options = Options(summary, process, values, budgets)
    launch = history.Launch(summary, process, options, stage)
    orders = details.key_orders(config, set(options.demand.iterated_fields))
    if isinstance(corpus, Mapping) and options.demand.iterated:
        sections = (details.key_orders(it, None, ("corpus", key)) for key, it in corpus.items())
        orders = itertools.chain(orders, *sections)
    inputs = details.of_orders([*options.orders.items(), *orders])
    inputs |= details.of_fields(values, {*cleared_fields} & {*options.demand.computed_fields})
    inputs |= details.of_containers(types) if types else {}
    for name, value in options.containers.items():
        inputs |= details.of_containers(types_in({name: value}))
    inputs |= details.of_settings(values, options.demand.timing_settings)
    inputs |= {} if trainer else details.of_types(values, options.demand.typed_fields, budgets)
    own_files = set(sources)

    def is_in_loop() -> bool:
        return bool(trainer) or any(
            frame.file == summary.loop_file and frame.line in summary.loop_lines
            for frame, _ in own_frames(own_files)
        )

    return Finding(
        summary.use,
        summary.records_after_loop,
        is_in_loop,
        launch.options,
        options.origins,
        launch.note_end,
        is_followed=True,
        asked=options.demand.asked,
        idle_looks=options.demand.idle_looks,
        budget_metric=summary.budget_metric,
        verdict_use=options.demand.verdict_use,
        is_seeded=bool(summary.seedings),
        inputs=lambda: inputs | ({"draws:": "changed"} if launch.has_shared_draws() else {}),
    )
