"""A whole registry's export, verify and import, and whose processor time they take."""

import os
import subprocess
import tempfile
import time

from rig import PROGRAM, Service, print_table, serve, variables


def time_command(service: Service, *words: str, output: str = os.devnull) -> list[float]:
    """The seconds that it takes, and those of CPU in the service and in PostgreSQL."""
    began = time.perf_counter()
    with open(output, "w") as out, service.counting_cpu() as used:
        subprocess.run([PROGRAM, *words], env=variables(service), stdout=out, check=True)
    return [time.perf_counter() - began, *used]


def run(service: Service, models: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        path = f"{folder}/export.jsonl"
        found = {"Export": time_command(service, "export", output=path)}
        found["Verify"] = time_command(service, "verify")
        with serve() as empty:  # Last, since its indexer would slow the others.
            found["Import"] = time_command(empty, "import", path)

    rows = [
        [name, *(f"{it:.1f}" for it in times), f"{times[0] / found['Export'][0]:.1f}"]
        for name, times in found.items()
    ]
    head = [f"{models:,} models", "Seconds", "expid's CPU", "PostgreSQL's CPU", "Times the export"]
    print_table(head, rows)
