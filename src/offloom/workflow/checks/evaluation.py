"""Timing and scoring decisions: for a user's own search, and against what really happened."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from offloom.core.errors import InputError, InvalidPlanError
from offloom.core.jit.kernel import kernel
from offloom.core.schema import read_only
from offloom.workflow.arrays import NOBODY, Arrays
from offloom.workflow.model.accounts import ACCOUNT, score_schedule
from offloom.workflow.model.forecast import forecast_m
from offloom.workflow.model.metrics import measure
from offloom.workflow.model.network import reconnect
from offloom.workflow.model.ordering import order_by
from offloom.workflow.model.schedule import Schedule, empty_schedule, ready_s
from offloom.workflow.model.timeline import Timeline, clear, first_gap_s, new_timeline, occupy
from offloom.workflow.schema import WorkflowInstance

if TYPE_CHECKING:
    from offloom.workflow.plan import WorkflowPlan

_TIMED, _INFEASIBLE, _BAD_NODE, _BAD_ORDER = range(4)


class Evaluation(NamedTuple):
    """What `evaluate` returns."""

    late: int
    """Hard deadlines missed. Compare `(late, loss)`, which is `evaluation[:2]`."""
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
        as it can. The default is `instance.arrays.order`.

    Returns
    -------
    Evaluation
        `late`, the number of hard deadlines missed; `loss`, which is infinite if a task cannot run
        on its node or lacks a route; and the `schedule`, with its times in seconds.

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
    return _evaluate(WorkflowInstance.load(instance).arrays, node, order)


def _evaluate(arrays: Arrays, node: ArrayLike, order: ArrayLike | None) -> Evaluation:
    tasks, nodes = arrays.run_s.shape
    node = _indices(node, tasks, "node")
    order = _indices(arrays.order if order is None else order, tasks, "order")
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


def replay(instance: WorkflowInstance, plan: WorkflowPlan) -> dict[str, Any]:
    """Score a plan against what really happens: nodes move as their `future_m` says.

    Routes, nodes and each node's order of tasks stay, and every task starts as early as they allow.

    Parameters
    ----------
    instance
        A workflow instance, its dict or its path. A node without `future_m` moves as forecast.
    plan
        A plan for the same tasks and nodes.

    Returns
    -------
    dict
        The metrics that any workflow plan has, such as `loss` and `makespan_s`.

    Raises
    ------
    InputError
        If the plan is for other tasks or nodes.
    InvalidPlanError
        If it uses a node or a route that this instance does not allow.

    Examples
    --------
    >>> import offloom
    >>> instance = offloom.load("examples/workflow/classic.json")
    >>> offloom.workflow.replay(instance, offloom.plan(instance, "heft"))["makespan_s"]
    80.0
    """
    instance = WorkflowInstance.load(instance)
    arrays, path_m = instance.arrays, forecast_m(instance)
    if plan.instance.task_ids() != instance.task_ids() or len(plan.instance.nodes) != len(path_m):
        raise InputError("plan: is for other tasks or nodes; give a plan made for this instance")
    for place, node in enumerate(instance.nodes):
        if node.future_m is not None:
            path_m[place] = node.future_m
    links, routes = reconnect(arrays.nodes, arrays.links, arrays.routes, path_m, instance.radio)
    real = read_only(arrays._replace(links=links, routes=routes))
    _, loss, schedule = _evaluate(real, plan.schedule.node, order_by(real, plan.schedule.start_s))
    if loss == np.inf:
        raise InvalidPlanError(["it uses a node or a route that this instance does not allow"])
    return measure(real, schedule, [node.id for node in instance.nodes]).metrics
