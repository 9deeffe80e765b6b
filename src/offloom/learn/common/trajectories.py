"""Whole episodes of a team as padded tensors, which MAPPO and MADDPG train on."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from offloom.learn.teams import View


class Trajectories(NamedTuple):
    """Whole episodes as [steps, envs, ...], padded at the end."""

    view: View[Tensor]
    """One step longer than the rest. Here an agent is also active just after a time limit has cut
    it off, so `view.active[1:]` says where the next value counts."""
    acting: Tensor
    action: Tensor
    reward: Tensor
    log_probability: Tensor

    def select(self, envs: Tensor) -> "Trajectories":
        """Some of the episodes, without the padding that they all share."""
        steps = int(self.acting[:, envs].any((1, 2)).nonzero().max()) + 1
        view = View(*(part[: steps + 1, envs] for part in self.view))
        return Trajectories(view, *(part[:steps, envs] for part in self[1:]))


def masked_mean(values: Tensor, mask: Tensor) -> Tensor:
    """The mean of the values where `mask` is true. The others may be anything, even NaN."""
    return torch.where(mask, values, 0).sum() / mask.sum()


def accumulate_backwards(values: Tensor, carried: Tensor) -> None:
    """From the last step to the first, add to each value its `carried` share of the next."""
    steps, shares = values.unbind(), carried.unbind()
    for step in range(len(steps) - 2, -1, -1):
        steps[step].addcmul_(shares[step], steps[step + 1])


def credit_late_rewards(rewards: np.ndarray, acting: np.ndarray, discount: float) -> np.ndarray:
    """Rewards with whatever an agent earns after it has finished added to its last action's."""
    credited = rewards.copy()
    for step in range(len(rewards) - 1, 0, -1):
        credited[step - 1] += discount * credited[step] * ~acting[step]
    return credited
