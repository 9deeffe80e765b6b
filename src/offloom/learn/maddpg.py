"""MADDPG (Lowe et al., 2017) for Discrete actions, by the straight-through Gumbel-softmax."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from offloom.core.schema import Count, NonNegative, Probability
from offloom.learn.common.learner import BatchSize, Losses, State
from offloom.learn.common.multi_agent import MultiAgent, MultiAgentSettings
from offloom.learn.common.trajectories import Trajectories, accumulate_backwards, masked_mean
from offloom.learn.teams import View


class MaddpgSettings(MultiAgentSettings):
    """The settings of `Maddpg`: the fields below, and those of `MultiAgentSettings`."""

    replay: Count = 1_000
    """Episodes kept."""
    batch: BatchSize = 6
    """Episodes in an update."""
    updates_per_round: BatchSize = 8
    target_rate: Probability = 0.01
    return_lambda: Probability = 0.0
    """Above 0, the critic's targets are lambda-returns along the replayed episode."""
    logit_weight: NonNegative = 1e-4
    """The penalty on squared logits, which keeps the actor exploring."""


def _stack_padded(parts: Sequence[np.ndarray]) -> np.ndarray:
    """Episodes as [steps, envs, ...], padded with zeros wherever their sizes differ."""
    largest = np.max([part.shape for part in parts], axis=0)
    stacked = np.zeros((len(parts), *largest), parts[0].dtype)
    for place, part in zip(stacked, parts, strict=True):
        place[tuple(map(slice, part.shape))] = part
    return stacked.swapaxes(0, 1)


def _one_hot(action: Tensor, view: View[Tensor]) -> Tensor:
    return (functional.one_hot(action, view.mask.shape[3]) * view.active[..., None]).float()


class Maddpg(MultiAgent[MaddpgSettings]):
    """MADDPG, which trains from a replay of whole episodes.

    Parameters
    ----------
    env
        A PettingZoo parallel environment, a Gymnasium id or environment, or a `Teams`. Actions
        are Discrete.
    settings
        A `MaddpgSettings`, which must set `steps` or `episodes`.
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
    >>> Maddpg("CartPole-v1", MaddpgSettings(episodes=2, envs=2, width=8, batch=1)).learn().episodes
    2
    """

    critic_sees_actions = True

    def prepare(self) -> None:
        self.replay: list[list[np.ndarray]] = []
        # Each episode's mean absolute error when last drawn. A new one gets the largest.
        self.errors: list[float] = []

    def state_dict(self) -> State:
        return super().state_dict() | {"replay": self.replay, "errors": self.errors}

    def load_state_dict(self, state: State) -> None:
        super().load_state_dict(state)
        # Format version 1 has no errors, which only priorities need.
        self.replay, self.errors = list(state["replay"]), list(state.get("errors", ()))

    def remember(self, episodes: Trajectories) -> None:
        """Add the episodes to the replay, and drop the oldest beyond its size."""
        for env in episodes.acting.any((0, 2)).nonzero():
            view, *rest = episodes.select(env)
            self.replay.append([part[:, 0].cpu().numpy() for part in (*view, *rest)])
        self.errors += [max(self.errors, default=1.0)] * (len(self.replay) - len(self.errors))
        del self.replay[: -self.settings.replay], self.errors[: -self.settings.replay]

    def draw(self) -> tuple[np.ndarray, np.ndarray]:
        """A batch's places in the replay, and their importance weights."""
        kept, size = len(self.replay), self.settings.batch
        if not self.settings.priority:
            return self.rng.integers(kept, size=size), np.ones(size)
        chance, weight = self.priorities(np.array(self.errors))
        rows = self.rng.choice(kept, size, p=chance)
        return rows, weight[rows]

    def recall(self, rows: np.ndarray) -> Trajectories:
        """The episodes at these places of the replay."""
        columns = zip(*(self.replay[row] for row in rows), strict=True)
        parts = [self.tensor(_stack_padded(column)) for column in columns]
        seen = len(View._fields)
        return Trajectories(View(*parts[:seen]), *parts[seen:])

    @torch.no_grad()
    def targets(self, batch: Trajectories) -> Tensor:
        best = self.logits(self.actor.target, batch.view).argmax(3)
        value = self.critic.target(batch.view, _one_hot(best, batch.view))
        next_value = torch.where(batch.view.active[1:], value[1:], 0)
        target = batch.reward + self.settings.discount * next_value
        if self.settings.return_lambda:
            carried = self.settings.discount * self.settings.return_lambda * batch.acting[1:]
            target[:-1] -= carried * next_value[:-1]
            accumulate_backwards(target, carried)
        return target

    def update(self, episodes: Trajectories) -> Losses:
        self.remember(episodes)
        for _ in range(self.settings.updates_per_round):
            losses = self._gradient_step(*self.draw())
        return losses

    def _gradient_step(self, rows: np.ndarray, weight: np.ndarray) -> Losses:
        self.updates += 1
        batch = self.recall(rows)
        view, acting = View(*(part[:-1] for part in batch.view)), batch.acting
        error = self.critic.network(view, _one_hot(batch.action, view)) - self.targets(batch)
        weighted = self.tensor(weight[:, None]) * error.square()
        critic_loss = self.critic.minimise(masked_mean(weighted, acting))
        sizes = torch.where(acting, error.detach().abs(), 0).sum((0, 2)) / acting.sum((0, 2))
        for row, mean_error in zip(rows, sizes.tolist(), strict=True):
            self.errors[row] = mean_error

        logits = self.logits(self.actor.network, view)
        soft = (logits + self.tensor(self.rng.gumbel(size=logits.shape))).softmax(3)
        drawn = _one_hot(soft.argmax(3), view) + (soft - soft.detach()) * acting[..., None]
        gain = masked_mean(self.critic.network(view, drawn), acting)
        size = masked_mean(logits.square(), view.mask & acting[..., None])
        actor_loss = self.actor.minimise(self.settings.logit_weight * size - gain)

        self.actor.move_target(self.settings.target_rate)
        self.critic.move_target(self.settings.target_rate)
        return {"actor": actor_loss, "critic": critic_loss}
