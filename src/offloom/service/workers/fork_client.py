"""The server's end of the fork server: starting it, and asking it for workers."""

import asyncio
import os
import signal
import socket
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from offloom.core.threads import ONE_THREAD
from offloom.service.settings import TOKEN_VARIABLE, Settings
from offloom.service.workers import fork_server
from offloom.service.workers.fork_server import PID


class ForkClient:
    """Asks the fork server for workers. Its methods raise `OSError` once that has died."""

    def __init__(self, control: socket.socket) -> None:
        self._control = control
        self._lock = asyncio.Lock()

    async def spawn(self, replacing: int) -> tuple[int, socket.socket]:
        """Kill the worker `replacing`, unless that is 0. Gives a new one's id and socket."""
        async with self._lock:
            ours, theirs = await _socket_pair()
            try:
                with theirs:
                    socket.send_fds(self._control, [PID.pack(replacing)], [theirs.fileno()])
                return await self.read_reply(), ours
            except BaseException:
                ours.close()
                raise

    async def read_reply(self) -> int:
        """Wait for a process id. The first reply is 0, and says that warming up is done."""
        reply = await asyncio.get_running_loop().sock_recv(self._control, PID.size)
        if not reply:
            raise ConnectionError("the process that starts workers has ended")
        return PID.unpack(reply)[0]


async def _socket_pair() -> tuple[socket.socket, socket.socket]:
    """Clients' connections may hold every file descriptor, so this waits until two are free."""
    while True:
        with suppress(OSError):
            return socket.socketpair()
        await asyncio.sleep(0.05)


@contextmanager
def running_fork_server(settings: Settings) -> Iterator[ForkClient]:
    """Start a fork server. Leaving the block kills it and all its workers."""
    ours, theirs = socket.socketpair()
    server_alive, watched = socket.socketpair()
    environment = {name: value for name, value in os.environ.items() if name != TOKEN_VARIABLE}
    # -P keeps the working folder off the import path.
    command = [sys.executable, "-P", "-m", fork_server.__name__, settings.model_dump_json()]
    with ours, server_alive:
        with theirs, watched:
            process = subprocess.Popen(
                [*command, str(watched.fileno())],
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                pass_fds=[watched.fileno()],
                env=environment | ONE_THREAD,  # Threads would not survive a fork.
                start_new_session=True,
            )
        ours.setblocking(False)
        try:
            yield ForkClient(ours)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
