"""The steps of the search for larger fleets, as kernels.

A step frees at most one executor from each task, and lets the flow give each task at most one
back. Gains are then exact and independent, so one step makes the best of all cycles and chains of
such moves at once. Noise on the gains, fading to nothing, leads out of local optima.
"""

import numpy as np

from offloom.core.jit.kernel import kernel
from offloom.core.search.rng import below, uniform
from offloom.dispatch.methods.solvers.flow import best_assignment
from offloom.dispatch.model.assignment_costs import AssignmentCosts, net_gain, value_and_residuals
from offloom.dispatch.model.cost import added_weight, residual_after
from offloom.dispatch.model.pairs import IDLE, all_idle

_FREEING_CHANCE = 0.7
_FIRST_NOISE = 0.3
_NOISELESS_SHARE = 0.3


@kernel
def anneal(
    costs: AssignmentCosts, task_of: np.ndarray, progress: np.ndarray, width: int, rng: np.ndarray
) -> None:
    """Take one step for each item of `progress`, which runs from 0 to 1 over a whole run.

    The noise fades with the progress, and the last steps have none.
    """
    for share in progress:
        noise = _FIRST_NOISE * max(0.0, 1 - share / (1 - _NOISELESS_SHARE)) ** 2
        exchange(costs, task_of, width, _FREEING_CHANCE, noise, rng)


@kernel
def exchange(
    costs: AssignmentCosts,
    task_of: np.ndarray,
    width: int,
    freeing_chance: float,
    noise: float,
    rng: np.ndarray,
) -> None:
    """One step on `width` random tasks. Without noise it never makes the plan worse."""
    rows, tasks, residual = open_places(costs, task_of, width, freeing_chance, rng)
    gain = np.empty((len(rows), len(tasks)))
    fill_gains(costs, rows, tasks, residual, noise, rng, gain)
    one_each = np.full(len(tasks), 1, np.int64)
    for row, column in enumerate(best_assignment(gain, one_each, len(rows))):
        if column != IDLE:
            task_of[rows[row]] = tasks[column]


@kernel
def open_places(
    costs: AssignmentCosts, task_of: np.ndarray, width: int, freeing_chance: float, rng: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Begin a step: pick up to `width` tasks, and make room at each by freeing one of its team.

    Returns the executors to place (those freed, and up to `width` idle ones), the tasks picked, and
    the residual at every task.
    """
    tasks = _sample(np.arange(len(costs.weight)), width, rng)
    load, member = np.zeros(len(costs.weight), np.int64), all_idle(len(costs.weight))
    rows, idle = all_idle(len(task_of)), 0
    for i, j in enumerate(task_of):
        if j == IDLE:
            rows[idle] = i
            idle += 1
        else:
            load[j] += 1
            if load[j] == 1 or below(rng, load[j]) == 0:  # Each member is as likely.
                member[j] = i
    count = len(_sample(rows[:idle], width, rng))
    for j in tasks:
        if load[j] == costs.places[j] or (load[j] and uniform(rng) < freeing_chance):
            task_of[member[j]], rows[count] = IDLE, member[j]
            count += 1
    return rows[:count], tasks, value_and_residuals(costs, task_of)[1]


@kernel(allocates=False)
def fill_gains(
    costs: AssignmentCosts,
    rows: np.ndarray,
    tasks: np.ndarray,
    residual: np.ndarray,
    noise: float,
    rng: np.ndarray,
    gain: np.ndarray,
) -> None:
    """Write what each of a step's executors would add at each of its tasks."""
    chance, cost, _, _ = costs
    for row, i in enumerate(rows):
        for column, j in enumerate(tasks):
            worth = added_weight(residual[j], chance[i, j])
            if noise > 0:
                worth *= 1 + noise * (uniform(rng) - 0.5)
            gain[row, column] = worth - cost[i, j] if worth > cost[i, j] else -np.inf


@kernel
def place_idle(costs: AssignmentCosts, task_of: np.ndarray) -> None:
    """Each idle executor in turn joins the task where it adds most. This is the quickest plan."""
    chance, cost, _, places = costs
    residual, room = value_and_residuals(costs, task_of)[1], places.copy()
    for j in task_of:
        if j != IDLE:
            room[j] -= 1
    for i in range(len(task_of)):
        if task_of[i] == IDLE:
            best, most = IDLE, 0.0
            for j in range(len(room)):
                gain = net_gain(residual[j], chance[i, j], cost[i, j])
                if gain > most and room[j] > 0:
                    best, most = j, gain
            if best != IDLE:
                task_of[i] = best
                room[best] -= 1
                residual[best] = residual_after(residual[best], chance[i, best])


@kernel(internal=True)
def _sample(items: np.ndarray, most: int, rng: np.ndarray) -> np.ndarray:
    """Move a random `most` of the items to the front, and return them."""
    for place in range(most if most < len(items) else 0):
        other = place + below(rng, len(items) - place)
        items[place], items[other] = items[other], items[place]
    return items[:most]
