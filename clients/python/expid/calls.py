"""What all calls share: paths, bodies, pages, and the reading of configs."""

import json
import logging
import os
import tomllib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, Self, cast
from urllib.parse import quote, urlencode

from .configs import plain
from .content import AnyPath
from .errors import ConfigError, Error, Refused
from .replies import Object
from .transport import Reply, Transport

log = logging.getLogger("expid")

Config = object
"""A mapping, dataclass, argparse namespace or OmegaConf object, or a JSON, YAML or TOML file."""

_JSON = "application/json"
_YAML = "application/yaml"


def given(members: Mapping[str, Any]) -> Object:
    """The members that are not None."""
    return {name: value for name, value in members.items() if value is not None}


def path_of(pattern: str, name: str = "", /, **query: object) -> str:
    """`pattern` with `name` in place of its `{}`, and a query. A list repeats its parameter."""
    if "{}" in pattern and not (isinstance(name, str) and name.strip(".")):
        raise ConfigError(f"{pattern} needs an ID or a name, not {name!r}")
    texts = [
        (key, item if isinstance(item, str) else json.dumps(item))
        for key, value in given(query).items()
        for item in (value if isinstance(value, (list, tuple)) else [value])
    ]
    path = pattern.replace("{}", quote(name, safe=""))
    return f"{path}?{urlencode(texts, quote_via=quote)}" if texts else path


class Caller:
    def __init__(
        self,
        url: str | None = None,
        token: str | None = None,
        *,
        ca_file: str | None = None,
        timeout: float | None = None,
    ) -> None:
        self._transport = Transport(url, token, ca_file, timeout)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._transport.close()

    def _send(
        self, method: str, path: str, body: bytes | None, media_type: str = _JSON, **timing: Any
    ) -> Reply:
        headers = {"Content-Type": media_type} if body is not None else {}
        if path.startswith("/v1/"):
            headers["Authorization"] = self._transport.authorization()
        return self._transport.send(method, path, body, headers, **given(timing))

    def _decode(self, reply: Reply) -> Any:
        try:
            return json.loads(reply.body)
        except ValueError:
            raise Error(f"{self._transport.url} did not answer in JSON; is it expid?") from None

    def call(
        self,
        method: str,
        path: str,
        body: object = None,
        *,
        wait: float | None = None,
        timeout: float | None = None,
    ) -> Any:
        """Calls any path. `wait` is how long the request asks the service to delay its reply."""
        text = None if body is None else json.dumps(plain(body), separators=(",", ":")).encode()
        return self._decode(self._send(method, path, text, wait=wait, timeout=timeout))

    def call_once(self, method: str, path: str, body: object, seconds: float) -> Any:
        """One try, which waits `seconds` for the answer: for a caller that must not be held up."""
        return self.call(method, path, body, wait=seconds - 1, timeout=0)

    def _post(self, path: str, members: Mapping[str, Any], timeout: float | None = None) -> Any:
        return self.call("POST", path, given(members), wait=members.get("wait"), timeout=timeout)

    def _pages(self, pattern: str, name: str = "", /, **query: object) -> Iterator[Object]:
        query = {"limit": 1000} | query
        cursor = None
        while True:
            page = self.call("GET", path_of(pattern, name, cursor=cursor, **query))
            for hint in page.get("hints", ()):
                others = " or ".join(hint["suggestions"])
                log.warning(
                    "%s: %s%s", hint["condition"], hint["message"], others and f"; try {others}"
                )
            yield page
            if (cursor := page["next"]) is None:
                return

    def _list(self, pattern: str, name: str = "", /, **query: object) -> Iterator[Any]:
        for page in self._pages(pattern, name, **query):
            yield from page["items"]

    def _report(self, pattern: str, name: str = "", /, **query: object) -> Object:
        """Fetches a whole list as one page, keeping the totals that come with the first."""
        first, *rest = self._pages(pattern, name, **query)
        first["items"] += (item for page in rest for item in page["items"])
        del first["next"]
        return first

    def load(self, path: AnyPath) -> Any:
        """Parses a file. JSON and YAML go to the service, so that both read them the same way."""
        file = Path(path)
        try:
            text = file.read_bytes()
            if not text.strip():
                raise ConfigError(f"{file} is empty")
            if file.suffix.lower() == ".toml":
                return plain(tomllib.loads(text.decode("utf-8-sig")))
            media_type = _YAML if file.suffix.lower() in (".yaml", ".yml") else _JSON
            return self._decode(self._send("POST", "/v1/parse", text, media_type))
        except OSError as error:
            raise ConfigError(f"cannot read {file}: {error.strerror}") from None
        except (tomllib.TOMLDecodeError, UnicodeDecodeError, Refused) as error:
            if isinstance(error, Refused) and error.status not in (400, 413, 415):
                raise
            raise ConfigError(f"{file}: {error}") from None

    def config(self, config: Config, place: str = "") -> Object:
        """Converts any kind of config to a dict. Error messages are prefixed with `place`."""
        is_file = isinstance(config, (str, os.PathLike))
        value = self.load(cast(AnyPath, config)) if is_file else plain(config, place)
        if not isinstance(value, dict):
            raise ConfigError(f"{config if is_file else place}: a config must be a mapping")
        return value
