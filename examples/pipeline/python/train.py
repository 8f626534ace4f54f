"""Tokens to a model of how often each occurs. The last word printed is its checkpoint's ID."""

import json
import tomllib
from pathlib import Path

from corpus import CORPUS

import expid

with open("model.toml", "rb") as file:
    config = tomllib.load(file)
with expid.launch(config, corpus=CORPUS) as run:
    size = CORPUS["encoder"]["vocab_size"]
    first, shares = 0, [1 / size] * size
    if run.checkpoint:
        first, shares = json.loads(Path(run.checkpoint["uri"]).read_text())
    if not run.done:
        encoded = run.outputs["encoded"]
        assert encoded, "run encode.py first"
        tokens = json.loads(Path(encoded["uri"]).read_text())
        for epoch in range(first, config["epochs"]):
            for token in range(size):
                shares[token] += config["lr"] * (tokens.count(token) / len(tokens) - shares[token])
            path = run.directory / f"epoch-{epoch + 1}"
            path.write_text(json.dumps([epoch + 1, shares]))
            run.record(path, epoch=epoch + 1)
assert run.result
print("training:", run.action, run.result["id"])
