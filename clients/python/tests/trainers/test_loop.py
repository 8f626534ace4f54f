"""`run.track` in real programs: a resumed run is the unbroken run, or it is not resumed."""

import functools
import json
import re
import shutil
import socket
import textwrap
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from conftest import cli

from scripts import Scripts

# The programs' `print` kills them at a given turn, so that they need no code for that.
IMPORTS = """
import builtins, os, signal, numpy, torch, torch._dynamo
def killing_print(*words, plain=print, **options):
    plain(*words, **options)
    if words[:1] == ("turn",) and str(words[1]) == os.environ["KILLED_AT"]:
        os.kill(os.getpid(), signal.SIGKILL)
builtins.print = killing_print
"""
PROGRAM = """\
import copy, json, os, random, sys
import numpy, torch
import expid
from torch.optim import lr_scheduler
from torch.utils.data import DataLoader, TensorDataset

cfg = {{"{budget}": int(sys.argv[1]), "lr": 0.05}}
torch.manual_seed(0), random.seed(0), numpy.random.seed(0)
data = TensorDataset(torch.randn(20, 4), torch.randn(20, 1))
loader = DataLoader(data, batch_size=8, shuffle=True)
model = torch.nn.Sequential(
    torch.nn.Linear(4, 8), torch.nn.BatchNorm1d(8), torch.nn.Dropout(0.2), torch.nn.Linear(8, 1)
)
optimizer = torch.optim.AdamW(model.parameters(), lr=cfg["lr"])
scheduler = lr_scheduler.StepLR(optimizer, step_size=3, gamma=0.5)
{before}

def learn(x, y, scale=1.0):
    loss = scale * torch.nn.functional.mse_loss(model(x + random.random() * numpy.random.rand()), y)
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    return loss

history = []
with expid.launch(cfg, corpus=os.environ["CORPUS"]{launch}) as run:
    run.track(model=model, optimizer=optimizer{track})
    for {turns}:
{body}
        history.append(turn)
        print("turn", turn, flush=True)
{after}
print(json.dumps({{"history": history, "metrics": run.metrics,
                  "weights": [value.tolist() for value in model.state_dict().values()]}}))
"""
EPOCH = """
for x, y in loader:
    loss = learn(x, y)
scheduler.step()
run.log(loss=loss)
"""
BY_STEPS = {
    "budget": "max_steps",
    "turns": "turn, (x, y) in run.steps(loader)",
    "body": "run.log(loss=learn(x, y))\nscheduler.step()",
}


def write(**parts):
    parts = {
        "budget": "epochs",
        "before": "",
        "launch": "",
        "track": ", scheduler=scheduler, loader=loader",
        "turns": "turn in run.epochs()",
        "body": EPOCH,
        "after": "",
    } | parts
    parts["before"] = textwrap.dedent(parts["before"])
    parts["body"] = textwrap.indent(textwrap.dedent(parts["body"]).strip(), " " * 8)
    Path("project").mkdir(exist_ok=True)
    Path("project/train.py").write_text(PROGRAM.format(**parts))


@pytest.fixture(scope="module")
def scripts():
    scripts = Scripts(IMPORTS)
    yield scripts
    scripts.close()


def run_program(scripts, directory, corpus, budget, killed_at="", **variables):
    variables |= {"CORPUS": corpus, "EXPID_HOLDER": "the job", "KILLED_AT": str(killed_at)}
    said = scripts.run(directory, "train.py", budget, **variables)
    trained = [int(turn) for turn in re.findall(r"(?m)^turn (\d+)$", said)]
    return json.loads(said.splitlines()[-1]) | {"said": said, "trained": trained}


@pytest.fixture
def train(scripts):
    return functools.partial(run_program, scripts, Path.cwd() / "project")


def assert_extends(train, corpus, resumed_at, first=4, then=8):
    earlier = train(corpus, first)
    extended, unbroken = train(corpus, then), train(corpus + "0", then)
    assert unbroken["trained"] == list(range(then))
    assert (extended["weights"], extended["history"]) == (unbroken["weights"], unbroken["history"])
    assert extended["trained"] == list(range(resumed_at, then)), earlier["said"] + extended["said"]
    return earlier, extended


RESUMED = {
    "plain": {},
    "a loader with its own generator": {
        "before": "loader = DataLoader(data, 8, True, generator=torch.Generator().manual_seed(1))"
    },
    "workers": {"before": "loader = DataLoader(data, 8, True, num_workers=1)"},
    "generators that are not tracked": {
        "before": "a, b, c = random.Random(1), numpy.random.default_rng(1), [torch.Generator()]",
        "body": EPOCH + "learn(x, y, a.random() + b.random() + torch.rand(1, generator=c[0]))",
    },
    "a layer that thaws, and a rate of dropout that moves": {
        "before": "model[0].requires_grad_(False)",
        "body": "if turn == 2:\n    model[0].requires_grad_(True)\n    model[2].p = 0.5" + EPOCH,
    },
    "gradients that accumulate across epochs": {
        "before": "count = {'batches': 0}",
        "track": ", count=count",
        "body": """
            for x, y in loader:
                torch.nn.functional.mse_loss(model(x), y).backward()
                count["batches"] += 1
                if count["batches"] % 5 == 0:
                    optimizer.step()
                    optimizer.zero_grad()
        """,
    },
    "a tracked list that is shuffled": {
        "before": "order = list(range(20)) * 20",
        "track": ", order=order",
        "body": "random.shuffle(order)\nlearn(*data[order[:8]])",
    },
    "variables that are only reported, or assigned first": {
        "before": "x, y = data.tensors\nlosses, best, loss = [], 9e9, None",
        "body": EPOCH + "losses.append(loss.item())\nif loss < best:\n    best = loss.item()",
    },
    "a weight that keeps its other layout": {
        "before": "model[0].weight.data = model[0].weight.data.t().contiguous().t()"
    },
    "an optimizer whose state has another type than its weights": {
        "before": """
            model.double()
            optimizer = torch.optim.NAdam(model.parameters())
            scheduler = lr_scheduler.StepLR(optimizer, 3)
        """,
        "body": EPOCH.replace("learn(x, y)", "learn(x.double(), y.double())"),
    },
    "a plateau": {
        "before": "scheduler = lr_scheduler.ReduceLROnPlateau(optimizer, patience=0)",
        "body": EPOCH.replace("scheduler.step()", "scheduler.step(loss.item())"),
    },
    "steps, in the middle of a pass": BY_STEPS,
    "steps, with workers and a generator": BY_STEPS
    | {"before": "loader = DataLoader(data, 8, True, num_workers=1, generator=torch.Generator())"},
}

NOT_RESUMED = {
    "a scheduler that is not tracked": ({"track": ""}, "uses scheduler"),
    "a counter": (
        {"before": "seen = 0", "body": "seen += 1" + EPOCH.replace("x, y)", "x, y, 1 / seen)")},
        "uses seen, which changes and is not tracked",
    ),
    "a counter behind a function": (
        {
            "before": """
                calls = 0
                def scale():
                    global calls
                    calls += 1
                    return 1 / calls
            """,
            "body": EPOCH.replace("x, y)", "x, y, scale())"),
        },
        "uses calls",
    ),
    "a list that is shuffled": (
        {
            "before": "order = list(range(20))",
            "body": "random.shuffle(order)\nlearn(*data[order[:8]])",
        },
        "uses order",
    ),
    "a teacher that follows through .data": (
        {
            "before": "teacher = copy.deepcopy(model).eval()",
            "body": """
                for x, y in loader:
                    learn(x, y + teacher(x).detach())
                teacher[0].weight.data.lerp_(model[0].weight.data, 0.5)
            """,
        },
        "uses teacher.0",
    ),
    "an iterator": (
        {
            "before": "import itertools\nstream = itertools.cycle(loader)",
            "body": "learn(*next(stream))",
        },
        "uses stream",
    ),
    "an iterator in the loop's own line": (
        {
            "before": "import itertools",
            "turns": "turn, (x, y) in zip(run.epochs(), itertools.cycle(loader))",
            "body": "learn(x, y)",
        },
        "its loop is not a plain",
    ),
    "a weight that takes another layout": (
        {"body": "model[0].weight.data = model[0].weight.data.t().contiguous().t()" + EPOCH},
        "weight.layout in a way that cannot be saved",
    ),
    "a hook that is added on the way": (
        {
            "body": "if turn == 1:\n    model[0].register_forward_hook(lambda m, i, o: o * 2)"
            + EPOCH
        },
        "the loop changes model.0._forward_hooks",
    ),
}


@pytest.mark.parametrize("name", RESUMED)
def test_a_longer_run_goes_on_from_a_shorter_one(train, corpus, name):
    write(**RESUMED[name])
    assert_extends(train, corpus, resumed_at=4)


@pytest.mark.parametrize("name", NOT_RESUMED)
def test_what_cannot_be_restored_is_named_and_not_resumed(train, corpus, name):
    parts, reason = NOT_RESUMED[name]
    write(**parts)
    train(corpus, 4)
    extended, unbroken = train(corpus, 8), train(corpus + "0", 8)
    assert extended["weights"] == unbroken["weights"]
    assert len(extended["trained"]) > 4
    assert "cannot be resumed" in unbroken["said"] and reason in unbroken["said"]
    assert train(corpus, 8)["trained"] == []


@pytest.mark.parametrize("parts", [{}, BY_STEPS], ids=["epochs", "steps"])
def test_a_killed_run_goes_on_and_is_then_done(train, corpus, parts):
    write(**parts, before="scheduler = lr_scheduler.CosineAnnealingLR(optimizer, int(sys.argv[1]))")
    for turn in (2, 6):
        with pytest.raises(AssertionError, match=f"turn {turn}\n"):
            train(corpus, 8, killed_at=turn)
    finished, done, unbroken = train(corpus, 8), train(corpus, 8), train(corpus + "0", 8)
    assert (finished["trained"], done["trained"]) == ([6, 7], [])
    assert finished["weights"] == done["weights"] == unbroken["weights"]
    assert finished["metrics"] == done["metrics"] == unbroken["metrics"] != {}


def test_a_schedule_over_the_budget_is_not_extended(train, corpus):
    write(before="scheduler = lr_scheduler.CosineAnnealingLR(optimizer, T_max=cfg['epochs'])")
    _, extended = assert_extends(train, corpus, resumed_at=0)
    assert "train.py:16 uses the budget" in extended["said"]


def test_the_trunk_of_a_declared_decay_is_shared(train, corpus):
    write(
        before="""
            trunk = lr_scheduler.ConstantLR(optimizer, 1.0)
            decay = lr_scheduler.LinearLR(optimizer, 0.5, 0.1, 2)
            scheduler = lr_scheduler.SequentialLR(optimizer, [trunk, decay], [cfg["epochs"] - 2])
        """,
        launch=", decay={'epochs': 2}",
    )
    assert_extends(train, corpus, resumed_at=4, first=6, then=9)


def test_only_checkpoints_that_can_be_of_use_are_kept(train, corpus):
    write(body=EPOCH.replace("loss=loss", "loss=abs(turn - 3.1)"))
    train(corpus, 12)
    kept = {path.name for path in Path("project/runs").glob("*/*/*")}
    assert {"epoch-4", "epoch-12"} <= kept and len(kept) <= 3


def test_a_checkpoint_that_cannot_be_seen_does_not_supersede_the_newest(train, corpus):
    write(body=EPOCH.replace("loss=loss", "loss=turn"))
    train(corpus, 8)
    shutil.rmtree("project/runs")
    with pytest.raises(AssertionError):
        train(corpus, 9, killed_at=4)
    assert train(corpus, 9)["trained"] == [4, 5, 6, 7, 8]


def test_a_stop_is_a_result_and_a_break_is_not(train, corpus):
    write(body="if turn == 2:\n    run.stop()" + EPOCH)
    stopped = train(corpus, 8)
    assert stopped["trained"] == [0, 1, 2]
    for budget in (8, 20):
        again = train(corpus, budget)
        assert (again["trained"], again["weights"]) == ([], stopped["weights"])

    write(body=EPOCH + "if turn == 2:\n    run.stop()\n    break")
    assert train(corpus, 8)["weights"] == stopped["weights"]
    again = train(corpus, 8)
    assert (again["trained"], again["weights"]) == ([], stopped["weights"])

    write(body=EPOCH + "if turn == 2:\n    break")
    assert "call run.stop()" in train(corpus, 8)["said"]
    assert "call run.stop()" in train(corpus, 8)["said"]


def test_best_weights_that_are_loaded_afterwards_are_those_of_the_unbroken_run(train, corpus):
    write(
        before="best = copy.deepcopy(model.state_dict())",
        body=EPOCH + "if turn == 1:\n    best = copy.deepcopy(model.state_dict())",
        after="model.load_state_dict(best)",
    )
    first = train(corpus, 4)
    assert first["weights"] == train(corpus, 4)["weights"] == train(corpus, 8)["weights"]


@pytest.mark.parametrize(
    "parts, message",
    [
        ({"track": ", count=0"}, "count is a int, which cannot be restored in place"),
        ({"turns": "turn in run.steps()"}, "needs a whole number of steps"),
        ({"budget": "n_passes"}, "give that to launch as budget_field"),
        ({"body": "run.log(loss=torch.ones(2))"}, "loss must be one number"),
        (
            {
                "before": """
                    class Odd:
                        state_dict = lambda self: {"call": os.getcwd}
                        load_state_dict = print
                """,
                "track": ", scheduler=scheduler, odd=Odd()",
            },
            "it holds a posix.getcwd, which is not plain data",
        ),
    ],
)
def test_a_mistake_is_named(train, corpus, parts, message):
    write(**parts)
    with pytest.raises(AssertionError, match=message):
        train(corpus, 2)


def test_two_processes_resume_exactly(scripts, corpus, request):
    write(
        before="""
            torch.distributed.init_process_group("gloo")
            torch.manual_seed(torch.distributed.get_rank())
            model = torch.nn.parallel.DistributedDataParallel(model)
            loader = DataLoader(data, 4, sampler=torch.utils.data.DistributedSampler(data))
        """,
        launch=", output_dir='../../runs'",
        body="loader.sampler.set_epoch(turn)" + EPOCH,
    )

    def train_both(corpus, budget):
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = str(free.getsockname()[1])
        group = {"WORLD_SIZE": "2", "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": port}

        def train(rank):
            project = Path.cwd() / f"rank-{rank}" / "project"
            return run_program(servers[rank], project, corpus, budget, RANK=str(rank), **group)

        with ThreadPoolExecutor() as pool:
            return list(pool.map(train, (0, 1)))

    for rank in (0, 1):
        shutil.copytree("project", f"rank-{rank}/project")
    servers = [scripts, Scripts(IMPORTS)]
    request.addfinalizer(servers[1].close)
    train_both(corpus, 2)
    for extended, unbroken in zip(train_both(corpus, 4), train_both(corpus + "0", 4), strict=True):
        assert extended["trained"] == [2, 3]
        assert extended["weights"] == unbroken["weights"]


def test_offline_and_during_an_outage(train, corpus, gate):
    write()
    with pytest.raises(AssertionError):
        train(corpus, 8, killed_at=5, EXPID_OFFLINE="1")
    offline = train(corpus, 8, EXPID_OFFLINE="1")
    assert offline["trained"] == [5, 6, 7], offline["said"]
    assert len(list(Path("project").rglob("epoch-*"))) <= 6
    cli("sync")
    assert train(corpus, 8)["trained"] == []

    gate.fails_at_first_record = True
    extended = train(corpus, 10, EXPID_URL=gate.url)
    cli("sync")
    done = train(corpus, 10)
    assert (extended["trained"], done["trained"]) == ([8, 9], []), extended["said"]
    assert done["weights"] == train(corpus + "0", 10)["weights"]
