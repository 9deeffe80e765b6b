"""The frames that a schedule lists. A workflow that is not a stream has one.

A *job* is a task in one frame. Every workflow's first frame comes first, so the first jobs are the
tasks themselves, under their own numbers.
"""

import numpy as np

from offloom.core.errors import InputError
from offloom.core.jit.records import record
from offloom.workflow.arrays import Arrays, Conditions
from offloom.workflow.model import limits

FRAME = record("release_s end_s", "workflow number offset")
"""A frame's job for a task has the task's number plus `offset`."""

LEAST_PERIODS = 3
"""A schedule lists the frames of at least so many of the longest period, after the last release."""

_SAME_TIME = 1e-9


def frames_until(arrays: Arrays, conditions: Conditions, until_s: float) -> np.ndarray:
    """[workflow]: how many of its frames are released before then; at least one."""
    periods = (until_s - arrays.workflows["release_s"]) / conditions.period_s
    return np.maximum(np.ceil(np.minimum(periods, 1e12) - _SAME_TIME), 1).astype(np.int64)


def frames_in(arrays: Arrays, conditions: Conditions, periods: float) -> np.ndarray:
    """[workflow]: its frames until so many of the longest period after the last release."""
    longest_s = conditions.period_s.max(where=conditions.period_s < np.inf, initial=0.0)
    until_s = arrays.workflows["release_s"].max() + periods * longest_s
    return frames_until(arrays, conditions, until_s)


def job_count(arrays: Arrays, counts: np.ndarray) -> float:
    """How many jobs so many frames of each workflow hold."""
    return (arrays.workflows["end_task"] - arrays.workflows["first_task"]) @ counts.astype(float)


def transfer_count(arrays: Arrays, counts: np.ndarray) -> float:
    """The most transfers that they can make: one for each input, dependency and return."""
    tasks = arrays.tasks
    each = (tasks["input_bits"] > 0) + np.maximum(tasks["end_out"] - tasks["first_out"], 1)
    return each @ counts[tasks["workflow"]].astype(float)


def within_limits(arrays: Arrays, conditions: Conditions, counts: np.ndarray) -> bool:
    """Whether the simulator takes so many frames of each workflow."""
    transfers = transfer_count(arrays, counts)
    hops = min(transfers, len(arrays.nodes) ** 2) * conditions.longest_route * conditions.shared
    return bool(
        job_count(arrays, counts) <= limits.MAX_JOBS
        and transfers <= limits.MAX_TRANSFERS
        and hops <= limits.MAX_ROUTE_HOPS
    )


def refuse_long_schedules(arrays: Arrays, conditions: Conditions) -> None:
    """Raise `InputError` if even the shortest schedule is more than the simulator takes."""
    counts = frames_in(arrays, conditions, LEAST_PERIODS)
    if within_limits(arrays, conditions, counts):
        return
    if not within_limits(arrays, conditions, np.ones_like(counts)):
        raise InputError(
            f"links: a route has {conditions.longest_route:,} hops, and with so many tasks a "
            f"shared network could pass the limit of {limits.MAX_ROUTE_HOPS:,} hops in all routes; "
            "leave out nodes that only forward, or plan in parts"
        )
    raise InputError(
        f"workflows[{counts.argmax()}].period_s: a plan would list {counts.max():,} of its frames "
        f"to cover {LEAST_PERIODS} of the longest period after the last release, and the limits "
        f"are {limits.MAX_JOBS:,} tasks and {limits.MAX_TRANSFERS:,} transfers in all frames; "
        "check its unit, or plan the slow or late workflows apart"
    )


def frame_table(arrays: Arrays, conditions: Conditions, counts: np.ndarray) -> np.ndarray:
    """A row of `FRAME` for each of so many frames of each workflow."""
    flows, later = np.arange(len(counts)), counts - 1
    frames = np.zeros(counts.sum(), FRAME)
    frames["workflow"] = flow = np.concatenate([flows, flows.repeat(later)])
    number = np.arange(1, later.sum() + 1) - (later.cumsum() - later).repeat(later)
    frames["number"][len(flows) :] = number
    frames["release_s"] = arrays.workflows["release_s"][flow]
    frames["release_s"][len(flows) :] += number * conditions.period_s[flow[len(flows) :]]
    first, end = arrays.workflows["first_task"][flow], arrays.workflows["end_task"][flow]
    frames["offset"] = (end - first).cumsum() - end
    return frames
