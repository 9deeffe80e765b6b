"""Random changes to the decisions: of nodes, of who goes first, and of when a transfer leaves."""

import numpy as np

from offloom.core.jit.kernel import kernel
from offloom.core.search.rng import below, uniform
from offloom.workflow.arrays import NOBODY, Arrays
from offloom.workflow.methods.planner.moves import relative
from offloom.workflow.methods.planner.simulated.walk import Walk, change
from offloom.workflow.model.cost import transfer_s
from offloom.workflow.model.schedule import TOLERANCE_S
from offloom.workflow.model.simulator.state import INPUT, State

_ALONE, _DESCENDANTS, _ANCESTORS, _SAME_NODE, _WHOLE = range(5)
# The chances of each kind of move; the rest change nodes.
_REORDER, _STAGGER, _RELEASE = 0.07, 0.07, 0.02
_EXCHANGE, _TO_A_RELATIVE = 0.5, 0.2
_FREE, _TAKE_TURN = 0.4, 0.25
_TRIES = 8
_JUST_BEFORE = 1e-7


@kernel(allocates=False, internal=True, inlined=True)
def _visit(walk: Walk, task: int, count: int, node: int) -> int:
    """Add the task to those reached, unless it is among them or is not on a given `node`."""
    if walk.visited[task] == walk.notes[0].visit or node not in (NOBODY, walk.present[task].node):
        return count
    walk.visited[task], walk.reached[count] = walk.notes[0].visit, task
    return count + 1


@kernel(allocates=False, internal=True, inlined=True)
def _retime_sender(arrays: Arrays, walk: Walk, task: int, rng: np.ndarray) -> None:
    """After a move, perhaps free the ancestor that now sends to it, or let that wait its turn."""
    node, draw = walk.trial[task].node, uniform(rng)
    while walk.trial[task].node == node:
        row = arrays.tasks[task]
        if row.first_in == row.end_in:
            return
        task = arrays.dependencies[row.first_in + below(rng, row.end_in - row.first_in)].parent
    job, hold_s, weight = walk.jobs[task], 0.0, 0.0
    if job.fixed or draw > _FREE + _TAKE_TURN:
        return
    if draw > _FREE:
        flow = arrays.workflows[job.frame]
        finish_s = job.ready_s + arrays.run_s[task, walk.trial[task].node]
        finish_s += arrays.routes[walk.trial[task].node, node].latency_s
        for other in walk.transfers[: walk.notes[0].transfers]:
            if finish_s < other.arrive_s < flow.release_s + flow.deadline_s:
                weight += other.bits
                if uniform(rng) * weight <= other.bits:
                    hold_s = job.ready_s + other.arrive_s - finish_s - flow.release_s
    if walk.trial[task].hold_s != hold_s:
        change(walk, task).hold_s = hold_s


@kernel(allocates=False, internal=True)
def _move_group(
    arrays: Arrays, walk: Walk, first: int, kind: int, target: int, rng: np.ndarray
) -> None:
    """Send a task and its relatives of this kind to the target, as far as they can run there."""
    flow = arrays.workflows[arrays.tasks[first].workflow]
    size, source = flow.end_task - flow.first_task, walk.present[first].node
    most = size if uniform(rng) < 0.6 else 1 + int(size ** uniform(rng))
    within = source if kind == _SAME_NODE else NOBODY
    walk.notes[0].visit += 1
    done, count = 0, _visit(walk, first, 0, NOBODY)
    while done < min(count, most):
        task, done = walk.reached[done], done + 1
        row = arrays.tasks[task]
        if arrays.run_s[task, target] < np.inf and walk.trial[task].node != target:
            change(walk, task).node = target
            walk.trial[task].hold_s, walk.trial[task].reserved = 0.0, False
        if kind not in (_ALONE, _ANCESTORS):
            for out in arrays.outgoing[row.first_out : row.end_out]:
                count = _visit(walk, arrays.dependencies[out].child, count, within)
        if kind not in (_ALONE, _DESCENDANTS):
            for given in arrays.dependencies[row.first_in : row.end_in]:
                count = _visit(walk, given.parent, count, within)
    _retime_sender(arrays, walk, first, rng)


@kernel(allocates=False, internal=True, inlined=True)
def _some_task(arrays: Arrays, walk: Walk, rng: np.ndarray) -> int:
    """A task that can move. Those of late workflows are drawn more often."""
    for _ in range(3):
        task = walk.movable[below(rng, len(walk.movable))]
        if walk.accounts[arrays.tasks[task].workflow].late:
            break
    return task


@kernel(allocates=False, internal=True, inlined=True)
def _change_nodes(arrays: Arrays, walk: Walk, rng: np.ndarray) -> None:
    task, kind = _some_task(arrays, walk, rng), below(rng, 5)
    source = walk.present[task].node
    target = walk.present[relative(arrays, task, rng)].node
    if target == source or arrays.run_s[task, target] == np.inf or uniform(rng) > _TO_A_RELATIVE:
        draw = uniform(rng) ** (3 if uniform(rng) < 0.5 else 1)
        choice = int(draw * (walk.choices.usable[task] - 1))
        target = int(walk.choices.nodes[task, choice])
        if target == source:
            target = int(walk.choices.nodes[task, walk.choices.usable[task] - 1])
    _move_group(arrays, walk, task, kind, target, rng)
    if uniform(rng) > _EXCHANGE:
        return
    # Another task makes room there, or takes the place that is left.
    for _ in range(_TRIES):
        other = walk.movable[below(rng, len(walk.movable))]
        there = walk.present[other].node
        if walk.trial[other].node != there:
            continue
        owner = arrays.workflows[arrays.tasks[other].workflow].owner
        can_follow = there != source and arrays.run_s[other, source] < np.inf
        if there == target or can_follow:
            goal = source if can_follow and uniform(rng) < 0.7 else owner
            if goal in (NOBODY, there):
                goal = int(walk.choices.nodes[other, below(rng, walk.choices.usable[other])])
            _move_group(arrays, walk, other, kind if uniform(rng) < 0.5 else _SAME_NODE, goal, rng)
            return


@kernel(allocates=False, internal=True, inlined=True)
def _reorder(arrays: Arrays, state: State, walk: Walk, may_reserve: bool, rng: np.ndarray) -> None:
    """Put a job ahead of one that starts before it on its node, if possible one it waits for."""
    for _ in range(_TRIES):
        job = walk.jobs[below(rng, len(walk.jobs))]
        if job.start_s > job.ready_s + TOLERANCE_S:
            break
    waited = job.start_s > job.ready_s + TOLERANCE_S
    if job.fixed or not (waited or may_reserve):
        return
    found, seen = NOBODY, 0
    for number in range(len(walk.jobs)):
        other = walk.jobs[number]
        rival = other.node == job.node and other.task != job.task and not other.fixed
        if rival and other.start_s < job.start_s and (other.finish_s > job.ready_s or not waited):
            seen += 1
            found = number if below(rng, seen) == 0 else found
    if found == NOBODY:
        return
    other, step = walk.jobs[found], _JUST_BEFORE * job.start_s * (0.5 + uniform(rng))
    shift = min(other.rank - job.rank - max(step, abs(other.rank) * 1e-14), 0.0)
    task, flow = job.task, state.frames[job.frame].workflow
    if uniform(rng) < 0.5:  # The other goes back instead.
        task, flow, shift = other.task, state.frames[other.frame].workflow, -shift
    first, end = task, task + 1
    if job.frame != other.frame and uniform(rng) < 0.5:
        first, end = arrays.workflows[flow].first_task, arrays.workflows[flow].end_task
    for moved in range(first, end):
        change(walk, moved).rank += shift
    if other.start_s < job.ready_s and may_reserve and (shift == 0 or uniform(rng) < 0.7):
        change(walk, job.task).reserved = True
    elif shift == 0:
        walk.notes[0].changes = 0


@kernel(allocates=False, internal=True, inlined=True)
def _stagger(arrays: Arrays, state: State, walk: Walk, rng: np.ndarray) -> None:
    """Hold a job back until a transfer that shares the network with its own would be through."""
    transfers = walk.transfers[: walk.notes[0].transfers]
    if len(transfers) < 2:
        return
    delay_s, mine = TOLERANCE_S, NOBODY
    for _ in range(3):
        number = below(rng, len(transfers))
        sent = transfers[number]
        alone_s = transfer_s(arrays, sent.sender, sent.receiver, sent.bits)
        if sent.row != INPUT and sent.arrive_s - sent.leave_s - alone_s > delay_s:
            delay_s, mine = sent.arrive_s - sent.leave_s - alone_s, number
    if mine == NOBODY or walk.jobs[transfers[mine].job].fixed:
        return
    sent, found, weight = transfers[mine], NOBODY, 0.0
    for number in range(len(transfers)):
        other = transfers[number]
        if number != mine and other.leave_s < sent.arrive_s and other.arrive_s > sent.leave_s:
            weight += other.bits
            found = number if uniform(rng) * weight <= other.bits else found
    if found == NOBODY:
        return
    other, job = transfers[found], walk.jobs[sent.job]
    through_s = other.leave_s + transfer_s(arrays, other.sender, other.receiver, other.bits)
    if uniform(rng) < 0.3:
        through_s += uniform(rng) * (other.arrive_s - through_s)
    wait_s = through_s - sent.leave_s - arrays.routes[sent.sender, sent.receiver].latency_s
    if wait_s > TOLERANCE_S:
        change(walk, job.task).hold_s = job.start_s + wait_s - state.frames[job.frame].release_s


@kernel(allocates=False, internal=True, inlined=True)
def _release(walk: Walk, rng: np.ndarray) -> None:
    """Let a task that is held or reserved go free, or change its hold a little."""
    for _ in range(_TRIES):
        task = below(rng, len(walk.present))
        if walk.present[task].reserved:
            change(walk, task).reserved = False
            return
        if walk.present[task].hold_s > 0:
            factor = 1 + 0.3 * (uniform(rng) - 0.6) * uniform(rng)
            change(walk, task).hold_s *= factor * (uniform(rng) < 0.5)
            return


@kernel(allocates=False, internal=True)
def propose(arrays: Arrays, state: State, walk: Walk, rng: np.ndarray) -> bool:
    """Change the trial, or find nothing to change. Says whether the move is one of nodes."""
    draw = uniform(rng) * (1 if len(walk.movable) else _REORDER + _STAGGER + _RELEASE)
    if draw < _REORDER:
        _reorder(arrays, state, walk, len(walk.jobs) == len(walk.present), rng)
    elif draw < _REORDER + _STAGGER:
        _stagger(arrays, state, walk, rng)
    elif draw < _REORDER + _STAGGER + _RELEASE:
        _release(walk, rng)
    else:
        _change_nodes(arrays, walk, rng)
        return True
    return False
