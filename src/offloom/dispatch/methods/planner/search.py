"""The search for a larger fleet: a first plan, then annealing with the steps in `exchanges`."""

import itertools
from typing import NamedTuple

import numpy as np

from offloom.core.search.deadline import Deadline
from offloom.dispatch.methods.planner import exchanges
from offloom.dispatch.methods.solvers import assignment
from offloom.dispatch.model.assignment_costs import AssignmentCosts, value_and_residuals
from offloom.dispatch.model.pairs import IDLE, all_idle

_WIDTH = 32  # Tasks in one step.
_BLOCK_STEPS = 30  # Steps between looks at the clock.
_MOST_BLOCKS = 200
_MOST_RUNS = 8


class Search(NamedTuple):
    """One search on `costs`. Its plans give each executor's task, or `IDLE`."""

    costs: AssignmentCosts
    rng: np.ndarray
    deadline: Deadline

    def first_plan(self) -> np.ndarray:
        """Give every task one more executor, as well as can be done, until none is wanted."""
        task_of = all_idle(len(self.costs.chance))
        while (idle := np.count_nonzero(task_of == IDLE)) and not self.deadline.stopped:
            self._exchange_everywhere(task_of, 0.0)
            if np.count_nonzero(task_of == IDLE) >= idle:
                break
        if not self.deadline.stopped:
            return task_of
        starts = task_of, all_idle(len(task_of))
        for start in starts:
            exchanges.place_idle(self.costs, start)
        return max(starts, key=self._value)

    def improve(self, start: np.ndarray) -> np.ndarray:
        """A plan at least as good as `start`. Very light tasks get a search of their own."""
        if not assignment.has_light_tasks(self.costs.weight):
            return self._best_run(start, endless=bool(self.deadline.limit_s))
        best = self._best_run(start)

        def solve_part(executors: np.ndarray, tasks: np.ndarray) -> np.ndarray:
            own = np.where(best[executors] == IDLE, IDLE, np.searchsorted(tasks, best[executors]))
            return self._replace(costs=self.costs.part(executors, tasks))._best_run(own)

        assignment.reassign_light_tasks(best, self.costs.weight, solve_part, self.deadline)
        return best

    def polish(self, task_of: np.ndarray) -> None:
        """Take steps on all tasks at once, which find long chains of moves and the least travel."""
        for freeing_chance in (0.0, 1.0, 1.0):
            if not self.deadline.expired:
                self._exchange_everywhere(task_of, freeing_chance)

    def _value(self, task_of: np.ndarray) -> float:
        return value_and_residuals(self.costs, task_of)[0]

    def _best_run(self, best: np.ndarray, endless: bool = False) -> np.ndarray:
        """The best of several annealing runs, each from the best plan so far."""
        costs, rng, deadline = self
        blocks = min(max(1, max(costs.chance.shape) // _WIDTH) ** 2, _MOST_BLOCKS)
        schedule = np.linspace(0, 1, blocks * _BLOCK_STEPS).reshape(blocks, -1)
        for _ in itertools.count() if endless else range(min(_MOST_RUNS, _MOST_BLOCKS // blocks)):
            if deadline.expired:
                break
            trial, began = best.copy(), deadline.used
            for progress in schedule:  # Blocks are skipped where the run would end too late.
                if progress[-1] * (1 - began) >= deadline.used - began:
                    exchanges.anneal(costs, trial, progress, _WIDTH, rng)
            self.polish(trial)
            best = max(best, trial, key=self._value)
        return best

    def _exchange_everywhere(self, task_of: np.ndarray, freeing_chance: float) -> None:
        """One step without noise on all tasks. It is undone if time ran out and it did harm."""
        costs, rng, deadline = self
        width = max(costs.chance.shape)
        if assignment.one_call_suffices(len(task_of), costs.weight, deadline):
            exchanges.exchange(costs, task_of, width, freeing_chance, 0.0, rng)
            return
        before = task_of.copy()
        rows, tasks, residual = exchanges.open_places(costs, task_of, width, freeing_chance, rng)
        gain, one_each = np.empty((len(rows), len(tasks))), np.ones(len(tasks), np.int64)
        exchanges.fill_gains(costs, rows, tasks, residual, 0.0, rng, gain)
        task_of[rows] = assignment.assign(gain, one_each, len(rows), costs.weight, deadline)
        if deadline.stopped:
            exchanges.place_idle(costs, task_of)
            task_of[:] = max(task_of, before, key=self._value)
