"""Why a request gets no plan: an HTTP status, and one sentence with the fix."""

import json

from offloom.core.errors import OffloomError

_RETRY_AFTER = {"Retry-After": "1"}


class RefusalError(OffloomError):
    """A request is refused with this HTTP status, message and extra headers."""

    def __init__(self, status: int, message: str, headers: dict[str, str] | None = None) -> None:
        super().__init__(message)
        self.status, self.headers = status, headers or {}


def unavailable(reason: str) -> RefusalError:
    """A 503 that tells the client to try again."""
    return RefusalError(503, f"{reason}; try again shortly", _RETRY_AFTER)


def error_body(message: object) -> bytes:
    """The JSON body of an error response."""
    return json.dumps({"error": str(message)}).encode() + b"\n"
