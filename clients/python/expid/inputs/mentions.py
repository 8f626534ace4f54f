"""The words in a file that the program reads, since they may name other files and variables.

A manifest names shards that native code then opens, and a shell script names what it reads.
"""

import gzip
import re
import zlib
from collections.abc import Iterator

_HEAD = 64 << 10
_BLOCK = 4 << 20
_BINARY_WITH_TEXT = (".pkl", ".pickle", ".parquet", ".arrow", ".feather", ".db", ".sqlite")
_WORD = re.compile(r"[\w./~@+-]+")
_FIELD = re.compile(r"""[^\s"',;|:][^\n\r\t"',;|]*""")  # A quoted path may hold blanks.
_VARIABLE = re.compile(r"\$\{?(?:(?:oc\.)?env:)?([A-Z][A-Z0-9_]+)")
_WITH_VARIABLES = (".sh", ".bash", ".yaml", ".yml", ".toml", ".ini", ".cfg", ".conf", ".gin")


def blocks_of(path: str) -> Iterator[str]:
    """A file's text in whole lines. The first block is short, as most files name nothing."""
    try:
        with (gzip.open if path.endswith(".gz") else open)(path, "rb") as file:
            size = _HEAD
            while block := file.read(size) + file.readline(_HEAD):
                if b"\0" in block and not path.endswith(_BINARY_WITH_TEXT):
                    return
                yield block.decode(errors="ignore").replace("\\/", "/").replace("\0", "\n")
                size = _BLOCK
    except (OSError, EOFError, zlib.error):
        return


def words_in(text: str) -> set[str]:
    return {*_WORD.findall(text), *(it for it in _FIELD.findall(text) if len(it) < 4096)}


def is_script(path: str, head: str) -> bool:
    return path.endswith((".sh", ".bash")) or head.startswith("#!")


def variables_in(path: str, text: str) -> list[str]:
    """Those that a shell or a library of configs would expand."""
    is_expanded = path.endswith(_WITH_VARIABLES) or is_script(path, text)
    return _VARIABLE.findall(text) if is_expanded else []
