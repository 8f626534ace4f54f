"""The lines in which the code of two attempts differs, for `expid diff`."""

import os
import tempfile
from typing import Any

from .changes import apply_patch, find_patch
from .git import GitError, create, git, is_commit, objects_with
from .program import SourceError
from .project import find_root

Record = dict[str, Any]


def _tree_of(record: Record, scratch: str, names: list[str]) -> str:
    """Builds a tree in the repository `scratch`, in which `names` are as the attempt had them."""
    commit = record.get("git", {}).get("commit")
    is_edited = not set(record.get("changes", {}).get("uncommitted", names)).isdisjoint(names)
    if (patch := find_patch(record) if is_edited else b"") is None:
        place = record["changes"].get("path", "no file")
        raise SourceError(f"uncommitted changes are out of reach; they were kept in {place}")
    git(scratch, "read-tree", commit or "--empty")
    if complaints := apply_patch(scratch, patch, "--cached"):
        raise SourceError(f"an uncommitted change does not apply: {complaints[0]}")
    return git(scratch, "write-tree").decode().strip()


def _borrow_commits(records: list[Record], scratch: str) -> None:
    """Lets `scratch` read the objects of the repositories that have the commits."""
    commits = [record["git"]["commit"] for record in records if "git" in record]
    roots = [find_root("."), *(record["launch"]["root"] for record in records)]
    create(scratch, commits[0] if commits else None)
    with open(f"{scratch}/.git/objects/info/alternates", "wb") as alternates:
        for commit in commits:
            if not (is_commit(commit) and (objects := objects_with(commit, roots))):
                raise SourceError(f"commit {commit[:12]} is not here; run this in a clone with it")
            alternates.write(os.fsencode(objects) + b"\n")


def changed_lines(records: list[Record]) -> dict[str, Any]:
    """Configs are left out, since they are compared by their fields."""
    old, new = (record.get("files", {}) for record in records)
    configs = {name for record in records for name in record["launch"].get("configs", {})}
    differing = {name for name in old.keys() | new.keys() if old.get(name) != new.get(name)}
    names = sorted(it for it in differing - configs if not it.startswith(("/", "../")))
    if not names:
        return {"lines": []}
    with tempfile.TemporaryDirectory(prefix="expid.") as scratch:
        try:
            _borrow_commits(records, scratch)
            trees = [_tree_of(record, scratch, names) for record in records]
            text = git(scratch, "diff-tree", "-r", "--patch", *trees, "--", *names, timeout=60)
        except GitError as error:
            raise SourceError(str(error)) from None
    return {"lines": text.decode(errors="replace").replace("\0", "\ufffd").split("\n")[:-1]}
