"""For Transformers: call `expid.transformers.train(trainer, ...)` in place of `trainer.train()`.

This package can be imported with any release of Transformers. `train` and `describe` then refuse
one that is not supported, with a clear error.
"""

from collections.abc import Iterable
from typing import Any, Unpack

import transformers
from accelerate.utils import broadcast_object_list

from .. import flow, versions
from ..calls import Config
from ..client import Client
from ..configs import add_fields
from ..errors import ConfigError
from ..ignored import as_list, names_in
from ..inputs.config_files import digest_of
from ..inputs.modules import find_code
from ..launcher import Options, Run
from ..objects import present, warn_of_near_miss
from ..ranks import Ranks
from . import checkpoints
from .identity import arguments, fields

__all__ = ["describe", "train"]


def describe(
    trainer: transformers.Trainer, *, base_model: str | None = None, ignore: Iterable[object] = ()
) -> dict[str, Any]:
    """What `train` counts that a checkpoint does not show. `expid adopt --fields` takes it as JSON.

    That includes the script's own options, so call it where the script would call `train`.
    """
    versions.require("Transformers", transformers.__version__)
    described = fields(trainer, base_model=base_model, ignore=ignore)
    code = find_code("any label", None)
    budget = "max_steps" if trainer.args.max_steps > 0 else "num_train_epochs"
    config = arguments(trainer.args) | described
    finding = flow.check(
        code.files_to_check(has_trainer=True),
        code.running.root,
        (budget,),
        "transformers",
        config=config,
    )
    options = {f"--{name}": digest_of(value) for name, value in finding.options.items()}
    return described | present({"options": options})


def train(
    trainer: transformers.Trainer,
    *,
    config: Config = None,
    base_model: str | None = None,
    **options: Unpack[Options],
) -> Run:
    """Trains as much as is left to train. Either way, the Trainer is left as if it had trained.

    `config` has any settings of your own that the Trainer does not see. `base_model` names the
    initial weights, which are otherwise hashed. `ignore` lists objects or classes, such as a
    logging callback, that cannot change the weights, and the names of such fields and options.
    """
    versions.require("Transformers", transformers.__version__)
    from .recorder import Recorder, load_result  # It imports names that other releases lack.

    args, ignore = trainer.args, as_list(options.get("ignore"))
    options["ignore"] = names_in(ignore)
    if "://" in args.output_dir:
        raise ConfigError("output_dir must be a local directory, as the Trainer needs one")
    if args.resume_from_checkpoint:
        raise ConfigError("leave resume_from_checkpoint unset: expid chooses the checkpoint")

    def counted_config(client: Client) -> Config:
        own = {} if config is None else client.config(config, "/model/config")
        described = fields(trainer, base_model=base_model, ignore=ignore)
        return add_fields(arguments(args), described | present({"config": own}))

    def exists(uri: str) -> bool:
        return checkpoints.is_whole(uri, needs_best=args.load_best_model_at_end)

    options["profile"] = options.get("profile") or "transformers"
    ranks = Ranks(args.process_index, args.world_size, lambda v: broadcast_object_list([v])[0])
    run = Run(counted_config, options, args.output_dir, ranks, exists, "transformers", config)
    with run:
        if run.checkpoint and run.done:
            load_result(trainer, run.checkpoint["uri"], ignore)
        else:
            warn_of_near_miss(run)
            Recorder(trainer, run, ignore).train()
    run.result = ranks.share(lambda: run.result)
    return run
