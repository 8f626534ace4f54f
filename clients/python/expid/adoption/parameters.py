"""Turns MLflow's parameters, which are all strings, back into a config."""

import ast
import contextlib
import hashlib
import json
import math
import re
import warnings
from collections.abc import Mapping
from typing import Any

from ..configs import plain
from ..errors import ConfigError
from ..replies import Object

_WORDS = {"True": True, "False": False, "None": None, "true": True, "false": False, "null": None}
_WORDS_OF_FLOATS = {"nan": math.nan, "inf": math.inf, "-inf": -math.inf}
# Not 007 or 1.10, which no program prints for a number, and which may be names or versions.
_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,99})(\.([0-9]|[0-9]*[1-9]))?([eE][-+]?[0-9]{1,3})?")
# The secrets rules go by the names of fields, and would not see one inside the text of an object.
_NAMES_SECRET = re.compile(
    r"""(passw(or)?d|secret|token|[_-]key|apikey|key_id|credentials|authorization)["']?\s*[:=]""",
    re.IGNORECASE,
)


def value_of(text: str) -> Any:
    if text in _WORDS or text in _WORDS_OF_FLOATS:
        return (_WORDS | _WORDS_OF_FLOATS)[text]
    if _NUMBER.fullmatch(text) and math.isfinite(float(text)):
        return json.loads(text)
    if text.startswith(("[", "{", "(")):
        for parse in (json.loads, ast.literal_eval):
            errors = (ValueError, SyntaxError, TypeError, RecursionError, MemoryError, ConfigError)
            with contextlib.suppress(*errors), warnings.catch_warnings(action="ignore"):
                if isinstance(value := plain(parse(text)), (list, dict)):
                    return value
    if _NAMES_SECRET.search(text):
        return "sha256:" + hashlib.sha256(text.encode(errors="replace")).hexdigest()
    return text


def config_of(parameters: Mapping[str, str]) -> Object:
    """Loggers flatten a config to names such as `optim.lr` and `optim/lr`, which nest again here.

    Where a name is both a value and a section, the value goes inside, under the empty name.
    """
    config: Object = {}
    sections = {id(config)}  # as against the dicts that are values
    for name, text in parameters.items():
        *above, last = re.split(r"(?<=.)[./](?=.)", name)
        section = config
        for key in above:
            if id(section.get(key)) not in sections:
                section[key] = {"": section[key]} if key in section else {}
                sections.add(id(section[key]))
            section = section[key]
        if id(section.get(last)) in sections:
            section, last = section[last], ""
        if last in section:
            raise ConfigError(f"two of its parameters are spellings of {name}")
        section[last] = value_of(text)
    return config
