"""Which users get into a pool."""

import numpy as np

_MOST_PACKINGS = 2000
EXACT_ITEMS = 10
"""Up to this many, the list of packings is never thinned."""


def pack(values: np.ndarray, sizes: np.ndarray, room: float) -> np.ndarray:
    """The most valuable choice that fits, by Nemhauser and Ullmann's list of unbeaten packings."""
    wanted = (values > 0) & (sizes <= room)
    if sizes[wanted].sum() <= room:
        return wanted
    loads, gains, choices = np.zeros(1), np.zeros(1), np.zeros((1, len(values)), bool)
    for item in wanted.nonzero()[0]:
        fits = loads + sizes[item] <= room
        grown = choices[fits]
        grown[:, item] = True
        loads = np.concatenate((loads, loads[fits] + sizes[item]))
        gains = np.concatenate((gains, gains[fits] + values[item]))
        order = loads.argsort(kind="stable")
        unbeaten = order[gains[order] >= np.maximum.accumulate(gains[order])]
        # Thinned from the best one down, a long list costs little of the value.
        kept = unbeaten[:: -(1 + len(unbeaten) // _MOST_PACKINGS)]
        loads, gains, choices = loads[kept], gains[kept], np.concatenate((choices, grown))[kept]
    return choices[0]
