"""The min-cost flow behind the strategies and the planner's exchanges.

Each row (an executor) takes one column (a task) or stays idle. Column j holds `places[j]` rows,
and all columns drain through a hub that passes `budget` rows. Rows join one at a time, each by a
shortest augmenting path (Dijkstra's algorithm on reduced costs), so the flow is always optimal
for the rows so far.
"""

from typing import NamedTuple

import numpy as np

from offloom.core.kernel import kernel
from offloom.dispatch.pairs import IDLE, all_idle

_HUB = -2


class _Flow(NamedTuple):
    column_of: np.ndarray
    load: np.ndarray
    price: np.ndarray  # The dual of a column's places, plus that of the budget.
    first_row: np.ndarray  # With `next_row`, each column's rows as a linked list.
    next_row: np.ndarray


class _Search(NamedTuple):
    frontier: np.ndarray  # Tentative distances; infinite once a column is settled.
    barrier: np.ndarray  # A column's price; infinite once it is settled.
    via: np.ndarray  # The row, or the hub, from which a column is reached.
    settled: np.ndarray
    settled_at: np.ndarray


@kernel
def best_assignment(gain: np.ndarray, places: np.ndarray, budget: int) -> np.ndarray:
    """Each row's column, or `IDLE`, with the largest total gain. A gain of -inf forbids a pair."""
    rows, columns = gain.shape
    flow = _Flow(
        all_idle(rows),
        np.zeros(columns, np.int64),
        np.zeros(columns),
        all_idle(columns),
        all_idle(rows),
    )
    search = _Search(
        np.empty(columns),
        np.empty(columns),
        all_idle(columns),
        all_idle(columns),
        np.empty(columns),
    )
    hub_price = 0.0
    for row in range(rows if budget > 0 else 0):
        grew, hub_price = _add_row(gain, places, flow, search, row, budget > 0, hub_price)
        budget -= grew
    return flow.column_of


@kernel(inline="always")
def _add_row(
    gain: np.ndarray,
    places: np.ndarray,
    flow: _Flow,
    search: _Search,
    new_row: int,
    hub_open: bool,
    hub_price: float,
) -> tuple[bool, float]:
    """Whether one more row is placed than before, and the hub's new price."""
    _, load, price, first_row, next_row = flow
    frontier, barrier, via, settled, settled_at = search
    for j in range(len(price)):
        frontier[j], barrier[j], via[j] = price[j] - gain[new_row, j], price[j], new_row
    # The path ends with a row going idle, which at first is the new row, or at the open hub.
    end_at, idle_row = 0.0, new_row
    hub_at, hub_entry, count = np.inf, IDLE, 0
    while True:
        j, reached = _nearest(frontier, end_at)
        if j == IDLE:
            break
        if load[j] < places[j] and hub_entry == IDLE:
            hub_at, hub_entry = reached, j
            if hub_open:
                end_at, idle_row = reached, IDLE
                break
        frontier[j] = barrier[j] = np.inf
        settled[count], settled_at[count] = j, reached
        count += 1
        if j == hub_entry:
            _leave_hub(frontier, barrier, via, load, hub_at - hub_price)
        row = first_row[j]
        while row != IDLE:
            idle_at = reached + gain[row, j] - price[j]
            if idle_at < end_at:
                end_at, idle_row = idle_at, row
            _leave_row(frontier, barrier, via, gain, row, idle_at)
            row = next_row[row]
    for n in range(count):
        price[settled[n]] += end_at - settled_at[n]
    if hub_at < end_at:
        hub_price += end_at - hub_at
        for j in range(len(price)):
            price[j] = max(price[j], hub_price) if load[j] == places[j] else hub_price
    _shift_rows(flow, via, idle_row, hub_entry)
    return idle_row == IDLE, hub_price


@kernel
def _nearest(frontier: np.ndarray, bound: float) -> tuple[int, float]:
    nearest = IDLE
    for j in range(len(frontier)):
        if frontier[j] < bound:
            nearest, bound = j, frontier[j]
    return nearest, bound


@kernel
def _leave_row(
    frontier: np.ndarray,
    barrier: np.ndarray,
    via: np.ndarray,
    gain: np.ndarray,
    row: int,
    idle_at: float,
) -> None:
    for j in range(len(frontier)):
        reached, known = idle_at + barrier[j] - gain[row, j], frontier[j]
        via[j] = row if reached < known else via[j]
        frontier[j] = reached if reached < known else known


@kernel
def _leave_hub(
    frontier: np.ndarray, barrier: np.ndarray, via: np.ndarray, load: np.ndarray, offset: float
) -> None:
    """With the budget spent, a column can take a row only if another gives one up."""
    for j in range(len(frontier)):
        if load[j] == 0:
            frontier[j] = barrier[j] = np.inf  # It leads only back to the hub.
        elif offset + barrier[j] < frontier[j]:
            frontier[j], via[j] = offset + barrier[j], _HUB


@kernel(inline="always")
def _shift_rows(flow: _Flow, via: np.ndarray, idle_row: int, hub_entry: int) -> None:
    """Walk the path backwards, moving each row into the place that the last one left."""
    j = hub_entry if idle_row == IDLE else _move(flow, idle_row, IDLE)
    while j != IDLE:
        j = hub_entry if via[j] == _HUB else _move(flow, via[j], j)


@kernel
def _move(flow: _Flow, row: int, target: int) -> int:
    """Move a row to `target`, and return the column that it left."""
    column_of, load, _, first_row, next_row = flow
    source = column_of[row]
    if source != IDLE:
        load[source] -= 1
        if first_row[source] == row:
            first_row[source] = next_row[row]
        else:
            before = first_row[source]
            while next_row[before] != row:
                before = next_row[before]
            next_row[before] = next_row[row]
    column_of[row] = target
    if target != IDLE:
        load[target] += 1
        next_row[row], first_row[target] = first_row[target], row
    return source
