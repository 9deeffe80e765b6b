"""Multi-agent PPO with a central critic, recurrent or not (Yu et al., 2022)."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from offloom.core.schema import Flag, NonNegative, Positive, Probability
from offloom.learn.common.learner import BatchSize, Losses, State
from offloom.learn.common.multi_agent import MultiAgent, MultiAgentSettings
from offloom.learn.common.trajectories import Trajectories, accumulate_backwards, masked_mean
from offloom.learn.teams import View

_TINY = 1e-8


class MappoSettings(MultiAgentSettings):
    """The settings of `Mappo`: the fields below, and those of `MultiAgentSettings`."""

    epochs: BatchSize = 4
    minibatches: BatchSize = 2
    """The parts, of whole episodes each, into which an epoch is split."""
    gae_lambda: Probability = 0.95
    clip: Positive = 0.2
    entropy_weight: NonNegative = 0.01
    normalise_values: Flag = True
    """The critic learns returns less their running mean, divided by their running deviation."""


class Normaliser:
    """The mean and deviation of all the returns so far."""

    def __init__(self) -> None:
        self.count, self.mean, self.variance = 0, 0.0, 1.0

    def state_dict(self) -> State:
        return {"count": self.count, "mean": self.mean, "variance": self.variance}

    def load_state_dict(self, state: State) -> None:
        self.count, self.mean, self.variance = state["count"], state["mean"], state["variance"]

    @property
    def deviation(self) -> float:
        return max(self.variance**0.5, 1e-2)

    def include(self, returns: Tensor) -> None:
        self.count += len(returns)
        share, shift = len(returns) / self.count, returns.mean().item() - self.mean
        self.mean += share * shift
        spread = returns.var(correction=0).item()
        self.variance = (1 - share) * (self.variance + share * shift * shift) + share * spread


class Mappo(MultiAgent[MappoSettings]):
    """Multi-agent PPO with a central critic. With `recurrent`, it is RMAPPO.

    Parameters
    ----------
    env
        A PettingZoo parallel environment, a Gymnasium id or environment, or a `Teams`. Actions
        are Discrete.
    settings
        A `MappoSettings`, which must set `steps` or `episodes`.
    seed
        Fixes the weights, the exploration and the environments. 0 by default.
    device
        A PyTorch device, `"cpu"` by default.
    actor, critic
        Functions that build your own networks; see `common.multi_agent.MultiAgent`.

    Raises
    ------
    InputError
        The environment's spaces do not fit, or the device is not available.

    Examples
    --------
    >>> Mappo("CartPole-v1", MappoSettings(episodes=2, envs=2, width=8)).learn().episodes
    2
    """

    def prepare(self) -> None:
        self.normaliser = self.parts["normaliser"] = Normaliser()

    @torch.no_grad()
    def advantages(self, episodes: Trajectories) -> tuple[Tensor, Tensor]:
        """Generalised advantages and returns, both in the units of the rewards."""
        discount, normaliser = self.settings.discount, self.normaliser
        value = self.critic.network(episodes.view) * normaliser.deviation + normaliser.mean
        next_value = torch.where(episodes.view.active[1:], value[1:], 0)
        td_error = episodes.reward + discount * next_value - value[:-1]
        advantage = torch.where(episodes.acting, td_error, 0)
        carried = discount * self.settings.gae_lambda * episodes.acting
        accumulate_backwards(advantage, carried)
        return advantage, advantage + value[:-1]

    def minibatches(self, advantage: Tensor, acting: Tensor) -> Iterator[tuple[Tensor, Tensor]]:
        """The episodes of each minibatch of each epoch, and their importance weights."""
        settings = self.settings
        played = np.flatnonzero(acting.any((0, 2)).cpu().numpy())
        size = (advantage.abs().sum((0, 2)) / acting.sum((0, 2))).double().cpu().numpy()[played]
        chance, weight = self.priorities(size)
        for _ in range(settings.epochs):
            if settings.priority:
                order = self.rng.choice(len(played), len(played), p=chance)
            else:
                order = self.rng.permutation(len(played))
            for part in np.array_split(order, min(settings.minibatches, len(played))):
                yield self.tensor(played[part]), self.tensor(weight[part, None])

    def update(self, episodes: Trajectories) -> Losses:
        acting, normaliser = episodes.acting, self.normaliser
        advantage, returns = self.advantages(episodes)
        if self.settings.normalise_values:
            normaliser.include(returns[acting])
        target = (returns - normaliser.mean) / normaliser.deviation
        deviation, mean = torch.std_mean(advantage[acting], correction=0)
        standard = (advantage - mean) / (deviation + _TINY)
        for envs, weight in self.minibatches(advantage, acting):
            batch = episodes.select(envs)
            steps = len(batch.acting)
            losses = self._gradient_step(
                batch, standard[:steps, envs], target[:steps, envs], weight
            )
        return losses

    def _gradient_step(
        self, batch: Trajectories, advantage: Tensor, target: Tensor, weight: Tensor
    ) -> Losses:
        settings, acting = self.settings, batch.acting
        self.updates += 1
        view = View(*(part[:-1] for part in batch.view))
        log_policy = self.logits(self.actor.network, view).log_softmax(3)
        log_ratio = log_policy.gather(3, batch.action[..., None]).squeeze(3) - batch.log_probability
        ratio = torch.where(acting, log_ratio, 0).exp()
        clipped = ratio.clamp(1 - settings.clip, 1 + settings.clip)
        entropy = -(log_policy.exp() * log_policy).sum(3)
        gain = torch.min(ratio * advantage, clipped * advantage) + settings.entropy_weight * entropy
        error = (self.critic.network(view) - target).square()
        return {
            "actor": self.actor.minimise(-masked_mean(weight * gain, acting)),
            "critic": self.critic.minimise(masked_mean(weight * error, acting)),
            "entropy": masked_mean(entropy.detach(), acting),
            "kl": masked_mean((ratio - 1 - log_ratio).detach(), acting),
            "clipped": masked_mean((ratio != clipped).float(), acting),
        }
