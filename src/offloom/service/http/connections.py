"""Limits that uvicorn lacks: on the number of connections, and the size and time of headers.

Uvicorn's own protocol does all the HTTP. It is wrapped, and reached only as an `asyncio.Protocol`.
"""

import asyncio
import re
from http import HTTPStatus
from typing import Any

from starlette.types import ASGIApp, Receive, Scope, Send
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from offloom.service.http.request_limits import BODY_READ
from offloom.service.refusals import RefusalError, error_body, unavailable

_MAX_HEAD_BYTES = 64 << 10
# Java's client offers HTTP/2 by default, and the parser would then skip the request's body.
_UPGRADE = re.compile(rb"(?<=\n)upgrade:[^\n]*\n", re.IGNORECASE)


class Connection(asyncio.Protocol):
    """One client's connection. The application must be wrapped by `reporting_requests`.

    `peers` holds the server's open connections, of which there may be `most`. A client has `idle_s`
    to read an answer and send the whole head of its next request.
    """

    def __init__(self, peers: set, most: int, idle_s: float, body_bytes: int, **stock: Any) -> None:
        self._peers, self._most, self._idle_s, self._body_bytes = peers, most, idle_s, body_bytes
        stock["app_state"] = {"connection": self}  # Each request's scope gets it as "state".
        self._http = HttpToolsProtocol(**stock)
        self._timer: asyncio.TimerHandle | None = None

    def connection_made(self, transport: Any) -> None:
        self._transport = transport
        self._http.connection_made(transport)
        self._peers.add(self)
        self.serve(None)
        if len(self._peers) > self._most:
            self._refuse(unavailable("the server has as many connections as it can take"))

    def connection_lost(self, exc: Exception | None) -> None:
        self._peers.discard(self)
        self.serve(None)
        self._http.connection_lost(exc)

    def pause_writing(self) -> None:
        self._http.pause_writing()

    def resume_writing(self) -> None:
        self._http.resume_writing()

    def serve(self, request: Scope | None) -> None:
        """Note the request in hand, or with `None` that the next is awaited."""
        self._request, self._in_head, self._stray_bytes = request, request is None, 0
        if self._timer:
            self._timer.cancel()
        if request is None and self in self._peers:
            loop = asyncio.get_running_loop()
            self._timer = loop.call_later(self._idle_s, self._transport.abort)

    def data_received(self, data: bytes) -> None:
        most = _MAX_HEAD_BYTES
        if self._in_head:
            head, blank_line, body = data.partition(b"\r\n\r\n")
            self._in_head, self._stray_bytes = not blank_line, self._stray_bytes + len(head)
            if b"\nupgrade:" in head.lower():
                data = _UPGRADE.sub(b"", head + blank_line) + body
        elif self._request is None or BODY_READ in self._request:  # Sent ahead of its turn.
            self._stray_bytes += len(data)
            most += self._body_bytes
        if self._stray_bytes > most:
            self._refuse(RefusalError(431, "the headers are larger than 64 KiB; send fewer"))
        else:
            self._http.data_received(data)

    def _refuse(self, refusal: RefusalError) -> None:
        body = error_body(refusal)
        headers = {"Content-Type": "application/json", "Content-Length": len(body)}
        lines = [
            f"HTTP/1.1 {refusal.status} {HTTPStatus(refusal.status).phrase}",
            *(f"{name}: {value}" for name, value in (headers | refusal.headers).items()),
            "Connection: close\r\n\r\n",
        ]
        self._transport.write("\r\n".join(lines).encode() + body)
        self._transport.close()


def reporting_requests(app: ASGIApp) -> ASGIApp:
    """`app`, telling each `Connection` when a request begins and ends."""

    async def reporting(scope: Scope, receive: Receive, send: Send) -> None:
        connection = scope["state"]["connection"]
        connection.serve(scope)
        try:
            await app(scope, receive, send)
        finally:
            connection.serve(None)

    return reporting
