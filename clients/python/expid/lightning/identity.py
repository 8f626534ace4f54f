"""What counts of a Trainer: its settings, plugins and callbacks, its model, and its data."""

import sys
from collections.abc import Iterable
from typing import Any

import lightning.pytorch as pl
import torch
from lightning.pytorch import callbacks
from lightning.pytorch.plugins import Precision
from lightning.pytorch.strategies import SingleDeviceStrategy
from lightning.pytorch.utilities import CombinedLoader
from lightning.pytorch.utilities.seed import isolate_rng
from torch.utils.data import DataLoader

from .. import tensors
from ..configs import dotted, is_instance
from ..objects import Observer, is_listed, present
from ..sources import assigned_attributes

_CLI = "lightning.pytorch.cli"  # We never import it, so it is loaded only if the program uses it.
_TRAINER_SETTINGS = (
    "accumulate_grad_batches",
    "check_val_every_n_epoch",
    "gradient_clip_algorithm",
    "gradient_clip_val",
    "limit_train_batches",
    "limit_val_batches",
    "log_every_n_steps",  # The profile clears it, and it is an input if a hook trains by it.
    "max_steps",
    "min_epochs",
    "min_steps",
    "num_sanity_val_steps",
    "overfit_batches",
    "precision",
    "reload_dataloaders_every_n_epochs",
    "val_check_interval",
)
_LOADER_SETTINGS = (
    "collate_fn",
    "generator",
    "in_order",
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
# Lightning sets these on modules, data modules and callbacks.
_MACHINERY = {"trainer", "log", "log_dict", "_hparams_name", "_hparams_initial", "_hparams"}
# These say where the processes run and how they save, or they count elsewhere. Any other attribute
# of a strategy counts.
_STRATEGY_MACHINERY = {
    *("_accelerator", "_checkpoint_io", "_precision_plugin", "_launcher", "_forward_redirection"),
    *(
        "_lightning_module",
        "_model",
        "_optimizers",
        "_lightning_optimizers",
        "lr_scheduler_configs",
    ),
    *("_root_device", "_parallel_devices", "cluster_environment", "_device_mesh", "_num_nodes"),
    *("num_nodes", "global_rank", "local_rank", "world_size", "_process_group_backend", "_timeout"),
    *("_start_method", "_state_dict_type", "_save_distributed_checkpoint"),
}
_SCHEDULER_STATE = {
    "optimizer",
    "_step_count",
    "_last_lr",
    "_is_initial",
    "_get_lr_called_within_step",
}


def _module(module: Any, blank: object, observer: Observer, place: str) -> dict[str, Any]:
    described = observer.instance(module, place, without=_MACHINERY | vars(blank).keys())
    counted = observer.counted(module.hparams)
    hparams = {k: observer.describe(v, f"{place}/{k}") for k, v in counted.items()}
    for name, value in described["init_args"].items():
        hparams[name if hparams.get(name, value) == value else f"self.{name}"] = value
    return described | {"init_args": hparams}


def _loaders(source: Any, usual_mode: Any) -> CombinedLoader:
    """A set of loaders to describe. Lightning asks for its own when it needs them."""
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


def callbacks_of(trainer: Any, kind: type) -> list[Any]:
    return [callback for callback in trainer.callbacks if isinstance(callback, kind)]


def config_savers(trainer: Any) -> list[Any]:
    return [each for each in trainer.callbacks if is_instance(each, _CLI, "SaveConfigCallback")]


def counted_callbacks(trainer: Any, ignore: Iterable[object]) -> list[Any]:
    """Those that may change the training."""
    uncounted = [*_ONLY_WATCHING, *config_savers(trainer), *ignore]
    return [each for each in trainer.callbacks if not is_listed(each, uncounted)]


def monitoring_savers(trainer: Any) -> list[Any]:
    """The ModelCheckpoints that choose a best checkpoint by a metric."""
    return [saver for saver in callbacks_of(trainer, callbacks.ModelCheckpoint) if saver.monitor]


def _saver(saver: Any) -> dict[str, Any]:
    """What decides which checkpoints it keeps. A saver that was used before has a score to beat."""
    return {
        "class_path": dotted(type(saver)),
        "state_key": saver.state_key,  # the metric, the mode, and how often it looks
        "save_top_k": saver.save_top_k,
        "save_last": saver.save_last or None,
        "save_weights_only": saver.save_weights_only,
        "save_on_train_epoch_end": saver._save_on_train_epoch_end,
        "scores": [repr(float(score)) for score in saver.best_k_models.values()],
    }


def _plugins(trainer: Any, observer: Observer) -> dict[str, Any]:
    """The strategy and the plugins, unless they are the defaults for one process."""
    strategy, precision = trainer.strategy, trainer.precision_plugin
    observer.know(strategy, "strategy")
    described = {}
    if type(strategy) is not SingleDeviceStrategy:
        described["strategy"] = observer.instance(strategy, "strategy", _STRATEGY_MACHINERY)
    if type(precision) is not Precision:
        described["precision"] = observer.instance(precision, "precision")
    if not type(trainer.accelerator).__module__.startswith("lightning."):
        described["accelerator"] = observer.instance(trainer.accelerator, "accelerator")
    return described


def _trainer_config(trainer: Any, observer: Observer, ignore: list[object]) -> dict[str, Any]:
    config = {name: observer.describe(getattr(trainer, name), name) for name in _TRAINER_SETTINGS}
    config["logger"] = bool(trainer.loggers)  # It counts as `log_every_n_steps` does.
    config["max_epochs"] = trainer.max_epochs if trainer.max_epochs != -1 else None
    if config["max_epochs"] is None and trainer.max_steps == -1:
        timers = callbacks_of(trainer, callbacks.Timer)
        config["max_time"] = [timer._duration for timer in timers] or None
    if trainer.world_size > 1:
        config["use_distributed_sampler"] = trainer._accelerator_connector.use_distributed_sampler
    config["callbacks"] = [
        observer.instance(callback, type(callback).__name__, without=_MACHINERY)
        for callback in counted_callbacks(trainer, ignore)
    ]
    return config


def describe(trainer: Any, base_model: str | None, ignore: list[object]) -> dict[str, Any]:
    """The model's config, as LightningCLI would write it, but read from the objects."""
    model, data = trainer.lightning_module, trainer.datamodule
    bases = [pl.LightningModule, pl.LightningDataModule, pl.Callback]
    known = {"trainer": trainer, "model": model} | ({"data": data} if data is not None else {})
    budget = {"epochs": trainer.max_epochs, "steps": trainer.max_steps}
    uncounted = [*ignore, pl.loggers.Logger, torch.distributed.ProcessGroup]
    # A copy of the budget in an object is left to the budget check. But LightningCLI can link or
    # interpolate one where the check cannot follow it, so there it counts like any other value.
    followed = {} if _CLI in sys.modules else budget
    observer = Observer(known, uncounted, bases, followed, trainer.default_root_dir)
    train_loaders = _loaders(trainer.fit_loop._data_source, "max_size_cycle")
    val_loaders = _loaders(trainer.fit_loop.epoch_loop.val_loop._data_source, "sequential")
    config = {
        "seed_everything": torch.initial_seed(),
        "trainer": _trainer_config(trainer, observer, ignore),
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
        "savers": [_saver(saver) for saver in monitoring_savers(trainer)],
        "plugins": _plugins(trainer, observer),
        "manual_optimization": None if model.automatic_optimization else True,
        "frozen": tensors.frozen(model),
        "in_eval_mode": tensors.summary(n for n, m in model.named_modules() if not m.training),
        # A name stands for the weights, and says nothing of a dropout's rate.
        "layers": observer.layers(model, "model") if base_model else None,
    }
    remainder = observer.remainder()
    remainder["budget"] = None if remainder["budget"] is None else budget
    return config | {"objects": present(objects | remainder)}
