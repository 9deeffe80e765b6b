"""A list scheduler that sees crowded links, the load of streams, and memory.

It books each transfer into the idle time of the resources on its route. So a transfer is charged
the whole delay that it causes, and what is placed earlier keeps its times. The simulator then finds
the true ones.
"""

from typing import NamedTuple

import numpy as np

from offloom.core.jit.kernel import kernel
from offloom.core.jit.records import record
from offloom.workflow.arrays import NOBODY, Arrays, Conditions
from offloom.workflow.methods.scheduling.list_scheduler import Rule, node_score
from offloom.workflow.model.accounts import placement_cost
from offloom.workflow.model.cost import returned_bits, transfer_s
from offloom.workflow.model.network import first_hop
from offloom.workflow.model.schedule import Schedule, ready_s, return_s
from offloom.workflow.model.simulator.scoring import FULL
from offloom.workflow.model.timeline import Timeline, clear, first_gap_s, occupy

_STRETCH = record("from_s until_s", "before after")
"""A time in which a resource is booked. Each resource's are linked in order; 0 ends the list."""
_RESOURCE = record("load trial_load trial_s trial_from_s", "near trial")
"""`near` is its stretch last looked at. The rest sums up what the node on `trial` would add."""
_HOST = record("load memory_bytes")
_TRIAL = record("excess airtime_s", "number stretches")

# Added to a node's tier, so that these outrank any preference.
_LOST, _NO_MEMORY = 1e3, 1e6


class _Bookings(NamedTuple):
    stretches: np.ndarray
    resources: np.ndarray
    hosts: np.ndarray
    sent_s: np.ndarray
    """[task, node]: when its output arrives there, or 0 if it is not sent."""
    trial: np.ndarray
    airtime_price: float


class ContentionScheduler:
    """Called as `list_schedule` is. `airtime_price` is charged for each second of a resource."""

    def __init__(self, conditions: Conditions, airtime_price: float = 0.0) -> None:
        self._conditions, self._airtime_price = conditions, airtime_price

    def __call__(
        self,
        arrays: Arrays,
        rule: Rule,
        order: np.ndarray,
        timeline: Timeline,
        schedule: Schedule,
        afresh: bool,
    ) -> int:
        if afresh:
            transfers = 2 * len(arrays.tasks) + len(arrays.dependencies)
            self._bookings = _Bookings(
                np.empty(1 + transfers * self._conditions.longest_route, _STRETCH),
                np.zeros(self._conditions.resources, _RESOURCE),
                np.zeros(len(arrays.nodes), _HOST),
                np.zeros(arrays.run_s.shape),
                np.zeros(1, _TRIAL),
                self._airtime_price,
            )
        tables = arrays, self._conditions, self._bookings
        return _schedule(*tables, rule, order, timeline, schedule, afresh)


@kernel(allocates=False, internal=True)
def _fill_s(
    stretches: np.ndarray, resource: np.record, from_s: float, need_s: float, new: int
) -> float:
    """When the resource has had so much idle time. If `new` is a free stretch, that is booked."""
    before = resource.near
    while before and stretches[before].from_s > from_s and stretches[before].before:
        before = stretches[before].before
    after = before
    if before and stretches[before].from_s > from_s:
        before = 0
    elif before:
        after = stretches[before].after
        while after and stretches[after].from_s <= from_s:
            before, after = after, stretches[after].after
    resource.near = before or after
    joined = before != 0 and stretches[before].until_s >= from_s
    time_s = stretches[before].until_s if joined else from_s
    while after and stretches[after].from_s < time_s + need_s:
        need_s -= stretches[after].from_s - time_s
        time_s, after = stretches[after].until_s, stretches[after].after
    if new:
        resource.near = new = before if joined else new
        if not joined:
            stretches[new].from_s, stretches[new].before = from_s, before
            stretches[before].after = new
        stretches[new].until_s, stretches[new].after = time_s + need_s, after
        stretches[after].before = new
    return time_s + need_s


@kernel(allocates=False, internal=True)
def _arrival_s(
    arrays: Arrays,
    conditions: Conditions,
    bookings: _Bookings,
    transfer: tuple[int, int, float, float],
    per_s: float,
    book: bool,
) -> float:
    """When a transfer arrives, given as its sender, receiver, bits and departure."""
    here, receiver, bits, leave_s = transfer
    if not conditions.shared or here == receiver or bits == 0:
        return leave_s + transfer_s(arrays, here, receiver, bits)
    trial, closes_s = bookings.trial[0], np.inf
    end_s = from_s = max(leave_s, conditions.now_s) + arrays.routes[here, receiver].latency_s
    there = first_hop(arrays.links, arrays.routes, here, receiver)
    while here != receiver:
        hop, need_s = conditions.hops[here, there], bits / arrays.links[here, there].rate_bps
        resource, closes_s = bookings.resources[hop.resource], min(closes_s, hop.closes_s)
        from_s = max(from_s, hop.opens_s)
        trial.stretches += book
        new = trial.stretches if book else 0
        end_s = max(end_s, _fill_s(bookings.stretches, resource, from_s, need_s, new))
        if book:
            resource.load += need_s * per_s
        elif resource.trial != trial.number:
            resource.trial, resource.trial_from_s = trial.number, from_s
            resource.trial_s, resource.trial_load = need_s, need_s * per_s
        else:  # The same task's other transfers are not booked yet.
            resource.trial_s += need_s
            resource.trial_load += need_s * per_s
            first_s = resource.trial_from_s = min(resource.trial_from_s, from_s)
            end_s = max(end_s, _fill_s(bookings.stretches, resource, first_s, resource.trial_s, 0))
        trial.excess += need_s * per_s * (resource.load + resource.trial_load > FULL)
        trial.airtime_s += need_s
        here, there = there, arrays.routes[there, receiver].via
    trial.excess += _LOST * (end_s > closes_s)
    return end_s


@kernel(allocates=False, internal=True)
def _try_node(
    arrays: Arrays,
    conditions: Conditions,
    bookings: _Bookings,
    timeline: Timeline,
    schedule: Schedule,
    choice: tuple[int, int],
    book: bool,
) -> tuple[float, float]:
    """For a task and a node: its start, and how much crowding would delay its result's return."""
    task, node = choice
    row, trial, host = arrays.tasks[task], bookings.trial[0], bookings.hosts[node]
    flow, per_s = arrays.workflows[row.workflow], 1 / conditions.period_s[row.workflow]
    load = arrays.run_s[task, node] * per_s / arrays.nodes[node].cores
    held = host.memory_bytes + conditions.tasks[task].memory_bytes
    trial.number, trial.airtime_s = trial.number + 1, 0.0
    trial.excess = load * (host.load + load > FULL)
    trial.excess += _NO_MEMORY * (held > conditions.memory_bytes[node])
    start_s = max(flow.release_s, arrays.nodes[node].available_s)
    if flow.owner != NOBODY:
        sent = flow.owner, node, row.input_bits, flow.release_s
        start_s = max(start_s, _arrival_s(arrays, conditions, bookings, sent, per_s, book))
    for place in range(row.first_in, row.end_in):
        given = arrays.dependencies[place]
        common = conditions.shared and not conditions.own_data[place] and given.bits > 0
        arrival_s = bookings.sent_s[given.parent, node] if common else 0.0
        if arrival_s == 0:
            sent = schedule.node[given.parent], node, given.bits, schedule.finish_s[given.parent]
            arrival_s = _arrival_s(arrays, conditions, bookings, sent, per_s, book)
        if book and common:
            bookings.sent_s[given.parent, node] = arrival_s
        start_s = max(start_s, arrival_s)
    start_s = first_gap_s(arrays, timeline, node, start_s, arrays.run_s[task, node])
    finish_s = back_s = start_s + arrays.run_s[task, node]
    if flow.owner != NOBODY:
        trial.number += 1
        sent = node, flow.owner, returned_bits(arrays, task), finish_s
        back_s = _arrival_s(arrays, conditions, bookings, sent, per_s, book)
    if book:
        host.load, host.memory_bytes = host.load + load, held
    return start_s, max(back_s - finish_s - return_s(arrays, task, node), 0.0)


@kernel(allocates=False)
def _schedule(
    arrays: Arrays,
    conditions: Conditions,
    bookings: _Bookings,
    rule: Rule,
    order: np.ndarray,
    timeline: Timeline,
    schedule: Schedule,
    afresh: bool,
) -> int:
    if afresh:
        clear(timeline, schedule)
    trial = bookings.trial[0]
    for task in order:
        best, best_node = (np.inf, np.inf), NOBODY
        for turn in range(len(arrays.nodes) + 1):
            book = turn == len(arrays.nodes)
            node = best_node if book else turn
            if node == NOBODY:
                return task
            tier = float(rule.tier[task, node])
            alone_s = ready_s(arrays, schedule, task, node) if tier <= best[0] else np.inf
            if alone_s == np.inf:
                continue
            cost = placement_cost(arrays, schedule, task, node) if rule.by_cost else 0.0
            # Crowding never lowers a score, so most nodes lose before any link is looked at.
            if not book and (tier, node_score(arrays, rule, task, node, alone_s, cost)) >= best:
                continue
            tables = arrays, conditions, bookings, timeline, schedule
            start_s, delay_s = _try_node(*tables, (task, node), book)
            if book:
                occupy(arrays, timeline, schedule, task, node, start_s)
            cost += bookings.airtime_price * trial.airtime_s
            score = node_score(arrays, rule, task, node, start_s + delay_s * rule.by_cost, cost)
            if (tier + trial.excess, score) < best:
                best, best_node = (tier + trial.excess, score), node
    return NOBODY
