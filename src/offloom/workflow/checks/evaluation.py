"""Timing and scoring decisions: for a user's own search, and for plan files without starts."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from offloom.core.errors import InputError
from offloom.core.jit.kernel import kernel
from offloom.workflow.arrays import NOBODY, Arrays, Conditions
from offloom.workflow.model.accounts import ACCOUNT, score_schedule
from offloom.workflow.model.conditions import memory_left
from offloom.workflow.model.schedule import Schedule, empty_schedule, ready_s
from offloom.workflow.model.simulator.scoring import Rank
from offloom.workflow.model.simulator.simulation import Simulation, decisions_from, has_streams
from offloom.workflow.model.simulator.steady_state import settle, short_simulation
from offloom.workflow.model.timeline import Timeline, clear, first_gap_s, new_timeline, occupy
from offloom.workflow.schema import WorkflowInstance

_TIMED, _INFEASIBLE, _BAD_NODE, _BAD_ORDER = range(4)
# Between the ranks of a stream's tasks: so little that an earlier frame always goes first.
_RANK_STEP = 1e-7


class Evaluation(NamedTuple):
    """What `evaluate` returns."""

    late: int
    """Hard deadlines missed, plus the number of workflows if streams cannot be sustained. Compare
    `(late, loss)`, which is `evaluation[:2]`."""
    loss: float
    schedule: Schedule


def evaluate(
    instance: WorkflowInstance, node: ArrayLike, order: ArrayLike | None = None
) -> Evaluation:
    """Time and score a choice of a node for each task, for use in your own search.

    Parameters
    ----------
    instance
        A workflow instance, its dict or its path.
    node
        A node index for each task, in the order of `instance.task_ids()`.
    order
        Every task number once, parents first. Each node starts its tasks in this order, as early
        as it can. The default is `instance.arrays.order`. With streams no core idles: it takes the
        ready task of the earliest frame, and the order settles ties.

    Returns
    -------
    Evaluation
        `late`, the number of hard deadlines missed; `loss`, which is infinite if a task cannot run
        on its node or lacks a route or memory; and the `schedule`, with its times in seconds.

    Raises
    ------
    InputError
        If `node` or `order` has the wrong length or an unknown index, or a child precedes a parent.

    Examples
    --------
    >>> import offloom
    >>> instance = offloom.load("examples/workflow/classic.json")
    >>> offloom.workflow.evaluate(instance, [0] * 10)[:2]
    (0, 127.0)
    """
    instance = WorkflowInstance.load(instance)
    arrays, conditions = instance.arrays, instance.conditions
    node = _indices(node, len(arrays.tasks), "node")
    order = _indices(arrays.order if order is None else order, len(node), "order")
    alone = time_order(arrays, node, order)  # It also checks the indices, the pins and the routes.
    if conditions is None or alone.loss == np.inf:
        return alone
    simulation, (overload, late, loss) = simulate_order(arrays, conditions, node, order)
    if overload == np.inf or memory_left(conditions, node).min() < 0:
        late, loss = len(arrays.workflows), np.inf
    return Evaluation(late + (overload > 0) * len(arrays.workflows), loss, simulation.schedule)


def simulate_order(
    arrays: Arrays, conditions: Conditions, node: np.ndarray, order: np.ndarray
) -> tuple[Simulation, Rank]:
    """The simulation of nodes that can run their tasks, in an order as `evaluate` takes it."""
    rank, streams = order.argsort().astype(float), has_streams(conditions)
    if streams:
        step_s = _RANK_STEP * conditions.period_s.min()
        rank = arrays.workflows["release_s"][arrays.tasks["workflow"]] + step_s * rank
    simulation, found = settle(
        short_simulation(arrays, conditions), decisions_from(node, rank, not streams)
    )
    if found[0] == np.inf:  # Still scored, so that a plan can say what is wrong.
        simulation.play_jobs()
    return simulation, found


def time_order(arrays: Arrays, node: np.ndarray, order: np.ndarray) -> Evaluation:
    """What `evaluate` gives where no transfer slows another."""
    tasks, nodes = arrays.run_s.shape
    schedule, timeline = empty_schedule(tasks), new_timeline(tasks, nodes)
    accounts = np.empty(len(arrays.workflows), ACCOUNT)
    outcome, late, loss = _time(arrays, node, order, timeline, np.zeros(nodes), schedule, accounts)
    if outcome == _BAD_NODE:
        raise InputError(f"node: holds an unknown index; use 0 to {nodes - 1}")
    if outcome == _BAD_ORDER:
        raise InputError("order: is out of order; list every task number once, parents first")
    return Evaluation(late, loss, schedule)


def whole_numbers(given: ArrayLike, shape: tuple[int, ...]) -> np.ndarray | None:
    """A copy that kernels take, if `given` holds integers in this shape."""
    try:
        numbers = np.asarray(given)
    except ValueError:  # Rows of unequal length.
        return None
    fits = numbers.shape == shape and numbers.dtype.kind in "iu"
    return numbers.astype(np.int64, order="C") if fits else None


def _indices(given: ArrayLike, count: int, field: str) -> np.ndarray:
    if (indices := whole_numbers(given, (count,))) is None:
        raise InputError(f"{field}: is not {count} whole numbers; give one for each task")
    return indices


@kernel(allocates=False)
def _time(
    arrays: Arrays,
    node: np.ndarray,
    order: np.ndarray,
    timeline: Timeline,
    last_start_s: np.ndarray,
    schedule: Schedule,
    accounts: np.ndarray,
) -> tuple[int, int, float]:
    clear(timeline, schedule)
    for task in order:
        if not 0 <= task < len(node) or schedule.node[task] != NOBODY:
            return _BAD_ORDER, 0, np.inf
        for row in range(arrays.tasks[task].first_in, arrays.tasks[task].end_in):
            if schedule.node[arrays.dependencies[row].parent] == NOBODY:
                return _BAD_ORDER, 0, np.inf
        host = node[task]
        if not 0 <= host < len(arrays.nodes):
            return _BAD_NODE, 0, np.inf
        start_s = max(ready_s(arrays, schedule, task, host), last_start_s[host])
        if start_s == np.inf:
            return _INFEASIBLE, len(accounts), np.inf
        last_start_s[host] = first_gap_s(arrays, timeline, host, start_s, arrays.run_s[task, host])
        occupy(arrays, timeline, schedule, task, host, last_start_s[host])
    late, loss = score_schedule(arrays, schedule, accounts)
    return _TIMED, late, loss
