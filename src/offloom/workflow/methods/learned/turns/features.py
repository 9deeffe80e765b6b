"""What an agent sees in the turn-taking game: a row for each node that its task may take.

Every feature is a ratio of two times or of two costs, so none has a unit. The columns are listed
in docs/workflow.md. Stored policies depend on them: to change one, add a game.
"""

import math

import numpy as np

from offloom.core.jit.kernel import kernel
from offloom.workflow.arrays import NOBODY, Arrays
from offloom.workflow.methods.learned.rewards import FEATURE_LIMIT
from offloom.workflow.methods.learned.turns.game import Game, progress_of, projected_s
from offloom.workflow.methods.learned.turns.outlook import weighted_run_j
from offloom.workflow.model.accounts import placement_cost
from offloom.workflow.model.cost import (
    deadline_ratio,
    energy_price,
    least_time_cost_slope,
    own_cost,
    time_cost,
    transfer_cost,
    transfer_s,
    transfer_time_s,
)
from offloom.workflow.model.schedule import input_arrival_s, ready_s, return_s
from offloom.workflow.model.timeline import first_gap_s

FEATURES = 34
OMENS = 8
SHORTLIST = 8
"""A policy chooses among so many nodes, those that the rule of thumb rates best."""
RULE, MAKESPAN, TURN_DONE = 0, 20, 21
"""Columns that the networks know by name."""

_MOST_PARENTS = 8
"""Looking ahead to a child of more parents ignores the others, or a join would take n² steps."""
_TIE_BREAK = 0.02


@kernel(allocates=False)
def observe(arrays: Arrays, game: Game, task: int, nodes: np.ndarray, rows: np.ndarray) -> int:
    """Fill in the best `nodes` by the rule of thumb, best first, and their `rows`.

    Gives how many there are: 0 if the task is stranded.
    """
    soonest_s, least_spent, frontier_s = _try_nodes(arrays, game, task)
    if soonest_s == np.inf:
        return 0
    slope, unit_cost = _prices(arrays, game, task, soonest_s, least_spent)
    count = _shortlist(arrays, game, task, soonest_s, unit_cost, nodes)
    hosts = nodes[: min(count, SHORTLIST)]
    _try_child(arrays, game, task, hosts, soonest_s)

    own, best, progress = game.outlook[task], game.use[nodes[0]], progress_of(arrays, game, task)
    flow, per_s, per_cost = _flow(arrays, task), 1 / own.unit_s, 1 / unit_cost
    due_s = max(progress.projected_s, projected_s(game, task, best.end_s, 1.0))
    per_span = 1 / (
        due_s - (arrays.goal.origin_s if arrays.goal.makespan else flow.release_s) + own.unit_s
    )
    per_j = 0.0 if arrays.goal.makespan else energy_price(flow) * per_cost
    pressure = math.log1p(own.likely_slopes * own.share_s * per_cost)
    shared = (
        1.0 * arrays.goal.makespan,
        2 * own.turn_done,
        2 * own.rest_s / (game.outlook[game.order[0]].rest_s + own.unit_s),
        0.0 if arrays.goal.makespan else 2 * deadline_ratio(flow, due_s),
        2 * pressure,
        2 * math.log1p(own.least_slopes * own.share_s * per_cost),
        max(1 - (own.latest_s - frontier_s) * per_span, 0.0),
        2 * slope * own.unit_s * per_cost,
        progress.left_s * per_span,
        2 * (projected_s(game, task, 0.0, 1.0)) * per_span,
        5 * own.unit_s * per_span,
        2 * (frontier_s + own.rest_s - due_s) * per_span,
        2 * (frontier_s - best.start_s) * per_span,
        4 * (least_spent * per_cost - 0.5),
    )
    now, soon, late = _time_costs(arrays, game, task, best.end_s)
    next_s, next_cost = _after(arrays, game, task, nodes[0], hosts, slope)
    for place in range(count):
        node = nodes[place]
        use, route, run_s = game.use[node], game.standing[node], arrays.run_s[task, node]
        costs = _time_costs(arrays, game, task, use.end_s)
        after = _after(arrays, game, task, node, hosts, slope)
        speed = own.unit_s / (own.unit_s + run_s)
        features = (
            use.rule - best.rule,
            2 * (use.spent - best.spent) * per_cost,
            (use.end_s - best.end_s) * per_s,
            (run_s - own.run_s) * per_s,
            (use.start_s - use.ready_s) * per_s,
            max(use.start_s - use.last_s, 0.0) * per_s,
            (costs[0] - now) * per_cost,
            (costs[1] - soon) * per_cost,
            (costs[2] - late) * per_cost,
            _gap(after[0], next_s) * per_s,
            2 * _gap(after[1], next_cost) * per_cost,
            (projected_s(game, task, use.end_s, 1.0) - due_s) * per_s,
            2 * use.booked_s / (due_s + own.unit_s),
            1.0 * (node == flow.owner),
            1.0 * (use.waiting > 0),
            8 * pressure * (speed - 0.5),
            1.0 * (use.start_s < use.last_s),
            4 * (weighted_run_j(arrays, task, node) - own.run_j) * per_j,
            transfer_time_s(route.latency_s, route.s_per_bit, own.sent_bits) * per_s,
            4 * own.sent_bits * route.j_per_bit * per_j,
        )
        row = rows[place]
        for column, value in enumerate(features):
            row[column] = _squashed(value)
        for column, value in enumerate(shared):
            row[MAKESPAN + column] = rows[0, MAKESPAN + column] if place else _squashed(value)
    return count


@kernel(allocates=False, internal=True)
def foresee(arrays: Arrays, game: Game, task: int, node: int, omens: np.ndarray) -> None:
    """For a critic: `OMENS` signs of the cost to come, in the unit of the rewards.

    The first four are what the task, just observed, would cost on this node. The rest are how busy
    the nodes are, at the price that the later workflows put on time.
    """
    use, progress, makespan = game.use[node], progress_of(arrays, game, task), arrays.goal.makespan
    scale = 1 / (game.loss_scale * (1 if makespan else len(arrays.workflows)))
    so_far = _time_cost(arrays, task, progress.reached_s)
    for place, cost in enumerate(_time_costs(arrays, game, task, use.end_s)):
        omens[place] = scale * (cost - so_far)
    omens[3] = scale * use.spent
    booked_s = last_s = slow_s = owners_s = 0.0
    for other, standing in enumerate(game.standing):
        use = game.use[other]
        booked_s += standing.pull * use.booked_s
        last_s += standing.pull * use.last_s
        slow_s += use.booked_s / len(game.use)
        owners_s += (use.waiting > 0) * use.booked_s / len(game.use)
    price = scale * (1.0 if makespan else game.outlook[task].likely_slopes)
    for place, busy_s in enumerate((booked_s, last_s, slow_s, owners_s)):
        omens[4 + place] = price * busy_s


@kernel(allocates=False, internal=True, inlined=True)
def _flow(arrays: Arrays, task: int) -> np.record:
    return arrays.workflows[arrays.tasks[task].workflow]


@kernel(allocates=False, internal=True, inlined=True)
def _squashed(value: float) -> float:
    """Near zero the value itself, and never beyond `FEATURE_LIMIT`, even if infinite."""
    size = FEATURE_LIMIT - FEATURE_LIMIT**2 / (FEATURE_LIMIT + abs(value))
    return math.copysign(size, value) if size > 0 else 0.0


@kernel(allocates=False, internal=True, inlined=True)
def _gap(value: float, other: float) -> float:
    return 0.0 if value == other else value - other  # Both may be infinite.


@kernel(allocates=False, internal=True)
def _try_nodes(arrays: Arrays, game: Game, task: int) -> tuple[float, float, float]:
    """Time the task on every node. Gives the least end and cost, and the typical last finish."""
    soonest_s, least_spent, frontier_s = np.inf, np.inf, 0.0
    for node, use in enumerate(game.use):
        frontier_s += game.standing[node].pull * use.last_s
        use.end_s = use.ready_s = ready_s(arrays, game.schedule, task, node)
        if use.ready_s < np.inf:
            run_s = arrays.run_s[task, node]
            use.start_s = first_gap_s(arrays, game.timeline, node, use.ready_s, run_s)
            use.end_s = use.start_s + run_s + return_s(arrays, task, node)
            use.spent = 0.0
            if not arrays.goal.makespan:
                use.spent = placement_cost(arrays, game.schedule, task, node)
            soonest_s, least_spent = min(soonest_s, use.end_s), min(least_spent, use.spent)
    return soonest_s, least_spent, frontier_s


@kernel(allocates=False, internal=True, inlined=True)
def _time_cost(arrays: Arrays, task: int, end_s: float) -> float:
    return end_s if arrays.goal.makespan else time_cost(arrays.goal, _flow(arrays, task), end_s)


@kernel(allocates=False, internal=True)
def _time_costs(arrays: Arrays, game: Game, task: int, end_s: float) -> tuple[float, float, float]:
    """The cost of time if the task ends then: so far, with its tail, and with twice its tail."""
    progress = progress_of(arrays, game, task)
    return (
        _time_cost(arrays, task, max(progress.reached_s, end_s)),
        _time_cost(arrays, task, max(progress.projected_s, projected_s(game, task, end_s, 1.0))),
        _time_cost(arrays, task, max(progress.projected_s, projected_s(game, task, end_s, 2.0))),
    )


@kernel(allocates=False, internal=True)
def _prices(
    arrays: Arrays, game: Game, task: int, soonest_s: float, least_spent: float
) -> tuple[float, float]:
    """What a second costs, more as the deadline nears, and the task's unit of cost."""
    flow, unit_s = _flow(arrays, task), game.outlook[task].unit_s
    if arrays.goal.makespan:
        return 1.0, unit_s
    end_s = progress_of(arrays, game, task).projected_s
    end_s = max(end_s, projected_s(game, task, soonest_s, 1.0))
    more_s = (end_s - flow.release_s + unit_s) / 2
    steepest = (_time_cost(arrays, task, end_s + more_s) - _time_cost(arrays, task, end_s)) / more_s
    slope = 0.75 * least_time_cost_slope(flow) + 0.25 * steepest
    unit_cost = least_spent + slope * unit_s
    # With nothing to measure by, any cost at all is large.
    return slope, unit_cost if unit_cost > 0 else 1e-100


@kernel(allocates=False, internal=True)
def _shortlist(
    arrays: Arrays, game: Game, task: int, soonest_s: float, unit_cost: float, nodes: np.ndarray
) -> int:
    """Rate every node by the rule of thumb, which under `makespan` is HEFT's, and keep the best."""
    count, per_s = 0, 1 / game.outlook[task].unit_s
    for node, use in enumerate(game.use):
        if use.end_s == np.inf:
            continue
        use.rule = (use.end_s - soonest_s) * per_s
        if not arrays.goal.makespan:
            now, soon, _ = _time_costs(arrays, game, task, use.end_s)
            use.rule = _TIE_BREAK * use.rule + (use.spent + (now + soon) / 2) / unit_cost
        place = count
        while place > 0 and use.rule < game.use[nodes[place - 1]].rule:
            if place < len(nodes):
                nodes[place] = nodes[place - 1]
            place -= 1
        if place < len(nodes):
            nodes[place], count = node, min(count + 1, len(nodes))
    return count


@kernel(allocates=False, internal=True, inlined=True)
def _host(game: Game, child: int, hosts: np.ndarray, place: int) -> int:
    """The child may go where its parent may, or else to its own quickest node."""
    return hosts[place] if place < len(hosts) else game.outlook[child].quickest


@kernel(allocates=False, internal=True)
def _try_child(arrays: Arrays, game: Game, task: int, hosts: np.ndarray, soonest_s: float) -> None:
    """When the critical child could start on each host, and its own cost there."""
    if game.outlook[task].critical == NOBODY:
        return
    child = arrays.dependencies[game.outlook[task].critical].child
    few = arrays.tasks[child].end_in - arrays.tasks[child].first_in <= _MOST_PARENTS
    for place in range(len(hosts) + 1):
        host = _host(game, child, hosts, place)
        use, run_s = game.use[host], arrays.run_s[child, host]
        if few:
            from_s = ready_s(arrays, game.schedule, child, host)
        else:
            from_s = input_arrival_s(arrays, child, host)
        use.child_start_s = np.inf
        if from_s + run_s < np.inf:
            from_s = max(from_s, soonest_s)
            use.child_start_s = first_gap_s(arrays, game.timeline, host, from_s, run_s)
            use.child_cost = 0.0 if arrays.goal.makespan else own_cost(arrays, child, host)


@kernel(allocates=False, internal=True)
def _after(
    arrays: Arrays, game: Game, task: int, node: int, hosts: np.ndarray, slope: float
) -> tuple[float, float]:
    """With the task on this node: its critical child's least end, and the least cost of both."""
    row, use = game.outlook[task].critical, game.use[node]
    if row == NOBODY:
        return use.end_s, use.spent + slope * use.end_s
    given, least_s, least_cost = arrays.dependencies[row], np.inf, np.inf
    for place in range(len(hosts) + 1):
        host = _host(game, given.child, hosts, place)
        arrival_s = use.end_s + transfer_s(arrays, node, host, given.bits)
        end_s = max(arrival_s, game.use[host].child_start_s) + arrays.run_s[given.child, host]
        if end_s < np.inf:
            end_s += return_s(arrays, given.child, host)
            cost = use.spent + game.use[host].child_cost + slope * end_s
            if not arrays.goal.makespan:
                cost += transfer_cost(arrays, row, node, host)
            least_s, least_cost = min(least_s, end_s), min(least_cost, cost)
    return least_s, least_cost
