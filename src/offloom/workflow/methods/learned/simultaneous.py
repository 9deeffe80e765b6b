"""The paper's game, in which an agent for each workflow picks at the same moment as the others.

The environment, the batch and a learned policy all play through `Episode`.
"""

from typing import NamedTuple

import numpy as np

from offloom.core.jit.kernel import kernel
from offloom.workflow.arrays import EDGE, NOBODY, ROBOT, Arrays, Goal
from offloom.workflow.methods.learned.rewards import (
    FAIRNESS_FORMS,
    FEATURE_LIMIT,
    STRANDING_PENALTY,
    Fairness,
    heft_scales,
    own_reward,
)
from offloom.workflow.methods.scheduling.list_scheduler import ranks_s
from offloom.workflow.model.accounts import (
    ACCOUNT,
    add_task_cost,
    open_accounts,
    placement_cost,
    rank_key,
)
from offloom.workflow.model.cost import time_cost
from offloom.workflow.model.ordering import deadline_order, order_by
from offloom.workflow.model.schedule import Schedule, empty_schedule, ready_s, return_s
from offloom.workflow.model.timeline import Timeline, clear, first_gap_s, new_timeline, occupy

FEATURES = 16

_LOCAL, _PEER, _HOME_EDGE, _OTHER_EDGE, _CLOUD = range(5)


class _Game(NamedTuple):
    schedule: Schedule
    timeline: Timeline
    accounts: np.ndarray
    queue: np.ndarray
    """The tasks by workflow, and within each by rank."""
    rank_s: np.ndarray
    turns: np.ndarray
    """The agents, in the order in which their picks apply."""
    loss_scale: float
    time_scale_s: float
    fairness: int


class Episode:
    """One instance, scheduled a step at a time: each agent picks a node for its next task.

    The methods fill the arrays passed to them. These are one environment's, start as zeros, and may
    be padded with agents and nodes.
    """

    def __init__(self, arrays: Arrays, fairness: Fairness = "alpha") -> None:
        tasks, nodes = arrays.run_s.shape
        self.arrays, self.schedule = arrays, empty_schedule(tasks)
        timeline, accounts = new_timeline(tasks, nodes), np.zeros(len(arrays.workflows), ACCOUNT)
        rank_s = ranks_s(arrays)
        order = order_by(arrays, -rank_s)
        scales = heft_scales(arrays, order, timeline, self.schedule, accounts)
        self._queue = order[arrays.tasks["workflow"][order].argsort(kind="stable")]
        turns, mode = deadline_order(arrays), FAIRNESS_FORMS.index(fairness)
        game = _Game(self.schedule, timeline, accounts, self._queue, rank_s, turns, *scales, mode)
        self.accounts, self._state = accounts, _plain((arrays, game))
        self.fairness, self.scale = mode, scales[arrays.goal.makespan]
        self._step, self.stranded = 0, NOBODY

    def next_tasks(self, agents: int) -> np.ndarray:
        """The task that each of so many agents places next; any task, for one that has none."""
        places = np.resize(self.arrays.workflows["first_task"], agents) + self._step
        return self._queue.take(places, mode="clip")

    def start(self, observation: np.ndarray, mask: np.ndarray) -> None:
        self._step, self.stranded = 0, NOBODY
        _start(self._state, observation, mask)

    def play(
        self, actions: np.ndarray, rewards: np.ndarray, observation: np.ndarray, mask: np.ndarray
    ) -> int:
        """Apply picks that the last mask allows.

        Gives `NOBODY`, or a task that is now stranded, which ends the episode.
        """
        if self.stranded == NOBODY:
            self.stranded = _play(self._state, self._step, actions, rewards, observation, mask)
            self._step += 1
            if self.stranded != NOBODY:
                observation[:], mask[:] = 0, False
                rewards[: len(self.accounts)] -= STRANDING_PENALTY
        return self.stranded

    @property
    def loss(self) -> float:
        """The loss of the tasks placed so far; infinite once one is stranded."""
        return _loss(self.arrays, self.accounts) if self.stranded == NOBODY else np.inf


def _plain(named: tuple) -> tuple:
    """Numba reads every field's name at each call from Python, which was a third of a step."""
    return tuple([_plain(item) if isinstance(item, tuple) else item for item in named])


@kernel(allocates=False, internal=True, inlined=True)
def _named(state: tuple) -> tuple[Arrays, _Game]:
    arrays, game = state
    # Numba unpacks just one tuple in a call.
    return (
        Arrays(*arrays[:-1] + (Goal(*arrays[-1]),)),  # noqa: RUF005
        _Game(*(Schedule(*game[0]), Timeline(*game[1])) + game[2:]),  # noqa: RUF005
    )


@kernel(allocates=False)
def _loss(arrays: Arrays, accounts: np.ndarray) -> float:
    return rank_key(arrays, accounts)[1]


@kernel(allocates=False)
def _start(state: tuple, observation: np.ndarray, mask: np.ndarray) -> None:
    arrays, game = _named(state)
    clear(game.timeline, game.schedule)
    open_accounts(arrays, game.accounts)
    _observe(arrays, game, 0, observation, mask)


@kernel(allocates=False)
def _play(
    state: tuple,
    step: int,
    actions: np.ndarray,
    rewards: np.ndarray,
    observation: np.ndarray,
    mask: np.ndarray,
) -> int:
    arrays, game = _named(state)
    makespan_s, total = _makespan_s(game) * (step > 0), 0.0
    for agent in game.turns:
        task, node = _next_task(arrays, game, agent, step), actions[agent]
        if task != NOBODY:
            before = game.accounts[agent].cost
            start_s = _start_s(arrays, game, task, node)
            occupy(arrays, game.timeline, game.schedule, task, node, start_s)
            add_task_cost(arrays, game.schedule, game.accounts, task)
            rewards[agent] = _own_reward(arrays, game, agent, step, before)
            total += rewards[agent]
    shared = (makespan_s - _makespan_s(game)) / game.time_scale_s
    for agent in range(len(game.turns)):
        mixed = (rewards[agent] + total / len(game.turns)) / 2
        rewards[agent] = shared if arrays.goal.makespan else mixed
    return _observe(arrays, game, step + 1, observation, mask)


@kernel(allocates=False, internal=True, inlined=True)
def _next_task(arrays: Arrays, game: _Game, agent: int, step: int) -> int:
    flow = arrays.workflows[agent]
    return game.queue[flow.first_task + step] if flow.first_task + step < flow.end_task else NOBODY


@kernel(allocates=False, internal=True, inlined=True)
def _start_s(arrays: Arrays, game: _Game, task: int, node: int) -> float:
    data_s = ready_s(arrays, game.schedule, task, node)
    if data_s == np.inf:
        return data_s
    return first_gap_s(arrays, game.timeline, node, data_s, arrays.run_s[task, node])


@kernel(allocates=False, internal=True, inlined=True)
def _makespan_s(game: _Game) -> float:
    latest_s = 0.0
    for account in game.accounts:
        latest_s = max(latest_s, account.end_s)
    return latest_s


@kernel(allocates=False, internal=True, inlined=True)
def _own_reward(arrays: Arrays, game: _Game, agent: int, step: int, cost_before: float) -> float:
    before, after = cost_before / game.loss_scale, game.accounts[agent].cost / game.loss_scale
    alpha, flow = arrays.goal.alpha, arrays.workflows[agent]
    tasks = flow.end_task - flow.first_task
    return own_reward(game.fairness, alpha, before, after, step, tasks)


@kernel(allocates=False, internal=True, inlined=True)
def _mode(arrays: Arrays, owner: int, node: int) -> int:
    kind = arrays.nodes[node].kind
    if node == owner:
        return _LOCAL
    if kind == EDGE:
        return _HOME_EDGE if owner != NOBODY and arrays.nodes[owner].home == node else _OTHER_EDGE
    return _PEER if kind == ROBOT else _CLOUD


@kernel(allocates=False, internal=True)
def _observe(
    arrays: Arrays, game: _Game, step: int, observation: np.ndarray, mask: np.ndarray
) -> int:
    stranded, per_loss, per_s = NOBODY, 1 / game.loss_scale, 1 / game.time_scale_s
    for turn, agent in enumerate(game.turns):
        task = _next_task(arrays, game, agent, step)
        if task == NOBODY:
            continue
        flow, account, feasible = arrays.workflows[agent], game.accounts[agent], False
        for node in range(len(arrays.nodes)):
            run_s = arrays.run_s[task, node]
            end_s = _start_s(arrays, game, task, node) + run_s
            if end_s == np.inf:
                continue
            end_s += return_s(arrays, task, node)
            spent = placement_cost(arrays, game.schedule, task, node)
            cost = account.placed_cost + spent
            cost += time_cost(arrays.goal, flow, max(end_s, account.end_s))
            features = (
                (end_s - flow.release_s) * per_s,
                5 * (end_s - account.end_s) * per_s,
                5 * run_s * per_s,
                10 * spent * per_loss,
                10 * (cost - account.cost) * per_loss,
                flow.time_weight,
                flow.deadline_s * per_s,
                game.rank_s[task] * per_s,
                1 - step / (flow.end_task - flow.first_task),
                turn / len(game.turns),
                account.cost * per_loss,
            )
            row = observation[agent, node]
            row[_mode(arrays, flow.owner, node)] = mask[agent, node] = feasible = True
            for column, value in enumerate(features):
                row[_CLOUD + 1 + column] = min(max(value, -FEATURE_LIMIT), FEATURE_LIMIT)
        if not feasible:
            stranded = task
    return stranded
