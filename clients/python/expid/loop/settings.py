"""The settings of the process and of its packages, which no checkpoint holds.

A training that changes one cannot be resumed, as the skipped turns would not change it again. The
values are compared, so it does not matter which function changed them, or in which file.
"""

import contextlib
import contextvars
import os
import sys
import types
from collections.abc import Callable, Iterator
from typing import Any

from ..inputs.places import loaded_files
from ..inputs.variables import installed_among, is_free_setting

_SCALARS = (type(None), bool, int, float, str)
_MOST_ITEMS = 256  # A longer mapping is a table or a cache.
_SMALLEST = 5e-324

# The common packages keep much else in their modules, so each is asked for its settings.
_GETTERS: list[tuple[str, Callable[[Any], object]]] = [
    ("decimal", lambda it: (it.getcontext().prec, it.getcontext().rounding)),
    ("numpy", lambda it: it.geterr()),
    ("torch", lambda it: it.get_default_device()),
    ("torch", lambda it: it.are_deterministic_algorithms_enabled()),
    ("torch", lambda it: it.get_float32_matmul_precision()),
    ("torch", lambda it: (it.get_autocast_dtype("cpu"), it.get_autocast_dtype("cuda"))),
    ("torch.backends", lambda it: (it.fp32_precision, it.cuda.matmul.fp32_precision)),
    ("torch.backends.cudnn", lambda it: (it.enabled, it.benchmark, it.deterministic)),
    ("torch.backends.cudnn", lambda it: it.allow_tf32),
    ("torch.backends.mkldnn", lambda it: (it.enabled, it.deterministic)),
    ("torch.backends.cuda", lambda it: (it.flash_sdp_enabled(), it.mem_efficient_sdp_enabled())),
    ("torch.backends.cuda", lambda it: (it.math_sdp_enabled(), it.cudnn_sdp_enabled())),
    ("torch.backends.mha", lambda it: it.get_fastpath_enabled()),
    ("sklearn", lambda it: it.get_config()),
    ("jax", lambda it: dict(it.config.values)),
    ("pandas", lambda it: (dict(it.options.mode.d), dict(it.options.compute.d))),
    ("networkx", lambda it: repr(it.config)),
    ("cv2", lambda it: it.useOptimized()),
]


def _package_of(value: object) -> str:
    if issubclass(type(value), types.ModuleType):
        return str(object.__getattribute__(value, "__name__")).partition(".")[0]
    is_code = issubclass(type(value), (type, types.FunctionType))
    return str((value if is_code else type(value)).__module__).partition(".")[0]


def _namespaces() -> list[tuple[str, dict[str, Any]]]:
    """Asking a lazy module for an attribute would import it."""
    return [
        (name, object.__getattribute__(it, "__dict__"))
        for name, it in list(sys.modules.items())
        if issubclass(type(it), types.ModuleType)
    ]


def _little_known_modules() -> list[tuple[str, dict[str, Any]]]:
    """All the modules of each such package that the program's own modules name."""
    own, modules = loaded_files(), _namespaces()
    scopes = (it for _, it in modules if os.path.abspath(str(it.get("__file__"))) in own)
    named = {_package_of(value) for scope in scopes for value in list(scope.values())}
    packages = set(installed_among(named)) - {name for name, _ in _GETTERS}
    return [(name, it) for name, it in modules if name.partition(".")[0] in packages]


def _scalars_in(value: Any, package: str, depth: int = 2) -> object:
    """What may be a setting in a module's variable: itself, or what it holds under a name."""
    kind = type(value)
    if kind in _SCALARS or any(base.__module__ == "enum" for base in kind.__mro__):
        return repr(value)
    if kind is contextvars.ContextVar:
        return _scalars_in(value.get(None), package, depth)
    if not depth or kind is types.FunctionType or issubclass(kind, types.ModuleType):
        return None
    items: list[tuple[Any, Any]] = []
    # The methods of a lazy table, such as those of Transformers, would import all that it names.
    if issubclass(kind, dict) and dict.__len__(value) <= _MOST_ITEMS:
        items += dict.items(value)
    if issubclass(kind, dict) or _package_of(value) in (package, "types", "argparse", "_thread"):
        with contextlib.suppress(Exception):  # It may have none, or be a proxy for nothing yet.
            items += vars(value).items() if len(vars(value)) <= _MOST_ITEMS else ()
    named = ((key, it) for key, it in items if type(key) is str and key[:2] != "__")
    return {key: held for key, it in named if (held := _scalars_in(it, package, depth - 1))}


class Settings:
    """As they are when this is made."""

    def __init__(self) -> None:
        self._modules = _little_known_modules()
        self._getters = [(name, get) for name, get in _GETTERS if name in sys.modules]
        self._before = dict(self._read())

    def _read(self) -> Iterator[tuple[tuple[str, object], object]]:
        torch = sys.modules.get("torch")
        kind = str(torch.get_default_dtype()) if torch else "torch.float32"
        yield ("PyTorch's default type", None), kind
        yield ("the working directory", None), os.getcwd()
        yield ("the flushing of denormal numbers", None), _SMALLEST * 2 > 0
        for name, value in os.environ.items():
            if is_free_setting(name):
                yield (f"the environment variable {name}", None), value
        for module, get in self._getters:
            with contextlib.suppress(Exception):  # Not every release has every setting.
                yield (f"a setting of {module}", get), get(sys.modules[module])
        # Many modules import the same classes. Each is held here, so that its id stays its own.
        seen: dict[tuple[str, int], tuple[object, object]] = {}
        for module, scope in self._modules:
            package = module.partition(".")[0]
            for name, value in list(scope.items()):
                if name[:2] == "__":
                    continue
                if (key := (package, id(value))) not in seen:
                    seen[key] = value, _scalars_in(value, package)
                if held := seen[key][1]:
                    yield (f"{module}.{name}", module), held

    def first_changed(self) -> str | None:
        before, now = self._before, dict(self._read())
        return next((key[0] for key in before | now if before.get(key) != now.get(key)), None)
