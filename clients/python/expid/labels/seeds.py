"""Finds a seed that is taken from the scheduler's number for the job, in any language.

Most jobs use that number, for a port, a log or a scratch directory, and must keep their hits. So
it counts only where it reaches something that is named as a seed is.
"""

import re
from collections.abc import Iterator

_NUMBERS = re.compile(r"\b(?:SLURM_(?:ARRAY_)?JOB_?ID|(?:PBS|LSB)_JOBID|JOB_ID)\b")
_SEED = re.compile(r".*(seed|rng).*(?<!_dir)(?<!_log)|s?rand(om)?(_?state|_source)?")
# What gives a value a name: an option, an option's default, a key, an assignment or a call.
_NAMING = re.compile(
    r"""add_argument\(\s*["']-+(?P<declared>[\w-]+)(?:["'],\s*["']-+(?P<long>[\w-]+))?"""
    r"|(?<![\w-])--(?P<option>[\w-]+)[= ]"
    r"""|\b(?P<name>\w+)["'\]]*(?::\s*int)?(?P<sign>\(|:?=| *(?:[:?+]?=|<-|:) )"""
)
# After a placeholder, a word shows that the line is a message: "Seed: $SEED Job: $SLURM_JOB_ID".
_MESSAGE = re.compile(r"(\$\w+|\$?\{[^{}]*\}) +(?:[|(] ?)?[A-Za-z]+[:= ]")


def _value_at(text: str, start: int, ends: str) -> str:
    depth = 0
    for at in range(start, min(len(text), start + 400)):
        depth += (text[at] in "([{") - (text[at] in ")]}")
        if depth < 0 or (depth == 0 and text[at] in ends):
            return text[start:at]
    return text[start : start + 400]


def _namings(text: str) -> Iterator[tuple[str, set[str]]]:
    """Each name, with the words of a value that it is given."""
    for found in _NAMING.finditer(text):
        given = found["long"] or found["declared"] or found["option"] or found["name"]
        name, sign = given.lower().replace("-", "_"), found["sign"] or ""
        if sign == "(" and not _SEED.fullmatch(name):
            continue
        is_call = found["declared"] or sign == "("
        ends = "" if is_call else ",;\n" if sign.endswith(" ") else ",;\n "
        value = _value_at(text, found.end(), ends)
        if sign == ": " and found[0] == f"{given}: " and (message := _MESSAGE.match(value)):
            value = message[1]
        if not re.search(r"[^ /]/[^ /]", value) or _SEED.fullmatch(name):  # It is not a path.
            yield name, set(re.findall(r"\w+", value.lower()))


def seeding_variables(text: str) -> Iterator[str]:
    variables = set(_NUMBERS.findall(text))
    if not variables:
        return
    # A function stands for what it returns.
    text = re.sub(r"def (\w+)\(.*:\n(?:(?!\s*def ).*\n)*?\s+return ", r"\g<0>\1 = ", text)
    namings = list(_namings(text))
    for variable in variables:
        reached, last = set[str](), {variable.lower()}
        while last:
            reached |= last
            last = {name for name, words in namings if words & last} - reached - {"default"}
        if any(map(_SEED.fullmatch, reached)):
            yield variable
