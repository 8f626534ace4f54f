"""Answers `expid run`, which sends the paths of a Trainer's checkpoints as JSON, in order of step.

The answer has the `records` of those that are whole. If the Trainer ends with the weights of its
best checkpoint, it also has that one's metrics as `best_metrics`.
"""

import contextlib
import json
import sys

from .pickles import Unreadable
from .trainer import TrainerCheckpoint, read_checkpoint

paths = json.load(sys.stdin.buffer)
whole: list[TrainerCheckpoint] = []
for path in paths:
    with contextlib.suppress(Unreadable):
        whole.append(read_checkpoint(path))

best = whole[-1].best_metrics() if whole and whole[-1].path == paths[-1] else None
answer = {"records": [checkpoint.record() for checkpoint in whole], "best_metrics": best}
# The command line reads strict JSON, in which the service takes NaN and the infinities as strings.
json.dump(json.loads(json.dumps(answer), parse_constant=str), sys.stdout)
