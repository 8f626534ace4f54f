"""A tiny network with dropout and a shuffled loader, and a way to fit it."""

from concurrent.futures import ThreadPoolExecutor

import lightning.pytorch as pl
import torch

from expid.lightning import Expid

torch.set_num_threads(1)


class Net(pl.LightningModule):
    def __init__(self, schedule=None, rate=0.01, dropout=0.2):
        super().__init__()
        self.recipe, self.rate = schedule, rate
        layers = [torch.nn.Linear(4, 8), torch.nn.Dropout(dropout), torch.nn.Linear(8, 1)]
        self.layers = torch.nn.Sequential(*layers)

    def training_step(self, batch, index):
        loss = self.layers(batch[0]).square().mean()
        self.log("loss", loss, on_step=True, on_epoch=True, sync_dist=True)
        return loss

    def validation_step(self, batch, index):
        self.log("val_loss", self.layers(batch[0]).square().mean(), sync_dist=True)

    test_step = validation_step

    def configure_optimizers(self):
        optimizer = torch.optim.Adam(self.parameters(), self.rate)
        if not self.recipe:
            return optimizer
        scheduler = {"scheduler": self.recipe(optimizer, self), "monitor": "val_loss"}
        return {"optimizer": optimizer, "lr_scheduler": scheduler}


def rows(samples=16):
    data = torch.randn(samples, 4, generator=torch.Generator().manual_seed(0))
    return torch.utils.data.TensorDataset(data)


def loader(samples=16, batch_size=4, shuffle=True, **options):
    return torch.utils.data.DataLoader(rows(samples), batch_size, shuffle, **options)


class Batches(pl.Callback):
    """Counts the batches that are trained on. After batch `last` of the run, it stops or raises."""

    def __init__(self, last=None, error=None):
        self.count, self.last, self.error = 0, last, error

    def on_train_batch_end(self, trainer, *rest):
        self.count += 1
        if trainer.fit_loop.total_batch_idx + 1 == self.last:
            if self.error:
                raise self.error
            trainer.should_stop = True


def fit(corpus, epochs, net=Net, data=None, callbacks=(), seed=0, stop=(), options=(), **arguments):
    """Gives the run, the model and the number of batches. Without a corpus, expid takes no part.

    It fits in a thread, so that expid does not take the tests on the stack for the program. So the
    code is only a label, and declared budget-free. test_lightning_programs.py has real programs.
    """
    pl.seed_everything(seed, verbose=False)
    model, batches = net(), Batches(*stop)
    options = {"code": "v1", "budget_free": True, "ignore": [Batches]} | dict(options)
    expid = Expid(corpus=corpus, **options)
    validation = arguments.pop("validation", None) or loader(4, shuffle=False)
    quiet = {"logger": False, "enable_progress_bar": False, "enable_model_summary": False}
    callbacks = [batches, *callbacks, *([expid] if corpus else [])]
    trainer = pl.Trainer(
        accelerator="cpu", max_epochs=epochs, callbacks=callbacks, **quiet | arguments
    )
    if isinstance(data, pl.LightningDataModule):
        given = {"datamodule": data}
    else:
        given = {"train_dataloaders": loader() if data is None else data}
        given["val_dataloaders"] = validation
    with ThreadPoolExecutor() as thread:
        thread.submit(trainer.fit, model, **given).result()
    return getattr(expid, "run", None), model, batches.count
