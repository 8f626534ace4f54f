"""Follows labels through shell source, and through the commands that other source runs."""

import os
import re
import shutil
from collections.abc import Mapping
from itertools import takewhile

from . import marks as m
from .marks import NONE, Findings, Form, Marks, Word, derived, marked, union
from .names import FRAMEWORKS, OUTPUT_KEYWORDS, set_of
from .words import Command, Scanner

PRINTED, PYTHON = "printed", "python"  # as a place, and as a program that is given arguments

_KEYWORDS = set_of("""
    if then elif else while until do ! { } time exec command export local declare readonly typeset
""")
_OPENERS = {"{", "for", "while", "until", "if", "case"}
_SILENT = set_of("mkdir touch rm rmdir chmod logger mail unset : true mktemp")
_COPYING = {"cp", "mv", "ln", "rsync"}
# These open the paths that they are given, and seldom print anything of them.
_OPENING = set_of("""
    cat zcat head tail cut sort uniq shuf paste tr sed grep awk gawk mawk jq yq wc bc
    tar unzip gzip gunzip zstd split cmp diff md5sum sha1sum sha256sum cksum sqlite3
    source . cd pushd rev xargs date stat du df curl wget
""")
_CUTTING = set_of("cut sort uniq tr sed grep awk gawk mawk wc rev xargs source .")
_PLAIN_OPTIONS = {
    "ls": r"-[1aAdpQRrvFX]+|--color.*",
    "find": r"-(i?name|i?path|type|m..depth|print0?|not|o|a|L|prune|exec|delete|empty|regex)",
    "cp": r"-[^-u]+|--(?!update).*",
    "rsync": r"-[^-u]+|--(?!update).*",
    "date": r"-[^-r].*|--(?!ref).*",
    "stat": "",
    "du": "",
}
_TESTS = {"-nt": m.TIME, "-ot": m.TIME, "-N": m.TIME} | {f"-{it}": m.MODE for it in "rwx"}
_CONFIG_TEXT = marked(Form.HELD, m.ALL_FIELDS)  # only as long as it is in a pipe
_LOG = re.compile(r"/dev/.*|.*\blogs?\b.*|.*\.(out|err)|\$", re.I)
_ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)(\[.*\])?\+?=")
_PYTHON = re.compile(r"python[\d.]*|.*\.py")
_SHELL = re.compile(r"(ba|da|k|z)?sh")


def from_makefile(text: str) -> str:
    """Shell source that does the same with its values. Make's functions become commands."""
    text = re.sub(r"(?<!\$)\$\((\w+)\)", r"${\1}", text.replace("\\\n", " "))
    text = text.replace("$(shell ", "$(").replace("$$", "$").replace("{CURDIR}", "{PWD}")
    text = re.sub(r"(?m)^(?:export +)?(\w+) *[:?+]*= *(.*)", r'\1="\2"', text)
    text = re.sub(r"(?m)^ifn?eq *\((.*)\)", r'let "\1"', text)
    return re.sub(r"(?m)^\t[@-]*|^[^\s=]+( [^=\n]*)?:.*", "", text)


def _prints_path(tool: str, options: list[str], path: Word) -> bool:
    if tool == "grep":
        return "*" in path.text or any(re.match(r"-\w*[rRlLH]", it) for it in options)
    return tool.endswith("sum") or tool == "wc"


def _is_python_program(name: str) -> bool:
    """As the commands that packages install are."""
    try:
        with open(shutil.which(name) or "", "rb") as file:
            return bool(re.match(rb"#!.*python", file.read(256)))
    except OSError:
        return False


class Shell:
    def __init__(
        self, found: Findings, scripts: Mapping[str, str], modules: set[str], all_text: str
    ) -> None:
        """`scripts` are the job's own, by the names of their files, and so are `modules`."""
        self._modules = modules
        self._found, self._scripts, self._all_text = found, scripts, all_text
        self._functions = {*re.findall(r"([\w-]+) *\(\) *\{", "\n".join(scripts.values()))}
        self._owners: list[str] = []  # the script, and the function or braces that are being read
        self._status = NONE  # what the last command's exit status tells of
        self.python: dict[str, None] = {}  # the source that is given to Python as text

    def read(self, name: str, text: str) -> Marks:
        """Gives the marks of what it prints."""
        outer, self._owners = self._owners, [name]
        for variable, default in re.findall(r"\$\{(\w+):?=(.*)\}", text):
            marks = Scanner(default, self._variable, self._run_all).word("", True).marks
            self._found.add(("$", variable), marks)
        printed = self._run_all(Scanner(text, self._variable, self._run_all), is_nested=False)
        self._owners = outer
        return printed

    def _variable(self, name: str) -> Marks:
        if name in ("0", "BASH_SOURCE", "PWD"):
            return self._found["$", "PWD"] if name == "PWD" else marked(Form.WHOLE, m.DIRECTORY)
        if not (name.isdigit() or name in ("@", "*", "OPTARG")):
            # A script may have made a variable of each field, with a prefix.
            keys = (it for it in self._found.fields if name.lower().endswith(it))
            return self._found["$", name] | self._found.mentioned(" ".join(keys))
        words = self._found.arguments(self._owners[-1])
        is_fixed = name.isdigit() and not re.search(r"\bshift\b", self._all_text)
        return union(it.marks for it in (words[int(name) - 1 : int(name)] if is_fixed else words))

    def _run_all(self, scanner: Scanner, is_nested: bool = True) -> Marks:
        printed = piped = NONE
        outer: list[Marks] = []  # what was printed before each block that is being read
        conditions: list[Marks] = []  # what each `if` around the command has asked about
        chained, is_asking, function = NONE, False, None
        for command in scanner.commands(is_nested):
            first = command.words[0].text if command.words else ""
            if command.end == "(" and command.words and command.words[-1].text in self._functions:
                function = command.words[-1].text
                continue
            if first == "{":
                self._owners.append(function or self._owners[-1])
                function = None
            elif first == "}" and len(self._owners) > 1:
                self._owners.pop()
            leading = takewhile(lambda it: it.text in _KEYWORDS | _OPENERS, command.words)
            for _ in (it for it in leading if it.text in _OPENERS):
                outer.append(printed)
                printed = NONE
            self._status = NONE
            output = self._run(command, piped)
            output |= self._depend(command, union([chained, *conditions]))
            is_piped = command.end in ("|", "|&")
            status = NONE if is_piped else self._status
            if first == "if":
                conditions.append(NONE)
            is_asking = first in ("if", "elif") or (is_asking and first != "then")
            if first == "fi" and conditions:
                conditions.pop()
            elif is_asking and conditions:
                conditions[-1] |= status
            elif first in ("while", "until") or (first == "{" and chained):
                self._found.use(status | (chained - m.DIRTY))
            chained = chained | status if command.end in ("&&", "||", "|") else NONE
            if first in ("}", "done", "fi", "esac"):
                output, printed = output | printed, outer.pop() if outer else NONE
            elif not command.words:  # It may end a subshell.
                output |= printed
            for target in command.targets:
                self._write(target, output)
            output = NONE if command.targets else output
            piped, printed = (
                (output, printed) if is_piped else (NONE, printed | (output - _CONFIG_TEXT))
            )
        return union([printed, *outer])

    def _depend(self, command: Command, condition: Marks) -> Marks:
        """A command that runs only on a condition may note it. Gives what it prints of it."""
        texts = [it.text for it in command.words if it.text not in _KEYWORDS]
        if not texts or texts[0] in ("fi", "exit", "true", ":", "git"):
            return NONE
        if texts[0] in ("echo", "printf"):
            return condition
        is_note = len(texts) == 1 and re.fullmatch(r"(\w+)\+?=.*(dirty|true|yes).*", texts[0])
        if is_note:
            self._found.add(("$", is_note[1]), condition)
        self._found.use(NONE if is_note else condition)
        return NONE

    def _write(self, target: Word, marks: Marks) -> None:
        name = os.path.basename(target.text)
        if not _LOG.fullmatch(target.text):
            self._found.save(marks)
            if len(re.findall(rf"(?<![\w.$-]){re.escape(name)}[\s\"')]", self._all_text)) > 1:
                self._found.use(marks)  # It may be read back.
        elif target.text == "$":
            self._found.save(marks)
        elif not target.text.startswith("/dev/"):
            self._found.save(m.only(marks, Form.WHOLE))

    def _run(self, command: Command, piped: Marks) -> Marks:
        words = list(command.words)
        while words and (words[0].text in _KEYWORDS or re.match(r"-|\w+[+=\[]", words[0].text)):
            word = words.pop(0)
            if assignment := _ASSIGNMENT.match(word.text):
                value = Word(word.text[assignment.end() :])
                self._found.add(("$", assignment[1]), word.marks | self._key(value))
        for word in command.sources:
            piped |= self._content(word)
            if word.text == "$":
                piped |= m.only(word.marks, Form.DERIVED)
            else:
                self._found.open(word.marks)
        if any(_PYTHON.fullmatch(os.path.basename(it.text)) for it in words):
            self.python |= dict.fromkeys(it.text for it in command.given)
            self._found.use(union(it.marks for it in command.given))
        passed = self._found.arguments(self._owners[-1])
        words = [each for it in words for each in (passed if it.text == "$@" else [it])]
        return self.run(words, piped | union(it.marks for it in command.given)) if words else NONE

    def run(self, words: list[Word], piped: Marks = NONE) -> Marks:
        """Gives the marks of what the command prints."""
        found, name, rest = self._found, os.path.basename(words[0].text), words[1:]
        given, texts = union(it.marks for it in rest), [it.text for it in rest]
        match name:
            case _ if name in self._functions:
                rest = [Word(it.text, it.marks | self._key(it)) for it in rest]
                given = union(it.marks for it in rest)
                found.call(name, rest)
                found.use(piped)
                return found[PRINTED] | given
            case "echo" | "printf" if "-v" not in texts:
                return given
            case "tee":
                for target in rest:
                    self._write(target, NONE if target.text.startswith("-") else piped)
                return piped
            case "for" if rest:
                found.add(("$", rest[0].text), given | union(map(self._key, rest)))
            case "set":
                found.use(given)
            case "read" | "mapfile" | "readarray":
                for text in texts:
                    found.add(("$", text), derived(piped) | found["read"])
            case "done":
                found.add("read", derived(piped))
                found.used.update([m.SPELLING, m.COMMENTS] * (piped >= _CONFIG_TEXT))
            case "[" | "[[" | "test":
                self._test(rest)
            case "pwd":
                return found["$", "PWD"]
            case "realpath" | "readlink":
                return given
            case "dirname":
                return m.above(given)
            case "basename":
                return m.last_name(given)
            case "git":
                if {"--quiet", "--exit-code"}.intersection(texts):
                    self._status = m.of_git(" ".join(texts)) & m.DIRTY
                return m.of_git(" ".join(texts)) | derived(given - m.only(given, Form.WHOLE))
            case "wandb" | "mlflow" if {"get", "download", "agent", "pull"}.intersection(texts):
                found.used.add(m.TRACKER + name)
            case "expid":
                is_asking = not {"checkpoint", "output", "hash", "link"}.intersection(texts[:1])
                return marked(Form.DERIVED, m.TRACKER + name) if is_asking else NONE
            case _ if name in _SILENT:
                pass
            case _ if name in _OPENING or name in _COPYING or name in _PLAIN_OPTIONS:
                return self._run_tool(name, rest, piped)
            case _:
                found.use(piped)
                return self._run_program(words)
        return NONE

    def _key(self, word: Word) -> Marks:
        """A field's key stands for its value, since the script may go on to look it up."""
        key = word.text.rpartition(".")[2]
        return self._found.mentioned(key) if key in self._found.fields else NONE

    def _content(self, path: Word) -> Marks:
        marks = m.content(path.marks | self._found.mentioned(path.text))
        return _CONFIG_TEXT if m.leads_to_config(marks) else marks

    def _test(self, words: list[Word]) -> None:
        for before, word in zip([Word(""), *words], words, strict=False):
            if word.text in _TESTS:
                self._found.used.add(_TESTS[word.text])
                self._found.used.update([m.CONFIG_STATUS] if any(map(self._content, words)) else [])
            if re.fullmatch("-[defsLrwx]", before.text):
                self._found.open(word.marks)
            elif before.text in ("-n", "-z"):
                self._found.save(answer := self._found.test(word.marks))
                self._status |= answer
            elif not (word.marks == marked(Form.DERIVED, m.SIZE) and Word("0") in words):
                self._found.use(word.marks)

    def _run_tool(self, name: str, words: list[Word], piped: Marks) -> Marks:
        found, output = self._found, derived(piped)
        options = [it.text for it in words if it.text.startswith("-")]
        all_text = " ".join(it.text for it in words)
        plain = _PLAIN_OPTIONS.get(name, ".*")
        if not plain or not all(re.fullmatch(plain, it, re.S) for it in options):
            output |= marked(Form.DERIVED, m.TIME, m.MODE, m.SIZE)
        text = (piped & _CONFIG_TEXT) | union(map(self._content, words))
        is_measured = text >= _CONFIG_TEXT and (
            name.endswith("sum") or name in ("wc", "cmp", "diff")
        )
        output |= marked(Form.DERIVED, m.ALL_FIELDS) if is_measured else text
        if name in _CUTTING:
            found.used.update([m.LOCALE, *[m.SPELLING, m.COMMENTS] * (text >= _CONFIG_TEXT)])
        if name in ("cd", "pushd"):
            found.add(("$", "PWD"), union(it.marks for it in words))
        if name in ("stat", "date", "find") and text >= _CONFIG_TEXT:
            found.used.add(m.CONFIG_STATUS)
        if re.search(r"ENV|\benv\b", all_text):
            output |= derived(union(found["$", it] for it in re.findall(r"\w+", all_text)))
        if name == "wc" and "-c" in options:
            output |= marked(Form.DERIVED, m.SIZE)
        if name in ("curl", "wget"):
            output |= marked(Form.DERIVED, m.REPLY)
            is_kept = name == "wget" or any(
                re.fullmatch(r"-\w*[oO]|--output", it) for it in options
            )
            found.use(output if is_kept and "/dev/null" not in all_text else NONE)
            return output
        if name in _COPYING:
            found.open(output | union(it.marks for it in words[:-1]))
            return NONE
        for word in words:
            is_looked_up = name in ("jq", "yq") and re.fullmatch(r"[.\w]+", word.text)
            field = found.mentioned(word.text)
            output |= field if is_looked_up else derived(field)
            is_path = "=" not in word.text and not re.search("FILENAME|ARGV", all_text)
            paths = frozenset(it for it in word.marks if it.is_path and is_path)
            output |= derived(word.marks - paths)
            output |= m.below(paths) if name in ("ls", "find") else NONE
            output |= derived(paths) if _prints_path(name, options, word) else NONE
            found.open(NONE if name in ("date", "du", "df") else word.marks)
        if name in ("sed", "xargs", "source", ".", "cd", "tar") and (
            name != "sed" or any(it.startswith("-i") for it in options)
        ):
            found.use(derived(output - derived(m.only(piped, Form.INSIDE))))
        self._status = derived(output) if name in ("grep", "cmp", "diff", "awk", "jq") else NONE
        keeps_lines = name in ("sort", "head", "tail", "shuf", "cat")
        return (output - derived(piped)) | piped if keeps_lines else output

    def _run_program(self, words: list[Word]) -> Marks:
        """What comes before the job's own program, as srun does, only starts it."""
        found, names = self._found, [os.path.basename(it.text) for it in words]
        for at, name in enumerate(names):
            is_inline = at + 2 < len(words) and re.fullmatch(r"-[a-z]*c", names[at + 1])
            if is_inline and _SHELL.fullmatch(name):
                found.use(words[at + 2].marks - m.only(words[at + 2].marks, Form.INSIDE))
                found.call("-c", words[at + 4 :])
                return self.read("-c", words[at + 2].text)
            if name in self._scripts:
                found.call(name, words[at + 1 :])
                return found[PRINTED]
            if is_inline and _PYTHON.fullmatch(name):
                found.use(words[at + 2].marks)
                self.python[words[at + 2].text] = None
                return self._run_python(words[at + 3 :])
            if name.endswith(".py") or (name == "-" and _PYTHON.fullmatch(names[at - 1])):
                return self._run_python(words[at + 1 :])
            if (
                name == "-m"
                and _PYTHON.fullmatch(names[0])
                and ".py " not in " ".join([*names, ""])
            ):
                return self._run_package(words[at + 1].text.partition(".")[0], words[at + 2 :])
            if assignment := _ASSIGNMENT.match(words[at].text):
                found.add(("$", assignment[1]), words[at].marks)
        if _is_python_program(words[0].text) and not any(m.is_url(it.text) for it in words):
            return self._run_package(names[0], words[1:])
        for word in words:
            found.use(word.marks - (m.only(word.marks, Form.INSIDE) if word is words[0] else NONE))
            found.use(m.content(word.marks))
            is_upload = word is words[-1] and m.is_url(word.text) and {"cp", "sync"} & {*names}
            found.use(NONE if is_upload else found.mentioned(word.text))
            found.use(union(found["$", it] for it in re.findall(r"\w+", word.text)))
        return NONE

    def _run_package(self, name: str, words: list[Word]) -> Marks:
        if name not in FRAMEWORKS and name not in self._modules:
            self._found.use(m.within_reach(union(it.marks for it in words)))
        return self._run_python(words)

    def _run_python(self, words: list[Word]) -> Marks:
        self._found.call(PYTHON, words)
        latest = ""  # An option may take several values.
        for before, word in zip([Word(""), *words], words, strict=False):
            if m.is_url(word.text):
                word = Word(word.text, word.marks | marked(Form.WHOLE, m.URL))
            flag = word.text.partition("=")[0] if "=" in word.text else before.text
            is_option = "=" in word.text or flag.startswith("-")
            name = flag.lstrip("-+").rpartition(".")[2].replace("-", "_") if is_option else ""
            latest = name or latest
            self._found.add(("option", name), word.marks)
            self._found.add(("option", latest), word.marks)
            self._found.add("arguments", word.marks)
            self._found.options.update({name} - OUTPUT_KEYWORDS)
        return self._found[PRINTED]
