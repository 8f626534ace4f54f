"""For Transformers: call `expid.transformers.train(trainer, ...)` in place of `trainer.train()`.

This package can be imported with any release of Transformers. `train` and `describe` then refuse
one that is not supported, with a clear error.
"""

from collections.abc import Iterable
from typing import Unpack

import transformers
from accelerate.utils import broadcast_object_list

from .. import versions
from ..calls import Config
from ..client import Client
from ..configs import add_fields
from ..errors import ConfigError
from ..launcher import Options, Run
from ..objects import present, warn_of_near_miss
from ..ranks import Ranks
from . import checkpoints
from .identity import arguments, describe

__all__ = ["describe", "train"]


def train(
    trainer: transformers.Trainer,
    *,
    config: Config = None,
    base_model: str | None = None,
    ignore: Iterable[object] = (),
    **options: Unpack[Options],
) -> Run:
    """Trains as much as is left to train. Either way, the Trainer is left as if it had trained.

    `config` has any settings of your own that the Trainer does not see. `base_model` names the
    initial weights, which are otherwise hashed. `ignore` lists objects or classes, such as a
    logging callback, that cannot change the weights.
    """
    versions.require("Transformers", transformers.__version__)
    from .recorder import Recorder, load_result  # It imports names that other releases lack.

    args, ignore = trainer.args, list(ignore)
    if args.resume_from_checkpoint:
        raise ConfigError("leave resume_from_checkpoint unset: expid chooses the checkpoint")

    def counted_config(client: Client) -> Config:
        own = {} if config is None else client.config(config, "/model/config")
        described = describe(trainer, base_model=base_model, ignore=ignore)
        return add_fields(arguments(args), described | present({"config": own}))

    def exists(uri: str) -> bool:
        return checkpoints.is_whole(uri, needs_best=args.load_best_model_at_end)

    options["profile"] = options.get("profile") or "transformers"
    ranks = Ranks(args.process_index, args.world_size, lambda v: broadcast_object_list([v])[0])
    with Run(counted_config, options, args.output_dir, ranks, exists, "transformers") as run:
        if run.checkpoint and run.done:
            load_result(trainer, run.checkpoint["uri"], ignore)
        else:
            warn_of_near_miss(run)
            Recorder(trainer, run, ignore).train()
    run.result = ranks.share(lambda: run.result)
    return run
