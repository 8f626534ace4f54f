"""Adopts from a real MLflow server, whose runs MLflow's own client has logged."""

import base64
import http.server
import json
import os
import signal
import socket
import subprocess
import threading
import urllib.request

import pytest
from conftest import PROGRAM, cli, until

TOOLS = os.environ["MLFLOW_TOOLS"]
MARCH = 1_614_600_000_000  # 2021-03-01T12:00:00Z
LOGGING = f"""
import mlflow
from mlflow.entities import Dataset, DatasetInput, Param
client = mlflow.MlflowClient()

def log(experiment, params, status="FINISHED", loss=0.5, data=None):
    found = client.get_experiment_by_name(experiment)
    id = found.experiment_id if found else client.create_experiment(experiment)
    tags = {{"mlflow.source.name": "/src/train.py", "mlflow.user": "nightly"}}
    run = client.create_run(id, start_time={MARCH}, tags=tags).info.run_id
    client.log_batch(run, params=[Param(k, str(v)) for k, v in params.items()])
    client.log_metric(run, "loss", 9, step=0)
    client.log_metric(run, "loss", loss, step=1)
    if data:
        client.log_inputs(run, [DatasetInput(Dataset("set", data, "local", "{{}}"))])
    if status:
        client.set_terminated(run, status, end_time={MARCH} + 60_000)
    return run

usual = {{"optim.lr": 1e-5, "layers": [8, 4], "bias": False, "epochs": 4, "api_key": "hunter2"}}
client.log_text(log("vision", usual), "weights", "model.txt")
log("vision", usual)
log("vision", usual | {{"optim.lr": 0.1}}, "FAILED", float("nan"))
log("vision", usual | {{"optim.lr": 0.2}}, None)
log("vision", {{}})
client.delete_run(log("vision", usual | {{"optim.lr": 0.3}}))
for at in range(30):
    log("text", {{"lr": at, "epochs": 1}}, data=str(at % 2))
"""
CONFIG = {"optim": {"lr": 1e-5}, "layers": [8, 4], "bias": False, "epochs": 4}


@pytest.fixture(scope="module")
def mlflow(tmp_path_factory):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    url, folder = f"http://127.0.0.1:{port}", tmp_path_factory.mktemp("mlflow")
    variables = {"PATH": f"{TOOLS}:{os.environ['PATH']}", "HOME": str(folder)}
    variables |= {"MLFLOW_DISABLE_TELEMETRY": "true", "DO_NOT_TRACK": "true"}
    variables["MLFLOW_SERVER_ENABLE_JOB_EXECUTION"] = "false"
    words = [f"{TOOLS}/mlflow", "server", "--port", str(port), "--workers", "1"]
    words += ["--host", "127.0.0.1", "--backend-store-uri", "sqlite:///mlflow.db"]
    server = subprocess.Popen(words, cwd=folder, env=variables, start_new_session=True)

    def is_up():
        assert server.poll() is None
        try:
            return urllib.request.urlopen(f"{url}/health").status == 200
        except OSError:
            return False

    try:
        until(is_up, 300)
        variables["MLFLOW_TRACKING_URI"] = url
        subprocess.run([f"{TOOLS}/python", "-c", LOGGING], cwd=folder, env=variables, check=True)
        yield url
    finally:
        os.killpg(server.pid, signal.SIGTERM)
        server.wait()


def adopt(url, *words):
    return json.loads(cli("adopt", "--mlflow", url, "--json", *words).stdout)


def test_runs_come_with_their_dates_metrics_artifacts_and_links(mlflow, client, corpus):
    words = ["--experiment", "vision", "--content-id", corpus]
    report = adopt(mlflow.replace("//", "//me:hunter3@"), *words)
    assert (report["runs"], report["duplicates"]) == (3, {"runs": 1, "epochs": 4, "steps": 0})
    reasons = sorted(it["reason"] for it in report["left_out"])
    assert reasons == ["it has no parameters", "it has not ended"]
    assert adopt(mlflow, *words) == report

    done = next(it for it in report["adopted"] if it["outcome"])
    assert (done["metrics"], done["created"]) == ({"loss": 0.5}, "2021-03-01T12:01:00.000Z")
    assert client.node(done["run"])["created"] == "2021-03-01T12:00:00.000Z"
    assert client.attempt(done["claim"])["holder"] == "nightly"
    (link,) = client.provenance(done["claim"])["trackers"]
    assert link["url"] == f"{mlflow}/#/experiments/1/runs/{link['id']}"
    assert done["uri"] == f"{mlflow.replace('http', 'mlflow-artifacts')}/1/{link['id']}/artifacts"
    under = client.ids(corpus=corpus)["ids"]["corpus"]
    assert client.count("optim.lr<1e-4", "bias=false", kind="run", state="done", under=under) == 1
    assert client.count("optim.lr=0.1", kind="run", state="failed", under=under) == 1
    assert b"hunter" not in b"".join(client.export())

    assert client.register(CONFIG, corpus=corpus)["next"]["action"] == "start"
    assert "expid equate" in client.explain(CONFIG, corpus=corpus)["miss"]


def test_with_code_only_what_finished_is_done(mlflow, client, corpus):
    adopt(mlflow, "--experiment", "vision", "--content-id", corpus, "--code", "v1")
    for lr, action in ((1e-5, "done"), (0.1, "start"), (0.2, "start"), (0.3, "start")):
        config = CONFIG | {"optim": {"lr": lr}, "code": "v1"}
        assert client.register(config, corpus=corpus)["next"]["action"] == action


def test_one_content_id_is_not_taken_for_two_datasets(mlflow, corpus):
    words = ["--experiment", "text", "--content-id", corpus]
    assert "different datasets" in cli("adopt", "--mlflow", mlflow, *words, status=2).stderr
    assert adopt(mlflow, *words, "--filter", "dataset.digest = '0'")["runs"] == 15


def test_an_interrupted_adoption_goes_on(mlflow, client):
    before = client.count(kind="run")
    words = ["adopt", "--mlflow", mlflow, "--experiment", "text"]
    with subprocess.Popen([PROGRAM, *words], stdout=subprocess.DEVNULL) as first:
        until(lambda: client.count(kind="run") > before)
        first.kill()
    adopted = adopt(mlflow, *words[3:])["adopted"]
    assert client.count(kind="run") == before + 30
    for checkpoint in adopted:
        assert [it["id"] for it in client.attempts(checkpoint["run"])] == [checkpoint["claim"]]
        assert len(list(client.checkpoints(run=checkpoint["run"]))) == 1


def test_pages(mlflow, monkeypatch):
    from expid.adoption import mlflow as source

    monkeypatch.setattr(source, "_PAGE", 7)
    runs = source.Server(mlflow).search("runs", experiment_ids=["2"])
    assert len({run["info"]["run_id"] for run in runs}) == 30


def test_errors_name_their_cause(mlflow):
    assert "no experiment" in cli("adopt", "--mlflow", mlflow, "--experiment", "x", status=3).stderr
    assert "filter" in cli("adopt", "--mlflow", mlflow, "--filter", "a b", status=2).stderr
    refused = cli("adopt", "--mlflow", "postgresql://me:hunter3@db/mlflow", status=2).stderr
    assert "mlflow server" in refused and "hunter3" not in refused


def test_credentials_go_to_the_server_and_nowhere_else():
    seen = []

    class Gate(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            seen.append(self.headers["Authorization"])
            self.send_response(302)
            self.send_header("Location", "/elsewhere")
            self.end_headers()

        do_GET = do_POST

    with http.server.HTTPServer(("127.0.0.1", 0), Gate) as gate:
        threading.Thread(target=gate.serve_forever, daemon=True).start()
        done = cli("adopt", "--mlflow", f"http://me:hunter3@127.0.0.1:{gate.server_port}", status=1)
        gate.shutdown()
    assert seen == [f"Basic {base64.b64encode(b'me:hunter3').decode()}"]
    assert "redirects are not followed" in done.stderr and "hunter3" not in done.stderr
