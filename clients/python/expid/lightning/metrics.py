"""Saves and restores what `self.log` has gathered, which Lightning's checkpoints leave out.

Schedulers, early stopping and savers act on these values, and a script reads them after `fit`.
"""

import dataclasses
from typing import Any

import torchmetrics
from lightning.pytorch.trainer.connectors.logger_connector import result

_LATEST = ("_callback_metrics", "_logged_metrics", "_progress_bar_metrics")


def latest(trainer: Any) -> dict[str, float]:
    """Reading `trainer.callback_metrics` instead could reduce them across the ranks."""
    found = trainer._logger_connector._callback_metrics.items()
    return {name: float(value) for name, value in found if value.numel() == 1}


def _totals(metric: Any) -> dict[str, Any]:
    names = [*metric._defaults, "_update_count", "_computed", "_forward_cache"]
    return {name: getattr(metric, name) for name in names}


def _set_totals(metric: Any, totals: dict[str, Any]) -> None:
    for name, value in totals.items():
        setattr(metric, name, value)


def metrics_of(model: Any) -> dict[str, Any]:
    return {k: v for k, v in model.named_modules() if isinstance(v, torchmetrics.Metric)}


def _save_logged(logged: Any) -> dict[str, Any]:
    meta, sync = logged.meta, logged.meta.sync
    fields = {field.name: getattr(meta, field.name) for field in dataclasses.fields(meta)}
    return {
        "meta": fields | {"reduce_fx": meta.reduce_fx.__name__, "_sync": None},
        "sync": {"_should": sync.should, "rank_zero_only": sync.rank_zero_only},
        "is_tensor": logged.is_tensor,
        "totals": _totals(logged) | {"has_reset": logged.has_reset},
    }


def _restore_logged(trainer: Any, saved: dict[str, Any]) -> Any:
    meta = result._Metadata(**saved["meta"])
    # Lightning refuses a later `self.log` whose arguments differ from these.
    meta.sync = result._Sync(fn=trainer.strategy.reduce, **saved["sync"])
    logged = result._ResultMetric(meta, saved["is_tensor"])
    _set_totals(logged, saved["totals"])
    if not logged.is_tensor:
        logged.value = trainer.lightning_module.get_submodule(meta.metric_attribute)
    return logged


def has_own_group(trainer: Any) -> bool:
    """Whether a metric is reduced over a process group of the user's, which cannot be saved."""
    return any(each.meta.sync.group for each in trainer.fit_loop.epoch_loop._results.values())


def save(trainer: Any, is_inside_epoch: bool) -> dict[str, Any]:
    connector = trainer._logger_connector
    running = trainer.fit_loop.epoch_loop._results if is_inside_epoch else {}
    return {
        "latest": {name: dict(getattr(connector, name)) for name in _LATEST},
        "running": {key: _save_logged(logged) for key, logged in running.items()},
        "modules": {k: _totals(v) for k, v in metrics_of(trainer.lightning_module).items()},
    }


def restore(trainer: Any, saved: dict[str, Any]) -> None:
    connector, model = trainer._logger_connector, trainer.lightning_module
    for name, values in saved["latest"].items():
        setattr(connector, name, values)
    for name, metric in metrics_of(model).items():
        _set_totals(metric, saved["modules"].get(name, {}))
    model._metric_attributes = None  # It lists the metrics by their addresses in one process.
    for key, logged in saved["running"].items():
        trainer.fit_loop.epoch_loop._results[key] = _restore_logged(trainer, logged)
        connector._first_loop_iter = False  # At an epoch's first batch, Lightning clears the sums.
