"""The quantities by which an instance is like or unlike those that a policy was trained on."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from offloom.core.learned import Scope
from offloom.core.ranges import Ranges, hull, span
from offloom.workflow.scenarios.generator import Scenario
from offloom.workflow.schema import Objective, WorkflowInstance

_LENGTH, _RUN = "tasks in a workflow", "a task's shortest run in s"
_DEPENDENCY, _WIRES = "a dependency's bits", "the wired links' rate_bps"
_ROWS_AT_ONCE = 1_000_000
"""Of tasks x workflows x nodes, in the episodes that training may play side by side."""
_QUICK_ENVS, _QUICK_EPISODES = 8, 2_000


def measure(instance: WorkflowInstance) -> Ranges:
    """The instance's sizes, objective, work, data and wires."""
    arrays = instance.arrays
    flows, links = arrays.workflows, arrays.links
    found = {
        "workflows": (len(flows),) * 2,
        "nodes": (len(arrays.nodes),) * 2,
        _LENGTH: span(flows["end_task"] - flows["first_task"]),
        **_objective(instance.objective),
        "deadline_s": span(flows["deadline_s"]),
        _RUN: span(arrays.run_s.min(axis=1)),
        "input_bits": span(arrays.tasks["input_bits"]),
        "output_bits": span(arrays.tasks["output_bits"]),
    }
    if len(arrays.dependencies):
        found[_DEPENDENCY] = span(arrays.dependencies["bits"])
    wires = links["rate_bps"][~links["radio"] & (links["rate_bps"] > 0)]
    if len(wires := wires[np.isfinite(wires)]):
        found[_WIRES] = span(wires)
    return found


def trained_on(settings: Mapping[str, Any], instances: Sequence[WorkflowInstance]) -> Ranges:
    """All that the generator can draw, or else all that the instances hold."""
    if instances:
        return hull(map(measure, instances))
    s = Scenario.parse(settings.get("scenario", {}))
    speeds_hz = zip(s.robot_cpu_hz, s.edge_cpu_hz, strict=True)
    slowest_hz, fastest_hz = (max(*each, s.cloud_cpu_hz) for each in speeds_hz)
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
    }


def _objective(objective: Objective) -> Ranges:
    return {
        "objective.kind": (objective.kind,),
        "objective.deadlines": (objective.deadlines,),
        "objective.alpha": (objective.alpha,) * 2,
    }


def _settings_for(method: str, instance: WorkflowInstance) -> dict[str, object]:
    """Large instances are played fewer at a time, and MADDPG keeps fewer of them."""
    flows = instance.arrays.workflows
    rows = int((flows["end_task"] - flows["first_task"]).max()) * len(flows) * len(instance.nodes)
    room = max(1, _ROWS_AT_ONCE >> rows.bit_length())
    settings: dict[str, object] = {"envs": room} if room < _QUICK_ENVS else {}
    if method == "maddpg" and (kept := 32 * room) < _QUICK_EPISODES:
        settings["replay"] = kept
    return settings


SCOPE = Scope(measure, trained_on, _settings_for)
