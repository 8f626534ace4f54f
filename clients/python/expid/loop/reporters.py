"""Whether a call such as `meter.update(loss)` or `log(step)` can do no more than keep or report.

Its name proves nothing: a teacher's `update` trains, and a `log` may draw samples. So the object
itself is looked at. It is safe only if all that it can reach is untracked data, a known logger,
or code of the program's own that sets no global variable and touches no generator or setting.
"""

import _csv
import collections
import dis
import io
import re
import types
from typing import Any

from ..sources import code_blocks
from .survey import Survey, has_own_code, is_array, is_plain, is_tensor

_REPORTERS = re.compile(
    r"""( expid | logging | loguru | structlog | absl\.logging | pprint | warnings | rich | tqdm
        | wandb | mlflow | comet_ml | neptune | aim | clearml | tensorboardX | dvclive
        | torch\.utils\.tensorboard | accelerate | lightning\.(fabric|pytorch\.loggers)
        | timm\.utils\.metrics | torchmetrics | csv | codecs )(\.|$)""",
    re.VERBOSE,
)
# Their functions compute or write, but for those that `_ACTS` names.
_TOOLS = {
    *("builtins", "math", "statistics", "time", "datetime", "json", "os", "posixpath", "pathlib"),
    *("sys", "collections", "dataclasses", "typing", "abc", "argparse", "types", "_io", "_thread"),
    *("numpy", "torch", "omegaconf", "matplotlib"),
}
_ACTS = re.compile(
    r".*(rand|seed|rng|multinomial|bernoulli|environ|putenv|backends).*|set_(?!postfix|desc).*"
)
_CONTAINERS = (dict, list, tuple, set, frozenset, collections.deque, io.IOBase, _csv.Writer)


def _home_of(value: Any) -> str:
    if isinstance(value, types.ModuleType):
        return value.__name__
    is_code = isinstance(value, (type, types.FunctionType, types.BuiltinFunctionType))
    return str((value if is_code else type(value)).__module__ or "builtins")


def _is_safe(value: Any) -> bool:
    if isinstance(value, types.FunctionType) and has_own_code(value):
        blocks = list(code_blocks(value.__code__))
        names = (name for block in blocks for name in block.co_names)
        steps = (step.opname for block in blocks for step in dis.get_instructions(block))
        return not any(map(_ACTS.fullmatch, names)) and "STORE_GLOBAL" not in steps
    if is_tensor(value):
        return not (value.requires_grad and value.is_leaf)
    if is_plain(value) or is_array(value) or isinstance(value, _CONTAINERS):
        return True
    home = _home_of(value)
    if has_own_code(value):
        return True
    # An object of a library, such as an optimizer or a generator, may hold the training's state.
    is_code = isinstance(value, (types.ModuleType, type)) or (
        isinstance(value, (types.FunctionType, types.BuiltinFunctionType))
        and not _ACTS.fullmatch(value.__name__)
    )
    package = home.partition(".")[0]
    if package in _TOOLS:
        return is_code or package not in ("torch", "numpy")
    # Any other object is judged by what it holds, if that can be seen.
    return (
        not callable(value) and not is_code and hasattr(value, "__dict__") and package != "random"
    )


def only_reports(value: Any, tracked: set[int]) -> bool:
    """`tracked` has the id of each part of what is tracked."""
    if isinstance(value, _CONTAINERS) and not has_own_code(value):
        return True
    is_installed = not has_own_code(value)  # Survey.may_train judges the reach of own code.
    reporters: set[tuple[Any, ...]] = set()
    for path, found in Survey({}).walk({}, {"": value}).items():
        if path[:-1] in reporters or _REPORTERS.match(_home_of(found.value)):
            reporters.add(path)
        elif not _is_safe(found.value) or (is_installed and id(found.value) in tracked):
            return False
    return True
