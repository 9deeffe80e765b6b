"""The process that warms up once and then forks workers, each ready within milliseconds.

It leads a process group of its own, which dies with the server however the server ends. Its
standard input is a socket to the server, which sends one order at a time.
"""

import gc
import logging
import os
import signal
import socket
import struct
import sys
import traceback
from collections.abc import Callable
from functools import partial

from offloom.core.errors import InputError

PID = struct.Struct("<q")
"""An order is the worker to kill, or 0, with a socket for its successor. The reply is the new
worker's id. A first reply of 0 says that the nursery is warm."""


def main(settings_json: str, lifeline: int) -> None:
    # A service manager signals every process, but accepted requests must still finish.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    orders = socket.socket(fileno=sys.stdin.fileno())
    _fork(orders, partial(_guard, lifeline))
    work = _prepare(settings_json)
    orders.sendall(PID.pack(0))
    while (order := socket.recv_fds(orders, PID.size, 1))[0]:
        [old], [descriptor] = PID.unpack(order[0]), order[1]
        if old:
            # Only now is it reaped, so its id cannot have passed to another process.
            os.kill(old, signal.SIGKILL)
            os.waitpid(old, 0)
        with socket.socket(fileno=descriptor) as line:
            new = _fork(orders, partial(work, line))
        orders.sendall(PID.pack(new))


def _prepare(settings_json: str) -> Callable[[socket.socket], None]:
    # Imported after the guard is forked, which keeps the guard small.
    from offloom.service.allowed_methods import load_menu
    from offloom.service.settings import Settings
    from offloom.service.workers.jobs import Solver
    from offloom.service.workers.warmup import warm_up
    from offloom.service.workers.worker import work

    logging.basicConfig(format="%(message)s")
    logging.getLogger("offloom").setLevel(logging.INFO)
    gc.set_threshold(100_000)
    settings = Settings.model_validate_json(settings_json)
    menu = load_menu(settings.runs)
    warm_up(menu)
    gc.collect()
    gc.freeze()  # Or a worker's first collection would copy every shared page.
    solver = Solver(menu, settings.max_body_bytes)
    return partial(work, solver=solver, max_memory_bytes=settings.max_memory_mib << 20)


def _fork(orders: socket.socket, task: Callable[[], None]) -> int:
    if pid := os.fork():
        return pid
    try:
        # The server learns of the nursery's death when the last copy of this socket closes.
        os.dup2(os.open(os.devnull, os.O_RDONLY), orders.fileno())
        task()
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(0)


def _guard(lifeline: int) -> None:
    """A process of its own, since the others may be deep in compiled code when the server dies."""
    os.read(lifeline, 1)
    os.killpg(0, signal.SIGKILL)


if __name__ == "__main__":
    try:
        main(sys.argv[1], int(sys.argv[2]))
    except InputError as error:
        sys.exit(f"error: {error}")
