"""Saving, recording and restoring the checkpoints of a tracked loop."""

import logging
import pickle
import shutil
import time
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .. import storage
from ..errors import ConfigError, Error, StorageError
from ..replies import Checkpoint
from . import files
from .batches import Batches
from .optimizers import keeping_types
from .state import State, load_under_another_budget

if TYPE_CHECKING:
    from ..launcher import Run

log = logging.getLogger("expid")

OWN = "expid"  # the member of a checkpoint that holds what is in no state_dict
_PATIENCE = 1800  # seconds for the other ranks to write their files


def state_dicts(tracked: Mapping[str, Any]) -> dict[str, Any]:
    return {name: it.state_dict() for name, it in tracked.items() if hasattr(it, "state_dict")}


def _file_of(place: str, rank: int) -> str:
    """`place` is a checkpoint's path or URL."""
    return f"{place.rstrip('/')}/{files.name_of(rank)}"


def _exists(file: str) -> bool:
    return storage.exists(file) if storage.is_url(file) else Path(file).is_file()


def _read(file: str, device: str | None) -> dict[str, Any]:
    with storage.local_copy(file) as path:
        return files.read(path, device)


def read_offered(run: "Run") -> dict[str, Any] | None:
    """This rank's part of the checkpoint that the verdict offers."""
    if not run.checkpoint:
        return None
    directory = run.checkpoint["uri"]
    if not _exists(_file_of(directory, 0)):
        if run.done:  # The program has recorded a result of its own, after the loop.
            return None
        raise Error(f"cannot resume from {directory}, which run.track did not save")
    # A result is often read on a machine without the device that trained it.
    device = "cpu" if run.done or run.ranks.rank else None
    with run.own_files():
        saved = _read(_file_of(directory, 0), device)
        if run.ranks.rank:
            saved |= _read(_file_of(directory, run.ranks.rank), "cpu" if run.done else None)
    return saved


def load(run: "Run", tracked: Mapping[str, Any], saved: Mapping[str, Any]) -> None:
    """Loads each state_dict."""
    names = [name for name, thing in tracked.items() if hasattr(thing, "state_dict")]
    if absent := [name for name in names if name not in saved]:
        raise Error(f"the checkpoint has no {absent[0]!r}, which is tracked now")
    if run.decay and run.checkpoint and run.checkpoint["budget"] != run.budget:
        load_under_another_budget(tracked, {name: saved[name] for name in names})
        return
    for name in names:
        tracked[name].load_state_dict(saved[name])


class Checkpoints:
    def __init__(
        self,
        run: "Run",
        tracked: Mapping[str, Any],
        state: State,
        batches: Batches | None,
        initial: Mapping[str, Any],
    ) -> None:
        self._run = run
        self._tracked = tracked
        self._state = state
        self._batches = batches
        self._initial = initial
        self._own: dict[str, Checkpoint] = {}  # by path or URL
        self._turns = 0  # of the latest
        self._has_warned = False
        self.is_last_incomplete = False  # whether the code after the loop needs what it lacks
        if not run.done and storage.is_url(run._output_dir or ""):
            _ = run.directory  # A store that cannot be written to then fails before the training.

    def restore(self, saved: Mapping[str, Any]) -> None:
        own = saved[OWN]
        self._state.put_back(own)
        for warning in self._state.put_back_reports(own, self._run.done):
            if self._run.ranks.rank == 0:
                log.warning("expid: %s", warning)
        if self._batches and not self._run.done:
            self._batches.put_back(own["batches"], self._state.put_back_draws)
        with keeping_types(self._state.parts()):
            load(self._run, self._tracked, saved)
        self._state.put_back_draws(own["draws"])

    def save(self, unit: str, turns: int, is_last: bool, facts: dict[str, Any]) -> None:
        """Every rank calls it. A checkpoint that cannot be resumed is saved only as the result."""
        run = self._run
        taken = self._state.take()
        obstacle = taken.obstacle or (self._batches and self._batches.obstacle)
        if not obstacle and (place := run._finding.verdict_use):
            obstacle = f"{place} trains by whether the run was resumed"
        if obstacle and not self._has_warned and run.ranks.rank == 0:
            log.warning("expid: this run cannot be resumed, because %s", obstacle)
            self._has_warned = True
        if run.ranks.rank == 0 and (place := self._state.seen_read_back()):
            self._withdraw_earlier(place)
        if run.ranks.share(lambda: bool(obstacle) and not is_last):
            return

        own = taken.state | {
            "batches": self._batches and self._batches.take(),
            "initial": self._initial,
        }
        is_again, self._turns = self._turns == turns, turns
        path = run.directory / f"{unit}-{turns}{'-end' * is_again}"
        with run.own_files():
            is_whole = self._write(path, state_dicts(self._tracked) | {OWN: own}, not obstacle)
        if run.ranks.rank != 0:
            return
        facts |= {unit: turns, "resumable": is_whole, "resume": taken.resume}
        if taken.is_needed_later:  # The code after the loop would run without it.
            facts |= {"intermediate": True, "final": False}
        self.is_last_incomplete = taken.is_needed_later
        place = run._final_uri(path)
        if checkpoint := run.record(place, **facts):
            if is_again:
                self._delete(next(reversed(self._own)))
            self._own[place] = checkpoint
            self._delete_superseded()

    def _withdraw_earlier(self, place: str) -> None:
        """They were taken to be resumable before the loop was seen to need a file."""
        for own in list(self._own):
            self._delete(own)
        if resumed := self._run.checkpoint:
            fault = f"{place} has read a file that the checkpoint lacks"
            claim = self._run.next["claim"]
            if claim and claim.get("author", resumed["author"]) != resumed["author"]:
                command = f"expid correct {resumed['id'][:12]} --missing"
                raise Error(f"{fault}; ask {resumed['author']!r} or an admin to run '{command}'")
            self._run._correct(resumed, missing=True)
            raise Error(f"{fault}; launch this again")

    def _write(self, path: Path, state: dict[str, Any], is_whole: bool) -> bool:
        """On rank 0, returns once all files are there, and says whether every rank's is whole."""
        ranks = self._run.ranks
        draft, place = path.with_suffix(".partial"), self._run._final_uri(path)
        draft.mkdir(exist_ok=True)
        if ranks.size > 1:
            # Most of the state is the same on every rank, and is written once.
            digests = {name: files.digest_of(part) for name, part in state.items()}
            first = ranks.share(lambda: digests)
            if ranks.rank:
                state = {name: it for name, it in state.items() if digests[name] != first.get(name)}
        if not is_whole:
            (draft / "not-resumable").touch()
        files.write(file := draft / files.name_of(ranks.rank), state)
        if ranks.rank == 0 and not self._own:  # Better now than at the resume.
            try:
                files.read(file)
            except pickle.UnpicklingError as error:
                raise ConfigError(f"a tracked state could not be restored: {error}") from None
        if storage.is_url(place):
            # The rank's own file goes last, since rank 0 takes it to mean that the rank is done.
            try:
                for each in sorted(draft.iterdir(), key=file.__eq__):
                    storage.upload(each, f"{place}/{each.name}")
            finally:
                shutil.rmtree(draft)
        if ranks.rank:
            return False

        if storage.is_url(place):
            self._await_ranks(place)
        else:
            self._await_ranks(str(draft))
            files.publish(draft, path)
        return not _exists(f"{place}/not-resumable")

    def _await_ranks(self, place: str) -> None:
        deadline = time.monotonic() + _PATIENCE
        for rank in range(1, self._run.ranks.size):
            while not _exists(_file_of(place, rank)):
                if time.monotonic() > deadline:
                    raise Error(
                        f"not every rank has written in {place}; they must share that directory"
                    )
                time.sleep(0.2 if storage.is_url(place) else 0.01)

    def _delete_superseded(self) -> None:
        """The service knows which are pinned, best, being resumed from, or awaited by a run.

        The newest always stays, since what supersedes it may lie where this launcher cannot see.
        """
        if len(self._own) < 2:
            return
        superseded = self._run._superseded()
        for place, checkpoint in list(self._own.items())[:-1]:
            if checkpoint["id"] in superseded:
                self._delete(place)

    def _delete(self, place: str) -> None:
        del self._own[place]
        self._run.forget(place)
        with self._run.own_files():
            try:
                (storage.remove if storage.is_url(place) else shutil.rmtree)(place)
            except StorageError as error:  # Many jobs may write to a store but not delete there.
                log.warning("expid: %s", error)
