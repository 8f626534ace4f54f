"""A SeaweedFS server that speaks S3 on loopback, with made-up credentials and no telemetry."""

import contextlib
import json
import socket
import subprocess
import tempfile
import time
from pathlib import Path

KEY, SECRET = "tester", "made-up-secret-of-the-tests"
READER = "reader"  # a second key with the same secret, which cannot write
_ACTIONS = {KEY: ["Admin", "Read", "List", "Write"], READER: ["Read", "List"]}
_PORTS = [f"{it}.port{end}" for it in ("master", "volume", "filer", "s3") for end in ("", ".grpc")]


def _free_ports():
    with contextlib.ExitStack() as stack:
        servers = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in _PORTS]
        return {name: it.getsockname()[1] for name, it in zip(_PORTS, servers, strict=True)}


def _is_listening(port):
    with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", port)):
        return True
    return False


@contextlib.contextmanager
def s3_server(weed):
    """Gives the variables that lead a client to it, and to nothing else."""
    with tempfile.TemporaryDirectory(prefix="expid-s3-") as directory:
        ports, log = _free_ports(), Path(directory, "log")
        identities = [
            {"name": key, "credentials": [{"accessKey": key, "secretKey": SECRET}], "actions": may}
            for key, may in _ACTIONS.items()
        ]
        Path(directory, "s3.json").write_text(json.dumps({"identities": identities}))
        options = ports | {
            "dir": directory,
            "ip": "127.0.0.1",
            "ip.bind": "127.0.0.1",
            "master.telemetry": "false",
            "master.peers": "none",
            "master.volumeSizeLimitMB": 256,
            "volume.max": 100,
            "volume.minFreeSpace": 0,
            "filer.localSocket": f"{directory}/filer.sock",
            "s3.localSocket": f"{directory}/s3.sock",
            "s3.port.iceberg": 0,
            "s3.config": f"{directory}/s3.json",
        }
        words = [weed, "server", "-s3", *(f"-{name}={it}" for name, it in options.items())]
        with log.open("w") as file:
            process = subprocess.Popen(
                words, cwd=directory, env={"HOME": directory}, stdout=file, stderr=file
            )
        try:
            deadline = time.monotonic() + 180
            while not _is_listening(ports["s3.port"]):
                assert process.poll() is None and time.monotonic() < deadline, log.read_text()
                time.sleep(0.05)
            yield {
                "AWS_ENDPOINT_URL": f"http://127.0.0.1:{ports['s3.port']}",
                "AWS_ACCESS_KEY_ID": KEY,
                "AWS_SECRET_ACCESS_KEY": SECRET,
                "AWS_DEFAULT_REGION": "us-east-1",
                "AWS_EC2_METADATA_DISABLED": "true",
                "AWS_CONFIG_FILE": "/dev/null",
                "AWS_SHARED_CREDENTIALS_FILE": "/dev/null",
                "NO_PROXY": "127.0.0.1",
            }
        finally:
            process.kill()
            process.wait()
