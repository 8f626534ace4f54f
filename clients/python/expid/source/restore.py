"""Restores an attempt's code and configs into a directory, for `expid reproduce`.

A record is somebody else's text. None of it may become an option of git, or lead to a write outside
the directory. So commits must be hexadecimal, remotes follow `--`, patches go through `git apply`,
and every other path goes through `place_in`.
"""

import contextlib
import json
import os
import re
import shutil
from typing import Any

from .changes import apply_patch, find_patch
from .git import GitError, create, git, is_commit
from .program import SourceError
from .project import find_root, is_within
from .provenance import CONFIG_SUFFIXES
from .summary import bytes_digest, is_python, summarize

Record = dict[str, Any]

_DIGEST = re.compile(r"(?P<data>(content.id|corpus)\W{1,4})?(?<![\w-])sha256:[0-9a-f]{64}")


def place_in(directory: str, name: str) -> str | None:
    """Where a name leads, links followed. None if that is outside `directory`, or in its .git."""
    path = os.path.realpath(os.path.join(directory, name))
    is_inside = is_within(path, directory) and ".git" not in path[len(directory) :].lower().split(
        "/"
    )
    return path if is_inside else None


def has_digest(path: str, digest: str) -> bool:
    with contextlib.suppress(OSError):
        if os.path.isfile(path) and is_python(path):
            summary = summarize(path, None)
            return digest in (summary.digest, summary.digest_with_docstrings)
        return os.path.isfile(path) and bytes_digest(path) == digest
    return False


def _config_text(value: Any, is_toml: bool) -> str:
    """JSON, which is also YAML, or else TOML. YAML 1.1 reads 1e-05 as a string, but not 1.0e-05."""
    if isinstance(value, float):
        return re.sub(r"^(-?\d+)e", r"\1.0e", repr(value))
    if isinstance(value, list):
        return f"[{', '.join(_config_text(item, is_toml) for item in value)}]"
    if isinstance(value, dict):
        return f"{{{', '.join(_members(value, is_toml))}}}"
    return json.dumps(value, ensure_ascii=False)


def _members(config: Record, is_toml: bool) -> list[str]:
    sign = " = " if is_toml else ": "
    return [sign.join(_config_text(it, is_toml) for it in pair) for pair in config.items()]


def config_file_text(name: str, config: Record) -> str:
    if name.endswith(".toml"):
        return "".join(f"{member}\n" for member in _members(config, True))
    return "{\n  " + ",\n  ".join(_members(config, False)) + "\n}\n"


def without_digests(text: str) -> str:
    """A value that may be a secret is recorded as its digest, which has the value's own ID.

    A training that was given the digest in its place would be stored as the real one.
    """
    return _DIGEST.sub(lambda found: found[0] if found["data"] else "***", text)


class Restoration:
    def __init__(self, record: Record, directory: str, repository: str | None) -> None:
        """`repository` is where the user says the commit is."""
        self.record = record
        self.directory = directory
        self.notes: list[str] = []
        self.moved: dict[str, str] = {}  # the new path of each config that lay outside the project
        self._repository = repository
        self._projects = [find_root("."), record["launch"]["root"]]

    def _check_out(self, commit: str, remote: str | None) -> None:
        repositories = [it for it in self._projects if os.path.exists(f"{it}/.git")]
        sources = [self._repository] if self._repository else [*repositories, remote]
        complaints = []
        for source in dict.fromkeys(filter(None, sources)):
            try:
                git(self.directory, "fetch", "-q", "--no-tags", "--", source, commit, timeout=None)
                git(self.directory, "checkout", "-q", "--detach", commit, timeout=None)
            except GitError as error:
                complaints.append(f"cannot fetch commit {commit[:12]} from {source}: {error}")
            else:
                self.notes.append(f"checked out commit {commit[:12]} from {source}")
                return
        self.notes += complaints
        self.notes.append(f"name a repository that has commit {commit[:12]} with --from")

    def _apply_changes(self) -> None:
        changes = self.record["changes"]
        if (patch := find_patch(self.record)) is None:
            host = self.record.get("machine", {}).get("host", "its host")
            place = f"in {changes['path']} on {host}" if "path" in changes else "nowhere"
            self.notes.append(f"its uncommitted changes are out of reach: they were kept {place}")
        elif complaints := apply_patch(self.directory, patch):
            self.notes += (f"an uncommitted change does not apply: {it}" for it in complaints)
        elif patch:
            self.notes.append("applied its uncommitted changes")
        left_out = changes.get("left_out", ())
        self.notes += (f"{name} was uncommitted, and too large or not text" for name in left_out)

    def _copy(self, name: str, digest: str, target: str) -> bool:
        for project in self._projects:
            if has_digest(source := os.path.join(project, name), digest):
                shutil.copy(source, target)
                self.notes.append(f"copied {source}, which has the recorded digest")
                return True
        return False

    def _write_config(self, name: str, target: str) -> bool:
        part = self.record["launch"].get("configs", {}).get(name)
        config = self.record.get(part) if part in ("config", "corpus") else None
        if config is None or not name.endswith(CONFIG_SUFFIXES):
            return False
        with open(target, "w", encoding="utf-8") as file:
            file.write(text := without_digests(config_file_text(name, config)))
        self.notes.append(f"wrote {target} from the record, without its comments and any secrets")
        if "***" in text:
            self.notes.append(f"*** in {target} stands for a value that was not recorded")
        return True

    def _mend(self, name: str, digest: str) -> bool:
        """Whether the file is as recorded, or could be made so."""
        own_name = name
        if os.path.isabs(name) and name in self.record["launch"].get("configs", {}):
            own_name = f"outside/{os.path.basename(name)}"
            self.moved[name] = os.path.join(self.directory, own_name)
        if has_digest(os.path.join(self.directory, own_name), digest):
            return True
        if not (target := place_in(self.directory, own_name)) or os.path.isdir(target):
            return False
        os.makedirs(os.path.dirname(target), exist_ok=True)
        return self._copy(name, digest, target) or self._write_config(name, target)

    def run(self, counted: dict[str, str]) -> list[str]:
        """Gives the files that are not as recorded. `counted` has the digests in the ID."""
        state = self.record.get("git")
        if state and not is_commit(state["commit"]):
            raise SourceError("the record's commit is not a commit's ID")
        # Even without a commit: the directory must be a project's root, wherever it lies.
        create(self.directory, state and state["commit"])
        if state:
            self._check_out(state["commit"], state.get("remote"))
        if "changes" in self.record:
            self._apply_changes()

        files = self.record.get("files", {}) | counted
        wrong = [name for name, digest in sorted(files.items()) if not self._mend(name, digest)]
        if files and not wrong:
            self.notes.append(f"checked {len(files)} files against their recorded digests")

        # A config that was only seen to be named may not count, or may even be an output.
        needed = counted.keys() | self.record["launch"].get("configs", {}).keys()
        doubted = {it for it in wrong if it.endswith(CONFIG_SUFFIXES) and it not in needed}
        self.notes += (f"{name} is not as recorded" for name in sorted(doubted))
        return [name for name in wrong if name not in doubted]
