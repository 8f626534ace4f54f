"""Launchers of several tokens, on machines that do not all see the same storage."""

import contextlib
import json
import os
import shutil
import uuid
from pathlib import Path

import pytest
from conftest import cli

import expid

pytestmark = pytest.mark.usefixtures("notebook")


@pytest.fixture
def token(client):
    return lambda role: client.create_token(f"t{uuid.uuid4().hex}", role)["token"]


def by_python(corpus, output_dir):
    """Gives whether it trained, and where the result lies."""
    with expid.launch({"epochs": 1}, corpus=corpus, code="v1", output_dir=output_dir) as run:
        if not run.done:
            (run.directory / "w").write_text("weights")
            run.record(run.directory, epoch=1)
    return not run.done, run.result["uri"]


def by_command(corpus, output_dir):
    script = 'echo weights >"${EXPID_OUTPUT_DIR:?}/w"; echo TRAINED >&2'
    options = ["--content-id", corpus, "--code", "v1", "--output-dir", output_dir, "--print", "uri"]
    done = cli("run", *options, "--", "sh", "-c", script)
    return "TRAINED" in done.stderr.split("\n"), done.stdout.strip()


@pytest.fixture(params=[by_python, by_command])
def launch(request, corpus, tmp_path):
    (tmp_path / "project").mkdir()
    os.chdir(tmp_path / "project")
    return lambda: request.param(corpus, tmp_path / "shared" / "runs")


@contextlib.contextmanager
def unmounted(directory):
    """What is written meanwhile lands below the mount point, and is hidden afterwards."""
    aside = directory.rename(f"{directory}-aside")
    directory.mkdir()
    yield
    shutil.rmtree(directory)
    aside.rename(directory)


def records(client, corpus):
    root = client.ids(corpus=corpus)["ids"]["corpus"]
    return [client.checkpoint(it["id"]) for it in client.search(kind="checkpoint", under=root)]


def at(client, corpus, uri):
    return next(it for it in records(client, corpus) if it["uri"] == uri)


def test_a_launch_without_the_mount_spoils_nothing(launch, client, corpus, tmp_path):
    _, first = launch()
    with unmounted(tmp_path / "shared"):
        trained, second = launch()
        assert trained
        assert launch() == (False, second)
    assert [it["missing"] for it in records(client, corpus)] == [False, False]
    assert launch() == (False, first)
    assert cli("get", at(client, corpus, first)["run"]).stdout.strip() == first


def test_a_purge_is_noticed_by_all_and_marked_by_the_owner(
    launch, client, corpus, token, monkeypatch
):
    ann, bob = token("job"), token("job")
    monkeypatch.setenv("EXPID_TOKEN", ann)
    _, hers = launch()
    os.remove(f"{hers}/w")

    monkeypatch.setenv("EXPID_TOKEN", bob)
    trained, his = launch()
    assert trained and not at(client, corpus, hers)["missing"]
    os.remove(f"{his}/w")
    assert launch()[0] and at(client, corpus, his)["missing"]


def test_a_copy_serves_where_the_original_cannot_be_seen(launch, client, corpus, tmp_path):
    shared, mirror = tmp_path / "shared", tmp_path / "mirror"
    _, uri = launch()
    id, copy = at(client, corpus, uri)["id"], uri.replace(str(shared), str(mirror))
    cli("correct", id, "--add-copy", f"s3://archive/{id}")
    shutil.copytree(shared, mirror)
    assert cli("move", shared, mirror, "--copy").stdout == "1 corrected.\n"

    with unmounted(shared):
        assert launch() == (False, copy)
        assert cli("get", id).stdout.strip() == copy
    assert launch() == (False, uri)

    os.remove(f"{uri}/w")
    assert launch() == (False, copy)
    record = client.checkpoint(id)
    assert (record["uri"], record["copies"]) == (f"s3://archive/{id}", [copy])


def test_a_moved_directory(launch, client, tmp_path):
    _, uri = launch()
    (tmp_path / "shared").rename(tmp_path / "archive")
    assert client.move("../shared", "../archive") == {"count": 1, "others": 0}
    assert launch() == (False, uri.replace("/shared/", "/archive/"))

    (tmp_path / "archive").rename(tmp_path / "attic")
    (tmp_path / "archive").symlink_to("attic")
    cli("move", "../archive", "../attic")
    assert launch() == (False, uri.replace("/shared/", "/attic/"))


def test_a_move_of_more_records_than_one_call_takes(client, corpus):
    run = client.register({"steps": 1}, corpus=corpus)["ids"]["run"]
    for step in range(502):
        client.record_checkpoint(run, f"/{corpus}/a/{step}", step=step)
    assert cli("move", f"/{corpus}/a", f"/{corpus}/b").stdout == "502 corrected.\n"
    assert client.move(f"/{corpus}/b", f"/{corpus}/c")["count"] == 502


def test_a_stage_and_its_consumers_take_a_copy(client, corpus, tmp_path, caplog):
    def make():
        options = {"corpus": corpus, "code": "v1", "output_dir": tmp_path / "shared"}
        with expid.stage("encoded", {"merges": 9}, **options) as stage:
            if not stage.done:
                (stage.directory / "out").write_text("tokens")
                stage.record(stage.directory)
        return stage

    first = make()
    with unmounted(tmp_path / "shared"):
        assert not make().done
    assert "this launch alone skips it" in caplog.text

    def read():
        with expid.launch({"epochs": 1}, corpus=first.corpus, code="v1") as run:
            return run.outputs.uri("encoded")

    assert read() == first.output["uri"]
    copy = str(shutil.copytree(first.output["uri"], tmp_path / "copy"))
    client.correct_output(first.output["id"], add_copies=[copy])
    with unmounted(tmp_path / "shared"):
        assert make().output["uri"] == read() == copy
        Path("corpus.json").write_text(json.dumps(first.corpus))
        command = ["sh", "-c", 'echo "$EXPID_ENCODED_URI" | tee "${EXPID_OUTPUT_DIR:?}/w"']
        assert copy in cli("run", "--corpus", "corpus.json", "--code", "v1", "--", *command).stdout


def test_a_cleanup_deletes_one_copy_at_a_time(client, corpus):
    run = client.register({"epochs": 1}, corpus=corpus)["ids"]["run"]
    id = client.record_checkpoint(run, f"s3://{corpus}/1", epoch=1)["id"]
    client.correct_checkpoint(id, add_copies=[f"/{corpus}/1"])
    client.invalidate(run, "a bug")
    assert cli("cleanup", "--within", f"/{corpus}", "--null").stdout == f"/{corpus}/1\0"
    cli("cleanup", "confirm", f"/{corpus}/1")
    assert (client.checkpoint(id)["copies"], client.checkpoint(id)["missing"]) == ([], False)


def test_stopping_the_job_of_another_token(client, corpus, token):
    with expid.Client(token=token("job")) as job:
        run = job.register({"epochs": 1}, corpus=corpus, holder="gpu1")["ids"]["run"]
        with pytest.raises(expid.Refused, match="needs the role writer"):
            job.invalidate(run, "a bug")
        with pytest.raises(expid.Conflict, match="gpu1"):
            client.invalidate(run, "a bug")
        assert "it would stop gpu1" in cli("invalidate", run, "--preview").stderr
        assert "--end-claims" in cli("invalidate", run, "--reason", "a", "--yes", status=4).stderr
        cli("invalidate", run, "--reason", "a", "--yes", "--end-claims")

        job.claim(run, "gpu1")
        assert client.invalidate(run, "a bug", end_claims=True)["counts"]["claims"] == 1
