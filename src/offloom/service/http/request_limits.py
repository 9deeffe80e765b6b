"""One request's way to a worker and back, within its caps on size and time."""

import asyncio
from collections.abc import Awaitable
from typing import Any

from starlette.requests import ClientDisconnect, Request

from offloom.core.errors import InputError
from offloom.service.refusals import RefusalError, unavailable
from offloom.service.settings import Settings
from offloom.service.workers.messages import Answer, WorkRequest
from offloom.service.workers.pool import Pool

BODY_READ = "offloom.body_read"
"""Set in the scope once no more of the body is to come."""

# Most answers come sooner than this, and are spared a task that watches the client.
_WATCH_AFTER_S = 0.05
# Or uvicorn would go on reading an unwanted body for ever.
_CLOSE = {"Connection": "close"}


class RequestLimiter:
    """Reads a request's body and has a worker answer it, within the limits on size and time."""

    def __init__(self, settings: Settings, pool: Pool) -> None:
        self._settings, self._pool = settings, pool
        self.held_bytes = 0

    async def answer(
        self, request: Request, action: str, method: str, options: dict[str, Any]
    ) -> Answer:
        """The worker's answer. Raises `RefusalError` if a limit is passed."""
        arrived = asyncio.get_running_loop().time()
        start_by = arrived + self._longest_wait_s(options.get("time_limit_s"))
        end = arrived + self._settings.time_cap_s
        self._require_plain_body(request)
        self._pool.require_room()
        job = WorkRequest(await self._read_body(request), action, method, options)
        self.held_bytes += len(job.body)
        try:
            return await self._solve(request, self._pool.run(job, start_by), end)
        finally:
            self.held_bytes -= len(job.body)

    def _longest_wait_s(self, time_limit_s: object) -> float:
        """The cap is never passed on as a time limit, which would change the plan."""
        longest_s = self._settings.longest_time_limit_s
        if not (isinstance(time_limit_s, float) and time_limit_s > 0):
            return self._settings.longest_wait_s
        if time_limit_s > longest_s:
            raise InputError(
                f"time_limit_s: {time_limit_s} is not allowed; use at most {longest_s:g}, "
                "or raise the server's --time-cap-s"
            )
        return min(self._settings.longest_wait_s, longest_s - time_limit_s)

    def _require_plain_body(self, request: Request) -> None:
        # Any other content type passes, since `curl -d` calls JSON a form.
        for name, value in request.scope["headers"]:
            if name == b"content-length":
                self._require_size(int(value))
            elif name == b"content-type" and value.lower().startswith(b"multipart/"):
                advice = "send the JSON itself, as with curl --data-binary @FILE"
                raise RefusalError(415, f"the body is a form; {advice}")
            elif name == b"content-encoding" and value.lower() != b"identity":
                raise RefusalError(415, "the body is compressed; send plain JSON")

    def _require_size(self, size: int) -> None:
        if size > self._settings.max_body_bytes:
            raise RefusalError(
                413,
                f"is larger than the limit of {self._settings.max_body_mib} MiB; "
                "split it, or raise the server's --max-body-mib",
                _CLOSE,
            )

    async def _read_body(self, request: Request) -> bytearray:
        body, wait_s = bytearray(), self._settings.longest_wait_s
        try:
            async with asyncio.timeout(wait_s):
                while BODY_READ not in request.scope:
                    message = await request.receive()
                    if message["type"] == "http.disconnect":
                        raise ClientDisconnect
                    if not message["more_body"]:
                        request.scope[BODY_READ] = True
                    self._append(body, message["body"])
            return body
        except TimeoutError:
            raise RefusalError(
                408, f"the body did not arrive within {wait_s:g} s; send it faster", _CLOSE
            ) from None
        finally:
            self.held_bytes -= len(body)

    def _append(self, body: bytearray, chunk: bytes) -> None:
        self._require_size(len(body) + len(chunk))
        if self.held_bytes + len(chunk) > self._settings.max_held_bytes:
            raise unavailable("the server holds as many bodies as it can")
        self.held_bytes += len(chunk)
        body += chunk

    async def _solve(self, request: Request, answering: Awaitable[Answer], end: float) -> Answer:
        """Await `answering`, but stop it at the loop's time `end`, or if the client hangs up."""
        pending: asyncio.Handle | asyncio.Task[None]

        def start_watching() -> None:
            nonlocal pending
            stop.reschedule(end)
            pending = asyncio.create_task(_stop_on_hang_up(request, stop))

        pending = asyncio.get_running_loop().call_later(_WATCH_AFTER_S, start_watching)
        try:
            async with asyncio.timeout(None) as stop:
                return await answering
        except TimeoutError:
            if isinstance(pending, asyncio.Task) and pending.done():
                raise ClientDisconnect from None
            raise RefusalError(
                504,
                f"no answer within the cap of {self._settings.time_cap_s:g} s; give a "
                "time_limit_s, choose a quicker method, or raise the server's --time-cap-s",
            ) from None
        finally:
            pending.cancel()


async def _stop_on_hang_up(request: Request, stop: asyncio.Timeout) -> None:
    while (await request.receive())["type"] != "http.disconnect":
        pass
    if not stop.expired():
        stop.reschedule(0)
