"""Our method: the best of many list schedules, improved by annealing or branch and bound."""

from typing import Annotated

from offloom.core.problem import Options
from offloom.core.schema import NonNegative, whole
from offloom.core.search.start import Start, read_start
from offloom.workflow.methods.planner import search as on_lists
from offloom.workflow.methods.planner.simulated import search as on_simulator
from offloom.workflow.methods.scheduling.budget import Budget
from offloom.workflow.plan import WorkflowPlan
from offloom.workflow.schema import Placement, WorkflowInstance, WorkflowPlanFile


class PlannerOptions(Options):
    """The options of `planner` and `exact`: a budget of `steps`, and a plan to `start` from."""

    steps: Annotated[int, *whole(1, 10**15)] | None = None
    start: Start = None
    migration_cost: NonNegative = 0.0
    """What it must gain, in loss, to take a task off the node that `start` gives it."""

    def earlier(self) -> list[Placement]:
        """The entries of the plan to start from, if there is one."""
        return [] if self.start is None else read_start(self.start, WorkflowPlanFile).entries


def planner(instance: WorkflowInstance, options: PlannerOptions) -> WorkflowPlan:
    """The best plan found within the budget, with a lower bound on the loss of any plan."""
    if needs_simulator(instance, options):
        budget = Budget(options.steps, options.time_limit_s, on_simulator.default_steps(instance))
        found = on_simulator.search(
            instance, options.seed, options.earlier(), options.migration_cost, budget
        )
        return with_bound(*found)
    budget = Budget(options.steps, options.time_limit_s, on_lists.default_steps(instance.arrays))
    return bounded_plan(
        instance, on_lists.search(instance, options.seed, options.earlier(), budget)
    )


def needs_simulator(instance: WorkflowInstance, options: PlannerOptions) -> bool:
    """Whether there is more to weigh than the paper's model has."""
    moves_cost = options.start is not None and options.migration_cost > 0
    return instance.conditions is not None or moves_cost


def bounded_plan(instance: WorkflowInstance, found: on_lists.SearchResult) -> WorkflowPlan:
    """The plan of a search under the paper's model, with its lower bound."""
    plan = WorkflowPlan(instance, found.best.schedule)
    plan.notices += found.notices
    return with_bound(plan, found.least_loss, found.optimal)


def with_bound(plan: WorkflowPlan, least_loss: float, optimal: bool) -> WorkflowPlan:
    """The plan, with a lower bound and whether it is proven best among its metrics."""
    plan.metrics.update(lower_bound=min(least_loss, plan.metrics["loss"]), optimal=optimal)
    return plan
