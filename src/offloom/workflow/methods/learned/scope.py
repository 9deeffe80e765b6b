"""The quantities by which an instance is like or unlike those that a policy was trained on."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from offloom.core.learned import Scope
from offloom.core.ranges import Ranges, hull, span
from offloom.workflow.scenarios import mixed
from offloom.workflow.scenarios.generator import Scenario
from offloom.workflow.schema import Objective, WorkflowInstance

_LENGTH, _RUN = "tasks in a workflow", "a task's shortest run in s"
_DEPENDENCY, _WIRES = "a dependency's bits", "the wired links' rate_bps"
_TIGHTNESS, _TRAFFIC = "deadlines over work", "transfer times over work"
_WITH_UNITS = ("deadline_s", _RUN, "input_bits", "output_bits", _DEPENDENCY, _WIRES)
"""These matter only in the simultaneous game, and the two ratios only in turns."""
_QUICK_EPISODES, _QUICK_TASKS = 48_000, 200
"""`quick` on instances of more tasks takes fewer episodes, so that it takes no longer."""
_LEAST_EPISODES, _MOST_TASKS_AT_ONCE = 640, 200_000
_QUICK_ENVS, _LEAST_ENVS = 32, 4


def measure(instance: WorkflowInstance) -> Ranges:
    """The instance's sizes, objective, work, data and wires."""
    arrays = instance.arrays
    flows, links = arrays.workflows, arrays.links
    run_s = arrays.run_s.min(axis=1)
    found = {
        "workflows": (len(flows),) * 2,
        "nodes": (len(arrays.nodes),) * 2,
        _LENGTH: span(flows["end_task"] - flows["first_task"]),
        **_objective(instance.objective),
        "deadline_s": span(flows["deadline_s"]),
        _RUN: span(run_s),
        "input_bits": span(arrays.tasks["input_bits"]),
        "output_bits": span(arrays.tasks["output_bits"]),
    }
    if len(arrays.dependencies):
        found[_DEPENDENCY] = span(arrays.dependencies["bits"])
    wires = links["rate_bps"][~links["radio"] & (links["rate_bps"] > 0)]
    if len(wires := wires[np.isfinite(wires)]):
        found[_WIRES] = span(wires)
    if work_s := float(run_s.sum()):
        found[_TIGHTNESS] = (float(flows["deadline_s"].sum()) / work_s,) * 2
        if _WIRES in found:
            sending_s = float(arrays.dependencies["bits"].sum()) / found[_WIRES][1]
            found[_TRAFFIC] = (sending_s / work_s,) * 2
    return found


def trained_on(settings: Mapping[str, Any], instances: Sequence[WorkflowInstance]) -> Ranges:
    """All that the instances hold, or else all that the scenario or the mix can draw."""
    scenario = settings.get("scenario")
    # A run that does not record its game has a scenario, and played the paper's.
    in_turns = settings.get("game", "turns" if scenario is None else None) == "turns"
    if instances:
        ranges: Ranges = hull(map(measure, instances))
    elif in_turns and scenario is None:
        return _MIXED
    else:
        ranges = _generated(Scenario.parse(scenario or {}))
    ignored = _WITH_UNITS if in_turns else (_TIGHTNESS, _TRAFFIC)
    return {name: ends for name, ends in ranges.items() if name not in ignored}


def _generated(s: Scenario) -> Ranges:
    speeds_hz = zip(s.robot_cpu_hz, s.edge_cpu_hz, strict=True)
    slowest_hz, fastest_hz = (max(*each, s.cloud_cpu_hz) for each in speeds_hz)
    least_pace, most_pace = s.deadline_s_per_gigacycle
    paces = zip(s.deadline_s_per_gigacycle, s.cycles, strict=True)
    return {
        "workflows": (s.robots,) * 2,
        "nodes": (s.robots + len(s.edge_positions_m) + 1,) * 2,
        _LENGTH: (s.tasks,) * 2,
        **_objective(s),
        "deadline_s": tuple(pace * s.tasks * cycles / 1e9 for pace, cycles in paces),
        _RUN: (s.cycles[0] / fastest_hz, s.cycles[1] / slowest_hz),
        # Only some of the tasks read an input or return a result.
        "input_bits": (0.0, s.input_bits[1]),
        "output_bits": (0.0, s.output_bits[1]),
        _DEPENDENCY: s.output_bits,
        _WIRES: tuple(sorted((s.mesh_rate_bps, s.cloud_rate_bps))),
        _TIGHTNESS: (least_pace * slowest_hz / 1e9, most_pace * fastest_hz / 1e9),
        # A task has at most two parents, and the last one more from each.
        _TRAFFIC: (0.0, 3 * s.output_bits[1] / s.cloud_rate_bps * fastest_hz / s.cycles[0]),
    }


_MIXED: Ranges = {
    "workflows": (1, mixed.MOST_ROBOTS),
    "nodes": (2, mixed.MOST_NODES),
    _LENGTH: (1, mixed.MOST_TASKS),
    "objective.kind": ("fair_cost", "makespan"),
    "objective.deadlines": ("hard", "soft"),
    "objective.alpha": mixed.ALPHAS,
    _TIGHTNESS: (mixed.TIGHTEST, math.inf),
    _TRAFFIC: (0.0, mixed.MOST_TRAFFIC),
}


def _objective(objective: Objective) -> Ranges:
    return {
        "objective.kind": (objective.kind,),
        "objective.deadlines": (objective.deadlines,),
        "objective.alpha": (objective.alpha,) * 2,
    }


def _settings_for(method: str, instance: WorkflowInstance) -> dict[str, object]:
    """A large instance is played fewer times, and fewer at a time."""
    tasks, settings = len(instance.arrays.tasks), dict[str, object]()
    if tasks > _QUICK_TASKS:
        settings["episodes"] = max(_LEAST_EPISODES, _QUICK_EPISODES * _QUICK_TASKS // tasks)
    if (envs := max(_LEAST_ENVS, _MOST_TASKS_AT_ONCE // tasks)) < _QUICK_ENVS:
        settings |= {"envs": envs} | ({"batch": envs} if method == "maddpg" else {})
    return settings


SCOPE = Scope(measure, trained_on, _settings_for)
