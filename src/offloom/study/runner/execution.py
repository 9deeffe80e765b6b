"""Where work runs: in this process, on the local cores, or on a Ray cluster."""

import functools
import logging
import os
import pickle
import re
import signal
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, wait
from typing import Annotated, Any, Self, TypeVar

import loky

from offloom.core.errors import InputError, OffloomError, import_extra, short_repr
from offloom.core.schema import Name, Schema, whole
from offloom.core.threads import ONE_THREAD
from offloom.study.runner.pickling import pack

ItemT = TypeVar("ItemT")

MAX_WORKERS = 1024
_SECONDS_ALONE = 1.0
"""About what starting a worker costs. Less work than this is quicker done here."""
_TRIES = 3
_HOST_AND_PORT = re.compile(r"(ray://)?([\w.-]+|\[[\da-fA-F:.]+\]):\d{1,5}")
_HOW_TO_START = (
    "offloom never starts a cluster, so give the HOST:PORT that `ray start --head` prints. To keep "
    "that head from reporting usage and querying cloud metadata addresses, first run `echo {} > "
    "~/ray_bootstrap_config.yaml` if there is no such file, and start it as "
    "`RAY_USAGE_STATS_REPORT_URL= ray start --head --disable-usage-stats`"
)

_log = logging.getLogger(__name__)


class WorkerLostError(OffloomError):
    """Each worker that tried an item died."""


class _WorkerOptions(Schema):
    workers: Annotated[int, *whole(1, MAX_WORKERS)] | None
    ray: Name | None


class Workers:
    """`workers` processes, by default one a core, here or on the Ray cluster at `ray`."""

    def __init__(self, workers: int | None = None, ray: str | None = None) -> None:
        options = _WorkerOptions.parse({"workers": workers, "ray": ray})
        self._connected = options.ray is not None and _connect(options.ray)
        self._slot: Callable[[], _Slot] = _RaySlot if options.ray else _ProcessSlot
        self.count = options.workers or (_ray_cores() if options.ray else loky.cpu_count())
        self._alone = self.count == 1 and not options.ray
        self._asked, self._seconds_left_alone = bool(options.workers or options.ray), _SECONDS_ALONE
        self._slots: list[_Slot] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        for slot in self._slots:
            slot.stop()
        if self._connected:
            import_extra("ray", "cluster").shutdown()

    def run(
        self,
        work: Callable[[ItemT], Any],
        supply: Callable[[], ItemT | None],
        *,
        long: bool = False,
        may_spread: Callable[[], bool] = lambda: True,
    ) -> Iterator[tuple[ItemT, Any]]:
        """Each item of `supply` with `work(item)`, or with a `WorkerLostError`, as they finish.

        `supply` gives None while it has nothing, and is asked again after each result. `long`
        says that even one item is worth a worker. `may_spread` can keep the work here, unless
        workers were asked for.
        """
        while self._alone or not (
            self._asked or ((long or self._seconds_left_alone <= 0) and may_spread())
        ):
            if (item := supply()) is None:
                return
            start = time.monotonic()
            yield item, work(item)
            self._seconds_left_alone -= time.monotonic() - start
        self._seconds_left_alone = 0.0
        yield from self._spread(work, supply)

    def _spread(
        self, work: Callable[[ItemT], Any], supply: Callable[[], ItemT | None]
    ) -> Iterator[tuple[ItemT, Any]]:
        pickled = pack(work)
        self._slots = self._slots or [self._slot() for _ in range(self.count)]
        idle, again = list(self._slots), deque[tuple[ItemT, int]]()
        running: dict[Future, tuple[_Slot, ItemT, int]] = {}
        while True:
            while idle and pickled:
                item, tries = again.popleft() if again else (supply(), 0)
                if item is None:
                    break
                slot = idle.pop()
                running[slot.submit(_call, pickled, item)] = slot, item, tries + 1
            if not running:
                break
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                slot, item, tries = running.pop(future)
                idle.append(slot)
                if isinstance(future.exception(), slot.deaths):
                    slot.stop()
                    if tries < _TRIES:
                        again.append((item, tries))
                    else:
                        yield item, WorkerLostError(f"its process died, {_TRIES} times of {_TRIES}")
                elif isinstance(result := future.result(), _UnpicklingFailed):
                    pickled = None
                    again.append((item, tries))
                elif isinstance(result, OffloomError):
                    raise result
                else:
                    yield item, result
        if not pickled:
            _log.info("A function cannot be sent to other processes, so this one runs it all.")
            while (item := again.popleft()[0] if again else supply()) is not None:
                yield item, work(item)


class _UnpicklingFailed:
    """The work could not be unpacked in a worker."""


_unpack = functools.lru_cache(maxsize=1)(pickle.loads)


def _call(pickled: bytes, item: object) -> object:
    try:
        work = _unpack(pickled)
    except Exception:  # Restoring a user's object may raise anything.
        return _UnpicklingFailed()
    try:
        return work(item)
    except OffloomError as refusal:  # Returned, since Ray rewords what is raised.
        return refusal


class _ProcessSlot:
    """One local worker. It runs one call at a time, so that it is known which call killed it.

    Loky's workers never import the main script, so that needs no `__main__` guard.
    """

    deaths: tuple[type[BaseException], ...] = (BrokenExecutor,)

    def __init__(self) -> None:
        self._pool: Any = None

    def submit(self, *call: Any) -> Future:
        self._pool = self._pool or loky.ProcessPoolExecutor(
            1, initializer=_follow_parent, initargs=(os.getpid(),), env=ONE_THREAD
        )
        try:
            return self._pool.submit(*call)
        except BrokenExecutor:  # It was killed while idle.
            self.stop()
            return self.submit(*call)

    def stop(self) -> None:
        if self._pool:
            self._pool.shutdown(kill_workers=True)
        self._pool = None


def _follow_parent(parent: int) -> None:
    """Leave Ctrl-C to the parent, and end when it does, even if it is killed."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()


def _connect(address: str) -> bool:
    """Whether a connection was made. One that the program has already is used and left open."""
    # Given "local", or "auto" with RAY_ADDRESS=local, Ray would start a head. It never does so for
    # a host and a port, and then it ignores that variable.
    if not _HOST_AND_PORT.fullmatch(address):
        raise InputError(f"ray: {short_repr(address)} is not a cluster's address; {_HOW_TO_START}")
    ray = import_extra("ray", "cluster")
    if ray.is_initialized():
        return False
    try:
        ray.init(address, log_to_driver=False, logging_level=logging.ERROR)
    except (OSError, ValueError, RuntimeError) as error:
        raise InputError(
            f"ray: no cluster answers at {short_repr(address)} ({error}); {_HOW_TO_START}"
        ) from None
    return True


def _ray_cores() -> int:
    return max(1, int(import_extra("ray", "cluster").cluster_resources().get("CPU", 1)))


class _RaySlot:
    """One task at a time on a Ray cluster."""

    def __init__(self) -> None:
        self._ray, self._task = import_extra("ray", "cluster"), None
        errors = self._ray.exceptions
        self.deaths: tuple[type[BaseException], ...] = (
            errors.WorkerCrashedError,
            errors.NodeDiedError,
            errors.LocalRayletDiedError,
            errors.OutOfMemoryError,
            errors.ObjectLostError,
        )

    def submit(self, *call: Any) -> Future:
        function, *arguments = call
        self._task = task = _remote(function).remote(*arguments)
        return task.future()

    def stop(self) -> None:
        if self._task:
            self._ray.cancel(self._task, force=True)
        self._task = None


_Slot = _ProcessSlot | _RaySlot


@functools.cache
def _remote(function: Callable[..., Any]) -> Any:
    return import_extra("ray", "cluster").remote(max_retries=0)(function)
