"""Moves of many tasks at once. Annealing cannot make them one by one where transfers are slow."""

import itertools
from collections.abc import Iterator

import numpy as np

from offloom.core.jit.kernel import kernel
from offloom.workflow.arrays import Arrays

# Each lineage is a pass over the graph. All of them together may read this many of its rows.
_MOST_ROWS_READ = 20_000_000


def group_moves(
    arrays: Arrays, node: np.ndarray, rng: np.random.Generator
) -> Iterator[tuple[np.ndarray, list[int]]]:
    """Groups of tasks, each with the nodes to send it to. `node` gives each task's present one.

    First come whole workflows, and each one's tasks that share a node; then each task with all
    its descendants, or all its ancestors.
    """
    flows = rng.permutation(arrays.workflows)
    flows = flows[flows["end_task"] - flows["first_task"] > 1]
    most = _MOST_ROWS_READ // (len(arrays.tasks) + len(arrays.dependencies))
    lineages = itertools.islice(_lineages(arrays, flows), most)
    for group in itertools.chain(_sharing_a_node(flows, node), lineages):
        elsewhere = node[group, None] != np.arange(len(arrays.nodes))
        movable = (np.isfinite(arrays.run_s[group]) & elsewhere).sum(axis=0)
        yield group, np.flatnonzero(movable > 1).tolist()


def _sharing_a_node(flows: np.ndarray, node: np.ndarray) -> Iterator[np.ndarray]:
    for flow in flows:
        tasks = np.arange(flow.first_task, flow.end_task)
        yield tasks
        if len(hosts := np.unique(node[tasks])) > 1:
            yield from (tasks[node[tasks] == host] for host in hosts)


def _lineages(arrays: Arrays, flows: np.ndarray) -> Iterator[np.ndarray]:
    for flow in flows:
        for task in range(flow.first_task, flow.end_task):
            below, above = within = np.zeros((2, len(arrays.tasks)), bool)
            within[:, task] = True
            _spread(arrays, below, above)
            yield from map(np.flatnonzero, within)


@kernel(allocates=False)
def _spread(arrays: Arrays, below: np.ndarray, above: np.ndarray) -> None:
    """Add to `below` the descendants of its tasks, and to `above` the ancestors of its own."""
    for place, task in enumerate(arrays.order):
        for row in range(arrays.tasks[task].first_in, arrays.tasks[task].end_in):
            below[task] |= below[arrays.dependencies[row].parent]
        task = arrays.order[-1 - place]
        for row in range(arrays.tasks[task].first_in, arrays.tasks[task].end_in):
            above[arrays.dependencies[row].parent] |= above[task]
