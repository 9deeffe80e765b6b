"""The search against the simulator: its starts, its rounds of annealing, and when it stops."""

import itertools
from typing import NamedTuple

import numpy as np

from offloom.core.errors import NoPlanError
from offloom.core.search.rng import new_rng
from offloom.workflow.arrays import NOBODY
from offloom.workflow.methods.planner import search as on_lists
from offloom.workflow.methods.planner.annealing import params_at
from offloom.workflow.methods.planner.branch_and_bound import lower_bound
from offloom.workflow.methods.planner.simulated.annealing import anneal
from offloom.workflow.methods.planner.simulated.starts import SimulatedStarts
from offloom.workflow.methods.planner.simulated.walk import Walk, new_walk
from offloom.workflow.methods.scheduling.budget import Budget
from offloom.workflow.methods.scheduling.trials import WORST, Trials
from offloom.workflow.model.bounds import without_contention
from offloom.workflow.model.conditions import pack_conditions
from offloom.workflow.model.simulator.scoring import Rank
from offloom.workflow.model.simulator.simulation import Simulation
from offloom.workflow.model.simulator.steady_state import settle, starts_unevenly
from offloom.workflow.plan import WorkflowPlan
from offloom.workflow.schema import Placement, WorkflowInstance

_SHARE_OF_STARTS = 0.02
_SHARE_OF_A_GLANCE = 0.01
"""Of the search that ignores contention, to see whether contention matters."""
_UNCROWDED = 1.05
_STAGES, _LONGEST_STAGE = 20, 500_000
_ROUNDS = ((2, 0.3), (6, 1), (60, 3))
"""Each round's simulations for each task, and its heat."""
_LATER_ROUNDS = ((200, 3), (100, 1), (200, 20), (1_000, 3))
_LEAST_SWEEP = 4_000
# The search has converged when it gains less than this share of the loss in a number of simulations
# for each task that itself grows with the tasks.
_GAIN, _PATIENCE, _LEAST_PATIENCE = 2e-3, 1 / 4, 6
_SHARE_FROM_AN_EARLIER_PLAN = 0.025
_MOST_LENGTHENINGS = 3
_CLOSE = 1e-9


class Found(NamedTuple):
    """A plan, a loss that no plan beats, and whether this one is proven best."""

    plan: WorkflowPlan
    least_loss: float
    optimal: bool


def default_steps(instance: WorkflowInstance) -> int:
    """The budget where the user sets none. The search stops sooner if it converges."""
    begun = instance.conditions.tasks["begun"].sum() if instance.conditions else 0
    return int(min(1.8e6 * max((len(instance.arrays.tasks) - begun) / 70, 0.5) ** 0.6, 4e7))


def search(
    instance: WorkflowInstance,
    seed: int,
    earlier: list[Placement],
    migration_cost: float,
    budget: Budget,
) -> Found:
    """Start from every baseline and the earlier plan, and anneal until nothing more is gained."""
    trials = Trials(instance, instance.conditions or pack_conditions(instance), budget)
    starts = SimulatedStarts(trials)
    if earlier:
        starts.keep_earlier(earlier, migration_cost)
    known = bool(earlier) and (trials.homes != NOBODY).mean() > 0.5
    starts.try_baselines(seed)
    bound = lower_bound(without_contention(instance.arrays, trials.conditions), budget)
    if known and budget.default:
        whole = budget.steps
        budget.steps = budget.taken + _SHARE_FROM_AN_EARLIER_PLAN * whole
        _improve(trials, bound, seed, known)
        # Speed is no reason to miss a deadline that some plan may meet.
        known, budget.steps = trials.rank[:2] <= (0, bound[0]), whole
    if starts.stranded or not (known or _reaches(trials.rank, bound)):
        starts.try_one_node()
        bound = max(bound, _try_ignoring_contention(trials, seed))
    if starts.stranded or not (known or _reaches(trials.rank, bound)):
        starts.try_variations(np.random.default_rng(seed), budget.used, _SHARE_OF_STARTS)
    if starts.stranded:
        raise trials.failure
    if not (known and budget.default):
        _improve(trials, bound, seed, known)
    plan = _settled_plan(trials, starts, bound, seed) if trials.streams else trials.plan()
    plan.notices += starts.notices
    if earlier and (trials.homes == NOBODY).all():
        plan.notices.append("The plan in start has none of this instance's tasks on its nodes.")
    late = int(plan.totals.accounts["late"].sum()) * instance.arrays.goal.hard_deadlines
    proven = _reaches((trials.rank[0], late, plan.metrics["loss"]), bound)
    return Found(plan, bound[1], proven)


def _reaches(rank: Rank, bound: tuple[int, float]) -> bool:
    return rank[0] == 0 and rank[1] <= bound[0] and rank[2] <= bound[1] * (1 + _CLOSE)


def _better(rank: Rank, than: Rank, by: float) -> bool:
    return rank < (than[0] * (1 - by), than[1], than[2] * (1 - by))


def _try_ignoring_contention(trials: Trials, seed: int) -> tuple[int, float]:
    """The search under the paper's model makes many more moves, so use it where links are idle.

    Gives a bound on the late workflows and the loss, which is tight if that search ends in a proof.
    """
    budget, instance, arrays = trials.budget, trials.instance, trials.instance.arrays
    if trials.streams or not budget.allows_tables(arrays):
        return 0, 0.0
    steps = on_lists.default_steps(arrays) if budget.default else 0.7 * budget.steps
    for share in (_SHARE_OF_A_GLANCE, 1.0):
        part = budget.part(share * steps, 0.7 * share)
        try:
            found = on_lists.search(instance, seed, [], part)
        except NoPlanError:
            break
        [(loss, late)] = found.best.rank_key.tolist()
        rank = trials.offer_schedule(found.best.schedule)
        budget.taken += 0 if budget.default else part.taken
        if found.optimal and without_contention(arrays, trials.conditions) is arrays:
            return late, loss
        if found.optimal or rank > (0, late, _UNCROWDED * loss) or budget.used >= 1:
            break
    return 0, 0.0


def _improve(trials: Trials, bound: tuple[int, float], seed: int, known: bool) -> None:
    """Anneal in ever longer rounds, each from the best so far."""
    budget, arrays = trials.budget, trials.instance.arrays
    if trials.rank[0] == np.inf:
        return
    if budget.used < 1 and budget.allows_tables(arrays) and not _reaches(trials.rank, bound):
        walk, rng, idle = new_walk(trials), new_rng(seed), 0
        sweep = max(len(arrays.tasks) * trials.simulation.state.clock["work"][0], _LEAST_SWEEP)
        patience = max(len(arrays.tasks) * _PATIENCE, _LEAST_PATIENCE)
        for simulations, heating in itertools.chain(_ROUNDS, itertools.cycle(_LATER_ROUNDS)):
            steps = simulations * sweep
            before, left = trials.rank, budget.steps - budget.taken
            _round(trials, walk, rng, heating, left if left < 2 * steps else steps)
            idle = 0 if _better(trials.rank, before, _GAIN) else idle + simulations
            converged = budget.default and idle >= (1 if known else patience)
            converged &= known or trials.rank[:2] <= (0, bound[0])
            if converged or budget.used >= 1 or _reaches(trials.rank, bound):
                break
    trials.drop_needless_waits()


def _round(trials: Trials, walk: Walk, rng: np.ndarray, heating: float, steps: float) -> None:
    budget, simulation = trials.budget, trials.simulation
    walk.present[:] = walk.best[:] = trials.best
    notes = walk.notes[0]
    notes.overload, notes.late, notes.loss = trials.rank
    work = simulation.state.clock["work"][0]
    stage = int(max(min(max(steps / _STAGES, 10 * work), _LONGEST_STAGE), 1.5 * work))
    tables = simulation.arrays, simulation.conditions, simulation.state, walk, rng
    taken, used, progress = budget.taken, budget.used, 0.0
    while progress < 1:
        loss = float(notes.loss) or 1.0
        params = params_at(simulation.arrays, loss, heating, min(progress + stage / steps / 2, 1))
        budget.taken += anneal(*tables, params, loss + params.miss_penalty, stage)
        progress = max((budget.taken - taken) / steps, (budget.used - used) / (1 - used))
    trials.take(walk.best, (float(notes.overload), int(notes.late), float(notes.loss)))


def _settled_plan(
    trials: Trials, starts: SimulatedStarts, bound: tuple[int, float], seed: int
) -> WorkflowPlan:
    """Few frames can flatter a plan. If more show that, search again with as many."""
    budget = trials.budget
    for left in reversed(range(_MOST_LENGTHENINGS)):
        longer, rank = _settle(trials, trials.best)
        if left == 0 or not _better(trials.rank, rank, 0.01):
            break
        if rank[0] > 0 or not budget.default:
            break
        trials.simulation, trials.rank = longer, WORST
        for decisions in (
            trials.best,
            *(x for _, x in sorted(starts.tried, key=lambda x: x[0])[:3]),
        ):
            trials.offer(decisions)
        budget.taken = int(budget.steps / 2)
        _improve(trials, bound, seed, known=True)
    if trials.best["hold_s"].any() and starts_unevenly(longer):
        # A hold costs nothing while it is shorter than the first frames' delay, but it never ends.
        free = trials.best.copy()
        free["hold_s"] = 0
        both = (longer, rank), _settle(trials, free)
        longer, rank = min(both, key=lambda x: (*x[1][:2], x[1][2] + _lasting_cost(x[0])))
    for short_rank, decisions in starts.tried:
        if short_rank < rank and budget.allows(0):
            longer, rank = min((longer, rank), _settle(trials, decisions), key=lambda x: x[1])
    kept = starts.earlier_if_better(rank)
    return kept or WorkflowPlan(trials.instance, longer.schedule, (), longer)


def _lasting_cost(simulation: Simulation) -> float:
    """What the workflows' last frames cost in time, where the loss counts their slowest."""
    frames, flows = simulation.state.frames, simulation.arrays.workflows
    last = frames["number"] == simulation.counts[frames["workflow"]] - 1
    weight = (
        1 if simulation.arrays.goal.makespan else flows["time_weight"][frames["workflow"][last]]
    )
    return float((weight * simulation.latencies_s[last]).mean())


def _settle(trials: Trials, decisions: np.ndarray) -> tuple[Simulation, Rank]:
    short = trials.simulation
    simulation, rank = settle(Simulation(short.arrays, short.conditions, short.counts), decisions)
    return simulation, trials.with_moves(rank, decisions)
