"""Launching with EXPID_OFFLINE=1, where this machine's journals stand in for the service.

The rules that turn a config into an ID live in the service. Without them, nothing may be taken as
equivalent: a launch is offered only what the very same request has recorded, with the same inputs.

It must still assume which field is the budget, and which are output directories. It writes these
assumptions in its journal, and `expid sync` compares them with the service's rules. If they were
wrong, the records are stored but serve nobody, since the loop may have run to the wrong budget.
"""

import hashlib
import json
import logging
import math
import os
import time
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, cast

from .calls import Config, given
from .claims import Lease
from .client import Client
from .configs import plain
from .content import AnyPath
from .drafts import draft_checkpoint
from .errors import ConfigError, Error
from .inputs.watcher import watcher
from .journal import Entry, Journal, journal_directory, new_id
from .locations import is_overwritten
from .masking import masked, masked_record
from .replies import Budget, Checkpoint, Identity, Next, Node, Object, Registration
from .transport import Reply

log = logging.getLogger("expid")

_SECTIONS = [("training",), ("train",), ("trainer",), ("train_opts",), ()]
_DIRECTORIES = [
    f"{it}_dir" for it in ("output", "out", "log", "logging", "save", "work", "working")
]

# As the built-in profiles have them. The first field that holds a positive number is the budget.
_BUDGETS: dict[str, list[tuple[str, tuple[str, ...]]]] = {
    "default": [
        ("steps" if name == "max_steps" else "epochs", (*section, name))
        for name in ("num_epochs", "epochs", "max_epochs", "max_steps")
        for section in _SECTIONS
    ],
    "transformers": [("steps", ("max_steps",)), ("epochs", ("num_train_epochs",))],
    "lightning": [("epochs", ("trainer", "max_epochs")), ("steps", ("trainer", "max_steps"))],
}


def is_offline() -> bool:
    return os.environ.get("EXPID_OFFLINE") in ("1", "true")


def _directory() -> Path:
    return journal_directory() / "offline"


def _value_at(config: Any, field: tuple[str, ...]) -> Any:
    for key in field:
        config = config.get(key) if isinstance(config, dict) else None
    return config


def _taken(rule: str, field: tuple[str, ...]) -> dict[str, str]:
    return {"rule": rule, "pointer": "/".join(("/model", *field))}


def _assume(model: Object, profile: str | None) -> tuple[Budget, list[dict[str, str]]]:
    """The budget, and the fields that the rules are expected to take out of the ID."""
    places = ((*it, name) for it in _SECTIONS for name in _DIRECTORIES)
    taken = [_taken("clear", it) for it in places if isinstance(_value_at(model, it), str)]
    for unit, field in _BUDGETS.get(profile or "default", _BUDGETS["default"]):
        value = _value_at(model, field)
        amount = int(value) if isinstance(value, str) and value.isdecimal() else value
        if type(amount) in (int, float) and amount > 0:
            budgets = [field]
            if profile == "transformers" and unit == "steps" and "num_train_epochs" in model:
                budgets.append(("num_train_epochs",))  # which max_steps overrides
            return cast(Budget, {unit: amount}), [_taken("budget", it) for it in budgets] + taken
    return {}, taken


def _clock() -> Object:
    """On the machine that launched, the uptime tells the launch's age whatever its clock says."""
    try:
        boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
    except OSError:
        return {"time": time.time()}
    return {"time": time.time(), "boot": boot, "uptime": time.clock_gettime(time.CLOCK_BOOTTIME)}


def _joined(first: Mapping[str, str], second: Mapping[str, str]) -> dict[str, str]:
    """A name that has two digests was read with two contents, and so matches nothing."""
    return {**first, **{k: v if first.get(k, v) == v else "changed" for k, v in second.items()}}


class OfflineClient(Client):
    """Answers the calls that one launch makes, and refuses any other."""

    def __init__(self) -> None:
        super().__init__("http://localhost")
        self._launch: Object = {}
        self._begun: Journal | None = None

    def _send(self, method: str, path: str, *_: Any, **__: Any) -> Reply:
        raise Error(f"{method} {path} needs the service, and EXPID_OFFLINE is set")

    def load(self, path: AnyPath) -> Any:
        suffix = Path(path).suffix.lower()
        if suffix == ".toml":
            return super().load(path)
        if suffix in (".yaml", ".yml"):
            raise ConfigError(
                f"{path}: the service reads YAML, and EXPID_OFFLINE is set; "
                "load the file yourself, and pass what it holds"
            )
        try:
            return plain(json.loads(Path(path).read_bytes()))
        except (OSError, ValueError, RecursionError) as error:
            raise ConfigError(f"cannot read {path}: {error}") from None

    def ids(self, model: Config = None, **lineage: Any) -> Identity:
        """The run and the model have a provisional ID, which is the digest of the request."""
        request = self.experiment(model, **lineage)
        budget, taken = _assume(request["model"], request.get("profile"))
        key = hashlib.sha256(json.dumps(request).encode()).hexdigest()
        ids = dict.fromkeys(("corpus", "preprocessed", "encoded")) | {"model": key, "run": key}
        return cast(Identity, {"ids": ids, "budget": budget, "warnings": [], "taken": taken})

    def register(self, model: Config = None, **lineage: Any) -> Registration:
        identity = self.ids(model, **lineage)
        self._launch = {
            "request": masked(self.experiment(model, **lineage)),
            "budget": identity["budget"],
            "taken": identity["taken"],
        }
        return cast(Registration, identity)

    def node(self, id: str) -> Node:
        """A parent counts by its ID. If it is a stage, the service adds its output when syncing."""
        if len(id) != 64 or id.strip("0123456789abcdef"):
            raise ConfigError(f"offline, a parent must be given by its whole ID, and not as {id!r}")
        return cast(Node, {"id": id, "kind": "checkpoint"})

    def record_provenance(self, *_: Any, **__: Any) -> Object:
        """Only the service can take the secrets out of a provenance, so it is not kept."""
        return {"stores_patches": False}

    def correct_checkpoint(self, id: str, **_: Any) -> Checkpoint:
        """The launcher has found that one gone, and will name it as `unseen`."""
        return cast(Checkpoint, {"id": id})

    def _checkpoints(self, run: str, terms: Object) -> Iterator[Object]:
        """Those of the launches with these terms that are still in use, oldest first."""
        journals = [(it, it.read()) for it in Journal.all_in(_directory(), run)]
        launches = [
            (journal, entries)
            for journal, entries in journals
            if entries and entries[0]["type"] == "launch"
        ]
        found: dict[str, Object] = {}
        at_uri: dict[str, str] = {}
        for journal, entries in sorted(launches, key=lambda it: it[1][0]["body"].get("time", 0)):
            launch = entries[0]["body"]
            is_invalid = any(it["body"].get("invalid") for it in entries if it["type"] == "synced")
            is_usable = launch.get("terms") == terms and not is_invalid
            for entry in entries:
                body = entry["body"]
                if entry["type"] == "correction":
                    found.get(entry.get("of", ""), {}).update(body)
                elif entry["type"] == "record" and "uri" in body:
                    found.pop(at_uri.get(body["uri"], ""), None)
                    at_uri[body["uri"]] = entry["id"]
                    inputs = _joined(launch.get("inputs") or {}, body.get("inputs") or {})
                    more: Object = {"id": entry["id"], "run": run, "model": run, "inputs": inputs}
                    more |= {"from": launch.get("from"), "invalid": not is_usable}
                    budget = self._launch["budget"]
                    found[entry["id"]] = draft_checkpoint(body | more, journal.claim, budget)
        for it in found.values():
            if not (it["missing"] or it.get("remove_copies") or it["invalid"]):
                yield it

    def claim(self, node: str, holder: str, **question: Any) -> Next:
        terms = {name: question.get(name) or None for name in ("layout", "exact", "lossy")}
        known = question["inputs"]
        stored = [] if question.get("fresh") else list(self._checkpoints(node, terms))
        unseen = tuple(f"{it}/" for it in question.get("unseen") or ())
        stored = [it for it in stored if not f"{it['uri']}/".startswith(unseen)]
        usable = [it for it in stored if it["outcome"] or _can_resume(it, terms)]
        verdict: Object = {"action": "start", "claim": None, "held": None, "checkpoint": None}
        verdict |= {"check": sorted({name for it in usable for name in it["inputs"]} - {*known})}
        if verdict["check"]:
            return cast(Next, verdict)

        verdict["reason"] = (
            "offline, and this machine's journals have nothing for this very request"
        )
        for it in sorted(usable, key=_progress)[::-1]:
            inputs = it["inputs"].items()
            if differing := [k for k, v in inputs if v == "changed" or known[k] != v]:
                verdict["reason"] = f"offline, and the input {differing[0]} has changed"
            elif not is_overwritten(it["uri"], it["digest"]):
                verdict |= {"action": "done" if it["outcome"] else "resume", "checkpoint": it}
                verdict["reason"] = f"offline, and this machine's journal has {it['uri']}"
                break
        if verdict["action"] != "done":
            declared = {name: question.get(name) for name in ("budget_free", "decay")}
            launch = {"holder": holder, "terms": terms, **declared}
            verdict["claim"] = self._begin(node, launch, verdict["checkpoint"] or {})
        return cast(Next, verdict)

    def _begin(self, run: str, terms: Object, origin: Object) -> Object:
        more = {"from": origin.get("id"), "inputs": origin.get("inputs")}
        launch = masked_record(given(terms | more)) | self._launch | _clock()
        declined, journal = self._begun, Journal(_directory(), run, new_id())
        self._begun = journal
        try:
            if declined:  # Unless it holds more than its launch, that attempt never began.
                declined.delete_if_sent({declined.claim})
            journal.append({"id": journal.claim, "type": "launch", "body": launch})
        except OSError as error:
            advice = "set EXPID_JOURNAL_DIR"
            raise Error(f"cannot write {journal.path}: {error.strerror}; {advice}") from None
        return {"id": journal.claim, "node": run, "ttl": 0, "from": more["from"], **terms}


def _can_resume(checkpoint: Object, terms: Object) -> bool:
    resume = checkpoint["resume"]
    is_accepted = resume == "exact" if terms["exact"] else resume != "lossy" or terms["lossy"]
    return bool(is_accepted and checkpoint["resumable"] and not checkpoint["final"])


def _progress(checkpoint: Object) -> tuple[Any, ...]:
    is_result = bool(checkpoint["outcome"])
    position = checkpoint["step"] or 0, checkpoint["epoch"] or 0
    in_own_unit = position if "steps" in checkpoint["budget"] else position[::-1]
    return is_result, is_result and checkpoint["final"], in_own_unit


def superseded_offline(recorded: Iterable[Checkpoint]) -> set[str]:
    """All but the newest and those that may be the best, so that the disk does not fill up."""
    *earlier, newest = every = list(recorded)
    kept = [newest, *(it for it in earlier if it["best"] or it["outcome"])]
    for name in {name for it in every for name in it["metrics"]}:
        values = [(float(it["metrics"].get(name, "nan")), n) for n, it in enumerate(every)]
        if numbers := [it for it in values if not math.isnan(it[0])]:
            kept += every[min(numbers)[1]], every[max(numbers)[1]]
    return {it["id"] for it in earlier} - {it["id"] for it in kept}


class OfflineLease(Lease):
    """There is no claim to keep, and every write goes into the journal."""

    def _start_beating(self, interval: float) -> None:
        self._journal = Journal(_directory(), self._node, self.id)

    @property
    def is_behind(self) -> bool:
        return True

    def _keep(self, entry: Entry, draft: Object | None = None) -> None:
        try:
            with watcher.paused():
                self._journal.append(entry)
        except OSError as error:
            log.warning("expid: %s cannot be written: %s", self._journal.path, error.strerror)

    def _end(self, body: Object) -> None:
        self._keep({"id": new_id(), "type": "end", "body": masked_record(body)})
