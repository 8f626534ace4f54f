"""Saves all that a fit has changed, and puts it back.

Lightning's checkpoint holds the weights, the optimizers and the counters. A resume is exact only if
everything else comes back too: the random generators, the attributes of the model and the
callbacks, gradients, logged metrics, and the place in the data. Each rank's share of that goes into
the checkpoint under the key "expid". Whatever cannot be saved makes the checkpoint lossy.
"""

import dataclasses
from typing import Any

import lightning.pytorch as pl
import torch
from lightning.pytorch import callbacks, strategies
from lightning.pytorch.core.optimizer import LightningOptimizer
from torch.utils.data.dataloader import _BaseDataLoaderIter

from .. import values
from ..carried import Carried
from ..errors import ConfigError
from ..loop.generators import global_states, set_global_states
from ..loop.optimizers import keeping_types
from ..objects import is_inert, is_listed, is_tokenizer
from ..patches import Patches
from ..replies import Resume
from ..sources import assigned_attributes
from . import metrics
from .batches import Batches
from .identity import counted_callbacks

KEY = "expid"
BEST_FIRST: tuple[Resume | None, ...] = ("exact", None, "random", "lossy")

# Under these, every rank holds the whole model. Others are restored as far as Lightning does that.
_WHOLE_MODEL = (strategies.SingleDeviceStrategy, strategies.DDPStrategy)
_MACHINERY = (
    pl.Trainer,
    pl.loggers.Logger,
    strategies.Strategy,
    LightningOptimizer,
    _BaseDataLoaderIter,
    torch.distributed.ProcessGroup,
)


@dataclasses.dataclass
class Saved:
    """The entry for a checkpoint, what resuming from it does, and why if that is not exact."""

    entry: list[dict[str, Any]]
    resume: Resume | None
    reason: str | None


def _has_whole_model(trainer: Any) -> bool:
    strategy = trainer.strategy
    return isinstance(strategy, _WHOLE_MODEL) and not strategy.handles_gradient_accumulation


def _steppers(trainer: Any) -> list[Any]:
    return [*trainer.optimizers, *(config.scheduler for config in trainer.lr_scheduler_configs)]


class State:
    """Make it before the sanity check, and call `begin` after the `on_train_start` hooks.

    A resumed fit runs those again, so it needs only what changed later. A fit that is done runs no
    hook of training, so it needs what they changed too. Hence the objects are watched twice.
    """

    def __init__(self, trainer: Any, ignore: list[object]) -> None:
        self._trainer = trainer
        self._model = trainer.lightning_module
        self._device = trainer.strategy.root_device
        self._ignore = ignore
        self._counted = counted_callbacks(trainer, ignore)
        self._steppers = _steppers(trainer)
        self._saved_apart = set(map(id, metrics.metrics_of(self._model).values()))
        self._has_other_optimizer = False
        self._since_fit_start = self._watch()
        self._since_train_start: Carried
        self._batches: Batches

    def _is_opaque(self, value: object) -> bool:
        if any(value is each for each in self._steppers):
            return True
        if isinstance(value, _MACHINERY) or is_listed(value, self._ignore):
            return True
        if isinstance(value, torch.optim.Optimizer):
            self._has_other_optimizer = True
            return True
        if isinstance(value, pl.Callback):  # The counted ones are added by name.
            return any(value is each for each in self._trainer.callbacks)
        return id(value) in self._saved_apart or is_inert(value) or is_tokenizer(value)

    def _watch(self) -> Carried:
        carried = Carried(self._is_opaque, self._device)
        carried.add_model("model", self._model)
        carried.add("data", self._trainer.datamodule)
        for at, callback in enumerate(self._counted):
            is_stopper = isinstance(callback, callbacks.EarlyStopping)
            in_state_dict = assigned_attributes(callbacks.EarlyStopping) if is_stopper else ()
            carried.add(f"{type(callback).__name__}[{at}]", callback, without=in_state_dict)
        return carried

    def begin(self, patches: Patches) -> None:
        trainer = self._trainer
        self._steppers = _steppers(trainer)
        carried = self._since_train_start = self._watch()
        carried.add_process()
        stock = assigned_attributes(torch.optim.Optimizer) | {"step", "_opt_called"}
        for at, optimizer in enumerate(trainer.optimizers):
            carried.add(f"optimizer[{at}]", optimizer, without=stock)
        for at, config in enumerate(trainer.lr_scheduler_configs):
            carried.add(f"scheduler[{at}]", getattr(config.scheduler, "lr_lambdas", None))
        carried.add("precision", trainer.precision_plugin, without=["scaler"])
        carried.add_settings("strategy", trainer.strategy)
        carried.add("ddp_comm_state", getattr(trainer.strategy, "_ddp_comm_state", None))
        carried.add("model_averager", getattr(trainer.strategy, "_model_averager", None))
        carried.add_settings("trainer", trainer, without=["should_stop"])
        self._batches = Batches(trainer, lambda it: it is self._model or self._is_opaque(it))
        self._batches.attach(patches)

    def is_resumable(self) -> bool:
        """False once a callback, as for weight averaging, replaces an optimizer or a scheduler."""
        return list(map(id, _steppers(self._trainer))) == list(map(id, self._steppers))

    def _gradients(self) -> dict[str, Any]:
        """Lightning clears them before the next step uses them, unless the model has taken over."""
        model, stock = self._model, pl.LightningModule.optimizer_zero_grad
        is_cleared = model.automatic_optimization and type(model).optimizer_zero_grad is stock
        if is_cleared or not _has_whole_model(self._trainer):
            return {}
        return {name: weight.grad for name, weight in model.named_parameters()}

    def _groups(self) -> list[list[list[str | None]]]:
        names = {id(weight): name for name, weight in self._model.named_parameters()}
        return [
            [[names.get(id(weight)) for weight in group["params"]] for group in each.param_groups]
            for each in self._trainer.optimizers
        ]

    def _judge(self, lost: list[str], is_inside_epoch: bool) -> tuple[Any, str | None]:
        if lost:
            return "lossy", f"{lost[0]} changes during training, and cannot be saved"
        if self._has_other_optimizer:
            return "lossy", "an optimizer is not one of those that configure_optimizers gave"
        resume, reason = self._batches.judge(is_inside_epoch)
        if not _has_whole_model(self._trainer):
            return (None, None) if resume == "exact" else (resume, reason)
        if any(None in names for groups in self._groups() for names in groups):
            return "lossy", "an optimizer trains a tensor that is not a parameter of the model"
        return resume, reason

    def save(self, is_inside_epoch: bool, may_be_result: bool) -> Saved:
        """Every rank calls it."""
        trainer = self._trainer
        changes, lost = self._since_train_start.save()
        batches, lost_of_data = self._batches.save()
        state = {
            "is_inside_epoch": is_inside_epoch,
            "since_fit_start": self._since_fit_start.save()[0] if may_be_result else {},
            "since_train_start": changes,
            "batches": batches,
            "generators": global_states(),
            "gradients": self._gradients(),
            "modes": {name: layer.training for name, layer in self._model.named_modules()},
            "groups": self._groups() if self.is_resumable() else None,
            "metrics": metrics.save(trainer, is_inside_epoch),
        }
        own: dict[str, Any] = {
            "state": values.pack(state, {}),
            "own_places": self._batches.own_places(is_inside_epoch),
            "judged": self._judge(lost + lost_of_data, is_inside_epoch),
        }
        entry = [own] * trainer.world_size
        if trainer.world_size > 1:
            torch.distributed.all_gather_object(entry, own)
        worst = max((each["judged"] for each in entry), key=lambda it: BEST_FIRST.index(it[0]))
        return Saved(entry, *worst)

    def _unpack(self, checkpoint: dict[str, Any]) -> dict[str, Any]:
        own = checkpoint[KEY][self._trainer.global_rank]
        return {**values.unpack(own["state"], {}, self._device), "own_places": own["own_places"]}

    def _restore_trainer(self, state: dict[str, Any]) -> None:
        connector, loop = self._trainer._checkpoint_connector, self._trainer.fit_loop
        connector.restore_model()
        connector.restore_datamodule()
        connector.restore_callbacks()
        connector.restore_precision_plugin_state()
        connector.restore_loops()
        for name, layer in self._model.named_modules():
            layer.training = state["modes"].get(name, layer.training)
        if state["groups"] is not None:
            self._regroup(state["groups"])
            with keeping_types(self._trainer.optimizers):
                connector.restore_optimizers_and_schedulers()
        # The loops now think that they are restarting, and would repeat some steps and skip others.
        for level in (loop, loop.epoch_loop, loop.epoch_loop.val_loop):
            level.on_iteration_done()

    def _regroup(self, saved: list[list[list[str | None]]]) -> None:
        """Fine-tuning callbacks add parameters to the optimizers as training goes."""
        weights = dict(self._model.named_parameters())
        for optimizer, now, groups in zip(
            self._trainer.optimizers, self._groups(), saved, strict=True
        ):
            if now != groups:
                optimizer.param_groups.clear()
                for names in groups:
                    optimizer.add_param_group({"params": [weights[name] for name in names]})

    def restore_result(self, checkpoint: dict[str, Any]) -> None:
        if KEY not in checkpoint:  # An earlier release's result may have only the weights.
            self._trainer._checkpoint_connector.restore_model()
            return
        state = self._unpack(checkpoint)
        self._restore_trainer(state)
        self._since_fit_start.restore(state["since_fit_start"])
        metrics.restore(self._trainer, state["metrics"])
        set_global_states(state["generators"])

    def _resume_without_our_state(self, checkpoint: dict[str, Any]) -> None:
        """From an earlier release's checkpoint, which the verdict does not call exact."""
        if "expid_random_states" not in checkpoint:  # which it saved only between epochs
            raise ConfigError(
                "this checkpoint is from inside an epoch, and an earlier release of expid saved "
                "it; pass over it with `expid missing CHECKPOINT`"
            )
        self._restore_trainer({"modes": {}, "groups": self._groups()})
        progress = self._trainer.fit_loop.epoch_progress
        for counts in (progress.total, progress.current):
            counts.completed = counts.processed

    def resume(self, checkpoint: dict[str, Any]) -> bool:
        """Says whether the checkpoint is from inside an epoch."""
        if KEY not in checkpoint:
            self._resume_without_our_state(checkpoint)
            return False
        state = self._unpack(checkpoint)
        is_inside_epoch: bool = state["is_inside_epoch"]
        self._restore_trainer(state)
        self._since_train_start.restore(state["since_train_start"])
        self._batches.rejoin(state["batches"], state["own_places"], is_inside_epoch)
        if is_inside_epoch:  # Replaying the data may have changed more than the loaders.
            self._since_train_start.restore(state["since_train_start"])
        for name, gradient in state["gradients"].items():
            self._model.get_parameter(name).grad = gradient
        metrics.restore(self._trainer, state["metrics"])
        set_global_states(state["generators"])
        return is_inside_epoch
