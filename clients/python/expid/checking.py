"""What `check=True` does once the run has been trained again."""

import sys

from .client import Client
from .comparison import Comparison, compare
from .errors import Error
from .replies import Checkpoint, Next
from .storage import local_copy


def check_result(client: Client, verdict: Next, fresh: Checkpoint, withdraws: bool) -> Comparison:
    """Compares the result that `verdict` offered with the fresh one, and prints the outcome."""
    offered = verdict.get("checkpoint")
    assert offered
    chain = [offered]
    while earlier := chain[-1]["from"]:
        chain.append(client.checkpoint(earlier))
    try:
        with local_copy(offered["uri"]) as old, local_copy(fresh["uri"]) as new:
            here = [{**offered, "uri": str(old)}, *chain[1:]]
            comparison = compare(verdict, here, {**fresh, "uri": str(new)})
    except (OSError, ValueError) as error:
        raise Error(f"the results could not be compared: {error}") from None

    print(f"expid: {comparison['outcome']}: {comparison['reason']}", file=sys.stderr)
    for call in comparison["withdrawal"]:
        if withdraws:
            client.call(call["method"], call["path"], call["body"])
        state = "withdrawn" if withdraws else "with check='withdraw'"
        print(f"expid: {state}: {call['effect']}", file=sys.stderr)
    return comparison
