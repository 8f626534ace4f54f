import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from conftest import until

import expid

pytestmark = pytest.mark.usefixtures("notebook")


def make(kind, config=None, text="tokens", **options):
    with expid.stage(kind, config, **{"code": "v1"} | options) as stage:
        if not stage.done:
            (stage.directory / "out").write_text(text)
            stage.record(stage.directory)
    return stage


def train(corpus, **options):
    with expid.launch({"epochs": 1}, corpus=corpus, code="v1", **options) as run:
        if not run.done:
            (run.directory / "w").write_text(run.outputs.uri("encoded"))
            run.record(run.directory, epoch=1)
    return run


def test_the_fields_of_each_stage(client, corpus):
    cleaning = make("preprocessed", {"vocab_filter": 1}, corpus=corpus)
    encoding = make("encoded", {"merges": 9}, corpus=cleaning.corpus)
    whole = {"content_id": corpus, "preprocessing": {"vocab_filter": 1}, "encoder": {"merges": 9}}
    ids = client.ids(corpus=whole)["ids"]
    assert (cleaning.node, encoding.node) == (ids["preprocessed"], ids["encoded"])
    assert encoding.corpus == whole
    assert make(encoding.node).done
    with pytest.raises(expid.ConfigError, match="/corpus/encoder"):
        make("encoded", {"merges": 8}, corpus=whole)
    with pytest.raises(expid.ConfigError, match="takes corpus="):
        make("encoded")


def test_a_model_follows_the_bytes_of_its_stage(corpus):
    actions = []
    for code, text in [("v1", "a"), ("v2", "a"), ("v3", "b"), ("v1", "a")]:
        stage = make("encoded", corpus=corpus, code=code, text=text)
        actions.append((stage.action, train(corpus).action))
    assert actions == [("start", "start"), ("start", "done"), ("start", "start"), ("done", "done")]


def test_a_stage_that_is_out_of_date_stops_its_consumer(corpus):
    Path("encode.sh").write_text("one")
    with expid.stage("encoded", corpus=corpus, code="encode.sh") as stage:
        (stage.directory / "out").write_text("tokens")
        stage.record(stage.directory)
    Path("encode.sh").write_text("two")
    with pytest.raises(expid.Error, match="stage encoded .*encode.sh has changed"):
        expid.launch({"epochs": 1}, corpus=corpus, code="encode.sh").__enter__()


def test_a_stage_that_was_never_made(corpus):
    with pytest.raises(expid.Error, match="the stage encoded has no output"):
        train(corpus)


def test_a_purged_output_leaves_its_models_done(corpus):
    stage = make("encoded", corpus=corpus)
    train(corpus)
    shutil.rmtree(stage.output["uri"])
    assert train(corpus).done
    with pytest.raises(expid.Error, match="is gone"):
        train(corpus, replicate=1)


def test_a_consumer_waits_for_the_stage(corpus, caplog):
    with ThreadPoolExecutor() as pool:
        with expid.stage("encoded", corpus=corpus, code="v1") as stage:
            training = pool.submit(train, corpus)
            until(lambda: "waiting for" in caplog.text)
            (stage.directory / "out").write_text("tokens")
            stage.record(stage.directory)
        assert training.result().outputs["encoded"]["id"] == stage.output["id"]


def test_a_kind_of_ones_own(corpus):
    make("encoded", corpus=corpus)
    parents = {"model": train(corpus).result["id"]}
    assert [make("evaluation", {"k": k}, parents=parents).done for k in (1, 1, 2)] == [
        False,
        True,
        False,
    ]


def test_a_stage_that_changes_its_input_serves_until_someone_else_does(corpus):
    Path("count").write_text("1")
    with expid.stage("encoded", corpus=corpus, code="v1") as stage:
        (stage.directory / "out").write_text(Path("count").read_text())
        Path("count").write_text("2")
        stage.record(stage.directory)
    assert train(corpus).outputs["encoded"]["id"] == stage.output["id"]
    Path("count").write_text("3")
    with pytest.raises(expid.Error, match="count has changed"):
        train(corpus)


def test_an_output_of_unknown_code_serves_consumers_but_not_the_stage(client, corpus):
    Path("tokens").write_text("by hand")
    client.record_output(client.register(corpus=corpus)["ids"]["encoded"], "tokens")
    assert train(corpus).action == "start"
    assert [make("encoded", corpus=corpus).action for _ in range(2)] == ["start", "done"]
    assert train(corpus).action == "start"
