"""Asking for a verdict whose checkpoint or output this launcher can read."""

import logging
import time
from collections.abc import Callable

from .client import Client
from .errors import Error, Refused
from .locations import Choice
from .replies import Next, Stored

log = logging.getLogger("expid")

POLL = 2.0  # seconds between the questions of a launcher that waits, and has skipped something


def _withdraw(client: Client, result: Stored, uris: list[str]) -> None:
    """Takes locations from a record. One of another token's stays, as only its owner may say so."""
    correct = client.correct_checkpoint if "run" in result else client.correct_output
    try:
        correct(result["id"], remove_copies=uris)
    except Refused as error:
        if error.status != 403:
            raise


def ask_until_readable(
    client: Client,
    ask: Callable[[list[str] | None, float], Next],
    choose: Callable[[Stored, Next], Choice],
    wait: float,
) -> Next:
    """Calls `ask(unseen, wait)` until it offers nothing, or something that `choose` finds.

    The offer's `uri` is then the location that was chosen. A question with `unseen` is never held
    back, because the holder that it waits for may meanwhile fill those very places.
    """
    unseen: list[str] = []
    while True:
        verdict = ask(unseen or None, 0 if unseen else wait)
        offer = verdict.get("checkpoint") or verdict.get("output")
        if verdict["action"] == "wait" and unseen:
            time.sleep(min(wait, POLL))
        if verdict["action"] == "wait" or not offer:
            return verdict

        choice = choose(offer, verdict)
        if choice.gone:
            _withdraw(client, offer, choice.gone)
        if choice.uri:
            offer["uri"] = choice.uri
            return verdict
        if set(choice.unseen) <= set(unseen):
            raise Error(f"the service offers {offer['uri']} again, which cannot be read here")
        unseen += choice.unseen
        if offer["uri"] in choice.gone:
            _tell(wait, f"{offer['uri']!r} is gone, or has been overwritten")
        else:
            _tell(wait, f"{offer['uri']!r} cannot be read here, so this launch alone skips it")


def _tell(wait: float, line: str) -> None:
    """A launcher that is waiting has said it already."""
    log.log(logging.DEBUG if wait else logging.WARNING, "expid: %s", line)
