"""What the learners of continuous actions share. Inside them, an action lies in [-1, 1]."""

import math
from collections.abc import Callable
from typing import TypeVar

import numpy as np
import torch
from gymnasium import spaces
from torch import Tensor, nn
from torch.nn import functional

from offloom.core.errors import InputError
from offloom.core.schema import Count, Index, Positive, Probability
from offloom.learn.common.envs import PLAIN, EnvLike, require_space
from offloom.learn.common.learner import Widths
from offloom.learn.common.networks import Activation, mlp
from offloom.learn.common.off_policy import OffPolicy, OffPolicySettings, Transitions


class ContinuousSettings(OffPolicySettings):
    """The settings that SAC, DSAC-T, TD3 and DDPG share."""

    hidden: Widths = (256, 256)
    """The hidden layers of the default actor and critics."""
    activation: Activation = "relu"
    actor_learning_rate: Positive | None = None
    """By default `learning_rate`, which the critics use."""
    target_rate: Probability = 0.005
    """The share by which target networks move towards the trained ones."""
    actor_every: Count = 1
    """The critics' updates for each of the actor and the targets."""
    actor_delay: Index = 0
    """Steps in which only the critics learn, so that they do not mislead an actor at its start."""


SettingsT = TypeVar("SettingsT", bound=ContinuousSettings)


class Critics(nn.Module):
    """Independent critics as one batched network, giving [copies, batch, outputs]."""

    def __init__(self, sizes: list[int], activation: Activation, copies: int) -> None:
        super().__init__()
        self.copies = copies
        self.layers = mlp(sizes, activation, copies)

    def forward(self, observation: Tensor, action: Tensor, first_only: bool = False) -> Tensor:
        rows = torch.cat([observation.flatten(1), action], 1)
        return self.layers(rows.expand(1 if first_only else self.copies, -1, -1))


class StagedActor(nn.Module):
    """An actor whose later actions depend on its first ones as they are taken, noise included.

    It is called with the observations and, when exploring, a function. That takes the outputs for
    any number of the first actions, and returns those actions.
    """


def exploring(actor: nn.Module, observation: Tensor, explore: Callable[[Tensor], Tensor]) -> Tensor:
    """The outputs of any actor. `explore` is what a `StagedActor` is given."""
    return actor(observation, explore) if isinstance(actor, StagedActor) else actor(observation)


class Deterministic(nn.Module):
    """The actor without noise, its actions stretched to the environment's bounds."""

    def __init__(self, actor: nn.Module, centre: Tensor, half_range: Tensor) -> None:
        super().__init__()
        self.actor = actor
        self.centre, self.half_range = nn.Buffer(centre), nn.Buffer(half_range)

    def forward(self, observation: Tensor) -> Tensor:
        action = self.actor(observation)[:, : self.centre.numel()].tanh()
        return self.centre + self.half_range * action.unflatten(1, self.centre.shape)


class Continuous(OffPolicy[SettingsT]):
    """For Box observations and bounded Box actions.

    `actor(outputs)` builds a module from observations to [batch, outputs x actions], the means
    first. `critic(copies, outputs)` builds one from (observations, actions, first_only=False) to
    [copies, batch, outputs]; with `first_only`, it may leave out all copies but the first.

    The actor may be a `StagedActor`. Its critics may value an action once for each stage, as
    [copies, stages, batch, outputs]. Each stage is then fitted, and the actor raises their mean.
    """

    output = "action"
    actor_outputs = 1
    critic_outputs = 1
    critic_copies = 2

    def __init__(
        self,
        env: EnvLike,
        settings: SettingsT,
        seed: int = 0,
        device: str = "cpu",
        actor: Callable[[int], nn.Module] | None = None,
        critic: Callable[[int, int], nn.Module] | None = None,
    ) -> None:
        super().__init__(env, settings, seed, device)
        box = self.envs.action_space
        self.centre, self.half_range = (box.high + box.low) / 2, (box.high - box.low) / 2
        actor, critic = actor or self._default_actor, critic or self._default_critic
        rate, copies = settings.actor_learning_rate, self.critic_copies
        self.actor = self.trainable("actor", lambda: actor(self.actor_outputs), rate)
        self.critic = self.trainable("critic", lambda: critic(copies, self.critic_outputs))
        bounds = self.tensor(self.centre), self.tensor(self.half_range)
        self.policy = Deterministic(self.actor.network, *bounds)
        self.prepare()

    def prepare(self) -> None:
        """Make whatever else the update rule keeps."""

    def _default_actor(self, outputs: int) -> nn.Module:
        sizes = [self.inputs, *self.settings.hidden, outputs * self.actions]
        return mlp(sizes, self.settings.activation).insert(0, nn.Flatten())

    def _default_critic(self, copies: int, outputs: int) -> nn.Module:
        sizes = [self.inputs + self.actions, *self.settings.hidden, outputs]
        return Critics(sizes, self.settings.activation, copies)

    def check_spaces(self) -> None:
        box, seen = self.envs.action_space, self.envs.vector.single_observation_space
        require_space(box, spaces.Box, "actions", "use Box actions")
        require_space(seen, spaces.Box, PLAIN, "wrap the environment in FlattenObservation")
        if not box.is_bounded():
            raise InputError("actions: the Box is unbounded; give it finite bounds")
        if box.dtype.kind != "f":
            raise InputError(f"actions: the Box holds {box.dtype}; give it a type of floats")
        self.inputs, self.actions = math.prod(seen.shape or ()), math.prod(box.shape)

    def random_actions(self) -> np.ndarray:
        return self.rng.uniform(-1, 1, (self.envs.count, self.actions)).astype(np.float32)

    def to_env(self, actions: np.ndarray) -> np.ndarray:
        box = self.envs.action_space
        return (self.centre + self.half_range * actions.reshape(-1, *box.shape)).clip(
            box.low, box.high
        )

    @property
    def actor_due(self) -> bool:
        """Whether this update includes the actor and the targets."""
        settings = self.settings
        return self.steps > settings.actor_delay and self.updates % settings.actor_every == 0

    def action_noise(self, observation: Tensor) -> Tensor:
        """Standard normal noise for each observation's action."""
        return self.normal(observation.new_empty(len(observation), self.actions))

    def fit_critics(self, batch: Transitions, targets: Tensor) -> Tensor:
        q = self.critic.network(batch.observation[PLAIN], batch.action).squeeze(-1)
        return self.critic.minimise(functional.mse_loss(q, targets.expand_as(q)))
