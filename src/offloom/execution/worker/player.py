"""A node's part in a run: starting its jobs, and pushing their outputs to the nodes that need them.

All of this runs on the worker's event loop, and only the user's functions in threads.
"""

import asyncio
import math
import time
from collections import Counter
from collections.abc import Awaitable, Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from offloom.execution.worker.functions import TaskError, call, read, warm_up
from offloom.execution.worker.messages import INPUT, OUTPUT, RESULT, Frame, Report, Route
from offloom.execution.worker.packer import Packer
from offloom.execution.worker.queue import Job, Queue
from offloom.execution.worker.source import Source

Ask = Callable[..., Awaitable[Any]]
"""`ask(node, operation, *arguments, data=None)` calls another node."""

_MOST_CONNECTIONS = 8


class Player:
    """Follows the routes of a plan, on the plan's clock."""

    def __init__(
        self,
        name: str,
        cores: int,
        available_s: float,
        functions: dict[int, Callable[..., Any]],
        inputs: dict[int, Any],
        packer: Packer,
        ask: Ask,
    ) -> None:
        self.name, self.idle_cores, self.available_s = name, cores, available_s
        self.functions, self.packer, self.ask = functions, packer, ask
        self.inputs = {flow: x if callable(x) else packer.pack(x) for flow, x in inputs.items()}
        self.zero_s = math.nan
        """When the plan's clock reads 0, on this machine's. It is unknown until the start."""
        self.outputs: dict[int, tuple[int, bytes | None]] = {}
        """Each childless task's latest frame and result."""
        self._routes: dict[int, Route] = {}
        self._sources: dict[int, tuple[Source, asyncio.Task]] = {}
        self._queue, self._report = Queue(), Report.empty()
        self._underway: dict[object, tuple] = {}
        self._cores = ThreadPoolExecutor(cores, "offloom")
        self._readers = ThreadPoolExecutor(len(inputs) + 1, "offloom-input")
        self._tasks: set[asyncio.Task] = set()
        self._sends: set[asyncio.Task] = set()
        self._warm: set[int] = set()
        self._following, self._followed = asyncio.Lock(), asyncio.Condition()
        self._plan_number, self._halted = -1, False
        self._alarm: asyncio.TimerHandle | None = None

    @property
    def started(self) -> bool:
        return not math.isnan(self.zero_s)

    def now_s(self) -> float:
        return time.monotonic() - self.zero_s

    async def follow(self, plan_number: int, routes: dict[int, Route]) -> None:
        """Take up a plan, the first or a later one. A stream that it lacks is given up."""
        async with self._following:
            if plan_number <= self._plan_number:
                return
            await self._warm_up(routes)
            for flow, route in self._routes.items():
                if flow not in routes or routes[flow].version != route.version:
                    self._queue.forget(route)
            self._routes, self._plan_number = routes, plan_number
        if self.started:
            self._host()
        else:
            await self._connect()
        async with self._followed:
            self._followed.notify_all()

    def start(self, zero_s: float) -> None:
        self.zero_s = zero_s
        self._host()

    def report(self) -> Report:
        report, self._report = self._report, Report.empty()
        report.transfers.extend(self._underway.values())
        report.finished.extend(flow for flow, (x, _) in self._sources.items() if x.finished)
        return report

    async def close(self, grace_s: float) -> None:
        """Start nothing more. Transfers get a moment to hear that they have arrived."""
        self._halted = True
        if self._sends:
            await asyncio.wait(self._sends, timeout=grace_s)
        for task in self._tasks:
            task.cancel()
        for threads in (self._cores, self._readers):
            threads.shutdown(wait=False, cancel_futures=True)

    async def receive(
        self, kind: int, frame: Frame, task: int, end_s: float, data: bytes | None
    ) -> float:
        """Take a transfer, and give its time of arrival."""
        arrived_s = self.now_s()
        async with self._followed:  # The sender may have heard of a new plan first.
            await self._followed.wait_for(lambda: self._plan_number >= frame.version)
        if route := self._current(frame):
            try:
                self._take(route, kind, frame, task, arrived_s if route.owned else end_s, data)
            except TaskError as error:
                self._fail(task, frame.number, error)
        return arrived_s

    async def _warm_up(self, routes: dict[int, Route]) -> None:
        own = {t for x in routes.values() for t, step in x.steps.items() if step.node == self.name}
        for task in sorted(own - self._warm):
            try:
                if hasattr(self.functions[task], "warm_up"):
                    await self._in_thread(self._readers, warm_up, self.functions[task])
            except TaskError as error:
                self._fail(task, 0, error)
        self._warm |= own

    async def _connect(self) -> None:
        """Open connections beforehand, or the first frames would wait for the handshakes."""
        wanted: Counter[str] = Counter()
        for route in self._routes.values():
            for task, step in route.steps.items():
                receivers = self._receivers(route, task) if step.node == self.name else set()
                receivers |= {step.node} if route.host == self.name and not step.parents else set()
                wanted.update(dict.fromkeys(receivers - {self.name}, route.window))
        await asyncio.gather(
            *(
                self.ask(node, "ping")
                for node, count in wanted.items()
                for _ in range(min(count, _MOST_CONNECTIONS))
            )
        )

    def _host(self) -> None:
        """Release the frames of the workflows that this node hosts, and of no others."""
        hosted = {flow: x for flow, x in self._routes.items() if x.host == self.name}
        for flow in self._sources.keys() - hosted:
            self._sources.pop(flow)[1].cancel()
        for flow, route in hosted.items():
            if flow in self._sources:
                self._sources[flow][0].follow(route)
            else:
                source = Source(flow, route, self.now_s, self._send_off, self._plan_number > 0)
                self._sources[flow] = source, self._spawn(self._release_all(source))

    async def _release_all(self, source: Source) -> None:
        given: Any = self.inputs.get(source.workflow) if source.route.owned else None

        def read_input() -> Awaitable[bytes]:
            return self._in_thread(self._readers, lambda: self.packer.pack(read(given)))

        try:
            await source.release_all(read_input if callable(given) else given)
        except TaskError as error:
            self._fail(next(t for t, x in source.route.steps.items() if not x.parents), -1, error)

    def _send_off(self, frame: Frame, data: bytes | None) -> None:
        route = self._routes[frame.workflow]
        for task, step in route.steps.items():
            if not step.parents:
                self._push(INPUT, frame, task, step.node, data)

    def _take(
        self, route: Route, kind: int, frame: Frame, task: int, end_s: float, data: bytes | None
    ) -> None:
        if kind == RESULT:
            self._collect(route, frame, task, data, end_s)
        elif kind == OUTPUT and data is not None:
            self._pass_on(route, frame, task, self.packer.unpack(data))
        else:
            data = data if route.owned else self.inputs.get(frame.workflow)
            self._queue.give(
                route, frame, task, {} if data is None else {task: self.packer.unpack(data)}
            )
        self._dispatch()

    def _collect(
        self, route: Route, frame: Frame, task: int, data: bytes | None, end_s: float
    ) -> None:
        if ended := self._sources[frame.workflow][0].collect(frame, task, data, end_s):
            self._report.frames.append((frame.workflow, frame.number, frame.release_s, ended.end_s))
            for childless, result in ended.results.items() if route.owned else ():
                self._keep(childless, frame, result)

    def _keep(self, task: int, frame: Frame, result: bytes | None) -> None:
        if task not in self.outputs or self.outputs[task][0] <= frame.number:
            self.outputs[task] = frame.number, result

    def _pass_on(self, route: Route, frame: Frame, task: int, output: Any) -> None:
        for child in route.steps[task].children:
            if route.steps[child].node == self.name:
                self._queue.give(route, frame, child, {task: output})

    def _dispatch(self) -> None:
        while self.idle_cores and not self._halted:
            now_s = self.now_s()
            job = self._queue.take(now_s) if now_s >= self.available_s else self.available_s
            if not isinstance(job, Job):
                if self._alarm:
                    self._alarm.cancel()
                if job < math.inf:
                    self._alarm = asyncio.get_running_loop().call_later(job - now_s, self._dispatch)
                return
            self.idle_cores -= 1
            receivers = self._receivers(self._routes[job.frame.workflow], job.task)
            packed = not job.step.children or bool(receivers - {self.name})
            running = self._in_thread(self._cores, self._run, job, packed, now_s)
            self._spawn(self._finish(job, running))

    def _run(
        self, job: Job, packed: bool, start_s: float
    ) -> tuple[float, float, Any, bytes | None]:
        """In a thread. The output is packed before a child on this node can change it."""
        output = call(self.functions[job.task], *job.arguments)
        return start_s, self.now_s(), output, self.packer.pack(output) if packed else None

    async def _finish(self, job: Job, running: Awaitable[tuple]) -> None:
        try:
            start_s, finish_s, output, data = await running
        except TaskError as error:
            return self._fail(job.task, job.frame.number, error)
        self.idle_cores += 1
        self._report.jobs.append((job.task, job.frame.number, start_s, finish_s))
        if route := self._current(job.frame):
            kind = OUTPUT if job.step.children else RESULT
            if kind == RESULT and not route.owned:  # It stays here, as the model has it.
                self._keep(job.task, job.frame, data)
                data = None
            for node in self._receivers(route, job.task):
                if kind == RESULT or node != self.name:
                    self._push(kind, job.frame, job.task, node, data, finish_s)
            self._pass_on(route, job.frame, job.task, output)
        self._dispatch()

    def _push(
        self, kind: int, frame: Frame, task: int, node: str, data: bytes | None, end_s: float = 0.0
    ) -> None:
        if node == self.name:
            self._spawn(self.receive(kind, frame, task, end_s, data))
        elif not self._halted:
            self._sends.add(send := self._spawn(self._send(kind, frame, task, node, data, end_s)))
            send.add_done_callback(self._sends.discard)

    async def _send(
        self, kind: int, frame: Frame, task: int, node: str, data: bytes | None, end_s: float
    ) -> None:
        key, sent = object(), (task, frame.number, kind, node, 8 * len(data or b""), self.now_s())
        self._underway[key] = *sent, None
        try:
            arrived_s = await self.ask(node, "receive", kind, tuple(frame), task, end_s, data=data)
            self._report.transfers.append((*sent, arrived_s))
        except OSError:
            if self._current(frame):
                self._report.unreachable.append(node)
        finally:
            del self._underway[key]

    @staticmethod
    def _receivers(route: Route, task: int) -> set[str]:
        return {route.steps[child].node for child in route.steps[task].children} or {route.host}

    def _current(self, frame: Frame) -> Route | None:
        """The frame's route, unless the frame has been given up."""
        route = self._routes.get(frame.workflow)
        return route if route and route.version == frame.version and not self._halted else None

    def _fail(self, task: int, frame: int, error: TaskError) -> None:
        self._halted = True
        self._report.faults.append((task, frame, str(error)))

    def _spawn(self, work: Coroutine) -> asyncio.Task:
        self._tasks.add(task := asyncio.ensure_future(work))
        task.add_done_callback(self._tasks.discard)
        return task

    @staticmethod
    def _in_thread(threads: ThreadPoolExecutor, *called: Any) -> asyncio.Future:
        return asyncio.get_running_loop().run_in_executor(threads, *called)
