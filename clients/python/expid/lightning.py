"""Lightning: add `expid.lightning.Expid(corpus=..., code=...)` to the Trainer's callbacks."""

import math
import os
import random
from collections.abc import Iterable
from typing import Any, Unpack

import lightning.pytorch as pl
import numpy
import torch
from lightning.fabric.utilities.cloud_io import get_filesystem
from lightning.pytorch import callbacks
from lightning.pytorch.plugins.io import AsyncCheckpointIO
from lightning.pytorch.utilities import CombinedLoader
from lightning.pytorch.utilities.seed import isolate_rng
from torch.utils.data import DataLoader

from . import tensors
from .calls import Config
from .client import Client
from .configs import add_fields, dotted
from .errors import ConfigError
from .launcher import Options, Run
from .locations import is_present
from .objects import Observer, overrides, present, warn_of_near_miss
from .ranks import Ranks
from .sources import assigned_attributes

_TRAINER_SETTINGS = (
    "accumulate_grad_batches",
    "check_val_every_n_epoch",
    "gradient_clip_algorithm",
    "gradient_clip_val",
    "limit_train_batches",
    "limit_val_batches",
    "max_steps",
    "min_epochs",
    "min_steps",
    "overfit_batches",
    "precision",
    "reload_dataloaders_every_n_epochs",
    "val_check_interval",
)
_LOADER_SETTINGS = (
    "collate_fn",
    "generator",
    "num_workers",
    "persistent_workers",
    "worker_init_fn",
)
_ONLY_WATCHING = (
    callbacks.Checkpoint,
    callbacks.DeviceStatsMonitor,
    callbacks.LearningRateMonitor,
    callbacks.ModelSummary,
    callbacks.ProgressBar,
    callbacks.ThroughputMonitor,
    callbacks.Timer,
)
# Set by Lightning, on modules and data modules.
_MACHINERY = {"trainer", "log", "log_dict", "_hparams_name", "_hparams_initial", "_hparams"}
_SCHEDULER_STATE = {
    "optimizer",
    "_step_count",
    "_last_lr",
    "_is_initial",
    "_get_lr_called_within_step",
}


def _module(module: Any, blank: object, observer: Observer, place: str) -> dict[str, Any]:
    described = observer.instance(module, place, without=_MACHINERY | vars(blank).keys())
    hparams = {k: observer.describe(v, f"{place}/{k}") for k, v in module.hparams.items()}
    for name, value in described["init_args"].items():
        hparams[name if hparams.get(name, value) == value else f"self.{name}"] = value
    return described | {"init_args": hparams}


def _loaders(source: Any, usual_mode: Any) -> CombinedLoader:
    """Lightning asks for them again when it needs them."""
    with isolate_rng():
        loaders = source.dataloader() if source.is_defined() else []
    return loaders if isinstance(loaders, CombinedLoader) else CombinedLoader(loaders, usual_mode)


def _loader(loader: Any, observer: Observer, place: str) -> Any:
    if not isinstance(loader, DataLoader):
        return observer.describe(loader, place)
    data = observer.sized_dataset(loader.dataset, f"{place}/dataset")
    observer.know(loader.dataset, "dataset")
    settings = {name: getattr(loader, name) for name in _LOADER_SETTINGS}
    settings["sampler"] = loader.sampler if loader.batch_sampler is None else loader.batch_sampler
    described = {name: observer.describe(v, f"{place}/{name}") for name, v in settings.items()}
    if type(loader) is not DataLoader:
        described |= observer.instance(loader, place, without=assigned_attributes(DataLoader))
    return present(described) | {"dataset": data}


def _combined(loaders: CombinedLoader, observer: Observer, place: str) -> list[Any]:
    """Each loader and, if there are several, how they are combined."""
    described = [_loader(loader, observer, place) for loader in loaders.flattened]
    return [*described, loaders._mode, str(loaders._spec)] if len(described) > 1 else described


def _scheduler(config: Any, observer: Observer) -> dict[str, Any]:
    described = observer.instance(config.scheduler, "scheduler", without=_SCHEDULER_STATE)
    frequency = config.frequency if config.frequency != 1 else None
    return described | present(
        {"interval": config.interval, "frequency": frequency, "monitor": config.monitor}
    )


def _callbacks_of(trainer: Any, kind: type) -> list[Any]:
    return [callback for callback in trainer.callbacks if isinstance(callback, kind)]


def _has_stopped_early(trainer: Any) -> bool:
    stoppers = _callbacks_of(trainer, callbacks.EarlyStopping)
    return any(stopper.stopping_reason_message for stopper in stoppers)


def _trainer_config(trainer: Any, observer: Observer) -> dict[str, Any]:
    config = {name: observer.describe(getattr(trainer, name), name) for name in _TRAINER_SETTINGS}
    config["max_epochs"] = trainer.max_epochs if trainer.max_epochs != -1 else None
    if config["max_epochs"] is None and trainer.max_steps == -1:
        config["max_time"] = [
            timer._duration for timer in _callbacks_of(trainer, callbacks.Timer)
        ] or None
    if trainer.world_size > 1:
        config["strategy"] = dotted(type(trainer.strategy))
        config["sync_batchnorm"] = trainer.strategy._layer_sync is not None
        config["use_distributed_sampler"] = trainer._accelerator_connector.use_distributed_sampler
    config["callbacks"] = [
        observer.instance(callback, type(callback).__name__, without=_MACHINERY)
        for callback in trainer.callbacks
        if not isinstance(callback, (Expid, *_ONLY_WATCHING)) and not observer.ignores(callback)
    ]
    return config


def _describe(
    trainer: Any, train_loaders: CombinedLoader, base_model: str | None, ignore: Iterable[object]
) -> dict[str, Any]:
    """As LightningCLI would write it, but read from the objects."""
    model, data = trainer.lightning_module, trainer.datamodule
    bases = [pl.LightningModule, pl.LightningDataModule, pl.Callback]
    known = {"trainer": trainer, "model": model} | ({"data": data} if data is not None else {})
    budget = {"epochs": trainer.max_epochs, "steps": trainer.max_steps}
    observer = Observer(known, [*ignore, Expid, pl.loggers.Logger], bases, budget)
    val_loaders = _loaders(trainer.fit_loop.epoch_loop.val_loop._data_source, "sequential")
    config = {
        "seed_everything": torch.initial_seed(),
        "trainer": _trainer_config(trainer, observer),
        "model": _module(model, pl.LightningModule(), observer, "model"),
        "data": None if data is None else _module(data, pl.LightningDataModule(), observer, "data"),
        "world_size": trainer.world_size,
        "base_model": base_model or observer.weights(model, "model"),
        "schedulers": [_scheduler(config, observer) for config in trainer.lr_scheduler_configs],
    }
    objects = {
        "optimizers": [observer.optimizer(o, model, "optimizer") for o in trainer.optimizers],
        "train_loaders": _combined(train_loaders, observer, "train_loader"),
        "val_loaders": _combined(val_loaders, observer, "val_loader"),
        "frozen": tensors.frozen(model),
        "in_eval_mode": tensors.summary(n for n, m in model.named_modules() if not m.training),
        # A name stands for the weights, and says nothing of a dropout's rate.
        "layers": observer.layers(model, "model") if base_model else None,
    } | observer.remainder()
    return config | {"objects": present(objects)}


def _exists(uri: str) -> bool:
    return is_present(uri) if os.path.isabs(uri) else bool(get_filesystem(uri).exists(uri))


def _random_state(device: torch.device) -> dict[str, Any]:
    """In types that `torch.load(weights_only=True)` accepts."""
    kind, keys, *rest = numpy.random.get_state()
    return {
        "python": random.getstate(),
        "numpy": [kind, numpy.asarray(keys).tolist(), *rest],
        "torch": torch.get_rng_state(),
        "cuda": torch.cuda.get_rng_state(device) if device.type == "cuda" else None,
    }


def _set_random_state(state: dict[str, Any], device: torch.device) -> None:
    random.setstate(state["python"])
    numpy.random.set_state(tuple(state["numpy"]))
    torch.set_rng_state(state["torch"])
    if state["cuda"] is not None and device.type == "cuda":
        torch.cuda.set_rng_state(state["cuda"], device)


class Expid(pl.Callback):  # type: ignore[misc, unused-ignore]
    """Makes `trainer.fit` train only what is left. Either way, the model then holds the result.

    The arguments are those of `expid.transformers.train`. `run` is the `expid.Run` of the last fit.
    """

    def __init__(
        self,
        *,
        config: Config = None,
        base_model: str | None = None,
        ignore: Iterable[object] = (),
        **options: Unpack[Options],
    ) -> None:
        self.run: Run
        options["profile"] = options.get("profile") or "lightning"
        self._config = config
        self._base_model = base_model
        self._ignore = list(ignore)
        self._options = options
        self._undo: list[tuple[Any, str, Any]] = []
        self._is_fitting = False

    def on_fit_start(self, trainer: Any, pl_module: Any) -> None:
        """The first hook at which the ranks, the optimizers and the schedulers all exist."""
        if trainer.ckpt_path:
            raise ConfigError(
                f"expid chooses the checkpoint, but fit began from {trainer.ckpt_path}"
            )
        if trainer.global_step:
            raise ConfigError("this Trainer has trained before and would count on; make a new one")
        if isinstance(trainer.strategy.checkpoint_io, AsyncCheckpointIO):
            raise ConfigError(
                "under AsyncCheckpointIO, expid cannot tell when a checkpoint is whole"
            )
        loaders = _loaders(trainer.fit_loop._data_source, "max_size_cycle")
        self._has_stateful_loaders = all(hasattr(each, "state_dict") for each in loaders.flattened)
        self._epoch: float | None = None
        self._is_between_epochs = False
        self._resumable: tuple[str, int] | None = None  # the newest: its path and step
        self._is_doomed = False  # whether that goes once there is a newer one
        self._is_save_owed = False
        self._random_states: list[dict[str, Any]] | None = None

        # On every rank, since making a loader may wait for the others.
        described = _describe(trainer, loaders, self._base_model, self._ignore)
        watching = (Expid, *_ONLY_WATCHING)
        hooked = [
            pl_module,
            *(each for each in trainer.callbacks if not isinstance(each, watching)),
        ]
        self._acts_at_end = overrides(hooked, ("on_train_end", "on_fit_end"), self._ignore)

        def counted_config(client: Client) -> Config:
            own = None if self._config is None else client.config(self._config, "/model/config")
            return add_fields(described, {"config": own or None})

        ranks = Ranks(trainer.global_rank, trainer.world_size, trainer.strategy.broadcast)
        self.run = Run(counted_config, self._options, None, ranks, _exists).__enter__()
        self._is_fitting = True
        if self.run.checkpoint and self.run.done:
            self._load_result(trainer, self.run.checkpoint["uri"])
            return
        warn_of_near_miss(self.run)
        self._redirect_checkpoints(trainer)
        if self.run.checkpoint:
            self._epoch = self.run.checkpoint["epoch"]
            self._resume(trainer, self.run.checkpoint["uri"])

    def _replace(self, owner: object, name: str, value: object) -> None:
        """Until the fit ends."""
        self._undo.append((owner, name, getattr(owner, name)))
        setattr(owner, name, value)

    def _load_result(self, trainer: Any, uri: str) -> None:
        connector = trainer._checkpoint_connector
        connector.resume_start(uri)
        connector.restore_model()
        connector.resume_end()
        self._replace(trainer, "limit_train_batches", 0)

    def _resume(self, trainer: Any, uri: str) -> None:
        """Lightning restores the loops and the optimizers from the same file, after this hook."""
        trainer._checkpoint_connector._restore_modules_and_callbacks(uri)
        for timer in _callbacks_of(trainer, callbacks.Timer):
            timer.load_state_dict({})  # a time limit is for one attempt
        trainer.should_stop = _has_stopped_early(trainer)  # which Lightning forgets

    def _redirect_checkpoints(self, trainer: Any) -> None:
        savers = _callbacks_of(trainer, callbacks.ModelCheckpoint)
        root = savers[0].dirpath if savers else trainer.default_root_dir
        self._directory = self.run.directory_in(root)
        for saver in savers:
            self._replace(saver, "dirpath", self.run.directory_in(saver.dirpath))
        directories = tuple(path + "/" for path in [self._directory, *(s.dirpath for s in savers)])
        save = self._save = trainer.save_checkpoint

        def save_checkpoint(
            filepath: Any, weights_only: bool | None = None, storage_options: Any = None
        ) -> None:
            path = os.fspath(filepath)
            # Under Slurm, Lightning would resume from such a file whichever run wrote it.
            if os.path.basename(path).startswith("hpc_ckpt_"):
                path = os.path.join(self._directory, os.path.basename(path))
            if path.startswith(directories):
                self._save_and_record(trainer, path, bool(weights_only), storage_options)
            else:
                save(filepath, weights_only, storage_options)

        remove = self._remove = trainer.strategy.remove_checkpoint
        end_epoch = trainer.fit_loop.on_advance_end

        def remove_checkpoint(filepath: Any) -> None:
            if self._resumable and os.fspath(filepath) == self._resumable[0]:
                self._is_doomed = True
            else:
                self.run.forget(filepath)
                remove(filepath)

        def on_advance_end() -> None:
            """No hook comes late enough: Lightning steps a plateau scheduler after them all."""
            end_epoch()
            self._is_between_epochs = self._epoch == trainer.current_epoch
            is_owed = self._is_save_owed and not self._can_resume_at(trainer.global_step)
            if self._is_between_epochs and is_owed and not self._is_premature(trainer):
                path = os.path.join(self._directory, f"resume-{trainer.global_step}.ckpt")
                self._save_and_record(trainer, path, weights_only=False)
                self._is_doomed = True

        self._replace(trainer, "save_checkpoint", save_checkpoint)
        self._replace(trainer.strategy, "remove_checkpoint", remove_checkpoint)
        self._replace(trainer.fit_loop, "on_advance_end", on_advance_end)

    def _save_and_record(
        self, trainer: Any, path: str, weights_only: bool, storage: Any = None, final: bool = False
    ) -> None:
        self.run.forget(path)
        self._save(path, weights_only, storage)
        if self._is_premature(trainer) and not final:
            return
        # Inside an epoch, Lightning would start an ordinary loader again from its first batch.
        is_inside = not trainer.is_last_batch and self._has_stateful_loaders
        resumable = not weights_only and (self._is_between_epochs or is_inside)
        metrics = {k: float(v) for k, v in trainer.callback_metrics.items() if v.numel() == 1}
        self.run.record(
            path,
            epoch=self._epoch,
            step=trainer.global_step,
            resumable=resumable,
            final=final,
            metrics=metrics,
        )
        if not weights_only:
            self._is_save_owed = not resumable
        if self._resumable and self._resumable[0] == path:
            self._resumable, self._is_doomed = None, False
        if resumable and not self._can_resume_at(trainer.global_step):
            if self._resumable and self._is_doomed:
                self.run.forget(self._resumable[0])
                self._remove(self._resumable[0])
            self._resumable, self._is_doomed = (path, trainer.global_step), False

    def _is_premature(self, trainer: Any) -> bool:
        """Whether a checkpoint would now pass for the result, which some code has yet to change."""
        return self._acts_at_end and self._is_at_end(trainer)

    def _can_resume_at(self, step: int) -> bool:
        return self._resumable is not None and self._resumable[1] == step

    def on_save_checkpoint(self, trainer: Any, pl_module: Any, checkpoint: dict[str, Any]) -> None:
        if self._is_fitting and self._is_between_epochs:
            states = [_random_state(pl_module.device)] * trainer.world_size
            if trainer.world_size > 1:
                torch.distributed.all_gather_object(states, states[0])
            checkpoint["expid_random_states"] = states

    def on_load_checkpoint(self, trainer: Any, pl_module: Any, checkpoint: dict[str, Any]) -> None:
        self._random_states = checkpoint.get("expid_random_states")

    def on_train_start(self, trainer: Any, pl_module: Any) -> None:
        if not self._random_states:
            return
        _set_random_state(self._random_states[trainer.global_rank], pl_module.device)
        # Go on as after any other epoch. Lightning's own way repeats some steps and skips others.
        loop = trainer.fit_loop
        for progress in (loop.epoch_progress.total, loop.epoch_progress.current):
            progress.completed = progress.processed
        for level in (loop, loop.epoch_loop, loop.epoch_loop.val_loop):
            level.on_iteration_done()

    def on_train_epoch_start(self, trainer: Any, pl_module: Any) -> None:
        self._is_between_epochs = False

    def on_train_batch_end(
        self, trainer: Any, pl_module: Any, outputs: Any, batch: Any, batch_idx: int
    ) -> None:
        self.run.check()
        done = 1 if trainer.is_last_batch else (batch_idx + 1) / trainer.num_training_batches
        self._epoch = trainer.current_epoch + min(done, 1) if done else None

    def on_train_epoch_end(self, trainer: Any, pl_module: Any) -> None:
        is_all_done = not any(c.reduce_on_plateau for c in trainer.lr_scheduler_configs)
        self._is_between_epochs = is_all_done and self._epoch == trainer.current_epoch + 1

    def _is_at_end(self, trainer: Any) -> bool:
        """By the run's own rule. Any other stop, as for a time limit, is an interruption."""
        return bool(
            0 <= trainer.max_steps <= trainer.global_step
            or self.run.budget.get("epochs", math.inf) <= (self._epoch or 0)
            or _has_stopped_early(trainer)
        )

    def on_fit_end(self, trainer: Any, pl_module: Any) -> None:
        if not self.run.done and (self._is_at_end(trainer) or not self.run.budget):
            # After on_train_end, in which weight averaging delivers its result.
            path = os.path.join(self._directory, "final.ckpt")
            is_covered = self._can_resume_at(trainer.global_step)
            self._save_and_record(trainer, path, weights_only=is_covered, final=True)
        elif not self.run.done:
            self.run.fail(f"interrupted at step {trainer.global_step}")
        self.run.result = self.run.ranks.share(lambda: self.run.result)
        self._close(None)

    def on_exception(self, trainer: Any, pl_module: Any, exception: BaseException) -> None:
        if self._is_fitting:
            self.run.fail(type(exception).__name__)  # SIGTERM comes as an exit with status 0
            self._close(exception)

    def _close(self, exception: BaseException | None) -> None:
        self._is_fitting = False
        while self._undo:
            setattr(*self._undo.pop())
        self.run.__exit__(None, exception, None)
