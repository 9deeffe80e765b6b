"""Start the HTTP server and its workers, and stop them on a signal."""

import asyncio
import functools
import gc
import ipaddress
import logging
import math
import os
import resource
import signal
import socket

import uvicorn
import uvloop
from starlette.types import ASGIApp

from offloom.core.errors import InputError, short_repr
from offloom.service.http.app import build_app
from offloom.service.http.connections import Connection, reporting_requests
from offloom.service.settings import TOKEN_VARIABLE, Settings
from offloom.service.workers.pool import Pool

_LAST_WRITES_S = 5
_IDLE_S = 60
_MAX_CONNECTIONS = 10_000
_SPARE_FILES = 64


def serve(settings: Settings, token: bytes | None) -> None:
    """Answer requests until SIGTERM or Ctrl-C, then finish those that were accepted."""
    with listen(settings.host, settings.port, token is not None) as listener:
        pool = Pool(settings)
        server = uvicorn.Server(uvicorn_config(build_app(settings, token, pool), settings))
        # uvicorn raises a signal again once it has stopped, which would fail a clean exit.
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: setattr(server, "should_exit", True))
        gc.freeze()  # Or each full collection would stall the loop while it walks the imports.
        gc.set_threshold(10_000)
        host, port = listener.getsockname()[:2]
        address = f"[{host}]" if listener.family == socket.AF_INET6 else host
        logging.getLogger(__name__).info("Listening on http://%s:%d", address, port)
        uvloop.run(_run(server, listener, pool))


def uvicorn_config(app: ASGIApp, settings: Settings) -> uvicorn.Config:
    """How uvicorn serves `app`, with its limits on headers and connections."""
    files, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
    room = math.inf if files == resource.RLIM_INFINITY else files - settings.workers - _SPARE_FILES
    limits = int(min(_MAX_CONNECTIONS, room)), _IDLE_S, settings.max_body_bytes
    return uvicorn.Config(
        reporting_requests(app),
        http=functools.partial(Connection, set(), *limits),  # type: ignore[arg-type]
        ws="none",
        lifespan="off",
        log_level="error",
        access_log=False,
        proxy_headers=False,
        server_header=False,
        timeout_keep_alive=_IDLE_S,
        timeout_graceful_shutdown=math.ceil(settings.time_cap_s) + _LAST_WRITES_S,
    )


async def _run(server: uvicorn.Server, listener: socket.socket, pool: Pool) -> None:
    supervisor = asyncio.create_task(pool.keep_workers_running())
    supervisor.add_done_callback(lambda _: setattr(server, "should_exit", True))
    await server.serve([listener])
    supervisor.cancel()
    await asyncio.wait([supervisor])
    if not supervisor.cancelled():
        supervisor.result()


def listen(host: str, port: int, has_token: bool) -> socket.socket:
    """Open the listening socket. Raises `InputError` beyond loopback if there is no token."""
    try:
        found = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError):
        raise InputError(
            f"host: {short_repr(host)} is unknown; give this machine's address"
        ) from None
    family, *_, address = min(found, key=lambda each: each[0] != socket.AF_INET)
    if not has_token and not ipaddress.ip_address(address[0]).is_loopback:
        raise InputError(
            f"host: {short_repr(host)} can be reached from other machines, so "
            f"it needs a bearer token; set {TOKEN_VARIABLE} or give --token-file"
        )
    try:
        return socket.create_server(address, family=family)
    except OSError as error:
        raise InputError(
            f"cannot listen on {host}, port {port} ({os.strerror(error.errno or 0)}); "
            "choose another --port or --host"
        ) from None
