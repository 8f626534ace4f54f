"""The HTTP API, a method for each call. docs/reference/api.md has their arguments and replies."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import date, datetime
from typing import Any, Literal, Unpack, cast

from .calls import Caller, Config, given, path_of
from .content import AnyPath
from .errors import ConfigError
from .locations import uri_of
from .options import (
    CheckpointCorrections,
    CheckpointFacts,
    ClaimQuestion,
    CommonFilters,
    Corrections,
    Declaration,
    ExperimentQuestion,
    Facts,
    Filters,
    Lineage,
    Question,
    ResultsQuery,
    Terms,
)
from .replies import (
    Checkpoint,
    Claim,
    Equivalence,
    Identity,
    Invalidation,
    Next,
    Node,
    Object,
    Outcome,
    Output,
    Plan,
    Registration,
)


def _search_query(where: Iterable[str], filters: CommonFilters) -> Object | None:
    """None if nothing can match."""
    query = given(filters) | {"where": list(where)}
    for name in query.keys() & {"since", "until"}:
        if isinstance(query[name], datetime):
            query[name] = query[name].astimezone()
        if isinstance(query[name], date):
            query[name] = query[name].isoformat()
    if not isinstance(query.get("ids", ""), str):
        query["ids"] = ",".join(query["ids"])
    return None if query.get("ids") == "" else query


def _pick(options: Mapping[str, Any], kind: Any) -> Object:
    """Those of the options that the TypedDict `kind` has."""
    return {name: value for name, value in options.items() if name in kind.__annotations__}


def _with_claim(options: Mapping[str, Any], holder: str | None, ttl: float | None) -> Object:
    """The members of a request whose claim, with its declaration, is an object of its own."""
    declaration = _pick(options, Declaration)
    claim = None if holder is None else given({"holder": holder, "ttl": ttl, **declaration})
    return {name: options[name] for name in options.keys() - declaration.keys()} | {"claim": claim}


class Client(Caller):
    """A connection to the service, which threads and forked processes may share.

    The arguments default to EXPID_URL, EXPID_TOKEN, EXPID_CA_FILE and EXPID_TIMEOUT. A call that
    finds the service away or busy is tried again for `timeout` seconds: by default 10, or 600 once
    the service has answered.
    """

    # Experiments

    def experiment(self, model: Config = None, **lineage: Unpack[Lineage]) -> Object:
        """The request for an experiment, as `diff` and `plan` take it."""
        corpus = lineage.get("corpus")
        if isinstance(corpus, str):
            if os.path.exists(corpus):
                raise ConfigError(
                    f"/corpus: the path {corpus} is no identity; give expid.content_id(path) for "
                    "data, or pathlib.Path(path) for a corpus config"
                )
            corpus = {"content_id": corpus}
        configs = given({"corpus": corpus, "model": model})
        return given(lineage) | {k: self.config(v, f"/{k}") for k, v in configs.items()}

    def _experiment(self, model: Config, options: Mapping[str, Any]) -> Object:
        return self.experiment(model, **_pick(options, Lineage))

    def ids(self, model: Config = None, **lineage: Unpack[Lineage]) -> Identity:
        return cast(Identity, self._post("/v1/ids", self.experiment(model, **lineage)))

    def register(
        self,
        model: Config = None,
        *,
        holder: str | None = None,
        ttl: float | None = None,
        wait: float | None = None,
        unless_staged: bool = False,
        **options: Unpack[ExperimentQuestion],
    ) -> Registration:
        """With a `holder`, it claims the run too.

        Under `unless_staged`, `next` is None if one of its stages has an output or a holder.
        """
        request = _with_claim(options, holder, ttl) | self._experiment(model, options)
        if unless_staged and holder:
            request["claim"]["unless_staged"] = True
        request["wait"] = wait
        return cast(Registration, self._post("/v1/experiments", request))

    def resume(
        self,
        model: str,
        *,
        epochs: float | None = None,
        steps: float | None = None,
        wait: float | None = None,
        layout: str | None = None,
    ) -> Next:
        query = {"epochs": epochs, "steps": steps, "wait": wait, "layout": layout}
        return cast(
            Next, self.call("GET", path_of("/v1/models/{}/resume", model, **query), wait=wait)
        )

    def next(
        self,
        node: str,
        *,
        epochs: float | None = None,
        steps: float | None = None,
        wait: float | None = None,
        **question: Unpack[Question],
    ) -> Next:
        """Asks about a run, a stage, or a model with a budget, and claims nothing."""
        body = {"epochs": epochs, "steps": steps, "wait": wait, **question}
        return cast(Next, self._post(path_of("/v1/nodes/{}/next", node), body))

    def schedule(self, model: str) -> list[Object]:
        """The model's runs, each with the `limit` up to which it serves other budgets."""
        return cast(
            list[Object], self.call("GET", path_of("/v1/models/{}/schedule", model))["runs"]
        )

    def explain(self, model: Config = None, **options: Unpack[ExperimentQuestion]) -> Object:
        request = _with_claim(options, None, None) | self._experiment(model, options)
        return cast(Object, self._post("/v1/explain", request))

    def diff(self, first: str | Object, second: str | Object) -> Object:
        """Each side is an ID, a prefix of one, or what `experiment` gives."""
        return cast(Object, self._post("/v1/diff", {"from": first, "to": second}))

    def sweep(
        self,
        model: Config,
        overrides: Iterable[Mapping[str, Any]],
        *,
        dry: bool = False,
        **options: Unpack[ExperimentQuestion],
    ) -> Plan:
        """Each override is merged into the request, as in `{"model": {"lr": 0.01}}`."""
        request = {
            name: value for name, value in options.items() if name not in Lineage.__annotations__
        }
        request |= {"base": self._experiment(model, options), "overrides": list(overrides)}
        return cast(Plan, self._post("/v1/sweeps", request | {"dry": dry}))

    def plan(
        self, experiments: Iterable[Object], *, dry: bool = False, **question: Unpack[ClaimQuestion]
    ) -> Plan:
        """A sweep of whole requests."""
        request = {"requests": list(experiments), "dry": dry, **question}
        return cast(Plan, self._post("/v1/sweeps", request))

    # Checkpoints and outputs

    def record_checkpoint(
        self,
        run: str,
        uri: AnyPath,
        *,
        claim: str | None = None,
        resumed_from: str | None = None,
        **facts: Unpack[CheckpointFacts],
    ) -> Checkpoint:
        body = {"uri": uri_of(uri), "claim": claim, "from": resumed_from, **facts}
        return cast(Checkpoint, self._post(path_of("/v1/runs/{}/checkpoints", run), body))

    def checkpoints(
        self, *, run: str | None = None, model: str | None = None
    ) -> Iterator[Checkpoint]:
        if (run is None) == (model is None):
            raise TypeError("give either run or model")
        path = "/v1/runs/{}/checkpoints" if model is None else "/v1/models/{}/checkpoints"
        return self._list(path, run or model or "")

    def checkpoint(self, id: str) -> Checkpoint:
        return cast(Checkpoint, self.call("GET", path_of("/v1/checkpoints/{}", id)))

    def correct_checkpoint(self, id: str, **changes: Unpack[CheckpointCorrections]) -> Checkpoint:
        path = path_of("/v1/checkpoints/{}", id)
        # budget_free=None withdraws what was said, so it has to be sent.
        body = given(changes) | _pick(changes, Declaration)
        return cast(Checkpoint, self.call("PATCH", path, body))

    def correct_model(self, model: str, **declaration: Unpack[Declaration]) -> int:
        """Sets `budget_free` on all of a model's checkpoints, and counts those that changed."""
        path = path_of("/v1/models/{}/checkpoints", model)
        return int(self.call("PATCH", path, declaration)["count"])

    def confirm_model(self, model: str) -> int:
        """Has a model's withheld checkpoints offered again, and counts them."""
        path = path_of("/v1/models/{}/checkpoints", model)
        return int(self.call("PATCH", path, {"withheld": False})["count"])

    def report_missing(
        self,
        checkpoint: str,
        *,
        run: str | None = None,
        holder: str | None = None,
        ttl: float | None = None,
        **question: Unpack[ClaimQuestion],
    ) -> Next:
        body = _with_claim(question, holder, ttl) | {"run": run}
        return cast(Next, self._post(path_of("/v1/checkpoints/{}/missing", checkpoint), body))

    def record_output(
        self, node: str, uri: AnyPath, *, claim: str | None = None, **facts: Unpack[Facts]
    ) -> Output:
        body = {"uri": uri_of(uri), "claim": claim, **facts}
        return cast(Output, self._post(path_of("/v1/nodes/{}/outputs", node), body))

    def outputs(self, node: str) -> Iterator[Output]:
        return self._list("/v1/nodes/{}/outputs", node)

    def output(self, id: str) -> Output:
        return cast(Output, self.call("GET", path_of("/v1/outputs/{}", id)))

    def correct_output(self, id: str, **changes: Unpack[Corrections]) -> Output:
        return cast(Output, self.call("PATCH", path_of("/v1/outputs/{}", id), given(changes)))

    # Claims

    def claim(
        self,
        node: str,
        holder: str,
        *,
        ttl: float | None = None,
        wait: float | None = None,
        **question: Unpack[ClaimQuestion],
    ) -> Next:
        body = {"holder": holder, "ttl": ttl, "wait": wait, **question}
        return cast(Next, self._post(path_of("/v1/nodes/{}/claims", node), body))

    def heartbeat(
        self,
        claim: str,
        *,
        ttl: float | None = None,
        inputs: Mapping[str, str] | None = None,
        as_of: str | None = None,
        timeout: float | None = None,
    ) -> Claim:
        """`as_of` is the `expires` that the claim had before the `inputs` were gathered."""
        path = path_of("/v1/claims/{}/heartbeat", claim)
        body = {"ttl": ttl, "inputs": inputs, "as_of": as_of}
        return cast(Claim, self._post(path, body, timeout))

    def end(
        self,
        claim: str,
        outcome: Outcome | None = None,
        detail: str | None = None,
        *,
        inputs: Mapping[str, str] | None = None,
        timeout: float | None = None,
    ) -> Claim:
        """Without an outcome, the service decides from what was recorded under the claim."""
        body = {"outcome": outcome, "detail": detail, "inputs": inputs}
        return cast(Claim, self._post(path_of("/v1/claims/{}/end", claim), body, timeout))

    def attempts(self, node: str | None = None, *, live: bool = False) -> Iterator[Claim]:
        return self._list("/v1/claims", node=node, live=live or None)

    def attempt(self, claim: str) -> Claim:
        return cast(Claim, self.call("GET", path_of("/v1/claims/{}", claim)))

    def add_past_attempt(self, run: str, **attempt: Any) -> Claim:
        """Stores an attempt that has ended, with its real dates. See docs/guides/adopt.md."""
        return cast(Claim, self._post(path_of("/v1/runs/{}/attempts", run), attempt))

    def record_provenance(
        self, claim: str, parts: Mapping[str, Any], *, timeout: float | None = None
    ) -> Object:
        """Adds parts, such as `trackers`, to the provenance of an attempt that has not ended."""
        return cast(Object, self._post(path_of("/v1/claims/{}/provenance", claim), parts, timeout))

    def provenance(self, claim: str) -> Object:
        return cast(Object, self.call("GET", path_of("/v1/claims/{}/provenance", claim)))

    # Nodes

    def create_node(
        self,
        kind: str,
        config: Config,
        *,
        parents: Mapping[str, str] | None = None,
        profile: str | None = None,
        fingerprints: Mapping[str, Any] | None = None,
        ignore: Sequence[str] | None = None,
    ) -> Node:
        body = {"kind": kind, "config": self.config(config, "/config"), "parents": parents}
        more = {"profile": profile, "fingerprints": fingerprints, "ignore": ignore}
        return cast(Node, self._post("/v1/nodes", body | more))

    def search(self, *where: str, **filters: Unpack[Filters]) -> Iterator[Node]:
        """As in `search("lr<1e-3", kind="model", tag=["a", "b"])`."""
        query = _search_query(where, filters)
        return self._list("/v1/nodes", **query) if query else iter(())

    def count(self, *where: str, **filters: Unpack[Filters]) -> int:
        """How many nodes `search` would give."""
        if not (query := _search_query(where, filters)):
            return 0
        return int(self.call("GET", path_of("/v1/nodes", count=True, limit=1, **query))["total"])

    def results(self, *where: str, **query: Unpack[ResultsQuery]) -> list[Object]:
        """A flat row for each run, as `pandas.DataFrame` takes them. None is no value."""
        if not (asked := _search_query(where, query)):
            return []
        pages = list(self._pages("/v1/results", **asked))
        roles = {column["name"]: column["role"] for page in pages for column in page["columns"]}

        def cell(row: Object, name: str) -> Any:
            value = row.get(name)  # JSON has "NaN" and "Infinity" only as text.
            is_number = roles[name] in ("metric", "spread") and isinstance(value, str)
            return float(row[name]) if is_number else value

        return [
            {name: cell(row, name) for name in roles} for page in pages for row in page["items"]
        ]

    def fields(self, *where: str, **filters: Unpack[Filters]) -> list[Object]:
        """The fields and metrics that some nodes have, and whether each `varies` among them."""
        if not (query := _search_query(where, filters)):
            return []
        return cast(list[Object], self.call("GET", path_of("/v1/fields", **query))["columns"])

    def curve(self, checkpoint: str) -> Iterator[Object]:
        """The positions and metrics on the way to a checkpoint, across the resumes behind it."""
        return self._list("/v1/checkpoints/{}/curve", checkpoint)

    def node(self, id: str) -> Node:
        return cast(Node, self.call("GET", path_of("/v1/nodes/{}", id)))

    def preimage(self, id: str) -> bytes:
        return self._send("GET", path_of("/v1/nodes/{}/preimage", id), None).body

    def ancestors(
        self, id: str, *, kind: str | None = None, depth: int | None = None
    ) -> Iterator[Node]:
        return self._list("/v1/nodes/{}/ancestors", id, kind=kind, depth=depth)

    def descendants(
        self, id: str, *, kind: str | None = None, depth: int | None = None
    ) -> Iterator[Node]:
        return self._list("/v1/nodes/{}/descendants", id, kind=kind, depth=depth)

    def equivalents(self, id: str) -> Iterator[Node]:
        return self._list("/v1/nodes/{}/equivalents", id)

    def add_fingerprints(self, id: str, fingerprints: Mapping[str, Any]) -> Node:
        return cast(Node, self.call("POST", path_of("/v1/nodes/{}/fingerprints", id), fingerprints))

    def fingerprint(self, scheme: str, request: Mapping[str, Any]) -> Object:
        return cast(Object, self.call("POST", path_of("/v1/fingerprints/{}", scheme), request))

    # Profiles

    def profiles(self) -> Iterator[Object]:
        return self._list("/v1/profiles")

    def profile(self, name: str) -> Object:
        return cast(Object, self.call("GET", path_of("/v1/profiles/{}", name)))

    def put_profile(self, name: str, document: Config) -> Object:
        return cast(
            Object, self.call("PUT", path_of("/v1/profiles/{}", name), self.config(document))
        )

    def preview_profile(self, name: str, draft: Config, *, of: str | None = None) -> Object:
        path = path_of("/v1/profiles/{}/preview", name, of=of)
        return cast(Object, self.call("POST", path, self.config(draft)))

    # Equivalences: docs/guides/changes.md

    def equate(self, old: str, new: str, reason: str, **terms: Unpack[Terms]) -> Equivalence:
        body = {"from": old, "to": new, "reason": reason, **terms}
        return cast(Equivalence, self._post("/v1/equivalences", body))

    def preview_equivalence(self, old: str, new: str, **terms: Unpack[Terms]) -> Object:
        body = {"from": old, "to": new, **terms}
        return cast(Object, self._post("/v1/equivalences/preview", body))

    def equivalences(self) -> Iterator[Equivalence]:
        return self._list("/v1/equivalences")

    def equivalence(self, id: str) -> Equivalence:
        return cast(Equivalence, self.call("GET", path_of("/v1/equivalences/{}", id)))

    def undo_equivalence(self, id: str) -> Equivalence:
        return cast(Equivalence, self.call("POST", path_of("/v1/equivalences/{}/undo", id)))

    def migrate_profile(
        self, name: str, to: str, reason: str | None = None, *, dry: bool = False
    ) -> Object:
        body = {"to": to, "reason": reason, "dry": dry}
        return cast(Object, self._post(path_of("/v1/profiles/{}/migrate", name), body))

    # Invalidation and clean-up

    def invalidate(self, node: str, reason: str, *, end_claims: bool = False) -> Invalidation:
        """Without `end_claims`, it is a Conflict if this would end another token's claim."""
        path = path_of("/v1/nodes/{}/invalidate", node)
        return cast(Invalidation, self._post(path, {"reason": reason, "end_claims": end_claims}))

    def preview_invalidation(self, node: str) -> Object:
        return self._report("/v1/nodes/{}/invalidate", node)

    def invalidations(self) -> Iterator[Invalidation]:
        return self._list("/v1/invalidations")

    def undo_invalidation(self, id: str) -> Invalidation:
        return cast(Invalidation, self.call("POST", path_of("/v1/invalidations/{}/undo", id)))

    def cleanup_plan(self, under: str | None = None) -> Object:
        return self._report("/v1/cleanup", under=under, limit=100_000)

    def confirm_deleted(self, ids: Iterable[str]) -> Object:
        return cast(Object, self._post("/v1/cleanup", {"deleted": list(ids)}))

    def move(self, source: AnyPath, target: AnyPath, *, copy: bool = False) -> Object:
        """Corrects the records in a directory that you have moved, or with `copy`, copied."""
        body = {"from": uri_of(source), "to": uri_of(target), "copy": copy}
        count = 0
        while True:
            reply = self._post("/v1/moves", body)
            count += reply["count"]
            if not reply["remaining"]:
                return {"count": count, "others": reply["others"]}

    # Sharing: docs/guides/team.md

    def create_token(self, name: str, role: str, *, expires_in: float | None = None) -> Object:
        body = {"name": name, "role": role, "expires_in": expires_in}
        return cast(Object, self._post("/v1/tokens", body))

    def tokens(self) -> Iterator[Object]:
        return self._list("/v1/tokens")

    def expire_token(self, name: str, expires_in: float) -> Object:
        path = path_of("/v1/tokens/{}", name)
        return cast(Object, self.call("PATCH", path, {"expires_in": expires_in}))

    def revoke_token(self, name: str) -> Object:
        return cast(Object, self.call("DELETE", path_of("/v1/tokens/{}", name)))

    def whoami(self) -> Object:
        return cast(Object, self.call("GET", "/v1/whoami"))

    def set_name(self, name: str, id: str, *, expect: str | None = None) -> Object:
        path = path_of("/v1/names/{}", name)
        return cast(Object, self.call("PUT", path, given({"id": id, "expect": expect})))

    def name(self, name: str) -> Object:
        return cast(Object, self.call("GET", path_of("/v1/names/{}", name)))

    def names(self, prefix: str | None = None) -> Iterator[Object]:
        return self._list("/v1/names", prefix=prefix)

    def remove_name(self, name: str) -> Object:
        return cast(Object, self.call("DELETE", path_of("/v1/names/{}", name)))

    def annotate(
        self,
        node: str,
        *,
        add_tags: list[str] | None = None,
        remove_tags: list[str] | None = None,
        note: str | None = None,
    ) -> Node:
        body = given({"add_tags": add_tags, "remove_tags": remove_tags, "note": note})
        return cast(Node, self.call("PATCH", path_of("/v1/nodes/{}", node), body))

    def events(self, *, wait: float | None = None, **query: str | int | None) -> Object:
        """One page of the history. Its `cursor` is where to go on from."""
        return cast(Object, self.call("GET", path_of("/v1/events", wait=wait, **query), wait=wait))

    # The whole registry

    def stats(
        self,
        *,
        interval: Literal["hour", "day", "week", "month"] | None = None,
        periods: int | None = None,
    ) -> Object:
        path = path_of("/v1/stats", interval=interval, periods=periods)
        return cast(Object, self.call("GET", path))

    def export(self, node: str | None = None) -> Iterator[bytes]:
        """The registry, or a node's lineage, in pieces that end to end are the file."""
        page = self._send("GET", path_of("/v1/export", node=node), None)
        yield page.body
        while page.next_cursor:
            page = self._send("GET", path_of("/v1/export", cursor=page.next_cursor), None)
            yield page.body

    def import_(self, export: bytes) -> Object:
        """Merges a whole export of up to 48 MiB. `expid import` takes one of any size."""
        return cast(Object, self._decode(self._send("POST", "/v1/import", export)))

    def redact(
        self,
        text: str | None = None,
        *,
        scan: bool = False,
        preview: bool = False,
        force: bool = False,
    ) -> Object:
        """Removes a text from all that is stored, or with `scan` what the secrets rules find."""
        body = {"text": text, "scan": scan, "preview": preview, "force": force}
        return cast(Object, self._post("/v1/redactions", body))

    def verify(self) -> Iterator[Object]:
        """The faults in what is stored, each an `id` and a `fault`."""
        return self._list("/v1/verify", limit=None)

    def openlineage(self, node: str) -> Iterator[Object]:
        return self._list("/v1/nodes/{}/openlineage", node)

    def send_journal(
        self, node: str, claim: str | None, entries: Sequence[object], seconds: float = 30
    ) -> Any:
        """Makes one try, as what is not sent stays in its journal: docs/guides/clusters.md."""
        path = path_of("/v1/nodes/{}/journal", node)
        return self.call_once("POST", path, {"claim": claim, "entries": entries}, seconds)

    def clock(self) -> Object:
        """The time by the database's clock."""
        return cast(Object, self.call("GET", "/v1/clock"))

    def health(self) -> Object:
        return cast(Object, self.call("GET", "/healthz"))

    def ready(self) -> Object:
        """Waits until the service and its database answer."""
        return cast(Object, self.call("GET", "/readyz"))
