"""Fits each token's frequency. The budget only says when to stop."""

import argparse
import json
from pathlib import Path
from typing import Any

parser = argparse.ArgumentParser(description=__doc__)
for name in ("config", "encoded", "out", "--resume"):
    parser.add_argument(name, type=Path)
args = parser.parse_args()
config = json.loads(args.config.read_text())
tokens = json.loads((args.encoded / "tokens.json").read_text())

state: dict[str, Any] = {"epoch": 0, "weights": [0.0] * (max(tokens) + 1)}
if args.resume:
    state = json.loads((args.resume / "state.json").read_text())
print(f"trained from epoch {state['epoch']} to {config['epochs']}")

while state["epoch"] < config["epochs"]:
    state["epoch"] += 1
    state["weights"] = [
        weight + config["lr"] * (tokens.count(token) / len(tokens) - weight)
        for token, weight in enumerate(state["weights"])
    ]
(args.out / "state.json").write_text(json.dumps(state))
