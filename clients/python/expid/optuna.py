"""Makes a launch of an Optuna trial. docs/guides/sweeps.md shows how.

The pruner must decide as it would have without expid. So it hears of every checkpoint in order:
first of those that earlier attempts recorded on the way to the offered one, and then of new ones.
"""

import logging
from collections.abc import Callable, Iterator
from typing import Self, Unpack

import optuna

from .calls import Config
from .client import Client
from .configs import add_fields
from .content import AnyPath
from .errors import ConfigError, Error
from .inputs.config_files import leaves
from .launcher import Options, Run
from .options import CheckpointFacts
from .ranks import Ranks
from .replies import Checkpoint, Object

log = logging.getLogger("expid")

_PRUNED = "pruned"  # the tag of a run whose last attempt was pruned


def _is_in(config: Object, name: str, value: object) -> bool:
    """Whether the config has this parameter already, in the only field of that name."""
    namesakes = [its for field, its in leaves(config) if field[-1:] == (name,)]
    return namesakes == [value]


class _Trial(Run):
    _tool = "optuna"

    def __init__(
        self,
        trial: optuna.Trial,
        config: Config,
        metric: str | None,
        options: Options,
        output_dir: AnyPath | None,
        exists: Callable[[str], bool] | None,
    ) -> None:
        if (ranks := Ranks.current()).size > 1:
            raise ConfigError("a trial runs in one process; use expid.launch for several ranks")
        super().__init__(self._model, options, output_dir, ranks, exists)
        self._trial, self._metric = trial, metric
        self._given_configs["config"] = config
        self._suggested: set[str] = set()
        self._reported = 0
        self._is_pruned = False

    def _model(self, client: Client) -> Object:
        model = client.config(self._given_configs["config"], "/model")
        params = client.config(self._trial.params, "/model/suggested")
        self._suggested = set(params)
        rest = {name: value for name, value in params.items() if not _is_in(model, name, value)}
        return add_fields(model, {"suggested": rest or None})

    def _checked_config(self, model: Object) -> Object:
        """Source that the check could not follow may have made a seed of the trial's number."""
        trial = {"number": self._trial.number, "user_attrs": self._trial.user_attrs}
        return add_fields(model, {"trial": None if self._finding.is_followed else trial})

    def _position(self, checkpoint: Checkpoint) -> int:
        return int(checkpoint["step" if "steps" in self.budget else "epoch"] or 0)

    def _earlier(self) -> Iterator[Checkpoint]:
        """The offered checkpoint, and all that the attempts which led to it recorded before it."""
        last = self.checkpoint
        while last:
            yield last
            if self._is_offline:
                return
            for each in self.client.checkpoints(run=last["run"]) if last["claim"] else ():
                if each["claim"] == last["claim"] and self._position(each) < self._position(last):
                    yield each
            last = self.client.checkpoint(last["from"]) if last["from"] else None

    def _report(self, checkpoint: Checkpoint) -> None:
        position = self._position(checkpoint)
        value = checkpoint["metrics"].get(self._metric) if self._metric else None
        if value is not None and position > self._reported and not self._is_pruned:
            self._reported = position
            self._trial.report(float(value), position)
            self._is_pruned = self._trial.should_prune()

    def _raise_if_pruned(self) -> None:
        """A trial that has used its whole budget is complete, whatever the pruner says."""
        if self._is_pruned and not (self.result and self._reported == self._position(self.result)):
            raise optuna.TrialPruned(f"at {self._unit} {self._reported}")

    @property
    def _unit(self) -> str:
        return "step" if "steps" in self.budget else "epoch"

    def __enter__(self) -> Self:
        super().__enter__()
        try:
            with self.own_files():
                for each in sorted(self._earlier(), key=self._position) if self._metric else ():
                    self._report(each)
            self._raise_if_pruned()
        except BaseException as error:
            self.__exit__(type(error), error, None)
            raise
        return self

    def check(self) -> None:
        """Also raises TrialPruned. `epochs` and `steps` call it before each turn."""
        super().check()
        self._raise_if_pruned()

    def record(self, uri: AnyPath, **facts: Unpack[CheckpointFacts]) -> Checkpoint | None:
        if late := self._trial.params.keys() - self._suggested:
            raise ConfigError(f"suggest {min(late)!r} before the launch, or it cannot count")
        if self._metric and self._metric not in (facts.get("metrics") or {}) and not self._reported:
            raise ConfigError(
                f"the pruner needs {self._metric!r}; give it to run.log or run.record"
            )
        if checkpoint := super().record(uri, **facts):
            with self.own_files():
                self._report(checkpoint)
        return checkpoint

    def _end(self, error: BaseException | None) -> None:
        is_pruned = isinstance(error, optuna.TrialPruned) and not self.result
        if is_pruned:
            reached = max(map(self._position, self._recorded.values()), default=self._reported)
            self.fail(f"pruned at {self._unit} {reached}")
        super()._end(error)
        if self._lease and not self._lease.is_behind and (is_pruned or self.result):
            self._set_tag(is_pruned)

    def _set_tag(self, is_pruned: bool) -> None:
        """The attempt has the same fact, so a failure here must not fail the trial."""
        run = self.ids["run"]
        try:
            if is_pruned:
                self.client.annotate(run, add_tags=[_PRUNED])
            elif _PRUNED in self.client.node(run)["tags"]:
                self.client.annotate(run, remove_tags=[_PRUNED])
        except Error as error:
            log.warning("expid: the tag %r was not updated: %s", _PRUNED, error)


def launch(
    trial: optuna.Trial,
    config: Config,
    *,
    metric: str | None = None,
    output_dir: AnyPath | None = "runs",
    exists: Callable[[str], bool] | None = None,
    **options: Unpack[Options],
) -> Run:
    """As `expid.launch`, and all that the trial has suggested counts too.

    The `metric` of each checkpoint, stored or new, is reported to the trial. If the pruner then
    says so, `optuna.TrialPruned` is raised, and the run can be extended later.
    """
    return _Trial(trial, config, metric, options, output_dir, exists)
