"""The exact method: the planner's plan, improved and proven by branch and bound."""

import math

from offloom.core.errors import InputError
from offloom.workflow.methods.planner import planner
from offloom.workflow.methods.planner.branch_and_bound import prove
from offloom.workflow.methods.scheduling.budget import Budget
from offloom.workflow.plan import WorkflowPlan
from offloom.workflow.schema import WorkflowInstance

MAX_EXACT_TASKS = 30

_DEFAULT_STEPS = 2_000_000_000


def exact(instance: WorkflowInstance, options: planner.PlannerOptions) -> WorkflowPlan:
    """The best plan, if the proof ends within the budget. Refuses more than 30 tasks."""
    arrays = instance.arrays
    if len(arrays.tasks) > MAX_EXACT_TASKS:
        raise InputError(
            f"method: exact takes at most {MAX_EXACT_TASKS} tasks and this instance has "
            f"{len(arrays.tasks):,}; use planner"
        )
    budget = Budget(options.steps, options.time_limit_s, _DEFAULT_STEPS)
    first = Budget(planner.default_steps(arrays), options.time_limit_s, 0)
    found = planner.search(instance, options, first)
    if found.optimal or prove(arrays, found.best, budget):
        found = found._replace(least_loss=math.inf, optimal=True)
    return planner.bounded_plan(instance, found)
