import json
import math
import re
from datetime import UTC, date, datetime, timedelta
from pathlib import Path

import pytest
from conftest import SOURCE

import expid


def test_every_documented_call_has_a_method():
    source = "".join(Path(m.__file__).read_text() for m in (expid.client, expid.calls))
    page = (SOURCE / "docs/reference/api.md").read_text()
    paths = {re.sub(r"\{\w+\}", "{}", path) for path in re.findall(r"/v1/[\w/{}]+", page)}
    assert len(paths) > 20
    dashboards = {"/v1/activity", "/v1/tickets", "/v1/sessions", "/v1/session"}
    assert {path for path in paths if f'"{path}"' not in source} == dashboards


def test_a_sweep_an_invalidation_and_a_clean_up(client, corpus):
    overrides = [{"model": {"lr": lr}} for lr in (1, 2, 1)] + [{"model": {"epochs": 4}}]
    plan = client.sweep({"lr": 1, "epochs": 2}, overrides, corpus=corpus)
    items, ids = plan["items"], plan["items"][0]["ids"]
    assert (items[2]["duplicate_of"], items[3]["follows"]) == (0, 0)
    dry = client.plan([client.experiment({"epochs": 1}, corpus=corpus)], dry=True)
    with pytest.raises(expid.NotFound):
        client.node(dry["items"][0]["ids"]["model"])

    claim = client.claim(ids["run"], "me", ttl=30)["claim"]["id"]
    assert client.heartbeat(claim)["live"]
    assert [a["id"] for a in client.attempts(ids["model"], live=True)] == [claim]
    first, last = (
        client.record_checkpoint(ids["run"], f"{n}.pt", epoch=n, bytes=10 * n, claim=claim)
        for n in (1, 2)
    )
    assert first["uri"] == str(Path("1.pt").absolute())
    assert client.end(claim, "finished") == client.attempt(claim)
    assert client.resume(ids["model"], epochs=4)["checkpoint"]["id"] == last["id"]
    client.correct_checkpoint(last["id"], metrics={"loss": math.nan})
    assert client.checkpoint(last["id"])["metrics"] == {"loss": "NaN"}
    assert [item["id"] for item in client.cleanup_plan(ids["model"])["items"]] == [first["id"]]

    assert client.preview_invalidation(ids["encoded"])["counts"]["checkpoints"] == 2
    invalidation = client.invalidate(ids["encoded"], "a tokenizer bug")
    assert invalidation["id"] in [i["id"] for i in client.invalidations()]
    assert client.resume(ids["model"], epochs=2)["action"] == "start"
    assert client.cleanup_plan(ids["corpus"])["bytes"] == 30
    assert client.undo_invalidation(invalidation["id"])["undone"]
    assert client.report_missing(last["id"])["checkpoint"]["id"] == first["id"]
    assert client.confirm_deleted([first["id"]])["bytes"] == 10
    assert [c["missing"] for c in client.checkpoints(run=ids["run"])] == [True, True]


def test_lists_go_past_a_page(client, corpus):
    plan = client.sweep({"epochs": 1}, ({"model": {"n": n}} for n in range(1100)), corpus=corpus)
    models = client.descendants(plan["items"][0]["ids"]["corpus"], kind="model")
    assert sorted(model["config"]["n"] for model in models) == list(range(1100))


def test_nodes_and_explanations(client, corpus):
    ids = client.register({"lr": 1, "name": corpus}, corpus=corpus)["ids"]
    node = client.create_node("evaluation", {"set": "a"}, parents={"model": ids["model"]})
    assert json.loads(client.preimage(node["id"]))["config"] == {"set": "a"}
    assert [n["id"] for n in client.ancestors(node["id"], depth=1)] == [ids["model"]]
    client.add_fingerprints(node["id"], {"mine": corpus})
    assert [n["id"] for n in client.search(fingerprint=f"mine:{corpus}")] == [node["id"]]
    output = client.record_output(node["id"], f"s3://b/{corpus}", metrics={"bleu": 1})
    assert client.correct_output(output["id"], pinned=True) == client.output(output["id"])
    assert [o["pinned"] for o in client.outputs(node["id"])] == [True]

    other = {"lr": 2, "name": corpus}
    assert client.explain(other, corpus=corpus)["nearest"][0]["id"] == ids["model"]
    changes = client.diff(ids["run"], client.experiment(other, corpus=corpus))["changes"]
    assert [change["pointer"] for change in changes] == ["/model/lr"]


def test_profiles(client):
    document = {"extends": "default"}
    assert client.preview_profile("ours", document)["refused"] == 0
    assert client.put_profile("ours", document) == client.profile("ours")
    assert {"ours", "default"} <= {profile["name"] for profile in client.profiles()}


def test_search_filters(client, corpus):
    ids = [client.register({"lr": lr, "epochs": 5}, corpus=corpus)["ids"] for lr in (1, 2, 3)]
    models = [each["model"] for each in ids]
    for each, epoch, loss in zip(ids, (5, 1, 1), (0.5, 0.1, 0.9), strict=True):
        client.record_checkpoint(
            each["run"], f"s3://{corpus}/{loss}", epoch=epoch, metrics={"loss": loss}
        )
    client.annotate(models[1], add_tags=["a", "b"])
    client.annotate(models[2], add_tags=["a"])

    def found(*where, **filters):
        filters["under"] = ids[0]["corpus"]
        nodes = list(client.search(*where, **filters))
        assert client.count(*where, **filters) == len(nodes)
        return [models.index(node.get("model", node["id"])) for node in nodes]

    assert found("lr!=2", kind="model", order="newest") == [2, 0]
    assert found(sort="-metrics.loss") == [2, 0, 1]
    assert found(kind="run", state="done") == [0]
    assert found(tag=["a", "b"]) == [1]
    assert found(ids=models[1:], author="admin", profile="default") == [1, 2]
    assert found(ids=[]) == []
    assert found(kind="model", since=date(2020, 1, 1)) == [0, 1, 2]
    assert found(kind="model", until=datetime.now() - timedelta(hours=1)) == []
    assert found(kind="model", until=datetime.now(UTC) + timedelta(hours=1)) == [0, 1, 2]
    with pytest.raises(expid.Refused, match="colour"):
        found(colour="red")


def test_results_are_flat_rows_with_the_same_keys(client, corpus, caplog):
    made = [client.register({"epochs": 1, "opt": {"lr": lr}}, corpus=corpus) for lr in (1, 2, 3)]
    under = made[0]["ids"]["corpus"]
    for each, loss in zip(made, (0.5, math.inf), strict=False):
        run = each["ids"]["run"]
        last = client.record_checkpoint(run, f"s3://rows/{run}", epoch=1, metrics={"loss": loss})

    rows = client.results(under=under, sort="loss")
    assert [(row["opt.lr"], row["metrics.loss"]) for row in rows] == [
        (1, 0.5),
        (2, math.inf),
        (3, None),
    ]
    assert list(rows[0]) == list(rows[2])
    assert client.results("lr<3", under=under, group_over="lr", column=["loss"])[0]["runs"] == 2
    assert [point["epoch"] for point in client.curve(last["id"])] == [1]
    assert {"name": "opt.lr", "role": "field", "varies": True} in client.fields(under=under)
    assert client.results("los<1", under=under) == []
    assert "try metrics.loss<1" in caplog.text


def test_schedule_stats_and_lineage(client, corpus):
    before = client.stats()["totals"]["runs"]
    flat = client.register({"epochs": 10}, corpus=corpus)["ids"]
    cosine = client.register({"epochs": 10, "lr_schedule": "cosine"}, corpus=corpus)["ids"]
    for ids, limit in ((flat, 10), (cosine, 0)):
        assert [(r["id"], r["limit"]) for r in client.schedule(ids["model"])] == [
            (ids["run"], limit)
        ]

    stats = client.stats(interval="hour", periods=3)
    assert (stats["interval"], len(stats["series"])) == ("hour", 3)
    assert stats["totals"]["runs"] == before + 2
    jobs = {event["job"]["name"] for event in client.openlineage(flat["model"])}
    assert f"run/{flat['run']}" in jobs
    assert list(client.verify()) == []


def test_redact(client, corpus):
    config = {"epochs": 1, "licence": "Vb3nM7qW1eR5tY9uI2oP6aS4"}
    ids = client.register(config, corpus=corpus)["ids"]
    assert client.redact(config["licence"], preview=True)["changed"] == {"node": 1}
    marker = client.redact(config["licence"])["marker"]
    assert client.node(ids["model"])["config"] == {"licence": marker}
    assert client.register(config, corpus=corpus)["ids"] == ids


def test_export_and_import(client, corpus):
    ids = [client.register({"n": n, "text": "x" * 900_000}, corpus=corpus)["ids"] for n in range(6)]
    pieces = list(client.export(ids[0]["corpus"]))
    assert len(pieces) > 1
    lines = [json.loads(line) for line in b"".join(pieces).splitlines()]
    assert lines[-1] == {"type": "end", "lines": len(lines) - 1}
    assert [n["id"] for n in lines if n.get("kind") == "model"] == [each["model"] for each in ids]

    assert client.import_(b"".join(pieces))["added"] == 0
    with pytest.raises(expid.Refused):
        client.import_(b"".join(pieces).replace(b'"n":5', b'"n":7'))


def test_search_names_tokens_and_history(client, corpus):
    ids = [client.register({"lr": lr}, corpus=corpus)["ids"] for lr in (1, 2, 3)]
    found = client.search("lr>1", "lr<3", kind="model", under=ids[0]["corpus"])
    assert [node["id"] for node in found] == [ids[1]["model"]]

    cursor = client.events(order="newest", limit=1)["cursor"]
    with expid.Client(token=client.create_token("ci", "writer")["token"]) as writer:
        assert writer.whoami()["name"] == "ci"
        assert writer.set_name("best", ids[0]["model"]) == client.name("best")
        assert writer.annotate("best", add_tags=["good"])["tags"] == ["good"]
    assert [name["name"] for name in client.names("be")] == ["best"]
    assert client.remove_name("best")["id"] == ids[0]["model"]
    assert client.expire_token("ci", 60)["expires"]
    assert client.revoke_token("ci")["revoked"]
    assert not any(token["live"] for token in client.tokens() if token["name"] == "ci")
    assert client.events(cursor=cursor, wait=5)["items"][0]["action"] == "token.made"
