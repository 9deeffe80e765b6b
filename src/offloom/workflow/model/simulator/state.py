"""The tables of one simulation: its jobs, frames, transfers and nodes."""

from typing import NamedTuple

import numpy as np

from offloom.core.jit.records import record
from offloom.workflow.arrays import NOBODY, Arrays, Conditions
from offloom.workflow.model.accounts import ACCOUNT
from offloom.workflow.model.simulator.fair_share import Links, new_links
from offloom.workflow.model.simulator.frames import frame_table, transfer_count
from offloom.workflow.model.simulator.heaps import HEAP_NODE, Agenda, new_agenda

JOB = record(
    "rank hold_s luck ready_s start_s finish_s",
    "task frame next_frame next_fixed node waiting stage",
    "reserved fixed follows",
)
"""A task in one frame, with what is decided for it and what becomes of it.

A free core takes the ready job of least `rank`, and no job starts before its `hold_s`. A `reserved`
job lets none of higher rank start on its node before it does. A `fixed` job runs from its given
`start_s` to its `finish_s`, ready or not. `luck` multiplies its run time, `ready_s` is when its
data had arrived, and `next_frame` is the same task's job in the frame after. A fixed job that
`follows` another, as its `next_fixed`, is timed only when that one ends, to keep the agenda short.
"""
WAITING, HELD, QUEUED, STARTED = range(4)

TRANSFER = record("bits leave_s arrive_s", "job row sender receiver route")
"""The `job` sends it, or gets it as its input. `row` is the first dependency that it serves."""
INPUT, RETURN = -1, -2

_HOST = record("load", "idle_cores queue reserved sent_at sent", "changed")
_CLOCK = record("now_s", "released transfers launched arrived changed finished lost events work")
"""`lost` is a transfer that had no route when it needed one, or `NOBODY`."""


class State(NamedTuple):
    """All that a simulation reads and writes. It can be run again and again."""

    jobs: np.ndarray
    frames: np.ndarray
    by_release: np.ndarray
    frames_per_s: np.ndarray
    """[workflow]; 0 unless it is a stream."""
    transfers: np.ndarray
    next_row: np.ndarray
    """[dependency]: the next one that the same transfer serves."""
    hosts: np.ndarray
    """[node]"""
    queued: np.ndarray
    """[job]: each node's heap of ready jobs."""
    reserved: np.ndarray
    """[job]: each node's heap of reserved jobs."""
    arrived: np.ndarray
    """The jobs whose data has just become complete."""
    changed: np.ndarray
    """The nodes that may now be able to start a job."""
    timers: Agenda
    """Each job's finish or hold, and after the jobs, the end of each transfer's latency."""
    links: Links
    accounts: np.ndarray
    clock: np.ndarray


def new_state(arrays: Arrays, conditions: Conditions, counts: np.ndarray) -> State:
    """Tables for so many frames of each workflow, with nothing decided but the begun tasks."""
    frames = frame_table(arrays, conditions, counts)
    jobs = _jobs(arrays, frames)
    for field, given in (("fixed", "begun"), ("start_s", "start_s"), ("finish_s", "finish_s")):
        jobs[field][: len(arrays.tasks)] = conditions.tasks[given]
    transfers = int(transfer_count(arrays, counts))
    return State(
        jobs,
        frames,
        frames["release_s"].argsort(kind="stable"),
        1 / conditions.period_s,
        np.empty(transfers, TRANSFER),
        np.empty(len(arrays.dependencies), np.int64),
        np.zeros(len(arrays.nodes), _HOST),
        np.empty(len(jobs), HEAP_NODE),
        np.empty(len(jobs), HEAP_NODE),
        np.empty(len(jobs), np.int64),
        np.empty(len(arrays.nodes), np.int64),
        new_agenda(len(jobs) + transfers),
        new_links(arrays, conditions, transfers),
        np.zeros(len(counts), ACCOUNT),
        np.zeros(1, _CLOCK),
    )


def _jobs(arrays: Arrays, frames: np.ndarray) -> np.ndarray:
    flow, sizes = frames["workflow"], arrays.workflows["end_task"] - arrays.workflows["first_task"]
    frame = np.arange(len(frames)).repeat(sizes[flow])
    jobs = np.zeros(len(frame), JOB)
    jobs["task"] = task = np.arange(len(frame)) - frames["offset"][frame]
    jobs["frame"], jobs["luck"], jobs["next_frame"] = frame, 1.0, NOBODY
    jobs["next_fixed"] = NOBODY
    if len(frames) > len(sizes):
        by_task = task.argsort(kind="stable")
        same = task[by_task[1:]] == task[by_task[:-1]]
        jobs["next_frame"][by_task[:-1][same]] = by_task[1:][same]
    return jobs
