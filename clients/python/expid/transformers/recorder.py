"""Records the Trainer's checkpoints and its result, and loads a result that was recorded.

The Trainer saves as it would without expid, because its saves decide which checkpoint is the best.
Where a resume or a result needs one more, it goes in a directory of its own, which the Trainer's
rotation and its choice of the best do not see.
"""

import logging
import os
from typing import Any

import transformers
from accelerate.utils import gather_object
from transformers.trainer_utils import SaveStrategy

from ..errors import ConfigError
from ..launcher import Run
from ..locations import is_present
from ..loop.optimizers import keeping_types
from ..objects import length, overrides
from ..patches import Patches
from ..replies import Checkpoint
from . import checkpoints
from .identity import counted_callbacks
from .progress import Hook, Progress, Watched, weights_sample

log = logging.getLogger("expid")

_FROM_BEST_TO_WORST = ("exact", "random", "lossy")
_ENDINGS = ("train", "_inner_training_loop", "_finalize_training")


def _metrics(state: Any, step: int) -> dict[str, float]:
    return {
        name: value
        for entry in state.log_history
        if entry.get("step") == step
        for name, value in entry.items()
        if isinstance(value, (int, float)) and name not in ("epoch", "step")
    }


class Recorder:
    """Drives one call of `trainer.train` for a run that is claimed."""

    def __init__(self, trainer: Any, run: Run, ignore: list[object]) -> None:
        self._trainer = trainer
        self._run = run
        self._origin = run.checkpoint["uri"] if run.checkpoint else None
        extras = checkpoints.read_extras(self._origin, run.ranks.rank) if self._origin else None
        if run.checkpoint and run.checkpoint["resume"] == "exact" and not extras:
            raise ConfigError(
                f"{self._origin} has lost expid_state_{run.ranks.rank}.pt, which an exact resume "
                "needs; put that file back, or delete the checkpoint"
            )
        self._progress = Progress(trainer, ignore, self._origin, extras)
        args, callbacks = trainer.args, counted_callbacks(trainer, ignore)
        is_subclassed = any(
            getattr(type(trainer), name) is not getattr(transformers.Trainer, name)
            for name in _ENDINGS
        )
        self._acts_at_end = (
            args.load_best_model_at_end
            or is_subclassed
            or overrides(callbacks, ["on_train_end"], ())
        )
        self._acts_at_epoch_end = "epoch" in (args.eval_strategy, args.logging_strategy) or (
            overrides(callbacks, ["on_epoch_end"], ())
        )
        self._saved: str | None = None  # by the Trainer, and not yet recorded
        self._exact_step = run.checkpoint and run.checkpoint["step"]  # of the newest exact one
        self._is_save_owed = False  # whether an inexact one has been written since, inside an epoch
        self._best: Checkpoint | None = None
        self._has_result = False
        self._is_changed_at_end = False
        self._warned: set[str] = set()

    def train(self) -> None:
        trainer, run = self._trainer, self._run
        with Patches() as self._patches:
            self._patches.set(trainer.args, "output_dir", str(run.directory))
            self._progress.attach(self._patches)
            self._patches.wrap(trainer, "_save_checkpoint", self._save_checkpoint)
            self._patches.wrap(trainer, "_maybe_log_save_evaluate", self._after_step_or_epoch)
            self._patches.wrap(trainer, "_finalize_training", self._finalize_training)
            self._patches.wrap(trainer, "_load_optimizer_and_scheduler", self._load_optimizer)
            self._patches.wrap(trainer.callback_handler, "on_train_end", self._on_train_end)
            trainer.train(resume_from_checkpoint=self._origin)
            if not self._progress.is_finished():
                run.fail(f"interrupted at step {trainer.state.global_step}")
            elif not self._has_result:
                self._save_result()

    def _load_optimizer(self, original: Hook, checkpoint: str | None) -> None:
        """With several CPU processes the Trainer loads onto "cpu:0", which PyTorch refuses."""
        args, outer = self._trainer.args, self._trainer.optimizer
        with Patches() as patches, keeping_types([getattr(outer, "optimizer", outer)]):
            if args.device.type == "cpu":
                patches.set(args, "_setup_devices", type(args.device)("cpu"))
            original(checkpoint)

    def _save_checkpoint(self, original: Hook, model: Any, trial: Any) -> None:
        trainer = self._trainer
        directory = os.path.join(trainer.args.output_dir, f"checkpoint-{trainer.state.global_step}")
        self._run.forget(directory)
        original(model, trial)
        self._saved = directory

    def _after_step_or_epoch(
        self, original: Hook, loss: Any, norm: Any, model: Any, *more: Any, **named: Any
    ) -> None:
        trainer, progress, position = self._trainer, self._progress, self._progress.position
        self._run.check()
        self._saved = None
        if self._is_cut_short() and not progress.is_finished():
            self._keep_all()  # The unbroken run has no such checkpoint to displace the others.
        original(loss, norm, model, *more, **named)
        if not position.is_ended:
            progress.note_step()
        if not self._saved and self._needs_checkpoint():
            with Patches() as patches:
                # Each keeps only its newest, and an inexact one must not displace an exact one.
                args, place = trainer.args, "epoch-end" if position.is_ended else "stop"
                patches.set(args, "output_dir", os.path.join(args.output_dir, place))
                patches.set(args, "save_strategy", SaveStrategy.NO)
                patches.set(args, "save_total_limit", 1)
                patches.set(args, "push_to_hub", False)
                trainer._save_checkpoint(model, None)
        if self._saved:
            self._record_checkpoint(self._saved)

    def _is_cut_short(self) -> bool:
        """Whether the epoch has been ended by a stop, where a longer run would have gone on."""
        return self._progress.position.is_ended and not self._progress.position.is_exhausted

    def _needs_checkpoint(self) -> bool:
        """A stop needs one to go on from. So does an epoch whose own checkpoints were inexact."""
        trainer, position = self._trainer, self._progress.position
        is_stopping = trainer.control.should_training_stop
        is_new = trainer.state.global_step != self._exact_step
        if not is_new or self._is_cut_short() or self._progress.has_partial_gradient():
            return False
        if position.is_ended:
            return bool(is_stopping or self._is_save_owed)
        return is_stopping and not position.is_exhausted

    def _record_checkpoint(self, directory: str) -> None:
        progress, state = self._progress, self._trainer.state
        extras, resume, reason = progress.save()
        checkpoints.write_extras(directory, self._run.ranks.rank, extras)
        # This also waits until every process has written its files.
        resume, reason = max(
            gather_object([(resume, reason)]), key=lambda each: _FROM_BEST_TO_WORST.index(each[0])
        )
        is_cut_short = self._is_cut_short()
        if resume == "exact" and not is_cut_short:
            self._exact_step = state.global_step
        self._is_save_owed = resume != "exact" and not progress.position.is_exhausted
        if reason and reason not in self._warned and self._run.ranks.rank == 0:
            self._warned.add(reason)
            log.warning("expid: resuming from step %d is %s: %s", state.global_step, resume, reason)
        # A run that stopped here would do more before it had its result.
        is_intermediate = (
            self._acts_at_end
            or (self._acts_at_epoch_end and not progress.position.is_ended)
            or (is_cut_short and not progress.is_finished())
        )
        self._has_result = progress.is_finished() and not is_intermediate
        self._record(
            directory,
            resumable=checkpoints.is_resumable(directory) and not is_cut_short,
            resume=resume,
            intermediate=is_intermediate,
            final=self._has_result,
            best=directory == state.best_model_checkpoint,
            metrics=_metrics(state, state.global_step),
        )

    def _record(self, directory: str, **facts: Any) -> None:
        trainer, run = self._trainer, self._run
        # Without a length, the Trainer's "epoch" is the fraction of the budget.
        epoch = trainer.state.epoch if length(trainer.train_dataset) else None
        if epoch and not facts["final"]:
            epoch = min(epoch, run.budget.get("epochs", epoch))
        if self._progress.has_short_epochs():
            facts |= {"budget_free": False, "budget_use": "an epoch was ended early"}
        recorded = run.record(directory, epoch=epoch, step=trainer.state.global_step, **facts)
        if recorded and facts["best"] and not directory.endswith(checkpoints.FINAL):
            if self._best and is_present(self._best["uri"]):
                run._correct(self._best, best=False)
            self._best = recorded

    def _keep_all(self) -> None:
        self._patches.set(self._trainer.args, "save_total_limit", None)

    def _finalize_training(self, original: Hook, *more: Any) -> Any:
        """With `save_total_limit=1`, the Trainer now deletes all but the best checkpoint."""
        if not (self._trainer.args.load_best_model_at_end and self._progress.is_finished()):
            self._keep_all()
        return original(*more)

    def _on_train_end(self, original: Hook, *more: Any) -> Any:
        before = weights_sample(self._trainer)
        control = original(*more)
        self._is_changed_at_end = before != weights_sample(self._trainer)
        return control

    def _save_result(self) -> None:
        """Saves the weights as `train` has left them, with the metrics that are theirs."""
        trainer, state, args = self._trainer, self._trainer.state, self._trainer.args
        directory = os.path.join(args.output_dir, checkpoints.FINAL)
        trainer.save_model(directory, _internal_call=True)
        checkpoints.write_extras(directory, self._run.ranks.rank, self._progress.save()[0])
        if args.should_save:
            state.save_to_json(os.path.join(directory, checkpoints.STATE))
        trainer.accelerator.wait_for_everyone()
        best = state.best_model_checkpoint if args.load_best_model_at_end else None
        step = int(best.rpartition("-")[2]) if best else state.global_step
        metrics = {} if self._is_changed_at_end else _metrics(state, step)
        self._record(directory, resumable=False, final=True, best=bool(best), metrics=metrics)


def load_result(trainer: Any, directory: str, ignore: list[object]) -> None:
    """Leaves the Trainer as `train` would have left it."""
    args, is_final = trainer.args, os.path.basename(directory) == checkpoints.FINAL
    if checkpoints.read_state(directory):
        path = os.path.join(directory, checkpoints.STATE)
        trainer.state = transformers.TrainerState.load_from_json(path)
    state = trainer.state
    _fit_to_this_launch(trainer)
    if state.best_model_checkpoint and not is_present(state.best_model_checkpoint):
        state.best_model_checkpoint = directory if args.load_best_model_at_end else None
    is_elsewhere = args.load_best_model_at_end and not is_final
    weights = (state.best_model_checkpoint if is_elsewhere else None) or directory
    if trainer.is_deepspeed_enabled or trainer.is_fsdp_enabled:
        log.warning("expid: a sharded model is not loaded; its result is in %s", weights)
    else:
        trainer._load_from_checkpoint(weights)
    if extras := checkpoints.read_extras(directory, args.process_index):
        Watched(trainer, None, ignore).restore(extras)
        if not is_final:
            state.log_history.append(_summary(trainer, extras))


def _fit_to_this_launch(trainer: Any) -> None:
    """The state was written by rank 0, and perhaps under a larger budget."""
    args, state = trainer.args, trainer.state
    if args.max_steps > 0 and not length(trainer.train_dataset):
        epochs, steps = state.num_train_epochs, args.max_steps
    else:
        epochs, *_, steps = trainer.set_initial_training_values(
            args, trainer.get_train_dataloader()
        )
    state.init_training_references(trainer, steps, epochs, None)
    state.compute_steps(args, steps)


def _summary(trainer: Any, extras: dict[str, Any]) -> dict[str, float]:
    """The entry that the Trainer logs at the end, after its last checkpoint."""
    state, seconds = trainer.state, extras["seconds"]
    samples = state.global_step * trainer.get_total_train_batch_size(trainer.args)
    return {
        "train_runtime": round(seconds, 4),
        "train_samples_per_second": round(samples / seconds, 3),
        "train_steps_per_second": round(state.global_step / seconds, 3),
        "total_flos": state.total_flos,
        "train_loss": sum(extras["losses"]) / state.global_step,
        "epoch": state.epoch,
        "step": state.global_step,
    }
