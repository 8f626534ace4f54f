"""The main calls under load, beside MLflow, pgbench and an idle libmicrohttpd."""

import itertools
import json
import statistics
import sys
from collections.abc import Callable
from contextlib import ExitStack

import limits
import peer
from rig import SOURCE, Figures, Service, Step, experiment, print_table, serve

MODELS = 100_000
ROUNDS = 3

IDS = Step("POST", "/v1/ids", experiment("@N@"), '"run":"')
REGISTER = Step("POST", "/v1/experiments", experiment("@N@"), '"action":"start"')
RESUME = Step("GET", "/v1/models/@ID@/resume?epochs=20", expect='"action":"resume"')

Work = Callable[[], Figures]


def sweep_step() -> Step:
    overrides = [{"model": {"training": {"lr": index}}} for index in range(1000)]
    body = {"base": experiment("@N@"), "overrides": overrides}
    return Step("POST", "/v1/sweeps", body, '"runs":1000')


def dump_step(profile: str) -> Step:
    dump = SOURCE / "tests/vectors/configs/hf-5.17.0-training-args-constant-10ep.json"
    model = {**json.loads(dump.read_text()), "data_seed": "@N@"}
    body = json.dumps({**experiment(0), "profile": profile, "model": model})
    return Step("POST", "/v1/ids", body.replace('"@N@"', "@N@"), '"run":"')


def own_work(service: Service, seconds: int) -> dict[str, Work]:
    stored = service.sweep(range(MODELS))
    service.record([ids["run"] for ids in stored])
    models = [ids["model"] for ids in stored]
    path = f"/v1/nodes/{stored[0]['encoded']}/descendants?kind=model&cursor=@ID@"
    cursors = service.sql("SELECT lpad(seq::text, 9, '0') FROM node LIMIT 100000").split()
    lineage = Step("GET", path, expect='"next":"')
    return {
        "resume": lambda: service.load(RESUME, seconds, ids=models),
        "resume alone": lambda: service.load(RESUME, seconds, 1, models),
        "lineage": lambda: service.load(lineage, seconds, ids=cursors),
        "ids": lambda: service.load(IDS, seconds),
        "dump default": lambda: service.load(dump_step("default"), seconds),
        "dump transformers": lambda: service.load(dump_step("transformers"), seconds),
        "register": lambda: service.load(REGISTER, seconds),
        "register alone": lambda: service.load(REGISTER, seconds, 1),
        "sweep": lambda: service.load(sweep_step(), seconds, 4),
    }


def measure(seconds: int, with_mlflow: bool) -> tuple[dict[str, Figures], float]:
    with ExitStack() as stack:
        service = stack.enter_context(serve())
        idle = stack.enter_context(limits.idle_server())
        ours = own_work(service, seconds)
        reads = limits.Pgbench(service, limits.resume_script(service))
        writes = limits.Pgbench(service, limits.register_script(service))
        others: dict[str, Work] = {
            "pgbench resume": lambda: Figures(reads.rate(seconds), 0, 0),
            "idle": lambda: idle.load(Step("POST", "/", IDS.body, "{}"), seconds),
            "pgbench register": lambda: Figures(writes.rate(seconds), 0, 0),
        }
        if with_mlflow:
            mlflow = stack.enter_context(peer.mlflow(service))
            others |= {
                "mlflow resume": lambda: mlflow.look_up(seconds),
                "mlflow resume alone": lambda: mlflow.look_up(seconds, 1),
                "mlflow lineage": lambda: mlflow.lineage(seconds),
                "mlflow register": lambda: mlflow.register(seconds),
                "mlflow register alone": mlflow.register_alone,
            }

        rounds: dict[str, list[Figures]] = {}
        peak = 0.0
        for _, (name, work) in itertools.product(range(ROUNDS), (ours | others).items()):
            service.settle()
            service.forget_peak()
            with service.counting_cpu() as used:
                found = work()
            found.service_us, found.database_us = (1e6 * it / found.rate / seconds for it in used)
            rounds.setdefault(name, []).append(found)
            print(f"{name}: {found}", file=sys.stderr)
            if name in ("ids", "register", "resume", "lineage"):
                peak = max(peak, service.peak_megabytes())

    medians = {
        name: Figures(*map(statistics.median, zip(*(vars(f).values() for f in all_), strict=True)))
        for name, all_ in rounds.items()
    }
    return medians, peak


def run(seconds: int, with_mlflow: bool) -> None:
    found, peak = measure(seconds, with_mlflow)
    found["sweep"].rate *= 1000
    found["sweep"].service_us /= 1000
    found["sweep"].database_us /= 1000

    rates = [
        ("Register a new model", "register", "MLflow", "mlflow register"),
        ("", "register", "pgbench", "pgbench register"),
        ("Resume look-up over 100,000 models", "resume", "MLflow", "mlflow resume"),
        ("", "resume", "pgbench", "pgbench resume"),
        ("100 descendants with their configs", "lineage", "MLflow", "mlflow lineage"),
        ("IDs only", "ids", "idle libmicrohttpd", "idle"),
        (
            "A TrainingArguments dump under `transformers`",
            "dump transformers",
            "under `default`",
            "dump default",
        ),
        ("Models in sweeps of 1,000", "sweep", "one at a time", "register"),
    ]
    rows = []
    for title, ours, label, theirs in rates:
        row = [title, f"{found[ours].rate:,.0f}" if title else ""]
        if theirs in found:
            ratio = found[ours].rate / found[theirs].rate
            rows.append([*row, f"{label}: {found[theirs].rate:,.0f}", f"{ratio:.3g}×"])
        else:
            rows.append([*row, "", ""])
    print_table(["Work", "A second", "Beside", "Ratio"], rows)

    rows = []
    for name in ("register", "resume"):
        own, other = found[f"{name} alone"], found.get(f"mlflow {name} alone")
        beside = (
            f"{other.median_ms:.1f} ms, {other.median_ms / own.median_ms:.0f}×" if other else ""
        )
        rows.append([name, f"{own.median_ms:.2f} ms", f"{own.p99_ms:.2f} ms", beside])
    print_table(["One connection", "Median", "99th percentile", "MLflow's median"], rows)

    rows = [
        [name, f"{found[name].service_us:.0f}", f"{found[name].database_us:.0f}"]
        for name in ("ids", "register", "sweep", "resume")
    ]
    print_table(["Microseconds of CPU", "expid", "PostgreSQL"], rows)
    print(f"Peak resident memory under 64 connections: {peak:.0f} MB\n")
