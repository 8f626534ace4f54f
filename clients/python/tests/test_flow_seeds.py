"""Launches of one process that draw from the same global generators."""

import pytest
from flow_programs import findings, whole

TRAIN = """
import lightning, numpy, transformers
def train(lr, seed=None):
    %s
    with expid.launch({"epochs": 4, "lr": lr}) as run:
        %s
        for epoch in run.epochs():
            vendor.step(lr)
"""
LOOP = "for lr in (args.lr, 0.5):\n"
SWEEP = LOOP + "    train(lr)"
ONCE = "torch.manual_seed(0)\n"
HELPER = "def fix(seed):\n    random.seed(seed)\n    torch.manual_seed(seed)\n"
OPTIONAL = "if seed is not None:\n        torch.manual_seed(seed)"


def case(text, before="pass", inside="pass"):
    return whole(TRAIN % (before, inside) + text)


SHARED = [
    *(
        case(f"{seed}(0)\n{SWEEP}")
        for seed in (
            "random.seed",
            "numpy.random.seed",
            "torch.manual_seed",
            "torch.cuda.manual_seed_all",
            "lightning.seed_everything",
            "transformers.set_seed",
        )
    ),
    case(HELPER + "fix(0)\n" + SWEEP),
    case("from torch import manual_seed as fix\nfix(0)\n" + SWEEP),
    case("import setup\n" + SWEEP + "\n## setup.py\nimport torch\n" + ONCE),
    case(ONCE + "train(args.lr)\ntrain(0.5)"),
    case(ONCE + "train(args.lr), train(0.5)"),
    case(ONCE + "[train(lr) for lr in (args.lr, 0.5)]"),
    case(ONCE + "list(map(train, (args.lr, 0.5)))"),
    case("for s in (1, 2):\n    torch.manual_seed(s)\n    train(args.lr)\n    train(0.5)"),
    case("for s in (1, 2):\n    torch.manual_seed(s)\n    " + LOOP + "        train(lr)"),
    case("def main():\n    " + ONCE + "    " + LOOP + "        train(lr)\nmain()"),
    case(LOOP + "    if lr != 0.5:\n        " + ONCE + "    train(lr)"),
    case(LOOP + "    lr == 0.5 or " + ONCE + "    train(lr)"),
    case("@functools.cache\ndef setup():\n    " + ONCE + SWEEP, "setup()"),
    case(
        "done = []\ndef setup():\n    if done:\n        return\n    done.append(1)\n    "
        + (ONCE + SWEEP),
        "setup()",
    ),
    case(
        "def rates():\n    " + ONCE + "    yield args.lr\n    yield 0.5\n"
        "for lr in rates():\n    train(lr)"
    ),
    case("train(args.lr, seed=0)\ntrain(0.5)", OPTIONAL),
    case("train(args.lr, 1)\ntrain(0.5, 0)", "if seed:\n        torch.manual_seed(seed)"),
    case(ONCE + SWEEP, "random.seed(0)"),
    case("random.seed(0)\n" + SWEEP, ONCE, "random.random()"),
    case(ONCE + SWEEP, "net = vendor.Net()", ONCE),
    case("for f in (random.seed, torch.manual_seed):\n    f(0)\n" + SWEEP),
    case("list(map(torch.manual_seed, [0]))\n" + SWEEP),
    case("torch.set_rng_state(torch.load('s.pt'))\n" + SWEEP),
    case("torch.default_generator.manual_seed(0)\n" + SWEEP),
    case("lightning.seed_everything()\n" + SWEEP),
    case(
        "class E:\n    def __init__(self):\n        "
        + ONCE
        + "    def go(self, lr):\n        train(lr)\ne = E()\n"
        + LOOP
        + "    e.go(lr)"
    ),
    case(
        "import contextlib\n@contextlib.contextmanager\ndef seeded():\n    "
        + ONCE
        + "    yield\nwith seeded():\n    "
        + LOOP
        + "        train(lr)"
    ),
    case("def go(rates):\n    train(rates[0])\n    go(rates[1:])\n" + ONCE + "go([args.lr, 0.5])"),
    case(ONCE + SWEEP, "with torch.random.fork_rng():\n        torch.manual_seed(1)"),
    case(ONCE + SWEEP, "torch.Generator().manual_seed(1)"),
    case(ONCE + SWEEP, "for _ in ():\n        torch.manual_seed(1)"),
    case(ONCE + SWEEP, "torch.manual_seed(torch.randint(9, ()).item())"),
    case("random.seed(0)\n" + SWEEP, "random.seed(random.random())"),
    case(
        "first = [0]\n"
        + LOOP
        + "    while first:\n        torch.manual_seed(first.pop())\n    train(lr)"
    ),
    case("def evaluate():\n    " + ONCE + ONCE + SWEEP, inside="vendor.fit()\n        evaluate()"),
    case(ONCE + "train(args.lr)\nnet = vendor.Net()\n" + ONCE + "train(0.5)"),
    whole(
        ONCE
        + "".join(
            f"with expid.launch({{'epochs': 4, 'lr': {lr}}}) as run:\n    vendor.step()\n"
            for lr in ("args.lr", "0.5")
        )
    ),
]


@pytest.mark.parametrize("text", SHARED, ids=range(len(SHARED)))
def test_a_launch_that_draws_where_another_stopped_counts_it(text, tmp_path):
    one, other = (findings(tmp_path, text, ("4", "--lr", lr), launches=2) for lr in "12")
    assert "after" not in one[0].options
    assert one[1].options["after"] != other[1].options["after"]


INDEPENDENT = [
    case(SWEEP),
    case(SWEEP, inside="if run.checkpoint:\n            torch.set_rng_state(torch.load('a'))"),
    case(SWEEP, "vendor.Loader(worker_init_fn=numpy.random.seed)"),
    case(SWEEP, inside="for n in range(2):\n            torch.manual_seed(n)"),
    case("random.seed()\n" + SWEEP),
    case(LOOP + "    " + ONCE + "    train(lr)"),
    case(SWEEP, ONCE),
    case(SWEEP, inside=ONCE),
    case(SWEEP, "net = vendor.Net()", ONCE),
    case(HELPER + SWEEP, "fix(0)"),
    case(HELPER + "fix(0)\n" + SWEEP, "print(lr)\n    fix(0)"),
    case(HELPER + "fix(0)\ntrain(args.lr)\nfix(0)\ntrain(0.5)"),
    case(ONCE + "a = vendor.Net()\ntrain(args.lr)\n" + ONCE + "b = vendor.Net()\ntrain(0.5)"),
    case("train(args.lr)\ntrain(0.5)", ONCE),
    case("[train(lr) for lr in (args.lr, 0.5)]", ONCE),
    case("list(map(train, (args.lr, 0.5)))", ONCE),
    case("lightning.seed_everything(0)\n" + SWEEP, ONCE),
    case(SWEEP, OPTIONAL),
    case(LOOP + "    train(lr, 0)", OPTIONAL),
    case(SWEEP, ONCE + "    if torch.cuda.is_available():\n        torch.cuda.manual_seed_all(0)"),
    case("def seed_worker(n):\n    random.seed(n)\n" + SWEEP, "vendor.Loader(seed_worker)"),
    case(SWEEP + "\n" + ONCE + "vendor.plot()"),
    case(LOOP + "    if lr:\n        " + ONCE + "        train(lr)"),
]


@pytest.mark.parametrize("text", INDEPENDENT, ids=range(len(INDEPENDENT)))
def test_a_sweep_that_seeds_each_launch_or_none_stays_independent(text, tmp_path):
    second = findings(tmp_path, text, launches=2)[1]
    assert (second.use, second.options.keys() & {"after", "repeat"}) == (None, set())


def test_a_retry_keeps_the_options_of_the_launch_that_failed(tmp_path):
    text = case(ONCE + "for lr in (0.1, 0.5, 0.5, 0.9):\n    train(lr)")
    _, failed, retry, last = findings(tmp_path, text, launches=4, failing=[2])
    assert retry.options == failed.options
    assert last.options["after"] != retry.options["after"]
