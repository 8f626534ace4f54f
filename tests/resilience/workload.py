"""Clients that register, claim and record, and a ledger of what they were told."""

import contextlib
import itertools
import json
import random
import secrets
import threading
import time
import traceback
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from support.suite import until

import expid

EPOCHS = 12
SWEEP_SIZE = 5
CONTESTED_RUNS = 3


@dataclass
class Ledger:
    nodes: set = field(default_factory=set)
    names: dict = field(default_factory=dict)
    checkpoints: dict = field(default_factory=dict)  # by ID: when it was sent, and the reply
    claims: dict = field(default_factory=dict)  # by ID: when it was sent and granted, and the reply
    expiries: dict = field(default_factory=dict)
    outcomes: dict = field(default_factory=dict)
    invalidations: set = field(default_factory=set)
    refused_uris: set = field(default_factory=set)
    journaled: dict = field(default_factory=dict)  # the uri of each record that a lease accepted
    ended: set = field(default_factory=set)  # the attempts whose lease has accepted their end
    equivalences: dict = field(default_factory=dict)  # by ID: "made" or "undone"
    abandoned: list = field(default_factory=list)


def unique():
    return secrets.token_hex(8)


class Workload:
    def __init__(self, seed):
        self.ledger = Ledger()
        self.acknowledged = Counter()  # writes, by thread
        self.failures = []
        self.variants = [0]  # of each contested run
        self._random = random.Random(seed)
        self._seeds = itertools.count(CONTESTED_RUNS)
        self._contested = list(range(CONTESTED_RUNS))

    def count(self, reply):
        self.acknowledged[threading.current_thread()] += 1
        return reply

    def note_ids(self, reply):
        self.ledger.nodes.update(reply["ids"].values())
        return reply

    def register(self, client):
        """A whole new chain, which nobody else writes, so that no later write hides its loss."""
        return self.note_ids(self.count(client.register({"epochs": EPOCHS}, corpus=unique())))

    def _sweep(self, client):
        overrides = [{"model": {"seed": seed}} for seed in range(SWEEP_SIZE)]
        plan = self.count(client.sweep({"epochs": 1}, overrides, corpus=f"sweep-{unique()}"))
        for item in plan["items"]:
            self.note_ids(item)

    def _name(self, client):
        name, run = f"run-{unique()}", self.register(client)["ids"]["run"]
        self.count(client.call("PUT", f"/v1/names/{name}", {"id": run}))
        self.ledger.names[name] = run

    def _invalidate(self, client):
        model = self.register(client)["ids"]["model"]
        self.ledger.invalidations.add(self.count(client.invalidate(model, "a test"))["id"])

    def _record(self, client, claim, epoch):
        uri, sent = f"s3://runs/{unique()}", time.monotonic()
        try:
            reply = client.record_checkpoint(claim["node"], uri, epoch=epoch, claim=claim["id"])
        except expid.Conflict:
            self.ledger.refused_uris.add(uri)
            raise
        self.ledger.checkpoints[reply["id"]] = sent, self.count(reply)

    def contested(self):
        """The slot of a contested run, and its model."""
        slot, variant = self._random.randrange(CONTESTED_RUNS), self._random.choice(self.variants)
        return slot, {"epochs": EPOCHS, "seed": self._contested[slot], "variant": variant}

    def contend(self, client):
        """Asks for a short lease. Gives the claim, if granted, and the epoch to go on from."""
        (slot, model), sent = self.contested(), time.monotonic()
        holder = threading.current_thread().name
        advice = self.note_ids(client.register(model, corpus="shared", holder=holder, ttl=0.3))
        claim, start = advice["next"]["claim"], advice["next"]["checkpoint"]
        if advice["next"]["action"] == "done":
            self._contested[slot] = next(self._seeds)
        if claim:
            self.ledger.claims[claim["id"]] = sent, time.monotonic(), self.count(claim)
        return claim, start["epoch"] if start else 0

    def _train(self, client):
        """Contends for a run, and now and then outstays its lease."""
        claim, start = self.contend(client)
        if not claim:
            return
        with contextlib.suppress(expid.Conflict):
            for epoch in range(start, EPOCHS)[:4]:
                time.sleep(0.5 if self._random.random() < 0.1 else 0.02)
                self._record(client, claim, epoch + 1)
                beat = self.count(client.heartbeat(claim["id"]))
                self.ledger.expiries[claim["id"]] = beat["expires"]
            outcome = self._random.choice(["finished", "failed"])
            self.count(client.end(claim["id"], outcome))
            self.ledger.outcomes[claim["id"]] = outcome

    def _act(self, client):
        weights = {self._train: 10, self.register: 6, self._sweep: 2, self._name: 1}
        weights[self._invalidate] = 0.2
        self._random.choices(list(weights), weights.values())[0](client)

    def patient(self, endpoint):
        """The Python client as it comes. No call of it may fail."""
        client = endpoint.client()
        client.ready()
        return lambda: self._act(client)

    def impatient(self, endpoint):
        """Never retries, so that whatever a fault leaves half done stays that way."""
        client = endpoint.client(0)

        def act():
            try:
                self._act(client)
            except expid.Unavailable as error:
                self.ledger.abandoned.append(error)
                time.sleep(0.2)

        return act

    def command_line(self, endpoint):
        """The commands as they come. None may fail."""
        Path("model.json").write_text(json.dumps({"epochs": EPOCHS}))

        def call(*words):
            return time.monotonic(), self.count(json.loads(endpoint.command(*words, "--json")))

        def act():
            sent, advice = call("register", "--claim", "--content-id", unique(), "model.json")
            claim = self.note_ids(advice)["next"]["claim"]
            self.ledger.claims[claim["id"]] = sent, time.monotonic(), claim
            position = ["--epoch", "1", "--uri", f"s3://runs/{unique()}"]
            sent, reply = call("checkpoint", claim["node"], "--claim", claim["id"], *position)
            self.ledger.checkpoints[reply["id"]] = sent, reply

        return act

    def _repeat(self, act, stopping):
        try:
            while not stopping.wait(0.05):
                act()
        except Exception:
            self.failures.append(traceback.format_exc())

    @contextlib.contextmanager
    def running(self, actors):
        stopping = threading.Event()
        self._threads = [
            threading.Thread(target=self._repeat, args=[act, stopping], name=unique(), daemon=True)
            for act in actors
        ]
        for thread in self._threads:
            thread.start()
        try:
            self.await_progress()
            time.sleep(2)
            yield
            self.await_progress()
            # Or the audit of writers would have nothing to find.
            until("a late writer to be refused", lambda: self.ledger.refused_uris)
        finally:
            stopping.set()
        for thread in self._threads:
            thread.join()
        assert not self.failures, self.failures[0]

    def await_progress(self):
        """Until every client has had another write acknowledged."""
        before = self.acknowledged.copy()

        def has_progressed():
            assert not self.failures, self.failures[0]
            return all(self.acknowledged[thread] > before[thread] for thread in self._threads)

        until("every client to write", has_progressed)
