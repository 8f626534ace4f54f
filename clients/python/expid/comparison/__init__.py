"""Compares a result that was reused with the same training done again from the start.

The command line carries a copy of this package, so it imports only the standard library.
"""

import math
import re
from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypedDict

from .weights import Weights, read_weights

Record = Mapping[str, Any]
Outcome = Literal["identical", "close", "different"]

# Fine-tuning may move the weights by less than a thousandth in all, so close has to be very close.
_CLOSE_WEIGHTS = 1e-5
_CLOSE_METRICS = 1e-3
_ADVICE = "nothing is withdrawn yet; to stop this reuse: expid "
_TIMING = re.compile(r"time|seconds?\b|per_sec|duration|elapsed|speed|throughput|memory", re.I)


class Call(TypedDict):
    """One call of the API that withdraws a reuse."""

    method: str
    path: str
    body: dict[str, Any] | None
    effect: str  # a clause that says what it does
    advice: str  # for when it is not made, with the command that makes it


class Comparison(TypedDict):
    outcome: Outcome
    reason: str
    withdrawal: list[Call]  # empty unless the outcome is "different"


def _gap(a: float, b: float) -> float:
    """The difference relative to the larger. Only a NaN equals a NaN."""
    if a == b or (math.isnan(a) and math.isnan(b)):
        return 0
    return abs(a - b) / max(abs(a), abs(b)) if math.isfinite(a - b) else math.inf


def _compare_weights(old: Weights, new: Weights) -> tuple[Outcome, str]:
    if not old or not new:
        raise ValueError("the result has no file that holds weights")
    if unmatched := old.keys() ^ new.keys():
        return "different", f"only one of them has {min(unmatched)}"
    gap, name = max((old[name].gap_to(new[name]), name) for name in old)
    if gap == 0:
        return "identical", "the weights are the same, bit for bit"
    amount = f"by {gap:.2g} of its size" if math.isfinite(gap) else "altogether"
    return "close" if gap <= _CLOSE_WEIGHTS else "different", f"{name} differs {amount}"


def _compare_metrics(old: Record, new: Record) -> tuple[Outcome, str]:
    names = [name for name in old.keys() & new.keys() if not _TIMING.search(name)]
    gaps = ((_gap(float(old[name]), float(new[name])), name) for name in names)
    gap, name = max(gaps, default=(0.0, ""))
    if gap == 0:
        return "identical", "the metrics are the same" if names else "there are no metrics"
    return (
        "close" if gap <= _CLOSE_METRICS else "different",
        f"{name} was {old[name]} and is {new[name]}",
    )


def _withdrawal(verdict: Record, chain: Sequence[Record], budget: Record, why: str) -> list[Call]:
    """A comparison cannot tell which of several reuses is at fault, so all of them go."""
    calls = [
        Call(
            method="POST",
            path=f"/v1/equivalences/{equivalence['id']}/undo",
            body=None,
            effect=f"the equivalence {equivalence['id'][:12]} is undone",
            advice=f"{_ADVICE}undo {equivalence['id'][:12]}",
        )
        for equivalence in verdict.get("equivalences") or ()
    ]
    calls += (
        Call(
            method="PATCH",
            path=f"/v1/models/{model}/checkpoints",
            body={"budget_free": False, "budget_use": "a check found that it uses the budget"},
            effect=f"the checkpoints of model {model[:12]} serve only their own budgets",
            advice=f"{_ADVICE}declare {model[:12]} --uses-budget",
        )
        for model in sorted({it["model"] for it in chain if it["budget"] != budget})
    )
    # Without either, an interruption is at fault, or the training does not repeat itself.
    if not calls and len(chain) > 1:
        invalidation = Call(
            method="POST",
            path=f"/v1/nodes/{chain[0]['id']}/invalidate",
            body={"reason": f"a check found that {why}"},
            effect=f"the resumed result {chain[0]['id'][:12]} is invalid",
            advice=f"{_ADVICE}invalidate {chain[0]['id'][:12]} --reason 'a check differed'",
        )
        calls.append(invalidation)
    return calls


def compare(verdict: Record, chain: Sequence[Record], fresh: Record) -> Comparison:
    """`chain` is the result that `verdict` offered, and then each that it was resumed from.

    Raises OSError or ValueError if the weights cannot be read.
    """
    old = chain[0]
    weights, of_weights = _compare_weights(read_weights(old["uri"]), read_weights(fresh["uri"]))
    metrics, of_metrics = _compare_metrics(old["metrics"], fresh["metrics"])
    outcome = max(weights, metrics, key=["identical", "close", "different"].index)
    reason = f"{of_weights}; {of_metrics}"
    if outcome != "different":
        return {"outcome": outcome, "reason": reason, "withdrawal": []}
    withdrawal = _withdrawal(verdict, chain, fresh["budget"], reason)
    if not withdrawal:
        reason += ". Nothing was reused, so the training does not repeat itself"
    return {"outcome": outcome, "reason": reason, "withdrawal": withdrawal}
