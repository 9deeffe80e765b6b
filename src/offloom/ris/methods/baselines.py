"""The simple methods to compare with."""

import numpy as np

from offloom.core.problem import Options
from offloom.core.search.deadline import Deadline
from offloom.ris.arrays import Arrays, surface_off
from offloom.ris.methods.planner.candidates import Bench
from offloom.ris.methods.planner.stages import (
    PLANNER,
    or_off,
    search,
    search_off,
    spend_time_left,
    with_cells,
)
from offloom.ris.model.beams import random_patterns
from offloom.ris.model.compute_rates import keep_unserved_local, spend_pools, upload_or_stay
from offloom.ris.model.cost import amplifier_inputs, rescale
from offloom.ris.plan import Outcome, RisPlan, judge
from offloom.ris.schema import RisInstance


def all_local(instance: RisInstance, options: Options) -> RisPlan:
    arrays = instance.arrays
    users, _, cells = arrays.sizes
    nobody, zeros = np.zeros(users, bool), np.zeros(users)
    rates = spend_pools(arrays, nobody, zeros)
    return RisPlan(instance, judge(arrays, nobody, zeros, surface_off(cells), rates))


def full_offload(instance: RisInstance, options: Options) -> RisPlan:
    return RisPlan(instance, offload_everyone(instance.arrays, options.seed))


def offload_everyone(arrays: Arrays, seed: int) -> Outcome:
    """Only a user with no channel or an empty pool stays local."""
    offload, power_w = np.ones(len(arrays.users), bool), arrays.users["power_max_w"].copy()
    keep_unserved_local(arrays, offload, power_w)
    theta = random_pattern(arrays, seed)
    rescale(amplifier_inputs(arrays, power_w), theta, arrays.site.surface_power_max_w)
    upload_or_stay(arrays, offload, power_w, theta)
    theta *= offload.any()
    return judge(arrays, offload, power_w, theta, spend_pools(arrays, offload, offload * 1.0))


def random_surface(instance: RisInstance, options: Options) -> RisPlan:
    with Deadline(options.time_limit_s) as time_limit:
        arrays, seed = instance.arrays, options.seed
        bench = Bench(arrays, time_limit, random_pattern(arrays, seed))
        best = or_off(bench, search(bench, PLANNER, seed), PLANNER, seed)
        if options.time_limit_s:
            best = spend_time_left(bench, best, seed)
    return RisPlan(instance, with_cells(best.outcome, bench.cells))


def no_surface(instance: RisInstance, options: Options) -> RisPlan:
    with Deadline(options.time_limit_s) as time_limit:
        best = search_off(instance.arrays, time_limit, PLANNER, options.seed)
    return RisPlan(instance, with_cells(best.outcome, instance.arrays.sizes[2]))


def random_pattern(arrays: Arrays, seed: int) -> np.ndarray:
    """The phases of `random-surface` and `full-offload`."""
    return random_patterns(np.random.default_rng(seed), 1, arrays.sizes[2])[0]
