"""The workflow problem as a PettingZoo environment."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
from gymnasium import spaces
from pettingzoo import ParallelEnv

from offloom.core.errors import InputError, require_known, short_repr
from offloom.core.limits import MAX_SEED
from offloom.workflow.env.batch import Batch, InstanceLike, View
from offloom.workflow.methods.learned.rewards import FEATURE_LIMIT, Fairness
from offloom.workflow.methods.learned.simultaneous import FEATURES
from offloom.workflow.plan import WorkflowPlan
from offloom.workflow.scenarios.generator import generate
from offloom.workflow.schema import WorkflowInstance


class WorkflowEnv(ParallelEnv):
    """An agent for each workflow, named by its id, picks a node for its next task at every step.

    - Observation: `observation`, [nodes, 16], and `action_mask`, [nodes].
    - Action: a node index that the mask allows. An agent with no tasks left has only 0, and stays
      to the end for its share of the reward; its info has `active` false.
    - End: all agents terminate when the last task is placed, with the plan's `loss` in their infos.
      On a cut network, picks that strand a task end the episode at a penalty of 100 each.

    Parameters
    ----------
    instance
        A workflow instance, its dict or its path. By default, each reset generates one.
    fairness
        How an agent's cost becomes its reward: `"alpha"` (the default), `"running-average"` or
        `"none"`.
    render_mode
        Only None.
    **scenario
        The generator's options, such as `robots` and `tasks`. Not with `instance`.

    Raises
    ------
    InputError
        An option or the instance is not valid.

    Examples
    --------
    >>> parallel_env(robots=3, tasks=4).state().shape
    (3, 8, 16)
    """

    metadata: ClassVar[dict[str, Any]] = {"name": "offloom_workflow_v0", "render_modes": []}
    render_mode = None
    VERSION_1_PATHS: ClassVar = {"rng": "_rng", "agents": "agents", "state": "_state"}
    VERSION_1_PATHS |= {key: f"_batch/{path}" for key, path in Batch.VERSION_1_PATHS.items()}

    def __init__(
        self,
        instance: InstanceLike | None = None,
        fairness: Fairness = "alpha",
        render_mode: None = None,
        **scenario: Any,
    ) -> None:
        if render_mode is not None:
            raise InputError(
                f"render_mode: {short_repr(render_mode)} is not offered; draw "
                "env.plan().plot() instead"
            )
        self._batch = batch = Batch(None if instance is None else [instance], fairness, **scenario)
        first = batch.instances[0] if batch.instances else generate(0, batch.scenario)
        self.possible_agents = [flow.id for flow in first.workflows]
        self.agents: list[str] = []
        self.state_space = _features(batch.agents, batch.nodes)
        self.action_spaces = {agent: spaces.Discrete(batch.nodes) for agent in self.possible_agents}
        self.observation_spaces = {
            agent: spaces.Dict(
                observation=_features(batch.nodes), action_mask=spaces.MultiBinary([batch.nodes])
            )
            for agent in self.possible_agents
        }
        self._rng = np.random.default_rng()
        self._state = np.zeros(self.state_space.shape, np.float32)

    def observation_space(self, agent: str) -> spaces.Space:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> spaces.Space:
        return self.action_spaces[agent]

    def reset(self, seed: int | None = None, options: dict | None = None) -> tuple[dict, dict]:
        """Without an instance, a seed gives the one that `offloom.generate` draws from it."""
        view = self._batch.reset([int(self._rng.integers(MAX_SEED)) if seed is None else seed])
        if seed is not None:
            self._rng = np.random.default_rng(seed)
        self.agents = list(self.possible_agents)
        return self._report(view)

    def step(self, actions: Mapping[str, int]) -> tuple[dict, dict, dict, dict, dict]:
        if not isinstance(actions, Mapping):
            raise InputError(
                f"actions: {short_repr(actions)} is not a dict; give one, keyed by agent"
            )
        for agent in actions.keys() - self.action_spaces.keys():
            require_known(agent, self.action_spaces, "actions")
        for agent, seen in zip(self.agents, self._state, strict=False):
            if agent not in actions and seen.any():
                raise InputError(f"actions: has none for {short_repr(agent)}; give it a node index")
        agents = self.possible_agents
        view, rewards = self._batch.step([[actions.get(agent, 0) for agent in agents]])
        observations, infos = self._report(view)
        over = not view.active.any()
        if over:
            self.agents, loss = [], self._batch.loss()
            infos = {agent: info | {"loss": loss} for agent, info in infos.items()}
        rewarded = dict(zip(agents, rewards[0].tolist(), strict=True))
        ended, cut_short = dict.fromkeys(agents, over), dict.fromkeys(agents, False)
        return observations, rewarded, ended, cut_short, infos

    def render(self) -> None:
        """Nothing, as PettingZoo asks where `render_mode` is `None`."""

    def state(self) -> np.ndarray:
        """Every agent's observation."""
        return self._state.copy()

    def instance(self) -> WorkflowInstance:
        """The instance that the episode plays."""
        return self._batch.instance()

    def plan(self) -> WorkflowPlan:
        """The plan that the finished episode made."""
        return self._batch.plan()

    def state_dict(self) -> dict[str, Any]:
        """All that playing changes, for a checkpoint. It is not copied."""
        own = {"rng": self._rng, "agents": self.agents, "state": self._state}
        return own | self._batch.state_dict()

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._rng, self.agents, self._state = state["rng"], state["agents"], state["state"]
        self._batch.load_state_dict(state)

    def _report(self, view: View) -> tuple[dict, dict]:
        self._state, masks = view.observation[0].copy(), view.mask[0].astype(np.int8)
        observations, infos = {}, {}
        for place, agent in enumerate(self.possible_agents):
            seen = view.observation[0, place]
            observations[agent] = {"observation": seen, "action_mask": masks[place]}
            infos[agent] = {"active": bool(view.active[0, place])}
        return observations, infos


def _features(*shape: int) -> spaces.Box:
    return spaces.Box(-FEATURE_LIMIT, FEATURE_LIMIT, (*shape, FEATURES), np.float32)


parallel_env = WorkflowEnv
