"""From the parts given as `code` to what they count for in a config."""

import functools
import hashlib
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from .imports import Listings, Modules
from .project import find_root, is_within, own_files
from .summary import Summary, bytes_digest, is_python, summarize
from .texts import OWN_FILE
from .uncounted import SESSION_VARIABLES, VARIABLES

_PLACES = {"TMP", "TEMP", "SCRATCH"}


class SourceError(Exception):
    """The code cannot be counted. The message is for the user."""


def is_label(part: str) -> bool:
    """A mistyped path must not pass for a label, under which edits would go unseen."""
    if os.path.lexists(part):
        return False
    return bool(re.search("[@:]", part)) or not re.search(r"/|\.[A-Za-z]+\Z", part)


def value_digest(value: str) -> str:
    return "sha256:" + hashlib.sha256(os.fsencode(value)).hexdigest()


def counts_unnamed(variable: str) -> bool:
    """Whether a variable counts for code that computes the names of those that it reads."""
    return not VARIABLES.match(variable) and not SESSION_VARIABLES.match(variable)


def existing_paths(text: str, bases: Iterable[str], listings: Listings) -> Iterator[str]:
    """The paths that `text` may mean, taken as relative to each of `bases`."""
    if text.startswith("~/"):
        text = os.path.expanduser(text)
    first = text.partition("/")[0]
    for base in bases:
        is_likely = first in listings[base] or first in ("", ".", "..")
        if is_likely and os.path.exists(path := os.path.join(base, text)):
            yield os.path.normpath(path)


@dataclass
class Program:
    root: str
    labels: list[str]
    digests: dict[str, str]  # by absolute path
    summaries: dict[str, Summary]  # of the files that are Python source

    @property
    def files(self) -> list[str]:
        return sorted(self.digests)

    @property
    def variable_names(self) -> set[str]:
        names = {name for summary in self.summaries.values() for name in summary.variables}
        return {name for name in names if not VARIABLES.match(name)}

    @property
    def reads_any_variable(self) -> bool:
        return any(summary.reads_any_variable for summary in self.summaries.values())

    def variables(self, environment: Mapping[str, str]) -> dict[str, str]:
        """The digest of each variable that counts and is set."""
        names = self.variable_names & environment.keys()
        if self.reads_any_variable:
            names.update(filter(counts_unnamed, environment))
        # `TEMP=0.7` is a temperature, and `SCRATCH=1` a switch.
        read = {name for summary in self.summaries.values() for name in summary.variables}
        names.update(it for it in read & _PLACES if "/" not in environment.get(it, "/"))
        return {name: value_digest(environment[name]) for name in names}

    def label_keys(self) -> list[str]:
        """The service masks no secret in a key, so a label that may hold one is digested."""
        return [value_digest(it) if re.search("://|=|hf_", it) else it for it in self.labels]

    def code(self, variables: Mapping[str, str]) -> str | dict[str, str]:
        """The field `code` of a config."""
        if len(self.labels) == 1 and not self.digests:
            return self.labels[0]
        entries = dict.fromkeys(self.label_keys(), "label")
        for path, digest in self.digests.items():
            name = os.path.relpath(path, self.root)
            # A file's name must not pass for that of a variable or an option.
            entries[f"./{name}" if name.startswith(("$", "-")) else name] = digest
        entries.update((f"${name}", digest) for name, digest in variables.items())
        return dict(sorted(entries.items()))

    def texts(self, kind: Literal["strings", "patterns", "outputs"]) -> Iterator[tuple[str, str]]:
        """Each text of one kind in the summaries, with the directory of its module."""
        for file, summary in self.summaries.items():
            directory = os.path.dirname(file)
            for text in getattr(summary, kind):
                is_anchored = OWN_FILE in text
                yield (
                    os.path.normpath(text.replace(OWN_FILE, file)) if is_anchored else text,
                    directory,
                )

    def named_paths(self) -> tuple[list[str], list[str]]:
        """The files, other than the code's own, and the directories that its strings name."""
        listings, start = Listings(), os.getcwd()
        found = {
            path
            for text, directory in self.texts("strings")
            for path in existing_paths(text, (start, self.root, directory), listings)
        }
        paths = sorted(found - self.digests.keys())
        return list(filter(os.path.isfile, paths)), list(filter(os.path.isdir, paths))


def _files_of(part: str, root: str, output_dir: str | None) -> list[str]:
    # A link in the project keeps its own name. Any other is a way into the project, or past it.
    path = os.path.abspath(part)
    if not is_within(path, root) or ".." in part.split("/"):
        path = os.path.realpath(part)
    if os.path.isfile(path):
        return [path]
    os.stat(part)
    if not os.path.isdir(path):
        raise SourceError(f"{part} is neither a file nor a directory")
    if os.path.realpath(path) == output_dir:
        raise SourceError(
            f"the output directory is the code {part}, so each checkpoint would change the ID; "
            "name only the sources"
        )
    if files := list(own_files(path, output_dir)):
        return files
    raise SourceError(f"{part} holds no files")


def read_program(
    parts: Sequence[str],
    root: str | None = None,
    output_dir: str | None = None,
    cache: str | None = None,
    digest_file: Callable[[str], str] = bytes_digest,
) -> Program:
    """`parts` are labels, files and directories. The root is by default found from the paths."""
    if not parts or "" in parts:
        raise SourceError("code is required: a version label, or the files that the training runs")
    labels = sorted(set(filter(is_label, parts)))
    paths = [part for part in parts if part not in labels]
    root = root or os.path.commonpath([find_root(path) for path in paths or ["."]])
    output_dir = output_dir and os.path.realpath(output_dir)

    @functools.cache
    def summary_of(path: str) -> Summary | None:
        return summarize(path, cache) if is_python(path) else None

    try:
        given = [file for path in paths for file in _files_of(path, root, output_dir)]
        files = Modules(root, summary_of).imported_by(given)
        summaries = {file: summary for file in files if (summary := summary_of(file))}
        digests = {file: digest_file(file) for file in files - summaries.keys()}
    except OSError as error:
        raise SourceError(f"cannot read {error.filename}: {error.strerror}") from None
    all_docstrings = any(summary.reads_others_docstrings for summary in summaries.values())
    for file, summary in summaries.items():
        digests[file] = summary.digest_with_docstrings if all_docstrings else summary.digest
    return Program(root, labels, digests, summaries)
