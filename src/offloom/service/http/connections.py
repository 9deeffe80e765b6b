"""What uvicorn lacks: limits on connections and on headers, and a way to decline an upgrade."""

import asyncio
import resource
from http import HTTPStatus
from typing import Any

import httptools
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from offloom.service.refusals import RefusalError, error_body, unavailable

IDLE_S = 60
"""A client has this long to read an answer and send the whole head of its next request."""

_MAX_HEAD_BYTES = 64 << 10
_MAX_CONNECTIONS = 10_000
_SPARE_FILES = 64


def most_connections(workers: int) -> int:
    """As many as leave the file descriptors that replacing a worker needs."""
    files, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
    if files == resource.RLIM_INFINITY:
        return _MAX_CONNECTIONS
    return min(_MAX_CONNECTIONS, files - workers - _SPARE_FILES)


class LimitedProtocol(HttpToolsProtocol):
    def __init__(self, *, most: int, idle_s: float = IDLE_S, **uvicorn_arguments: Any) -> None:
        super().__init__(**uvicorn_arguments)
        self._most, self._idle_s = most, idle_s
        self._head_bytes = 0
        self._idle_timer: asyncio.TimerHandle | None = None

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._start_idling()
        if len(self.connections) > self._most:
            self._refuse(unavailable("the server has as many connections as it can take"))

    def connection_lost(self, exc: Exception | None) -> None:
        self._stop_idling()
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        self._head_bytes += len(data)
        self._unset_keepalive_if_required()
        try:
            self._feed(data)
        except httptools.HttpParserError:
            self._refuse(RefusalError(400, "the request is malformed; send HTTP/1.1, without TLS"))
        if self._head_bytes > _MAX_HEAD_BYTES and not self.transport.is_closing():
            limit = f"{_MAX_HEAD_BYTES >> 10} KiB"
            self._refuse(RefusalError(431, f"the headers are larger than {limit}; send fewer"))

    def _feed(self, data: bytes) -> None:
        """Java's client offers HTTP/2 by default, and the parser then skips the request's body.

        So such a request is parsed again without the offer.
        """
        while data:
            try:
                self.parser.feed_data(data)
                return
            except httptools.HttpParserUpgrade as offer:
                data = self._head_without_upgrade() + data[offer.args[0] :]
                self.parser = httptools.HttpRequestParser(self)

    def _head_without_upgrade(self) -> bytes:
        kept = [b"%b: %b" % header for header in self.headers if header[0] != b"upgrade"]
        if len(kept) == len(self.headers):
            raise httptools.HttpParserError("CONNECT")
        version = self.parser.get_http_version().encode()
        first = b"%b %b HTTP/%b" % (self.parser.get_method(), self.url, version)
        return b"\r\n".join([first, *kept, b"", b""])

    def on_headers_complete(self) -> None:
        if not self.parser.should_upgrade():
            super().on_headers_complete()
            self._head_bytes = 0
            self._stop_idling()

    def on_message_complete(self) -> None:
        if not self.parser.should_upgrade():
            super().on_message_complete()

    def on_body(self, body: bytes) -> None:
        self._head_bytes = 0
        super().on_body(body)

    def on_response_complete(self) -> None:
        if not self.pipeline:
            self._start_idling()
            if self.cycle.response_complete and self.cycle.more_body:
                self.transport.close()  # Or uvicorn would read an unwanted body for ever.
        super().on_response_complete()

    def _start_idling(self) -> None:
        self._stop_idling()
        self._idle_timer = self.loop.call_later(self._idle_s, self.transport.abort)

    def _stop_idling(self) -> None:
        if self._idle_timer:
            self._idle_timer.cancel()

    def _refuse(self, refusal: RefusalError) -> None:
        body = error_body(refusal)
        headers = {"Content-Type": "application/json", "Content-Length": len(body)}
        lines = [
            f"HTTP/1.1 {refusal.status} {HTTPStatus(refusal.status).phrase}",
            *(f"{name}: {value}" for name, value in (headers | refusal.headers).items()),
            "Connection: close\r\n\r\n",
        ]
        self.transport.write("\r\n".join(lines).encode() + body)
        self.transport.close()
