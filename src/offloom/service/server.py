"""Listen, serve until told to stop, and finish what was accepted."""

import asyncio
import functools
import gc
import ipaddress
import logging
import math
import os
import signal
import socket

import uvicorn
import uvloop

from offloom.core.errors import InputError, short_repr
from offloom.service.allowed_methods import load_menu
from offloom.service.http.app import build_app
from offloom.service.http.connections import IDLE_S, LimitedProtocol, most_connections
from offloom.service.settings import TOKEN_VARIABLE, Settings
from offloom.service.workers.pool import Pool

_LAST_WRITES_S = 5


def serve(settings: Settings, token: bytes | None) -> None:
    with listen(settings.host, settings.port, token is not None) as listener:
        pool = Pool(settings)
        config = uvicorn.Config(
            build_app(settings, token, load_menu(settings.runs), pool),
            http=functools.partial(LimitedProtocol, most=most_connections(settings.workers)),  # type: ignore[arg-type]
            ws="none",
            lifespan="off",
            log_level="error",
            access_log=False,
            proxy_headers=False,
            server_header=False,
            timeout_keep_alive=IDLE_S,
            timeout_graceful_shutdown=math.ceil(settings.time_cap_s) + _LAST_WRITES_S,
        )
        server = uvicorn.Server(config)
        # uvicorn raises a signal again once it has stopped, which would fail a clean exit.
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: setattr(server, "should_exit", True))
        gc.freeze()  # Or each full collection would stall the loop while it walks the imports.
        gc.set_threshold(10_000)
        host, port = listener.getsockname()[:2]
        address = f"[{host}]" if listener.family == socket.AF_INET6 else host
        logging.getLogger(__name__).info("Listening on http://%s:%d", address, port)
        uvloop.run(_run(server, listener, pool))


async def _run(server: uvicorn.Server, listener: socket.socket, pool: Pool) -> None:
    staffing = asyncio.create_task(pool.keep_staffed())
    staffing.add_done_callback(lambda _: setattr(server, "should_exit", True))
    await server.serve([listener])
    staffing.cancel()
    await asyncio.wait([staffing])
    if not staffing.cancelled():
        staffing.result()


def listen(host: str, port: int, has_token: bool) -> socket.socket:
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
