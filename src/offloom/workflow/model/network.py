"""Radio links from positions (Eq. 1-4, 8), the routes over all links, and who can reach whom."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from offloom.core.errors import short_repr
from offloom.core.jit.kernel import kernel
from offloom.core.limits import SMALLEST
from offloom.workflow.arrays import CLOUD, EDGE, NOBODY, ROBOT, ROUTE, Arrays
from offloom.workflow.model.cost import sending_energy_j
from offloom.workflow.model.forecast import forecast_m

if TYPE_CHECKING:
    from offloom.workflow.schema import Radio, WorkflowInstance

_PROBE_BITS = 1e6
_SAME_DELAY = 1e-12


class Channel(NamedTuple):
    """The fields of `Radio` that kernels read."""

    bandwidth_hz: float
    tx_power_w: float
    noise_w: float
    gain_at_1m: float
    path_loss_exponent: float
    range_m: float


def channel_of(radio: Radio) -> Channel:
    """The radio in the form that kernels take."""
    return Channel(*(getattr(radio, field) for field in Channel._fields))


def connect(nodes: np.ndarray, links: np.ndarray, path_m: np.ndarray, radio: Radio) -> np.ndarray:
    """The routes. Adds the radio links to the listed `links`, and sets each robot's home edge."""
    _add_radio_links(nodes, links, path_m, channel_of(radio))
    return find_routes(nodes, links)


def find_routes(nodes: np.ndarray, links: np.ndarray) -> np.ndarray:
    """The routes over these links."""
    count = len(nodes)
    routes = np.zeros((count, count), ROUTE)
    _choose_routes(nodes, links, routes, np.empty(count), np.empty(count, np.int64))
    _sum_routes(nodes, links, routes)
    return routes


def reconnect(
    nodes: np.ndarray, links: np.ndarray, routes: np.ndarray, path_m: np.ndarray, radio: Radio
) -> tuple[np.ndarray, np.ndarray]:
    """The same links and routes, rated for other positions."""
    links = links.copy()
    _rate_again(links, path_m, channel_of(radio))
    return links, resummed(nodes, links, routes)


def resummed(nodes: np.ndarray, links: np.ndarray, routes: np.ndarray) -> np.ndarray:
    """A copy of the routes, with the figures of these links."""
    routes = routes.copy()
    _sum_routes(nodes.copy(), links, routes)
    return routes


@kernel(allocates=False, internal=True, inlined=True)
def _squared_distance(path_m: np.ndarray, a: int, b: int, sample: int) -> float:
    dx = path_m[a, sample, 0] - path_m[b, sample, 0]
    dy = path_m[a, sample, 1] - path_m[b, sample, 1]
    return dx * dx + dy * dy


@kernel(allocates=False, internal=True, inlined=True)
def _never_nearer(path_m: np.ndarray, robot: int, edge: int, rival: int) -> bool:
    for sample in range(path_m.shape[1]):
        squared = _squared_distance(path_m, robot, edge, sample)
        if squared < _squared_distance(path_m, robot, rival, sample):
            return False
    return True


@kernel(allocates=False, internal=True)
def mean_rate_bps(channel: Channel, path_m: np.ndarray, a: int, b: int) -> float:
    """The mean of B log2(1 + SNR) over the samples."""
    nats, snr_at_1m = 0.0, channel.tx_power_w * channel.gain_at_1m / channel.noise_w
    for sample in range(path_m.shape[1]):
        squared = max(_squared_distance(path_m, a, b, sample), 1.0)
        nats += math.log1p(snr_at_1m * squared ** (-channel.path_loss_exponent / 2))
    return max(channel.bandwidth_hz * nats / math.log(2) / path_m.shape[1], SMALLEST)


@kernel(allocates=False, internal=True)
def _reliability(channel: Channel, path_m: np.ndarray, a: int, b: int) -> float:
    """The share of samples in range."""
    within = 0
    for sample in range(path_m.shape[1]):
        within += _squared_distance(path_m, a, b, sample) <= channel.range_m**2
    return within / path_m.shape[1]


@kernel(allocates=False, internal=True)
def rate_link(links: np.ndarray, path_m: np.ndarray, channel: Channel, a: int, b: int) -> None:
    """Make the pair's radio link, or rate it anew. A listed link stays."""
    if links[a, b].rate_bps > 0 and not links[a, b].radio:
        return
    rate_bps, reliability = (
        mean_rate_bps(channel, path_m, a, b),
        _reliability(channel, path_m, a, b),
    )
    for link in (links[a, b], links[b, a]):
        link.rate_bps, link.reliability = rate_bps, reliability
        link.power_w, link.radio = channel.tx_power_w, True


@kernel(allocates=False)
def _add_radio_links(
    nodes: np.ndarray, links: np.ndarray, path_m: np.ndarray, channel: Channel
) -> None:
    for robot in range(len(nodes)):
        nodes[robot].home = NOBODY
        if nodes[robot].kind != ROBOT or not nodes[robot].positioned:
            continue
        best_bps = 0.0
        for other in range(len(nodes)):
            if not nodes[other].positioned or nodes[other].kind == CLOUD:
                continue
            if nodes[other].kind == EDGE:
                if best_bps > 0 and _never_nearer(path_m, robot, other, nodes[robot].home):
                    continue
                rate_bps = mean_rate_bps(channel, path_m, robot, other)
                if rate_bps > best_bps:
                    best_bps, nodes[robot].home = rate_bps, other
            elif other < robot and _reliability(channel, path_m, robot, other) > 0:
                rate_link(links, path_m, channel, robot, other)
        if nodes[robot].home != NOBODY:
            rate_link(links, path_m, channel, robot, nodes[robot].home)


@kernel(allocates=False)
def _rate_again(links: np.ndarray, path_m: np.ndarray, channel: Channel) -> None:
    for a in range(len(links)):
        for b in range(a):
            if links[a, b].radio:
                rate_link(links, path_m, channel, a, b)


@kernel(allocates=False)
def _choose_routes(
    nodes: np.ndarray, links: np.ndarray, routes: np.ndarray, delay_s: np.ndarray, hops: np.ndarray
) -> None:
    """Dijkstra's search back from each receiver. A node once left gets a delay of -1."""
    for receiver in range(len(nodes)):
        for node in range(len(nodes)):
            delay_s[node], hops[node], routes[node, receiver].via = np.inf, 0, NOBODY
        delay_s[receiver], routes[receiver, receiver].via = 0.0, receiver
        relay = receiver
        while relay != NOBODY:
            so_far_s, delay_s[relay] = delay_s[relay], -1.0
            nearest, nearest_s = NOBODY, np.inf
            for node in range(len(nodes)):
                link, route = links[node, relay], routes[node, receiver]
                if delay_s[node] < 0:
                    continue
                if link.rate_bps > 0:
                    through_s = so_far_s + link.latency_s + _PROBE_BITS / link.rate_bps
                    tied = abs(through_s - delay_s[node]) <= _SAME_DELAY * through_s
                    plainer = (hops[relay] + 1, relay) < (hops[node], route.via)
                    if plainer if tied else through_s < delay_s[node]:
                        delay_s[node], hops[node], route.via = through_s, hops[relay] + 1, relay
                if nodes[node].kind != ROBOT and delay_s[node] < nearest_s:
                    nearest, nearest_s = node, delay_s[node]
            relay = nearest


@kernel(allocates=False, internal=True, inlined=True)
def first_hop(links: np.ndarray, routes: np.ndarray, sender: int, receiver: int) -> int:
    """A radio link is taken even where a detour is quicker. Later hops follow `via`."""
    return receiver if links[sender, receiver].radio else routes[sender, receiver].via


@kernel(allocates=False)
def _sum_routes(nodes: np.ndarray, links: np.ndarray, routes: np.ndarray) -> None:
    for sender in range(len(nodes)):
        for receiver in range(len(nodes)):
            route = routes[sender, receiver]
            route.latency_s = route.s_per_bit = route.weighted_j_per_bit = 0.0
            route.reliability = 1.0
            here, there = sender, first_hop(links, routes, sender, receiver)
            if there == NOBODY:
                route.latency_s, route.reliability = np.inf, 0.0
                continue
            while here != receiver:
                link = links[here, there]
                route.latency_s += link.latency_s
                route.s_per_bit += 1 / link.rate_bps
                # A bit that counts w times takes the energy of w bits.
                route.weighted_j_per_bit += sending_energy_j(link, nodes[here].energy_weight)
                route.reliability *= link.reliability
                here, there = there, routes[there, receiver].via


def radio_users(instance: WorkflowInstance) -> list[bool]:
    """[node]: whether it may have radio links, which take a position.

    On a shared network a robot with listed links has none, unless the instance describes a radio.
    """
    listed: set[str] = set()
    if instance.network == "shared" and "radio" not in instance.model_fields_set:
        listed = {end for link in instance.links for end in (link.source, link.target)}
    return [x.positioned and not (x.kind == "robot" and x.id in listed) for x in instance.nodes]


def reachable_nodes(arrays: Arrays) -> np.ndarray:
    """[workflow, node]: whether the owner has a route there. Without an owner, all are in reach."""
    owners = arrays.workflows["owner"]
    return np.isfinite(arrays.routes["latency_s"])[owners] | (owners == NOBODY)[:, None]


def usable_nodes(arrays: Arrays) -> np.ndarray:
    """[task, node]: whether the task may run there, wherever its parents ran."""
    return np.isfinite(arrays.run_s) & reachable_nodes(arrays)[arrays.tasks["workflow"]]


def out_of_range(instance: WorkflowInstance, arrays: Arrays) -> dict[int, str]:
    """A sentence for each robot that has no route to an edge server because all are too far."""
    nodes = arrays.nodes
    edges = np.flatnonzero(nodes["positioned"] & (nodes["kind"] == EDGE))
    cut_off = (arrays.routes["via"][:, edges] == NOBODY).all(axis=1)
    if not len(edges) or not cut_off.any():
        return {}
    robots = np.flatnonzero((nodes["kind"] == ROBOT) & cut_off & radio_users(instance))
    if not len(robots):
        return {}
    path_m, sentences = forecast_m(instance, with_now=True), {}
    for robot in robots.tolist():
        apart_m = np.linalg.norm(path_m[edges] - path_m[robot], axis=-1).min(axis=1)
        sentences[robot] = (
            f"{short_repr(instance.nodes[robot].id)} is out of radio range: the "
            f"nearest edge server, {short_repr(instance.nodes[edges[apart_m.argmin()]].id)}, stays "
            f"{apart_m.min():,.0f} m or more away, and radio.range_m is {instance.radio.range_m:g}"
        )
    return sentences
