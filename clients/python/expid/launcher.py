"""Claims a run or a stage, holds it while the work is done, and records how that ended."""

import logging
import math
import os
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Required, Self, TypedDict, Unpack

from .calls import Config
from .claims import Lease, default_holder
from .client import CheckpointFacts, Client, Facts
from .configs import add_fields
from .content import AnyPath, Code, code_id
from .errors import Busy, ConfigError, Error
from .locations import is_present, size_of, uri_of
from .ranks import Ranks
from .replies import Action, Budget, Checkpoint, Ids, Next, Object, Outcome, Output, Registration
from .transport import seconds_in

log = logging.getLogger("expid")

# Short, because the other ranks meanwhile sit in a collective that has a timeout of its own.
_LONGEST_POLL = 20.0


class Terms(TypedDict, total=False):
    """How to claim. `wait` is the most seconds to wait for another holder: by default, no limit."""

    client: Client | None
    holder: str | None
    ttl: float | None
    wait: float | None


class Options(Terms, total=False):
    """What a launch needs besides the model's config."""

    corpus: Required[Config]
    code: Required[Code]
    replicate: int | None
    profile: str | None
    parents: Mapping[str, str] | None
    layout: str | None


def _check_names(given: Mapping[str, object], accepted: Any) -> None:
    """Python does not hold keyword arguments to the TypedDict that describes them."""
    if unknown := given.keys() - accepted.__annotations__.keys():
        raise TypeError(f"unexpected argument {min(unknown)!r}")
    if missing := accepted.__required_keys__ - given.keys():
        raise TypeError(f"{min(missing)!r} is required")


def _written(where: AnyPath, facts: Facts) -> str:
    """The URI of a result that is about to be recorded. Its size is added to `facts`."""
    uri = uri_of(where)
    if not is_present(uri):
        raise ConfigError(f"{uri} is absent or empty; record a result once it is written")
    if "bytes" not in facts:
        facts["bytes"] = size_of(uri)
    return uri


class _Attempt:
    """What runs and stages share."""

    def __init__(self, terms: Terms, output_dir: AnyPath | None, ranks: Ranks) -> None:
        self.client = terms.get("client") or Client()
        self.ranks = ranks
        self.next: Next
        self._holder = terms.get("holder") or default_holder()
        self._ttl = terms.get("ttl") or seconds_in("EXPID_TTL")
        self._wait = terms.get("wait")
        self._output_dir = output_dir
        self._lease: Lease | None = None

    @property
    def action(self) -> Action:
        return self.next["action"]

    @property
    def done(self) -> bool:
        return self.action == "done"

    @property
    def lost(self) -> bool:
        """Whether the claim is known to be lost. Only rank 0 knows."""
        return bool(self._lease and self._lease.lost)

    def check(self) -> None:
        """Raises ClaimLost if the claim is known to be lost. Cheap enough for every step."""
        if self._lease:
            self._lease.check()

    def directory_in(self, root: AnyPath) -> str:
        """A place below `root` that is this attempt's alone."""
        claim = self.next["claim"]
        if not claim:
            raise Error("this is done already, so there is nothing to write")
        return os.path.join(uri_of(root), claim["node"][:12], claim["id"][:12])

    @property
    def directory(self) -> Path:
        """This attempt's own directory below `output_dir`, made when first asked for."""
        if self._output_dir is None or "://" in os.fspath(self._output_dir):
            raise ConfigError("output_dir is not a local directory; see directory_in")
        path = Path(self.directory_in(self._output_dir))
        path.mkdir(parents=True, exist_ok=True)
        return path

    def fail(self, detail: str) -> None:
        """Ends the attempt as failed, which lets another launcher go on from its checkpoints."""
        if self._lease:
            self._lease.end("failed", detail)

    def _acquire(self, ask: Callable[[float], Next]) -> None:
        """Asks until the answer is not `wait`. `ask` takes the seconds for which it may block."""
        deadline = time.monotonic() + (math.inf if self._wait is None else self._wait)
        awaited = None

        def step() -> Next:
            nonlocal awaited
            left = max(deadline - time.monotonic(), 0)
            verdict = ask(min(left, _LONGEST_POLL) if awaited else 0)
            held = verdict["held"]
            if verdict["action"] != "wait" or not held:
                log.info("expid: %s: %s", verdict["action"], verdict["reason"])
            elif left == 0:
                raise Busy(f"{held['holder']} holds {held['node'][:12]} until {held['expires']}")
            elif awaited != held["holder"]:
                awaited = held["holder"]
                log.warning("expid: waiting for %r, which holds %.12s", awaited, held["node"])
            return verdict

        self.next = self.ranks.share(step)
        while self.action == "wait":
            self.next = self.ranks.share(step)
        if self.next["claim"] and self.ranks.rank == 0:
            self._lease = Lease(self.client, self.next["claim"])

    def _held(self) -> Lease:
        if not self._lease:
            raise Error("nothing is claimed: this is done already, or its block was not entered")
        return self._lease

    def _outcome(self) -> Outcome:
        return "finished"

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if error and not (isinstance(error, SystemExit) and not error.code):
            # Only the class: a message may hold a secret.
            self.fail(type(error).__name__)
        elif self._lease and self._lease.is_open:
            try:
                self._lease.end(self._outcome())
            except BaseException as late:
                self.fail(type(late).__name__)
                raise


class Run(_Attempt):
    """One launcher's turn at a run. `launch` makes one, and its `with` block is the attempt."""

    def __init__(
        self,
        config: Callable[[Client], Config],
        options: Options,
        output_dir: AnyPath | None,
        ranks: Ranks,
        exists: Callable[[str], bool],
    ) -> None:
        """`config` is called on rank 0 alone."""
        _check_names(options, Options)
        super().__init__(options, output_dir, ranks)
        self.ids: Ids
        self.budget: Budget
        self.outputs: dict[str, Output | None]
        self.result: Checkpoint | None = None  # the checkpoint that makes the run done
        self._config = config
        self._options = options
        self._exists = exists
        self._recorded: dict[str, Checkpoint] = {}

    @property
    def checkpoint(self) -> Checkpoint | None:
        """Where to resume from or, if the run is done, its result."""
        return self.next.get("checkpoint")

    def _register(self) -> Registration:
        options = self._options
        replicate = options.get("replicate")
        if replicate is not None and (type(replicate) is not int or replicate < 0):
            raise ConfigError("replicate must be a whole number, 0 or more")
        # Replicate 0 is the run that was made without one.
        counted = {
            "code": code_id(options["code"], self._output_dir),
            "replicate": replicate or None,
        }
        self._request = self.client.experiment(
            add_fields(self.client.config(self._config(self.client), "/model"), counted),
            corpus=options["corpus"],
            profile=options.get("profile"),
            parents=options.get("parents"),
        )
        registration = self.client.register(**self._request)
        for warning in registration["warnings"]:
            log.warning("expid: %s: %s", warning["pointer"], warning["detail"])
        return registration

    def explain(self) -> Object:
        """What was hashed, and the nearest stored models. Only rank 0 can ask."""
        return self.client.explain(**self._request)

    def _ask(self, wait: float) -> Next:
        terms: dict[str, Any] = {"holder": self._holder, "ttl": self._ttl}
        terms["layout"] = self._options.get("layout")
        verdict = self.client.claim(self.ids["run"], wait=wait, **terms)
        while verdict["action"] != "wait":
            offered = verdict.get("checkpoint")
            if not offered or self._is_usable(offered, verdict):
                break
            log.warning("expid: the checkpoint %r is gone, or is not whole", offered["uri"])
            verdict = self.client.report_missing(offered["id"], run=self.ids["run"], **terms)
        return verdict

    def _is_usable(self, offered: Checkpoint, verdict: Next) -> bool:
        try:
            return self._exists(offered["uri"])
        except Exception as error:
            if verdict["claim"]:  # which others would have to wait out
                Lease(self.client, verdict["claim"]).end("failed", type(error).__name__)
            raise

    def __enter__(self) -> Self:
        registration = self.ranks.share(self._register)
        self.ids, self.budget = registration["ids"], registration["budget"]
        self.outputs = registration["outputs"]
        self._acquire(self._ask)
        self.result = self.checkpoint if self.done else None
        return self

    def record(self, uri: AnyPath, **facts: Unpack[CheckpointFacts]) -> Checkpoint | None:
        """Records a checkpoint that is whole, at completed epochs or steps. Rank 0's call counts.

        Earlier checkpoints of this attempt that have since been deleted are marked missing.
        """
        if self.ranks.rank != 0:
            return None
        lease, uri = self._held(), _written(uri, facts)
        facts.setdefault("layout", self._options.get("layout"))
        with lease.writing():
            checkpoint = self.client.record_checkpoint(
                self.ids["run"], uri, claim=lease.id, **facts
            )
        self._recorded[uri] = checkpoint
        if checkpoint["final"] or self._is_at_budget(checkpoint):
            self.result = checkpoint
        self._notice_deleted()
        return checkpoint

    def forget(self, uri: AnyPath) -> None:
        """Marks a checkpoint of this attempt missing. Call it before overwriting one."""
        if checkpoint := self._recorded.pop(uri_of(uri), None):
            lease = self._held()
            with lease.writing():
                self.client.correct_checkpoint(checkpoint["id"], missing=True, claim=lease.id)
            if checkpoint is self.result:
                self.result = None

    def _notice_deleted(self) -> None:
        for uri in [uri for uri in self._recorded if not self._exists(uri)]:
            self.forget(uri)

    def _is_at_budget(self, checkpoint: Checkpoint) -> bool:
        if "epochs" in self.budget:
            return (checkpoint["epoch"] or 0) >= self.budget["epochs"]
        return (checkpoint["step"] or 0) >= self.budget.get("steps", math.inf)

    def _outcome(self) -> Outcome:
        self._notice_deleted()
        if not self.result:
            log.warning("expid: the run is not done: no checkpoint is final or at the budget")
            return "finished"
        has_position = self.result["epoch" if "epochs" in self.budget else "step"] is not None
        is_short = self.budget and has_position and not self._is_at_budget(self.result)
        return "stopped_early" if is_short else "finished"


class Stage(_Attempt):
    """One launcher's turn at making a stage's output. `stage` makes one."""

    def __init__(
        self, node: str, terms: Terms, output_dir: AnyPath | None, exists: Callable[[str], bool]
    ) -> None:
        _check_names(terms, Terms)
        super().__init__(terms, output_dir, Ranks())
        self.node = node
        self.output: Output | None = None
        self._exists = exists

    def _ask(self, wait: float) -> Next:
        while True:
            verdict = self.client.claim(self.node, self._holder, ttl=self._ttl, wait=wait)
            output = verdict.get("output")
            if verdict["action"] != "done" or not output or self._exists(output["uri"]):
                return verdict
            log.warning("expid: the output %r is gone", output["uri"])
            self.client.correct_output(output["id"], missing=True)

    def __enter__(self) -> Self:
        self._acquire(self._ask)
        self.output = self.next.get("output") if self.done else None
        return self

    def record(self, uri: AnyPath, **facts: Unpack[Facts]) -> Output:
        """Records where the stage's output lies, once it is whole."""
        lease, uri = self._held(), _written(uri, facts)
        with lease.writing():
            self.output = self.client.record_output(self.node, uri, claim=lease.id, **facts)
        return self.output


def launch(
    config: Config,
    *,
    output_dir: AnyPath | None = None,
    exists: Callable[[str], bool] = is_present,
    ranks: Ranks | None = None,
    **options: Unpack[Options],
) -> Run:
    """Gives a context manager that claims the run, waiting if another holds it, and heartbeats.

        with expid.launch(config, corpus=content_id, code=__file__, output_dir="runs") as run:
            if not run.done:
                ...  # train from run.checkpoint, write in run.directory, and call run.record

    A checkpoint for whose URI `exists` is false is reported missing, and the next is taken.
    """
    ranks = ranks or Ranks.current()
    counted = {"world_size": ranks.size if ranks.size > 1 else None}

    def counted_config(client: Client) -> Config:
        return add_fields(client.config(config, "/model"), counted)

    return Run(counted_config, options, output_dir, ranks, exists)


def stage(
    node: str,
    *,
    output_dir: AnyPath | None = None,
    exists: Callable[[str], bool] = is_present,
    **terms: Unpack[Terms],
) -> Stage:
    """As `launch`, for the output of a `preprocessed` or `encoded` node, or a kind of your own."""
    return Stage(node, terms, output_dir, exists)
