"""One user's load, and what a bystander notices of it."""

import asyncio
import multiprocessing
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection
from typing import Any

import equivalences
from rig import Service, Step, experiment, print_table, serve

SECONDS = 4
ROUND_TRIP = 0.020
LIMIT_MS, LIMIT_MEGABYTES = 50, 256


def stand_by(service: Service, pipe: Connection) -> None:
    """Sends heartbeats and look-ups in turn until told to stop, and answers with their times."""
    body = {**experiment(time.time_ns(), corpus="bystander"), "claim": {"holder": "bystander"}}
    launch = service.call("POST", "/v1/experiments", body)
    calls = [
        ("POST", f"/v1/claims/{launch['next']['claim']['id']}/heartbeat"),
        ("GET", f"/v1/models/{launch['ids']['model']}/resume?epochs=10"),
    ]
    times: list[list[float]] = [[], []]
    for call in calls:  # A server connects to the database when it first needs to.
        service.call(*call)
    pipe.send("ready")
    while not (pipe.poll(0.005) and times[0]):
        for call, taken in zip(calls, times, strict=True):
            began = time.perf_counter()
            service.call(*call)
            taken.append(1000 * (time.perf_counter() - began))
    pipe.send(times)


def beside(service: Service, title: str, load: Callable[[], object]) -> list[str]:
    """The bystander has a process of its own, so that the load's threads do not slow it."""
    ours, theirs = multiprocessing.Pipe()
    bystander = multiprocessing.Process(target=stand_by, args=(service, theirs), daemon=True)
    bystander.start()
    theirs.close()
    ours.recv()
    service.forget_peak()
    began = time.perf_counter()
    load()
    elapsed = time.perf_counter() - began
    ours.send("stop")
    times = [sorted(taken) for taken in ours.recv()]
    bystander.join()

    slow = [taken[len(taken) * 99 // 100] for taken in times]
    peak = service.peak_megabytes()
    figures = (elapsed, *slow, max(taken[-1] for taken in times), peak)
    is_met = max(slow) < LIMIT_MS and peak < LIMIT_MEGABYTES
    return [title, *(f"{figure:,.1f}" for figure in figures), "met" if is_met else "missed"]


def long_run(seed: str, steps: int = 100_000) -> dict[str, Any]:
    return {"corpus": {"content_id": "long"}, "model": {"max_steps": steps, "seed": seed}}


def train(service: Service, seed: str, count: int, amount: str = "amount") -> Any:
    """Gives a new model `count` checkpoints, of which all but the last are made by SQL."""
    launch = service.call("POST", "/v1/experiments", long_run(seed))
    body = {"step": count, "uri": f"s3://long/{seed}", "metrics": {"loss": 1.5}}
    last = service.call("POST", f"/v1/runs/{launch['ids']['run']}/checkpoints", body)
    service.sql(f"""
        INSERT INTO result (id, node, subject, unit, amount, step, resumable, final, uri, location,
                            metrics, author)
        SELECT sha256(id || int4send(n)), sha256(node || float8send({amount})), subject, unit,
               {amount}, n, true, false, uri || n, location || n, metrics, author
        FROM result, generate_series(1, {count - 1}) n WHERE id = '\\x{last["id"]}'""")
    return launch["ids"]


def compare_look_ups(service: Service) -> None:
    rates = {}
    for count in (5, 5_000, 50_000):
        model = train(service, f"look-up-{count}", count)["model"]
        step = Step("GET", "/v1/models/@ID@/resume?steps=@N@", expect=f'"step":{count},')
        rates[count] = service.load(step, 2, ids=[model]).rate
    rows = [[f"{n:,}", f"{rate:,.0f}", f"{rates[5] / rate:.2f}"] for n, rate in rates.items()]
    print_table(["Checkpoints", "Look-ups a second", "Cost against 5"], rows)


def wait_in_crowd(service: Service) -> Callable[[], None]:
    ids = train(service, "waited", 2000)
    body = {"holder": "holder", "ttl": 600}
    claim = service.call("POST", f"/v1/nodes/{ids['run']}/claims", body)["claim"]["id"]

    def record(step: int) -> None:
        body = {"step": step, "uri": f"s3://long/waited/{step}", "claim": claim}
        service.call("POST", f"/v1/runs/{ids['run']}/checkpoints", body)

    def wait(number: int) -> Any:
        body = {**long_run("waited"), "claim": {"holder": f"waiter {number}"}, "wait": 60}
        return service.call("POST", "/v1/experiments", body)["next"]["action"]

    def load() -> None:
        with ThreadPoolExecutor(100) as pool:
            actions = pool.map(wait, range(100))
            for step in range(4 * SECONDS):  # Each wakes them all.
                time.sleep(0.25)
                record(3000 + step)
            record(100_000)
            assert set(actions) == {"done"}

    return load


def launch_in_crowd(service: Service, seed: str, count: int, amount: str) -> Callable[[], object]:
    train(service, seed, count, amount)
    step = Step("POST", "/v1/experiments", long_run(seed), '"resume"')
    return lambda: service.load(step, SECONDS, connections=200)


def relay(listening: str, database: str, pipe: Connection) -> None:
    """Passes a Unix socket on to PostgreSQL's, and holds back each answer for ROUND_TRIP."""

    async def copy(source: asyncio.StreamReader, sink: asyncio.StreamWriter, delay: float) -> None:
        later = asyncio.get_running_loop().call_later
        with suppress(ConnectionError):
            while data := await source.read(1 << 20):
                later(delay, sink.write, data)
        later(delay, sink.close)

    async def link(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        answers, questions = await asyncio.open_unix_connection(database)
        await asyncio.gather(copy(reader, questions, 0), copy(answers, writer, ROUND_TRIP))

    async def main() -> None:
        server = await asyncio.start_unix_server(link, listening)
        pipe.send("ready")
        await server.serve_forever()

    asyncio.run(main())


@contextmanager
def far_from_database(near: Service) -> Iterator[Service]:
    url, _, sockets = near.database.rpartition("host=")
    with tempfile.TemporaryDirectory() as folder:
        ours, theirs = multiprocessing.Pipe()
        ends = (f"{folder}/.s.PGSQL.5432", f"{sockets}/.s.PGSQL.5432", theirs)
        process = multiprocessing.Process(target=relay, args=ends, daemon=True)
        process.start()
        try:
            ours.recv()
            with serve(f"{url}host={folder}") as far:
                yield far
        finally:
            process.terminate()


def correct_in_crowd(service: Service) -> Callable[[], object]:
    run = service.call("POST", "/v1/experiments", long_run("corrected"))["ids"]["run"]
    body = {"step": 1000, "uri": "s3://long/corrected"}
    checkpoint = service.call("POST", f"/v1/runs/{run}/checkpoints", body)["id"]

    def correct(number: int) -> None:
        service.call("PATCH", f"/v1/checkpoints/{checkpoint}", {"metrics": {"loss": number}})

    def load() -> None:
        with ThreadPoolExecutor(400) as pool:
            list(pool.map(correct, range(400)))

    return load


def change_many_models(service: Service, count: int) -> Iterator[list[str]]:
    halves = [equivalences.sweep(service, "large", code, range(count // 2)) for code in (0, 1)]
    service.record([ids["run"] for half in halves for ids in half])
    service.sql("ANALYZE")
    made = {}

    def invalidate() -> None:
        path = f"/v1/nodes/{halves[0][0]['encoded']}/invalidate"
        made["invalidations"] = service.call("POST", path, {"reason": "a benchmark"})["id"]

    def equate() -> None:
        made["equivalences"] = equivalences.equate(service, "large", 0, 1)

    def undo(kind: str) -> Callable[[], object]:
        return lambda: service.call("POST", f"/v1/{kind}/{made[kind]}/undo")

    yield beside(service, f"Invalidating {count:,} models", invalidate)
    yield beside(service, "Undoing that", undo("invalidations"))
    yield beside(service, f"An equivalence over {count:,} models", equate)
    yield beside(service, "Undoing that", undo("equivalences"))


def run(models: int) -> None:
    with serve() as service:
        compare_look_ups(service)
        rows = [
            beside(service, title, load)
            for title, load in {
                "Nothing": lambda: time.sleep(1),
                "100 waiting on a run with 2,000 checkpoints": wait_in_crowd(service),
                "200 launching on 5,000 checkpoints": launch_in_crowd(service, "a", 5000, "amount"),
                "200 launching on 1,500 budgets": launch_in_crowd(service, "b", 1500, "n + 1"),
            }.items()
        ]
        with far_from_database(service) as far:
            rows.append(beside(far, "400 corrections, 20 ms away", correct_in_crowd(far)))
        rows += change_many_models(service, models)
    head = ["Seconds", "Heartbeat, 99th percentile ms", "Look-up", "Longest", "Server's MB"]
    print_table(["Load", *head, f"{LIMIT_MS} ms and {LIMIT_MEGABYTES} MB"], rows)
