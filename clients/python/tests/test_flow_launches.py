"""Launches of one process that differ in hidden state, and what is remembered between processes."""

import pytest
from flow_programs import findings, program, whole

from expid import flow

TRAIN = """
class Net:
    def __init__(self):
        self.w = 0
    def step(self, lr):
        self.w += lr
        vendor.show(self.w)

def train(lr=0.1, epochs=4, net=None):
    net = net or Net()
    with expid.launch({"epochs": epochs, "lr": lr}) as run:
        for epoch in run.epochs():
            net.step(lr)
    return net
"""


def _launches(directory, text, first="1", launches=2):
    text = whole(text).replace("TRAIN\n", TRAIN)
    return findings(directory, text, ("4", "--lr", first), launches=launches)


# Each launches twice with another seed.
SEEDED = [
    "def seeds():\n    for s in (1, 2):\n        vendor.seed(s)\n        yield\n"
    "for _ in seeds():\n    train()",
    "def budgets():\n    for s in (4, 8):\n        vendor.seed(s)\n        yield s\n"
    "for n in budgets():\n    train(epochs=n)",
    "for s in (1, 2):\n    torch.manual_seed(s)\n    train()",
    "seeds = iter([1, 2])\nfor n in (4, 8):\n"
    "    torch.manual_seed(next(seeds))\n    train(epochs=n)",
    "torch.manual_seed(0)\nfor _ in range(2):\n    train()",
    "[train() for _ in range(2)]",
    "for n in (4, 8):\n    for _ in range(2):\n        train(epochs=n)",
    "n = 0\ndef reseed():\n    global n\n    n += 1\n    vendor.seed(n)\n"
    "for e in (4, 8):\n    reseed()\n    train(epochs=e)",
    "rng = random.Random(0)\ndef one(e):\n    vendor.seed(rng.random())\n    train(epochs=e)\n"
    "one(4)\none(8)",
    "class Seeds:\n    n = 0\n    def bump(self):\n        Seeds.n += 1\n"
    "        vendor.seed(Seeds.n)\n"
    "for e in (4, 8):\n    Seeds().bump()\n    train(epochs=e)",
]


@pytest.mark.parametrize("sweep", SEEDED)
def test_a_hidden_seed_tells_launches_apart(sweep, tmp_path):
    first, second = _launches(tmp_path, "TRAIN\n" + sweep)
    assert first.options != second.options


BLOCK = """
    with expid.launch({"epochs": 4, "lr": lr}) as run:
        for epoch in run.epochs():
            %s
        %s
"""
# In each, the second launch goes on from the first, whose rate is the option.
CARRIED = [
    "net = Net()\nfor lr in (args.lr, 0.5):\n    train(lr, net=net)\n    net.step(lr)",
    "net = None\nfor lr in (args.lr, 0.5):\n    net = train(lr, net=net)",
    "net = Net()\nfor lr in (args.lr, 0.5):" + BLOCK % ("net.step(lr)", "net.step(lr)"),
    "w = 0\nfor lr in (args.lr, 0.5):" + BLOCK % ("vendor.show(w)", "w += lr"),
    "s = {'w': 0}\nfor lr in (args.lr, 0.5):" + BLOCK % ("vendor.show(s['w'])", "s['w'] += lr"),
    "teacher = None\ndef distil():\n    vendor.show(teacher)\nfor lr in (args.lr, 0.5):"
    + BLOCK % ("distil()", "teacher = Net()"),
    "@functools.cache\ndef net():\n    return Net()\nfor lr in (args.lr, 0.5):"
    + BLOCK % ("net().step(lr)", "net().step(lr)"),
    "seen = []\nfor lr in (args.lr, 0.5):" + BLOCK % ("vendor.replay(seen)", "seen.append(lr)"),
    "for lr in (args.lr, 0.5):" + BLOCK % ("model.step()", "model.step()"),
]


@pytest.mark.parametrize("sweep", CARRIED)
def test_a_launch_that_goes_on_from_another_counts_it(sweep, tmp_path):
    one, other = (_launches(tmp_path, "TRAIN\n" + sweep, first)[1] for first in "12")
    assert one.options["after"] != other.options["after"]


# In each, the last of three launches uses what the first has trained.
LASTING = [
    "teacher = train(args.lr)\ntrain(0.5)\nvendor.distil(teacher)\ntrain(0.25)",
    "base = Net()\nfor lr in (args.lr, 0.5, 0.25):"
    + BLOCK % ("vendor.show(base.w)", "base.w = base.w or lr"),
    "def fit(lr, teacher=None):"
    + BLOCK % ("vendor.show(teacher.w)", "return Net()")
    + "fit(0.25, fit(0.5, fit(args.lr)))",
]


@pytest.mark.parametrize("sweep", LASTING)
def test_a_launch_counts_one_from_before_the_last(sweep, tmp_path):
    one, other = (_launches(tmp_path, "TRAIN\n" + sweep, first, 3)[2] for first in "12")
    assert one.options["after"] != other.options["after"]


INDEPENDENT = [
    "first = train(args.lr)\nsecond = train(0.5)\nvendor.plot(first, second)",
    "for lr in (args.lr, 0.5):\n    net = train(lr)\n    vendor.evaluate(net)",
    "for lr in (args.lr, 0.5):\n    train(lr)",
    "scores = {}\nfor lr in (args.lr, 0.5):\n    scores[lr] = train(lr)\nvendor.plot(scores)",
    "for lr in (args.lr, 0.5):\n    net = Net()" + BLOCK % ("net.step(lr)", "net.step(lr)"),
    "for lr, n in itertools.product((args.lr, 0.5), [4]):\n    train(lr, n)",
]


@pytest.mark.parametrize("sweep", INDEPENDENT)
def test_launches_that_share_nothing_stay_independent(sweep, tmp_path):
    second = _launches(tmp_path, "TRAIN\n" + sweep)[1]
    assert (second.use, second.options.keys() & {"after", "repeat"}) == (None, set())


def test_a_program_is_read_once_whatever_its_options(tmp_path, monkeypatch):
    text = program(inside="model.step(args.lr)", config='{"epochs": args.epochs}')
    findings(tmp_path, text)
    monkeypatch.setattr(flow, "analyse", None)
    (finding,) = findings(tmp_path, text, ("8", "--lr", "0.5"))
    assert (finding.use, finding.options) == (None, {"lr": 0.5})


def test_an_edit_is_read_again(tmp_path):
    text = program("import helper", "helper.f(args)", files="\n## helper.py\nf = lambda a: ")
    assert findings(tmp_path, text + "print(a)")[0].use is None
    assert findings(tmp_path, text + "input(a)")[0].use == "helper.py:1"


def test_another_answer_of_the_process_is_read_again(tmp_path):
    loop = "for epoch in run.epochs():"
    text = program("vendor.seed(*sys.argv[1:])", config="{'epochs': 4}", loop=loop)
    findings(tmp_path, text, ("a",))
    assert findings(tmp_path, text, ("a", "b"))[0].options["argv[2]"] != "a"


def test_a_damaged_summary_is_read_again(tmp_path):
    findings(tmp_path, program())
    (kept,) = (tmp_path / "cache" / "programs").iterdir()
    kept.write_bytes(kept.read_bytes()[:-9])
    assert findings(tmp_path, program())[0].use is None
