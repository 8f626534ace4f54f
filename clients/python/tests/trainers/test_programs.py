"""Real scripts with a Trainer: each is launched twice, and the second launch must be right."""

import re
import textwrap

import pytest
from conftest import cli
from scripts import Scripts

SCRIPT = '''
import argparse
import os

import torch
import transformers

import expid.transformers

parser = argparse.ArgumentParser()
parser.add_argument("--epochs", type=int, default=1)
parser.add_argument("--lr", type=float, default=0.01)
parser.add_argument("--alpha", type=float, default=1.0)
parser.add_argument("--output-dir", default="out")
cfg = parser.parse_args()
Trainer, callbacks = transformers.Trainer, []
{prelude}

def make():
    transformers.set_seed(0)
    sizes = transformers.GPT2Config(vocab_size=16, n_positions=8, n_embd=8, n_layer=1, n_head=1)
    model = transformers.GPT2LMHeadModel(sizes)
    rows = [dict(input_ids=row, labels=row) for row in torch.randint(16, (8, 8))]
    args = transformers.TrainingArguments(
        cfg.output_dir,
        num_train_epochs=cfg.epochs,
        learning_rate=cfg.lr,
        lr_scheduler_type="constant",
        per_device_train_batch_size=4,
        use_cpu=True,
    )
    return Trainer(model=model, args=args, train_dataset=rows, callbacks=callbacks)


{launch}
'''
LAUNCH = """
run = expid.transformers.train(make(), corpus="{corpus}")
print("action:", run.action)
"""


@pytest.fixture(scope="module")
def scripts():
    scripts = Scripts("from transformers import GPT2LMHeadModel, Trainer")
    yield scripts
    scripts.close()


@pytest.fixture
def project(tmp_path):
    (tmp_path / "project").mkdir()
    return tmp_path / "project"


@pytest.fixture
def write(project, corpus):
    def write(prelude, ending):
        parts = {"prelude": textwrap.dedent(prelude), "launch": ending.format(corpus=corpus)}
        (project / "train.py").write_text(SCRIPT.format(**parts))

    return write


@pytest.fixture
def launch(scripts, project, write):
    """Writes the script if it is given, runs it, and gives the actions that it printed."""

    def launch(*words, prelude=None, ending=LAUNCH, **variables):
        if prelude is not None:
            write(prelude, ending)
        launch.output = scripts.run(project, "train.py", *words, **variables)
        return " ".join(re.findall(r"action: (\w+)", launch.output))

    return launch


def hook(body, name="on_step_begin"):
    """A callback that keeps the options."""
    return f"""
class Hook(transformers.TrainerCallback):
    def __init__(self, cfg):
        self.cfg = cfg

    def {name}(self, args, state, control, **kwargs):
        {body}

callbacks.append(Hook(cfg))
"""


def rate(expression):
    return hook(f'kwargs["optimizer"].param_groups[0]["lr"] = {expression}')


FREE = {
    "nothing": "",
    "keeping the options": rate("self.cfg.alpha / 100"),
    "logging the budget": hook('print(f"{state.global_step}/{state.max_steps}", self.cfg.epochs)'),
    "an empty on_train_end": hook("pass", "on_train_end"),
}
BOUND = {
    "the state's": rate("1 - state.global_step / state.max_steps"),
    "the arguments'": rate("0.01 / args.num_train_epochs"),
    "the kept options'": rate("0.01 / self.cfg.epochs"),
    "a helper's": "def pace(hook):\n    return 0.01 / hook.cfg.epochs\n" + rate("pace(self)"),
    "a scheduler's": """
        class Trainer(transformers.Trainer):
            def create_scheduler(self, num_training_steps, optimizer=None):
                cosine = torch.optim.lr_scheduler.CosineAnnealingLR
                self.lr_scheduler = cosine(self.optimizer, num_training_steps)
    """,
}


@pytest.mark.parametrize("prelude", FREE.values(), ids=FREE)
def test_a_longer_run_resumes(launch, prelude):
    assert launch(prelude=prelude) == "start"
    assert launch("--epochs", 2, "--output-dir", "elsewhere") == "resume", launch.output
    assert launch("--epochs", 2) == "done", launch.output


@pytest.mark.parametrize("prelude", BOUND.values(), ids=BOUND)
def test_a_use_of_the_budget_shares_nothing(launch, prelude):
    assert launch(prelude=prelude) == "start"
    assert launch("--epochs", 2) == "start"
    assert re.search(r"train.py:\d+ uses the budget|--epochs has changed", launch.output), launch.output
    assert launch("--epochs", 2) == "done"


@pytest.mark.parametrize(
    "prelude",
    [
        rate('float(os.environ["RATE"])'),
        "from os import environ\ndef variable(name):\n    return environ[name]\n"
        + rate('float(variable("RATE"))'),
    ],
    ids=["by name", "through a helper"],
)
def test_a_variable_that_is_read_counts_and_a_credential_does_not(launch, prelude):
    assert launch(prelude=prelude, RATE="0.1", HF_TOKEN="mine") == "start"
    assert launch(RATE="0.1", HF_TOKEN="yours") == "done"
    assert launch(RATE="0.2") == "start"


def test_an_option_a_module_and_a_file_count(launch, project):
    (project / "rates.py").write_text("def rate(n):\n    return n * float(open('rate').read())\n")
    (project / "rate").write_text("0.1")
    assert launch(prelude="import rates\n" + rate("rates.rate(cfg.alpha)")) == "start"
    assert (launch(), launch("--alpha", 2)) == ("done", "start")
    (project / "rate").write_text("0.2")
    assert launch() == "start"
    (project / "rates.py").write_text("def rate(n):\n    return n / 2\n")
    assert launch() == "start"


def test_each_turn_of_a_loop_is_a_model_of_its_own(launch):
    loop = "for scale in (1, 2, 1):" + textwrap.indent(LAUNCH, "    ")
    assert launch(prelude=rate("scale / 100"), ending=loop) == "start start done"


def test_adopt_gives_the_ids_of_a_script_with_options(launch, write, project, corpus):
    prelude = rate("cfg.alpha / 100")
    describe = """
import json
with open("../fields.json", "w") as file:
    json.dump(expid.transformers.describe(make()), file)
"""
    launch(prelude=prelude, ending="make().train()")
    launch(prelude=prelude, ending=describe)
    write(prelude, LAUNCH)
    words = ["--content-id", corpus, "--code", project / "train.py", "--fields", "fields.json"]
    cli("adopt", *words, project / "out")
    assert launch() == "done", launch.output
