"""Numbers the commonest words of the clean text. Any other word is 0."""

import json
import re
import sys
from collections import Counter
from pathlib import Path

config, cleaned, out = map(Path, sys.argv[1:])
settings = json.loads(config.read_text())["encoder"]

words = re.findall(r"\w+|\S", (cleaned / "text.txt").read_text())
commonest = Counter(words).most_common(settings["vocabulary"])
numbers = {word: number for number, (word, _) in enumerate(commonest, 1)}
(out / "tokens.json").write_text(json.dumps([numbers.get(word, 0) for word in words]))
print(f"encoded {len(words)} words")
