"""Answers the command line: the arguments of `compare` as JSON, and its result or `{"error"}`."""

import json
import sys

from . import compare

question = json.load(sys.stdin.buffer)
try:
    json.dump(compare(question["verdict"], question["chain"], question["fresh"]), sys.stdout)
except (OSError, ValueError) as error:
    json.dump({"error": str(error)}, sys.stdout)
