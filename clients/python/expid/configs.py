"""From the objects that hold configs to JSON's types, with nothing lost or made up."""

import argparse
import contextlib
import dataclasses
import datetime
import enum
import json
import os
import re
import sys
import types
from collections.abc import Collection, Iterator, Mapping, Sequence, Set
from typing import Any

from .errors import ConfigError

MAX_DEPTH = 128
_MAY_BE_NO_TEXT = re.compile(r"-?\d[\d.e+-]*|true|false|null")
_KEY_IN_YAML = re.compile(rf"""(?m)(?:^[ -]*|[{{,]\s*)(["']?)({_MAY_BE_NO_TEXT.pattern})\1 *:""")
_COMMENT_LINE = re.compile(r"""(?m)^ *#[^"'\n]*$""")  # A quote might end a text of several lines.


def plain(config: object, place: str = "") -> Any:
    """`config` as dicts, lists, text, numbers, booleans and None. `place` begins any error."""
    return Converter().convert(config, place, declared=type(config))


@dataclasses.dataclass
class Types:
    """By their places in a config, the types that JSON writes alike."""

    keys: dict[str, set[str]] = dataclasses.field(default_factory=dict)  # as 1 and "1"
    sequences: dict[str, set[str]] = dataclasses.field(default_factory=dict)  # as () and []


def types_in(config: object, uncounted: Collection[str] = ()) -> Types:
    """`config` may be a file's path. Sequences at or below an `uncounted` place are left out."""
    converter = Converter()
    with contextlib.suppress(ConfigError, OSError):
        if not isinstance(config, (str, os.PathLike)):
            converter.convert(config, "")
        elif os.fsdecode(config).lower().endswith((".yaml", ".yml")):
            with open(config, encoding="utf-8", errors="replace") as file:
                keys = _KEY_IN_YAML.findall(_COMMENT_LINE.sub("", file.read()))
            if keys:
                converter.types.keys[""] = {repr(key) if quote else key for quote, key in keys}
    left_out, found = tuple(f"{place}/" for place in uncounted), converter.types
    kept = {at: it for at, it in found.sequences.items() if not f"{at}/".startswith(left_out)}
    return Types(found.keys, kept)


def is_instance(value: object, module: str, *names: str) -> bool:
    """`isinstance`, without importing: no value can come from a module that is not loaded."""
    loaded = sys.modules.get(module)
    return any(isinstance(value, getattr(loaded, name, ())) for name in names)


def dotted(thing: Any) -> str:
    """The name of a class or function. A script is `__mp_main__` in a spawned process."""
    module = getattr(thing, "__module__", None) or type(thing).__module__
    name = getattr(thing, "__qualname__", None) or thing.__name__
    return f"{'__main__' if module == '__mp_main__' else module}.{name}"


def below(place: str, key: object) -> str:
    return f"{place}/{str(key).replace('~', '~0').replace('/', '~1')}"


def _is_named_uniquely(value: object) -> bool:
    """Whether this is a class or function that its name leads back to."""
    if not isinstance(value, (type, types.FunctionType, types.BuiltinFunctionType)):
        return False
    module = sys.modules.get(getattr(value, "__module__", ""))
    return getattr(module, value.__name__, None) is value


class Converter:
    """Converts what has a faithful JSON form, and refuses the rest."""

    def __init__(self) -> None:
        self.enclosing: list[int] = []
        self.types = Types()
        self._outermost: str | None = None  # the place of the sequence that is being converted

    def convert(self, value: Any, place: str, declared: object = None) -> Any:
        if isinstance(value, enum.Enum):
            return self.convert(value.value, place)
        if value is None or isinstance(value, (str, int, float)):
            return value
        if id(value) in self.enclosing:
            return self.loop(place)
        if len(self.enclosing) >= MAX_DEPTH:
            raise ConfigError(f"{place[:100]}...: nested more than {MAX_DEPTH} levels deep")
        self.enclosing.append(id(value))
        try:
            return self.compound(value, place, declared)
        finally:
            self.enclosing.pop()

    def compound(self, value: Any, place: str, declared: object) -> Any:
        if is_instance(value, "omegaconf", "DictConfig", "ListConfig"):
            return self.convert(_resolve(value, place), place)
        if dataclasses.is_dataclass(value) and not isinstance(value, type):
            return self._dataclass(value, place, declared)
        if isinstance(value, Mapping):
            return self.mapping(value, place)
        if isinstance(value, (argparse.Namespace, types.SimpleNamespace)):
            return self.mapping(vars(value), place)
        if isinstance(value, tuple) and hasattr(value, "_asdict"):
            return self.mapping(value._asdict(), place) | _class_of(value, declared)
        if isinstance(value, Set):
            with self._sequence(value, place):
                return sorted((self.convert(item, place) for item in value), key=json.dumps)
        if isinstance(value, Sequence) and not isinstance(value, (bytes, bytearray)):
            with self._sequence(value, place):
                return [self.convert(item, below(place, at)) for at, item in enumerate(value)]
        if isinstance(value, os.PathLike):
            return os.fsdecode(value)
        if isinstance(value, (datetime.date, datetime.time)):
            return value.isoformat()
        if is_instance(value, "numpy", "generic", "ndarray") or is_instance(
            value, "torch", "Tensor"
        ):
            with self._sequence(value, place) if value.ndim else contextlib.nullcontext():
                return self.convert(value.tolist(), place)
        if is_instance(value, "torch", "dtype", "device") or is_instance(value, "numpy", "dtype"):
            return str(value)
        return self.other(value, place)

    @contextlib.contextmanager
    def _sequence(self, value: object, place: str) -> Iterator[None]:
        outer = self._outermost
        self._outermost = place if outer is None else outer
        self.types.sequences.setdefault(self._outermost, set()).add(type(value).__name__)
        try:
            yield
        finally:
            self._outermost = outer

    def mapping(self, items: Mapping[Any, Any], place: str) -> dict[str, Any]:
        converted: dict[str, Any] = {}
        for key, value in items.items():
            name = self.key(key, place)
            if name in converted:
                raise ConfigError(f"{below(place, name)}: two keys are written this way in JSON")
            if _MAY_BE_NO_TEXT.fullmatch(name):
                self.types.keys.setdefault(place, set()).add(type(key).__name__)
            converted[name] = self.convert(value, below(place, name))
        return converted

    def key(self, key: object, place: str) -> str:
        name = self.convert(key, place)
        if isinstance(name, (list, dict)):
            raise ConfigError(f"{place or '/'}: a {type(key).__name__} cannot be a key in JSON")
        return name if isinstance(name, str) else json.dumps(name)

    def _dataclass(self, value: Any, place: str, declared: object) -> dict[str, Any]:
        kinds = {field.name: field.type for field in dataclasses.fields(value)}
        # What __post_init__ adds is a setting too, unless the class says what its settings are.
        added = {} if hasattr(value, "to_dict") else getattr(value, "__dict__", {})
        names = [*kinds, *(name for name in added if not name.startswith("_"))]
        converted = {
            name: self.convert(getattr(value, name), below(place, name), kinds.get(name))
            for name in names
            if hasattr(value, name)
        }
        return converted | _class_of(value, declared)

    def loop(self, place: str) -> Any:
        raise ConfigError(f"{place}: contains itself")

    def other(self, value: Any, place: str) -> Any:
        if _is_named_uniquely(value):
            return dotted(value)
        raise ConfigError(
            f"{place or 'the config'}: a {dotted(type(value))} has no faithful JSON form; "
            "give its settings instead, or leave it out"
        )


def _class_of(value: object, declared: object) -> dict[str, str]:
    """Adam(lr=1) and SGD(lr=1) must differ where either could stand."""
    is_declared = declared is type(value) or declared == type(value).__name__
    return {} if is_declared else {"__class__": type(value).__qualname__}


def _resolve(config: object, place: str) -> object:
    omegaconf = sys.modules["omegaconf"]
    try:
        return omegaconf.OmegaConf.to_container(config, resolve=True, throw_on_missing=True)
    except omegaconf.errors.OmegaConfBaseException as error:
        raise ConfigError(f"{place or 'the config'}: {error}") from None


def add_fields(config: dict[str, Any], fields: Mapping[str, Any]) -> dict[str, Any]:
    """`config` with those `fields` that are not None. It may have them only with equal values."""
    added = {name: value for name, value in fields.items() if value is not None}
    for name, value in added.items():
        if name in config and config[name] != value:
            raise ConfigError(
                f"{below('/model', name)}: expid sets this field, and the config gives it another "
                "value; rename it there"
            )
    return config | added
