"""This release and later ones share a database. Each case goes on from the one before."""

import json
import subprocess
from pathlib import Path

from support.suite import ENVIRONMENT, POSTGRES, program_in, run_cases, supervise, until

import expid

from .audit import audit
from .postgres import Postgres
from .releases import NEW_PROFILE, NEW_WORDS, Tree
from .rig import Server, is_answered
from .workload import Workload, unique

TEAMS_PROFILE = {"kinds": {"model": {"clear": ["/colour"]}}}
AN_HOUR_PASSES = """UPDATE code_schema SET loaded = loaded - interval '1 hour';
                    UPDATE server SET since = since - interval '1 hour'"""


def logged(server, event):
    lines = server.log.read_text().rpartition("\n")[0].splitlines()
    return [it for it in map(json.loads, lines) if it["event"] == event]


def refusal(call):
    try:
        call()
    except expid.Error as error:
        return str(error)
    raise AssertionError("the call was accepted")


def started(program, name, database):
    server = Server(program, name, database)
    server.start()
    server.await_ready()
    return server


def put_profile(server):
    return server.client().call("PUT", f"/v1/profiles/{NEW_PROFILE}", TEAMS_PROFILE)


def ids_under_profile(server):
    model = {"epochs": 1, "colour": "red"}
    return server.client().register(model, corpus="c", profile=NEW_PROFILE)["ids"]


class Cases:
    def __init__(self, program):
        self.tree = Tree(program)
        self.postgres = Postgres()
        self.workload = Workload(seed=1)
        self.old = started(program, "old", self.postgres.url)
        self.old_code = self.postgres.sql("SELECT name FROM code_schema")
        self.new = Server(self.tree.additive_release(), "new", self.postgres.url)
        put_profile(self.old)
        self.teams_ids = ids_under_profile(self.old)

    def clients_of(self, *servers):
        return [self.workload.patient(server) for server in servers for _ in range(4)]

    def has_old_code(self):
        return self.postgres.sql(f"SELECT to_regnamespace('{self.old_code}') IS NOT NULL") == "t"

    def has_old_server(self):
        code = self.postgres.sql("SELECT name FROM code_schema ORDER BY version DESC LIMIT 1")
        return self.postgres.sql(f"SELECT {code}.has_server_before({self.tree.version})") == "t"

    def a_migration_gives_way_to_a_long_reader_while_writes_go_on(self):
        psql = [POSTGRES / "psql", "-XqAt", self.postgres.url]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
        with self.workload.running(self.clients_of(self.old)):
            with subprocess.Popen(psql, env=ENVIRONMENT, **pipes) as reader:
                reader.stdin.write(b"BEGIN; SELECT count(*) FROM result;\n")
                reader.stdout.readline()
                self.new.start()
                until("the migration to give way", lambda: logged(self.new, "database.busy"))
                self.workload.await_progress()
                assert not logged(self.new, "database.migrated")
            self.new.await_ready()

    def both_serve_and_no_request_fails(self):
        self.postgres.sql(AN_HOUR_PASSES)
        with self.workload.running(self.clients_of(self.old, self.new)):
            assert self.has_old_server()
        for server in self.old, self.new:
            audit(server, self.workload)
            failed = [it for it in logged(server, "request") if (it["status"] or 0) >= 500]
            assert not failed, failed[0]
        assert not logged(self.new, "database.code_dropped")

    def each_runs_its_own_code_and_shows_no_column_that_it_does_not_know(self):
        def orphan(server):
            node = {"kind": "thing", "config": {}, "parents": {"of": "0" * 64}}
            return refusal(lambda: server.client().call("POST", "/v1/nodes", node))

        assert NEW_WORDS in orphan(self.new)
        assert "no node has the ID" in orphan(self.old)
        client = self.old.client()
        made = client.invalidate(self.workload.register(client)["ids"]["model"], "a test")
        assert "added_later" not in made

    def a_teams_profile_keeps_its_name_and_its_ids(self):
        assert ids_under_profile(self.new) == self.teams_ids
        assert not put_profile(self.new)["built_in"]
        assert logged(self.new, "profile.hidden")

    def the_old_release_starts_on_what_the_new_one_made(self):
        self.postgres.sql("CREATE DATABASE second")
        url = self.postgres.url.rpartition("/")[0] + "/second"
        new = started(self.new.program, "second-new", url)
        old = started(self.old.program, "second-old", url)

        # Here the name is the built-in profile's, which means something else than the team's.
        assert "is a built-in profile" in refusal(lambda: put_profile(old))
        built_in = ids_under_profile(new)
        assert built_in["model"] != self.teams_ids["model"]
        Path("built-in.jsonl").write_text(new.command("export", built_in["model"]))
        try:
            self.new.command("import", "built-in.jsonl")
        except AssertionError as error:
            assert "made under the built-in profile" in str(error), error
        else:
            raise AssertionError("models of the built-in profile were taken for the team's")

        run = next(iter(self.workload.ledger.checkpoints.values()))[1]["run"]
        Path("run.jsonl").write_text(self.new.command("export", run))
        old.command("import", "run.jsonl")
        assert list(old.client().checkpoints(run=run))
        new.command("verify")
        old.stop()
        new.stop()

    def a_server_whose_code_has_gone_loads_it_again(self):
        self.postgres.sql(f"DROP SCHEMA {self.old_code} CASCADE")
        self.workload.register(self.old.client(60))
        until("it to say so", lambda: logged(self.old, "database.reloaded"))

    def old_code_goes_once_its_last_server_has(self):
        self.postgres.sql(AN_HOUR_PASSES)
        assert self.has_old_code()
        self.old.stop()
        assert not self.has_old_server()
        until("the old code to go", lambda: not self.has_old_code())
        self.workload.register(self.new.client(0))

    def a_server_that_a_migration_retires_says_so_and_is_not_ready(self):
        latest = started(self.tree.breaking_release(), "latest", self.postgres.url)
        client = self.new.client(0)
        assert not is_answered(lambda: client.register({"epochs": 1}, corpus=unique()))
        until("it to notice", lambda: logged(self.new, "database.incompatible"))
        assert "needs a newer expid" in refusal(client.ready)
        self.new.stop()

        self.old.start()
        assert self.old.process.wait(60) != 0
        assert "needs a newer expid" in self.old.log.read_text()
        audit(latest, self.workload)
        latest.stop()


def main(program):
    cases = Cases(program)
    return run_cases(
        [
            cases.a_migration_gives_way_to_a_long_reader_while_writes_go_on,
            cases.both_serve_and_no_request_fails,
            cases.each_runs_its_own_code_and_shows_no_column_that_it_does_not_know,
            cases.a_teams_profile_keeps_its_name_and_its_ids,
            cases.the_old_release_starts_on_what_the_new_one_made,
            cases.a_server_whose_code_has_gone_loads_it_again,
            cases.old_code_goes_once_its_last_server_has,
            cases.a_server_that_a_migration_retires_says_so_and_is_not_ready,
        ]
    )


path = program_in("EXPID_RELEASE_PROGRAM")
supervise(lambda: main(path), seconds=900)
