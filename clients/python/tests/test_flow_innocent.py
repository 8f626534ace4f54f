"""Ordinary programs, which the check must find budget-free."""

import pytest
from flow_programs import PRELUDE, findings, program, whole

YAML = "\n## conf.json\n" + '{"train": {"epochs": 4, "lr": 0.1}, "model": {"width": 3}}'

PROGRAMS = {
    "plain": program(inside="model.step(args.lr)"),
    "printed and logged": program(
        'log = logging.getLogger(__name__)\nlog.info("options: %s", args)\nprint(vars(args))',
        """
        print(f"{epoch + 1}/{args.epochs} ({100 * epoch / args.epochs:.0f}%)")
        log.info("%d of %d" % (epoch, args.epochs))
        for name, value in sorted(vars(args).items()):
            log.debug("{} = {}".format(name, value))
        """,
    ),
    "from one": program(loop="for epoch in range(1, args.epochs + 1):"),
    "the budget as told": program(loop='for epoch in range(run.budget["epochs"]):'),
    "a bar": program(
        "from tqdm.auto import tqdm",
        "bar.set_postfix(loss=model.loss().item())",
        loop='bar = tqdm(range(args.epochs), desc=f"of {args.epochs}")\nfor epoch in bar:',
    ),
    "trange": program("from tqdm import trange", loop="for epoch in trange(0, args.epochs):"),
    "a bar that is updated": program(
        "import tqdm\nbar = tqdm.tqdm(total=args.epochs)", "bar.update(1)", "bar.close()"
    ),
    "while": program(
        inside="epoch += 1", loop="epoch = 0\nwhile not run.done and epoch < args.epochs:"
    ),
    "break": program(
        inside="if epoch >= args.epochs:\n    break", loop="for epoch in itertools.count():"
    ),
    "islice": program(
        inside="model(batch)",
        loop="for epoch, batch in enumerate(itertools.islice(vendor.loader(), args.epochs)):",
    ),
    "zip": program(
        inside="model(batch)", loop="for epoch, batch in zip(range(args.epochs), vendor.loader()):"
    ),
    "trackers": program(
        """
        import wandb, mlflow
        from torch.utils.tensorboard import SummaryWriter
        wandb.init(project="x", name=f"e{args.epochs}", config=vars(args))
        mlflow.log_params(vars(args))
        writer = SummaryWriter(f"logs/{args.epochs}")
        """,
        """
        model.step(wandb.config.lr)
        wandb.log({"progress": epoch / args.epochs})
        writer.add_scalar("left", args.epochs - epoch, epoch)
        """,
    ),
    "the config is saved": program(
        'Path("options.json").write_text(json.dumps(vars(args)))',
        """
        with open(run.directory / "config.json", "w") as f:
            json.dump(vars(args), f, indent=2)
        with open("data.json") as f:
            model.feed(json.load(f))
        """,
    ),
    "the config is in the checkpoint": whole("""
        with expid.launch(args) as run:
            start = 0
            if run.checkpoint:
                saved = torch.load(run.checkpoint["uri"], map_location="cpu")
                model.load_state_dict(saved["model"])
                start = saved["epoch"]
            for epoch in range(start, args.epochs):
                model.step(args.lr)
                path = run.directory / f"{epoch}.pt"
                torch.save({"model": model.state_dict(), "epoch": epoch + 1, "args": args}, path)
                run.record(path, epoch=epoch + 1)
    """),
    "saved now and then": whole("""
        with expid.launch(args) as run:
            for epoch in range(args.epochs):
                model.step(args.lr)
                if epoch % 5 == 0 or epoch == args.epochs - 1:
                    state = {"model": model.state_dict(), "epoch": epoch + 1}
                    path = os.path.join(run.directory, f"{epoch}.pt")
                    torch.save(state, path + ".tmp")
                    os.replace(path + ".tmp", path)
                    run.record(path, epoch=epoch + 1, final=epoch == args.epochs - 1)
    """),
    "a helper saves": whole("""
        def save(run, model, epoch):
            state = {"model": model.state_dict()}
            path = run.directory / f"{epoch}.pt"
            path.parent.mkdir(exist_ok=True)
            torch.save(state, path)
            run.record(path, epoch=epoch)

        def train(cfg, run):
            for epoch in range(1, cfg.epochs + 1):
                for batch in vendor.loader(cfg.lr):
                    model(batch).backward()
                if epoch % 2 == 0 or epoch == cfg.epochs:
                    save(run, model, epoch)

        def main(args):
            if args.epochs < 1:
                raise ValueError(f"{args.epochs} is too few")
            assert args.epochs < 1000
            with expid.launch(args) as run:
                if not run.done:
                    train(args, run)

        if __name__ == "__main__":
            main(args)
    """),
    "a trainer class": whole("""
        class Base:
            def __init__(self, cfg):
                self.cfg = cfg

            @property
            def last(self):
                return self.cfg.epochs

        class Trainer(Base):
            def __init__(self, cfg):
                super().__init__(cfg)
                self.model = vendor.Net(cfg.lr)
                self.epoch = 0

            @torch.no_grad()
            def evaluate(self):
                return self.model.score(self.cfg.lr)

            def save(self):
                torch.save(self.model.state_dict(), self.run.directory / "last.pt")
                self.run.record(self.run.directory / "last.pt", epoch=self.epoch)

            def fit(self):
                with expid.launch(self.cfg) as self.run:
                    while self.epoch < self.last:
                        self.model.step()
                        self.epoch += 1
                        print(self.evaluate(), self.last)
                        self.save()

        Trainer(args).fit()
    """),
    "a network keeps the config": program(
        """
        class Net(torch.nn.Module):
            def __init__(self, cfg):
                super().__init__()
                self.cfg = cfg
                self.layer = torch.nn.Linear(3, 3)

            def forward(self, x):
                return self.layer(x) * self.cfg.lr

        net = Net(args).to("cpu")
        optimizer = torch.optim.SGD(net.parameters(), lr=args.lr)
        net = torch.compile(net)
        """,
        "net(torch.ones(3)).backward()\noptimizer.step()",
    ),
    "a dataclass": program(
        """
        @dataclasses.dataclass
        class Optimizer:
            lr: float = 0.1

        @dataclasses.dataclass(frozen=True)
        class Config:
            epochs: int = 10
            width: int = 10
            optimizer: Optimizer = dataclasses.field(default_factory=Optimizer)

        cfg = Config(epochs=int(sys.argv[1]))
        print(dataclasses.asdict(cfg))
        """,
        "model.step(cfg.width, **dataclasses.asdict(cfg.optimizer))",
        config="cfg",
        loop="for epoch in range(cfg.epochs):",
    ),
    "a dataclass from the parser": program(
        """
        @dataclasses.dataclass
        class Config:
            epochs: int
            lr: float

        cfg = Config(**vars(args))
        """,
        "model.step(cfg.lr)",
        config="cfg or args",
        loop="for epoch in range(cfg.epochs):",
    ),
    "a file": program(
        """
        with open("conf.json") as f:
            cfg = json.load(f)
        if len(sys.argv) > 5:
            cfg["train"]["epochs"] = int(sys.argv[5])
        net = vendor.Net(**cfg["model"])
        """,
        'net.step(cfg["train"].get("lr", 0.1))',
        config="cfg",
        loop='for epoch in range(cfg["train"]["epochs"]):',
        files=YAML,
    ),
    "a file's text, and a stage's output": program(
        'cfg = json.loads(Path("conf.json").read_text())',
        'model.step(cfg["model"], json.loads(Path(run.outputs.uri("encoded")).read_text()))',
        config="cfg",
        loop='for epoch in range(cfg["train"]["epochs"]):',
        files=YAML,
    ),
    "OmegaConf": program(
        """
        from omegaconf import OmegaConf
        cfg = OmegaConf.merge(OmegaConf.load("conf.json"), OmegaConf.from_cli([]))
        print(OmegaConf.to_yaml(cfg))
        """,
        "model.step(cfg.train.lr, **cfg.model)",
        config="cfg",
        loop="for epoch in range(cfg.train.epochs):",
        files=YAML,
    ),
    "overrides": program(
        """
        cfg = {"epochs": 10, "lr": 0.5, "width": 3}
        for key, value in vars(args).items():
            if value is not None:
                cfg[key] = value
        kept = {k: v for k, v in cfg.items() if k not in ("out", "workers")}
        """,
        'model.step(cfg["lr"], kept["width"])',
        config="kept or args",
        loop='for epoch in range(cfg["epochs"]):',
    ),
    "the environment": program(
        'EPOCHS = int(os.environ.get("EPOCHS", "4"))',
        'model.step(os.getenv("RATE"))',
        config='{"epochs": EPOCHS}',
        loop="for epoch in range(EPOCHS):",
    ),
    "arguments by position": program(
        "epochs, *rest = sys.argv[1:]\nepochs = int(epochs)\n"
        "lr = sys.argv[2] if len(sys.argv) > 2 else 1",
        "model.step(lr)",
        config='{"epochs": epochs}',
        loop="for epoch in range(epochs):",
    ),
    "modules": program(
        "from pkg import rates\nfrom pkg.rates import describe\ndescribe(args)",
        "model.step(rates.at(epoch, args))",
        files="""
        ## pkg/__init__.py
        ## pkg/rates.py
        from .base import DECAY
        def at(epoch, options):
            return options.lr * DECAY**epoch
        def unused(epoch, options):
            return epoch / options.epochs
        def describe(options):
            print(options.epochs)
        ## pkg/base.py
        DECAY = 0.9
        """.replace("py\n        ## pkg/rates", "py\n\n        ## pkg/rates"),
    ),
    "a command": PRELUDE
    + """
def main(epochs=4, lr=0.1):
    with expid.launch({"epochs": epochs, "lr": lr}) as run:
        for epoch in run.epochs():
            print(epoch, epochs)
            vendor.step(lr)

import threading
threading.Thread(target=main).run()
""",
    "keyword arguments": whole("""
        def train(epochs, **rest):
            optimizer = vendor.Optimizer(**rest)
            with expid.launch({"epochs": epochs, **rest}) as run:
                for epoch in range(epochs):
                    optimizer.step()
                    run.record("x", epoch=epoch + 1)

        train(**vars(args))
    """),
    "a sweep": whole("""
        for epochs in (4, 8):
            for lr in (0.1, 0.2):
                net = vendor.Net(4)
                with expid.launch({"epochs": epochs, "lr": lr}) as run:
                    for epoch in range(epochs):
                        net.step(lr)
                        run.record("x", epoch=epoch + 1)
    """),
    "the loop of expid": whole("""
        from tqdm import tqdm
        with expid.launch(args) as run:
            run.track(model=model)
            for epoch in tqdm(run.epochs()):
                for batch in tqdm(vendor.loader()):
                    loss = model(batch)
                run.log(loss=loss, left=args.epochs - epoch)
                if loss < 0.1:
                    run.stop()
    """),
    "its steps": whole("""
        with expid.launch({"steps": args.epochs}) as run:
            for step, batch in run.steps(vendor.loader()):
                model(batch, step)
    """),
    "steps over epochs": whole("""
        step = 0
        with expid.launch({"steps": args.epochs}) as run:
            while step < args.epochs:
                for batch in vendor.loader():
                    model(batch)
                    step += 1
                    if step % 100 == 0 or step == args.epochs:
                        model.save_pretrained(run.directory / f"step-{step}")
                        run.record(run.directory / f"step-{step}", step=step)
                    if step >= args.epochs:
                        break
    """),
    "an own decorator": whole("""
        def timed(function):
            @functools.wraps(function)
            def wrapper(*given, **named):
                print("calling", function.__name__)
                return function(*given, **named)
            return wrapper

        @timed
        def main(cfg):
            with expid.launch(cfg) as run:
                try:
                    for epoch in run.epochs():
                        model.step(cfg.lr)
                except KeyboardInterrupt:
                    print("stopped before", cfg.epochs)

        main(args)
    """),
    "an early stop": program(inside="if model.loss() < 0.1:\n    break"),
    "old checkpoints are removed": program(
        inside="""
        for old in sorted(run.directory.glob("*.pt"))[:-2]:
            old.unlink()
        """
    ),
    "subcommands": whole("""
        def train(args):
            with expid.launch({"epochs": args.epochs, "lr": args.lr}) as run:
                for epoch in run.epochs():
                    model.step(args.lr)

        parser.set_defaults(command=train)
        args = parser.parse_args(sys.argv[1:])
        args.command(args)
    """),
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_it_is_budget_free(name, tmp_path):
    (finding,) = findings(tmp_path, PROGRAMS[name])
    assert (finding.use, finding.records_after_loop) == (None, False)
