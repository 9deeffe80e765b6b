"""The reference: many starts on every offload set that the lower bound cannot rule out.

The problem is not convex, so this is the best known plan, and no proof.
"""

import numpy as np

from offloom.core.problem import Options
from offloom.core.schema import Count
from offloom.core.search.deadline import Deadline
from offloom.ris.methods.planner.candidates import Candidate, OffloadSetSolver, better
from offloom.ris.methods.planner.descent import DescentSettings
from offloom.ris.methods.planner.planner import best_plan
from offloom.ris.methods.planner.stages import as_plan
from offloom.ris.model.bounds import require_few_users, set_bounds
from offloom.ris.plan import RisPlan
from offloom.ris.schema import RisInstance

_FIRST_PASS = DescentSettings(6, 20, 2.0, 10.0, 0.3, 0.3)
_START = DescentSettings(10, 25, 2.0, 12.0, 0.3, 0.3)
_POLISH = DescentSettings(20, 40, 8.0, 16.0, 0.01, 0.02)


class ReferenceOptions(Options):
    """How many random starts `reference` makes."""

    finalists: Count = 5
    """The offload sets that get random starts."""
    starts: Count = 8
    """For each of them."""


def reference(instance: RisInstance, options: ReferenceOptions) -> RisPlan:
    """The best of the planner's plan and of descents on every offload set that might beat it."""
    arrays = instance.arrays
    require_few_users(arrays)
    with Deadline(options.time_limit_s) as time_limit:
        solver = OffloadSetSolver(arrays, time_limit)
        best = best_plan(solver, options.seed)
        for each in (solver, solver.without_surface()):
            if not time_limit.expired:
                best = _try_sets(each, best, options)
    return as_plan(instance, best)


def lower_bound(instance: RisInstance) -> float:
    """A cost that no feasible plan can beat, from treating the surface as a free precoder.

    Parameters
    ----------
    instance
        A `ris` instance of at most 14 users, its dict or its file's path.

    Returns
    -------
    float
        The bound; infinity proves that no plan is feasible. Under the `paper` objective, it
        bounds -reward for every plan.

    Raises
    ------
    InputError
        For more than 14 users.

    Examples
    --------
    >>> round(lower_bound("examples/ris/two_users.json"), 2)
    0.09
    """
    arrays = RisInstance.load(instance).arrays
    bounds = (set_bounds(arrays), set_bounds(arrays.without_surface()))
    return float(min(loss[late == 0].min(initial=np.inf) for _, late, loss in bounds))


def _try_sets(solver: OffloadSetSolver, best: Candidate, options: ReferenceOptions) -> Candidate:
    sets, late, loss = set_bounds(solver.arrays)
    found = [best] if best.outcome.theta.shape[2] == solver.cells else []
    known = len(found)
    for at in np.lexsort((loss, late)):
        if (late[at], loss[at]) >= best.rank or solver.time_limit.expired:
            break
        found.append(solver.cold_start(sets[at], _FIRST_PASS))
        best = better(best, found[-1])
    return better(best, _refine(solver, found, options)) if len(found) > known else best


def _refine(
    solver: OffloadSetSolver, found: list[Candidate], options: ReferenceOptions
) -> Candidate:
    """Random starts on the best sets, and on the smallest, which is the likeliest to be on time."""
    rng = np.random.default_rng([options.seed, 1])
    found.sort(key=lambda each: each.rank)
    must = solver.screened["must_offload"]
    smallest = min(found, key=lambda each: ((must & ~each.offload).sum(), each.offload.sum()))
    finalists = found[: options.finalists] + [smallest] * bool(found[0].rank[0])
    best = found[0]
    for finalist in finalists:
        for _ in range(options.starts):
            if solver.time_limit.expired:
                return better(best, finalist)
            finalist = better(finalist, solver.cold_start(finalist.offload, _START, rng))
        best = better(best, solver.improve(finalist, _POLISH))
    return best
