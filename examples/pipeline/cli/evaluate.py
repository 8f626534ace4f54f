"""Reports how much weight the model gives to its likeliest tokens."""

import json
import sys
from pathlib import Path

config, model, out = map(Path, sys.argv[1:])
top = json.loads(config.read_text())["top"]

weights = json.loads((model / "state.json").read_text())["weights"]
(out / "score.txt").write_text(f"{sum(sorted(weights)[-top:]):.4f}\n")
print(f"evaluated the top {top}")
