"""What transfers compete for on a shared network: each direction of a link, or a medium's air."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from offloom.core.jit.kernel import kernel
from offloom.workflow.arrays import HOP, NOBODY
from offloom.workflow.model.network import first_hop

if TYPE_CHECKING:
    from offloom.workflow.schema import WorkflowInstance


class Resources(NamedTuple):
    """The resources of a network, numbered with the media first."""

    of_link: np.ndarray
    """[sender, receiver]; `NOBODY` where there is no link."""
    media: list[str]
    """The names of the media."""
    ends: np.ndarray
    """The sender and the receiver of each further resource, which is one direction of a link."""

    @property
    def size(self) -> int:
        return len(self.media) + len(self.ends)

    def name(self, resource: int, instance: WorkflowInstance) -> str:
        """What plans and messages call it."""
        if resource < len(self.media):
            return self.media[resource]
        return " -> ".join(instance.nodes[end].id for end in self.ends[resource - len(self.media)])


def resource_table(
    instance: WorkflowInstance, nodes: np.ndarray, links: np.ndarray, lasting: bool = False
) -> Resources:
    """The resource that each of these `links` uses.

    With `lasting` every node has a radio medium, so that the numbers hold wherever robots go.
    """
    of_link = np.full(links.shape, NOBODY)
    media: dict[str, int] = {}
    places = {node.id: place for place, node in enumerate(instance.nodes)}
    if any(link.medium for link in instance.links):
        senders = [places[link.source] for link in instance.links]
        receivers = [places[link.target] for link in instance.links]
        named = [
            media.setdefault(link.medium, len(media)) if link.medium else NOBODY
            for link in instance.links
        ]
        of_link[receivers, senders] = named
        of_link[senders, receivers] = named
    for node in instance.nodes if lasting else ():
        media.setdefault(f"radio at {node.id}", len(media))
    if links["radio"].any():
        talkers, hearers = np.nonzero(links["radio"])
        # The sender's home edge, else the receiver's; two robots without one have air of their own.
        home = nodes["home"]
        host = np.where(home[hearers] == NOBODY, np.minimum(talkers, hearers), home[hearers])
        host = np.where(home[talkers] == NOBODY, host, home[talkers])
        hosts, inverse = np.unique(host, return_inverse=True)
        names = (f"radio at {instance.nodes[place].id}" for place in hosts)
        named = [media.setdefault(name, len(media)) for name in names]
        of_link[talkers, hearers] = np.take(named, inverse)
    ends = np.argwhere((links["rate_bps"] > 0) & (of_link == NOBODY))
    of_link[ends[:, 0], ends[:, 1]] = len(media) + np.arange(len(ends))
    return Resources(of_link, list(media), ends)


def hop_table(of_link: np.ndarray) -> np.ndarray:
    """[sender, receiver] of `HOP`, for links that always exist."""
    hops = np.empty(of_link.shape, HOP)
    hops["resource"], hops["opens_s"], hops["closes_s"] = of_link, 0.0, np.inf
    return hops


def overlap_hops(links: np.ndarray, routes: np.ndarray, of_link: np.ndarray) -> None:
    """Set each route's `s_per_bit` to that of a lone flow, which its busiest resource limits."""
    _overlap_hops(links, routes, of_link, np.zeros(of_link.max() + 1))


@kernel(allocates=False)
def _overlap_hops(
    links: np.ndarray, routes: np.ndarray, of_link: np.ndarray, s_per_bit: np.ndarray
) -> None:
    for sender in range(len(routes)):
        for receiver in range(len(routes)):
            route = routes[sender, receiver]
            route.s_per_bit = 0.0
            for clearing in (False, True):
                here, there = sender, first_hop(links, routes, sender, receiver)
                while here != receiver and there != NOBODY:
                    resource = of_link[here, there]
                    total = s_per_bit[resource] + 1 / links[here, there].rate_bps
                    s_per_bit[resource] = 0.0 if clearing else total
                    route.s_per_bit = max(route.s_per_bit, s_per_bit[resource])
                    here, there = there, routes[there, receiver].via


@kernel(allocates=False)
def longest_route(links: np.ndarray, routes: np.ndarray) -> int:
    """The most hops that any route makes."""
    longest = 0
    for sender in range(len(routes)):
        for receiver in range(len(routes)):
            hops, there = 1, first_hop(links, routes, sender, receiver)
            while there != receiver and there != NOBODY:
                hops, there = hops + 1, routes[there, receiver].via
            longest = max(longest, hops)
    return longest
