"""TD3 (Fujimoto et al., 2018), and DDPG (Lillicrap et al., 2016) as TD3 without its additions."""

import numpy as np
import torch
from torch import Tensor, nn

from offloom.core.schema import Count, NonNegative
from offloom.learn.common.continuous import Continuous, ContinuousSettings, exploring
from offloom.learn.common.envs import PLAIN
from offloom.learn.common.learner import Losses
from offloom.learn.common.off_policy import Observation, Transitions


class Td3Settings(ContinuousSettings):
    """The settings of `Td3`: the fields below, and those of `ContinuousSettings`."""

    actor_every: Count = 2
    noise: NonNegative = 0.1
    """The deviation of exploration, where an action spans -1 to 1."""
    target_noise: NonNegative = 0.2
    """The deviation that smooths the target's action."""
    target_noise_limit: NonNegative = 0.5


class DdpgSettings(Td3Settings):
    """The settings of `Ddpg`: TD3's, without the delayed actor and the target's noise."""

    actor_every: Count = 1
    target_noise: NonNegative = 0.0


class Td3(Continuous[Td3Settings]):
    """TD3: a deterministic actor, with two critics, delayed updates and smoothed targets.

    Parameters
    ----------
    env
        A Gymnasium id, environment or vector environment, with Box observations
        and bounded Box actions.
    settings
        A `Td3Settings`, which must set `steps` or `episodes`.
    seed
        Fixes the weights, the exploration and the environments. 0 by default.
    device
        A PyTorch device, `"cpu"` by default.
    actor, critic
        Functions that build your own networks; see `common.continuous.Continuous`.

    Raises
    ------
    InputError
        The environment's spaces do not fit, or the device is not available.

    Examples
    --------
    >>> learner = Td3("Pendulum-v1", Td3Settings(steps=12, warm_up=8, hidden=(8,))).learn()
    >>> learner.decide([[1.0, 0.0, 0.0]]).shape
    (1, 1)
    """

    def noisy_action(self, actor: nn.Module, observation: Tensor, noise: Tensor) -> Tensor:
        def add_noise(output: Tensor) -> Tensor:
            return (output.tanh() + noise[:, : output.shape[1]]).clamp(-1, 1)

        return add_noise(exploring(actor, observation, add_noise))

    def explore(self, observation: Observation) -> np.ndarray:
        noise = self.settings.noise * self.action_noise(observation[PLAIN])
        return self.noisy_action(self.actor.network, observation[PLAIN], noise).cpu().numpy()

    @torch.no_grad()
    def targets(self, batch: Transitions) -> Tensor:
        if not batch.next_observation:
            return batch.reward
        after, limit = batch.next_observation[PLAIN], self.settings.target_noise_limit
        if self.settings.target_noise:
            noise = (self.settings.target_noise * self.action_noise(after)).clamp(-limit, limit)
            action = self.noisy_action(self.actor.target, after, noise)
        else:
            action = self.actor.target(after).tanh()
        value = self.critic.target(after, action).amin(0).squeeze(-1)
        return torch.addcmul(batch.reward, batch.discount, value)

    def update(self, batch: Transitions) -> Losses:
        observation = batch.observation[PLAIN]
        losses = {"critic": self.fit_critics(batch, self.targets(batch))}
        if self.actor_due:
            action = self.actor.network(observation).tanh()
            q = self.critic.network(observation, action, first_only=True)[0]
            losses["actor"] = self.actor.minimise(-q.mean())
            self.actor.move_target(self.settings.target_rate)
            self.critic.move_target(self.settings.target_rate)
        return losses


class Ddpg(Td3):
    """DDPG: a deterministic actor with one critic.

    Parameters
    ----------
    env
        A Gymnasium id, environment or vector environment, with Box observations
        and bounded Box actions.
    settings
        A `DdpgSettings`, which must set `steps` or `episodes`.
    seed
        Fixes the weights, the exploration and the environments. 0 by default.
    device
        A PyTorch device, `"cpu"` by default.
    actor, critic
        Functions that build your own networks; see `common.continuous.Continuous`.

    Raises
    ------
    InputError
        The environment's spaces do not fit, or the device is not available.

    Examples
    --------
    >>> learner = Ddpg("Pendulum-v1", DdpgSettings(steps=12, warm_up=8, hidden=(8,))).learn()
    >>> learner.decide([[1.0, 0.0, 0.0]]).shape
    (1, 1)
    """

    critic_copies = 1
