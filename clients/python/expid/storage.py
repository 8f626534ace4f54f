"""Object stores such as S3, reached through fsspec, which is imported only when a URL needs it.

Two rules hold for every call here. An answer is never taken from fsspec's cache of listings, since
a stale one would hide an overwrite. And only the store's own "no such object" means that something
is absent: every other failure is a `StorageError`, since a result that was wrongly taken for gone
would be withdrawn for everyone.
"""

import contextlib
import contextvars
import datetime
import hashlib
import importlib
import tempfile
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from .errors import ConfigError, StorageError
from .masking import has_credential, masked_text

T = TypeVar("T")
R = TypeVar("R")

# Only URLs with these schemes are looked at unasked. Any that fsspec knows may be given outright.
SCHEMES = ("s3", "s3a", "gs", "gcs", "az", "abfs", "abfss")

_AT_ONCE = 16
_BLOCK = 16 << 20
_NO_CREDENTIALS = ("NoCredentialsError", "PartialCredentialsError", "DefaultCredentialsError")

# True during expid's own calls, which are no inputs. It follows them into fsspec's thread.
is_own_call = contextvars.ContextVar("is_own_call", default=False)


class NotSetUp(StorageError):
    """This machine lacks the package or the credentials to ask the store at all."""


class Entry(NamedTuple):
    size: int
    version: str | None  # what every overwrite changes, if the store has such a thing


def is_url(text: str) -> bool:
    return "://" in text and not text.startswith("/")


def is_in_store(text: str) -> bool:
    return is_url(text) and text.partition("://")[0] in SCHEMES


def concurrently(function: Callable[[T], R], items: Iterable[T]) -> list[R]:
    with ThreadPoolExecutor(_AT_ONCE) as pool:
        return list(pool.map(function, items))


@contextlib.contextmanager
def _reaching(url: str, action: str) -> Iterator[tuple[Any, str]]:
    """Gives a URL's file system and its path there."""
    if has_credential(url):
        raise ConfigError("a URL must not carry a credential; put that in the environment")
    token = is_own_call.set(True)
    try:
        fsspec = importlib.import_module("fsspec")
        yield fsspec.url_to_fs(url, use_listings_cache=False)
    except ImportError as error:
        advice = "install expid[s3], or fsspec and its package for this store"
        raise NotSetUp(f"cannot {action} {url}: {error}; {advice}") from None
    except Exception as error:  # Each store's library has exceptions of its own.
        kind = type(error).__name__
        failure = NotSetUp if kind in _NO_CREDENTIALS else StorageError
        raise failure(f"cannot {action} {url}: {kind}: {masked_text(str(error))}") from error
    finally:
        is_own_call.reset(token)


def entry_of(info: dict[str, Any]) -> Entry:
    """From what fsspec tells of an object. A size and a time alone could survive an overwrite."""
    tag = info.get("generation") or info.get("ETag") or info.get("etag")
    time = info.get("LastModified") or info.get("last_modified") or info.get("updated")
    if isinstance(time, datetime.datetime):  # A listing may be more precise than a single answer.
        time = int(time.timestamp())
    version = "{} {} {}".format(str(tag).strip('"'), info["size"], time) if tag else None
    return Entry(info["size"], version)


def info_in(system: Any, path: str) -> dict[str, Any] | None:
    with contextlib.suppress(FileNotFoundError):
        return dict(system.info(path))
    return None


def names_in(system: Any, path: str) -> list[str]:
    """Those directly below a prefix."""
    top = path.rstrip("/") + "/"
    with contextlib.suppress(FileNotFoundError):
        below = (it for it in system.ls(path, detail=False) if it.startswith(top))
        return sorted({it.removeprefix(top).rstrip("/") for it in below} - {""})
    return []


def objects_in(system: Any, path: str) -> dict[str, Entry]:
    """Each object below a prefix, by its name there, or the object itself under the name ""."""
    if not (info := info_in(system, path)):
        return {}
    if info["type"] == "file" and not info["name"].endswith("/"):
        return {"": entry_of(info)}
    # A store lists a prefix in one go. fsspec walks any other, and would pass over errors.
    options = {} if scheme_of(system) in SCHEMES else {"on_error": "raise"}
    top = path.rstrip("/") + "/"
    return {
        name.removeprefix(top): entry_of(it)
        for name, it in system.find(path, detail=True, **options).items()
        if it["type"] != "directory" and not name.endswith("/")  # which stands for a directory
    }


def scheme_of(system: Any) -> str:
    return system.protocol if isinstance(system.protocol, str) else str(system.protocol[0])


def ask(url: str, question: Callable[[Any, str], T]) -> T:
    """Calls one of the `*_in` functions for a URL."""
    with _reaching(url, "read") as (system, path):
        return question(system, path)


def objects(url: str) -> dict[str, Entry]:
    return ask(url, objects_in)


def exists(url: str) -> bool:
    return ask(url, info_in) is not None


def read_digests(url: str, entries: dict[str, Entry]) -> list[bytes]:
    """The SHA-256 of each of the objects that `objects(url)` gave."""

    def digest_of(name: str) -> bytes:
        is_own_call.set(True)
        key, digest = f"{path.rstrip('/')}/{name}" if name else path, hashlib.sha256()
        if entries[name].size <= _BLOCK:
            digest.update(system.cat_file(key))
        else:
            for start in range(0, entries[name].size, _BLOCK):
                end = min(start + _BLOCK, entries[name].size)
                digest.update(system.cat_file(key, start=start, end=end))
        return digest.digest()

    with _reaching(url, "read") as (system, path):
        return concurrently(digest_of, entries)


def upload(file: Path, url: str) -> None:
    """The object appears whole or not at all, which a file from fsspec's `open` would not do."""
    with _reaching(url, "write") as (system, path):
        if scheme_of(system) in SCHEMES:
            system.put_file(str(file), path)
        else:
            system.makedirs(path.rpartition("/")[0], exist_ok=True)
            system.put_file(str(file), f"{path}.partial")
            system.mv(f"{path}.partial", path)


@contextlib.contextmanager
def local_copy(uri: str) -> Iterator[Path]:
    """A temporary copy of an object or a prefix. A path is given as it is."""
    if not is_url(uri):
        yield Path(uri)
        return
    with tempfile.TemporaryDirectory(prefix="expid-") as directory:
        copy = Path(directory, "copy").with_suffix(Path(uri).suffix)
        for name in objects(uri):
            if name.startswith("/") or ".." in name.split("/"):
                raise StorageError(f"cannot copy {uri}: {name!r} is no name for a file in it")
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            with _reaching(uri, "read") as (system, path):
                system.get_file(f"{path.rstrip('/')}/{name}" if name else path, str(copy / name))
        yield copy


def remove(url: str) -> None:
    """Object by object, since fsspec's `rm` would take a `[` or `*` in a name for a pattern."""

    def remove_one(name: str) -> None:
        with _reaching(f"{url}/{name}" if name else url, "delete") as (system, path):
            system.rm_file(path)

    concurrently(remove_one, objects(url))
