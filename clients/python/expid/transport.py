"""HTTP to the service: persistent connections, retries, and the choice of token.

A request is sent again when its connection fails or the service is busy. That is safe only
because the service's writes are idempotent.

This code runs inside the user's training, and must not disturb it. So it never draws from the
global random generator, and a forked child never uses its parent's sockets.
"""

import contextlib
import http.client
import ipaddress
import json
import logging
import math
import os
import random
import ssl
import time
import weakref
from collections import deque
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

from .errors import ConfigError, Conflict, Error, NotFound, Refused, Unavailable

log = logging.getLogger("expid")

DEFAULT_URL = "http://127.0.0.1:8470"
# A proxy answers 502 or 504 while the service behind it restarts.
_WORTH_RETRYING = {408, 429, 502, 503, 504}
_LONGEST_PAUSE = 5.0
_SOCKET_TIMEOUT = 60.0


def seconds_in(variable: str) -> float | None:
    """The value of an environment variable, if it is set."""
    if not (text := os.environ.get(variable)):
        return None
    with contextlib.suppress(ValueError):
        if 0 <= float(text) < math.inf:
            return float(text)
    raise ConfigError(f"{variable} must be a number of seconds, not {text!r}")


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _data_directory() -> Path:
    if given := os.environ.get("EXPID_DATA_DIR"):
        return Path(given)
    if os.name == "posix" and os.geteuid() == 0:
        return Path("/var/lib/expid")
    data_home = Path(os.environ.get("XDG_DATA_HOME", ""))
    return (data_home if data_home.is_absolute() else Path.home() / ".local/share") / "expid"


def _admin_token(host: str) -> str:
    """This machine's admin token. Only loopback gets it, so a mistyped URL cannot leak it."""
    if not _is_loopback(host):
        raise ConfigError(f"set EXPID_TOKEN for {host}: the local admin token is never sent there")
    path = _data_directory() / "admin-token"
    try:
        return os.environ.get("EXPID_ADMIN_TOKEN") or path.read_text("latin-1")
    except OSError as error:
        raise ConfigError(
            f"cannot read {path}: {error.strerror}; 'expid serve' makes it, or set EXPID_TOKEN"
        ) from None


def _refusal(response: http.client.HTTPResponse, body: bytes) -> Refused:
    status = response.status
    try:
        problem = json.loads(body)
        detail, pointer = str(problem["detail"]), problem.get("pointer")
    except (ValueError, KeyError, TypeError):
        advice = "; redirects are not followed, so correct the URL" if status < 400 else ""
        return Refused(f"status {status}, not from expid{advice}", status)
    kind = {404: NotFound, 409: Conflict}.get(status, Refused)
    return kind(detail, status, pointer, response.getheader("X-Request-Id"))


def _jitter() -> float:
    """Drawing from the global generator would change the training's random numbers."""
    return random.SystemRandom().uniform(1, 1.5)


def _close_all(connections: deque[http.client.HTTPConnection]) -> None:
    while connections:
        connections.pop().close()


class Reply(NamedTuple):
    body: bytes
    next_cursor: str | None


class Transport:
    """A pool of connections. Thread-safe without locks, so it also works after a fork."""

    def __init__(
        self, url: str | None, token: str | None, ca_file: str | None, timeout: float | None
    ) -> None:
        self.url = (url or os.environ.get("EXPID_URL") or DEFAULT_URL).rstrip("/")
        self._address = urlsplit(self.url)
        if "@" in self._address.netloc:
            raise ConfigError("the service's URL must not hold credentials; set EXPID_TOKEN")
        if self._address.scheme not in ("http", "https") or not self._address.hostname:
            raise ConfigError(f"the service's URL must be like {DEFAULT_URL}, not {self.url!r}")
        self._token = token or os.environ.get("EXPID_TOKEN")
        self._ca_file = ca_file or os.environ.get("EXPID_CA_FILE") or None
        self._timeout = seconds_in("EXPID_TIMEOUT") if timeout is None else timeout
        self._has_answered = False
        self._open_pool()

    def _open_pool(self) -> None:
        self._process = os.getpid()
        self._idle: deque[http.client.HTTPConnection] = deque()
        weakref.finalize(self, _close_all, self._idle)

    def __reduce__(self) -> tuple[type["Transport"], tuple[object, ...]]:
        return Transport, (self.url, self._token, self._ca_file, self._timeout)

    def close(self) -> None:
        _close_all(self._idle)

    def authorization(self) -> str:
        token = (self._token or _admin_token(self._address.hostname or "")).strip()
        if not (token.isascii() and token.isprintable()):
            raise ConfigError("the token holds characters that no token has")
        return f"Bearer {token}"

    def _connect(self) -> http.client.HTTPConnection:
        if self._address.scheme == "http":
            return http.client.HTTPConnection(self._address.netloc)
        try:
            context = ssl.create_default_context(cafile=self._ca_file)
        except OSError as error:
            raise ConfigError(f"cannot read certificates from {self._ca_file}: {error}") from None
        return http.client.HTTPSConnection(self._address.netloc, context=context)

    def _exchange(
        self, method: str, path: str, body: bytes | None, headers: dict[str, str], timeout: float
    ) -> tuple[http.client.HTTPResponse, bytes]:
        if self._process != os.getpid():
            self.close()  # After a fork. This closes our copies; the parent's stay open.
            self._open_pool()
        try:
            connection, is_reused = self._idle.pop(), True
        except IndexError:
            connection, is_reused = self._connect(), False
        try:
            connection.timeout = timeout
            if connection.sock:
                connection.sock.settimeout(timeout)
            try:
                connection.request(method, self._address.path + path, body, headers)
            except (BrokenPipeError, ConnectionResetError):
                # The service refuses an oversized body unread. Read its reply to learn why.
                if connection.sock is None:
                    raise
            response = connection.getresponse()
            content = response.read()
        except BaseException as error:
            connection.close()
            if is_reused and isinstance(error, (ConnectionError, ssl.SSLEOFError)):
                # The service closed this idle connection, so the older ones are dead too.
                self.close()
                return self._exchange(method, path, body, headers, timeout)
            raise
        self._idle.append(connection)
        return response, content

    def send(
        self,
        method: str,
        path: str,
        body: bytes | None,
        headers: dict[str, str],
        *,
        wait: float = 0,
        timeout: float | None = None,
    ) -> Reply:
        """Sends a request, and retries for up to `timeout` seconds. Raises unless it succeeds.

        `wait` is how long the service was asked to delay its reply, as in a long poll.
        """
        is_patient = timeout is None
        if timeout is None:
            timeout = self._timeout
        if timeout is None:
            # If the service has never answered, the URL is probably wrong, so give up soon.
            # If it has, it is probably restarting, which is worth waiting for.
            timeout = 600 if self._has_answered else 10
        started = time.monotonic()
        pause, has_warned = 0.1, False
        while True:
            left = started + timeout - time.monotonic()
            asked = 0.0
            try:
                limit = wait + min(max(left, 1), _SOCKET_TIMEOUT)
                response, content = self._exchange(method, path, body, headers, limit)
            except ssl.SSLCertVerificationError as error:
                raise Error(
                    f"{self.url} is not trusted: {error.verify_message}; see EXPID_CA_FILE"
                ) from None
            except (OSError, http.client.HTTPException) as error:
                trouble = str(error) or type(error).__name__
            else:
                self._has_answered = True
                if response.status < 300:
                    return Reply(content, response.getheader("X-Next-Cursor"))
                refusal = _refusal(response, content)
                if response.status not in _WORTH_RETRYING:
                    raise refusal
                trouble = refusal.detail
                retry_after = response.getheader("Retry-After", "")
                asked = float(retry_after) if retry_after.isdecimal() else 0
                if response.status == 429 and is_patient:
                    # The service is well and our turn will come, so this time does not count.
                    time.sleep(max(asked, 1) * _jitter())
                    started = time.monotonic()
                    continue

            spent = time.monotonic() - started
            if spent >= timeout:
                raise Unavailable(f"no answer from {self.url}: {trouble}")
            if spent > 10 and not has_warned:
                has_warned = True
                log.warning("expid: %s: %s; trying for %g s in all", self.url, trouble, timeout)
            time.sleep(min(max(pause, asked) * _jitter(), timeout - spent))
            pause = min(2 * pause, _LONGEST_PAUSE)
