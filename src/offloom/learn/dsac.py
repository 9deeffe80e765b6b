"""Distributional soft actor-critic with three refinements (Duan et al., arXiv:2310.05858)."""

import torch
from torch import Tensor
from torch.nn import functional

from offloom.core.schema import Count, Positive
from offloom.learn.common.envs import PLAIN
from offloom.learn.common.learner import Losses, State, Widths
from offloom.learn.common.networks import Activation
from offloom.learn.common.off_policy import Transitions
from offloom.learn.sac import SacSettings, SoftActor


class DsacSettings(SacSettings):
    """The settings of `Dsac`: the fields below, and those of `SacSettings`."""

    hidden: Widths = (256, 256, 256)
    activation: Activation = "gelu"
    learning_rate: Positive = 1e-4
    temperature_learning_rate: Positive | None = 3e-4
    actor_every: Count = 2
    clip_deviations: Positive = 3.0
    """A drawn return, and its distance from the critic's mean, are cut at so many deviations."""
    epsilon: Positive = 0.1
    """Keeps the gradients finite where a deviation is tiny."""


def mean_and_deviation(output: Tensor) -> tuple[Tensor, Tensor]:
    """The Gaussian over returns that a critic's two outputs stand for."""
    mean, raw_deviation = output.unbind(-1)
    return mean, functional.softplus(raw_deviation)


class Dsac(SoftActor[DsacSettings]):
    """DSAC-T: soft actor-critic whose two critics each learn a Gaussian over returns.

    Parameters
    ----------
    env
        A Gymnasium id, environment or vector environment, with Box observations
        and bounded Box actions.
    settings
        A `DsacSettings`, which must set `steps` or `episodes`.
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
    >>> learner = Dsac("Pendulum-v1", DsacSettings(steps=12, warm_up=8, hidden=(8,))).learn()
    >>> learner.decide([[1.0, 0.0, 0.0]]).shape
    (1, 1)
    """

    critic_outputs = 2

    def prepare(self) -> None:
        super().prepare()
        self.running_deviation = torch.zeros(self.critic_copies, 1, device=self.device)
        self.running_variance = torch.zeros_like(self.running_deviation)

    def state_dict(self) -> State:
        state = super().state_dict() | {"running_deviation": self.running_deviation}
        return state | {"running_variance": self.running_variance}

    def load_state_dict(self, state: State) -> None:
        super().load_state_dict(state)
        self.running_deviation.copy_(state["running_deviation"])
        self.running_variance.copy_(state["running_variance"])

    @torch.no_grad()
    def targets(self, batch: Transitions) -> tuple[Tensor, Tensor]:
        """The expected return and a drawn one, both from the critic with the smaller mean."""
        if not batch.next_observation:
            return batch.reward, batch.reward
        after, limit = batch.next_observation[PLAIN], self.settings.clip_deviations
        action, log_density = self.draw(self.actor.target, after)
        first, second = self.critic.target(after, action)
        smaller = torch.where(first[..., :1] < second[..., :1], first, second)
        q, deviation = mean_and_deviation(smaller)
        expected = batch.reward + batch.discount * (q - self.temperature * log_density)
        return expected, expected + batch.discount * deviation * self.normal(q).clamp(-limit, limit)

    def critic_loss(self, q: Tensor, deviation: Tensor, expected: Tensor, drawn: Tensor) -> Tensor:
        """A surrogate whose gradient is the paper's. `q` and `deviation` are [critics, batch]."""
        settings, epsilon = self.settings, self.settings.epsilon
        with torch.no_grad():
            variance = deviation.square()
            rate = settings.target_rate if self.updates > 1 else 1.0
            self.running_deviation.lerp_(deviation.mean(1, keepdim=True), rate)
            self.running_variance.lerp_(variance.mean(1, keepdim=True), rate)
            bound = settings.clip_deviations * self.running_deviation
            miss = (drawn - q).clamp(-bound, bound)
            weight = self.running_variance + epsilon
            mean_pull = weight * (expected - q) / (variance + epsilon)
            deviation_pull = weight * (miss.square() - variance) / (variance * deviation + epsilon)
        return -(mean_pull * q + deviation_pull * deviation).mean(1).sum()

    def update(self, batch: Transitions) -> Losses:
        observation = batch.observation[PLAIN]
        q, deviation = mean_and_deviation(self.critic.network(observation, batch.action))
        expected, drawn = self.targets(batch)
        rows = (each.expand_as(q).flatten(1) for each in (q, deviation, expected, drawn))
        self.critic.minimise(self.critic_loss(*rows))
        # The surrogate's value means nothing, so the log gets the squared error.
        losses = {
            "critic": (q.detach() - expected).square().mean(),
            "deviation": self.running_deviation.mean(),
        }
        if self.actor_due:
            losses |= self.update_actor(observation)
            self.actor.move_target(self.settings.target_rate)
            self.critic.move_target(self.settings.target_rate)
        return losses
