"""The generator's random draws, as packed arrays for many seeds at once."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from offloom.core.schema import read_only
from offloom.workflow.arrays import (
    CLOUD,
    DEPENDENCY,
    EDGE,
    LINK,
    NODE,
    ROBOT,
    TASK,
    WORKFLOW,
    Arrays,
)
from offloom.workflow.model.forecast import extrapolate_m, kalman_filter
from offloom.workflow.model.network import connect
from offloom.workflow.model.ordering import index_dependencies

if TYPE_CHECKING:
    from offloom.workflow.scenarios.generator import Scenario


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


class _RandomDraws:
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
    draws = _RandomDraws(seeds)
    *places, cpu, charge, pace = draws.uniform(7, scenario.robots)
    work, inputs, outputs, *parents = draws.uniform(6, scenario.robots * scenario.tasks)
    [edge_cpu] = draws.uniform(1, len(scenario.edge_positions_m))

    motion = _move(scenario, draws, *places)
    nodes, cpu_hz = _nodes(scenario, cpu, edge_cpu)
    battery, cycles = _within(scenario.battery, charge), _within(scenario.cycles, work)
    workflows = _workflows(scenario, pace, cycles, battery)
    tasks = np.zeros(cycles.shape, TASK)
    tasks["workflow"] = np.arange(cycles.shape[1]) // scenario.tasks
    tasks["input_bits"] = _within(scenario.input_bits, inputs)
    tasks["output_bits"] = _within(scenario.output_bits, outputs)
    listed = _dependencies(scenario, tasks, *parents)
    links, path_m = _wires(scenario, *nodes.shape), _forecast_m(scenario, motion, *nodes.shape)
    run_s, goal = cycles[..., None] / cpu_hz[:, None], scenario.goal

    def pack(case: int) -> Arrays:
        tables = nodes[case], workflows[case], tasks[case], run_s[case]
        graph = index_dependencies(tasks[case], listed[case])
        routes = connect(nodes[case], links[case], path_m[case], scenario)
        return read_only(Arrays(*tables, *graph, links[case], routes, goal))

    return Draw([pack(case) for case in range(len(seeds))], motion, cpu_hz, battery, cycles)


def _move(
    scenario: Scenario,
    draws: _RandomDraws,
    x: np.ndarray,
    y: np.ndarray,
    speed: np.ndarray,
    turn: np.ndarray,
) -> Motion:
    readings, moments = scenario.readings, scenario.readings + scenario.samples
    steps_s = np.full((moments, 1, 1, 1), scenario.reading_interval_s)
    steps_s[0], steps_s[readings:] = 0, scenario.horizon_s / scenario.samples
    normal = draws.normal(moments + 3 * readings, scenario.robots, 2)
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
