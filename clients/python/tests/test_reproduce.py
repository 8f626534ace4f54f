"""`expid reproduce` and `expid get`, as used by somebody who has only an ID."""

import json
import shutil
import tomllib
from pathlib import Path

import pytest
from colleagues import Project, shell, shown
from conftest import cli

from expid.source.restore import config_file_text, without_digests

both_launchers = pytest.mark.parametrize("launcher", ["run", "python"])


@both_launchers
def test_a_clean_launch_comes_back_from_the_remote(tmp_path, corpus, launcher):
    project = Project(tmp_path, launcher, corpus)
    run = project.launch()
    project.edit()
    project.commit()
    project.hide()
    done = project.reproduce(run[:8])
    assert f"from {project.remote}" in done.stderr and "is as recorded" in done.stderr
    assert "the package" not in done.stderr and "the input" not in done.stderr
    assert project.assert_launches(run, done.stdout) == f"(0.1, 1.0, {len(corpus)})"


@both_launchers
def test_uncommitted_changes_come_back_from_the_patch(tmp_path, corpus, launcher):
    project = Project(tmp_path, launcher, corpus)
    project.edit()
    project.configure(lr=0.5)
    run = project.launch()
    project.run("git checkout -q . && rm extra.py")
    done = project.reproduce(run)
    assert "applied its uncommitted changes" in done.stderr
    assert project.assert_launches(run, done.stdout) == "(0.5, 1.0, 7)"


@both_launchers
def test_an_uncommitted_config_comes_back_from_the_record(tmp_path, corpus, launcher):
    project = Project(tmp_path, launcher, corpus)
    project.configure(lr=1e-5, epochs=3)
    run = project.launch()
    project.hide()
    done = project.reproduce(run)
    assert "from the record" in done.stderr
    assert project.assert_launches(run, done.stdout) == f"(1e-05, 1.0, {len(corpus)})"


@both_launchers
def test_a_project_without_git_and_with_absolute_paths(tmp_path, corpus, launcher):
    project = Project(tmp_path, launcher, corpus)
    shutil.rmtree(project.root / ".git")
    outside = shutil.move(project.root / "model.json", tmp_path / "my model.json")
    project.command = project.command.replace("model.json", f"'{outside}'")
    project.command = project.command.replace("--code ", f"--code {project.root}/")
    run = project.launch()
    project.run(f"rm *.py '{outside}'")
    assert project.assert_launches(run, project.reproduce(run).stdout).startswith("(0.1, 1.0")


@both_launchers
def test_modules_are_imported_from_the_restored_project(tmp_path, corpus, launcher):
    project = Project(tmp_path, launcher, corpus)
    project.run("mkdir lib && git mv model.py lib")
    project.commit()
    project.command = "PYTHONPATH=lib:$PYTHONPATH " + project.command
    run = project.launch()
    project.hide()
    project.assert_launches(run, project.reproduce(run).stdout)


def test_a_stage_comes_back_though_its_parents_name_has_moved(tmp_path, client, corpus):
    project = Project(tmp_path, "run", corpus)
    run = client.register({"epochs": 9}, corpus=corpus)["ids"]["run"]
    first, second = (client.record_checkpoint(run, f"s3://{corpus}/{n}", epoch=n) for n in (1, 2))
    cli("name", "set", corpus, first["id"])
    project.command = project.command.replace("--data data", f"--stage score --parent of={corpus}")
    stage = project.launch()
    cli("name", "set", corpus, second["id"])
    done = project.reproduce(stage)
    assert "the input data/a.txt is not as recorded" in done.stderr
    shutil.copytree(project.root / "data", project.elsewhere / "again/data")
    assert "expid: done" in shell(done.stdout, project.elsewhere).stderr


def test_code_that_is_out_of_reach_gives_no_command(tmp_path, corpus):
    project = Project(tmp_path, "python", corpus)
    project.edit()
    run = project.launch()
    project.hide()
    done = project.reproduce(run, status=1)
    assert done.stdout == "" and "out of reach" in done.stderr
    assert done.stderr.endswith("another one: extra.py, model.py\n")
    assert "is not empty" in project.reproduce(run, status=2).stderr


def test_from_names_another_repository(tmp_path, corpus):
    project = Project(tmp_path, "run", corpus)
    run = project.launch()
    project.hide()
    project.remote.rename(project.elsewhere / "mirror.git")
    assert "--from" in project.reproduce(run, status=1).stderr
    shutil.rmtree(project.elsewhere / "again")
    project.assert_launches(run, project.reproduce(run, "--from mirror.git").stdout)


@both_launchers
def test_it_says_what_differs(tmp_path, corpus, launcher):
    project = Project(tmp_path, launcher, corpus)
    reads = "import os\nos.environ.get('DEPTH'), os.environ.get('WIDTH')\n"
    project.write(
        "model.py", reads + "def fit(config, text):\n    return open('words.txt').read()\n"
    )
    project.commit()
    project.write("words.txt", "not in git")
    (tmp_path / "site/left_pad-1.2.dist-info").mkdir(parents=True)
    run = project.launch(
        DEPTH="3", PYTHONPATH=shell("echo $PYTHONPATH", "/").stdout.strip() + f":{tmp_path}/site"
    )
    project.write("data/a.txt", "other data")
    notes = project.reproduce(run, WIDTH="2").stderr
    assert "the variable DEPTH was set" in notes and "the variable WIDTH was not set" in notes
    assert "the package left-pad was 1.2, and is not installed here" in notes
    assert f"the data in {project.root}/data differs" in notes
    assert "the input words.txt is not as recorded" in notes


def recorded(client, corpus, **parts):
    run = client.register({"epochs": 1}, corpus=corpus)["ids"]["run"]
    claim = client.claim(run, "me")["claim"]["id"]
    launch = {"command": ["python", "train.py"], "root": "/gone", "directory": "/gone"}
    client.record_provenance(claim, parts | {"launch": launch | parts.get("launch", {})})
    return claim


def test_the_words_of_a_record_stay_words(tmp_path, client, corpus):
    words = ["a b", "$(touch made)", "; touch made", "it's", "two\nlines\x1b[2J", "*", "", "\\n"]
    claim = recorded(client, corpus, launch={"command": ["printf", "%s\\0", *words]})
    command = shell(f"expid reproduce {claim} 'new; dir'", tmp_path).stdout
    assert command.rstrip("\n").isprintable()
    assert shell(command, tmp_path).stdout.split("\0")[:-1] == words
    assert not list(tmp_path.rglob("made"))


@pytest.mark.parametrize(
    ("git", "status", "complaint"),
    [
        ({"commit": "--help"}, 2, "is not a commit's ID"),
        ({"commit": "a" * 40, "remote": "--upload-pack=touch made"}, 0, "cannot fetch"),
        ({"commit": "a" * 40, "remote": "ext::touch made"}, 0, "'ext' not allowed"),
    ],
)
def test_a_record_gives_git_no_option(tmp_path, client, corpus, git, status, complaint):
    claim = recorded(client, corpus, git=git | {"dirty": False})
    assert complaint in shell(f"expid reproduce {claim} again", tmp_path, status).stderr
    assert not list(tmp_path.rglob("made"))


def test_a_record_writes_nothing_outside_the_directory(tmp_path, client, corpus):
    project = Project(tmp_path, "run", corpus)
    project.run("ln -s .. up")
    project.commit()
    names = ["../made.json", "up/made.json", ".git/made.json"]
    patch = tmp_path / "patch"
    piece = "diff --git a/{0} b/{0}\nnew file mode 100644\n"
    piece += "--- /dev/null\n+++ b/{0}\n@@ -0,0 +1 @@\n+x\n"
    patch.write_text("".join(map(piece.format, names)))
    claim = recorded(
        client,
        corpus,
        git={"commit": project.head, "remote": str(project.remote), "dirty": True},
        changes={"path": str(patch), "digest": cli("hash", patch).stdout.strip()},
        launch={"configs": dict.fromkeys(names, "config"), "directory": "/gone/up/made.json"},
        files=dict.fromkeys(names, "sha256:00"),
        config={"lr": 1},
    )
    assert project.reproduce(claim, status=1).stderr.count("does not apply") == 3
    assert not list(tmp_path.rglob("made.json"))


def test_a_config_is_written_so_that_every_reader_agrees(tmp_path, client):
    from omegaconf import OmegaConf

    config = {"lr": 1e-5, "big": -1e22, "n": 1, "x": 1.0, "on": True, "é": {"a": ["no", "1e-5 😀"]}}
    for name, load in [
        ("a.json", json.loads),
        ("a.toml", tomllib.loads),
        ("a.yaml", lambda text: OmegaConf.to_container(OmegaConf.create(text))),
    ]:
        assert repr(load(config_file_text(name, config))) == repr(config)


def test_an_id_without_provenance_is_refused(tmp_path, client, corpus):
    run = client.register({"epochs": 1}, corpus=corpus)["ids"]["run"]
    assert "has recorded how it was launched" in cli("reproduce", run, "again", status=3).stderr
    assert not (tmp_path / "again").exists()
    assert shown(run)["state"] == "new"


@both_launchers
def test_get_lets_the_local_files_choose(tmp_path, corpus, launcher):
    project = Project(tmp_path, launcher, corpus)
    project.write("model.py", "def fit(config, text):\n    return open('words.txt').read()\n")
    project.write("words.txt", "first")
    run = project.launch()
    cli("name", "set", corpus, run)

    def weights(directory):
        return Path(shell(f"expid get {corpus}", directory).stdout[:-1], "weights").read_text()

    assert weights(project.elsewhere) == "'first'"
    assert "INPUTS" not in cli("results", "--under", shown(run)["parents"]["model"]).stdout
    project.write("words.txt", "second")
    assert project.launch() == run
    assert "INPUTS" in cli("results", "--under", shown(run)["parents"]["model"]).stdout
    assert weights(project.root) == "'second'"
    project.write("words.txt", "first")
    assert weights(project.root) == "'first'"
    assert len(shown(run)["results"]) == 2

    done = shell(f"expid get {corpus}", project.elsewhere, status=4)
    assert done.stdout == "" and "2 results that were made from different inputs" in done.stderr


def test_get_gives_only_a_valid_result(tmp_path, client, corpus):
    ids = client.register({"epochs": 4}, corpus=corpus)["ids"]
    short = client.register({"epochs": 2}, corpus=corpus)["ids"]["run"]
    assert "has no valid result" in cli("get", ids["model"], status=3).stderr
    client.record_checkpoint(ids["run"], f"s3://{corpus}/2", epoch=2)
    cli("get", ids["run"], status=3)
    assert shown(ids["run"])["latest"]["epoch"] == 2
    assert cli("get", short).stdout == cli("get", ids["model"]).stdout == f"s3://{corpus}/2\n"

    (tmp_path / "last").write_text("weights")
    last = client.record_checkpoint(ids["run"], tmp_path / "last", epoch=4)["id"]
    assert cli("get", last).stdout == cli("get", ids["run"]).stdout == f"{tmp_path}/last\n"
    assert "several budgets" in cli("get", ids["model"], status=4).stderr
    (tmp_path / "last").unlink()
    assert "nothing is there" in cli("get", ids["run"], status=3).stderr
    cli("invalidate", ids["model"], "--reason", "wrong", "--yes")
    assert "invalidated" in cli("get", last, status=3).stderr
    cli("get", short, status=3)
    assert shown(ids["run"])["state"] == "invalid"


def test_the_digest_of_a_suspect_is_not_handed_to_a_training():
    digest = "sha256:" + "0" * 64
    kept = f'{{"content_id": "{digest}", "data": "tree-{digest}"}} --content-id\0{digest}'
    assert without_digests(kept) == kept
    assert (
        without_digests(f'{{"key": "{digest}"}} --token={digest}') == '{"key": "***"} --token=***'
    )
