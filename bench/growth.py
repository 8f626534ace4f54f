"""How the time of a call grows with what lies behind it: each at a small size and at a large one."""

import json
import subprocess
from collections.abc import Callable, Iterator
from typing import Any

from crowd import long_run, train
from rig import PROGRAM, Caller, Service, median_ms, print_table, serve, variables
from width import fill, neighbour_of, time_transfer

Times = Iterator[tuple[str, float]]


def record(service: Service, run: str, step: int, **more: object) -> Any:
    metrics = {"loss": 1 / step, "accuracy": step % 7}
    body = {"step": step, "uri": f"s3://growth/{run}/{step}", "metrics": metrics, **more}
    body["budget_free"] = True
    return service.call("POST", f"/v1/runs/{run}/checkpoints", body)["id"]


def command(service: Service, *words: str) -> Callable[[], object]:
    return lambda: subprocess.run(
        [PROGRAM, *words], env=variables(service), stdout=subprocess.DEVNULL, check=True
    )


def time_budgets(service: Service, count: int) -> Times:
    """One model is extended again and again. Each run resumes from the last, and saves twice."""
    budgets = range(10, 10 * count + 1, 10)
    overrides = [{"model": {"max_steps": steps}} for steps in budgets]
    sweep = {"base": long_run("extended"), "overrides": overrides}
    last = None
    for steps, item in zip(budgets, service.call("POST", "/v1/sweeps", sweep)["items"], strict=True):
        origin = {"from": last} if last else {}
        record(service, item["ids"]["run"], steps - 5, **origin)
        last = record(service, item["ids"]["run"], steps, **origin)
    service.sql("ANALYZE")

    # Half of these are done, and half would resume.
    overrides = [{"model": {"max_steps": steps + steps // 10 % 2}} for steps in budgets]
    dry = {**sweep, "overrides": overrides, "dry": True}
    assert service.call("POST", "/v1/sweeps", dry)["summary"]["done"] == count // 2
    yield "A clean-up page", median_ms(lambda: service.call("GET", "/v1/cleanup"), 5)
    yield "A dry sweep", median_ms(lambda: service.call("POST", "/v1/sweeps", dry), 5)


def time_clean_up(service: Service, count: int) -> Times:
    """Each model has ten checkpoints, of which the last stays."""
    runs = [ids["run"] for ids in service.sweep(range(count // 10))]
    for epoch in range(1, 11):
        service.record(runs, epoch)
    service.sql("ANALYZE")
    assert service.call("GET", "/v1/cleanup")["count"] == count - len(runs)
    yield "The whole `expid cleanup`", median_ms(command(service, "cleanup"), 3)


def time_lineage(service: Service, depth: int) -> Times:
    """Each model fine-tunes the one before. The first one's checkpoint is then invalidated."""
    checkpoints: list[str] = []
    for level in range(depth):
        parents = {"parents": {"init": checkpoints[-1]}} if checkpoints else {}
        launch = service.call("POST", "/v1/experiments", {**long_run(f"{level}", 10), **parents})
        checkpoints.append(record(service, launch["ids"]["run"], 10))
    service.call("POST", f"/v1/nodes/{checkpoints[0]}/invalidate", {"reason": "a benchmark"})
    service.sql("ANALYZE")
    call, path = Caller(service), f"/v1/nodes/{checkpoints[-1]}/ancestors?limit=1000"

    def list_all(cursor: str | None = "0") -> None:
        while cursor:
            cursor = json.loads(call("GET", f"{path}&cursor={cursor}"))["next"]

    yield "All ancestors", median_ms(list_all, 7)
    yield "`expid verify`", median_ms(command(service, "verify"), 5)


def time_look_up(service: Service, count: int) -> Times:
    model = train(service, "look-up", count)["model"]
    call, path = Caller(service), f"/v1/models/{model}/resume?steps=200000"
    assert f'"step":{count},'.encode() in call("GET", path)
    yield "A look-up", median_ms(lambda: call("GET", path), 2000)


def time_explain(service: Service) -> float:
    """A miss by one field, in a corpus that has a tenth of the models."""
    service.sql("VACUUM ANALYZE")
    call, body = Caller(service), json.dumps(neighbour_of(service)[1])
    return median_ms(lambda: call("POST", "/v1/explain", body), 51)


SUBJECTS: list[tuple[Callable[[Service, int], Times], str, int, int]] = [
    (time_budgets, "budgets of one model", 150, 1500),
    (time_clean_up, "checkpoints", 3000, 30_000),
    (time_lineage, "fine-tunes deep, all invalid", 50, 500),
    (time_look_up, "checkpoints of one run", 5, 5000),
]
HEAD = ["Work", "Sizes", "Small, ms", "Large, ms", "Ratio"]


def row(name: str, sizes: str, small: float, large: float) -> list[str]:
    return [name, sizes, f"{small:,.2f}", f"{large:,.2f}", f"{large / small:.2f}"]


def run_histories() -> None:
    rows = []
    for measure, what, few, many in SUBJECTS:
        found = []
        for size in (few, many):
            with serve() as service:
                found.append(dict(measure(service, size)))
        sizes = f"{few:,} and {many:,} {what}"
        rows += [row(name, sizes, small, found[1][name]) for name, small in found[0].items()]
    print_table(HEAD, rows)


def run_registry(models: int) -> None:
    with serve() as service:
        fill(service, 0, 10_000)
        small = time_explain(service)
        fill(service, 10_000, models - 10_000)
        large = time_explain(service)
        print_table(HEAD, [row("Explain", f"10,000 and {models:,} models", small, large)])
        found = time_transfer(service)
    rows = [[name, f"{ms / 1000:.1f}", f"{ms / found['Export']:.2f}"] for name, ms in found.items()]
    print_table([f"{models:,} models", "Seconds", "Times the export"], rows)


def run(models: int) -> None:
    run_histories()
    run_registry(models)
