"""Follows labels through the calls in Python source: to its own functions, and to libraries."""

import ast
import re
import sys

from . import marks as m
from . import names
from .marks import HOLDS_OPTIONS, NONE, Form, Mark, Marks, Word, derived, marked, only, union
from .shell import PRINTED
from .syntax import (
    STATUS,
    Function,
    Syntax,
    as_text,
    is_text,
    item_of,
    last_name,
    own_entries,
    parameters,
    text_of,
)


class Python(Syntax):
    def _bind(self, function: Function, call: ast.Call) -> None:
        arguments, found = function.args, self._found
        places = [it for it in parameters(arguments) if it not in ("self", "cls")]
        every = [*places, *(it.arg for it in arguments.kwonlyargs)]
        spare = [it.arg for it in (arguments.vararg, arguments.kwarg) if it]
        for at, value in enumerate(call.args):
            is_spread = any(isinstance(it, ast.Starred) for it in call.args[: at + 1])
            for name in places + spare if is_spread else places[at : at + 1] or spare:
                found.add((function, name), self._marks(value))
        for keyword in call.keywords:
            marks = (
                self._entry(keyword.arg, keyword.value)
                if keyword.arg not in every
                else self._marks(keyword)
            )
            for name in [keyword.arg] if keyword.arg in every else spare:
                found.add((function, name), marks)
            for name in every if keyword.arg is None else ():
                found.add((function, name), self._member(marks, name) | only(marks, Form.DERIVED))

    def _declare_option(self, call: ast.Call) -> None:
        flags = [text for it in call.args if (text := text_of(it))]
        given = {it.arg: it.value for it in call.keywords}
        spelled = [it.lstrip("-").replace("-", "_") for it in sorted(flags, key=len)]
        if not flags:
            self._found.add("any option", self._found["option", ""])
            return
        self._declared.update(spelled)
        # An option may be given by the start of its name.
        starts = [it[:size] for it in spelled for size in range(1, len(it) + 1)]
        marks = union(self._found["option", it if flags[0][0] == "-" else ""] for it in starts)
        marks |= self._marks(given["default"]) if "default" in given else NONE
        for key in given.keys() & {"type", "action"}:
            for function in self._functions.get(last_name(given[key]), ()):
                for name in parameters(function.args):
                    self._found.add((function, name), marks)
            is_followed = key == "type" or text_of(given[key])
            self._found.use(NONE if is_followed else marks)
            marks |= self._marks(given[key])
            marks |= derived(marks) if isinstance(given[key], ast.Lambda) else NONE
        if "type" in given and self._dotted(given["type"]) in ("int", "float"):
            self._found.use(marks if flags[0][0] == "-" else only(marks, Form.DERIVED))
        else:
            self._found.add(("option", text_of(given.get("dest")) or spelled[-1]), marks)

    def _call(self, call: ast.Call) -> Marks:
        found, dotted = self._found, self._dotted(call.func)
        package, name = dotted.partition(".")[0], dotted.rpartition(".")[2]
        is_method = isinstance(call.func, ast.Attribute) and not package
        receiver = self._marks(call.func.value) if isinstance(call.func, ast.Attribute) else NONE
        functions = self._functions.get(name, [])
        if is_method or self._is_own(dotted) or dotted == name:
            for function in functions:
                self._bind(function, call)
            if functions and not receiver - only(receiver, Form.HELD):
                return self._of_function(dotted)
        is_fetch = package in names.TRACKERS and not names.SENDING.fullmatch(name)
        if (is_fetch and ".config." not in dotted) or name in names.FETCHING_METHODS:
            found.used.add(m.TRACKER + (package if is_fetch else "wandb"))
        if name == "add_argument":
            self._declare_option(call)
        if (is_method and name in ("get", "pop")) or names.LOOKING_UP.fullmatch(dotted):
            holder = [] if name == "getattr" else [getattr(call.func, "value", call.func)]
            if len(parts := [*holder, *call.args]) > 1:
                return self._subscript(*parts[:2]) | union(map(self._marks, parts[2:]))
        if is_method and name in names.GROWING and isinstance(call.func, ast.Attribute):
            added = [
                *map(self._marks, call.args),
                *(self._entry(it.arg, it.value) for it in call.keywords),
            ]
            self._put_into(call.func.value, union(added))
            return NONE
        if names.RUNNING.fullmatch(dotted) and call.args:
            for keyword in call.keywords:
                (found.open if keyword.arg == "cwd" else found.use)(self._marks(keyword))
            return self._run(call.args[0])
        if is_method and name in ("items", "values") and Mark(m.FILE, Form.HELD) in receiver:
            return as_text(receiver)
        if dotted == "setattr" and len(call.args) == 3:
            self._assign(ast.Subscript(call.args[0], call.args[1]), self._marks(call.args[2]))
            return NONE
        return self._call_library(call, dotted, receiver) | self._of_function(dotted)

    def _run(self, command: ast.expr) -> Marks:
        marks = self._marks(command)
        printed = frozenset(it for it in marks if it.label in (*m.GIT, m.DIRECTORY))
        if isinstance(command, ast.List | ast.Tuple) and command.elts and not printed:
            words = [
                Word(
                    "python" if self._dotted(it) == "sys.executable" else text_of(it) or "$",
                    self._marks(it),
                )
                for it in command.elts
            ]
            return self._shell.run(words)
        self._found.use(marks - printed)
        texts = (text_of(it) for it in ast.walk(command))
        return printed or self._shell.read("", " ".join(filter(None, texts)))

    def _call_library(self, call: ast.Call, dotted: str, receiver: Marks) -> Marks:
        found, package, name = self._found, dotted.partition(".")[0], dotted.rpartition(".")[2]
        given = [self._marks(it) for it in call.args]
        keywords = {it.arg: self._marks(it) for it in call.keywords}
        everything = union([receiver, *given, *keywords.values()])
        if not package and name in self._class_fields:  # It may be any function.
            found.use(union([*given, *keywords.values()]))
        if name in ("stat", "getmtime", "getctime") and m.leads_to_config(everything):
            found.used.add(m.CONFIG_STATUS)
        if dotted in ("eval", "exec"):  # The text may name any of the job's variables.
            found.use(everything | found["arguments"] | marked(Form.WHOLE, m.ALL_FIELDS))
        if dotted == "os.chdir":
            found.add(("$", "PWD"), everything)
        if dotted == "len" and Mark(m.FILE, Form.HELD) in everything:
            return marked(Form.DERIVED, m.ALL_FIELDS)
        if package in names.TRACKERS or name == "save_hyperparameters":
            found.add((".", "config" if package else "hparams"), only(everything, Form.HELD))
        if name in ("save_hyperparameters", "locals") and self._scopes:
            for variable in self._locals[self._scopes[-1]]:
                found.add((".", variable), found[self._variable(variable)])
                found.add((".", "hparams"), only(found[self._variable(variable)], Form.HELD))
        if name in ("relative_to", "relpath"):  # What the base has is cut off.
            path, *base = [receiver, *given] if name == "relative_to" else given or [NONE]
            cut = {it.label for it in union(base)}
            return frozenset(it for it in path if it.label not in cut)
        if name == "exit" and not all(map(is_text, call.args)):  # The caller may act on its status.
            found.use(everything)
        if package in names.TRACKERS or names.ACTING.fullmatch(dotted):
            return NONE
        if names.LOGGING.fullmatch(dotted):  # Any class may have a method `info` or `title`.
            return NONE if package else derived(everything)
        if names.PRINTING.fullmatch(dotted):
            streams = [self._dotted(it.value) for it in call.keywords if it.arg == "file"]
            found.add(PRINTED, as_text(everything))
            found.add("written", as_text(everything) if streams else NONE)
            found.save(everything if streams and not streams[0].startswith("sys.") else NONE)
            return NONE
        if names.LOCATING.fullmatch(dotted):
            return found["$", "PWD"]
        if package in ("git", "pygit2", "dulwich"):
            return marked(Form.WHOLE, *m.GIT)
        if names.FETCHING.fullmatch(dotted) or name == "urlretrieve":
            found.used.update([m.REPLY] if name == "urlretrieve" else [])
            return marked(Form.DERIVED, m.REPLY)
        if name in ("parse_args", "parse_known_args"):
            return HOLDS_OPTIONS
        if names.PARSING.fullmatch(dotted):
            found.open(everything)
            return marked(Form.HELD, m.ALL_FIELDS, *[m.FILE] * m.leads_to_config(everything))
        if names.JOINING.fullmatch(dotted):
            path = receiver
            for part, marks in zip(call.args, given, strict=True):
                path = m.joined(path, text_of(part)) | marks
            return path
        if names.SHOWING.fullmatch(dotted) and not (name == "dump" and len(given) > 1):
            return as_text(everything)
        if names.KEEPING.fullmatch(dotted):
            is_located = name in ("resolve", "absolute", "abspath", "realpath") and not everything
            entries = union(self._entry(it.arg, it.value) for it in call.keywords)
            return union(
                [receiver, *given, entries, marked(Form.WHOLE, m.DIRECTORY) if is_located else NONE]
            )
        for pattern, place in names.SAVING:
            if pattern.fullmatch(dotted):
                saved = union(it for at, it in enumerate(given) if at != place)
                found.add("written", saved)
                if last_name(getattr(call.func, "value", call)) == "stdin":
                    found.use(as_text(saved))
                (found.open if package in ("shutil", "os") else found.save)(
                    saved | union(keywords.values())
                )
                return NONE
        if names.OPENING.fullmatch(dotted):
            # It may take the name of a model, or of a member of an archive.
            if name.startswith(("load", "from_")) or dotted in (".open", ".read"):
                found.hand_over(everything - receiver)
            modes = (text_of(it) or "" for it in [*call.args, *(it.value for it in call.keywords)])
            is_read = name == "read"
            content = frozenset(it for it in receiver if is_read and it.label in (*m.GIT, m.REPLY))
            if not any(re.fullmatch("[wax][bt]?", it) for it in modes):
                found.open(everything - content)
                content |= m.content(everything) if name.startswith(("open", "read")) else NONE
            return content
        if names.LISTING.fullmatch(dotted):
            found.open(everything)
            found.use(frozenset(it for it in everything if not it.is_path))
            return m.below(everything - only(everything, Form.DERIVED))
        if dotted in ("bool", "len") and everything == m.DIRTY:
            return everything
        if dotted == "map" and call.args and self._keeps(call.args[0]):
            return everything
        if (
            package == "re"
            and call.args
            and re.match(r"(\^|\\b|\(\?m\))*\w\w", text_of(call.args[0]) or "")
        ):
            if Mark(m.ALL_FIELDS, Form.WHOLE) in everything:
                found.used.update([m.SPELLING, m.COMMENTS])
            return derived(everything - marked(Form.WHOLE, m.ALL_FIELDS))  # It looks up one field.
        if name == "getvalue":
            return found["written"]
        if name in STATUS:
            return NONE
        if name == "dirname":
            return m.above(everything)
        ends = (text_of(it) or "" for end in call.args for it in ast.walk(end))
        if name in ("basename", "len") or (name == "endswith" and "/" not in "".join(ends)):
            return m.last_name(everything)
        if names.COLLECTING.fullmatch(dotted):
            return item_of(everything)
        if dotted in ("random.shuffle", "random.choice", "random.sample"):
            found.use(m.last_name(everything))
            return only(everything, Form.INSIDE)
        for keyword in call.keywords:
            if keyword.arg in names.OUTPUT_KEYWORDS:
                self._entry(keyword.arg, keyword.value)
        handed = union(
            [
                *given,
                *(marks for key, marks in keywords.items() if key not in names.OUTPUT_KEYWORDS),
            ]
        )
        # What is made from a mapping may hold all that the mapping does.
        held = only(handed | (receiver if name in names.VIEWING else NONE), Form.HELD)
        calls_back = self._calls_back(call)
        if self._is_installed(dotted):
            found.hand_over(handed | own_entries(handed))
            found.use(NONE if package in names.FRAMEWORKS else m.within_reach(handed))
            return held
        if receiver - only(receiver, Form.HELD) or names.COMPUTING.fullmatch(dotted):
            return derived(everything)
        found.use(handed)
        found.hand_over(self._marks(call.func))
        is_computed = package in sys.stdlib_module_names and not calls_back
        return derived(as_text(held)) if is_computed else held

    def _calls_back(self, call: ast.Call) -> bool:
        """Whether it is given one of the job's functions, which may then get any other argument."""
        given = [*call.args, *(it.value for it in call.keywords)]
        functions = [each for it in given for each in self._functions.get(last_name(it), ())]
        held = only(union(map(self._marks, given)), Form.HELD)
        for function in functions:
            for name in parameters(function.args):
                self._found.add((function, name), held)
        return bool(functions)
