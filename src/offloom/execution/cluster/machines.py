"""Calling the nodes of a cluster, and watching that each is still there."""

import asyncio
import math
import pickle
import queue
import secrets
import time
from collections import deque
from collections.abc import Mapping
from concurrent.futures import Future, wait
from typing import Any, Self

import cloudpickle
from distributed import Client

from offloom.core.errors import short_repr
from offloom.execution import worker
from offloom.execution.errors import RunError
from offloom.execution.worker.messages import Report
from offloom.execution.worker.node import REPORT_S, Node

cloudpickle.register_pickle_by_value(worker)

_FIRST_REPORTS = 5
_CLOCK_SAMPLES = 300
_SLOW_REPORT_S = 0.5
_LEAVING_S = 2.0
_GONE = "its worker has gone"
_SILENT = (
    "it has not answered for {:g} s (if a function holds Python's GIL so long, raise timeout_s)"
)


class NodeFaultError(RunError):
    """A node's answer that its operation failed. The caller knows which task that was for."""

    def __init__(self, node: str, fault: str) -> None:
        super().__init__(f"node {short_repr(node)} {fault}")
        self.fault = fault


class Machines:
    """The nodes that have a worker. A call may take any time, unless its node is lost."""

    def __init__(self, client: Client, addresses: dict[str, str], timeout_s: float) -> None:
        self._client, self._addresses, self._timeout_s = client, addresses, timeout_s
        self._handler = f"offloom_{secrets.token_hex(8)}"
        self.names = [*addresses]
        self.lost: dict[str, str] = {}
        """A sentence for each node that has stopped answering."""
        self.cut_off = ""
        """A sentence, if the scheduler has."""
        self.reports: queue.SimpleQueue[tuple[str, Report, float]] = queue.SimpleQueue()
        """Each with its node, and the time on the plan's clock at which it was made."""
        self.zero_s: float | None = None
        """When the plan's clock reads 0, on this machine's, once a run has started."""
        self._clocks = {
            name: deque[tuple[float, float]](maxlen=_CLOCK_SAMPLES) for name in addresses
        }
        self._watchers: dict[str, Future] = {}
        self._leaving = False

    def __enter__(self) -> Self:
        for name, installed in [(x, self._submit(self._install(x))) for x in self.names]:
            try:
                installed.result()
            except Exception as error:
                raise RunError(
                    f"the worker of {short_repr(name)} cannot be set up ({error!r}); it needs the "
                    "versions of Python and Dask that run here"
                ) from None
        self._watchers = {name: self._submit(self._watch(name)) for name in self.names}
        return self

    def __exit__(self, *_: object) -> None:
        self.last_reports()
        wait([self._submit(self._call(name, "close")) for name in self.alive], _LEAVING_S)

    @property
    def alive(self) -> list[str]:
        return [name for name in self.names if name not in self.lost]

    def call(self, node: str, operation: str, *arguments: Any) -> Future:
        """Begin one of `Node`'s operations. A fault or the node's loss is a `RunError`."""
        return self._submit(self._while_alive(node, self._call(node, operation, *arguments)))

    def ask(self, operation: str, arguments: Mapping[str, tuple]) -> dict[str, Any]:
        """Each of these nodes' answers to the operation, with the arguments that are its own."""
        calls = {node: self.call(node, operation, *given) for node, given in arguments.items()}
        return {node: called.result() for node, called in calls.items()}

    def ahead_s(self, node: str) -> float:
        """How far the node's clock is ahead of ours, by the quickest of the recent round trips."""
        least_s, most_s = min([*self._clocks[node]], key=lambda bounds: bounds[1] - bounds[0])
        return (
            0.0 if least_s <= 0 <= most_s else (least_s + most_s) / 2
        )  # One machine has one clock.

    def soon_s(self, nodes: list[str]) -> float:
        """A time on our clock by which a call that is made now will have reached these nodes."""
        start_s = time.monotonic()
        self.ask("ping", dict.fromkeys(nodes, ()))
        return time.monotonic() + 2 * (time.monotonic() - start_s) + 0.02

    def last_reports(self) -> None:
        """Have each node report once more, and stop watching."""
        self._leaving = True
        for watcher in wait(self._watchers.values(), _LEAVING_S).not_done:
            watcher.cancel()

    def _submit(self, work: Any) -> Future:
        loop: Any = self._client.loop
        return asyncio.run_coroutine_threadsafe(work, loop.asyncio_loop)

    async def _install(self, name: str) -> None:
        lease_s = 30 + 3 * self._timeout_s
        parcel = cloudpickle.dumps((Node, self._handler, name, self._addresses, lease_s))

        def install(dask_worker: Any) -> None:
            node, *arguments = pickle.loads(parcel)
            node(dask_worker, *arguments)

        running = self._client.run(install, workers=[self._addresses[name]])
        await asyncio.wait_for(running, self._timeout_s + _LEAVING_S)
        for _ in range(_FIRST_REPORTS):
            await asyncio.wait_for(self._report(name, 0.0), self._timeout_s)

    async def _call(self, node: str, operation: str, *arguments: Any) -> Any:
        """Through the scheduler, which is all that a client needs to reach."""
        given = cloudpickle.dumps(arguments)
        message = {"op": self._handler, "operation": operation, "arguments": given}
        reply = await self._client.scheduler.proxy(worker=self._addresses[node], msg=message)
        if "fault" in reply:
            raise NodeFaultError(node, reply["fault"])
        return pickle.loads(reply["answer"])

    async def _while_alive(self, node: str, call: Any) -> Any:
        called = asyncio.ensure_future(call)
        while node not in self.lost and not called.done():
            await asyncio.wait([called], timeout=REPORT_S)
        if called.done():
            try:
                return called.result()
            except OSError:
                await self._lose(node, _GONE)
        called.cancel()
        raise RunError(self.lost[node])

    async def _report(self, node: str, wait_s: float) -> None:
        zero_s = None if self.zero_s is None else self.zero_s + self.ahead_s(node)
        sent_s = time.monotonic()
        report, asked_s, answered_s = await self._call(node, "report", zero_s, wait_s)
        self._clocks[node].append((answered_s - time.monotonic(), asked_s - sent_s))
        if zero_s is not None or any(report):
            self.reports.put((node, Report(*report), answered_s - (zero_s or math.inf)))

    async def _watch(self, node: str) -> None:
        last = False
        while not last and node not in self.lost:
            last = self._leaving
            reporting = asyncio.ensure_future(self._report(node, 0.0 if last else REPORT_S))
            try:
                await asyncio.wait_for(
                    self._unless_gone(node, reporting), self._timeout_s + REPORT_S
                )
            except TimeoutError:
                await self._lose(node, _SILENT.format(self._timeout_s))
            except Exception:
                await self._lose(node, _GONE)
            finally:
                reporting.cancel()

    async def _unless_gone(self, node: str, reporting: asyncio.Future) -> None:
        """Dask would go on trying to connect to a worker that has left."""
        while not (await asyncio.wait([reporting], timeout=_SLOW_REPORT_S))[0]:
            if self._addresses[node] not in await self._client.scheduler.ncores():
                raise ConnectionError
        reporting.result()

    async def _lose(self, node: str, reason: str) -> None:
        try:
            await asyncio.wait_for(self._client.scheduler.ncores(), self._timeout_s)
        except Exception:
            self.cut_off = "the Dask scheduler is lost, and with it every node"
        self.lost.setdefault(node, self.cut_off or f"node {short_repr(node)} is lost: {reason}")
