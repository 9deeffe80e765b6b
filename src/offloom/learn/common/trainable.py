"""A network with its optimiser and its target copy."""

import copy
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim.adam import adam

_ADAM: dict[str, Any] = {"beta1": 0.9, "beta2": 0.999, "eps": 1e-8, "weight_decay": 0.0}
_ADAM |= {"fused": True, "amsgrad": False, "maximize": False}


def _gather(parameters: list[nn.Parameter]) -> Tensor:
    """Move the parameters into one vector, so that Adam and averaging are one operation each."""
    vector = nn.utils.parameters_to_vector(parameters).detach()
    nn.utils.vector_to_parameters(vector, parameters)
    return vector


def _trained(network: nn.Module) -> list[nn.Parameter]:
    return [parameter for parameter in network.parameters() if parameter.requires_grad]


class Trainable:
    """A network, the state of its Adam optimiser, and a target copy that trails it."""

    def __init__(self, network: nn.Module, rate: float, max_norm: float | None) -> None:
        self.network, self.rate, self.max_norm = network, rate, max_norm
        self.target = copy.deepcopy(network)
        self.target_weights = _gather(_trained(self.target))
        self.target.requires_grad_(False)
        self.parameters = _trained(network)
        self.weights = _gather(self.parameters)
        self.gradient = torch.zeros_like(self.weights)
        self._adam_state = {
            "first_moment": torch.zeros_like(self.weights),
            "second_moment": torch.zeros_like(self.weights),
            "count": self.weights.new_zeros(()),
        }
        self.rate_share = 1.0

    def state_dict(self) -> dict[str, Any]:
        networks = {"network": self.network.state_dict(), "target": self.target.state_dict()}
        return networks | self._adam_state

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.network.load_state_dict(state["network"])
        self.target.load_state_dict(state["target"])
        for key, tensor in self._adam_state.items():
            tensor.copy_(state[key])

    def minimise(self, loss: Tensor) -> Tensor:
        """Take one Adam step on this network alone, and return the loss."""
        gradients = torch.autograd.grad(loss, self.parameters, materialize_grads=True)
        torch.cat([gradient.reshape(-1) for gradient in gradients], out=self.gradient)
        if self.max_norm is not None:
            self.gradient *= (self.max_norm / self.gradient.norm()).clamp(max=1)
        first, second, count = ([tensor] for tensor in self._adam_state.values())
        rate = self.rate * self.rate_share
        adam([self.weights], [self.gradient], first, second, [], count, lr=rate, **_ADAM)
        return loss.detach()

    def move_target(self, share: float) -> None:
        """Move the target's weights this share of the way to the network's."""
        self.target_weights.lerp_(self.weights, share)
