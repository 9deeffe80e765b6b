"""Seeded factory floors: moving robots with a workflow each, edge servers and a cloud."""

import itertools
from collections.abc import Sequence
from typing import Annotated, Any, Literal, NamedTuple, Self

import numpy as np
from pydantic import Field, model_validator

from offloom.core.schema import NonNegative, Point, Positive, Probability, Span, read_only, whole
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
    """Readings and true positions to come, each [time, case, robot, 2]."""

    time_s: np.ndarray
    position_m: np.ndarray
    velocity_mps: np.ndarray
    acceleration_mps2: np.ndarray
    future_m: np.ndarray


class Draw(NamedTuple):
    """Each case's arrays, and the rest that its instance file holds, as [case, ...]."""

    arrays: list[Arrays]
    motion: Motion
    cpu_hz: np.ndarray
    battery: np.ndarray
    cycles: np.ndarray


class _Dice:
    """Random numbers as [shape[0], case, *shape[1:]]. A case's depend on its own seed alone."""

    def __init__(self, seeds: Sequence[int]) -> None:
        self._rngs = [np.random.default_rng(seed) for seed in seeds]

    def uniform(self, *shape: int) -> np.ndarray:
        return np.stack([rng.random(shape) for rng in self._rngs], axis=1)

    def normal(self, *shape: int) -> np.ndarray:
        return np.stack([rng.standard_normal(shape) for rng in self._rngs], axis=1)


def _within(span: tuple[float, float], share: np.ndarray) -> np.ndarray:
    return span[0] + (span[1] - span[0]) * share


def draw(seeds: Sequence[int], scenario: Scenario) -> Draw:
    """What `generate` makes, for many seeds at once and without building instances."""
    dice = _Dice(seeds)
    *places, cpu, charge, pace = dice.uniform(7, scenario.robots)
    work, inputs, outputs, *parents = dice.uniform(6, scenario.robots * scenario.tasks)
    [edge_cpu] = dice.uniform(1, len(scenario.edge_positions_m))

    motion = _move(scenario, dice, *places)
    nodes, cpu_hz = _nodes(scenario, cpu, edge_cpu)
    battery, cycles = _within(scenario.battery, charge), _within(scenario.cycles, work)
    workflows = _workflows(scenario, pace, cycles, battery)
    tasks = np.zeros(cycles.shape, TASK)
    tasks["workflow"] = np.arange(cycles.shape[1]) // scenario.tasks
    tasks["input_bits"] = _within(scenario.input_bits, inputs)
    tasks["output_bits"] = _within(scenario.output_bits, outputs)
    listed = _dependencies(scenario, tasks, *parents)
    links, path_m = _wires(scenario, *nodes.shape), _forecast_m(scenario, motion, *nodes.shape)
    run_s, goal = cycles[..., None] / cpu_hz[:, None], pack_goal(scenario)

    def pack(case: int) -> Arrays:
        tables = nodes[case], workflows[case], tasks[case], run_s[case]
        graph = index_dependencies(tasks[case], listed[case])
        routes = connect(nodes[case], links[case], path_m[case], scenario)
        return read_only(Arrays(*tables, *graph, links[case], routes, goal))

    return Draw([pack(case) for case in range(len(seeds))], motion, cpu_hz, battery, cycles)


def _move(
    scenario: Scenario,
    dice: _Dice,
    x: np.ndarray,
    y: np.ndarray,
    speed: np.ndarray,
    turn: np.ndarray,
) -> Motion:
    readings, moments = scenario.readings, scenario.readings + scenario.samples
    steps_s = np.full((moments, 1, 1, 1), scenario.reading_interval_s)
    steps_s[0], steps_s[readings:] = 0, scenario.horizon_s / scenario.samples
    normal = dice.normal(moments + 3 * readings, scenario.robots, 2)
    acceleration = scenario.acceleration_mps2 * normal[:moments]
    noise = np.split(normal[moments:], 3)
    heading = np.stack([np.cos(2 * np.pi * turn), np.sin(2 * np.pi * turn)], axis=-1)
    change = acceleration * steps_s
    velocity = _within(scenario.speed_mps, speed)[..., None] * heading + _running_sum(change)
    position = _running_sum((velocity - change / 2) * steps_s)
    position += scenario.floor_m * np.stack([x, y], axis=-1) - position[readings - 1]
    return Motion(
        np.arange(1 - readings, 1) * scenario.reading_interval_s,
        position[:readings] + scenario.position_noise_m * noise[0],
        velocity[:readings] + scenario.velocity_noise_mps * noise[1],
        acceleration[:readings] + scenario.acceleration_noise_mps2 * noise[2],
        position[readings:],
    )


def _running_sum(terms: np.ndarray) -> np.ndarray:
    """`cumsum` over the first axis, which NumPy takes one strided column at a time."""
    return np.array(list(itertools.accumulate(terms)))


def _forecast_m(scenario: Scenario, motion: Motion, cases: int, nodes: int) -> np.ndarray:
    position_m, velocity_mps = kalman_filter(
        *motion[:4],
        scenario.position_noise_m,
        scenario.velocity_noise_mps,
        scenario.acceleration_noise_mps2,
    )
    now = np.zeros((2, cases, nodes, 2))
    now[:, :, : scenario.robots] = position_m[-1], velocity_mps[-1]
    now[0, :, scenario.robots : -1] = scenario.edge_positions_m
    return extrapolate_m(now[0], now[1], scenario.horizon_s, scenario.samples)


def _nodes(
    scenario: Scenario, robot: np.ndarray, edge: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    robot_hz, edge_hz = _within(scenario.robot_cpu_hz, robot), _within(scenario.edge_cpu_hz, edge)
    cloud = np.ones((len(robot), 1))
    cpu_hz = np.hstack([robot_hz, edge_hz, scenario.cloud_cpu_hz * cloud])
    nodes = np.zeros(cpu_hz.shape, NODE)
    nodes["kind"] = [ROBOT] * robot.shape[1] + [EDGE] * edge.shape[1] + [CLOUD]
    robot_w, edge_w = scenario.robot_w_per_hz3 * robot_hz**3, scenario.edge_w_per_hz3 * edge_hz**3
    nodes["power_w"] = np.hstack([robot_w, edge_w, scenario.cloud_power_w * cloud])
    nodes["cores"], nodes["energy_weight"] = 1, scenario.energy_weight
    nodes["positioned"][:, :-1] = True
    return nodes, cpu_hz


def _wires(scenario: Scenario, cases: int, nodes: int) -> np.ndarray:
    links = np.zeros((cases, nodes, nodes), LINK)
    wired, power_w = links[:, scenario.robots :, scenario.robots :], scenario.link_power_w
    wired[:] = scenario.cloud_rate_bps, scenario.cloud_latency_s, power_w, 1, False
    wired[:, :-1, :-1] = scenario.mesh_rate_bps, scenario.mesh_latency_s, power_w, 1, False
    links[:, range(nodes), range(nodes)] = np.zeros((), LINK)
    return links


def _workflows(
    scenario: Scenario, pace: np.ndarray, cycles: np.ndarray, battery: np.ndarray
) -> np.ndarray:
    workflows = np.zeros(pace.shape, WORKFLOW)
    gigacycles = cycles.reshape(*pace.shape, -1).sum(axis=2) / 1e9
    deadline_s = _within(scenario.deadline_s_per_gigacycle, pace) * gigacycles
    leeway = deadline_s / deadline_s.max(axis=1, keepdims=True)
    workflows["deadline_s"] = deadline_s
    workflows["time_weight"] = scenario.most_time_weight * battery * leeway
    workflows["owner"] = np.arange(scenario.robots)
    workflows["first_task"] = workflows["owner"] * scenario.tasks
    workflows["end_task"] = workflows["first_task"] + scenario.tasks
    return workflows


def _dependencies(
    scenario: Scenario, tasks: np.ndarray, first: np.ndarray, second: np.ndarray, coin: np.ndarray
) -> list[np.ndarray]:
    """Inner tasks take one or two earlier parents, and the last joins all that are childless."""
    numbers = np.arange(tasks.size)
    place = numbers % scenario.tasks
    inner = numbers[(place > 0) & (place < scenario.tasks - 1)]
    earlier = place[inner]
    one = (first.flat[inner] * earlier).astype(np.int64)
    other = (one + 1 + (second.flat[inner] * (earlier - 1)).astype(np.int64)) % earlier
    twice = (coin.flat[inner] < scenario.second_parent_share) & (earlier > 1)
    parents = np.concatenate([inner - earlier + one, (inner - earlier + other)[twice]])
    childless = place < scenario.tasks - 1
    childless[parents] = False
    last = numbers - place + scenario.tasks - 1
    children = np.concatenate([inner, inner[twice], last[childless]])
    by_child = children.argsort(kind="stable")
    parents = np.concatenate([parents, numbers[childless]])[by_child]
    listed = np.zeros(len(parents), DEPENDENCY)
    case, listed["child"] = np.divmod(children[by_child], tasks.shape[1])
    listed["parent"], listed["bits"] = parents % tasks.shape[1], tasks["output_bits"].flat[parents]
    return np.split(listed, np.searchsorted(case, range(1, len(tasks))))


def generate(seed: int, scenario: Scenario) -> WorkflowInstance:
    drawn = draw([seed], scenario)
    [arrays] = drawn.arrays
    nodes = _node_entries(scenario, drawn)
    links = [
        {"from": nodes[a]["id"], "to": nodes[b]["id"]}
        | {key: arrays.links[a, b][key] for key in ("rate_bps", "latency_s", "power_w")}
        for a, b in itertools.combinations(range(scenario.robots, len(nodes)), 2)
    ]
    return WorkflowInstance.parse(
        {
            "nodes": nodes,
            "links": links,
            "radio": scenario.model_dump(include=set(Radio.model_fields)),
            "objective": scenario.model_dump(include=set(Objective.model_fields)),
            "workflows": [_workflow_entry(drawn, flow) for flow in arrays.workflows],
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


def _workflow_entry(drawn: Draw, flow: np.record) -> dict[str, Any]:
    first, end = int(flow.first_task), int(flow.end_task)
    tasks = drawn.arrays[0].tasks[first:end]
    rows = drawn.arrays[0].dependencies[tasks[0].first_in : tasks[-1].end_in].tolist()
    sizes = zip(drawn.cycles[0, first:end], tasks["input_bits"], tasks["output_bits"], strict=True)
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
