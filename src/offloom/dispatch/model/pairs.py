"""The best feasible chain of each executor and task.

A sensor and a level matter only to their own chain, so methods choose among these pairs alone.
"""

from typing import NamedTuple

import numpy as np

from offloom.core.jit.kernel import kernel
from offloom.core.search.deadline import Deadline, silent_alarm, spend
from offloom.dispatch.arrays import Round
from offloom.dispatch.model import cost

IDLE = -1
"""In place of a task, for an executor that has none."""

_TRAVEL_SHARE = 1e-10
_LEAST_TRAVEL_SHARE = 1e-15  # Rounding would lose less.
_MOST_SPREAD = 100.0
_FIRST_WINDOW, _WINDOW_GROWTH = 8, 8
_PAIR_WORK, _CHAIN_WORK = 12, 4  # Nanoseconds, roughly, for the deadline to count.


class Pairs(NamedTuple):
    """The best chain of each executor and task, as (I, J) arrays. `score` is 0 if none gains."""

    score: np.ndarray
    flight_m: np.ndarray
    sensor: np.ndarray
    level: np.ndarray


@kernel
def best_pairs(round_: Round, weigh_links: bool, p_min: float, lambda_: float) -> Pairs:
    """For each pair, the feasible chain of largest `surrogate_term` whose P is at least `p_min`.

    Links count as lossy if `weigh_links`. Ties go to the shorter flight, then to the better link.
    """
    shape = (len(round_.stock), len(round_.weight))
    sensor, level = np.zeros(shape, np.int16), np.zeros(shape, np.int16)
    pairs = Pairs(np.zeros(shape), np.zeros(shape), sensor, level)
    _fill_pairs(round_, weigh_links, p_min, lambda_, pairs, silent_alarm())
    return pairs


def pairs_in_time(
    round_: Round, weigh_links: bool, p_min: float, lambda_: float, deadline: Deadline
) -> Pairs:
    """As `best_pairs`. The pairs that there was no time for count as infeasible."""
    shape = (len(round_.stock), len(round_.weight))
    # NumPy's large arrays come in huge pages, which fill several times faster than Numba's.
    sensor, level = np.zeros(shape, np.int16), np.zeros(shape, np.int16)
    pairs = Pairs(np.zeros(shape), np.zeros(shape), sensor, level)
    _fill_pairs(round_, weigh_links, p_min, lambda_, pairs, deadline.alarm)
    return pairs


@kernel
def _fill_pairs(
    round_: Round, weigh_links: bool, p_min: float, lambda_: float, pairs: Pairs, alarm: np.ndarray
) -> None:
    """Executors start at different tasks and take turns, so that stopping early leaves a plan."""
    score, flight_m, sensor, level = pairs
    executors, tasks = score.shape
    quality, delay_s, levels_m = round_.link_quality, round_.link_delay_s, round_.levels_m
    sensed, level_decay = _decay_tables(round_)
    linked = np.empty(quality.shape[1], np.int64)
    done, window = 0, _FIRST_WINDOW
    while done < tasks:
        for i in range(executors):
            if round_.stock[i] < 1:
                continue
            links, speed_mps = _find_links(quality, i, linked), round_.speed_mps[i]
            first, work = i * tasks // executors, len(linked)
            for turn in range(first + done, first + min(window, tasks)):
                j = turn if turn < tasks else turn - tasks
                if spend(alarm, work + _PAIR_WORK):
                    return
                work = 0
                distance_m = cost.distance(round_.executor_m, i, round_.task_m, j)
                weight, deadline_s = round_.weight[j], round_.deadline_s[j]
                nearest_m = cost.flight(distance_m, levels_m[-1])
                soonest_s = cost.response_time(nearest_m, speed_mps, 0.0)
                if distance_m > round_.range_m[i] or soonest_s > deadline_s:
                    continue
                base, best = round_.success[i, round_.task_class[j]], (0.0, 0.0, np.inf)
                for link in range(links):
                    s = linked[link]
                    factor = cost.link_factor(quality[i, s], weigh_links)
                    for k in range(len(levels_m)):
                        work += _CHAIN_WORK
                        success = cost.chain_success(base, level_decay[k], sensed[j, s])
                        earning = cost.chain_earning(weight, success, factor)
                        bound = cost.surrogate_term(earning, lambda_, soonest_s, deadline_s)
                        if success < p_min or bound < best[0]:
                            break  # Wider radii succeed less still.
                        flown_m = cost.flight(distance_m, levels_m[k])
                        time_s = cost.response_time(flown_m, speed_mps, delay_s[i, s])
                        gain = cost.surrogate_term(earning, lambda_, time_s, deadline_s)
                        if time_s <= deadline_s and (gain, -flown_m, quality[i, s]) > best:
                            best = (gain, -flown_m, quality[i, s])
                            score[i, j], flight_m[i, j] = gain, flown_m
                            sensor[i, j], level[i, j] = s, k
            spend(alarm, work)
        done, window = window, window * _WINDOW_GROWTH


@kernel
def likeliest_pairs(round_: Round) -> Pairs:
    """The chain of largest q for each pair, whose score is `w·q`."""
    return best_pairs(round_, round_.lossy_links, 0.0, 0.0)


@kernel
def feasible_pairs(round_: Round) -> np.ndarray:
    """Whether any chain of a pair keeps the hard constraints and can succeed, as (I, J)."""
    feasible = np.zeros((len(round_.stock), len(round_.weight)), np.bool_)
    for i in range(feasible.shape[0]):
        least_delay_s = np.inf
        for s in range(round_.link_quality.shape[1]):
            if round_.link_quality[i, s] > 0:
                least_delay_s = min(least_delay_s, round_.link_delay_s[i, s])
        if round_.stock[i] < 1 or least_delay_s == np.inf:
            continue
        for j in range(feasible.shape[1]):
            distance_m = cost.distance(round_.executor_m, i, round_.task_m, j)
            flown_m = cost.flight(distance_m, round_.levels_m[-1])
            time_s = cost.response_time(flown_m, round_.speed_mps[i], least_delay_s)
            able = round_.success[i, round_.task_class[j]] > 0
            in_range = distance_m <= round_.range_m[i]
            feasible[i, j] = able & in_range & (time_s <= round_.deadline_s[j])
    return feasible


@kernel(internal=True)
def _decay_tables(round_: Round) -> tuple[np.ndarray, np.ndarray]:
    """How well each task is seen by each sensor, and the decay of each level."""
    sensed = np.empty((len(round_.weight), round_.link_quality.shape[1]))
    for j in range(sensed.shape[0]):
        for s in range(sensed.shape[1]):
            sensed[j, s] = cost.sensing(round_.sensor_m, s, round_.task_m, j, round_.nu_per_m)
    level_decay = np.empty(len(round_.levels_m))
    for k in range(len(level_decay)):
        level_decay[k] = cost.decay(round_.mu_per_m, round_.levels_m[k])
    return sensed, level_decay


@kernel(internal=True)
def _find_links(quality: np.ndarray, i: int, linked: np.ndarray) -> int:
    """Write the sensors that executor i is linked to into `linked`, and return how many."""
    count = 0
    for s in range(quality.shape[1]):
        if quality[i, s] > 0:
            linked[count] = s
            count += 1
    return count


@kernel
def tie_break_rates(round_: Round, pairs: Pairs) -> tuple[float, float]:
    """The two rates of `tie_break_cost`: the cost of a metre, and its least share of a score."""
    score, flight_m = pairs.score, pairs.flight_m
    largest, longest_m = 0.0, 1e-30
    for i in range(score.shape[0]):
        for j in range(score.shape[1]):
            largest, longest_m = max(largest, score[i, j]), max(longest_m, flight_m[i, j])
    for weight in round_.weight:  # One heavy task must not make the charge matter to the others.
        largest = min(largest, _MOST_SPREAD * weight)
    return _TRAVEL_SHARE * largest / longest_m, _LEAST_TRAVEL_SHARE / longest_m


@kernel
def tie_break_cost(rate: float, share_per_m: float, score: float, flight_m: float) -> float:
    """A cost for a pair's flight, so small that it only picks the shorter of equal plans."""
    return min(max(rate, share_per_m * score) * flight_m, score / 2)


@kernel
def chains_of(pairs: Pairs, task_of: np.ndarray) -> np.ndarray:
    """The plan in which executor i serves `task_of[i]`, unless that is `IDLE`."""
    count = 0
    for j in task_of:
        count += j != IDLE
    chains = np.empty((count, 4), np.int64)
    n = 0
    for i, j in enumerate(task_of):
        if j != IDLE:
            chains[n, cost.EXECUTOR], chains[n, cost.TASK] = i, j
            chains[n, cost.SENSOR], chains[n, cost.LEVEL] = pairs.sensor[i, j], pairs.level[i, j]
            n += 1
    return chains


@kernel
def all_idle(count: int) -> np.ndarray:
    """The plan in which none of `count` executors has a task."""
    return np.full(count, IDLE, np.int64)
