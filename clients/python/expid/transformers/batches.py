"""Follows one pass over the training data, so that a resumed run can rejoin it exactly.

The batches of a pass depend on the random generators at two moments. At its start they order the
data and seed the workers. And Accelerate reads one batch ahead, so the first batch after a
checkpoint was made before the checkpoint's last step. The Trainer restores neither moment, and so a
random collator or dataset gives other batches after its own resume. We keep a snapshot from both,
and replay the pass between them.
"""

import collections
from collections.abc import Callable, Iterator
from typing import Any

import transformers
from accelerate.data_loader import (
    BatchSamplerShard,
    DataLoaderShard,
    SeedableRandomSampler,
    skip_first_batches,
)
from torch.utils import data
from transformers import trainer_pt_utils

from ..carried import Carried, Snapshot
from ..configs import is_instance

# These fix the order of a pass when it begins, and draw nothing later.
_SETTLED_SAMPLERS = (
    data.RandomSampler,
    data.SequentialSampler,
    SeedableRandomSampler,
    trainer_pt_utils.BatchRebalanceSampler,
    trainer_pt_utils.LengthGroupedSampler,
)
_PLAIN_COLLATORS = (
    transformers.DataCollatorForSeq2Seq,
    transformers.DataCollatorForTokenClassification,
    transformers.DataCollatorWithPadding,
    transformers.DefaultDataCollator,
)


def has_settled_order(loader: Any) -> bool:
    """Whether the loader takes samples by index, in an order that is fixed as a pass begins."""
    sampler: Any = getattr(loader, "batch_sampler", None)
    if type(sampler) is BatchSamplerShard:
        sampler = sampler.batch_sampler
    if type(sampler) is data.BatchSampler:
        sampler = sampler.sampler
    return type(sampler) in _SETTLED_SAMPLERS


def is_plain(dataset: Any, collator: Any) -> bool:
    """Whether a batch is known to depend on nothing but its samples' indexes."""
    if type(dataset) is data.Subset:
        return is_plain(dataset.dataset, collator)
    if type(dataset) is dict:
        return all(is_plain(part, collator) for part in dataset.values())
    is_table = is_instance(dataset, "datasets", "Dataset") and dataset.format["type"] != "custom"
    is_causal = type(collator) is transformers.DataCollatorForLanguageModeling and not collator.mlm
    return (is_table or type(dataset) in (list, data.TensorDataset)) and (
        is_causal
        or collator is transformers.default_data_collator
        or type(collator) in _PLAIN_COLLATORS
    )


def set_epoch(loader: Any, epoch: int) -> None:
    """As the Trainer does before each pass."""
    for each in (loader, getattr(getattr(loader, "batch_sampler", None), "batch_sampler", None)):
        if each is not None and hasattr(each, "set_epoch"):
            each.set_epoch(epoch)


class Pass:
    """Iterates over one epoch's batches. `state` watches the loader and the global generators."""

    def __init__(self, loader: Any, epoch: int, state: Carried) -> None:
        self.epoch = epoch
        self.taken = 0
        self.source: Iterator[Any] | None = None
        self._loader = loader
        self._state = state
        self._is_settled = has_settled_order(loader)
        self._contents = state.contents()
        self._at_start = self._before_last = self._latest = state.snapshot()
        self._changed_by: dict[str, set[str]] = collections.defaultdict(set)
        self._is_reading = False

    def __iter__(self) -> "Pass":
        return self

    def __next__(self) -> Any:
        assert self.source is not None
        before = self._note("training")
        self._is_reading = True
        try:
            batch = next(self.source)
        finally:
            self._is_reading = False
        if not self._is_settled:
            self._note("stream")
        self._before_last = before if self.taken else self._at_start
        self.taken += 1
        return batch

    def collate(self, collator: Callable[[Any], Any], samples: Any) -> Any:
        """Wraps the collator, to tell its draws from the stream's own."""
        if not self._is_reading:
            return collator(samples)
        self._note("stream")
        batch = collator(samples)
        self._note("collator")
        return batch

    def _note(self, cause: str) -> Snapshot:
        """Takes a snapshot, and puts down to `cause` whatever has changed since the last one."""
        earlier, self._latest = self._latest, self._state.snapshot()
        # The first read seeds the loader, and a replay repeats that from the same state.
        if self.taken and not self._is_settled:
            changed = (k for k, v in self._latest.items() if k not in earlier or earlier[k] != v)
            self._changed_by[cause].update(changed)
        return self._latest

    def obstacle(self) -> str | None:
        """Why a replay would not reach this very point of the pass, if it would not."""
        # A stream may hold samples back, as in a shuffle buffer. A replay fills that alike only if
        # the stream gets the same draws, and the training's draws in between are not replayed.
        if shared := self._changed_by["stream"] & self._changed_by["training"]:
            return f"the data's order and the training both change {min(shared)}"
        contents = self._state.contents()
        if changed := [k for k, v in contents.items() if self._contents.get(k) != v]:
            return f"{changed[0]} changes during an epoch"
        if getattr(self._loader, "num_workers", 0) and not getattr(self._loader, "in_order", True):
            return "the workers' batches come in no fixed order"
        return None

    def save(self) -> dict[str, Any]:
        return {
            "at_start": self._at_start,
            "before_last": self._before_last,
            "changed_by": {cause: sorted(places) for cause, places in self._changed_by.items()},
        }

    def replay(self, saved: dict[str, Any], taken: int, has_plain_data: bool) -> None:
        """Reads and drops the first `taken` batches, and leaves the state as it found it."""
        loader, now = self._loader, self._state.snapshot()
        self._at_start, self._before_last = saved["at_start"], saved["before_last"]
        self._changed_by.update({k: set(places) for k, places in saved["changed_by"].items()})
        set_epoch(loader, self.epoch)
        skipped = max(taken - 2, 0) if self._can_skip(has_plain_data) else 0
        if skipped:
            loader = skip_first_batches(loader, skipped)
            set_epoch(loader, self.epoch)
        self._state.rewind(self._at_start)
        self.source = iter(loader)
        for at in range(skipped, taken):
            if at and at == taken - 1:
                self._state.rewind(self._before_last)
            next(self.source)
        self._state.rewind(now)
        self.taken, self._latest = taken, now

    def _can_skip(self, has_plain_data: bool) -> bool:
        """Skipping by index is quick, but a worker's generators move only as it makes batches."""
        loader = self._loader
        return (
            self._is_settled
            and isinstance(loader, DataLoaderShard)
            and (loader.num_workers == 0 or (has_plain_data and not loader.persistent_workers))
        )
