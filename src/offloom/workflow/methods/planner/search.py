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
# Below so many tasks, a few short rounds come first: of this many steps for each pair of tasks.
_MANY_TASKS, _PILOT, _PILOT_HEATING = 70, 50, (1, 4, 2, 4, 2)
_AGREEING_PILOTS, _AGREEING_ROUNDS, _GAIN, _NEAR = 2, 5, 5e-4, 5e-3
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
        starts.try_earlier(starts.matched(earlier))
    starts.try_baselines(seed)
    bound = lower_bound(arrays, budget)
    proven = _improve(arrays, starts, budget, bound, seed)
    starts.close_gaps()
    least_loss = np.inf if proven else bound[1]
    return SearchResult(
        starts.best, least_loss, proven or _reaches(starts.best, bound), starts.notices
    )


def _improve(
    arrays: Arrays, starts: Starts, budget: Budget, bound: tuple[int, float], seed: int
) -> bool:
    """Says whether branch and bound has proven the best schedule."""
    best, tasks = starts.best, len(arrays.tasks)
    if _reaches(best, bound):
        return False
    starts.try_one_node()
    small = tasks <= _MOST_TASKS_PROVEN
    if small and prove(arrays, best, budget, _SHARE_OF_A_PROOF) and not starts.stranded:
        return True
    piloted = budget.default and _MOST_TASKS_PROVEN_LATER < tasks < _MANY_TASKS
    if piloted and not starts.stranded and _converges_at_once(arrays, starts, budget, bound, seed):
        return False
    spent = budget.used if small or piloted else 0.0
    starts.try_variations(np.random.default_rng(seed), spent, _SHARE_OF_STARTS)
    if budget.used < 1 and budget.allows_tables(arrays) and not _reaches(best, bound):
        for done in _rounds(arrays, starts, budget, bound, seed):
            if done == 1 and _MOST_TASKS_PROVEN < tasks <= _MOST_TASKS_PROVEN_LATER:
                share = min(budget.used + _SHARE_OF_A_LATER_PROOF, 1)
                if prove(arrays, best, budget, share):
                    return True
    return False


def _converges_at_once(
    arrays: Arrays, starts: Starts, budget: Budget, bound: tuple[int, float], seed: int
) -> bool:
    """Whether short rounds agree on a schedule that no move of a group improves."""
    annealing, agreeing = _Annealing(arrays, starts, budget, bound, seed), 0
    for heating in _PILOT_HEATING:
        agreeing = (agreeing + 1) * annealing.agrees(_PILOT * len(arrays.tasks) ** 2, heating)
        if agreeing == _AGREEING_PILOTS:
            before = starts.best.rank_key.copy()
            starts.try_groups(np.random.default_rng(seed), _SHARE_OF_GROUPS)
            return bool(starts.best.rank_key == before)
    return False


def _reaches(best: Incumbent, bound: tuple[int, float]) -> bool:
    [(loss, late)] = best.rank_key.tolist()
    return late <= bound[0] and loss <= bound[1] * (1 + _CLOSE)


def _rounds(
    arrays: Arrays, starts: Starts, budget: Budget, bound: tuple[int, float], seed: int
) -> Iterator[int]:
    """Anneal in rounds, each from the best so far, and count them. From 70 tasks there is one.

    Between rounds, groups of tasks are moved, unless they have been tried on these nodes.
    """
    annealing, group_rng = (
        _Annealing(arrays, starts, budget, bound, seed),
        np.random.default_rng(seed),
    )
    regrouped, agreeing = None, 0
    starts.try_groups(group_rng, _SHARE_OF_FIRST_GROUPS)
    for done, heating in enumerate(itertools.cycle(_HEATING), 1):
        if budget.used >= 1 or _reaches(starts.best, bound):
            return
        if budget.default and agreeing >= _AGREEING_ROUNDS:
            return
        agreeing = (agreeing + 1) * annealing.agrees(30 * max(len(arrays.tasks), 8) ** 3, heating)
        if budget.used < 1 and starts.best.schedule.node.tolist() != regrouped:
            regrouped = starts.best.schedule.node.tolist()
            starts.try_groups(group_rng, _SHARE_OF_GROUPS)
        yield done


class _Annealing:
    """Rounds of annealing on the best schedule of some starts."""

    def __init__(
        self, arrays: Arrays, starts: Starts, budget: Budget, bound: tuple[int, float], seed: int
    ) -> None:
        self._arrays, self._starts, self._budget, self._bound = arrays, starts, budget, bound
        self._work, self._choices, self._rng = (
            new_workspace(arrays),
            node_choices(arrays),
            new_rng(seed),
        )

    def agrees(self, steps: int, heating: float) -> bool:
        """Run one round. Says whether it cooled down to the best loss so far, and no lower.

        Where hot rounds keep doing so, the search has converged.
        """
        arrays, budget, best = self._arrays, self._budget, copy.deepcopy(self._starts.best)
        stage = int(np.clip(min(steps, budget.steps) / _STAGES, _SHORTEST_STAGE, _LONGEST_STAGE))
        state = new_search_state(arrays, best.schedule, order_by(arrays, best.schedule.start_s))
        [(loss, late)] = best.rank_key.tolist()
        taken, used, progress = budget.taken, budget.used, 0.0
        while progress < 1 and used < 1 and not _reaches(best, self._bound):
            params = params_at(arrays, loss or 1.0, heating, progress)
            tables = arrays, state, self._work, self._choices, best, self._rng
            budget.taken += anneal(*tables, params, stage)
            progress = max((budget.taken - taken) / steps, (budget.used - used) / (1 - used))
        # Judged afresh, since running totals drift.
        found, ended = self._starts.consider(best.schedule), self._starts.consider(state.schedule)
        unbeaten = found[0] == late and found[1] >= loss * (1 - _GAIN)
        return unbeaten and ended[0] == late and ended[1] <= loss * (1 + _NEAR)
