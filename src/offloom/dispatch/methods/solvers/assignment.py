"""The best assignment at any size and any spread of weights, within a time limit.

From zero prices, the flow's paths grow with the problem, and its time with the cube. So a large
problem takes its first prices from a sample of half its rows and columns, solved in the same way.
The flow corrects those prices, and the result is as exact as without them.
"""

from collections.abc import Callable

import numpy as np

from offloom.core.jit.kernel import kernel
from offloom.core.search.deadline import Deadline, spend
from offloom.dispatch.methods.solvers import flow
from offloom.dispatch.model.pairs import IDLE

WEIGHT_RESOLUTION = 1e-8
"""Beside a task's weight, rounding hides the choices among tasks this much lighter."""

_MOST_PLAIN_PAIRS = 10_000
_MOST_UNSAMPLED_WORK = 20_000_000
_LEAST_SAMPLED_COLUMNS = 16


def one_call_suffices(executors: int, weight: np.ndarray, deadline: Deadline) -> bool:
    """Whether one call of the flow's kernel will do, which spares a small round some overhead."""
    small = executors * len(weight) <= _MOST_PLAIN_PAIRS
    return small and not deadline.limit_s and not has_light_tasks(weight)


def assign(
    gain: np.ndarray, places: np.ndarray, budget: int, weight: np.ndarray, deadline: Deadline
) -> np.ndarray:
    """As `flow.best_assignment`, for columns of these weights. Out of time, it ends greedily."""
    column_of = _solve(gain, places, budget, deadline)[0]

    def solve_part(rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        left = budget - (len(gain) - len(rows))
        return _solve(gain[np.ix_(rows, columns)], places[columns], left, deadline)[0]

    reassign_light_tasks(column_of, weight, solve_part, deadline)
    if deadline.stopped:
        _place_greedily(gain, places, budget, column_of)
    return column_of


@kernel
def has_light_tasks(weight: np.ndarray) -> bool:
    """Whether some task is lighter than `WEIGHT_RESOLUTION` times the heaviest."""
    least, most = np.inf, 0.0
    for value in weight:
        least, most = min(least, value), max(most, value)
    return least < most * WEIGHT_RESOLUTION


def reassign_light_tasks(
    task_of: np.ndarray,
    weight: np.ndarray,
    solve: Callable[[np.ndarray, np.ndarray], np.ndarray],
    deadline: Deadline,
) -> None:
    """Keep the heavy tasks' teams, and let `solve(executors, tasks)` plan the light ones again.

    Rounding hides their share of a sum with the heavy ones. This repeats among the light tasks.
    """
    tasks = np.arange(len(weight))
    while has_light_tasks(weight[tasks]) and not deadline.stopped:
        light = weight < weight[tasks].max() * WEIGHT_RESOLUTION
        executors, tasks = np.flatnonzero((task_of == IDLE) | light[task_of]), np.flatnonzero(light)
        found = solve(executors, tasks)
        if not deadline.stopped:
            task_of[executors] = np.where(found == IDLE, IDLE, tasks[found])


def _solve(
    gain: np.ndarray, places: np.ndarray, budget: int, deadline: Deadline
) -> tuple[np.ndarray, np.ndarray]:
    """Each row's column and its dual value. The values mean nothing once time has run out."""
    rows, columns = gain.shape
    work = gain.size * min(rows, budget, int(places.sum()))
    if work <= _MOST_UNSAMPLED_WORK or columns < _LEAST_SAMPLED_COLUMNS:
        return flow.add_rows(gain, np.arange(rows), places, budget, deadline.alarm)[:2]
    unfinished = np.full(rows, IDLE, np.int64), np.zeros(rows)
    if deadline.stopped:
        return unfinished
    # Every other row and column in order of merit, so that the sample resembles the whole.
    some_rows, some_columns = (np.argsort(-gain.max(axis), kind="stable")[::2] for axis in (1, 0))
    lines = gain[some_rows]
    sample = lines.take(some_columns, axis=1)
    _, value = _solve(sample, places[some_columns], -(-budget // 2), deadline)
    if deadline.stopped:
        return unfinished
    lines -= value[:, None]
    start_price = lines.max(axis=0, initial=0.0)
    del lines, sample
    charged = gain - start_price
    order = np.argsort(-charged.max(axis=1), kind="stable")
    column_of, value, hub_price = flow.add_rows(charged, order, places, budget, deadline.alarm)
    by_column = charged.reshape(columns, rows)
    if _transpose(gain, by_column, deadline.alarm):
        flow.fill_vacancies(
            by_column, places, start_price, budget, column_of, value, hub_price, deadline.alarm
        )
    return column_of, value


@kernel
def _transpose(source: np.ndarray, target: np.ndarray, alarm: np.ndarray) -> bool:
    """Copy in bands that fit the processor's cache. False if time ran out."""
    rows, columns = source.shape
    for first in range(0, rows, 32):
        if spend(alarm, 64 * columns):
            return False
        for j in range(columns):
            for i in range(first, min(first + 32, rows)):
                target[j, i] = source[i, j]
    return True


@kernel
def _place_greedily(
    gain: np.ndarray, places: np.ndarray, budget: int, column_of: np.ndarray
) -> None:
    """Each idle row in turn takes its best column that has room."""
    room = places.copy()
    for j in column_of:
        if j != IDLE:
            room[j] -= 1
            budget -= 1
    for i in range(len(gain)):
        if column_of[i] == IDLE and budget > 0:
            most = 0.0
            for j in range(len(room)):
                if gain[i, j] > most and room[j] > 0:
                    column_of[i], most = j, gain[i, j]
            if column_of[i] != IDLE:
                room[column_of[i]] -= 1
                budget -= 1
