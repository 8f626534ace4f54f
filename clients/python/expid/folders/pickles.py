"""Reads the pickles that `torch.save` writes, as data.

A file may be anybody's, so nothing that it names is imported or called: this follows the opcodes
and only notes what they would have built. Python's own unpickler is no use even with stand-ins for
the classes, since a few bytes can make it allocate gigabytes, or hash a tuple for ever. Here, time
and memory are in proportion to the file, and values that it shares are copied only up to a limit.
"""

import dataclasses
import itertools
import json
import pickletools
import posixpath
import struct
import zipfile
import zlib
from typing import Any

_MOST_BYTES = 16 << 20
_MOST_OPCODES = 2_000_000  # A checkpoint with 10,000 tensors and their optimizer has about half.
_MOST_COPIED = 4 << 20
_MOST_LEVELS = 64
_COST_OF_VALUE = 16

_LITERALS = {"BININT", "BININT1", "BININT2", "LONG1", "BINFLOAT", "BINUNICODE"}
_CONSTANTS = {"NONE": None, "NEWTRUE": True, "NEWFALSE": False}
_SCALARS = {"torch.FloatStorage": "<f", "torch.DoubleStorage": "<d"}


class Unreadable(ValueError):
    """A file is absent, damaged or too large. The message says which, and how."""


@dataclasses.dataclass(eq=False, repr=False, slots=True)
class Built:
    """A dict, or the result of a call that was never made."""

    name: str = ""
    arguments: list[Any] = dataclasses.field(default_factory=list)
    entries: list[Any] = dataclasses.field(default_factory=list)  # keys and values, in turn
    state: Any = None

    def pairs(self) -> list[tuple[Any, Any]]:
        """Its items, and then its attributes."""
        entries = self.entries + (self.state.entries if isinstance(self.state, Built) else [])
        return list(zip(entries[::2], entries[1::2], strict=True))


def member(value: Any, *keys: str) -> Any:
    """The item or attribute at the end of these keys, or None."""
    for key in keys:
        pairs = value.pairs() if isinstance(value, Built) else []
        value = next((inner for name, inner in pairs if name == key), None)
    return value


class _Machine:
    """Python's pickle machine for protocol 2. A tuple is a list, and a class is its dotted name."""

    def __init__(self) -> None:
        self.stack: list[Any] = []
        self._below_marks: list[list[Any]] = []
        self._memo: dict[int, Any] = {}

    def _pop(self, count: int) -> list[Any]:
        return [self.stack.pop() for _ in range(count)][::-1]

    def _pop_mark(self) -> list[Any]:
        items, self.stack = self.stack, self._below_marks.pop()
        return items

    def _push_call(self, name: Any, arguments: Any) -> None:
        if not isinstance(arguments, list):
            raise TypeError
        self.stack.append(Built(name if isinstance(name, str) else "", arguments))

    def step(self, opcode: str, argument: Any) -> None:
        if opcode in _LITERALS:
            self.stack.append(argument)
        elif opcode in ("BINPUT", "LONG_BINPUT"):
            self._memo[argument] = self.stack[-1]
        elif opcode in ("BINGET", "LONG_BINGET"):
            self.stack.append(self._memo[argument])
        elif opcode in _CONSTANTS:
            self.stack.append(_CONSTANTS[opcode])
        elif opcode == "GLOBAL":
            self.stack.append(argument.replace(" ", "."))
        elif opcode == "MARK":
            self._below_marks.append(self.stack)
            self.stack = []
        elif opcode in ("EMPTY_DICT", "EMPTY_LIST", "EMPTY_TUPLE"):
            self.stack.append(Built() if opcode == "EMPTY_DICT" else [])
        elif opcode in ("TUPLE", "TUPLE1", "TUPLE2", "TUPLE3"):
            items = self._pop_mark() if opcode == "TUPLE" else self._pop(int(opcode[-1]))
            self.stack.append(items)
        elif opcode in ("APPEND", "APPENDS"):
            items = self._pop_mark() if opcode == "APPENDS" else self._pop(1)
            if isinstance(target := self.stack[-1], Built):  # a deque, or a subclass of list
                target.state = [] if target.state is None else target.state
                target = target.state
            target.extend(items)
        elif opcode in ("SETITEM", "SETITEMS"):
            items = self._pop_mark() if opcode == "SETITEMS" else self._pop(2)
            if len(items) % 2:
                raise TypeError
            self.stack[-1].entries += items
        elif opcode in ("REDUCE", "NEWOBJ"):
            self._push_call(*self._pop(2))
        elif opcode == "BUILD":
            state = self.stack.pop()
            self.stack[-1].state = state
        elif opcode == "BINPERSID":  # a tensor's storage, which lies in another file
            self._push_call("storage", self.stack.pop())
        elif opcode not in ("PROTO", "STOP"):
            raise TypeError


def parse(pickle: bytes) -> Any:
    """Gives numbers, texts, lists and `Built`s, which may hold each other in cycles."""
    machine, opcode, at = _Machine(), None, 0
    try:
        for opcode, argument, place in itertools.islice(pickletools.genops(pickle), _MOST_OPCODES):
            at = place or 0
            machine.step(opcode.name, argument)
    except (ValueError, TypeError, LookupError, AttributeError):
        raise Unreadable(f"byte {at} of the pickle: damaged, or not plain data") from None
    if opcode is None or opcode.name != "STOP":
        raise Unreadable("the pickle is too large")
    if len(machine.stack) != 1:
        raise Unreadable("the pickle is damaged")
    return machine.stack[0]


class _Copier:
    def __init__(self) -> None:
        self._left = _MOST_COPIED

    def _charge(self, cost: int, level: int) -> None:
        self._left -= cost
        if self._left < 0 or level > _MOST_LEVELS:
            raise Unreadable("a value in the pickle is too large, or contains itself")

    def copy(self, value: Any, level: int) -> Any:
        self._charge(_COST_OF_VALUE + (len(value) if isinstance(value, str) else 0), level)
        if isinstance(value, list):
            return [self.copy(item, level + 1) for item in value]
        return self._copy_built(value, level + 1) if isinstance(value, Built) else value

    def _copy_built(self, value: Built, level: int) -> Any:
        pairs = value.pairs()
        self._charge(len(pairs), level)
        if value.name.startswith("torch._utils._rebuild"):
            return "torch.Tensor"
        if value.name.startswith("omegaconf."):  # Each of its nodes also refers to its parent.
            held = [inner for name, inner in pairs if name in ("_content", "_val")]
            return self.copy(held[0] if held else None, level)
        arguments = self.copy(value.arguments, level)
        if value.name.startswith("pathlib.") and all(isinstance(it, str) for it in arguments):
            return posixpath.join("", *arguments) or "."
        others = [] if isinstance(value.state, Built | None) else [self.copy(value.state, level)]
        members = {self._key(k, level): self.copy(v, level) for k, v in pairs}
        parts = [*arguments, *([members] if members else []), *others]
        return parts[0] if len(parts) == 1 else parts or {}

    def _key(self, key: Any, level: int) -> str:
        name = self.copy(key, level)
        text = name if isinstance(name, str) else json.dumps(name)
        self._charge(len(text), level)
        return text


def as_data(value: Any) -> Any:
    """In JSON's types. An instance is a dict of its attributes, and an enum's member its value."""
    return _Copier().copy(value, 0)


def _read_member(path: str, name: str, most: int) -> bytes:
    """At most so many bytes of a file in the zip archive that `torch.save` writes."""
    try:
        with zipfile.ZipFile(path) as archive:
            found = [it for it in archive.infolist() if it.filename.partition("/")[2] == name]
            # The other methods cannot be made to stop after so many bytes.
            if found[0].compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                raise zipfile.BadZipFile
            with archive.open(found[0]) as file:
                return file.read(most)
    except OSError as error:
        raise Unreadable(f"cannot read it: {error.strerror or error}") from None
    except (zipfile.BadZipFile, zlib.error, EOFError, IndexError, RuntimeError, ValueError):
        raise Unreadable("it is half-written, or not as torch.save writes it") from None


def load(path: str) -> Any:
    """Parses the object that `torch.save` wrote, without reading its tensors."""
    if not posixpath.isfile(path):
        raise Unreadable("it is absent, or is not a file")
    pickle = _read_member(path, "data.pkl", _MOST_BYTES + 1)
    if len(pickle) > _MOST_BYTES:
        raise Unreadable("the pickle is too large")
    return parse(pickle)


def scalar(path: str, tensor: Any) -> float | None:
    """The number in a tensor that was loaded from `path`, if it is a lone float."""
    match tensor:
        case Built(arguments=[Built("storage", [_, str(kind), str(key), _, 1]), *_]):
            code = _SCALARS.get(kind, "")
            data = _read_member(path, f"data/{key}", 9)
            if code and len(data) == struct.calcsize(code):
                return float(struct.unpack(code, data)[0])
    return None
