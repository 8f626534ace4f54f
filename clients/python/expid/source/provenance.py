"""Collects an attempt's provenance, for both launchers. See docs/reference/formats.md."""

import contextlib
import json
import os
import subprocess
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from .changes import Changes, WorkTree, ignored_among, patch_digest, read_changes, read_work_tree
from .git import GitError
from .machine import machine, packages, slurm_job
from .program import value_digest
from .project import holds_packages, is_within
from .summary import code_digest
from .uncounted import FILES

CONFIG_SUFFIXES = (".json", ".yaml", ".yml", ".toml")
_SOURCE_SUFFIXES = (*CONFIG_SUFFIXES, ".py", ".sh", ".gin", ".ini", ".cfg", ".pbtxt", ".txtpb")
_LARGEST_SOURCE = 256 << 10  # of a file that is only guessed to be code or a config
_LARGEST_PART = 2 << 20  # the service's limit


@dataclass
class Launch:
    """What the launcher knows. Paths are absolute."""

    command: list[str]
    root: str
    directory: str  # where the command was started
    patch_path: str  # where to write the uncommitted changes
    files: dict[str, str]  # the code, with its digests
    variables: dict[str, str | None]  # those that the code reads, with their values
    data: dict[str, str] = field(default_factory=dict)  # paths, by content ID
    corpus: dict[str, Any] | None = None
    config: dict[str, Any] | None = None  # the model's or the stage's, as it was given
    configs: dict[str, str] = field(default_factory=dict)  # by file: "config" or "corpus"
    read: list[str] = field(default_factory=list)  # other files, which may be configs
    trackers: list[dict[str, str]] = field(default_factory=list)
    imported_from: list[str] = field(default_factory=list)  # where the modules were found
    ranks: int = 1
    python: str | None = None  # the job's interpreter, if it is not this one


def _name_of(path: str, root: str) -> str:
    return os.path.relpath(path, root) if is_within(path, root) else path


def sources_among(texts: Iterable[str], directory: str) -> list[str]:
    """The small scripts and configs that some of these words or paths name."""
    words = (word.rpartition("=")[2] for text in texts for word in (text, *text.split()))
    paths = {os.path.join(directory, word) for word in words if word.endswith(_SOURCE_SUFFIXES)}
    return sorted(
        {
            os.path.join(os.path.realpath(os.path.dirname(path)), os.path.basename(path))
            for path in paths
            if os.path.isfile(path) and os.path.getsize(path) <= _LARGEST_SOURCE
        }
    )


def _files_of(launch: Launch, tree: WorkTree) -> dict[str, str]:
    """The digest of each file that it takes to launch this again, by name."""
    root = launch.root
    found = sources_among([*launch.command, *launch.read], launch.directory)
    outputs = os.path.dirname(os.path.dirname(launch.patch_path))
    own = (path for path in found if outputs == root or not is_within(path, outputs))
    guessed = [_name_of(path, root) for path in own if is_within(path, root)]
    ignored = ignored_among(root, [name for name in guessed if name not in tree.tracked])
    names = {name for name in guessed if not any(map(FILES.match, name.split("/")))} - ignored
    names.update(_name_of(path, root) for path in launch.configs)
    files = {_name_of(path, root): digest for path, digest in launch.files.items()}
    for name in names - files.keys():
        if digest := code_digest(os.path.join(root, name)):
            files[name] = digest
    return files


def _python_path(launch: Launch) -> list[str]:
    """The project's directories that Python imports from, as after `pip install -e .`."""
    given = filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep))
    paths = (os.path.join(launch.directory, it) for it in (*given, *launch.imported_from))
    own = (it for it in map(os.path.realpath, paths) if is_within(it, launch.root))
    return list(dict.fromkeys(_name_of(it, launch.root) for it in own if not holds_packages(it)))


def _keep(changes: Changes, path: str) -> str | None:
    """Writes the patch. It lies beside the attempt's directory and not in it, where it would pass
    for a result, change the digest of a stage's output, and be published with the weights."""
    with contextlib.suppress(OSError):
        os.makedirs(os.path.dirname(path), exist_ok=True)
        with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, changes.mode), "wb") as file:
            file.write(changes.patch)
        return path
    return None


def _add_source(launch: Launch, record: dict[str, Any]) -> None:
    tree = read_work_tree(launch.root)
    record["files"] = files = _files_of(launch, tree)
    untracked = sorted(name for name in files.keys() - tree.tracked if not os.path.isabs(name))
    if tree.commit:
        state = {"remote": tree.remote, "commit": tree.commit, "branch": tree.branch}
        record["git"] = state | {"dirty": bool(tree.edited or untracked)}
    # A colleague may not be able to reach the patch, and a config is no secret from the service.
    committed = tree.tracked.difference(tree.edited)
    if any(_name_of(path, launch.root) not in committed for path in launch.configs):
        record["config"] = launch.config

    changes = read_changes(launch.root, tree, untracked)
    if changes.patch or changes.left_out:
        record["changes"] = {
            "path": _keep(changes, launch.patch_path),
            "digest": patch_digest(changes.patch),
            "uncommitted": sorted(files.keys() - committed),
            "left_out": changes.left_out[:100],
        }
        record["patch"] = changes.shared.decode(errors="replace") or None


def trackers_in_variables() -> list[dict[str, str]]:
    """The runs that the environment tells W&B and MLflow to use."""
    variable, found = os.environ.get, []
    if run := variable("WANDB_RUN_ID"):
        entity, project = variable("WANDB_ENTITY"), variable("WANDB_PROJECT")
        host = variable("WANDB_BASE_URL", "https://wandb.ai").replace("//api.", "//").rstrip("/")
        link = {"url": f"{host}/{entity}/{project}/runs/{run}"} if entity and project else {}
        found.append({"name": "wandb", "id": run} | link)
    if run := variable("MLFLOW_RUN_ID"):
        server, experiment = variable("MLFLOW_TRACKING_URI"), variable("MLFLOW_EXPERIMENT_ID")
        found.append(mlflow_tracker(server, experiment, run))
    return found


def mlflow_tracker(server: str | None, experiment: str | None, run: str) -> dict[str, str]:
    """A store that is not a web server has no page for the run, so the link is to the store."""
    if server and experiment and server.startswith(("http://", "https://")):
        server = f"{server.rstrip('/')}/#/experiments/{experiment}/runs/{run}"
    return {"name": "mlflow", "id": run} | ({"url": server} if server else {})


def as_unicode(value: Any) -> Any:
    """A file's name or an argument need not be UTF-8, but a request must be."""
    return json.loads(json.dumps(value, ensure_ascii=False).encode(errors="replace"))


def collect(launch: Launch) -> tuple[dict[str, Any], list[str]]:
    """The record, and a line about each part that it lacks.

    The caller takes out the part `patch`, and sends that only to a service that asks for it.
    """
    problems = []
    record: dict[str, Any] = {
        "launch": {
            "command": launch.command,
            "root": launch.root,
            "directory": launch.directory,
            "ranks": launch.ranks,
            "python_path": _python_path(launch),
            "configs": {_name_of(path, launch.root): it for path, it in launch.configs.items()},
        },
        "variables": {
            name: "absent" if value is None else value_digest(value)
            for name, value in launch.variables.items()
        },
        "machine": machine(),
        "job": slurm_job(),
        "data": launch.data,
        "corpus": launch.corpus,
        "trackers": launch.trackers,
    }
    try:
        record["packages"] = packages(launch.python)
    except (OSError, ValueError, subprocess.SubprocessError) as error:
        problems.append(f"the packages are not recorded: {error}")
    try:
        _add_source(launch, record)
    except (OSError, GitError) as error:
        problems.append(f"the state of the code is not recorded in full: {error}")

    parts = {name: as_unicode(part) for name, part in record.items() if part}
    for name in [name for name, part in parts.items() if len(json.dumps(part)) > _LARGEST_PART]:
        problems.append(f"the {name} of this attempt is too large to record")
        del parts[name]
    return parts, problems
