"""Building blocks for networks."""

import itertools
from collections.abc import Callable, Sequence
from typing import Literal

import torch
from torch import Tensor, nn

Activation = Literal["relu", "gelu", "tanh"]
Builder = Callable[[], nn.Module]
WithMemory = tuple[Tensor, Tensor | None]
"""A network's output, and its next memory if it keeps one."""

_ACTIVATIONS = {"relu": nn.ReLU, "gelu": nn.GELU, "tanh": nn.Tanh}
# Finite, so that a forbidden action's zero probability times its logarithm is zero.
_FORBIDDEN = -1e9


def masked(scores: Tensor, mask: Tensor) -> Tensor:
    """Scores in which no forbidden action can win an argmax or a draw."""
    return torch.where(mask, scores, _FORBIDDEN)


class StackedLinear(nn.Module):
    """Independent layers as one batched product: [copies, rows, inputs] to [.., outputs]."""

    def __init__(self, copies: int, inputs: int, outputs: int) -> None:
        super().__init__()
        bound = inputs**-0.5
        self.weight = nn.Parameter(torch.empty(copies, inputs, outputs).uniform_(-bound, bound))
        self.bias = nn.Parameter(torch.empty(copies, 1, outputs).uniform_(-bound, bound))

    def forward(self, rows: Tensor) -> Tensor:
        if len(rows) < len(self.weight):  # The first copy alone.
            return torch.baddbmm(self.bias[:1], rows, self.weight[:1])
        return torch.baddbmm(self.bias, rows, self.weight)


def mlp(
    sizes: Sequence[int], activation: Activation = "relu", copies: int | None = None
) -> nn.Sequential:
    """Linear layers with an activation between them; with `copies`, that many side by side."""
    layers: list[nn.Module] = []
    for shape in itertools.pairwise(sizes):
        layers.append(nn.Linear(*shape) if copies is None else StackedLinear(copies, *shape))
        layers.append(_ACTIVATIONS[activation]())
    return nn.Sequential(*layers[:-1])


class Memory(nn.Module):
    """A GRU along the first axis of [steps, envs, agents, inputs], or else tanh(Linear).

    Its memory is [envs, agents, size], and `None` at an episode's start or without the GRU.
    """

    def __init__(self, inputs: int, size: int, recurrent: bool) -> None:
        super().__init__()
        self.layer = nn.GRU(inputs, size) if recurrent else nn.Linear(inputs, size)

    def forward(self, inputs: Tensor, memory: Tensor | None = None) -> WithMemory:
        if not isinstance(self.layer, nn.GRU):
            return self.layer(inputs).tanh(), None
        start = None if memory is None else memory.flatten(0, 1)[None]
        outputs = self.layer(inputs.flatten(1, 2), start)[0].unflatten(1, inputs.shape[1:3])
        return outputs, outputs[-1]
