"""The loop of MAPPO and MADDPG: play a batch of whole episodes, then update from them."""

import math
from abc import abstractmethod
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from offloom.core.errors import InputError
from offloom.core.schema import Flag, Positive, Probability
from offloom.learn.common.learner import BatchSize, Learner, Losses, Report, Settings, Width
from offloom.learn.common.networks import Builder, masked
from offloom.learn.common.team_networks import Actor, Critic, SingleStepActor
from offloom.learn.common.trajectories import Trajectories, credit_late_rewards
from offloom.learn.export import Export
from offloom.learn.teams import CompiledTeams, Rollout, Teams, TeamsLike, View, as_teams

_LONGEST_EPISODE = 100_000
_LEAST_ERROR = 1e-8


class MultiAgentSettings(Settings):
    """The settings that MAPPO and MADDPG share."""

    envs: BatchSize = 8
    """Episodes played before each round of updates, unless they come already batched."""
    discount: Probability = 0.95
    max_gradient_norm: Positive | None = 0.5
    actor_learning_rate: Positive | None = None
    """By default `learning_rate`, which the critic uses."""
    width: Width = 64
    recurrent: Flag = False
    """Give the actor and the critic a GRU each."""
    priority: Probability = 0.0
    """Draw episodes in proportion to their mean absolute error to this power; 0 is off."""
    priority_correction: Probability = 0.5
    """The power of the importance weights; 1 undoes the bias of priorities in full."""


SettingsT = TypeVar("SettingsT", bound=MultiAgentSettings)


def _log_probability(logits: Tensor, action: Tensor) -> Tensor:
    return logits.log_softmax(3).gather(3, action[..., None]).squeeze(3)


class MultiAgent(Learner[SettingsT]):
    """For teams with Discrete actions. Everything below is [steps, envs, agents, ...].

    `actor()` builds a module from (observation, mask, memory) to (logits, memory). The memory is
    [envs, agents, size], and `None` at an episode's start or in a network without one. The learner
    applies the mask. `critic()` builds a module from a `View` of whole episodes to a value for
    each agent; MADDPG's also gets the one-hot actions.
    """

    critic_sees_actions = False

    def __init__(
        self,
        env: TeamsLike,
        settings: SettingsT,
        seed: int = 0,
        device: str = "cpu",
        actor: Builder | None = None,
        critic: Builder | None = None,
    ) -> None:
        super().__init__(settings, seed, device)
        self.teams = as_teams(env, settings.envs)
        if not isinstance(self.teams, CompiledTeams):
            self.example = View(*map(np.array, self.teams.reset(self.new_seed(), 0)))
            _, agents, actions = self.example.mask.shape
            seen = math.prod(self.example.observation.shape[2:])
            shared = self.example.state[0].size + self.critic_sees_actions * agents * actions
            layers = settings.width, settings.recurrent
            actor = actor or (lambda: Actor(seen, agents, actions, *layers))
            critic = critic or (lambda: Critic(seen + shared, agents, 1, *layers))
        if actor is None or critic is None:
            raise InputError("env: runs the actor itself; give the actor and critic that suit it")
        self.actor = self.trainable("actor", actor, settings.actor_learning_rate)
        self.critic = self.trainable("critic", critic)
        self.policy = SingleStepActor(self.actor.network)
        self.prepare()

    @abstractmethod
    def prepare(self) -> None:
        """Make whatever else the update rule keeps."""

    @abstractmethod
    def update(self, episodes: Trajectories) -> Losses: ...

    def play_and_update(self) -> Report:
        episodes, returns = self.play(self.teams, self.new_seed(), explore=True)
        self.steps += int(episodes.acting.any(2).sum())
        self.episodes += len(returns)
        return self.report(returns.tolist(), self.update(episodes))

    def evaluate(self, env: TeamsLike, seed: int) -> np.ndarray:
        """Each episode's return, as the mean over agents, when all take their likeliest action."""
        return self.play(as_teams(env, self.settings.envs), seed, explore=False)[1]

    @torch.no_grad()
    def play(
        self, teams: Teams | CompiledTeams, seed: int, explore: bool
    ) -> tuple[Trajectories, np.ndarray]:
        """Play a batch of episodes to the end, and give them with each one's return."""
        if isinstance(teams, CompiledTeams):
            rollout = teams.rollout(self.actor.network, seed, self.rng if explore else None)
            return self._trajectories(rollout), rollout.returns
        first = teams.reset(seed, self.episodes)
        active, views, logits = np.array(first.active), [self._tensors(first)], []
        memory: list[Tensor] = []
        steps: list[tuple[np.ndarray, ...]] = []
        while active.any():
            if len(steps) == _LONGEST_EPISODE:
                raise InputError(f"an episode passed {len(steps):,} steps; give it a time limit")
            scores, *memory = self.policy(views[-1].observation, views[-1].mask, *memory)
            noise = self.rng.gumbel(size=scores.shape) if explore else 0
            action = (scores.cpu().numpy() + noise).argmax(2)
            view, reward, cut_off = teams.step(action)
            logits.append(scores)
            steps.append((active, action, np.array(reward, float)))
            views.append(self._tensors(view._replace(active=view.active | (cut_off & active))))
            active = np.array(view.active)
        if not steps:
            raise InputError("no agent is active after a reset; give the environment work to do")
        acting, actions, rewards = map(np.stack, zip(*steps, strict=True))
        credited = credit_late_rewards(rewards, acting, self.settings.discount)
        taken, scaled = self.tensor(actions), self.tensor(self.settings.reward_scale * credited)
        seen = View(*map(torch.stack, zip(*views, strict=True)))
        log_probability = _log_probability(torch.stack(logits), taken)
        episodes = Trajectories(seen, self.tensor(acting), taken, scaled, log_probability)
        return episodes, rewards.sum((0, 2)) / acting.any(0).sum(1).clip(1)

    def priorities(self, error: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each episode's chance to be drawn, and its importance weight."""
        priority = (np.nan_to_num(error, posinf=0) + _LEAST_ERROR) ** self.settings.priority
        weight = (priority.mean() / priority) ** self.settings.priority_correction
        return priority / priority.sum(), weight

    def logits(self, actor: nn.Module, view: View[Tensor]) -> Tensor:
        """Masked logits for whole episodes, from an empty memory."""
        return masked(actor(view.observation, view.mask, None)[0], view.mask)

    def export(self) -> Export:
        """`observation`, `mask` and, if recurrent, `memory` (zeros at first) give `logits` and
        `next_memory`, for any number of episodes."""
        view = self._tensors(self.example)
        with torch.no_grad():
            _, *memory = self.policy(view.observation, view.mask)
        parts = [part.cpu().numpy() for part in (view.observation, view.mask, *memory)]
        inputs = dict(zip(("observation", "mask", "memory"), parts, strict=False))
        outputs = ["logits", "next_memory"][: 1 + len(memory)]
        return Export.batched(self.policy, inputs, outputs, "envs")

    def _trajectories(self, rollout: Rollout) -> Trajectories:
        view, taken = self._tensors(rollout.view), self.tensor(rollout.action)
        reward = self.tensor(self.settings.reward_scale * rollout.reward)
        logits = masked(self.tensor(rollout.logits), view.mask[:-1])
        return Trajectories(view, view.active[:-1], taken, reward, _log_probability(logits, taken))

    def _tensors(self, view: View[Any]) -> View[Tensor]:
        return View(*map(self.tensor, view._replace(mask=view.mask != 0)))
