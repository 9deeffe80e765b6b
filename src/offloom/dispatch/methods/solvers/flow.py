"""The min-cost flow behind the strategies and the planner's exchanges.

Each row (an executor) takes one column (a task) or stays idle. Column j holds `places[j]` rows,
and all columns drain through a hub that passes `budget` rows. Rows join one at a time, each by a
shortest augmenting path (Dijkstra's algorithm on reduced costs), so the flow is always optimal
for the rows so far.
"""

from typing import NamedTuple

import numpy as np

from offloom.core.jit.kernel import kernel
from offloom.core.search.deadline import silent_alarm, spend
from offloom.dispatch.model.pairs import IDLE, all_idle

_HUB = -2


class _Flow(NamedTuple):
    column_of: np.ndarray
    load: np.ndarray
    price: np.ndarray  # The dual of a column's places, plus that of the budget.
    first_row: np.ndarray  # With `next_row`, each column's rows as a linked list.
    next_row: np.ndarray
    line: np.ndarray  # Each row's line in the table of gains.


class _Search(NamedTuple):
    frontier: np.ndarray  # Tentative distances; infinite once a column is settled.
    open_price: np.ndarray  # A column's price; infinite once it is settled.
    via: np.ndarray  # The row, or the hub, from which a column is reached.
    settled: np.ndarray
    settled_at: np.ndarray


@kernel
def best_assignment(gain: np.ndarray, places: np.ndarray, budget: int) -> np.ndarray:
    """Each row's column, or `IDLE`, with the largest total gain. A gain of -inf forbids a pair."""
    return add_rows(gain, np.arange(len(gain)), places, budget, silent_alarm())[0]


@kernel
def add_rows(
    gain: np.ndarray, order: np.ndarray, places: np.ndarray, budget: int, alarm: np.ndarray
) -> tuple[np.ndarray, np.ndarray, float]:
    """Each row's column; its dual value, which includes the hub's price; and that price.

    The rows join in this `order`, until the alarm stops them.
    """
    rows, columns = gain.shape
    flow, search = _empty_flow(order, np.zeros(columns))
    hub_price = 0.0
    for row in range(rows if budget > 0 else 0):
        if spend(alarm, 0):
            break
        idle_row, hub_price = _add_row(
            gain, places, flow, search, row, budget > 0, hub_price, alarm
        )
        budget -= idle_row == IDLE
    column_of, value = all_idle(rows), np.full(rows, hub_price)
    for row, j in enumerate(flow.column_of):
        if j != IDLE:
            column_of[order[row]] = j
            value[order[row]] += gain[order[row], j] - flow.price[j]
    return column_of, value, hub_price


@kernel
def fill_vacancies(
    by_column: np.ndarray,
    places: np.ndarray,
    start_price: np.ndarray,
    budget: int,
    column_of: np.ndarray,
    value: np.ndarray,
    hub_price: float,
    alarm: np.ndarray,
) -> None:
    """Make the result of `add_rows` on gains less `start_price` optimal for the true gains.

    Only the empty places that had a start price stand in the way. With the table transposed,
    places are rows and `value` is the columns' price, so each such place joins as a row does.
    """
    flow, search = _empty_flow(all_idle(len(column_of) + 1), value)
    vacant, one_each = places.copy(), np.full(len(column_of), 1, np.int64)
    taken = 0
    for i, j in enumerate(column_of):
        if j != IDLE:
            flow.line[taken] = j
            _move(flow, taken, i)
            vacant[j] -= 1
            taken += 1
    spare = taken
    for j in range(len(places)):
        for _ in range(vacant[j] if start_price[j] > 0 else 0):
            if spend(alarm, 0):
                break
            flow.line[spare] = j
            spare, hub_price = _add_row(
                by_column, one_each, flow, search, spare, taken < budget, hub_price, alarm
            )
            if spare == IDLE:
                spare = taken = taken + 1
            elif flow.line[spare] == j:
                break  # The column's other places would stay empty too.
    for i, place in enumerate(flow.first_row):
        column_of[i] = IDLE if place == IDLE else flow.line[place]


@kernel(internal=True)
def _empty_flow(line: np.ndarray, price: np.ndarray) -> tuple[_Flow, _Search]:
    rows, columns = len(line), len(price)
    load = np.zeros(columns, np.int64)
    flow = _Flow(all_idle(rows), load, price, all_idle(columns), all_idle(rows), line)
    frontier, open_price, settled_at = np.empty(columns), np.empty(columns), np.empty(columns)
    return flow, _Search(frontier, open_price, all_idle(columns), all_idle(columns), settled_at)


@kernel(allocates=False, internal=True, inlined=True)
def _add_row(
    gain: np.ndarray,
    places: np.ndarray,
    flow: _Flow,
    search: _Search,
    new_row: int,
    hub_open: bool,
    hub_price: float,
    alarm: np.ndarray,
) -> tuple[int, float]:
    """The row that is left idle (`IDLE` if one more row is placed), and the hub's new price."""
    _, load, price, first_row, next_row, line = flow
    own, scans = line[new_row], 2
    frontier, open_price, via, settled, settled_at = search
    for j in range(len(price)):
        frontier[j], open_price[j], via[j] = price[j] - gain[own, j], price[j], new_row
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
        frontier[j] = open_price[j] = np.inf
        settled[count], settled_at[count] = j, reached
        count += 1
        if j == hub_entry:
            _leave_hub(frontier, open_price, via, load, hub_at - hub_price)
        row = first_row[j]
        while row != IDLE:
            idle_at = reached + gain[line[row], j] - price[j]
            if idle_at < end_at:
                end_at, idle_row = idle_at, row
            _leave_row(frontier, open_price, via, gain, line[row], row, idle_at)
            row, scans = next_row[row], scans + 1
    for n in range(count):
        price[settled[n]] += end_at - settled_at[n]
    if hub_at < end_at:
        hub_price += end_at - hub_at
        for j in range(len(price)):
            price[j] = max(price[j], hub_price) if load[j] == places[j] else hub_price
    _shift_rows(flow, via, idle_row, hub_entry)
    spend(alarm, scans * len(price))
    return idle_row, hub_price


@kernel(allocates=False, internal=True)
def _nearest(frontier: np.ndarray, bound: float) -> tuple[int, float]:
    """The nearest unsettled column and its distance, or `IDLE` if none is within `bound`."""
    nearest = IDLE
    for j in range(len(frontier)):
        if frontier[j] < bound:
            nearest, bound = j, frontier[j]
    return nearest, bound


@kernel(allocates=False, internal=True)
def _leave_row(
    frontier: np.ndarray,
    open_price: np.ndarray,
    via: np.ndarray,
    gain: np.ndarray,
    line: int,
    row: int,
    idle_at: float,
) -> None:
    """Relax the edges from `row`, which the path has reached at `idle_at`, to every column."""
    for j in range(len(frontier)):
        reached, known = idle_at + open_price[j] - gain[line, j], frontier[j]
        via[j] = row if reached < known else via[j]
        frontier[j] = reached if reached < known else known


@kernel(allocates=False, internal=True)
def _leave_hub(
    frontier: np.ndarray, open_price: np.ndarray, via: np.ndarray, load: np.ndarray, offset: float
) -> None:
    """With the budget spent, a column can take a row only if another gives one up."""
    for j in range(len(frontier)):
        if load[j] == 0:
            frontier[j] = open_price[j] = np.inf  # It leads only back to the hub.
        elif offset + open_price[j] < frontier[j]:
            frontier[j], via[j] = offset + open_price[j], _HUB


@kernel(allocates=False, internal=True, inlined=True)
def _shift_rows(flow: _Flow, via: np.ndarray, idle_row: int, hub_entry: int) -> None:
    """Walk the path backwards, moving each row into the place that the last one left."""
    j = hub_entry if idle_row == IDLE else _move(flow, idle_row, IDLE)
    while j != IDLE:
        j = hub_entry if via[j] == _HUB else _move(flow, via[j], j)


@kernel(allocates=False, internal=True)
def _move(flow: _Flow, row: int, target: int) -> int:
    """Move a row to `target`, and return the column that it left."""
    column_of, load, _, first_row, next_row, _ = flow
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
