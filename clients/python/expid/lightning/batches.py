"""Follows the loaders, so that a resumed run gets the batches that the unbroken run would have.

An iterator cannot be saved. So we note the random generators as a pass over the data begins. To
resume inside that pass, we begin it again from the same state, and drop the batches that were
trained on. The training's own draws are not repeated, so this is exact only if the order of the
remaining batches does not depend on them.
"""

from collections.abc import Callable
from typing import Any

import torch
from lightning.fabric.utilities.data import _set_sampler_epoch
from torch.utils import data

from ..carried import Carried, Snapshot
from ..patches import Patches
from ..values import global_generators

# These fix the order of a pass at its first batch, and draw nothing later.
_SETTLED_SAMPLERS = (data.DistributedSampler, data.SequentialSampler, data.WeightedRandomSampler)


def _has_settled_order(loader: Any) -> bool:
    sampler = getattr(loader, "batch_sampler", None)
    is_stock = type(loader) is data.DataLoader and type(sampler) is data.BatchSampler
    if sampler is None or not is_stock:
        return False
    order = sampler.sampler
    if type(order) is data.RandomSampler:
        # Otherwise it draws again whenever it runs out of indexes.
        return not order.replacement and order.num_samples <= len(loader.dataset)
    return type(order) in _SETTLED_SAMPLERS


def _is_plain(dataset: Any) -> bool:
    """Whether a sample is known to depend on nothing but its index."""
    if type(dataset) is data.Subset:
        return _is_plain(dataset.dataset)
    return type(dataset) in (list, data.TensorDataset, torch.Tensor)


def _flattened(loop: Any) -> list[Any]:
    return [] if loop._combined_loader is None else list(loop._combined_loader.flattened)


def _has_live_workers(loader: Any) -> bool:
    return getattr(loader, "persistent_workers", False) and loader._iterator is not None


def _has_state_in_workers(loader: Any) -> bool:
    return _has_live_workers(loader) and not (
        _is_plain(loader.dataset) and loader.collate_fn is data.default_collate
    )


def _differences(before: Snapshot, after: Snapshot) -> set[str]:
    return {place for place in before.keys() | after if before.get(place) != after.get(place)}


class Batches:
    """Make it once the training loaders exist. It watches them and the global generators."""

    def __init__(self, trainer: Any, is_opaque: Callable[[object], bool]) -> None:
        self._trainer = trainer
        self._loop = trainer.fit_loop
        self._validation_loop = trainer.fit_loop.epoch_loop.val_loop
        self._loaders = _flattened(self._loop)
        self._keep_own_place = all(hasattr(each, "load_state_dict") for each in self._loaders)
        self._is_settled = len(self._loaders) == 1 and _has_settled_order(self._loaders[0])
        self._training = Carried(is_opaque, trainer.strategy.root_device)
        self._training.add("random", global_generators())
        for at, loader in enumerate(self._loaders):
            if isinstance(loader, data.DataLoader) or not self._keep_own_place:
                self._training.add(f"train_loader[{at}]", loader)
        self._validation = Carried(is_opaque, trainer.strategy.root_device)
        self._watch_validation()
        self._note_start()

    def attach(self, patches: Patches) -> None:
        epoch_loop = self._loop.epoch_loop
        patches.wrap(epoch_loop, "on_run_start", self._begin_pass)
        patches.wrap(self._validation_loop, "setup_data", self._set_up_validation)
        if not (self._is_settled or self._keep_own_place):
            patches.wrap(epoch_loop, "_on_before_fetch", self._before_fetch)
            patches.wrap(epoch_loop, "_on_after_fetch", self._after_fetch)

    def _watch_validation(self) -> None:
        for at, loader in enumerate(_flattened(self._validation_loop)):
            self._validation.add(f"val_loader[{at}]", loader)

    def _set_up_validation(self, original: Callable[[], None]) -> None:
        is_first = self._validation_loop._combined_loader is None
        original()
        if is_first:
            self._watch_validation()

    def _note_start(self) -> None:
        self._at_start = self._training.snapshot()
        self._contents = self._training.contents()
        self._latest: Snapshot | None = None
        self._changed_by: dict[str, set[str]] = {"loader": set(), "training": set()}

    def _begin_pass(self, original: Callable[[Any], None], fetcher: Any) -> None:
        self._note_start()
        original(fetcher)
        self._latest = None  # Reading ahead, as Lightning does for a stream, is part of the start.

    def _before_fetch(self, original: Callable[[], None]) -> None:
        self._note("training")
        original()

    def _after_fetch(self, original: Callable[[], None]) -> None:
        original()
        # The first read comes before any training, so a replay repeats it from the same state.
        self._latest = self._latest or self._training.snapshot()
        self._note("loader")

    def _note(self, cause: str) -> None:
        """Puts down to `cause` whatever has changed since the last call."""
        if self._latest is not None:
            earlier, self._latest = self._latest, self._training.snapshot()
            self._changed_by[cause] |= _differences(earlier, self._latest)

    def _is_stale(self, made_in: float) -> bool:
        """Whether a loader that was made in this later epoch is still in use."""
        every = self._trainer.reload_dataloaders_every_n_epochs
        return bool(every and made_in > max(0, self._trainer.current_epoch - every))

    def _made_in(self) -> tuple[float, float]:
        return (
            self._loop._last_train_dl_reload_epoch,
            self._validation_loop._last_val_dl_reload_epoch,
        )

    def _obstacle_to_replay(self) -> str | None:
        if not all(getattr(loader, "in_order", True) for loader in self._loaders):
            return "the workers' batches come in no fixed order"
        if self._is_settled and not self._loaders[0].num_workers:
            return None
        if changed := _differences(self._contents, self._training.contents()):
            return f"{min(changed)} changes during an epoch"
        # A stream may hold samples back, as in a shuffle buffer. A replay fills that alike only
        # if the training has moved no generator that the stream uses, and none of its settings.
        self._note("training")
        by_loader, by_training = self._changed_by["loader"], self._changed_by["training"]
        if shared := {it for it in by_training if it in by_loader or not it.startswith("random.")}:
            return f"the training changes {min(shared)}, on which the data's order may depend"
        return None

    def judge(self, is_inside_epoch: bool) -> tuple[str | None, str | None]:
        """What a resume from here does to the data, and why if it is not exact."""
        if any(map(self._is_stale, self._made_in())):
            return "lossy", "the loaders in use were made in an earlier epoch"
        is_replayed = is_inside_epoch and not self._keep_own_place
        if is_replayed and (obstacle := self._obstacle_to_replay()):
            return "lossy", obstacle
        # A replay of the first pass brings the training's workers to the state that they had.
        is_rebuilt = is_replayed and self._trainer.current_epoch == 0
        loaders = [
            *([] if is_rebuilt else _flattened(self._loop)),
            *_flattened(self._validation_loop),
        ]
        if kept := [loader for loader in loaders if _has_state_in_workers(loader)]:
            has_stream = any(isinstance(each.dataset, data.IterableDataset) for each in kept)
            has_memory = has_stream or self._training.assigns or self._validation.assigns
            reason = "persistent workers keep their state from epoch to epoch"
            return "lossy" if has_memory else "random", reason
        is_users = self._keep_own_place and (is_inside_epoch or not self._are_data_loaders())
        return (None if is_users else "exact"), None

    def _are_data_loaders(self) -> bool:
        return all(isinstance(loader, data.DataLoader) for loader in self._loaders)

    def own_places(self, is_inside_epoch: bool) -> list[Any] | None:
        """The loaders' own `state_dict`s, and the batch that Lightning has read ahead."""
        # After an epoch's last batch, a DataLoader's state would give the next epoch no batches.
        if not self._keep_own_place or (self._are_data_loaders() and not is_inside_epoch):
            return None
        states = [loader.state_dict() for loader in _flattened(self._loop)]
        return [states, getattr(self._loop._data_fetcher, "batches", [])]

    def save(self) -> tuple[dict[str, Any], list[str]]:
        """The state, and the names of what could not be saved."""
        (training, lost), (validation, also_lost) = self._training.save(), self._validation.save()
        fetcher = self._loop._data_fetcher
        return {
            "training": training,
            "validation": validation,
            "validation_workers": list(map(_has_live_workers, _flattened(self._validation_loop))),
            "made_in": self._made_in(),
            "at_start": self._at_start,
            "changed_by": self._changed_by,
            "fetcher": (fetcher.fetched, fetcher.done),
        }, lost + also_lost

    def rejoin(self, saved: dict[str, Any], own_places: Any, is_inside_epoch: bool) -> None:
        """Call it once the loops' counters are restored."""
        self._start_validation_workers(saved["validation_workers"])
        if self._is_stale(saved["made_in"][0]):
            self._loop._combined_loader = None
            self._loop.setup_data()
        train_made_in, self._validation_loop._last_val_dl_reload_epoch = saved["made_in"]
        self._loop._last_train_dl_reload_epoch = train_made_in
        self._training.restore(saved["training"])
        if own_places:
            self._loop._combined_loader._load_state_dicts(own_places[0])
        if is_inside_epoch and own_places:
            fetcher = self._loop._data_fetcher
            fetcher.iterator = iter(self._loop._combined_loader)
            (fetcher.fetched, fetcher.done), fetcher.batches = saved["fetcher"], own_places[1]
        elif is_inside_epoch:
            self._replay(saved)
        self._training.restore(saved["training"])
        self._validation.restore(saved["validation"])
        if self._latest is not None:
            self._latest = self._training.snapshot()

    def _start_validation_workers(self, are_live: list[bool]) -> None:
        """Persistent workers draw a seed as they start, which in the unbroken run is past."""
        if are_live and self._validation_loop._combined_loader is None:
            self._trainer.validating = True
            self._validation_loop.setup_data()
            self._trainer.training = True
        for loader, is_live in zip(_flattened(self._validation_loop), are_live, strict=False):
            if is_live and not _has_live_workers(loader):
                iter(loader)

    def _replay(self, saved: dict[str, Any]) -> None:
        epoch_loop, fetcher = self._loop.epoch_loop, self._loop._data_fetcher
        for loader in _flattened(self._loop):
            _set_sampler_epoch(loader, self._trainer.current_epoch)
        self._training.rewind(saved["at_start"])
        epoch_loop.on_run_start(fetcher)
        trained = epoch_loop.batch_progress.current.ready
        fetcher.fetched -= trained  # Lightning takes them to have been skipped already.
        # A `training_step` that takes `dataloader_iter` is given the iterator, not a batch.
        batches = getattr(fetcher, "iterator_wrapper", fetcher)
        while fetcher.fetched < saved["fetcher"][0] or fetcher.done < saved["fetcher"][1]:
            next(batches)
        self._changed_by = saved["changed_by"]
