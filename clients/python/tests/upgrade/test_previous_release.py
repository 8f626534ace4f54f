"""Sweeps that the previous release trained, with its own launchers and server, after an upgrade.

EXPID_PREVIOUS is a built checkout of that release. Each project's files are the same before and
after, and each launch prints its verdict and where its result lies.
"""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import PROGRAM, Service, cli

import expid
from scripts import Scripts

PREVIOUS = Path(os.environ["EXPID_PREVIOUS"])
RATES = [0.01, 0.02, 0.03]

JOB = """
import json, os, sys
from model import step

config = json.load(open(sys.argv[1]))
open(os.path.join(os.environ["EXPID_OUTPUT_DIR"], "weights"), "w").write(str(step(0, config["lr"])))
"""
LOOP = """
import argparse, json
from pathlib import Path

import expid
from model import step

parser = argparse.ArgumentParser()
parser.add_argument("--lr", type=float)
parser.add_argument("--epochs", type=int)
config = vars(parser.parse_args())
with expid.launch(config, corpus="loop", code=[__file__, "model.py"], output_dir="out") as run:
    first, weight = 0, 0.0
    if run.checkpoint:
        first, weight = json.loads(Path(run.checkpoint["uri"]).read_text())
    if not run.done:
        for epoch in range(first, config["epochs"]):
            weight = step(weight, config["lr"])
            path = run.directory / f"epoch-{epoch + 1}"
            path.write_text(json.dumps([epoch + 1, weight]))
            run.record(path, epoch=epoch + 1)
print("verdict:", run.action, run.result["uri"])
"""
OPTIONS = """
import argparse

parser = argparse.ArgumentParser()
parser.add_argument("--lr", type=float)
parser.add_argument("--epochs", type=int)
options = parser.parse_args()
"""
TRANSFORMERS = """
import torch
import transformers

import expid.transformers
OPTIONS
transformers.set_seed(0)
sizes = transformers.GPT2Config(vocab_size=16, n_positions=8, n_embd=8, n_layer=1, n_head=1)
model = transformers.GPT2LMHeadModel(sizes)
rows = [dict(input_ids=row, labels=row) for row in torch.randint(16, (8, 8))]
args = transformers.TrainingArguments(
    "out",
    num_train_epochs=options.epochs,
    learning_rate=options.lr,
    lr_scheduler_type="constant",
    use_cpu=True,
)
trainer = transformers.Trainer(model=model, args=args, train_dataset=rows)
run = expid.transformers.train(trainer, corpus="transformers", code=__file__)
print("weights:", model.transformer.ln_f.weight.tolist())
print("verdict:", run.action, run.result["uri"])
""".replace("OPTIONS", OPTIONS)
LIGHTNING = """
import lightning
import torch

from expid.lightning import Expid
OPTIONS

class Model(lightning.LightningModule):
    def __init__(self, lr):
        super().__init__()
        self.save_hyperparameters()
        self.layer = torch.nn.Linear(2, 1)

    def training_step(self, batch, index):
        return self.layer(batch[0]).square().mean()

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), lr=self.hparams.lr)


lightning.seed_everything(0)
data = torch.utils.data.DataLoader(torch.utils.data.TensorDataset(torch.rand(4, 2)), batch_size=2)
callback = Expid(corpus="lightning", code=__file__)
trainer = lightning.Trainer(max_epochs=options.epochs, callbacks=[callback], accelerator="cpu")
trainer.fit(Model(options.lr), data)
print("weights:", trainer.lightning_module.layer.weight.tolist())
print("verdict:", callback.run.action, callback.run.result["uri"])
""".replace("OPTIONS", OPTIONS)
SCRIPTS = {"run": JOB, "loop": LOOP, "transformers": TRANSFORMERS, "lightning": LIGHTNING}


class Release:
    def __init__(self, program, client):
        self.program = program
        imports = "import lightning, torch, transformers\nfrom transformers import Trainer\n"
        self.scripts = Scripts(f"import sys\nsys.path.insert(1, {str(client)!r})\n{imports}")

    def launch(self, kind, lr, epochs=2, *options):
        """Gives the verdict, the result's location, and all that was printed."""
        if kind != "run":
            said = self.scripts.run(Path.cwd(), "train.py", "--lr", lr, "--epochs", epochs)
            return *re.search(r"verdict: (\w+) (\S+)", said).groups(), said
        Path("model.yaml").write_text(f'{{"epochs": {epochs}, "lr": {lr}}}')
        words = ["--content-id", "run", "--code", "train.py", "--resumable", *options, "model.yaml"]
        command = [self.program, "run", *words, "--", sys.executable, "train.py", "{config}"]
        said = subprocess.run(command, capture_output=True, text=True, check=True).stderr
        location = re.findall(r"the result is in (\S+)", said)
        return re.search(r"expid: (start|resume|done)", said)[1], "".join(location[:1]), said


@pytest.fixture(scope="module")
def releases():
    old = Release(PREVIOUS / "build/release/expid", PREVIOUS / "clients/python")
    new = Release(PROGRAM, Path(__file__).parents[2])
    yield old, new
    old.scripts.close()
    new.scripts.close()


@pytest.fixture
def upgrade(monkeypatch):
    """The previous server runs until this is called, and then this one, on the same directory."""
    service = Service()
    service.start(PREVIOUS / "build/release/expid")
    monkeypatch.setenv("EXPID_URL", service.url)
    yield lambda: (service.stop(), service.start())
    service.stop()
    shutil.rmtree(service.directory)


@pytest.mark.parametrize("kind", SCRIPTS)
def test_one_command_reaches_a_whole_sweep(releases, upgrade, kind, tmp_path, monkeypatch):
    old, new = releases
    (tmp_path / "project").mkdir()
    monkeypatch.chdir(tmp_path / "project")
    Path("train.py").write_text(SCRIPTS[kind])
    Path("model.py").write_text("def step(weight, lr):\n    return weight + lr * (1 - weight)\n")
    assert {old.launch(kind, lr)[0] for lr in RATES} == {"start"}
    results = [old.launch(kind, lr)[:2] for lr in RATES[1:]]
    assert all(action == "done" and Path(location).exists() for action, location in results)
    has_crossed = kind in ("run", "loop")
    if has_crossed:  # The previous release took any program to be budget-free.
        assert [old.launch(kind, lr, 4)[0] for lr in RATES[1:3]] == ["resume", "resume"]
        longer = old.launch(kind, RATES[2], 4)[:2]

    upgrade()
    action, _, said = new.launch(kind, RATES[0])
    assert action == "start"
    command = re.search(r"expid (equate .*) '\.\.\.'", said)
    assert command, said
    cli(*shlex.split(command[1]), "only expid was upgraded")
    assert [new.launch(kind, lr)[:2] for lr in RATES[1:]] == results
    assert new.launch(kind, 0.5)[0] == "start"

    if has_crossed:
        action, _, said = new.launch(kind, RATES[1], 4, "--budget-free")
        assert action == "start", said
        model = next(expid.Client().search(f"lr={RATES[2]}", kind="model", order="oldest"))
        cli("declare", model["id"], "--budget-free")
        assert new.launch(kind, RATES[2], 4, "--budget-free")[:2] == longer
    else:  # The framework's profile shares these across budgets, as it did before.
        action, _, resumed = new.launch(kind, RATES[1], 4)
        Path("train.py").write_text(SCRIPTS[kind].replace('corpus="', 'corpus="other '))
        fresh = new.launch(kind, RATES[1], 4)
        assert (action, fresh[0]) == ("resume", "start")
        assert re.search("weights: .*", resumed)[0] == re.search("weights: .*", fresh[2])[0]
