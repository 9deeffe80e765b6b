"""The groups of tasks that the planner moves at once."""

import numpy as np

import offloom
from offloom.workflow.methods.planner.group_moves import group_moves
from tests.workflow.cases import machines


def groups(*flows):
    arrays = offloom.load(machines(2, cpu_hz=[1, 1]) | {"workflows": list(flows)}).arrays
    found = group_moves(arrays, np.zeros(len(arrays.tasks), int), np.random.default_rng(0))
    return [(group.tolist(), targets) for group, targets in found]


def flow(name, size, arcs=()):
    tasks = [{"id": str(n), "cycles": 1} for n in range(size)]
    arcs = [{"from": str(a), "to": str(b)} for a, b in arcs]
    return {"id": name, "tasks": tasks, "dependencies": arcs}


def test_a_task_moves_with_its_descendants_or_its_ancestors():
    movable = [group for group, to in groups(flow("w", 4, [(2, 1), (1, 0), (2, 3)])) if to == [1]]
    assert movable == [[0, 1, 2, 3], [0, 1, 2], [0, 1], [1, 2], [0, 1, 2, 3], [2, 3]]


def test_the_search_for_groups_does_not_grow_with_the_square_of_the_tasks():
    assert groups(*(flow(str(n), 1) for n in range(100))) == []
    assert len(groups(flow("wide", 20_000))) == 1 + 1000
