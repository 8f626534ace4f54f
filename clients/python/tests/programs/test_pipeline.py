import shutil
import subprocess
import sys
from pathlib import Path

from conftest import SOURCE

EXAMPLES = SOURCE / "examples"

# An edit, and then what becomes of the cleaning, the encoding, the training and the evaluation.
EDITS = [
    ("clean.py", "Raw text to", "From raw text to", "done done done done"),
    ("evaluate.py", "math.log(", "math.log2(", "done done done start"),
    ("model.toml", "epochs = 4", "epochs = 8", "done done resume start"),
    ("model.toml", "lr = 0.1", "lr = 0.2", "done done start start"),
    ("train.py", "[1 / size]", "[2 / size]", "done done start start"),
    ("corpus.toml", "vocab_size = 30", "vocab_size = 20", "done start start start"),
    ("encode.py", "numbers", "table", "done start done done"),  # the same bytes
    ("encode.py", "character, 0)", "character, 1)", "done start start start"),
    ("clean.py", "text.lower()", "text.casefold()", "start done done done"),  # the same bytes
    ("clean.py", '" ".join', '"".join', "start start start start"),
    ("clean.py", '"".join', '" ".join', "done done done done"),
    ("corpus.toml", "lower = true", "lower = false", "start start start start"),
    ("../../corpus/add.cl", "kernel", "KERNEL", "start start start start"),
]


def test_each_edit_redoes_what_it_requires(corpus):
    example = Path("examples/pipeline/python")
    shutil.copytree(EXAMPLES / "corpus", "examples/corpus")
    shutil.copytree(EXAMPLES / "pipeline/python", example, ignore=shutil.ignore_patterns("runs"))
    Path("examples/corpus/unique").write_text(corpus)

    def actions():
        printed = subprocess.check_output([sys.executable, example / "pipeline.py"], text=True)
        return " ".join(line.split()[1] for line in printed.splitlines())

    assert actions() == "start start start start"
    for name, old, new, expected in EDITS:
        text = (example / name).read_text()
        assert old in text
        (example / name).write_text(text.replace(old, new))
        assert (name, new, actions()) == (name, new, expected)
