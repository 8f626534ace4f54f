"""What counts of a Trainer: its arguments, its model, and the objects that were passed to it.

adoption/transformers.py reads the same config from an output directory.
"""

import copy
import dataclasses
import json
from collections.abc import Iterable
from typing import Any

import torch
import transformers
from transformers import trainer_utils

from .. import tensors
from ..configs import plain
from ..folders.trainer import before_training, without_tokens
from ..objects import Observer, is_listed, length, present, without_version
from ..sources import Reading, assigned_attributes, is_own, methods, own_classes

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


def arguments(args: Any) -> dict[str, Any]:
    """Like `args.to_dict()`, but that hides every `*_token`, even a setting such as `eos_token`."""
    dump: dict[str, Any] = args.to_dict()
    dump = without_tokens(dump | {k: getattr(args, k) for k in dump if k.endswith("_token")})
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
    config: dict[str, Any] = without_version(json.loads(model.config.to_json_string()))
    config["architectures"] = [type(model).__name__]
    config["dtype"] = str(model.dtype).removeprefix("torch.")
    return before_training(config)


def _own_parts(value: Any, base: type, observer: Observer, place: str) -> dict[str, Any] | None:
    """What a subclass, or an assignment, has added to an instance of `base`."""
    stock = assigned_attributes(*base.__mro__)
    described = observer.instance(value, place, without=stock | vars(torch.nn.Module()).keys())
    return described if type(value) is not base or described["init_args"] else None


def counted_callbacks(trainer: Any, ignore: Iterable[object]) -> list[Any]:
    """Those that may change the training, which the stock ones and the loggers do not."""
    return [
        callback
        for callback in trainer.callback_handler.callbacks
        if type(callback) not in _STOCK_CALLBACKS
        and not type(callback).__module__.startswith(_REPORTERS)
        and not is_listed(callback, ignore)
    ]


def _fields(settings: Any) -> dict[str, Any] | None:
    """The fields of a dataclass, less the handle on the devices that one of Accelerate's has."""
    if settings is None:
        return None
    names = [field.name for field in dataclasses.fields(settings) if field.name != "device_mesh"]
    return {name: getattr(settings, name) for name in names}


def _launcher_settings(trainer: Any) -> dict[str, Any]:
    """What `accelerate launch` and the visible GPUs decide, where the arguments do not say it.

    These are read from the Accelerator, and not from its environment variables, so that a default
    counts alike whether or not the launcher spells it out. The launcher's gradient accumulation
    is not here: the Trainer overrides it, except under DeepSpeed, whose config then holds it.
    """
    args, accelerator, state = trainer.args, trainer.accelerator, trainer.accelerator.state
    stated = "bf16" if args.bf16 else "fp16" if args.fp16 else "no"
    by_plugin = trainer.is_deepspeed_enabled and not args.deepspeed
    compiler = state.dynamo_plugin
    is_compiled = compiler.backend != "NO" and not args.torch_compile
    return {
        "data_parallel": args.n_gpu if args.n_gpu > 1 else None,
        "mixed_precision": state.mixed_precision if state.mixed_precision != stated else None,
        "fp8": _fields(accelerator.fp8_recipe_handler),
        "deepspeed": state.deepspeed_plugin.deepspeed_config if by_plugin else None,
        "fsdp": _fields(state.fsdp_plugin) if trainer.is_fsdp_enabled else None,
        "megatron": _fields(getattr(state, "megatron_lm_plugin", None)),
        "parallelism": None if args.parallelism_config else _fields(state.parallelism_config),
        "compiler": _fields(compiler) if is_compiled else None,
    }


def _added_arguments(args: Any) -> dict[str, Any]:
    """The attributes that a script has added to the arguments, which `to_dict` leaves out."""
    stock = args.to_dict().keys() | assigned_attributes(*transformers.TrainingArguments.__mro__)
    return {k: v for k, v in vars(args).items() if k not in stock and k[0] != "_"}


def _attention(model: Any) -> str | None:
    """The attention kernel, unless it is the default. config.json does not name it."""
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


def _objects(trainer: Any, observer: Observer, ignore: Iterable[object]) -> dict[str, Any]:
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
    objects["callbacks"] = [
        observer.instance(callback, type(callback).__name__)
        for callback in counted_callbacks(trainer, ignore)
    ]
    objects["frozen"] = tensors.frozen(model)
    if trainer.optimizer is not None:
        objects["optimizer"] = observer.optimizer(trainer.optimizer, model, "optimizer")
    return objects | observer.remainder(_reads_fraction(trainer, ignore))


def _reads_fraction(trainer: Any, ignore: Iterable[object]) -> bool:
    """Over a stream, `state.epoch` is the fraction of the budget that has been spent."""
    if length(trainer.train_dataset) is not None:
        return False
    hooked = [trainer, *counted_callbacks(trainer, ignore)]
    kinds = [kind for each in hooked for kind in own_classes(type(each))]
    is_delayed = trainer.args.eval_strategy == "epoch" and trainer.args.eval_delay
    return bool(is_delayed) or "epoch" in Reading(m for k in kinds for m in methods(k)).names


def _peft(config: Any) -> dict[str, Any]:
    settings = without_version(_fields(config) or {})
    return settings | {"base_model_name_or_path": None}  # `base_model` says which it is.


def _samples(dataset: object) -> object:
    if isinstance(dataset, dict):
        return {name: length(part) for name, part in dataset.items()}
    return length(dataset)


def fields(
    trainer: transformers.Trainer, *, base_model: str | None = None, ignore: Iterable[object] = ()
) -> dict[str, Any]:
    """The fields that `train` adds to the arguments."""
    model: Any = trainer.model
    args, ignore = trainer.args, list(ignore)
    budget = {"steps": args.max_steps} if args.max_steps > 0 else {"epochs": args.num_train_epochs}
    known: dict[str, object] = {"trainer": trainer, "model": model, "args": args}
    known |= {"train_dataset": trainer.train_dataset, "eval_dataset": trainer.eval_dataset}
    bases = [transformers.Trainer, transformers.TrainerCallback, transformers.PreTrainedModel]
    observer = Observer(known, ignore, bases, budget, args.output_dir)
    if isinstance(model, transformers.PreTrainedModel):
        observer.know(model.config, "model_config")
    # A name stands for the weights, and says nothing of a dropout's rate.
    layers = _edited_layers(model, observer) if base_model else None
    is_evaluated = args.eval_strategy != "no"
    return present(
        {
            "world_size": args.world_size,
            "model_config": _model_config(trainer, observer),
            "base_model": base_model or observer.weights(model, "model"),
            "train_samples": _samples(trainer.train_dataset),
            "eval_samples": _samples(trainer.eval_dataset) if is_evaluated else None,
            "objects": present(_objects(trainer, observer, ignore) | {"layers": layers}),
        }
    )
