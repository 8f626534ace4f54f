"""How the time of a call grows with what lies behind it.

Two services run side by side, one with a small history and one with a large. They are called in
turn, so that whatever else slows the machine slows both, and each figure is a median.
"""

import json
import statistics
import subprocess
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import transfer
from crowd import long_run, train
from rig import PROGRAM, Caller, Service, median_ms, print_table, serve, variables
from width import fill, neighbour_of

Works = Iterator[tuple[str, Callable[[], object], int]]  # a name, a call, and how often to time it


def record(service: Service, run: str, step: int) -> Any:
    metrics = {"loss": 1 / step, "accuracy": step % 7}
    body = {
        "step": step,
        "uri": f"s3://growth/{run}/{step}",
        "metrics": metrics,
        "budget_free": True,
    }
    return service.call("POST", f"/v1/runs/{run}/checkpoints", body)["id"]


def command(service: Service, *words: str) -> Callable[[], object]:
    return lambda: subprocess.run(
        [PROGRAM, *words], env=variables(service), stdout=subprocess.DEVNULL, check=True
    )


def with_budgets(service: Service, count: int) -> Works:
    """One model is extended again and again. Each run resumes from the last, and saves twice."""
    budgets = range(10, 10 * count + 1, 10)
    overrides = [{"model": {"max_steps": steps}} for steps in budgets]
    sweep = {"base": long_run("extended"), "overrides": overrides}
    for steps, item in zip(
        budgets, service.call("POST", "/v1/sweeps", sweep)["items"], strict=True
    ):
        record(service, item["ids"]["run"], steps - 5)
        record(service, item["ids"]["run"], steps)
    # Linked afterwards, because recording a resume reads all the resumes before it.
    service.sql(
        "UPDATE result SET origin = last.id FROM result last WHERE last.step = result.amount - 10"
    )
    service.sql("ANALYZE")

    # Half of these are done, and half would resume.
    overrides = [{"model": {"max_steps": steps + steps // 10 % 2}} for steps in budgets]
    dry = {**sweep, "overrides": overrides, "dry": True}
    assert service.call("POST", "/v1/sweeps", dry)["summary"]["done"] == count // 2
    yield "A clean-up page", lambda: service.call("GET", "/v1/cleanup"), 9
    yield "A dry sweep", lambda: service.call("POST", "/v1/sweeps", dry), 9


def with_clean_up(service: Service, count: int) -> Works:
    """Each model has ten checkpoints, of which the last stays."""
    runs = [ids["run"] for ids in service.sweep(range(count // 10))]
    for epoch in range(1, 11):
        service.record(runs, epoch)
    service.sql("ANALYZE")
    assert service.call("GET", "/v1/cleanup")["count"] == count - len(runs)
    call, path = Caller(service), f"/v1/cleanup?under={runs[0]}"
    assert json.loads(call("GET", path))["count"] == 9
    yield "One run's plan, as a loop asks after a save", lambda: call("GET", path), 51
    yield "The whole `expid cleanup`", command(service, "cleanup"), 5


def with_lineage(service: Service, depth: int) -> Works:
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

    yield "All ancestors", list_all, 7
    yield "`expid verify`", command(service, "verify"), 5


def with_look_up(service: Service, count: int) -> Works:
    model = train(service, "look-up", count)["model"]
    call, path = Caller(service), f"/v1/models/{model}/resume?steps=200000"
    assert f'"step":{count},'.encode() in call("GET", path)
    yield "A look-up", lambda: call("GET", path), 3000


def with_models(service: Service, count: int) -> Works:
    """A miss by one field, in a corpus that has a tenth of the models."""
    fill(service, 0, count)
    service.sql("VACUUM ANALYZE")
    body = json.dumps(neighbour_of(service)[1])
    yield "Explain", lambda: service.call("POST", "/v1/explain", body), 51


@dataclass
class Subject:
    prepare: Callable[[Service, int], Works]
    what: str
    few: int
    many: int

    def compare(self, small: Service, large: Service) -> Iterator[list[str]]:
        larger = list(self.prepare(large, self.many))
        for (name, on_small, repeats), (_, on_large, _) in zip(
            self.prepare(small, self.few), larger, strict=True
        ):
            turns = [(median_ms(on_small, 1), median_ms(on_large, 1)) for _ in range(repeats)]
            low, high = map(statistics.median, zip(*turns, strict=True))
            sizes = f"{self.few:,} and {self.many:,} {self.what}"
            yield [name, sizes, f"{low:,.2f}", f"{high:,.2f}", f"{high / low:.2f}"]


HISTORIES = [
    Subject(with_look_up, "checkpoints of one run", 5, 5000),
    Subject(with_budgets, "budgets of one model", 150, 1500),
    Subject(with_clean_up, "checkpoints", 3000, 30_000),
    Subject(with_lineage, "fine-tunes deep, all invalid", 50, 500),
]


def run(models: int) -> None:
    rows: list[list[str]] = []
    for subject in HISTORIES:
        with serve() as small, serve() as large:
            rows += subject.compare(small, large)
    with serve() as large:
        with serve() as small:
            rows += Subject(with_models, "models", 10_000, models).compare(small, large)
        print_table(["Work", "Sizes", "Small, ms", "Large, ms", "Ratio"], rows)
        transfer.run(large, models)
