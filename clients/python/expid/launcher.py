"""Claims a run, holds it while the model is trained, and records its checkpoints."""

import contextlib
import datetime
import itertools
import logging
import os
import sys
from collections.abc import Callable, Iterable, Mapping
from typing import Any, Required, Self, Unpack, cast

from . import flow, handover
from .asked import Asked
from .attempt import Attempt, Terms, check_names, tell_of_verdict, written
from .calls import Config, given, path_of
from .checking import Check, check_in_environment, check_result
from .client import Client
from .comparison import Comparison
from .configs import add_fields, plain, types_in
from .content import AnyPath
from .drafts import draft_checkpoint
from .errors import ConfigError, Error
from .inputs.config_files import field_at
from .inputs.earlier import earlier
from .inputs.modules import find_code
from .inputs.upstream import NOT_STAGES, Digests
from .locations import (
    Choice,
    choose,
    digest_if_seen,
    is_in_attempt_directory,
    is_one_file,
    is_overwritten,
    is_present,
)
from .loop import Loop, Turns
from .offers import ask_until_readable
from .offline import OfflineClient, is_offline, superseded_offline
from .options import CheckpointCorrections, CheckpointFacts
from .ranks import Ranks
from .replies import Budget, Checkpoint, Ids, Next, Object, Registration, Stored

log = logging.getLogger("expid")

_TERMS = ("layout", "exact", "lossy")  # the options that say which results would serve
_NEEDS_UNSAVED = "the code after the loop uses something that was not saved"


class Options(Terms, total=False):
    """What a launch needs besides the model's config."""

    corpus: Required[Config]
    replicate: int | None
    profile: str | None
    parents: Mapping[str, str] | None
    layout: str | None
    budget_field: str | None
    budget_free: bool | None
    decay: Mapping[str, float] | None
    exact: bool | None
    lossy: bool | None
    check: Check | None


def _check_options(options: Options) -> None:
    check_names(options, Options)
    replicate, budget_free = options.get("replicate"), options.get("budget_free")
    if replicate is not None and (type(replicate) is not int or replicate < 0):
        raise ConfigError("replicate must be a whole number, 0 or more")
    if budget_free is not None and type(budget_free) is not bool:
        raise ConfigError("budget_free must be True, False or None")
    if options.get("check") not in (None, False, True, "withdraw"):
        raise ConfigError("check must be True, False or 'withdraw'")
    if options.get("decay") is not None and budget_free is False:
        raise ConfigError("decay says that the rest of the run is budget-free; leave one out")


class Run(Attempt):
    """One launcher's turn at a run. `launch` makes one, and its `with` block is the attempt."""

    def __init__(
        self,
        config: Callable[[Client], Config],
        options: Options,
        output_dir: AnyPath | None,
        ranks: Ranks,
        exists: Callable[[str], bool] | None,
        trainer: flow.Trainer | None = None,
        own_config: Config = None,
    ) -> None:
        """`config` is called on rank 0 alone. `own_config` is what the user adds to a trainer's."""
        _check_options(options)
        if options.get("check") is None:
            options = {**options, "check": check_in_environment()}
        if is_offline():
            if options.get("check"):
                raise ConfigError("a check needs the service, and EXPID_OFFLINE is set")
            options = {**options, "client": OfflineClient()}
        super().__init__(options, output_dir, ranks)
        self.ids: Ids
        self.budget: Budget
        self.result: Checkpoint | None = None  # the checkpoint that makes the run done
        self.comparison: Comparison | None = None  # under `check`, once the block has ended
        self._checked_verdict: Next | None = None
        self._is_fresh = False
        self._asked: Asked | None = None  # Only rank 0 asks.
        self._config = config
        self._options = options
        self._exists = exists
        self._trainer = trainer
        self._own_config = own_config
        self._recorded: dict[str, Checkpoint] = {}
        self._known_inputs: Digests | None = None  # as of the latest question
        self._finding = flow.Finding("it has not been checked")  # Only rank 0 checks.
        self._loop = Loop(self)
        self._given_configs["corpus"] = options["corpus"]

    @property
    def checkpoint(self) -> Checkpoint | None:
        """Where to resume from or, if the run is done, its result."""
        return self.next.get("checkpoint")

    @property
    def decay(self) -> Mapping[str, float] | None:
        return self._options.get("decay")

    def _register(self) -> Registration:
        options, client = self._options, self.client
        code = find_code(options.get("code"), self._output_dir)
        # Replicate 0 is the run that was made without one.
        replicate = {"replicate": options.get("replicate") or None}
        model = add_fields(client.config(self._config(client), "/model"), replicate)
        request = client.experiment(
            model,
            corpus=options["corpus"],
            profile=options.get("profile"),
            parents=options.get("parents"),
            budget_field=options.get("budget_field"),
        )
        ignore: dict[str, Any] = {"ignore": self._ignored.names or None}
        # The code is not known yet. Without any, a config that pulls in other files is refused.
        found = client.ids(**request | {"model": {"code": "any"} | model}, **ignore)
        taken = [(it["rule"], field_at(it["pointer"])) for it in found["taken"]]
        budgets = [field[1:] for rule, field in taken if rule == "budget"]
        uncounted = [it["pointer"].removeprefix("/model") for it in found["taken"]]
        self._finding = flow.check(
            code.files_to_check(has_trainer=bool(self._trainer)),
            code.running.root,
            budgets[0] if budgets else None,
            self._trainer,
            config=model,
            other_budget_fields=budgets[1:],
            cleared_fields=[field[1:] for rule, field in taken if rule == "clear"],
            types=types_in(self._own_config or self._given_configs.get("config"), uncounted),
            corpus=request.get("corpus"),
        )
        code.take(self._finding)
        model = request["model"] = self._checked_config(model)
        rank = code.own_rank() if self.ranks.size == 1 else {}
        counted = add_fields(model, {"code": code.value(self._finding.options | rank)})
        self._request = request | ignore | {"model": counted}
        self._open_ledger(code, request, {field: rule for rule, field in taken})
        self._asked = Asked(code.counted.root, found["ids"]["model"], counted.get("code"))
        registration = self._register_and_ask(self._asked)
        for warning in registration["warnings"]:
            log.warning("expid: %s: %s", warning["pointer"], warning["detail"])
        self._find_stages(registration["ids"])
        return registration

    def _register_and_ask(self, asked: Asked) -> Registration:
        """Claims in the same call, if there is no stage to settle and no rank to wait for."""
        if self._is_offline or self.ranks.size > 1 or self._options.get("parents"):
            return self.client.register(**self._request)
        replies: list[Registration] = []
        request = self._request | self._terms() | {"holder": self._holder, "ttl": self._ttl}
        known = self._known_inputs = self._digests(asked.names)

        def claim(inputs: Digests) -> Next:
            known.update(inputs)
            replies.append(self.client.register(**request, inputs=known, unless_staged=True))
            return replies[-1]["next"] or cast(Next, {})

        self._first_verdict = self._checked(claim) or None
        asked.remember(known)
        return replies[-1]

    def _checked_config(self, model: Object) -> Object:
        """An integration may add fields that it could leave out only if the check had agreed."""
        return model

    def _find_stages(self, ids: Ids) -> None:
        chain = {"encoded": ids["encoded"], "preprocessed": ids["preprocessed"]}
        self._stages = {name: stage for name, stage in chain.items() if stage}
        self._nearest = [list(self._stages)]
        for role, parent in (self._options.get("parents") or {}).items():
            if (node := self.client.node(parent))["kind"] not in NOT_STAGES:
                self._stages[role] = node["id"]
                self._nearest.append([role])

    def explain(self) -> Object:
        """What was hashed, and the nearest stored models. Only rank 0 can ask."""
        asked: dict[str, Any] = {name: self._options.get(name) for name in _TERMS}
        return self.client.explain(**self._request, **asked, inputs=self._known_inputs)

    def _budget_facts(self, is_in_loop: bool = True) -> CheckpointFacts:
        declared, decay = self._options.get("budget_free"), self._options.get("decay")
        if declared or decay is not None:
            return {"budget_free": True, "basis": "declared", "decay": decay}
        if declared is False:
            use: str | None = "its launch said budget_free=False"
        else:
            use = self._finding.use or (None if is_in_loop else "it was recorded after the loop")
        return (
            {"budget_free": False, "budget_use": use}
            if use
            else {"budget_free": True, "basis": "code"}
        )

    def _terms(self) -> dict[str, Any]:
        facts = self._budget_facts()
        terms: dict[str, Any] = {name: self._options.get(name) for name in _TERMS}
        terms |= {"budget_free": facts["budget_free"], "decay": facts.get("decay")}
        return terms | {"fresh": self._is_fresh or None}

    def _ask(self, wait: float) -> Next:
        terms = self._terms()

        def ask(unseen: list[str] | None, wait: float) -> Next:
            def claim(inputs: Digests) -> Next:
                run, self._known_inputs = self.ids["run"], inputs
                asked = terms | {"inputs": inputs, "unseen": unseen}
                return self.client.claim(run, self._holder, ttl=self._ttl, wait=wait, **asked)

            first, self._first_verdict = self._first_verdict, None
            return first or self._checked(claim)

        verdict = ask_until_readable(self.client, ask, self._choose, wait)
        if self._is_unproven(verdict):
            terms["needs_inputs"] = True
            verdict = ask_until_readable(self.client, ask, self._choose, wait)
        if verdict["action"] == "done" and self._options.get("check"):
            self._checked_verdict, terms["fresh"] = verdict, True
            return ask(None, wait)
        return verdict

    def _is_unproven(self, verdict: Next) -> bool:
        """A result without inputs serves only until something that it may have read is written."""
        offered = verdict.get("checkpoint") if verdict["action"] != "wait" else None
        # An equivalence keeps the project's files as they were when it was declared.
        if not offered or verdict.get("equivalences"):
            return False
        if offered.get("input_set") or offered.get("inputs"):
            return False
        created = int(datetime.datetime.fromisoformat(offered["created"]).timestamp() * 1e9)
        if newer := self._ledger.written_since(created, offered["uri"]):
            log.warning("expid: %s records no inputs, and %s may differ", offered["uri"], newer)
        return bool(newer)

    def _choose(self, offered: Stored, verdict: Next) -> Choice:
        def is_changed(uri: str) -> bool:
            return is_one_file(uri) and is_overwritten(uri, offered["digest"])

        try:
            return choose(offered, self._exists, is_changed)
        except Exception as error:
            if verdict["claim"]:  # which others would have to wait out
                self._lease_on(verdict["claim"]).end("failed", type(error).__name__)
            raise

    def _explain_start(self) -> None:
        """The first launch of anything like this has nothing to explain."""
        with contextlib.suppress(Error):
            line = self._nearest_miss() or (self.next.get("skipped") and self.next["reason"])
            if line:
                tell_of_verdict(self.action, line)

    def _nearest_miss(self) -> str | None:
        """A value that is worked out from the budget changes with it, so name that line too."""
        explained, use = self.explain(), self._finding.use
        line: str | None = explained.get("miss")
        if not line or not use or " " in use or self.next.get("skipped"):
            return line
        named = (model["id"] for model in explained["nearest"] if model["id"][:8] in line)
        records = (each for model in named for each in self.client.checkpoints(model=model))
        has_other_budget = any(
            each["budget"] != self.budget for each in itertools.islice(records, 1)
        )
        cause = line.partition("; if that cannot change the result")[0]  # It can, and it does.
        return f"{cause}, and {use} uses the budget" if has_other_budget else line

    def __enter__(self) -> Self:
        caller = sys._getframe(1)
        self._handovers[:] = [it for old in self._handovers if (it := old.passed_to(caller))]
        with self.own_files():
            self._send_leftovers()
            registration = self.ranks.share(self._register)
            self.ids, self.budget = registration["ids"], registration["budget"]
            self._acquire()
            self.outputs.setdefault("preprocessed", None)
            if self._has_no_turn_to_add() and (cause := self.ranks.share(self._stale_metric)):
                self.start_again(cause)
            elif self._is_offline:
                self._tell_of_being_offline()
            elif self._lease and self.action == "start" and not self._checked_verdict:
                self._explain_start()
            elif self.ranks.rank == 0 and self.action != "start":
                tell_of_verdict(self.action, self.next["reason"])
        self.result = self.checkpoint if self.done else None
        return self

    def _has_no_turn_to_add(self) -> bool:
        """Whether a checkpoint of another budget would become the result as it is."""
        offered: Any = self.checkpoint
        if not offered or offered["budget"] == self.budget:
            return False
        amounts: dict[str, Any] = dict(self.budget or {})
        return self.done or any(offered.get(unit[:-1]) == amounts[unit] for unit in amounts)

    def _stale_metric(self) -> str | None:
        place = self._finding.budget_metric if self._budget_facts().get("basis") == "code" else None
        return place and f"another budget's run is not reused: {place} makes a metric of the budget"

    def _tell_of_being_offline(self) -> None:
        for name in ("preprocessed", "encoded", *(self._options.get("parents") or ())):
            self.outputs[name] = None
            self.outputs.problems[name] = (
                f"offline, it is not known where the output of {name} lies; give its path"
            )
        if self.ranks.rank == 0:
            tell_of_verdict(self.action, self.next["reason"])

    def start_again(self, reason: str) -> None:
        """Declines the offered checkpoint, and claims the run afresh. Every rank must call it."""
        with self.own_files():
            self.fail("the offered checkpoint was declined")
            super().__exit__(None, None, None)
            self._is_fresh, self._lease, self.result = True, None, None
            self._acquire()
            self.outputs.setdefault("preprocessed", None)
            if self._lease:
                tell_of_verdict(self.action, reason)

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self._finding.note_end(error is None)
        super().__exit__(kind, error, traceback)
        if self.ranks.rank == 0:
            for each in filter(None, (self.checkpoint, self.result)):
                known = each.get("inputs") if each is self.checkpoint else None
                earlier.add_model(each["uri"], self._ledger.project.root, known or {})
        if not (self._options.get("check") and self._lease and self.result):
            return
        if not self._checked_verdict:
            log.warning("expid: there was no result to check; launch again to check this one")
            return
        with self.own_files():
            withdraws = self._options.get("check") == "withdraw"
            self.comparison = check_result(
                self.client, self._checked_verdict, self.result, withdraws
            )

    def record(self, uri: AnyPath, **facts: Unpack[CheckpointFacts]) -> Checkpoint | None:
        """Records a checkpoint that is whole, at completed epochs or steps. Rank 0's call counts.

        Earlier checkpoints of this attempt that have since been deleted are marked missing.
        """
        if self.ranks.rank != 0:
            return None
        with self.own_files():
            lease, uri = self._held(), written(uri, facts)
            if self._final_uri(uri) != uri:
                self._prepare_upload(uri)
                uri = self._uploaded(uri)
            # Offline, no service notices that another launch has written over a directory.
            may_be_overwritten = not is_in_attempt_directory(uri) and "digest" not in facts
            if may_be_overwritten and (self._is_offline or is_one_file(uri)):
                facts["digest"] = digest_if_seen(uri)
            facts.setdefault("layout", self._options.get("layout"))
            if facts.get("budget_free") is None:
                facts.update(self._budget_facts(self._finding.is_in_loop()))
            if facts.get("basis") == "code" and self._finding.records_after_loop:
                facts["intermediate"] = True
            self._ledger.results.add(uri)
            facts["inputs"] = inputs = {**self._inputs(), **(facts.get("inputs") or {})}
            if self._asked:
                self._asked.remember(inputs)
            body = plain(given({"uri": uri, **facts}))
            draft = draft_checkpoint(body, lease.id, self.budget)
            draft |= {"run": self.ids["run"], "model": self.ids["model"], "from": self._origin()}
            checkpoint: Checkpoint = lease.record("/v1/runs/{}/checkpoints", draft, body)
            self._link_trackers()
            self._recorded[uri] = checkpoint
            if checkpoint["outcome"]:
                self.result = checkpoint
            # To ask a store for every earlier checkpoint would slow each record more and more.
            self._notice_deleted(it for it in self._recorded if self._exists or os.path.isabs(it))
        return checkpoint

    def _prepare_upload(self, path: str) -> None:
        if self.ranks.size > 1 and os.path.isdir(path):
            raise ConfigError(
                f"{path} has only rank 0's files, as output_dir is a URL; use run.track, record "
                "one file, or have each rank write below run.directory_in(URL) and record that"
            )
        self.forget(path)

    def _origin(self) -> str | None:
        return self.checkpoint["id"] if self.checkpoint else None

    def _correct(self, checkpoint: Checkpoint, **changes: Unpack[CheckpointCorrections]) -> None:
        self._held().correct(checkpoint["id"], **changes)

    def _superseded(self) -> set[str]:
        """The IDs of this run's checkpoints that may be deleted. None while the service is away."""
        if self._is_offline:
            return set() if self.decay else superseded_offline(self._recorded.values())
        if self._held().is_behind:
            return set()
        path = path_of("/v1/cleanup", under=self.ids["run"], limit=1000)
        try:
            items = self.client.call_once("GET", path, None, 10)["items"]
        except Error:
            return set()
        return {item["id"] for item in items if item["why"] == "superseded"}

    def track(self, **things: object) -> None:
        """Has `epochs` or `steps` save and restore these, as in `track(model=model)`."""
        self._loop.track(things)

    def epochs(self, every: int = 1) -> Turns[int]:
        """Restores what is tracked, and gives the epochs that are left. Saves after each."""
        return self._loop.begin("epoch", every, None, sys._getframe(1), self._records_later())

    def steps(self, loader: Iterable[Any] | None = None, every: int | None = None) -> Turns[Any]:
        """As `epochs`, by steps. With a loader, gives each step with its batch."""
        return self._loop.begin("step", every, loader, sys._getframe(1), self._records_later())

    def _records_later(self) -> bool:
        return self.ranks.share(lambda: self._finding.records_after_loop)

    def log(self, **metrics: object) -> None:
        """Sets metrics, which the loop records with its next checkpoint."""
        self._loop.log(metrics)

    @property
    def metrics(self) -> dict[str, float]:
        """The latest that were logged, or else those of the checkpoint that was offered."""
        return self._loop.metrics

    def stop(self) -> None:
        """Ends the loop early by its own rule. This turn is the last, and gives the result."""
        if self.ranks.rank == 0:
            self._ledger.is_stopped = True
        self._loop.stop()

    def forget(self, uri: AnyPath) -> None:
        """Says that a checkpoint of this attempt is gone from there. Call it before overwriting."""
        uri = self._final_uri(uri)
        if checkpoint := self._recorded.pop(uri, None):
            self._correct(checkpoint, remove_copies=[uri])
            if checkpoint is self.result:
                self.result = None

    def _notice_deleted(self, uris: Iterable[str]) -> None:
        exists = self._exists or is_present
        for uri in [uri for uri in uris if not exists(uri)]:
            self.forget(uri)

    def _before_end(self) -> None:
        self._notice_deleted(self._recorded)
        if not self.result and self._loop.was_left:
            log.warning("expid: the loop was left early; if that is its result, call run.stop()")
        elif not self.result and self._loop.is_incomplete:
            log.warning("expid: the next launch will train again, as %s", _NEEDS_UNSAVED)
        elif not self.result:
            log.warning("expid: the run is not done: no checkpoint is final or at the budget")


def launch(
    config: Config,
    *,
    output_dir: AnyPath | None = "runs",
    exists: Callable[[str], bool] | None = None,
    ranks: Ranks | None = None,
    **options: Unpack[Options],
) -> Run:
    """Gives a context manager that claims the run, waiting if another holds it, and heartbeats.

        with expid.launch(config, corpus=content_id) as run:
            if not run.done:
                ...  # train from run.checkpoint, write in run.directory, and call run.record

    A checkpoint for whose URI `exists` is false is skipped, and the next is taken.
    """
    walked = handover.take(sys._getframe(1))
    ranks = ranks or Ranks.current()
    counted = {"world_size": ranks.size if ranks.size > 1 else None}

    def counted_config(client: Client) -> Config:
        return add_fields(client.config(config, "/model"), counted)

    run = Run(counted_config, options, output_dir, ranks, exists)
    run._given_configs["config"] = config
    run._handovers += [walked] if walked else []
    return run
