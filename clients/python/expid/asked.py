"""The names of the inputs that the service will ask about a model, going by its last launch here.

With their digests in the first question, that question is the last. Only names are kept, and each
is digested afresh. So a wrong list costs a call, and never gives a wrong verdict. Models share a
fixed number of files, so that a sweep cannot fill the cache.
"""

import contextlib
import hashlib
import json
from collections.abc import Collection

from .content import cache_directory
from .digests import replace_file


class Asked:
    def __init__(self, *model: object) -> None:
        """The arguments tell one model of one project from the others."""
        self._key = hashlib.sha256(ascii(model).encode()).hexdigest()
        self._path = cache_directory() / "asked" / self._key[:3]
        try:
            self.names = [str(name) for name in json.loads(self._path.read_bytes())[self._key]]
        except (OSError, ValueError, LookupError, TypeError):
            self.names = []

    def remember(self, names: Collection[str]) -> None:
        # A launch that has stages settles them first, and asks afresh.
        if set(names) <= set(self.names) or any(it.startswith("output:") for it in names):
            return
        self.names = list(names)
        with contextlib.suppress(OSError):
            replace_file(self._path, json.dumps({self._key: self.names}).encode())
