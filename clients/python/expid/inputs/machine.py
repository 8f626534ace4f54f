"""What a program can see of its machine, and its branch and commit."""

import contextlib
import getpass
import glob
import os
from pathlib import Path

from ..source.git import GitError, git


def count_gpus() -> int:
    visible = os.environ.get("CUDA_VISIBLE_DEVICES", os.environ.get("ROCR_VISIBLE_DEVICES"))
    if visible is None:
        return len(glob.glob("/dev/nvidia[0-9]*"))
    return visible.count(",") + (visible[:1] not in ("", "-"))


def gigabytes() -> int:
    return round(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30)


def names_of_owners() -> dict[str, list[str]]:
    """What the user and the host are called."""
    users = [os.environ.get("USER", "")]
    with contextlib.suppress(KeyError, OSError):
        users.append(getpass.getuser())
    hosts = [it.partition(".")[0] for it in (os.uname().nodename, os.environ.get("HOSTNAME", ""))]
    return {"user": sorted({*users} - {""}), "host": sorted({*hosts} - {""})}


def branch_of(root: str) -> str:
    """What the work tree's HEAD refers to, or nothing if that is no branch."""
    with contextlib.suppress(OSError, ValueError):
        place = Path(root, ".git")
        if place.is_file():  # A further work tree says where its own files are.
            place = Path(root, place.read_text().removeprefix("gitdir:").strip())
        return (place / "HEAD").read_text().partition("ref: ")[2]
    return ""


def commit_of(root: str) -> str:
    """The work tree's commit with its nearest tag, or nothing if it has none."""
    with contextlib.suppress(GitError):
        return os.fsdecode(git(root, "describe", "--always", "--tags", "--long", "--abbrev=40"))
    return ""


def changes_in(root: str) -> str:
    """What git would say of the work tree and the index."""
    with contextlib.suppress(GitError):
        status = git(root, "status", "--porcelain")
        return os.fsdecode(status + git(root, "diff-index", "--patch", "HEAD"))
    with contextlib.suppress(GitError):  # Nothing has been committed.
        return os.fsdecode(git(root, "status", "--porcelain"))
    return ""


def has_opened_driver() -> bool:
    """A library that has opened the driver may have spread its work over all the GPUs."""
    for descriptor in glob.glob("/proc/self/fd/*"):
        with contextlib.suppress(OSError):
            if os.readlink(descriptor) in ("/dev/nvidiactl", "/dev/kfd"):
                return True
    return False
