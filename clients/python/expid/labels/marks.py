"""The labels that a value may hold, and what the readers of each language find out together."""

import enum
import os
import re
from collections.abc import Hashable, Iterable
from typing import NamedTuple

CONFIG, CONFIG_DIRECTORY, DATA, DIRECTORY = "config", "config directory", "data", "directory"
COMMIT, BRANCH, CHANGES = "commit", "branch", "changes"
REFS = "refs"  # with the settings of the repository: all else that git can tell
TIME, MODE, SIZE, POSITION = "time", "mode", "size", "position"
URL, REPLY = "url", "reply"  # the address of a server, and what it has answered
FIELD, TRACKER = "field:", "network:"  # each is followed by a name
OUTPUT = FIELD + "output_dir"  # whether the config or expid gives it
ALL_FIELDS, OPTIONS = FIELD + "*", "options"
FILE = "file"  # the config where the source spells its name, and what was parsed from it
CONFIG_STATUS = "config status"  # its time counts only where the source asks about this very file
REPOSITORY = "repository"  # the directory .git
SPELLING = "spelling"  # of the values in the config
COMMENTS = "comments"  # in the config
DOCSTRINGS = "docstrings"
LOCALE = "machine:locale"  # a label with this prefix, or with `env:`, is the input of that name
SECTION = "wandb"  # the config's, whose `tags` go by the name wandb_tags
LOOSE = "loose"  # the place that has the options once they have gone where they are not followed
_PLACES = ("dir", "directory", "location", "archive")  # how the fields that hold a path end
GIT = {COMMIT, BRANCH, CHANGES, REFS}


class Form(enum.Enum):
    WHOLE = enum.auto()  # the label as it is, perhaps within a longer text
    INSIDE = enum.auto()  # a path below it, whose last name tells nothing of it
    HELD = enum.auto()  # a mapping that has it under a key
    DERIVED = enum.auto()  # fit only to be logged, or to say where a file is written


class Mark(NamedTuple):
    label: str
    form: Form

    @property
    def is_path(self) -> bool:
        """Whether an installed program can be trusted only to open it."""
        is_place = self.label in (CONFIG, FILE, DATA, DIRECTORY) or self.label.endswith(_PLACES)
        return self.form is Form.INSIDE or (self.form is Form.WHOLE and is_place)


Marks = frozenset[Mark]
NONE: Marks = frozenset()


class Word(NamedTuple):
    """Of a command. Its text has a `$` in place of each part that is not spelled out."""

    text: str
    marks: Marks = NONE


def marked(form: Form, *labels: str) -> Marks:
    return frozenset(Mark(label, form) for label in labels)


DIRTY = marked(Form.WHOLE, CHANGES)  # whether there are any is a label too
HOLDS_OPTIONS = marked(Form.HELD, OPTIONS)


def union(sets: Iterable[Marks]) -> Marks:
    return NONE.union(*sets)


def only(marks: Marks, *forms: Form) -> Marks:
    return frozenset(it for it in marks if it.form in forms)


def derived(marks: Marks) -> Marks:
    return marked(Form.DERIVED, *(it.label for it in marks if it.form is not Form.HELD))


def below(marks: Marks) -> Marks:
    """Of a path that has been given a further name. The project's own files are named anyway."""
    places = {it for it in only(marks, Form.WHOLE) if it.label not in (*GIT, URL)}
    inside = marked(Form.INSIDE, *(it.label for it in places if it.label != DIRECTORY))
    return (marks - places) | inside


def last_name(marks: Marks) -> Marks:
    return derived(marks - only(marks, Form.INSIDE))


def above(marks: Marks) -> Marks:
    """Of a path's directory."""

    def of(mark: Mark) -> Mark:
        if mark == (CONFIG, Form.WHOLE):
            return Mark(CONFIG_DIRECTORY, Form.DERIVED)
        if mark.form is Form.INSIDE or mark == (DIRECTORY, Form.WHOLE):
            return Mark(mark.label, Form.WHOLE)
        return Mark(mark.label, Form.DERIVED)

    return frozenset(map(of, marks))


def joined(marks: Marks, text: str | None) -> Marks:
    """Of a path that is given further names, which may lead upwards."""
    ups = (text or "").split("/").count("..")
    for _ in range(ups):
        marks = above(marks)
    return marks if ups else below(marks)


def leads_to_config(marks: Marks) -> bool:
    return not marks.isdisjoint(marked(Form.WHOLE, CONFIG, FILE, ALL_FIELDS))


def content(path: Marks) -> Marks:
    """Of what is read at a path."""
    if any(it.label == REPOSITORY for it in path):
        return marked(Form.WHOLE, COMMIT, BRANCH, REFS)
    return marked(Form.WHOLE, ALL_FIELDS) if leads_to_config(path) else NONE


def within_reach(given: Marks) -> Marks:
    """What an unknown package may take a setting from."""
    has_fields = leads_to_config(given) or Mark(FILE, Form.HELD) in given
    return marked(Form.WHOLE, *[ALL_FIELDS] * has_fields) | (
        given & marked(Form.WHOLE, CONFIG, DATA)
    )


def is_url(text: str) -> bool:
    return bool(re.match(r"(\S*=)?(?!file:|env:|tcp:|sqlite:|docker:)\w+://", text))


def section_keys(text: str) -> list[str]:
    """As in `.wandb.tags` and `["wandb"]["tags"]`."""
    return [f"{SECTION}_{it}" for it in re.findall(rf"\b{SECTION}[]['\".]+(\w+)", text)]


def of_git(words: str) -> Marks:
    """What git prints when it is given these words. The watcher counts the files that it gives."""
    if re.search(r"--show-toplevel|--git-dir", words):
        return marked(Form.WHOLE, DIRECTORY)
    if re.search(r"\b(archive|ls-files|apply|clone|version)\b|show \S*:", words):
        return NONE
    if re.search(r"\b(status|diff)\b", words):
        return marked(Form.WHOLE, CHANGES)
    if re.search(r"--abbrev-ref|--show-current|symbolic-ref", words):
        return marked(Form.WHOLE, BRANCH)
    is_commit = re.search(r"describe|(rev-list|rev-parse)( --\S+)* HEAD(?!\S)", words)
    dirty = DIRTY if "--dirty" in words else NONE
    return marked(Form.WHOLE, COMMIT, *([] if is_commit else [BRANCH, REFS])) | dirty


class Findings:
    """It only grows, so the source is read again and again until `size` stays the same."""

    def __init__(self, fields: Iterable[str], url_fields: Iterable[str], config: str) -> None:
        self._config = config
        self.fields = {it: FIELD + it for it in fields} | dict.fromkeys(url_fields, URL)
        self.used: set[str] = set()
        self.options: set[str] = set()  # that Python is given, but for places to write to
        self.size = 0
        self._places: dict[Hashable, Marks] = {}
        self._arguments: dict[str, list[Word]] = {}

    def __getitem__(self, place: Hashable) -> Marks:
        return self._places.get(place, NONE)

    def add(self, place: Hashable, marks: Marks) -> None:
        self.size += len(marks - self[place])
        self._places[place] = self[place] | marks

    def call(self, program: str, words: list[Word]) -> None:
        """The calls of one program are merged, word by word."""
        known = self._arguments.setdefault(program, [])
        for at, word in enumerate(words[:200]):
            self.add((program, at), word.marks)
            if at == len(known):
                known.append(word)
                self.size += 1

    def arguments(self, program: str) -> list[Word]:
        known = self._arguments.get(program, [])
        return [Word(word.text, self[program, at]) for at, word in enumerate(known)]

    def mentioned(self, text: str) -> Marks:
        keys = [*re.findall(r"\w+", text), *section_keys(text)]
        labels = [self.fields[it] for it in keys if it in self.fields]
        labels += [REPOSITORY] if ".git" in text.split("/") else []
        labels += [FILE] if os.path.basename(text) == self._config != "" else []
        return marked(Form.WHOLE, *labels, *([URL] if is_url(text) else []))

    def use(self, marks: Marks) -> None:
        self.used.update(it.label for it in marks if it.form is not Form.HELD)
        self.add(LOOSE, marks & HOLDS_OPTIONS)

    def save(self, marks: Marks) -> None:
        """The watcher counts a label that it finds in a file which the job reads back."""
        self.use(only(marks, Form.DERIVED))
        self.used.update(f"saved {it.label}" for it in marks if it.form is not Form.HELD)

    def test(self, marks: Marks) -> Marks:
        """For being there, which tells little of a label. Gives what else the answer holds."""
        self.used.update(f"given {it.label}" for it in only(marks, Form.WHOLE))
        return only(marks, Form.DERIVED) | (marks & DIRTY)

    def open(self, marks: Marks) -> None:
        """The watcher counts a label that it finds whole in the path of an input."""
        self.use(only(marks, Form.DERIVED))
        self.use(frozenset(it for it in marks if it.label in (*GIT, URL)))
        self.used.update(f"path of {it.label}" for it in marks)

    def hand_over(self, marks: Marks) -> None:
        """To installed software."""
        self.use(frozenset(it for it in marks if not it.is_path))
        self.open(marks)
