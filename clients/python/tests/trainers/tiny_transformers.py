"""A tiny language model."""

from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import torch
import transformers

import expid.transformers
from expid.flow import Finding

torch.set_num_threads(1)
SAMPLES = 16  # four steps to an epoch


def dataset(samples=SAMPLES):
    tokens = torch.randint(16, (samples, 8), generator=torch.Generator().manual_seed(0))
    return [{"input_ids": row, "labels": row} for row in tokens]


def model(seed=0):
    transformers.set_seed(seed)
    sizes = {"vocab_size": 16, "n_positions": 8, "n_embd": 8, "n_layer": 1, "n_head": 1}
    return transformers.GPT2LMHeadModel(
        transformers.GPT2Config(**sizes, bos_token_id=0, eos_token_id=0)
    )


class Steps(transformers.TrainerCallback):
    """Counts the steps taken, and can do something at one."""

    def __init__(self, at=None, action=None):
        self.count, self.at, self.action = 0, at, action

    def on_step_end(self, args, state, control, **objects):
        self.count += 1
        if state.global_step == self.at:
            self.action(control)


def trainer(epochs, objects=None, kind=transformers.Trainer, **arguments):
    defaults = {
        "output_dir": "out",
        "num_train_epochs": epochs,
        "learning_rate": 0.01,
        "lr_scheduler_type": "constant",
        "per_device_train_batch_size": 4,
        "use_cpu": True,
        "disable_tqdm": True,
        "report_to": "none",
    }
    parts = {"model": model(), "train_dataset": dataset(), "eval_dataset": dataset(4)}
    args = transformers.TrainingArguments(**defaults | arguments)
    return kind(args=args, **parts | (objects or {}))


def train(trainer, corpus, steps=None, ignore=(), **options):
    """Gives the run, and how many steps it took.

    The tests must not be taken for the program. So the launch has a thread of its own, and the
    check of the source, which would read them all, is left out. test_programs.py covers that.
    """
    trainer.add_callback(steps := steps or Steps())
    options = {"corpus": corpus, "code": "v1", "budget_free": True} | options
    with mock.patch("expid.flow.check", return_value=Finding(None)), ThreadPoolExecutor() as pool:
        launch = pool.submit(expid.transformers.train, trainer, ignore=[Steps, *ignore], **options)
    return launch.result(), steps.count
