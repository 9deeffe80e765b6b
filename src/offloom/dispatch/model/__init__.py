"""The physics and the cost: the one model that judges every plan. It imports no method."""

from offloom.dispatch.model.cost import outcome

__all__ = ["outcome"]
