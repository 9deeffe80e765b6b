"""The simulation itself: frames are released, jobs run, and their data travels."""

import numpy as np

from offloom.core.jit.kernel import kernel
from offloom.workflow.arrays import NOBODY, Arrays, Conditions
from offloom.workflow.model.cost import returned_bits, transfer_s
from offloom.workflow.model.schedule import TOLERANCE_S
from offloom.workflow.model.simulator.fair_share import (
    add_flow,
    end_flow,
    make_room,
    route_number,
    share,
)
from offloom.workflow.model.simulator.heaps import (
    next_time_s,
    set_time,
    take_next,
    with_item,
    without_root,
)
from offloom.workflow.model.simulator.state import (
    HELD,
    INPUT,
    QUEUED,
    RETURN,
    STARTED,
    WAITING,
    State,
)


@kernel(allocates=False, internal=True, inlined=True)
def _empty_queues(state: State) -> None:
    for host in state.hosts:
        host.queue = host.reserved = NOBODY


@kernel(allocates=False, internal=True, inlined=True)
def _reserve(state: State, number: int) -> None:
    job = state.jobs[number]
    if job.reserved:
        host = state.hosts[job.node]
        host.reserved = with_item(state.reserved, host.reserved, number, job.rank)


@kernel(allocates=False)
def restart(arrays: Arrays, conditions: Conditions, state: State) -> None:
    """Go back to the start, after a simulation that ran to its end or before the first."""
    clock = state.clock[0]
    clock.now_s, clock.lost = conditions.now_s, NOBODY
    clock.released = clock.transfers = clock.launched = clock.finished = clock.work = 0
    make_room(state.links)
    _empty_queues(state)
    for node in range(len(state.hosts)):
        state.hosts[node].idle_cores = arrays.nodes[node].cores
    for number in range(len(state.jobs)):
        job = state.jobs[number]
        job.waiting = 1 + arrays.tasks[job.task].end_in - arrays.tasks[job.task].first_in
        job.stage, job.ready_s = STARTED if job.fixed else WAITING, np.inf
        if job.fixed:
            state.hosts[job.node].idle_cores -= job.finish_s > job.start_s
            if not job.follows:
                set_time(state.timers, number, job.finish_s)
        else:
            _reserve(state, number)


@kernel(allocates=False)
def requeue(state: State, unstarted: np.ndarray) -> None:
    """Take up new nodes, ranks and holds in mid-run, for all the jobs that are yet to start."""
    _empty_queues(state)
    for number in unstarted:
        _reserve(state, number)
        if state.jobs[number].stage != WAITING:
            state.jobs[number].stage = HELD
            set_time(state.timers, number, state.clock[0].now_s)


@kernel(allocates=False, internal=True, inlined=True)
def _receive(state: State, number: int) -> None:
    """One of the things that the job waits for has come."""
    state.jobs[number].waiting -= 1
    if state.jobs[number].waiting == 0:
        state.jobs[number].ready_s = state.clock[0].now_s
        state.arrived[state.clock[0].arrived] = number
        state.clock[0].arrived += 1


@kernel(allocates=False, internal=True, inlined=True)
def _send(state: State, job: int, row: int, sender: int, receiver: int, bits: float) -> None:
    transfer = state.transfers[state.clock[0].transfers]
    transfer.job, transfer.row, transfer.bits = job, row, bits
    transfer.sender, transfer.receiver, transfer.route = sender, receiver, NOBODY
    transfer.leave_s, transfer.arrive_s = state.clock[0].now_s, np.inf
    state.clock[0].transfers += 1


@kernel(allocates=False, internal=True, inlined=True)
def _serve_too(state: State, transfer: np.record, row: int, bits: float) -> None:
    """Add a dependency to a transfer. The one that lacks the most bits comes first, and is sent."""
    if bits > transfer.bits:
        state.next_row[row] = transfer.row
        transfer.row, transfer.bits = row, bits
    else:
        state.next_row[row] = state.next_row[transfer.row]
        state.next_row[transfer.row] = row


@kernel(allocates=False, internal=True, inlined=True)
def _mark_changed(state: State, node: int) -> None:
    if not state.hosts[node].changed:
        state.hosts[node].changed = True
        state.changed[state.clock[0].changed] = node
        state.clock[0].changed += 1


@kernel(allocates=False, internal=True, inlined=True)
def _release(arrays: Arrays, state: State, frame: np.record) -> None:
    flow = arrays.workflows[frame.workflow]
    frame.end_s = frame.release_s
    for task in range(flow.first_task, flow.end_task):
        node, bits = state.jobs[task + frame.offset].node, arrays.tasks[task].input_bits
        if flow.owner != NOBODY and flow.owner != node and bits > 0:
            _send(state, task + frame.offset, INPUT, flow.owner, node, bits)
        else:
            _receive(state, task + frame.offset)


@kernel(allocates=False, internal=True, inlined=True)
def _finish(arrays: Arrays, conditions: Conditions, state: State, number: int) -> None:
    job, clock = state.jobs[number], state.clock[0]
    frame, task = state.frames[job.frame], arrays.tasks[job.task]
    clock.finished += 1
    if job.next_fixed != NOBODY:
        set_time(state.timers, job.next_fixed, state.jobs[job.next_fixed].finish_s)
    frame.end_s = max(frame.end_s, job.finish_s)
    state.hosts[job.node].idle_cores += job.finish_s > job.start_s
    _mark_changed(state, job.node)
    for row in arrays.outgoing[task.first_out : task.end_out]:
        given = arrays.dependencies[row]
        receiver = state.jobs[given.child + frame.offset].node
        there, common = state.hosts[receiver], conditions.shared and not conditions.own_data[row]
        if receiver == job.node or given.bits == 0:
            _receive(state, given.child + frame.offset)
        elif common and there.sent_at == clock.events:  # The output is on its way there already.
            _serve_too(state, state.transfers[there.sent], row, given.bits)
        else:
            state.next_row[row] = NOBODY
            if common:
                there.sent_at, there.sent = clock.events, clock.transfers
            _send(state, number, row, job.node, receiver, given.bits)
    owner, bits = arrays.workflows[frame.workflow].owner, returned_bits(arrays, job.task)
    if owner != NOBODY and owner != job.node and bits > 0:
        _send(state, number, RETURN, job.node, owner, bits)


@kernel(allocates=False, internal=True, inlined=True)
def _deliver(arrays: Arrays, state: State, number: int) -> None:
    transfer, clock = state.transfers[number], state.clock[0]
    frame, row = state.frames[state.jobs[transfer.job].frame], transfer.row
    transfer.arrive_s = clock.now_s
    if transfer.route != NOBODY:
        closes_s = state.links.routes[transfer.route].closes_s
        clock.lost = number if clock.now_s > closes_s + TOLERANCE_S else clock.lost
    if row == RETURN:
        frame.end_s = max(frame.end_s, clock.now_s)
    elif row == INPUT:
        _receive(state, transfer.job)
    while row >= 0:
        _receive(state, arrays.dependencies[row].child + frame.offset)
        row = state.next_row[row]


@kernel(allocates=False, internal=True, inlined=True)
def _launch(arrays: Arrays, conditions: Conditions, state: State, number: int) -> None:
    """Time the end of the transfer's latency, or its arrival if links are independent."""
    transfer = state.transfers[number]
    sender, receiver = transfer.sender, transfer.receiver
    if arrays.routes[sender, receiver].via == NOBODY:
        state.clock[0].lost = number
        return
    if conditions.shared:
        transfer.route = route_number(arrays, conditions, state.links, sender, receiver)
        transfer.leave_s = max(transfer.leave_s, state.links.routes[transfer.route].opens_s)
        delay_s = arrays.routes[sender, receiver].latency_s
    else:
        delay_s = transfer_s(arrays, sender, receiver, transfer.bits)
    set_time(state.timers, len(state.jobs) + number, transfer.leave_s + delay_s)


@kernel(allocates=False, internal=True, inlined=True)
def _start(arrays: Arrays, state: State, number: int) -> None:
    job = state.jobs[number]
    job.stage, job.start_s = STARTED, state.clock[0].now_s
    job.finish_s = job.start_s + arrays.run_s[job.task, job.node] * job.luck
    state.hosts[job.node].idle_cores -= job.finish_s > job.start_s
    set_time(state.timers, number, job.finish_s)


@kernel(allocates=False, internal=True, inlined=True)
def _enqueue(arrays: Arrays, state: State, number: int) -> None:
    """For a job whose data is complete. One that takes no time needs no core."""
    job = state.jobs[number]
    if job.fixed:
        return
    host, from_s = state.hosts[job.node], max(job.hold_s, arrays.nodes[job.node].available_s)
    if from_s > state.clock[0].now_s:
        job.stage = HELD
        set_time(state.timers, number, from_s)
        return
    instant = arrays.run_s[job.task, job.node] == 0 and not job.reserved
    job.stage = QUEUED
    host.queue = with_item(state.queued, host.queue, number, -np.inf if instant else job.rank)
    _mark_changed(state, job.node)


@kernel(allocates=False, internal=True, inlined=True)
def _dispatch(arrays: Arrays, state: State, node: int) -> None:
    host = state.hosts[node]
    host.changed = False
    while host.queue != NOBODY:
        first = host.queue
        while host.reserved != NOBODY and state.jobs[host.reserved].stage == STARTED:
            host.reserved = without_root(state.reserved, host.reserved)
        if host.reserved != NOBODY and state.reserved[host.reserved].key < state.queued[first].key:
            break
        if host.idle_cores <= 0 and arrays.run_s[state.jobs[first].task, node] > 0:
            break
        host.queue = without_root(state.queued, first)
        _start(arrays, state, first)


@kernel(allocates=False, internal=True, inlined=True)
def _ring(arrays: Arrays, conditions: Conditions, state: State, timer: int) -> int:
    """Act on a timer that is due. Gives a transfer that thereby arrives, or `NOBODY`."""
    number = timer - len(state.jobs)
    if number >= 0:
        if not conditions.shared:
            return number
        transfer = state.transfers[number]
        add_flow(state.links, transfer.route, number, transfer.bits, state.clock[0].now_s)
    elif state.jobs[timer].stage == HELD:
        state.arrived[0], state.clock[0].arrived = timer, 1
    else:
        _finish(arrays, conditions, state, timer)
    return NOBODY


@kernel(allocates=False, internal=True, inlined=True)
def _next_release_s(state: State) -> float:
    released = state.clock[0].released
    if released == len(state.frames):
        return np.inf
    return state.frames[state.by_release[released]].release_s


@kernel(allocates=False)
def next_event_s(state: State) -> float:
    """When the next thing happens; infinite if nothing will."""
    return min(_next_release_s(state), next_time_s(state.timers), next_time_s(state.links.ends))


@kernel(allocates=False)
def advance(arrays: Arrays, conditions: Conditions, state: State, until_s: float) -> None:
    """Play every event before `until_s`, which may be infinite."""
    clock, links, timers = state.clock[0], state.links, state.timers
    while True:
        release_s = _next_release_s(state)
        # Cores and rates are given out once all that happens at this instant is known.
        if min(release_s, next_time_s(timers), next_time_s(links.ends)) > clock.now_s:
            for node in state.changed[: clock.changed]:
                _dispatch(arrays, state, node)
            clock.changed = 0
            if links.counts[0].changing:
                clock.work += share(links, clock.now_s)
        timer_s, end_s = next_time_s(timers), next_time_s(links.ends)
        now_s = max(clock.now_s, min(release_s, timer_s, end_s))
        if now_s >= until_s:
            return
        clock.now_s, delivered = now_s, NOBODY
        clock.events += 1
        clock.work += 1
        if release_s <= now_s:
            _release(arrays, state, state.frames[state.by_release[clock.released]])
            clock.released += 1
        elif end_s <= now_s:
            delivered = end_flow(links, take_next(links.ends), now_s)
        else:
            delivered = _ring(arrays, conditions, state, take_next(timers))
        if delivered != NOBODY:
            _deliver(arrays, state, delivered)
        for number in range(clock.launched, clock.transfers):
            _launch(arrays, conditions, state, number)
        for number in state.arrived[: clock.arrived]:
            _enqueue(arrays, state, number)
        clock.launched, clock.arrived = clock.transfers, 0
