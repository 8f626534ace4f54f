"""Tells the program's files from those of the system and of installed packages."""

import functools
import glob
import os
import sys
import sysconfig

from ..source.project import holds_packages, is_within

CLIENT = os.path.dirname(os.path.dirname(os.path.abspath(__file__))) + "/"
STANDARD_LIBRARY = sysconfig.get_path("stdlib") + "/"

_PREFIXES = {"/", "/usr", "/usr/local", sys.base_prefix}
_PARTS = ("bin", "sbin", "etc", "include", "lib", "lib64", "libexec", "share", "ssl")
_SYSTEM = (
    *(os.path.join(prefix, part, "") for prefix in _PREFIXES for part in _PARTS),
    *("/proc/", "/sys/", "/run/user/", "/run/secrets/", "/var/run/"),
    *(f"{sys.prefix}/bin/", STANDARD_LIBRARY, CLIENT),
)
_SCRATCH_VARIABLES = (
    *("TMPDIR", "SLURM_TMPDIR", "LOCAL_SCRATCH", "XDG_CACHE_HOME", "TORCH_HOME", "HF_HOME"),
    *("HF_HUB_CACHE", "HF_DATASETS_CACHE", "TRITON_CACHE_DIR", "TORCHINDUCTOR_CACHE_DIR"),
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
    if is_system(file) or holds_packages(os.path.dirname(file)):
        return True
    entries = (entry for entry in sys.path[1:] if isinstance(entry, str) and os.path.isabs(entry))
    return any(is_within(file, entry) and _is_install_target(entry) for entry in entries)


def is_machine_state(path: str, root: str) -> bool:
    """Whether a path outside the project is in a library's cache or a job's scratch space."""
    below = os.path.relpath(path, os.path.commonpath([path, root]))
    if any(part.startswith((".", "torchinductor_")) for part in below.split("/")):
        return True
    scratch = ["/dev", *filter(None, map(os.environ.get, _SCRATCH_VARIABLES))]
    return any(is_within(path, place) and not is_within(root, place) for place in scratch)


def absolute(path: str) -> str:
    """Links keep their names, so that pointing one elsewhere is noticed. `..` follows them."""
    before, dots, after = path.rpartition("../")
    if dots and before.endswith("/"):
        path = os.path.join(os.path.realpath(before + dots), after)
    return os.path.abspath(path)
