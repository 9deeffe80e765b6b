"""The searches that the methods share. Each stage starts from the last one's best plan."""

import numpy as np

from offloom.ris.arrays import surface_off
from offloom.ris.methods.planner.candidates import Candidate, OffloadSetSolver, better
from offloom.ris.methods.planner.descent import DescentSettings
from offloom.ris.methods.planner.offload_search import OffloadSearch, SearchSettings
from offloom.ris.model.evaluation import Rank
from offloom.ris.model.screening import least_rank, screen
from offloom.ris.plan import RisPlan
from offloom.ris.schema import RisInstance

_QUICK = SearchSettings(
    first=DescentSettings(4, 10, 2.0, 8.0, 0.3, 0.4),
    move=DescentSettings(3, 8, 4.0, 8.0, 0.1, 0.2),
    polish=None,
    restarts=0,
    failures=1,
    small_sets=0,
    price_margin=-0.15,
)
_CAREFUL = SearchSettings(
    first=DescentSettings(8, 12, 2.0, 12.0, 0.3, 0.3, settled=8e-3),
    move=DescentSettings(4, 11, 4.0, 8.0, 0.1, 0.2),
    polish=DescentSettings(12, 15, 8.0, 12.0, 0.01, 0.05, settled=7e-4),
    restarts=1,
    failures=3,
    small_sets=8,
    price_margin=0.4,
)
Stages = tuple[SearchSettings, ...]
FAST = (_QUICK,)
PLANNER = (_QUICK, _CAREFUL)
"""The planner goes on from where `FAST` ends, and so cannot do worse."""


def search(
    solver: OffloadSetSolver, stages: Stages, seed: int, start: Candidate | None = None
) -> Candidate:
    """The best candidate after all the stages."""
    best = OffloadSearch(solver, stages[0]).run(seed, start)
    for settings in stages[1:]:
        best = OffloadSearch(solver, settings).improve(best, seed)
    return best


def least_rank_off(solver: OffloadSetSolver) -> Rank:
    """A bound on the rank of every plan with the surface off."""
    return least_rank(screen(solver.arrays.without_surface(), 0.0))


def search_or_stay_local(solver: OffloadSetSolver, stages: Stages, seed: int) -> Candidate:
    """The result of `search`, unless the time is up or it is better that nobody offloads."""
    local = solver.all_local()
    return local if solver.time_limit.expired else better(search(solver, stages, seed), local)


def search_on_and_off(
    solver: OffloadSetSolver, stages: Stages, seed: int, start: Candidate | None = None
) -> Candidate:
    """The best plan with the surface on or, where a bound leaves room for it to win, off."""
    best = search(solver, stages, seed, start)
    if least_rank_off(solver) < best.rank:
        return better(best, search_or_stay_local(solver.without_surface(), stages, seed))
    return best


def spend_time_left(solver: OffloadSetSolver, best: Candidate, seed: int) -> Candidate:
    """Search from random starts until the time is up."""
    rng, settings = np.random.default_rng([seed, 1]), _CAREFUL._replace(restarts=0)
    while best.offload.any() and not solver.time_limit.expired:
        fresh = solver.cold_start(best.offload, settings.first, rng)
        best = better(best, OffloadSearch(solver, settings).improve(fresh, seed))
    return best


def as_plan(instance: RisInstance, best: Candidate) -> RisPlan:
    """The plan for a candidate. One that was found without the surface gets its cells back, off."""
    theta = best.outcome.theta if best.outcome.theta.size else surface_off(instance.arrays.sizes[2])
    return RisPlan(instance, best.outcome._replace(theta=theta))
