"""Raw text, cleaning, encoding, a model and its evaluation. Only what an edit requires is redone.

Each step is a program of its own, because all the code of a program counts for what it launches.
"""

import subprocess
import sys
from pathlib import Path


def run(*words: str) -> str:
    here = Path(__file__).parent
    printed = subprocess.check_output([sys.executable, *words], cwd=here, text=True)
    print(printed, end="", flush=True)
    return printed.split()[-1]


run("clean.py")
run("encode.py")
run("evaluate.py", run("train.py"))
