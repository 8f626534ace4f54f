"""Adoption where no framework is needed. trainers/ and tracking/ have the real ones."""

import json
import math
import os
import re
from pathlib import Path

import pytest
from conftest import cli

import expid
from expid.adoption.parameters import config_of, value_of

MARCH = 1_614_600_000  # 2021-03-01T12:00:00Z


def job(folder, config, result=True, name="train"):
    files = {".hydra/config.yaml": config, ".hydra/hydra.yaml": {"hydra": {"job": {"name": name}}}}
    for file, content in (files | ({"metrics.json": {"loss": 0.5}} if result else {})).items():
        Path(folder, file).parent.mkdir(parents=True, exist_ok=True)
        Path(folder, file).write_text(json.dumps(content))
        os.utime(Path(folder, file), (0, MARCH + 3600 * (file == "metrics.json")))


def adopt(corpus, *words):
    options = ["--content-id", corpus, "--result", "metrics.json", "--json"]
    return json.loads(cli("adopt", *options, *words).stdout)


def action(client, corpus, config):
    return client.register(config, corpus=corpus)["next"]["action"]


def test_unknown_code_is_offered_only_through_an_equivalence(client, corpus):
    configs = [{"lr": lr, "epochs": 3} for lr in (1, 2, 3, 4)]
    for at, config in enumerate(configs):
        job(f"multirun/{at}", config, result=at != 2, name="other" if at == 3 else "train")
    adopt(corpus, "multirun")
    for code in ({}, {"code": "<unknown>"}, {"code": "v1"}):
        assert {action(client, corpus, config | code) for config in configs} == {"start"}
        assert "unknown code" in client.explain(configs[0] | code, corpus=corpus)["miss"]

    miss = client.explain(configs[0] | {"code": "v1"}, corpus=corpus)["miss"]
    cli(*re.search(r"expid (equate \w+ \w+)", miss)[1].split(), "--yes", "--reason", "the same")
    # The third job did not finish, and the fourth is another program's.
    after = [action(client, corpus, config | {"code": "v1"}) for config in configs]
    assert after == ["done", "done", "start", "start"]
    assert action(client, corpus, configs[0]) == "start"
    assert action(client, corpus, configs[0] | {"code": "v1", "epochs": 6}) == "start"


def test_known_code_needs_a_sign_that_the_job_finished(client, corpus):
    job("out", config := {"lr": 1, "epochs": 3})
    asked = cli("adopt", "--content-id", corpus, "--code", "v1", "out", status=2)
    assert "--result" in asked.stderr
    adopt(corpus, "--code", "v1", "--result", "model.pt", "out")
    assert action(client, corpus, config | {"code": "v1"}) == "start"
    adopt(corpus, "--code", "v1", "out")
    assert action(client, corpus, config | {"code": "v1"}) == "done"


def test_duplicates_dates_and_repeating(client, corpus):
    for at, lr in enumerate((1, 1, 1, 2)):
        job(f"outputs/{at}", {"lr": lr, "epochs": 5})
    # The index and the totals have taken these in before their dates are moved.
    top = client.register({"lr": 1, "epochs": 5, "code": "v1"}, corpus=corpus)["ids"]["corpus"]
    assert client.count("lr=1", kind="run", under=top) == 1

    report = adopt(corpus, "--code", "v1", "outputs")
    assert report["duplicates"] == {"runs": 2, "epochs": 10, "steps": 0}
    cursor = client.events(order="newest", limit=1)["items"]
    assert adopt(corpus, "--code", "v1", "outputs") == report
    assert client.events(order="newest", limit=1)["items"] == cursor

    first = report["adopted"][0]
    assert first == client.checkpoint(first["id"])
    assert first["created"] > "2022" and first["metrics"] == {"loss": 0.5}  # It has --code.
    attempt = client.attempt(first["claim"])
    assert attempt["created"] == "2021-03-01T12:00:00.000Z"
    assert attempt["ended"] == "2021-03-01T13:00:00.000Z"
    assert client.count(kind="run", under=top, since="2021-03-01", until="2021-03-02") == 2
    stats = client.stats(interval="month", periods=1)
    assert stats["totals"]["runs"] == client.count(kind="run")
    assert stats["series"][0]["runs"] == client.count(kind="run", since="2022-01-01")
    rows = client.call("GET", f"/v1/results?under={top}")["items"]
    assert {it["run"] for it in rows} == {it["run"] for it in report["adopted"]}
    assert not list(client.verify())
    assert client.import_(b"".join(client.export(first["run"])))


def test_a_past_attempt_leaves_what_is_not_its_own(client, corpus):
    run = client.register({"lr": 1}, corpus=corpus)["ids"]["run"]
    checkpoint = client.record_checkpoint(run, f"s3://{corpus}", final=True)
    other = expid.Client(token=client.create_token(corpus, "writer")["token"])
    times = {"started": "2020-01-01T00:00:00Z", "ended": "2999-01-01T00:00:00Z"}
    attempt = {"source": "a", "holder": "b", "outcome": "finished", **times}
    claim = other.add_past_attempt(run, **attempt, checkpoints={checkpoint["id"]: times["started"]})
    assert claim["ended"] < "2999" and not claim["live"]
    assert client.checkpoint(checkpoint["id"]) == checkpoint
    assert not client.node(run)["created"].startswith("2020")
    for change in ({"ended": "today"}, {"checkpoints": {run: times["started"]}}, {"outcome": "x"}):
        with pytest.raises(expid.Refused, match=f"/{next(iter(change))}"):
            client.add_past_attempt(run, **attempt | change)


def test_interpolations_and_secrets(client, corpus):
    config = {"a": {"lr": 1, "same": "${.lr}"}, "b": "${a}", "name": "lr${b.lr}-${hydra:job.name}"}
    config |= {"dir": "${hydra:runtime.output_dir}", "log": "${dir}/log", "n": "${oc.env:N}"}
    job("out/good", config | {"api_key": "hunter2"})
    job("out/cycle", {"a": "${b}", "b": "${a}"})
    job("out/huge", {f"k{n}": f"${{k{n + 1}}}" * 9 for n in range(12)} | {"k12": "x" * 10_000})
    report = adopt(corpus, "--code", "v1", "out")
    assert [Path(it["uri"]).name for it in report["left_out"]] == ["cycle", "huge"]
    section = {"lr": 1, "same": 1}
    expected = {"a": section, "b": section, "name": "lr1-train", "code": "v1"}
    expected["n"] = "<unknown>{oc.env:N}"
    assert client.node(report["adopted"][0]["model"])["config"] == expected
    assert b"hunter2" not in b"".join(client.export(report["adopted"][0]["run"]))


@pytest.mark.parametrize(
    "value",
    [0, -3, 2**70, 0.1, 1.0, 1e-05, 1e16, math.inf, True, None, [1, "a"], {"a": [None]}, "adam", ""]
    + ["007", "1.10", "1_000", "1e999", "[1, 2", "(a)", "(1)", "[" * 5000],
    ids=lambda value: str(value)[:10],
)
def test_a_parameter_is_the_value_that_was_logged(value):
    assert repr(value_of(str(value))) == repr(value)


def test_parameters_nest_again():
    logged = {"optim.lr": "1e-3", "optim/betas": "(0.9, 0.99)", "db": "pg", "db.password": "x"}
    assert config_of(logged) == {
        "optim": {"lr": 0.001, "betas": [0.9, 0.99]},
        "db": {"": "pg", "password": "x"},
    }
    assert "hunter2" not in value_of("Namespace(lr=1, api_key='hunter2')")
