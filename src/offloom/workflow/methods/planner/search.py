"""The search under the paper's model: list schedules, then annealing or branch and bound."""

import copy
import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from offloom.core.search.rng import new_rng
from offloom.workflow.arrays import Arrays
from offloom.workflow.methods.planner.annealing import anneal, params_at
from offloom.workflow.methods.planner.branch_and_bound import lower_bound, prove
from offloom.workflow.methods.planner.incremental_schedule import new_search_state
from offloom.workflow.methods.planner.incumbent import Incumbent
from offloom.workflow.methods.planner.move_estimates import new_workspace
from offloom.workflow.methods.planner.moves import node_choices
from offloom.workflow.methods.planner.starts import Starts
from offloom.workflow.methods.scheduling.budget import Budget
from offloom.workflow.model.ordering import order_by
from offloom.workflow.schema import Placement, WorkflowInstance

_SHARE_OF_STARTS, _SHARE_OF_FIRST_GROUPS, _SHARE_OF_GROUPS = 0.05, 0.02, 0.25
_MOST_TASKS_PROVEN, _STEPS_OF_A_PROOF, _SHARE_OF_A_PROOF = 6, 4_000_000, 0.75
# Somewhat larger cases are often proven too, once a round of annealing has found a good plan.
_MOST_TASKS_PROVEN_LATER, _SHARE_OF_A_LATER_PROOF = 12, 0.3
_STAGES, _SHORTEST_STAGE, _LONGEST_STAGE = 40, 1_000, 500_000
# Later rounds start hotter or cooler, since how high the barriers are is not known.
_HEATING = (1, 4, 0.3, 20, 1, 100)
_CLOSE = 1e-9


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


def search(
    instance: WorkflowInstance, seed: int, earlier: list[Placement], budget: Budget
) -> SearchResult:
    """Start from every baseline, try to prove a small case, and otherwise anneal."""
    arrays, starts = instance.arrays, Starts(instance, budget)
    if earlier:
        starts.try_earlier(earlier)
    starts.try_baselines(seed)
    best, bound = starts.best, lower_bound(arrays, budget)
    if not _reaches(best, bound):
        starts.try_one_node()
        small = len(arrays.tasks) <= _MOST_TASKS_PROVEN
        if small and prove(arrays, best, budget, _SHARE_OF_A_PROOF) and not starts.stranded:
            return SearchResult(best, np.inf, True, [])
        spent = budget.used if small else 0.0
        starts.try_variations(np.random.default_rng(seed), spent, _SHARE_OF_STARTS)
    if budget.used < 1 and budget.allows_tables(arrays) and not _reaches(best, bound):
        for done in _rounds(arrays, starts, budget, bound, seed):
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
            params = params_at(arrays, loss, heating, progress)
            budget.taken += anneal(arrays, state, work, choices, best, rng, params, stage)
            progress = max((budget.taken - taken) / round_steps, (budget.used - used) / (1 - used))
        starts.consider(best.schedule)  # Judged afresh, since running totals drift.
        if budget.used < 1 and starts.best.schedule.node.tolist() != regrouped:
            regrouped = starts.best.schedule.node.tolist()
            starts.try_groups(group_rng, _SHARE_OF_GROUPS)
        yield done
