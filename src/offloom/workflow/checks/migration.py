"""What a plan says when its instance was migrated from a file of version 1."""

import numpy as np

from offloom.core.errors import InputError
from offloom.workflow.checks.evaluation import evaluate
from offloom.workflow.model.metrics import Totals
from offloom.workflow.model.ordering import order_by
from offloom.workflow.model.schedule import Schedule
from offloom.workflow.schema import WorkflowInstance

_MOST_ROWS_TIMED = 10_000
_WORSE = 1.1
_FIX = (
    "A file of version 1 has independent links, which never contend and reach beyond the radio's "
    'range. To plan for shared ones, set network to "shared".'
)


def migration_notices(instance: WorkflowInstance, schedule: Schedule, totals: Totals) -> list[str]:
    """A notice if shared links, the default of version 2, would judge the plan otherwise."""
    arrays = instance.arrays
    at_stake = np.isfinite(arrays.workflows["deadline_s"]).any() or arrays.links["radio"].any()
    if instance.conditions is not None or not at_stake or not _sends(instance, schedule.node):
        return []
    if len(arrays.tasks) + len(arrays.dependencies) + arrays.links.size // 10 > _MOST_ROWS_TIMED:
        return [_FIX]
    try:
        order = order_by(arrays, schedule.start_s)
        late, loss, _ = evaluate(instance.on_shared_links, schedule.node, order)
    except InputError:  # A task has no node within range.
        late, loss = 0, np.inf
    if loss == np.inf:
        return [f"The plan sends data over a radio link that is out of range. {_FIX}"]
    if more := max(late - int(totals.accounts["late"].sum()), 0):
        return [f"On shared links this plan would miss {more:,} more deadline(s). {_FIX}"]
    if loss > _WORSE * totals.metrics["loss"]:
        return [f"On shared links this plan's loss would be {loss:.4g}. {_FIX}"]
    return []


def _sends(instance: WorkflowInstance, node: np.ndarray) -> bool:
    arrays, given = instance.arrays, instance.arrays.dependencies
    owner = arrays.workflows["owner"][arrays.tasks["workflow"]]
    away = (owner >= 0) & (owner != node)
    return bool(away.any() or (node[given["parent"]] != node[given["child"]]).any())
