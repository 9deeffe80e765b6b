"""Who may ask: whoever has the token or, without one, programs on this machine."""

import hashlib
import hmac
import re

from starlette.types import Scope

from offloom.service.refusals import RefusalError
from offloom.service.settings import TOKEN_VARIABLE

_LOCAL_HOST = re.compile(rb"(localhost\.?|127(\.[0-9]{1,3}){3}|\[::1\])(:[0-9]*)?", re.IGNORECASE)
_OPEN_PATH = "/health"


class Access:
    """Checks a request's token or, if the server has none, that a local program sent it."""

    def __init__(self, token: bytes | None, host: str) -> None:
        # Digests have one length, so that comparing them does not tell even the token's.
        self._digest = hashlib.sha256(token).digest() if token else None
        self._own_host = host.lower().encode()

    def require(self, scope: Scope) -> None:
        """Raise a 401 or 403 `RefusalError` unless the request may be answered."""
        if scope["path"] == _OPEN_PATH:
            return
        headers = dict(scope["headers"])
        if self._digest:
            _require_token(headers.get(b"authorization", b""), self._digest)
        else:
            self._require_local_program(headers)

    def _require_local_program(self, headers: dict[bytes, bytes]) -> None:
        """Any web page can make a browser post to loopback, or point its own name there."""
        if b"origin" in headers:
            raise RefusalError(
                403,
                "Origin: web pages may not use a server that has no token; "
                f"start it with {TOKEN_VARIABLE} set",
            )
        host = headers.get(b"host", b"localhost")
        if not _LOCAL_HOST.fullmatch(host) and host.lower().partition(b":")[0] != self._own_host:
            raise RefusalError(
                403,
                "Host: a server that has no token answers only to localhost; "
                f"use that name, or start it with {TOKEN_VARIABLE} set",
            )


def _require_token(authorization: bytes, digest: bytes) -> None:
    scheme, _, token = authorization.partition(b" ")
    matches = hmac.compare_digest(hashlib.sha256(token.strip()).digest(), digest)
    if not matches or scheme.lower() != b"bearer":
        raise RefusalError(
            401,
            "Authorization: the token is missing or wrong; send `Authorization: Bearer TOKEN`",
            {"WWW-Authenticate": "Bearer"},
        )
