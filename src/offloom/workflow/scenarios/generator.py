"""Seeded factory floors: moving robots with a workflow each, edge servers and a cloud."""

import itertools
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from offloom.core.schema import NonNegative, Point, Positive, Probability, Span, whole
from offloom.workflow.arrays import KINDS
from offloom.workflow.model.limits import (
    MAX_NODES,
    MAX_READINGS,
    MAX_SAMPLES,
    MAX_TASK_NODE_PAIRS,
    MAX_TASKS,
)
from offloom.workflow.scenarios.arrivals import arrivals, roam
from offloom.workflow.scenarios.batch_generator import Draw, draw
from offloom.workflow.schema import Network, Objective, Radio, WorkflowInstance


class Scenario(Radio, Objective):
    """The generator's constants, with those of an instance's `radio` and `objective`."""

    robots: Annotated[int, *whole(1, MAX_NODES)] = 10
    tasks: Annotated[int, *whole(1, MAX_TASKS)] = 10
    floor_m: Positive = 400.0

    speed_mps: Span[NonNegative] = (1.0, 5.0)
    acceleration_mps2: NonNegative = 0.2
    readings: Annotated[int, *whole(1, MAX_SAMPLES)] = 20
    reading_interval_s: Positive = 0.5
    position_noise_m: NonNegative = 2.0
    velocity_noise_mps: NonNegative = 0.5
    acceleration_noise_mps2: NonNegative = 0.2

    robot_cpu_hz: Span[Positive] = (0.5e9, 1.5e9)
    robot_w_per_hz3: NonNegative = 3e-28
    battery: Span[Annotated[Probability, Field(ge=1e-6)]] = (0.5, 1.0)
    edge_positions_m: Annotated[tuple[Point, ...], Field(min_length=1)] = (
        (100.0, 100.0),
        (100.0, 300.0),
        (300.0, 100.0),
        (300.0, 300.0),
    )
    edge_cpu_hz: Span[Positive] = (4e9, 6e9)
    edge_w_per_hz3: NonNegative = 1e-29
    cloud_cpu_hz: Positive = 10e9
    cloud_power_w: NonNegative = 5.0
    energy_weight: NonNegative = 1.0

    mesh_rate_bps: Positive = 100e6
    mesh_latency_s: NonNegative = 0.002
    cloud_rate_bps: Positive = 20e6
    cloud_latency_s: NonNegative = 0.05
    link_power_w: NonNegative = 1.0

    cycles: Span[Positive] = (0.5e9, 3e9)
    input_bits: Span[NonNegative] = (1e6, 8e6)
    output_bits: Span[NonNegative] = (0.5e6, 4e6)
    second_parent_share: Probability = 0.5
    deadline_s_per_gigacycle: Span[Positive] = (0.35, 0.7)
    most_time_weight: Probability = 0.5

    arrival_rate_hz: Positive | None = None
    duration_s: Positive = 60.0
    runtime_spread: Annotated[NonNegative, Field(le=10)] = 0.0

    horizon_s: Positive = 10.0
    network: Network = "independent"
    deadlines: Literal["hard", "soft"] = "soft"

    @model_validator(mode="after")
    def _within_limits(self) -> Self:
        nodes, tasks = self.robots + len(self.edge_positions_m) + 1, self.robots * self.tasks
        if self.arrival_rate_hz:
            self._arrivals_within_limits(nodes, self.arrival_rate_hz)
        if nodes > MAX_NODES or tasks > MAX_TASKS or tasks * nodes > MAX_TASK_NODE_PAIRS:
            raise ValueError(
                f"robots: {self.robots:,} with {self.tasks:,} tasks each pass the limits of "
                f"{MAX_NODES:,} nodes, {MAX_TASKS:,} tasks or {MAX_TASK_NODE_PAIRS:,} pairs of "
                "the two; ask for fewer"
            )
        return self

    def _arrivals_within_limits(self, nodes: int, rate_hz: float) -> None:
        expected = rate_hz * self.duration_s
        tasks = (expected + 6 * expected**0.5) * self.tasks
        positions = self.robots * self.duration_s * self.samples / self.horizon_s
        if tasks > MAX_TASKS or tasks * nodes > MAX_TASK_NODE_PAIRS or positions > MAX_READINGS / 4:
            raise ValueError(
                f"duration_s: {self.duration_s:g} s, with about {expected:,.0f} arrivals, could "
                f"pass the limits of {MAX_TASKS:,} tasks, {MAX_TASK_NODE_PAIRS:,} pairs of a task "
                f"and a node or {MAX_READINGS // 4:,} positions; shorten it, or lower "
                "arrival_rate_hz"
            )


def generate(seed: int, scenario: Scenario) -> WorkflowInstance:
    """The instance that this seed draws from the scenario."""
    drawn = draw([seed], scenario)
    [arrays] = drawn.arrays
    nodes = _node_entries(scenario, drawn)
    links = [
        {"from": nodes[a]["id"], "to": nodes[b]["id"]}
        | {key: arrays.links[a, b][key] for key in ("rate_bps", "latency_s", "power_w")}
        for a, b in itertools.combinations(range(scenario.robots, len(nodes)), 2)
    ]
    if scenario.arrival_rate_hz:
        workflows = _arriving_workflows(seed, scenario, drawn)
        for node, path_m in zip(nodes, roam(seed, scenario, drawn.motion), strict=False):
            node["future_m"] = path_m.tolist()
    else:
        workflows = [_workflow_entry(scenario, drawn, 0, flow) for flow in arrays.workflows]
    return WorkflowInstance.parse(
        {
            "network": scenario.network,
            "nodes": nodes,
            "links": links,
            "radio": scenario.model_dump(include=set(Radio.model_fields)),
            "objective": scenario.model_dump(include=set(Objective.model_fields)),
            "workflows": workflows,
        }
    )


def _node_entries(scenario: Scenario, drawn: Draw) -> list[dict[str, Any]]:
    motion = drawn.motion
    noise = {"position_noise_m", "velocity_noise_mps", "acceleration_noise_mps2"}
    robots = [
        {
            "id": f"robot{robot}",
            "battery": drawn.battery[0, robot],
            "track": {
                "time_s": motion.time_s.tolist(),
                "position_m": motion.position_m[:, 0, robot].tolist(),
                "velocity_mps": motion.velocity_mps[:, 0, robot].tolist(),
                "acceleration_mps2": motion.acceleration_mps2[:, 0, robot].tolist(),
                **scenario.model_dump(include=noise),
            },
            "future_m": motion.future_m[:, 0, robot].tolist(),
        }
        for robot in range(scenario.robots)
    ]
    edges = [{"id": f"edge{k}", "position_m": at} for k, at in enumerate(scenario.edge_positions_m)]
    entries: list[dict[str, Any]] = [*robots, *edges, {"id": "cloud"}]
    for entry, node, cpu_hz in zip(entries, drawn.arrays[0].nodes, drawn.cpu_hz[0], strict=True):
        entry.update(kind=KINDS[node.kind], cpu_hz=cpu_hz)
        entry.update(power_w=node.power_w, energy_weight=node.energy_weight)
    return entries


def _arriving_workflows(seed: int, scenario: Scenario, floor: Draw) -> list[dict[str, Any]]:
    """Each is drawn as a floor's workflows are, and given to a robot at random."""
    release_s, owners, seeds = arrivals(seed, scenario)
    drawn, entries = draw(seeds, scenario), []
    for number, (time_s, owner) in enumerate(zip(release_s, owners, strict=True)):
        case, slot = divmod(number, scenario.robots)
        entry = _workflow_entry(scenario, drawn, case, drawn.arrays[case].workflows[slot])
        entry["time_weight"] *= floor.battery[0, owner] / drawn.battery[case, slot]
        entries.append(
            entry | {"id": f"job{number}", "owner": f"robot{owner}", "release_s": time_s}
        )
    return entries


def _workflow_entry(scenario: Scenario, drawn: Draw, case: int, flow: np.record) -> dict[str, Any]:
    spread = {"runtime_spread": scenario.runtime_spread} if scenario.runtime_spread else {}
    first, end = int(flow.first_task), int(flow.end_task)
    tasks = drawn.arrays[case].tasks[first:end]
    rows = drawn.arrays[case].dependencies[tasks[0].first_in : tasks[-1].end_in].tolist()
    sizes = zip(
        drawn.cycles[case, first:end], tasks["input_bits"], tasks["output_bits"], strict=True
    )
    return {
        "id": f"job{flow.owner}",
        "owner": f"robot{flow.owner}",
        "deadline_s": flow.deadline_s,
        "time_weight": flow.time_weight,
        "tasks": [
            {"id": f"t{k}", "cycles": cycles, "input_bits": input_bits, "output_bits": output_bits}
            | spread
            for k, (cycles, input_bits, output_bits) in enumerate(sizes)
        ],
        "dependencies": [{"from": f"t{a - first}", "to": f"t{b - first}"} for _, a, b in rows],
    }
