"""Joins the raw files into one text, without comments or runs of blanks."""

import json
import re
import sys
from pathlib import Path

config, raw, out = map(Path, sys.argv[1:])
settings = json.loads(config.read_text())["preprocessing"]

text = " ".join(path.read_text() for path in sorted(raw.iterdir()))
text = " ".join(re.sub(r"//.*", "", text).split())
(out / "text.txt").write_text(text.lower() if settings["lowercase"] else text)
print(f"cleaned {len(text)} characters")
