"""A stand-in for a training script under `expid run`. It fits one weight."""

import argparse
import json
import re
import subprocess
from pathlib import Path

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("config", type=Path)
parser.add_argument("--epochs", type=int, required=True)
parser.add_argument("--out", type=Path, required=True)
parser.add_argument("--resume", type=Path)
args = parser.parse_args()

rate = float(re.findall(r"\blr: *(\S+)", args.config.read_text())[0])
state = json.loads(args.resume.read_text()) if args.resume else {"epoch": 0, "weight": 0.0}
print(f"training from epoch {state['epoch']} to {args.epochs}", flush=True)

while state["epoch"] < args.epochs:
    state["epoch"] += 1
    state["weight"] += rate * 2 * (1 - state["weight"])
    path = args.out / f"epoch-{state['epoch']}.json"
    path.write_text(json.dumps(state))
    facts = [f"--epoch={state['epoch']}", f"--metric=loss={(1 - state['weight']) ** 2}"]
    subprocess.run(
        ["expid", "checkpoint", f"--uri={path}", *facts], check=True, stdout=subprocess.DEVNULL
    )
