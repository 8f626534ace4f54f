"""The keyword arguments that the calls of `Client` share. replies.py has what they give."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import date
from typing import Any, Literal, Required, TypedDict

from .calls import Config
from .replies import Resume


class Lineage(TypedDict, total=False):
    """An experiment but for its model. `corpus` is a config, or as text just the content ID."""

    corpus: Required[Config]
    profile: str | None
    parents: Mapping[str, str] | None
    ignore: Sequence[str] | None
    budget_field: str | None


class Terms(TypedDict, total=False):
    """What an equivalence may say besides its two models. See docs/reference/reuse.md."""

    any_value: list[str] | None
    files: Mapping[str, str] | None
    inputs: list[Mapping[str, str]] | None


class Question(TypedDict, total=False):
    """What a launcher says of itself when it asks what to do. An input that is None is unknown."""

    layout: str | None
    inputs: Mapping[str, str | None] | None
    exact: bool | None
    lossy: bool | None
    fresh: bool | None
    unseen: Sequence[str] | None
    needs_inputs: bool | None


class Declaration(TypedDict, total=False):
    """Whether a training is the same whatever its budget, but for a final `decay`."""

    budget_free: bool | None
    decay: Mapping[str, float] | None


class ClaimQuestion(Question, Declaration, total=False):
    pass


class ExperimentQuestion(Lineage, ClaimQuestion, total=False):
    pass


class Facts(TypedDict, total=False):
    """What may be said of any stored result."""

    digest: str | None
    bytes: int | None
    metrics: Mapping[str, Any] | None
    inputs: Mapping[str, str] | None


class CheckpointFacts(Facts, Declaration, total=False):
    epoch: float | None
    step: int | None
    resumable: bool
    final: bool
    intermediate: bool
    best: bool
    resume: Resume | None
    basis: Literal["code", "declared"] | None
    budget_use: str | None
    layout: str | None
    fingerprints: Mapping[str, Any] | None


class Corrections(TypedDict, total=False):
    uri: str
    add_copies: Sequence[str]
    remove_copies: Sequence[str]
    missing: bool
    pinned: bool
    bytes: int
    metrics: Mapping[str, Any]
    claim: str | None


class CheckpointCorrections(Corrections, Declaration, total=False):
    budget_use: str
    best: bool
    resumable: bool
    layout: str


class CommonFilters(TypedDict, total=False):
    """Those of docs/reference/search.md. A `datetime` without a zone is in local time."""

    under: str | None
    built_on: str | None
    ids: str | Iterable[str] | None
    profile: str | None
    tag: str | list[str] | None
    author: str | None
    since: str | date | None
    until: str | date | None
    state: str | None
    facet: str | None
    fingerprint: str | None
    sort: str | None


class Filters(CommonFilters, total=False):
    kind: str | None
    order: Literal["oldest", "newest"] | None


class ResultsQuery(CommonFilters, total=False):
    """Those of the table of results, in docs/reference/search.md."""

    best: str | None
    group_over: str | list[str] | None
    column: list[str] | None
    all_fields: bool | None
