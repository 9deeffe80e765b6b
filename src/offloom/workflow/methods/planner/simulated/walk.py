"""What annealing against the simulator keeps from one move to the next."""

from typing import NamedTuple

import numpy as np

from offloom.core.jit.kernel import kernel
from offloom.core.jit.records import record
from offloom.workflow.methods.planner.moves import Choices, node_choices
from offloom.workflow.methods.scheduling.trials import Trials
from offloom.workflow.model.schedule import Schedule, empty_schedule

_NOTES = record("overload loss", "late changes transfers visit")
"""The best rank so far, and the lengths of `changed` and `transfers`."""


class Walk(NamedTuple):
    """The present decisions, a trial that differs in the `changed` tasks, and the best so far."""

    present: np.ndarray
    trial: np.ndarray
    changed: np.ndarray
    best: np.ndarray
    jobs: np.ndarray
    """The simulation of the present decisions, with `transfers` and `accounts`."""
    transfers: np.ndarray
    accounts: np.ndarray
    memory_left: np.ndarray
    """[node], under the present decisions."""
    choices: Choices
    movable: np.ndarray
    """The tasks that have more than one node."""
    by_workflow: np.ndarray
    """The tasks by workflow, parents first."""
    alone: Schedule
    """Room to time a workflow as if it were the only one."""
    visited: np.ndarray
    """[task]: the number of the last search for a group that reached it."""
    reached: np.ndarray
    homes: np.ndarray
    move_costs: np.ndarray
    notes: np.ndarray


def new_walk(trials: Trials) -> Walk:
    """Tables for annealing on the simulation of these trials."""
    arrays, state = trials.simulation.arrays, trials.simulation.state
    tasks, choices = len(arrays.tasks), node_choices(arrays)
    return Walk(
        trials.best.copy(),
        trials.best.copy(),
        np.empty(3 * tasks + 2, np.int64),
        trials.best.copy(),
        np.empty_like(state.jobs),
        np.empty_like(state.transfers),
        np.empty_like(state.accounts),
        np.empty(len(arrays.nodes)),
        choices,
        np.flatnonzero(choices.usable > 1),
        arrays.order[arrays.tasks["workflow"][arrays.order].argsort(kind="stable")],
        empty_schedule(tasks),
        np.zeros(tasks, np.int64),
        np.empty(tasks, np.int64),
        trials.homes,
        trials.move_costs,
        np.zeros(1, _NOTES),
    )


@kernel(allocates=False, internal=True, inlined=True)
def change(walk: Walk, task: int) -> np.record:
    """The task's row of the trial, noted as changed."""
    walk.changed[walk.notes[0].changes] = task
    walk.notes[0].changes += 1
    return walk.trial[task]
