"""Programs whose training depends on the budget. A line that ends in `# use` is the place."""

import pytest
from flow_programs import findings, marked_place, program, whole

CONF = '\n## conf.json\n{"epochs": 4, "lr": 0.1}'
FROM_FILE = {"config": "cfg", "loop": 'for epoch in range(cfg["epochs"]):', "files": CONF}
LOAD = 'cfg = json.load(open("conf.json"))\n'

PROGRAMS = {
    "the length of a bar": program(
        "import tqdm",
        "model.step(epoch / len(bar))",
        loop="bar = tqdm.tqdm(range(args.epochs))\nfor epoch in bar:",
    ),
    "the total of a bar": program(
        "import tqdm\nbar = tqdm.tqdm(total=args.epochs)", "model.step(bar.n / bar.total)"
    ),
    "the end of a range": program(
        "", "model.step(r[-1], 1)", loop="r = range(args.epochs)\nfor epoch in r:"
    ),
    "backwards": program(
        "", "model.step(epoch)", loop="for epoch in reversed(range(args.epochs)):"
    ),
    "counting down": program(
        "", "model.step(epoch)", loop="for epoch in range(args.epochs, 0, -1):"
    ),
    "by a linear space": program(loop="for epoch in torch.linspace(0, 1, args.epochs):"),
    "twice as long": program(loop="for epoch in range(2 * args.epochs):"),
    "in rounds": whole("""
        with expid.launch(args) as run:
            for round in range(3):
                for epoch in range(args.epochs):  # use
                    model.step()
                    run.record("x", epoch=epoch + 1)
    """),
    "called twice": whole("""
        def phase(run):
            for epoch in run.epochs():  # use
                model.step()
        with expid.launch(args) as run:
            phase(run)
            phase(run)
    """),
    "called in a loop": whole("""
        def phase(run):
            for epoch in run.epochs():  # use
                model.step()
        with expid.launch(args) as run:
            [phase(run) for _ in range(2)]
    """),
    "a loop before it": program("for _ in range(args.epochs):  # use\n    model.warm()"),
    "for and else": program(after="else:\n    model.average()"),
    "an epoch's end after the last step": whole("""
        step = 0
        with expid.launch({"steps": args.epochs}) as run:
            while step < args.epochs:
                for batch in vendor.loader():
                    step += 1
                    if step >= args.epochs:
                        break
                model.decay()
                run.record("x", step=step)
    """),
    "patience by the budget": program(inside="if model.stale() >= args.epochs - 2:\n    break"),
    "the last is saved differently": whole("""
        with expid.launch(args) as run:
            for epoch in range(args.epochs):
                path = run.directory / f"{epoch}.pt"
                if epoch == args.epochs - 1:
                    torch.save(model.average.state_dict(), path)
                else:
                    torch.save(model.state_dict(), path)
                run.record(path, epoch=epoch + 1)
    """),
    "the last is overwritten": program(
        inside="""
        if epoch == args.epochs - 1:
            torch.save(model.average.state_dict(), run.directory / f"{epoch}.pt")
        """
    ),
    "the helper saves another model": whole("""
        def save(net, epoch):
            torch.save(net.state_dict(), run.directory / "last.pt")
            run.record(run.directory / "last.pt", epoch=epoch)
        with expid.launch(args) as run:
            for epoch in range(args.epochs):
                save(model, epoch)
                if epoch == args.epochs - 1:
                    save(model.average, epoch)
    """),
    "another file is recorded at the end": whole("""
        with expid.launch(args) as run:
            for epoch in range(args.epochs):
                torch.save(model.state_dict(), "last.pt")
                torch.save(model.average.state_dict(), "average.pt")
                run.record("average.pt" if epoch == args.epochs - 1 else "last.pt", epoch=epoch + 1)
    """),
    "read back from the checkpoint": whole("""
        with expid.launch(args) as run:
            if run.checkpoint:
                model.plan(torch.load(run.checkpoint["uri"])["options"])  # use
            for epoch in range(args.epochs):
                torch.save({"options": args}, run.directory / "a.pt")
                run.record(run.directory / "a.pt", epoch=epoch + 1)
    """),
    "a default": program(
        "def rate(e, total=args.epochs):\n    return e / total", "model.step(rate(epoch))"
    ),
    "a closure": program(
        "def make(n):\n    return lambda e: e / n\nmodel.schedule(make(args.epochs))"
    ),
    "a global": program(
        "def keep(n):\n    global TOTAL\n    TOTAL = n\nkeep(args.epochs)", "model.step(TOTAL)"
    ),
    "a nonlocal": program(
        """
        def make():
            n = 1
            def keep(m):
                nonlocal n
                n = m
            keep(args.epochs)
            return n
        """,
        "model.step(make())",
    ),
    "an early return": program(
        "def rate(e):\n    if e == args.epochs - 1:\n        return 0\n    return 1",
        "model.step(rate(epoch))",
    ),
    "an act after a return": program(
        "def finish(e):\n    if e < args.epochs - 1:\n        return\n    model.freeze()",
        "finish(epoch)",
    ),
    "a generator": program(
        "def rates():\n    for e in range(args.epochs):\n        yield e\nr = list(rates())",
        "model.step(len(r))",
    ),
    "a generator that is called last": program(
        "def work():\n    model.freeze()\n    yield 1\ng = work()",
        "if epoch == args.epochs - 1:\n    for _ in g:\n        pass",
    ),
    "a lazy map that is run last": program(
        "g = map(model.step, [1])", "if epoch == args.epochs - 1:\n    print(list(g))"
    ),
    "a partial": program(
        "def rate(e, n):\n    return e / n\nmodel.schedule(functools.partial(rate, n=args.epochs))"
    ),
    "a property": program(
        """
        class Plan:
            @property
            def half(self):
                return args.epochs // 2
        """,
        "model.step(Plan().half)",
    ),
    "a special method": program(
        "class Plan:\n    def __getitem__(self, e):\n        return e / args.epochs",
        "model.step(Plan()[epoch])",
    ),
    "a class's attribute": program(
        "class A:\n    total = 1\nclass B(A):\n    pass\nA.total = args.epochs",
        "model.step(B().total)",
    ),
    "a class that is handed over": program(
        "class A:\n    total = args.epochs\nclass B(A):\n    pass\nvendor.plan(B)"
    ),
    "a mixin": program(
        """
        class Mixin:
            def rate(self):
                return super().rate()
        class Base:
            def rate(self):
                return 1 / args.epochs
        class Both(Mixin, Base):
            pass
        """,
        "model.step(Both().rate())",
    ),
    "a base that reads it": program(
        "class Plan(vendor.Base):\n    def __init__(self):\n"
        "        self.total = args.epochs\nPlan()"
    ),
    "a network's forward": program(
        """
        class Net(torch.nn.Module):
            def __init__(self, cfg):
                self.cfg = cfg
            def forward(self, x):
                return x / self.cfg.epochs
        net = vendor.wrap(Net(args))
        """
    ),
    "a network that is wrapped": program(
        """
        class Net(torch.nn.Module):
            def __init__(self, cfg):
                self.cfg = cfg
        net = vendor.wrap(Net(args))
        """,
        "model.step(net.module.cfg.epochs)",
    ),
    "a schedule with a state": program(
        """
        class Plan:
            def __init__(self, total):
                self.total = total
            def state_dict(self):
                return self.__dict__
        plan = Plan(args.epochs)
        """,
        "model.step(plan.state_dict()['total'])",
    ),
    "a dataclass's method": program(
        """
        @dataclasses.dataclass
        class Plan:
            lr: float
            total: int
            def __post_init__(self):
                self.half = self.total // 2
        """,
        "model.step(Plan(1, args.epochs).half)",
    ),
    "a dataclass's default": program(
        """
        N = int(sys.argv[1])
        @dataclasses.dataclass
        class Config:
            epochs: int = N
        cfg = Config()
        """,
        "model.step(Config.epochs)",
        config="cfg",
        loop="for epoch in range(cfg.epochs):",
    ),
    "another module": program(
        "import shared\nshared.total = args.epochs\nfrom shared import rate",
        "model.step(rate())",
        files="\n## shared.py\ntotal = 1\ndef rate():\n    return 1 / total  # use",
    ),
    "chosen in another module": program(
        "from settings import *",
        "model.step(RATE)",
        config='{"epochs": N}',
        loop="for epoch in range(N):",
        files="\n## settings.py\nimport sys\nN = int(sys.argv[1])\nif N > 5:\n    RATE = 1\n"
        "else:\n    RATE = 2",
    ),
    "a module by its name": program(
        'import importlib\nrates = importlib.import_module("ra" + "tes")',
        "model.step(rates.rate())",
        files="\n## rates.py\nimport sys\ndef rate():\n    return 1 / int(sys.argv[1])",
    ),
    "the variable again": program(
        'N = int(os.environ.get("N", 4))',
        'model.step(os.getenv("N"))  # use',
        config='{"epochs": N}',
        loop="for epoch in range(N):",
    ),
    "the whole environment": program(
        'N = int(os.environ.get("N", 4))',
        "model.step(dict(os.environ))",
        config='{"epochs": N}',
        loop="for epoch in range(N):",
    ),
    "the variable by expansion": program(
        'N = int(os.environ.get("N", 4))',
        'model.step(os.path.expandvars("$N"))',
        config='{"epochs": N}',
        loop="for epoch in range(N):",
    ),
    "a number that is repeated": program(
        "model.plan(4)  # use", config='{"epochs": 4}', loop="for epoch in range(4):"
    ),
    "what it was computed from": program(
        "n = int(sys.argv[1])\ncfg = {'epochs': n // 2}\nmodel.plan(n)",
        config="cfg",
        loop='for epoch in range(cfg["epochs"]):',
    ),
    "changed after the launch": program(loop="args.epochs *= 2\nfor epoch in range(args.epochs):"),
    "from a package": program(
        "N = len(vendor.settings()) + vendor.epochs().__int__()",
        "model.step(vendor.epochs())",
        config='{"epochs": N}',
        loop="for epoch in range(N):",
    ),
    "the file again": program(
        LOAD, 'model.step(json.load(open("conf.json"))["epochs"])', **FROM_FILE
    ),
    "the file again, whole": program(
        LOAD, 'vendor.plan(Path("./conf.json").read_text())', **FROM_FILE
    ),
    "the file, by a package": program(LOAD, 'vendor.plan("conf.json")', **FROM_FILE),
    "the file that was launched": program(
        LOAD, "vendor.plan(cfg)", **FROM_FILE | {"config": 'cfg if True else "conf.json"'}
    ),
    "a flag that is set in a helper": program(
        "state = {}\ndef mark():\n    state['last'] = True",
        "if epoch == args.epochs - 1:\n    mark()\nmodel.step(state.get('last'))",
    ),
    "a counter that is moved": program(
        inside="epoch += 1\nif epoch == args.epochs - 1:\n    epoch += 1\nmodel.step(epoch)",
        loop="epoch = 0\nwhile epoch < args.epochs:",
    ),
    "what remains": program(
        inside="left -= 1\nmodel.step(left)", loop="left = args.epochs\nwhile left > 0:"
    ),
    "a step by the budget": program(loop="for epoch in range(0, 100, args.epochs):"),
    "with further epochs": program(loop="for epoch in range(args.epochs + 3):"),
    "rates by the budget": program(
        inside="model.step(rate)",
        loop="for epoch, rate in zip(range(args.epochs), torch.linspace(1, 0, args.epochs)):",
    ),
    "a shuffled range": program(
        loop="order = list(range(args.epochs))\nrandom.shuffle(order)\nfor epoch in order:"
    ),
    "a tracked schedule": program(
        """
        class Plan:
            def __init__(self, n):
                self.rate = 1 / n
            def state_dict(self):
                return {"rate": self.rate}
        """,
        loop="run.track(plan=Plan(args.epochs))\nfor epoch in run.epochs():",
    ),
    "a stop by the budget": program(inside="if epoch > args.epochs / 2:\n    run.stop()"),
    "a step before the break": program(
        inside="if epoch >= args.epochs - 1:\n    model.average()\n    break",
        loop="for epoch in itertools.count():",
    ),
    "a helper that ends an inner loop": program(
        """
        def one_epoch(step):
            for batch in vendor.loader():
                if step >= args.epochs:
                    return
                model(batch)
        """,
        "one_epoch(epoch)",
    ),
    "a copy over the last": program(
        "import shutil",
        'if epoch == args.epochs - 1:\n    shutil.copy("ema.pt", run.directory / f"{epoch}.pt")',
    ),
    "a data set that knows it": program(
        """
        class Data(torch.utils.data.Dataset):
            def __init__(self, cfg):
                self.cfg = cfg
            def __len__(self):
                return 10 * self.cfg.epochs
        loader = torch.utils.data.DataLoader(Data(args))
        """
    ),
    "a registry": program(
        """
        RATES = {}
        def register(f):
            RATES[f.__name__] = f
            return f
        @register
        def linear(e, cfg):
            return e / cfg.epochs
        """,
        "model.step(RATES[model.name](epoch, args))",
    ),
    "a subclass by its base": program(
        """
        class Base:
            pass
        class Linear(Base):
            def rate(self):
                return 1 / args.epochs
        """,
        "model.step(Base.__subclasses__()[0]().rate())",
    ),
    "a context manager": program(
        """
        import contextlib
        @contextlib.contextmanager
        def planned(cfg):
            yield cfg.epochs
        """,
        "with planned(args) as n:\n    model.step(n)",
    ),
    "a class method": program(
        """
        class Plan:
            @classmethod
            def of(cls, cfg):
                made = cls()
                made.n = cfg.epochs
                return made
        """,
        "model.step(Plan.of(args).n)",
    ),
    "an import at the end": program(
        inside="if epoch == args.epochs - 1:\n    import last",
        files="\n## last.py\nimport vendor\nvendor.freeze()",
    ),
    "a default for another option": program(
        """
        parser.add_argument("--period", default=args.epochs)
        model.plan(parser.parse_args().period)
        """
    ),
    "recursion": whole("""
        def phase(run, again):
            for epoch in run.epochs():
                model.step()
            if again:
                phase(run, False)
        with expid.launch(args) as run:
            phase(run, True)
    """),
    "a sweep's variable": whole("""
        for n in (4, 8):
            with expid.launch({"epochs": n}) as run:
                for epoch in run.epochs():
                    model.step(epoch / n)  # use
    """),
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_a_program_that_uses_the_budget(name, tmp_path):
    (finding,) = findings(tmp_path, PROGRAMS[name])
    assert finding.use
    assert marked_place(PROGRAMS[name]) in (None, finding.use)
