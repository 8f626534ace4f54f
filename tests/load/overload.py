"""Clients that are slow, broken or too many are refused, while another is served."""

import functools
import http.client
import itertools
import json
import re
import resource
import select
import subprocess
import sys
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

from support.suite import ENVIRONMENT, POSTGRES, program_in, run_cases, supervise, until

from .service import MIB, TOKEN, serve

MOST_RESIDENT = 1152  # MiB: the budget for bodies, one largest tree, and the rest
QUICK = 5  # seconds, with room for a busy machine
STALL = 10  # seconds for which a request may stall

numbers = itertools.count()


def head(line, *headers):
    lines = [f"{line} HTTP/1.1", "Host: test", f"Authorization: Bearer {TOKEN}", *headers]
    return "\r\n".join([*lines, "", ""]).encode()


def experiment(corpus, **model):
    return {"corpus": {"content_id": corpus}, "model": {"epochs": 1, **model}}


def status_on(connection):
    reply = http.client.HTTPResponse(connection)
    reply.begin()
    assert json.loads(reply.read())["status"] == reply.status
    return reply.status


def open_many(stack, service, count, sending=b""):
    return [stack.enter_context(service.connect(sending)) for _ in range(count)]


def at_once(count, call):
    """Counts the statuses. Each 503 must say when to come back."""
    with ThreadPoolExecutor(count) as pool:
        answers = list(pool.map(call, range(count)))
    assert all("retry-after" in answer.headers for answer in answers if answer.status == 503)
    return Counter(answer.status for answer in answers)


def half_sent_requests(service):
    began = time.monotonic()
    with ExitStack() as stack:
        heads = open_many(stack, service, 200, head("GET /v1/nodes")[:-10])
        bodies = open_many(stack, service, 200, head("POST /v1/ids", "Content-Length: 99") + b"{")
        assert {status_on(connection) for connection in heads + bodies} == {408}
    assert time.monotonic() - began < STALL + QUICK


def trickled_requests(service):
    began = time.monotonic()
    with ExitStack() as stack:
        slow = open_many(stack, service, 50, head("GET /v1/nodes")[:-2] + b"Padding: ")
        slow += open_many(stack, service, 50, head("POST /v1/ids", "Content-Length: 9999"))
        while slow:
            assert time.monotonic() - began < STALL + QUICK
            for connection in select.select(slow, [], [], 0.2)[0]:
                assert status_on(connection) == 408
                slow.remove(connection)
            for connection in slow:
                with suppress(ConnectionError):
                    connection.sendall(b" ")


def endless_chunked_bodies(service):
    chunk = b"10000\r\n" + b" " * 0x10000 + b"\r\n"
    for _ in range(5):
        with service.connect(head("POST /v1/ids", "Transfer-Encoding: chunked")) as connection:
            sent = 0
            with suppress(ConnectionError):
                while not select.select([connection], [], [], 0)[0]:
                    assert sent < 64 * MIB
                    connection.sendall(chunk)
                    sent += len(chunk)
            assert status_on(connection) == 413


def stalled_uploads_give_the_budget_back(service):
    body = json.dumps(experiment("large")).encode().ljust(16 * MIB)
    start = head("POST /v1/ids", f"Content-Length: {len(body)}") + body[:-1]
    with ExitStack() as stack:
        stalled = open_many(stack, service, 4, start)
        assert service.ask("POST", "/v1/ids", body).status == 503
        assert {status_on(connection) for connection in stalled} == {408}
        assert service.ask("POST", "/v1/ids", body).status == 200


def many_largest_bodies(service):
    def send(index):
        item = [b"{},", b"0,", b'"a",', b"[[]],"][index % 4]
        items = item * ((16 * MIB - 100) // len(item))
        body = b'{"corpus": {"content_id": "a"}, "model": {"a": [%s0]}}' % items
        return service.ask("POST", ["/v1/ids", "/v1/explain", "/v1/experiments"][index % 3], body)

    for first in (0, 1, 2):
        statuses = at_once(24, lambda index, first=first: send(index + first))
        assert statuses.keys() <= {200, 201, 413, 503} and 0 < statuses[503] < 24, statuses


def deep_nesting_and_alias_bombs(service):
    laughs = "a0: &a0 [x, x]\n" + "".join(
        f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60)
    )
    merges = "a: &a {" + ", ".join(f"k{n}: 1" for n in range(3000)) + "}\n"
    merges += "b: [%s]" % ("{<<: *a}," * 3000)
    bodies = [
        ("json", "[" * (16 * MIB)),
        ("json", '{"a":' * (3 * MIB)),
        ("yaml", "[" * (16 * MIB)),
        ("yaml", "- " * (8 * MIB)),
        ("yaml", "a: &a [*a]"),
        ("yaml", laughs),
        ("yaml", merges),
        ("yaml", f"a: &a {'x' * 30000}\nb: [{'*a,' * 10000}]"),
    ]
    for (form, body), path in itertools.product(bodies, ["/v1/parse", "/v1/ids"]):
        began = time.monotonic()
        status = service.ask("POST", path, body.encode(), f"application/{form}").status
        assert status in (400, 413) and time.monotonic() - began < QUICK, (body[:20], status)
    bomb = laughs.encode()
    statuses = at_once(64, lambda _: service.ask("POST", "/v1/parse", bomb, "application/yaml"))
    assert statuses.keys() <= {400, 413, 503}, statuses


def large_replies_that_nobody_reads(service):
    model = service.call("POST", "/v1/experiments", experiment("unread", a="x" * (12 * MIB)))
    node, run = (f"/v1/nodes/{model['ids'][kind]}" for kind in ("model", "run"))
    for path in (node, f"{node}/preimage", f"{run}/ancestors"):
        with ExitStack() as stack:
            readers = open_many(stack, service, 200, head(f"GET {path}"))
            assert {reader.recv(12)[-3:] for reader in readers} == {b"200", b"503"}
        until("room again", lambda path=path: service.ask("GET", path).status == 200, QUICK)


def costly_searches(service):
    base = experiment("searched", **{f"f{n}": n for n in range(32)})
    overrides = [{"model": {"seed": seed}} for seed in range(3000)]
    service.call("POST", "/v1/sweeps", {"base": base, "overrides": overrides})
    query = "&".join(f"where=f{n}!=-1" for n in range(32))
    began = time.monotonic()
    statuses = at_once(400, lambda _: service.ask("GET", f"/v1/nodes?kind=run&count=true&{query}"))
    assert statuses.keys() <= {200, 503} and statuses[200], statuses
    assert time.monotonic() - began < 60


def slow_pool_metric(service, name):
    text = service.ask("GET", "/metrics").body.decode()
    return int(re.search(f'expid_pool_{name}{{pool="slow"}} (.*)', text)[1])


def more_jobs_than_a_queue_holds(service):
    model = service.call("POST", "/v1/experiments", experiment("queued"))["ids"]["model"]
    room = sum(slow_pool_metric(service, name) for name in ("connections", "max_waiting_jobs"))
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    psql = [POSTGRES / "psql", "-XqAt", service.database]
    with ExitStack() as stack:
        with subprocess.Popen(psql, env=ENVIRONMENT, **pipes) as holder:
            holder.stdin.write(b"BEGIN; LOCK remark; SELECT 1;\n")  # Showing a node reads it.
            holder.stdout.readline()
            askers = open_many(stack, service, room + 50, head(f"GET /v1/nodes/{model}"))
            until("refusals", lambda: len(select.select(askers, [], [], 0)[0]) == 50, QUICK)
        assert Counter(asker.recv(12)[-3:] for asker in askers) == {b"200": room, b"503": 50}
    assert slow_pool_metric(service, "refused_jobs_total") == 50


def thousands_of_waiters(service):
    held = service.call("POST", "/v1/experiments", {**experiment("held"), "claim": {"holder": "a"}})
    waiting = head(f"GET /v1/models/{held['ids']['model']}/resume?epochs=1&wait=60")
    with ExitStack() as stack:
        waiters = open_many(stack, service, 3000, waiting)
        service.call("POST", f"/v1/claims/{held['next']['claim']['id']}/end", {"outcome": "failed"})
        assert all(b'"action":"start"' in waiter.recv(4096) for waiter in waiters)


def more_connections_than_the_limit(service):
    with ExitStack() as stack:
        connections = open_many(stack, service, 11000)
        assert connections[0].recv(1) == b""
        assert service.descriptors() < 10500
        connections[-1].sendall(head("GET /v1/whoami"))
        assert connections[-1].recv(12) == b"HTTP/1.1 200"


CASES = [
    half_sent_requests,
    trickled_requests,
    endless_chunked_bodies,
    stalled_uploads_give_the_budget_back,
    many_largest_bodies,
    deep_nesting_and_alias_bombs,
    large_replies_that_nobody_reads,
    costly_searches,
    more_jobs_than_a_queue_holds,
    thousands_of_waiters,
    more_connections_than_the_limit,
]


def stand_by(service, finished):
    """An ordinary launcher. Gives its longest wait."""
    longest = 0
    while True:
        began = time.monotonic()
        made = service.call("POST", "/v1/experiments", experiment("bystander", n=next(numbers)))
        service.call("GET", f"/v1/models/{made['ids']['model']}/resume?epochs=2")
        longest = max(longest, time.monotonic() - began)
        if finished.wait(0.05):
            return longest


def run(program, case):
    with serve(program, case.__name__) as service, ThreadPoolExecutor() as pool:
        service.cap_memory(2 * MOST_RESIDENT * MIB)  # This also counts what is never touched.
        finished = threading.Event()
        bystander = pool.submit(stand_by, service, finished)
        try:
            case(service)
        finally:
            finished.set()
        wait, peak = bystander.result(), service.megabytes("VmHWM")
        print(f"{peak:.0f} MiB at most; another client waited {wait:.2f} s")
        assert wait < QUICK and peak < MOST_RESIDENT


def main(program, names):
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    cases = [functools.wraps(case)(functools.partial(run, program, case)) for case in CASES]
    if most < 12000:
        print(f"skipped: many connections need more than {most} open files")
        del cases[-2:]
    return run_cases(cases, names, are_independent=True)


path = program_in("EXPID_RELEASE_PROGRAM")
supervise(lambda: main(path, sys.argv[1:]), seconds=900)
