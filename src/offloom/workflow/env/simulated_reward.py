"""The games on shared links. They guess each step as if no transfer met another, and then the
simulator corrects the last reward, so that the return is that of the true plan.
"""

import copy
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from offloom.core.errors import InputError, NoPlanError
from offloom.core.jit.kernel import kernel
from offloom.workflow.arrays import Arrays
from offloom.workflow.methods.learned.rewards import STRANDING_PENALTY, own_reward
from offloom.workflow.methods.scheduling.trials import plan_of
from offloom.workflow.model.schedule import Schedule
from offloom.workflow.plan import WorkflowPlan
from offloom.workflow.scenarios.batch_generator import draw
from offloom.workflow.scenarios.generator import Scenario, generate
from offloom.workflow.schema import WorkflowInstance

_OVERLOAD_PENALTY = 1.0
"""About as much as HEFT's whole return."""


class Board(NamedTuple):
    """What an episode is played on."""

    arrays: Arrays
    simulated: WorkflowInstance | None = None
    """The instance, if it needs the simulator."""


def board_of(instance: WorkflowInstance) -> Board:
    """The board of a user's instance."""
    return Board(instance.arrays, instance if instance.conditions else None)


def generated_boards(seeds: Iterable[int], scenario: Scenario) -> list[Board]:
    """The boards of the instances that `generate` draws from these seeds."""
    if scenario.arrival_rate_hz:
        raise InputError(
            "arrival_rate_hz: an episode is one decision; leave this out, and judge the policy "
            "under arrivals with simulate or compare"
        )
    if scenario.network == "shared":
        return [board_of(generate(seed, scenario)) for seed in seeds]
    return [Board(arrays) for arrays in draw([*seeds], scenario).arrays]


def finished_plan(instance: WorkflowInstance, schedule: Schedule) -> WorkflowPlan:
    """The plan of an episode's whole schedule, which the game may then use again."""
    return plan_of(instance, copy.deepcopy(schedule))


def corrections(
    instance: WorkflowInstance, schedule: Schedule, guessed: np.ndarray, fairness: int, scale: float
) -> tuple[np.ndarray, float]:
    """What to add to each workflow's own reward, given the game's accounts; and the true loss."""
    try:
        plan = finished_plan(instance, schedule)
    except NoPlanError:
        return np.full(len(guessed), -STRANDING_PENALTY), np.inf
    true, goal, rewards = plan.totals.accounts, instance.arrays.goal, np.empty(len(guessed))
    if goal.makespan:
        rewards[:] = (guessed["end_s"].max() - true["end_s"].max()) / scale
    else:
        _own_rewards(fairness, goal.alpha, guessed["cost"] / scale, true["cost"] / scale, rewards)
    return rewards - _OVERLOAD_PENALTY * (not plan.metrics["sustainable"]), plan.metrics["loss"]


@kernel(allocates=False)
def _own_rewards(
    fairness: int, alpha: float, before: np.ndarray, after: np.ndarray, rewards: np.ndarray
) -> None:
    for flow in range(len(rewards)):
        rewards[flow] = own_reward(fairness, alpha, before[flow], after[flow], 0, 1)
