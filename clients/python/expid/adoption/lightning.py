"""A folder that Lightning wrote: `lightning_logs/version_N`, or one that holds `.ckpt` files.

Its checkpoints lack what the `Expid` callback saves for a faithful resume, so they are recorded as
weights only. Nothing in the folder says that a fit has ended, so only one at the budget is a
result.
"""

import csv
import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..configs import add_fields
from ..errors import ConfigError
from ..folders import pickles
from ..folders.pickles import Built, Unreadable, member
from ..folders.trainer import at
from ..locations import is_in_attempt_directory
from ..replies import Object
from .runs import NOT_A_RESULT, Adoption, PastRun, Saved, run_in_folder

_BUDGETS = ("max_epochs", "num_epochs", "epochs")

Row = dict[str, float]


@dataclass
class Checkpoint:
    path: str
    step: int
    epoch: int  # the number of the one that it is in or has just ended, from 0
    is_after_epoch: bool
    hyperparameters: dict[str, Object]  # of the `model` and of the `data`
    scores: Row  # what the ModelCheckpoints that kept it monitor
    best: set[str]  # the names of the files that they found best


def _hyperparameters(saved: Any) -> Object:
    """One that is too large to be a setting, such as a whole network, counts by its class."""
    if isinstance(saved, Built) and saved.name.startswith("omegaconf."):
        saved = member(saved, "_content")
    found = {}
    for name, value in saved.pairs()[:10_000] if isinstance(saved, Built) else []:
        if isinstance(name, str):
            is_network = member(value, "_parameters") is not None
            found[name] = value.name if is_network else value
    return dict(pickles.as_data(Built(entries=[it for pair in found.items() for it in pair])))


def _read_checkpoint(path: str) -> Checkpoint:
    saved = pickles.load(path)
    step, loop = member(saved, "global_step"), member(saved, "loops", "fit_loop")
    started = member(loop, "epoch_progress", "current", "started")
    if type(step) is not int or type(started) is not int:
        raise Unreadable("it is no checkpoint of Lightning 1.6 or later")
    batches = pickles.as_data(member(loop, "epoch_loop.batch_progress"))
    is_after_epoch = at(batches, "is_last_batch") is True and (
        at(batches, "current", "processed") == at(batches, "current", "ready")
    )
    hyperparameters = {
        "model": _hyperparameters(member(saved, "hyper_parameters")),
        "data": _hyperparameters(member(saved, "datamodule_hyper_parameters")),
    }
    found = Checkpoint(path, step, started - 1, is_after_epoch, hyperparameters, {}, set())

    savers = member(saved, "callbacks")
    for _, saver in savers.pairs()[:100] if isinstance(savers, Built) else []:
        monitor, kept = member(saver, "monitor"), member(saver, "best_k_models")
        if not (isinstance(monitor, str) and isinstance(kept, Built)):
            continue
        if isinstance(best := member(saver, "best_model_path"), str):
            found.best.add(os.path.basename(best))
        for file, tensor in kept.pairs()[:1000]:
            is_own = isinstance(file, str) and os.path.basename(file) == os.path.basename(path)
            if is_own and (score := pickles.scalar(path, tensor)) is not None:
                found.scores[monitor] = score
    return found


def logged_rows(file: Path) -> list[Row]:
    """The numbers in each row of the metrics.csv that CSVLogger writes."""
    rows: list[Row] = []
    if not file.is_file():
        return rows
    try:
        with file.open(newline="", encoding="utf-8-sig") as lines:
            for row in csv.DictReader(lines):
                rows.append({name: float(text) for name, text in row.items() if name and text})
    except (OSError, ValueError, csv.Error):
        pass  # A run that was killed leaves half a line, and the rows before it still hold.
    return rows


def latest(rows: Iterable[Row]) -> Row:
    return {k: v for row in rows for k, v in row.items() if k not in ("epoch", "step")}


def read_checkpoints(adoption: Adoption, files: Iterable[Path]) -> list[Checkpoint]:
    """In order of step. Those that expid's own launches wrote are recorded already."""
    found = []
    for path in sorted({os.path.realpath(file) for file in files}):
        try:
            if not is_in_attempt_directory(path):
                found.append(_read_checkpoint(path))
        except Unreadable as error:
            adoption.leave_out(path, error)
    return sorted(found, key=lambda it: it.step)


def as_saved(found: list[Checkpoint], configs: list[Object], rows: list[Row]) -> list[Saved]:
    saved = []
    for it, config in zip(found, configs, strict=True):
        own = (row for row in rows if row.get("epoch") == it.epoch and row.get("step", 0) < it.step)
        record: Object = {"uri": it.path, "step": it.step, "resumable": False}
        record |= {"bytes": os.path.getsize(it.path), "metrics": it.scores | latest(own)}
        if it.is_after_epoch:
            record["epoch"] = it.epoch + 1
        if os.path.basename(it.path) in found[-1].best:
            record["best"] = True
        saved.append(Saved(config, record, os.path.getmtime(it.path)))
    return saved


def _described(adoption: Adoption, shown: Object) -> Object:
    """The config that the `Describe` callback wrote, unless the folder contradicts it."""
    fields = adoption.options.get("fields")
    if not isinstance(at(fields, "trainer"), dict):
        raise ConfigError(
            "a Lightning folder does not show all that counts; give --fields FILE, as the callback "
            "expid.lightning.Describe writes it, or leave out --code"
        )
    compared = [("trainer",), ("model", "init_args"), ("data", "init_args")]
    for place in compared:
        for name, value in (at(shown, *place) or {}).items():
            stated = at(fields, *place, name)
            is_plain = all(isinstance(it, (int, float, str)) for it in (value, stated))
            # A secret is described by its digest.
            if is_plain and stated != value and not str(stated).startswith("sha256:"):
                raise ConfigError(f"--fields describes another run: its {name} is {stated!r}")
    return dict(fields or {})


def _config(adoption: Adoption, folder: Path, hyperparameters: dict[str, Object]) -> Object:
    """LightningCLI's config.yaml, or else those fields of the callback's config that we can see."""
    saved = folder / "config.yaml"
    config = adoption.client.config(saved) if saved.is_file() else {}
    if not isinstance(config.get("trainer"), dict):
        model = dict(hyperparameters.get("model", {}))
        stated = next((name for name in _BUDGETS if type(model.get(name)) is int), None)
        epochs = model.pop(stated) if stated else adoption.options.get("epochs")
        sections = hyperparameters | {"model": model}
        config = {name: {"init_args": settings} for name, settings in sections.items() if settings}
        config = add_fields(config, {"trainer": epochs and {"max_epochs": epochs}})
    if adoption.knows_code or "fields" in adoption.options:
        config = _described(adoption, config)
    options = config.pop("options", None)
    return adoption.with_code(config, f"Lightning: {folder.parent}", options)


def _files(folder: Path) -> list[Path]:
    return [*folder.glob("*.ckpt"), *folder.glob("checkpoints/*.ckpt")]


def is_output(folder: str) -> bool:
    return os.path.isfile(os.path.join(folder, "hparams.yaml")) or bool(_files(Path(folder)))


def read(adoption: Adoption, folder: str) -> PastRun | None:
    place = Path(folder)
    rows, hparams = logged_rows(place / "metrics.csv"), place / "hparams.yaml"
    found = read_checkpoints(adoption, _files(place))
    saved = as_saved(found, [_config(adoption, place, it.hyperparameters) for it in found], rows)
    if not saved and rows and not any(place.rglob("*.ckpt")):
        try:
            settings = adoption.client.config(hparams)
        except ConfigError as error:
            raise Unreadable(str(error)) from None
        record = {"uri": folder, "metrics": latest(rows)} | NOT_A_RESULT
        written = os.path.getmtime(place / "metrics.csv")
        saved = [Saved(_config(adoption, place, {"model": settings}), record, written)]
    return run_in_folder(folder, "lightning", saved, [str(hparams)]) if saved else None
