"""Hooks into the Trainer's loop, to know where it stands and to bring a new one back to there.

A resumed run must do exactly what the unbroken run did after the checkpoint: no hook twice, and
none left out. The Trainer works its place out from the step number, which cannot say whether the
epoch's evaluation has run, or which pass over a stream it was in. So each checkpoint gets its
`Position` and the state that the Trainer does not save, and the resume goes by those.
"""

import dataclasses
import math
import time
from collections.abc import Callable, Iterator
from typing import Any, Literal

import torch
import transformers
from accelerate import Accelerator
from transformers import trainer_utils

from .. import tensors
from ..carried import Carried, Snapshot
from ..objects import is_inert, is_listed, is_tokenizer
from ..patches import Patches
from ..sources import assigned_attributes
from ..values import global_generators
from .batches import Pass, has_settled_order, is_plain
from .identity import counted_callbacks

Resume = Literal["exact", "random", "lossy"]
Hook = Callable[..., Any]

# The Trainer saves these itself, or they are no part of the training.
_MACHINERY = (
    Accelerator,
    transformers.PreTrainedConfig,
    transformers.ProcessorMixin,
    transformers.Trainer,
    transformers.TrainerControl,
    transformers.TrainerState,
    transformers.TrainingArguments,
)
# On a resume, each of these would skip or repeat something that we restore exactly.
_RESUME_ARGUMENTS = ("eval_on_start", "ignore_data_skip", "restore_callback_states_from_checkpoint")


@dataclasses.dataclass
class Position:
    epoch: int = 0  # the pass over the data, from 0
    batches: int = 0  # taken in this pass
    is_exhausted: bool = False  # whether this pass has no more steps
    is_ended: bool = False  # whether its on_epoch_end and evaluation have run too


class Watched:
    """The state of a Trainer's objects that its checkpoints leave out."""

    def __init__(self, trainer: Any, loader: Any, ignore: list[object]) -> None:
        optimizer = getattr(trainer.optimizer, "optimizer", trainer.optimizer)
        saved = [optimizer, trainer.optimizer, trainer.lr_scheduler]
        left_alone = [*ignore, *(each for each in saved if each is not None)]

        def is_opaque(value: object) -> bool:
            is_ours = type(value).__module__.startswith("expid.")
            is_other = isinstance(value, _MACHINERY) or is_inert(value) or is_tokenizer(value)
            return is_ours or is_other or is_listed(value, left_alone)

        def add(carried: Carried, **parts: object) -> None:
            for name, part in parts.items():
                if not is_opaque(part):
                    carried.add(name, part)

        self.data = Carried(is_opaque, trainer.args.device)
        add(self.data, random=global_generators(), train_dataset=trainer.train_dataset)
        add(self.data, data_collator=trainer.data_collator)
        for name in ("dataset", "collate_fn", "batch_sampler", "sampler", "generator"):
            add(self.data, **{f"loader.{name}": getattr(loader, name, None)})

        self._model = trainer.model
        self.rest = Carried(is_opaque, trainer.args.device)
        self.rest.add_model("model", trainer.model)
        self.rest.add_settings("model.config", getattr(trainer.model, "config", None))
        self.rest.add_settings("args", trainer.args, ["save_total_limit", *_RESUME_ARGUMENTS])
        self.rest.add("state", trainer.state, without=vars(transformers.TrainerState()))
        stock = assigned_attributes(transformers.Trainer) | vars(transformers.Trainer).keys()
        self.rest.add("trainer", trainer, without=stock)
        if isinstance(optimizer, torch.optim.Optimizer):
            stock = assigned_attributes(torch.optim.Optimizer) | {"step", "_opt_called"}
            self.rest.add("optimizer", optimizer, without=stock)
        for at, callback in enumerate(counted_callbacks(trainer, ignore)):
            self.rest.add(f"{type(callback).__name__}[{at}]", callback)
        add(
            self.rest,
            eval_dataset=trainer.eval_dataset,
            compute_loss_func=trainer.compute_loss_func,
        )
        if hasattr(scheduler := trainer.lr_scheduler, "lr_lambdas"):
            self.rest.add(
                "lr_scheduler", scheduler, without=vars(scheduler).keys() - {"lr_lambdas"}
            )
        if trainer.args.metric_for_best_model:
            add(self.rest, compute_metrics=trainer.compute_metrics)

    def save(self) -> tuple[dict[str, Any], list[str]]:
        """The changes, and the names of those that could not be saved."""
        (data, lost), (rest, also_lost) = self.data.save(), self.rest.save()
        modes = {name: layer.training for name, layer in self._model.named_modules()}
        return {"data": data, "rest": rest, "modes": modes}, lost + also_lost

    def restore(self, extras: dict[str, Any]) -> None:
        self.rest.restore(extras["rest"])
        self.data.restore(extras["data"])
        for name, layer in self._model.named_modules():
            layer.training = extras.get("modes", {}).get(name, layer.training)


def weights_sample(trainer: Any) -> list[Any]:
    """Enough to notice that a hook has changed the weights or the optimizer's settings."""
    groups = getattr(trainer.optimizer, "param_groups", [])
    settings = [repr([item for item in group.items() if item[0] != "params"]) for group in groups]
    return [settings, [tensors.sample(weight) for weight in trainer.model.parameters()]]


class Progress:
    """Follows one call of `trainer.train`, which resumes from `origin` if that is given."""

    def __init__(
        self, trainer: Any, ignore: list[object], origin: str | None, extras: dict[str, Any] | None
    ) -> None:
        self.position = Position()
        self._trainer = trainer
        self._ignore = ignore
        self._origin = origin
        self._extras = extras
        self._resumed = Position(**extras["position"]) if extras else None  # until it is rejoined
        self._watched: Watched
        self._pass: Pass
        self._loader: Any
        self._started = time.monotonic() - (extras["seconds"] if extras else 0)
        self._length: int | None = None  # of a pass, in batches
        self._batches_at_step = 0
        self._has_run_dry = False
        self._is_start_repeatable = True
        self._rejoining = Patches()
        self._at_rejoining: Snapshot = {}

    def attach(self, patches: Patches) -> None:
        trainer, handler = self._trainer, self._trainer.callback_handler
        patches.wrap(handler, "on_train_begin", self._on_train_begin)
        patches.wrap(handler, "on_epoch_begin", self._on_epoch_begin)
        patches.wrap(handler, "on_step_end", self._on_step_end)
        patches.wrap(handler, "on_epoch_end", self._on_epoch_end)
        patches.wrap(trainer, "_init_training_state", self._init_training_state)
        patches.wrap(trainer, "_run_epoch", self._run_epoch)
        patches.wrap(trainer, "get_batch_samples", self._get_batch_samples)
        patches.enter_context(self._rejoining)
        if self._extras:
            self._load_random_state = trainer._load_rng_state
            patches.set(trainer, "_load_rng_state", lambda checkpoint: None)
            for name in _RESUME_ARGUMENTS:
                self._rejoining.set(trainer.args, name, False)

    def is_finished(self) -> bool:
        """Whether the run's own rule ends it here. Any other stop is an interruption."""
        state = self._trainer.state
        is_out_of_patience = any(
            stopper.early_stopping_patience_counter >= stopper.early_stopping_patience
            for stopper in self._early_stoppers()
        )
        position = self.position
        is_out_of_epochs = position.is_exhausted and position.epoch + 1 >= state.num_train_epochs
        is_out_of_data = is_out_of_epochs or self._has_run_dry
        return state.global_step >= state.max_steps or is_out_of_patience or is_out_of_data

    def has_short_epochs(self) -> bool:
        """Whether steps have been left out, so that another budget would end somewhere else."""
        position, args = self.position, self._trainer.args
        if self._length is None:
            return False
        batches = self._length if position.is_exhausted else position.batches
        per_epoch, in_this = (
            math.ceil(count / args.gradient_accumulation_steps) for count in (self._length, batches)
        )
        return bool(self._trainer.state.global_step < position.epoch * per_epoch + in_this)

    def has_partial_gradient(self) -> bool:
        """Whether batches have been trained on since the last step. No checkpoint holds them."""
        return self.position.batches != self._batches_at_step

    def _early_stoppers(self) -> list[Any]:
        callbacks = self._trainer.callback_handler.callbacks
        return [each for each in callbacks if isinstance(each, transformers.EarlyStoppingCallback)]

    def save(self) -> tuple[dict[str, Any], Resume, str | None]:
        """What to keep beside a checkpoint, what resuming from it does, and why if not exact."""
        trainer = self._trainer
        extras, lost = self._watched.save()
        extras |= {
            "position": dataclasses.asdict(self.position),
            "pass": self._pass.save(),
            "evaluated": list(getattr(trainer, "_eval_dataloaders", {})),
            "losses": [trainer._tr_loss.item(), trainer._total_loss_scalar],
            "logged_step": trainer._globalstep_last_logged,
            "seconds": time.monotonic() - self._started,
        }
        if lost:
            return extras, "lossy", f"{lost[0]} changes during training, and cannot be saved"
        if not self._is_start_repeatable:
            return extras, "lossy", "on_train_begin changes the weights or the optimizer"
        if self.has_partial_gradient():
            return extras, "lossy", "a gradient is partly accumulated"
        if not self.position.is_exhausted and (obstacle := self._pass.obstacle()):
            return extras, "lossy", obstacle
        if self._has_state_in_workers():
            resume: Resume = "lossy" if self._watched.data.assigns else "random"
            return extras, resume, "persistent workers keep their state from epoch to epoch"
        return extras, "exact", None

    def _has_state_in_workers(self) -> bool:
        """Replaying the first pass rebuilds it. Later, that would take replaying every pass."""
        is_past_first = self.position.epoch > 0 or self.position.is_exhausted
        if getattr(self._loader, "persistent_workers", False) and is_past_first:
            return not self._has_plain_data() or self._has_state_in_evaluation()
        return self._has_state_in_evaluation()

    def _has_state_in_evaluation(self) -> bool:
        trainer = self._trainer
        has_workers = bool(getattr(trainer, "_eval_dataloaders", None))
        return has_workers and not is_plain(trainer.eval_dataset, trainer.data_collator)

    def _has_plain_data(self) -> bool:
        trainer, stock = self._trainer, transformers.Trainer
        makers = ("get_train_dataloader", "_get_dataloader")
        is_stock = all(getattr(type(trainer), name) is getattr(stock, name) for name in makers)
        return is_stock and is_plain(trainer.train_dataset, trainer.data_collator)

    def _init_training_state(self, original: Hook, max_steps: int, *more: Any) -> tuple[int, int]:
        """Gives the epoch to begin with, and the batches of it that are done."""
        start: tuple[int, int] = original(max_steps, *more)
        # A checkpoint has the intervals of the launch that wrote it.
        self._trainer.state.compute_steps(self._trainer.args, max_steps)
        if not self._resumed:
            return start
        epoch, batches = self._resumed.epoch, self._resumed.batches
        return (epoch + 1, 0) if self._resumed.is_ended else (epoch, batches)

    def _on_train_begin(self, original: Hook, args: Any, state: Any, control: Any) -> Any:
        trainer = self._trainer
        self._loader = trainer.callback_handler.train_dataloader
        self._length = len(self._loader) if trainer_utils.has_length(self._loader) else None
        self._watched = Watched(trainer, self._loader, self._ignore)
        self._watched.rest.add_process()
        before = weights_sample(trainer)
        control = original(args, state, control)
        self._is_start_repeatable = before == weights_sample(trainer)
        if self._extras:
            self._restore(self._extras)
        elif self._origin:
            self._restore_patience(state.stateful_callbacks)
        self._pass = Pass(self._loader, self.position.epoch, self._watched.data)
        return control

    def _restore(self, extras: dict[str, Any]) -> None:
        trainer = self._trainer
        self.position = Position(**extras["position"])
        self._batches_at_step = self.position.batches
        # Persistent workers draw their seed when they start, which in the unbroken run is past.
        running = [
            trainer.get_eval_dataloader(None if key == "eval" else key)
            for key in extras["evaluated"]
        ]
        if self.position.epoch > 0 or self.position.is_exhausted:
            running.append(self._loader)
        for loader in running:
            if getattr(loader, "persistent_workers", False):
                iter(getattr(loader, "base_dataloader", loader))
        self._load_random_state(self._origin)
        self._watched.restore(extras)
        unlogged, trainer._total_loss_scalar = extras["losses"]
        trainer._tr_loss.fill_(unlogged)
        trainer._globalstep_last_logged = extras["logged_step"]

    def _restore_patience(self, states: dict[str, Any]) -> None:
        """For a plain Trainer's checkpoint. Starting anew, it would stop later than it should."""
        for stopper in self._early_stoppers():
            saved = states.setdefault(type(stopper).__name__, stopper.state())
            vars(stopper).update((saved[-1] if isinstance(saved, list) else saved)["attributes"])

    def _is_inside_epoch(self) -> bool:
        return self._resumed is not None and not self._resumed.is_ended

    def _on_epoch_begin(self, original: Hook, args: Any, state: Any, control: Any) -> Any:
        if self._is_inside_epoch() or self.is_finished():
            return control
        return original(args, state, control)

    def _run_epoch(self, original: Hook, **arguments: Any) -> None:
        control = self._trainer.control
        if self.is_finished() and not self._is_inside_epoch():
            control.should_training_stop = True
            return
        self._pass = Pass(self._loader, arguments["epoch"], self._watched.data)
        if not self._is_inside_epoch():
            # The Trainer skips batches by itself only for a checkpoint that lacks our file.
            is_first = arguments["epoch"] == arguments["epochs_trained"]
            skipped = arguments["steps_trained_in_current_epoch"] if is_first else 0
            self.position = Position(arguments["epoch"], skipped)
            self._pass.taken = self._batches_at_step = skipped
            self._resumed = None
        with Patches() as patches:
            base = getattr(self._loader, "base_dataloader", None)
            if base is not None and base.num_workers == 0 and not has_settled_order(self._loader):
                patches.wrap(base, "collate_fn", self._pass.collate)
            if self._resumed:
                # The Trainer makes an iterator that we do not use, and that may draw a seed.
                self._at_rejoining = self._watched.data.snapshot()
            original(**arguments)

    def _get_batch_samples(self, original: Hook, batches: Iterator[Any], *more: Any) -> Any:
        self._rejoining.close()
        if self._resumed and self._extras:
            self._rejoin()
            if self.position.is_exhausted or self.is_finished():
                self._trainer.control.should_epoch_stop = True
                return [], None
            self._pass.replay(self._extras["pass"], self.position.batches, self._has_plain_data())
        if self._pass.source is None:
            self._pass.source = batches
        samples = original(self._pass, *more)
        self.position.batches = self._pass.taken
        return samples

    def _rejoin(self) -> None:
        if self._resumed:
            self._resumed = None
            self._watched.data.rewind(self._at_rejoining)
            self._trainer.control.should_training_stop = self.is_finished()

    def _on_step_end(self, original: Hook, args: Any, state: Any, control: Any) -> Any:
        control = original(args, state, control)
        self._batches_at_step = self.position.batches
        return control

    def note_step(self) -> None:
        """Call after a step's hooks and evaluation, any of which may have ended the epoch."""
        is_last = self.position.batches == self._length
        self.position.is_exhausted |= is_last or self._trainer.control.should_epoch_stop

    def _on_epoch_end(self, original: Hook, args: Any, state: Any, control: Any) -> Any:
        self._rejoining.close()
        self._rejoin()
        self._has_run_dry = self.position.batches == 0
        self.position.is_exhausted |= not control.should_training_stop
        self.position.is_ended = True
        return original(args, state, control)
