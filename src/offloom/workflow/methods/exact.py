"""The exact method: the planner's plan, improved and proven by branch and bound."""

import math

from offloom.core.errors import InputError
from offloom.workflow.methods.planner import planner, search
from offloom.workflow.methods.planner.branch_and_bound import prove
from offloom.workflow.methods.planner.incumbent import new_incumbent
from offloom.workflow.methods.planner.simulated import search as simulated
from offloom.workflow.methods.scheduling.budget import Budget
from offloom.workflow.methods.scheduling.trials import Trials
from offloom.workflow.model.bounds import without_contention
from offloom.workflow.model.conditions import pack_conditions
from offloom.workflow.plan import WorkflowPlan
from offloom.workflow.schema import WorkflowInstance

MAX_EXACT_TASKS = 30

_DEFAULT_STEPS = 2_000_000_000
_CLOSE = 1 + 1e-9


def exact(instance: WorkflowInstance, options: planner.PlannerOptions) -> WorkflowPlan:
    """The best plan, if the proof ends within the budget. Refuses more than 30 tasks."""
    arrays = instance.arrays
    if len(arrays.tasks) > MAX_EXACT_TASKS:
        raise InputError(
            f"method: exact takes at most {MAX_EXACT_TASKS} tasks and this instance has "
            f"{len(arrays.tasks):,}; use planner"
        )
    budget = Budget(options.steps, options.time_limit_s, _DEFAULT_STEPS)
    if planner.needs_simulator(instance, options):
        return _prove_if_uncrowded(instance, options, budget)
    first = Budget(search.default_steps(arrays), options.time_limit_s, 0)
    found = search.search(instance, options.seed, options.earlier(), first)
    if found.optimal or prove(arrays, found.best, budget):
        found = found._replace(least_loss=math.inf, optimal=True)
    return planner.bounded_plan(instance, found)


def _prove_if_uncrowded(
    instance: WorkflowInstance, options: planner.PlannerOptions, budget: Budget
) -> WorkflowPlan:
    """The best loss without contention bounds that with it, and proves a plan that reaches it."""
    conditions = instance.conditions or pack_conditions(instance)
    arrays = without_contention(instance.arrays, conditions)
    first = Budget(None, options.time_limit_s and options.time_limit_s / 2, 0)
    first.steps, first.default = simulated.default_steps(instance), True
    plan, least_loss, optimal = simulated.search(
        instance, options.seed, options.earlier(), options.migration_cost, first
    )
    relaxed = new_incumbent(len(arrays.tasks))
    rank = late, loss = _rank_key(plan)
    relaxed.rank_key[0] = loss, late
    if not optimal and prove(arrays, relaxed, budget):
        [(best_loss, best_late)] = relaxed.rank_key.tolist()
        if (best_late, best_loss) < rank and not options.migration_cost:
            trials = Trials(instance, conditions, budget)
            if trials.offer_schedule(relaxed.schedule)[0] == 0:
                plan = min(plan, trials.plan(), key=_sustained_first)
        late, loss = _rank_key(plan)
        if late == best_late:
            least_loss = max(least_loss, best_loss)
            optimal = loss <= best_loss * _CLOSE and plan.metrics.get("sustainable", True)
    if not optimal:
        plan.notices.append(
            "This plan is not proven best. exact cannot branch on crowded links, streams, memory "
            "or moves; it proves a plan only if that is as good as the best without them."
        )
    return planner.with_bound(plan, least_loss, optimal)


def _rank_key(plan: WorkflowPlan) -> tuple[int, float]:
    hard = plan.instance.arrays.goal.hard_deadlines
    return int(plan.totals.accounts["late"].sum()) * hard, plan.metrics["loss"]


def _sustained_first(plan: WorkflowPlan) -> tuple[bool, int, float]:
    return not plan.metrics.get("sustainable", True), *_rank_key(plan)
