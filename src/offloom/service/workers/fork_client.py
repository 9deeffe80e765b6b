"""The server's end of the nursery: it starts one, and orders workers from it."""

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
from offloom.service.workers import fork_server as nursery
from offloom.service.workers.fork_server import PID


class Spawner:
    """Its methods raise `OSError` once the nursery has died."""

    def __init__(self, orders: socket.socket) -> None:
        self._orders = orders
        self._turn = asyncio.Lock()

    async def until_warm(self) -> None:
        await self._reply()

    async def spawn(self, replacing: int) -> tuple[int, socket.socket]:
        """Kill the worker `replacing`, unless that is 0. Gives a new one's id and socket."""
        async with self._turn:
            ours, theirs = socket.socketpair()
            try:
                with theirs:
                    socket.send_fds(self._orders, [PID.pack(replacing)], [theirs.fileno()])
                return await self._reply(), ours
            except BaseException:
                ours.close()
                raise

    async def _reply(self) -> int:
        reply = await asyncio.get_running_loop().sock_recv(self._orders, PID.size)
        if not reply:
            raise ConnectionError("the process that starts workers has ended")
        return PID.unpack(reply)[0]


@contextmanager
def running_nursery(settings: Settings) -> Iterator[Spawner]:
    """Leaving the block kills the nursery and all its workers."""
    ours, theirs = socket.socketpair()
    lifeline, watched = socket.socketpair()
    environment = {name: value for name, value in os.environ.items() if name != TOKEN_VARIABLE}
    # -P keeps the working folder off the import path.
    command = [sys.executable, "-P", "-m", nursery.__name__, settings.model_dump_json()]
    with ours, lifeline:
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
            yield Spawner(ours)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
