"""The options that a program needs and its config lacks."""

import json

import pytest
from flow_programs import PRELUDE, findings, program, whole

MORE = """
parser.add_argument("--out", default="runs")
parser.add_argument("--every", type=int, default=2)
parser.add_argument("--width", type=int, default=3)
args = parser.parse_args()
"""
BUDGET = '{"epochs": args.epochs}'
MAKE = """
def parse():
    parser = argparse.ArgumentParser()
    parser.add_argument("epochs", type=int)
    parser.add_argument("--seed", type=int, default=7)
    return parser.parse_args()
"""
CONF = '\n## conf.json\n{"train": {"epochs": 4, "lr": 0.1}, "seed": 7, "out": "runs"}'

# The program, and the options that count.
CASES = {
    "used": (program(MORE, "model.step(args.lr)", config=BUDGET), {"lr": 0.1}),
    "before the launch": (program(MORE + "vendor.Net(args.width)", config=BUDGET), {"width": 3}),
    "as a condition": (
        program(MORE, "if args.width:\n    model.step()", config=BUDGET),
        {"width": 3},
    ),
    "in the config": (program(MORE, "model.step(args.lr, args.width)"), {}),
    "under another name": (
        program(MORE, "model.step(args.lr)", config='{"epochs": args.epochs, "rate": args.lr}'),
        {},
    ),
    "rounded in the config": (
        program(MORE, "model.step(args.lr)", config='{"epochs": args.epochs, "lr": int(args.lr)}'),
        {"lr": 0.1},
    ),
    "only printed, or for saving": (
        program(
            MORE + "print(args)\nos.makedirs(args.out)\njson.dump(vars(args), open('o.json', 'w'))",
            "if epoch % args.every == 0:\n    print(args.lr)",
            config=BUDGET + ", output_dir=args.out",
        ),
        {},
    ),
    "only after the block": (program(MORE, config=BUDGET) + "model.test(args.width)", {}),
    "computed with, and saved": (
        program("w = 0", "w += args.lr\njson.dump(w, open('w.json', 'w'))", config=BUDGET),
        {"lr": 0.1},
    ),
    "a file's path": (
        program(MORE, "model.feed(open(args.out).read())", config=BUDGET),
        {"out": "runs"},
    ),
    "all of them": (
        program(MORE, "vendor.plan(args)", config=BUDGET),
        {"lr": 0.1, "out": "runs", "every": 2, "width": 3},
    ),
    "all of them, but for where a package writes": (
        program(
            "parser.add_argument('--log-dir')\nvendor.plan(parser.parse_args())\n"
            "args = parser.parse_args()",
            config=BUDGET,
        ),
        {"lr": 0.1},
    ),
    "put in the config too late": (
        program(
            "cfg = {'epochs': args.epochs, 'lr': 1}",
            "model.step(cfg['lr'])",
            config="cfg or args",
            loop="cfg['lr'] = args.lr\nfor epoch in run.epochs():",
        ),
        {"lr": 0.1},
    ),
    "kept in an object": (
        program(
            MAKE + "cfg = argparse.Namespace(**vars(parse()))",
            "model.step(cfg.seed)",
            config="{'epochs': cfg.epochs}",
            loop="for epoch in run.epochs():",
        ),
        {"seed": 7},
    ),
    "a part of a file": (
        program(
            "cfg = json.load(open('conf.json'))",
            "model.step(cfg['seed'], cfg['train']['lr'])",
            config="cfg['train']",
            loop="for epoch in run.epochs():",
            files=CONF,
        ),
        {"seed": 7},
    ),
    "a command's parameter": (
        PRELUDE
        + """
def main(epochs=4, lr=0.1, out="runs"):
    with expid.launch({"epochs": epochs}, output_dir=out) as run:
        for epoch in run.epochs():
            vendor.step(lr)

import threading
threading.Thread(target=main).run()
""",
        {"lr": 0.1},
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_what_counts(name, tmp_path):
    text, options = CASES[name]
    (finding,) = findings(tmp_path, text, () if CONF in text else ("4",))
    assert finding.options == options


def _with_seed(before, config="{'epochs': 4}"):
    return program(MAKE + before, config=config, loop="for epoch in run.epochs():")


# Each trains differently under the two command lines.
SEEDS = {
    "no longer in a variable": _with_seed("vendor.seed(parse().seed)"),
    "taken out of its dict": _with_seed("cfg = vars(parse())\nvendor.seed(cfg.pop('seed'))"),
    "deleted": _with_seed("a = parse()\nvendor.seed(a.seed)\ndel a.seed"),
    "overwritten": _with_seed("a = parse()\nvendor.seed(a.seed)\na.seed = None"),
    "in a variable that is used again": _with_seed("x = parse().seed\nvendor.seed(x)\nx = 0"),
    "by position": _with_seed("vendor.seed(sys.argv[3])"),
    "from the end": _with_seed("vendor.seed(sys.argv[-1])"),
    "by a search": _with_seed("vendor.seed('1' in sys.argv)"),
    "shifted": _with_seed("sys.argv.pop(1)\nvendor.seed(sys.argv[2])"),
    "by a computed name": _with_seed("a = parse()\nvendor.seed(getattr(a, 'se' + 'ed'))"),
    "by evaluation": _with_seed("a = parse()\nvendor.seed(eval('a.seed'))"),
    "by a package's parser": _with_seed(
        "import getopt\nvendor.seed(getopt.getopt(sys.argv[2:], '', ['seed=']))"
    ),
    "by a parser of its own class": _with_seed(
        """
class Parser(argparse.ArgumentParser):
    pass
p = Parser()
p.add_argument("--seed")
vendor.seed(p.parse_known_args()[0].seed)
"""
    ),
    "by a second parser": _with_seed(
        """
a = parse()
p = argparse.ArgumentParser()
p.add_argument("--seed", dest="other")
vendor.seed(p.parse_known_args()[0].other)
"""
    ),
    "by the rest": _with_seed("vendor.seed(argparse.ArgumentParser().parse_known_args()[1])"),
    "in an earlier launch": _with_seed(
        "a = parse()\nfirst = expid.launch({'epochs': a.seed})\nfor _ in first.epochs():\n    pass"
    ),
    "by a variable that it sets": _with_seed("a = parse()\nos.environ['SEED'] = str(a.seed)"),
    "by a file that it writes": _with_seed(
        "a = parse()\nPath('s.txt').write_text(str(a.seed))\nvendor.seed_from('s.txt')"
    ),
    "in a network's attribute": _with_seed(
        """
class Net(torch.nn.Module):
    def __init__(self, seed):
        self.p = seed
a = parse()
vendor.fit(Net(a.seed))
"""
    ),
}


@pytest.mark.parametrize("name", SEEDS)
def test_another_command_line_gives_other_options(name, tmp_path):
    first, second = (findings(tmp_path, SEEDS[name], ("4", "--seed", n))[0] for n in "12")
    assert first.options != second.options


TRAIN = """
def train(lr=0.1, epochs=4):
    with expid.launch({"epochs": epochs}) as run:
        for epoch in run.epochs():
            vendor.step(lr, G["lr"])
G = {"lr": 0}
"""
# Each launches twice with one config, and trains differently.
SWEEPS = [
    "for x in (1, 2):\n    train(x)",
    "[train(x) for x in (1, 2)]",
    "list(map(train, (1, 2)))",
    "train(1)\ntrain(2)",
    "train(1); train(2)",
    "for x in ({'lr': 1}, {'lr': 2}):\n    train(**x)",
    "for x in (math.sin, math.cos):\n    train(x)",
    "train(lambda: 1)\ntrain(lambda: 2)",
    "train(object())\ntrain(object())",
    "for x in (1, 2):\n    vendor.seed(x)\n    train()",
    "vendor.seed(1)\ntrain()\nvendor.seed(2)\ntrain()",
    "for x in (1, 2):\n    G['lr'] = x\n    train()",
    "while True:\n    train()\n    G['lr'] += 1",
    "x = 1\nwhile True:\n    vendor.seed(x)\n    train()\n    x += 1",
    "xs = [1, 2]\nwhile xs:\n    vendor.seed(xs.pop())\n    train()",
    "for _ in range(2):\n    x = random.random()\n    vendor.seed(x)\n    train()",
    "def one(s):\n    vendor.seed(s)\n    train()\none(1)\none(2)",
    "class A:\n    def __init__(self, s):\n        self.s = s\n    def go(self):\n"
    "        vendor.seed(self.s)\n        train()\nA(1).go()\nA(2).go()",
    "train()\nwith expid.launch({'epochs': 4}) as run:\n    model.other()",
]


@pytest.mark.parametrize("sweep", SWEEPS)
def test_the_launches_of_a_sweep_are_told_apart(sweep, tmp_path):
    first, second = findings(tmp_path, whole(TRAIN + sweep), launches=2)
    assert first.options != second.options


@pytest.mark.parametrize(
    "sweep", ["for n in (4, 8):\n    train(epochs=n)", "train(epochs=4)\nprint()\ntrain(epochs=8)"]
)
def test_a_sweep_of_budgets_is_one_model(sweep, tmp_path):
    first, second = findings(tmp_path, whole(TRAIN + sweep), launches=2)
    assert (first.options, first.use, second.use) == (second.options, None, None)


def test_a_secret_is_not_in_clear(tmp_path):
    text = program(
        """
        parser = argparse.ArgumentParser()
        parser.add_argument("--api-key")
        vendor.log_in((given := parser.parse_known_args()[0]).api_key)
        """,
        config="{'epochs': 4}",
        loop="for epoch in run.epochs():",
    )
    (finding,) = findings(tmp_path, text, ("4", "--api-key", "hunter2"))
    assert list(finding.options) == ["api_key"]
    assert "hunter2" not in json.dumps(finding.options)


@pytest.mark.parametrize(
    ("config", "inside", "origins"),
    [
        ('{"epochs": n}', "print(n)", {"N"}),
        ('{"epochs": n}', "model.step(rate)", {"N"}),
        ('{"epochs": n, "lr": rate}', "model.step(rate)", {"N", "RATE"}),
        ('{"epochs": n, "lr": int(rate)}', "model.step(rate)", {"N"}),
        ('{"epochs": n // 2}', "model.step(n)", set()),
    ],
)
def test_the_variables_that_only_made_the_config(config, inside, origins, tmp_path):
    before = 'n, rate = int(os.environ["N"]), float(os.getenv("RATE"))'
    text = program(before, inside, config=config, loop="for epoch in run.epochs():")
    (finding,) = findings(tmp_path, text, environment={"N": "4", "RATE": "0.5"})
    assert finding.origins == origins
