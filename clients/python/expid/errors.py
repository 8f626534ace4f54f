"""Everything that this package raises is an `Error`."""


class Error(Exception):
    """The base class of the package's exceptions."""


class ConfigError(Error, ValueError):
    """An argument is invalid, or cannot be sent exactly as JSON. The message says where."""


class Unavailable(Error):
    """The service did not answer in the time allowed."""


class StorageError(Error):
    """An object store could not be read or written. That never shows that something is gone."""


class Refused(Error):
    """The service refused the request. `pointer` is the field at fault, or None."""

    def __init__(
        self, detail: str, status: int, pointer: str | None = None, request_id: str | None = None
    ) -> None:
        super().__init__(detail, status, pointer, request_id)
        self.detail = detail
        self.status = status
        self.pointer = pointer
        self.request_id = request_id

    def __str__(self) -> str:
        return self.detail


class NotFound(Refused):
    """Status 404."""


class Conflict(Refused):
    """Status 409."""


class ClaimLost(Error):
    """Another launcher has taken over, or the work was invalidated. Stop training."""


class Busy(Error):
    """Another launcher holds the claim, and the time allowed for waiting has passed."""
