"""How many frames of streams are simulated: a few in a search, and for a plan until they settle."""

import math

import numpy as np

from offloom.workflow.arrays import Arrays, Conditions
from offloom.workflow.model.bounds import least_ends_s
from offloom.workflow.model.schedule import TOLERANCE_S
from offloom.workflow.model.simulator.frames import (
    LEAST_PERIODS,
    frames_in,
    job_count,
    within_limits,
)
from offloom.workflow.model.simulator.scoring import Rank
from offloom.workflow.model.simulator.simulation import Simulation, has_streams

# In the longest period. A search can afford no more, and `settle` follows up what is left.
_SHORT_CYCLE, _SHORT_FILLING = 12, 3
_MOST_DOUBLINGS, _MOST_JOBS_IN_A_CYCLE = 12, 40_000
_IN_STEP = 1e-9
_STEADY = 1.01
"""Latencies that differ by less than this factor count as equal."""


def short_simulation(arrays: Arrays, conditions: Conditions) -> Simulation:
    """With the fewest frames in which the streams can fill their pipelines and meet each other."""
    if not has_streams(conditions):
        return Simulation(arrays, conditions)
    flows, longest_s = arrays.workflows, conditions.period_s[conditions.period_s < np.inf].max()
    least_s = least_ends_s(arrays, conditions) - flows["release_s"]
    filling = min(np.minimum(flows["deadline_s"], 2 * least_s).max() / longest_s, _SHORT_FILLING)
    cycle = _cycle(conditions, _SHORT_CYCLE) or _SHORT_FILLING
    periods = max(cycle + 2 * math.ceil(filling), LEAST_PERIODS)
    while periods > LEAST_PERIODS and not within_limits(
        arrays, conditions, 2 * frames_in(arrays, conditions, periods)
    ):
        periods = max(periods // 2, LEAST_PERIODS)
    return Simulation(arrays, conditions, frames_in(arrays, conditions, periods))


def settle(simulation: Simulation, decisions: np.ndarray) -> tuple[Simulation, Rank]:
    """Simulate the decisions, with ever more frames until the streams' latencies stay put."""
    rank = simulation.play(decisions)
    if not has_streams(simulation.conditions):
        return simulation, rank
    for _ in range(_MOST_DOUBLINGS):
        if not (longer := _with_periods(simulation, 2 * _periods(simulation))):
            break
        if (longer_rank := longer.play(decisions))[0] == np.inf:  # A radio link ends first.
            return simulation, rank
        # Frames must keep coming for as long as two take, or the last stages meet no first ones.
        filled = (longer.counts * longer.conditions.period_s >= 2 * _worst_s(longer)).all()
        if longer_rank[0] > 0:
            return longer, longer_rank
        if filled and _no_worse(longer, simulation) and not _draining(longer):
            return _through_a_cycle(longer, longer_rank, decisions)
        simulation, rank = longer, longer_rank
    simulation.settled = rank[0] > 0  # An overload is reported as such.
    return simulation, rank


def starts_unevenly(simulation: Simulation) -> bool:
    """Whether the first frames can be held up by something that later ones do not meet."""
    arrays, conditions = simulation.arrays, simulation.conditions
    first_s = arrays.workflows["release_s"].min()
    opens_s = max(arrays.nodes["available_s"].max(), conditions.hops["opens_s"].max())
    return bool(opens_s > first_s or conditions.period_s.max() == np.inf)


def _cycle(conditions: Conditions, most: int) -> int | None:
    """After how many of the longest period all streams are in step again, if within `most`."""
    periods_s = np.unique(conditions.period_s[conditions.period_s < np.inf])
    cycles = np.arange(1, most + 1)
    for period_s in periods_s[:-1]:
        turns = cycles * (periods_s[-1] / period_s)
        cycles = cycles[abs(turns - turns.round()) < _IN_STEP]
    return int(cycles[0]) if len(cycles) else None


def _periods(simulation: Simulation) -> float:
    """For how many of the longest period after the last release it has frames."""
    period_s, release_s = simulation.conditions.period_s, simulation.arrays.workflows["release_s"]
    until_s = ((release_s - release_s.max()) + simulation.counts * period_s).min()
    return until_s / period_s[period_s < np.inf].max()


def _with_periods(simulation: Simulation, periods: float) -> Simulation | None:
    arrays, conditions = simulation.arrays, simulation.conditions
    counts = frames_in(arrays, conditions, periods)
    return (
        Simulation(arrays, conditions, counts)
        if within_limits(arrays, conditions, counts)
        else None
    )


def _worst_s(simulation: Simulation) -> np.ndarray:
    return simulation.state.accounts["end_s"] - simulation.arrays.workflows["release_s"]


def _no_worse(longer: Simulation, than: Simulation) -> bool:
    late, late_before = (x.state.accounts["late"].sum() for x in (longer, than))
    return (
        late <= late_before and (_worst_s(longer) <= _STEADY * _worst_s(than) + TOLERANCE_S).all()
    )


def _draining(simulation: Simulation) -> bool:
    """Whether some stream's least latency still falls from its second quarter to its third."""
    if not starts_unevenly(simulation):
        return False
    frames, least_s = simulation.state.frames, np.full((len(simulation.counts), 4), np.inf)
    quarter = 4 * frames["number"] // simulation.counts[frames["workflow"]]
    np.minimum.at(least_s, (frames["workflow"], quarter), simulation.latencies_s)
    return bool((_STEADY * least_s[:, 2] + TOLERANCE_S < least_s[:, 1]).any())


def _through_a_cycle(
    simulation: Simulation, rank: Rank, decisions: np.ndarray
) -> tuple[Simulation, Rank]:
    """Streams that drift past each other may meet badly much later. If so, take those frames."""
    arrays, conditions, periods = simulation.arrays, simulation.conditions, _periods(simulation)
    if _cycle(conditions, _SHORT_CYCLE):
        return simulation, rank
    most = int(_MOST_JOBS_IN_A_CYCLE * periods / job_count(arrays, simulation.counts))
    cycle = _cycle(conditions, most)
    whole = _with_periods(simulation, periods + (cycle or most))
    if (
        whole
        and (whole_rank := whole.play(decisions))[0] < np.inf
        and not _no_worse(whole, simulation)
    ):
        simulation, rank = whole, whole_rank
    # Without a cycle, every two streams must at least have drifted through a whole period.
    period_s = np.unique(conditions.period_s[conditions.period_s < np.inf])
    drift = abs(period_s[-1] / period_s[:-1] - (period_s[-1] / period_s[:-1]).round())
    simulation.settled = bool(whole and (cycle or (drift[drift > _IN_STEP] * most >= 1).all()))
    return simulation, rank
