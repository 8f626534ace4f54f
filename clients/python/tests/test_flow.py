"""Where a program records, and what the check says when it cannot check."""

import pytest
from flow_programs import findings, program, whole

from expid import flow
from expid.flow import graph

SAVE = "def save():\n    run.record('x', epoch=1)\n"


@pytest.mark.parametrize(
    ("text", "records_after_loop"),
    [
        (program(SAVE, "save()"), False),
        (program(after="run.record('x', epoch=args.epochs)"), True),
        (program(SAVE, "save()", "save()"), True),
        (program(SAVE + "vendor.on_exit(save)"), True),
        (
            program(
                SAVE,
                "if epoch >= args.epochs:\n    save()\n    break",
                loop="for epoch in itertools.count():",
            ),
            True,
        ),
    ],
)
def test_records_after_the_loop(text, records_after_loop, tmp_path):
    (finding,) = findings(tmp_path, text)
    assert (finding.use, finding.records_after_loop) == (None, records_after_loop)


def test_it_tells_from_the_stack_whether_a_record_is_in_the_loop(tmp_path):
    text = program(after="run.record('x')")
    (finding,) = findings(tmp_path, text)

    def is_in_loop_at(line):
        number = text.split("\n").index(line)
        code = compile("\n" * number + "is_in_loop()", tmp_path / "train.py", "eval")
        return eval(code, {"is_in_loop": finding.is_in_loop})

    assert is_in_loop_at("        model.train()")
    assert not is_in_loop_at("    run.record('x')")
    assert not finding.is_in_loop()


def test_a_use_after_the_block_cannot_matter(tmp_path):
    (finding,) = findings(tmp_path, program() + "vendor.report(args)")
    assert finding.use is None


@pytest.mark.parametrize(
    ("text", "clause"),
    [
        (program(files="\n## other.py\ndef broken("), "other.py cannot be read"),
        (program(loop="for epoch in range(9):"), "no loop that ends at the budget"),
        (program(config="{'lr': args.lr}"), "the config has no budget"),
        (whole("with getattr(expid, 'laun' + 'ch')(args):\n    pass"), "was not found"),
    ],
)
def test_what_cannot_be_checked_says_why(text, clause, tmp_path):
    (finding,) = findings(tmp_path, text)
    assert clause in finding.use


def test_past_its_limit_the_whole_command_line_counts(tmp_path, monkeypatch):
    monkeypatch.setattr(graph, "MOST_STEPS", 10)
    (finding,) = findings(tmp_path, program())
    assert (finding.use, list(finding.options)) == ("the program is too large to check", ["argv"])


def test_past_its_limit_all_that_it_asks_of_its_surroundings_counts(tmp_path, monkeypatch):
    monkeypatch.setattr(graph, "MOST_STEPS", 10)
    stamp = "import datetime, time\nprint(time.strftime('%F %H:%M'))\n"
    assert findings(tmp_path, program(stamp))[0].asked == set()
    asks = "datetime.date.today()\ntime.localtime()\nvendor.sysconf()\nvendor.mem_get_info()"
    (finding,) = findings(tmp_path, program(stamp + asks))
    assert finding.asked == {"date:", "machine:zone", "machine:memory", "machine:cards"}


def test_a_program_without_source(tmp_path):
    assert "cannot be read" in flow.check([], tmp_path, ("epochs",)).use


@pytest.mark.parametrize(
    "cycle",
    [
        "x = vars(args)\nwhile x:\n    x = x.items()\n    x = x.values()\n    x = x[0]",
        "x = torch\nwhile x:\n    x = x.a\n    x = x.b\n    x = x.c\n    x = x.d()",
        "x = torch.load('a')\nwhile x:\n    x = x.a\n    x = x.b\n    x = x['c']\n    x = x[0]",
        "x = print\nwhile x:\n    x = functools.partial(x, 1)\n    x = max(x, key=x)\n    x()",
        "x = [1]\nwhile x:\n    x = zip(x, x)\n    x = enumerate(x)\n    x = [*x] + x",
    ],
)
def test_a_cycle_comes_to_an_end(cycle, tmp_path):
    (finding,) = findings(tmp_path, program(inside=cycle))
    assert finding.use is None or finding.use.startswith("train.py:")
