"""What MAPPO and MADDPG share: the default networks, and playing a batch of whole episodes."""

import math
from abc import abstractmethod
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from offloom.core.errors import InputError
from offloom.core.schema import Flag, Positive, Probability
from offloom.learn.common.learner import (
    BatchSize,
    Learner,
    Losses,
    Report,
    Settings,
    Width,
    reported,
)
from offloom.learn.common.networks import Memory, masked
from offloom.learn.export import Export
from offloom.learn.teams import Teams, TeamsLike, View, as_teams

_LONGEST_EPISODE = 100_000
_LEAST_ERROR = 1e-8


class MultiAgentSettings(Settings):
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


class Episodes(NamedTuple):
    """Whole episodes as [steps, envs, ...], padded at the end."""

    view: View[Tensor]
    """One step longer than the rest. Here an agent is also active just after a time limit has cut
    it off, so `view.active[1:]` says where the next value counts."""
    acting: Tensor
    action: Tensor
    reward: Tensor
    log_probability: Tensor

    def select(self, envs: Tensor) -> "Episodes":
        """Some of the episodes, without the padding that they all share."""
        steps = int(self.acting[:, envs].any((1, 2)).nonzero().max()) + 1
        view = View(*(part[: steps + 1, envs] for part in self.view))
        return Episodes(view, *(part[:steps, envs] for part in self[1:]))


def masked_mean(values: Tensor, mask: Tensor) -> Tensor:
    return torch.where(mask, values, 0).sum() / mask.sum()


class AgentNetwork(nn.Module):
    """Layers that all agents share, told apart by a learned vector for each."""

    def __init__(self, inputs: int, agents: int, outputs: int, settings: MultiAgentSettings):
        super().__init__()
        self.first = nn.Linear(inputs, settings.width)
        self.identity = nn.Parameter(0.1 * torch.randn(agents, settings.width))
        self.memory = Memory(settings.width, settings.width, settings.recurrent)
        self.last = nn.Linear(settings.width, outputs)

    def through(self, inputs: Tensor, memory: Tensor | None = None) -> tuple[Tensor, Tensor | None]:
        features, memory = self.memory((self.first(inputs) + self.identity).relu(), memory)
        return self.last(features), memory


def _flat(values: Tensor, leading: int) -> Tensor:
    return values.unsqueeze(-1).flatten(leading).float()


class Actor(AgentNetwork):
    def forward(
        self, observation: Tensor, mask: Tensor, memory: Tensor | None
    ) -> tuple[Tensor, Tensor | None]:
        return self.through(_flat(observation, 3), memory)


class Critic(AgentNetwork):
    """Sees an agent's observation, the state and, for MADDPG, every agent's one-hot action."""

    def forward(self, view: View[Tensor], *actions: Tensor) -> Tensor:
        shared = torch.cat([_flat(part, 2) for part in (view.state, *actions)], 2)
        for_each = shared[:, :, None].expand(*view.active.shape, -1)
        return self.through(torch.cat([_flat(view.observation, 3), for_each], 3))[0].squeeze(3)


class OneStep(nn.Module):
    """The actor for one moment, as it is exported."""

    def __init__(self, actor: nn.Module) -> None:
        super().__init__()
        self.actor = actor

    def forward(
        self, observation: Tensor, mask: Tensor, memory: Tensor | None = None
    ) -> tuple[Tensor, ...]:
        logits, memory = self.actor(observation[None], mask[None], memory)
        allowed = masked(logits[0], mask)
        return (allowed,) if memory is None else (allowed, memory)


class MultiAgent(Learner[SettingsT]):
    """For teams with Discrete actions. Everything below is [steps, envs, agents, ...].

    `actor()` builds a module from (observation, mask, memory) to (logits, memory). The memory is
    [envs, agents, size], and `None` at an episode's start or in a network without one. The learner
    applies the mask. `critic()` builds a module from a `View` of whole episodes to a value for
    each agent; MADDPG's also gets the one-hot actions.
    """

    stored: tuple[str, ...] = (*Learner.stored, "actor", "critic")
    critic_sees_actions = False

    def __init__(
        self,
        env: TeamsLike,
        settings: SettingsT,
        seed: int = 0,
        device: str = "cpu",
        actor: Callable[[], nn.Module] | None = None,
        critic: Callable[[], nn.Module] | None = None,
    ) -> None:
        super().__init__(settings, seed, device)
        self.teams = as_teams(env, settings.envs)
        self.example = View(*map(np.array, self.teams.reset(self.new_seed(), 0)))
        _, agents, actions = self.example.mask.shape
        seen = math.prod(self.example.observation.shape[2:])
        judged = seen + self.example.state[0].size + self.critic_sees_actions * agents * actions
        self.actor = self.trainable(
            actor or (lambda: Actor(seen, agents, actions, settings)), settings.actor_learning_rate
        )
        self.critic = self.trainable(critic or (lambda: Critic(judged, agents, 1, settings)))
        self.policy = OneStep(self.actor.network)
        self.prepare()

    @abstractmethod
    def prepare(self) -> None:
        """Make whatever else the update rule keeps."""

    @abstractmethod
    def update(self, episodes: Episodes) -> Losses: ...

    def play_and_update(self) -> Report:
        episodes, returns = self.play(self.teams, self.new_seed(), explore=True)
        self.steps += int(episodes.acting.any(2).sum())
        self.episodes += len(returns)
        return reported(returns.tolist(), self.update(episodes))

    def evaluate(self, env: TeamsLike, seed: int) -> np.ndarray:
        """Each episode's return, as the mean over agents, when all take their likeliest action."""
        return self.play(as_teams(env, self.settings.envs), seed, explore=False)[1]

    @torch.no_grad()
    def play(self, teams: Teams, seed: int, explore: bool) -> tuple[Episodes, np.ndarray]:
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
        credited = self.settings.reward_scale * _credit(rewards, acting, self.settings.discount)
        taken = self.tensor(actions)
        episodes = Episodes(
            View(*map(torch.stack, zip(*views, strict=True))),
            self.tensor(acting),
            taken,
            self.tensor(credited),
            torch.stack(logits).log_softmax(3).gather(3, taken[..., None]).squeeze(3),
        )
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

    def _tensors(self, view: View[Any]) -> View[Tensor]:
        return View(*map(self.tensor, view._replace(mask=view.mask != 0)))


def _credit(rewards: np.ndarray, acting: np.ndarray, discount: float) -> np.ndarray:
    """Rewards with whatever an agent earns after it has finished added to its last action's."""
    credited = rewards.copy()
    for step in range(len(rewards) - 1, 0, -1):
        credited[step - 1] += discount * credited[step] * ~acting[step]
    return credited
