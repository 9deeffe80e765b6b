"""The process that warms up once and then forks workers, each ready within milliseconds.

It leads a process group of its own, which dies with the server however the server ends. Its
standard input is a socket to the server, which sends one command at a time.
"""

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
"""A command is the worker to kill, or 0, with a socket for its successor. The reply is the
new worker's id. A first reply of 0 says that the fork server is warm."""


def main(settings_json: str, server_alive: int) -> None:
    """Warm up, then fork a worker for each command. `server_alive` closes when the server ends."""
    # A service manager signals every process, but accepted requests must still finish.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    control = socket.socket(fileno=sys.stdin.fileno())
    _fork(control, partial(_watchdog, server_alive))
    # Imported after the watchdog is forked, which keeps the watchdog small.
    from offloom.service.workers.worker import prepare

    work = prepare(settings_json)
    control.sendall(PID.pack(0))
    while (command := socket.recv_fds(control, PID.size, 1))[0]:
        [old], [descriptor] = PID.unpack(command[0]), command[1]
        if old:
            # Only now is it reaped, so its id cannot have passed to another process.
            os.kill(old, signal.SIGKILL)
            os.waitpid(old, 0)
        with socket.socket(fileno=descriptor) as channel:
            new = _fork(control, partial(work, channel))
        control.sendall(PID.pack(new))


def _fork(control: socket.socket, task: Callable[[], None]) -> int:
    if pid := os.fork():
        return pid
    try:
        # The server learns of the fork server's death when the last copy of this socket closes.
        os.dup2(os.open(os.devnull, os.O_RDONLY), control.fileno())
        task()
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(0)


def _watchdog(server_alive: int) -> None:
    """Kill the group when the server ends. The other processes may be deep in compiled code."""
    os.read(server_alive, 1)
    os.killpg(0, signal.SIGKILL)


if __name__ == "__main__":
    try:
        main(sys.argv[1], int(sys.argv[2]))
    except InputError as error:
        sys.exit(f"error: {error}")
