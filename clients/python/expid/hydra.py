"""Makes a launch of each job of a Hydra program. docs/guides/sweeps.md shows how.

A field such as `${hydra:runtime.output_dir}` differs in every job, so with it in the ID nothing
would ever be reused. But `seed: ${now:%H%M%S}` looks the same, and does change the result. Such
fields therefore stay out of the ID only if the check shows that the training does not need them.
"""

import argparse
import contextlib
import functools
import hashlib
import inspect
import json
import logging
import os
import re
from collections.abc import Callable, Collection, Iterator, Mapping
from pathlib import Path
from typing import Any, TypeVar, Unpack

from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from .client import Client
from .configs import add_fields, plain
from .content import AnyPath
from .errors import ConfigError
from .inputs.config_files import Field, leaves
from .inputs.watcher import watcher
from .launcher import Options, Run
from .locations import uri_of
from .ranks import Ranks
from .replies import Object

log = logging.getLogger("expid")

Result = TypeVar("Result")

_DIRECTORIES = r"run\.dir|sweep\.dir|runtime\.output_dir"
# The interpolations whose values belong to one job.
_OF_THE_JOB = re.compile(
    rf"""\$\{{\s*( now\s*:[^{{}}]*
    | hydra\s*:\s*({_DIRECTORIES}|sweep\.subdir|job\.(num|id|override_dirname))\s*
    )\}}""",
    re.VERBOSE,
)
_MARK = "expid_job_value"


def _with_texts(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return {key: _with_texts(inner, change) for key, inner in value.items()}
    if isinstance(value, list):
        return [_with_texts(inner, change) for inner in value]
    return change(value) if isinstance(value, str) else value


def _marked_texts(config: DictConfig, field: Field = ()) -> Iterator[tuple[Field, str]]:
    for key in config:
        # A resolver may refuse the mark. That field is then kept.
        with contextlib.suppress(OmegaConfBaseException):
            if isinstance(value := config[key], DictConfig):
                yield from _marked_texts(value, (*field, str(key)))
            elif isinstance(value, str) and _MARK in value:
                yield (*field, str(key)), value


def _job_fields(unresolved: Any) -> dict[Field, str]:
    """The texts that embed a value of the job, whether directly or through other fields."""
    marked = _with_texts(unresolved, functools.partial(_OF_THE_JOB.sub, _MARK))
    if marked == unresolved:
        return {}
    return dict(_marked_texts(DictConfig(marked, flags={"allow_objects": True})))


def _without(config: Object, fields: Collection[Field], at: Field = ()) -> Object:
    return {
        key: _without(value, fields, (*at, key)) if isinstance(value, dict) else value
        for key, value in config.items()
        if (*at, key) not in fields
    }


class _Job(Run):
    """A run that is made and entered when the function first uses it.

    The function is then on the stack, where the check looks for it, and it has had the time to
    adjust its config and to set up `torch.distributed`.
    """

    _tool = "hydra"

    def __init__(self, config: DictConfig, arguments: Mapping[str, Any]) -> None:
        self._given: tuple[DictConfig, dict[str, Any]] | None = config, dict(arguments)
        self._exits = contextlib.ExitStack()

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__") or not self._given:
            raise AttributeError(name)
        (config, options), self._given = self._given, None
        start = HydraConfig.get().runtime.cwd if HydraConfig.initialized() else os.getcwd()
        with self.own_files(), contextlib.chdir(start):
            if callable(options["corpus"]):
                options["corpus"] = options["corpus"](config)
            output_dir = options.pop("output_dir")
            output_dir = output_dir and uri_of(output_dir)
        watcher.note_moved()
        ranks, exists = options.pop("ranks") or Ranks.current(), options.pop("exists")
        model: Any = functools.partial(self._model, config)
        super().__init__(model, options, output_dir, ranks, exists)  # type: ignore[arg-type]
        self._exits.enter_context(self)
        return getattr(self, name)

    def _model(self, config: DictConfig, client: Client) -> Object:
        world = {"world_size": self.ranks.size if self.ranks.size > 1 else None}
        self._whole = add_fields(client.config(config, "/model"), world)
        self._left_out = _job_fields(OmegaConf.to_container(config))
        return _without(self._whole, self._left_out)

    def _checked_config(self, model: Object) -> Object:
        """Puts back the fields that the training needs, or all if the check lost the config."""
        options = self._finding.options
        needed = {name.rpartition(".")[2].rstrip("'") for name in options}
        is_proved = self._finding.is_followed and "argv" not in options
        idle = [field for field in self._left_out if is_proved and field[-1] not in needed]
        return model | _without(self._whole, idle)


def launch(
    *,
    output_dir: AnyPath | None = "runs",
    exists: Callable[[str], bool] | None = None,
    ranks: Ranks | None = None,
    **options: Unpack[Options],
) -> Callable[[Callable[[Any, Run], Result]], Callable[[Any], Result]]:
    """A decorator for the line below `@hydra.main`, which gives the function a `run`.

        @hydra.main(config_path="conf", config_name="config", version_base=None)
        @expid.hydra.launch(corpus=lambda cfg: expid.content_id(cfg.data))
        def main(cfg, run): ...

    The arguments are those of `expid.launch`, and `corpus` may be a function of the config.
    """
    if "corpus" not in options:
        raise TypeError("'corpus' is required")
    arguments = {**options, "output_dir": output_dir, "exists": exists, "ranks": ranks}

    def decorate(function: Callable[[Any, Run], Result]) -> Callable[[Any], Result]:
        try:
            inspect.signature(function).bind(None, None)
        except TypeError:
            raise TypeError(
                f"{function.__name__} must take (cfg, run), with @expid.hydra.launch below "
                "@hydra.main"
            ) from None

        @functools.wraps(function)
        def task(config: DictConfig) -> Result:
            job = _Job(config, arguments)
            with job._exits:
                result = function(config, job)
            if job._given:
                log.warning("expid: %s did not use run, so nothing is recorded", function.__name__)
            return result

        return task

    return decorate


def _unsaved(folder: str, name: object, *default: object) -> str:
    return f"<{name} of {folder}>"


def saved_config(folder: AnyPath) -> Object:
    """The resolved config of a job that has ended, from the `.hydra` in its output folder.

    Paths in the job's own directory are left out. Hydra does not save what came from the clock or
    the environment, so a text that no other folder has stands in for each such value.
    """
    file = Path(folder, ".hydra", "config.yaml")
    try:
        config, own = (
            OmegaConf.to_container(OmegaConf.load(it)) for it in (file, file.with_stem("hydra"))
        )
    except Exception as error:  # of the system, the YAML parser or OmegaConf
        raise ConfigError(f"{folder} is not an output folder of Hydra: {error}") from None
    if not (isinstance(config, dict) and isinstance(own, dict)):
        raise ConfigError(f"{file}: a config must be a mapping")
    unsaved = hashlib.sha256(os.fsencode(file.resolve())).hexdigest()[:16]
    OmegaConf.register_new_resolver("expid_unsaved", _unsaved, replace=True)

    def as_saved(text: str) -> str:
        text = re.sub(rf"\$\{{\s*hydra\s*:\s*({_DIRECTORIES})\s*\}}", _MARK, text)
        text = re.sub(r"\$\{\s*hydra\s*:\s*", "${hydra.", text)
        return re.sub(r"\$\{\s*(now|oc\.env)\s*:", f"${{expid_unsaved:job_{unsaved},", text)

    try:
        whole = DictConfig(_with_texts(config | own, as_saved))
        resolved = plain({key: whole[key] for key in config})
    except (OmegaConfBaseException, ConfigError, RecursionError) as error:
        raise ConfigError(f"{file}: {error}") from None
    places = [at for at, it in leaves(resolved) if isinstance(it, str) and _MARK in it]
    return _without(resolved, set(places))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Prints the config of a Hydra job, as JSON.")
    parser.add_argument("folder", help="the job's output folder")
    try:
        print(json.dumps(saved_config(parser.parse_args().folder)))
    except ConfigError as error:
        parser.error(str(error))
