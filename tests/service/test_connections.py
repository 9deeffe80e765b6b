"""Connections that are idle, too many, or lost."""

import asyncio
import socket
from types import SimpleNamespace

import psutil
import pytest
import uvicorn
from starlette.responses import Response

from benchmarks.service_load import request
from offloom.service import server as serving


def test_idle_and_surplus_connections_are_closed(monkeypatch):
    listener = serving.listen("127.0.0.1", 0, has_token=False)
    monkeypatch.setattr(serving, "_IDLE_S", 1)
    monkeypatch.setattr(serving, "_MAX_CONNECTIONS", 2)
    config = serving.uvicorn_config(Response(b"ok"), SimpleNamespace(workers=1, time_cap_s=1))

    async def ask():
        reader, writer = await asyncio.open_connection(*listener.getsockname())
        writer.write(request("GET", "/health"))
        return await reader.readline(), reader, writer

    async def scenario():
        server = uvicorn.Server(config)
        running = asyncio.create_task(server.serve([listener]))
        async with asyncio.timeout(30):
            idle, surplus = await ask(), await ask()
            for _, reader, writer in (idle, surplus):
                await reader.read()  # Returns once the server closes the connection.
                writer.close()
            server.should_exit = True
            await running
        return idle[0].split()[1], surplus[0].split()[1]

    assert asyncio.run(scenario()) == (b"200", b"503")


@pytest.mark.skipif(not psutil.LINUX, reason="the options are Linux's")
def test_the_system_is_told_to_drop_a_client_that_vanishes():
    with (
        serving.listen("127.0.0.1", 0, has_token=False) as listener,
        socket.create_connection(listener.getsockname()),
        listener.accept()[0] as accepted,
    ):
        assert accepted.getsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE)
        assert accepted.getsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPIDLE) < 60
        assert accepted.getsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT) == 60_000
