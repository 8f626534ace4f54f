"""Sends past runs to the service, and works out which were duplicates.

Every step finds what an earlier try has stored and leaves it alone. So the command keeps no state
of its own, and can be interrupted anywhere and run again.
"""

import collections
import datetime
import itertools
import os
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any

from ..calls import given, path_of
from ..errors import ConfigError, Refused
from ..replies import Object
from .progress import Progress
from .runs import NOT_A_RESULT, UNKNOWN, Adoption, PastRun, Saved

_THREADS = 8  # The service commits requests that come together in one batch.
_MOST_CHECKPOINTS = 1000  # in one call
_LATEST = 2**35  # The year 3058; `datetime` refuses much later ones.
_POSITIONS = {"epochs": "epoch", "steps": "step"}

Places = Mapping[tuple[str, int | None], Mapping[str, Any]]  # records, by `uri` and `step`


@dataclass
class Stored:
    """What became of one past run."""

    run: PastRun
    checkpoints: list[Object] = field(default_factory=list)
    left_out: list[dict[str, str]] = field(default_factory=list)
    warnings: list[Object] = field(default_factory=list)


def _time(seconds: float) -> str:
    moment = datetime.datetime.fromtimestamp(min(max(seconds, 0), _LATEST), datetime.UTC)
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")


def _register(adoption: Adoption, run: PastRun, config: Object) -> Object:
    unknown_data = {"content_id": f"{UNKNOWN} {run.data}".strip()}
    request = {"profile": run.profile, "corpus": unknown_data} | adoption.request
    return dict(adoption.client.call("POST", "/v1/experiments", request | {"model": config}))


def _is_at_budget(record: Object, budget: Object | None) -> bool:
    amounts = (budget or {}).items()
    return any(record.get(_POSITIONS[unit], -1) >= amount for unit, amount in amounts)


def _origin(stored: Stored, run: str) -> str | None:
    """Where the arguments change along a directory, training was most likely resumed.

    The service knows whether that gives what the new arguments would have given from the start.
    """
    if not (stored.run.is_chain and stored.checkpoints):
        return None
    last = stored.checkpoints[-1]
    origin: str | None = last["from"] if last["run"] == run else last["id"]
    return origin


def _record(adoption: Adoption, stored: Stored, run: str, record: Object, old: Places) -> Object:
    """A record that is marked missing is made again only if we can see that it is there."""
    known = old.get((record["uri"], record.get("step")))
    if known and not (known["missing"] and os.path.exists(record["uri"])):
        has_finished_since = record.get("final") and not record.get("intermediate")
        if not (has_finished_since and known["intermediate"]):
            return dict(known)
    origin = _origin(stored, run)
    body = record | given({"from": origin, "layout": adoption.options.get("layout")})
    try:
        return dict(adoption.client.call("POST", path_of("/v1/runs/{}/checkpoints", run), body))
    except Refused as error:
        if origin and error.status == 400:
            error.detail = f"it seems to go on from a checkpoint with other arguments: {error}"
        raise


def _add_attempt(adoption: Adoption, past: PastRun, run: str, dates: dict[str, str]) -> str:
    items = list(dates.items())
    for start in range(0, len(items), _MOST_CHECKPOINTS):
        claim = adoption.client.add_past_attempt(
            run,
            source=past.source,
            holder=past.holder,
            started=_time(past.started),
            ended=_time(past.ended),
            outcome="failed" if past.has_failed else "finished",
            detail=past.detail,
            trackers=past.trackers,
            checkpoints=dict(items[start : start + _MOST_CHECKPOINTS]),
        )
    return claim["id"]


def _is_about_the_run(error: Refused | ConfigError) -> bool:
    """As against a fault in the options, the token or the service, which would meet every run."""
    if isinstance(error, ConfigError):
        return True
    is_option = (error.pointer or "").startswith(("/corpus", "/profile", "/parents", "/ignore"))
    return error.status in (400, 409, 413) and not is_option


def _store_alike(adoption: Adoption, stored: Stored, alike: list[Saved]) -> None:
    """Stores checkpoints that have one config."""
    experiment = _register(adoption, stored.run, alike[0].config)
    run, stored.warnings = experiment["ids"]["run"], experiment["warnings"]
    old = {(it["uri"], it["step"]): it for it in adoption.client.checkpoints(run=run)}
    made, dates = [], {}
    for saved in alike:
        record = saved.record
        # Clean-up would list all of a run that has only weights and no result.
        has_no_verdict = "final" not in record and not _is_at_budget(record, experiment["budget"])
        if saved is alike[-1] and has_no_verdict:
            record = record | NOT_A_RESULT
        try:
            made.append(_record(adoption, stored, run, record, old))
        except Refused as error:
            if not _is_about_the_run(error):
                raise
            stored.left_out.append({"uri": record["uri"], "reason": str(error)})
            continue
        stored.checkpoints.append(made[-1])
        if not made[-1]["claim"]:
            # A result without inputs serves until a file of the project is newer than it. With
            # --code the user vouches for the project as it is now, so it keeps today's date.
            now = made[-1]["created"]
            dates[made[-1]["id"]] = now if adoption.knows_code else _time(saved.written)
    if dates:
        claim = _add_attempt(adoption, stored.run, run, dates)
        for checkpoint in (it for it in made if it["id"] in dates):
            checkpoint.update(
                claim=claim, created=min(dates[checkpoint["id"]], checkpoint["created"])
            )


def _store(adoption: Adoption, run: PastRun) -> Stored:
    stored = Stored(run)
    for _, group in itertools.groupby(run.saved, key=lambda saved: saved.config):
        alike = list(group)
        try:
            _store_alike(adoption, stored, alike)
        except (Refused, ConfigError) as error:
            if not _is_about_the_run(error):
                raise
            stored.left_out += [{"uri": it.record["uri"], "reason": str(error)} for it in alike]
    return stored


def store_all(adoption: Adoption, runs: list[PastRun]) -> list[Stored]:
    """Oldest first."""
    in_order, all_stored = sorted(runs, key=lambda run: run.started), []
    threads = ThreadPoolExecutor(_THREADS)
    try:
        with Progress("storing runs", len(runs)) as progress:
            for stored in threads.map(lambda run: _store(adoption, run), in_order):
                all_stored.append(stored)
                progress.advance()
    finally:
        threads.shutdown(wait=False, cancel_futures=True)
    return all_stored


def _trained(checkpoints: list[Object]) -> tuple[str, float]:
    """How far one training got: in its budget's unit, or else in epochs."""
    unit, amount = next(iter((checkpoints[0]["budget"] or {"epochs": 0}).items()))
    positions = [it[_POSITIONS[unit]] for it in checkpoints if it[_POSITIONS[unit]] is not None]
    has_finished = any(it["outcome"] for it in checkpoints)
    return unit, max(positions, default=amount if has_finished else 0)


def count_duplicates(all_stored: list[Stored]) -> Object:
    """Of the trainings of one run, all but the longest were duplicates. A failure is none."""
    trainings = collections.defaultdict(list)
    for stored in all_stored:
        for run in () if stored.run.has_failed else {it["run"] for it in stored.checkpoints}:
            trainings[run].append(_trained([it for it in stored.checkpoints if it["run"] == run]))
    cost: Object = {"runs": 0, "epochs": 0, "steps": 0}
    for lengths in trainings.values():
        for unit, amount in sorted(lengths)[:-1]:
            cost["runs"] += 1
            cost[unit] += amount
    return cost
