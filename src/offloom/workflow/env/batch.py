"""Many episodes side by side, as arrays, for training."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from offloom.core.errors import InputError, NoPlanError, require_known
from offloom.core.io.files import PathLike
from offloom.core.problem import Options
from offloom.workflow.arrays import NOBODY
from offloom.workflow.checks.evaluation import whole_numbers
from offloom.workflow.env.simulated_reward import (
    board_of,
    corrections,
    finished_plan,
    generated_boards,
)
from offloom.workflow.methods.learned.rewards import FAIRNESS_FORMS, Fairness
from offloom.workflow.methods.learned.simultaneous import FEATURES, Episode
from offloom.workflow.methods.scheduling.routability import stranded_error
from offloom.workflow.plan import WorkflowPlan
from offloom.workflow.scenarios.generator import Scenario, generate
from offloom.workflow.schema import WorkflowInstance

InstanceLike = WorkflowInstance | Mapping[str, Any] | PathLike


class View(NamedTuple):
    """What the agents of a batch see before a step."""

    observation: np.ndarray
    """[envs, agents, nodes, 16], zero in masked rows."""
    mask: np.ndarray
    """[envs, agents, nodes]. An agent that is not active has only 0, which does nothing."""
    active: np.ndarray
    """[envs, agents]: who has a task to place. The batch is over when nobody has."""


class Batch:
    """Many workflow episodes that start together, played as arrays [envs, agents, ...].

    Parameters
    ----------
    instances
        An instance, its dict or its path, or a list of them. A seed picks number
        `seed % len(instances)`, and smaller ones are padded. By default, a seed generates one.
    fairness
        How an agent's cost becomes its reward: `"alpha"` (the default), `"running-average"` or
        `"none"`.
    **scenario
        The generator's options, such as `robots` and `tasks`. Not with `instances`.

    Raises
    ------
    InputError
        An option or an instance is not valid.

    Examples
    --------
    >>> batch = Batch(robots=2, tasks=3)
    >>> view = batch.reset(range(4))
    >>> while view.active.any():
    ...     view, rewards = batch.step(view.mask.argmax(axis=2))
    >>> rewards.shape
    (4, 2)
    """

    VERSION_1_PATHS: ClassVar = {"seeds": "_seeds", "nodes": "episodes/*/schedule/0"}

    def __init__(
        self,
        instances: InstanceLike | Sequence[InstanceLike] | None = None,
        fairness: Fairness = "alpha",
        **scenario: Any,
    ) -> None:
        require_known(fairness, FAIRNESS_FORMS, "fairness")
        self.fairness = fairness
        self.scenario = Scenario.parse(scenario)
        if instances is None:
            self.instances = []
            self.agents = self.scenario.robots
            self.nodes = self.agents + len(self.scenario.edge_positions_m) + 1
        else:
            listed: Any = instances if isinstance(instances, list | tuple) else [instances]
            if scenario or not listed:
                raise InputError("instances: give one or more, or the generator's options instead")
            self.instances = [WorkflowInstance.load(source) for source in listed]
            self.agents = max(len(instance.workflows) for instance in self.instances)
            self.nodes = max(len(instance.nodes) for instance in self.instances)
        self.episodes: list[Episode] = []
        self._seeds: list[int] = []
        self._mask = np.zeros((0, self.agents, self.nodes), bool)
        self._active: Any = self._mask.any(axis=2)

    def reset(self, seeds: Iterable[int]) -> View:
        """Start an episode for each seed, and return the first `View`."""
        self._seeds = [Options.parse({"seed": seed}).seed for seed in seeds]
        if not self._seeds:
            raise InputError("seeds: is empty; give one for each episode")
        if self.instances:
            boards = [board_of(self.instance(env)) for env in range(len(self._seeds))]
        else:
            boards = generated_boards(self._seeds, self.scenario)
        self.episodes = [Episode(board.arrays, self.fairness) for board in boards]
        self._unsimulated = {env: x.simulated for env, x in enumerate(boards) if x.simulated}
        self._true_losses: dict[int, float] = {}
        observation = self._blank()
        for episode, seen, allowed in zip(self.episodes, observation, self._mask, strict=True):
            episode.start(seen, allowed)
        return self._view(observation)

    def step(self, actions: ArrayLike) -> tuple[View, np.ndarray]:
        """Place each active agent's next task on the node that it picks.

        Parameters
        ----------
        actions
            Node indices that the mask allows, [envs, agents].

        Returns
        -------
        tuple
            The next `View`, and the rewards, [envs, agents].

        Raises
        ------
        InputError
            No episode is under way, or a pick is not allowed.
        """
        picks = self._checked(actions)
        observation, rewards = self._blank(), np.zeros(picks.shape)
        rows = zip(self.episodes, picks, rewards, observation, self._mask, strict=True)
        for episode, *own in rows:
            episode.play(*own)
        for env in [env for env in self._unsimulated if not self._mask[env].any()]:
            instance, one = self._unsimulated.pop(env), self.episodes[env]
            if one.stranded == NOBODY:
                guess = one.schedule, one.accounts, one.fairness, one.scale
                terms, self._true_losses[env] = corrections(instance, *guess)
                rewards[env, : len(terms)] += (terms + terms.mean()) / 2
        return self._view(observation), rewards

    def loss(self, env: int = 0) -> float:
        """The loss of the tasks that episode number `env` has placed."""
        return self._true_losses.get(env, self.episodes[env].loss)

    def instance(self, env: int = 0) -> WorkflowInstance:
        """The instance that episode number `env` plays."""
        seed = self._seeds[env]
        if self.instances:
            return self.instances[seed % len(self.instances)]
        return generate(seed, self.scenario)

    def plan(self, env: int = 0) -> WorkflowPlan:
        """The plan that a finished episode made. Raises `NoPlanError` if it stranded a task."""
        if self.episodes and self.episodes[env].stranded != NOBODY:
            raise stranded_error(self.instance(env), self.episodes[env].stranded)
        if not self.episodes or (self.episodes[env].schedule.node == NOBODY).any():
            raise NoPlanError("the episode is not over; step until no agent is active")
        return finished_plan(self.instance(env), self.episodes[env].schedule)

    def state_dict(self) -> dict[str, Any]:
        """The seeds and each task's node so far, for a checkpoint. Loading plays them again."""
        return {"seeds": self._seeds, "nodes": [one.schedule.node for one in self.episodes]}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        if state["seeds"]:
            self.reset(state["seeds"])
        played = list(zip(self.episodes, state["nodes"], strict=False))
        while any((one.schedule.node != nodes).any() for one, nodes in played):
            self.step([nodes[one.next_tasks(self.agents)] for one, nodes in played])

    def _blank(self) -> np.ndarray:
        self._mask = np.zeros((len(self.episodes), self.agents, self.nodes), bool)
        return np.zeros((*self._mask.shape, FEATURES), np.float32)

    def _view(self, observation: np.ndarray) -> View:
        mask, self._active = self._mask.copy(), self._mask.any(axis=2)
        mask[..., 0] |= ~self._active
        return View(observation, mask, self._active.copy())

    def _checked(self, actions: ArrayLike) -> np.ndarray:
        active = self._active
        if not active.any():
            raise InputError("step: no episode is under way; call reset")
        picks = whole_numbers(actions, active.shape)
        if picks is None:
            raise InputError(
                f"actions: is not a node index for each agent; give shape {active.shape}"
            )
        nearest = np.minimum(np.maximum(picks, 0), self.nodes - 1)
        rows = np.arange(0, self._mask.size, self.nodes).reshape(active.shape)
        allowed = (nearest == picks) & self._mask.take(rows + nearest)
        if (forbidden := active & ~allowed).any():
            env, agent = np.argwhere(forbidden)[0]
            raise InputError(
                f"actions: agent {agent} may not pick node {picks[env, agent]}; "
                f"its mask allows {np.flatnonzero(self._mask[env, agent]).tolist()}"
            )
        return nearest
