"""How a workflow's cost becomes a reward, in both games."""

from typing import Literal, get_args

import numpy as np

from offloom.core.jit.kernel import kernel
from offloom.workflow.arrays import NOBODY, Arrays
from offloom.workflow.methods.scheduling.list_scheduler import list_schedule, plain_rule
from offloom.workflow.model.accounts import score_schedule
from offloom.workflow.model.schedule import Schedule
from offloom.workflow.model.timeline import Timeline

FEATURE_LIMIT = 5.0
STRANDING_PENALTY = 100.0
Fairness = Literal["alpha", "running-average", "none"]
FAIRNESS_FORMS = get_args(Fairness)
"""Kernels take a form by its place here."""

_ALPHA, _RUNNING_AVERAGE, _NONE = range(3)
# Keeps a huge alpha's rewards within single precision.
_LARGEST_UTILITY = 1e30


def heft_scales(
    arrays: Arrays, order: np.ndarray, timeline: Timeline, schedule: Schedule, accounts: np.ndarray
) -> tuple[float, float]:
    """HEFT's loss and makespan, given its `order`; 1 where it has none. The rest is overwritten."""
    if list_schedule(arrays, plain_rule(arrays), order, timeline, schedule, True) != NOBODY:
        return 1.0, 1.0
    loss = score_schedule(arrays, schedule, accounts)[1]
    return loss or 1.0, float(accounts["end_s"].max()) or 1.0


@kernel(allocates=False, internal=True, inlined=True)
def own_reward(
    fairness: int, alpha: float, before: float, after: float, placed: int, tasks: int
) -> float:
    """For a pick that raised a workflow's scaled cost, with `placed` of its `tasks` before it."""
    if fairness == _ALPHA:
        utility = min(after ** (1 + alpha), _LARGEST_UTILITY)
        return min(before ** (1 + alpha), _LARGEST_UTILITY) - utility
    if fairness == _RUNNING_AVERAGE and placed > 0:
        # Eq. 45: weigh by the utility's slope at the mean cost of past tasks, scaled to them all.
        pace = before / placed * tasks
        return max((before - after) * min(pace**alpha, _LARGEST_UTILITY), -_LARGEST_UTILITY)
    return max(before - after, -_LARGEST_UTILITY)
