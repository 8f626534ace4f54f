"""Runs small programs up to their launch, and gives what the check finds there.

A program is one text, in which `## NAME` begins another file. Installed packages are mocks.
"""

import os
import runpy
import sys
import textwrap
from unittest import mock

import expid
from expid import flow

MOCKED = [
    "vendor",
    "torch",
    "torch.nn",
    "torch.optim",
    "torch.utils",
    "torch.utils.data",
    "torch.utils.tensorboard",
    "numpy",
    "tqdm",
    "tqdm.auto",
    "wandb",
    "mlflow",
    "transformers",
    "lightning",
]


class Launched(BaseException):
    """Ends the program, since all is known at the launch."""


def files_of(text):
    first, *others = textwrap.dedent(text).lstrip("\n").split("\n## ")
    return {"train.py": first, **dict(other.split("\n", 1) for other in others)}


def _packages():
    packages = {name: mock.MagicMock(name=name, __file__=None) for name in MOCKED}
    for name, package in packages.items():
        parent, _, last = name.rpartition(".")
        if parent:
            setattr(packages[parent], last, package)

    class Base:
        def __init__(self, *arguments, **named):
            pass

        def __getattr__(self, name):
            return mock.MagicMock()

    bases = "torch.nn:Module torch.utils.data:Dataset vendor:Base transformers:TrainerCallback"
    for base in [
        *bases.split(),
        *["torch:Tensor", "torch:Generator", "numpy:ndarray", "numpy:generic"],
        "transformers:Trainer",
        "lightning:LightningModule",
        "lightning:Callback",
    ]:
        package, name = base.split(":")
        setattr(packages[package], name, type(name, (Base,), {}))
    return packages


def findings(
    directory, text, arguments=("4",), environment=None, trainer=None, launches=1, failing=()
):
    files, found = files_of(text), []
    for name, content in files.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_text(content + "\n")

    def enter(config):
        config = expid.plain(config)
        paths = [("epochs",), ("steps",), ("train", "epochs")]
        field = next(
            (p for p in paths if p[-1] in (config.get(p[0], {}) if p[1:] else config)), None
        )
        found.append(flow.check(files, directory, field, trainer, config=config))
        found[-1].note_end(len(found) not in failing)
        if len(found) == launches:
            raise Launched
        return mock.MagicMock(done=True, checkpoint=None)

    def launch(config, **options):
        run = mock.MagicMock()
        run.__enter__ = lambda run: enter(config)
        run.__exit__ = lambda *rest: False
        return run

    packages = _packages()
    packages["lightning"].Trainer.return_value.fit = lambda *parts: enter({"epochs": 4})
    packages["expid.lightning"] = mock.MagicMock()
    packages["expid.transformers"] = mock.MagicMock(train=lambda *parts: enter({"epochs": 4}))
    before = os.getcwd()
    with (
        mock.patch.dict(sys.modules, packages),
        mock.patch.dict(os.environ, environment or {}, EXPID_CACHE_DIR=str(directory / "cache")),
        mock.patch.object(expid, "launch", launch),
        mock.patch.object(sys, "argv", ["train.py", *arguments]),
        mock.patch.object(sys, "path", [str(directory), *sys.path]),
        mock.patch.object(sys, "dont_write_bytecode", True),
    ):
        os.chdir(directory)
        try:
            runpy.run_path(str(directory / "train.py"), run_name="__main__")
        except Launched:
            return found
        finally:
            os.chdir(before)
    raise AssertionError("the program did not launch")


PRELUDE = """\
import argparse, copy, dataclasses, functools, itertools, json, logging, math, os, random, sys
from pathlib import Path
import expid, torch, vendor
"""
PARSED = """\
parser = argparse.ArgumentParser()
parser.add_argument("epochs", type=int)
parser.add_argument("--lr", type=float, default=0.1)
args = parser.parse_args()
"""


def program(before="", inside="pass", after="", *, config="args", loop=None, files=""):
    """The usual program, around what a case is about. `loop` is its loop's first line."""

    def block(text, depth):
        return textwrap.indent(textwrap.dedent(text).strip("\n"), "    " * depth) + "\n"

    return (
        PRELUDE
        + (PARSED if "args" in config else "")
        + "model = vendor.Net()\n"
        + block(before, 0)
        + f"with expid.launch({config}) as run:\n"
        + block(loop or "for epoch in range(args.epochs):", 1)
        + block("model.train()", 2)
        + block(inside, 2)
        + block('torch.save(model.state_dict(), run.directory / f"{epoch}.pt")', 2)
        + block('run.record(run.directory / f"{epoch}.pt", epoch=epoch + 1)', 2)
        + block(after, 1)
        + textwrap.dedent(files)
    )


def whole(text):
    """A program that has its own loop."""
    return PRELUDE + PARSED + "model = vendor.Net()\n" + textwrap.dedent(text).lstrip("\n")


def marked_place(text):
    """The place of the line that ends in `# use`."""
    for name, content in files_of(text).items():
        for number, line in enumerate(content.split("\n"), 1):
            if line.endswith("# use"):
                return f"{name}:{number}"
    return None
