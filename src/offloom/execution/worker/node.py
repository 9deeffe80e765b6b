"""The operations that one client adds to a Dask worker, for as long as it keeps asking."""

import asyncio
import functools
import os
import pickle
import sys
import time
from collections.abc import Callable, Iterable
from typing import Any

import cloudpickle
from distributed.protocol import to_serialize

from offloom.execution.worker.functions import TaskError, call, pack, unpack, warm_up
from offloom.execution.worker.messages import Frame, Report, Route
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

    async def load(self, head: bytes, digests: list[str], arrays: dict[str, bytes]) -> None:
        """Unpack the tasks' functions, afresh and so without the state of an earlier run."""
        self._code |= arrays
        copies = (bytearray(self._code[digest]) for digest in digests)
        self._functions = await asyncio.to_thread(_load, head, copies)

    async def time_task(
        self, task: int, arguments: list[bytes], repeats: int, with_output: bool
    ) -> tuple[list[float], bytes | None]:
        """The seconds of each call after the first, and the output if it is wanted."""

        def measure() -> tuple[list[float], bytes | None]:
            warm_up(self._functions[task])
            times_s = []
            for _ in range(1 + repeats):
                given, start_s = [*map(unpack, arguments)], time.perf_counter()
                output = call(self._functions[task], *given)
                times_s.append(time.perf_counter() - start_s)
            return times_s[1:], pack(output) if with_output else None

        return await asyncio.to_thread(measure)

    async def read_input(self, function: bytes) -> bytes:
        """What an input function gives here."""
        doing = "has an input function that raised"
        return await asyncio.to_thread(lambda: pack(call(_load(function), doing=doing)))

    async def time_transfer(self, node: str, size: int, at_s: float = 0.0) -> float:
        """The seconds until so many bytes are confirmed, from `at_s` on this machine's clock."""
        data = os.urandom(min(size, 2**20)) * -(-size // 2**20)  # It must not compress.
        await asyncio.sleep(at_s - time.monotonic())
        start_s = time.perf_counter()
        try:
            await self._ask(node, "ping", data=memoryview(data)[:size] if size else None)
        except OSError as error:
            raise TaskError(f"cannot reach {node!r} ({error})") from None
        return time.perf_counter() - start_s

    async def prepare(self, cores: int, available_s: float, inputs: bytes) -> None:
        loaded = await asyncio.to_thread(_load, inputs)
        self._player = Player(self._name, cores, available_s, self._functions, loaded, self._ask)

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
        self._functions, self._player = {}, None

    @property
    def player(self) -> Player:
        assert self._player, "prepare comes first"
        return self._player

    def _expire(self) -> None:
        self._closing = asyncio.ensure_future(self.close())


def _load(head: bytes, arrays: Iterable[bytearray] = ()) -> Any:
    return call(
        functools.partial(pickle.loads, buffers=arrays), head, doing="cannot load the code, for"
    )
