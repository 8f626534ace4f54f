"""A tiny network with dropout and a shuffled loader. As a script: CORPUS EPOCHS, on two ranks."""

import sys

import lightning.pytorch as pl
import torch

from expid.lightning import Expid

torch.set_num_threads(1)


class Net(pl.LightningModule):
    def __init__(self, schedule=None, rate=0.01, dropout=0.2):
        super().__init__()
        self.recipe, self.rate = schedule, rate
        self.steps = 0
        layers = [torch.nn.Linear(4, 8), torch.nn.Dropout(dropout), torch.nn.Linear(8, 1)]
        self.layers = torch.nn.Sequential(*layers)

    def training_step(self, batch, index):
        self.steps += 1
        return self.layers(batch[0]).square().mean()

    def validation_step(self, batch, index):
        self.log("val_loss", self.layers(batch[0]).square().mean())

    def configure_optimizers(self):
        optimizer = torch.optim.Adam(self.parameters(), self.rate)
        if not self.recipe:
            return optimizer
        scheduler = {"scheduler": self.recipe(optimizer, self), "monitor": "val_loss"}
        return {"optimizer": optimizer, "lr_scheduler": scheduler}


def loader(samples=16, batch_size=4, shuffle=True):
    data = torch.randn(samples, 4, generator=torch.Generator().manual_seed(0))
    return torch.utils.data.DataLoader(torch.utils.data.TensorDataset(data), batch_size, shuffle)


def fit(corpus, epochs, net=Net, data=None, callbacks=(), seed=0, base_model=None, **arguments):
    """Gives the run and the model. Without a corpus, expid takes no part."""
    pl.seed_everything(seed, verbose=False)
    model = net()
    expid = Expid(corpus=corpus, code="v1", base_model=base_model, ignore=[Stop])
    quiet = {"logger": False, "enable_progress_bar": False, "enable_model_summary": False}
    callbacks = [*callbacks, expid] if corpus else [*callbacks]
    trainer = pl.Trainer(
        accelerator="cpu", max_epochs=epochs, callbacks=callbacks, **quiet | arguments
    )
    trainer.fit(model, loader() if data is None else data, loader(4, shuffle=False))
    model.rank = trainer.global_rank
    return getattr(expid, "run", None), model


class Stop(pl.Callback):
    """Interrupts training after a step, gently or by an exception."""

    def __init__(self, step, error=None):
        self.step, self.error = step, error

    def on_train_batch_end(self, trainer, *rest):
        if trainer.global_step == self.step:
            if self.error:
                raise self.error
            trainer.should_stop = True


if __name__ == "__main__":
    corpus = None if sys.argv[1] == "-" else sys.argv[1]
    run, model = fit(corpus, int(sys.argv[2]), devices=2, strategy="ddp")
    torch.save((run and run.action, model.steps, model.state_dict()), f"rank-{model.rank}.pt")
