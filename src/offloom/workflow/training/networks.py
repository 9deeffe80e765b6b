"""The actor and the critic of the simultaneous game. They fit any number of agents and nodes."""

import torch
from torch import Tensor, nn

from offloom.learn.common.networks import Memory, WithMemory
from offloom.learn.teams import View
from offloom.workflow.methods.learned.simultaneous import FEATURES


def mean_where(rows: Tensor, counted: Tensor) -> Tensor:
    """The mean along the last axis but one, of the rows that count; zero if none does."""
    weights = counted.to(rows.dtype).unsqueeze(-2)
    return (weights @ rows).squeeze(-2) / weights.sum(-1).clamp(min=1)


class Actor(nn.Module):
    """Scores each node by its own row, beside a summary of all that the agent may pick."""

    def __init__(self, width: int, recurrent: bool) -> None:
        super().__init__()
        self.embed = nn.Linear(FEATURES, width)
        self.memory = Memory(width, width, recurrent)
        self.mix = nn.Linear(width, width)
        self.score = nn.Linear(width, 1)

    def forward(self, observation: Tensor, mask: Tensor, memory: Tensor | None) -> WithMemory:
        nodes = self.embed(observation).relu()
        summary, memory = self.memory(mean_where(nodes, mask), memory)
        return self.score((self.mix(nodes) + summary.unsqueeze(3)).relu()).squeeze(4), memory


class Critic(nn.Module):
    """Values each agent by its own mean row, beside a summary of the agents still at work.

    MADDPG's also sees the row that the agent picks, and how many others pick that node.
    """

    def __init__(self, width: int, recurrent: bool, sees_actions: bool) -> None:
        super().__init__()
        self.embed = nn.Linear(FEATURES + sees_actions * (FEATURES + 1), width)
        self.memory = Memory(2 * width, width, recurrent)
        self.value = nn.Linear(width, 1)

    def forward(self, view: View[Tensor], picks: Tensor | None = None) -> Tensor:
        seen = [mean_where(view.observation, view.mask)]
        if picks is not None:
            others = picks.sum(2, keepdim=True) - picks
            seen.append((picks.unsqueeze(3) @ view.observation).squeeze(3))
            seen.append((picks * others).sum(3, keepdim=True))
        agents = self.embed(torch.cat(seen, 3)).relu()
        team = mean_where(agents, view.active).unsqueeze(2).expand_as(agents)
        return self.value(self.memory(torch.cat([agents, team], 3))[0]).squeeze(3)
