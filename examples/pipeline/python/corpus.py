"""The raw text, and the corpus config that every step names."""

import tomllib
from pathlib import Path

import expid

RAW = Path("../../corpus")
CORPUS = {"content_id": expid.content_id(RAW), **tomllib.loads(Path("corpus.toml").read_text())}
