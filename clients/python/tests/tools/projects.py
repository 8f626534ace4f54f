"""A small project in a directory of its own, whose script prints each epoch that it trains."""

import json
import re
import textwrap


class Project:
    def __init__(self, scripts, directory, corpus):
        self.scripts, self.directory, self.corpus = scripts, directory, corpus

    def write(self, name, text):
        path = self.directory / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text).replace("CORPUS", repr(self.corpus)))

    def edit(self, name, old, new):
        text = (self.directory / name).read_text()
        assert old in text
        self.write(name, text.replace(old, new))

    def run(self, *words, **options):
        """Gives the epochs that were trained, and keeps the output and each RESULT in it."""
        self.output = self.scripts.run(self.directory, "train.py", *words, **options)
        print(self.output)
        self.results = [json.loads(it) for it in re.findall(r"(?m)^RESULT (.*)", self.output)]
        return [int(it) for it in re.findall(r"(?m)^epoch (\d+)", self.output)]
