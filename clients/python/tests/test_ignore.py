"""`ignore=` and `--ignore`, in real launches. tests/unit/identity_ignore.c has the rule's cases."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import cli

import expid

TRAIN = """
import argparse, json, os
import expid

parser = argparse.ArgumentParser()
parser.add_argument("--log-every", type=int, default=1)
parser.add_argument("--scale", type=int, default=1)
args = parser.parse_args()
with open("model.json") as file:
    settings = json.load(file)
config = {name: settings[name] for name in ("epochs", "lr", "wandb")}
ignore = ["log_every", "wandb", "tracker", "keep"]
with expid.launch(config, corpus=CORPUS, ignore=ignore, code=CODE) as run:
    if not run.done:
        path = run.directory / (os.environ.get("TRACKER", "a") + str(settings.get("keep")))
        path.write_text(str(config["lr"] * args.scale % args.log_every))
        run.record(path, epoch=1)
print(run.action, run.ids["model"])
"""


@pytest.mark.parametrize("code", [None, "v1"])
def test_fields_options_variables_and_the_config_file(client, corpus, code):
    Path("train.py").write_text(TRAIN.replace("CORPUS", repr(corpus)).replace("CODE", repr(code)))

    def launch(*words, fields=(), **variables):
        config = {"epochs": 1, "lr": 0.1, "wandb": {"project": "a", "key": "k"}} | dict(fields)
        Path("model.json").write_text(json.dumps(config))
        command = [sys.executable, "train.py", *words]
        return subprocess.check_output(command, text=True, env=os.environ | variables).split()

    action, model = launch()
    assert action == "start"
    assert client.node(model)["taken"]["/wandb"] == {"project": "a", "key": "***"}
    assert launch("--log-every", "7", TRACKER="b") == ["done", model]
    assert launch(fields={"wandb": {"tags": ["x"]}, "keep": 3}) == ["done", model]
    assert launch("--scale", "2")[0] == launch(fields={"lr": 0.2})[0] == "start"


def test_a_stage_hands_on_its_corpus(client, corpus):
    def clean(**config):
        with expid.stage("preprocessed", config, corpus=corpus, code="v1", ignore=["jobs"]) as it:
            if not it.done:
                (it.directory / "text").write_text("text")
                it.record(it.directory / "text")
        return it

    first, second = clean(lower=True, jobs=1), clean(lower=True, jobs=8)
    assert (first.action, second.action) == ("start", "done")
    assert client.ids({}, corpus=second.corpus)["ids"]["preprocessed"] == first.node
    assert clean(lower=False, jobs=8).action == "start"


def test_the_client_and_the_command_line_agree(client, corpus, caplog):
    config = {"epochs": 1, "log_every": 5}
    Path("model.json").write_text(json.dumps(config | {"log_every": 9}))
    printed = cli("id", "--json", "--content-id", corpus, "--ignore", "b,log_every", "model.json")
    lineage = {"corpus": corpus, "ignore": ["log_every", "b"]}
    ids = json.loads(printed.stdout)["ids"]
    assert client.register(config, **lineage)["ids"] == ids
    assert client.sweep(config, [{"model": {"log_every": 1}}], **lineage)["items"][0]["ids"] == ids
    nodes = [client.create_node("export", {"jobs": n}, ignore=["jobs"])["id"] for n in (1, 2)]
    assert nodes[0] == nodes[1]

    with expid.launch(config, code="v1", **lineage):
        assert "no field, option or variable is called b" in caplog.text
    with pytest.raises(expid.ConfigError, match="takes a list"):
        expid.launch(config, corpus=corpus, ignore="log_every")
    with pytest.raises(expid.Error, match="the budget, which cannot be ignored"):
        client.ids(config, corpus=corpus, ignore=["epochs"])


@pytest.mark.parametrize("kind", [[], ["--stage", "preprocessed"], ["--stage", "export"]])
def test_expid_run(corpus, kind):
    Path("job.sh").write_text('echo "$TRACKER" > "$EXPID_OUTPUT_DIR/out"\n')

    def run(jobs, *words):
        Path("config.json").write_text(json.dumps({"epochs": 1, "jobs": jobs}))
        os.environ["TRACKER"] = str(jobs)
        options = ["--content-id", corpus, "--code", "job.sh", "--ignore", "jobs,tracker,every"]
        said = cli("run", *kind, *options, "config.json", "--", "sh", "job.sh", *words).stderr
        del os.environ["TRACKER"]
        assert "no field" not in said
        return "expid: done" in said

    assert not run(1, "--every", "5", "--lr", "1")
    assert run(2, "--lr", "1", "--every=6")
    assert not run(2, "--every", "5", "--lr", "2")
