"""Nothing that was acknowledged is lost, whatever befalls two servers and their database."""

import argparse
import random
import signal
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from support.suite import program_in, run_cases, supervise, until

from .audit import audit
from .journals import Journals, equator
from .postgres import Postgres
from .proxy import Proxy
from .releases import Tree
from .rig import Server, refusal_of_look_up
from .workload import Workload, unique

WRITES = ["register", "take_claims", "record_results", "update_claims"]
IS_CAUGHT_UP = """SELECT true FROM index_watermark indexed, tally_watermark tallied
    WHERE least(indexed.through, tallied.through) >= (SELECT coalesce(max(seq), 0) FROM node)"""
WAITING_FOR_STANDBY = "FROM pg_stat_activity WHERE wait_event = 'SyncRep'"


class Site:
    """Two servers, each with a proxy of its own before one database."""

    def __init__(self, program, release_program):
        self._release_program = release_program
        self.postgres = Postgres()
        self.proxies = [Proxy(self.postgres.port) for _ in range(2)]
        self.servers = [
            Server(program, f"server-{number}", self.postgres.url_through(proxy.port))
            for number, proxy in enumerate(self.proxies)
        ]
        for server in self.servers:
            server.start()
        for server in self.servers:
            server.await_ready()

    def build_later_release(self):
        """It is built while the first faults go on."""
        build = ThreadPoolExecutor().submit
        self.later_release = build(lambda: Tree(self._release_program).additive_release())


class Faults:
    """Each public method is a fault, which is over when it returns."""

    def __init__(self, site, chance):
        self._site, self._chance, self._postgres = site, chance, site.postgres
        side = chance.randrange(2)
        self._server, self._proxy = site.servers[side], site.proxies[side]

    def _linger(self):
        # On either side of the 2 and 4 seconds after which a server gives up on its database.
        time.sleep(self._chance.choice([0.1, 0.5, 1, 2.5, 4.5]))

    def _hold_a_write(self, after_commit):
        return self._proxy.set_trap(self._chance.choice(WRITES), after_commit).wait()

    def kill_server(self):
        self._server.kill()
        self._server.start()

    def kill_server_after_commit(self):
        link = self._hold_a_write(after_commit=True)
        self.kill_server()
        link.cut()

    def kill_database(self):
        self._postgres.kill()
        self._postgres.start()

    def kill_database_before_commit(self):
        link = self._hold_a_write(after_commit=False)
        self.kill_database()
        link.cut()

    def kill_everything(self):
        self._postgres.kill()
        for server in self._site.servers:
            server.kill()
            server.start()
        self._linger()
        self._postgres.start()

    def upgrade(self):
        """The second server becomes a later release, whose migration may meet a crash."""
        server = self._site.servers[1]
        server.program = self._site.later_release.result()
        server.kill()
        server.start()
        time.sleep(self._chance.uniform(0, 0.5))
        self.kill_database()

    def restart_database(self):
        self._postgres.stop()
        self._postgres.start()

    def cut(self):
        self._proxy.cut()

    def cut_after_commit(self):
        self._hold_a_write(after_commit=True).cut()

    def stall(self):
        self._proxy.stall()
        self._linger()
        self._chance.choice([self._proxy.resume, self._proxy.cut])()

    def stall_before_commit(self):
        self._hold_a_write(after_commit=False)
        self.stall()

    def stall_after_commit(self):
        self._hold_a_write(after_commit=True)
        self.stall()

    def fill_disk(self):
        with self._postgres.full_disk():
            self._linger()


class Cases:
    def __init__(self, site, count, seed):
        self.site, self.count, self.seed = site, count, seed
        self.postgres, self.server, self.proxy = site.postgres, site.servers[0], site.proxies[0]
        self.client = self.server.client(120)
        self.later = ThreadPoolExecutor().submit

    def new_run(self):
        return self.client.register({"epochs": 10}, corpus=unique())["ids"]

    def nothing_acknowledged_is_lost(self):
        kinds = [name for name in vars(Faults) if not name.startswith("_")]
        if not self.postgres.has_own_disk:
            print("skipped filling the disk: mounting a tmpfs is not allowed")
            kinds.remove("fill_disk")
        chance = random.Random(self.seed)
        plan = (kinds * self.count)[: self.count]
        chance.shuffle(plan)
        if "upgrade" in plan:  # so that faults meet both one release and two
            plan.insert(len(plan) // 2, plan.pop(plan.index("upgrade")))
            self.site.build_later_release()

        workload = Workload(self.seed)
        journals = Journals(workload, self.seed)
        roles = [workload.patient] * 3 + [workload.impatient] * 3 + [journals.holder] * 2
        actors = [role(server) for server in self.site.servers for role in roles]
        actors += [journals.offline(self.site.servers[1]), equator(workload, self.server)]
        with workload.running(actors):
            for number, kind in enumerate(plan, 1):
                print(f"fault {number}: {kind}")
                getattr(Faults(self.site, chance), kind)()
                workload.await_progress()
            until(
                "an equivalence to be undone",
                lambda: "undone" in workload.ledger.equivalences.values(),
            )
        journals.sync(self.server)
        print(", ".join(f"{count} {kind}" for kind, count in sorted(Counter(plan).items())))
        audit(self.server, workload)

    def a_claim_whose_reply_is_lost_goes_to_its_retry(self):
        run = self.new_run()["run"]
        trap = self.proxy.set_trap("take_claims", after_commit=True)
        call = self.later(self.client.claim, run, "a", ttl=3600)
        link = trap.wait()
        self.server.kill()
        link.cut()
        self.server.start()
        claim = call.result()["claim"]
        assert [live["id"] for live in self.client.attempts(run, live=True)] == [claim["id"]]
        assert self.client.claim(run, "b")["action"] == "wait"

    def check_that_it_awaits_the_standby(self, write, interrupt):
        def waiter():
            assert not call.done(), f"answered before the standby had it: {call.result()}"
            return self.postgres.sql(f"SELECT min(pid) {WAITING_FOR_STANDBY}")

        # Or it might be the indexer that waits, with the write behind it.
        until("the index", lambda: self.postgres.sql(IS_CAUGHT_UP))
        self.postgres.configure("synchronous_standby_names", "absent")
        self.postgres.sql("CHECKPOINT")  # That process is the one that takes up the setting.
        call = self.later(write)
        until("the write to wait for the standby", waiter)
        interrupt()
        time.sleep(1)
        until("its retry to wait too", waiter)
        self.postgres.configure("synchronous_standby_names", "")
        call.result()

    def a_write_that_only_the_primary_has_is_not_acknowledged(self):
        def cancel():
            self.postgres.sql(f"SELECT pg_cancel_backend(pid) {WAITING_FOR_STANDBY}")

        def crash():
            self.postgres.kill()
            self.postgres.start()

        for interrupt in cancel, crash:
            run, uri = self.new_run()["run"], f"s3://runs/{unique()}"
            for write in (
                lambda run=run, uri=uri: self.client.record_checkpoint(run, uri, epoch=1),
                lambda run=run: self.client.invalidate(run, "a test"),
            ):
                self.check_that_it_awaits_the_standby(write, interrupt)

    def connections_to_a_vanished_primary_are_not_used_again(self):
        self.new_run()
        vanished = list(self.proxy.links)
        outages = self.server.log.read_text().count("database.lost")
        for link in vanished:
            link.flowing.clear()
        until("an outage", lambda: self.server.log.read_text().count("database.lost") > outages)
        self.server.await_ready()
        # A write on the old connection would be stuck there for 30 seconds.
        self.server.client(25).register({"epochs": 10}, corpus=unique())
        self.proxy.cut()

    def a_cancellation_that_hangs_holds_nothing_up(self):
        model = self.new_run()["model"]

        # Tried again if the server lost its database altogether, for then it does not cancel.
        def has_given_up():
            self.client.resume(model, epochs=10)
            self.proxy.stalls_new_links = True
            self.proxy.set_trap("facts", after_commit=True)
            refusal = refusal_of_look_up(self.server, model)
            self.proxy.traps.clear()
            self.proxy.resume()
            return "did not answer in 10 seconds" in refusal

        until("a look-up to be given up", has_given_up)
        self.client.resume(model, epochs=10)

    def a_server_that_awaits_its_database_can_be_stopped(self):
        self.postgres.stop()
        for server in self.site.servers:
            server.stop()
        self.server.log.unlink()
        self.server.start()
        until("it to say why it waits", lambda: "not available" in self.server.log.read_text())
        assert self.server.process.poll() is None
        self.server.process.send_signal(signal.SIGTERM)
        self.server.process.wait(30)


def main(programs, options):
    cases = Cases(Site(*programs), options.faults, options.seed)
    every = [
        cases.nothing_acknowledged_is_lost,
        cases.a_claim_whose_reply_is_lost_goes_to_its_retry,
        cases.a_write_that_only_the_primary_has_is_not_acknowledged,
        cases.connections_to_a_vanished_primary_are_not_used_again,
        cases.a_cancellation_that_hangs_holds_nothing_up,
        cases.a_server_that_awaits_its_database_can_be_stopped,
    ]
    return run_cases(every, options.cases)


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--faults", type=int, default=13, help="how many; 13 is one of each kind")
parser.add_argument("--seed", type=int, default=1)
parser.add_argument("cases", nargs="*", help="run only these")
arguments = parser.parse_args()
paths = program_in("EXPID_PROGRAM"), program_in("EXPID_RELEASE_PROGRAM")
supervise(lambda: main(paths, arguments), seconds=900 + 20 * arguments.faults)
