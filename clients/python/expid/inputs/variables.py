"""The environment variables that an installed package reads for itself.

The source of such a package is not read, and a team's own library may well take a setting from a
variable. The common packages read very many, so theirs count by how their names begin.
"""

import argparse
import functools
import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from types import FrameType
from typing import Any

from ..source.program import counts_unnamed
from ..source.uncounted import NETWORK_SAFE_PACKAGES, TOOL_VARIABLES
from .places import is_installed

ANY = "*"  # in the place of a variable, for a package that looks through them all
COMMAND_LINE = "sys.argv"  # likewise, for one that parses that for itself
# These parse the command line on behalf of the program, and make only help of its docstrings.
PARSERS = {
    *("jsonargparse", "configargparse", "simple_parsing", "tap", "tyro", "draccus", "pyrallis"),
    *("absl", "click", "typer", "fire", "pydantic_settings"),
}
SHELL = "a shell"  # in the place of a package, for a variable that a command expands
KNOWN_PACKAGES = {
    *sys.stdlib_module_names,
    *NETWORK_SAFE_PACKAGES,
    *("expid", "numpy", "scipy", "pandas", "pyarrow", "polars", "matplotlib", "PIL", "cv2", "h5py"),
    *("transformers", "datasets", "tokenizers", "safetensors", "peft", "trl", "torchmetrics"),
    *("jax", "flax", "tensorflow", "triton", "numba", "joblib", "psutil", "git", "tensorboardX"),
    *("hydra", "omegaconf", "submitit", "dotenv", "tqdm", "rich", "loguru", "pytest", "IPython"),
    *("requests", "httpx", "urllib3", "fsspec", "s3fs", "gcsfs", "adlfs", "boto3", "botocore"),
}
# How the names of their settings begin, for those that compute.
LIBRARY_PREFIXES = {
    "ACCELERATE_": "accelerate",
    "FSDP_": "accelerate",
    "TORCH_": "torch",
    "PYTORCH_": "torch",
    "TIMM_": "timm",
    "PL_": "lightning",
    "PANDAS_": "pandas",
    "SKLEARN_": "sklearn",
    "SCIKIT_LEARN_": "sklearn",
    "NLTK_": "nltk",
    "JAX_": "jax",
    "TF_": "tensorflow",
    "KERAS_": "keras",
}
# These say where things are and how much to print.
_NO_SETTING = re.compile(
    r"(?i)(LD_\w+_|PYTHON)?PATH|((HF|TORCH|CUDA|ROCM|JAVA)_)?HOME|LANG(UAGE)?|LC_.*"
    r"|(.*_)?(PROXY|CACHE(_?(DIR|HOME|PATH|ROOT))?|VERBOS\w+|(CLI)?COLORS?(_FORCE)?)"
    r"|(.*_)?LOG(S|GING)?(_?(LEVEL|DIR|FILE|PATH|FORMAT))?"
)


def is_setting(name: str) -> bool:
    return counts_unnamed(name) and not _NO_SETTING.fullmatch(name)


def is_free_setting(name: str) -> bool:
    """Whether it is also none of those that tools and libraries keep for themselves."""
    return is_setting(name) and not TOOL_VARIABLES.match(name)


def prefixes_of_libraries() -> list[str]:
    return [start for start, package in LIBRARY_PREFIXES.items() if package in sys.modules]


def _packages_behind(frame: FrameType | None) -> Iterator[str]:
    """From the one that asks outwards, as far as a known one."""
    while frame:
        package = str(frame.f_globals.get("__name__")).partition(".")[0]
        if package not in sys.stdlib_module_names:
            if package in KNOWN_PACKAGES:
                return
            yield package
        frame = frame.f_back


def watch(note: Callable[[str, str], None]) -> None:
    """`note` is told of each variable, and of each package that asks for it."""
    kind = type(os.environ)
    real, real_names = kind.__getitem__, kind.__iter__

    @functools.wraps(real)
    def get(environment: Any, name: Any) -> Any:
        for package in _packages_behind(sys._getframe(1)):
            note(name, package)
        return real(environment, name)

    @functools.wraps(real_names)
    def names(environment: Any) -> Any:
        for package in _packages_behind(sys._getframe(1)):
            note(ANY, package)
        return real_names(environment)

    real_parse = argparse.ArgumentParser.parse_known_args

    @functools.wraps(real_parse)
    def parse(parser: Any, args: Any = None, *rest: Any, **options: Any) -> Any:
        packages = list(_packages_behind(sys._getframe(1))) if args is None else []
        for package in packages if PARSERS.isdisjoint(packages) else ():
            note(COMMAND_LINE, package)
        return real_parse(parser, args, *rest, **options)

    argparse.ArgumentParser.parse_known_args = parse  # type: ignore[assignment]
    kind.__getitem__, kind.__iter__ = get, names  # type: ignore[method-assign]


def installed_among(imports: Iterable[str]) -> Iterator[str]:
    """The packages that the program has imported, and whose variables are not known."""
    for name in {it.partition(".")[0] for it in imports} - KNOWN_PACKAGES:
        file = getattr(sys.modules.get(name), "__dict__", {}).get("__file__")
        if isinstance(file, str) and is_installed(file):
            yield name
