"""Calling a method at each release, and what happened in the end."""

import itertools
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, cast

import numpy as np

from offloom.core.errors import InputError, NoPlanError
from offloom.core.plan import Plan
from offloom.core.schema import Instance, Positive, Schema
from offloom.workflow.arrays import NOBODY
from offloom.workflow.checks.violations import early_starts, overloads
from offloom.workflow.env.arrivals.view import View
from offloom.workflow.env.arrivals.world import World
from offloom.workflow.model import limits
from offloom.workflow.model.metrics import measure_simulation
from offloom.workflow.model.simulator.frames import frames_in, frames_until, within_limits
from offloom.workflow.plan import WorkflowPlan
from offloom.workflow.scenarios.generator import Scenario, generate
from offloom.workflow.schema import Workflow, WorkflowInstance

Decide = Callable[[Instance], Plan]

_DEFAULT_PERIODS = 100
_MOST_NOTICES = 3


class History(WorkflowPlan):
    """What happened. Its tasks took their drawn times, and freed their memory as they finished."""

    def violations(self) -> list[str]:
        return [
            *early_starts(self.instance, self.schedule, self.totals, self.simulation),
            *overloads(self.instance, self.schedule, self.simulation),
        ]


class _Duration(Schema):
    duration_s: Positive | None


def play_through(
    instance: WorkflowInstance, decide: Decide, seed: int, duration_s: float | None = None
) -> History:
    """What happens if `decide` plans at each release. The seed draws run times and sensor noise."""
    world = World(instance, _frame_counts(instance, duration_s), seed)
    view, decisions = View(world), 0
    notices: dict[str, None] = {}
    release_s = np.maximum(instance.arrays.workflows["release_s"], instance.now_s)
    by_release = release_s.argsort(kind="stable").tolist()
    for now_s, released in itertools.groupby(by_release, release_s.item):
        world.play_until(now_s)
        new = {place: instance.workflows[place] for place in released}
        try:
            plan, places = _decide(world, view, new, decide, now_s)
        except NoPlanError as error:
            raise NoPlanError(f"at {now_s:.6g} s, {error}") from error
        view.follow(plan, places, [*new])
        notices |= dict.fromkeys(plan.notices)
        decisions += 1
    world.finish()
    simulation = world.simulation
    totals = measure_simulation(instance, simulation, world.spending)
    history = History(instance, simulation.schedule, (), simulation, totals)
    p95_s = float(np.quantile(simulation.latencies_s, 0.95))
    history.metrics.update(p95_latency_s=p95_s, decisions=decisions)
    history.notices += [*notices][:_MOST_NOTICES]
    if world.out_of_range:
        history.notices.append(
            f"{world.out_of_range:,} transfer(s) left while their radio was out of range, and went "
            "at the rate of that distance. A real link may have failed them."
        )
    return history


def _frame_counts(instance: WorkflowInstance, duration_s: float | None) -> np.ndarray:
    arrays, conditions = instance.arrays, instance.conditions
    duration_s = _Duration.parse({"duration_s": duration_s}).duration_s
    if conditions is None:
        return np.ones(len(arrays.workflows), np.int64)
    if duration_s is None:
        periods = _DEFAULT_PERIODS
        while not within_limits(
            arrays, conditions, counts := frames_in(arrays, conditions, periods)
        ):
            periods //= 2
        return counts
    counts = frames_until(arrays, conditions, arrays.workflows["release_s"].max() + duration_s)
    if not within_limits(arrays, conditions, counts):
        raise InputError(
            f"duration_s: {duration_s:g} s hold {counts.sum():,} frames, and the limit is "
            f"{limits.MAX_JOBS:,} tasks in all frames; shorten it"
        )
    return counts


def _decide(
    world: World, view: View, new: dict[int, Workflow], decide: Decide, now_s: float
) -> tuple[WorkflowPlan, list[int]]:
    """A plan, and the workflows that it is for.

    Work that is stuck behind a radio which the forecast takes out of range is left out, since no
    valid plan could hold it. It goes on as it was planned.
    """
    instance, earlier = world.instance, view.workflows()
    nodes = world.motion.seen(now_s - instance.now_s)

    def seen(workflows: dict[int, Workflow]) -> WorkflowInstance:
        listed = [workflows[place] for place in sorted(workflows)]
        copy = instance.model_copy(update={"now_s": now_s, "nodes": nodes, "workflows": listed})
        try:
            _ = copy.conditions
        except InputError as error:  # The whole instance was valid, but a robot has moved since.
            raise NoPlanError(str(error).partition(": ")[2]) from None
        return copy

    attempts = [earlier]
    if world.motion.moves and earlier:
        alone = seen(new)
        routed = alone.arrays.routes["via"] != NOBODY
        ending = np.zeros(len(nodes), bool)
        if alone.conditions:
            ending |= (alone.conditions.hops["closes_s"] < np.inf).any(axis=1)
        attempts = [{}, {}]
        for place, flow in earlier.items():
            owner = instance.arrays.workflows[place].owner
            used = np.unique(np.append(view.nodes_in_use(place), [owner][: int(owner != NOBODY)]))
            used = used.astype(int)
            if routed[used][:, used].all():
                attempts[0][place] = flow
                if len(used) == 1 or not ending[used].any():
                    attempts[1][place] = flow
    try:
        return cast(WorkflowPlan, decide(seen(attempts[0] | new))), sorted(attempts[0] | new)
    except NoPlanError:
        if len(attempts[0]) == len(attempts[-1]):
            raise
    return cast(WorkflowPlan, decide(seen(attempts[-1] | new))), sorted(attempts[-1] | new)


@dataclass(frozen=True)
class ArrivalCase:
    """A case of `compare` in which workflows arrive over time."""

    instance: WorkflowInstance
    seed: int
    labels: Mapping[str, Any] = field(default_factory=dict)

    def play(self, decide: Decide) -> Mapping[str, Any]:
        return play_through(self.instance, decide, self.seed).metrics


def draw_case(seed: int, scenario: Scenario) -> ArrivalCase | None:
    """A case to play through time, if the scenario has arrivals or uncertain run times."""
    uncertain = scenario.arrival_rate_hz or scenario.runtime_spread
    return ArrivalCase(generate(seed, scenario), seed) if uncertain else None
