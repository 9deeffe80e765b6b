"""The planner: price the users, descend on the surface and the powers, and try other sets."""

import numpy as np

from offloom.core.errors import InputError, InvalidPlanError, prefix_errors
from offloom.core.problem import Options
from offloom.core.search.deadline import Deadline
from offloom.core.search.start import PlanLike, Start, read_start
from offloom.ris.methods.baselines import offload_everyone, random_pattern
from offloom.ris.methods.planner import stages
from offloom.ris.methods.planner.candidates import Candidate, OffloadSetSolver, better
from offloom.ris.methods.planner.pricing import best_set, first_prices
from offloom.ris.model.pattern_bound import may_beat
from offloom.ris.plan import RisPlan, read_surface
from offloom.ris.schema import RisInstance, RisPlanFile


class PlannerOptions(Options):
    """The options of `planner` and `fast`."""

    start: Start = None
    """The previous slot's plan: a plan, its dict or its path. Users are matched by id."""


def planner(instance: RisInstance, options: PlannerOptions) -> RisPlan:
    """The plan of `best_plan`. What is left of a time limit goes to random starts."""
    with Deadline(options.time_limit_s) as time_limit:
        solver = OffloadSetSolver(instance.arrays, time_limit)
        best = best_plan(solver, options.seed, _carry_over(instance, solver, options.start))
        if options.time_limit_s:
            best = stages.spend_time_left(solver, best, options.seed)
    return stages.as_plan(instance, best)


def fast(instance: RisInstance, options: PlannerOptions) -> RisPlan:
    """The planner's first stage alone."""
    with Deadline(options.time_limit_s) as time_limit:
        solver = OffloadSetSolver(instance.arrays, time_limit)
        start = _carry_over(instance, solver, options.start)
        best = stages.search_on_and_off(solver, stages.FAST, options.seed, start)
    return stages.as_plan(instance, best)


def best_plan(solver: OffloadSetSolver, seed: int, start: Candidate | None = None) -> Candidate:
    """The search, and the plan of each baseline that a bound cannot show to be worse."""
    best = stages.search_on_and_off(solver, stages.PLANNER, seed, start)
    if solver.time_limit.expired:
        return best
    arrays, pattern = solver.arrays, random_pattern(solver.arrays, seed)
    if stages.least_rank_off(solver) < best.rank or may_beat(arrays, pattern, best.rank):
        fixed = OffloadSetSolver(arrays, solver.time_limit, pattern)
        rival = stages.search(fixed, stages.PLANNER, seed)
        if not solver.time_limit.expired:
            rival = better(rival, solver.wrap(offload_everyone(arrays, seed)))
        if rival.rank < best.rank:  # It can only gain from steering its phases.
            best = stages.search(solver, stages.PLANNER, seed, rival)
    return best


def _carry_over(
    instance: RisInstance, solver: OffloadSetSolver, previous: PlanLike | None
) -> Candidate | None:
    """The previous plan on today's users and channels, unless it is worse than a cold start."""
    if previous is None:
        return None
    powers, theta = _powers_and_surface(previous, solver.cells)
    proposed = best_set(solver, first_prices(solver))
    users = instance.arrays.users
    power_w = np.array(list(map(powers.get, instance.ids, users["power_max_w"] * proposed)))
    offload = (power_w > 0) & solver.screened["can_offload"]
    power_w = power_w.clip(users["power_min_w"], users["power_max_w"]) * offload
    carried = solver.score(offload, power_w, theta)
    unimproved = solver.cold_start(proposed, stages.FAST[0].first._replace(rounds=0))
    return carried if carried.rank < unimproved.rank else None


def _powers_and_surface(previous: PlanLike, cells: int) -> tuple[dict[str, float], np.ndarray]:
    """Each user's power, which is 0 if it ran locally, and the surface."""
    if isinstance(previous, RisPlan) and previous.outcome.theta.shape[2] == cells:
        powers = dict(zip(previous.instance.ids, previous.outcome.power_w.tolist(), strict=True))
        theta = previous.outcome.theta.copy()
    else:
        stored = read_start(previous, RisPlanFile)
        powers = {name: each.power_w * each.offload for name, each in stored.decisions.items()}
        try:
            with prefix_errors("start"):
                theta = read_surface(stored.surface, cells)
        except InvalidPlanError as error:
            raise InputError(f"start: {error.violations[0]}; remove theta21") from None
    theta[2] = 0.0
    return powers, theta
