"""The command `expid adopt`. src/cli/commands/adoption.c sends its options as JSON."""

import json
import os
import signal
import sys
from collections.abc import Iterator
from types import ModuleType

from ..client import Client
from ..errors import ConfigError, Error, NotFound, Refused, Unavailable
from ..folders.pickles import Unreadable
from ..inputs.watcher import watcher
from ..locations import is_in_attempt_directory
from ..replies import Object
from . import hydra, lightning, mlflow, transformers
from .progress import Progress, note, printable
from .runs import Adoption, PastRun
from .storing import Stored, count_duplicates, store_all

_STATUSES = {400: 2, 413: 2, 404: 3, 409: 4, 401: 5, 403: 5}  # as in docs/reference/cli.md
_VARIABLES = ("url", "token", "data_dir", "ca_file", "timeout")
_MOST_WARNINGS = 5


def _outputs(top: str, adoption: Adoption) -> Iterator[tuple[ModuleType, str]]:
    """Each output folder at or below `top`, with the module that reads it."""

    def pass_over(error: OSError) -> None:
        adoption.leave_out(error.filename, error.strerror)

    for folder, below, _ in os.walk(top, onerror=pass_over):
        source = next((it for it in (transformers, hydra, lightning) if it.is_output(folder)), None)
        if source:
            yield source, folder
        # Lightning may have saved in a project's top directory, so other runs may lie below that.
        below[:] = sorted(
            name
            for name in (below if source in (None, lightning) else [])
            if not (name.startswith(".") or (source and name == "checkpoints"))
            and not is_in_attempt_directory(os.path.join(folder, name))
        )


def _read_folders(adoption: Adoption, top: str) -> list[PastRun]:
    outputs, runs = list(_outputs(top, adoption)), []
    if len(outputs) > 1 and "fields" in adoption.options:
        raise ConfigError(f"--fields describes one run, and {top} holds {len(outputs)}; name one")
    with Progress("reading folders", len(outputs)) as progress:
        for source, folder in outputs:
            try:
                runs.append(source.read(adoption, folder))
            except (Unreadable, OSError) as error:
                adoption.leave_out(folder, error)
            progress.advance()
    return [run for run in runs if run]


def _count(amount: float, thing: str) -> str:
    return f"{amount:.12g} {thing}{'' if amount == 1 else 's'}"


def _lines(report: Object) -> Iterator[str]:
    for it in report["adopted"]:
        marks = [f"step {it['step']}"] if it["step"] is not None else []
        marks += [] if it["resumable"] or it["step"] is None else ["weights only"]
        marks += ["final"] if it["outcome"] else ["not known to have finished"] * it["final"]
        yield f"adopted   {it['uri']}: {', '.join(['run ' + it['run'][:12], *marks])}"
    yield from (f"left out  {it['uri']}: {it['reason']}" for it in report["left_out"])
    duplicates = report["duplicates"]
    line = f"{_count(report['runs'], 'run')}, with {_count(duplicates['runs'], 'duplicate')}"
    costs = [_count(duplicates[f"{it}s"], it) for it in ("epoch", "step") if duplicates[f"{it}s"]]
    if report["runs"]:
        yield f"{line} that cost {' and '.join(costs)}" if costs else line


def _report(adoption: Adoption, all_stored: list[Stored]) -> None:
    warnings = {it["detail"]: it["pointer"] for each in all_stored for it in each.warnings}
    for detail, pointer in list(warnings.items())[:_MOST_WARNINGS]:
        note(f"warning: {detail if detail.startswith(pointer or '') else f'{pointer}: {detail}'}")
    report = {
        "adopted": [it for each in all_stored for it in each.checkpoints],
        "left_out": adoption.left_out + [it for each in all_stored for it in each.left_out],
        "runs": sum(bool(each.checkpoints) for each in all_stored),
        "duplicates": count_duplicates(all_stored),
    }
    if "json" in adoption.options:
        print(json.dumps(report))
    else:
        sys.stdout.writelines(f"{printable(line)}\n" for line in _lines(report))
    sys.stdout.flush()


def _adopt(question: Object) -> None:
    given = {name.replace("-", "_"): values for name, values in question["options"].items()}
    options = {name: values[-1] for name, values in given.items()}
    options |= {k: int(v) if v == int(v) else v for k, v in question["numbers"].items()}
    options["experiments"] = given.get("experiment", [])
    os.environ.update({f"EXPID_{it.upper()}": options[it] for it in _VARIABLES if it in options})
    client = Client()
    client.whoami()  # A wrong address or token is better found before the reading than after it.
    if "fields" in options:
        options["fields"] = client.config(options["fields"])
    adoption = Adoption(client, question["request"], question["counted"], options)

    # Nothing is stored until all that is lacking has been asked for.
    directory = question["directory"]
    runs = _read_folders(adoption, directory) if directory else mlflow.read(adoption)
    all_stored = store_all(adoption, runs)
    _report(adoption, all_stored)
    if not any(each.checkpoints for each in all_stored):
        lack = f"{directory} has no whole checkpoint of Transformers or Lightning, and no Hydra job"
        raise NotFound(lack if directory else "the server has no run that can be adopted", 404)
    if not adoption.knows_code:
        way = "through 'expid equate'" if "corpus" in adoption.request else "if you name their data"
        note(f"their code is unknown, so a launch reuses these runs only {way}")


def main() -> int:
    """Gives the exit status."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Stopping anywhere is safe.
    try:
        with watcher.paused():
            _adopt(json.load(sys.stdin.buffer))
    except BrokenPipeError:
        os._exit(128 + signal.SIGPIPE)
    except (Error, OSError) as error:
        note(str(error))
        if isinstance(error, Refused):
            return _STATUSES.get(error.status, 1)
        return 2 if isinstance(error, ConfigError) else 6 if isinstance(error, Unavailable) else 1
    return 0
