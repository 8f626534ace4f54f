"""A checkpoint, given by its ID, to its loss on the tokens."""

import json
import math
import sys
from pathlib import Path

import expid

config = {"last_tokens": 200}
checkpoint = expid.Client().checkpoint(sys.argv[1])
with expid.stage("evaluation", config, parents={"model": checkpoint["id"]}) as stage:
    if not stage.done:
        _, shares = json.loads(Path(checkpoint["uri"]).read_text())
        tokens = json.loads(Path(stage.outputs.uri("encoded")).read_text())[
            -config["last_tokens"] :
        ]
        loss = -sum(math.log(shares[token]) for token in tokens) / len(tokens)
        (stage.directory / "loss").write_text(str(loss))
        stage.record(stage.directory / "loss", metrics={"loss": loss})
assert stage.output
print("evaluation:", stage.action, stage.output["metrics"]["loss"])
