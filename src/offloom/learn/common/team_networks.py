"""The default actor and critic of MAPPO and MADDPG, and the actor as it is exported."""

import torch
from torch import Tensor, nn

from offloom.learn.common.networks import Memory, WithMemory, masked
from offloom.learn.teams import View


class AgentNetwork(nn.Module):
    """Layers that all agents share, told apart by a learned vector for each."""

    def __init__(self, inputs: int, agents: int, outputs: int, width: int, recurrent: bool):
        super().__init__()
        self.first = nn.Linear(inputs, width)
        self.identity = nn.Parameter(0.1 * torch.randn(agents, width))
        self.memory = Memory(width, width, recurrent)
        self.last = nn.Linear(width, outputs)

    def through(self, inputs: Tensor, memory: Tensor | None = None) -> WithMemory:
        features, memory = self.memory((self.first(inputs) + self.identity).relu(), memory)
        return self.last(features), memory


def _flat(values: Tensor, leading: int) -> Tensor:
    return values.unsqueeze(-1).flatten(leading).float()


class Actor(AgentNetwork):
    """Gives each agent's logits from its own observation and memory."""

    def forward(self, observation: Tensor, mask: Tensor, memory: Tensor | None) -> WithMemory:
        return self.through(_flat(observation, 3), memory)


class Critic(AgentNetwork):
    """Sees an agent's observation, the state and, for MADDPG, every agent's one-hot action."""

    def forward(self, view: View[Tensor], *actions: Tensor) -> Tensor:
        shared = torch.cat([_flat(part, 2) for part in (view.state, *actions)], 2)
        for_each = shared[:, :, None].expand(*view.active.shape, -1)
        return self.through(torch.cat([_flat(view.observation, 3), for_each], 3))[0].squeeze(3)


class SingleStepActor(nn.Module):
    """The actor for one moment, as it is exported."""

    def __init__(self, actor: nn.Module) -> None:
        super().__init__()
        self.actor = actor

    def forward(
        self, observation: Tensor, mask: Tensor, memory: Tensor | None = None
    ) -> tuple[Tensor, ...]:
        logits, memory = self.actor(observation[None], mask[None], memory)
        allowed = masked(logits[0], mask)
        return (allowed,) if memory is None else (allowed, memory)
