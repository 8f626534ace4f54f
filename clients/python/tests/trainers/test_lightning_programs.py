"""Real Lightning scripts: each is launched several times, and every launch must be right."""

import os
import re
import textwrap

import pytest
from conftest import cli

from scripts import Scripts

# LightningCLI asks for a newer typeshed-client than conda-forge has, and works with the older one.
IMPORTS = """
import unittest.mock, lightning.pytorch, lightning_utilities.core.imports, torch._dynamo
lightning_utilities.core.imports.RequirementCache = unittest.mock.MagicMock()
"""
MODEL = """
import lightning.pytorch as pl
import torch
from torch.optim import lr_scheduler


class Net(pl.LightningModule):
    def __init__(self, cfg=None, lr: float = 0.01, epochs: int = 0):
        super().__init__()
        self.cfg, self.lr = cfg, lr
        self.layers = torch.nn.Sequential(torch.nn.Dropout(0.2), torch.nn.Linear(4, 1))
        {init}

    def training_step(self, batch, index):
        loss = self.layers(batch).square().mean()
        {step}
        return loss

    def validation_step(self, batch, index):
        self.log("val_loss", self.layers(batch).square().mean())

    def configure_optimizers(self):
        optimizer = torch.optim.Adam(self.parameters(), self.lr)
        return [optimizer], [{scheduler}]

    def on_train_end(self):
        {end}


class Data(pl.LightningDataModule):
    def train_dataloader(self):
        return torch.utils.data.DataLoader(torch.eye(4), 2, shuffle=True)

    val_dataloader = train_dataloader
"""
KILL = """import os
        if self.global_step == 5 and os.getenv("SLURM_JOB_ID") == "1":
            os.kill(os.getpid(), 9)"""
SCRIPT = """
import argparse

import lightning.pytorch as pl

from expid.lightning import Expid
from model import Data, Net

parser = argparse.ArgumentParser()
parser.add_argument("--epochs", type=int, default=1)
parser.add_argument("--lr", type=float, default=0.01)
parser.add_argument("--output-dir", default="out")
cfg = parser.parse_args()
pl.seed_everything(0)
model, expid = Net(cfg, cfg.lr), Expid(corpus="{corpus}")
saver = pl.callbacks.ModelCheckpoint(monitor="val_loss", mode="max")
trainer = pl.Trainer(
    max_epochs=cfg.epochs,
    default_root_dir=cfg.output_dir,
    log_every_n_steps=1,
    callbacks=[expid, saver],
)
trainer.fit(model, Data())
print("action:", expid.run.action)
print("weights:", model.layers[1].weight.tolist())
print("best:", trainer.validate(model, Data(), ckpt_path="best", weights_only=False))
"""
CLI = """
from lightning.pytorch.cli import LightningCLI

from model import Data, Net

cli = LightningCLI(Net, Data)
print("action:", cli.trainer.callbacks[0].run.action)
"""
CONFIG = """
seed_everything: 1
trainer:
  max_epochs: {epochs}
  logger: {logger}
  callbacks:
    - class_path: expid.lightning.Expid
      init_args:
        corpus: {corpus}
        exact: true
"""


@pytest.fixture(scope="module")
def scripts():
    scripts = Scripts(IMPORTS)
    yield scripts
    scripts.close()


class Project:
    def __init__(self, scripts, directory, corpus):
        self.scripts, self.directory = scripts, directory
        directory.mkdir()
        self.write("train.py", SCRIPT.format(corpus=corpus))
        self.write_model()

    def write(self, name, text):
        (self.directory / name).write_text(textwrap.dedent(text))

    def write_model(self, init="pass", step="pass", scheduler="", end="pass"):
        self.write("model.py", MODEL.format(init=init, step=step, scheduler=scheduler, end=end))

    def line_of(self, text):
        lines = (self.directory / "model.py").read_text().splitlines()
        return next(f"model.py:{at}" for at, line in enumerate(lines, 1) if text in line)

    def launch(self, *words, **variables):
        self.output = self.scripts.run(self.directory, "train.py", *words, **variables)
        return re.search(r"action: (\w+)", self.output)[1]


@pytest.fixture
def project(scripts, tmp_path, corpus):
    return Project(scripts, tmp_path / "project", corpus)


def test_harmless_uses_of_the_budget_cost_nothing(project):
    project.write_model(
        init="self.save_hyperparameters()",
        step='self.log("epochs", float(self.trainer.max_epochs))',
        scheduler="lr_scheduler.LambdaLR(optimizer, lambda epoch: min(1, (epoch + 1) / 3))",
    )
    assert project.launch() == "start"
    assert project.launch("--epochs=2", "--output-dir=elsewhere") == "resume", project.output
    assert project.launch("--epochs=2") == "done", project.output
    assert project.launch("--epochs=2", "--lr=0.02") == "start"


@pytest.mark.parametrize(
    "use",
    [
        {"scheduler": "lr_scheduler.CosineAnnealingLR(optimizer, T_max=self.trainer.max_epochs)"},
        {"scheduler": "lr_scheduler.StepLR(optimizer, self.trainer.estimated_stepping_batches)"},
        {"scheduler": "lr_scheduler.LambdaLR(optimizer, lambda n: n / self.trainer.max_epochs)"},
        {"step": "loss = loss * (1 - self.current_epoch / self.cfg.epochs)"},
        {"step": "loss = loss / self.hparams.cfg.epochs", "init": "self.save_hyperparameters()"},
    ],
    ids=["cosine", "estimate", "lambda", "options", "hyperparameters"],
)
def test_a_use_of_the_budget_is_a_miss_that_names_its_line(project, use):
    project.write_model(**use)
    project.launch()
    assert project.launch("--epochs=2") == "start"
    line = project.line_of(next(iter(use.values())))
    assert re.search(f"expid: start: .*{line} uses the budget", project.output), project.output


def test_the_program_and_what_it_reads_count(project):
    project.write("scale.txt", "1")
    project.write_model(step='loss = loss * float(open("scale.txt").read())')
    assert [project.launch(), project.launch()] == ["start", "done"], project.output
    project.write("scale.txt", "2")
    assert project.launch() == "start"
    assert "scale.txt has changed" in project.output
    project.write_model(step="loss = loss.sqrt()")
    assert project.launch() == "start"
    assert "model.py has changed" in project.output


def test_a_loggers_own_files_are_not_inputs(project, corpus):
    """When a new metric appears, a CSVLogger reads its file back to rewrite the header."""
    logger = 'pl.Trainer(logger=pl.loggers.CSVLogger("records", "run", version=0),'
    project.write("train.py", SCRIPT.format(corpus=corpus).replace("pl.Trainer(", logger))
    project.write_model(step='self.log(f"loss_{self.current_epoch}", loss)')
    actions = [project.launch(f"--epochs={epochs}") for epochs in (2, 3, 3)]
    assert actions == ["start", "resume", "done"], project.output


def test_clean_up_spares_the_best(project):
    project.write_model(step=KILL)
    with pytest.raises(AssertionError):
        project.launch("--epochs=3", EXPID_TTL="1", SLURM_JOB_ID="1")
    project.launch("--epochs=3")
    best = re.search("best: .*", project.output)[0]
    listed = re.findall(rf"{project.directory}/\S+\.ckpt", cli("cleanup").stdout)
    assert listed and all("resume-" in path for path in listed), listed
    for path in listed:
        os.remove(path)
    assert project.launch("--epochs=3") == "done"
    assert best in project.output


@pytest.mark.parametrize("logger", ["true", "false"])
def test_lightning_cli(project, corpus, logger):
    def launch(epochs, lr=0.01):
        project.write("fit.yaml", CONFIG.format(epochs=epochs, corpus=corpus, logger=logger))
        return project.launch("fit", "--config", "fit.yaml", f"--model.lr={lr}")

    project.write("train.py", CLI)
    assert launch(1) == "start"
    assert launch(2) == "resume", project.output
    assert launch(2) == "done", project.output
    assert launch(2, lr=0.02) == "start"
    assert len(list(project.directory.rglob("config*.yaml"))) == 4


NAMED_CLI = """
from lightning.pytorch.cli import LightningCLI

cli = LightningCLI(subclass_mode_model=True, subclass_mode_data=True)
print("action:", cli.trainer.callbacks[0].run.action)
"""


@pytest.mark.parametrize(
    ("step", "action"), [("pass", "resume"), ("loss /= self.trainer.max_epochs", "start")]
)
def test_a_model_that_only_the_yaml_names_is_checked_too(project, corpus, step, action):
    def launch(epochs):
        project.write("fit.yaml", CONFIG.format(epochs=epochs, corpus=corpus, logger=True))
        return project.launch("fit", "-c", "fit.yaml", "--model=model.Net", "--data=model.Data")

    project.write("train.py", NAMED_CLI)
    project.write_model(step=step, init="self.save_hyperparameters()")
    assert [launch(1), launch(2)] == ["start", action], project.output
    project.write_model(step="loss = loss.sqrt()", init="self.save_hyperparameters()")
    assert launch(2) == "start"


LINKING = """
class Linking(LightningCLI):
    def add_arguments_to_parser(self, parser):
        parser.link_arguments("trainer.max_epochs", "model.epochs")


cli = Linking("""


@pytest.mark.parametrize("is_linked", [False, True])
def test_a_budget_that_the_yaml_gives_to_the_model_counts(project, corpus, is_linked):
    def launch(epochs):
        config = CONFIG.format(epochs=epochs, corpus=corpus, logger=True)
        project.write("fit.yaml", config + ("" if is_linked else f"model: {{epochs: {epochs}}}"))
        return project.launch("fit", "-c", "fit.yaml")

    project.write("train.py", CLI.replace("cli = LightningCLI(", LINKING) if is_linked else CLI)
    project.write_model(init="self.epochs = epochs", step="loss = loss / self.epochs")
    assert [launch(1), launch(2)] == ["start", "start"], project.output


def test_a_budget_on_the_command_line(project, corpus):
    project.write("train.py", CLI)
    project.write("fit.yaml", CONFIG.format(epochs=1, corpus=corpus, logger=True))
    words = [("fit", "-c", "fit.yaml", f"--trainer.max_epochs={epochs}") for epochs in (1, 2)]
    assert [project.launch(*each) for each in words] == ["start", "resume"], project.output


def test_an_optimizer_from_the_yaml(project, corpus):
    def launch(epochs, gamma):
        project.write("fit.yaml", CONFIG.format(epochs=epochs, corpus=corpus, logger=True))
        schedule = ["--lr_scheduler=ExponentialLR", f"--lr_scheduler.gamma={gamma}"]
        return project.launch("fit", "-c", "fit.yaml", "--optimizer=SGD", *schedule)

    project.write("train.py", CLI)
    assert [launch(1, 0.5), launch(2, 0.5), launch(2, 0.9)] == ["start", "resume", "start"]


HYDRA = """
import hydra
import lightning.pytorch as pl

from expid.lightning import Expid


@hydra.main(version_base=None, config_path=".", config_name="fit")
def main(cfg):
    pl.seed_everything(0)
    model, data = hydra.utils.instantiate(cfg.model), hydra.utils.instantiate(cfg.data)
    expid = Expid(corpus=cfg.corpus)
    trainer = hydra.utils.instantiate(cfg.trainer, callbacks=[expid])
    trainer.fit(model, data)
    print("action:", expid.run.action)


main()
"""
HYDRA_CONFIG = """
model: {_target_: model.Net, epochs: "${trainer.max_epochs}"}
data: {_target_: model.Data}
trainer: {_target_: lightning.pytorch.Trainer, max_epochs: 1}
corpus: """


def test_a_budget_that_hydra_interpolates_counts(project, corpus):
    project.write("train.py", HYDRA)
    project.write_model(init="self.epochs = epochs", step="loss = loss / self.epochs")
    for epochs, action in [(1, "start"), (1, "done"), (2, "start")]:
        project.write("fit.yaml", HYDRA_CONFIG.replace(": 1}", f": {epochs}}}") + corpus)
        assert project.launch() == action, project.output
    assert project.launch("trainer.max_epochs=3") == "start", project.output


def test_kill_9(project, corpus):
    project.write_model(step=KILL)
    project.write("train.py", SCRIPT.format(corpus=corpus + "-unbroken"))
    project.launch("--epochs=3")
    unbroken = re.search("weights: .*", project.output)[0]
    project.write("train.py", SCRIPT.format(corpus=corpus))
    with pytest.raises(AssertionError):
        project.launch("--epochs=3", EXPID_TTL="1", SLURM_JOB_ID="1")
    assert project.launch("--epochs=3") == "resume", project.output
    assert unbroken in project.output


@pytest.mark.parametrize("strategy", ["ddp_fork", "ddp"])
def test_processes_that_lightning_starts(project, corpus, strategy):
    several = f'pl.Trainer(devices=2, accelerator="cpu", strategy="{strategy}",'
    script = SCRIPT.format(corpus=corpus).replace("pl.Trainer(", several)
    project.write("train.py", script.replace('print("action:", expid.run.action)', ""))
    # In one piece, as both processes write to one file.
    project.write_model(step='print(f"action: trains {self.global_step}")')
    for words, steps in [([], {"0"}), (["--epochs=2"], {"1"}), (["--epochs=2"], set())]:
        output = project.scripts.run(project.directory, "train.py", *words)
        assert set(re.findall(r"action: trains (\d)", output)) == steps, output


def test_offline_and_during_an_outage(project, gate):
    project.write_model(step=KILL)
    with pytest.raises(AssertionError):
        project.launch("--epochs=3", EXPID_OFFLINE="1", SLURM_JOB_ID="1")
    assert project.launch("--epochs=3", EXPID_OFFLINE="1") == "resume", project.output
    assert "nobody" not in cli("sync").stderr
    assert project.launch("--epochs=3") == "done", project.output
    gate.fails_at_first_record = True
    project.launch("--epochs=5", EXPID_URL=gate.url)
    assert "the journal is not sent" in project.output
    assert project.launch("--epochs=5") == "done", project.output
