"""Cleaned text to tokens: the commonest characters get a number each, and the rest share 0."""

import json
from collections import Counter
from pathlib import Path

from corpus import CORPUS

import expid

with expid.stage("encoded", corpus=CORPUS) as stage:
    if not stage.done:
        text = Path(stage.outputs.uri("preprocessed")).read_text()
        common = Counter(text).most_common(CORPUS["encoder"]["vocab_size"] - 1)
        numbers = {character: number for number, (character, _) in enumerate(common, 1)}
        tokens = [numbers.get(character, 0) for character in text]
        (stage.directory / "tokens").write_text(json.dumps(tokens))
        stage.record(stage.directory / "tokens")
print("encoding:", stage.action)
