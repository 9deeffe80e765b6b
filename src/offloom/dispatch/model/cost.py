"""The physics of one round. Methods, environments and `check` all call these kernels.

A plan is an integer array `chains` of shape (n, 4), with the columns below.
"""

import math
from typing import NamedTuple

import numpy as np

from offloom.core.jit.kernel import kernel
from offloom.dispatch.arrays import LAUNCH, LAUNCH_SHARE, PER_M, SHARE_PER_M, Round

EXECUTOR, TASK, SENSOR, LEVEL = range(4)


class Outcome(NamedTuple):
    """What a plan earns, and each chain's part in it."""

    expected_weight: float
    coverage: float
    travel_m: float
    completion: np.ndarray  # (J,), each task's chance of success
    success: np.ndarray  # (n,), P
    chance: np.ndarray  # (n,), q
    flight_m: np.ndarray  # (n,)
    arrival_s: np.ndarray  # (n,), T
    cost: float  # Of launching and flying, in units of weight.
    net_weight: float  # `expected_weight` less `cost`.
    chain_cost: np.ndarray  # (n,)


@kernel
def distance(points: np.ndarray, a: int, others: np.ndarray, b: int) -> float:
    return math.sqrt((points[a, 0] - others[b, 0]) ** 2 + (points[a, 1] - others[b, 1]) ** 2)


@kernel
def decay(rate_per_m: float, distance_m: float) -> float:
    return math.exp(-rate_per_m * distance_m)


@kernel
def sensing(sensor_m: np.ndarray, s: int, task_m: np.ndarray, j: int, nu_per_m: float) -> float:
    """How well sensor s sees task j. Without sensors, executors sense for themselves."""
    return decay(nu_per_m, distance(sensor_m, s, task_m, j)) if len(sensor_m) else 1.0


@kernel
def chain_success(base: float, level_decay: float, sensed: float) -> float:
    """P, by eq. 1."""
    return base * level_decay * sensed


@kernel
def flight(distance_m: float, radius_m: float) -> float:
    return max(0.0, distance_m - radius_m)


@kernel
def response_time(flight_m: float, speed_mps: float, delay_s: float) -> float:
    return flight_m / speed_mps + delay_s


@kernel
def chain_score(
    weight: float, success: float, quality: float, lambda_: float, time_s: float, deadline_s: float
) -> float:
    """A chain's term in the paper's surrogate, eq. 16."""
    return weight * quality * success - lambda_ * time_s / deadline_s


@kernel
def chain_cost(
    costs: np.ndarray, i: int, distance_m: float, earning: float, mean_weight: float
) -> float:
    """What it costs to send executor i this far, to a task where it would earn `w·q` alone.

    The default costs are shares of the mean weight, or of the earning where that is less. So they
    suit weights of any size, and never exceed what a lone executor earns.
    """
    share = costs[i, LAUNCH_SHARE] + costs[i, SHARE_PER_M] * distance_m
    return costs[i, LAUNCH] + costs[i, PER_M] * distance_m + share * min(earning, mean_weight)


@kernel
def mean(values: np.ndarray) -> float:
    """The mean, or 0 if there are no values."""
    return total(values) / max(1, len(values))


@kernel
def total(values: np.ndarray) -> float:
    """The sum. This compiles far faster than `ndarray.sum`."""
    result = 0.0
    for value in values:
        result += value
    return result


@kernel
def outcome(round_: Round, chains: np.ndarray) -> Outcome:
    """Score chains whose indices are in range, whether or not they keep the constraints."""
    count = len(chains)
    success, chance = np.empty(count), np.empty(count)
    flight_m, arrival_s = np.empty(count), np.empty(count)
    completion, cost = np.zeros(len(round_.weight)), np.empty(count)
    mean_weight = mean(round_.weight)
    for n in range(count):
        i, j, s = chains[n, EXECUTOR], chains[n, TASK], chains[n, SENSOR]
        radius_m = round_.levels_m[chains[n, LEVEL]]
        success[n] = chain_success(
            round_.success[i, round_.task_class[j]],
            decay(round_.mu_per_m, radius_m),
            sensing(round_.sensor_m, s, round_.task_m, j, round_.nu_per_m),
        )
        chance[n] = success[n] * (round_.link_quality[i, s] if round_.lossy_links else 1.0)
        distance_m = distance(round_.executor_m, i, round_.task_m, j)
        flight_m[n] = flight(distance_m, radius_m)
        cost[n] = chain_cost(round_.costs, i, distance_m, round_.weight[j] * chance[n], mean_weight)
        arrival_s[n] = response_time(flight_m[n], round_.speed_mps[i], round_.link_delay_s[i, s])
        completion[j] += (1 - completion[j]) * chance[n]  # Eq. 2, one factor at a time.
    expected = 0.0
    for j in range(len(completion)):
        expected += round_.weight[j] * completion[j]
    coverage = expected / total(round_.weight) if len(completion) else 0.0
    travel_m, paid = total(flight_m), total(cost)
    return Outcome(
        expected,
        coverage,
        travel_m,
        completion,
        success,
        chance,
        flight_m,
        arrival_s,
        paid,
        expected - paid,
        cost,
    )


@kernel
def surrogate(
    round_: Round, chains: np.ndarray, success: np.ndarray, arrival_s: np.ndarray, lambda_: float
) -> float:
    """The objective of the paper's MILP."""
    result = 0.0
    for n in range(len(chains)):
        j, quality = chains[n, TASK], round_.link_quality[chains[n, EXECUTOR], chains[n, SENSOR]]
        result += chain_score(
            round_.weight[j], success[n], quality, lambda_, arrival_s[n], round_.deadline_s[j]
        )
    return result


@kernel
def in_range(round_: Round, chains: np.ndarray) -> bool:
    executors, sensors = round_.link_quality.shape
    sizes = (executors, len(round_.weight), sensors, len(round_.levels_m))
    for n in range(len(chains)):
        for column in range(4):
            if not 0 <= chains[n, column] < sizes[column]:
                return False
    return True


@kernel
def with_reserve(round_: Round, chains: np.ndarray) -> np.ndarray:
    """Drop the weakest chain if the plan spends the fleet's last unit before the last round."""
    units = 0.0
    for stock in round_.stock:
        units += np.floor(stock)
    if round_.rounds_left == 1 or not 0 < units <= len(chains):
        return chains
    chance = outcome(round_, chains).chance
    weakest, least = 0, np.inf
    for n in range(len(chains)):
        worth = round_.weight[chains[n, TASK]] * chance[n]
        if worth < least:
            weakest, least = n, worth
    kept = np.empty((len(chains) - 1, 4), np.int64)
    for n in range(len(kept)):
        for column in range(4):
            kept[n, column] = chains[n + (n >= weakest), column]
    return kept
