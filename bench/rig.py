"""What the benchmarks share: a real service, configs to send it, and wrk."""

import http.client
import itertools
import json
import os
import secrets
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

SOURCE = Path(__file__).resolve().parent.parent
PROGRAM = os.environ.get("EXPID_PROGRAM", str(SOURCE / "build/release/expid"))


def model_config(seed: object, fields: int = 50) -> dict[str, Any]:
    """About 30 bytes a field, in sections, with a mix of types."""
    values: list[object] = [0.0003, 4096, "gelu_approximate", True, 0.95, 12, [0.9, 0.999], None]
    config: dict[str, Any] = {"training": {"num_epochs": 10, "lr": 0.002, "seed": seed}}
    for index in range(fields - 3):
        section = ("architecture", "optimizer", "data", "runtime")[index % 4]
        name = ("hidden_width", "clip_norm", "activation_type")[index % 3]
        config.setdefault(section, {})[f"{name}_{index}"] = values[index * 3 % len(values)]
    return config


def experiment(seed: object, fields: int = 50, corpus: str = "bench") -> dict[str, Any]:
    return {
        "corpus": {"content_id": corpus, "preprocessor": ["dedupe"], "tokenizer": "bpe"},
        "model": model_config(seed, fields),
    }


@dataclass
class Step:
    """A request for load.lua."""

    method: str
    path: str
    body: object = None
    expect: str = ""


@dataclass
class Figures:
    rate: float
    median_ms: float
    p99_ms: float
    service_us: float = 0  # of CPU for each request
    database_us: float = 0


def _lua(value: object) -> str:
    if isinstance(value, Step):
        body = value.body
        text = body if body is None or isinstance(body, str) else json.dumps(body)
        return _lua({**vars(value), "body": text})
    if isinstance(value, dict):
        members = (f"{key} = {_lua(item)}" for key, item in value.items() if item is not None)
        return "{" + ", ".join(members) + "}"
    if isinstance(value, list):
        return "{" + ", ".join(map(_lua, value)) + "}"
    return f"[==[{value}]==]" if isinstance(value, str) else str(value)


@dataclass
class Target:
    """Any HTTP server on loopback."""

    port: int
    token: str = "none"
    _bases: Iterator[int] = field(default_factory=lambda: itertools.count(10**14, 10**9))

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.port}"

    def call(self, method: str, path: str, body: object = None) -> Any:
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=600)
        headers = {"Authorization": f"Bearer {self.token}", "Content-Type": "application/json"}
        text = body if body is None or isinstance(body, str) else json.dumps(body)
        try:
            connection.request(method, path, text, headers)
            reply = connection.getresponse()
            content = reply.read()
        finally:
            connection.close()
        if reply.status >= 300:
            raise RuntimeError(f"{method} {path}: {reply.status} {content[:300]!r}")
        return json.loads(content)

    def load(
        self,
        first: Step,
        seconds: int,
        connections: int = 64,
        ids: Sequence[str] = ("",),
        **plan: object,
    ) -> Figures:
        """Runs wrk, and fails if any reply is wrong. load.lua describes the plan."""
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "ids").write_text("\n".join(ids) + "\n")
            whole = {
                "first": first,
                "after": [],
                "token": self.token,
                "media_type": "application/json",
                "base": next(self._bases),
                "ids": f"{folder}/ids",
                "id_size": len(ids[0]),
                **plan,
            }
            Path(folder, "plan.lua").write_text("return " + _lua(whole))
            command = ["wrk", "-t1", f"-c{connections}", f"-d{seconds}s", "--timeout=30s"]
            command += ["-s", f"{SOURCE}/bench/load.lua", self.url, "--", f"{folder}/plan.lua"]
            began = time.monotonic()
            output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
            elapsed = time.monotonic() - began if "stop" in plan else seconds
        units, faults, median, p99, *why = output.partition("result ")[2].split()
        if int(faults) or not int(units):
            raise RuntimeError(f"{first.path}: {faults} faults in {units}: {' '.join(why)}")
        return Figures(int(units) / elapsed, int(median) / 1000, int(p99) / 1000)


def _children(pid: int) -> list[int]:
    lists = Path(f"/proc/{pid}/task").glob("*/children")
    return [int(child) for file in lists for child in file.read_text().split()]


def _cpu_seconds(pid: int) -> float:
    """With that of its children which have ended. So one that has just ended counts as none."""
    try:
        fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    except OSError:
        return 0
    return sum(map(int, fields[11:15])) / os.sysconf("SC_CLK_TCK")


@dataclass
class Service(Target):
    pid: int = 0
    database: str = ""

    def sql(self, text: str) -> str:
        command = ["psql", "-XAtq", "-v", "ON_ERROR_STOP=1", self.database]
        done = subprocess.run(command, input=text, stdout=subprocess.PIPE, text=True, check=True)
        return done.stdout.strip()

    def peak_megabytes(self) -> float:
        status = Path(f"/proc/{self.pid}/status").read_text()
        return int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e6

    def cpu_seconds(self) -> tuple[float, float]:
        """What the service has used so far, and what its private PostgreSQL has."""
        postmaster = _children(self.pid)
        backends = [child for pid in postmaster for child in _children(pid)]
        return _cpu_seconds(self.pid), sum(map(_cpu_seconds, postmaster + backends))

    @contextmanager
    def counting_cpu(self) -> Iterator[list[float]]:
        """Gives a list, which holds those two times for the block once it has ended."""
        before = self.cpu_seconds()
        used: list[float] = []
        yield used
        used += (late - early for early, late in zip(before, self.cpu_seconds(), strict=True))

    def forget_peak(self) -> None:
        Path(f"/proc/{self.pid}/clear_refs").write_text("5")

    def settle(self) -> None:
        """Waits for work that the last load left behind, so that it slows no other."""

        def busy_ticks() -> int:
            fields = [int(n) for n in Path("/proc/stat").read_text().split()[1:9]]
            return sum(fields) - fields[3]  # All but the idle time.

        for _ in range(240):
            before = busy_ticks()
            time.sleep(0.5)
            if busy_ticks() - before < 15:
                time.sleep(1)
                return

    def sweep(self, seeds: Sequence[object], corpus: str = "bench") -> list[dict[str, str]]:
        """Registers a model for each seed, and gives their IDs."""
        ids: list[dict[str, str]] = []
        for start in range(0, len(seeds), 1000):
            overrides = [{"model": {"training": {"seed": s}}} for s in seeds[start : start + 1000]]
            body = {"base": experiment(0, corpus=corpus), "overrides": overrides}
            ids += (item["ids"] for item in self.call("POST", "/v1/sweeps", body)["items"])
        return ids

    def record(self, runs: Sequence[str], epoch: int = 10) -> Figures:
        """Gives each run a checkpoint, by default at its budget."""
        uri = f"s3://bench/@ID@/{epoch}"
        body = {"epoch": epoch, "step": 80 * epoch, "uri": uri, "metrics": {"loss": 1.5}}
        step = Step("POST", "/v1/runs/@ID@/checkpoints", body, f'"epoch":{epoch}')
        return self.load(step, 3600, ids=runs, stop=len(runs) + 64)


class Caller:
    """One kept connection, so that the time is the service's."""

    def __init__(self, service: Service) -> None:
        self.connection = http.client.HTTPConnection("127.0.0.1", service.port, timeout=600)
        self.token = service.token

    def __call__(self, method: str, path: str, body: str = "", form: str = "json") -> bytes:
        headers = {"Authorization": f"Bearer {self.token}", "Content-Type": f"application/{form}"}
        self.connection.request(method, path, body.encode() or None, headers)
        reply = self.connection.getresponse()
        content = reply.read()
        if reply.status >= 300:
            raise RuntimeError(f"{method} {path}: {reply.status} {content[:300]!r}")
        return content


def variables(service: Service) -> dict[str, str]:
    return {**os.environ, "EXPID_URL": service.url, "EXPID_TOKEN": service.token}


@contextmanager
def serve(database: str = "") -> Iterator[Service]:
    """The service with its default settings, on that database or its own, logging to a file."""
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o711)
        token = secrets.token_hex(24)
        command = [PROGRAM, "serve", "--listen", "127.0.0.1:0"]
        command += ["--database", database] if database else ["--data-dir", f"{folder}/data"]
        with open(f"{folder}/log", "w") as log:
            variables = {"PATH": os.environ["PATH"], "EXPID_ADMIN_TOKEN": token}
            process = subprocess.Popen(command, stderr=log, env=variables)
        try:
            while '"listening"' not in (text := Path(folder, "log").read_text()):
                if process.poll() is not None:
                    raise RuntimeError(Path(folder, "log").read_text())
                time.sleep(0.05)
            events = {event["event"]: event for event in map(json.loads, text.splitlines())}
            port = int(events["listening"]["url"].rpartition(":")[2])
            database = database or events["database.private"]["message"]
            yield Service(port, token, pid=process.pid, database=database)
        finally:
            process.terminate()
            process.wait()


def median_ms(work: Callable[[], object], repeats: int) -> float:
    times = []
    for _ in range(repeats):
        began = time.perf_counter()
        work()
        times.append(time.perf_counter() - began)
    return statistics.median(times) * 1000


def print_table(head: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    """As Markdown, ready for the docs."""
    for row in (head, ["---"] * len(head), *rows):
        print("| " + " | ".join(row) + " |")
    print(flush=True)
