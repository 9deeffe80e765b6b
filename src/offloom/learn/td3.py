"""TD3 (Fujimoto et al., 2018), and DDPG (Lillicrap et al., 2016) as TD3 without its additions."""

import numpy as np
import torch
from torch import Tensor

from offloom.core.schema import Count, NonNegative
from offloom.learn.common.continuous import Continuous, ContinuousSettings
from offloom.learn.common.envs import PLAIN
from offloom.learn.common.learner import Losses
from offloom.learn.common.off_policy import Batch, Observation


class Td3Settings(ContinuousSettings):
    actor_every: Count = 2
    noise: NonNegative = 0.1
    """The deviation of exploration, where an action spans -1 to 1."""
    target_noise: NonNegative = 0.2
    """The deviation that smooths the target's action."""
    target_noise_limit: NonNegative = 0.5


class DdpgSettings(Td3Settings):
    actor_every: Count = 1
    target_noise: NonNegative = 0.0


class Td3(Continuous[Td3Settings]):
    def explore(self, observation: Observation) -> np.ndarray:
        action = self.actor.network(observation[PLAIN]).tanh()
        return (action + self.settings.noise * self.normal(action)).clamp(-1, 1).cpu().numpy()

    @torch.no_grad()
    def targets(self, batch: Batch) -> Tensor:
        if not batch.following:
            return batch.reward
        following, limit = batch.following[PLAIN], self.settings.target_noise_limit
        action = self.actor.target(following).tanh()
        if self.settings.target_noise:
            noise = (self.settings.target_noise * self.normal(action)).clamp(-limit, limit)
            action = (action + noise).clamp(-1, 1)
        value = self.critic.target(following, action).amin(0).squeeze(1)
        return torch.addcmul(batch.reward, batch.discount, value)

    def update(self, batch: Batch) -> Losses:
        observation = batch.observation[PLAIN]
        losses = {"critic": self.fit_critics(batch, self.targets(batch))}
        if self.updates % self.settings.actor_every == 0:
            action = self.actor.network(observation).tanh()
            q = self.critic.network(observation, action, first_only=True)[0]
            losses["actor"] = self.actor.minimise(-q.mean())
            self.actor.move_target(self.settings.target_rate)
            self.critic.move_target(self.settings.target_rate)
        return losses


class Ddpg(Td3):
    critic_copies = 1
