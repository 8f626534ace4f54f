"""Records where an attempt came from. Nothing that goes wrong here may fail a training."""

import contextlib
import logging
import os
import sys
from collections.abc import Iterable, Iterator
from types import ModuleType
from typing import Any

from .client import Client
from .content import cache_directory, data_paths
from .errors import Error
from .inputs.config_files import leaves
from .inputs.modules import Code, running_files
from .inputs.natives import natives
from .inputs.watcher import watcher
from .replies import Claim, Object
from .source.provenance import (
    CONFIG_SUFFIXES,
    Launch,
    collect,
    mlflow_tracker,
    sources_among,
)

log = logging.getLogger("expid")

_TIMEOUT = 10

Tracker = dict[str, str]


@contextlib.contextmanager
def _harmless() -> Iterator[None]:
    try:
        with watcher.paused():
            yield
    except Exception as error:  # trackers are other people's code, and may raise anything
        log.warning("expid: the provenance is not recorded in full: %r", error)


def _command() -> list[str]:
    """The command that started this program. A notebook has none."""
    if not running_files():
        return []
    words, variable = sys.orig_argv, os.environ.get
    if variable("TORCHELASTIC_RUN_ID") and words[1:2] == ["-u"]:
        ranks, nodes = variable("LOCAL_WORLD_SIZE", "1"), variable("GROUP_WORLD_SIZE", "1")
        return ["torchrun", f"--nnodes={nodes}", f"--nproc-per-node={ranks}", *words[2:]]
    return list(words)


def _import_directories(files: Iterable[str]) -> list[str]:
    """Where those of `files` that are top-level modules lie, unless Python looks there anyway."""
    own, found = set(files), set()
    for name, module in list(sys.modules.items()):
        # Asking a lazy module for an attribute would import it.
        is_top = "." not in name and name != "__main__" and isinstance(module, ModuleType)
        file = object.__getattribute__(module, "__dict__").get("__file__") if is_top else None
        if isinstance(file, str) and (file := os.path.abspath(file)) in own:
            found.add(os.path.dirname(file.removesuffix("/__init__.py")))
    return sorted(found - {os.path.dirname(os.path.abspath(it)) for it in running_files()})


def _active_trackers(loggers: Iterable[Any]) -> Iterator[Tracker]:
    """Only libraries that the program has imported are asked, and neither call uses the network."""
    if run := getattr(sys.modules.get("wandb"), "run", None):
        url = None if run.offline else run.url
        yield {"name": "wandb", "id": run.id} | ({"url": url} if url else {})
    mlflow: Any = sys.modules.get("mlflow")
    if run := hasattr(mlflow, "active_run") and mlflow.active_run():
        yield mlflow_tracker(mlflow.get_tracking_uri(), run.info.experiment_id, run.info.run_id)
    # Lightning's logger has a client of its own, so MLflow does not count its run as active.
    for logger in loggers:
        if type(logger).__name__ == "MLFlowLogger":
            yield mlflow_tracker(logger._tracking_uri, logger.experiment_id, logger.run_id)


class Provenance:
    """That of one attempt, on rank 0."""

    def __init__(self, client: Client, code: Code, configs: Object, given: Object) -> None:
        """`configs` has the `corpus`, and the `model` or a stage's `config`. `given` has what the
        user passed as `config` and `corpus`, which may be paths."""
        self._client = client
        self._code = code
        self._config = configs.get("model") or configs.get("config")
        self._corpus = configs.get("corpus")
        self._given = given
        self._claim: str | None = None
        self._linked: set[str] = set()

    def _config_files(self) -> dict[str, str]:
        """The files that hold a config whole: those given to expid, or named as an argument."""
        files = {
            os.path.realpath(path): part
            for part, path in self._given.items()
            if isinstance(path, (str, os.PathLike)) and os.path.isfile(path)
        }
        if "config" not in files.values():
            for path in sources_among(sys.orig_argv, watcher.start_directory)[:4]:
                with contextlib.suppress(Error):
                    if path.endswith(CONFIG_SUFFIXES) and self._is_config(self._client.load(path)):
                        files[path] = "config"
        return files

    def _is_config(self, loaded: object) -> bool:
        """Whether it is the config, without the fields that a launch adds."""
        fields = (self._config or {}).items()
        own = {name: value for name, value in fields if name not in ("replicate", "world_size")}
        return bool(own) and loaded == own

    def _describe(self, patch_path: str, ranks: int) -> Launch:
        code = self._code
        texts = {value for _, value in leaves(self._corpus or {}) if isinstance(value, str)}
        texts.update(value for _, value in leaves(self._config or {}) if isinstance(value, str))
        names = code.running.variable_names | code.counted.variables(os.environ).keys()
        configs = self._config_files()
        config_file = next((path for path, part in configs.items() if part == "config"), None)
        reads = (it for it in watcher.events if it.kind == "read" and not it.is_in_attempt)
        return Launch(
            command=_command(),
            root=code.counted.root,
            directory=watcher.start_directory,
            patch_path=patch_path,
            files=code.running.digests | code.counted.digests,
            variables={name: watcher.start_environment.get(name) for name in names},
            data={it: path for it, path in data_paths.items() if it in texts},
            corpus=self._corpus,
            config=self._client.config(config_file) if config_file else None,
            configs=configs,
            read=[event.path for event in reads if event.line],
            imported_from=_import_directories(code.running.files),
            ranks=ranks,
        )

    def begin(self, claim: Claim, output_dir: str | None, ranks: int) -> None:
        self._claim = claim["id"]
        with _harmless():
            if output_dir is None or "://" in output_dir:
                output_dir = str(cache_directory() / "patches")
            patch_path = os.path.join(output_dir, claim["node"][:12], claim["id"][:12] + ".patch")
            launch = self._describe(patch_path, ranks)
            with natives.deaf():
                record, problems = collect(launch)
            for problem in problems:
                log.warning("expid: %s", problem)
            patch = record.pop("patch", None)
            if self._send(record)["stores_patches"] and patch:
                self._send({"patch": patch})
        self.link_trackers()

    def _send(self, parts: Object) -> Object:
        return self._client.record_provenance(self._claim or "", parts, timeout=_TIMEOUT)

    def link_trackers(self, loggers: Iterable[Any] = ()) -> None:
        """Links the runs that have become active since the last call. MLflow keeps its active run
        by thread, so the training's own thread must call this."""
        if not self._claim:
            return
        with _harmless():
            if new := [it for it in _active_trackers(loggers) if it["id"] not in self._linked]:
                self._linked.update(it["id"] for it in new)
                self._send({"trackers": new})
