"""The set-up in deploy/ rides out the loss of its primary, and the restart of every server."""

import logging
import signal
import time

from support.suite import POSTGRES, program_in, run_cases, spawn, supervise, until

from .audit import audit
from .cluster import Cluster
from .rig import is_answered, refusal_of_look_up, sql
from .workload import Workload

LONGEST_OUTAGE = 30


class Cases:
    def __init__(self, cluster):
        self.cluster, self.front = cluster, cluster.front
        self.workload = Workload(seed=1)

    def load(self):
        roles = [self.workload.patient] * 6 + [self.workload.impatient, self.workload.command_line]
        return self.workload.running(role(self.front) for role in roles)

    def time_outage(self, fault):
        began, client = time.monotonic(), self.front.client(0)
        fault()
        until("a write", lambda: is_answered(lambda: self.workload.register(client)))
        outage = time.monotonic() - began
        print(f"writes were back after {outage:.1f} s")
        assert outage < LONGEST_OUTAGE

    def the_primary_is_killed(self):
        primary, standby = self.cluster.settle()
        with self.load():
            self.time_outage(primary.kill)
        primary.start()
        audit(self.front, self.workload)
        assert self.cluster.settle() == (standby, primary)

    def the_servers_restart_one_by_one_and_move_to_pgbouncer(self):
        with self.load():
            for server in self.cluster.servers:
                server.stop()
                server.database = self.cluster.database(pooled=True)
                server.start()
                server.await_ready()
                self.workload.await_progress()

    def a_statement_is_cancelled_through_pgbouncer(self):
        database = self.cluster.settle()[0].superuser.removesuffix("postgres") + "expid"
        model = self.workload.register(self.front.client(60))["ids"]["model"]

        def backends(event, query):
            condition = f"wait_event = '{event}' AND query LIKE '%{query}%'"
            return set(sql(database, f"SELECT pid FROM pg_stat_activity WHERE {condition}").split())

        # Tried again if the server lost its database altogether, for then it does not cancel.
        def has_cancelled():
            earlier = backends("relation", ".facts(")
            if "did not answer in 10 seconds" not in refusal_of_look_up(self.front, model):
                return False
            return until("it to end", lambda: backends("relation", ".facts(") <= earlier, 30)

        lock = "LOCK model; SELECT pg_sleep(600)"
        holder = spawn("psql.log", POSTGRES / "psql", database, "-c", lock)
        until("the table to be locked", lambda: backends("PgSleep", lock))
        until("a look-up to be given up", has_cancelled)
        holder.send_signal(signal.SIGINT)
        holder.wait()

    def no_server_reads_from_a_former_primary(self):
        primary, standby = self.cluster.settle()
        with self.load():
            self.time_outage(lambda: primary.hand_over(standby))
        assert self.cluster.settle() == (standby, primary)

        # Any server that still used it would now be behind.
        sql(primary.superuser, "SELECT pg_wal_replay_pause()")
        for server in self.cluster.servers:
            model = self.workload.register(self.front.client(60))["ids"]["model"]
            assert server.client(60).resume(model, epochs=1)["action"] == "start"
        sql(primary.superuser, "SELECT pg_wal_replay_resume()")

    def the_primary_falls_silent_behind_pgbouncer(self):
        primary, _ = self.cluster.settle()
        with self.load():
            self.time_outage(primary.freeze)
        audit(self.front, self.workload)


def main(program):
    logging.getLogger("expid").setLevel(logging.ERROR)
    cases = Cases(Cluster(program))
    return run_cases(
        [
            cases.the_primary_is_killed,
            cases.the_servers_restart_one_by_one_and_move_to_pgbouncer,
            cases.a_statement_is_cancelled_through_pgbouncer,
            cases.no_server_reads_from_a_former_primary,
            cases.the_primary_falls_silent_behind_pgbouncer,
        ]
    )


path = program_in("EXPID_PROGRAM")
supervise(lambda: main(path), seconds=900)
