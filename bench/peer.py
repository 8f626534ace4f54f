"""MLflow doing the like work, in its fastest set-up, on the same PostgreSQL."""

import os
import socket
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from rig import SOURCE, Figures, Service, Step, Target, model_config

API = "/api/2.0/mlflow/runs"
RUNS = 5000
CONNECTIONS = 16


def _params(config: dict[str, Any]) -> list[dict[str, str]]:
    return [
        {"key": f"{section}.{key}", "value": str(value)}
        for section, fields in config.items()
        for key, value in fields.items()
    ]


DATASET = {"name": "corpus", "digest": "bench", "source_type": "local", "source": "/corpus"}
CREATE = {"experiment_id": "0", "tags": [{"key": "hash", "value": "@N@"}]}
AFTER = [
    Step("POST", f"{API}/log-batch", {"run_id": "@ID@", "params": _params(model_config("@N@"))}),
    Step("POST", f"{API}/log-inputs", {"run_id": "@ID@", "datasets": [{"dataset": DATASET}]}),
]


def _search(condition: str, most: int) -> Step:
    body = {"experiment_ids": ["0"], "filter": condition, "max_results": most}
    return Step("POST", f"{API}/search", body, '"training.lr"')


class MLflow:
    def __init__(self, target: Target, database: Service) -> None:
        self.target = target
        self._register_one("first")  # Alone, since its racing inserts of a dataset conflict.
        self._register(3600, stop=RUNS)
        self.hashes = database.sql(
            "\\connect mlflow\nANALYZE; SELECT value FROM tags WHERE key = 'hash' "
            "AND length(value) = 15 AND run_uuid IN (SELECT run_uuid FROM params)"
        ).split()

    def _register(self, seconds: int, **plan: Any) -> Figures:
        create = Step("POST", f"{API}/create", CREATE)
        plan |= {"after": AFTER, "capture": '"run_id": "(%x+)"', "id_size": 32}
        return self.target.load(create, seconds, CONNECTIONS, **plan)

    def _register_one(self, tag: str) -> float:
        began = time.monotonic()
        body = {**CREATE, "tags": [{"key": "hash", "value": tag}]}
        run = self.target.call("POST", f"{API}/create", body)["run"]["info"]["run_id"]
        for step in AFTER:
            assert isinstance(step.body, dict)
            self.target.call("POST", step.path, {**step.body, "run_id": run})
        return (time.monotonic() - began) * 1000

    def register(self, seconds: int) -> Figures:
        return self._register(seconds)

    def register_alone(self) -> Figures:
        times = sorted(self._register_one(str(index)) for index in range(100))
        return Figures(1000 / statistics.mean(times), statistics.median(times), times[-2])

    def look_up(self, seconds: int, connections: int = CONNECTIONS) -> Figures:
        return self.target.load(_search("tags.hash = '@ID@'", 1), seconds, connections, self.hashes)

    def lineage(self, seconds: int) -> Figures:
        return self.target.load(_search("dataset.digest = 'bench'", 100), seconds, CONNECTIONS)


@contextmanager
def mlflow(service: Service) -> Iterator[MLflow]:
    packages = ["python=3.11", "mlflow", "psycopg2", "flask-wtf"]
    prefix = subprocess.check_output(
        [f"{SOURCE}/scripts/conda-env", "mlflow", *packages], text=True
    )
    programs = f"{prefix.strip()}/bin"
    service.sql("CREATE DATABASE mlflow")
    sockets = service.database.partition("host=")[2]
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]

    command = [f"{programs}/mlflow", "server", "--host", "127.0.0.1", "--port", str(port)]
    command += ["--backend-store-uri", f"postgresql+psycopg2://expid@/mlflow?host={sockets}"]
    command += ["--workers", "2", "--gunicorn-opts", "--worker-class sync"]
    variables = {
        "PATH": f"{programs}:{os.environ['PATH']}",
        "MLFLOW_DISABLE_TELEMETRY": "true",
        "DO_NOT_TRACK": "true",
        "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",  # Idle job runners would cost it CPU.
    }
    with tempfile.TemporaryDirectory() as folder, open(f"{folder}/log", "w+") as log:
        process = subprocess.Popen(
            command, cwd=folder, env=variables, stdout=log, stderr=log, start_new_session=True
        )
        try:
            target = Target(port)
            for _ in range(600):
                try:
                    target.call("GET", "/api/2.0/mlflow/experiments/get?experiment_id=0")
                    break
                except OSError:
                    time.sleep(0.2)
            else:
                log.seek(0)
                raise RuntimeError(f"MLflow did not start:\n{log.read()}")
            yield MLflow(target, service)
        finally:
            os.killpg(process.pid, 15)
            process.wait()
