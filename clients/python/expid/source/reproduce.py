"""For `expid reproduce`: restores the code, compares the environment, and words the command."""

import os
import re
import shlex
import shutil
import subprocess
from collections.abc import Iterator
from typing import Any

from .git import GitError
from .machine import packages
from .program import SourceError, value_digest
from .restore import Restoration, place_in, without_digests

_MOST_PACKAGES = 20
_PYTHON = re.compile(r"python[\d.]*")


def quoted(word: str) -> str:
    """One shell word. Control characters are escaped, since they must not reach the terminal."""
    if word.isprintable():
        return shlex.quote(word)
    escaped = re.sub(rb"[^ -~]|['\\]", lambda match: b"\\x%02x" % match[0][0], os.fsencode(word))
    return f"$'{escaped.decode()}'"


def _command_line(words: list[str]) -> str:
    """A first word such as `A=b` or `time` means something else to the shell if it is bare."""
    first, *rest = map(quoted, words)
    is_plain = re.fullmatch(r"expid|torchrun|([\w./-]*/)?python[\d.]*|\$?'.*", first)
    return " ".join([first if is_plain else f"'{first}'", *rest])


def _counted_files(code: object) -> dict[str, str]:
    """The files in the field `code`, which also has labels, variables and options."""
    entries = code.items() if isinstance(code, dict) else ()
    return {
        os.path.normpath(name): digest
        for name, digest in entries
        if re.match("(ast-)?sha256:", str(digest)) and not name.startswith(("$", "-"))
    }


def _variable_notes(variables: dict[str, str]) -> Iterator[str]:
    for name, digest in sorted(variables.items()):
        value = os.environ.get(name)
        if value is None and digest != "absent":
            yield f"the variable {name} was set, and is not here; its value is not recorded"
        elif value is not None and digest != value_digest(value):
            state = "was not set" if digest == "absent" else "had another value"
            yield f"the variable {name} {state}"


def _package_notes(recorded: dict[str, str], python: str | None) -> list[str]:
    try:
        here = packages(python)
    except (OSError, ValueError, subprocess.SubprocessError) as error:
        return [f"cannot list the packages here: {error}"]
    notes = [
        f"the package {name} was {version}, and is {here.get(name, 'not installed')} here"
        for name, version in sorted(recorded.items(), key=lambda it: (it[0] not in here, it))
        if here.get(name) != version
    ]
    if len(notes) > _MOST_PACKAGES:
        more = len(notes) - _MOST_PACKAGES
        notes[_MOST_PACKAGES:] = [
            f"{more} more packages differ; 'expid show --json' lists them all"
        ]
    return notes


class Relaunch:
    """The recorded command, moved to the new directory."""

    def __init__(self, restoration: Restoration) -> None:
        launch = restoration.record["launch"]
        self._restoration = restoration
        self._old_root, self._old_directory = launch["root"], launch["directory"]
        self.words: list[str] = launch["command"]
        self.is_wrapped = self.words[:2] == ["expid", "run"] and "--" in self.words[:-1]
        inside = self.path_for(self._old_directory)
        self._has_left = inside is None
        self.directory = inside or restoration.directory
        os.makedirs(self.directory, exist_ok=True)

    def path_for(self, old: str) -> str | None:
        """The new place of a path in the old project."""
        if not (os.path.isabs(old) and os.path.isabs(self._old_root)):
            return None
        return place_in(self._restoration.directory, os.path.relpath(old, self._old_root))

    def _moved(self, word: str) -> str:
        option, sign, text = word.rpartition("=")
        old = os.path.normpath(os.path.join(self._old_directory, text))
        new = self.path_for(old)
        if old in self._restoration.moved:
            text = self._restoration.moved[old]
        elif new and (os.path.isabs(text) or (self._has_left and os.path.exists(new))):
            text = new
        elif not new and (text.startswith("../") or (self._has_left and os.path.exists(old))):
            text = old if text else text
        return option + sign + text

    def command(self) -> tuple[list[str], str | None]:
        """The words, and the Python that they run."""
        words, notes = self.words, self._restoration.notes
        if self.is_wrapped:
            # The wrapped command counts in the ID as it was typed.
            end = words.index("--")
            own, job = words[2:end], words[end:]
            if any(self._old_root + "/" in word for word in job):
                notes.append(f"the command names {self._old_root}, and must, to have the same ID")
            # To list packages, only a Python on the user's own PATH is run.
            python = job[1] if _PYTHON.fullmatch(job[1]) and shutil.which(job[1]) else None
            return ["expid", "run", *map(self._moved, own), *job], python

        arguments = list(map(self._moved, words[1:]))
        name = os.path.basename(words[0])
        if not _PYTHON.fullmatch(name):
            return [words[0], *arguments], None
        # The user's own Python takes the place of one that is named by its path.
        python = name if shutil.which(name) else "python3"
        if words[0] not in (python, shutil.which(python)):
            notes.append(f"it was run with {words[0]}")
        return [python, *arguments], python

    def line(self, words: list[str]) -> str:
        names = self._restoration.record["launch"].get("python_path", ())
        places = [it for name in names if (it := place_in(self._restoration.directory, name))]
        setting = f'PYTHONPATH={quoted(":".join(places))}"${{PYTHONPATH:+:$PYTHONPATH}}" '
        return f"cd {quoted(self.directory)} && {setting if places else ''}{_command_line(words)}"

    def data(self, content_id: str, old: str) -> dict[str, str | None]:
        """Data in the old project has a `new` place, and a `link`: a command that puts it there."""
        new, link = self.path_for(old), None
        if new and new != self._restoration.directory:
            parent = quoted(os.path.dirname(new))
            link = f"mkdir -p {parent} && ln -sfn {quoted(old)} {quoted(new)}"
        return {"content_id": content_id, "old": old, "new": new, "link": link}


def reproduce(question: dict[str, Any]) -> dict[str, Any]:
    record, directory = question["record"], os.path.realpath(question["directory"])
    restoration = Restoration(record, directory, question.get("repository"))
    try:
        wrong = restoration.run(_counted_files(question.get("code")))
        relaunch = Relaunch(restoration)
    except (OSError, GitError) as error:
        raise SourceError(str(error)) from None

    notes = restoration.notes
    words, python = relaunch.command() if relaunch.words else ([], None)
    notes += _variable_notes(record.get("variables", {}))
    notes += _package_notes(record.get("packages", {}), python)
    words = without_digests("\0".join(words)).split("\0") if words else []
    if any("***" in word for word in words):
        notes.append("*** in the command stands for a secret, which was not recorded")
    if (ranks := record["launch"].get("ranks", 1)) > 1:
        notes.append(f"it ran as {ranks} processes, and that number counts in the ID")

    return {
        "notes": notes,
        "wrong": wrong,
        "data": [relaunch.data(*item) for item in record.get("data", {}).items()],
        "directory": relaunch.directory,
        "command": relaunch.line(words) if words else None,
    }
