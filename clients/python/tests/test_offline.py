"""Launches with EXPID_OFFLINE=1, and what syncing makes of them."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import PROGRAM, cli
from outages import journals

import expid
from expid.masking import masked, masked_record
from expid.offline import OfflineClient

TRAIN = """
import json, os
import expid

with open("model.json") as file:
    config = json.load(file)
with expid.launch(config, corpus=CORPUS) as run:
    if not run.done:
        data = open("data.txt").read()
        for epoch in range(run.checkpoint["epoch"] if run.checkpoint else 0, config["epochs"]):
            (run.directory / f"{epoch}").write_text(data)
            run.record(run.directory / f"{epoch}", epoch=epoch + 1)
            print(epoch + 1, flush=True)
            if os.environ.get("SLURM_JOB_ID") == str(epoch + 1):
                os._exit(9)
"""

JOB = """
for epoch in $(seq $((${EXPID_CHECKPOINT_EPOCH:-0} + 1)) "$EXPID_EPOCHS"); do
    cat data.txt >"$EXPID_OUTPUT_DIR/$epoch"
    PROGRAM checkpoint --epoch "$epoch" --uri "$EXPID_OUTPUT_DIR/$epoch" >&2
    echo "$epoch"
    [ "$epoch" != "${SLURM_JOB_ID:-}" ] || exit 9
done
"""


@pytest.fixture(params=["python", "expid run"])
def train(request, corpus, gate):
    Path("data.txt").write_text("one")
    Path("model.json").write_text('{"epochs": 3, "output_dir": "out", "api_key": "hunter2"}')
    if request.param == "python":
        Path("train.py").write_text(TRAIN.replace("CORPUS", repr(corpus)))
        command = [sys.executable, "train.py"]
    else:
        Path("job.sh").write_text(JOB.replace("PROGRAM", PROGRAM))
        command = [PROGRAM, "run", "--content-id", corpus, "--code", "job.sh", "model.json"]
        command += ["--", "sh", "job.sh"]

    def train(offline=True, stop=None):
        """Gives the epochs that it trained."""
        variables = os.environ | {"SLURM_JOB_ID": str(stop)}
        if offline:
            variables |= {"EXPID_OFFLINE": "1", "EXPID_URL": gate.url}
            del variables["EXPID_TOKEN"]
        done = subprocess.run(command, env=variables, capture_output=True, text=True)
        assert done.returncode == (9 if stop else 0), done.stderr
        assert not gate.calls
        print(done.stderr)
        return [int(word) for word in done.stdout.split()]

    return train


def run_of(client, corpus):
    return next(client.search(f"corpus.content_id={corpus}", kind="run"))["id"]


def corpus_node(client, corpus):
    return client.register(corpus=corpus)["ids"]["corpus"]


def edit_launches(**members):
    for journal in journals():
        launch, rest = journal.read_text().split("\n", 1)
        entry = json.loads(launch)
        entry["body"] |= members
        journal.write_text(f"{json.dumps(entry)}\n{rest}")


def test_it_resumes_and_is_done_online_once_synced(train, client, corpus):
    assert train(stop=1) == [1]
    assert train() == [2, 3]
    assert train() == []
    assert not any("hunter2" in it.read_text() for it in journals())

    assert cli("sync").stdout.count("separate attempt\n") == 2
    assert "nothing to send" in cli("sync").stderr
    run = run_of(client, corpus)
    assert [(it["outcome"], it["separate"]) for it in client.attempts(run)] == [
        ("failed", True),
        ("finished", True),
    ]
    first, second, _ = client.checkpoints(run=run)
    assert second["from"] == first["id"]
    assert train(offline=False) == []
    assert train() == []
    Path("data.txt").write_text("two")
    assert train(offline=False) == [1, 2, 3]


def test_only_the_same_request_with_the_same_inputs_is_resumed(train):
    assert train(stop=2) == [1, 2]
    Path("data.txt").write_text("two")
    assert train(stop=1) == [1]
    Path("data.txt").write_text("one")
    assert train() == [3]
    Path("model.json").write_text('{"epochs": 4}')
    assert train(stop=1) == [1]


def test_an_invalidation_since_the_launch(train, client, corpus):
    node = corpus_node(client, corpus)
    client.invalidate(node, "before")
    train()
    assert "invalid" not in cli("sync").stdout

    Path("model.json").write_text('{"epochs": 1}')
    client.invalidate(node, "again")
    train()
    edit_launches(time=4e9)  # The node's clock is far ahead.
    client.invalidate(node, "the same, which finds nothing new")
    assert "invalid: again" in cli("sync").stdout
    assert train() == [1]


def test_another_machines_clock_is_believed_only_if_asked(train, client, corpus):
    client.invalidate(corpus_node(client, corpus), "before")
    train()
    edit_launches(boot="another")
    assert "invalid" not in cli("sync", "--trust-clock").stdout

    Path("data.txt").write_text("two")
    train()
    edit_launches(boot="another")
    assert "invalid: before" in cli("sync").stdout


def test_a_stage_that_it_may_have_read_counts(train, client, corpus):
    stage = client.register(corpus=corpus)["ids"]["encoded"]
    client.record_output(stage, f"s3://data/{corpus}", digest="one")
    train()
    cli("sync")
    assert train(offline=False) == []
    client.record_output(stage, f"s3://data/{corpus}", digest="two")
    assert train(offline=False, stop=1) == [1]


def test_a_wrong_guess_of_the_budget_serves_nobody(client, corpus, notebook, monkeypatch):
    budget = [{"unit": "steps", "fields": "/iterations"}]
    client.put_profile(corpus, {"kinds": {"model": {"replace": ["budget"], "budget": budget}}})

    def launch():
        config = {"epochs": 1, "iterations": 500}
        return expid.launch(config, corpus=corpus, code="v1", profile=corpus)

    monkeypatch.setenv("EXPID_OFFLINE", "1")
    with launch() as run:
        (run.directory / "weights").write_text("after one epoch")
        run.record(run.directory, epoch=run.budget["epochs"], final=True)
        with pytest.raises(expid.Error, match="offline, it is not known where"):
            run.outputs["encoded"]
    assert "assumed another budget" in cli("sync").stderr
    monkeypatch.delenv("EXPID_OFFLINE")
    with launch() as run:
        assert run.action == "start"


def test_a_directory_that_another_launch_has_overwritten(corpus, notebook, monkeypatch):
    monkeypatch.setenv("EXPID_OFFLINE", "1")
    Path("out").mkdir()
    for rate in 0.1, 0.2, 0.1:
        with expid.launch({"epochs": 1, "lr": rate}, corpus=corpus, code="v1") as run:
            assert run.action == "start"
            Path("out/weights").write_text(str(rate))
            run.record("out", epoch=1)


@pytest.mark.parametrize(
    ("profile", "model"),
    [
        (None, {"lr": 1}),
        (None, {"epochs": 0, "max_steps": "20", "log_dir": "logs"}),
        (None, {"max_epochs": 2, "training": {"epochs": 3, "out_dir": "o"}, "num_epochs": None}),
        ("transformers", {"max_steps": -1, "num_train_epochs": 2.5, "output_dir": "o"}),
        ("transformers", {"max_steps": 7, "num_train_epochs": 3, "config": {"epochs": 1}}),
        ("lightning", {"trainer": {"max_epochs": -1, "max_steps": 7}}),
        ("lightning", {"trainer": {"max_epochs": 2, "max_steps": 7}}),
    ],
)
def test_the_assumptions_are_those_of_the_built_in_profiles(client, profile, model):
    assumed, real = (it.ids(model, corpus="c", profile=profile) for it in (OfflineClient(), client))
    assert assumed["budget"] == real["budget"]
    assert sorted(map(str, assumed["taken"])) == sorted(map(str, real["taken"]))


SECRET = "Zq8x1LmP0vT7rB4nK2wY"


@pytest.mark.parametrize(
    "model",
    [
        {"wandb": {"project": "demo", "key": SECRET}},
        {"token": SECRET, "slackToken": SECRET, "openai_key": SECRET, "HF-TOKEN": SECRET},
        {"credentials": {"user": [SECRET]}, "db_password": SECRET},
        {"connection_string": f"AccountName=demo;AccountKey={SECRET}"},
        {"alert_webhook_url": f"https://example.invalid/bot/{SECRET}"},
        {"env": [{"name": "WANDB_API_KEY", "value": SECRET}]},
        {"overrides": ["--api-key", SECRET, f"--token={SECRET}", f"wandb.api_key={SECRET}"]},
        {"command": f"train --token {SECRET}", "api_keys": {"openai": SECRET}},
        {"headers": [f"Authorization: Bearer {SECRET}"], "a": f"Bearer {SECRET}"},
        {"data": f"postgres://me:{SECRET}@db/x", "code": {f"https://{SECRET}@git/x": "label"}},
        {"data": f"https://data/x?sig={SECRET}", "note": f"use hf_{SECRET}{SECRET}"},
    ],
)
def test_a_journal_holds_no_secret(model):
    assert SECRET not in json.dumps(masked(model))


def test_a_journal_is_private_and_apart_from_the_outputs(corpus, notebook, monkeypatch):
    monkeypatch.setenv("EXPID_OFFLINE", "1")
    monkeypatch.delenv("EXPID_JOURNAL_DIR", raising=False)
    monkeypatch.setenv("XDG_STATE_HOME", str(Path("state").absolute()))
    umask = os.umask(0)
    try:
        with expid.launch({"epochs": 1, "ours": SECRET}, corpus=corpus, code="v1") as run:
            (run.directory / "weights").write_text("w")
            run.record(run.directory / "weights", epoch=1)
    finally:
        os.umask(umask)
    [journal] = [it for it in Path().rglob("*") if it.is_file() and SECRET in it.read_text()]
    assert journal.parent == Path("state/expid/journal/offline")
    assert journal.stat().st_mode & 0o777 == 0o600
    assert {it.stat().st_mode & 0o777 for it in journal.parents[:-1]} == {0o700}


def test_no_config_is_written_where_a_file_cannot_be_private(corpus, notebook, monkeypatch):
    monkeypatch.setenv("EXPID_OFFLINE", "1")

    def as_on_a_shared_mount(path, flags):
        os.fchmod(descriptor := os.open(path, flags), 0o644)
        return descriptor

    monkeypatch.setattr("expid.journal._private", as_on_a_shared_mount)
    with (
        pytest.raises(expid.Error, match="other users could read it.*EXPID_JOURNAL_DIR"),
        expid.launch({"epochs": 1, "ours": SECRET}, corpus=corpus, code="v1"),
    ):
        pass
    assert [it.read_text() for it in journals()] == [""]


def test_what_is_no_secret_stays():
    model = {"eos_token": "<|end|>", "label_key": "answer", "revision": SECRET, "max_tokens": 5}
    model |= {"tokenizer": "gpt2", "code": {"secret.py": "sha256:" + "0" * 64, "v1": "label"}}
    model |= {"state_key": "ModelCheckpoint{'monitor': 'val_loss', 'every_n_epochs': 1}"}
    assert masked(model) == model
    record = {"uri": "/runs/key", "inputs": {"data/tokens.txt": "sha256:" + "a1" * 32}}
    assert masked_record(record) == record


def test_a_checkpoint_that_is_gone_is_passed_over(train):
    assert train(stop=2) == [1, 2]
    max(Path("runs").glob("*/*/[0-9]")).unlink()
    assert train() == [2, 3]
    assert len(journals()) == 2
