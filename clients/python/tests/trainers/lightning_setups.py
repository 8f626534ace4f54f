"""Set-ups of Lightning whose resumes are tested, and the trial that each is put through."""

import contextlib
import copy
import itertools
import random
from functools import partial

import lightning.pytorch as pl
import numpy
import torch
import torchmetrics
from lightning.pytorch import callbacks
from lightning.pytorch.callbacks import EarlyStopping, ModelCheckpoint
from tiny_lightning import Net, fit, loader, rows
from torch.optim import lr_scheduler
from torch.utils.data import DataLoader, default_collate

from expid.inputs.watcher import watcher

PERSISTENT = {"num_workers": 1, "persistent_workers": True}


def stepped(optimizer, net):
    return lr_scheduler.StepLR(optimizer, 2, 0.5)


def plateau(optimizer, net):
    return lr_scheduler.ReduceLROnPlateau(optimizer, "max", 0.5, patience=0)


class Noisy(torch.utils.data.Dataset):
    def __init__(self):
        self.rows, self.generator = rows(), numpy.random.default_rng(0)

    def __len__(self):
        return len(self.rows)

    def __getitem__(self, at):
        noise = random.random() + self.generator.random() + numpy.random.rand() + torch.rand(())
        return (self.rows[at][0] + noise / 4,)


class Stream(torch.utils.data.IterableDataset):
    """Four batches a pass, through a shuffle buffer. It counts its passes."""

    def __init__(self, draws_as_dropout=False):
        self.rows, self.draws_as_dropout, self.passes = list(rows()), draws_as_dropout, 0

    def __iter__(self):
        self.passes += 1
        buffer = []
        for row in self.rows[self.passes :] + self.rows[: self.passes]:
            buffer.append(row)
            if len(buffer) == 3:
                at = int(torch.randint(3, ())) if self.draws_as_dropout else random.randrange(3)
                yield buffer.pop(at)
        yield from buffer


class Stateful:
    """A loader that can go on from inside an epoch."""

    def __init__(self):
        self.batches, self.taken = list(loader(shuffle=False)), 0

    def __len__(self):
        return len(self.batches)

    def __iter__(self):
        self.taken %= len(self)
        while self.taken < len(self):
            self.taken += 1
            yield self.batches[self.taken - 1]

    def state_dict(self):
        return {"taken": self.taken}

    def load_state_dict(self, state):
        self.taken = state["taken"]


class Endless:
    """Each epoch goes on in one iterator, whose place cannot be saved."""

    def __init__(self):
        self.batches = itertools.cycle(list(loader(20, shuffle=False)))

    def __iter__(self):
        return itertools.islice(self.batches, 4)


def masking(samples):
    batch = default_collate(samples)[0]
    return [batch * (torch.rand_like(batch) > 0.2)]


class Reloaded(pl.LightningDataModule):
    def __init__(self):
        super().__init__()
        self.rows = rows(32)

    def train_dataloader(self):
        chosen = torch.randperm(32)[:16].tolist()
        return DataLoader(torch.utils.data.Subset(self.rows, chosen), 4, shuffle=True)

    def val_dataloader(self):
        return loader(4 + self.trainer.current_epoch, generator=torch.Generator().manual_seed(2))


class Paired(Net):
    def training_step(self, batch, index):
        return super().training_step([batch[0][0] + batch[1][0]], index)


class Remembering(Net):
    """Its loss depends on attributes that no state_dict holds."""

    def __init__(self):
        super().__init__()
        self.seen, self.losses, self.generator = 0, [], random.Random(0)
        self.register_buffer("mean", torch.ones(()), persistent=False)
        self.median = torchmetrics.CatMetric()

    def on_train_start(self):
        self.began, self.teacher = True, [copy.deepcopy(self.layers)]
        self.layers[0].weight.data /= 2

    def training_step(self, batch, index):
        loss = super().training_step(batch, index) + self.teacher[0](batch[0]).mean().detach()
        self.seen += 1
        self.losses.append(loss.item())
        self.median.update(loss.detach())
        self.mean = 0.9 * self.mean + 0.1 * loss.detach().abs()
        self.teacher[0][0].weight.data.lerp_(self.layers[0].weight.data, 0.5)
        scale = self.generator.random() + self.losses[0] + self.median.compute().median()
        return loss * scale / self.seen / self.mean

    def on_train_epoch_end(self):
        self.layers[1].p += 0.05
        self.median.reset()


class ByTrainingLoss(Net):
    def __init__(self):
        super().__init__()
        self.size = torchmetrics.MeanMetric()

    def training_step(self, batch, index):
        self.size(batch[0].abs().mean())
        self.log("size", self.size, on_step=False, on_epoch=True)
        return super().training_step(batch, index)

    def on_train_epoch_start(self):
        metrics = self.trainer.callback_metrics
        self.layers[0].bias.data += metrics.get("loss_epoch", 0) + metrics.get("size", 0)


class Manual(Net):
    """Two optimizers. The second steps at every third batch, and so across epochs."""

    def __init__(self):
        super().__init__()
        self.automatic_optimization = False

    def training_step(self, batch, index):
        first, second = self.optimizers()
        first.zero_grad()
        self.manual_backward(super().training_step(batch, index))
        first.step()
        if self.trainer.fit_loop.total_batch_idx % 3 == 2:
            second.step()
            second.zero_grad()
            self.lr_schedulers().step()

    def on_validation_model_zero_grad(self):
        pass

    def configure_optimizers(self):
        optimizers = [torch.optim.Adam(self.layers[at].parameters(), 0.01) for at in (0, 2)]
        return optimizers, [stepped(optimizers[0], self)]


class Halved(Net):
    def on_train_end(self):
        self.layers[0].weight.data /= 2


class Curriculum(pl.Callback):
    def __init__(self):
        self.norms = []

    def on_validation_end(self, trainer, model):
        self.norms.append(model.layers[0].weight.norm().item())

    def on_train_epoch_start(self, trainer, model):
        trainer.optimizers[0].param_groups[0]["weight_decay"] += 0.1
        model.layers[0].weight.data *= self.norms[0] / self.norms[-1]
        model.layers[1].train(trainer.current_epoch != 2)


class Unfreezing(callbacks.BaseFinetuning):
    def freeze_before_training(self, model):
        self.freeze(model.layers[0])

    def finetune_function(self, model, epoch, optimizer):
        if epoch == 1:
            self.unfreeze_and_add_param_group(model.layers[0], optimizer)


class Head(Net):
    def configure_optimizers(self):
        return torch.optim.Adam(self.layers[2].parameters(), 0.01)


class Nesterov(Net):
    """Part of this optimizer's state has another type than the weights."""

    def configure_optimizers(self):
        return torch.optim.NAdam(self.parameters(), 0.01)


class Replacing(pl.Callback):
    def on_train_epoch_end(self, trainer, model):
        if trainer.current_epoch:
            model.layers[1] = torch.nn.Dropout(0.5)


class RestoredLate(pl.strategies.SingleDeviceStrategy):
    """As FSDP and DeepSpeed are."""

    restore_checkpoint_after_setup = True


class Overshooting(Net):
    """Its validation loss is lowest after the second epoch."""

    def validation_step(self, batch, index):
        loss = self.layers(batch[0]).square().mean() / 100
        self.log("val_loss", loss + abs(self.global_step - 7), sync_dist=True)


def normalized():
    net = Net()
    net.layers.insert(1, torch.nn.BatchNorm1d(8))
    return net


def setup(redone=1, exact=True, saving=None, **makers):
    """`redone` is how many of the batches before the crash are trained again.

    `saving` has the arguments of a ModelCheckpoint. The others are for `fit`, or make those.
    """
    return redone, exact, saving or {"every_n_train_steps": 1}, makers


BEST = {"monitor": "val_loss", "save_last": True}
BY_EPOCH = {"every_n_epochs": 1}

SETUPS = {
    "plain": setup(3, saving=BY_EPOCH, net=partial(Net, stepped)),
    "saving by steps": setup(2, saving={"every_n_train_steps": 3, "save_last": "link"}),
    "a budget in steps": setup(net=partial(Net, stepped), max_steps=True),
    "a plateau in steps": setup(net=partial(Net, plateau), max_steps=True),
    "a plateau": setup(3, saving=BY_EPOCH | {"save_last": True}, net=partial(Net, plateau)),
    "validation inside epochs": setup(val_check_interval=3, net=normalized),
    "validation across epochs": setup(val_check_interval=3, check_val_every_n_epoch=None),
    "rare validation": setup(check_val_every_n_epoch=2, num_sanity_val_steps=0),
    "uneven accumulation": setup(3, accumulate_grad_batches=3),
    "fewer batches": setup(data=lambda: loader(28), limit_train_batches=4),
    "double precision": setup(net=Nesterov, precision="64-true"),
    "mixed precision": setup(precision="bf16-mixed", gradient_clip_val=0.1),
    "seeded loaders": setup(
        data=lambda: loader(generator=torch.Generator().manual_seed(1)),
        validation=lambda: loader(8, generator=torch.Generator().manual_seed(2)),
        limit_val_batches=1,
    ),
    "augmentation": setup(data=lambda: DataLoader(Noisy(), 4, True, collate_fn=masking)),
    "workers": setup(data=lambda: DataLoader(Noisy(), 4, True, num_workers=1)),
    "persistent workers": setup(
        data=lambda: loader(**PERSISTENT),
        validation=lambda: loader(4, shuffle=False, **PERSISTENT),
        num_sanity_val_steps=0,
    ),
    "random persistent workers": setup(
        exact=False, data=lambda: DataLoader(Noisy(), 4, **PERSISTENT)
    ),
    "a stream": setup(data=lambda: DataLoader(Stream(), 4), max_steps=True),
    "a stream by epochs": setup(data=lambda: DataLoader(Stream(), 4)),
    "a stream that draws as dropout does": setup(
        2, data=lambda: DataLoader(Stream(True), 4), max_steps=True
    ),
    "a stateful loader": setup(exact=False, data=Stateful),
    "an endless iterator": setup(11, data=Endless),
    "two loaders": setup(net=Paired, data=lambda: [loader(), loader(8)]),
    "reloading": setup(3, data=Reloaded, reload_dataloaders_every_n_epochs=1),
    "rare reloading": setup(3, data=Reloaded, reload_dataloaders_every_n_epochs=2),
    "state on the module": setup(net=Remembering),
    "logged metrics": setup(net=ByTrainingLoss),
    "manual optimization": setup(net=Manual),
    "a change at the end": setup(net=Halved),
    "a curriculum": setup(callbacks=lambda: [Curriculum()]),
    "fine-tuning": setup(net=Head, callbacks=lambda: [Unfreezing()]),
    "a moving average": setup(callbacks=lambda: [callbacks.EMAWeightAveraging(decay=0.5)]),
    "a replaced layer": setup(4, callbacks=lambda: [Replacing()]),
    "a late strategy": setup(strategy=RestoredLate),
    "the best": setup(3, saving=BEST, net=Overshooting),
    "the best under one name": setup(
        3, saving=BEST | {"filename": "best", "save_weights_only": True}, net=Overshooting
    ),
    "the best two inside epochs": setup(
        3, saving=BEST | {"save_top_k": 2}, net=Overshooting, val_check_interval=3
    ),
    "the best under a budget in steps": setup(3, saving=BEST, max_steps=True),
    "patience": setup(
        3, saving=BEST, net=Overshooting, callbacks=lambda: [EarlyStopping("val_loss", patience=1)]
    ),
}


def launch(name, corpus, epochs, stop=(), saving=None, **more):
    """An epoch is four batches. A budget in steps ends inside one."""
    _, _, usual_saving, makers = SETUPS[name]
    arguments = {k: v() if callable(v) and k != "net" else v for k, v in makers.items()} | more
    if arguments.get("max_steps"):
        epochs, arguments["max_steps"] = None, 4 * epochs - 2
    if "devices" in more:
        arguments.setdefault("data", loader(32))
    directory = "saved" if corpus else f"unbroken/{name}-{epochs}"
    saver = ModelCheckpoint(directory, **saving or usual_saving)
    arguments["callbacks"] = [*arguments.get("callbacks", ()), saver]
    return fit(corpus, epochs, stop=stop, **arguments)


def weights(state):
    return {name: value.tolist() for name, value in state.items()}


@watcher.paused()  # The next launch in this process would count these reads as its inputs.
def outcome(model):
    """What a script can see after `fit`."""
    trainer, saver = model.trainer, model.trainer.checkpoint_callback
    files = {"best": saver.best_model_path, "last": saver.last_model_path}
    return {
        "weights": weights(model.state_dict()),
        "position": (trainer.current_epoch, trainer.global_step),
        "metrics": weights(trainer.callback_metrics),
        "rate": trainer.optimizers[0].param_groups[0]["lr"],
        "attributes": (getattr(model, "losses", None), getattr(model, "began", None)),
        "draws": (torch.rand(()).item(), random.random(), numpy.random.rand()),
        "score": repr(saver.best_model_score),
        "ranked": sorted(map(float, saver.best_k_models.values())),
        **{k: weights(torch.load(v)["state_dict"]) for k, v in files.items() if v},
    }


def trial(name, corpus, **more):
    """Trains one epoch, and then four, with a stop and a crash, and once more when it is done.

    Gives the last run, and how many batches from before the crash were trained again. A result
    is compared with that of a plain Trainer, unless it is marked as having had other draws.
    """
    _, unbroken, total = launch(name, None, 4, **more)
    expected = outcome(unbroken)
    launch(name, corpus, 1, **more)
    launch(name, corpus, 4, stop=[6], **more)
    with contextlib.suppress(MemoryError):
        launch(name, corpus, 4, stop=[11, MemoryError], **more)
    counts = []
    for is_done in (False, True):
        run, model, count = launch(name, corpus, 4, **more)
        assert run.done == is_done, run.next["reason"]
        found = outcome(model)
        for part in expected if "random" not in name else ():
            assert found[part] == expected[part], f"{name}, {run.action}: {part}"
        counts.append(count)
    assert counts[1] == 0
    return run, counts[0] - (total - 11)
