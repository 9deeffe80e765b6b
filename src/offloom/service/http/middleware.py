"""The middleware that every request passes: it admits, sends refusals, and counts."""

import asyncio
import time
from contextlib import suppress

from starlette.requests import ClientDisconnect
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from offloom.core.errors import InputError
from offloom.service.http.access import Access
from offloom.service.http.metrics import Metrics
from offloom.service.http.request_limits import BODY_READ
from offloom.service.refusals import RefusalError, error_body

_CLIENT_LEFT = 499  # As nginx counts it. It is never sent.
_LINGER_S = 2.0


class RequestMiddleware:
    """Checks access, turns a raised refusal into a JSON response, and counts the request."""

    def __init__(self, app: ASGIApp, access: Access, metrics: Metrics) -> None:
        self._app, self._access, self._metrics = app, access, metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        began, status, refusal = time.perf_counter(), 500, None

        async def send_noting_status(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        try:
            self._access.require(scope)
            await self._app(scope, receive, send_noting_status)
        except ClientDisconnect:
            status = _CLIENT_LEFT
        except (RefusalError, InputError) as error:
            refused = error if isinstance(error, RefusalError) else RefusalError(422, str(error))
            status = refused.status
            refusal = Response(error_body(error), status, refused.headers, "application/json")
        finally:
            self._metrics.count_request(scope["path"], status, time.perf_counter() - began)
        if refusal:
            await _refuse(refusal, scope, receive, send)


async def _refuse(refusal: Response, scope: Scope, receive: Receive, send: Send) -> None:
    """Answer at once, then discard the rest of the body for a while.

    Many clients read nothing until they have sent it all, and would see only a reset connection.
    """
    start = {"status": refusal.status_code, "headers": refusal.raw_headers}
    await send({"type": "http.response.start", **start})
    await send({"type": "http.response.body", "body": refusal.body, "more_body": True})
    if BODY_READ not in scope:
        with suppress(TimeoutError):
            async with asyncio.timeout(_LINGER_S):
                while (await receive()).get("more_body"):
                    pass
    await send({"type": "http.response.body"})
