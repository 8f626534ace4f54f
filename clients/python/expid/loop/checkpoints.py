"""Saving, recording and restoring the checkpoints of a tracked loop."""

import logging
import pickle
import shutil
import time
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..errors import ConfigError, Error
from ..replies import Checkpoint
from . import files
from .batches import Batches
from .state import State, load_under_another_budget

if TYPE_CHECKING:
    from ..launcher import Run

log = logging.getLogger("expid")

OWN = "expid"  # the member of a checkpoint that holds what is in no state_dict
_PATIENCE = 1800  # seconds for the other ranks to write their files


def state_dicts(tracked: Mapping[str, Any]) -> dict[str, Any]:
    return {name: it.state_dict() for name, it in tracked.items() if hasattr(it, "state_dict")}


def read_offered(run: "Run") -> dict[str, Any] | None:
    """This rank's part of the checkpoint that the verdict offers."""
    if not run.checkpoint:
        return None
    directory = Path(run.checkpoint["uri"])
    if not files.path_of(directory, 0).is_file():
        if run.done:  # The program has recorded a result of its own, after the loop.
            return None
        raise Error(f"cannot resume from {directory}, which run.track did not save")
    # A result is often read on a machine without the device that trained it.
    device = "cpu" if run.done or run.ranks.rank else None
    with run.own_files():
        saved = files.read(files.path_of(directory, 0), device)
        if run.ranks.rank:
            saved |= files.read(
                files.path_of(directory, run.ranks.rank), "cpu" if run.done else None
            )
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
        self._own: dict[Path, Checkpoint] = {}
        self._turns = 0  # of the latest
        self._has_warned = False

    def restore(self, saved: Mapping[str, Any]) -> None:
        own = saved[OWN]
        self._state.put_back(own)
        if self._batches and not self._run.done:
            self._batches.put_back(own["batches"], self._state.put_back_draws)
        load(self._run, self._tracked, saved)
        self._state.put_back_draws(own["draws"])

    def save(self, unit: str, turns: int, is_last: bool, facts: dict[str, Any]) -> None:
        """Every rank calls it. A checkpoint that cannot be resumed is saved only as the result."""
        run = self._run
        taken = self._state.take()
        obstacle = taken.obstacle or (self._batches and self._batches.obstacle)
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
        if checkpoint := run.record(path, **facts):
            if is_again:
                self._delete(next(reversed(self._own)))
            self._own[path] = checkpoint
            self._delete_superseded()

    def _withdraw_earlier(self, place: str) -> None:
        """They were taken to be resumable before the loop was seen to need a file."""
        for path in list(self._own):
            self._delete(path)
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
        draft = path.with_suffix(".partial")
        draft.mkdir(exist_ok=True)
        if ranks.size > 1:
            # Most of the state is the same on every rank, and is written once.
            digests = {name: files.digest_of(part) for name, part in state.items()}
            first = ranks.share(lambda: digests)
            if ranks.rank:
                state = {name: it for name, it in state.items() if digests[name] != first.get(name)}
        if not is_whole:
            (draft / "not-resumable").touch()
        files.write(files.path_of(draft, ranks.rank), state)
        if ranks.rank:
            return False

        if not self._own:  # Better now than at the resume.
            try:
                files.read(files.path_of(draft, 0))
            except pickle.UnpicklingError as error:
                raise ConfigError(f"a tracked state could not be restored: {error}") from None
        deadline = time.monotonic() + _PATIENCE
        while not all(files.path_of(draft, rank).exists() for rank in range(ranks.size)):
            if time.monotonic() > deadline:
                raise Error(
                    f"not every rank has written in {draft}; they must share that directory"
                )
            time.sleep(0.01)
        files.publish(draft, path)
        return not (path / "not-resumable").exists()

    def _delete_superseded(self) -> None:
        """The service knows which are pinned, best, being resumed from, or awaited by a run.

        The newest always stays, since what supersedes it may lie where this launcher cannot see.
        """
        if len(self._own) < 2:
            return
        superseded = self._run._superseded()
        for path, checkpoint in list(self._own.items())[:-1]:
            if checkpoint["id"] in superseded:
                self._delete(path)

    def _delete(self, path: Path) -> None:
        del self._own[path]
        self._run.forget(path)
        with self._run.own_files():
            shutil.rmtree(path)
