"""Two objects that train differently have two descriptions, and each always has the same."""

import argparse
import dataclasses
import enum
import functools
import json
import os
import types

import numpy
import pytest
import torch
from torch import nn
from torch.utils.data import ConcatDataset, Dataset, Subset, TensorDataset

import expid
from expid.objects import Observer


def described(value, ignore=(), epochs=None):
    observer = Observer({}, ignore, [], {"epochs": epochs}, "out")
    return json.dumps([observer.describe(value, "it"), observer.remainder()])


class Mode(enum.Enum):
    ONE = 1
    TWO = 2


@dataclasses.dataclass
class Settings:
    rate: float


class Layer(nn.Module):
    def __init__(self, setting):
        super().__init__()
        self.setting = setting


class Recurrent(nn.LSTM):
    def __init__(self, rate):
        torch.manual_seed(0)
        super().__init__(1, 1)
        self._rate = rate


class Data(Dataset):
    def __init__(self, setting=None):
        self.setting = setting

    def __len__(self):
        return 4


class Augmented(Data):
    pass


def scaled(factor):
    return lambda x: factor * x


def stock_layer(setting):
    layer = nn.Identity()
    layer.setting = setting
    return layer


def hooked(hook):
    layer = nn.Identity()
    layer.register_forward_hook(hook)
    return layer


def defaulted(n):
    def loss(x, factor=n):
        return factor * x

    return Layer(loss)


@functools.cache
def loss_one(x):
    return x


@functools.cache
def loss_two(x):
    return 2 * x


SETTINGS = {
    "a dict": lambda n: {"rate": n},
    "a tuple": lambda n: (n, n),
    "a dataclass": Settings,
    "an enum": Mode,
    "a dtype": lambda n: (torch.float16, torch.bfloat16)[n - 1],
    "a closure": scaled,
    "a tensor": lambda n: torch.full([2], n),
    "a list of layers": lambda n: [nn.Dropout(n / 10)],
}


@pytest.mark.parametrize("holder", [Layer, stock_layer, Data])
@pytest.mark.parametrize("setting", SETTINGS.values(), ids=SETTINGS)
def test_any_setting_of_a_layer_or_a_dataset_counts(holder, setting):
    def make(n):
        made = holder(setting(n))
        return described(made if holder is Data else nn.Sequential(made))

    assert make(1) == make(1) != make(2)


def fold(n, size=10_000):
    """Two folds of ten, which share all but a ninth."""
    return [at for at in range(size) if at * 10 // size != n]


def reading(rows):
    class Rows(Dataset):
        def __getitem__(self, at):
            return rows[at]

    return Rows()


OBJECTS = {
    "a ufunc": lambda n: (numpy.log, numpy.log1p)[n - 1],
    "a cached function": lambda n: (loss_one, loss_two)[n - 1],
    "a bound built-in": lambda n: {"rate": n}.get,
    "a class of settings": lambda n: type("Options", (), {"rate": n}),
    "a default": defaulted,
    "a hook": lambda n: hooked(scaled(n)),
    "a compiled function": lambda n: Layer(torch.compile(scaled(n), backend="eager")),
    "a compiled layer": lambda n: nn.Sequential(torch.compile(Layer(n), backend="eager")),
    "a distribution": lambda n: Layer(torch.distributions.Beta(n, n)),
    "a subclass of a layer": Recurrent,
    "a dataset's class": lambda n: (Data, Augmented)[n - 1](),
    "a fold of a tensor": lambda n: TensorDataset(torch.tensor(fold(n))),
    "a fold of an array": lambda n: Data(numpy.array(fold(n))),
    "a fold of columns": lambda n: Data({"text": [f"line {at}" for at in fold(n)]}),
    "a fold of a bare tensor": lambda n: Subset(torch.tensor(fold(n)), [0]),
    "a fold in a variable": lambda n: reading(fold(n)),
    "a part of a mixture": lambda n: ConcatDataset([Data(), Data(n)]),
}


@pytest.mark.parametrize("make", OBJECTS.values(), ids=OBJECTS)
def test_it_counts(make):
    assert described(make(1)) == described(make(1)) != described(make(2))


def test_an_optimizers_own_attributes_count():
    def make(every):
        model = nn.Linear(1, 1)
        optimizer = torch.optim.SGD(model.parameters())
        optimizer.every = every
        return Observer({}, [], [], {}).optimizer(optimizer, model, "it")

    assert make(1) == make(1) != make(2)


class Options:
    rate = 1
    directory = "a"


options = types.ModuleType("options")
options.rate, options.directory = 1, "a"


@pytest.mark.parametrize(
    ("owner", "function"), [(Options, lambda: Options.rate), (options, lambda: options.rate)]
)
def test_what_is_read_from_a_class_or_a_module_counts(monkeypatch, owner, function):
    before = described(function)
    monkeypatch.setattr(owner, "directory", "b")
    assert described(function) == before
    monkeypatch.setattr(owner, "rate", 2)
    assert described(function) != before


def test_private_text_counts_and_is_not_shown(monkeypatch):
    def make(text):
        monkeypatch.setattr(os, "environ", {"PRIVATE": text})
        held = [Data(f"Dear {text},"), {"api_keys": [text]}, os.environ]
        return [described(each) for each in held]

    for one, two in zip(make("hunter1"), make("hunter2"), strict=True):
        assert one != two
        assert "hunter" not in one


@dataclasses.dataclass
class Arguments:
    rate: float
    epochs: int
    output_dir: str


def as_class(**options):
    return type("Options", (), options)


def holder(base, method, options):
    class Holder(base):
        def __init__(self, args):
            super().__init__()
            self.args = args

        use = method

    return Holder(options)


@pytest.mark.parametrize("base", [Dataset, nn.Module])
@pytest.mark.parametrize(
    "kind", [argparse.Namespace, types.SimpleNamespace, Arguments, as_class, dict]
)
def test_held_options_count_but_for_the_budget_and_the_output_directory(base, kind):
    def make(method=None, budget=10, **changes):
        options = kind(**{"rate": 1, "epochs": budget, "output_dir": "a"} | changes)
        return described(holder(base, method, options), epochs=budget)

    def reads(self):
        return self.args.output_dir

    assert make() == make(budget=20, output_dir="b") != make(rate=2)
    assert make(epochs=3) != make(epochs=4), "these are not the budget"
    assert make(reads) != make(reads, output_dir="b")


def test_only_the_options_that_are_read_from_a_variable_count():
    def make(rate, epochs):
        table = {"rate": rate, "epochs": epochs}
        bag = types.SimpleNamespace(**table)
        return [described(f) for f in (lambda: table["rate"], lambda: bag.rate, lambda: {**table})]

    assert [a == b for a, b in zip(make(1, 10), make(1, 20), strict=True)] == [True, True, False]
    assert not set(make(1, 10)) & set(make(2, 10))


def test_samples_are_not_shown_and_what_holds_them_is_not_refused():
    assert "hunter2" not in described(Data(["hunter2", (n for n in range(2))]))


def test_a_layer_that_cannot_be_read_is_refused_unless_ignored():
    model = nn.Sequential(Layer(n for n in range(2)))
    with pytest.raises(expid.ConfigError, match="it.0/setting is a builtins.generator"):
        described(model)
    assert described(model, ignore=[Layer])
