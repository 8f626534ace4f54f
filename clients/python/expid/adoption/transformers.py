"""A Trainer's output directory, with the config that `expid.transformers.train` would give it."""

import os
import posixpath

from ..configs import add_fields
from ..content import file_digest
from ..errors import ConfigError
from ..folders import trainer
from ..folders.pickles import Unreadable
from ..folders.trainer import TrainerCheckpoint, at
from ..replies import Object
from .runs import Adoption, PastRun, Saved, run_in_folder

# What TrainingArguments keeps beside the arguments that it was given.
_MACHINERY = {"distributed_state", "mixed_precision", "fsdp_plugin_args"}
_MACHINERY |= {"deepspeed_plugin", "hf_deepspeed_config"}
_FIELDS: dict[str, type | tuple[type, ...]] = {
    **{"base_model": str, "train_samples": int, "world_size": int, "eval_samples": (int, dict)},
    **dict.fromkeys(("model_config", "objects", "config", "options"), dict),
}
_ADVICE = "--fields FILE, which holds as JSON what expid.transformers.describe(trainer) gives"


def _told(adoption: Adoption) -> Object:
    """The fields that the user gave, in a file or as options."""
    told = dict(adoption.options.get("fields", {}))
    for name in ("base_model", "train_samples", "eval_samples"):
        told[name] = adoption.options.get(name, told.get(name))
    told = {name: value for name, value in told.items() if value is not None}
    for name, value in told.items():
        if not isinstance(value, _FIELDS.get(name, ())) or (isinstance(value, int) and value < 0):
            raise ConfigError(f"/{name}: expid.transformers.describe gives no such field or value")
    return told


def _arguments(adoption: Adoption, attributes: Object) -> Object:
    given = {k: v for k, v in attributes.items() if not k.startswith("_") and k not in _MACHINERY}
    config = trainer.without_tokens(given)
    # A path elsewhere is a warm start, and counts. For this one, storing finds what came before.
    directory, resumed = config.get("output_dir"), config.get("resume_from_checkpoint")
    if isinstance(directory, str) and isinstance(resumed, str):
        parent = posixpath.dirname(posixpath.normpath(resumed))
        if posixpath.normpath(parent) == posixpath.normpath(directory):
            del config["resume_from_checkpoint"]
    if isinstance(config.get("deepspeed"), str):
        try:
            config["deepspeed"] = adoption.client.load(config["deepspeed"])
        except ConfigError as error:
            if adoption.knows_code:
                advice = "its DeepSpeed config counts; adopt from where it was trained"
                raise ConfigError(f"{advice}: {error}") from None
    return config


def _shown_fields(checkpoint: TrainerCheckpoint, told: Object) -> Object:
    """What the directory shows wins, since the fields may have been made on a smaller machine."""
    arguments, objects = checkpoint.arguments, dict(told.get("objects", {}))
    stated = "bf16" if arguments.get("bf16") else "fp16" if arguments.get("fp16") else "no"
    if isinstance(gpus := arguments.get("_n_gpu"), int) and gpus > 1:
        objects["data_parallel"] = gpus
    if (arguments.get("mixed_precision") or stated) != stated:
        objects["mixed_precision"] = arguments["mixed_precision"]
    fields = told | {"world_size": checkpoint.world_size, "objects": objects or None}
    if os.path.exists(path := os.path.join(checkpoint.path, "config.json")):
        fields["model_config"] = trainer.before_training(trainer.read_json(path))
        fields["model_config"].pop("transformers_version", None)
    return fields


def _shows_objects(checkpoint: TrainerCheckpoint) -> bool:
    """Whether there are signs of more than a Trainer with a model, arguments and datasets."""
    callbacks = checkpoint.state.get("stateful_callbacks")
    ranks = at(checkpoint.arguments, "distributed_state", "distributed_type")
    return (
        (isinstance(callbacks, dict) and bool(callbacks.keys() - {"TrainerControl"}))
        or (ranks == "DEEPSPEED" and not checkpoint.arguments.get("deepspeed"))
        or ranks == "FSDP"
    )


def _ask_for_the_rest(checkpoint: TrainerCheckpoint, fields: Object, is_described: bool) -> None:
    if "model_config" not in fields or (_shows_objects(checkpoint) and not is_described):
        raise ConfigError(
            f"{checkpoint.path} was trained with adapters, callbacks or a model that it does not "
            f"describe; give {_ADVICE}"
        )
    needed = {"base_model": "--base-model NAME (the initial weights, as base_model= names them)"}
    if checkpoint.has_epochs:
        needed["train_samples"] = "--train-samples N (the training set's length)"
    if checkpoint.arguments.get("eval_strategy") not in (None, "no") and not is_described:
        needed["eval_samples"] = "--eval-samples N (the evaluation set's length)"
    if lacking := [option for name, option in needed.items() if name not in fields]:
        raise ConfigError(
            f"the directory does not show all that counts; give {_ADVICE}. Or, if no layer was "
            "frozen and the Trainer had no subclass, optimizer, collator or callback of your own, "
            f"give {', '.join(lacking)}"
        )


def _saved(adoption: Adoption, checkpoint: TrainerCheckpoint) -> Saved:
    fields = _shown_fields(checkpoint, _told(adoption))
    if adoption.knows_code:
        _ask_for_the_rest(checkpoint, fields, "fields" in adoption.options)
    origin = f"Transformers: {os.path.dirname(os.path.dirname(checkpoint.path))}"
    if os.path.isfile(adapter := os.path.join(checkpoint.path, "adapter_config.json")):
        origin += f", adapter {file_digest(adapter)}"
    options = fields.pop("options", None)
    config = add_fields(_arguments(adoption, checkpoint.arguments), fields)
    record = checkpoint.record()
    if not checkpoint.has_epochs:  # Nothing says which pass over a stream the Trainer was in.
        record["resume"] = "lossy"
    written = os.path.getmtime(os.path.join(checkpoint.path, trainer.STATE))
    return Saved(adoption.with_code(config, origin, options), record, written)


def is_output(folder: str) -> bool:
    return bool(trainer.checkpoints_in(folder))


def read(adoption: Adoption, folder: str) -> PastRun | None:
    saved = []
    for path in trainer.checkpoints_in(folder):
        try:
            saved.append(_saved(adoption, trainer.read_checkpoint(path)))
        except Unreadable as error:
            adoption.leave_out(path, error)
    if not saved:
        return None
    run = run_in_folder(folder, "transformers", saved)
    run.is_chain = True
    return run
