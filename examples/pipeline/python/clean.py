"""Raw text to cleaned text."""

from corpus import CORPUS, RAW

import expid

with expid.stage("preprocessed", corpus=CORPUS) as stage:
    if not stage.done:
        text = " ".join(word for path in sorted(RAW.iterdir()) for word in path.read_text().split())
        if CORPUS["preprocessing"]["lower"]:
            text = text.lower()
        (stage.directory / "text").write_text(text)
        stage.record(stage.directory / "text")
print("cleaning:", stage.action)
