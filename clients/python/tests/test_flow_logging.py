"""A program's own log handlers and filters, which see whatever it logs."""

import logging

import pytest
from flow_programs import findings, program

LOG = "import logging.handlers\nlog = logging.getLogger('own')\nstate = {}\n"
LOGGED = "log.info('%d of %d', epoch, args.epochs)\nmodel.step(state.get('n'))"


def handler(body, base="Handler", method="emit", add="log.addHandler(Own())"):
    bases = base and f"(logging.{base})"
    return f"class Own{bases}:\n    def {method}(self, record):\n        {body}\n{add}"


KEEP = "state['n'] = record.args[1]"
USES = [
    (handler(KEEP), LOGGED),
    (handler("model.plan(record.getMessage())"), LOGGED),
    (handler("if '8' in self.format(record): model.freeze()"), LOGGED),
    (handler("if record.last: model.freeze()"), "log.info('', extra={'last': args.epochs > 4})"),
    (handler("model.freeze()"), "if epoch == args.epochs - 1:\n    log.info('last')"),
    (handler("state['n'] = 1"), "if args.epochs > 4:\n    log.info('long')\nmodel.step(state)"),
    (handler("self.n = record.args[1]", add="own = Own()"), LOGGED + "\nmodel.step(own.n)"),
    (handler(KEEP, add=""), LOGGED),
    (handler(KEEP, "Filter", "filter", "log.addFilter(Own())"), LOGGED),
    (handler(KEEP, "Formatter", "format", "logging.StreamHandler().setFormatter(Own())"), LOGGED),
    (handler(KEEP, "", "filter", "log.addFilter(Own())"), LOGGED),
    (handler(KEEP, "", "__call__", "log.addFilter(Own())"), LOGGED),
    (handler("state['n'] = record", "", "write", "logging.StreamHandler(Own())"), LOGGED),
    (f"def keep(record):\n    {KEEP}\nlog.addFilter(keep)", LOGGED),
    (f"def keep(record):\n    {KEEP}\nh = logging.Handler()\nh.emit = keep", LOGGED),
    ("seen = []\nlog.addFilter(lambda r: seen.append(r))", LOGGED + "\nmodel.step(seen[0].args)"),
    ("import io\nb = io.StringIO()\nlog.addHandler(logging.StreamHandler(b))", LOGGED),
    ("import queue\nlog.addHandler(logging.handlers.QueueHandler(queue.Queue()))", LOGGED),
    ("h = logging.handlers.BufferingHandler(9)", LOGGED + "\nmodel.step(h.buffer[0].args)"),
    ("logging.FileHandler('a.log')", LOGGED + "\nmodel.step(open('a.log').read())"),
    (f"def keep(record):\n    {KEEP}\nadd = log.addFilter\nadd(keep)", LOGGED),
    (f"def keep(record):\n    {KEEP}\nlog.filters = [keep]", LOGGED),
    (f"def keep(record):\n    {KEEP}\nlog.filters.append(keep)", LOGGED),
    (handler("state['n'] = record", "LoggerAdapter", "process", "log = Own(log)"), LOGGED),
    ("seen = []\nlog.addFilter(seen.append)", LOGGED + "\nmodel.step(seen[0])"),
    ("log.addHandler(vendor.Steering(model))", LOGGED),
]
SAFE = [
    handler("print(self.format(record))"),
    handler(
        "try:\n            tqdm.tqdm.write(self.format(record))\n            self.flush()\n"
        "        except Exception:\n            self.handleError(record)"
    ),
    handler("self.stream.write(record.getMessage())", "StreamHandler"),
    handler("if record.levelno > 10: super().emit(record)", "StreamHandler"),
    handler("return 'noise' not in record.getMessage()", "Filter", "filter", ""),
    handler("record.rank = 0\n        return True", "Filter", "filter", ""),
    handler("return {20: '+'}.get(record.levelno) + super().format(record)", "Formatter", "format"),
    handler("return logging.Formatter('%(message)s').format(record)", "Formatter", "format"),
    "logging.basicConfig(handlers=[logging.StreamHandler(sys.stdout), logging.FileHandler('a')])",
    "logging.basicConfig(filename=Path('a.log'), level=logging.INFO)\nlog.handlers = []",
    "h = logging.StreamHandler(None)\nh.setFormatter(logging.Formatter(''))\nlog.addHandler(h)",
    handler("return f'[0] {record}', {}", "LoggerAdapter", "process", "log = Own(log)"),
    "log.addFilter(lambda record: record.levelno > 10)",
]


@pytest.fixture(autouse=True)
def own_loggers(monkeypatch):
    """The programs run in this process, and must leave no handler behind."""
    root = logging.RootLogger(logging.WARNING)
    monkeypatch.setattr(logging, "root", root)
    monkeypatch.setattr(logging.Logger, "manager", logging.Manager(root))


@pytest.mark.parametrize(("before", "inside"), USES, ids=range(len(USES)))
def test_a_listener_that_changes_the_training(before, inside, tmp_path):
    (finding,) = findings(tmp_path, program(LOG + before, inside))
    assert finding.use.startswith("train.py:")


@pytest.mark.parametrize("before", SAFE, ids=range(len(SAFE)))
def test_a_listener_that_only_logs(before, tmp_path):
    inside = LOGGED + "\nif epoch == args.epochs - 1:\n    log.info(f'{epoch / args.epochs}')"
    (finding,) = findings(tmp_path, program("import tqdm\n" + LOG + before, inside))
    assert finding.use is None


def test_an_option_that_reaches_the_training_through_a_record_counts(tmp_path):
    inside = "log.info('%d %f', epoch, args.lr)\nmodel.step(state['n'])"
    text = program(LOG + handler(KEEP), inside, config="{'epochs': args.epochs}")
    assert findings(tmp_path, text)[0].options == {"lr": 0.1}
