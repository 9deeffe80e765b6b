"""A bounded queue of jobs, and the workers that take them. A lost worker is replaced."""

import asyncio
import logging
from collections.abc import Callable
from typing import Any

from offloom.core.errors import InputError
from offloom.service.refusals import RefusalError, unavailable
from offloom.service.settings import Settings
from offloom.service.workers import wire
from offloom.service.workers.fork_client import Spawner, running_nursery
from offloom.service.workers.wire import Answer, Job

_log = logging.getLogger(__name__)

Promise = asyncio.Future[Answer]


class _Worker(asyncio.Protocol):
    """The server's end of one worker. Closing it is what gets the process killed."""

    def __init__(self, on_idle: Callable[["_Worker"], None]) -> None:
        self._on_idle, self._received = on_idle, bytearray()
        self._promise: Promise | None = None
        self.closed = asyncio.Event()

    def connection_made(self, transport: Any) -> None:
        self.transport: asyncio.Transport = transport

    def start(self, job: Job, promise: Promise) -> None:
        self._promise = promise
        self.transport.writelines(wire.frame(job))

    def data_received(self, data: bytes) -> None:
        self._received += data
        if self._promise and (answer := wire.whole_answer(self._received)):
            promise, self._promise, self._received = self._promise, None, bytearray()
            if not promise.done():
                promise.set_result(answer)
            if answer.retiring:
                self.transport.abort()
            else:
                self._on_idle(self)

    def abandon(self, promise: Promise) -> None:
        if self._promise is promise:
            self.transport.abort()

    def dismiss(self) -> None:
        if self._promise and not self._promise.done():
            self._promise.set_exception(unavailable("the workers were stopped"))
        self.transport.abort()

    def connection_lost(self, exc: Exception | None) -> None:
        if self._promise and not self._promise.done():
            _log.warning("A worker died during a request.")
            message = "the worker died during this request; see the server's log"
            self._promise.set_exception(RefusalError(500, message))
        self.closed.set()


class Pool:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._workers: set[_Worker] = set()
        self._idle: list[_Worker] = []
        self.waiting: dict[Promise, Job] = {}
        self.ready = False
        self.replacements = 0

    @property
    def busy(self) -> int:
        return len(self._workers) - len(self._idle)

    def require_room(self) -> None:
        if not self.ready:
            raise unavailable("the server is warming up")
        if self.busy + len(self.waiting) >= self._settings.workers + self._settings.queue:
            raise unavailable("every worker is busy and the queue is full")

    async def run(self, job: Job, start_by: float) -> Answer:
        """`start_by` is on the loop's clock. Cancelling this stops the job, wherever it is."""
        self.require_room()
        loop = asyncio.get_running_loop()
        promise: Promise = loop.create_future()
        self.waiting[promise] = job
        self._assign()
        patience = loop.call_at(start_by, self._give_up, promise) if self.waiting else None
        try:
            return await promise
        except asyncio.CancelledError:
            self.waiting.pop(promise, None)
            for worker in self._workers:
                worker.abandon(promise)
            raise
        finally:
            if patience:
                patience.cancel()
            del promise  # A refusal's traceback would hold it, and so the body, in a cycle.

    def _give_up(self, promise: Promise) -> None:
        if self.waiting.pop(promise, None) and not promise.done():
            promise.set_exception(unavailable("no worker came free in time for this request"))

    def _release(self, worker: _Worker) -> None:
        self._idle.append(worker)
        self._assign()

    def _assign(self) -> None:
        while self.waiting and self._idle:
            if self._idle[-1].transport.is_closing():
                self._idle.pop()
                continue
            promise = next(iter(self.waiting))
            job = self.waiting.pop(promise)
            if not promise.done():
                # The worker that finished last has the warmest caches.
                self._idle.pop().start(job, promise)

    async def keep_staffed(self) -> None:
        """Run until cancelled. Raises `InputError` if workers cannot be had at all."""
        while True:
            with running_nursery(self._settings) as spawner:
                try:
                    await spawner.until_warm()
                    async with asyncio.TaskGroup() as posts:
                        for _ in range(self._settings.workers):
                            posts.create_task(self._keep_post_filled(spawner))
                except* OSError as errors:
                    reason = errors.exceptions[0]
                if not self.ready:
                    raise InputError(f"workers cannot be started ({reason}); see the log above")
                self.ready = False
                _log.warning("Warming up again, because %s.", reason)

    async def _keep_post_filled(self, spawner: Spawner) -> None:
        pid, loop = 0, asyncio.get_running_loop()
        while True:
            pid, line = await spawner.spawn(replacing=pid)
            _, worker = await loop.create_unix_connection(lambda: _Worker(self._release), sock=line)
            self._workers.add(worker)
            self._release(worker)
            if not self.ready and len(self._workers) == self._settings.workers:
                self.ready = True
                _log.info("Ready.")
            try:
                await worker.closed.wait()
            finally:
                worker.dismiss()
                self._workers.remove(worker)
                if worker in self._idle:
                    self._idle.remove(worker)
            self.replacements += 1
