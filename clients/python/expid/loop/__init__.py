"""A training loop that saves and resumes by itself: `run.track`, `run.epochs` and `run.steps`."""

from .turns import Loop, Turns

__all__ = ["Loop", "Turns"]
