"""Programs that give their budget to Transformers or Lightning."""

import textwrap

import pytest
from flow_programs import findings, whole


def lightning(members, trainer="max_epochs=args.epochs"):
    return whole(f"""
import lightning as pl
from expid.lightning import Expid

class Net(pl.LightningModule):
    def __init__(self, cfg):
        super().__init__()
        self.cfg = cfg
        self.save_hyperparameters()

    def training_step(self, batch, index):
        return self.layers(batch) * self.cfg.lr

{textwrap.indent(members, "    ")}

trainer = pl.Trainer({trainer}, callbacks=[Expid(corpus="x")])
trainer.fit(Net(args), vendor.loader())
""")


def transformers(members, arguments="num_train_epochs=args.epochs", base="TrainerCallback"):
    made = "transformers.Trainer(model, training, callbacks=[Own()])"
    return whole(f"""
import transformers
from expid.transformers import train

class Own(transformers.{base}):
{textwrap.indent(members, "    ")}

training = transformers.TrainingArguments(f"out-{{args.epochs}}", {arguments})
trainer = {made if base == "TrainerCallback" else "Own(model=model, args=training)"}
train(trainer)
trainer.save_model()
""")


HOOK = "def on_step_end(self, args, state, control, **objects):\n    "
MONITOR = "\ndef configure_optimizers(self):\n    return {'monitor': 'loss'}"

# The program, whether it uses the budget, and whether it acts at the end.
LIGHTNING = [
    (lightning("pass"), False, False),
    (lightning("pass", "**{'max_steps': args.epochs, 'devices': 1}"), False, False),
    (
        lightning(
            "def on_train_start(self):\n    self.log('n', self.trainer.max_epochs)" + MONITOR
        ),
        True,
        False,
    ),
    (lightning("def on_train_start(self):\n    self.f(self.trainer.global_step)"), False, False),
    (lightning("def on_train_end(self):\n    pass"), False, False),
    (
        lightning("def on_train_end(self):\n    print(self.cfg)\n    self.print('done')"),
        False,
        False,
    ),
    (lightning("def on_train_end(self):\n    self.layer.weight.data /= 2"), False, True),
    (
        lightning("def on_fit_end(self):\n    self.finish()\ndef finish(self):\n    self.half()"),
        False,
        True,
    ),
    (lightning("pass", "max_epochs=args.epochs, min_epochs=args.epochs // 2"), True, False),
    (lightning("def forward(self, x):\n    return x / self.cfg.epochs"), True, False),
    (lightning("def forward(self, x):\n    return x / self.hparams.cfg.epochs"), True, False),
    (lightning("def forward(self, x):\n    return x / self.trainer.max_epochs"), True, False),
    (
        lightning("def forward(self, x):\n    return x / self.trainer.fit_loop.max_epochs"),
        True,
        False,
    ),
    (lightning("def forward(self, x):\n    return getattr(self.trainer, self.name)"), True, False),
    (
        lightning("def configure_optimizers(self):\n    return vendor.plan(self.trainer)"),
        True,
        False,
    ),
    (
        lightning("def setup(self):\n    vendor.plan(self.trainer.estimated_stepping_batches)"),
        True,
        False,
    ),
    (
        lightning(
            "def validation_step(self):\n    self.log('loss', self.f() / self.cfg.epochs)" + MONITOR
        ),
        True,
        False,
    ),
    (
        lightning(
            "def f(self):\n    self.log('n', args.epochs)\n"
            "    self.g(self.trainer.callback_metrics['n'])"
        ),
        True,
        False,
    ),
]
TRANSFORMERS = [
    (transformers("pass"), False, False),
    (transformers("pass", "max_steps=args.epochs, save_steps=args.epochs // 2"), False, False),
    (transformers(HOOK + "print(state.global_step / state.max_steps)"), False, False),
    (transformers(HOOK + "vendor.f(state.global_step, args.learning_rate)"), False, False),
    (
        transformers(HOOK + "return super().on_step_end(args, state, control, **objects)"),
        False,
        False,
    ),
    (transformers(HOOK + "return control"), False, False),
    (
        transformers("def on_train_end(self, *rest, model, **objects):\n    model.half()"),
        False,
        True,
    ),
    (
        transformers(
            "def compute_loss(self, m, x):\n    return m(x) * self.args.seed", base="Trainer"
        ),
        False,
        False,
    ),
    (transformers("pass", "max_steps=args.epochs, warmup_steps=args.epochs // 10"), True, False),
    (transformers(HOOK + "vendor.f(state.max_steps)"), True, False),
    (
        transformers(
            "def evaluate(self):\n    self.log({'n': self.state.max_steps})", base="Trainer"
        ),
        True,
        False,
    ),
    (transformers(HOOK + "vendor.f(args.num_train_epochs)"), True, False),
    (transformers(HOOK + "vendor.f(args.to_dict()['max_steps'])"), True, False),
    (transformers(HOOK + "vendor.f(vars(state))"), True, False),
    (transformers(HOOK + "vendor.f(**vars(state))"), True, False),
    (transformers(HOOK + "vendor.f(args.get_warmup_steps(1))"), True, False),
    (transformers(HOOK + "if control.should_training_stop:\n        vendor.f()"), True, False),
    (transformers("def on_step_end(self, a, s, c):\n    vendor.f(s)"), True, False),
    (transformers("def on_step_end(self, *given):\n    vendor.f(given[1])"), True, False),
    (
        transformers(
            "def compute_loss(self, m, x):\n    return m(x) / self.state.max_steps", base="Trainer"
        ),
        True,
        False,
    ),
    (
        transformers(
            "def create_scheduler(self, n, optimizer):\n    return vendor.plan(n)", base="Trainer"
        ),
        True,
        False,
    ),
]


@pytest.mark.parametrize(
    ("trainer", "text", "is_use", "acts_at_end"),
    [
        pytest.param(trainer, *case, id=f"{trainer}-{number}")
        for trainer, cases in [("lightning", LIGHTNING), ("transformers", TRANSFORMERS)]
        for number, case in enumerate(cases)
    ],
)
def test_a_trainers_program(trainer, text, is_use, acts_at_end, tmp_path):
    (finding,) = findings(tmp_path, text, trainer=trainer)
    assert (bool(finding.use), finding.records_after_loop) == (is_use, acts_at_end), finding.use


def test_a_metric_of_the_budget_that_each_step_renews_costs_only_being_done(tmp_path):
    step = "def training_step(self, batch):\n    self.log('left', self.trainer.max_epochs - 1)"
    (finding,) = findings(tmp_path, lightning(step), trainer="lightning")
    assert not finding.use and finding.budget_metric


def test_two_trainers_that_one_function_trains_are_one_model(tmp_path):
    text = whole("""
        import transformers
        from expid.transformers import train

        def make(epochs):
            return transformers.Trainer(args=transformers.TrainingArguments(max_steps=epochs))

        def go(trainer):
            train(trainer)

        go(make(4))
        go(make(8))
    """)
    first, second = findings(tmp_path, text, trainer="transformers", launches=2)
    assert (first.options, second.use) == (second.options, None)


def test_the_budget_in_a_sweeps_arguments_is_no_option(tmp_path):
    text = whole("""
        import transformers
        from expid.transformers import train

        transformers.TrainingArguments = dataclasses.make_dataclass(
            "TrainingArguments", ["num_train_epochs", "warmup_ratio"]
        )
        for ratio in (0.1, 0.2):
            args = transformers.TrainingArguments(num_train_epochs=4, warmup_ratio=ratio)
            train(transformers.Trainer(args=args))
    """)
    first, second = findings(tmp_path, text, trainer="transformers", launches=2)
    assert first.options != second.options
    assert "args.num_train_epochs" not in first.options, first.options


def test_parsed_arguments_may_be_asked_about_the_process(tmp_path):
    text = whole("""
        import transformers
        from expid.transformers import train

        parsed = transformers.HfArgumentParser([]).parse_args_into_dataclasses()[0]
        logging.getLogger("own").debug(parsed.get_process_log_level())
        with parsed.main_process_first():
            rows = vendor.rows()
        train(transformers.Trainer(args=parsed, train_dataset=rows))
    """)
    assert findings(tmp_path, text, trainer="transformers")[0].use is None


@pytest.mark.parametrize(
    ("hook", "counted"),
    [
        ("def on_save(self, args, state, control, **rest):\n    model.generate()", "save_steps"),
        (
            HOOK + "if state.global_step % args.logging_steps:\n        model.eval()",
            "logging_steps",
        ),
        ("def on_log(self, args, state, control, **rest):\n    print(args.save_steps)", None),
    ],
)
def test_when_to_report_counts_if_a_hook_trains_by_it(hook, counted, tmp_path):
    (finding,) = findings(tmp_path, transformers(hook), trainer="transformers")
    names = {it for it in ("save_steps", "logging_steps") if f"field:{it}" in finding.inputs()}
    assert names == {counted} - {None}


@pytest.mark.parametrize(("act", "counts"), [("vendor.sample()", True), ("print(1)", False)])
def test_the_logger_counts_if_a_step_draws_only_with_one(act, counts, tmp_path):
    step = f"def on_train_epoch_end(self):\n    if self.logger is not None:\n        {act}"
    text = lightning(step, "max_epochs=args.epochs, logger=False")
    (finding,) = findings(tmp_path, text, trainer="lightning")
    assert ("field:logger" in finding.inputs()) == counts
