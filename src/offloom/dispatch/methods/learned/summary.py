"""What SAGE sees of a round of any size: the graph of a sample, and a summary of the whole.

The paper's features are scaled to its one fleet, and say nothing of sizes or costs, on which the
best strategy for a user's site depends.
"""

import math

import numpy as np

from offloom.core.jit.kernel import kernel
from offloom.core.schema import read_only
from offloom.dispatch.arrays import Round
from offloom.dispatch.methods.learned.observations import blank_graph, fill_graph
from offloom.dispatch.model import cost
from offloom.dispatch.model.pairs import best_pairs

SUMMARY = "summary"
SUMMARY_SIZE = 24
PROBED_TASKS = 128
"""The sampled executors try this many tasks, to tell how likely a chain is to succeed."""

_OF_EXECUTORS = (
    *("executor_m", "speed_mps", "stock", "capacity", "range_m", "costs", "success"),
    *("executor_type", "link_quality", "link_delay_s"),
)
_P_MINS = 0.2, 0.3, 0.5
_TIE = 1e-9


def observe_sample(round_: Round, executors: int, tasks: int) -> dict[str, np.ndarray]:
    """A batch of one: a graph of so many executors and at most so many tasks, and the summary."""
    fleet = round_
    if len(round_.stock) != executors:
        chosen = _evenly(round_.stock, executors)
        taken = {name: getattr(round_, name)[chosen] for name in _OF_EXECUTORS}
        fleet = read_only(round_._replace(**taken))
    graph, summary = blank_graph(1, executors, tasks), np.zeros((1, SUMMARY_SIZE), np.float32)
    fill_graph(_at_most(fleet, tasks), graph, 0)
    fill_summary(round_, _at_most(fleet, max(tasks, PROBED_TASKS)), summary[0])
    return graph._asdict() | {SUMMARY: summary}


def _at_most(round_: Round, tasks: int) -> Round:
    return round_ if len(round_.weight) <= tasks else round_.of_tasks(_evenly(round_.weight, tasks))


def _evenly(values: np.ndarray, count: int) -> np.ndarray:
    """The places of `count` values at even ranks. Too few are repeated."""
    return values.argsort(kind="stable")[np.arange(1, 2 * count, 2) * len(values) // (2 * count)]


@kernel
def fill_summary(round_: Round, probe: Round, out: np.ndarray) -> None:
    """Write figures in [0, 1] of a whole round, and of the best chains in its sample `probe`."""
    executors, tasks, rounds = len(round_.stock), len(round_.weight), round_.rounds_left
    if not tasks:
        return
    ready, units, places, spread = 0, 0.0, 0.0, 0.0
    for stock in round_.stock:
        ready, units = ready + (stock >= 1), units + min(np.floor(stock), rounds)
    mean_weight = cost.mean(round_.weight)
    for j in range(tasks):
        places += min(round_.max_executors[j], 3)
        spread += abs(round_.weight[j] / mean_weight - 1)
    out[0], out[1] = _by_size(executors, 256), _by_size(tasks, 1024)
    out[2], out[3], out[4] = ready / (ready + tasks), ready / (ready + places), ready / executors
    out[5], out[6] = places / (3 * tasks), min(1.0, spread / tasks)
    out[7], out[8], out[9] = mean_weight / (1 + mean_weight), 1 / rounds, _by_size(rounds, 16)
    out[10], out[11] = units / (executors * rounds), units / (units + rounds * tasks)
    out[12], out[13] = _by_size(1 + units, 32), min(1.0, units / max(12, executors))
    out[14] = round_.lossy_links
    _fill_chances(probe, mean_weight, out[15:])


@kernel(internal=True)
def _fill_chances(probe: Round, mean_weight: float, out: np.ndarray) -> None:
    """Means over the executors with stock, each at the nearest of its likeliest tasks.

    The last two are what an executor pays there, and on average at the tasks in its reach.
    """
    pairs, ready = best_pairs(probe, True, 0.0, 0.0), 0
    for i in range(len(probe.stock)):
        ready += probe.stock[i] >= 1
        chance, task, reached, all_flights_m = 0.0, 0, 0, 0.0
        for j, weight in enumerate(probe.weight):
            if pairs.score[i, j] <= 0:
                continue
            reached, all_flights_m = reached + 1, all_flights_m + pairs.flight_m[i, j]
            gain = pairs.score[i, j] / weight - chance
            if gain > _TIE or (gain > -_TIE and pairs.flight_m[i, j] < pairs.flight_m[i, task]):
                chance, task = chance + gain, j
        if not reached:
            continue
        earning, flight_m = chance * mean_weight, pairs.flight_m[i, task]
        paid = cost.chain_cost(probe.costs, i, flight_m, earning, mean_weight)
        out[0] += chance
        out[1] += reached / len(probe.weight)
        out[2] += min(1.0, reached / 8)
        out[3] += min(1.0, paid / earning)
        for n, p_min in enumerate(_P_MINS):
            out[4 + n] += chance >= p_min * probe.link_quality[i, pairs.sensor[i, task]]
        usual = cost.chain_cost(probe.costs, i, all_flights_m / reached, earning, mean_weight)
        out[7] += paid / (paid + earning)
        out[8] += usual / (usual + earning)
    for n in range(len(out)):
        out[n] /= max(1, ready)


@kernel(internal=True)
def _by_size(count: float, most: float) -> float:
    return min(1.0, math.log(count) / math.log(most))
