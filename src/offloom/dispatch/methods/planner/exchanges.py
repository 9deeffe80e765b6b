"""Search for larger fleets.

A step frees at most one executor from each task, and lets the flow give each task at most one
back. Gains are then exact and independent, so one step makes the best of all cycles and chains of
such moves at once. Noise on the gains, fading to nothing, leads out of local optima.
"""

import numpy as np

from offloom.core.jit.kernel import kernel
from offloom.core.search.rng import below, uniform
from offloom.dispatch.methods.planner.teams import Market
from offloom.dispatch.methods.solvers.flow import best_assignment
from offloom.dispatch.model.pairs import IDLE, all_idle

_FREEING_CHANCE = 0.7
_FIRST_NOISE = 0.3
_QUIET_SHARE = 0.3


@kernel
def objective(market: Market, task_of: np.ndarray) -> float:
    at_stake, earned = market.weight.copy(), 0.0
    for i, j in enumerate(task_of):
        if j != IDLE:
            earned += at_stake[j] * market.chance[i, j] - market.cost[i, j]
            at_stake[j] *= 1 - market.chance[i, j]
    return earned


@kernel
def anneal(
    market: Market, task_of: np.ndarray, progress: np.ndarray, width: int, rng: np.ndarray
) -> None:
    """Take a step for each share of a run in `progress`. The run's last steps have no noise."""
    for share in progress:
        noise = _FIRST_NOISE * max(0.0, 1 - share / (1 - _QUIET_SHARE)) ** 2
        exchange(market, task_of, width, _FREEING_CHANCE, noise, rng)


@kernel
def exchange(
    market: Market,
    task_of: np.ndarray,
    width: int,
    freeing_chance: float,
    noise: float,
    rng: np.ndarray,
) -> None:
    """One step on `width` random tasks. Without noise it never makes the plan worse."""
    rows, tasks, at_stake = open_places(market, task_of, width, freeing_chance, rng)
    gain = np.empty((len(rows), len(tasks)))
    fill_gains(market, rows, tasks, at_stake, noise, rng, gain)
    one_each = np.full(len(tasks), 1, np.int64)
    for row, column in enumerate(best_assignment(gain, one_each, len(rows))):
        if column != IDLE:
            task_of[rows[row]] = tasks[column]


@kernel
def open_places(
    market: Market, task_of: np.ndarray, width: int, freeing_chance: float, rng: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Begin a step. Returns its executors, its tasks, and the weight at stake at every task."""
    tasks = _sample(np.arange(len(market.weight)), width, rng)
    rows = _free_executors(market, task_of, tasks, width, freeing_chance, rng)
    return rows, tasks, _at_stake(market, task_of)


@kernel
def fill_gains(
    market: Market,
    rows: np.ndarray,
    tasks: np.ndarray,
    at_stake: np.ndarray,
    noise: float,
    rng: np.ndarray,
    gain: np.ndarray,
) -> None:
    """Write what each of a step's executors would add at each of its tasks."""
    chance, cost, _, _ = market
    for row, i in enumerate(rows):
        for column, j in enumerate(tasks):
            worth = at_stake[j] * chance[i, j]
            if noise > 0:
                worth *= 1 + noise * (uniform(rng) - 0.5)
            gain[row, column] = worth - cost[i, j] if worth > cost[i, j] else -np.inf


@kernel
def place_idle(market: Market, task_of: np.ndarray) -> None:
    """Each idle executor in turn joins the task where it adds most. This is the quickest plan."""
    chance, cost, _, places = market
    at_stake, room = _at_stake(market, task_of), places.copy()
    for j in task_of:
        if j != IDLE:
            room[j] -= 1
    for i in range(len(task_of)):
        if task_of[i] == IDLE:
            best, most = IDLE, 0.0
            for j in range(len(room)):
                gain = at_stake[j] * chance[i, j] - cost[i, j]
                if gain > most and room[j] > 0:
                    best, most = j, gain
            if best != IDLE:
                task_of[i] = best
                room[best] -= 1
                at_stake[best] *= 1 - chance[i, best]


@kernel
def _at_stake(market: Market, task_of: np.ndarray) -> np.ndarray:
    at_stake = market.weight.copy()
    for i, j in enumerate(task_of):
        if j != IDLE:
            at_stake[j] *= 1 - market.chance[i, j]
    return at_stake


@kernel
def _free_executors(
    market: Market,
    task_of: np.ndarray,
    tasks: np.ndarray,
    most_idle: int,
    freeing_chance: float,
    rng: np.ndarray,
) -> np.ndarray:
    """Make room at each of `tasks`, and return those freed with some that were idle."""
    load, member = np.zeros(len(market.weight), np.int64), all_idle(len(market.weight))
    rows, idle = all_idle(len(task_of)), 0
    for i, j in enumerate(task_of):
        if j == IDLE:
            rows[idle] = i
            idle += 1
        else:
            load[j] += 1
            if load[j] == 1 or below(rng, load[j]) == 0:  # Each member is as likely.
                member[j] = i
    count = len(_sample(rows[:idle], most_idle, rng))
    for j in tasks:
        if load[j] == market.places[j] or (load[j] and uniform(rng) < freeing_chance):
            task_of[member[j]], rows[count] = IDLE, member[j]
            count += 1
    return rows[:count]


@kernel
def _sample(items: np.ndarray, most: int, rng: np.ndarray) -> np.ndarray:
    """Move a random `most` of the items to the front, and return them."""
    for place in range(most if most < len(items) else 0):
        other = place + below(rng, len(items) - place)
        items[place], items[other] = items[other], items[place]
    return items[:most]
