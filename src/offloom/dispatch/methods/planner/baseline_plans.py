"""The quick methods' plans, which the planner compares with its own so that it never does worse."""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from offloom.core.errors import InputError
from offloom.core.search.deadline import Deadline
from offloom.dispatch.methods import strategies
from offloom.dispatch.methods.baselines import greedy_chains
from offloom.dispatch.methods.learned.policies import POLICIES
from offloom.dispatch.model.assignment_costs import AssignmentCosts
from offloom.dispatch.model.bounds import value_bounds
from offloom.dispatch.plan import DispatchOptions
from offloom.dispatch.schema import DispatchInstance

_MAPPO_SLOTS = 45  # The shipped policy takes no more tasks.


def baseline_plans(
    instance: DispatchInstance, costs: AssignmentCosts, to_beat: float, deadline: Deadline
) -> Iterator[np.ndarray]:
    """The chains of each quick method that might earn more than `to_beat`, while time lasts.

    SAGE picks one of the strategies, so they stand for it.
    """
    if deadline.stopped:
        return
    round_, bounds = instance.arrays, value_bounds(costs, strategies.LARGEST_TEAM)
    yield greedy_chains(round_, deadline)
    for budget, p_min, lambda_ in reversed(strategies.STRATEGIES.values()):
        most = strategies.scaled_budget(budget, len(round_.stock))
        if bounds[:most][-1] > to_beat and not deadline.stopped:
            yield strategies.solve_strategy(round_, (most, p_min, lambda_), deadline)
    if round_.slot.max() < _MAPPO_SLOTS and not deadline.stopped:
        left_s = max(deadline.left_s, 1e-9) if deadline.limit_s else None
        with suppress(InputError):  # It has no plan for tasks that share a slot.
            options = DispatchOptions(time_limit_s=left_s)
            yield POLICIES.methods["mappo"].solve(instance, options).chains  # type: ignore[attr-defined]
