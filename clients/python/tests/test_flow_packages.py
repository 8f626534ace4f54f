"""What is not taken on trust of an installed package, and what is known of the common ones."""

import pytest
from flow_programs import findings, program

NET = """
class Net(torch.nn.Module):
    def __init__(self, cfg):
        self.cfg = cfg
helper = vendor.Helper()
"""
LAST = "if epoch == args.epochs - 1:\n    "
MANY = "\n".join(f"class C{n}:\n    def go(self, a): print(a.lr)" for n in range(70))
MANY += "\nclass Z:\n    def go(self, a): model.step(a.epochs)"
MANY += f"\nkinds = [{', '.join(f'C{n}()' for n in range(70))}, Z()]"

USES = [
    ("", "helper.log(epoch / args.epochs)"),
    ("", "helper.info(total=args.epochs)"),
    ("", "helper.add_scalar('left', args.epochs - epoch)"),
    ("", "helper.save(args.epochs)"),
    ("", "helper.save('state.bin', args)"),
    ("", LAST + "helper.save()"),
    ("", LAST + "helper.flush()"),
    ("import wandb", "for each in (wandb, helper):\n    each.log({'n': args.epochs})"),
    ("class Own(vendor.Base):\n    pass", "Own().log(args.epochs)"),
    (
        "class Own:\n    def save(self): vendor.average(self)",
        "(Own() if epoch < args.epochs - 1 else helper).save()",
    ),
    ("vendor.fit(Net(args))", "pass"),
    ("vendor.fit(Net(args).to('cpu'))", "pass"),
    ("vendor.fit(torch.compile(Net(args)))", "pass"),
    ("vendor.fit(nets={'g': [Net(args)]})", "pass"),
    ("vendor.fit(torch.nn.Sequential(Net(args)))", "pass"),
    ("vendor.fit(torch.utils.data.DataLoader(Net(args)))", "pass"),
    ("vendor.fit(Net(args).requires_grad_(True))", "pass"),
    ("vendor.fit(lambda: Net(args))", "pass"),
    ("vendor.fit(functools.partial(Net, args))", "pass"),
    ("vendor.fit(Net(args).parameters)", "pass"),
    ("helper.attach(step=Net(args).__call__)", "pass"),
    ("vendor.fit(functools.partial(Net(args).train, True))", "pass"),
    ("vendor.fit([getattr(Net(args), 'apply')])", "pass"),
    ("vendor.fit(torch.compile(Net(args)).forward)", "pass"),
    (
        "class Sub(Net):\n    def go(self): vendor.fit(super().train)\nvendor or Sub(args).go()",
        "pass",
    ),
    ("class Sub(Net):\n    pass\nvendor.fit(Sub(args).eval)", "pass"),
    ("class Own(dict):\n    pass\nvendor.fit(Own(n=args.epochs).get)", "pass"),
    ("class Own:\n    pass\nown = Own()\nown.n = args.epochs", "vendor.use(own.__getattribute__)"),
    ("vendor.fit(vars(args).get)", "pass"),
    ("vendor.fit({'n': args.epochs}.get)", "pass"),
    ("vendor.fit(args.__getattribute__)", "pass"),
    ("", "helper.get(args.epochs)"),
    ("", "helper.count(args.epochs)"),
    ("", "helper.replace(max_steps=args.epochs)"),
    ("vendor.fit(torch.nn.ModuleList([Net(args)]))", "pass"),
    ("", LAST + "helper.log()"),
    ("", "helper.save(epoch / args.epochs)"),
    ("", "helper.save(dict(path='a/b', total=args.epochs))"),
    ("kept = argparse.Namespace(info=vendor.set_total)", "kept.info(args.epochs)"),
    ("kept = argparse.Namespace(save=vendor.make())", "kept.save(args.epochs)"),
    ("", "torch.load('schedule.pt').log(epoch / args.epochs)"),
    ("helper.attach(Net(args))", "pass"),
    ("helper.net = Net(args)", "pass"),
    ("class Step:\n    def __call__(self): pass\ns = Step()\ns.n = args.epochs", "vendor.use(s)"),
    (
        "class Own(vendor.Base):\n    def state_dict(self): pass\nown = Own()\nown.cfg = args",
        "own.fit()",
    ),
    (MANY, "for kind in kinds:\n    kind.go(args)"),
    ("", "for _ in itertools.product(range(args.epochs), 'ab'):\n    model.step()"),
]
SAFE = [
    ("vendor.fit(Net(args).device)", "pass"),
    ("vendor.fit(Net(args.lr).parameters)", "pass"),
    ("torch.utils.checkpoint.checkpoint(Net(args).__call__)", "pass"),
    (
        "class Sub(Net):\n    def go(self):\n        self.register_buffer('mask', 1)\n"
        "        vendor.mix(self.mask)\nSub(args).go()",
        "pass",
    ),
    ("torch.nn.DataParallel(Net(args).to('cpu'))", "pass"),
    ("torch.nn.ModuleList().append(Net(args))", "pass"),
    ("", LAST + "model.save_pretrained('last.bin')"),
    ("import importlib.util\nimportlib.util.find_spec('json')", "pass"),
    ("class Log(logging.LoggerAdapter):\n    pass", "Log(None).info(f'{args.epochs}')"),
]


@pytest.mark.parametrize(("before", "inside"), USES, ids=lambda text: text[:40])
def test_a_use(before, inside, tmp_path):
    (finding,) = findings(tmp_path, program(NET + before, inside))
    assert finding.use.startswith("train.py:")


@pytest.mark.parametrize(("before", "inside"), SAFE)
def test_no_use(before, inside, tmp_path):
    (finding,) = findings(tmp_path, program(NET + before, inside))
    assert finding.use is None


@pytest.mark.parametrize(
    ("text", "matters"),
    [
        ("model.to(args.device)", False),
        ("torch.zeros(1, device=torch.device(args.device))", False),
        ("args.lr = args.lr * 2\nmodel.step(args.lr)\nprint(args.device)", False),
        ("model.step(512 if args.device == 'cuda' else 8)", True),
        ("if torch.device(args.device).type == 'cuda':\n    model.half()", True),
        ("vendor.load_recordings(args.device)", True),
        ("vendor.plan(args)", True),
        ("model.save(args.device)", True),
        ("model.info(args.device)", True),
        ("import types\nvendor.fit(Net(types.SimpleNamespace(sensor=args.device)))", True),
    ],
)
def test_a_device_counts_if_it_does_more_than_place(text, matters, tmp_path):
    before = NET + "parser.add_argument('--device')\nargs = parser.parse_args()\n" + text
    text = program(before, config="{'epochs': args.epochs}")
    text = text.replace("args = parser.parse_args()", "", 1)
    first, second = (findings(tmp_path, text, ("4", "--device", it))[0] for it in ("cpu", "cuda"))
    assert (first.options != second.options) == matters
