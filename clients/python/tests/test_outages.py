"""A training goes on while the service is away, and loses nothing."""

import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from conftest import PROGRAM, TOKEN, cli, until
from outages import journals

import expid
from expid import backlog, claims


@pytest.fixture
def launch(corpus, gate, notebook):
    def launch(**options):
        defaults = {"corpus": corpus, "code": "v1", "client": expid.Client(gate.url)}
        return expid.launch({"epochs": 3}, **defaults | options)

    return launch


@pytest.fixture
def no_sender(monkeypatch):
    """As if the process ended before its thread could send anything."""
    monkeypatch.setattr(backlog.Backlog, "_keep_sending", lambda self: None)


def save(run, epoch, name=None, **facts):
    path = Path(name) if name else run.directory / f"{epoch}.pt"
    path.write_text(f"weights {epoch} of {run.next['claim']['id']}")
    return run.record(path, epoch=epoch, **facts)


def stored(client, run):
    return [(it["epoch"], it["missing"], it["invalid"]) for it in client.checkpoints(run=run)]


def attempts(client, run):
    return [(it["outcome"], it["separate"]) for it in client.attempts(run)]


@pytest.mark.parametrize("trouble", ["closed", "frozen", "no reply", 500, 503, 429, 401])
def test_records_wait_in_the_journal(launch, gate, client, trouble, monkeypatch):
    monkeypatch.setattr(claims, "_PATIENCE", 1.0 if trouble == "frozen" else 30.0)
    monkeypatch.setattr(backlog, "_PATIENCE", 2.0)
    with launch() as run:
        gate.trouble = trouble
        first = save(run, 1, best=True)
        provisional = first["id"]
        run._correct(first, best=False)
        Path(save(run, 2)["uri"]).unlink()
        save(run, 3, metrics={"loss": float("nan")})
        assert run.result["outcome"] == "finished"
        assert TOKEN not in journals()[0].read_text()
        assert journals()[0].stat().st_mode & 0o077 == 0
        gate.trouble = None
        until(lambda: not journals())

    run_id = run.ids["run"]
    assert stored(client, run_id) == [(1, False, False), (2, True, False), (3, False, False)]
    assert client.checkpoint(provisional)["id"] == first["id"] != provisional
    assert not client.checkpoint(provisional)["best"]
    assert client.checkpoint(run.result["id"]).keys() - {"names"} <= run.result.keys()
    until(lambda: attempts(client, run_id) == [("finished", False)])


def test_a_stage_and_an_edited_config_file(corpus, gate, client, notebook):
    Path("stage.json").write_text('{"lower": true, "more": 1}')
    options = {"corpus": corpus, "code": "v1", "client": expid.Client(gate.url)}
    with expid.stage("preprocessed", Path("stage.json"), **options) as stage:
        gate.trouble = "closed"
        Path("stage.json").write_text('{"lower": true, "more": 2}')
        (stage.directory / "text").write_text("text")
        stage.record(stage.directory)
    gate.trouble = None
    until(lambda: not journals())
    assert [it["uri"] for it in client.outputs(stage.node)] == [str(stage.directory)]
    assert attempts(client, stage.node) == [("finished", False)]


def train_during_an_outage(launch, gate, **options):
    with launch(**options) as run:
        save(run, 1)
        gate.trouble = "closed"
        save(run, 2, "last.pt")
        save(run, 3, "last.pt")
    gate.trouble = None
    return run.ids["run"]


def test_the_next_launch_sends_what_is_left(launch, gate, no_sender):
    train_during_an_outage(launch, gate)
    with launch() as run:
        assert run.done
    assert not journals()


def test_sending_twice_and_at_once(launch, gate, client, no_sender):
    run = train_during_an_outage(launch, gate)
    copies = [shutil.copytree(journals()[0].parent, f"copy-{n}") for n in range(4)]
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda path: cli("sync", path), [*copies[:3], copies[0]]))
    assert stored(client, run) == [(1, False, False), (2, True, False), (3, False, False)]
    events = client.events(node=run)["items"]
    assert "stored under its claim" in cli("sync", copies[3]).stdout
    assert client.events(node=run)["items"] == events
    assert attempts(client, run) == [("finished", False)]


def test_a_torn_line_is_all_that_is_lost(launch, gate, client, no_sender):
    with launch() as run:
        gate.trouble = "closed"
        save(run, 1)
        save(run, 2)
        journals()[0].write_bytes(journals()[0].read_bytes()[:-20])
        save(run, 3)
    assert "torn lines that are lost: 1" in cli("sync").stderr
    assert stored(client, run.ids["run"]) == [(1, False, False), (3, False, False)]


def test_a_refused_record_holds_up_no_other(launch, gate, client, no_sender):
    with launch() as run:
        gate.trouble = "closed"
        save(run, 4)
        save(run, 3)
    assert "4 is past the run's budget" in cli("sync", status=1).stderr
    assert stored(client, run.ids["run"]) == [(3, False, False)]


def test_a_journal_that_cannot_be_written(launch, gate, client, monkeypatch):
    Path("file").touch()
    monkeypatch.setenv("EXPID_JOURNAL_DIR", "file/journals")
    run = train_during_an_outage(launch, gate)
    until(lambda: attempts(client, run) == [("finished", False)])
    assert len(stored(client, run)) == 3


def test_no_credential_is_kept(launch, gate, no_sender):
    with launch() as run:
        gate.trouble = "closed"
        with pytest.raises(expid.ConfigError, match="credential"):
            run.record("s3://me:hunter2@runs/1", epoch=1)
        save(run, 1, inputs={"https://me:hunter2@data/x": "v1"})
        run.fail("no access with password=hunter2")
    assert "hunter2" not in journals()[0].read_text()


def test_a_claim_that_was_lost_meanwhile(launch, gate, client, no_sender):
    run = train_during_an_outage(launch, gate, holder="job")
    claim = client.claim(run, "job", fresh=True)["claim"]["id"]
    theirs = client.record_checkpoint(run, "last.pt", epoch=2, claim=claim)
    assert "separate attempt" in cli("sync").stdout

    assert attempts(client, run) == [("taken_over", False), (None, False), ("failed", True)]
    assert client.checkpoint(theirs["id"])["missing"]  # The lost job may have written there last.
    assert stored(client, run)[2:] == [(2, True, False), (3, True, False)]
    assert client.heartbeat(claim)["live"]


def test_a_separate_result_replaces_none(launch, gate, client, no_sender):
    with launch(holder="job") as run:
        gate.trouble = "closed"
        save(run, 3, final=True)
    gate.trouble, run = None, run.ids["run"]
    claim = client.claim(run, "job")["claim"]["id"]
    theirs = client.record_checkpoint(run, "s3://runs/" + claim, epoch=3, claim=claim)
    client.end(claim)
    cli("sync")
    assert attempts(client, run)[2] == ("finished", True)
    with launch() as again:
        assert again.result["id"] == theirs["id"]
    client.correct_checkpoint(theirs["id"], missing=True)
    with launch() as again:
        assert again.done and again.result["id"] != theirs["id"]


def test_an_invalidation_is_not_escaped(launch, gate, client, no_sender):
    run = train_during_an_outage(launch, gate)
    client.invalidate(run, "bad data")
    assert "invalid: bad data" in cli("sync").stdout
    assert [invalid for _, _, invalid in stored(client, run)] == [True] * 3
    cli("verify")


JOB = """
save() {
    echo "$1" >"$EXPID_OUTPUT_DIR/$1"
    PROGRAM checkpoint --epoch "$1" --uri "$EXPID_OUTPUT_DIR/$1"
}
step() { echo; read -r _; }
for word; do case $word in [0-9]) save "$word" >&2;; *) $word;; esac; done
"""


class Job(subprocess.Popen):
    """An `expid run` whose job pauses at each word `step`."""

    def __init__(self, gate, corpus, *words):
        Path("job.sh").write_text(JOB.replace("PROGRAM", PROGRAM))
        Path("model.json").write_text('{"epochs": 3}')
        run = [PROGRAM, "run", "--url", gate.url, "--ttl", "600", "--holder", "job"]
        run += ["--content-id", corpus, "--code", "v1", "model.json", "--", "sh", "job.sh", *words]
        super().__init__(run, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)

    def pause(self):
        assert self.stdout.readline() == b"\n"

    def go_on(self):
        self.stdin.write(b"\n")


def run_of(client, corpus):
    return next(client.search(f"corpus.content_id={corpus}", kind="run"))["id"]


@pytest.mark.parametrize("words", ["1 step 2 3", "1 2 3 step", "1 step 2"])
def test_expid_run_ends_during_an_outage(gate, corpus, client, words):
    with Job(gate, corpus, *words.split()) as job:
        job.pause()
        gate.trouble = "closed"
        job.go_on()
    assert job.returncode == 0
    cli("sync")
    run = run_of(client, corpus)
    # The directory is the result only of a job that has recorded none itself.
    last = 3 if "3" in words else None
    assert [epoch for epoch, _, _ in stored(client, run)] == [1, 2, last]
    assert attempts(client, run) == [("finished", False)]
    assert not any(it["pending"] for it in client.checkpoints(run=run))


@pytest.mark.parametrize("is_lost", [False, True])
def test_expid_run_sends_when_the_service_returns(gate, corpus, client, is_lost):
    with Job(gate, corpus, "step", "1", "2", "step", "3") as job:
        job.pause()
        gate.trouble = 500
        job.go_on()
        job.pause()
        run = run_of(client, corpus)
        if is_lost:
            client.claim(run, "job")
        gate.trouble = None
        job.go_on()
    assert job.returncode == 0 and not journals()
    assert [epoch for epoch, _, _ in stored(client, run)] == [1, 2, 3]
    lost = [("taken_over", False), (None, False), ("finished", True)]
    assert attempts(client, run) == (lost if is_lost else [("finished", False)])
