"""The physics and the cost: the one model that judges every plan. It imports no method."""
