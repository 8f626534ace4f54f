"""Checks the `expid` commands that a page shows against the program's own help."""

import functools
import re
import subprocess

# Where a command begins, also in `sudo -u expid expid` and `docker exec expid expid`.
_CALL = re.compile(r"(?m)(?:^\$?|[|;&]|\bexec|\bdo|\bexpid| -r) *expid +(?!expid)([^|;&#\n]*)")
_SUBSTITUTION = re.compile(r"\$\(([^()]*)\)")


def calls(script):
    """The words after each `expid`, up to any `--`."""
    script = script.replace("\\\n", " ")
    script = "\n".join([_SUBSTITUTION.sub("X", script), *_SUBSTITUTION.findall(script)])
    script = re.sub(r"'[^'\n]*'|\"[^\"\n]*\"", "X", script)
    return [re.split(r" --(?: |$)", call)[0].split() for call in _CALL.findall(script)]


class Usage:
    def __init__(self, program):
        self.help = functools.cache(
            lambda *command: subprocess.check_output([program, *command, "--help"], text=True)
        )
        overview = subprocess.check_output([program, "--help", "--all"], text=True)
        self.commands = re.findall(r"(?m)^    ([a-z-]+(?: [a-z-]+)?) +[A-Z]", overview)
        assert self.commands, overview

    def faults(self, script):
        for words in filter(None, calls(script)):
            if words[0] in ("COMMAND", "--help", "--version"):
                continue
            command = next((w for w in (words[:2], words[:1]) if " ".join(w) in self.commands), [])
            if not command:
                yield f"expid {words[0]}: no such command"
                continue
            known = re.findall(r"(?m)^  (--[\w-]+)", self.help(*command)) + ["--help"]
            for word in words:
                if word.startswith("--") and word.partition("=")[0] not in known:
                    yield f"expid {' '.join(command)}: no option {word}"

    def unlisted(self, text):
        """The commands that the tables in `text` lack."""
        rows = "\n".join(line for line in text.splitlines() if line.startswith("|"))
        return [name for name in self.commands if not re.search(f"`{name}[` ]", rows)]
