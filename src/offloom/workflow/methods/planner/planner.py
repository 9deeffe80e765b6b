"""Our method: the best of many list schedules, improved by annealing or branch and bound."""

import copy
import itertools
from collections.abc import Iterator
from typing import Annotated, NamedTuple

import numpy as np

from offloom.core.problem import Options
from offloom.core.schema import whole
from offloom.core.search.rng import new_rng
from offloom.core.search.start import Start
from offloom.workflow.arrays import Arrays
from offloom.workflow.methods.planner.annealing import AnnealingParams, anneal
from offloom.workflow.methods.planner.branch_and_bound import lower_bound, prove
from offloom.workflow.methods.planner.incremental_schedule import new_search_state
from offloom.workflow.methods.planner.incumbent import Incumbent
from offloom.workflow.methods.planner.move_estimates import new_workspace
from offloom.workflow.methods.planner.moves import node_choices
from offloom.workflow.methods.planner.starts import Starts
from offloom.workflow.methods.scheduling.budget import Budget
from offloom.workflow.model.ordering import order_by
from offloom.workflow.plan import WorkflowPlan
from offloom.workflow.schema import WorkflowInstance

_SHARE_OF_STARTS, _SHARE_OF_FIRST_GROUPS, _SHARE_OF_GROUPS = 0.05, 0.02, 0.25
_MOST_TASKS_PROVEN, _STEPS_OF_A_PROOF, _SHARE_OF_A_PROOF = 6, 4_000_000, 0.75
# Somewhat larger cases are often proven too, once a round of annealing has found a good plan.
_MOST_TASKS_PROVEN_LATER, _SHARE_OF_A_LATER_PROOF = 12, 0.3
_STAGES, _SHORTEST_STAGE, _LONGEST_STAGE = 40, 1_000, 500_000
# First and last temperatures, in loss per task. Makespans have wider plateaus and deeper wells.
_COOLING, _MAKESPAN_COOLING = (0.13, 0.01), (0.5, 0.004)
# Later rounds start hotter or cooler, since how high the barriers are is not known.
_HEATING = (1, 4, 0.3, 20, 1, 100)
# Plain rounds lean this much, in loss per workflow, towards meeting soft deadlines: there are
# plans of about the same loss on both sides. The best is still chosen by its loss alone.
_SOFT_MISS_PENALTY = 0.1
_CLOSE = 1e-9


class PlannerOptions(Options):
    """The options of `planner` and `exact`: a budget of `steps`, and a plan to `start` from."""

    steps: Annotated[int, *whole(1, 10**15)] | None = None
    start: Start = None


class SearchResult(NamedTuple):
    """The result of a search."""

    best: Incumbent
    least_loss: float
    """No plan has less."""
    optimal: bool
    notices: list[str]


def default_steps(arrays: Arrays) -> int:
    """The budget where the user sets none. Most proofs of small cases take far less."""
    tasks, nodes = arrays.run_s.shape
    if tasks <= _MOST_TASKS_PROVEN:
        return _STEPS_OF_A_PROOF
    return int(min(max(500 * tasks**3, 2_000 * tasks * nodes), 1.3e7 * (tasks / 100) ** 0.5, 8e7))


def planner(instance: WorkflowInstance, options: PlannerOptions) -> WorkflowPlan:
    """The best plan found within the budget, with a lower bound on the loss of any plan."""
    budget = Budget(options.steps, options.time_limit_s, default_steps(instance.arrays))
    return bounded_plan(instance, search(instance, options, budget))


def bounded_plan(instance: WorkflowInstance, found: SearchResult) -> WorkflowPlan:
    """The plan of a search, with its lower bound among the metrics."""
    plan = WorkflowPlan(instance, found.best.schedule)
    plan.metrics.update(
        lower_bound=min(found.least_loss, plan.metrics["loss"]), optimal=found.optimal
    )
    plan.notices += found.notices
    return plan


def search(instance: WorkflowInstance, options: PlannerOptions, budget: Budget) -> SearchResult:
    """Start from every baseline, try to prove a small case, and otherwise anneal."""
    arrays, starts = instance.arrays, Starts(instance, budget)
    if options.start is not None:
        starts.try_earlier(options.start)
    starts.try_baselines(options.seed)
    best, bound = starts.best, lower_bound(arrays, budget)
    if not _reaches(best, bound):
        starts.try_one_node()
        small = len(arrays.tasks) <= _MOST_TASKS_PROVEN
        if small and prove(arrays, best, budget, _SHARE_OF_A_PROOF) and not starts.stranded:
            return SearchResult(best, np.inf, True, [])
        earlier = budget.used if small else 0.0
        starts.try_variations(np.random.default_rng(options.seed), earlier, _SHARE_OF_STARTS)
    if budget.used < 1 and budget.allows_tables(arrays) and not _reaches(best, bound):
        for done in _rounds(arrays, starts, budget, bound, options.seed):
            if done == 1 and _MOST_TASKS_PROVEN < len(arrays.tasks) <= _MOST_TASKS_PROVEN_LATER:
                share = min(budget.used + _SHARE_OF_A_LATER_PROOF, 1)
                if prove(arrays, best, budget, share):
                    return SearchResult(best, np.inf, True, [])
    return SearchResult(best, bound[1], _reaches(best, bound), starts.notices)


def _reaches(best: Incumbent, bound: tuple[int, float]) -> bool:
    [(loss, late)] = best.rank_key.tolist()
    return late <= bound[0] and loss <= bound[1] * (1 + _CLOSE)


def _rounds(
    arrays: Arrays, starts: Starts, budget: Budget, bound: tuple[int, float], seed: int
) -> Iterator[int]:
    """Anneal in rounds, each from the best so far, and count them. From 70 tasks there is one.

    Between rounds, groups of tasks are moved, unless they have been tried on these nodes.
    """
    work, choices = new_workspace(arrays), node_choices(arrays)
    rng, group_rng = new_rng(seed), np.random.default_rng(seed)
    round_steps = 30 * max(len(arrays.tasks), 8) ** 3
    stage = int(np.clip(min(round_steps, budget.steps) / _STAGES, _SHORTEST_STAGE, _LONGEST_STAGE))
    regrouped = None
    starts.try_groups(group_rng, _SHARE_OF_FIRST_GROUPS)
    for done, heating in enumerate(itertools.cycle(_HEATING), 1):
        if (used := budget.used) >= 1 or _reaches(starts.best, bound):
            return
        best = copy.deepcopy(starts.best)
        state = new_search_state(arrays, best.schedule, order_by(arrays, best.schedule.start_s))
        loss = float(best.rank_key[0].loss) or 1.0
        taken, progress = budget.taken, 0.0
        while progress < 1 and not _reaches(best, bound):
            params = _params_at(arrays, loss, heating, progress)
            budget.taken += anneal(arrays, state, work, choices, best, rng, params, stage)
            progress = max((budget.taken - taken) / round_steps, (budget.used - used) / (1 - used))
        starts.consider(best.schedule)  # Judged afresh, since running totals drift.
        if budget.used < 1 and starts.best.schedule.node.tolist() != regrouped:
            regrouped = starts.best.schedule.node.tolist()
            starts.try_groups(group_rng, _SHARE_OF_GROUPS)
        yield done


def _params_at(arrays: Arrays, loss: float, heating: float, progress: float) -> AnnealingParams:
    first, last = _MAKESPAN_COOLING if arrays.goal.makespan else _COOLING
    temperature = (heating * first) ** (1 - progress) * last**progress * loss / len(arrays.tasks)
    share = loss / len(arrays.workflows)
    if not arrays.goal.hard_deadlines:
        leaning = heating == 1 and not arrays.goal.makespan
        return AnnealingParams(temperature, _SOFT_MISS_PENALTY * share * leaning, 0.0)
    # As it cools, a miss comes to outweigh any loss, and its width to count for nothing.
    overrun_penalty = heating * loss * max(0.0, 1 - progress / 0.7)
    return AnnealingParams(temperature, heating * share * 1e4**progress, overrun_penalty)
