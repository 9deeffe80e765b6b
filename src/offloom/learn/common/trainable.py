"""A network with its optimiser and its target copy."""

import copy

import torch
from torch import Tensor, nn
from torch.optim.adam import adam


def _gather(parameters: list[nn.Parameter]) -> Tensor:
    """Move the parameters into one vector, so that Adam and averaging are one operation each."""
    vector = nn.utils.parameters_to_vector(parameters).detach()
    nn.utils.vector_to_parameters(vector, parameters)
    return vector


def _trained(network: nn.Module) -> list[nn.Parameter]:
    return [parameter for parameter in network.parameters() if parameter.requires_grad]


class Trainable:
    stored = ("network", "target", "first_moment", "second_moment", "count")

    def __init__(self, network: nn.Module, rate: float, max_norm: float | None) -> None:
        self.network, self.rate, self.max_norm = network, rate, max_norm
        self.target = copy.deepcopy(network)
        self.target_weights = _gather(_trained(self.target))
        self.target.requires_grad_(False)
        self.parameters = _trained(network)
        self.weights = _gather(self.parameters)
        self.gradient = torch.zeros_like(self.weights)
        self.first_moment = torch.zeros_like(self.weights)
        self.second_moment = torch.zeros_like(self.weights)
        self.count = self.weights.new_zeros(())
        self.rate_share = 1.0

    def minimise(self, loss: Tensor) -> Tensor:
        """Take one Adam step on this network alone, and return the loss."""
        gradients = torch.autograd.grad(loss, self.parameters, materialize_grads=True)
        torch.cat([gradient.reshape(-1) for gradient in gradients], out=self.gradient)
        if self.max_norm is not None:
            self.gradient *= (self.max_norm / self.gradient.norm()).clamp(max=1)
        adam(
            [self.weights],
            [self.gradient],
            [self.first_moment],
            [self.second_moment],
            [],
            [self.count],
            fused=True,
            amsgrad=False,
            beta1=0.9,
            beta2=0.999,
            lr=self.rate * self.rate_share,
            weight_decay=0.0,
            eps=1e-8,
            maximize=False,
        )
        return loss.detach()

    def move_target(self, share: float) -> None:
        self.target_weights.lerp_(self.weights, share)
