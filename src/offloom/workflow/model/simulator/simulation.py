"""The simulator as Python code calls it, and how long a stream is simulated for."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from offloom.workflow.arrays import NOBODY, Arrays, Conditions
from offloom.workflow.model.resources import Resources, resource_table
from offloom.workflow.model.schedule import TOLERANCE_S, Schedule
from offloom.workflow.model.simulator.events import advance, restart
from offloom.workflow.model.simulator.scoring import (
    DECISION,
    Rank,
    add_loads,
    play_decisions,
    score,
)
from offloom.workflow.model.simulator.state import new_state
from offloom.workflow.model.simulator.usage import Usage, usage_of

if TYPE_CHECKING:
    from offloom.workflow.schema import WorkflowInstance


class Simulation:
    """The simulator's tables for so many frames of each workflow, one by default."""

    def __init__(
        self, arrays: Arrays, conditions: Conditions, counts: np.ndarray | None = None
    ) -> None:
        self.arrays, self.conditions = arrays, conditions
        self.counts = np.ones(len(arrays.workflows), np.int64) if counts is None else counts
        self.state = new_state(arrays, conditions, self.counts)
        self.settled = True
        """False if the streams may have a worse latency than these frames show."""
        self.recorded: Usage | None = None
        """Where the network changed on the way: each transfer's usage as it left."""

    def play(self, decisions: np.ndarray) -> Rank:
        """Simulate a row of `DECISION` for each task."""
        return play_decisions(self.arrays, self.conditions, self.state, decisions)

    def play_jobs(self) -> Rank:
        """Simulate the jobs as they stand in `state.jobs`, and score them whatever goes wrong."""
        restart(self.arrays, self.conditions, self.state)
        advance(self.arrays, self.conditions, self.state, np.inf)
        return score(self.arrays, self.state)

    def play_schedule(self, schedule: Schedule) -> Rank:
        """Run the transfers of jobs that start and finish as given, whether or not they can."""
        jobs = self.state.jobs
        jobs["node"], jobs["start_s"], jobs["finish_s"] = schedule
        by_finish = schedule.finish_s.argsort(kind="stable")
        jobs["next_fixed"][by_finish] = np.append(by_finish[1:], NOBODY)
        jobs["fixed"] = jobs["follows"] = True
        jobs["follows"][by_finish[0]] = False
        return self.play_jobs()

    @property
    def schedule(self) -> Schedule:
        """A copy of the last simulation's jobs."""
        return Schedule(*(self.state.jobs[field].copy() for field in Schedule._fields))

    @property
    def transfers(self) -> np.ndarray:
        """The last simulation's rows of `TRANSFER`, in the order in which their data came to be."""
        return self.state.transfers[: self.state.clock["transfers"][0]]

    @property
    def latencies_s(self) -> np.ndarray:
        """[frame]"""
        return self.state.frames["end_s"] - self.state.frames["release_s"]

    def job_numbers(self, tasks: np.ndarray, frames: np.ndarray) -> np.ndarray:
        """The job of each of these tasks in the frame of this number."""
        later, flows = self.counts - 1, self.arrays.tasks["workflow"][tasks]
        first_later = len(later) + later.cumsum() - later
        rows = np.where(frames == 0, flows, first_later[flows] + frames - 1)
        return tasks + self.state.frames["offset"][rows]

    def usage(self) -> Usage:
        """What the last simulation's transfers took of each resource."""
        return self.recorded or usage_of(self.arrays, self.state.links, self.transfers)

    def resources(self, instance: WorkflowInstance) -> Resources:
        """The resources, as `usage` and `loads` number them."""
        nodes, links = self.arrays.nodes, self.arrays.links
        return resource_table(instance, nodes, links, lasting=self.recorded is not None)

    def lost(self) -> np.ndarray:
        """The transfers that have no route, or whose radio link ends before they do."""
        transfers = self.transfers
        if self.state.clock["lost"][0] == NOBODY:
            return transfers[:0]
        routed = transfers["route"] != NOBODY
        closes_s = np.full(len(transfers), np.finfo(float).max)
        closes_s[routed] = self.state.links.routes["closes_s"][transfers["route"][routed]]
        return transfers[transfers["arrive_s"] > closes_s + TOLERANCE_S]

    def loads(self, frames_per_s: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The share of each node and each resource that the workflows take at these rates."""
        add_loads(self.arrays, self.state, frames_per_s)
        tables = self.state.hosts, self.state.links.resources
        nodes, resources = (table["load"].copy() for table in tables)
        for table in tables:
            table["load"] = 0
        if usage := self.recorded:  # The mean over all frames, each at its own rates.
            frame = self.state.jobs["frame"][self.transfers["job"][usage.transfer]]
            share = (frames_per_s / self.counts)[self.state.frames["workflow"][frame]]
            resources = np.bincount(usage.resource, usage.busy_s * share, len(resources))
        return nodes, resources


def decisions_from(node: np.ndarray, rank: np.ndarray, reserved: bool = False) -> np.ndarray:
    """A row of `DECISION` for each task. With `reserved`, each node keeps the ranks' order."""
    decisions = np.zeros(len(node), DECISION)
    decisions["node"], decisions["rank"], decisions["reserved"] = node, rank, reserved
    return decisions


def has_streams(conditions: Conditions) -> bool:
    """Whether any workflow repeats."""
    return bool(conditions.period_s.min() < np.inf)
