"""The output folder of one Hydra job, whether it ran alone or in a multirun.

Hydra saves the config with its interpolations, and a launch counts it resolved. References to other
fields are resolved here. One that calls a resolver, such as `${oc.env:LR}`, has lost its value. It
is marked as unknown, which is not what any launch has.
"""

import contextlib
import json
import re
from pathlib import Path
from typing import Any

from ..errors import ConfigError
from ..folders.pickles import Unreadable
from ..folders.trainer import at, is_number, read_json
from ..locations import size_of
from ..replies import Object
from . import lightning
from .runs import NOT_A_RESULT, UNKNOWN, Adoption, PastRun, Saved, run_in_folder

_REFERENCE = re.compile(r"(?<!\\)\$\{\s*(hydra\s*:\s*)?(\.*)([\w.\[\]-]+)\s*\}")
_JOB_KEYS = re.compile(r"run\.dir|sweep\.\w+|runtime\.output_dir|job\.(num|id|override_dirname)")
_OF_THE_JOB = re.compile(rf"\$\{{\s*(now\s*:|hydra\s*:\s*({_JOB_KEYS.pattern})\s*\}})")
_PATH = re.compile(r"/|(\.dir|output_dir)\s*\}")
_MOST_COPIED = 16 << 20
_MOST_METRICS_BYTES = 1 << 20

Place = tuple[str, ...]


class _Resolver:
    def __init__(self, config: Object, own: Object) -> None:
        self._root = config | own  # `own` has one section, `hydra`
        self._left = _MOST_COPIED

    def _follow(self, found: re.Match[str], place: Place) -> Any:
        is_own, dots, path = found.groups()
        if is_own and _JOB_KEYS.fullmatch(path):
            return found[0]
        start = ("hydra",) if is_own else place[: -len(dots)] if dots else ()
        target = (*start, *re.findall(r"[\w-]+", path))
        value: Any = self._root
        try:
            for depth, key in enumerate(target):
                if isinstance(value, str):  # a section that is itself a reference
                    value = self.resolve(value, target[:depth])
                value = value[int(key) if isinstance(value, list) else key]
        except (LookupError, TypeError, ValueError):
            return found[0]
        return self.resolve(value, target)

    def resolve(self, value: Any, place: Place) -> Any:
        self._left -= 16 + (len(value) if isinstance(value, str) else 0)
        if self._left < 0:
            raise RecursionError
        if isinstance(value, dict):
            return {key: self.resolve(inner, (*place, key)) for key, inner in value.items()}
        if isinstance(value, list):
            return [self.resolve(inner, (*place, str(n))) for n, inner in enumerate(value)]
        if not isinstance(value, str):
            return value
        if whole := _REFERENCE.fullmatch(value):
            return self._follow(whole, place)
        return _REFERENCE.sub(lambda found: str(self._follow(found, place)), value)


def _without_job_paths(config: Object) -> Object:
    """A path that is made from the job's time or directory differs in every job."""
    return {
        key: _without_job_paths(value) if isinstance(value, dict) else value
        for key, value in config.items()
        if not (isinstance(value, str) and _OF_THE_JOB.search(value) and _PATH.search(value))
    }


def _config(adoption: Adoption, folder: Path) -> Object:
    try:
        saved, own = (
            adoption.client.config(folder / f".hydra/{it}.yaml") for it in ("config", "hydra")
        )
        config = _without_job_paths(_Resolver(saved, own).resolve(saved, ()))
    except ConfigError as error:
        raise Unreadable(str(error)) from None
    except RecursionError:
        raise Unreadable("its config refers to itself, or grows too large when resolved") from None
    origin = f"Hydra: {at(own, 'hydra', 'job', 'name')} in {at(own, 'hydra', 'runtime', 'cwd')}"
    if _OF_THE_JOB.search(str(config)):  # With a seed from the clock, no job repeats another.
        origin = f"Hydra: {folder}"
    marked = json.loads(json.dumps(config).replace("${", UNKNOWN + "{"))
    return adoption.with_code(marked, origin)


def _metrics(folder: Path) -> dict[str, float]:
    """The numbers at the top of files such as metrics.json and results.json."""
    metrics: dict[str, float] = {}
    for file in sorted({*folder.glob("*metric*.json"), *folder.glob("*result*.json")}):
        with contextlib.suppress(Unreadable, OSError):
            if file.stat().st_size <= _MOST_METRICS_BYTES:
                metrics |= {k: v for k, v in read_json(file).items() if is_number(v)}
    return metrics


def is_output(folder: str) -> bool:
    return Path(folder, ".hydra", "config.yaml").is_file()


def read(adoption: Adoption, folder: str) -> PastRun:
    """Hydra does not note how a job ended. Only `--result`, or a Lightning checkpoint, shows it."""
    place, result = Path(folder), adoption.options.get("result")
    config, files = _config(adoption, place), [it for it in place.rglob("*") if it.is_file()]
    logs = sorted(it for it in files if it.name == "metrics.csv")
    rows = [row for log in logs for row in lightning.logged_rows(log)]
    checkpoints = [] if result else [it for it in files if it.suffix == ".ckpt"]
    found = lightning.read_checkpoints(adoption, checkpoints)
    if adoption.knows_code and not (result or found):
        raise ConfigError(
            f"nothing in {folder} shows that its job finished; give --result NAME, a file that the "
            "program writes there last"
        )

    has_result = result and any(it.stat().st_size for it in files if it.match(result))
    record: Object = {"uri": folder, "bytes": size_of(folder)}
    record |= {"metrics": lightning.latest(rows) | _metrics(place)}
    record |= {"final": True, "resumable": False} if has_result else NOT_A_RESULT
    whole = Saved(config, record, max(it.stat().st_mtime for it in files))
    saved = lightning.as_saved(found, [config] * len(found), rows) or [whole]
    return run_in_folder(folder, "default", saved, [f"{folder}/.hydra/config.yaml"])
