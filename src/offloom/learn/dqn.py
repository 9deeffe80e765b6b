"""Double DQN (van Hasselt et al., 2016) on a dueling network (Wang et al., 2016)."""

import math
from collections.abc import Mapping
from typing import Any, Literal

import numpy as np
import torch
from gymnasium import spaces
from torch import Tensor, nn
from torch.nn import functional

from offloom.core.schema import Count, Positive, Probability
from offloom.learn.common.envs import MASK, EnvLike, require_space
from offloom.learn.common.learner import Losses, State, Widths
from offloom.learn.common.networks import Builder, masked, mlp
from offloom.learn.common.off_policy import Observation, OffPolicy, OffPolicySettings, Transitions


class DqnSettings(OffPolicySettings):
    """The settings of `Dqn`: the fields below, and those of `OffPolicySettings`."""

    max_gradient_norm: Positive | None = 10.0
    hidden: Widths = (256,)
    """The layers of the default encoder."""
    head: Widths = (256,)
    """The hidden layers of the value stream, and of the advantage stream."""
    final_epsilon: Probability = 0.05
    epsilon_steps: Count = 10_000
    """The steps over which the share of random actions falls from 1 to `final_epsilon`."""
    target_every: Count = 100
    """The target network is a copy, renewed after this many of `target_unit`."""
    target_unit: Literal["updates", "episodes"] = "updates"


class FlatEncoder(nn.Module):
    """Layers on every field but the mask, side by side, with Discrete ones as one-hot."""

    def __init__(self, parts: Mapping[str, Any], hidden: Widths) -> None:
        super().__init__()
        self.parts = {key: space for key, space in parts.items() if key != MASK}
        inputs = sum(
            int(space.n) if isinstance(space, spaces.Discrete) else math.prod(space.shape)
            for space in self.parts.values()
        )
        self.layers = mlp([inputs, *hidden]).append(nn.ReLU() if hidden else nn.Identity())

    def forward(self, observation: Observation) -> Tensor:
        columns = [
            functional.one_hot(observation[key].long() - int(space.start), int(space.n))
            if isinstance(space, spaces.Discrete)
            else observation[key].reshape(-1, math.prod(space.shape))
            for key, space in self.parts.items()
        ]
        return self.layers(torch.cat(columns, 1).float())


class Dueling(nn.Module):
    """Q = V + A - mean(A), with forbidden actions far below all others."""

    def __init__(self, encoder: nn.Module, example: Observation, head: Widths, actions: int):
        super().__init__()
        features = encoder(example).shape[1]
        self.encoder = encoder
        self.value = mlp([features, *head, 1])
        self.advantage = mlp([features, *head, actions])

    def forward(self, **observation: Tensor) -> Tensor:
        features = self.encoder(observation)
        # In bfloat16, adding the value would round away the gaps between actions.
        advantage = self.advantage(features).float()
        q = advantage + (self.value(features) - advantage.mean(1, keepdim=True))
        return masked(q, observation[MASK] != 0) if MASK in observation else q


class Dqn(OffPolicy[DqnSettings]):
    """Dueling double DQN. A Dict observation's `action_mask` is obeyed everywhere.

    Parameters
    ----------
    env
        A Gymnasium id, environment or vector environment, with Discrete actions.
    settings
        A `DqnSettings`, which must set `steps` or `episodes`.
    seed
        Fixes the weights, the exploration and the environments. 0 by default.
    device
        A PyTorch device, `"cpu"` by default.
    encoder
        Builds a module from observations by key to [batch, features]. By default, plain layers.

    Raises
    ------
    InputError
        The environment's spaces do not fit, or the device is not available.

    Examples
    --------
    >>> learner = Dqn("CartPole-v1", DqnSettings(steps=12, warm_up=8, hidden=(8,))).learn()
    >>> learner.decide(np.zeros((3, 4))).shape
    (3,)
    """

    output = "q"

    def __init__(
        self,
        env: EnvLike,
        settings: DqnSettings,
        seed: int = 0,
        device: str = "cpu",
        encoder: Builder | None = None,
    ) -> None:
        super().__init__(env, settings, seed, device)
        build = encoder or (lambda: FlatEncoder(self.envs.spaces, settings.hidden))
        example = {key: torch.tensor(part) for key, part in self.envs.observation.items()}
        actions = int(self.envs.action_space.n)
        self.q = self.trainable("q", lambda: Dueling(build(), example, settings.head, actions))
        self.policy = self.q.network
        self.target_copies = 0

    def state_dict(self) -> State:
        return super().state_dict() | {"target_copies": self.target_copies}

    def load_state_dict(self, state: State) -> None:
        super().load_state_dict(state)
        self.target_copies = state["target_copies"]

    def check_spaces(self) -> None:
        require_space(self.envs.action_space, spaces.Discrete, "actions", "use Discrete actions")

    def random_actions(self) -> np.ndarray:
        draws = 1 + self.rng.random((self.envs.count, self.envs.action_space.n))
        return (draws * (self.envs.observation.get(MASK, 1) != 0)).argmax(1)

    def explore(self, observation: Observation) -> np.ndarray:
        spent = min(1.0, self.steps / self.settings.epsilon_steps)
        epsilon = 1 + spent * (self.settings.final_epsilon - 1)
        greedy = self.policy(**observation).argmax(1).cpu().numpy()
        return np.where(self.rng.random(len(greedy)) < epsilon, self.random_actions(), greedy)

    def to_env(self, actions: np.ndarray) -> np.ndarray:
        return actions + self.envs.action_space.start

    def decide(self, observations: Any) -> np.ndarray:
        """The greedy actions for a batch of observations."""
        return self.to_env(super().decide(observations).argmax(1))

    @torch.no_grad()
    def targets(self, batch: Transitions) -> Tensor:
        if not batch.next_observation:
            return batch.reward
        best = self.q.network(**batch.next_observation).argmax(1, keepdim=True)
        value = self.q.target(**batch.next_observation).gather(1, best).squeeze(1)
        return torch.addcmul(batch.reward, batch.discount, value)

    def update(self, batch: Transitions) -> Losses:
        copies = self.counts[self.settings.target_unit] // self.settings.target_every
        if copies > self.target_copies:
            self.target_copies = copies
            self.q.move_target(1.0)
        q = self.q.network(**batch.observation).gather(1, batch.action[:, None]).squeeze(1)
        return {"q": self.q.minimise(functional.huber_loss(q, self.targets(batch)))}
