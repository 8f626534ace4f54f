"""Code that came to this process as a pickle, as from submitit, Ray or Dask.

Such a function is the one that was submitted, but its file is the one on disk now, which may have
been edited while the job was queued. So what really runs must count too. Otherwise the old code's
result would be stored under the new code's ID.
"""

import functools
import types
from collections.abc import Iterable

from ..flow.live import MISSING, plain_form


def _is_pickled(scope: dict[str, object]) -> bool:
    """A module that was imported or run has a loader, even if that is None."""
    return "__loader__" not in scope


class _Description:
    def __init__(self) -> None:
        self._seen: dict[int, object] = {}  # Each is kept alive, or its ID could come again.

    def of_code(self, code: types.CodeType) -> object:
        """Line numbers are left out, so that a comment changes nothing."""
        constants = [
            self.of_code(it) if isinstance(it, types.CodeType) else _spelling(it)
            for it in code.co_consts
        ]
        return [code.co_code.hex(), code.co_names, constants]

    def of_members(self, members: Iterable[tuple[object, object]]) -> object:
        return {str(key): self.of(it) for key, it in members if not _is_bookkeeping(key, it)}

    def of(self, value: object) -> object:
        if isinstance(value, types.ModuleType):
            return value.__name__
        if isinstance(value, (classmethod, staticmethod)):
            return self.of(value.__func__)
        if isinstance(value, property):
            return self.of(value.fget)
        if isinstance(value, functools.partial):
            return self.of([value.func, value.args, value.keywords])
        if isinstance(value, (str, int, float)) or value is None:
            return repr(value)
        if id(value) in self._seen:
            return None
        self._seen[id(value)] = value
        if isinstance(value, types.FunctionType):
            if not _is_pickled(value.__globals__):
                return f"{value.__module__}.{value.__qualname__}"
            parts = [value.__defaults__, value.__kwdefaults__, value.__globals__]
            cells = [cell.cell_contents for cell in value.__closure__ or ()]
            return [self.of_code(value.__code__), *map(self.of, [*parts, *cells])]
        if isinstance(value, type):
            if value.__module__ != "__main__":
                return f"{value.__module__}.{value.__qualname__}"
            return [*map(self.of, value.__bases__), self.of(dict(vars(value)))]
        if isinstance(value, dict):
            return self.of_members(value.items())
        if isinstance(value, (list, tuple)):
            return [self.of(it) for it in value]
        if (form := plain_form(value)) is not MISSING:
            return self.of(form)
        return [self.of(type(value)), self.of(getattr(value, "__dict__", None))]


def _spelling(constant: object) -> object:
    return sorted(map(repr, constant)) if isinstance(constant, frozenset) else repr(constant)


def _is_bookkeeping(key: object, value: object) -> bool:
    is_special = isinstance(key, str) and key.startswith("__") and key.endswith("__")
    return is_special and not isinstance(value, types.FunctionType)


def describe_pickled(frames: Iterable[types.FrameType]) -> object:
    """The code of each frame that came as a pickle, and all that it can reach."""
    description = _Description()
    return [
        [description.of_code(frame.f_code), description.of(frame.f_globals)]
        for frame in frames
        if _is_pickled(frame.f_globals)
    ]
