"""The files of one attempt: those that the ModelCheckpoints write, and our own resume points.

A resume point holds each ModelCheckpoint's state, which names files: the best so far, and the last.
A later launch must find those files as they were, or `ckpt_path="best"` would load other weights.
So each point has a list beside it, which says how to recognize them. Before a saver deletes or
overwrites one, it is set aside for the points that name it. A resumed attempt works on links or
copies in its own directory, and so never changes an earlier attempt's files.
"""

import contextlib
import dataclasses
import json
import os
import re
import shutil
from collections.abc import Callable, Iterator
from typing import Any

from lightning.fabric.utilities.cloud_io import get_filesystem
from lightning.pytorch import callbacks

from ..launcher import Run
from ..locations import is_present
from ..patches import Patches
from ..replies import Checkpoint
from . import metrics
from .identity import callbacks_of, monitoring_savers
from .state import BEST_FIRST, KEY, Saved

FINAL = "final.ckpt"
_POINT = re.compile(r".*/(final|resume-\d+-\d+)\.ckpt")
_PATHS = ("best_model_path", "kth_best_model_path", "last_model_path", "_last_checkpoint_saved")
# A ModelCheckpoint leaves these out of its state_dict, though they decide whether it saves.
_UNSAVED = ("_last_global_step_saved", "_last_checkpoint_saved", "_defer_save_until_validation")

Position = dict[str, Any]  # `epoch` and `step`
Entry = dict[str, Any]  # what a point's list says of one file


def root_of(trainer: Any) -> Any:
    """The directory below which each attempt has its own."""
    savers = callbacks_of(trainer, callbacks.ModelCheckpoint)
    return savers[0].dirpath if savers else trainer.default_root_dir


def _exists(path: str) -> bool:
    return is_present(path) if os.path.isabs(path) else bool(get_filesystem(path).exists(path))


def _version(path: str) -> str | None:
    """Something that differs once the file has been written again."""
    files = get_filesystem(path)
    return f"{files.size(path)} {files.modified(path).isoformat()}" if _exists(path) else None


def _link_or_copy(source: str, target: str) -> None:
    try:
        os.link(os.path.realpath(source), target)
    except OSError:
        shutil.copy2(source, target)


def _duplicate(source: str, target: str) -> None:
    """A hard link is safe, because we remove a checkpoint before one is written in its place."""
    files = get_filesystem(target)
    files.makedirs(os.path.dirname(target), exist_ok=True)
    if not (os.path.isabs(source) and os.path.isabs(target)):
        files.copy(source, target, recursive=True)
    elif os.path.isdir(source):
        shutil.copytree(source, target, copy_function=_link_or_copy)
    else:
        _link_or_copy(source, target)


def _list_of(point: str) -> str:
    return point + ".json"


def _read_list(point: str) -> dict[str, Entry] | None:
    path = _list_of(point)
    try:
        return dict(json.loads(get_filesystem(path).cat_file(path)))
    except (FileNotFoundError, ValueError):
        return None


def _find(path: str, entry: Entry) -> str | None:
    """Where the file now is that lay at `path` when the point was written."""
    if _version(path) == entry["version"]:
        return path
    return entry["aside"] if _exists(entry["aside"]) else None


def is_whole(uri: str, needs_best: bool) -> bool:
    if not (needs_best and _POINT.fullmatch(uri)):
        return _exists(uri)
    listed = _read_list(uri) if _exists(uri) else None
    return listed is not None and all(_find(k, v) for k, v in listed.items() if v["is_best"])


def _named_by(saver: Any) -> list[str]:
    """The files that it may yet deliver or delete. One that keeps all files deletes none."""
    ranked = [] if saver.save_top_k == -1 else saver.best_k_models
    return [path for path in (saver.best_model_path, saver.last_model_path, *ranked) if path]


class _LastOf:
    """Answers `ckpt_path="last"`, for which Lightning would search the saver's directory."""

    def __init__(self, saver: Any) -> None:
        self._saver = saver

    def __call__(self, trainer: Any) -> set[str]:
        return {self._saver.last_model_path}


@dataclasses.dataclass
class _Point:
    path: str
    quality: int  # its place in BEST_FIRST
    is_kept: bool  # even once there is a later one
    listed: dict[str, Entry]


class Files:
    """Every rank calls each method. Only rank 0 looks at the files."""

    def __init__(self, trainer: Any, run: Run, position: Callable[[], Position]) -> None:
        self.is_point_due = False  # whether a checkpoint has been saved since the last point
        self._trainer = trainer
        self._run = run
        self._position = position
        self._savers = callbacks_of(trainer, callbacks.ModelCheckpoint)
        self._save = trainer.save_checkpoint
        self._remove = trainer.strategy.remove_checkpoint
        self._points: list[_Point] = []
        self._written: dict[str, dict[str, Any]] = {}  # the position and metrics of each file
        self._best: dict[str, Checkpoint] = {}
        self._keeps_next_point = False

    def attach(self, patches: Patches) -> None:
        trainer = self._trainer
        self._directory = self._run.directory_in(root_of(trainer))
        for saver in self._savers:
            saver.dirpath = self._run.directory_in(saver.dirpath)
        own = [self._directory, *(saver.dirpath for saver in self._savers)]
        self._prefixes = tuple(path + "/" for path in own)
        patches.set(trainer, "save_checkpoint", self._on_save)
        patches.set(trainer.strategy, "remove_checkpoint", self._on_remove)

    def _on_save(
        self, filepath: Any, weights_only: bool | None = None, storage_options: Any = None
    ) -> None:
        path = os.fspath(filepath)
        # Under Slurm, Lightning would resume from such a file whichever run wrote it.
        if os.path.basename(path).startswith("hpc_ckpt_"):
            path = os.path.join(self._directory, os.path.basename(path))
        if not path.startswith(self._prefixes):
            self._save(filepath, weights_only, storage_options)
            return
        if path in self._written:
            self._on_remove(path)
            self._trainer.strategy.barrier()
        self._save(path, weights_only, storage_options)
        self._note(path, self._position() | {"metrics": metrics.latest(self._trainer)})
        self.is_point_due = True
        self._keeps_next_point |= any(
            saver.save_top_k == -1 and not weights_only and path.startswith(saver.dirpath + "/")
            for saver in self._savers
        )

    def _best_paths(self) -> set[str]:
        return {saver.best_model_path for saver in monitoring_savers(self._trainer)}

    def _note(self, path: str, facts: dict[str, Any]) -> None:
        """Records a saver's file. It lacks our state, so it is neither resumed nor a result."""
        self._written[path] = facts
        best = self._best_paths()
        record = self._run.record(
            path, resumable=False, intermediate=True, best=path in best, **facts
        )
        if record and path in best:
            self._best[path] = record
        for beaten in self._best.keys() - best:
            self._run._correct(self._best.pop(beaten), best=False)

    def _on_remove(self, filepath: Any) -> None:
        path = os.fspath(filepath)
        if not path.startswith(self._prefixes):
            return  # It is an earlier attempt's. Lightning would spare it only if it is local.
        with self._run.own_files():
            for entry in (point.listed.get(path) for point in self._points):
                if entry and not entry["is_covered"] and _find(path, entry) == path:
                    _duplicate(path, entry["aside"])
            self._written.pop(path, None)
            self._best.pop(path, None)
            self._run.forget(path)
            self._remove(path)

    def _write_list(self, point: str) -> dict[str, Entry]:
        if not (self._savers and self._trainer.is_global_zero):
            return {}
        best, listed = self._best_paths(), dict[str, Entry]()
        for saver in self._savers:
            for path in filter(_exists, _named_by(saver)):
                # A link to the last checkpoint is made without our knowing.
                facts = self._written.get(path) or self._position()
                is_as_new = facts["step"] == self._trainer.global_step
                listed[path] = {
                    "version": _version(path),
                    "aside": f"{point}.{len(listed)}",
                    "is_best": path in best,
                    "is_covered": is_as_new and not saver.monitor,  # The point can stand in for it.
                    "facts": facts,
                } | listed.get(path, {})
        get_filesystem(point).pipe_file(_list_of(point), json.dumps(listed).encode())
        return listed

    def save_point(self, saved: Saved, name: str, **facts: Any) -> None:
        """Writes and records a checkpoint with our state, and deletes those that it outdoes."""
        trainer, path = self._trainer, os.path.join(self._directory, name)

        def dump(original: Callable[..., dict[str, Any]], weights_only: Any) -> dict[str, Any]:
            checkpoint = original(weights_only) | {KEY: saved.entry}
            for saver in self._savers:
                checkpoint["callbacks"][saver.state_key] |= {k: vars(saver)[k] for k in _UNSAVED}
            return checkpoint

        with self._run.own_files(), Patches() as patches:
            patches.wrap(trainer._checkpoint_connector, "dump_checkpoint", dump)
            self._save(path, False)
            listed = self._write_list(path)
            facts = self._position() | facts
            self._run.record(path, resume=saved.resume, metrics=metrics.latest(trainer), **facts)
            if facts.get("resumable", True):
                quality = BEST_FIRST.index(saved.resume)
                self._delete_points(quality)
                self._points.append(_Point(path, quality, self._keeps_next_point, listed))
        self.is_point_due = self._keeps_next_point = False

    def _delete_points(self, quality: int) -> None:
        """Deletes those that are no more exact than `quality`."""
        for point in [p for p in self._points if p.quality >= quality and not p.is_kept]:
            self._points.remove(point)
            self._run.forget(point.path)
            asides = [entry["aside"] for entry in point.listed.values()]
            for path in (point.path, _list_of(point.path), *asides):
                self._remove(path)

    @contextlib.contextmanager
    def loading(self, point: str) -> Iterator[dict[str, Any]]:
        """Gives the checkpoint, which Lightning's connector holds meanwhile too."""
        connector = self._trainer._checkpoint_connector
        with self._run.own_files():
            # Hyperparameters may be any objects. But loading those runs code, so another user's
            # file is read as PyTorch does by default: as plain data.
            is_ours = os.path.isabs(point) and os.stat(point).st_uid == os.getuid()
            connector.resume_start(point, weights_only=False if is_ours else None)
            # A result that has only weights has no callbacks.
            states = connector._loaded_checkpoint.get("callbacks", {})
            inherited: dict[str, Any] = {}
            for saver in self._savers:
                inherited |= self._restore_saver(saver, point, states)
        yield connector._loaded_checkpoint
        connector.resume_end()
        connector._ckpt_path = None
        for path, facts in inherited.items():
            self._note(path, facts)

    def _restore_saver(self, saver: Any, point: str, states: dict[str, Any]) -> dict[str, Any]:
        """Edits `states`, from which Lightning then loads the saver's state.

        Gives the position and metrics of each file that this attempt has taken over.
        """
        saver._find_last_checkpoints = _LastOf(saver)
        state = states.get(saver.state_key)
        if not state:  # It has no monitor, so it does not count, and may have been added since.
            saver.best_model_path = point if saver.save_top_k else ""
            saver.last_model_path = point if saver.save_last else ""
            return {}
        for name in _UNSAVED:  # An earlier release did not add these.
            state.setdefault(name, getattr(saver, name))
        if self._run.done:
            saver.dirpath = state["dirpath"]
        moved, inherited = self._run.ranks.share(lambda: self._take_over(saver, point, state))
        state |= {name: moved.get(state[name], state[name]) for name in _PATHS}
        state["best_k_models"] = {moved.get(k, k): v for k, v in state["best_k_models"].items()}
        state["dirpath"] = saver.dirpath
        if saver.save_last and not state["last_model_path"]:
            state["last_model_path"] = state["_last_checkpoint_saved"]
        vars(saver).update({name: state[name] for name in (*_UNSAVED, "current_score")})
        return inherited

    def _take_over(
        self, saver: Any, point: str, state: dict[str, Any]
    ) -> tuple[dict[str, str], dict[str, Any]]:
        """Gives the new place of each file that `state` names, and the facts of those it copied."""
        listed = _read_list(point) or {}
        # Only the best by a metric is sure to be there. The point stands in for the others.
        delivered = filter(None, [state["best_model_path"], state["last_model_path"]])
        moved, inherited = dict.fromkeys(delivered, point), {}
        for path in {*moved, *state["best_k_models"]} & listed.keys():
            source = _find(path, listed[path])
            if source and self._run.done:
                moved[path] = source
            elif source:
                moved[path] = target = os.path.join(saver.dirpath, os.path.basename(path))
                if not _exists(target):
                    _duplicate(source, target)
                inherited[target] = listed[path]["facts"]
        return moved, inherited
