"""The state of the turn-taking game, and what a pick does to it."""

from typing import NamedTuple

import numpy as np

from offloom.core.jit.kernel import kernel
from offloom.core.jit.records import record
from offloom.workflow.arrays import NOBODY, Arrays
from offloom.workflow.methods.learned.rewards import (
    FAIRNESS_FORMS,
    Fairness,
    heft_scales,
    own_reward,
)
from offloom.workflow.methods.learned.turns.outlook import look_ahead
from offloom.workflow.methods.scheduling.list_scheduler import ranks_s
from offloom.workflow.model.accounts import ACCOUNT, add_task_cost, open_accounts
from offloom.workflow.model.ordering import order_by
from offloom.workflow.model.schedule import Schedule, empty_schedule, return_s
from offloom.workflow.model.timeline import Timeline, clear, new_timeline, occupy

_PROGRESS = record("reached_s projected_s left_s", "placed")
"""A workflow's latest end so far, the end that its tails predict, and its typical work left."""
_USE = record(
    "last_s booked_s ready_s start_s end_s spent rule child_start_s child_cost", "waiting"
)
"""A node's last finish, its busy time for each core, and how many workflows that it owns have not
begun. The rest is what `observe` found for the task at hand."""


class Game(NamedTuple):
    """One instance, scheduled a task at a time in `order`, each pick seeing all before it."""

    order: np.ndarray
    outlook: np.ndarray
    standing: np.ndarray
    schedule: Schedule
    timeline: Timeline
    accounts: np.ndarray
    progress: np.ndarray
    """[workflow]. Under `makespan` all workflows share the first."""
    use: np.ndarray
    """[node]"""
    loss_scale: float
    fairness: int


def new_game(arrays: Arrays, fairness: Fairness | None = None) -> Game:
    """A game that is ready to `start`. Without `fairness` its rewards are not scaled."""
    (tasks, nodes), flows, rank_s = arrays.run_s.shape, len(arrays.workflows), ranks_s(arrays)
    schedule, timeline = empty_schedule(tasks), new_timeline(tasks, nodes)
    accounts, scale = np.zeros(flows, ACCOUNT), 1.0
    if fairness:
        scale, _ = heft_scales(arrays, order_by(arrays, -rank_s), timeline, schedule, accounts)
    tables = accounts, np.zeros(flows, _PROGRESS), np.zeros(nodes, _USE)
    form = FAIRNESS_FORMS.index(fairness or "none")
    return Game(*look_ahead(arrays, rank_s), schedule, timeline, *tables, scale, form)


@kernel(allocates=False, internal=True, inlined=True)
def progress_of(arrays: Arrays, game: Game, task: int) -> np.record:
    """The row of `game.progress` that the task counts towards."""
    return game.progress[0 if arrays.goal.makespan else arrays.tasks[task].workflow]


@kernel(allocates=False, internal=True, inlined=True)
def projected_s(game: Game, task: int, end_s: float, stretch: float) -> float:
    """When the task's longest way ends if it ends at `end_s`, with its tail stretched so."""
    own = game.outlook[task]
    return end_s if own.critical == NOBODY else end_s + stretch * own.tail_s


@kernel(allocates=False)
def start(arrays: Arrays, game: Game) -> None:
    """Begin, or begin again, with no task placed."""
    clear(game.timeline, game.schedule)
    open_accounts(arrays, game.accounts)
    for use in game.use:
        use.last_s, use.booked_s, use.waiting = 0.0, 0.0, 0
    for place, flow in enumerate(arrays.workflows):
        progress = game.progress[place]
        progress.reached_s = progress.projected_s = (
            arrays.goal.origin_s if arrays.goal.makespan else flow.release_s
        )
        progress.left_s, progress.placed = 0.0, 0
        if flow.owner != NOBODY and not arrays.goal.makespan:
            game.use[flow.owner].waiting += 1
    for task, own in enumerate(game.outlook):
        progress_of(arrays, game, task).left_s += own.run_s


@kernel(allocates=False)
def place(arrays: Arrays, game: Game, task: int, node: int) -> float:
    """Put the task that was last observed on a node that was offered. Gives the team's reward."""
    number, use, progress = (
        arrays.tasks[task].workflow,
        game.use[node],
        progress_of(arrays, game, task),
    )
    flow, account, finish_s = (
        arrays.workflows[number],
        game.accounts[number],
        game.schedule.finish_s,
    )
    before, reached_s, placed = account.cost, progress.reached_s, progress.placed
    occupy(arrays, game.timeline, game.schedule, task, node, use.start_s)
    add_task_cost(arrays, game.schedule, game.accounts, task)
    use.last_s = max(use.last_s, finish_s[task])
    use.booked_s += arrays.run_s[task, node] / arrays.nodes[node].cores
    end_s = finish_s[task] + return_s(arrays, task, node)
    progress.reached_s = max(reached_s, end_s)
    progress.projected_s = max(progress.projected_s, projected_s(game, task, end_s, 1.0))
    progress.left_s -= game.outlook[task].run_s
    progress.placed += 1
    if arrays.goal.makespan:
        return (reached_s - progress.reached_s) / game.loss_scale
    if placed == 0 and flow.owner != NOBODY:
        game.use[flow.owner].waiting -= 1
    before, after = before / game.loss_scale, account.cost / game.loss_scale
    tasks = flow.end_task - flow.first_task
    reward = own_reward(game.fairness, arrays.goal.alpha, before, after, placed, tasks)
    return reward / len(arrays.workflows)
