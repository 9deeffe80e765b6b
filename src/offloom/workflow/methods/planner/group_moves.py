"""Moves of many tasks at once. Annealing cannot make them one by one where transfers are slow."""

from collections.abc import Iterator

import numpy as np

from offloom.workflow.arrays import Arrays


def group_moves(
    arrays: Arrays, node: np.ndarray, rng: np.random.Generator
) -> Iterator[tuple[np.ndarray, int]]:
    """Groups of tasks, each with a node to send them to. `node` gives each task's present one.

    First come whole workflows, and each one's tasks that share a node; then each task with all
    its descendants, or all its ancestors.
    """
    flows = rng.permutation(arrays.workflows)
    for groups in (_sharing_a_node(flows, node), _lineages(arrays, flows)):
        for group in groups:
            able = np.isfinite(arrays.run_s[group]) & (
                node[group, None] != np.arange(len(arrays.nodes))
            )
            for target in np.flatnonzero(able.sum(axis=0) > 1).tolist():
                yield group, target


def _sharing_a_node(flows: np.ndarray, node: np.ndarray) -> Iterator[np.ndarray]:
    for flow in flows:
        tasks = np.arange(flow.first_task, flow.end_task)
        yield tasks
        if len(hosts := np.unique(node[tasks])) > 1:
            yield from (tasks[node[tasks] == host] for host in hosts)


def _lineages(arrays: Arrays, flows: np.ndarray) -> Iterator[np.ndarray]:
    given = arrays.dependencies
    for flow in flows:
        for task in range(flow.first_task, flow.end_task):
            for near, far in (("parent", "child"), ("child", "parent")):
                within = np.arange(len(arrays.tasks)) == task
                while not within[reached := given[far][within[given[near]]]].all():
                    within[reached] = True
                yield np.flatnonzero(within)
