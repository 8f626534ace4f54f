"""The HTTP API, a method for each call. docs/api.md describes the arguments and the replies."""

import json
import os
import tomllib
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, Required, Self, TypedDict, Unpack, cast
from urllib.parse import quote, urlencode

from .configs import plain
from .content import AnyPath
from .errors import ConfigError, Error, Refused
from .replies import (
    Checkpoint,
    Claim,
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
from .transport import Transport

Config = object
"""A mapping, dataclass, argparse namespace or OmegaConf object, or a JSON, YAML or TOML file."""

_JSON = "application/json"
_YAML = "application/yaml"


class Lineage(TypedDict, total=False):
    """An experiment but for its model. `corpus` is a config, or as text just the content ID."""

    corpus: Required[Config]
    profile: str | None
    parents: Mapping[str, str] | None


class Facts(TypedDict, total=False):
    """What may be said of any stored result."""

    digest: str | None
    bytes: int | None
    metrics: Mapping[str, Any] | None


class CheckpointFacts(Facts, total=False):
    epoch: float | None
    step: int | None
    resumable: bool
    final: bool
    layout: str | None
    fingerprints: Mapping[str, Any] | None


class Corrections(TypedDict, total=False):
    uri: str
    missing: bool
    pinned: bool
    bytes: int
    metrics: Mapping[str, Any]
    claim: str | None


class CheckpointCorrections(Corrections, total=False):
    resumable: bool
    layout: str


def uri_of(where: AnyPath) -> str:
    """A URL as it is, and a path made absolute."""
    text = os.fspath(where)
    return text if "://" in text else os.path.abspath(text)


def _given(members: Mapping[str, Any]) -> Object:
    return {name: value for name, value in members.items() if value is not None}


def _path(pattern: str, name: str = "", **query: object) -> str:
    if "{}" in pattern and not (isinstance(name, str) and name.strip(".")):
        raise ConfigError(f"{pattern} needs an ID or a name, not {name!r}")
    texts = {k: v if isinstance(v, str) else json.dumps(v) for k, v in _given(query).items()}
    path = pattern.replace("{}", quote(name, safe=""))
    return f"{path}?{urlencode(texts, quote_via=quote)}" if texts else path


def _claim(holder: str | None, ttl: float | None) -> Object | None:
    return None if holder is None else _given({"holder": holder, "ttl": ttl})


class Client:
    """A connection to the service, which threads and forked processes may share.

    The arguments default to EXPID_URL, EXPID_TOKEN, EXPID_CA_FILE and EXPID_TIMEOUT. A call that
    finds the service away or busy is tried again for `timeout` seconds: by default 10, or 600 once
    the service has answered.
    """

    def __init__(
        self,
        url: str | None = None,
        token: str | None = None,
        *,
        ca_file: str | None = None,
        timeout: float | None = None,
    ) -> None:
        self._transport = Transport(url, token, ca_file, timeout)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._transport.close()

    def _send(
        self, method: str, path: str, body: bytes | None, media_type: str = _JSON, **timing: Any
    ) -> bytes:
        headers = {"Content-Type": media_type} if body is not None else {}
        if path.startswith("/v1/"):
            headers["Authorization"] = self._transport.authorization()
        return self._transport.send(method, path, body, headers, **_given(timing))

    def _decode(self, reply: bytes) -> Any:
        try:
            return json.loads(reply)
        except ValueError:
            raise Error(f"{self._transport.url} did not answer in JSON; is it expid?") from None

    def call(
        self,
        method: str,
        path: str,
        body: object = None,
        *,
        wait: float | None = None,
        timeout: float | None = None,
    ) -> Any:
        """Any call. `wait` is how long the service was asked to hold back its answer."""
        text = None if body is None else json.dumps(plain(body), separators=(",", ":")).encode()
        return self._decode(self._send(method, path, text, wait=wait, timeout=timeout))

    def _post(self, path: str, members: Mapping[str, Any], timeout: float | None = None) -> Any:
        return self.call("POST", path, _given(members), wait=members.get("wait"), timeout=timeout)

    def _pages(self, pattern: str, name: str = "", **query: object) -> Iterator[Object]:
        cursor = None
        while True:
            page = self.call("GET", _path(pattern, name, limit=1000, cursor=cursor, **query))
            yield page
            if (cursor := page["next"]) is None:
                return

    def _list(self, pattern: str, name: str = "", **query: object) -> Iterator[Any]:
        for page in self._pages(pattern, name, **query):
            yield from page["items"]

    def _report(self, pattern: str, name: str = "", **query: object) -> Object:
        """A list with totals beside it, as one page."""
        first, *rest = self._pages(pattern, name, **query)
        first["items"] += (item for page in rest for item in page["items"])
        del first["next"]
        return first

    # Configs

    def load(self, path: AnyPath) -> Any:
        """A file's content. The service reads JSON and YAML, so they mean what they do to it."""
        file = Path(path)
        try:
            text = file.read_bytes()
            if file.suffix.lower() == ".toml":
                return plain(tomllib.loads(text.decode("utf-8-sig")))
            media_type = _YAML if file.suffix.lower() in (".yaml", ".yml") else _JSON
            return self._decode(self._send("POST", "/v1/parse", text, media_type))
        except OSError as error:
            raise ConfigError(f"cannot read {file}: {error.strerror}") from None
        except (tomllib.TOMLDecodeError, UnicodeDecodeError, Refused) as error:
            if isinstance(error, Refused) and error.status not in (400, 413, 415):
                raise
            raise ConfigError(f"{file}: {error}") from None

    def config(self, config: Config, place: str = "") -> Object:
        """Any kind of config as a dict. `place` begins an error's message."""
        is_file = isinstance(config, (str, os.PathLike))
        value = self.load(cast(AnyPath, config)) if is_file else plain(config, place)
        if not isinstance(value, dict):
            raise ConfigError(f"{config if is_file else place}: a config must be a mapping")
        return value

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
        configs = _given({"corpus": corpus, "model": model})
        return _given(lineage) | {k: self.config(v, f"/{k}") for k, v in configs.items()}

    # Experiments

    def ids(self, model: Config = None, **lineage: Unpack[Lineage]) -> Identity:
        return cast(Identity, self._post("/v1/ids", self.experiment(model, **lineage)))

    def register(
        self,
        model: Config = None,
        *,
        holder: str | None = None,
        ttl: float | None = None,
        wait: float | None = None,
        layout: str | None = None,
        **lineage: Unpack[Lineage],
    ) -> Registration:
        """With a `holder`, it claims the run too."""
        terms = {"claim": _claim(holder, ttl), "wait": wait, "layout": layout}
        request = self.experiment(model, **lineage) | terms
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
            Next, self.call("GET", _path("/v1/models/{}/resume", model, **query), wait=wait)
        )

    def explain(self, model: Config = None, **lineage: Unpack[Lineage]) -> Object:
        return cast(Object, self._post("/v1/explain", self.experiment(model, **lineage)))

    def diff(self, first: str | Object, second: str | Object) -> Object:
        """Each side is an ID, a prefix of one, or what `experiment` gives."""
        return cast(Object, self._post("/v1/diff", {"from": first, "to": second}))

    def sweep(
        self,
        model: Config,
        overrides: Iterable[Mapping[str, Any]],
        *,
        dry: bool = False,
        **lineage: Unpack[Lineage],
    ) -> Plan:
        """Each override is merged into the request, as in `{"model": {"lr": 0.01}}`."""
        request = {"base": self.experiment(model, **lineage), "overrides": list(overrides)}
        return cast(Plan, self._post("/v1/sweeps", request | {"dry": dry}))

    def plan(self, experiments: Iterable[Object], *, dry: bool = False) -> Plan:
        """A sweep of whole requests."""
        return cast(Plan, self._post("/v1/sweeps", {"requests": list(experiments), "dry": dry}))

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
        return cast(Checkpoint, self._post(_path("/v1/runs/{}/checkpoints", run), body))

    def checkpoints(
        self, *, run: str | None = None, model: str | None = None
    ) -> Iterator[Checkpoint]:
        if (run is None) == (model is None):
            raise TypeError("give either run or model")
        path = "/v1/runs/{}/checkpoints" if model is None else "/v1/models/{}/checkpoints"
        return self._list(path, run or model or "")

    def checkpoint(self, id: str) -> Checkpoint:
        return cast(Checkpoint, self.call("GET", _path("/v1/checkpoints/{}", id)))

    def correct_checkpoint(self, id: str, **changes: Unpack[CheckpointCorrections]) -> Checkpoint:
        path = _path("/v1/checkpoints/{}", id)
        return cast(Checkpoint, self.call("PATCH", path, _given(changes)))

    def report_missing(
        self,
        checkpoint: str,
        *,
        run: str | None = None,
        holder: str | None = None,
        ttl: float | None = None,
        layout: str | None = None,
    ) -> Next:
        body = {"run": run, "claim": _claim(holder, ttl), "layout": layout}
        return cast(Next, self._post(_path("/v1/checkpoints/{}/missing", checkpoint), body))

    def record_output(
        self, node: str, uri: AnyPath, *, claim: str | None = None, **facts: Unpack[Facts]
    ) -> Output:
        body = {"uri": uri_of(uri), "claim": claim, **facts}
        return cast(Output, self._post(_path("/v1/nodes/{}/outputs", node), body))

    def outputs(self, node: str) -> Iterator[Output]:
        return self._list("/v1/nodes/{}/outputs", node)

    def output(self, id: str) -> Output:
        return cast(Output, self.call("GET", _path("/v1/outputs/{}", id)))

    def correct_output(self, id: str, **changes: Unpack[Corrections]) -> Output:
        return cast(Output, self.call("PATCH", _path("/v1/outputs/{}", id), _given(changes)))

    # Claims

    def claim(
        self,
        node: str,
        holder: str,
        *,
        ttl: float | None = None,
        wait: float | None = None,
        layout: str | None = None,
    ) -> Next:
        body = {"holder": holder, "ttl": ttl, "wait": wait, "layout": layout}
        return cast(Next, self._post(_path("/v1/nodes/{}/claims", node), body))

    def heartbeat(
        self, claim: str, *, ttl: float | None = None, timeout: float | None = None
    ) -> Claim:
        path = _path("/v1/claims/{}/heartbeat", claim)
        return cast(Claim, self._post(path, {"ttl": ttl}, timeout))

    def end(
        self,
        claim: str,
        outcome: Outcome,
        detail: str | None = None,
        *,
        timeout: float | None = None,
    ) -> Claim:
        body = {"outcome": outcome, "detail": detail}
        return cast(Claim, self._post(_path("/v1/claims/{}/end", claim), body, timeout))

    def attempts(self, node: str | None = None, *, live: bool = False) -> Iterator[Claim]:
        return self._list("/v1/claims", node=node, live=live or None)

    def attempt(self, claim: str) -> Claim:
        return cast(Claim, self.call("GET", _path("/v1/claims/{}", claim)))

    # Nodes

    def create_node(
        self,
        kind: str,
        config: Config,
        *,
        parents: Mapping[str, str] | None = None,
        profile: str | None = None,
        fingerprints: Mapping[str, Any] | None = None,
    ) -> Node:
        body = {"kind": kind, "config": self.config(config, "/config"), "parents": parents}
        more = {"profile": profile, "fingerprints": fingerprints}
        return cast(Node, self._post("/v1/nodes", body | more))

    def nodes(
        self, kind: str | None = None, *, facet: str | None = None, fingerprint: str | None = None
    ) -> Iterator[Node]:
        return self._list("/v1/nodes", kind=kind, facet=facet, fingerprint=fingerprint)

    def node(self, id: str) -> Node:
        return cast(Node, self.call("GET", _path("/v1/nodes/{}", id)))

    def preimage(self, id: str) -> bytes:
        return self._send("GET", _path("/v1/nodes/{}/preimage", id), None)

    def ancestors(
        self, id: str, *, kind: str | None = None, depth: int | None = None
    ) -> Iterator[Node]:
        return self._list("/v1/nodes/{}/ancestors", id, kind=kind, depth=depth)

    def descendants(
        self, id: str, *, kind: str | None = None, depth: int | None = None
    ) -> Iterator[Node]:
        return self._list("/v1/nodes/{}/descendants", id, kind=kind, depth=depth)

    def add_fingerprints(self, id: str, fingerprints: Mapping[str, Any]) -> Node:
        return cast(Node, self.call("POST", _path("/v1/nodes/{}/fingerprints", id), fingerprints))

    def fingerprint(self, scheme: str, request: Mapping[str, Any]) -> Object:
        return cast(Object, self.call("POST", _path("/v1/fingerprints/{}", scheme), request))

    # Profiles

    def profiles(self) -> Iterator[Object]:
        return self._list("/v1/profiles")

    def profile(self, name: str) -> Object:
        return cast(Object, self.call("GET", _path("/v1/profiles/{}", name)))

    def put_profile(self, name: str, document: Config) -> Object:
        return cast(Object, self.call("PUT", _path("/v1/profiles/{}", name), self.config(document)))

    def preview_profile(self, name: str, draft: Config, *, of: str | None = None) -> Object:
        path = _path("/v1/profiles/{}/preview", name, of=of)
        return cast(Object, self.call("POST", path, self.config(draft)))

    # Invalidation and clean-up

    def invalidate(self, node: str, reason: str) -> Invalidation:
        path = _path("/v1/nodes/{}/invalidate", node)
        return cast(Invalidation, self._post(path, {"reason": reason}))

    def preview_invalidation(self, node: str) -> Object:
        return self._report("/v1/nodes/{}/invalidate", node)

    def invalidations(self) -> Iterator[Invalidation]:
        return self._list("/v1/invalidations")

    def undo_invalidation(self, id: str) -> Invalidation:
        return cast(Invalidation, self.call("POST", _path("/v1/invalidations/{}/undo", id)))

    def cleanup_plan(self, under: str | None = None) -> Object:
        return self._report("/v1/cleanup", under=under)

    def confirm_deleted(self, ids: Iterable[str]) -> Object:
        return cast(Object, self._post("/v1/cleanup", {"deleted": list(ids)}))

    # Health

    def health(self) -> Object:
        return cast(Object, self.call("GET", "/healthz"))

    def ready(self) -> Object:
        """Waits until the service and its database answer."""
        return cast(Object, self.call("GET", "/readyz"))
