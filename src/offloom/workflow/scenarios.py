"""Seeded factory floors: moving robots with a workflow each, edge servers and a cloud."""

import itertools
from typing import Annotated, Any, Literal, NamedTuple, Self, TypeVar

import numpy as np
from pydantic import AfterValidator, Field, model_validator

from offloom.core.schema import NonNegative, Point, Positive, Probability, read_only, whole
from offloom.workflow.arrays import (
    CLOUD,
    DEPENDENCY,
    EDGE,
    KINDS,
    LINK,
    MAX_NODES,
    MAX_SAMPLES,
    MAX_TASK_NODE_PAIRS,
    MAX_TASKS,
    NODE,
    ROBOT,
    TASK,
    WORKFLOW,
    Arrays,
    index_dependencies,
)
from offloom.workflow.forecast import extrapolate_m, kalman_filter
from offloom.workflow.network import connect
from offloom.workflow.packing import pack_goal
from offloom.workflow.schema import Objective, Radio, WorkflowInstance

_T = TypeVar("_T")


def _ascending(span: tuple[float, float]) -> tuple[float, float]:
    if span[0] > span[1]:
        raise ValueError(f"{list(span)} is reversed; write [least, most]")
    return span


Span = Annotated[tuple[_T, _T], AfterValidator(_ascending)]
"""The range of a uniform draw."""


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

    horizon_s: Positive = 10.0
    deadlines: Literal["hard", "soft"] = "soft"

    @model_validator(mode="after")
    def _within_limits(self) -> Self:
        nodes, tasks = self.robots + len(self.edge_positions_m) + 1, self.robots * self.tasks
        if nodes > MAX_NODES or tasks > MAX_TASKS or tasks * nodes > MAX_TASK_NODE_PAIRS:
            raise ValueError(
                f"robots: {self.robots:,} with {self.tasks:,} tasks each pass the limits of "
                f"{MAX_NODES:,} nodes, {MAX_TASKS:,} tasks or {MAX_TASK_NODE_PAIRS:,} pairs of "
                "the two; ask for fewer"
            )
        return self


class Motion(NamedTuple):
    """Readings and true positions to come, each [time, robot, 2]."""

    time_s: np.ndarray
    position_m: np.ndarray
    velocity_mps: np.ndarray
    acceleration_mps2: np.ndarray
    future_m: np.ndarray


class Draw(NamedTuple):
    """A scenario's arrays, and the rest that its instance file holds."""

    arrays: Arrays
    motion: Motion
    cpu_hz: np.ndarray
    battery: np.ndarray
    cycles: np.ndarray


def draw(seed: int, scenario: Scenario) -> Draw:
    """What `generate` makes, without building or validating an instance: quick enough to train."""
    rng = np.random.default_rng(seed)
    motion = _move(rng, scenario)
    nodes, cpu_hz = _nodes(rng, scenario)
    battery = rng.uniform(*scenario.battery, scenario.robots)
    cycles = rng.uniform(*scenario.cycles, (scenario.robots, scenario.tasks))
    workflows = _workflows(rng, scenario, cycles, battery)
    tasks = np.zeros(cycles.size, TASK)
    tasks["workflow"] = np.arange(cycles.size) // scenario.tasks
    tasks["input_bits"] = rng.uniform(*scenario.input_bits, cycles.size)
    tasks["output_bits"] = rng.uniform(*scenario.output_bits, cycles.size)
    graph = index_dependencies(tasks, _dependencies(rng, scenario, tasks))
    links = _wires(scenario, len(nodes))
    routes = connect(nodes, links, _forecast_m(scenario, motion, len(nodes)), scenario)
    run_s = cycles.reshape(-1, 1) / cpu_hz
    arrays = Arrays(nodes, workflows, tasks, run_s, *graph, links, routes, pack_goal(scenario))
    return Draw(read_only(arrays), motion, cpu_hz, battery, cycles.ravel())


def _move(rng: np.random.Generator, scenario: Scenario) -> Motion:
    robots, readings = scenario.robots, scenario.readings
    steps_s = np.full((readings + scenario.samples, 1, 1), scenario.reading_interval_s)
    steps_s[0], steps_s[readings:] = 0, scenario.horizon_s / scenario.samples
    heading = rng.uniform(0, 2 * np.pi, robots)
    first_mps = rng.uniform(*scenario.speed_mps, robots) * [np.cos(heading), np.sin(heading)]
    acceleration = rng.normal(0, scenario.acceleration_mps2, (len(steps_s), robots, 2))
    velocity = first_mps.T + (acceleration * steps_s).cumsum(axis=0)
    position = (velocity * steps_s - acceleration * steps_s**2 / 2).cumsum(axis=0)
    position += rng.uniform(0, scenario.floor_m, (robots, 2)) - position[readings - 1]
    noise = rng.standard_normal((3, readings, robots, 2))
    return Motion(
        np.arange(1 - readings, 1) * scenario.reading_interval_s,
        position[:readings] + scenario.position_noise_m * noise[0],
        velocity[:readings] + scenario.velocity_noise_mps * noise[1],
        acceleration[:readings] + scenario.acceleration_noise_mps2 * noise[2],
        position[readings:],
    )


def _forecast_m(scenario: Scenario, motion: Motion, nodes: int) -> np.ndarray:
    position_m, velocity_mps = kalman_filter(
        *motion[:4],
        scenario.position_noise_m,
        scenario.velocity_noise_mps,
        scenario.acceleration_noise_mps2,
    )
    now = np.zeros((2, nodes, 2))
    now[:, : scenario.robots] = position_m[-1], velocity_mps[-1]
    now[0, scenario.robots : -1] = scenario.edge_positions_m
    return extrapolate_m(now[0], now[1], scenario.horizon_s, scenario.samples)


def _nodes(rng: np.random.Generator, scenario: Scenario) -> tuple[np.ndarray, np.ndarray]:
    robot_hz = rng.uniform(*scenario.robot_cpu_hz, scenario.robots)
    edge_hz = rng.uniform(*scenario.edge_cpu_hz, len(scenario.edge_positions_m))
    nodes = np.zeros(len(robot_hz) + len(edge_hz) + 1, NODE)
    nodes["kind"] = [ROBOT] * len(robot_hz) + [EDGE] * len(edge_hz) + [CLOUD]
    robot_w, edge_w = scenario.robot_w_per_hz3 * robot_hz**3, scenario.edge_w_per_hz3 * edge_hz**3
    nodes["power_w"] = np.concatenate([robot_w, edge_w, [scenario.cloud_power_w]])
    nodes["cores"], nodes["energy_weight"] = 1, scenario.energy_weight
    nodes["positioned"][:-1] = True
    return nodes, np.concatenate([robot_hz, edge_hz, [scenario.cloud_cpu_hz]])


def _wires(scenario: Scenario, nodes: int) -> np.ndarray:
    links = np.zeros((nodes, nodes), LINK)
    wired = links[scenario.robots :, scenario.robots :]
    wired[:] = scenario.cloud_rate_bps, scenario.cloud_latency_s, scenario.link_power_w, 1, False
    wired[:-1, :-1] = (
        scenario.mesh_rate_bps,
        scenario.mesh_latency_s,
        scenario.link_power_w,
        1,
        False,
    )
    np.fill_diagonal(links, np.zeros((), LINK))
    return links


def _workflows(
    rng: np.random.Generator, scenario: Scenario, cycles: np.ndarray, battery: np.ndarray
) -> np.ndarray:
    workflows = np.zeros(scenario.robots, WORKFLOW)
    pace = rng.uniform(*scenario.deadline_s_per_gigacycle, scenario.robots)
    workflows["deadline_s"] = deadline_s = pace * cycles.sum(axis=1) / 1e9
    workflows["time_weight"] = scenario.most_time_weight * battery * (deadline_s / deadline_s.max())
    workflows["owner"] = np.arange(scenario.robots)
    workflows["first_task"] = workflows["owner"] * scenario.tasks
    workflows["end_task"] = workflows["first_task"] + scenario.tasks
    return workflows


def _dependencies(rng: np.random.Generator, scenario: Scenario, tasks: np.ndarray) -> np.ndarray:
    """Inner tasks take one or two earlier parents, and the last joins all that are childless."""
    numbers = np.arange(len(tasks))
    place = numbers % scenario.tasks
    inner = numbers[(place > 0) & (place < scenario.tasks - 1)]
    earlier = place[inner]
    first, second, coin = rng.random((3, len(inner)))
    one = (first * earlier).astype(np.int64)
    other = (one + 1 + (second * (earlier - 1)).astype(np.int64)) % earlier
    twice = (coin < scenario.second_parent_share) & (earlier > 1)
    parents = np.concatenate([inner - earlier + one, (inner - earlier + other)[twice]])
    childless = place < scenario.tasks - 1
    childless[parents] = False
    last = numbers - place + scenario.tasks - 1
    listed = np.zeros(len(parents) + childless.sum(), DEPENDENCY)
    listed["parent"] = np.concatenate([parents, numbers[childless]])
    listed["child"] = np.concatenate([inner, inner[twice], last[childless]])
    listed["bits"] = tasks["output_bits"][listed["parent"]]
    return listed


def generate(seed: int, scenario: Scenario) -> WorkflowInstance:
    drawn = draw(seed, scenario)
    nodes = _node_entries(scenario, drawn)
    links = [
        {"from": nodes[a]["id"], "to": nodes[b]["id"]}
        | {key: drawn.arrays.links[a, b][key] for key in ("rate_bps", "latency_s", "power_w")}
        for a, b in itertools.combinations(range(scenario.robots, len(nodes)), 2)
    ]
    return WorkflowInstance.parse(
        {
            "nodes": nodes,
            "links": links,
            "radio": scenario.model_dump(include=set(Radio.model_fields)),
            "objective": scenario.model_dump(include=set(Objective.model_fields)),
            "workflows": [_workflow_entry(drawn, flow) for flow in drawn.arrays.workflows],
        }
    )


def _node_entries(scenario: Scenario, drawn: Draw) -> list[dict[str, Any]]:
    motion = drawn.motion
    noise = {"position_noise_m", "velocity_noise_mps", "acceleration_noise_mps2"}
    robots = [
        {
            "id": f"robot{robot}",
            "battery": drawn.battery[robot],
            "track": {
                "time_s": motion.time_s.tolist(),
                "position_m": motion.position_m[:, robot].tolist(),
                "velocity_mps": motion.velocity_mps[:, robot].tolist(),
                "acceleration_mps2": motion.acceleration_mps2[:, robot].tolist(),
                **scenario.model_dump(include=noise),
            },
            "future_m": motion.future_m[:, robot].tolist(),
        }
        for robot in range(scenario.robots)
    ]
    edges = [{"id": f"edge{k}", "position_m": at} for k, at in enumerate(scenario.edge_positions_m)]
    entries: list[dict[str, Any]] = [*robots, *edges, {"id": "cloud"}]
    for entry, node, cpu_hz in zip(entries, drawn.arrays.nodes, drawn.cpu_hz, strict=True):
        entry.update(kind=KINDS[node.kind], cpu_hz=cpu_hz)
        entry.update(power_w=node.power_w, energy_weight=node.energy_weight)
    return entries


def _workflow_entry(drawn: Draw, flow: np.record) -> dict[str, Any]:
    first, end = int(flow.first_task), int(flow.end_task)
    tasks = drawn.arrays.tasks[first:end]
    rows = drawn.arrays.dependencies[tasks[0].first_in : tasks[-1].end_in].tolist()
    sizes = zip(drawn.cycles[first:end], tasks["input_bits"], tasks["output_bits"], strict=True)
    return {
        "id": f"job{flow.owner}",
        "owner": f"robot{flow.owner}",
        "deadline_s": flow.deadline_s,
        "time_weight": flow.time_weight,
        "tasks": [
            {"id": f"t{k}", "cycles": cycles, "input_bits": input_bits, "output_bits": output_bits}
            for k, (cycles, input_bits, output_bits) in enumerate(sizes)
        ],
        "dependencies": [{"from": f"t{a - first}", "to": f"t{b - first}"} for _, a, b in rows],
    }
