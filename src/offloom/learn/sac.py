"""Soft actor-critic with a tuned temperature (Haarnoja et al., 2018)."""

import math
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from offloom.core.schema import Positive, Real
from offloom.learn.common.continuous import Continuous, ContinuousSettings, exploring
from offloom.learn.common.envs import PLAIN
from offloom.learn.common.learner import Losses
from offloom.learn.common.off_policy import Observation, Transitions

_LOG_DEVIATION_RANGE = (-20.0, 2.0)
_LOG_DENSITY_OFFSET = 0.5 * math.log(2 * math.pi) + math.log(4)


class SacSettings(ContinuousSettings):
    """The settings of `Sac`: the fields below, and those of `ContinuousSettings`."""

    temperature: Positive = 1.0
    """The weight of entropy at the start."""
    temperature_learning_rate: Positive | None = None
    """By default `learning_rate`."""
    entropy_per_action: Real = -1.0
    """The temperature is tuned towards this entropy times the size of an action."""


SettingsT = TypeVar("SettingsT", bound=SacSettings)


def tanh_gaussian(output: Tensor, noise: Tensor) -> tuple[Tensor, Tensor]:
    """An action and its log-density, from the means and log-deviations side by side."""
    mean, log_deviation = output.chunk(2, 1)
    log_deviation = log_deviation.clamp(*_LOG_DEVIATION_RANGE)
    raw = torch.addcmul(mean, log_deviation.exp(), noise)
    # log(1 - tanh²) = log 4 + 2 raw - 2 softplus(2 raw), which stays finite far from zero.
    tanh_correction = functional.softplus(raw, beta=2).mul(4).sub(raw, alpha=2)
    gaussian = log_deviation + (0.5 * noise.square() + _LOG_DENSITY_OFFSET)
    return raw.tanh(), (tanh_correction - gaussian).sum(1)


class SoftActor(Continuous[SettingsT]):
    """The actor and the temperature, which SAC and DSAC-T train alike."""

    actor_outputs = 2

    def prepare(self) -> None:
        start = torch.tensor(math.log(self.settings.temperature))
        build, rate = lambda: nn.ParameterList([start]), self.settings.temperature_learning_rate
        self.log_temperature = self.trainable("log_temperature", build, rate)

    @property
    def temperature(self) -> Tensor:
        return self.log_temperature.weights[0].exp()

    def draw(self, actor: nn.Module, observation: Tensor) -> tuple[Tensor, Tensor]:
        """A sampled action for each observation, and its log-density."""
        noise = self.action_noise(observation)

        def first(output: Tensor) -> Tensor:
            return tanh_gaussian(output, noise[:, : output.shape[1] // 2])[0]

        return tanh_gaussian(exploring(actor, observation, first), noise)

    def explore(self, observation: Observation) -> np.ndarray:
        return self.draw(self.actor.network, observation[PLAIN])[0].cpu().numpy()

    def update_actor(self, observation: Tensor) -> Losses:
        temperature = self.temperature
        action, log_density = self.draw(self.actor.network, observation)
        q = self.critic.network(observation, action)[..., 0].min(0).values
        loss = self.actor.minimise((temperature * log_density - q).mean())
        entropy = -log_density.detach().mean()
        surplus = entropy - self.settings.entropy_per_action * self.actions
        self.log_temperature.minimise(self.log_temperature.parameters[0] * surplus)
        return {"actor": loss, "entropy": entropy, "temperature": temperature}


class Sac(SoftActor[SacSettings]):
    """Soft actor-critic, with two critics and a tuned temperature.

    Parameters
    ----------
    env
        A Gymnasium id, environment or vector environment, with Box observations
        and bounded Box actions.
    settings
        A `SacSettings`, which must set `steps` or `episodes`.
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
    >>> learner = Sac("Pendulum-v1", SacSettings(steps=12, warm_up=8, hidden=(8,))).learn()
    >>> learner.decide([[1.0, 0.0, 0.0]]).shape
    (1, 1)
    """

    @torch.no_grad()
    def targets(self, batch: Transitions) -> Tensor:
        if not batch.next_observation:
            return batch.reward
        after = batch.next_observation[PLAIN]
        action, log_density = self.draw(self.actor.network, after)
        value = self.critic.target(after, action).amin(0).squeeze(-1)
        return torch.addcmul(batch.reward, batch.discount, value - self.temperature * log_density)

    def update(self, batch: Transitions) -> Losses:
        observation = batch.observation[PLAIN]
        losses = {"critic": self.fit_critics(batch, self.targets(batch))}
        if self.actor_due:
            losses |= self.update_actor(observation)
            self.critic.move_target(self.settings.target_rate)
        return losses
