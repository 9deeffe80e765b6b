"""A bounded queue of jobs, and the workers that take them. A lost worker is replaced."""

import asyncio
import logging
from collections.abc import Callable
from typing import Any

from offloom.core.errors import InputError
from offloom.service.refusals import RefusalError, unavailable
from offloom.service.settings import Settings
from offloom.service.workers import messages
from offloom.service.workers.fork_client import ForkClient, running_fork_server
from offloom.service.workers.messages import Answer, WorkRequest

_log = logging.getLogger(__name__)

AnswerFuture = asyncio.Future[Answer]


class _Worker(asyncio.Protocol):
    """The server's end of one worker. Closing it is what gets the process killed."""

    def __init__(self, on_idle: Callable[["_Worker"], None]) -> None:
        self._on_idle, self._received = on_idle, bytearray()
        self._future: AnswerFuture | None = None
        self.closed = asyncio.Event()

    def connection_made(self, transport: Any) -> None:
        self.transport: asyncio.Transport = transport

    def start(self, job: WorkRequest, future: AnswerFuture) -> None:
        self._future = future
        self.transport.writelines(messages.frame(job))

    def data_received(self, data: bytes) -> None:
        self._received += data
        if self._future and (answer := messages.whole_answer(self._received)):
            future, self._future, self._received = self._future, None, bytearray()
            if not future.done():
                future.set_result(answer)
            if answer.retiring:
                self.transport.abort()
            else:
                self._on_idle(self)

    def abandon(self, future: AnswerFuture) -> None:
        if self._future is future:
            self.transport.abort()

    def stop(self) -> None:
        if self._future and not self._future.done():
            self._future.set_exception(unavailable("the workers were stopped"))
        self.transport.abort()

    def connection_lost(self, exc: Exception | None) -> None:
        if self._future and not self._future.done():
            _log.warning("A worker died during a request.")
            message = "the worker died during this request; see the server's log"
            self._future.set_exception(RefusalError(500, message))
        self.closed.set()


class Pool:
    """Hands requests to idle workers in order of arrival, and keeps the workers running."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._workers: set[_Worker] = set()
        self._idle: list[_Worker] = []
        self.waiting: dict[AnswerFuture, WorkRequest] = {}
        self.ready = False
        self.replacements = 0

    @property
    def busy(self) -> int:
        return len(self._workers) - len(self._idle)

    def require_room(self) -> None:
        """Raise a 503 `RefusalError` while warming up, or if the queue is full."""
        if not self.ready:
            raise unavailable("the server is warming up")
        if self.busy + len(self.waiting) >= self._settings.workers + self._settings.queue:
            raise unavailable("every worker is busy and the queue is full")

    async def run(self, job: WorkRequest, start_by: float) -> Answer:
        """Answer `job`, if a worker is free by the loop's time `start_by`. Cancelling stops it."""
        self.require_room()
        loop = asyncio.get_running_loop()
        future: AnswerFuture = loop.create_future()
        self.waiting[future] = job
        self._assign()
        wait_timer = loop.call_at(start_by, self._give_up, future) if self.waiting else None
        try:
            return await future
        except asyncio.CancelledError:
            self.waiting.pop(future, None)
            for worker in self._workers:
                worker.abandon(future)
            raise
        finally:
            if wait_timer:
                wait_timer.cancel()
            del future  # A refusal's traceback would hold it, and so the body, in a cycle.

    def _give_up(self, future: AnswerFuture) -> None:
        if self.waiting.pop(future, None) and not future.done():
            future.set_exception(unavailable("no worker came free in time for this request"))

    def _release(self, worker: _Worker) -> None:
        self._idle.append(worker)
        self._assign()

    def _assign(self) -> None:
        while self.waiting and self._idle:
            if self._idle[-1].transport.is_closing():
                self._idle.pop()
                continue
            future = next(iter(self.waiting))
            job = self.waiting.pop(future)
            if not future.done():
                # The worker that finished last has the warmest caches.
                self._idle.pop().start(job, future)

    async def keep_workers_running(self) -> None:
        """Run until cancelled. Raises `InputError` if workers cannot be had at all."""
        while True:
            with running_fork_server(self._settings) as fork_client:
                try:
                    await fork_client.read_reply()
                    async with asyncio.TaskGroup() as supervisors:
                        for _ in range(self._settings.workers):
                            supervisors.create_task(self._keep_one_worker(fork_client))
                except* OSError as errors:
                    reason = errors.exceptions[0]
                if not self.ready:
                    raise InputError(f"workers cannot be started ({reason}); see the log above")
                self.ready = False
                _log.warning("Warming up again, because %s.", reason)

    async def _keep_one_worker(self, fork_client: ForkClient) -> None:
        pid, loop = 0, asyncio.get_running_loop()
        while True:
            pid, sock = await fork_client.spawn(replacing=pid)
            _, worker = await loop.create_unix_connection(lambda: _Worker(self._release), sock=sock)
            self._workers.add(worker)
            self._release(worker)
            if not self.ready and len(self._workers) == self._settings.workers:
                self.ready = True
                _log.info("Ready.")
            try:
                await worker.closed.wait()
            finally:
                worker.stop()
                self._workers.remove(worker)
                if worker in self._idle:
                    self._idle.remove(worker)
            self.replacements += 1
