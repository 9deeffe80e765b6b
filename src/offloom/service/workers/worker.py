"""A worker process: it answers one job at a time, within a limit on its memory."""

import resource
import socket
import sys
from contextlib import suppress
from pathlib import Path

from offloom.service.workers import wire
from offloom.service.workers.jobs import Solver

# Python seldom hands freed memory back, and a fresh worker costs only milliseconds.
_MOST_GROWTH_BYTES = 256 << 20


def work(line: socket.socket, solver: Solver, max_memory_bytes: int) -> None:
    _limit_memory(max_memory_bytes)
    retire_at = _peak_bytes() + _MOST_GROWTH_BYTES
    with suppress(ConnectionError), line.makefile("rb") as stream:
        while job := wire.read_job(stream):
            answer = solver.answer(job)
            if _peak_bytes() > retire_at:
                answer = answer._replace(retiring=True)
            line.sendall(b"".join(wire.frame(answer)))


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
