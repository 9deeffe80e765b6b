"""A worker process: it answers one job at a time, within a limit on its memory."""

import gc
import logging
import resource
import socket
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from offloom.service.allowed_methods import load_allowed_methods
from offloom.service.settings import Settings
from offloom.service.workers import messages
from offloom.service.workers.solver import Solver
from offloom.service.workers.warmup import warm_up

# Python seldom hands freed memory back, and a fresh worker costs only milliseconds.
_MOST_GROWTH_BYTES = 256 << 20


def prepare(settings_json: str) -> Callable[[socket.socket], None]:
    """Warm this process up, and return the function that each worker forked from it runs."""
    logging.basicConfig(format="%(message)s")
    logging.getLogger("offloom").setLevel(logging.INFO)
    gc.set_threshold(100_000)
    settings = Settings.model_validate_json(settings_json)
    solver = Solver(load_allowed_methods(settings.runs), settings.max_body_bytes)
    warm_up(solver.allowed)
    gc.collect()
    gc.freeze()  # Or a worker's first collection would copy every shared page.
    return lambda channel: _work(channel, solver, settings.max_memory_mib << 20)


def _work(channel: socket.socket, solver: Solver, max_memory_bytes: int) -> None:
    """Answer the requests that come over `channel`, until the server closes it."""
    _limit_memory(max_memory_bytes)
    retire_at = _peak_bytes() + _MOST_GROWTH_BYTES
    with suppress(ConnectionError), channel.makefile("rb") as stream:
        while job := messages.read_request(stream):
            answer = solver.answer(job)
            if _peak_bytes() > retire_at:
                answer = answer._replace(retiring=True)
            channel.sendall(b"".join(messages.frame(answer)))


def _limit_memory(more_bytes: int) -> None:
    """Make an allocation beyond this raise `MemoryError`. A stricter limit already set stays."""
    if sys.platform == "linux":
        mapped = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
        soft, hard = resource.getrlimit(resource.RLIMIT_AS)
        if soft == resource.RLIM_INFINITY or soft > mapped + more_bytes:
            resource.setrlimit(resource.RLIMIT_AS, (mapped + more_bytes, hard))


def _peak_bytes() -> int:
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit
