"""The searches that the methods share. Each stage starts from the last one's best plan."""

from collections.abc import Sequence

import numpy as np

from offloom.core.search.deadline import Deadline
from offloom.ris.arrays import Arrays, surface_off
from offloom.ris.methods.planner.candidates import Bench, Rank, Trial
from offloom.ris.methods.planner.descent import Schedule
from offloom.ris.methods.planner.offload_search import Effort, Search, better
from offloom.ris.model.screening import least_rank, screen
from offloom.ris.plan import Outcome

_QUICK = Effort(
    first=Schedule(4, 10, 2.0, 8.0, 0.3, 0.4),
    move=Schedule(3, 8, 4.0, 8.0, 0.1, 0.2),
    polish=None,
    restarts=0,
    failures=1,
    small_sets=0,
    doubt=-0.15,
)
_CAREFUL = Effort(
    first=Schedule(8, 12, 2.0, 12.0, 0.3, 0.3, settled=8e-3),
    move=Schedule(4, 11, 4.0, 8.0, 0.1, 0.2),
    polish=Schedule(12, 15, 8.0, 12.0, 0.01, 0.05, settled=7e-4),
    restarts=1,
    failures=3,
    small_sets=8,
    doubt=0.4,
)
FAST = (_QUICK,)
PLANNER = (_QUICK, _CAREFUL)
"""It goes on from where `FAST` ends, and so cannot do worse."""


def search(bench: Bench, stages: Sequence[Effort], seed: int, start: Trial | None = None) -> Trial:
    """The best plan on one bench."""
    best = Search(bench, stages[0]).run(seed, start)
    for effort in stages[1:]:
        best = Search(bench, effort).improve(best, seed)
    return best


def least_rank_off(bench: Bench) -> Rank:
    """A bound on the rank of every plan with the surface off."""
    return least_rank(screen(bench.arrays.without_surface(), 0.0))


def search_off(arrays: Arrays, time_limit: Deadline, stages: Sequence[Effort], seed: int) -> Trial:
    """The best plan with the surface off. Its `theta` has no cells."""
    off = Bench(arrays.without_surface(), time_limit)
    return off.nobody() if time_limit.expired else better(search(off, stages, seed), off.nobody())


def or_off(bench: Bench, best: Trial, stages: Sequence[Effort], seed: int) -> Trial:
    """`best`, unless a plan with the surface off is better."""
    if least_rank_off(bench) < best.rank:
        return better(best, search_off(bench.arrays, bench.time_limit, stages, seed))
    return best


def spend_time_left(bench: Bench, best: Trial, seed: int) -> Trial:
    """Search from random starts until the time is up."""
    rng, effort = np.random.default_rng([seed, 1]), _CAREFUL._replace(restarts=0)
    while best.offload.any() and not bench.time_limit.expired:
        fresh = bench.cold(best.offload, effort.first, rng)
        best = better(best, Search(bench, effort).improve(fresh, seed))
    return best


def with_cells(outcome: Outcome, cells: int) -> Outcome:
    """The outcome of a search on any bench, as a plan holds it."""
    return outcome if outcome.theta.size else outcome._replace(theta=surface_off(cells))
