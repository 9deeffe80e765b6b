"""From a list schedule to a plan: the simulator times it, and what cannot work is mended."""

import numpy as np

from offloom.core.errors import NoPlanError
from offloom.core.limits import LARGEST
from offloom.workflow.arrays import NOBODY, ROBOT, Conditions
from offloom.workflow.checks.explanations import held_jobs
from offloom.workflow.checks.violations import lost_transfers
from offloom.workflow.methods.scheduling.budget import Budget
from offloom.workflow.methods.scheduling.list_scheduler import plain_rule
from offloom.workflow.methods.scheduling.memory import fit_memory
from offloom.workflow.methods.scheduling.routability import stranded_error
from offloom.workflow.methods.scheduling.time_limited import schedule_in_time
from offloom.workflow.model.conditions import memory_left
from offloom.workflow.model.ordering import order_by
from offloom.workflow.model.schedule import Schedule, empty_schedule
from offloom.workflow.model.simulator.scoring import Rank
from offloom.workflow.model.simulator.simulation import decisions_from, has_streams
from offloom.workflow.model.simulator.steady_state import settle, short_simulation
from offloom.workflow.model.timeline import new_timeline
from offloom.workflow.plan import WorkflowPlan
from offloom.workflow.schema import WorkflowInstance

WORST: Rank = (np.inf, 0, np.inf)

_MOST_MENDINGS = 6
# What the Python around a simulation costs, and the most that is spent on needless waits.
_OVERHEAD_STEPS, _TIDYING_STEPS = 1_500, 500_000
# For each unit of a simulation's work: time for the one under way, and for the plan's own.
_S_IN_HAND = 1e-6
_SAME = 1 + 1e-12


def plan_of(
    instance: WorkflowInstance, schedule: Schedule, budget: Budget | None = None
) -> WorkflowPlan:
    """The plan with a list schedule's nodes and order. Raises `NoPlanError` if none is valid."""
    if instance.conditions is None:
        return WorkflowPlan(instance, schedule)
    trials = Trials(instance, instance.conditions, budget or Budget(None, None, 1))
    trials.offer_schedule(schedule)
    return trials.plan()


class Trials:
    """Simulates decisions, counts that against a budget, and keeps the best."""

    def __init__(self, instance: WorkflowInstance, conditions: Conditions, budget: Budget) -> None:
        self.instance, self.conditions, self.budget = instance, conditions, budget
        self.simulation = short_simulation(instance.arrays, conditions)
        self.streams = has_streams(conditions)
        tasks = len(instance.arrays.tasks)
        self.best, self.rank = decisions_from(np.zeros(tasks, int), np.zeros(tasks)), WORST
        self.move_costs = np.zeros(tasks)
        self.homes = np.full(tasks, NOBODY)
        """[task]: a node which it leaves only at its cost in `move_costs`, added to the loss."""
        self._limited = bool(conditions.memory_bytes.min() < np.inf)
        self.last = self.best
        """The decisions that the simulation holds, or none of them after `take`."""
        self.failure = NoPlanError("no list schedule could be made; add links or unpin tasks")

    def play(self, decisions: np.ndarray) -> Rank:
        """The rank of these decisions, whose nodes have memory and routes for their tasks."""
        rank, self.last = self.simulation.play(decisions), decisions.copy()
        work = int(self.simulation.state.clock["work"][0])
        self.budget.taken += _OVERHEAD_STEPS + work
        self.budget.keep_in_hand(_S_IN_HAND * work)
        return self.with_moves(rank, decisions)

    def with_moves(self, rank: Rank, decisions: np.ndarray) -> Rank:
        """The rank, with the cost of the tasks that left their homes."""
        return *rank[:2], rank[2] + float(self.move_costs[decisions["node"] != self.homes].sum())

    def offer(self, decisions: np.ndarray) -> Rank:
        """Keep the decisions if they are the best so far, and give their rank."""
        if (rank := self.play(decisions)) < self.rank:
            self.best, self.rank = self.last, rank
        return rank

    def take(self, decisions: np.ndarray, rank: Rank) -> None:
        """Keep the best decisions of a search that used the simulation itself."""
        self.best, self.rank, self.last = decisions.copy(), rank, decisions[:0]

    def without_idle_holds(self, decisions: np.ndarray) -> np.ndarray:
        """A copy that keeps only the holds which delay a job on a node with nothing else to do."""
        self.play(decisions)
        jobs, kept = self.simulation.state.jobs, decisions.copy()
        ready_s = np.maximum(
            jobs["ready_s"], self.instance.arrays.nodes["available_s"][jobs["node"]]
        )
        needed = jobs["task"][held_jobs(self.simulation.schedule, ready_s)]
        kept["hold_s"] = 0
        kept["hold_s"][needed] = decisions["hold_s"][needed]
        return kept

    def drop_needless_waits(self) -> None:
        """Take back each hold and reservation of the best decisions that gains nothing."""
        if not (self.best["reserved"].any() or self.best["hold_s"].any()):
            return
        free = self.best.copy()
        free["hold_s"], free["reserved"] = 0, False
        if not self.budget.allows(0) or self._keep_unless_worse(free):
            return
        until = self.budget.taken + _TIDYING_STEPS
        for task in np.flatnonzero(self.best["reserved"] | (self.best["hold_s"] > 0)).tolist():
            if self.budget.taken > until:
                break
            freer = self.best.copy()
            freer[task] = free[task]
            self._keep_unless_worse(freer)

    def _keep_unless_worse(self, decisions: np.ndarray) -> bool:
        if kept := (rank := self.play(decisions)) <= (*self.rank[:2], self.rank[2] * _SAME):
            self.best, self.rank = self.last, rank
        return kept

    def offer_schedule(self, schedule: Schedule) -> Rank:
        """Offer a list schedule's nodes: with cores that never idle, and in its own order."""
        try:
            if self._limited and memory_left(self.conditions, schedule.node).min() < 0:
                schedule = self._mended(schedule, np.zeros(len(self.instance.workflows), bool))
            cut_off = np.zeros(len(self.instance.workflows), bool)
            for left in reversed(range(_MOST_MENDINGS)):
                if (rank := self._offer_both(schedule))[0] < np.inf:
                    return rank
                state = self.simulation.state
                frames = state.jobs["frame"][self.simulation.lost()["job"]]
                cut_off[state.frames["workflow"][frames]] = True
                reason = next(lost_transfers(self.instance, self.simulation))
                schedule = self._mended(schedule, cut_off | (left == 1))
            raise NoPlanError(f"{reason}; unpin its tasks, add a link, or raise radio.range_m")
        except NoPlanError as error:
            self.failure = error
            return WORST

    def _offer_both(self, schedule: Schedule) -> Rank:
        rank = self.offer(decisions_from(schedule.node, schedule.start_s))
        if self.streams or not self.budget.allows(0):
            return rank
        return min(rank, self.offer(decisions_from(schedule.node, schedule.start_s, reserved=True)))

    def _mended(self, schedule: Schedule, cut_off: np.ndarray) -> Schedule:
        """The schedule within memory, and with the `cut_off` workflows off links that will end."""
        arrays, conditions = self.instance.arrays, self.conditions
        rule, tasks = plain_rule(arrays), np.arange(len(arrays.tasks))
        leaving = (conditions.hops["closes_s"] < np.inf).any(axis=1)
        leaving &= arrays.nodes["kind"] == ROBOT
        # A workflow falls back on its owner, or else on the node that can run most of it.
        total_s = np.add.reduceat(np.minimum(arrays.run_s, LARGEST), arrays.workflows["first_task"])
        owner = arrays.workflows["owner"]
        base = np.where(owner == NOBODY, total_s.argmin(axis=1), owner)[:, None]
        risky = (leaving | leaving[base]) & (np.arange(len(leaving)) != base)
        rule.tier[:] = 2 * (risky & cut_off[:, None])[arrays.tasks["workflow"]]
        rule.tier[tasks, schedule.node] -= 1
        if self._limited:
            wanted = np.where(np.isfinite(arrays.run_s), rule.tier, np.inf).argmin(axis=1)
            node = fit_memory(self.instance, self.simulation, wanted)
            rule.tier[tasks, node] -= 4 * (conditions.tasks["memory_bytes"] > 0)
        mended, timeline = empty_schedule(len(tasks)), new_timeline(*arrays.run_s.shape)
        order = order_by(arrays, schedule.start_s)
        stranded, _ = schedule_in_time(arrays, rule, order, timeline, mended, self.budget)
        if stranded != NOBODY:
            raise stranded_error(self.instance, stranded)
        if memory_left(conditions, mended.node).min() < 0:
            raise NoPlanError(
                "the nodes that have memory for the tasks lack routes between them; add a link"
            )
        return mended

    def plan(self) -> WorkflowPlan:
        """The plan of the best decisions, with streams simulated until they settle."""
        if self.rank[0] == np.inf:
            raise self.failure
        simulation = self.simulation
        if self.streams or self.last is not self.best:
            simulation = settle(simulation, self.best)[0]
        needed = simulation if self.instance.conditions else None
        return WorkflowPlan(self.instance, simulation.schedule, (), needed)
