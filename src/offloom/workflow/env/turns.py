"""The turn-taking game as a PettingZoo environment."""

from typing import Any, ClassVar

import numpy as np
from gymnasium import spaces
from pettingzoo import AECEnv

from offloom.core.errors import InputError, NoPlanError, short_repr
from offloom.workflow.arrays import NOBODY
from offloom.workflow.checks.evaluation import whole_numbers
from offloom.workflow.env.batch import InstanceLike
from offloom.workflow.env.multi_agent import WorkflowEnv
from offloom.workflow.env.simulated_reward import corrections, finished_plan
from offloom.workflow.methods.learned.rewards import FEATURE_LIMIT, STRANDING_PENALTY, Fairness
from offloom.workflow.methods.learned.turns.features import FEATURES, observe
from offloom.workflow.methods.learned.turns.game import new_game, place, start
from offloom.workflow.methods.scheduling.routability import stranded_error
from offloom.workflow.plan import WorkflowPlan


class TurnEnv(AECEnv):
    """An agent for each workflow, named by its id, places all its tasks when its turn comes.

    - Observation: `observation`, [nodes, 34], and `action_mask`, [nodes]. Both are zero for an
      agent whose turn it is not.
    - Action: a node index that the mask allows.
    - Reward: the team's, to every agent.
    - End: all agents terminate when the last task is placed, with the plan's `loss` in their infos.
      On a cut network, a pick that strands a task ends the episode at a penalty of 100.

    Parameters
    ----------
    instance
        A workflow instance, its dict or its path. By default, each reset generates one.
    fairness
        How a workflow's cost becomes the reward: `"alpha"` (the default), `"running-average"` or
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
    >>> env = turn_env(robots=3, tasks=4)
    >>> env.reset(seed=0)
    >>> env.last()[0]["observation"].shape
    (8, 34)
    """

    metadata: ClassVar[dict[str, Any]] = {
        "name": "offloom_workflow_turns_v0",
        "render_modes": [],
        "is_parallelizable": False,
    }
    render_mode = None

    def __init__(
        self,
        instance: InstanceLike | None = None,
        fairness: Fairness = "alpha",
        render_mode: None = None,
        **scenario: Any,
    ) -> None:
        super().__init__()
        # Both games have the same agents, actions, and instance for a seed.
        self._source = source = WorkflowEnv(instance, fairness, render_mode, **scenario)
        self.possible_agents, self.action_spaces = source.possible_agents, source.action_spaces
        self.agents: list[str] = []
        nodes, self._fairness = source.state_space.shape[1], fairness
        self.observation_spaces = {
            agent: spaces.Dict(
                observation=spaces.Box(-FEATURE_LIMIT, FEATURE_LIMIT, (nodes, FEATURES)),
                action_mask=spaces.MultiBinary([nodes]),
            )
            for agent in self.possible_agents
        }
        self._nodes, self._rows = np.zeros(nodes, np.int64), np.zeros((nodes, FEATURES), np.float32)
        self._offered, self._stranded = 0, NOBODY
        self._over = False

    def observation_space(self, agent: str) -> spaces.Space:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> spaces.Space:
        return self.action_spaces[agent]

    def reset(self, seed: int | None = None, options: dict | None = None) -> None:
        """Without an instance, a seed gives the one that `offloom.generate` draws from it."""
        self._source.reset(seed)
        self._instance = self._source.instance()
        self._game = new_game(self._instance.arrays, self._fairness)
        start(self._instance.arrays, self._game)
        self.agents = agents = list(self.possible_agents)
        self.rewards, self._cumulative_rewards = (dict.fromkeys(agents, 0.0) for _ in range(2))
        self.terminations, self.truncations = (dict.fromkeys(agents, False) for _ in range(2))
        self.infos: dict[str, dict[str, float]] = {agent: {} for agent in agents}
        self._step, self._stranded, self._over = 0, NOBODY, False
        self._offer()

    def observe(self, agent: str) -> dict[str, np.ndarray]:
        offered = self._offered if agent == self.agent_selection else 0
        observation, mask = np.zeros_like(self._rows), np.zeros(len(self._nodes), np.int8)
        observation[self._nodes[:offered]], mask[self._nodes[:offered]] = self._rows[:offered], 1
        return {"observation": observation, "action_mask": mask}

    def step(self, action: Any) -> None:
        if not self.agents:
            raise InputError("step: no episode is under way; call reset")
        if self.terminations[self.agent_selection]:
            self._was_dead_step(action)
            return
        node, allowed = whole_numbers([action], (1,)), sorted(self._nodes[: self._offered].tolist())
        if node is None or node[0] not in allowed:
            raise InputError(
                f"action: {short_repr(self.agent_selection)} may not pick {short_repr(action)}; "
                f"its mask allows {allowed}"
            )
        game, self._cumulative_rewards[self.agent_selection] = self._game, 0.0
        reward = place(self._instance.arrays, game, game.order[self._step], int(node[0]))
        self._step += 1
        if self._step < len(game.order):
            self._offer()
        else:
            self._offered, self._over = 0, True
        if not self._offered:
            loss = np.inf
            if not self._over:
                reward -= STRANDING_PENALTY
            elif self._instance.conditions:
                guess = game.schedule, game.accounts, game.fairness, game.loss_scale
                terms, loss = corrections(self._instance, *guess)
                reward += float(terms.mean())
            else:
                loss = self.plan().metrics["loss"]
            self.terminations = dict.fromkeys(self.agents, True)
            self.infos = {agent: {"loss": loss} for agent in self.agents}
        self.rewards = dict.fromkeys(self.agents, reward)
        self._accumulate_rewards()

    def render(self) -> None:
        """Nothing, as PettingZoo asks where `render_mode` is `None`."""

    def close(self) -> None:
        """Nothing is held open."""

    def plan(self) -> WorkflowPlan:
        """The plan that the finished episode made. Raises `NoPlanError` if it stranded a task."""
        if self._stranded != NOBODY:
            raise stranded_error(self._instance, self._stranded)
        if not self._over:
            raise NoPlanError("the episode is not over; step until the agents terminate")
        return finished_plan(self._instance, self._game.schedule)

    def _offer(self) -> None:
        arrays, task = self._instance.arrays, self._game.order[self._step]
        self.agent_selection = self.possible_agents[arrays.tasks["workflow"][task]]
        self._offered = observe(arrays, self._game, task, self._nodes, self._rows)
        self._stranded = NOBODY if self._offered else task


turn_env = TurnEnv
