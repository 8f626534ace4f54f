"""What equivalences cost: look-ups with 100 in force, and declaring one over a large corpus."""

import itertools
import threading
import time
from typing import Any

from rig import Service, Step, experiment, print_table, serve

REFACTORS = 100
MODELS = 200


def request(corpus: str, code: int, seed: object) -> dict[str, Any]:
    body = experiment(seed, corpus=corpus)
    body["model"]["code"] = {"train.py": f"version {code}"}
    return body


def sweep(service: Service, corpus: str, code: int, seeds: range) -> list[dict[str, str]]:
    ids: list[dict[str, str]] = []
    for start in range(0, len(seeds), 1000):
        overrides = [{"model": {"training": {"seed": s}}} for s in seeds[start : start + 1000]]
        body = {"base": request(corpus, code, 0), "overrides": overrides}
        ids += (item["ids"] for item in service.call("POST", "/v1/sweeps", body)["items"])
    return ids


def equate(service: Service, corpus: str, old: int, new: int) -> str:
    sides = [sweep(service, corpus, code, range(1))[0]["model"] for code in (old, new)]
    body = {"from": sides[0], "to": sides[1], "reason": "a refactor"}
    return str(service.call("POST", "/v1/equivalences", body)["id"])


def measure(service: Service, corpus: str, code: int, seconds: int) -> list[str]:
    models = [ids["model"] for ids in sweep(service, corpus, code, range(MODELS))]
    resume = Step("GET", "/v1/models/@ID@/resume?epochs=10", expect='"done"')
    again = Step("POST", "/v1/experiments", request(corpus, code, 1), '"done"')
    rates = [service.load(step, seconds, ids=models).rate for step in (resume, again)]
    return [f"{rate:,.0f}" for rate in rates]


def compare_look_ups(service: Service, seconds: int) -> None:
    for corpus in ("plain", "refactored"):
        service.record([ids["run"] for ids in sweep(service, corpus, 0, range(MODELS))])
    rows = [["No equivalences", *measure(service, "plain", 0, seconds)]]
    for code in range(REFACTORS):
        equate(service, "refactored", code, code + 1)
    for title, corpus, code in (
        (f"{REFACTORS} in force, about another corpus", "plain", 0),
        (f"{REFACTORS} in force, and a model's own result", "refactored", 0),
        ("A hit that rests on one", "refactored", 1),
        (f"A hit that rests on all {REFACTORS}", "refactored", REFACTORS),
    ):
        rows.append([title, *measure(service, corpus, code, seconds)])
    print_table(["", "Resumes a second", "Registrations a second"], rows)


def time_bystander(service: Service, stop: threading.Event, waits: list[float]) -> None:
    """Registers and claims new runs of the very corpus, and notes how long each took."""
    for seed in itertools.count(time.time_ns()):
        began = time.perf_counter()
        body = {**request("large", 1, str(seed)), "claim": {"holder": "bystander"}}
        service.call("POST", "/v1/experiments", body)
        waits.append(time.perf_counter() - began)
        if stop.wait(0.01):
            return


def time_declaring(service: Service, count: int) -> None:
    for code in (0, 1):
        sweep(service, "large", code, range(count // 2))
    service.settle()
    rows = []
    made = ""
    for title in ("Nothing", "Declaring", "Undoing"):
        stop = threading.Event()
        waits: list[float] = []
        bystander = threading.Thread(target=time_bystander, args=(service, stop, waits))
        bystander.start()
        began = time.perf_counter()
        if title == "Declaring":
            made = equate(service, "large", 0, 1)
        elif title == "Undoing":
            service.call("POST", f"/v1/equivalences/{made}/undo")
        else:
            time.sleep(3)
        elapsed = time.perf_counter() - began
        stop.set()
        bystander.join()
        waits.sort()
        figures = (elapsed, 1000 * waits[len(waits) // 2], 1000 * waits[-1])
        rows.append([title, *(f"{figure:,.1f}" for figure in figures)])
    print_table([f"Over {count:,} models", "Seconds", "A launch: median ms", "Longest ms"], rows)


def run(seconds: int, models: int) -> None:
    with serve() as service:
        compare_look_ups(service, seconds)
        time_declaring(service, models)
