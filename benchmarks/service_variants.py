"""`offloom serve` with one part exchanged, as $VARIANT says: a library's pool for ours.

The pools get their best case: workers forked from a warm process, and no limit on the queue.
"""

import asyncio
import gc
import logging
import multiprocessing
import os
import signal

from offloom.cli.main import main
from offloom.core.threads import ONE_THREAD

os.environ.update(ONE_THREAD)
_solver = None


def _answer(job):
    return _solver.answer(job)


def _start_worker():
    signal.signal(signal.SIGTERM, signal.SIG_DFL)  # The server's handler would ignore it.


class LibraryPool:
    """What the HTTP layer needs of a pool, but for `start`, `run` and `stop`."""

    ready, busy, waiting, replacements = False, 0, (), 0

    def __init__(self, settings):
        from offloom.service.allowed_methods import load_allowed_methods
        from offloom.service.workers.solver import Solver
        from offloom.service.workers.warmup import warm_up

        global _solver
        _solver = Solver(load_allowed_methods({}), settings.max_body_bytes)
        warm_up(_solver.allowed)
        gc.freeze()
        self.workers = settings.workers
        self.options = {
            "initializer": _start_worker,
            "context": multiprocessing.get_context("fork"),
        }

    def require_room(self):
        pass

    async def keep_workers_running(self):
        self.start()
        self.ready = True
        logging.getLogger("offloom").info("Ready.")
        try:
            await asyncio.Future()
        finally:
            self.stop()


class PebblePool(LibraryPool):
    """Cancelling a future stops its worker, which Pebble then replaces."""

    def start(self):
        import pebble

        self.pool = pebble.ProcessPool(self.workers, **self.options)

    async def run(self, job, start_by):
        return await asyncio.wrap_future(self.pool.schedule(_answer, [job]))

    def stop(self):
        self.pool.stop()
        self.pool.join()


class LokyPool(LibraryPool):
    """An executor for each worker, since a killed worker breaks all of its executor's calls."""

    def start(self):
        self.idle = asyncio.LifoQueue()
        for _ in range(self.workers):
            self.idle.put_nowait(self.executor())

    def executor(self):
        import loky

        return loky.ProcessPoolExecutor(1, **self.options)

    async def run(self, job, start_by):
        executor = await self.idle.get()
        try:
            return await asyncio.wrap_future(executor.submit(_answer, job))
        except asyncio.CancelledError:
            executor.shutdown(wait=False, kill_workers=True)
            executor = self.executor()
            raise
        finally:
            self.idle.put_nowait(executor)

    def stop(self):
        while not self.idle.empty():
            self.idle.get_nowait().shutdown(kill_workers=True)


def _exchange(variant):
    from offloom.service import server

    if variant != "offloom":
        server.Pool = {"pebble": PebblePool, "loky": LokyPool}[variant]


if __name__ == "__main__":
    _exchange(os.environ["VARIANT"])
    main()
