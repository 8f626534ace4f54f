"""A page of the manual: its code blocks, its prose, and the faults that show without running it."""

import re
from dataclasses import dataclass

RUNNABLE = {"sh", "console", "python", "sql"}
DATA = {"json", "yaml", "ini", "proto", "text"}

_MARK = re.compile(r"<!-- not run( below)?: (\S.*) -->")
_FILE_NAME = re.compile(r"(?:#|//) ([\w-]+\.\w+)\n")


@dataclass
class Block:
    line: int
    language: str
    text: str = ""
    excuse: str | None = None

    @property
    def file_name(self):
        """Data that begins with a comment such as `# vision.yaml` is that file."""
        named = _FILE_NAME.match(self.text)
        return named[1] if named and self.language in (*DATA, "python") else None


class Page:
    def __init__(self, path):
        self.path = path
        self.blocks = []
        self.faults = []  # of (line, text)
        prose = []  # blank where there is code, so that lines keep their numbers
        block = next_excuse = standing_excuse = None
        for number, line in enumerate(path.read_text().splitlines(), 1):
            is_fence = line.lstrip().startswith(("```", "~~~"))
            is_prose = not block and not is_fence
            if block and is_fence:
                block = None
            elif block:
                block.text += line + "\n"
            elif is_fence:
                block = Block(number, line.strip("`~ "), excuse=next_excuse or standing_excuse)
                self.blocks.append(block)
                next_excuse = None
                if block.language not in RUNNABLE | DATA and not block.excuse:
                    self.faults.append((number, "this block is neither run nor marked"))
            elif mark := _MARK.fullmatch(line):
                if mark[1]:
                    standing_excuse = mark[2]
                else:
                    next_excuse = mark[2]
            elif line and next_excuse:
                self.faults.append((number, "the mark above is followed by no block"))
                next_excuse = None
            elif line.startswith(("    ", "\t")) and prose[-1:] == [""]:
                self.faults.append((number, "an indented block is never run; fence it"))
            prose.append(line if is_prose else "")
        if block:
            self.faults.append((block.line, "this block is never closed"))
        self.prose = "\n".join(prose)

    def find(self, pattern):
        """The line and the first group of each match in the prose."""
        for match in re.finditer(pattern, self.prose):
            yield self.prose.count("\n", 0, match.start()) + 1, match[1]

    def anchors(self):
        headings = self.find(r"(?m)^#+ (.*)")
        return {re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for _, text in headings}

    def broken_links(self, root):
        for line, link in self.find(r"\]\((?!\w+:)([^)]+)\)"):
            name, _, anchor = link.partition("#")
            target = self.path.parent / name if name else self.path
            if not target.exists():
                yield line, f"{link}: no such file"
            elif anchor and anchor not in Page(target).anchors():
                yield line, f"{link}: no such heading"
        for line, suite in self.find(r"(tests/suites/[\w-]+)"):
            if not (root / suite).exists():
                yield line, f"{suite}: no such suite"
