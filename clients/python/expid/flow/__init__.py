"""The check: whether a program's training can depend on its budget, and which options it reads."""

import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Literal

Trainer = Literal["transformers", "lightning"]
AnyPath = str | os.PathLike[str]


@dataclass(frozen=True)
class Finding:
    """What the check found. `use` is None only if the program is proved budget-free."""

    use: str | None
    records_after_loop: bool = False
    is_in_loop: Callable[[], bool] = lambda: False
    options: dict[str, object] = field(default_factory=dict)
    origins: set[str] = field(default_factory=set)


def check(
    files: Iterable[AnyPath],
    root: AnyPath,
    budget_field: tuple[str, ...] | None,
    trainer: Trainer | None = None,
    *,
    config: Mapping[str, object] | None = None,
    other_budget_fields: Iterable[tuple[str, ...]] = (),
) -> Finding:
    """Checks the program that is now calling expid, whose own source is in `files`."""
    return Finding(use="the program's source has not been checked")
