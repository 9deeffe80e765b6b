"""Our method: the best of many list schedules, improved by annealing."""

import itertools
import os
from collections.abc import Mapping
from typing import Annotated, Any

import numpy as np
from pydantic import AfterValidator

from offloom.core.errors import shown
from offloom.core.plan import Plan
from offloom.core.problem import Options
from offloom.core.schema import whole
from offloom.core.stream import new_stream
from offloom.workflow.annealing import Heat, Incumbent, anneal, new_ledger
from offloom.workflow.arrays import Arrays
from offloom.workflow.bounds import lower_bound
from offloom.workflow.budget import Budget
from offloom.workflow.listing import order_by
from offloom.workflow.moves import node_choices
from offloom.workflow.plan import WorkflowPlan
from offloom.workflow.schema import WorkflowInstance
from offloom.workflow.sequencing import new_sequencing
from offloom.workflow.starts import Starts

K = dict(
    cube=0.5,
    pas=0.05,
    shift=0.7,
    rel=0.4,
    one=0.25,
    pair=0.15,
    xplace=0.6,
    eject=0.05,
    rev=0.3,
    rev2=0.03,
    skip=0,
    filt=0.7,
    t0=0.15,
    cool=15,
    rl=1000,
    share=0.05,
    gap=1e9,
    x=1,
    y=0,
    z=0,
)
S = np.zeros(8)
_STAGES = 40
_LONGEST_STAGE = 500_000
_CLOSE = 1e-9


def _plan_like(start: Any) -> Any:
    if start is None or isinstance(start, Plan | Mapping | str | os.PathLike):
        return start
    raise ValueError(f"{shown(start)} is not a plan; give a plan, its dict or its file's path")


class PlannerOptions(Options):
    steps: Annotated[int, *whole(1, 10**15)] | None = None
    start: Annotated[Any, AfterValidator(_plan_like)] = None


def default_steps(tasks: int) -> int:
    return int(min(500 * tasks**3, 1.1e7 * (tasks / 100) ** 0.55, 1e8))


def planner(instance: WorkflowInstance, options: PlannerOptions) -> WorkflowPlan:
    budget = Budget(options.steps, options.time_limit_s, default_steps(len(instance.arrays.tasks)))
    bound = lower_bound(instance.arrays)
    best = search(instance, options, budget, bound)
    return bounded_plan(instance, best, bound[1], reaches(best, bound))


def bounded_plan(
    instance: WorkflowInstance, best: Incumbent, least_loss: float, optimal: bool
) -> WorkflowPlan:
    plan = WorkflowPlan(instance, best.schedule)
    plan.metrics.update(lower_bound=min(least_loss, plan.metrics["loss"]), optimal=optimal)
    return plan


def reaches(best: Incumbent, bound: tuple[int, float]) -> bool:
    [(loss, late)] = best.standing.tolist()
    return late <= bound[0] and loss <= bound[1] * (1 + _CLOSE)


def search(
    instance: WorkflowInstance, options: PlannerOptions, budget: Budget, bound: tuple[int, float]
) -> Incumbent:
    starts = Starts(instance, budget)
    if options.start is not None:
        starts.try_earlier(options.start)
    starts.try_baselines()
    if not reaches(starts.best, bound):
        starts.try_one_node()
        starts.try_variations(np.random.default_rng(options.seed), K["share"])
        _improve(instance.arrays, starts.best, budget, bound, new_stream(options.seed))
    return starts.best


def _improve(
    arrays: Arrays, best: Incumbent, budget: Budget, bound: tuple[int, float], stream: np.ndarray
) -> None:
    """Anneal in rounds, each from the best so far. A large instance has time for one."""
    ledger, choices = new_ledger(arrays), node_choices(arrays)
    round_steps = K["rl"] * len(arrays.tasks) ** 2
    stage_steps = int(max(min(min(round_steps, budget.steps) / _STAGES, _LONGEST_STAGE), 500))
    P = np.array(list(K.values()), float)
    warmth = itertools.cycle([K["x"] ** e for e in (0, 1, -1, 2, -2)])
    while (used := budget.used) < 1:
        state = new_sequencing(arrays, best.schedule, order_by(arrays, best.schedule.start_s))
        loss, taken, progress = float(best.standing[0].loss), budget.taken, 0.0
        w = next(warmth)
        while progress < 1:
            heat = _heat(arrays, loss, bound, progress)
            heat = heat._replace(temperature=heat.temperature * w)
            budget.taken += anneal(
                arrays, state, ledger, choices, best, stream, heat, stage_steps, P, S
            )
            if reaches(best, bound):
                return
            progress = max((budget.taken - taken) / round_steps, (budget.used - used) / (1 - used))


def _heat(arrays: Arrays, loss: float, bound, progress: float) -> Heat:
    scale = min(loss, K["gap"] * (loss - bound[1])) or 1.0
    return Heat(
        temperature=K["t0"] * scale / len(arrays.tasks) * K["cool"] ** -progress,
        fine=scale / len(arrays.workflows) * 1e4**progress,
        nudge=scale * max(0.0, 1 - progress / 0.7),
    )
