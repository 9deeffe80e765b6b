"""Which resources each transfer took, and for how long: for explanations, loads and pictures."""

from typing import NamedTuple

import numpy as np

from offloom.workflow.arrays import NOBODY, Arrays
from offloom.workflow.model.simulator.fair_share import Links


class Usage(NamedTuple):
    """A row for each pair of a transfer and a resource on its route, in the transfers' order."""

    transfer: np.ndarray
    resource: np.ndarray
    busy_s: np.ndarray
    """How long the transfer would fill the resource."""
    alone_s: np.ndarray
    """How long the whole transfer would take with the network to itself."""


def usage_of(arrays: Arrays, links: Links, transfers: np.ndarray, first: int = 0) -> Usage:
    """Of the transfers from number `first` on, over the routes as they are now."""
    routed = first + np.flatnonzero(transfers["route"][first:] != NOBODY)
    begin, end = (links.routes[x][transfers["route"][routed]] for x in ("first_use", "end_use"))
    rows = np.arange(len(routed)).repeat(end - begin)
    uses = links.uses[np.arange(len(rows)) + (end - (end - begin).cumsum())[rows]]
    sent = transfers[routed]
    routes = arrays.routes[sent["sender"], sent["receiver"]]
    alone_s = routes["latency_s"] + sent["bits"] * routes["s_per_bit"]
    busy_s = sent["bits"][rows] * uses["s_per_bit"]
    return Usage(routed[rows], uses["resource"].copy(), busy_s, alone_s[rows])
