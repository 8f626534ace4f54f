import os
import shutil
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from conftest import until

import expid


@pytest.fixture
def launch(corpus, notebook):
    def launch(epochs=2, **options):
        defaults = {"corpus": corpus, "code": "v1", "budget_free": True}
        return expid.launch({"epochs": epochs}, **defaults | options)

    return launch


def save(run, epoch, **facts):
    path = run.directory / f"{epoch}.pt"
    path.write_text("weights")
    return run.record(path, epoch=epoch, **facts)


def train(run):
    """Returns the epochs that it trained."""
    with run:
        if run.done:
            return []
        first = run.checkpoint["epoch"] + 1 if run.checkpoint else 1
        return [save(run, n)["epoch"] for n in range(first, run.budget["epochs"] + 1)]


def outcomes(run):
    return [attempt["outcome"] for attempt in run.client.attempts(run.ids["run"])]


def test_only_what_is_left_is_trained(launch):
    assert train(run := launch(2)) == [1, 2]
    assert (outcomes(run), run.result["bytes"]) == (["finished"], 7)
    assert train(launch(2)) == []
    assert train(launch(4)) == [3, 4]


def test_a_later_launch_asks_once_and_still_sees_an_edit(launch, monkeypatch):
    def read_and_train(epochs):
        with launch(epochs) as run:
            if not run.done:
                Path("notes").read_text()
                save(run, epochs)
        return run.action

    Path("notes").write_text("one")
    assert read_and_train(1) == "start"
    questions, register = [], expid.Client.register
    monkeypatch.setattr(expid.Client, "claim", None)
    monkeypatch.setattr(
        expid.Client, "register", lambda *a, **k: questions.append(k) or register(*a, **k)
    )
    assert (read_and_train(1), read_and_train(2), len(questions)) == ("done", "resume", 2)
    Path("notes").write_text("two")
    assert read_and_train(1) == "start"


def test_code_and_replicate_count(launch):
    Path("train.py").write_text("one")
    assert train(launch(code="train.py")) == [1, 2]
    assert train(launch(code=Path("train.py"), replicate=0)) == []
    assert train(launch(code="train.py", replicate=1)) == [1, 2]
    Path("train.py").write_text("two")
    assert train(launch(code="train.py")) == [1, 2]


def test_bad_arguments(launch, corpus):
    with pytest.raises(TypeError, match="'corpus' is required"):
        expid.launch({})
    with pytest.raises(expid.ConfigError, match="budget_free must be"):
        launch(budget_free="no")
    with pytest.raises(TypeError, match="'replicat'"):
        launch(replicat=1)
    with pytest.raises(expid.ConfigError, match="/model/code"):
        train(expid.launch({"code": "python"}, corpus=corpus, code="v1"))


def test_a_failure_is_on_record_and_the_next_attempt_writes_elsewhere(launch):
    with pytest.raises(ZeroDivisionError), launch() as first:
        save(first, 1)
        print(1 / 0)
    assert train(second := launch()) == [2]
    assert outcomes(second) == ["failed", "finished"]
    assert first.directory != second.directory


def test_an_early_stop(launch):
    with pytest.raises(SystemExit), launch(5) as run:
        save(run, 2, final=True)
        sys.exit(0)
    assert outcomes(run) == ["stopped_early"]
    assert train(launch(5)) == []


def test_checkpoints_that_went(launch, client):
    with launch(3) as run:
        os.remove(save(run, 1)["uri"])
        save(run, 2)
        assert [c["missing"] for c in client.checkpoints(run=run.ids["run"])] == [True, False]
        save(run, 3)
    os.remove(run.result["uri"])
    assert train(launch(3)) == [3]
    shutil.rmtree("runs")
    assert train(launch(3)) == [1, 2, 3]


def test_a_checkpoint_that_cannot_be_looked_at_is_not_missing(launch, monkeypatch):
    def refuse(path, **options):
        raise PermissionError

    train(launch(2))
    with pytest.raises(PermissionError):
        train(launch(3, exists=refuse))
    with monkeypatch.context() as patch:
        patch.setattr(os, "stat", refuse)
        with launch(3, wait=0) as run:
            assert run.checkpoint["epoch"] == 2
    assert outcomes(run) == ["failed", "failed"]  # the second recorded nothing


@pytest.mark.parametrize("variable", ["EXPID_TTL", "EXPID_TIMEOUT"])
@pytest.mark.parametrize("text", ["5m", "nan", "-1"])
def test_bad_seconds(launch, monkeypatch, variable, text):
    monkeypatch.setenv(variable, text)
    with pytest.raises(expid.ConfigError, match=f"{variable} must be a number of seconds"):
        launch()


def test_of_many_launchers_one_trains(launch):
    with ThreadPoolExecutor(8) as pool:
        assert sorted(pool.map(train, [launch() for _ in range(8)])) == [[]] * 7 + [[1, 2]]


def test_heartbeats_keep_the_claim(launch):
    with launch(ttl=1, holder="first"), pytest.raises(expid.Busy, match="first holds"):
        train(launch(wait=2.5))


def test_a_lost_claim(launch, client):
    with pytest.raises(expid.ClaimLost, match="invalidat"), launch(ttl=1) as run:
        client.invalidate(run.ids["encoded"], "a bug")
        until(lambda: run.lost)
        run.check()


def test_a_requeued_slurm_job_takes_over(launch, monkeypatch):
    monkeypatch.setenv("SLURM_ARRAY_JOB_ID", "7")
    monkeypatch.setenv("SLURM_ARRAY_TASK_ID", "3")
    with pytest.raises(expid.ClaimLost), launch() as old:
        save(old, 1)
        assert train(launch(wait=0)) == [2]
        save(old, 2)
    assert outcomes(old) == ["taken_over", "finished"]


def test_a_forked_child_leaves_the_claim_alone(launch):
    with launch() as run:
        if (child := os.fork()) == 0:
            run.__exit__(None, None, None)
            os._exit(0)
        os.waitpid(child, 0)
        save(run, 2)
    assert outcomes(run) == ["finished"]


def test_a_restart_of_the_service(launch, service):
    with launch(ttl=1) as run, ThreadPoolExecutor() as pool:
        service.stop()
        saving = pool.submit(save, run, 2)
        time.sleep(1.5)
        service.start()
        assert saving.result()["epoch"] == 2
    assert outcomes(run) == ["finished"]


def test_a_stage(client, corpus):
    encoded = client.register(corpus=corpus)["ids"]["encoded"]

    def encode():
        with expid.stage(encoded, output_dir="data") as stage:
            if not stage.done:
                with pytest.raises(expid.ConfigError, match="absent or empty"):
                    stage.record(stage.directory)
                (stage.directory / "shards").mkdir()
                (stage.directory / "shards/0").write_text("tokens")
                stage.record(stage.directory)
        return stage.action, stage.output["uri"]

    action, uri = encode()
    assert (action, encode()) == ("start", ("done", uri))
    with expid.launch({"epochs": 2}, corpus=corpus) as run:
        assert run.outputs["encoded"]["uri"] == uri
    Path(uri, "shards/0").unlink()  # as a purge of scratch space does
    assert encode()[0] == "start"


def test_launches_in_one_process_each_count_what_they_read(launch):
    def action(text):
        Path("scale").write_text(text)
        with launch() as run:
            if not run.done:
                Path("scale").read_text()
                save(run, 2)
        return run.action

    assert [action(text) for text in "1212"] == ["start", "start", "done", "done"]


def test_what_an_earlier_launch_read_may_still_be_in_memory(launch):
    Path("scale").write_text("1")
    with launch() as first:
        Path("scale").read_text()
        save(first, 2)
    train(second := launch(replicate=1))
    assert any(name.endswith("scale") for name in second.result["inputs"])


def test_a_label_alone_does_not_cross_budgets(launch, capsys):
    train(launch(2, budget_free=False))
    assert train(launch(3, budget_free=False)) == [1, 2, 3]
    assert "expid: start: the run of 2 epochs is not reused" in capsys.readouterr().err


def test_a_reuse_is_announced(launch, capsys):
    train(launch(2))
    capsys.readouterr()
    train(launch(2))
    assert capsys.readouterr().err.startswith("expid: done: this run has ")
    train(launch(3))
    assert capsys.readouterr().err.startswith("expid: resume: the run of 2 epochs is the same")


def test_a_declared_decay_shares_the_trunk(launch):
    train(launch(4, budget_free=None, decay={"epochs": 1}))
    assert train(launch(6, budget_free=None, decay={"epochs": 1})) == [4, 5, 6]


def test_a_budget_in_another_field_and_a_config_with_includes(corpus, notebook):
    def launch(epochs):
        config = {"defaults": ["base"], "optim": {"n_epoch": epochs}}
        options = {"budget_field": "optim.n_epoch", "budget_free": True, "ignore": ["log"]}
        return expid.launch(config, corpus=corpus, code="v1", **options)

    assert (train(launch(2)), train(launch(3))) == ([1, 2], [3])


def test_a_result_without_inputs_serves_until_a_file_is_written(launch, client, tmp_path):
    Path("weights.json").write_text("1")
    with launch() as run:
        run.fail("it is recorded by hand instead")
    client.record_checkpoint(run.ids["run"], "s3://bucket/old", epoch=run.budget["epochs"])
    with launch() as run:
        assert run.done
    time.sleep(0.02)  # A file's time may lag behind the clock.
    Path("weights.json").write_text("2")
    with launch() as run:
        assert run.action == "start"


def test_a_heartbeat_completes_only_what_was_recorded_before_its_inputs_were_gathered(
    client, corpus
):
    run = client.register({"epochs": 2}, corpus=corpus)["ids"]["run"]
    claim = client.claim(run, "me", inputs={})["claim"]["id"]
    first = client.record_checkpoint(run, "s3://bucket/1", epoch=1, claim=claim)
    time.sleep(0.01)
    expires = client.heartbeat(claim)["expires"]
    second = client.record_checkpoint(run, "s3://bucket/2", epoch=2, claim=claim)
    client.heartbeat(claim, inputs={"a": "absent"}, as_of=expires)
    assert [client.checkpoint(it["id"])["pending"] for it in (first, second)] == [False, True]
