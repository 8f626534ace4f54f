"""What `check=True` does once the run has been trained again."""

import os
import sys
from typing import Literal

from .client import Client
from .comparison import Comparison, compare
from .errors import ConfigError, Error
from .replies import Checkpoint, Next
from .storage import local_copy

Check = bool | Literal["withdraw"]

_CHECKS: dict[str, Check] = {"": False, "0": False, "1": True, "withdraw": "withdraw"}


def check_in_environment() -> Check:
    """EXPID_CHECK asks for a check without an edit to the program, which would change its ID."""
    if (given := os.environ.get("EXPID_CHECK", "")) not in _CHECKS:
        raise ConfigError("EXPID_CHECK must be 0, 1 or withdraw")
    return _CHECKS[given]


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
        line = f"withdrawn: {call['effect']}" if withdraws else call["advice"]
        print(f"expid: {line}", file=sys.stderr)
    return comparison
