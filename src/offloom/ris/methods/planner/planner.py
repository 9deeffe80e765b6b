"""Our method: price the users, descend on the surface and the powers, and try doubtful flips."""

import numpy as np

from offloom.core.errors import InputError, InvalidPlanError, prefix_errors
from offloom.core.problem import Options
from offloom.core.search.deadline import Deadline
from offloom.core.search.start import PlanLike, Start, read_start
from offloom.ris.methods.baselines import offload_everyone, random_pattern
from offloom.ris.methods.planner.candidates import Bench, Trial
from offloom.ris.methods.planner.offload_search import better
from offloom.ris.methods.planner.pricing import best_set, first_quote
from offloom.ris.methods.planner.stages import (
    FAST,
    PLANNER,
    least_rank_off,
    or_off,
    search,
    spend_time_left,
    with_cells,
)
from offloom.ris.model.pattern_bound import may_beat
from offloom.ris.plan import RisPlan, read_surface
from offloom.ris.schema import RisInstance, RisPlanFile


class PlannerOptions(Options):
    start: Start = None
    """The previous slot's plan: a plan, its dict or its path. Users are matched by id."""


def planner(instance: RisInstance, options: PlannerOptions) -> RisPlan:
    """`best_plan`. What is left of a time limit goes to random starts."""
    with Deadline(options.time_limit_s) as time_limit:
        bench = Bench(instance.arrays, time_limit)
        best = best_plan(bench, options.seed, _carry_over(instance, bench, options.start))
        if options.time_limit_s:
            best = spend_time_left(bench, best, options.seed)
    return RisPlan(instance, with_cells(best.outcome, bench.cells))


def fast(instance: RisInstance, options: PlannerOptions) -> RisPlan:
    """The planner's first stage alone."""
    with Deadline(options.time_limit_s) as time_limit:
        bench = Bench(instance.arrays, time_limit)
        best = search(bench, FAST, options.seed, _carry_over(instance, bench, options.start))
        best = or_off(bench, best, FAST, options.seed)
    return RisPlan(instance, with_cells(best.outcome, bench.cells))


def best_plan(bench: Bench, seed: int, start: Trial | None = None) -> Trial:
    """The search, and the plan of each baseline that a bound cannot show to be worse."""
    best = or_off(bench, search(bench, PLANNER, seed, start), PLANNER, seed)
    if bench.time_limit.expired:
        return best
    arrays, pattern = bench.arrays, random_pattern(bench.arrays, seed)
    if least_rank_off(bench) < best.rank or may_beat(arrays, pattern, best.rank):
        rival = search(Bench(arrays, bench.time_limit, pattern), PLANNER, seed)
        if not bench.time_limit.expired:
            rival = better(rival, bench.adopt(offload_everyone(arrays, seed)))
        if rival.rank < best.rank:  # It can only gain from steering its phases.
            best = search(bench, PLANNER, seed, rival)
    return best


def _carry_over(instance: RisInstance, bench: Bench, previous: PlanLike | None) -> Trial | None:
    """The previous plan on today's users and channels, unless it is worse than a cold start."""
    if previous is None:
        return None
    powers, theta = _powers_and_surface(previous, bench.cells)
    proposed = best_set(bench, first_quote(bench))
    users = instance.arrays.users
    guess_w = users["power_max_w"] * proposed
    power_w = np.array(
        [powers.get(name, guess) for name, guess in zip(instance.ids, guess_w, strict=True)]
    )
    offload = (power_w > 0) & bench.prospects["can_offload"]
    power_w = power_w.clip(users["power_min_w"], users["power_max_w"]) * offload
    carried = bench.as_is(offload, power_w, theta)
    unimproved = bench.cold(proposed, FAST[0].first._replace(rounds=0))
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
