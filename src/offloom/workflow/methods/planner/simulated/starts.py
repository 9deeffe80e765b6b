"""Where the search against the simulator begins: list schedules, and an earlier plan."""

import numpy as np

from offloom.core.jit.kernel import kernel
from offloom.workflow.arrays import NOBODY, Arrays
from offloom.workflow.checks.violations import misplacements
from offloom.workflow.methods.baselines import SEEING_CONTENTION
from offloom.workflow.methods.planner.starts import Starts
from offloom.workflow.methods.scheduling.contention import ContentionScheduler
from offloom.workflow.methods.scheduling.list_scheduler import Rule, list_schedule
from offloom.workflow.methods.scheduling.trials import Trials
from offloom.workflow.model.cost import transfer_s
from offloom.workflow.model.schedule import TOLERANCE_S, Schedule, empty_schedule
from offloom.workflow.model.simulator.frames import job_count
from offloom.workflow.model.simulator.scoring import Rank
from offloom.workflow.model.simulator.simulation import Simulation, decisions_from
from offloom.workflow.plan import WorkflowPlan
from offloom.workflow.schema import Placement

_SAME = 1 + 1e-9
_LEAST_MOVE_COST = 1e-9
"""In shares of the loss, so that no task moves for nothing."""


class SimulatedStarts(Starts):
    """Runs list schedulers, and has the simulator judge each schedule."""

    def __init__(self, trials: Trials) -> None:
        super().__init__(trials.instance, trials.budget)
        self._trials = trials
        self.tried: list[tuple[Rank, np.ndarray]] = []
        """The ranks and decisions of the baselines and the earlier plan, if there are streams."""
        self._earlier: tuple[np.ndarray, ...] = ()
        self.scheduler = ContentionScheduler(trials.conditions)

    @property
    def stranded(self) -> bool:
        return self._trials.rank[0] == np.inf

    def consider(self, schedule: Schedule) -> Rank:
        rank = self._trials.offer_schedule(schedule)
        if self._trials.streams and rank[0] < np.inf:
            self.tried.append((rank, self._trials.last.copy()))
        seeing = self.scheduler is not list_schedule and self._trials.conditions.shared
        if seeing and rank[0] == 0 and (self._trials.last["node"] == schedule.node).all():
            decisions = decisions_from(schedule.node, schedule.start_s)
            decisions["hold_s"] = _just_in_time_s(self._arrays, schedule)
            if decisions["hold_s"].any() and self._budget.allows(0):
                rank = min(rank, self._trials.offer(decisions))
        return rank

    def try_baselines(self, seed: int) -> None:
        """Those that see contention come first, since time may run out."""
        for baseline in SEEING_CONTENTION:
            if self._budget.allows_pass(self._arrays) or self.stranded:
                self.attempt(*baseline(self._arrays, seed))
        seeing, self.scheduler = self.scheduler, list_schedule
        super().try_baselines(seed)
        self.scheduler = seeing

    def vary(self, rule: Rule, order: np.ndarray, rng: np.random.Generator) -> tuple[float, ...]:
        """With a price on the network's time, for the delay to workflows that come later."""
        if rule.by_cost and self._trials.conditions.shared:
            per_s = self._arrays.workflows["time_weight"].mean() * rng.choice([0, 0.3, 1, 3])
            self.scheduler = ContentionScheduler(self._trials.conditions, float(per_s))
        return self.attempt(rule, order)

    def keep_earlier(self, earlier: list[Placement], migration_cost: float) -> None:
        """Start from an earlier plan, and charge each move away from its nodes."""
        trials, flows = self._trials, self._arrays.workflows
        flow_of = self._arrays.tasks["workflow"]
        task, node, start_s, frame = matched = self.matched(earlier)
        self._earlier = task, node, start_s, frame.astype(int)
        trials.homes[task] = node
        trials.move_costs[task] = migration_cost * (node != NOBODY)
        self.try_earlier(matched)
        placed = trials.homes != NOBODY
        if not self.stranded:
            trials.move_costs[placed] = max(migration_cost, _LEAST_MOVE_COST * trials.rank[2])
        if self.stranded or not placed.all() or (trials.best["node"] != trials.homes).any():
            return
        # Each task's earliest start after its frame's release is its hold, if it had one.
        period_s = np.nan_to_num(trials.conditions.period_s, posinf=0)
        after_s = np.full(len(placed), np.inf)
        np.minimum.at(after_s, task, start_s - frame * period_s[flow_of[task]])
        after_s -= flows["release_s"][flow_of]
        if trials.streams:  # The earlier plan may have begun some frames ago.
            first_s, repeats = np.minimum.reduceat(after_s, flows["first_task"]), period_s > 0
            gone = np.floor(np.divide(first_s, period_s, where=repeats, out=0 * first_s) + 1e-9)
            after_s -= (gone * period_s)[flow_of]
        decisions = decisions_from(trials.homes, flows["release_s"][flow_of] + after_s)
        held = decisions.copy()
        held["hold_s"] = np.maximum(after_s, 0)
        for each in (decisions, trials.without_idle_holds(held)):
            self.tried.append((trials.offer(each), each))

    def earlier_if_better(self, than: Rank) -> WorkflowPlan | None:
        """The earlier plan, start for start, if it still holds and ranks lower.

        Its decisions are only guessed from its starts, which with streams can miss something.
        """
        trials, arrays = self._trials, self._arrays
        if not self._earlier or (trials.homes == NOBODY).any():
            return None
        task, node, start_s, frame = self._earlier
        counts = np.zeros_like(trials.simulation.counts)
        np.maximum.at(counts, arrays.tasks["workflow"][task], frame + 1)
        streams, short = trials.conditions.period_s < np.inf, trials.simulation.counts
        if job_count(arrays, counts) != len(task) or ((counts > 1) != streams).any():
            return None
        if (2 * counts < short).any() or (trials.homes[task] != node).any():
            return None
        simulation, schedule = (
            Simulation(arrays, trials.conditions, counts),
            empty_schedule(len(task)),
        )
        jobs = simulation.job_numbers(task, frame)
        schedule.node[jobs], schedule.start_s[jobs] = node, start_s
        schedule.finish_s[jobs] = start_s + arrays.run_s[task, node]
        if (schedule.node == NOBODY).any() or any(misplacements(self._instance, trials.homes)):
            return None
        overload, late, loss = simulation.play_schedule(schedule)
        if trials.conditions.tasks["begun"].any() or (overload, late, loss * _SAME) >= than:
            return None
        if (simulation.state.jobs["ready_s"] > schedule.start_s + TOLERANCE_S).any():
            return None  # The usual case, and quicker to see than by making the plan.
        plan = WorkflowPlan(self._instance, schedule, (), simulation)
        return None if any(plan.each_violation()) else plan


@kernel
def _just_in_time_s(arrays: Arrays, schedule: Schedule) -> np.ndarray:
    """[task]: a hold that lets its data leave as late as the schedule allows, or 0.

    The scheduler that sees contention lets transfers take turns, and this keeps those turns.
    """
    hold_s = np.zeros(len(arrays.tasks))
    for task, row in enumerate(arrays.tasks):
        slack_s, sends, node = np.inf, False, schedule.node[task]
        for out in arrays.outgoing[row.first_out : row.end_out]:
            given = arrays.dependencies[out]
            alone_s = transfer_s(arrays, node, schedule.node[given.child], given.bits)
            sends |= alone_s > 0
            slack_s = min(
                slack_s, schedule.start_s[given.child] - alone_s - schedule.finish_s[task]
            )
        if sends and slack_s > TOLERANCE_S:
            hold_s[task] = (
                schedule.start_s[task] + slack_s - arrays.workflows[row.workflow].release_s
            )
    return hold_s
