"""Changes to a trainer that last only while expid drives it."""

import contextlib
import functools
from collections.abc import Callable
from typing import Any


class Patches(contextlib.ExitStack):
    """Sets attributes, and puts them back as they were when it is closed."""

    def set(self, owner: object, name: str, value: object) -> None:
        if name in vars(owner):
            self.callback(setattr, owner, name, vars(owner)[name])
        else:
            self.callback(delattr, owner, name)
        setattr(owner, name, value)

    def wrap(self, owner: object, name: str, wrapper: Callable[..., Any]) -> None:
        """Calls of the method go to `wrapper`, with the original as its first argument."""
        self.set(owner, name, functools.partial(wrapper, getattr(owner, name)))
