"""The machine, the Slurm job and the packages. No package is imported, and no device is opened."""

import contextlib
import glob
import json
import os
import re
import shutil
import subprocess
import sys
from collections import Counter

_SLURM = {
    "cluster": "SLURM_CLUSTER_NAME",
    "id": "SLURM_JOB_ID",
    "array": "SLURM_ARRAY_JOB_ID",
    "task": "SLURM_ARRAY_TASK_ID",
    "partition": "SLURM_JOB_PARTITION",
    "nodes": "SLURM_JOB_NODELIST",
    "restarts": "SLURM_RESTART_COUNT",
}
_ASK_PYTHON = "import json, sys; print(json.dumps([sys.version.split()[0], sys.prefix, sys.path]))"


def _found_in(path: str, pattern: str) -> str | None:
    with contextlib.suppress(OSError), open(path, errors="replace") as file:
        if match := re.search(pattern, file.read(4096), re.MULTILINE):
            return match[1].strip()
    return None


def _gpus() -> str:
    """As in `4 x NVIDIA A100`, from what the kernel's drivers publish."""
    sources = (
        ("/proc/driver/nvidia/gpus/*/information", "^Model:(.*)"),
        ("/sys/bus/pci/drivers/amdgpu/*/product_name", "(.+)"),
    )
    names = (_found_in(path, pattern) for paths, pattern in sources for path in glob.glob(paths))
    counts = Counter(filter(None, names))
    return ", ".join(f"{count} x {name}" for name, count in sorted(counts.items()))


def machine() -> dict[str, str]:
    system, variable = os.uname(), os.environ.get
    facts = {
        "host": system.nodename,
        "system": f"{system.sysname} {system.release} {system.machine}",
        "cpu": _found_in("/proc/cpuinfo", r"^model name\s*:(.*)"),
        "cpus": str(os.cpu_count() or ""),
        "gpus": _gpus(),
        "driver": _found_in("/proc/driver/nvidia/version", r"\s(\d+\.\d+[.\d]*)\s"),
        "visible": variable("CUDA_VISIBLE_DEVICES") or variable("ROCR_VISIBLE_DEVICES"),
    }
    return {name: value for name, value in facts.items() if value}


def slurm_job() -> dict[str, str]:
    return {name: os.environ[it] for name, it in _SLURM.items() if os.environ.get(it)}


def _interpreter(python: str | None) -> tuple[str, str, list[str]]:
    """The version, prefix and search path of a Python, which is this one unless it is given."""
    if python and os.path.abspath(shutil.which(python) or python) != sys.executable:
        # Run from the root, so that no module of the project stands in for json.
        command = [os.path.abspath(shutil.which(python) or python), "-c", _ASK_PYTHON]
        answer = subprocess.run(command, cwd="/", capture_output=True, check=True, timeout=10)
        version, prefix, path = json.loads(answer.stdout)
        return version, prefix, path
    return sys.version.split()[0], sys.prefix, sys.path


def _names_in(directory: str) -> list[str]:
    with contextlib.suppress(OSError):
        return sorted(os.listdir(directory))
    return []


def _normalized(name: str) -> str:
    return re.sub("[-_.]+", "-", name).lower()


def packages(python: str | None = None) -> dict[str, str]:
    """Versions by name, from the names of the directories that installers leave.

    That takes a millisecond, where importlib.metadata would parse a file for each package.
    """
    version, prefix, path = _interpreter(python)
    found = {"python": version}
    for directory in path:
        for entry in _names_in(directory):
            if match := re.fullmatch(r"([^-]+)(?:-([^-]+).*)?\.(?:dist|egg)-info", entry):
                stated = match[2] or _found_in(f"{directory}/{entry}/PKG-INFO", "^Version:(.*)")
                found.setdefault(_normalized(match[1]), stated or "unknown")
    # Conda also installs libraries that are not Python's, such as cuDNN and MKL.
    for entry in _names_in(f"{prefix}/conda-meta"):
        if match := re.fullmatch(r"(.+)-([^-]+)-[^-]+\.json", entry):
            found.setdefault(_normalized(match[1]), match[2])
    return found
