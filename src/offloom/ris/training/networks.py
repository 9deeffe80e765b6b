"""An actor and critics that share their layers among the users."""

import torch
from torch import Tensor, nn

from offloom.learn.common.networks import mlp
from offloom.ris.training.settings import RisSettings

_PLACE_FEATURES = 2


def _user_rows(observation: Tensor, features: int) -> Tensor:
    """[batch, users, inputs]: each user's features, the surface's, and the user's place."""
    own = observation[:, :-1].unflatten(1, (-1, features))
    batch, users, _ = own.shape
    # The place picks the eigenvector of a user's beam, and the first is by far the strongest.
    place = torch.arange(users, dtype=own.dtype, device=own.device)
    places = torch.stack([(1 - place).clamp(min=0), place / users], 1)
    surface = observation[:, None, -1:]
    return torch.cat([own, surface.expand(-1, users, -1), places.expand(batch, -1, -1)], 2)


def _encoder(inputs: int, settings: RisSettings, copies: int | None = None) -> nn.Module:
    """The hidden layers, each with its activation."""
    return mlp([inputs, *settings.hidden, 1], settings.activation, copies)[:-1]


def _pooled(codes: Tensor) -> Tensor:
    """Energy adds up over the users, and the slowest upload sets the airtime."""
    return torch.cat([codes.mean(-2), codes.max(-2).values], -1)


class SharedActor(nn.Module):
    """Every user's actions, from the same layers and a summary of all users."""

    def __init__(self, settings: RisSettings, features: int, actions: int, outputs: int) -> None:
        super().__init__()
        self.features = features
        inputs = features + 1 + _PLACE_FEATURES
        width = (inputs, *settings.hidden)[-1]
        self.encoder = _encoder(inputs, settings)
        self.context = mlp([2 * width, width, width], settings.activation)
        self.head = mlp([width, width, outputs * actions], settings.activation)

    def forward(self, observation: Tensor) -> Tensor:
        codes = self.encoder(_user_rows(observation, self.features))
        return self.head(codes + self.context(_pooled(codes))[:, None]).transpose(1, 2).flatten(1)


class SharedCritics(nn.Module):
    """The value of an action, from a summary of every user's features and part in it."""

    def __init__(
        self, settings: RisSettings, features: int, actions: int, copies: int, outputs: int
    ) -> None:
        super().__init__()
        self.features, self.copies = features, copies
        inputs = features + 1 + _PLACE_FEATURES + actions
        width = (inputs, *settings.hidden)[-1]
        self.encoder = _encoder(inputs, settings, copies)
        self.head = mlp([2 * width, 2 * width, outputs], settings.activation, copies)

    def forward(self, observation: Tensor, action: Tensor, first_only: bool = False) -> Tensor:
        rows = _user_rows(observation, self.features)
        rows = torch.cat([rows, action.unflatten(1, (-1, rows.shape[1])).transpose(1, 2)], 2)
        copies = 1 if first_only else self.copies
        codes = self.encoder(rows.flatten(0, 1).expand(copies, -1, -1))
        return self.head(_pooled(codes.unflatten(1, rows.shape[:2])))


class MeanAction(nn.Module):
    """The actor without noise, for any number of users that it takes."""

    def __init__(self, actor: nn.Module, outputs: int) -> None:
        super().__init__()
        self.actor, self.outputs = actor, outputs

    def forward(self, observation: Tensor) -> Tensor:
        return self.actor(observation).unflatten(1, (self.outputs, -1))[:, 0].tanh()
