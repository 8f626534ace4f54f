"""Reads all of a job's source, each file by the rules of its language."""

import ast
import contextlib
import json
import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path

from ..source.docstrings import Foundations, foundations_with_arguments, takers
from . import marks as m
from .marks import Findings, Form, Word, marked, union
from .names import INDIFFERENT_TO_DOCSTRINGS, UNSPELLED
from .python import Python
from .seeds import seeding_variables
from .shell import PRINTED, Shell, from_makefile

_TOLD = {"config": m.CONFIG, "data": m.DATA, "output_dir": m.OUTPUT}
_INPUTS = {m.DIRECTORY: "machine:path", m.OUTPUT: "machine:output"}
_MAKEFILE = re.compile(r"(GNU)?[Mm]akefile|.*\.mk")
_SETTINGS = re.compile(r".*\.(ya?ml|json|toml|ini|cfg|conf|gin|txt)")
_BUNDLE = re.compile(r".*\.(jar|zip|pyz|pex|egg|whl)")
# No program gets at these without some such word, in its source or among its symbols.
_WORDS = {
    m.TIME: r"stat(64|x|Sync)?\b|mtime|[Mm]odified|modtime|file\.info|write_time|-[MAC] [$\"']",
    m.MODE: r"stat(64|x|Sync)?\b|access|[Pp]ermission|[Ee]xecut|file\.(info|mode)|-[rwx] [$\"']",
    m.SIZE: r"stat(64|x|Sync)?\b|file.?size|file\.info|length\(\)|-s [$\"']",
    m.POSITION: r"tell[ogp]?\b|seek",
    m.DIRECTORY: r"cwd|getwd|\bpwd|PWD|current_(dir|path)|user\.dir|__dirname|FindBin",
    m.COMMIT: r"\bgit\b",
    m.BRANCH: r"\bgit\b",
    m.REPLY: r"curl_easy|\bfetch\(|LWP::|HTTP::|HttpClient|download\.file|\bgetaddrinfo",
}


def _load(path: str) -> str:
    """Of a bundle, such as a jar, it gives the code inside."""
    if _BUNDLE.fullmatch(path):
        import zipfile  # noqa: PLC0415 (it would slow down every launch)

        with contextlib.suppress(zipfile.BadZipFile), zipfile.ZipFile(path) as bundle:
            code = (it for it in bundle.namelist() if it.endswith((".py", ".sh", ".class")))
            return b"\n".join(map(bundle.read, code)).decode("utf-8-sig", "replace")
    return Path(path).read_bytes().decode("utf-8-sig", "replace")


def _makes_files(path: str, text: str) -> bool:
    """Make goes by the times of files only where one depends on another."""
    rules = re.findall(r"(?m)^([^\s.#:=][^:=\n]*|\.\w*/[^:=\n]*):+[ \t]*[^\s=#:]", text)
    targets = " ".join(rules).split()
    places = (Path(path).parent, Path())
    return any(re.search("[%$./]", it) or (at / it).exists() for it in targets for at in places)


def _read_other(found: Findings, name: str, text: str, runs_git: bool) -> None:
    """Nothing is followed here, so all that the file mentions is used."""
    if _SETTINGS.fullmatch(name):
        text = " ".join(re.findall(r"\$\{.*\}|\{\{.*\}\}", text))
    else:
        labels = {label for label, words in _WORDS.items() if re.search(words, text)}
        found.used.update(labels if runs_git else labels - m.GIT)
    text = " ".join([text, *m.section_keys(text)])
    found.used.update(label for key, label in found.fields.items() if key in text)
    told = union(found["$", it] for it in set(re.findall(r"[A-Z][A-Z\d_]+", text)))
    found.use(told | m.content(told))


def _interpolate(found: Findings, text: str) -> None:
    """A config hands an option on to another key, as in `root: ${data_dir}/train`."""
    for key, option, rest in re.findall(r"(\w+)[\"']?: .*\$\{(?:\w*\.)*(\w+)\}(/\S*)?", text):
        marks = found["option", option] | found[".", option]
        found.add((".", key), m.joined(marks, rest) if rest else marks)


def _add_mentioned(texts: dict[str, str], words: Sequence[str], paths: Collection[str]) -> None:
    """Of the project's files, an unseen job may run those that its own lead to by name."""
    pending = [" ".join(words), *texts.values()]
    for text in pending:
        names = {*re.findall(r"[\w-]+", text)}
        names |= {"Makefile"} if "make" in names else set()
        for path in paths:
            if path not in texts and names & {Path(path).stem, Path(path).parent.name}:
                pending.append(texts.setdefault(path, _load(path)))


def _is_run(path: Path, commands: str) -> bool:
    name = re.escape(path.parent.name if path.stem == "__main__" else path.stem)
    return bool(re.search(rf"\b{name}\.py\b|-m +\S*\b{name}\b", commands))


def _hands_on_docstrings(sources: Mapping[str, str], modules: set[str]) -> bool:
    files: dict[str, Foundations] = {}
    for path, text in sources.items():
        # Source that cannot be parsed counts by its bytes.
        with contextlib.suppress(SyntaxError, ValueError, RecursionError):
            files[path] = foundations_with_arguments(list(ast.walk(ast.parse(text))))
    return any(packages - INDIFFERENT_TO_DOCSTRINGS - modules for _, packages in takers(files))


def used_labels(
    words: Sequence[str],
    files: Mapping[str, str],
    tracked: Mapping[str, str],
    fields: Iterable[str],
    urls: Mapping[str, str],
    runs_git: bool,
    sections: Iterable[str],
    config: str,
    values: object,
) -> set[str]:
    """`words` are the command, with its placeholders, and `files` have the language of each.

    `tracked` are the project's files if the job was not seen. `fields` are the keys of the config
    that no ID holds, `sections` those of the mappings that have them, and `urls` those of its
    values that may be one. `config` is the last name in its path, and `values` its content.
    """
    found = Findings(fields, (key for key, value in urls.items() if m.is_url(value)), config)
    for key in sections:
        found.add((".", key), marked(Form.HELD, m.ALL_FIELDS, m.FILE))
    if isinstance(values, dict) and isinstance(values.get(m.SECTION), dict):
        found.add((".", m.SECTION), marked(Form.HELD, m.SECTION, m.ALL_FIELDS))
    texts = {path: _load(path) for path in files}
    _add_mentioned(texts, words, tracked)
    sources, others = {}, []
    scripts: dict[str, str] = defaultdict(str)
    for path, text in texts.items():
        name, language = os.path.basename(path), files.get(path) or tracked[path]
        if language == "python":
            sources[path] = text
        elif language == "shell" or _MAKEFILE.fullmatch(name):
            scripts[name] += (text if language == "shell" else from_makefile(text)) + "\n"
            if language != "shell" and _makes_files(path, text):
                found.used.add(m.TIME)
        else:
            others.append((name, text))
    modules = {part for it in sources for part in Path(it).with_suffix("").parts[-3:]}
    all_text = "\n".join([*words, *sources.values(), *scripts.values()])
    shell = Shell(found, scripts, modules, all_text)
    python = Python(found, shell, modules)
    for name, label in _TOLD.items():
        found.add(("$", f"EXPID_{name.upper()}"), marked(Form.WHOLE, label))

    found.add(("$", "PWD"), marked(Form.WHOLE, m.DIRECTORY))

    commands = " ".join([*words, *scripts.values()])
    size = -1
    while size != found.size:
        size = found.size
        shell.run([_told(word) for word in words])
        for name, text in scripts.items():
            found.add(PRINTED, shell.read(name, text))
        for path, text in sources.items():
            python.add(text, _is_run(Path(path), commands))
        for text in shell.python:
            python.add(text, True)
        for name, text in others:
            _interpolate(found, text if _SETTINGS.fullmatch(name) else "")
        python.read()
    for name, text in others:
        _read_other(found, name, text, runs_git)
    if m.OPTIONS in found.used:
        found.use(found["arguments"])
    found.used.update([name for label, name in _INPUTS.items() if label in found.used])
    for pattern, labels in UNSPELLED.items():
        if re.search(pattern, all_text):
            found.used.update(labels.split())
    spelled = [" ".join(words), json.dumps(values, indent=0), *texts.values()]
    found.used.update(f"env:{it}" for it in seeding_variables("\n".join(spelled)))
    if _hands_on_docstrings(sources, modules):
        found.used.add(m.DOCSTRINGS)
    if tracked and found.used & {m.URL, m.REPLY}:
        found.used.add(m.TRACKER + "unseen")
    return found.used


def _told(word: str) -> Word:
    """Within a script, a placeholder does as its variable would."""
    marks = m.NONE
    for name, label in _TOLD.items():
        if re.search(r"\s", word):
            word = word.replace(f"{{{name}}}", f"${{EXPID_{name.upper()}}}")
        elif f"{{{name}}}" in word:
            marks |= marked(Form.INSIDE if f"{{{name}}}/" in word else Form.WHOLE, label)
    return Word(word, marks)
