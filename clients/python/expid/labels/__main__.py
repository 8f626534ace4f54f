"""Takes the arguments of `used_labels` as JSON, and answers `{"used": {LABEL: true}}`."""

import json
import sys

from .job import used_labels

try:
    used = used_labels(**json.load(sys.stdin.buffer))
    json.dump({"used": dict.fromkeys(used, True)}, sys.stdout)
except (OSError, SyntaxError, ValueError, RecursionError) as error:
    json.dump({"error": str(error)}, sys.stdout)
