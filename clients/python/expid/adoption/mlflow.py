"""The runs of an MLflow tracking server, read through its REST API.

The credentials go into one header and nowhere else. They are taken out of the URI before it is
stored or shown, and a redirect, which could lead them to another host, is not followed.
"""

import base64
import http.client
import json
import os
import ssl
import urllib.error
import urllib.request
from collections.abc import Iterator
from typing import Any
from urllib.parse import unquote, urlsplit

from ..errors import ConfigError, Error, NotFound, Refused, Unavailable
from ..replies import Object
from ..source.provenance import mlflow_tracker
from .parameters import config_of
from .progress import Progress
from .runs import NOT_A_RESULT, Adoption, PastRun, Saved

_PAGE = 1000
_SECONDS = 120
_MOST_METRICS = 1000
_MOST_LINKS = 16


class _NoRedirects(urllib.request.HTTPRedirectHandler):
    def redirect_request(self, *arguments: Any, **options: Any) -> None:
        return None


def _without_credentials(uri: str) -> str:
    if "://" not in uri:
        return uri
    parts = urlsplit(uri)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"


class Server:
    def __init__(self, uri: str) -> None:
        try:
            parts = urlsplit(uri)
            is_web = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            is_web = False
        if not is_web or "@" in parts.path:
            raise ConfigError(
                "--mlflow must be like http://HOST:5000. For a directory or a database, run "
                "'mlflow server --backend-store-uri ...' and give its address"
            )
        self.url = _without_credentials(uri).rstrip("/")
        self._headers = {"Content-Type": "application/json"}
        user = unquote(parts.username or "") or os.environ.get("MLFLOW_TRACKING_USERNAME")
        password = unquote(parts.password or "") or os.environ.get("MLFLOW_TRACKING_PASSWORD", "")
        if user:
            pair = base64.b64encode(os.fsencode(f"{user}:{password}")).decode()
            self._headers["Authorization"] = f"Basic {pair}"
        elif token := os.environ.get("MLFLOW_TRACKING_TOKEN", "").strip():
            if not (token.isascii() and token.isprintable()):
                raise ConfigError("MLFLOW_TRACKING_TOKEN holds characters that no token has")
            self._headers["Authorization"] = f"Bearer {token}"
        trusted = os.environ.get("MLFLOW_TRACKING_SERVER_CERT_PATH")
        https = urllib.request.HTTPSHandler(context=ssl.create_default_context(cafile=trusted))
        self._opener = urllib.request.build_opener(_NoRedirects, https)

    def _refusal(self, error: urllib.error.HTTPError) -> Refused:
        detail = f"{self.url} answered with status {error.code}"
        if error.code in (401, 403):
            detail += "; set MLFLOW_TRACKING_USERNAME and MLFLOW_TRACKING_PASSWORD, or "
            detail += "MLFLOW_TRACKING_TOKEN"
        elif error.code < 400:
            detail += "; redirects are not followed, so correct the URI"
        elif error.code == 400:
            detail += f": {' '.join(error.read(500).decode(errors='replace').split())}"
        return Refused(detail, error.code)

    def search(self, what: str, **terms: object) -> Iterator[Object]:
        """All the `experiments` or `runs`, page by page."""
        terms["max_results"] = _PAGE
        while True:
            path, body = f"{self.url}/api/2.0/mlflow/{what}/search", json.dumps(terms).encode()
            request = urllib.request.Request(path, body, self._headers)
            try:
                with self._opener.open(request, timeout=_SECONDS) as response:
                    page = json.load(response)
            except urllib.error.HTTPError as error:
                raise self._refusal(error) from None
            except (OSError, http.client.HTTPException) as error:
                cause = getattr(error, "reason", error)
                raise Unavailable(f"no answer from {self.url}: {cause}") from None
            except ValueError:
                page = None
            if not isinstance(page, dict):
                raise Error(f"{self.url} did not answer in JSON; is it MLflow?")
            yield from page.get(what, [])
            if page.get("next_page_token") in (None, "", terms.get("page_token")):
                return
            terms["page_token"] = page["next_page_token"]


def _by_key(run: Object, what: str) -> Object:
    return {it["key"]: it.get("value", "") for it in run.get("data", {}).get(what, [])}


def _metrics(run: Object) -> dict[str, float]:
    """The latest value of each, but for those of the machine's load."""
    logged = sorted(_by_key(run, "metrics").items())
    own = [(name, float(value or 0)) for name, value in logged if not name.startswith("system/")]
    return dict(own[:_MOST_METRICS])


def _artifacts(server: Server, uri: str) -> str:
    """A location that the server itself serves is given with its address, as MLflow accepts it."""
    scheme, _, path = uri.partition(":")
    if scheme == "mlflow-artifacts" and not path.startswith("//"):
        return f"{scheme}://{urlsplit(server.url).netloc}{path}"
    return _without_credentials(uri)


def _links(server: Server, run: Object) -> list[dict[str, str]]:
    experiment = run["info"]["experiment_id"]
    links = [mlflow_tracker(server.url, experiment, run["info"]["run_id"])]
    for model in run.get("outputs", {}).get("model_outputs", []):
        url = f"{server.url}/#/experiments/{experiment}/models/{model['model_id']}"
        links.append({"name": "mlflow model", "id": model["model_id"], "url": url})
    return links[:_MOST_LINKS]


def _past_run(adoption: Adoption, server: Server, run: Object, experiment: str) -> PastRun:
    info, tags, parameters = run["info"], _by_key(run, "tags"), _by_key(run, "params")
    if info["status"] in ("RUNNING", "SCHEDULED"):
        raise ConfigError("it has not ended")
    if not parameters:
        raise ConfigError("it has no parameters")
    datasets = (it["dataset"] for it in run.get("inputs", {}).get("dataset_inputs", []))
    data = ", ".join(sorted({f"{it['name']}@{it['digest']}" for it in datasets}))
    script = os.path.basename(tags.get("mlflow.source.name", "")) or "a script"
    commit = tags.get("mlflow.source.git.commit")
    program = f"{script} at {commit}" if commit else f"{script} in {experiment}"
    config = adoption.with_code(config_of(parameters), f"MLflow: {program}")

    started = int(info.get("start_time", 0)) / 1000
    ended = max(started, int(info.get("end_time", 0)) / 1000)
    has_failed = info["status"] != "FINISHED"
    record: Object = {"uri": _artifacts(server, info["artifact_uri"]), "metrics": _metrics(run)}
    record |= NOT_A_RESULT if has_failed else {"final": True, "resumable": False}
    return PastRun(
        source=f"mlflow:{info['run_id']}",
        profile="default",
        # A run's state is that of what happened last, which must be its failure if it had one.
        saved=[Saved(config, record, ended - 0.001 if has_failed else ended)],
        started=started,
        ended=ended,
        has_failed=has_failed,
        holder=tags.get("mlflow.user") or info.get("user_id") or "unknown",
        detail=f"adopted from MLflow: {info.get('run_name') or info['run_id']}, by {program}",
        data=data,
        trackers=_links(server, run),
    )


def _experiments(server: Server, wanted: list[str]) -> dict[str, str]:
    """Their names, by ID."""
    names = {it["experiment_id"]: it["name"] for it in server.search("experiments")}
    if absent := [name for name in wanted if name not in names.values()]:
        raise NotFound(f"{server.url} has no experiment {absent[0]!r}", 404)
    return {id: name for id, name in names.items() if name in wanted or not wanted}


def read(adoption: Adoption) -> list[PastRun]:
    server = Server(adoption.options["mlflow"])
    terms = {"filter": adoption.options.get("filter", ""), "order_by": ["start_time ASC"]}
    runs: dict[str, PastRun] = {}
    try:
        with Progress("reading runs") as progress:
            for id, name in _experiments(server, adoption.options["experiments"]).items():
                for run in server.search("runs", experiment_ids=[id], **terms):
                    try:
                        runs[run["info"]["run_id"]] = _past_run(adoption, server, run, name)
                    except ConfigError as error:
                        adoption.leave_out(f"mlflow:{run['info']['run_id']}", error)
                    progress.advance()
    except Error:
        raise
    except (LookupError, TypeError, AttributeError, ValueError) as error:
        raise Error(f"{server.url} did not answer as MLflow does: {error!r}") from None

    datasets = sorted({run.data for run in runs.values()} - {""})
    if len(datasets) > 1 and "corpus" in adoption.request:
        raise ConfigError(
            f"the runs have logged different datasets ({datasets[0]}; {datasets[1]}), so one "
            "content ID cannot stand for all; choose some with --experiment or --filter"
        )
    return list(runs.values())
