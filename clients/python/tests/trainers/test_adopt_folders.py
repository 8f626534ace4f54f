"""Adopts folders that Lightning and Hydra wrote. test_transformers.py has the Trainer's."""

import json
import re
from pathlib import Path

import pytest
from conftest import cli

from scripts import Scripts

LIGHTNING = """
import argparse, os
import lightning.pytorch as pl
import torch
from expid.lightning import Describe, Expid

class Net(pl.LightningModule):
    def __init__(self, lr, api_key="hunter2"):
        super().__init__()
        self.save_hyperparameters()
        self.layer = torch.nn.Linear(4, 1)

    def training_step(self, batch, index):
        if self.global_step == 3 and os.getenv("SLURM_JOB_ID"):
            os._exit(0)
        return self.layer(batch).square().mean()

    def validation_step(self, batch, index):
        self.log("val_loss", self.layer(batch).square().mean())

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), self.hparams.lr)

parser = argparse.ArgumentParser()
parser.add_argument("--lr", type=float, default=0.1)
args = parser.parse_args()
pl.seed_everything(0)
model, loader = Net(args.lr), torch.utils.data.DataLoader(torch.eye(4), 2)
callbacks = [{callback}]
trainer = pl.Trainer(max_epochs=2, logger={logger}, callbacks=callbacks)
trainer.fit(model, loader, loader)
print("weights:", model.layer.weight.tolist())
print("action:", {action})
"""
HYDRA = """
import json, pathlib
import hydra
from hydra.core.hydra_config import HydraConfig

@hydra.main(config_path=".", config_name="config", version_base=None)
def main(cfg):
    if cfg.optim.lr < 3:
        result = pathlib.Path(HydraConfig.get().runtime.output_dir, "metrics.json")
        result.write_text(json.dumps({"loss": cfg.optim.lr}))

main()
"""
CONFIG = "epochs: 2\noptim: {lr: 1}\nname: lr${optim.lr}\nout: ${hydra:runtime.output_dir}/x\n"


@pytest.fixture(scope="module")
def scripts():
    scripts = Scripts("import lightning.pytorch, torch._dynamo, hydra\n")
    yield scripts
    scripts.close()


@pytest.fixture
def project(tmp_path, monkeypatch):
    (tmp_path / "project").mkdir()
    monkeypatch.chdir(tmp_path / "project")
    return tmp_path / "project"


@pytest.fixture
def fit(scripts, project):
    def fit(*words, callback="", logger='pl.loggers.CSVLogger(".")', status=0, **variables):
        action = "callbacks[0].run.action" if "Expid" in callback else "None"
        text = LIGHTNING.format(callback=callback, logger=logger, action=action)
        (project / "train.py").write_text(text)
        return scripts.run(project, "train.py", *words, status=status, **variables)

    return fit


def adopt(corpus, *words):
    return json.loads(cli("adopt", "--content-id", corpus, "--json", *words).stdout)


def weights(output):
    return re.search("weights: .*", output)[0]


def test_lightning_with_unknown_code(fit, client, corpus):
    trained = fit()
    fit()
    fit("--lr", 0.2, SLURM_JOB_ID="1")
    Path("lightning_logs/version_2/checkpoints/last.ckpt").write_bytes(b"PK")
    report = adopt(corpus, "--epochs", 2, "lightning_logs")
    shown = [(it["epoch"], it["step"], it["outcome"]) for it in report["adopted"]]
    assert shown == [(2, 4, "finished"), (2, 4, "finished"), (1, 2, None)]
    assert report["duplicates"] == {"runs": 1, "epochs": 2, "steps": 0}
    assert "half-written" in report["left_out"][0]["reason"]
    first, _, killed = report["adopted"]
    assert first["metrics"].keys() == {"val_loss"}
    assert client.node(killed["model"])["config"]["model"] == {"init_args": {"lr": 0.2}}
    assert not client.cleanup_plan(killed["run"])["items"]

    callback = f"Expid(corpus='{corpus}')"
    missed = fit(callback=callback, SLURM_JOB_ID="2")
    command = re.search(r"unknown code.*expid (equate \w+ \w+)", missed)[1]
    cli(*command.split(), "--yes", "--reason", "the same code", "--unread", ".")
    again = fit(callback=callback, SLURM_JOB_ID="2")
    assert "action: done" in again and weights(again) == weights(trained)


def test_lightning_with_its_code(fit, corpus):
    trained = fit()
    words = ["--code", "train.py", "--epochs", 2, "lightning_logs/version_0"]
    assert "Describe" in cli("adopt", "--content-id", corpus, *words, status=2).stderr
    fit("--lr", 0.3, callback="Describe('../other.json')", status=1)
    fit(callback="Describe('../fields.json')", status=1)
    callback = f"Expid(corpus='{corpus}')"
    action = "callbacks[0].run.action"
    Path("train.py").write_text(LIGHTNING.format(callback=callback, logger=False, action=action))
    other = cli("adopt", "--content-id", corpus, "--fields", "../other.json", *words, status=2)
    assert "its lr is 0.3" in other.stderr
    adopt(corpus, "--fields", "../fields.json", *words)
    again = fit(callback=callback, logger=False)
    assert "action: done" in again and weights(again) == weights(trained)


def test_lightning_without_a_logger_or_a_budget(fit, corpus):
    saver = "pl.callbacks.ModelCheckpoint(monitor='val_loss', save_top_k=2)"
    fit(callback=saver, logger=False)
    first, second = adopt(corpus, ".")["adopted"]
    assert second["metrics"]["val_loss"] < first["metrics"]["val_loss"]
    assert (first["best"], second["best"], second["outcome"]) == (False, True, None)


def test_hydra(scripts, project, client, corpus):
    (project / "train.py").write_text(HYDRA)
    (project / "config.yaml").write_text(CONFIG)
    scripts.run(project, "train.py")
    scripts.run(project, "train.py", "--multirun", "optim.lr=1,2,3")
    report = adopt(corpus, "--code", "v1", "--result", "metrics.json", ".")
    assert (report["runs"], report["duplicates"]) == (4, {"runs": 1, "epochs": 2, "steps": 0})
    for lr, action in ((1, "done"), (2, "done"), (3, "start")):
        config = {"epochs": 2, "optim": {"lr": lr}, "name": f"lr{lr}", "code": "v1"}
        assert client.register(config, corpus=corpus)["next"]["action"] == action
