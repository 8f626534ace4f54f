"""The local directory that stands in for an attempt's place in an object store.

The program writes ordinary files there. What it records is uploaded first, so a record never names
half an upload. What it does not record is uploaded when the attempt ends.
"""

import logging
import os
import shutil
import tempfile
import weakref
from pathlib import Path

from . import storage
from .errors import StorageError

log = logging.getLogger("expid")

# A prefix vanishes with its last object. So this empty object, beside RUN/CLAIM, is what shows a
# later launcher that it sees the very store that the attempt wrote to.
MARK = ".claim"


def _remove(directory: str, owner: int) -> None:
    if os.getpid() == owner:
        shutil.rmtree(directory, ignore_errors=True)


def _files_in(path: Path) -> list[Path]:
    """Links are followed, as they are for a content ID."""

    def fail(error: OSError) -> None:
        raise error

    if not path.is_dir():
        return [path]
    walk = os.walk(path, onerror=fail, followlinks=True)
    return [Path(parent, name) for parent, _, names in walk for name in names]


class Staging:
    def __init__(self, url: str) -> None:
        """`url` ends in RUN/CLAIM, and so does the directory, which lasts as long as this does."""
        top = os.path.realpath(tempfile.mkdtemp(prefix="expid-"))
        self._removal = weakref.finalize(self, _remove, top, os.getpid())
        self.url = url
        self.directory = Path(top, *url.split("/")[-2:])
        self.directory.mkdir(parents=True)
        self._recorded: dict[Path, list[Path]] = {}  # each with the files that it had

    def mark(self) -> None:
        """This also shows, before any training, whether the store can be written to."""
        (mark := self.directory.with_suffix(MARK)).touch()
        storage.upload(mark, self.url + MARK)

    def url_of(self, path: str | Path) -> str | None:
        """None for a path outside the directory."""
        if not Path(path).is_relative_to(self.directory):
            return None
        return "/".join([self.url, *Path(path).relative_to(self.directory).parts])

    def upload(self, path: Path) -> None:
        """Makes the store hold just what a file or a directory holds now."""
        files = _files_in(path)
        for deleted in set(self._recorded.get(path, ())) - set(files):
            storage.remove(str(self.url_of(deleted)))
        storage.concurrently(lambda it: storage.upload(it, str(self.url_of(it))), files)
        self._recorded[path] = files

    def upload_rest(self, rank: int) -> None:
        """What was recorded stays as it was then, even if its local copy has changed since."""
        url = f"{self.url}/rank-{rank}" if rank else self.url

        def upload(file: Path) -> None:
            if self._recorded.keys().isdisjoint([file, *file.parents]) and file.is_file():
                storage.upload(file, f"{url}/{file.relative_to(self.directory)}")

        try:
            storage.concurrently(upload, _files_in(self.directory))
        except (StorageError, OSError) as error:
            self._removal.detach()
            log.warning("expid: %s; the attempt's files stay in %s", error, self.directory)
