"""Clients that keep journals, and one that declares equivalences, for the contested runs."""

import contextlib
import itertools
import logging
import os
import random
import threading
import time
from pathlib import Path

import expid
from expid.claims import Lease
from expid.offline import OfflineClient, OfflineLease

from .rig import Endpoint
from .workload import EPOCHS, unique


class Journals:
    """A record that a lease has accepted counts as acknowledged, whether or not it was sent."""

    def __init__(self, workload, seed):
        self._workload, self._random = workload, random.Random(seed)
        self._directory = Path("journals").resolve()
        os.environ["EXPID_JOURNAL_DIR"] = str(self._directory)
        logging.getLogger("expid").setLevel(logging.ERROR)

    def _train(self, lease, first):
        with contextlib.suppress(expid.ClaimLost):
            for epoch in range(first, EPOCHS)[:3]:
                time.sleep(self._random.choice([0.02, 0.02, 0.4]))
                facts = {"uri": f"s3://runs/{unique()}", "epoch": epoch + 1, "inputs": {}}
                record = lease.record("/v1/runs/{}/checkpoints", dict(facts), facts)
                self._workload.ledger.journaled[record["id"]] = facts["uri"]
        lease.end("failed")

    def holder(self, endpoint):
        """Now and then it is cut off once it has the claim, which others then take over."""
        client, cut_off = endpoint.client(600), Endpoint(endpoint.program).client()

        def act():
            claim, start = self._workload.contend(client)
            if claim:
                self._train(Lease(self._random.choice([client, cut_off]), claim), start)
                self._workload.ledger.ended.add(claim["id"])

        return act

    def sync(self, endpoint):
        return endpoint.command("sync", str(self._directory), "--timeout", "600")

    def offline(self, endpoint):
        """It syncs every journal, also those that their own launchers are sending."""

        def act():
            client = OfflineClient()
            run = client.register(self._workload.contested()[1], corpus="shared")["ids"]["run"]
            verdict = client.claim(run, threading.current_thread().name, inputs={})
            if claim := verdict["claim"]:
                start = verdict["checkpoint"]
                self._train(OfflineLease(client, claim), start["epoch"] if start else 0)
                self._workload.ledger.ended.add(claim["id"])
            self._workload.count(self.sync(endpoint))

        return act


def equator(workload, endpoint):
    """Declares the two variants of the contested runs equivalent, and undoes that, in turn."""
    client, in_force = endpoint.client(600), []
    models = [
        workload.note_ids(client.register({"epochs": EPOCHS, "variant": it}, corpus="shared"))
        for it in (0, 1)
    ]

    def turn():
        if in_force:
            client.undo_equivalence(which := in_force.pop())
            workload.ledger.equivalences[which] = "undone"
            return
        # It is refused while it would join live claims, so one variant rests until it is accepted.
        workload.variants = [0]
        with contextlib.suppress(expid.Conflict):
            in_force.append(client.equate(*(it["ids"]["model"] for it in models), "a test")["id"])
            workload.ledger.equivalences[in_force[0]] = "made"
            workload.variants = [0, 1]

    turns = itertools.count()

    def act():
        """It rests in short acts, since the suite waits for one of each client after a fault."""
        if next(turns) % (60 if in_force else 5) == 0:
            turn()
        workload.count(None)

    return act
