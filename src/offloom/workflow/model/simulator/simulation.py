"""The simulator as Python code calls it, and how long a stream is simulated for."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np

from offloom.workflow.arrays import NOBODY, Arrays, Conditions
from offloom.workflow.model.bounds import least_ends_s
from offloom.workflow.model.resources import Resources, resource_table
from offloom.workflow.model.schedule import TOLERANCE_S, Schedule
from offloom.workflow.model.simulator.events import advance, restart
from offloom.workflow.model.simulator.frames import LEAST_PERIODS, frames_in, within_limits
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

_LONGEST_CYCLE = 12
_LONGEST_FILLING = 3
"""In periods. A search can afford no more, and `settle` follows a deeper pipeline."""
_MOST_DOUBLINGS = 12
_STEADY = 1.01
"""A stream has settled when twice the frames raise its worst latency by less than this factor."""


class Simulation:
    """The simulator's tables for so many frames of each workflow, one by default."""

    def __init__(
        self, arrays: Arrays, conditions: Conditions, counts: np.ndarray | None = None
    ) -> None:
        self.arrays, self.conditions = arrays, conditions
        self.counts = np.ones(len(arrays.workflows), np.int64) if counts is None else counts
        self.state = new_state(arrays, conditions, self.counts)
        self.settled = True
        """False if a stream's latency was still rising when its frames reached the limit."""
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
        return nodes, resources


def decisions_from(node: np.ndarray, rank: np.ndarray, reserved: bool = False) -> np.ndarray:
    """A row of `DECISION` for each task. With `reserved`, each node keeps the ranks' order."""
    decisions = np.zeros(len(node), DECISION)
    decisions["node"], decisions["rank"], decisions["reserved"] = node, rank, reserved
    return decisions


def has_streams(conditions: Conditions) -> bool:
    """Whether any workflow repeats."""
    return bool(conditions.period_s.min() < np.inf)


def short_simulation(arrays: Arrays, conditions: Conditions) -> Simulation:
    """With the fewest frames in which the streams can fill their pipelines and meet each other."""
    if not has_streams(conditions):
        return Simulation(arrays, conditions)
    periods_s, flows = np.unique(conditions.period_s), arrays.workflows
    periods_s = periods_s[periods_s < np.inf]
    turns = np.arange(1, _LONGEST_CYCLE + 1)[:, None] * (periods_s[-1] / periods_s)
    in_step = np.append((abs(turns - turns.round()) < 1e-6).all(axis=1)[:-1], True)
    least_s = least_ends_s(arrays, conditions) - flows["release_s"]
    filling_s = np.minimum(flows["deadline_s"], 2 * least_s)
    filling = min(filling_s.max() / periods_s[-1], _LONGEST_FILLING)
    periods = max(int(in_step.argmax()) + 1 + 2 * math.ceil(filling), LEAST_PERIODS)
    while periods > LEAST_PERIODS and not within_limits(
        arrays, conditions, 2 * frames_in(arrays, conditions, periods)
    ):
        periods = max(periods // 2, LEAST_PERIODS)
    return Simulation(arrays, conditions, frames_in(arrays, conditions, periods))


def longer_simulation(short: Simulation) -> Simulation | None:
    """With twice the frames of each stream, unless that is more than the simulator takes."""
    arrays, conditions = short.arrays, short.conditions
    streams, release_s = conditions.period_s < np.inf, arrays.workflows["release_s"]
    period_s = conditions.period_s[streams]
    until_s = (release_s[streams] + short.counts[streams] * period_s).min()
    periods = 2 * (until_s - release_s.max()) / period_s.max()
    counts = frames_in(arrays, conditions, periods)
    fits = within_limits(arrays, conditions, counts)
    return Simulation(arrays, conditions, counts) if fits else None


def settle(simulation: Simulation, decisions: np.ndarray) -> tuple[Simulation, Rank]:
    """Simulate the decisions, with ever more frames until the streams' worst latencies stay put."""
    rank = simulation.play(decisions)
    if not has_streams(simulation.conditions):
        return simulation, rank
    release_s = simulation.arrays.workflows["release_s"]
    for _ in range(_MOST_DOUBLINGS):
        if not (longer := longer_simulation(simulation)):
            break
        if (longer_rank := longer.play(decisions))[0] == np.inf:  # A radio link ends first.
            return simulation, rank
        rank = longer_rank
        before_s, after_s = (x.state.accounts["end_s"] - release_s for x in (simulation, longer))
        # Frames must keep coming for as long as two take, or the last stages meet no first ones.
        filled = (longer.counts * longer.conditions.period_s >= 2 * after_s).all()
        if rank[0] > 0 or (filled and (after_s <= _STEADY * before_s + TOLERANCE_S).all()):
            return longer, rank
        simulation = longer
    simulation.settled = rank[0] > 0  # An overload is reported as such.
    return simulation, rank
