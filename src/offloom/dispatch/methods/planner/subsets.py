"""The best plan for a small fleet, by dynamic programming over subsets of its executors."""

import numpy as np

from offloom.core.jit.kernel import kernel
from offloom.core.search.deadline import Deadline
from offloom.dispatch.methods.solvers.assignment import has_light_tasks, reassign_light_tasks
from offloom.dispatch.model.assignment_costs import AssignmentCosts, net_gain
from offloom.dispatch.model.cost import residual_after
from offloom.dispatch.model.pairs import all_idle

MOST_EXECUTORS = 12
_BLOCK = np.uint64(8)


def optimal_plan(costs: AssignmentCosts, deadline: Deadline) -> np.ndarray | None:
    """Each executor's task in the best plan, or None if the fleet is too large or time is up."""
    if deadline.stopped:
        return None
    if len(fleet := useful_executors(costs, 0, len(costs.weight))) > MOST_EXECUTORS:
        return None
    task_of = _best_by_subsets(costs, fleet)
    if has_light_tasks(costs.weight):

        def solve_part(executors: np.ndarray, tasks: np.ndarray) -> np.ndarray:
            part = costs.part(executors, tasks)
            return _best_by_subsets(part, useful_executors(part, 0, len(tasks)))

        reassign_light_tasks(task_of, costs.weight, solve_part, deadline)
    return task_of


@kernel
def useful_executors(costs: AssignmentCosts, first: int, end: int) -> np.ndarray:
    """The executors that gain at some task in `range(first, end)`."""
    chance, cost, weight, _ = costs
    useful, count = all_idle(len(chance)), 0
    for i in range(len(chance)):
        for j in range(first, end):
            if net_gain(weight[j], chance[i, j], cost[i, j]) > 0:
                useful[count] = i
                count += 1
                break
    return useful[:count]


@kernel
def _best_by_subsets(costs: AssignmentCosts, fleet: np.ndarray) -> np.ndarray:
    """Each executor's task. Bit b of a subset stands for executor `fleet[b]`."""
    candidates = _candidates(costs, fleet)
    tasks = np.nonzero(candidates)[0]  # Numba's `flatnonzero` would make each run load SciPy.
    everyone = (1 << len(fleet)) - 1
    teams, values = all_idle(everyone + 1), np.empty(everyone + 1)
    # best[n, subset] is the most that the subset can earn at the first n tasks.
    best = np.zeros((len(tasks) + 1, everyone + 1))
    for n in range(len(tasks) - 1):  # The last task is needed for the whole fleet alone.
        count = _list_teams(costs, fleet, tasks[n], candidates[tasks[n]], teams, values)
        _add_task(best[n], best[n + 1], teams[:count], values)
    task_of, free = all_idle(len(costs.chance)), everyone
    for n in range(len(tasks) - 1, -1, -1):
        count = _list_teams(costs, fleet, tasks[n], candidates[tasks[n]] & free, teams, values)
        team = _best_team(best[n], free, teams[:count], values)
        free ^= team
        for bit in range(len(fleet)):
            if team >> bit & 1:
                task_of[fleet[bit]] = tasks[n]
    return task_of


@kernel(internal=True)
def _candidates(costs: AssignmentCosts, fleet: np.ndarray) -> np.ndarray:
    """For each task, as bits, the executors that have it among their n best, in a fleet of n.

    The others can fill only n - 1 tasks, so no executor ever needs a task outside its n best.
    """
    chance, cost, weight, _ = costs
    candidates = np.zeros(len(weight), np.int64)
    for bit, i in enumerate(fleet):
        for _ in range(len(fleet)):
            top, top_gain = -1, 0.0
            for j in range(len(weight)):
                gain = net_gain(weight[j], chance[i, j], cost[i, j])
                if gain > top_gain and not candidates[j] >> bit & 1:
                    top, top_gain = j, gain
            if top >= 0:
                candidates[top] |= 1 << bit
    return candidates


@kernel(internal=True)
def _list_teams(
    costs: AssignmentCosts,
    fleet: np.ndarray,
    j: int,
    allowed: int,
    teams: np.ndarray,
    values: np.ndarray,
) -> int:
    """Fill in task j's teams, the empty one first, and return how many there are."""
    chance, cost, weight, places = costs
    residual, size = np.empty(len(teams)), np.empty(len(teams), np.int64)
    teams[0], values[0], residual[0], size[0] = 0, 0.0, weight[j], 0
    count = 1
    for bit, i in enumerate(fleet):
        for smaller in range(count if allowed >> bit & 1 else 0):
            gain = net_gain(residual[smaller], chance[i, j], cost[i, j])
            if size[smaller] < places[j] and gain > 0:
                teams[count], values[count] = teams[smaller] | 1 << bit, values[smaller] + gain
                residual[count] = residual_after(residual[smaller], chance[i, j])
                size[count] = size[smaller] + 1
                count += 1
    return count


@kernel(internal=True)
def _add_task(before: np.ndarray, after: np.ndarray, teams: np.ndarray, values: np.ndarray) -> None:
    """For every subset, the most that it earns if one of `teams` in it serves a further task."""
    for n in range(len(teams)):
        team, value = np.uint64(teams[n]), values[n]
        # A team without the first three executors leaves 8 subsets side by side, which vectorises.
        size = _BLOCK if team % _BLOCK == 0 and len(before) >= _BLOCK else np.uint64(1)
        rest = others = (np.uint64(len(before)) - size) ^ team
        while True:  # Unsigned, so that indexing needs no test for negatives.
            joined = rest | team
            if size == 1:
                after[joined] = max(after[joined], before[rest] + value)
            else:
                for k in range(_BLOCK):
                    after[joined + k] = max(after[joined + k], before[rest + k] + value)
            if not rest:
                break
            rest = (rest - np.uint64(1)) & others


@kernel(internal=True)
def _best_team(before: np.ndarray, free: int, teams: np.ndarray, values: np.ndarray) -> int:
    """The team that the best plan for the executors in `free` sends to the last task."""
    team, most = 0, -np.inf
    for n in range(len(teams)):
        earned = before[free ^ teams[n]] + values[n]
        if earned > most:
            team, most = teams[n], earned
    return team
