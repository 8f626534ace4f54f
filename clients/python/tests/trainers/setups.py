"""Set-ups of the Trainer whose resumes are tested, and the trial that each is put through.

As a script under torchrun: CORPUS NAME..., to try those set-ups on several processes.
"""

import collections
import contextlib
import copy
import functools
import gc
import os
import random
import sys

import datasets
import numpy
import peft
import tiny_transformers as tiny
import tokenizers
import torch
import transformers
from tiny_transformers import Steps

datasets.disable_progress_bars()
gc.freeze()  # Each training collects garbage first, and would go through all these imports.
# PyTorch waits this long for each persistent worker of a loader that is collected as garbage.
torch.utils.data._utils.MP_STATUS_CHECK_INTERVAL = 0.1
WORKERS = {"dataloader_num_workers": 1}
PERSISTENT = WORKERS | {"dataloader_persistent_workers": True}
BY_EPOCH = {"eval_strategy": "epoch", "save_strategy": "epoch"}
BY_STEPS = {"eval_strategy": "steps", "eval_steps": 3}
BEST = {"load_best_model_at_end": True, "learning_rate": 0.05}
IN_STEPS = {"max_steps": None}  # which `make` fills in


def table():
    rows = [row["input_ids"].tolist() for row in tiny.dataset()]
    return datasets.Dataset.from_dict({"input_ids": rows, "labels": rows, "unused": rows})


def masking(**options):
    words = {str(n): n for n in range(16)}
    tokenizer = transformers.PreTrainedTokenizerFast(
        tokenizer_object=tokenizers.Tokenizer(tokenizers.models.WordLevel(words, "0")),
        pad_token="0",
        mask_token="1",
    )
    return transformers.DataCollatorForLanguageModeling(tokenizer, mlm_probability=0.6, **options)


class Noisy(torch.utils.data.Dataset):
    def __init__(self):
        self.rows = tiny.dataset()
        self.generator = numpy.random.default_rng(0)

    def __len__(self):
        return len(self.rows)

    def __getitem__(self, at):
        shift = random.randrange(4) + self.generator.integers(4) + int(torch.randint(4, ()))
        return {name: (row + shift) % 16 for name, row in self.rows[at].items()}


class Cached(Noisy):
    """Each sample is drawn once, when it is first read."""

    def __init__(self):
        super().__init__()
        self.cache = {}

    def __getitem__(self, at):
        if at not in self.cache:
            self.cache[at] = super().__getitem__(at)
        return self.cache[at]


class Stream(torch.utils.data.IterableDataset):
    """Five batches a pass, through a shuffle buffer. It counts its passes."""

    def __init__(self, draw=random.randrange):
        self.rows, self.draw, self.passes = tiny.dataset(20), draw, 0

    def __iter__(self):
        self.passes += 1
        buffer = []
        for row in self.rows[self.passes :] + self.rows[: self.passes]:
            buffer.append(row)
            if len(buffer) == 6:
                yield buffer.pop(self.draw(6))
        yield from buffer


def stream(name):
    return Stream({"python": lambda n: random.randrange(n), "torch": torch_draw}[name])


def torch_draw(bound):
    return int(torch.randint(bound, ()))


def shifted(rows, generator, by=0):
    batch = transformers.default_data_collator(rows)
    return batch | {"labels": (batch["labels"] + by + generator.randrange(4)) % 16}


def counting():
    calls, generator = 0, random.Random(0)

    def collate(rows):
        nonlocal calls
        calls += 1
        return shifted(rows, generator, calls)

    return collate


class Shuffled(transformers.Trainer):
    """Its loader has a seed of its own, and its loss has a memory."""

    def get_train_dataloader(self):
        seeded = {"shuffle": True, "generator": torch.Generator().manual_seed(1)}
        return torch.utils.data.DataLoader(self.train_dataset, 4, **seeded)

    def compute_loss(self, *inputs, **more):
        self.losses = getattr(self, "losses", 0) + 1
        return super().compute_loss(*inputs, **more) / self.losses


class Curriculum(transformers.TrainerCallback):
    """Acts at each epoch on the rate, on the layers, and by what it remembers."""

    def __init__(self):
        self.seen = collections.defaultdict(list)

    def on_epoch_begin(self, args, state, control, model, optimizer, **objects):
        optimizer.param_groups[0]["weight_decay"] += 0.1
        model.transformer.drop.p += 0.05
        model.transformer.wpe.requires_grad_(not model.transformer.wpe.weight.requires_grad)

    def on_step_end(self, args, state, control, model, **objects):
        self.seen["norm"].append(model.lm_head.weight.norm().item())

    def on_epoch_end(self, args, state, control, model, **objects):
        model.lm_head.weight.data *= self.seen["norm"][0] / self.seen["norm"][-1]


class Average(transformers.TrainerCallback):
    def on_train_begin(self, args, state, control, model, **objects):
        self.mean = {name: value.clone() for name, value in model.state_dict().items()}

    def on_step_end(self, args, state, control, model, **objects):
        for name, value in model.state_dict().items():
            self.mean[name].lerp_(value, 0.5)

    def on_train_end(self, args, state, control, model, **objects):
        model.load_state_dict(self.mean)


class Critic(transformers.TrainerCallback):
    """Trains a layer of its own, and keeps a score for many things of which few ever change."""

    def __init__(self):
        self.layer = torch.nn.Linear(8, 1)
        self.optimizer = torch.optim.Adam(self.layer.parameters(), 0.1)
        self.scores = [[0.0] * 5000, numpy.zeros(5000), torch.zeros(5000)]

    def on_step_end(self, args, state, control, model, **objects):
        (score := self.layer(model.lm_head.weight.data).square().mean()).backward()
        self.optimizer.step()
        self.optimizer.zero_grad()
        for scores in self.scores:
            scores[7] += score.item()
            model.lm_head.weight.data += float(scores[7]) / 100


class Precise(torch.optim.SGD):
    """Keeps a copy of each weight in a wider type."""

    def step(self, closure=None):
        for weight in (it for group in self.param_groups for it in group["params"]):
            copy = self.state[weight].setdefault("copy", weight.data.double())
            weight.data.copy_(copy.sub_(weight.grad.double() / 30))


def critic():
    torch.manual_seed(0)
    return [Critic()]


class Teacher(transformers.TrainerCallback):
    def on_train_begin(self, args, state, control, model, **objects):
        self.teacher = copy.deepcopy(model)

    def on_step_end(self, args, state, control, model, **objects):
        model.lm_head.weight.data.lerp_(self.teacher.lm_head.weight.data, 0.1)


class Shrink(transformers.TrainerCallback):
    def on_train_begin(self, args, state, control, model, **objects):
        model.lm_head.weight.data /= 2


class Surgery(transformers.TrainerCallback):
    def __init__(self, part):
        self.part = part

    def on_step_end(self, args, state, control, model, lr_scheduler, **objects):
        match state.global_step == 2 and self.part:
            case "hook":
                model.lm_head.weight.register_hook(lambda gradient: gradient * 0)
            case "layer":
                model.transformer.drop = torch.nn.Dropout(0.7)
            case "method":
                model.transformer.drop.forward = lambda inputs: inputs
            case "schedule":
                lr_scheduler.lr_lambdas = [lambda step: 0.5] * 2


class ShortEpochs(transformers.TrainerCallback):
    def on_step_end(self, args, state, control, **objects):
        control.should_epoch_stop = state.global_step % 3 == 0


def adapted(**more):
    settings = {"r": 2, "lora_dropout": 0.1, "target_modules": ["c_attn", "c_fc"]}
    return peft.get_peft_model(tiny.model(), peft.LoraConfig(**settings | more))


def setup(arguments=None, resume="exact", kind=transformers.Trainer, **makers):
    """`resume` is the worst that its checkpoints are marked as."""
    return {"arguments": arguments or {}, "resume": resume, "kind": kind, "makers": makers}


def callback(kind, *arguments):
    return lambda: [kind(*arguments)]


SETUPS = {
    "plain": setup(),
    "no saves": setup({"save_strategy": "no"}),
    "a budget in steps": setup(IN_STEPS),
    "evaluation by epoch": setup(
        {"eval_strategy": "epoch", "save_steps": 2, "eval_on_start": True}
    ),
    "all by epoch": setup(BY_EPOCH | {"logging_strategy": "epoch"}),
    "all by epoch, in steps": setup(BY_EPOCH | IN_STEPS),
    "evaluation by steps": setup(BY_STEPS),
    "uneven accumulation": setup(
        {"gradient_accumulation_steps": 3, "per_device_train_batch_size": 1},
        train_dataset=lambda: tiny.dataset(10),
        data_collator=masking,
    ),
    "ignore_data_skip": setup({"ignore_data_skip": True}),
    "grouped by length": setup({"train_sampling_strategy": "group_by_length"}),
    "no seedable sampler": setup({"accelerator_config": {"use_seedable_sampler": False}}),
    "a plateau": setup(
        BY_EPOCH
        | {"lr_scheduler_type": "reduce_lr_on_plateau", "lr_scheduler_kwargs": {"patience": 0}}
    ),
    "a table": setup(train_dataset=table),
    "adapters": setup(BY_EPOCH, model=adapted, train_dataset=table),
    "masking": setup(BY_STEPS, data_collator=masking),
    "seeded masking": setup(BY_STEPS, data_collator=lambda: masking(seed=1)),
    "a counting collator": setup(data_collator=counting),
    "a generator as an argument": setup(
        data_collator=lambda: functools.partial(shifted, generator=random.Random(0))
    ),
    "augmentation": setup(train_dataset=Noisy),
    "a cache": setup(resume="lossy", train_dataset=Cached),
    "a seeded loader": setup(kind=Shuffled),
    "workers": setup(WORKERS, train_dataset=Noisy),
    "persistent workers": setup(PERSISTENT | BY_EPOCH),
    "random persistent workers": setup(PERSISTENT, "random", train_dataset=Noisy),
    "a stream": setup(IN_STEPS, train_dataset=lambda: stream("python"), data_collator=masking),
    "a stream with accumulation": setup(
        IN_STEPS | {"gradient_accumulation_steps": 2}, train_dataset=lambda: stream("python")
    ),
    "a stream that draws as dropout does": setup(
        IN_STEPS, "lossy", train_dataset=lambda: stream("torch")
    ),
    "a streamed table": setup(
        IN_STEPS | {"eval_strategy": "epoch"},
        train_dataset=lambda: table().to_iterable_dataset(4).shuffle(seed=0, buffer_size=4),
    ),
    "a curriculum": setup(callbacks=callback(Curriculum)),
    "an optimizer with wider copies": setup(optimizer_cls_and_kwargs=lambda: (Precise, {})),
    "a second optimizer": setup(callbacks=critic),
    "averaging": setup(callbacks=callback(Average)),
    "a copy of the model": setup(resume="lossy", callbacks=callback(Teacher)),
    "a change at the start": setup(resume="lossy", callbacks=callback(Shrink)),
    "the best by epoch": setup(BEST | BY_EPOCH | {"save_total_limit": 1}),
    "the best by steps": setup(BEST | {"eval_strategy": "steps", "eval_steps": 1, "save_steps": 3}),
    "saving only the best": setup(BEST | BY_STEPS | {"save_strategy": "best"}),
    "a best that is not loaded": setup(
        BY_EPOCH | {"metric_for_best_model": "loss", "save_total_limit": 1, "learning_rate": 0.05}
    ),
    "patience": setup(
        BEST | BY_STEPS | {"restore_callback_states_from_checkpoint": True},
        callbacks=callback(transformers.EarlyStoppingCallback, 3, 9),
    ),
}


def make(name, epochs, **more):
    """An epoch is four steps. A budget in steps ends inside one."""
    chosen = SETUPS[name]
    arguments = {"save_steps": 3, "logging_steps": 2} | chosen["arguments"] | more
    arguments.setdefault("per_device_train_batch_size", 4 // int(os.getenv("WORLD_SIZE", 1)))
    arguments["per_device_eval_batch_size"] = 2
    if "max_steps" in arguments:
        arguments["max_steps"] = 4 * epochs - 1
    objects = {part: maker() for part, maker in chosen["makers"].items()}
    held_out = {"eval_dataset": tiny.dataset(20)[16:]}
    return tiny.trainer(epochs, held_out | objects, chosen["kind"], **copy.deepcopy(arguments))


def outcome(trainer):
    """What a script can see after training, but for timings and the output directory."""
    state = trainer.state
    timeless = [
        {k: repr(v) for k, v in entry.items() if not k.endswith(("runtime", "_per_second"))}
        for entry in state.log_history
    ]
    if isinstance(trainer.train_dataset, torch.utils.data.IterableDataset):
        timeless = [entry | {"epoch": None} for entry in timeless]  # a fraction of the budget
    best = state.best_model_checkpoint
    return {
        "weights": {name: value.tolist() for name, value in trainer.model.state_dict().items()},
        "modes": [layer.training for layer in trainer.model.modules()],
        "steps": (state.global_step, state.max_steps, state.num_train_epochs),
        "best": (state.best_metric, best and os.path.isdir(best) and os.path.basename(best)),
        "history": timeless if state.is_world_process_zero else None,
    }


def stop(control):
    control.should_training_stop = True


def crash(control):
    raise ZeroDivisionError


def trial(name, corpus, **options):
    """Trains one epoch, and then three, with two stops and a crash. Gives what each launch did.

    Each result that claims to be exact is compared with that of a plain Trainer.
    """
    unbroken = make(name, 3, output_dir=f"unbroken-{corpus}")
    unbroken.train()
    launches = []
    for epochs, at, action in [(1, 0, None), (3, 5, stop), (3, 8, stop), (3, 10, crash)]:
        steps = Steps(at, action)
        with contextlib.suppress(ZeroDivisionError):
            tiny.train(make(name, epochs), corpus, steps, **options)
        launches.append(steps.count)
    for action in ("trains", "is done"):
        trainer = make(name, 3)
        run, count = tiny.train(trainer, corpus, **options)
        assert run.done == (action == "is done"), run.next["reason"]
        if run.result["exact"]:
            found, expected = outcome(trainer), outcome(unbroken)
            for part in expected:
                assert found[part] == expected[part], f"{name} {action}: {part}"
        launches.append(count)
    return run, launches


if __name__ == "__main__":
    for at, name in enumerate(sys.argv[2:]):
        run, launches = trial(name, f"{sys.argv[1]}-{at}")
        assert run.result["exact"] and launches[-2] <= 4, (name, launches)
    # Gloo aborts a process that exits while one of its threads is still freeing a tensor.
    torch.distributed.barrier()
    torch.distributed.destroy_process_group()
