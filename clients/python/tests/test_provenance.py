"""What an attempt records about where it came from, and how that is shown."""

import json
import os
import socket
import sys
import types
from importlib.metadata import version
from pathlib import Path

import pytest
from colleagues import MODEL, Project, field, shell, shown
from conftest import TOKEN, Service, cli

import expid

both_launchers = pytest.mark.parametrize("launcher", ["run", "python"])
SECRET = "hunter2-do-not-store"


@pytest.fixture
def claim(client, corpus):
    run = client.register({"epochs": 1}, corpus=corpus)["ids"]["run"]
    return client.claim(run, "me")["claim"]["id"]


@pytest.fixture
def other_service():
    """One that stores patches."""
    service = Service()
    os.environ["EXPID_STORE_PATCHES"] = "1"
    try:
        service.start()
    finally:
        del os.environ["EXPID_STORE_PATCHES"]
    yield service
    service.stop()
    shell(f"rm -r {service.directory}", "/")


@both_launchers
def test_an_attempt_records_where_it_came_from(tmp_path, corpus, launcher):
    project = Project(tmp_path, launcher, corpus)
    project.run(f"git remote set-url origin https://alice:{SECRET}@git.example/lab/x.git")
    run = project.launch(f"--api-key {SECRET}", SLURM_JOB_ID="4242")

    record = shown(run)["provenance"]
    assert record["git"] == {
        "remote": "https://git.example/lab/x.git",
        "commit": project.head,
        "branch": "main",
        "dirty": False,
    }
    assert record["launch"]["command"][-2:] == ["--api-key", "***"]
    assert record["packages"]["pytest"] == version("pytest")
    assert record["machine"]["host"] == socket.gethostname()
    assert record["job"] == {"id": "4242"}
    assert record["data"] == {expid.content_id(project.root / "data"): str(project.root / "data")}
    assert sorted(record["files"]) == ["model.json", "model.py", "train.py"]
    assert "changes" not in record
    assert SECRET not in cli("export", run).stdout

    text = cli("show", run).stdout
    assert field(text, "state") == "done"
    assert Path(field(text, "uri"), "weights").exists()
    assert field(text, "commit") == f"{project.head} on main, clean"
    assert "slurm:4242" in text.partition("Attempts:")[2]
    if launcher == "python":
        assert field(text, "metrics") == "loss=0.25"


@both_launchers
def test_uncommitted_changes_stay_with_the_attempt(tmp_path, corpus, launcher):
    project = Project(tmp_path, launcher, corpus)
    first = project.launch()
    project.edit()
    (project.root / "extra.py").chmod(0o600)
    second = project.launch()

    node = shown(second)
    patch = Path(node["provenance"]["changes"]["path"])
    assert node["provenance"]["git"]["dirty"]
    assert patch == Path(node["results"][0]["uri"] + ".patch")
    assert "+BONUS = 7" in patch.read_text() and "not code" not in patch.read_text()
    assert patch.stat().st_mode & 0o077 == 0
    assert "BONUS" not in cli("export", second).stdout

    for directory in (project.root, project.elsewhere):
        lines = shell(f"expid diff {first} {second}", directory).stdout.splitlines()
        assert {"+import extra", "+BONUS = 7", "-" + MODEL.splitlines()[1]} <= set(lines)
    patch.unlink()
    assert "out of reach" in project.run(f"expid diff {first} {second}").stderr


def test_diff_reads_commits_from_any_clone(tmp_path, corpus):
    project = Project(tmp_path, "python", corpus)
    first = project.launch()
    project.edit()
    project.commit()
    project.configure(lr=0.2)  # its patch will be out of reach, but holds no code
    second = project.launch()
    project.hide()
    assert "is not here" in shell(f"expid diff {first} {second}", project.elsewhere).stderr
    shell(f"git clone -q -b main {project.remote} .", project.elsewhere)
    assert "\n+BONUS = 7\n" in shell(f"expid diff {first} {second}", project.elsewhere).stdout


def test_a_patch_is_no_result_and_changes_no_digest(tmp_path, corpus):
    project = Project(tmp_path, "run", corpus)
    project.edit()
    idle = project.run("expid run --data data --code model.py -- true", status=1)
    assert "left nothing there" in idle.stderr

    stage = "expid run --stage cleaned --code model.py --print id -- cp data/a.txt {output_dir}"
    project.write("stage.json", json.dumps({"of": corpus}))
    node = shown(project.run(stage.replace(" -- ", " stage.json -- ")).stdout.strip())
    assert node["state"] == "done" and node["provenance"]["git"]["dirty"]
    assert node["results"][0]["digest"] == expid.content_id(project.root / "data")


@both_launchers
def test_a_team_may_store_patches(tmp_path, corpus, launcher, other_service, monkeypatch):
    monkeypatch.setenv("EXPID_URL", other_service.url)
    project = Project(tmp_path, launcher, corpus)
    first = project.launch()
    project.edit()
    second = project.launch()
    project.write("private.py", f"WORD = '{SECRET}'\n")
    project.write("extra.py", f"import private\nBONUS = 8  # https://a:{SECRET}@b.example\n")
    third = project.launch()
    assert SECRET in Path(shown(third)["provenance"]["changes"]["path"]).read_text()
    assert SECRET not in cli("export").stdout

    project.hide()
    command = project.reproduce(second).stdout
    assert project.assert_launches(second, command) == "(0.1, 1.0, 7)"
    difference = shell(f"expid diff {first} {second}", project.elsewhere / "again")
    assert "\n+BONUS = 7\n" in difference.stdout


def test_records_are_stored_once_and_travel(tmp_path, corpus, other_service):
    project = Project(tmp_path, "run", corpus)
    project.launch()
    project.configure(lr=1e-5)
    run = project.launch()
    top = json.loads(cli("register", "--data", project.root / "data", "--json").stdout)["ids"]
    export = cli("export", top["corpus"]).stdout
    lines = [json.loads(line) for line in export.splitlines()]
    assert [line["type"] for line in lines].count("provenance") == 2
    assert [line.get("name") for line in lines].count("packages") == 1

    there = ("--url", other_service.url)
    file = tmp_path / "export.jsonl"
    for old, new, complaint in [
        ('\\"branch\\":\\"main\\"', '\\"branch\\":\\"mine\\"', "its ID is not that of"),
        ('\\"branch\\":\\"main\\"', '\\"branch\\":5', "/content/branch"),
        ('\\"--code\\"', '\\"--api-key\\"', "carries a credential"),
    ]:
        assert old in export
        file.write_text(export.replace(old, new))
        assert complaint in cli("import", file, *there, status=2).stderr
    file.write_text(export)
    cli("import", file, *there)
    assert json.loads(cli("import", file, "--json", *there).stdout)["added"] == 0
    assert cli("export", top["corpus"], *there).stdout == export
    assert json.loads(cli("show", run, "--json", *there).stdout) == shown(run)
    cli("verify", *there)

    database = ("database", "--data-dir", other_service.directory / "data", "--", "psql", "-Xc")
    cli(*database, "UPDATE provenance_part SET content = '{}' WHERE name = 'machine'")
    cli(*database, "DELETE FROM provenance_part WHERE name = 'packages'")
    faults = cli("verify", *there, status=1).stdout
    assert "does not have this ID" in faults and "provenance is missing" in faults


def test_a_record_is_only_added_to(client, claim):
    assert client.provenance(claim) == {}
    client.record_provenance(claim, {"job": {"id": "1", "task": "2"}})
    client.record_provenance(claim, {"job": {"task": "2", "id": "1"}})
    with pytest.raises(expid.Conflict, match="has recorded its 'job' already"):
        client.record_provenance(claim, {"machine": {"host": "a"}, "job": {"id": "9"}})
    client.record_provenance(claim, {"trackers": [{"id": str(n)} for n in range(16)]})
    with pytest.raises(expid.Conflict, match="16 trackers"):
        client.record_provenance(claim, {"trackers": [{"id": "one more"}]})
    client.end(claim, "failed")
    with pytest.raises(expid.Conflict, match="has ended"):
        client.record_provenance(claim, {"machine": {"host": "a"}})
    assert sorted(client.provenance(claim)) == ["job", "trackers"]
    with pytest.raises(expid.NotFound):
        client.record_provenance("0" * 64, {})


@pytest.mark.parametrize(
    ("parts", "complaint"),
    [
        ({"weather": {}}, "/weather: is no part"),
        ({"packages": {"torch": 2}}, "/packages/torch: must be"),
        ({"packages": {"torch": "a\0b"}}, "NUL"),
        ({"packages": {"torch": "x" * (2 << 20)}}, "at most 2 MiB"),
        ({"git": {"commit": "a"}}, "dirty"),
        ({"launch": {"command": [["a"]], "root": "/", "directory": "/"}}, "/launch/command/0"),
        ({"trackers": {"id": "a"}}, "/trackers: must be"),
        ({"patch": "diff"}, "--store-patches"),
    ],
)
def test_bad_parts_are_refused(client, claim, parts, complaint):
    with pytest.raises(expid.Refused, match=complaint):
        client.record_provenance(claim, parts)
    assert client.provenance(claim) == {}


def test_the_secrets_rules_of_the_attempts_profile_apply(client, corpus, tmp_path):
    rules = {"*": {"secrets": [{"fields": ["door_code"]}]}}
    (tmp_path / "lab.json").write_text(json.dumps({"extends": "default", "kinds": rules}))
    cli("profile", "put", "lab-secrets", tmp_path / "lab.json")
    run = client.register({"epochs": 1}, corpus=corpus, profile="lab-secrets")["ids"]["run"]
    claim = client.claim(run, "me")["claim"]["id"]
    words = ["--door-code", SECRET, f"--token={SECRET}", f"curl -H 'Bearer {SECRET}'", "--lr", "1"]
    client.record_provenance(
        claim,
        {
            "launch": {"command": words, "root": "/a", "directory": "/a"},
            "config": {"lr": 1.0, "door_code": SECRET, "hub": {"api_key": SECRET}},
            "corpus": {"path": f"s3://key:{SECRET}@bucket/a"},
            "data": {f"https://a.example/?sig={SECRET}": "/data"},
            "files": {"credentials": "sha256:00"},
            "trackers": [{"url": f"https://me:{SECRET}@mlflow.example"}],
        },
    )
    record = client.provenance(claim)
    assert SECRET not in json.dumps(record)
    assert record["launch"]["command"][-2:] == ["--lr", "1"]
    assert json.dumps(record["config"]) == '{"lr": 1.0, "hub": {}}'
    assert record["files"] == {"credentials": "sha256:00"}


def test_a_suspect_is_kept_only_if_the_id_holds_it(client, corpus):
    config = {"epochs": 1, "sort_key": "length", "board": {"key": SECRET, "name": "a"}}
    run = client.register(config, corpus=corpus, ignore=["board"])["ids"]["run"]
    claim = client.claim(run, "me")["claim"]["id"]
    kept = ["--sort-key", "length", "--max-tokens", "512", "sort_key=length", "--no-auth", "-v"]
    words = [*kept, "--board-key", SECRET, f"board.key={SECRET}"]
    launch = {"command": words, "root": "/a", "directory": "/a"}
    client.record_provenance(claim, {"launch": launch, "config": config})
    record = client.provenance(claim)
    assert record["launch"]["command"] == [*kept, "--board-key", "***", "board.key=***"]
    assert record["config"] == config | {"board": {"key": "***", "name": "a"}}


def test_trackers_are_linked_when_they_become_active(client, corpus, monkeypatch):
    wandb, mlflow = types.ModuleType("wandb"), types.ModuleType("mlflow")
    wandb.run, mlflow.active_run = None, lambda: None
    mlflow.get_tracking_uri = lambda: "https://mlflow.example/"
    monkeypatch.setitem(sys.modules, "wandb", wandb)
    monkeypatch.setitem(sys.modules, "mlflow", mlflow)
    with expid.launch({"epochs": 1}, corpus=corpus, code="v1") as run:
        claim = run.next["claim"]["id"]
        assert "trackers" not in client.provenance(claim)
        wandb.run = types.SimpleNamespace(id="w1", url="https://wandb.example/w1", offline=False)
        run.record("s3://bucket/" + corpus, epoch=1)
        assert [it["id"] for it in client.provenance(claim)["trackers"]] == ["w1"]
        info = types.SimpleNamespace(run_id="m1", experiment_id="3")
        mlflow.active_run = lambda: types.SimpleNamespace(info=info)
    assert {it["url"] for it in client.provenance(claim)["trackers"]} == {
        "https://wandb.example/w1",
        "https://mlflow.example/#/experiments/3/runs/m1",
    }


def test_a_wrapped_job_links_its_trackers(tmp_path, corpus):
    job = "expid link https://tracker.example/7 && echo done >$EXPID_OUTPUT_DIR/out"
    command = (
        f"expid run --token {TOKEN} --content-id {corpus} --code v1 --print id -- sh -c '{job}'"
    )
    done = shell(command, tmp_path, WANDB_RUN_ID="w2", WANDB_ENTITY="lab", WANDB_PROJECT="x")
    record = shown(done.stdout.strip())["provenance"]
    assert {it["url"] for it in record["trackers"]} == {
        "https://tracker.example/7",
        "https://wandb.ai/lab/x/runs/w2",
    }
    assert "--token" not in record["launch"]["command"]


def test_runs_that_a_wrapped_job_starts_are_found_by_their_files(tmp_path, corpus):
    wandb, mlflow = "wandb/run-20270102_101500-ab-3", "mlruns/0/" + "c7" * 16
    job = f"mkdir -p {wandb}/logs {mlflow}; : >{wandb}/logs/debug.log; : >{mlflow}/meta.yaml; "
    job += ": >debug.log; : >mlruns/0/meta.yaml; echo done >$EXPID_OUTPUT_DIR/out"
    done = shell(f"expid run --content-id {corpus} --code v1 --print id -- sh -c '{job}'", tmp_path)
    trackers = shown(done.stdout.strip())["provenance"]["trackers"]
    assert sorted(trackers, key=lambda it: it["name"]) == [
        {"name": "mlflow", "id": "c7" * 16, "url": f"file://{tmp_path}/{mlflow}"},
        {"name": "wandb", "id": "ab-3", "url": f"file://{tmp_path}/{wandb}"},
    ]


@both_launchers
def test_a_broken_repository_fails_no_training(tmp_path, corpus, launcher):
    project = Project(tmp_path, launcher, corpus)
    project.write(".git/index", "damaged")
    node = shown(project.launch())
    assert node["state"] == "done"
    assert "git" not in node["provenance"] and node["provenance"]["launch"]["command"]


def test_without_python_the_command_is_still_recorded(tmp_path, corpus):
    job = "/bin/sh -c 'echo done >$EXPID_OUTPUT_DIR/out'"
    command = f"PATH= $(command -v expid) run --content-id {corpus} --code v1 --print id -- {job}"
    assert list(shown(shell(command, tmp_path).stdout.strip())["provenance"]) == ["launch"]


def test_a_python_stage_records_its_provenance(client, corpus, tmp_path):
    given = {"content_id": corpus, "local_directory": "/scratch/raw"}
    with expid.stage("preprocessed", {"lower": True}, corpus=given, code="v1") as stage:
        stage.record("s3://bucket/" + corpus)
    record = shown(stage.node)["provenance"]
    assert record["corpus"]["local_directory"] == "/scratch/raw"
    assert record["packages"]["python"] == sys.version.split()[0]
