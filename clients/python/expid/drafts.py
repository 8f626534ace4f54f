"""A result as the service will show it, for a record that is still in the journal."""

from datetime import UTC, datetime

from .replies import Budget, Object


def _outcome(checkpoint: Object, budget: Budget) -> str | None:
    """The rule of docs/reference/reuse.md, under Checkpoints."""
    amounts: Object = dict(budget)
    positions = ((amount, checkpoint[unit[:-1]]) for unit, amount in amounts.items())
    left = next((amount - at for amount, at in positions if at is not None), None)
    if checkpoint["intermediate"]:
        return None
    if checkpoint["final"]:
        return "stopped_early" if left is not None and left >= 1 else "finished"
    return "finished" if left is not None and left <= 0 else None


def draft_output(body: Object, claim: str) -> Object:
    return {
        **dict.fromkeys(("digest", "bytes", "input_set")),
        **dict.fromkeys(("pinned", "missing", "invalid", "pending"), False),
        "claim": claim,
        "copies": [],
        "metrics": {},
        "inputs": {},
        "author": "",
        "created": datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z"),
        **body,
    }


def draft_checkpoint(body: Object, claim: str, budget: Budget) -> Object:
    checkpoint = {
        **dict.fromkeys(("epoch", "step", "from", "resume", "exact", "layout")),
        **dict.fromkeys(("budget_free", "basis", "budget_use", "decay")),
        **dict.fromkeys(("final", "intermediate", "best", "withheld"), False),
        "resumable": True,
        "budget": budget,
        **draft_output(body, claim),
    }
    return checkpoint | {"outcome": _outcome(checkpoint, budget)}
