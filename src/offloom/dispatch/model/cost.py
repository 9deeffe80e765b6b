"""The physics and the cost of one round. Every formula stands here once, and all code calls it.

A *chain* sends an executor to a task, fed by a sensor, to within the radius of a level. A plan is
an integer array `chains` of shape (n, 4), with the columns `EXECUTOR`, `TASK`, `SENSOR`, `LEVEL`.
Equation numbers are those of the SAGE paper.

The methods follow an edit to any formula, as long as these properties hold:

- `decay` and `flight` never rise as the radius grows, and `surrogate_term` never rises with the
  time. The search for a pair's best chain stops early on that ground.
- `added_weight` and `residual_after` agree with `joint_chance` and `expected_weight`, and
  `chain_earning` with `chain_chance`. Each stands beside its partner, so edit them together.

`tests/dispatch/model/test_cost.py` fails if one of them is broken.
"""

import math
from typing import NamedTuple

import numpy as np

from offloom.core.jit.kernel import kernel
from offloom.dispatch.arrays import LAUNCH, LAUNCH_SHARE, PER_M, SHARE_PER_M, Round

EXECUTOR, TASK, SENSOR, LEVEL = range(4)

METRICS = "net_weight", "expected_weight", "coverage", "assigned", "travel_m", "cost", "surrogate"

HIGH_PRIORITY_WEIGHT = 0.65
"""The paper calls a task of at least this weight high-priority."""


class Outcome(NamedTuple):
    """What a plan of n chains earns in a round of J tasks, and each chain's part in it.

    Attributes
    ----------
    expected_weight
        The sum over tasks of the weight times the chance of completion.
    coverage
        `expected_weight` over the weight of all tasks; 0 without tasks.
    travel_m
        The sum of `flight_m`.
    completion
        (J,) Each task's chance of completion.
    success, chance
        (n,) Each chain's P, and its q, which allows for a lossy link.
    flight_m, arrival_s
        (n,) How far each executor flies, and when it arrives.
    cost
        The sum of `chain_cost`, in units of weight.
    net_weight
        `expected_weight` less `cost`.
    chain_cost
        (n,) What each launch and flight costs.
    distance_m
        (n,) From each executor to its task, whatever the radius.
    """

    expected_weight: float
    coverage: float
    travel_m: float
    completion: np.ndarray
    success: np.ndarray
    chance: np.ndarray
    flight_m: np.ndarray
    arrival_s: np.ndarray
    cost: float
    net_weight: float
    chain_cost: np.ndarray
    distance_m: np.ndarray


@kernel
def distance(points: np.ndarray, a: int, others: np.ndarray, b: int) -> float:
    """The distance in metres from `points[a]` to `others[b]`."""
    return math.sqrt((points[a, 0] - others[b, 0]) ** 2 + (points[a, 1] - others[b, 1]) ** 2)


@kernel
def flight(distance_m: float, radius_m: float) -> float:
    """The metres that an executor flies to come within `radius_m` of its task."""
    return max(0.0, distance_m - radius_m)


@kernel
def response_time(flight_m: float, speed_mps: float, delay_s: float) -> float:
    """T, the seconds until an executor arrives: its flight, plus its link's delay."""
    return flight_m / speed_mps + delay_s


@kernel
def decay(rate_per_m: float, distance_m: float) -> float:
    """The factor by which success fades over a distance: a radius, or a sensor's distance."""
    return math.exp(-rate_per_m * distance_m)


@kernel
def sensing(sensor_m: np.ndarray, s: int, task_m: np.ndarray, j: int, nu_per_m: float) -> float:
    """How well sensor s sees task j. Without sensors, executors sense for themselves."""
    return decay(nu_per_m, distance(sensor_m, s, task_m, j)) if len(sensor_m) else 1.0


@kernel
def chain_success(base: float, level_decay: float, sensed: float) -> float:
    """P (eq. 1), from the executor's success at the task's class and the two decays."""
    return base * level_decay * sensed


@kernel
def link_factor(quality: float, lossy: bool) -> float:
    """The chance that a link of quality R delivers. A link that is not lossy always does."""
    return quality if lossy else 1.0


@kernel
def chain_chance(success: float, link: float) -> float:
    """q, the chance that a chain completes its task alone. `link` is a `link_factor`."""
    return success * link


@kernel
def chain_earning(weight: float, success: float, link: float) -> float:
    """`w·q`, the expected weight of a chain that is alone at its task."""
    return added_weight(weight * link, success)


@kernel
def joint_chance(completion: float, chance: float) -> float:
    """A task's chance of completion once a further chain joins it (eq. 2)."""
    return completion + (1 - completion) * chance


@kernel
def expected_weight(weight: float, completion: float) -> float:
    """What a task earns, given its chance of completion."""
    return weight * completion


@kernel
def added_weight(residual: float, chance: float) -> float:
    """By how much a further chain raises a task's `expected_weight`.

    A task's *residual* is the part of its weight that its chains are not yet expected to earn. It
    starts as the whole weight.
    """
    return residual * chance


@kernel
def residual_after(residual: float, chance: float) -> float:
    """A task's residual once a further chain joins it."""
    return residual * (1 - chance)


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
def surrogate_term(earning: float, lambda_: float, time_s: float, deadline_s: float) -> float:
    """A chain's term in the strategies' objective (eq. 16). With λ = 0 it is the earning."""
    return earning - lambda_ * time_s / deadline_s


@kernel
def total(values: np.ndarray) -> float:
    """The sum. This compiles far faster than `ndarray.sum`."""
    result = 0.0
    for value in values:
        result += value
    return result


@kernel
def mean(values: np.ndarray) -> float:
    """The mean, or 0 if there are no values."""
    return total(values) / max(1, len(values))


@kernel
def outcome(round_: Round, chains: np.ndarray) -> Outcome:
    """Score a plan, whether or not it keeps the constraints. Numba code can call this.

    It does not test its arguments: an index out of range gives nonsense or a crash. From Python,
    `offloom.dispatch.evaluate` tests them first.

    Parameters
    ----------
    round_
        An instance's `arrays`.
    chains
        Integers of shape (n, 4): a row of (executor, task, sensor, level) for each assignment.

    Returns
    -------
    Outcome
        The totals, and the figures of each task and each chain.

    Examples
    --------
    >>> import offloom
    >>> instance = offloom.load("examples/dispatch/round.json")
    >>> round(outcome(instance.arrays, np.array([[0, 0, 0, 1]])).travel_m, 1)
    48.0
    """
    count = len(chains)
    success, chance, cost = np.empty(count), np.empty(count), np.empty(count)
    distance_m, flight_m, arrival_s = np.empty(count), np.empty(count), np.empty(count)
    completion, mean_weight = np.zeros(len(round_.weight)), mean(round_.weight)
    for n in range(count):
        i, j, s = chains[n, EXECUTOR], chains[n, TASK], chains[n, SENSOR]
        radius_m = round_.levels_m[chains[n, LEVEL]]
        success[n] = chain_success(
            round_.success[i, round_.task_class[j]],
            decay(round_.mu_per_m, radius_m),
            sensing(round_.sensor_m, s, round_.task_m, j, round_.nu_per_m),
        )
        link = link_factor(round_.link_quality[i, s], round_.lossy_links)
        chance[n] = chain_chance(success[n], link)
        distance_m[n] = distance(round_.executor_m, i, round_.task_m, j)
        flight_m[n] = flight(distance_m[n], radius_m)
        earning = added_weight(round_.weight[j], chance[n])
        cost[n] = chain_cost(round_.costs, i, distance_m[n], earning, mean_weight)
        arrival_s[n] = response_time(flight_m[n], round_.speed_mps[i], round_.link_delay_s[i, s])
        completion[j] = joint_chance(completion[j], chance[n])
    expected = 0.0
    for j in range(len(completion)):
        expected += expected_weight(round_.weight[j], completion[j])
    coverage = expected / total(round_.weight) if len(completion) else 0.0
    sums, paid = (expected, coverage, total(flight_m)), total(cost)
    figures = completion, success, chance, flight_m, arrival_s
    return Outcome(*sums, *figures, paid, expected - paid, cost, distance_m)


@kernel
def surrogate_terms(
    round_: Round, chains: np.ndarray, scored: Outcome, lambda_: float
) -> np.ndarray:
    """Each chain's `surrogate_term`, given the chains' outcome. Links always count as lossy."""
    terms = np.empty(len(chains))
    for n in range(len(chains)):
        i, j, s = chains[n, EXECUTOR], chains[n, TASK], chains[n, SENSOR]
        link = link_factor(round_.link_quality[i, s], True)
        earning = chain_earning(round_.weight[j], scored.success[n], link)
        terms[n] = surrogate_term(earning, lambda_, scored.arrival_s[n], round_.deadline_s[j])
    return terms


@kernel
def totals(round_: Round, chains: np.ndarray, lambda_: float) -> tuple[float, ...]:
    """The values of a plan's `METRICS`.

    Handing an `Outcome`'s arrays to Python takes longer than scoring a small plan.
    """
    x = outcome(round_, chains)
    surrogate = total(surrogate_terms(round_, chains, x, lambda_))
    return x.net_weight, x.expected_weight, x.coverage, len(chains), x.travel_m, x.cost, surrogate


def marginal_weights(weight: np.ndarray, chains: np.ndarray, chance: np.ndarray) -> np.ndarray:
    """The expected weight that a plan would lose without each of its chains."""
    lost, by_earlier, by_later = np.empty(len(chains)), weight.copy(), np.ones(len(weight))
    for n, j in enumerate(chains[:, TASK]):
        lost[n], by_earlier[j] = by_earlier[j], residual_after(by_earlier[j], chance[n])
    for n in range(len(chains) - 1, -1, -1):
        j = chains[n, TASK]
        lost[n] = added_weight(lost[n] * by_later[j], chance[n])
        by_later[j] = residual_after(by_later[j], chance[n])
    return lost
