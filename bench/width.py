"""Every other call, one at a time, on a small registry and on a large one."""

import itertools
import json
import resource
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from typing import Any
from urllib.parse import quote

from rig import (
    SOURCE,
    Caller,
    Service,
    Step,
    experiment,
    median_ms,
    print_table,
    serve,
    variables,
)

Figures = dict[str, float]


def seconds(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def fill(service: Service, first: int, count: int) -> float:
    """Gives the seconds that the search index then takes to catch up."""
    command = [f"{SOURCE}/bench/fill", service.url, str(count), "--first", str(first)]
    subprocess.run(command, env=variables(service), stdout=subprocess.DEVNULL, check=True)
    began = time.perf_counter()
    for _ in range(200):
        with suppress(RuntimeError):  # 503, until it has.
            service.call("GET", "/v1/nodes?where=training.seed=0")
            break
    return time.perf_counter() - began


def as_yaml(value: Any, indent: str = "") -> str:
    if not isinstance(value, dict):
        return f" {json.dumps(value)}"
    return "".join(f"\n{indent}{key}:{as_yaml(item, indent + '  ')}" for key, item in value.items())


def time_sizes(call: Caller, fresh: Iterator[int]) -> Figures:
    found = {}
    for label, fields in (("200 B", 4), ("1.5 kB", 50), ("1 MB", 30_000)):
        request = experiment("@N@", fields)
        for name, path, text, form in (
            ("IDs", "/v1/ids", json.dumps(request), "json"),
            ("IDs from YAML", "/v1/ids", as_yaml(request), "yaml"),
            ("Register", "/v1/experiments", json.dumps(request), "json"),
        ):

            def send(path: str = path, text: str = text, form: str = form) -> None:
                call("POST", path, text.replace("@N@", str(next(fresh))), form)

            found[f"{name}, {label}"] = median_ms(send, 5 if fields > 50 else 100)
    return found


def time_launchers(service: Service, call: Caller, fresh: Iterator[int]) -> Figures:
    request = experiment(next(fresh))
    ids = service.call("POST", "/v1/experiments", request)["ids"]
    resume = f"/v1/models/{ids['model']}/resume?epochs=20"
    steps = itertools.count(1)

    def record() -> None:
        step = next(steps)
        body = {"epoch": step / 100, "step": step, "uri": f"/{ids['run']}/{step}", "bytes": 1}
        call("POST", f"/v1/runs/{ids['run']}/checkpoints", json.dumps(body))

    record()
    found = {"Resume, 1 checkpoint": median_ms(lambda: call("GET", resume), 500)}
    found["Record a checkpoint"] = median_ms(record, 999)
    found["Resume, 1,000 checkpoints"] = median_ms(lambda: call("GET", resume), 100)

    def claim() -> Any:
        body = {**experiment(next(fresh)), "claim": {"holder": "bench"}}
        return json.loads(call("POST", "/v1/experiments", json.dumps(body)))["next"]["claim"]["id"]

    found["Register and claim"] = median_ms(claim, 100)
    heartbeat = f"/v1/claims/{claim()}/heartbeat"
    found["Heartbeat"] = median_ms(lambda: call("POST", heartbeat), 200)
    sweep = {"base": request, "overrides": [{"model": {"n": n, "m": "@N@"}} for n in range(1000)]}
    text = json.dumps(sweep)
    found["A sweep of 1,000"] = median_ms(
        lambda: call("POST", "/v1/sweeps", text.replace("@N@", str(next(fresh)))), 5
    )
    return found


def neighbour_of(service: Service) -> tuple[str, dict[str, Any]]:
    """A stored model's ID, and a request that differs from it in one field."""
    model = service.call("GET", "/v1/nodes?kind=model&where=training.seed=1234")["items"][0]
    above = service.call("GET", f"/v1/nodes/{model['id']}/ancestors")["items"]
    corpus = {key: value for node in above for key, value in node["config"].items()}
    model["config"]["training"]["dropout"] = 0.999
    neighbour = {"corpus": corpus, "model": model["config"]}
    if service.call("POST", "/v1/explain", neighbour)["nearest"][0]["id"] != model["id"]:
        raise RuntimeError("explain missed the neighbour")
    return model["id"], neighbour


def time_readers(service: Service, call: Caller) -> Figures:
    model, neighbour = neighbour_of(service)
    models = "/v1/nodes?kind=model&where="
    root = service.call("GET", f"/v1/nodes/{model}/ancestors")["items"][0]["id"]
    calls = {
        "Show a node": ("GET", f"/v1/nodes/{model}"),
        "Ancestors": ("GET", f"/v1/nodes/{model}/ancestors"),
        "A page of a corpus's descendants": ("GET", f"/v1/nodes/{root}/descendants?cursor=1000"),
        "Explain, with nearest": ("POST", "/v1/explain", json.dumps(neighbour)),
        "Diff": ("POST", "/v1/diff", json.dumps({"from": model, "to": neighbour})),
        "Search, a rare value": ("GET", f"{models}training.seed=1234"),
        "Search, a common value": ("GET", f"{models}training.optimizer=lion"),
        "Search, a range in one corpus": (
            "GET",
            f"{models}{quote('training.lr<2e-6')}&under={root}",
        ),
        "A page of history": ("GET", "/v1/events?order=newest"),
        "Totals": ("GET", "/v1/stats"),
    }
    found = {name: median_ms(partial(call, *words), 15) for name, words in calls.items()}
    found["The clean-up plan"] = median_ms(lambda: call("GET", "/v1/cleanup"), 3)
    body = json.dumps({"reason": "bench"})
    began = time.perf_counter()
    made = json.loads(call("POST", f"/v1/nodes/{root}/invalidate", body))
    found["Invalidate a corpus, a tenth of the models"] = (time.perf_counter() - began) * 1000
    call("POST", f"/v1/invalidations/{made['id']}/undo")
    return found


@contextmanager
def crowd(service: Service) -> Iterator[None]:
    """2,500 idle connections, 2,500 that wait for a claim, and costly searches without a pause."""
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    held = {**experiment("held"), "claim": {"holder": "bench", "ttl": 600}}
    model = service.call("POST", "/v1/experiments", held)["ids"]["model"]
    waiting = f"GET /v1/models/{model}/resume?epochs=10&wait=60 HTTP/1.1\r\nHost: bench\r\n"
    waiting += f"Authorization: Bearer {service.token}\r\n\r\n"
    done = threading.Event()

    def search() -> None:
        while not done.is_set():
            service.call("GET", f"/v1/nodes?count=true&where={quote('training.lr>0')}")

    with ExitStack() as stack:
        for index in range(5000):
            peer = stack.enter_context(socket.create_connection(("127.0.0.1", service.port)))
            if index % 2:
                peer.sendall(waiting.encode())
        searcher = threading.Thread(target=search)
        searcher.start()
        try:
            time.sleep(1)
            yield
        finally:
            done.set()
            searcher.join()


def time_crowded(service: Service) -> Figures:
    register = Step("POST", "/v1/experiments", experiment("@N@"), '"start"')
    with crowd(service):
        figures = service.load(register, 3, 1)
    return {
        "Register, beside 5,000 connections and a costly search": figures.median_ms,
        "The same, 99th percentile": figures.p99_ms,
    }


def run(large: int) -> None:
    columns: list[Figures] = []
    fresh = itertools.count(10**9)
    with serve() as service:
        for first, count in ((0, 10_000), (10_000, large - 10_000)):
            found = {
                "The search index catches up after the fill": fill(service, first, count) * 1000
            }
            service.settle()
            size = int(service.sql("SELECT pg_database_size(current_database())"))
            found |= time_readers(service, Caller(service))
            service.settle()
            if first and (SOURCE / "node_modules").exists():
                subprocess.run(["node", SOURCE / "bench/dashboard.js"], env=variables(service))
            found |= time_launchers(service, Caller(service), fresh)
            found |= time_sizes(Caller(service), fresh)
            found |= time_crowded(service)
            print(found, file=sys.stderr)
            columns.append(found)

    rows = [[name, *(f"{float(f'{c[name]:.3g}'):,g}" for c in columns)] for name in columns[0]]
    print_table(["Milliseconds", "10,000 models", f"{large:,} models"], rows)
    print(f"Stored for each model, with its run and every index: {size / large:,.0f} bytes\n")
