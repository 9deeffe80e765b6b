"""The simple methods to compare with."""

import numpy as np

from offloom.core.problem import Options
from offloom.core.search.deadline import Deadline
from offloom.ris.arrays import Arrays, surface_off
from offloom.ris.methods.planner import stages
from offloom.ris.methods.planner.candidates import OffloadSetSolver
from offloom.ris.model.beams import random_patterns
from offloom.ris.model.channels import amplifier_inputs, rescale
from offloom.ris.model.compute_rates import keep_unserved_local, split_pools, upload_or_stay
from offloom.ris.model.evaluation import Evaluation, run_model
from offloom.ris.plan import RisPlan
from offloom.ris.schema import RisInstance


def all_local(instance: RisInstance, options: Options) -> RisPlan:
    """Nobody offloads, and each device runs just in time, or as fast as it may."""
    arrays = instance.arrays
    users, _, cells = arrays.sizes
    nobody, zeros = np.zeros(users, bool), np.zeros(users)
    rates = split_pools(arrays, nobody, zeros)
    return RisPlan(instance, run_model(arrays, nobody, zeros, surface_off(cells), rates))


def full_offload(instance: RisInstance, options: Options) -> RisPlan:
    """Everyone sends at full power through a random surface, into equal shares of the pools."""
    return RisPlan(instance, offload_everyone(instance.arrays, options.seed))


def offload_everyone(arrays: Arrays, seed: int) -> Evaluation:
    """The decisions of `full_offload`. Only a user with no channel or an empty pool stays local."""
    offload, power_w = np.ones(len(arrays.users), bool), arrays.users["power_max_w"].copy()
    keep_unserved_local(arrays, offload, power_w)
    theta = random_pattern(arrays, seed)
    rescale(amplifier_inputs(arrays, power_w), theta, arrays.site.surface_power_max_w)
    upload_or_stay(arrays, offload, power_w, theta)
    theta *= offload.any()
    return run_model(arrays, offload, power_w, theta, split_pools(arrays, offload, offload * 1.0))


def random_surface(instance: RisInstance, options: Options) -> RisPlan:
    """The planner's search on random phases, with only the surface's overall gain free."""
    with Deadline(options.time_limit_s) as time_limit:
        arrays, seed = instance.arrays, options.seed
        solver = OffloadSetSolver(arrays, time_limit, random_pattern(arrays, seed))
        best = stages.search_on_and_off(solver, stages.PLANNER, seed)
        if options.time_limit_s:
            best = stages.spend_time_left(solver, best, seed)
    return stages.as_plan(instance, best)


def no_surface(instance: RisInstance, options: Options) -> RisPlan:
    """The planner's search with the surface off."""
    with Deadline(options.time_limit_s) as time_limit:
        solver = OffloadSetSolver(instance.arrays.without_surface(), time_limit)
        best = stages.search_or_stay_local(solver, stages.PLANNER, options.seed)
    return stages.as_plan(instance, best)


def random_pattern(arrays: Arrays, seed: int) -> np.ndarray:
    """The phases of `random-surface` and `full-offload`."""
    return random_patterns(np.random.default_rng(seed), 1, arrays.sizes[2])[0]
