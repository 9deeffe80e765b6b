"""Which pairs of nodes to measure, so that routes over them stand for the whole network."""

import itertools
from collections.abc import Sequence

import numpy as np
from scipy.sparse.csgraph import connected_components

from offloom.workflow.schema import WorkflowInstance

_HUBS = "edge", "cloud", "robot"


def pairs_to_measure(instance: WorkflowInstance, workers: Sequence[str]) -> list[tuple[str, str]]:
    """The instance's links between nodes that have a worker, and stand-ins for the others.

    A node without a worker, such as an access point, cannot be measured. The nodes around it are
    joined to one of them instead, as are nodes that have no link at all.
    """
    ids, kinds = instance.node_ids(), np.array([node.kind for node in instance.nodes])
    links, working = instance.arrays.links, np.isin(ids, workers)
    between_robots = links["radio"] & np.outer(kinds == "robot", kinds == "robot")
    linked = (links["rate_bps"] > 0) & ~between_robots
    joined = linked & np.outer(working, working)

    def join(groups: list[np.ndarray]) -> None:
        """Each group's best hub to the best of all. Robots do not relay, so they make no hub."""
        hubs = sorted((min(x, key=rank) for x in groups if len(x)), key=rank)
        pairs = itertools.combinations(hubs, 2)
        for a, b in (
            pairs
            if kinds[hubs[:1]].tolist() == ["robot"]
            else itertools.islice(pairs, max(len(hubs) - 1, 0))
        ):
            joined[a, b] = joined[b, a] = True

    def rank(node: int) -> tuple[int, int]:
        return _HUBS.index(kinds[node]), node

    for relays in _components(linked, ~working):
        join([*np.flatnonzero(linked[relays].any(axis=0) & working)[:, None]])
    join(_components(joined, working))
    return [(ids[a], ids[b]) for a, b in np.argwhere(np.triu(joined)).tolist()]


def _components(linked: np.ndarray, among: np.ndarray) -> list[np.ndarray]:
    nodes = np.flatnonzero(among)
    count, labels = connected_components(linked[np.ix_(nodes, nodes)]) if len(nodes) else (0, nodes)
    return [nodes[labels == label] for label in range(count)]
