"""Who is behind a call that the watcher hears of, and which subprocesses are harmless."""

import os
import shlex
import sys
from types import FrameType
from typing import Any, NamedTuple

from .places import CLIENT, STANDARD_LIBRARY, is_installed

_WATCHER = os.path.dirname(__file__)

# These look at files to import, to print a traceback or to tidy up, and pass nothing on.
_BYSTANDERS = {
    *("importlib.metadata", "importlib_metadata", "pkg_resources", "inspect", "traceback"),
    *("tempfile", "logging", "logging.handlers", "ctypes.util", "uuid", "platform"),
}
# Lightning's loggers look for their next free directory, and read their own files back.
_BYSTANDERS |= {
    f"lightning.{package}.loggers.{logger}"
    for package in ("fabric", "pytorch")
    for logger in ("csv_logs", "tensorboard")
}
_BYSTANDERS_BUT_FOR_DATA = {"linecache", "zipimport"}
_BYSTANDING_FUNCTIONS = {
    *("_fill_cache", "get_code", "makedirs", "realpath", "resolve", "rmtree", "which"),
    *("_samefile", "_stat", "copymode", "copystat"),
}

# Commands that tell of the machine or the job, or only tidy up.
_HARMLESS_COMMANDS = {
    *(
        "nvidia-smi",
        "rocm-smi",
        "nvcc",
        "hostname",
        "uname",
        "lscpu",
        "nproc",
        "free",
        "df",
        "date",
    ),
    *("whoami", "scontrol", "squeue", "sacct", "mkdir", "rm", "sync", "sleep", "clear"),
}
# Commands that read the files and directories that they are given, and no others.
_PLAIN_COMMANDS = {"cp", "rsync", "cat", "head", "tail", "wc", "gzip", "gunzip", "unzip", "md5sum"}
_HARMLESS_GIT = {"rev-parse", "describe", "status", "branch", "diff", "log"}
# The subprocesses of these packages are compilers, trackers and probes of the machine, or else
# further ranks, which watch themselves. They read only the files in their arguments.
_PACKAGES_WITH_TOOLS = {
    *("torch", "triton", "numpy", "scipy", "numba", "jax", "tensorflow", "joblib", "matplotlib"),
    *("lightning", "lightning_fabric", "pytorch_lightning", "accelerate", "deepspeed"),
    *("transformers", "huggingface_hub", "bitsandbytes", "cpuinfo", "psutil", "GPUtil"),
    *("wandb", "mlflow", "tensorboard", "git", "sentry_sdk", "typeshed_client"),
}
# Where Hydra composes a job's config, and where Optuna keeps its studies. A launch by the tool's
# integration counts all that the program gets from there by its value, and so not those files.
_OWN_WORK = {"hydra": "hydra.main", "optuna": "optuna.storages"}
_PARTS_OF_TOOLS = {"hydra", "hydra_plugins", "omegaconf", "sqlalchemy", "alembic"}


class Caller(NamedTuple):
    """The innermost code on the stack that is not Python's own."""

    line: tuple[str, int] | None  # None for an installed package
    starts_only_tools: bool = False
    tool: str | None = None


def _tool_at_work(frame: FrameType | None) -> str | None:
    """The tool that is doing its own work, with no other code between that and the call."""
    while frame:
        module = str(frame.f_globals.get("__name__"))
        if tool := next((it for it, start in _OWN_WORK.items() if module.startswith(start)), None):
            return tool
        package = module.partition(".")[0]
        if package not in _PARTS_OF_TOOLS and package not in sys.stdlib_module_names:
            return None
        frame = frame.f_back
    return None


def find_caller(
    is_reading_data: bool = False, through_fsspec: bool = False, is_resolving: bool = False
) -> Caller | None:
    """None if the call is expid's own, or cannot matter to a training."""
    frame: FrameType | None = sys._getframe()
    while frame and frame.f_code.co_filename.startswith(_WATCHER):
        frame = frame.f_back
    is_direct = True
    while frame:
        code, module = frame.f_code, str(frame.f_globals.get("__name__"))
        file = code.co_filename
        if module in _BYSTANDERS or (module in _BYSTANDERS_BUT_FOR_DATA and not is_reading_data):
            return None
        if file.startswith(("<frozen ", STANDARD_LIBRARY)) and "-packages/" not in file:
            if code.co_name in _BYSTANDING_FUNCTIONS and not is_resolving:
                return None
        elif file.startswith(CLIENT) and code.co_qualname != "Caller.load":
            return None
        elif module.startswith("fsspec."):  # It opens files on behalf of its caller.
            is_direct = is_direct and through_fsspec
        elif is_installed(file):
            has_tools = module.partition(".")[0] in _PACKAGES_WITH_TOOLS
            return Caller(None, has_tools, _tool_at_work(frame))
        else:
            return Caller((file, frame.f_lineno) if is_direct else None)
        frame = frame.f_back
    return Caller(None)


def words_of(command: Any) -> list[str]:
    """The words of a command, which may be a line for the shell."""
    parts = [command] if isinstance(command, (str, bytes, os.PathLike)) else command
    words = [os.fsdecode(part) for part in parts]
    if len(words) > 1 and words[:2] != ["/bin/sh", "-c"]:
        return words
    lexer = shlex.shlex(words[-1].replace("\n", ";"), posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    return list(lexer) or [""]


def _is_one_command(words: list[str]) -> bool:
    return not any(word.startswith(tuple(";&|<(`")) for word in words)


def reads_nothing(words: list[str]) -> bool:
    if not _is_one_command(words):
        return False
    name = os.path.basename(words[0])
    if name == "expid":
        return "run" not in words
    if name == "git":
        return not _HARMLESS_GIT.isdisjoint(words)
    is_pip = name.startswith("pip") or words[1:3] == ["-m", "pip"]
    return name in _HARMLESS_COMMANDS or (is_pip and words[-1] in ("freeze", "list"))


def reads_only_arguments(words: list[str]) -> bool:
    """The last of them is a file or a destination. A shell would expand some words to others."""
    is_literal = not any(set(word) & set("*?[{$~") or "-from" in word for word in words)
    is_plain = os.path.basename(words[0]) in _PLAIN_COMMANDS and "-t" not in words
    return is_plain and is_literal and _is_one_command(words)
