"""The state of a project's git work tree, and its uncommitted changes as a patch.

A patch has no lines of context, so that it holds as little source text as it can. It is a list of
pieces, one for each file, which can be applied separately.
"""

import contextlib
import hashlib
import os
import re
import stat
from dataclasses import dataclass, field
from typing import Any

from .git import GitError, git, names_in
from .uncounted import FILES

LARGEST_PATCH = 1 << 20
_MOST_FILES = 1000


@dataclass
class WorkTree:
    commit: str | None = None
    branch: str | None = None
    remote: str | None = None
    edited: list[str] = field(default_factory=list)  # tracked files that differ from the commit
    tracked: set[str] = field(default_factory=set)


def _remote_of(root: str, upstream: str) -> str | None:
    """The URL of the branch's own remote, or else of `origin`, or else of any."""
    try:
        settings = names_in(git(root, "config", "-z", "--get-regexp", r"^remote\..*\.url$"))
    except GitError:  # it has none
        return None
    urls = dict(setting.partition("\n")[::2] for setting in settings)
    preferred = (urls.get(f"remote.{name}.url") for name in (upstream.split("/")[0], "origin"))
    url = next(filter(None, (*preferred, *urls.values())), None)
    return os.path.normpath(os.path.join(root, url)) if url and url.startswith(".") else url


def read_work_tree(root: str) -> WorkTree:
    """Outside git, and before the first commit, nothing is tracked. Raises GitError."""
    if not os.path.exists(f"{root}/.git"):
        return WorkTree()
    options = ("--porcelain=v2", "-z", "--branch", "--no-ahead-behind", "--no-renames", "-uno")
    entries = names_in(git(root, "status", *options, "--ignore-submodules=dirty"))
    head = dict(entry[2:].split(" ", 1) for entry in entries if entry.startswith("# "))
    if head["branch.oid"] == "(initial)":
        return WorkTree()
    fields_before_path = {"1": 8, "u": 10}
    return WorkTree(
        commit=head["branch.oid"],
        branch=None if head["branch.head"] == "(detached)" else head["branch.head"],
        remote=_remote_of(root, head.get("branch.upstream", "")),
        edited=[it.split(" ", fields_before_path[it[0]])[-1] for it in entries if it[0] != "#"],
        tracked=set(names_in(git(root, "ls-files", "-z"))),
    )


def ignored_among(root: str, names: list[str]) -> set[str]:
    if not names or not os.path.exists(f"{root}/.git"):
        return set()
    options = ("-z", "--others", "--ignored", "--exclude-standard")
    return set(names_in(git(root, "ls-files", *options, "--", *names[:_MOST_FILES])))


def pieces_of(patch: bytes) -> list[bytes]:
    return list(filter(None, re.split(rb"(?m)^(?=diff --git )", patch)))


def _name_in(piece: bytes) -> str:
    """Its first line is `diff --git a/NAME b/NAME`."""
    names = piece.partition(b"\n")[0].removeprefix(b"diff --git ")
    return os.fsdecode(names[: len(names) // 2].strip(b'"').removeprefix(b"a/"))


def _quoted(name: str) -> bytes:
    """As git writes a path in a patch."""
    raw = os.fsencode(name)
    escaped = re.sub(rb'[^!-~]|["\\]', lambda match: b"\\%03o" % match[0][0], raw)
    return raw if escaped == raw else b'"%s"' % escaped


def _new_file(root: str, name: str) -> bytes | None:
    """The piece that creates a file, or None if it is not text. This needs no git."""
    with open(os.path.join(root, name), "rb") as file:
        text, mode = file.read(), os.fstat(file.fileno()).st_mode
    if b"\0" in text:
        return None
    old, new = _quoted(f"a/{name}"), _quoted(f"b/{name}")
    permissions = b"100755" if mode & stat.S_IXUSR else b"100644"
    piece = b"diff --git %s %s\nnew file mode %s\n" % (old, new, permissions)
    if not text:
        return piece
    lines = text.removesuffix(b"\n").split(b"\n")
    piece += b"--- /dev/null\n+++ %s\n@@ -0,0 +1,%d @@\n" % (new, len(lines))
    piece += b"".join(b"+%s\n" % line for line in lines)
    return piece if text.endswith(b"\n") else piece + b"\\ No newline at end of file\n"


@dataclass
class Changes:
    shared: bytes = b""  # what a team may opt in to storing
    private: bytes = b""  # files that git ignores, since that is often where secrets are put
    left_out: list[str] = field(default_factory=list)
    mode: int = 0o644  # nobody may read the patch who may not read each of its files

    @property
    def patch(self) -> bytes:
        return self.shared + self.private

    def admit(self, root: str, names: list[str]) -> list[str]:
        """Those of `names` that are small enough. The rest are left out."""
        admitted: list[str] = []
        for name in names:
            size = 0
            with contextlib.suppress(FileNotFoundError, NotADirectoryError):
                status = os.stat(os.path.join(root, name))
                size, self.mode = status.st_size, self.mode & (status.st_mode | stat.S_IWUSR)
            fits = size <= LARGEST_PATCH and len(admitted) < _MOST_FILES
            (admitted if fits else self.left_out).append(name)
        return admitted


def read_changes(root: str, tree: WorkTree, untracked: list[str]) -> Changes:
    """Past the limit, the largest pieces are left out, since those are the least likely code."""
    changes = Changes()
    counted = [name for name in tree.edited if not any(map(FILES.match, name.split("/")))]
    pieces: list[tuple[str, bytes | None]] = []
    if edited := changes.admit(root, counted):
        patch = git(root, "diff-index", "--patch", "-U0", "--binary", "HEAD", "--", *edited)
        pieces += ((_name_in(piece), piece) for piece in pieces_of(patch))
    pieces += ((name, _new_file(root, name)) for name in changes.admit(root, untracked))

    ignored, room, kept = ignored_among(root, untracked), LARGEST_PATCH, set()
    for name, piece in sorted(pieces, key=lambda item: len(item[1] or b"")):
        if piece and len(piece) <= room:
            room -= len(piece)
            kept.add(piece)
        else:
            changes.left_out.append(name)
    chosen = [(name, piece) for name, piece in pieces if piece and piece in kept]
    changes.shared = b"".join(piece for name, piece in chosen if name not in ignored)
    changes.private = b"".join(piece for name, piece in chosen if name in ignored)
    return changes


def patch_digest(patch: bytes) -> str:
    return "sha256:" + hashlib.sha256(patch).hexdigest()


def find_patch(record: dict[str, Any]) -> bytes | None:
    """An attempt's patch: its own file if that is still there, or else the stored copy."""
    changes = record.get("changes")
    if not changes:
        return b""
    # The path is somebody's word. Only the digest shows that it leads to the patch.
    with contextlib.suppress(OSError):
        if os.path.isfile(changes.get("path", "")):
            with open(changes["path"], "rb") as file:
                patch = file.read(LARGEST_PATCH)
            if patch_digest(patch) == changes["digest"]:
                return patch
    stored: str | None = record.get("patch")
    return None if stored is None else stored.encode()


def apply_patch(directory: str, patch: bytes, *options: str) -> list[str]:
    """Gives git's complaint about each piece that does not apply.

    Git refuses a path that lies outside the work tree, inside .git, or beyond a link.
    """
    complaints = []
    for piece in pieces_of(patch):
        try:
            git(directory, "apply", "--unidiff-zero", "--whitespace=nowarn", *options, given=piece)
        except GitError as error:
            complaints.append(str(error))
    return complaints
