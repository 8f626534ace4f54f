"""The Transformers `Trainer`: call `expid.transformers.train(trainer, ...)` for `trainer.train()`.

src/cli/commands/adopt.c makes the same config from an output directory. Change both together.
"""

import copy
import dataclasses
import hashlib
import json
import logging
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Unpack

import torch
import transformers
from accelerate.utils import broadcast_object_list
from transformers import trainer_callback, trainer_utils

from . import tensors
from .calls import Config
from .client import Client
from .configs import add_fields, plain
from .errors import ConfigError
from .launcher import Options, Run
from .locations import is_present
from .objects import Observer, length, present, warn_of_near_miss
from .ranks import Ranks
from .sources import assigned_attributes, is_own

log = logging.getLogger("expid")

_HUB_TOKENS = ("hub_token", "push_to_hub_token")
_INCOMPLETE = "checkpoint-is-incomplete.txt"
_STATE = "trainer_state.json"
_WEIGHTS = ("*.safetensors", "*_model*.bin", "pytorch_model_fsdp*", "*/*.safetensors")
_OPTIMIZER = ("*optimizer*", "global_step*")
_FINAL = "final"
_REPORTERS = (
    "transformers.integrations.",
    "transformers.trainer_jit_checkpoint",
    "transformers.utils.notebook",
)
_STOCK_CALLBACKS = (
    transformers.DefaultFlowCallback,
    transformers.PrinterCallback,
    transformers.ProgressCallback,
)


def _arguments(args: Any) -> dict[str, Any]:
    """As `args.to_dict()`, which would also hide a setting such as `eos_token`."""
    dump: dict[str, Any] = args.to_dict()
    for name in [name for name in dump if name.endswith("_token")]:
        value = getattr(args, name)
        if name in _HUB_TOKENS:
            del dump[name]
        elif isinstance(value, str):
            dump[name] = "sha256:" + hashlib.sha256(value.encode()).hexdigest()
        else:
            dump[name] = value
    if isinstance(args.deepspeed, str):
        dump["deepspeed"] = args.hf_deepspeed_config.config
    return dict(plain(dump, "/model"))


def _model_config(trainer: Any, observer: Observer) -> dict[str, Any]:
    """What the model's config.json will say."""
    model = trainer.accelerator.unwrap_model(trainer.model, keep_torch_compile=False)
    if hasattr(model, "get_base_model"):
        model = model.get_base_model()
    if not isinstance(model, transformers.PreTrainedModel):
        return observer.instance(model, "model", without=vars(torch.nn.Module()))
    if isinstance(
        trainer.processing_class,
        (transformers.PreTrainedTokenizerBase, transformers.ProcessorMixin),
    ):
        align: Any = trainer_utils.align_special_tokens
        align(model, trainer.processing_class)
    config: dict[str, Any] = json.loads(model.config.to_json_string())
    config["architectures"] = [type(model).__name__]
    config["dtype"] = str(model.dtype).removeprefix("torch.")
    # Training sets these two as it goes.
    config.pop("use_cache", None)
    if config.get("problem_type") == "single_label_classification":
        del config["problem_type"]
    return config


def _own_parts(value: Any, base: type, observer: Observer, place: str) -> dict[str, Any] | None:
    """What a subclass, or an assignment, has added to an instance of `base`."""
    stock = assigned_attributes(*base.__mro__)
    described = observer.instance(value, place, without=stock | vars(torch.nn.Module()).keys())
    return described if type(value) is not base or described["init_args"] else None


def _callbacks(trainer: Any, observer: Observer) -> list[Any]:
    return [
        observer.instance(callback, type(callback).__name__)
        for callback in trainer.callback_handler.callbacks
        if type(callback) not in _STOCK_CALLBACKS
        and not type(callback).__module__.startswith(_REPORTERS)
        and not observer.ignores(callback)
    ]


def _launcher_settings(trainer: Any) -> dict[str, Any]:
    """What `accelerate launch` and the visible GPUs decide, where the arguments do not say it."""
    args, state = trainer.args, trainer.accelerator.state
    stated = "bf16" if args.bf16 else "fp16" if args.fp16 else "no"
    by_plugin = trainer.is_deepspeed_enabled and not args.deepspeed
    return {
        "data_parallel": args.n_gpu if args.n_gpu > 1 else None,
        "mixed_precision": state.mixed_precision if state.mixed_precision != stated else None,
        "deepspeed": state.deepspeed_plugin.deepspeed_config if by_plugin else None,
        "fsdp": True if trainer.is_fsdp_enabled and not args.fsdp else None,
    }


def _added_arguments(args: Any) -> dict[str, Any]:
    """What a script has hung on the arguments, which `to_dict` leaves out."""
    stock = args.to_dict().keys() | assigned_attributes(*transformers.TrainingArguments.__mro__)
    return {k: v for k, v in vars(args).items() if k not in stock and k[0] != "_"}


def _attention(model: Any) -> str | None:
    """The kernel, unless it is the default. The config's file does not say which."""
    if not isinstance(model, transformers.PreTrainedModel):
        return None
    kernel: str | None = model.config._attn_implementation
    return None if kernel == ("sdpa" if model._supports_sdpa else "eager") else kernel


def _edited_layers(model: Any, observer: Observer) -> str | None:
    """The layers' settings, unless the model's config gives the same."""
    layers = observer.layers(model, "model")
    if not type(model).__module__.startswith("transformers."):
        return layers
    with torch.device("meta"), torch.random.fork_rng(devices=[]):
        blank = type(model)(copy.deepcopy(model.config))
    observer.know(blank.config, "model_config")
    return None if observer.layers(blank, "model") == layers else layers


def _objects(trainer: Any, observer: Observer) -> dict[str, Any]:
    """What was passed to the Trainer besides its arguments."""
    args, model = trainer.args, trainer.model
    padding = transformers.DataCollatorWithPadding(trainer.processing_class)
    is_stock_collator = trainer.data_collator in (transformers.default_data_collator, padding)
    is_steered = args.metric_for_best_model is not None
    side = getattr(trainer.processing_class, "padding_side", "right")
    passed = {
        "args": _added_arguments(args),
        "attention": _attention(model),
        "padding_side": side if trainer.data_collator == padding and side != "right" else None,
        "optimizer_cls_and_kwargs": trainer.optimizer_cls_and_kwargs,
        "lr_scheduler": trainer.lr_scheduler,
        "data_collator": None if is_stock_collator else trainer.data_collator,
        "compute_loss_func": trainer.compute_loss_func,
        "loss_function": vars(model).get("_loss_function"),
        "compute_metrics": trainer.compute_metrics if is_steered else None,
        "preprocess_logits": trainer.preprocess_logits_for_metrics if is_steered else None,
        "peft": {name: _peft(c) for name, c in getattr(model, "peft_config", {}).items()} or None,
    } | _launcher_settings(trainer)
    objects = {name: observer.describe(value, name) for name, value in passed.items()}
    objects["trainer"] = _own_parts(trainer, transformers.Trainer, observer, "trainer")
    if isinstance(model, transformers.PreTrainedModel) and is_own(type(model).__module__):
        objects["model"] = _own_parts(model, transformers.PreTrainedModel, observer, "model")
    objects["train_dataset"] = observer.dataset(trainer.train_dataset, "train_dataset")
    if args.eval_strategy != "no":
        objects["eval_dataset"] = observer.dataset(trainer.eval_dataset, "eval_dataset")
    objects["callbacks"] = _callbacks(trainer, observer)
    objects["frozen"] = tensors.frozen(model)
    if trainer.optimizer is not None:
        objects["optimizer"] = observer.optimizer(trainer.optimizer, model, "optimizer")
    return objects | observer.budget_read(args.num_train_epochs, args.max_steps)


def _peft(config: Any) -> dict[str, Any]:
    settings = {field.name: getattr(config, field.name) for field in dataclasses.fields(config)}
    return settings | {"base_model_name_or_path": None}  # `base_model` says which


def _samples(dataset: object) -> object:
    if isinstance(dataset, dict):
        return {name: length(part) for name, part in dataset.items()}
    return length(dataset)


def describe(
    trainer: transformers.Trainer, *, base_model: str | None = None, ignore: Iterable[object] = ()
) -> dict[str, Any]:
    """The fields that `train` adds to the arguments. `expid adopt --fields` takes them as JSON."""
    model: Any = trainer.model
    known: dict[str, object] = {"trainer": trainer, "model": model, "args": trainer.args}
    known |= {"train_dataset": trainer.train_dataset, "eval_dataset": trainer.eval_dataset}
    bases = [transformers.Trainer, transformers.TrainerCallback, transformers.PreTrainedModel]
    observer = Observer(known, ignore, bases)
    if isinstance(model, transformers.PreTrainedModel):
        observer.know(model.config, "model_config")
    # A name stands for the weights, and says nothing of a dropout's rate.
    layers = _edited_layers(model, observer) if base_model else None
    is_evaluated = trainer.args.eval_strategy != "no"
    return present(
        {
            "world_size": trainer.args.world_size,
            "model_config": _model_config(trainer, observer),
            "base_model": base_model or observer.weights(model, "model"),
            "train_samples": _samples(trainer.train_dataset),
            "eval_samples": _samples(trainer.eval_dataset) if is_evaluated else None,
            "objects": present(_objects(trainer, observer) | {"layers": layers}),
        }
    )


def _holds(directory: str, patterns: Iterable[str]) -> bool:
    return any(any(Path(directory).glob(pattern)) for pattern in patterns)


def _read_state(directory: str) -> dict[str, Any] | None:
    """The Trainer writes this file last."""
    try:
        return dict(json.loads(Path(directory, _STATE).read_bytes()))
    except (FileNotFoundError, NotADirectoryError, ValueError):
        return None


def _is_resumable(directory: str) -> bool:
    return _holds(directory, _OPTIMIZER) and _holds(directory, ["rng_state*"])


class _Recorder(transformers.TrainerCallback):  # type: ignore[misc, unused-ignore]
    """Records each checkpoint, and sees that the last step has one."""

    def __init__(self, trainer: Any, run: Run, acts_at_end: bool) -> None:
        self._acts_at_end = acts_at_end
        self._trainer = trainer
        self._run = run
        self._saved_step = -1
        self._is_save_due = False

    def is_finished(self) -> bool:
        """By the run's own rule. Any other stop, as for a time limit, is an interruption."""
        state = self._trainer.state
        return state.global_step >= state.max_steps or self._is_out_of_patience()

    def _is_out_of_patience(self) -> bool:
        return any(
            callback.early_stopping_patience_counter >= callback.early_stopping_patience
            for callback in self._early_stoppers()
        )

    def _early_stoppers(self) -> list[Any]:
        callbacks = self._trainer.callback_handler.callbacks
        return [c for c in callbacks if isinstance(c, transformers.EarlyStoppingCallback)]

    def _restore_patience(self, states: dict[str, Any]) -> None:
        """The Trainer would start it anew, and stop later than an unbroken run."""
        for callback in self._early_stoppers():
            saved = states.setdefault(type(callback).__name__, callback.state())
            vars(callback).update((saved[-1] if isinstance(saved, list) else saved)["attributes"])

    def had_stopped(self, directory: str) -> bool:
        """Whether an unbroken run would have stopped early at this checkpoint."""
        self._restore_patience((_read_state(directory) or {}).get("stateful_callbacks", {}))
        return self._is_out_of_patience()

    def on_train_begin(self, args: Any, state: Any, control: Any, **objects: Any) -> None:
        self._restore_patience(state.stateful_callbacks)

    def on_step_end(self, args: Any, state: Any, control: Any, **objects: Any) -> None:
        self._run.check()
        is_last = control.should_training_stop
        # A checkpoint must follow the epoch's evaluation, which a resumed run would not repeat.
        is_put_off = float(state.epoch).is_integer() or (is_last and args.save_strategy == "epoch")
        self._is_save_due = control.should_save or is_last
        control.should_save = self._is_save_due and not is_put_off

    def on_epoch_end(self, args: Any, state: Any, control: Any, **objects: Any) -> None:
        is_due = control.should_save or control.should_training_stop or self._is_save_due
        control.should_save = is_due and state.global_step != self._saved_step

    def on_save(self, args: Any, state: Any, control: Any, **objects: Any) -> None:
        self._saved_step = state.global_step
        directory = os.path.join(args.output_dir, f"checkpoint-{state.global_step}")
        # One at the end passes for the result, which it is not if a callback has yet to act.
        if not (self._acts_at_end and self.is_finished()):
            self.record(directory, final=self.is_finished() and not args.load_best_model_at_end)

    def record(self, directory: str, final: bool) -> None:
        trainer, state = self._trainer, self._trainer.state
        trainer.accelerator.wait_for_everyone()
        if self._run.ranks.rank != 0:
            return
        # Without a length, the Trainer's "epoch" is the fraction of the budget.
        epoch = state.epoch if length(trainer.train_dataset) else None
        if epoch and not final:
            epoch = min(epoch, self._run.budget.get("epochs", epoch))
        logs = [entry for entry in state.log_history if entry.get("step") == state.global_step]
        metrics = {
            name: value
            for entry in logs
            for name, value in entry.items()
            if isinstance(value, (int, float)) and name not in ("epoch", "step")
        }
        self._run.record(
            directory,
            epoch=epoch,
            step=state.global_step,
            resumable=_is_resumable(directory),
            final=final,
            metrics=metrics,
        )


def _is_whole(uri: str, needs_best: bool) -> bool:
    if not os.path.isabs(uri):
        raise ConfigError(f"the Trainer can read only local checkpoints, and this one is at {uri}")
    if not is_present(uri) or os.path.exists(os.path.join(uri, _INCOMPLETE)):
        return False
    state = _read_state(uri)
    if state is None:
        return os.path.basename(uri) == _FINAL and _holds(uri, _WEIGHTS)
    best = state.get("best_model_checkpoint")
    return _holds(uri, (*_WEIGHTS, *_OPTIMIZER)) and not (
        needs_best and best and not is_present(best)
    )


def _load_result(trainer: Any, directory: str) -> None:
    state = _read_state(directory)
    if state:
        trainer.state = trainer_callback.TrainerState.load_from_json(
            os.path.join(directory, _STATE)
        )
    if state and trainer.args.load_best_model_at_end:
        directory = state.get("best_model_checkpoint") or directory
    if trainer.is_deepspeed_enabled or trainer.is_fsdp_enabled:
        log.warning("expid: a sharded model is not loaded; its result is in %s", directory)
    else:
        trainer._load_from_checkpoint(directory)


def _fit(trainer: Any, run: Run, acts_at_end: bool) -> None:
    args, root = trainer.args, trainer.args.output_dir
    recorder = _Recorder(trainer, run, acts_at_end)
    args.output_dir = str(run.directory)
    trainer.add_callback(recorder)
    try:
        origin = run.checkpoint["uri"] if run.checkpoint else None
        if origin and recorder.had_stopped(origin):
            _load_result(trainer, origin)
            recorder.record(origin, final=True)
            return
        trainer.train(resume_from_checkpoint=origin)
        if not recorder.is_finished():
            run.fail(f"interrupted at step {trainer.state.global_step}")
        elif not run.ranks.share(lambda: run.result and run.result["final"]):
            final = os.path.join(args.output_dir, _FINAL)
            trainer.save_model(final, _internal_call=True)
            recorder.record(final, final=True)
    finally:
        trainer.remove_callback(recorder)
        args.output_dir = root


def train(
    trainer: transformers.Trainer,
    *,
    config: Config = None,
    base_model: str | None = None,
    ignore: Iterable[object] = (),
    **options: Unpack[Options],
) -> Run:
    """Trains as much as is left to train. Either way, `trainer.model` then holds the result.

    `config` has any settings of your own that the Trainer does not see. `base_model` names the
    initial weights, which are otherwise hashed. `ignore` lists objects or classes, such as a
    logging callback, that cannot change the weights.
    """
    args = trainer.args
    if args.resume_from_checkpoint:
        raise ConfigError("leave resume_from_checkpoint unset: expid chooses the checkpoint")

    described: dict[str, Any] = {}  # on rank 0 alone

    def counted_config(client: Client) -> Config:
        own = {} if config is None else client.config(config, "/model/config")
        described.update(describe(trainer, base_model=base_model, ignore=ignore))
        return add_fields(_arguments(args), described | present({"config": own}))

    options["profile"] = options.get("profile") or "transformers"
    ranks = Ranks(args.process_index, args.world_size, lambda v: broadcast_object_list([v])[0])

    def exists(uri: str) -> bool:
        return _is_whole(uri, args.load_best_model_at_end)

    with Run(counted_config, options, args.output_dir, ranks, exists) as run:
        if run.checkpoint and run.done:
            _load_result(trainer, run.checkpoint["uri"])
        else:
            warn_of_near_miss(run)
            _fit(trainer, run, ranks.share(lambda: "acts_at_end" in described.get("objects", {})))
    run.result = ranks.share(lambda: run.result)
    return run
