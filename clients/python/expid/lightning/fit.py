"""Hooks into the loops of one `trainer.fit`, to save resume points and to rejoin the run at one.

A resumed run must do exactly what the unbroken run did after the checkpoint: no hook twice, and
none left out. Lightning saves from inside its hooks, and its own resume guesses which of them had
run. So we save our own checkpoints, at two places where that is known: after an epoch has wholly
ended, and after a step but before its validation. A resumed fit starts as a new one does, up to the
`on_train_start` hooks. It then takes on the saved state, and goes on from that very place.
"""

import logging
import math
from collections.abc import Callable
from typing import Any

from lightning.pytorch import callbacks

from ..launcher import Run
from ..objects import is_listed, overrides
from ..patches import Patches
from .files import FINAL, Files, Position
from .identity import callbacks_of, counted_callbacks
from .metrics import has_own_group
from .state import State

log = logging.getLogger("expid")

Hook = Callable[..., Any]


class Fit:
    def __init__(self, trainer: Any, run: Run, ignore: list[object]) -> None:
        self._trainer = trainer
        self._loop = trainer.fit_loop
        self._epoch_loop = trainer.fit_loop.epoch_loop
        self._run = run
        self._ignore = ignore
        self._files = Files(trainer, run, self._position)
        self._state: State
        hooked = [trainer.lightning_module, trainer.strategy, *counted_callbacks(trainer, ignore)]
        self._acts_at_end = overrides(hooked, ["on_train_end"], ignore) or any(
            "on_train_end" in vars(each) for each in hooked
        )
        self._epoch: float | None = 0  # how much has been trained
        self._has_stepped = True  # whether the last batch ended in a step
        self._is_interrupted = False  # by a time limit, or by a callback that does not count
        self._is_cut_short = False  # whether the last epoch ended before its data did
        self._warned: set[str] = set()

    def attach(self, patches: Patches) -> None:
        self._patches = patches
        patches.wrap(self._trainer, "_run_stage", self._run_stage)
        if self._run.done:
            return
        self._files.attach(patches)
        patches.wrap(self._loop, "on_run_start", self._on_train_start)
        patches.wrap(self._epoch_loop, "advance", self._train_on_batch)
        patches.wrap(self._loop, "on_advance_end", self._end_epoch)
        patches.wrap(self._loop, "on_run_end", self._on_train_end)
        for callback in self._trainer.callbacks if self._run.budget else ():
            if is_listed(callback, [callbacks.Timer, *self._ignore]):
                patches.wrap(callback, "on_train_batch_end", self._defer_stop)
                patches.wrap(callback, "on_train_epoch_end", self._defer_stop)

    def _run_stage(self, original: Hook) -> None:
        """Every strategy has set itself up by now, and every `on_fit_start` hook has run."""
        self._state = State(self._trainer, self._ignore)
        if self._run.done and (result := self._run.checkpoint):
            with self._files.loading(result["uri"]) as checkpoint:
                self._state.restore_result(checkpoint)
            self._trainer.should_stop = self._has_stopped_early()
        else:
            original()

    def _on_train_start(self, original: Hook) -> None:
        original()
        self._state.begin(self._patches)
        if not self._run.checkpoint:
            return
        with self._files.loading(self._run.checkpoint["uri"]) as checkpoint:
            is_inside_epoch = self._state.resume(checkpoint)
        self._epoch = self._run.checkpoint["epoch"]
        self._has_stepped = self._run.checkpoint["step"] is not None
        self._trainer.should_stop = self._has_stopped_early()  # Lightning forgets this.
        # Beside a budget, a time limit is for one attempt.
        for timer in callbacks_of(self._trainer, callbacks.Timer) if self._run.budget else ():
            timer.load_state_dict({})
            timer.on_train_start(self._trainer, self._trainer.lightning_module)
        if is_inside_epoch:
            self._finish_epoch()

    def _finish_epoch(self) -> None:
        """Does what is left of the epoch, from just after a step."""
        for bar in callbacks_of(self._trainer, callbacks.ProgressBar):
            bar.on_train_epoch_start(self._trainer, self._trainer.lightning_module)
        self._epoch_loop.on_advance_end(self._loop._data_fetcher)
        with Patches() as patches:
            patches.set(self._epoch_loop, "reset", lambda: None)
            patches.set(self._epoch_loop, "on_run_start", lambda fetcher: None)
            self._loop.advance()
        self._loop.on_advance_end()

    def _defer_stop(self, original: Hook, *arguments: Any) -> None:
        """On a stop, Lightning validates and ends the epoch. We save the unbroken state first."""
        was_stopping = self._trainer.should_stop
        original(*arguments)
        if self._trainer.should_stop and not was_stopping:
            self._is_interrupted, self._trainer.should_stop = True, False

    def _is_time_to_stop(self) -> bool:
        return self._is_interrupted and bool(self._loop._can_stop_early)

    def _has_stopped_early(self) -> bool:
        stoppers = callbacks_of(self._trainer, callbacks.EarlyStopping)
        return any(stopper.stopping_reason_message for stopper in stoppers)

    def _has_made_all_steps(self) -> bool:
        return bool(0 <= self._trainer.max_steps <= self._trainer.global_step)

    def _is_finished(self) -> bool:
        """Whether the run's own rule ends it here. Any other stop is an interruption."""
        trainer = self._trainer
        has_all_epochs = 0 <= trainer.max_epochs <= trainer.current_epoch and not self._is_cut_short
        has_stopped = self._has_stopped_early() and self._loop._can_stop_early
        return self._has_made_all_steps() or has_all_epochs or bool(has_stopped)

    def _position(self) -> Position:
        return {"epoch": self._epochs_trained(), "step": self._trainer.global_step}

    def _epochs_trained(self) -> float | None:
        """None inside a stream, whose length is not known."""
        progress = self._loop.epoch_progress.current
        if progress.completed == progress.ready:
            return self._epoch
        if self._epoch_loop._num_ready_batches_reached():
            return int(progress.ready)
        if math.isinf(length := self._trainer.num_training_batches):
            return None
        return float(progress.completed + self._epoch_loop.batch_progress.current.ready / length)

    def _train_on_batch(self, original: Hook, fetcher: Any) -> None:
        trainer, step = self._trainer, self._trainer.global_step
        original(fetcher)
        self._run.check()
        self._has_stepped = trainer.global_step > step
        is_epoch_over = self._epoch_loop._num_ready_batches_reached()
        # Each rank gets its signal at another time, so several could not agree to save.
        is_killed = trainer.received_sigterm and trainer.world_size == 1
        if not self._has_stepped or (is_epoch_over and not is_killed):
            return
        is_last = self._is_time_to_stop() or is_killed or self._has_made_all_steps()
        if self._files.is_point_due or is_last:
            self._save_point(is_inside_epoch=True)
        if self._is_time_to_stop() and not self._has_made_all_steps():
            trainer.should_stop = True

    def _end_epoch(self, original: Hook) -> None:
        trainer = self._trainer
        is_stopping = trainer.should_stop and self._loop._can_stop_early
        has_batches_left = not self._epoch_loop._num_ready_batches_reached()
        self._is_cut_short = has_batches_left and (is_stopping or self._has_made_all_steps())
        self._epoch = self._epochs_trained() if self._is_cut_short else trainer.current_epoch + 1
        original()
        if self._is_cut_short:
            return
        if self._is_finished():
            is_due = self._acts_at_end  # Otherwise the result itself is the resume point.
        else:
            is_due = self._files.is_point_due or self._is_time_to_stop() or self._is_savers_turn()
        if is_due:
            self._save_point(is_inside_epoch=False)
        trainer.should_stop |= self._is_time_to_stop()

    def _is_savers_turn(self) -> bool:
        """One with a monitor writes nothing while its metric does not improve."""
        savers = callbacks_of(self._trainer, callbacks.ModelCheckpoint)
        epochs = self._trainer.current_epoch
        return any(each.every_n_epochs and epochs % each.every_n_epochs == 0 for each in savers)

    def _can_be_resumed(self) -> bool:
        """The user's own stop is not saved. A launch from before it meets its cause again."""
        is_users_stop = self._trainer.should_stop and not self._has_stopped_early()
        return self._state.is_resumable() and not is_users_stop

    def _step(self) -> int | None:
        """After batches that made no step, the state is not that of a run of so many steps."""
        return self._trainer.global_step if self._has_stepped else None

    def _save_point(self, is_inside_epoch: bool) -> None:
        if not self._can_be_resumed() or (is_inside_epoch and has_own_group(self._trainer)):
            return
        is_intermediate = is_inside_epoch or self._acts_at_end
        saved = self._state.save(is_inside_epoch, may_be_result=not is_intermediate)
        if saved.reason and saved.reason not in self._warned and self._trainer.is_global_zero:
            self._warned.add(saved.reason)
            where = f"a resume from step {self._trainer.global_step}"
            log.warning("expid: %s would be %s, because %s", where, saved.resume, saved.reason)
        name = f"resume-{self._trainer.current_epoch}-{self._trainer.global_step}.ckpt"
        self._files.save_point(saved, name, intermediate=is_intermediate, step=self._step())

    def _on_train_end(self, original: Hook) -> None:
        """The result is saved after these hooks, in which weight averaging delivers its own."""
        is_finished = self._is_finished() or not self._run.budget
        is_resumable = self._can_be_resumed() and not (self._is_cut_short or self._acts_at_end)
        original()
        if is_finished:
            saved = self._state.save(is_inside_epoch=False, may_be_result=True)
            self._files.save_point(
                saved, FINAL, final=True, resumable=is_resumable, step=self._step()
            )
