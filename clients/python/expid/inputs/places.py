"""Tells the program's files from those of the system and of installed packages."""

import functools
import glob
import os
import re
import sys
import sysconfig
from collections.abc import Iterator

from ..source.project import holds_packages, is_within

CLIENT = os.path.dirname(os.path.dirname(os.path.abspath(__file__))) + "/"
STANDARD_LIBRARY = sysconfig.get_path("stdlib") + "/"

_PREFIXES = {"/", "/usr", "/usr/local", sys.base_prefix}
_PARTS = ("bin", "sbin", "etc", "include", "lib", "lib64", "libexec", "ssl")
_SYSTEM = (
    *(os.path.join(prefix, part, "") for prefix in _PREFIXES for part in _PARTS),
    *("/proc/", "/sys/", "/run/user/", "/run/secrets/", "/var/run/"),
    *(f"{sys.prefix}/bin/", STANDARD_LIBRARY, CLIENT),
)
# These lie elsewhere for each job or user. The innermost come first.
_PLACE_VARIABLES = (
    *("HF_HUB_CACHE", "HF_HOME", "TORCH_HOME", "XDG_CACHE_HOME"),
    *("SLURM_TMPDIR", "LOCAL_SCRATCH", "TMPDIR", "SCRATCH", "HOME"),
)
_TOOL_VARIABLES = (
    *("HF_DATASETS_CACHE", "TRITON_CACHE_DIR", "TORCHINDUCTOR_CACHE_DIR", "TORCH_EXTENSIONS_DIR"),
    *("MPLCONFIGDIR", "NUMBA_CACHE_DIR", "WANDB_DIR", "WANDB_CACHE_DIR", "XDG_CONFIG_HOME"),
)
# Where libraries keep their settings, credentials, locks and compiled code.
_TOOL_PLACES = re.compile(
    r"""/( \.(config|ssh|aws|azure|kube|docker|conda|pyenv|venv|git|ipython|jupyter|nv|cupy
             |triton|matplotlib|wandb|locks|no_exist|lightning|keras/keras\.json)
         | \.local/(state|share/(fonts|jupyter|pip|uv|virtualenv|wandb))
         | torchinductor_[^/]* | torchelastic_[^/]* | torch_extensions
         | \.cache/(expid|matplotlib|fontconfig|pip|uv|wandb|jedi|torch/kernels)
         | huggingface/(?!hub/|modules/)[^/]* )(/|$)
     | ^/dev/(?!shm/) | \.lock$""",
    re.VERBOSE,
)


def is_system(path: str) -> bool:
    """Quick enough to ask at every open."""
    return path.startswith(_SYSTEM) or "/site-packages/" in path or "/dist-packages/" in path


@functools.cache
def _is_install_target(directory: str) -> bool:
    """As `pip install --target` leaves it."""
    return bool(glob.glob("*.dist-info", root_dir=directory))


@functools.cache
def is_installed(file: str) -> bool:
    """Whether a file of code belongs to Python or to an installed package."""
    # An environment may be reached through a link, and Python knows it by its real path.
    directory = os.path.dirname(file)
    if is_system(file) or is_system(os.path.realpath(directory) + "/") or holds_packages(directory):
        return True
    entries = (entry for entry in sys.path[1:] if isinstance(entry, str) and os.path.isabs(entry))
    return any(is_within(file, entry) and _is_install_target(entry) for entry in entries)


def is_own(file: object) -> bool:
    return isinstance(file, str) and not is_installed(file) and os.path.isfile(file)


def loaded_modules() -> Iterator[tuple[str, str]]:
    """The name and the file of each imported module that is not installed."""
    for name, module in list(sys.modules.items()):
        # Asking a lazy module for an attribute would import it.
        members = (
            object.__getattribute__(module, "__dict__") if isinstance(module, type(sys)) else {}
        )
        if is_own(file := members.get("__file__", "")):
            yield name, os.path.abspath(file)


def loaded_files() -> set[str]:
    return {file for _, file in loaded_modules()}


def _place_in(variable: str) -> str | None:
    value = os.environ.get(variable, "")
    return os.path.normpath(value) if os.path.isabs(value) else None


def is_tool_state(path: str, root: str) -> bool:
    """Whether a file outside the project is one that libraries keep for themselves."""
    places = [*map(_place_in, _TOOL_VARIABLES), *(os.path.join(it, "share") for it in _PREFIXES)]
    if any(it and is_within(path, it) and not is_within(root, it) for it in places):
        return True
    directory, name = os.path.split(path)
    if directory == _place_in("HOME") and name.startswith("."):
        return True
    if (hub := _place_in("HF_HOME")) and is_within(path, hub):
        path = "/huggingface" + path.removeprefix(hub)
    shared = os.path.commonpath([path, root]).rstrip("/")
    return bool(_TOOL_PLACES.search(path.removeprefix(shared)))


def place_of(path: str, root: str) -> tuple[str, str] | None:
    """The variable for the cache, scratch space or home that holds a path, and the path in it."""
    for variable in _PLACE_VARIABLES:
        if (place := _place_in(variable)) and is_within(path, place):
            below = os.path.relpath(path, place)
            if not is_within(root, place) or below.startswith(".cache/"):
                return variable, below
    return None


def shared_places() -> set[str]:
    """Directories that hold the files of many programs, and so never count as a whole."""
    return {"/tmp", "/var/tmp", "/dev", "/dev/shm", *filter(None, map(_place_in, _PLACE_VARIABLES))}


def absolute(path: str) -> str:
    """Links keep their names, so that pointing one elsewhere is noticed. `..` follows them."""
    before, dots, after = path.rpartition("../")
    if dots and before.endswith("/"):
        path = os.path.join(os.path.realpath(before + dots), after)
    return os.path.abspath(path)
