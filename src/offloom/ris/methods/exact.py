"""The reference: many starts on every offload set that the lower bound cannot rule out.

The problem is not convex, so this is the best known plan, and no proof.
"""

import numpy as np

from offloom.core.problem import Options
from offloom.core.schema import Count
from offloom.core.search.deadline import Deadline
from offloom.ris.methods.planner.candidates import Bench, Trial
from offloom.ris.methods.planner.descent import Schedule
from offloom.ris.methods.planner.offload_search import better
from offloom.ris.methods.planner.planner import best_plan
from offloom.ris.methods.planner.stages import with_cells
from offloom.ris.model.bounds import require_few_users, set_bounds
from offloom.ris.plan import RisPlan
from offloom.ris.schema import RisInstance

_SURVEY = Schedule(6, 20, 2.0, 10.0, 0.3, 0.3)
_START = Schedule(10, 25, 2.0, 12.0, 0.3, 0.3)
_POLISH = Schedule(20, 40, 8.0, 16.0, 0.01, 0.02)


class ReferenceOptions(Options):
    finalists: Count = 5
    """The offload sets that get random starts."""
    starts: Count = 8
    """For each of them."""


def reference(instance: RisInstance, options: ReferenceOptions) -> RisPlan:
    arrays = instance.arrays
    require_few_users(arrays)
    with Deadline(options.time_limit_s) as time_limit:
        benches = Bench(arrays, time_limit), Bench(arrays.without_surface(), time_limit)
        best = best_plan(benches[0], options.seed)
        for bench in benches:
            if not time_limit.expired:
                best = _survey(bench, best, options)
    return RisPlan(instance, with_cells(best.outcome, arrays.sizes[2]))


def _survey(bench: Bench, best: Trial, options: ReferenceOptions) -> Trial:
    sets, late, loss = set_bounds(bench.arrays)
    found = [best] if best.outcome.theta.shape[2] == bench.cells else []
    known = len(found)
    for at in np.lexsort((loss, late)):
        if (late[at], loss[at]) >= best.rank or bench.time_limit.expired:
            break
        found.append(bench.cold(sets[at], _SURVEY))
        best = better(best, found[-1])
    return better(best, _refine(bench, found, options)) if len(found) > known else best


def _refine(bench: Bench, found: list[Trial], options: ReferenceOptions) -> Trial:
    """Random starts on the best sets, and on the smallest, which is the likeliest to be on time."""
    rng = np.random.default_rng([options.seed, 1])
    found.sort(key=lambda trial: trial.rank)
    smallest = min(found, key=lambda trial: (_hopeless(bench, trial), trial.offload.sum()))
    finalists = found[: options.finalists] + [smallest] * bool(found[0].rank[0])
    best = found[0]
    for finalist in finalists:
        for _ in range(options.starts):
            if bench.time_limit.expired:
                return better(best, finalist)
            finalist = better(finalist, bench.cold(finalist.offload, _START, rng))
        best = better(best, better(finalist, bench.warm(finalist, finalist.offload, _POLISH)))
    return best


def _hopeless(bench: Bench, trial: Trial) -> int:
    return int((bench.prospects["must_offload"] & ~trial.offload).sum())
