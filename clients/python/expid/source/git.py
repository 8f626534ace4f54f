"""Running git, for provenance."""

import os
import re
import subprocess
from collections.abc import Mapping

# These would lead git to another repository than the one that it is run in, as inside a git hook.
_REDIRECTS = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY")
_SETTINGS = {
    "GIT_OPTIONAL_LOCKS": "0",
    "GIT_TERMINAL_PROMPT": "0",
    # A remote comes from somebody's record, and other protocols can run a program of its choice.
    "GIT_ALLOW_PROTOCOL": "file:git:http:https:ssh",
}


class GitError(Exception):
    """Git is missing, failed or took too long. The message is its last line."""


def git(
    directory: str,
    *words: str,
    given: bytes = b"",
    timeout: float | None = 10,
    variables: Mapping[str, str] | None = None,
) -> bytes:
    """What git prints. Paths among `words` are never taken for patterns."""
    inherited = {name: value for name, value in os.environ.items() if name not in _REDIRECTS}
    # A repository's own settings could otherwise name a program for git to run.
    command = ["git", "-c", "core.fsmonitor=", "--literal-pathspecs", *words]
    try:
        done = subprocess.run(
            command,
            cwd=directory,
            env={**inherited, **_SETTINGS, **(variables or {})},
            input=given,
            capture_output=True,
            timeout=timeout,
        )
    except subprocess.TimeoutExpired:
        raise GitError(f"git {words[0]} took more than {timeout} seconds") from None
    except OSError as error:
        raise GitError(f"cannot run git: {error.strerror}") from None
    if done.returncode != 0:
        lines = done.stderr.decode(errors="replace").splitlines()
        causes = [line for line in lines if line.startswith(("fatal:", "error:"))] or lines
        raise GitError(causes[0] if causes else f"git {words[0]} failed")
    return done.stdout


def names_in(listing: bytes) -> list[str]:
    """The items of what git prints under -z."""
    return os.fsdecode(listing).split("\0")[:-1]


def is_commit(text: str) -> bool:
    """A commit from a record must pass this, or it could be taken for an option or a refspec."""
    return re.fullmatch("[0-9a-f]{40}|[0-9a-f]{64}", text) is not None


def objects_with(commit: str, directories: list[str]) -> str | None:
    """The object directory of the first of these repositories that has the commit."""
    for directory in directories:
        try:
            git(directory, "cat-file", "-e", f"{commit}^{{commit}}")
            found = git(directory, "rev-parse", "--git-path", "objects")
        except GitError:
            continue
        return os.path.abspath(os.path.join(directory, os.fsdecode(found).removesuffix("\n")))
    return None


def create(directory: str, commit: str | None) -> None:
    """Makes an empty repository that can hold the commit."""
    algorithm = "sha256" if commit and len(commit) == 64 else "sha1"
    git(directory, "init", "--quiet", f"--object-format={algorithm}")
