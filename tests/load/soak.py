"""Launchers at work for a long time, during which the server's memory must stay flat."""

import argparse
import itertools
import statistics
import time
from concurrent.futures import ThreadPoolExecutor

from support.suite import program_in, supervise

from .service import serve

LAUNCHERS = 6
PAUSE = 0.1  # seconds between one launcher's jobs

# Between the second quarter of the time, when buffers have warmed up, and the last.
# Without any leak, a quarter's median moves by 2 MiB with what the allocator has yet to trim.
MOST_GROWTH = 4  # MiB
MOST_RESIDENT = 64


def job(service, number):
    """A run from claim to clean-up, with some refusals. Gives the number of calls."""
    request = {"corpus": {"content_id": f"c{number // 50}"}, "model": {"epochs": 2, "n": number}}
    made = service.call("POST", "/v1/experiments", {**request, "claim": {"holder": "a"}})
    model, run, claim = made["ids"]["model"], made["ids"]["run"], made["next"]["claim"]["id"]
    saved = {"claim": claim, "metrics": {"loss": number}}
    calls = [
        (200, "POST", "/v1/ids", request),
        (400, "POST", "/v1/ids", b'{"model": {"a": [1, 2'),
        (200, "POST", "/v1/parse", b"a: &a {b: 1}\nc: {<<: *a}", "application/yaml"),
        (401, "GET", "/v1/nodes", None, "application/json", "wrong"),
        (200, "GET", f"/v1/models/{model}/resume?epochs=2&wait=0.01"),
        (200, "POST", f"/v1/claims/{claim}/heartbeat"),
        *(
            (
                201,
                "POST",
                f"/v1/runs/{run}/checkpoints",
                {**saved, "epoch": n, "uri": f"/{run}/{n}"},
            )
            for n in (1, 2)
        ),
        (200, "POST", f"/v1/claims/{claim}/end", {"outcome": "finished"}),
        (409, "POST", f"/v1/claims/{claim}/heartbeat"),
        (200, "GET", f"/v1/nodes/{run[:12]}/ancestors"),
        (201, "PUT", f"/v1/names/n{number}", {"id": model}),
    ]
    rarer = [
        (200, "POST", "/v1/explain", request),
        (200, "POST", "/v1/diff", {"from": run, "to": {**request, "model": {}}}),
        (200, "POST", "/v1/sweeps", {"base": request, "overrides": [{}] * 50, "dry": True}),
        (200, "POST", "/v1/ids", {**request, "model": {"weights": [0.5] * 30000}}),
        (200, "GET", f"/v1/nodes?kind=model&where=n={number}"),
        (200, "GET", f"/v1/cleanup?under={model}"),
        (200, "GET", "/v1/events?order=newest"),
        (200, "GET", "/metrics"),
        (201, "POST", f"/v1/nodes/{model}/invalidate", {"reason": "a bug"}),
    ]
    calls.append(rarer[number % len(rarer)])
    if number % 200 == 0:  # Each of these makes the server replace its copy of tokens or profiles.
        calls.append((201, "POST", "/v1/tokens", {"name": f"t{number}", "role": "reader"}))
        calls.append((200, "DELETE", f"/v1/tokens/t{number}"))
        profile = {"extends": "default", "description": str(number)}
        calls.append((200, "PUT", "/v1/profiles/soak", profile))
    for status, *call in calls:
        answer = service.ask(*call)
        assert answer.status == status, (call[:2], answer)
    if number % 20 == 0:
        service.connect(b"POST /v1/ids HTTP/1.1\r\nContent-Length: 9\r\n\r\n{").close()
    return len(calls) + 2


def launch(service, numbers, deadline):
    calls = 0
    while time.monotonic() < deadline:
        calls += job(service, next(numbers))
        time.sleep(PAUSE)
    return calls


def main(program, options):
    # With an arena for each thread, glibc takes minutes to warm up, which would hide a leak.
    with (
        serve(program, "soak", MALLOC_ARENA_MAX=1) as service,
        ThreadPoolExecutor(LAUNCHERS) as pool,
    ):
        service.call("PUT", "/v1/profiles/soak", {"extends": "default"})
        numbers, deadline = itertools.count(), time.monotonic() + options.seconds
        launchers = [pool.submit(launch, service, numbers, deadline) for _ in range(LAUNCHERS)]
        samples = []
        while not any(launcher.done() for launcher in launchers):
            samples.append((service.megabytes("RssAnon"), service.descriptors()))
            time.sleep(0.25)
        calls = sum(launcher.result() for launcher in launchers)
        peak = service.megabytes("VmHWM")

    size = len(samples) // 4
    quarters = [samples[n * size : (n + 1) * size] for n in range(4)]
    memory = [round(statistics.median(m for m, _ in quarter), 1) for quarter in quarters]
    files = [min(count for _, count in quarter) for quarter in quarters]
    print(f"{calls} calls, and at most {peak:.0f} MiB resident")
    print(f"by quarter: {memory} MiB allocated, {files} open files")
    assert files[3] <= files[1] + 2 * LAUNCHERS
    assert options.any_memory or (memory[3] - memory[1] < MOST_GROWTH and peak < MOST_RESIDENT)


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("seconds", type=int, nargs="?", default=60)
parser.add_argument("--any-memory", action="store_true", help="for a build with a sanitizer")
arguments, path = parser.parse_args(), program_in("EXPID_RELEASE_PROGRAM")
supervise(lambda: main(path, arguments), seconds=arguments.seconds + 120)
