"""What SAGE and the per-executor agents see of a round."""

from typing import NamedTuple

import numpy as np

from offloom.core.jit.kernel import kernel
from offloom.dispatch.arrays import EXECUTOR_TYPES, Round
from offloom.dispatch.methods.strategies import stock_ratio
from offloom.dispatch.model import cost
from offloom.dispatch.model.pairs import IDLE, Pairs, all_idle, chains_of, feasible_pairs

SITUATION_SIZE, NODE_SIZE, EDGE_SIZE = 7, 9, 3
OWN_SIZE, SLOT_SIZE = 6, 5

# The paper's setting, by which features are scaled.
_FIELD_M, _DIAGONAL_M, _SPEED_MPS, _DEADLINE_S = 100.0, 141.42, 60.0, 6.0
_TASKS, _ROUNDS, _CLASSES = 8, 8, 5
_TYPE_SPEEDS_MPS = 25.0, 40.0


class Graph(NamedTuple):
    """SAGE's input for E rounds, with tasks padded to A. Every value lies in [0, 1]."""

    situation: np.ndarray  # (E, 7)
    executors: np.ndarray  # (E, I, 9)
    tasks: np.ndarray  # (E, A, 9)
    task_mask: np.ndarray  # (E, A)
    edges: np.ndarray  # (E, I, A, 3)
    adjacency: np.ndarray  # (E, I, A)


class AgentView(NamedTuple):
    """MAPPO's input for E rounds: each executor's observation and mask, and the critic's state."""

    observation: np.ndarray  # (E, I, 6 + 5·slots)
    mask: np.ndarray  # (E, I, 1 + slots)
    state: np.ndarray  # (E, 7 + 6·I)


class _Scale(NamedTuple):
    west_m: float
    south_m: float
    field_m: float
    weight: float


def blank_graph(count: int, executors: int, tasks: int) -> Graph:
    """Zeros for `count` rounds, which `fill_graph` fills."""
    return Graph(
        np.zeros((count, SITUATION_SIZE), np.float32),
        np.zeros((count, executors, NODE_SIZE), np.float32),
        np.zeros((count, tasks, NODE_SIZE), np.float32),
        np.zeros((count, tasks), np.float32),
        np.zeros((count, executors, tasks, EDGE_SIZE), np.float32),
        np.zeros((count, executors, tasks), np.float32),
    )


def blank_view(count: int, executors: int, slots: int) -> AgentView:
    """Zeros for `count` rounds, which `fill_agents` fills."""
    return AgentView(
        np.zeros((count, executors, OWN_SIZE + SLOT_SIZE * slots), np.float32),
        np.zeros((count, executors, 1 + slots), bool),
        np.zeros((count, SITUATION_SIZE + OWN_SIZE * executors), np.float32),
    )


def with_types(observation: np.ndarray, kind: np.ndarray, speed_mps: np.ndarray) -> np.ndarray:
    """Agents' observations, each followed by its type, one-hot. Speed stands in for no type."""
    known = np.where(kind < 0, np.digitize(speed_mps, _TYPE_SPEEDS_MPS), kind)
    one_hot = np.eye(len(EXECUTOR_TYPES), dtype=np.float32)[known.reshape(observation.shape[:-1])]
    return np.concatenate([observation, one_hot], axis=-1)


@kernel(internal=True)
def _scale(round_: Round) -> _Scale:
    """The paper's field if all fits in it, and otherwise the bounding square."""
    west, south, east, north = np.inf, np.inf, -np.inf, -np.inf
    for points in (round_.executor_m, round_.task_m):
        for n in range(len(points)):
            west, east = min(west, points[n, 0]), max(east, points[n, 0])
            south, north = min(south, points[n, 1]), max(north, points[n, 1])
    heaviest = 1.0
    for weight in round_.weight:
        heaviest = max(heaviest, weight)
    if min(west, south) >= 0 and max(east, north) <= _FIELD_M:
        return _Scale(0.0, 0.0, _FIELD_M, heaviest)
    return _Scale(west, south, max(east - west, north - south, 1e-30), heaviest)


@kernel
def _scaled_deadline(deadline_s: float) -> float:
    return min(1.0, deadline_s / _DEADLINE_S)


@kernel
def _progress(rounds_left: int) -> float:
    return max(0.0, 1 - rounds_left / _ROUNDS)


@kernel
def _scaled_distance(distance_m: float, scale: _Scale) -> float:
    return min(1.0, distance_m * _FIELD_M / scale.field_m / _DIAGONAL_M)


@kernel(internal=True)
def _describe_executor(round_: Round, i: int, scale: _Scale, out: np.ndarray) -> None:
    out[0] = round_.stock[i] / round_.capacity[i]
    out[1] = (round_.executor_m[i, 0] - scale.west_m) / scale.field_m
    out[2] = (round_.executor_m[i, 1] - scale.south_m) / scale.field_m
    out[3] = min(1.0, round_.speed_mps[i] / _SPEED_MPS)


@kernel
def fill_situation(round_: Round, out: np.ndarray) -> None:
    """Write the seven figures that sum up a round: the vector z of eq. 13."""
    quality, links = 0.0, 0
    for value in round_.link_quality.flat:
        quality, links = quality + value, links + (value > 0)
    tasks, urgency, high, heaviest = len(round_.weight), 0.0, 0, _scale(round_).weight
    for j in range(tasks):
        urgency += _scaled_deadline(round_.deadline_s[j])
        high += round_.weight[j] / heaviest >= cost.HIGH_PRIORITY_WEIGHT
    out[0], out[1] = quality / max(1, links), urgency / max(1, tasks)
    out[2], out[3] = min(1.0, tasks / _TASKS), stock_ratio(round_)
    out[4], out[5], out[6] = high / max(1, tasks), _progress(round_.rounds_left), round_.pool_used


@kernel
def fill_graph(round_: Round, graph: Graph, e: int) -> None:
    """Write a round into row e of a blank graph."""
    situation, executors, tasks, task_mask, edges, adjacency = graph
    fill_situation(round_, situation[e])
    scale, feasible = _scale(round_), feasible_pairs(round_)
    for j in range(len(round_.weight)):
        tasks[e, j, 0] = round_.weight[j] / scale.weight
        tasks[e, j, 1] = _scaled_deadline(round_.deadline_s[j])
        tasks[e, j, 2] = (round_.task_m[j, 0] - scale.west_m) / scale.field_m
        tasks[e, j, 3] = (round_.task_m[j, 1] - scale.south_m) / scale.field_m
        tasks[e, j, 4 + round_.task_class[j] % _CLASSES] = task_mask[e, j] = 1
    for i in range(len(round_.stock)):
        _describe_executor(round_, i, scale, executors[e, i])
        for c in range(_CLASSES):
            executors[e, i, 4 + c] = round_.success[i, c % round_.success.shape[1]]
        best_link = 0.0
        for quality in round_.link_quality[i]:
            best_link = max(best_link, quality)
        for j in range(len(round_.weight)):
            if feasible[i, j]:
                distance_m = cost.distance(round_.executor_m, i, round_.task_m, j)
                edges[e, i, j, 0] = round_.success[i, round_.task_class[j]]
                edges[e, i, j, 1] = _scaled_distance(distance_m, scale)
                edges[e, i, j, 2], adjacency[e, i, j] = best_link, 1


@kernel
def fill_agents(round_: Round, pairs: Pairs, observation: np.ndarray, mask: np.ndarray) -> None:
    """Write each executor's row of blank (I, 6 + 5·slots) and (I, 1 + slots) arrays."""
    scale = _scale(round_)
    for i in range(len(round_.stock)):
        row, has_unit = observation[i], round_.stock[i] >= 1
        _describe_executor(round_, i, scale, row)
        row[4], row[5], mask[i, 0] = has_unit, _progress(round_.rounds_left), True
        for j, slot in enumerate(round_.slot):
            at = OWN_SIZE + SLOT_SIZE * slot
            row[at], row[at + 1] = 1, round_.weight[j] / scale.weight
            row[at + 2] = _scaled_deadline(round_.deadline_s[j])
            distance_m = cost.distance(round_.executor_m, i, round_.task_m, j)
            row[at + 3] = _scaled_distance(distance_m, scale)
            row[at + 4] = pairs.score[i, j] / round_.weight[j]
            mask[i, 1 + slot] = has_unit


@kernel
def picked_chains(round_: Round, pairs: Pairs, picks: np.ndarray) -> np.ndarray:
    """The plan in which executor i asks for slot `picks[i] - 1`, or for none with 0.

    Infeasible picks are dropped, and so are the least likely ones beyond `max_executors`.
    """
    task_of = all_idle(len(picks))
    for j, slot in enumerate(round_.slot):
        for _ in range(round_.max_executors[j]):
            likeliest, most = IDLE, 0.0
            for i in range(len(picks)):
                if picks[i] == slot + 1 and task_of[i] == IDLE and pairs.score[i, j] > most:
                    likeliest, most = i, pairs.score[i, j]
            if likeliest == IDLE:
                break
            task_of[likeliest] = j
    return chains_of(pairs, task_of)
