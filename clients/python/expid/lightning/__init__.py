"""For Lightning: add `expid.lightning.Expid(corpus=...)` to the Trainer's callbacks.

This package can be imported with any release of Lightning. `Expid` then refuses one that is not
supported, with a clear error.
"""

import itertools
import json
import os
from collections.abc import Mapping
from typing import Any, Literal

import lightning.pytorch as pl
from lightning.fabric.utilities.cloud_io import get_filesystem
from lightning.pytorch.plugins.io import AsyncCheckpointIO

from .. import flow, versions
from ..calls import Config
from ..client import Client
from ..configs import add_fields, plain
from ..errors import ConfigError
from ..ignored import as_list, names_in
from ..inputs.config_files import digest_of
from ..inputs.modules import find_code
from ..inputs.watcher import watcher
from ..launcher import Options, Run
from ..locations import uri_of
from ..objects import present, warn_of_near_miss
from ..patches import Patches
from ..ranks import Ranks
from . import files
from .fit import Fit
from .identity import config_savers, describe, monitoring_savers

__all__ = ["Describe", "Expid"]


def _check_trainer(trainer: Any) -> None:
    if trainer.ckpt_path:
        raise ConfigError(f"expid chooses the checkpoint, but fit began from {trainer.ckpt_path}")
    if trainer.global_step:
        raise ConfigError("this Trainer has trained before and would count on; make a new one")
    if isinstance(trainer.strategy.checkpoint_io, AsyncCheckpointIO):
        raise ConfigError("under AsyncCheckpointIO, expid cannot tell when a checkpoint is whole")


def _unused_name(directory: str, name: str) -> str:
    stem, extension = os.path.splitext(name)
    names = itertools.chain([name], (f"{stem}-v{n}{extension}" for n in itertools.count(1)))
    exists = get_filesystem(directory).exists
    return next(each for each in names if not exists(os.path.join(directory, each)))


class Expid(pl.Callback):  # type: ignore[misc, unused-ignore]
    """Makes `trainer.fit` train only what is left. Either way, it ends as if it had trained.

    The arguments are those of `expid.transformers.train`. `run` is the `expid.Run` of the last fit.
    """

    def __init__(
        self,
        *,
        corpus: Any,
        code: Any = None,
        config: Any = None,
        base_model: str | None = None,
        ignore: Any = (),
        replicate: int | None = None,
        profile: str | None = None,
        parents: Mapping[str, str] | None = None,
        layout: str | None = None,
        budget_free: bool | None = None,
        decay: Mapping[str, Any] | None = None,
        budget_field: str | None = None,
        exact: bool | None = None,
        lossy: bool | None = None,
        check: bool | Literal["withdraw"] | None = None,
        client: Client | None = None,
        holder: str | None = None,
        ttl: float | None = None,
        wait: float | None = None,
    ) -> None:
        # LightningCLI reads this signature, and cannot follow `Unpack[Options]`.
        versions.require("Lightning", pl.__version__)
        self.run: Run
        self._config = config
        self._base_model = base_model
        self._ignore = as_list(ignore)
        self._options = Options(
            corpus=corpus,
            code=code,
            ignore=names_in(self._ignore),
            replicate=replicate,
            profile=profile or "lightning",
            parents=parents,
            layout=layout,
            budget_free=budget_free,
            decay=decay,
            budget_field=budget_field,
            exact=exact,
            lossy=lossy,
            check=check,
            client=client,
            holder=holder,
            ttl=ttl,
            wait=wait,
        )
        self._patches: Patches | None = None  # while a fit is under way

    def setup(self, trainer: Any, pl_module: Any, stage: str) -> None:
        """LightningCLI refuses to replace its config.yaml, which would stop a second launch."""
        for saver in config_savers(trainer):
            if saver.save_to_log_dir and not (saver.overwrite or saver.already_saved):
                with watcher.paused():
                    saver.config_filename = _unused_name(trainer.log_dir, saver.config_filename)

    def on_fit_start(self, trainer: Any, pl_module: Any) -> None:
        """The first hook at which the ranks, the optimizers and the schedulers all exist."""
        _check_trainer(trainer)
        ignore = [*self._ignore, self]
        # Every rank does this, since making a loader may wait for the others.
        described = describe(trainer, self._base_model, ignore)

        def counted_config(client: Client) -> Config:
            own = None if self._config is None else client.config(self._config, "/model/config")
            return add_fields(described, {"config": own or None})

        def exists(uri: str) -> bool:
            return files.is_whole(uri, needs_best=bool(monitoring_savers(trainer)))

        ranks = Ranks(trainer.global_rank, trainer.world_size, trainer.strategy.broadcast)
        self.run = Run(
            counted_config, self._options, None, ranks, exists, "lightning", self._config
        )
        self.run._patch_dir = uri_of(files.root_of(trainer))
        self.run.__enter__()
        if ranks.rank == 0:
            self.run._provenance.link_trackers(trainer.loggers)
        self._patches = Patches()
        warn_of_near_miss(self.run)
        Fit(trainer, self.run, ignore).attach(self._patches)

    def on_fit_end(self, trainer: Any, pl_module: Any) -> None:
        self.run.result = self.run.ranks.share(lambda: self.run.result)
        if not self.run.result:
            self.run.fail(f"interrupted at step {trainer.global_step}")
        self._close(None)

    def on_exception(self, trainer: Any, pl_module: Any, exception: BaseException) -> None:
        if self._patches:
            self.run.fail(type(exception).__name__)  # SIGTERM comes as an exit with status 0.
            self._close(exception)

    def _close(self, exception: BaseException | None) -> None:
        patches, self._patches = self._patches, None
        if patches:
            patches.close()
            self.run.__exit__(None, exception, None)


class Describe(pl.Callback):  # type: ignore[misc, unused-ignore]
    """In place of `Expid`, it writes the file for `expid adopt --fields` and ends the program."""

    def __init__(self, file: str, *, base_model: str | None = None, ignore: Any = ()) -> None:
        versions.require("Lightning", pl.__version__)
        self._file = file
        self._base_model = base_model
        self._ignore = as_list(ignore)

    def on_fit_start(self, trainer: Any, pl_module: Any) -> None:
        config = plain(describe(trainer, self._base_model, [*self._ignore, self]), "/model")
        code = find_code("any label", None)
        budget = ("trainer", "max_epochs" if config["trainer"]["max_epochs"] else "max_steps")
        finding = flow.check(
            code.files_to_check(has_trainer=True),
            code.running.root,
            budget,
            "lightning",
            config=config,
        )
        options = {f"--{name}": digest_of(value) for name, value in finding.options.items()}
        if trainer.is_global_zero:
            with open(self._file, "w", encoding="utf-8") as file:
                json.dump(config | present({"options": options}), file)
        raise SystemExit(0)
