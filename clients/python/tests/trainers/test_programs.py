"""Real scripts with a Trainer: each is launched twice, and the second launch must be right."""

import json
import re
import textwrap
import uuid

import pytest
import setups
import tiny_transformers as tiny
from conftest import cli

from scripts import Scripts

SCRIPT = """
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
"""
LAUNCH = """
run = expid.transformers.train(make(), corpus="{corpus}")
print("action:", run.action)
"""
FINE_TUNING = """
from dataclasses import dataclass

import datasets
import expid.transformers
import peft
from transformers import AutoModelForSequenceClassification, AutoTokenizer, HfArgumentParser
from transformers import Trainer, TrainingArguments, set_seed


@dataclass
class Options:
    corpus: str
    base: str = "base"
    rank: int = 2


def accuracy(prediction):
    return {"accuracy": (prediction.predictions.argmax(-1) == prediction.label_ids).mean()}


def main():
    options, args = HfArgumentParser([Options, TrainingArguments]).parse_args_into_dataclasses()
    set_seed(args.seed)
    tokenizer = AutoTokenizer.from_pretrained(options.base)
    model = AutoModelForSequenceClassification.from_pretrained(options.base, pad_token_id=0)
    model = peft.get_peft_model(model, peft.LoraConfig(task_type="SEQ_CLS", r=options.rank))
    with args.main_process_first():
        rows = datasets.Dataset.from_json("rows.jsonl").map(lambda row: tokenizer(row["text"]))
    parts = rows.train_test_split(0.25, seed=0)
    trainer = Trainer(
        model=model,
        args=args,
        train_dataset=parts["train"],
        eval_dataset=parts["test"],
        processing_class=tokenizer,
        compute_metrics=accuracy,
    )
    run = expid.transformers.train(trainer, corpus=options.corpus)
    print("action:", run.action, trainer.evaluate(), trainer.state.log_history[-2]["train_loss"])
    trainer.save_model()


main()
"""


@pytest.fixture(scope="module")
def scripts():
    imports = "from transformers import GPT2LMHeadModel, Trainer; import datasets, gc, peft"
    scripts = Scripts(imports + "; gc.freeze()")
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
    assert re.search(r"train.py:\d+ uses the budget|--epochs has changed", launch.output), (
        launch.output
    )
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


def test_a_program_whose_source_cannot_be_read_shares_nothing(launch, write, project):
    """As in a notebook, whose kernel is given another file on its command line each time."""
    write(BOUND["the state's"], LAUNCH.replace("make(),", 'make(), code="v1",'))
    cell = (project / "train.py").read_text().replace("parse_args()", "parse_args([])")
    kernel = "import sys; sys.argv[0] = 'ipykernel_launcher.py'; del __file__"
    for epochs, action in [(1, "start"), (2, "start"), (2, "done")]:
        text = cell.replace("default=1)", f"default={epochs})")
        (project / "train.py").write_text(f"{kernel}\nexec(compile({text!r}, '<cell>', 'exec'))")
        assert launch("-f", f"kernel-{uuid.uuid4()}.json") == action, launch.output


def test_a_job_that_is_killed_and_requeued(launch):
    dies = 'if state.global_step == 5 and os.environ["SLURM_RESTART_COUNT"] == "0": '
    prelude = hook(dies + "os.kill(os.getpid(), 9)")
    ending = """
trainer, unbroken = make(), make()
trainer.args.save_steps = 3
transformers.set_seed(42)
run = expid.transformers.train(trainer, corpus="{corpus}", ttl=1)
print("action:", run.action, run.checkpoint["step"])
transformers.set_seed(42)
unbroken.train()
assert all(map(torch.equal, trainer.model.parameters(), unbroken.model.parameters()))
"""
    launch("--epochs", 4, prelude=prelude, ending=ending, status=-9, SLURM_RESTART_COUNT="0")
    launch("--epochs", 4, SLURM_RESTART_COUNT="1")
    assert "action: resume 3" in launch.output


def test_a_fine_tuning_script(launch, project):
    """It has a pretrained model and a tokenizer on disk, a table from a file, and adapters."""
    setups.masking().tokenizer.save_pretrained(project / "base")
    tiny.model().save_pretrained(project / "base")
    lines = [json.dumps({"text": str(n), "label": n % 2}) for n in range(8)]
    (project / "rows.jsonl").write_text("\n".join(lines))
    (project / "train.py").write_text(FINE_TUNING)
    words = ["--corpus", uuid.uuid4().hex, "--output_dir", "out", "--eval_strategy", "epoch"]
    words += ["--lr_scheduler_type", "constant", "--use_cpu", "--num_train_epochs"]
    for epochs, action in [(1, "start"), (2, "resume"), (2, "done")]:
        assert launch(*words, epochs) == action, launch.output
    tiny.model(seed=1).save_pretrained(project / "base")
    assert launch(*words, 2) == "start"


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


def test_offline_and_during_an_outage(launch, gate):
    assert launch(prelude="", EXPID_OFFLINE="1") == "start"
    assert launch(EXPID_OFFLINE="1") == "done", launch.output
    assert "nobody" not in cli("sync").stderr
    assert launch() == "done", launch.output
    gate.fails_at_first_record = True
    assert launch("--epochs=2", EXPID_URL=gate.url) == "resume", launch.output
    assert "the journal is not sent" in launch.output
    assert launch("--epochs=2") == "done", launch.output


@pytest.mark.parametrize("values", [["(2, 3)", "[2, 3]"], ["{1: 0.5}", "{'1': 0.5}"]])
def test_the_types_in_a_trainers_own_config_count(launch, values):
    """The value comes from a variable that counts nowhere, so only its type can tell."""
    prelude = "import ast\nown = dict(size=ast.literal_eval(os.getenv('EXPID_SIZE')))"
    ending = LAUNCH.replace("make(),", "make(), config=own,")
    first, other = values
    assert launch(prelude=prelude, ending=ending, EXPID_SIZE=first) == "start"
    assert launch(EXPID_SIZE=first) == "done"
    assert launch(EXPID_SIZE=other) == "start"
    assert "the field size (" in launch.output
