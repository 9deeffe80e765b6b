"""The operations that one client adds to a Dask worker, for as long as it keeps asking."""

import asyncio
import gc
import io
import os
import pickle
import sys
import time
from collections.abc import Callable
from typing import Any

import cloudpickle
from distributed.protocol import to_serialize

from offloom.execution.worker.functions import TaskError, call, read, warm_up
from offloom.execution.worker.messages import Frame, Parcel, Report, Route
from offloom.execution.worker.packer import Packer
from offloom.execution.worker.player import Player

REPORT_S = 0.1
"""How long a node takes to answer `report`, which the client asks again and again."""

_KEPT_CODE_BYTES = 512 * 2**20
# A function in pure Python would otherwise keep each piece of a transfer waiting for 5 ms.
_SWITCH_INTERVAL_S = 2e-4
# A long run needs this: clocks drift by up to 100 parts in a million. It is a step for each report.
_MOST_CLOCK_STEP_S = 2e-5


class Node:
    """Answers under the name `handler`, through Dask's own connections."""

    def __init__(
        self, worker: Any, handler: str, name: str, addresses: dict[str, str], lease_s: float
    ) -> None:
        self._worker, self._handler, self._name = worker, handler, name
        self._addresses, self._lease_s = addresses, lease_s
        self._code: dict[str, bytes] = vars(worker).setdefault("offloom_code", {})
        """Large arrays by digest. They outlive this client, so a model crosses a link once."""
        self._functions: dict[int, Callable[..., Any]] = {}
        self._inputs: dict[int, Any] = {}
        self._packer = Packer({}, {})
        self._player: Player | None = None
        self._switch_interval_s = sys.getswitchinterval()
        sys.setswitchinterval(_SWITCH_INTERVAL_S)
        self._lease = asyncio.get_running_loop().call_later(lease_s, self._expire)
        worker.handlers[handler] = self._answer

    async def _answer(self, operation: str, arguments: bytes, data: Any = None) -> dict[str, Any]:
        given = () if data is None else (data,)
        try:
            answer = await getattr(self, operation)(*pickle.loads(arguments), *given)
        except TaskError as error:
            return {"fault": str(error)}
        return {"answer": cloudpickle.dumps(answer)}

    async def _ask(self, node: str, operation: str, *arguments: Any, data: Any = None) -> Any:
        remote = getattr(self._worker.rpc(self._addresses[node]), self._handler)
        sent = None if data is None else to_serialize(data)
        reply = await remote(operation=operation, arguments=pickle.dumps(arguments), data=sent)
        return pickle.loads(reply["answer"])

    async def ping(self, data: Any = None) -> None:
        """Answer at once, whatever came with the call."""

    async def report(self, zero_s: float | None, wait_s: float) -> tuple[tuple, float, float]:
        """What has happened, and this machine's clock before and after the wait."""
        asked_s = time.monotonic()
        self._lease.cancel()
        self._lease = asyncio.get_running_loop().call_later(self._lease_s, self._expire)
        await asyncio.sleep(wait_s)
        if (player := self._player) and zero_s is not None and player.started:
            step_s = max(-_MOST_CLOCK_STEP_S, min(zero_s - player.zero_s, _MOST_CLOCK_STEP_S))
            player.zero_s += step_s
        return tuple(player.report() if player else Report.empty()), asked_s, time.monotonic()

    async def lacking(self, digests: list[str]) -> list[str]:
        """Which of these large arrays of the code have yet to be sent."""
        for digest in [*self._code]:
            if digest not in digests and sum(map(len, self._code.values())) > _KEPT_CODE_BYTES:
                del self._code[digest]
        return [digest for digest in digests if digest not in self._code]

    async def load(self, parcel: Parcel, arrays: dict[str, bytes]) -> None:
        """Unpack the functions and inputs afresh, and so without an earlier run's state."""
        self._code |= arrays
        for module in parcel.imported:
            sys.modules.pop(module, None)
        copies = (bytearray(self._code[digest]) for digest in parcel.digests)
        load = pickle.Unpickler(io.BytesIO(parcel.head), buffers=copies).load
        doing = "lacks a module or a file that the code needs; loading it raised"
        self._functions, self._inputs = await asyncio.to_thread(call, load, doing=doing)
        self._packer = Packer(load(), parcel.other_classes)

    async def time_task(
        self, task: int, arguments: list[bytes], repeats: int, with_output: bool
    ) -> tuple[list[float], bytes | None]:
        """The seconds of each call after the first, and the output if it is wanted."""

        def measure() -> tuple[list[float], bytes | None]:
            warm_up(self._functions[task])
            times_s = []
            for _ in range(1 + repeats):
                given, start_s = [*map(self._packer.unpack, arguments)], time.perf_counter()
                output = call(self._functions[task], *given)
                times_s.append(time.perf_counter() - start_s)
            return times_s[1:], self._packer.pack(output) if with_output else None

        return await asyncio.to_thread(measure)

    async def read_input(self, workflow: int) -> bytes:
        return await asyncio.to_thread(self._read_input, workflow)

    def _read_input(self, workflow: int) -> bytes:
        given = self._inputs[workflow]
        return self._packer.pack(read(given) if callable(given) else given)

    async def time_transfer(self, node: str, size: int, at_s: float = 0.0) -> float:
        """The seconds until so many bytes are confirmed, from `at_s` on this machine's clock."""
        data = os.urandom(min(size, 2**20)) * -(-size // 2**20)  # It must not compress.
        await asyncio.sleep(at_s - time.monotonic())
        start_s = at_s or time.monotonic()
        try:
            await self._ask(node, "ping", data=memoryview(data)[:size] if size else None)
        except OSError as error:
            raise TaskError(f"cannot reach {node!r} ({error})") from None
        return time.monotonic() - start_s

    async def prepare(self, cores: int, available_s: float) -> None:
        code = self._functions, self._inputs, self._packer
        self._player = Player(self._name, cores, available_s, *code, self._ask)

    async def follow(self, plan_number: int, routes: dict[int, Route]) -> None:
        try:
            await self.player.follow(plan_number, routes)
        except OSError as error:
            raise TaskError(f"cannot reach another node ({error})") from None

    async def start(self, zero_s: float) -> None:
        self.player.start(zero_s)

    async def receive(
        self, kind: int, frame: tuple, task: int, end_s: float, data: Any = None
    ) -> float:
        return await self.player.receive(kind, Frame(*frame), task, end_s, data)

    async def halt(self, grace_s: float) -> None:
        if self._player:
            await self._player.close(grace_s)

    async def outputs(self) -> dict[int, tuple[int, bytes]]:
        kept = self._player.outputs if self._player else {}
        return {task: (frame, bytes(data or b"")) for task, (frame, data) in kept.items()}

    async def close(self) -> None:
        """Leave the worker as it was found."""
        self._lease.cancel()
        await self.halt(0)
        if self._worker.handlers.pop(self._handler, None):
            sys.setswitchinterval(self._switch_interval_s)
        self._functions, self._inputs, self._player = {}, {}, None
        # Python cannot see the size of a model, and might keep it for many runs.
        asyncio.get_running_loop().call_soon(gc.collect)

    @property
    def player(self) -> Player:
        assert self._player, "prepare comes first"
        return self._player

    def _expire(self) -> None:
        self._closing = asyncio.ensure_future(self.close())
