"""Finds the project's modules that a program imports, without importing any.

Where a name could mean several files, all of them count. A module that is not found here, such as
one with a computed name, is left to the launcher's watcher.
"""

import contextlib
import importlib.machinery
import os
import sys
from collections.abc import Callable, Iterable, Iterator

from .project import ancestors, holds_packages, is_within
from .summary import Summary
from .texts import OWN_FILE

_SUFFIXES = (".py", *importlib.machinery.EXTENSION_SUFFIXES)


class Listings(dict[str, frozenset[str]]):
    """The names in directories. One listing answers what would take thousands of calls to stat."""

    def __missing__(self, directory: str) -> frozenset[str]:
        try:
            self[directory] = frozenset(os.listdir(directory))
        except (OSError, ValueError):
            self[directory] = frozenset()
        return self[directory]


def _editable_places(name: str) -> Iterator[str]:
    """Where the import hook of an editable install finds a top-level module, less its suffix."""
    for finder in sys.meta_path:
        if "editable" not in str(getattr(finder, "__module__", "")):
            continue
        with contextlib.suppress(ImportError, ValueError):
            if spec := finder.find_spec(name, None):
                yield from spec.submodule_search_locations or ()
                if spec.origin and not spec.submodule_search_locations:
                    yield spec.origin.removesuffix(".py")


class Modules:
    def __init__(self, root: str, summarize: Callable[[str], Summary | None]) -> None:
        self._root = root
        self._summarize = summarize
        self._listings = Listings()
        self._search: set[str] = set()
        self._found: dict[str, list[str]] = {}

    def _is_own(self, path: str) -> bool:
        return is_within(path, self._root) and not holds_packages(path)

    def _files_at(self, place: str, rest: list[str]) -> Iterator[str]:
        """The files that are run to import the module at `place`, and then `rest` below it."""
        directory, name = os.path.split(place)
        names = self._listings[directory]
        yield from (place + suffix for suffix in _SUFFIXES if name + suffix in names)
        if name not in names:
            return
        yield from self._files_in(place, rest)

    def _files_in(self, package: str, names: list[str]) -> Iterator[str]:
        inside = self._listings[package]
        if "__init__.py" in inside:
            yield f"{package}/__init__.py"
        if names == ["*"]:
            yield from (f"{package}/{name}" for name in inside if name.endswith(".py"))
        elif names:
            yield from self._files_at(os.path.join(package, names[0]), names[1:])

    def _resolve(self, module: str, importer: str) -> Iterable[str]:
        first, *rest = module.lstrip(".").split(".")
        if level := len(module) - len(module.lstrip(".")):
            return self._files_in(os.path.normpath(importer + "/.." * level), [first, *rest])
        if module not in self._found and first.isidentifier() and first != "expid":
            places = {os.path.join(directory, first) for directory in self._search}
            places.update(filter(self._is_own, map(os.path.realpath, _editable_places(first))))
            self._found[module] = [file for at in places for file in self._files_at(at, rest)]
        return self._found.get(module, ())

    def _homes(self, script: str) -> Iterator[str]:
        """Where a script's imports are looked for: beside it, and above its outermost package."""
        for directory in ancestors(os.path.dirname(os.path.realpath(script))):
            yield directory
            if "__init__.py" not in self._listings[directory]:
                break

    def imported_by(self, given: Iterable[str]) -> set[str]:
        """The files given, and all that they import at any depth."""
        files = set(given)
        self._search = {self._root, *filter(self._is_own, map(os.path.realpath, [".", *sys.path]))}
        self._search.update(home for f in files if self._summarize(f) for home in self._homes(f))
        pending = list(files)
        while pending:
            file = pending.pop()
            if not (summary := self._summarize(file)):
                continue
            paths = (os.path.abspath(p.replace(OWN_FILE, file)) for p in summary.search_paths)
            if added := {path for path in paths if not holds_packages(path)} - self._search:
                # An import that has been passed over may be found in the new directories.
                self._search |= added
                self._found.clear()
                pending = list(files)
            found = {path for name in summary.imports for path in self._resolve(name, file)}
            new = set(filter(os.path.isfile, found - files))
            files |= new
            pending += new
        return files
