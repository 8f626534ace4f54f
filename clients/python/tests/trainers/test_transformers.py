import argparse
import json
import os
import sys
import time
from pathlib import Path

import accelerate
import peft
import pytest
import setups
import tiny_transformers as tiny
import tokenizers
import torch
import transformers
from conftest import cli
from tiny_transformers import Steps, train, trainer

import expid
from expid.transformers.identity import fields


def same(first, second):
    weights = [getattr(side, "model", side) for side in (first, second)]
    first, second = (w if isinstance(w, dict) else w.state_dict() for w in weights)
    return all(torch.equal(first[name], second[name]) for name in first)


def fresh(epochs, objects=None, **arguments):
    """Trained without expid."""
    made = trainer(epochs, objects, **{"output_dir": "fresh"} | arguments)
    made.train()
    return made


def stop(control):
    control.should_training_stop = True


@pytest.mark.parametrize(
    "arguments",
    [{}, {"save_strategy": "no"}, {"save_strategy": "epoch"}, {"eval_strategy": "epoch"}],
)
def test_ten_epochs_and_then_twenty(corpus, arguments):
    run, steps = train(trainer(10, **arguments), corpus)
    assert (run.action, steps, run.result["epoch"]) == ("start", 40, 10)

    run, steps = train(extended := trainer(20, **arguments), corpus)
    assert (run.action, steps) == ("resume", 40), run.next["reason"]
    assert same(extended, fresh(20, **arguments))
    assert extended.args.output_dir == "out"

    run, steps = train(again := trainer(20, **arguments, output_dir="elsewhere"), corpus)
    assert (run.action, steps) == ("done", 0)
    assert same(again, extended)


def test_the_default_schedule_starts_afresh(corpus):
    linear = {"lr_scheduler_type": transformers.TrainingArguments.lr_scheduler_type}
    short, _ = train(trainer(10, **linear), corpus)
    run, steps = train(long := trainer(20, **linear), corpus)
    assert (run.action, steps, run.ids["model"]) == ("start", 80, short.ids["model"])
    assert same(long, fresh(20, **linear))


def test_rotation_and_weights_only(corpus, client):
    arguments = {"save_strategy": "epoch", "save_total_limit": 1, "save_only_model": True}
    run, _ = train(trainer(3, **arguments), corpus)
    marks = [
        (c["epoch"], c["missing"], c["resumable"]) for c in client.checkpoints(run=run.ids["run"])
    ]
    assert marks == [(1, True, False), (2, True, False), (3, False, False)]
    assert train(trainer(4, **arguments), corpus)[0].action == "start"


def test_a_damaged_checkpoint_is_passed_over(corpus):
    run, _ = train(trainer(3, save_strategy="epoch"), corpus)
    Path(run.result["uri"], "trainer_state.json").write_text("{")
    assert train(trainer(3, save_strategy="epoch"), corpus)[1] == 4


def test_a_checkpoint_that_has_lost_our_file_is_not_resumed_inexactly(corpus):
    run, _ = train(trainer(1), corpus)
    Path(run.result["uri"], "expid_state_0.pt").unlink()
    with pytest.raises(expid.ConfigError, match="has lost expid_state_0.pt"):
        train(trainer(2), corpus)


def test_an_interruption_is_not_done(corpus, client):
    run, _ = train(trainer(3), corpus, Steps(5, stop))
    assert (run.result, next(client.attempts(run.ids["run"]))["outcome"]) == (None, "failed")
    assert train(resumed := trainer(3), corpus)[1] == 7
    assert same(resumed, fresh(3))


def test_a_lost_claim_stops_training(corpus, client):
    def invalidate(control):
        client.invalidate(client.ids(corpus=corpus)["ids"]["encoded"], "a bug")

    with pytest.raises(expid.ClaimLost):
        train(trainer(3, save_steps=4), corpus, steps := Steps(2, invalidate))
    assert steps.count == 4


@pytest.mark.parametrize("budget", [{"epochs": 1.3}, {"epochs": 1, "max_steps": 6}])
def test_budgets_that_end_inside_an_epoch(corpus, budget):
    assert train(first := trainer(**budget), corpus)[1] == 6
    assert train(second := trainer(**budget), corpus)[0].done
    assert same(first, second)


def test_early_stopping_across_an_interruption(corpus, client):
    arguments = {"eval_strategy": "epoch", "save_strategy": "epoch", "load_best_model_at_end": True}

    def objects():
        return {"callbacks": [transformers.EarlyStoppingCallback(3, early_stopping_threshold=9)]}

    unbroken = fresh(9, objects(), **arguments)
    train(trainer(9, objects(), **arguments), corpus, Steps(8, stop))
    run, _ = train(resumed := trainer(9, objects(), **arguments), corpus)
    assert resumed.state.global_step == unbroken.state.global_step == 16
    assert [a["outcome"] for a in client.attempts(run.ids["run"])] == ["failed", "stopped_early"]
    assert train(again := trainer(9, objects(), **arguments), corpus)[0].done
    assert same(resumed, unbroken) and same(again, unbroken)


def test_an_early_stop_at_the_budget_is_not_trained_past(corpus):
    def stopping(epochs):
        callbacks = [transformers.EarlyStoppingCallback(2, early_stopping_threshold=9)]
        arguments = {"eval_strategy": "epoch", "metric_for_best_model": "loss"}
        return trainer(epochs, {"callbacks": callbacks}, **arguments)

    assert train(short := stopping(3), corpus)[1] == 12
    run, steps = train(long := stopping(9), corpus)
    assert (run.action, steps, run.result["epoch"]) == ("resume", 0, 3)
    assert same(long, short)
    assert [train(stopping(epochs), corpus)[0].action for epochs in (3, 9)] == ["done"] * 2


class Halve(transformers.TrainerCallback):
    def on_train_end(self, args, state, control, model, **objects):
        model.lm_head.weight.data /= 2


def test_what_a_callback_does_at_the_end_is_part_of_the_result(corpus):
    def halved(epochs):
        return trainer(epochs, {"callbacks": [Halve()]}, save_strategy="epoch")

    train(first := halved(2), corpus)
    run, _ = train(second := halved(2), corpus)
    assert run.done and same(first, second)
    assert train(shorter := halved(1), corpus)[1] == 0
    assert same(shorter, fresh(1, {"callbacks": [Halve()]}))
    assert train(longer := halved(3), corpus)[1] == 4
    assert same(longer, fresh(3, {"callbacks": [Halve()]}))


def test_a_time_limit_is_for_one_attempt(corpus):
    class Limit(transformers.TrainerCallback):
        def on_train_begin(self, args, state, control, **objects):
            self.start = time.time()

    train(trainer(2, {"callbacks": [Limit()]}), corpus, Steps(3, stop))
    now = time.time()
    assert train(trainer(2, {"callbacks": [limit := Limit()]}), corpus)[1] == 5
    assert limit.start >= now


def test_a_stream_that_runs_dry_is_done(corpus):
    class Once(torch.utils.data.IterableDataset):
        rows = tiny.dataset()

        def __iter__(self):
            rows, self.rows = self.rows, []
            return iter(rows)

    arguments = {"max_steps": 9, "accelerator_config": {"dispatch_batches": False}}
    assert train(trainer(1, {"train_dataset": Once()}, **arguments), corpus)[1] == 4
    run, _ = train(trainer(1, {"train_dataset": Once()}, **arguments), corpus)
    assert run.done, run.next["reason"]


def test_another_version_is_refused_before_training(corpus, monkeypatch):
    made = trainer(1)
    monkeypatch.setattr(expid.transformers.transformers, "__version__", "4.57.6")
    with pytest.raises(expid.ConfigError, match="works with Transformers 5.17, and this is 4.57.6"):
        train(made, corpus)
    assert made.state.global_step == 0


def test_the_versions_of_libraries_do_not_count():
    described = json.dumps(fields(trainer(1, {"model": setups.adapted()})))
    assert '"lora_dropout": 0.1' in described
    assert transformers.__version__ not in described and peft.__version__ not in described


def test_what_accelerate_launch_sets_counts(monkeypatch):
    def described(**variables):
        with monkeypatch.context() as patch:
            for name, value in variables.items():
                patch.setenv(name, value)
            accelerate.state.AcceleratorState._reset_state()
            made = trainer(1)
            # Accelerate makes these two from the environment only where there are GPUs.
            if "FSDP_VERSION" in variables:
                made.accelerator.state.fsdp_plugin = accelerate.FullyShardedDataParallelPlugin()
                made.is_fsdp_enabled = True
            if "PARALLELISM_CONFIG_TP_SIZE" in variables:
                made.accelerator.state.parallelism_config = accelerate.ParallelismConfig()
            try:
                return json.dumps(fields(made))
            finally:
                accelerate.state.AcceleratorState._reset_state()

    launches = [
        {},
        {"ACCELERATE_MIXED_PRECISION": "bf16"},
        {"ACCELERATE_DYNAMO_BACKEND": "eager"},
        {"FSDP_VERSION": "1", "FSDP_SHARDING_STRATEGY": "FULL_SHARD"},
        {"FSDP_VERSION": "1", "FSDP_SHARDING_STRATEGY": "NO_SHARD"},
        {"PARALLELISM_CONFIG_TP_SIZE": "2"},
        {"PARALLELISM_CONFIG_TP_SIZE": "1", "PARALLELISM_CONFIG_CP_SIZE": "2"},
    ]
    found = [described(**variables) for variables in launches]
    assert len(set(found)) == len(found)
    assert found == [described(**variables) for variables in launches]
    # The Trainer takes its accumulation from its arguments, whatever the launcher says.
    spelt_out = {"ACCELERATE_DYNAMO_BACKEND": "NO", "ACCELERATE_GRADIENT_ACCUMULATION_STEPS": "2"}
    assert described(**spelt_out) == found[0]


class Weighted(transformers.Trainer):
    def __init__(self, weight=1.0, **parts):
        super().__init__(**parts)
        self.weights = weight  # a name that the Trainer's own code has too


class Smoothed(transformers.GPT2LMHeadModel):
    def __init__(self, smoothing):
        super().__init__(tiny.model().config)
        self.smoothing = smoothing


class Fold(torch.utils.data.Dataset):
    def __init__(self, file, block_size):
        self.file, self.block_size = file, block_size

    def __len__(self):
        return tiny.SAMPLES


def edited(edit):
    model = tiny.model()
    edit(model)
    return {"model": model}


def optimized(rate, schedule=None):
    model = tiny.model()
    optimizer = torch.optim.SGD(model.parameters(), rate)
    scheduler = schedule and torch.optim.lr_scheduler.LambdaLR(optimizer, schedule)
    return {"model": model, "optimizers": (optimizer, scheduler)}


def scaled(factor):
    return lambda step: factor * step


def variants():
    def adapted(**settings):
        return {"model": setups.adapted(**settings)}

    table = setups.table()

    objects = [
        {},
        {"model": tiny.model(seed=1)},
        {"train_dataset": tiny.dataset(15)},
        {"train_dataset": torch.utils.data.Subset(tiny.dataset(32), range(16))},
        {"train_dataset": torch.utils.data.Subset(tiny.dataset(32), range(16, 32))},
        {"train_dataset": Fold("1.txt", 8)},
        {"train_dataset": Fold("2.txt", 8)},
        {"train_dataset": Fold("2.txt", 4)},
        {"train_dataset": tiny.dataset(32)[16:]},
        edited(lambda model: model.set_attn_implementation("eager")),
        edited(lambda model: model.register_forward_hook(print)),
        {"data_collator": lambda rows: rows},
        {"data_collator": lambda rows: rows[::-1]},
        {"callbacks": [transformers.EarlyStoppingCallback(1)]},
        {"callbacks": [transformers.EarlyStoppingCallback(2)]},
        {"optimizer_cls_and_kwargs": (torch.optim.SGD, {"lr": 1})},
        edited(lambda model: model.transformer.wpe.requires_grad_(False)),
        edited(lambda model: setattr(model.transformer.drop, "p", 0.5)),
        edited(lambda model: setattr(model.config, "n_inner", 3)),
        edited(lambda model: setattr(model, "loss_function", torch.sum)),
        edited(lambda model: setattr(model.lm_head, "scale", torch.ones(2))),
        edited(lambda model: model.lm_head.register_forward_hook(print)),
        {"model": Smoothed(0.1)},
        {"model": Smoothed(0.2)},
        adapted(),
        adapted(lora_alpha=2),
        {"train_dataset": table},
        {"train_dataset": table.select(range(8))},
        {"train_dataset": table.select(range(8, 16))},
        {"train_dataset": table.with_transform(scaled(1))},
        {"train_dataset": table.with_transform(scaled(2))},
        optimized(0.1),
        optimized(0.2),
        optimized(0.1, scaled(1)),
        optimized(0.1, scaled(2)),
    ]
    made = [trainer(1, parts) for parts in objects]
    made += [trainer(1, {"weight": weight}, Weighted) for weight in (1.0, 2.0)]
    made.append(trainer(1))
    made[-1].args.alpha = 0.5
    return made


def test_whatever_changes_the_weights_counts():
    first, second = ([json.dumps(fields(t)) for t in variants()] for _ in range(2))
    assert first == second
    assert len(set(first)) == len(first)
    assert "0x" not in "".join(first)


def test_a_name_for_the_weights_does_not_hide_an_edited_layer():
    tiny.model().save_pretrained("base")
    model = transformers.GPT2LMHeadModel.from_pretrained("base")
    assert "layers" not in fields(trainer(1, {"model": model}), base_model="a")["objects"]
    model.transformer.drop.p = 0.5
    assert "layers" in fields(trainer(1, {"model": model}), base_model="a")["objects"]


def test_the_side_of_the_padding_counts():
    def described(side):
        words = tokenizers.Tokenizer(tokenizers.models.WordLevel({"a": 0}, "a"))
        tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=words, padding_side=side)
        return fields(trainer(1, {"processing_class": tokenizer}))

    assert described("left") != described("right")


def test_the_options_that_a_method_reads_count():
    def described(**given):
        options = argparse.Namespace(**given)

        class Scaled(transformers.Trainer):
            def compute_loss(self, *inputs, **more):
                return options.alpha * super().compute_loss(*inputs, **more)

        return fields(trainer(1, kind=Scaled))

    assert described(alpha=1, out="a") == described(alpha=1, out="b") != described(alpha=2, out="a")


def test_secrets_and_what_cannot_be_read():
    callback = transformers.TrainerCallback()
    callback.webhook = "hunter2"
    assert "hunter2" not in json.dumps(fields(trainer(1, {"callbacks": [callback]})))
    callback.batches = (n for n in range(3))
    with pytest.raises(expid.ConfigError, match="TrainerCallback/batches is a builtins.generator"):
        fields(trainer(1, {"callbacks": [callback]}))
    assert fields(trainer(1, {"callbacks": [callback]}), ignore=[callback]) == fields(trainer(1))


def adopt(corpus, *words, status=0):
    done = cli("adopt", "--content-id", corpus, "--code", "v1", "--json", *words, status=status)
    return done.stderr if status else json.loads(done.stdout)


def test_adopt(corpus, client):
    arguments = {"save_strategy": "epoch", "seed": 2**31 + 5, "hub_token": "hunter2"}
    fresh(4, **arguments)
    os.remove("fresh/checkpoint-16/trainer_state.json")
    Path("fresh/checkpoint-12/optimizer.pt").write_text("")
    asked = adopt(corpus, "fresh", status=2)
    assert "--base-model" in asked and "--train-samples" in asked

    told = ["--base-model", "seed-0", "--train-samples", tiny.SAMPLES]
    report = adopt(corpus, *told, "fresh/")
    assert [c["epoch"] for c in report["adopted"]] == [1, 2]
    assert [Path(c["uri"]).name for c in report["left_out"]] == ["checkpoint-12", "checkpoint-16"]
    assert adopt(corpus, *told, "fresh") == report
    assert b"hunter2" not in client.preimage(report["adopted"][0]["model"])

    resumed = trainer(4, **arguments)
    run, steps = train(resumed, corpus, base_model="seed-0", ignore=[resumed.train_dataset])
    assert (run.ids["run"], steps) == (report["adopted"][0]["run"], 8)
    assert same(resumed, fresh(4, **arguments, output_dir="again"))


def test_adopt_tells_a_resume_from_a_warm_start(corpus):
    def adopted_model(directory, path):
        fresh(1, save_strategy="epoch", output_dir=directory, resume_from_checkpoint=path)
        told = ["--base-model", "seed-0", "--train-samples", tiny.SAMPLES]
        return adopt(corpus, *told, directory)["adopted"][0]["model"]

    plain = adopted_model("a", None)
    assert adopted_model("b/", "b/checkpoint-2/") == plain
    assert adopted_model("c", "a/checkpoint-4") != plain


def test_adopt_with_objects(corpus):
    arguments = {"eval_strategy": "epoch", "metric_for_best_model": "loss"}

    def objects():
        return {"callbacks": [transformers.EarlyStoppingCallback(5)]}

    fresh(2, objects(), **arguments)
    assert "--fields" in adopt(
        corpus, "--base-model", "a", "--train-samples", 16, "fresh", status=2
    )
    Path("fields.json").write_text(json.dumps(fields(trainer(2, objects(), **arguments))))
    adopt(corpus, "--fields", "fields.json", "fresh")
    assert train(trainer(2, objects(), **arguments), corpus)[0].done


def test_adopt_a_run_that_loaded_its_best(corpus, client):
    (unbroken := setups.make("the best by steps", 3, output_dir="fresh")).train()
    Path("fields.json").write_text(json.dumps(fields(setups.make("the best by steps", 3))))
    adopted = adopt(corpus, "--fields", "fields.json", "fresh")["adopted"]
    best = os.path.realpath(unbroken.state.best_model_checkpoint)
    assert best in [each["uri"] for each in adopted if each["best"]]
    run, steps = train(again := setups.make("the best by steps", 3), corpus)
    assert steps == 0 and same(again, unbroken)
    assert run.result["metrics"]["eval_loss"] == unbroken.evaluate()["eval_loss"]


@pytest.mark.parametrize(("schedule", "adopted"), [("constant", [4, 8]), ("linear", [4])])
def test_adopt_a_directory_that_was_extended_by_hand(corpus, schedule, adopted):
    fresh(1, lr_scheduler_type=schedule)
    trainer(2, lr_scheduler_type=schedule, output_dir="fresh").train(resume_from_checkpoint=True)
    report = adopt(corpus, "--base-model", "a", "--train-samples", 16, "fresh")
    assert [c["step"] for c in report["adopted"]] == adopted


def test_expid_run_records_the_trainers_checkpoints(corpus, client):
    script = (
        "import sys, tiny_transformers as t; _, epochs, out, resume = sys.argv;"
        "t.trainer(int(epochs), output_dir=out).train(resume_from_checkpoint=resume or None)"
    )

    def run(epochs):
        config = {"num_train_epochs": epochs, "lr_scheduler_type": "constant"}
        Path("args.json").write_text(json.dumps(config))
        options = ["--profile", "transformers", "--content-id", corpus, "--code", "v1"]
        command = [sys.executable, "-c", script, "{epochs}", "{output_dir}", "{checkpoint}"]
        return cli("run", *options, "args.json", "--", *command).stderr

    assert "start:" in run(1)
    assert "resume:" in run(2)
    result = run(2).split("the result is in ")[1].strip()
    assert same(transformers.GPT2LMHeadModel.from_pretrained(result), fresh(2))


def test_expid_run_records_the_best_weights_with_their_own_metrics(corpus, client):
    best = {"eval_strategy": "epoch", "save_strategy": "epoch", "load_best_model_at_end": True}
    best |= {"greater_is_better": True}  # so that the best is not the last
    script = (
        "import sys, tiny_transformers as t;"
        f"trainer = t.trainer(3, output_dir=sys.argv[1], **{best});"
        "trainer.train(); trainer.save_model()"
    )
    Path("args.json").write_text(json.dumps(best | {"num_train_epochs": 3}))
    options = ["--profile", "transformers", "--content-id", corpus, "--code", "v1", "--print", "id"]
    printed = cli("run", *options, "args.json", "--", sys.executable, "-c", script, "{output_dir}")

    result, plain = client.checkpoint(printed.stdout.strip()), fresh(3, **best)
    assert plain.state.best_global_step < plain.state.global_step
    assert result["metrics"]["eval_loss"] == plain.state.best_metric
    assert same(transformers.GPT2LMHeadModel.from_pretrained(result["uri"]), plain)
