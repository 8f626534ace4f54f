"""The command line and the Python client."""

import itertools
import json
import os
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

from rig import PROGRAM, SOURCE, median_ms, model_config, print_table, serve

COLD_HASH = f"env EXPID_CACHE_DIR=/dev/null {PROGRAM} hash"


def shell_ms(command: str, repeats: int) -> float:
    words = ["sh", "-c", command] if "|" in command else shlex.split(command)
    return median_ms(lambda: subprocess.run(words, stdout=subprocess.DEVNULL, check=True), repeats)


def openssl_rate() -> float:
    """Bytes a second of SHA-256 on all cores."""
    command = f"openssl speed -mr -seconds 2 -bytes 16384 -multi {os.cpu_count()} sha256"
    output = subprocess.check_output(command.split(), text=True, stderr=subprocess.DEVNULL)
    return float(output.split()[-1].rpartition(":")[2])


def hash_rows(folder: Path) -> list[list[str]]:
    large, small = folder / "large", folder / "small"
    large.mkdir()
    for index in range(16):
        (large / str(index)).write_bytes(os.urandom(1 << 20) * 100)
    for index in range(100_000):
        (small / str(index // 1000)).mkdir(parents=True, exist_ok=True)
        (small / str(index // 1000) / str(index)).write_bytes(os.urandom(2000))
    os.sync()

    rate = 1600 * (1 << 20) / shell_ms(f"{COLD_HASH} {large}", 5) * 1000
    ours = shell_ms(f"{COLD_HASH} {small}", 5)
    theirs = shell_ms(f"find {small} -type f -print0 | sort -z | xargs -0 sha256sum | sha256sum", 5)
    return [
        [
            "`expid hash`, 16 files of 100 MiB",
            f"{rate / 1e9:.1f} GB/s",
            f"{rate / openssl_rate():.2f}× `openssl speed`",
        ],
        [
            "`expid hash`, 100,000 files of 2 kB",
            f"{ours:.0f} ms",
            f"{theirs / ours:.1f}× `find` with `sha256sum`",
        ],
    ]


def python_ms() -> float:
    sys.path.insert(0, str(SOURCE / "clients/python"))
    import expid

    seeds = itertools.count()
    client = expid.Client()
    return median_ms(lambda: client.register(model_config(next(seeds)), corpus="data@1"), 500)


def run() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        rows = hash_rows(folder)
        for label, fields in (("1.5 kB", 50), ("1 MB", 30_000)):
            (folder / "model.json").write_text(json.dumps(model_config(1, fields)))
            took = shell_ms(f"{PROGRAM} id --content-id data@1 {folder}/model.json", 50)
            rows.append([f"`expid id`, {label}", f"{took:.1f} ms", ""])

        (folder / "model.pbtxt").write_text(
            "architecture { num_layers: 2 } training { num_epochs: 3 }"
        )
        took = shell_ms(
            f"{PROGRAM} id --profile clgen --content-id data@1 {folder}/model.pbtxt", 50
        )
        rows.append(["`expid id`, protobuf text", f"{took:.1f} ms", ""])

        (folder / "model.json").write_text(json.dumps(model_config(1)))
        with serve() as service:
            os.environ |= {"EXPID_URL": service.url, "EXPID_TOKEN": service.token}
            took = shell_ms(f"{PROGRAM} register --content-id data@1 {folder}/model.json", 50)
            rows.append(["`expid register`", f"{took:.1f} ms", ""])
            rows.append(["Register from Python", f"{python_ms():.2f} ms", ""])
    print_table(["Command", "Time", "Beside"], rows)
