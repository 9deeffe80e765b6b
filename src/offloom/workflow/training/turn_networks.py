"""The actor and the critic of the turn-taking game, over [steps, envs, 1, shortlist, features].

The agent whose turn it is fills the one place for agents.
"""

import torch
from torch import Tensor, nn

from offloom.learn.common.networks import Memory, WithMemory
from offloom.learn.teams import View
from offloom.workflow.methods.learned.turns.features import (
    FEATURES,
    MAKESPAN,
    OMENS,
    RULE,
    TURN_DONE,
)
from offloom.workflow.training.networks import mean_where

_GAIN = 4.0
"""Multiplies the last layer, so that a policy can become sharp in few updates."""
_RULE_WEIGHTS = (-0.5, -2.0)
"""The last layer's first weights on the rule of thumb, under `fair_cost` and `makespan`."""


def _by_turn(memory: Memory, inputs: Tensor, observation: Tensor) -> Tensor:
    """`memory` over whole episodes, emptied whenever a turn begins. Turns run side by side."""
    if not isinstance(memory.layer, nn.GRU):
        return memory(inputs)[0]
    best_row = observation[:, :, 0, 0]
    # Padding is all zeros, and joins the turn before it.
    begins = ((best_row[..., TURN_DONE] == 0) & best_row.any(2)).T.flatten()
    turn = begins.cumsum(0) - 1
    step = torch.arange(len(turn), device=turn.device) - begins.nonzero()[turn, 0]
    turns = inputs.new_zeros(int(step.max()) + 1, int(turn[-1]) + 1, 1, inputs.shape[3])
    turns[step, turn] = inputs.transpose(0, 1).flatten(0, 1)
    return memory(turns)[0][step, turn].unflatten(0, (-1, len(inputs))).transpose(0, 1)


def _with_bias(weight: Tensor, bias: Tensor) -> Tensor:
    return torch.cat([weight.T, bias[None]])


class TurnActor(nn.Module):
    """Scores each node by its row and the turn's memory. Untrained, it is the rule of thumb.

    The memory also sets weights on the row, since what a second or a joule is worth depends on
    the moment.
    """

    def __init__(self, width: int, recurrent: bool) -> None:
        super().__init__()
        self.embed = nn.Linear(FEATURES, width)
        self.memory = Memory(FEATURES, width, recurrent)
        self.gate = nn.Linear(width, FEATURES)
        for parameter in self.gate.parameters():
            nn.init.zeros_(parameter)
        score = torch.zeros(2, width + FEATURES)
        score[:, width + RULE] = torch.tensor(_RULE_WEIGHTS)
        self.score = nn.Parameter(score)

    def forward(self, observation: Tensor, mask: Tensor, memory: None) -> WithMemory:
        summary = _by_turn(self.memory, mean_where(observation, mask), observation)
        return self.logits(observation, summary), None

    def logits(self, rows: Tensor, summary: Tensor) -> Tensor:
        """From [..., nodes, features] and the memory's output, [..., width]."""
        hidden = (self.embed(rows) + summary.unsqueeze(-2)).relu()
        of_hidden, of_rows = (_GAIN * self.score.T).split([hidden.shape[-1], FEATURES])
        both = hidden @ of_hidden + rows @ of_rows
        gated = (rows * self.gate(summary).unsqueeze(-2)).sum(-1)
        return gated + torch.where(rows[..., MAKESPAN] > 0, both[..., 1], both[..., 0])

    def flat_weights(self) -> Tensor:
        """The weights as `new_actor` takes them."""
        layer, layers = self.memory.layer, [_with_bias(self.embed.weight, self.embed.bias)]
        if isinstance(layer, nn.GRU):
            from_row, from_memory, row_bias, memory_bias = layer.parameters()
            layers += [_with_bias(from_row, row_bias), _with_bias(from_memory, memory_bias)]
        else:
            layers.append(_with_bias(layer.weight, layer.bias))
        layers.append(_with_bias(self.gate.weight, self.gate.bias))
        return torch.cat([part.flatten() for part in (*layers, _GAIN * self.score)])


class OnePick(nn.Module):
    """The actor as it is exported: one shortlist's logits, any next memory, and the weights."""

    def __init__(self, actor: TurnActor) -> None:
        super().__init__()
        self.actor = actor

    def forward(self, observation: Tensor, memory: Tensor | None = None) -> tuple[Tensor, ...]:
        mean_row = observation.mean(0)[None, None, None]
        summary = self.actor.memory(mean_row, None if memory is None else memory[None, None])[0]
        logits, weights = (
            self.actor.logits(observation, summary[0, 0, 0]),
            self.actor.flat_weights(),
        )
        return (logits, weights) if memory is None else (logits, summary[0, 0, 0], weights)


class TurnCritic(nn.Module):
    """Values the team's lead over the other plays of its instance.

    That is a sum of the omens in `View.state`, with weights from the best node's row.

    MADDPG's adds a term for the row that is picked.
    """

    def __init__(self, width: int, recurrent: bool, sees_actions: bool) -> None:
        super().__init__()
        self.memory = Memory(FEATURES, width, recurrent)
        self.weigh = nn.Linear(width, OMENS)
        if sees_actions:
            self.pick = nn.Sequential(nn.Linear(FEATURES, width), nn.ReLU(), nn.Linear(width, 1))

    def forward(self, view: View[Tensor], picks: Tensor | None = None) -> Tensor:
        summary = _by_turn(self.memory, view.observation[:, :, :, 0], view.observation)
        value = self.weigh(summary).unsqueeze(3) @ view.state[:, :, None, :, None]
        value = value.squeeze(4)
        if picks is not None:
            # Rows are valued and then picked, since a blend of rows is no node at all.
            value = value + (picks.unsqueeze(3) @ self.pick(view.observation)).squeeze(3)
        return value.squeeze(3)
