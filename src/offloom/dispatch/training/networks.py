"""SAGE's encoder (eq. 8 to 13) with its ablations, and the actors and critic of MAPPO."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn

from offloom.dispatch.arrays import EXECUTOR_TYPES
from offloom.dispatch.methods.learned.observations import EDGE_SIZE, NODE_SIZE, SITUATION_SIZE
from offloom.dispatch.methods.learned.summary import SUMMARY, SUMMARY_SIZE
from offloom.learn.common.networks import mlp
from offloom.learn.teams import View

_WIDTH, _LAYERS, _FEATURES = 64, 2, 256
_EPSILON = 1e-6
_TYPES = len(EXECUTOR_TYPES)


class GatedLayer(nn.Module):
    """One round of messages in both directions. Without a gate, neighbours count equally."""

    def __init__(self, gated: bool) -> None:
        super().__init__()
        self.gate = nn.Linear(EDGE_SIZE, 1) if gated else None
        self.combine = nn.Linear(2 * _WIDTH, _WIDTH)

    def forward(
        self, executors: Tensor, tasks: Tensor, edges: Tensor, adjacency: Tensor
    ) -> tuple[Tensor, Tensor]:
        weight = adjacency if self.gate is None else adjacency * self.gate(edges)[..., 0].sigmoid()
        return self._update(executors, weight, tasks), self._update(tasks, weight.mT, executors)

    def _update(self, nodes: Tensor, weight: Tensor, neighbours: Tensor) -> Tensor:
        message = (weight / (weight.sum(2, keepdim=True) + _EPSILON)) @ neighbours
        return self.combine(torch.cat([nodes, message], 2)).relu()


class GraphEmbedding(nn.Module):
    """The graph of executors and tasks as one vector. It takes any number of each."""

    def __init__(self, typed: bool = True, gated: bool = True) -> None:
        super().__init__()
        self.project = nn.ModuleList(nn.Linear(NODE_SIZE, _WIDTH) for _ in range(1 + typed))
        self.layers = nn.ModuleList(GatedLayer(gated) for _ in range(_LAYERS))
        self.readout = nn.Linear(4 * _WIDTH, _WIDTH)

    def forward(self, graph: Mapping[str, Tensor]) -> Tensor:
        executors = self.project[0](graph["executors"]).relu()
        tasks = self.project[-1](graph["tasks"]).relu()
        for layer in self.layers:
            executors, tasks = layer(executors, tasks, graph["edges"], graph["adjacency"])
        real = graph["task_mask"][..., None]
        tasks = tasks * real  # Features are never negative, so padding cannot be the maximum.
        task_mean = tasks.sum(1) / real.sum(1).clamp(min=1)
        pooled = [executors.mean(1), executors.amax(1), task_mean, tasks.amax(1)]
        return self.readout(torch.cat(pooled, 1))


class FlatEmbedding(nn.Module):
    """No graph: layers on the nodes' features side by side, with as many weights as the graph's."""

    def __init__(self, nodes: int) -> None:
        super().__init__()
        inputs, weights = nodes * NODE_SIZE, sum(p.numel() for p in GraphEmbedding().parameters())
        hidden = max(1, round((weights - _WIDTH) / (inputs + 1 + _WIDTH)))
        self.layers = nn.Sequential(nn.Linear(inputs, hidden), nn.ReLU(), nn.Linear(hidden, _WIDTH))

    def forward(self, graph: Mapping[str, Tensor]) -> Tensor:
        return self.layers(torch.cat([graph["executors"], graph["tasks"]], 1).flatten(1))


class Encoder(nn.Module):
    """The features that the dueling heads share. `kind` is `SageSettings.encoder`."""

    def __init__(self, kind: str, nodes: int, summarised: bool = False) -> None:
        super().__init__()
        typed, gated = kind in ("full", "ungated"), kind in ("full", "untyped")
        self.embedding = FlatEmbedding(nodes) if kind == "mlp" else GraphEmbedding(typed, gated)
        self.fuse = nn.Linear(SITUATION_SIZE + _WIDTH + summarised * SUMMARY_SIZE, _FEATURES)

    def forward(self, graph: Mapping[str, Tensor]) -> Tensor:
        parts = [graph["situation"], self.embedding(graph)]
        if SUMMARY in graph:  # Centred and widened, since small gaps in it change the best action.
            parts.append(4 * graph[SUMMARY] - 2)
        return self.fuse(torch.cat(parts, 1)).relu()


class TypedActors(nn.Module):
    """An actor for each type of executor. An observation ends in the type, one-hot."""

    def __init__(self, inputs: int, width: int, actions: int) -> None:
        super().__init__()
        self.actors = mlp([inputs, width, width, actions], copies=_TYPES)

    def forward(self, observation: Tensor, mask: Tensor, memory: None) -> tuple[Tensor, None]:
        rows = observation.flatten(0, 2)
        by_type = self.actors(rows[:, :-_TYPES].expand(_TYPES, -1, -1))
        return (by_type * rows[:, -_TYPES:].T[..., None]).sum(0).reshape(mask.shape), None


class TeamCritic(nn.Module):
    """One value of the global state, which all executors share."""

    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        self.layers = mlp([inputs, width, width, 1])

    def forward(self, view: View[Tensor]) -> Tensor:
        return self.layers(view.state).expand(view.active.shape)
