"""Splits shell source into commands and words, and marks each word by what it expands."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from .marks import NONE, Form, Marks, Word, above, derived, joined, last_name, only, union

_SEPARATOR = re.compile(r"&&|\|\||;;|\|&?|[;\n()]|&(?!>)")
_REDIRECTION = re.compile(r"(\d*|&)(<<<|<<-?|>>|>\||[<>]&?)(?!\()[ \t]*")
_BLANKS = re.compile(r"(?:[ \t\r]|\\\n)*(?:#.*)?")
_NAME = re.compile(r"[A-Za-z_]\w*|[\d@*]")


@dataclass
class Command:
    words: list[Word] = field(default_factory=list)
    given: list[Word] = field(default_factory=list)  # the texts of here-documents and strings
    sources: list[Word] = field(default_factory=list)
    targets: list[Word] = field(default_factory=list)  # of its standard output
    end: str = ""


class Scanner:
    def __init__(
        self, text: str, variable: Callable[[str], Marks], run: Callable[["Scanner"], Marks]
    ) -> None:
        """`run` gives the marks of what the scanner's next commands print."""
        self._text, self._at, self._variable, self._run = text, 0, variable, run

    def _take(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        if found := pattern.match(self._text, self._at):
            self._at = found.end()
        return found

    def _skip(self, text: str) -> bool:
        is_there = self._text.startswith(text, self._at)
        self._at += len(text) * is_there
        return is_there

    def commands(self, is_nested: bool) -> Iterator[Command]:
        """Up to the end of the text, or the parenthesis that ends a substitution."""
        depth = 0
        while self._at < len(self._text):
            yield (command := self._command())
            depth += (command.end == "(") - (command.end == ")")
            if is_nested and depth < 0:
                return

    def _command(self) -> Command:
        command = Command()
        while self._take(_BLANKS) and self._at < len(self._text):
            if self._skip("(("):
                command.words += [Word("let"), self._arithmetic()]
            elif separator := self._take(_SEPARATOR):
                command.end = separator[0]
                break
            elif redirection := self._take(_REDIRECTION):
                self._redirect(command, *redirection.groups())
            else:
                command.words.append(self.word(" \t\r\n;&|<>()"))
        return command

    def _redirect(self, command: Command, stream: str, sign: str) -> None:
        word = self.word(" \t\r\n;&|<>()")
        if sign in ("<<", "<<-"):
            ending = rf"\n(.*?)(^\t*{re.escape(word.text)}$|\Z)"
            if body := re.compile(ending, re.S | re.M).search(self._text, self._at):
                self._text = self._text[: body.start()] + self._text[body.end() :]
                marks = Scanner(body[1], self._variable, self._run).word("", True).marks
                command.given.append(Word(body[1], marks))
        elif sign.startswith("<"):
            (command.given if sign == "<<<" else command.sources).append(word)
        elif stream != "2":
            command.targets.append(Word("/dev/stderr") if sign == ">&" else word)

    def word(self, ends: str, is_quoted: bool = False) -> Word:
        text, marks = "", NONE
        while self._at < len(self._text):
            if not is_quoted and (self._skip("<(") or self._skip(">(")):
                part = Word("$", derived(self._run(self)))
            elif not is_quoted and text.endswith("=") and self._skip("("):
                part = self.word(")")
                self._skip(")")
            elif self._text[self._at] in ends:
                break
            else:
                part = self._part(is_quoted)
            if part.text.startswith("/"):
                marks = joined(marks, part.text)
            text, marks = text + part.text, marks | part.marks
        return Word(text, marks)

    def _until(self, end: str) -> str:
        text = self._text[self._at :].partition(end)[0]
        self._at += len(text) + len(end)
        return text

    def _part(self, is_quoted: bool) -> Word:
        if not is_quoted and self._skip("'"):
            return Word(self._until("'"))
        if not is_quoted and self._skip('"'):
            inner = self.word('"', True)
            self._skip('"')
            return inner
        if self._skip("`"):
            return Word("$", self._run(Scanner(self._until("`"), self._variable, self._run)))
        if self._skip("$(("):
            return self._arithmetic()
        if self._skip("$("):
            return Word("$", self._run(self))
        if self._skip("${"):
            return self._expansion()
        if self._skip("$"):
            name = found[0] if (found := self._take(_NAME)) else ""
            return Word("$@" if name == "@" else "$", self._variable(name))
        size = 3 if self._text.startswith("/..", self._at) else 1
        self._skip("\\")
        self._at += size
        return Word(self._text[self._at - size : self._at])

    def _arithmetic(self) -> Word:
        inner = Scanner(text := self._until("))"), self._variable, self._run).word("", True)
        names = re.findall(r"[A-Za-z_]\w*", text)
        return Word("$", derived(inner.marks | union(map(self._variable, names))))

    def _expansion(self) -> Word:
        is_measured = self._skip("#") or self._skip("!")
        marks = self._variable(found[0] if (found := self._take(_NAME)) else "")
        rest = self.word("}", True)
        self._skip("}")
        if is_measured:
            marks = derived(marks - only(marks, Form.INSIDE))
        elif rest.text == "%/*":
            marks = above(marks)
        elif rest.text == "##*/":
            marks = last_name(marks)
        elif not re.fullmatch(r"(:?[-=?+].*|\[.*\]|%/)?", rest.text, re.S):
            marks = derived(marks)
        return Word("$", marks | (derived(rest.marks) if rest.text[:1] == "[" else rest.marks))
