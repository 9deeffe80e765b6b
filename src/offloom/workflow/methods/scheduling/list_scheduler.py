"""List scheduling: take tasks in some order, and put each in the first gap of its best node."""

from typing import NamedTuple

import numpy as np

from offloom.core.jit.kernel import kernel
from offloom.workflow.arrays import NOBODY, Arrays
from offloom.workflow.model.accounts import placement_cost
from offloom.workflow.model.cost import mean_transfer_time_s, time_cost
from offloom.workflow.model.schedule import Schedule, ready_s, return_s
from offloom.workflow.model.timeline import Timeline, clear, first_gap_s, occupy

_PLACES = 9


class Rule(NamedTuple):
    """How a list scheduler scores a node. The defaults of `plain_rule` give HEFT or greedy."""

    by_cost: bool
    """Whether to score by what the task adds to its workflow's cost, or else by its finish."""
    tier: np.ndarray
    """[task, node]. Only the lowest tier with a feasible node is scored."""
    delay_weight: np.ndarray
    """[workflow]: what a second of delay is charged, beyond the model's cost."""
    tail_s: np.ndarray
    """[task]: how long its workflow is expected to go on after it."""


def plain_rule(arrays: Arrays, by_cost: bool = False) -> Rule:
    """A rule that takes any node, by earliest finish or, if `by_cost`, by least cost."""
    tasks, nodes = arrays.run_s.shape
    tier = np.zeros((tasks, nodes), np.float32)
    return Rule(by_cost, tier, np.zeros(len(arrays.workflows)), np.zeros(tasks))


def ranks_s(arrays: Arrays) -> np.ndarray:
    """HEFT's upward ranks: the longest way to the end, in mean run and transfer times."""
    rank_s = np.empty(len(arrays.tasks))
    _fill_ranks(arrays, rank_s)
    return rank_s.round(_PLACES)


@kernel(allocates=False)
def _fill_ranks(arrays: Arrays, rank_s: np.ndarray) -> None:
    pairs, latency_s, s_per_bit = 0, 0.0, 0.0
    for sender in range(len(arrays.nodes)):
        for receiver in range(len(arrays.nodes)):
            route = arrays.routes[sender, receiver]
            if sender != receiver and route.via != NOBODY:
                pairs += 1
                latency_s += route.latency_s
                s_per_bit += route.s_per_bit
    for task in arrays.order[::-1]:
        able, total_s, rest_s = 0, 0.0, 0.0
        for run_s in arrays.run_s[task]:
            if run_s < np.inf:
                able += 1
                total_s += run_s
        for out in range(arrays.tasks[task].first_out, arrays.tasks[task].end_out):
            given = arrays.dependencies[arrays.outgoing[out]]
            delay_s = mean_transfer_time_s(latency_s, s_per_bit, pairs, given.bits)
            rest_s = max(rest_s, delay_s + rank_s[given.child])
        rank_s[task] = total_s / able + rest_s


@kernel(allocates=False, internal=True, inlined=True)
def node_score(
    arrays: Arrays, rule: Rule, task: int, node: int, start_s: float, cost: float
) -> float:
    """What the rule minimises, for a task that would start then and have this placement cost."""
    score = start_s + arrays.run_s[task, node]
    if rule.by_cost:
        flow = arrays.tasks[task].workflow
        end_s = score + return_s(arrays, task, node) + rule.tail_s[task]
        score = time_cost(arrays.goal, arrays.workflows[flow], end_s)
        score += rule.delay_weight[flow] * end_s
    return np.rint((score + cost) * 10.0**_PLACES)


@kernel(allocates=False, internal=True)
def _best_node(
    arrays: Arrays, rule: Rule, timeline: Timeline, schedule: Schedule, task: int
) -> tuple[int, float]:
    best, best_node, best_start_s = (np.float32(np.inf), np.inf), NOBODY, 0.0
    for node in range(len(arrays.nodes)):
        tier = rule.tier[task, node]
        start_s = ready_s(arrays, schedule, task, node) if tier <= best[0] else np.inf
        if start_s == np.inf:
            continue
        cost = placement_cost(arrays, schedule, task, node) if rule.by_cost else 0.0
        # Waiting for a gap never lowers a score, so most nodes lose before the search for one.
        if (tier, node_score(arrays, rule, task, node, start_s, cost)) < best:
            start_s = first_gap_s(arrays, timeline, node, start_s, arrays.run_s[task, node])
            found = tier, node_score(arrays, rule, task, node, start_s, cost)
            if found < best:
                best, best_node, best_start_s = found, node, start_s
    return best_node, best_start_s


@kernel(allocates=False)
def list_schedule(
    arrays: Arrays,
    rule: Rule,
    order: np.ndarray,
    timeline: Timeline,
    schedule: Schedule,
    afresh: bool,
) -> int:
    """Place the tasks in `order`. Gives the first that has no feasible node, or `NOBODY`.

    Unless `afresh`, they join the tasks that are placed already.
    """
    if afresh:
        clear(timeline, schedule)
    for task in order:
        node, start_s = _best_node(arrays, rule, timeline, schedule, task)
        if node == NOBODY:
            return task
        occupy(arrays, timeline, schedule, task, node, start_s)
    return NOBODY
