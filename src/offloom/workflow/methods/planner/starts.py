"""Where the planner begins: the baselines, an earlier plan, and varied list schedules."""

import itertools

import numpy as np

from offloom.core.errors import NoPlanError
from offloom.core.limits import LARGEST, SMALLEST
from offloom.workflow.arrays import NOBODY, Arrays
from offloom.workflow.methods.baselines import BASELINES, greedy
from offloom.workflow.methods.planner.group_moves import group_moves
from offloom.workflow.methods.planner.incumbent import Incumbent, keep_if_better, new_incumbent
from offloom.workflow.methods.scheduling.budget import Budget
from offloom.workflow.methods.scheduling.list_scheduler import (
    Rule,
    list_schedule,
    plain_rule,
    ranks_s,
)
from offloom.workflow.methods.scheduling.routability import out_of_time_error, routable_nodes
from offloom.workflow.methods.scheduling.time_limited import (
    Scheduler,
    cut_short_notice,
    schedule_in_time,
)
from offloom.workflow.model.accounts import ACCOUNT, score_schedule
from offloom.workflow.model.network import reachable_nodes
from offloom.workflow.model.ordering import order_by
from offloom.workflow.model.schedule import Schedule, empty_schedule
from offloom.workflow.model.timeline import new_timeline
from offloom.workflow.schema import Placement, WorkflowInstance

_FEW_VARIATIONS, _MOST_VARIATIONS = 8, 200
# What the Python around a list schedule costs, and `routable_nodes` for each task.
_OVERHEAD_STEPS, _GROUP_STEPS, _ROUTING_STEPS = 4_000, 500, 1_000
_TIE = 1 + 1e-14


class Starts:
    """Runs list schedulers, and keeps the best schedule."""

    def __init__(self, instance: WorkflowInstance, budget: Budget) -> None:
        self._instance, self._arrays, self._budget = instance, instance.arrays, budget
        tasks, nodes = self._arrays.run_s.shape
        self.best: Incumbent = new_incumbent(tasks)
        self._timeline, self._schedule = new_timeline(tasks, nodes), empty_schedule(tasks)
        self._accounts = np.zeros(len(instance.workflows), ACCOUNT)
        self.notices: list[str] = []
        self.scheduler: Scheduler = list_schedule

    @property
    def stranded(self) -> bool:
        """Whether no attempt has given a whole schedule yet."""
        return self.best.rank_key[0].loss == np.inf

    def consider(self, schedule: Schedule) -> tuple[float, ...]:
        """Keep the schedule if it is the best so far. Gives its rank key."""
        late, loss = score_schedule(self._arrays, schedule, self._accounts)
        keep_if_better(self.best, schedule, late, loss)
        return late, loss

    def attempt(self, rule: Rule, order: np.ndarray) -> tuple[float, ...]:
        """Run a list scheduler, counting its steps against the budget. Gives the rank key."""
        arrays = self._arrays
        pairs = (len(order) + len(arrays.dependencies) // 4) * len(arrays.nodes)
        self._budget.taken += _OVERHEAD_STEPS + pairs
        return self._run(rule, order)

    def vary(self, rule: Rule, order: np.ndarray, rng: np.random.Generator) -> tuple[float, ...]:
        """Attempt one of the variations."""
        return self.attempt(rule, order)

    def _run(self, rule: Rule, order: np.ndarray) -> tuple[float, ...]:
        """A schedule that the time limit cuts short is finished only if there is no other."""
        schedule, finish = self._schedule, self._budget.timed and self.stranded
        stranded, left = schedule_in_time(
            self._arrays,
            rule,
            order,
            self._timeline,
            schedule,
            self._budget,
            finish,
            self.scheduler,
        )
        if stranded != NOBODY or (left and not finish):
            return np.inf, np.inf
        if left:
            self.notices = [cut_short_notice(left, len(order))]
        return self.consider(schedule)

    def try_baselines(self, seed: int) -> None:
        """Every baseline, so that the planner loses to none. Only the first two cost steps."""
        for place, baseline in enumerate(BASELINES):
            if self._budget.allows_pass(self._arrays) or (place == 0 and self.stranded):
                (self.attempt if place < 2 else self._run)(*baseline(self._arrays, seed))

    def try_one_node(self) -> None:
        """Try each workflow whole on its quickest node, which beats HEFT if transfers are slow."""
        arrays = self._arrays
        if not self.stranded and not self._budget.allows_tables(arrays):
            return
        rule, order = greedy(arrays)
        total_s = np.add.reduceat(np.minimum(arrays.run_s, LARGEST), arrays.workflows["first_task"])
        quickest = np.where(reachable_nodes(arrays), total_s, np.inf).argmin(axis=1)
        rule.tier[np.arange(len(order)), quickest[arrays.tasks["workflow"]]] = -1
        self.attempt(rule, order)

    def matched(self, earlier: list[Placement]) -> tuple[np.ndarray, ...]:
        """The task, node, start and frame of each entry whose task is still there."""
        numbers = {ids: number for number, ids in enumerate(self._instance.task_ids())}
        nodes = {node.id: place for place, node in enumerate(self._instance.nodes)}
        rows = [
            (task, nodes.get(entry.node, NOBODY), entry.start_s or 0, entry.frame or 0)
            for entry in earlier
            if (task := numbers.get((entry.workflow, entry.task))) is not None
        ]
        task, node, start_s, frame = np.array(rows, float).reshape(-1, 4).T
        return task.astype(int), node.astype(int), start_s, frame

    def try_earlier(self, matched: tuple[np.ndarray, ...]) -> None:
        """Keep the nodes and the order of every task that is still there, and fit in the rest."""
        rule, _ = greedy(self._arrays)
        task, node, start_s, frame = matched
        turn, first = np.full((2, len(self._arrays.tasks)), np.inf), np.flatnonzero(frame == 0)
        turn[:, task[first]] = start_s[first], first
        rule.tier[task[node != NOBODY], node[node != NOBODY]] = -1
        self.attempt(rule, order_by(self._arrays, *turn, -ranks_s(self._arrays)))

    def close_gaps(self) -> None:
        """Start tasks earlier wherever that costs nothing, and those released first before others.

        A search has no reason to hurry a task that has time to spare.
        """
        arrays, best = self._arrays, self.best
        if self.stranded or not self._budget.allows_pass(arrays):
            return
        rule, release_s = (
            plain_rule(arrays),
            arrays.workflows["release_s"][arrays.tasks["workflow"]],
        )
        rule.tier[np.arange(len(release_s)), best.schedule.node] = -1
        for keys in ([], [release_s])[: 1 + bool(np.ptp(release_s))]:
            best.rank_key["loss"] *= _TIE  # So that an equal schedule replaces it.
            self._run(rule, order_by(arrays, *keys, best.schedule.start_s))
            best.rank_key[0] = score_schedule(arrays, best.schedule, self._accounts)[::-1]

    def try_groups(self, rng: np.random.Generator, share: float) -> None:
        """Move groups of the best schedule's tasks, for this further share of the budget."""
        arrays, budget, best = self._arrays, self._budget, self.best.schedule
        until, tasks = min(budget.used + share, 1), np.arange(len(arrays.tasks))
        rule, order = plain_rule(arrays), order_by(arrays, best.start_s)
        for group, targets in group_moves(arrays, best.node, rng):
            for target in itertools.takewhile(lambda _: budget.used < until, targets):
                node = best.node.copy()
                rule.tier[tasks, node], rule.tier[group, target] = -1, -2
                budget.taken += _GROUP_STEPS + len(order) * len(arrays.nodes) // 4
                self._run(rule, order)
                rule.tier[tasks, node] = rule.tier[group, target] = 0
            if budget.used >= until:  # Looking at a group takes time, even if it cannot move.
                break

    def try_variations(self, rng: np.random.Generator, earlier: float, share: float) -> None:
        """Climb over the list scheduler's settings, for a `share` of the budget beyond `earlier`.

        Raises `NoPlanError` if the network is so cut that no start gives a schedule.
        """
        if not self._budget.allows_pass(self._arrays):
            if self.stranded:
                raise out_of_time_error()
            return
        variations = _Variations(self._arrays)
        cut = (self._arrays.routes["via"] == NOBODY).any()
        kept = variations.plain
        kept_key: tuple[float, ...] = np.inf, np.inf
        for count in range(_MOST_VARIATIONS):
            stranded, used = self.stranded, self._budget.used
            most = earlier + (share if count >= _FEW_VARIATIONS else 0.2)
            if not stranded and used >= min(most, 1):
                break
            changed = rng.random(len(kept)) < max(0.15, 2 / len(kept))
            settings = kept + rng.normal(0, 0.5, len(kept)) * changed * (count > 0)
            rule, order = variations.scheduler(settings, rng)
            if stranded or (cut and count % 2):
                self._budget.taken += _ROUTING_STEPS * len(order)
                try:
                    rule.tier[:] = ~routable_nodes(self._instance, rng, self._budget)
                except NoPlanError:
                    if stranded:
                        raise
            rank_key = self.vary(rule, order, rng)
            if rank_key <= kept_key:
                kept, kept_key = settings, rank_key


class _Variations:
    """List schedulers that interleave workflows by due dates, and look ahead to their ends.

    Settings are logarithms of factors on: how far workflows overlap, the foresight, each
    workflow's span and each one's weight on time.
    """

    def __init__(self, arrays: Arrays) -> None:
        self._arrays, self._rank_s = arrays, ranks_s(arrays)
        flows, given = arrays.workflows, arrays.dependencies
        top_s = np.maximum.reduceat(self._rank_s, flows["first_task"])
        self._span_s = np.where(np.isfinite(flows["deadline_s"]), flows["deadline_s"], top_s)
        # The share of its workflow's longest path that lies ahead of a task's start, and its end.
        self._ahead = self._rank_s / np.maximum(top_s, SMALLEST)[arrays.tasks["workflow"]]
        self._after = np.zeros(len(self._ahead))
        np.maximum.at(self._after, given["parent"], self._ahead[given["child"]])
        self.plain = np.zeros(2 + 2 * len(flows))

    def scheduler(self, settings: np.ndarray, rng: np.random.Generator) -> tuple[Rule, np.ndarray]:
        arrays, rank_s = self._arrays, self._rank_s
        flows, flow_of = arrays.workflows, arrays.tasks["workflow"]
        rule = plain_rule(arrays, by_cost=not arrays.goal.makespan)
        if arrays.goal.makespan and np.isinf(flows["deadline_s"]).all():
            noise = rng.lognormal(0, rng.uniform(0, 0.3) ** 2, len(rank_s))
            return rule, order_by(arrays, -rank_s * noise)
        overlap, foresight = np.minimum([0.2, 0.4] * np.exp(settings[:2]), 1)
        stretch, delay_weight = np.exp(settings[2:]).reshape(2, -1)
        weight = flows["time_weight"]
        rule.delay_weight[:] = np.maximum((weight + 0.05) * (delay_weight - 1), -weight)
        rule.tail_s[:] = foresight * self._span_s[flow_of] * self._after
        due_s = (self._span_s * stretch)[flow_of] * (1 - overlap * self._ahead)
        return rule, order_by(arrays, flows["release_s"][flow_of] + due_s, -rank_s)
