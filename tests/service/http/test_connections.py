"""Connections that are idle, too many, or send ahead without end."""

import asyncio
from types import SimpleNamespace

import pytest
import uvicorn
from starlette.responses import Response

from benchmarks.service_load import request
from offloom.service import server as serving
from offloom.service.http.request_limits import BODY_READ


@pytest.fixture
def endings(monkeypatch):
    """Send each message on a connection of its own, and read until the server closes it."""
    monkeypatch.setattr(serving, "_IDLE_S", 0.5)
    monkeypatch.setattr(serving, "_MAX_CONNECTIONS", 2)
    listener = serving.listen("127.0.0.1", 0, has_token=False)

    async def app(scope, receive, send):
        scope[BODY_READ] = True
        if scope["path"] == "/slow":
            await asyncio.sleep(1)
        await Response(b"ok")(scope, receive, send)

    async def scenario(conversations):
        settings = SimpleNamespace(workers=1, time_cap_s=1, max_body_bytes=1000)
        server = uvicorn.Server(serving.uvicorn_config(app, settings))
        running, lines = asyncio.create_task(server.serve([listener])), []
        async with asyncio.timeout(30):
            for messages in conversations:
                lines.append(await asyncio.open_connection(*listener.getsockname()))
                for message in messages:
                    lines[-1][1].write(message)
                    await asyncio.sleep(0.1)
            answers = [await reader.read() for reader, _ in lines]
            for _, writer in lines:
                writer.close()
            server.should_exit = True
            await running
        return answers

    return lambda *conversations: asyncio.run(scenario(conversations))


def test_idle_and_surplus_connections_are_closed(endings):
    slow, unfinished, surplus = endings([request("GET", "/slow")], [b"GET /health HTT"], [])
    assert slow.endswith(b"ok")  # A request in hand is not idle.
    assert unfinished == b""
    assert surplus.startswith(b"HTTP/1.1 503")
    assert b"Retry-After" in surplus


def test_a_later_requests_headers_are_limited_too(endings):
    endless = b"GET / HTTP/1.1\r\nPadding: " + b"x" * 70_000
    after, during = endings([request("GET", "/"), endless], [request("GET", "/slow"), endless])
    assert b"okHTTP/1.1 431" in after
    assert during.startswith(b"HTTP/1.1 431")


def test_requests_sent_ahead_are_all_answered(endings):
    [answers] = endings([request("GET", "/slow") + request("GET", "/"), request("GET", "/")])
    assert answers.count(b"200 OK") == 3
