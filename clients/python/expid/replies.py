"""The shapes of the service's replies. docs/reference/api.md says what each member means."""

from typing import Any, Literal, NotRequired, TypedDict

Object = dict[str, Any]
Action = Literal["start", "resume", "done", "wait", "refused"]
Outcome = Literal["finished", "stopped_early", "failed"]
Resume = Literal["exact", "random", "lossy"]


class Budget(TypedDict, total=False):
    epochs: float
    steps: float


class Ids(TypedDict):
    """An ID is None for a stage that the experiment lacks."""

    corpus: str
    preprocessed: str | Any
    encoded: str
    model: str | Any
    run: str | Any


class Stored(TypedDict):
    id: str
    uri: str
    copies: list[str]
    claim: str | None
    digest: str | None
    bytes: int | None
    metrics: dict[str, float | str]
    pinned: bool
    missing: bool
    invalid: bool
    pending: bool
    input_set: str | None
    inputs: dict[str, str] | None  # None where a reply leaves them out
    author: str
    created: str


class Output(Stored):
    node: str


_From = TypedDict("_From", {"from": str | None})


class Checkpoint(Stored, _From):
    run: str
    model: str
    budget: Budget
    epoch: float | None
    step: int | None
    resumable: bool
    final: bool
    intermediate: bool
    outcome: Literal["finished", "stopped_early"] | None  # None unless it is its run's result
    best: bool
    withheld: bool
    resume: Resume | None
    exact: bool | None
    budget_free: bool | None
    basis: Literal["code", "declared"] | None
    budget_use: str | None
    decay: dict[str, float] | None
    layout: str | None
    names: NotRequired[list[str]]


class Claim(_From):
    id: str
    node: str
    holder: str
    ttl: float
    live: bool
    separate: bool
    budget_free: bool | None
    outcome: Outcome | Literal["taken_over", "invalidated"] | None
    detail: str | None
    author: str
    created: str
    expires: str
    ended: str | None


class Held(TypedDict):
    node: str
    holder: str
    expires: str


class Next(TypedDict):
    """For a run it has the members from `checkpoint` to `exact`; for a stage, `output`."""

    action: Action
    reason: str
    check: list[str]
    claim: Claim | None
    held: Held | None
    checkpoint: NotRequired[Checkpoint | None]
    remaining: NotRequired[Budget | None]
    skipped: NotRequired[list[Object]]
    basis: NotRequired[Literal["config", "profile", "code", "declared"] | None]
    exact: NotRequired[bool | None]
    output: NotRequired[Output | None]
    equivalences: NotRequired[list[Object]]


class Identity(TypedDict):
    ids: Ids
    budget: Budget | Any
    warnings: list[Object]
    taken: NotRequired[list[dict[str, str]]]  # only from `ids`


class Registration(Identity):
    """`next` is None without a model."""

    outputs: dict[str, Output | None]
    next: Next | Any
    names: NotRequired[Object]


class Node(TypedDict):
    id: str
    kind: str
    config: Object
    parents: dict[str, str]
    rules: str
    author: str
    created: str
    redacted: NotRequired[Object]
    taken: NotRequired[Object | None]
    facets: NotRequired[dict[str, str] | None]
    fingerprints: NotRequired[dict[str, list[str]]]
    invalidation: NotRequired[Object | None]
    names: NotRequired[list[str]]
    tags: NotRequired[list[str]]
    note: NotRequired[str | None]
    invalid: NotRequired[bool]
    # In the results of a search.
    state: NotRequired[str]
    model: NotRequired[str]
    checkpoint: NotRequired[Checkpoint]
    output: NotRequired[Output]


class Plan(TypedDict):
    items: list[Object]
    stages: list[Object]
    summary: Object
    check: list[str]


Equivalence = TypedDict(
    "Equivalence",
    {
        "id": str,
        "from": str | None,
        "to": str | None,
        "profiles": dict[str, str] | None,
        "changes": list[Object],
        "any_value": list[str],
        "files": int,
        "inputs": list[dict[str, str]],
        "reason": str,
        "author": str,
        "created": str,
        "undone": str | None,
        "withdrawn": dict[str, int] | None,
        "joined": NotRequired[Object],
    },
)


class Invalidation(TypedDict):
    id: str
    node: str
    reason: str
    counts: dict[str, int]
    author: str
    created: str
    undone: str | None
