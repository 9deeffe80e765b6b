"""For a network that is not fully connected: nodes that give every dependency a route."""

from typing import NamedTuple

import numpy as np

from offloom.core.errors import NoPlanError
from offloom.workflow.arrays import NOBODY, Arrays
from offloom.workflow.checks.names import task_name
from offloom.workflow.methods.scheduling.budget import Budget
from offloom.workflow.model.network import usable_nodes
from offloom.workflow.schema import WorkflowInstance

_ATTEMPTS = 20
# So many tasks are looked at whatever the time, so that a small case always gets its answer.
_FREE_LOOKS = 100


def stranded_error(instance: WorkflowInstance, task: int) -> NoPlanError:
    """The error for a task that has no node with routes to its parents and children."""
    return NoPlanError(
        f"{task_name(instance, task)} is stranded: no node that can run it has routes to the nodes "
        "found for its parents and children; add a link, or pin those tasks within its reach"
    )


def out_of_time_error() -> NoPlanError:
    """For a cut network on which the time limit ended before any plan was found."""
    return NoPlanError(
        "the time limit ended before nodes with routes for every dependency were found; "
        "raise time_limit_s, or link the parts of the network"
    )


def routable_nodes(
    instance: WorkflowInstance, rng: np.random.Generator, budget: Budget | None = None
) -> np.ndarray:
    """[task, node]: a random choice of nodes, of which a list scheduler may take any.

    Raises `NoPlanError` if it finds none, or if the budget's time runs out first.
    """
    arrays = instance.arrays
    choice = _Choice(arrays, budget)
    for others in (choice.children, choice.peers):  # Downwards first, so that a join is named.
        if (stranded := choice.narrow(others, arrays.order[::-1].tolist())) != NOBODY:
            raise stranded_error(instance, stranded)
    for flow in arrays.workflows:
        tasks = slice(flow.first_task, flow.end_task)
        before = choice.possible[tasks].copy()
        for _ in range(_ATTEMPTS):
            choice.possible[tasks] = before
            if (stranded := choice.settle(tasks, rng)) == NOBODY:
                break
        else:
            raise stranded_error(instance, stranded)
    return choice.possible


class _Groups(NamedTuple):
    members: np.ndarray
    first: np.ndarray

    def of(self, task: int) -> np.ndarray:
        return self.members[self.first[task] : self.first[task + 1]]


def _grouped(task: np.ndarray, other: np.ndarray, tasks: int) -> _Groups:
    first = np.append(0, np.bincount(task, minlength=tasks).cumsum())
    return _Groups(other[task.argsort(kind="stable")], first)


class _Choice:
    """The nodes that each task may still take, narrowed until all dependencies have routes."""

    def __init__(self, arrays: Arrays, budget: Budget | None) -> None:
        self._budget, self._looks = budget, 0
        self._linked = arrays.routes["via"] != NOBODY
        self.possible = usable_nodes(arrays)
        sent = arrays.dependencies[arrays.dependencies["bits"] > 0]
        parent, child, tasks = sent["parent"], sent["child"], len(arrays.tasks)
        self.children = _grouped(parent, child, tasks)
        self.peers = _grouped(np.append(parent, child), np.append(child, parent), tasks)

    def narrow(self, peers: _Groups, changed: list[int]) -> int:
        """Drop nodes that a peer cannot reach. Gives a task left with none, or `NOBODY`."""
        possible = self.possible
        while changed:
            self._mind_the_time()
            task = changed.pop()
            in_reach, others = self._linked[possible[task]].any(axis=0), peers.of(task)
            for peer in others[(possible[others] & ~in_reach).any(axis=1)].tolist():
                possible[peer] &= in_reach
                if not possible[peer].any():
                    return peer
                changed.append(peer)
        return NOBODY

    def settle(self, tasks: slice, rng: np.random.Generator) -> int:
        """Keep for each task the nodes that reach just what one drawn at random does."""
        for task in range(tasks.start, tasks.stop):
            if len(self.peers.of(task)):
                drawn = rng.choice(np.flatnonzero(self.possible[task]))
                self.possible[task] &= (self._linked == self._linked[drawn]).all(axis=1)
                if (stranded := self.narrow(self.peers, [task])) != NOBODY:
                    return stranded
        return NOBODY

    def _mind_the_time(self) -> None:
        self._looks += 1
        if self._looks > _FREE_LOOKS and self._budget and not self._budget.allows(0):
            raise out_of_time_error()
