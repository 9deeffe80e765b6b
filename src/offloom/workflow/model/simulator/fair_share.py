"""Max-min fair rates, by progressive filling.

Flows between the same two nodes have the same rate, so a route stands for all of them. It counts
the bits that each has been served, and a flow ends when that count reaches its own mark. A change
spreads from a resource only to the routes that it limits, so the other routes keep their rates.
"""

from typing import NamedTuple

import numpy as np

from offloom.core.jit.kernel import kernel
from offloom.core.jit.records import record
from offloom.workflow.arrays import NOBODY, Arrays, Conditions
from offloom.workflow.model.network import first_hop
from offloom.workflow.model.simulator.heaps import (
    HEAP_NODE,
    Agenda,
    new_agenda,
    set_time,
    with_item,
    without_root,
)

_ROUTE = record(
    "rate_bps new_bps served_bits since_s opens_s closes_s",
    "sender receiver first_use end_use flows counted first_flow bottleneck",
    "changing",
)
"""`counted` is the number of flows that `rate_bps` and the resources' `used` were found for.
`bottleneck` is a full resource on which no route has a higher rate."""
_USE = record("s_per_bit", "resource route before after")
"""What a route takes of a resource. The busy routes on a resource are linked in a list."""
_RESOURCE = record("used left demand load", "first_use routes unset", "taking_part limiting")
_COUNTS = record(ints="routes changing")

# Routes are remembered from one simulation to the next, with this much room to spare.
_ROOM = 3
_SAME_RATE = 1 + 1e-13


class Links(NamedTuple):
    """The flows that are draining, by route and by resource."""

    route_of: np.ndarray
    """[sender, receiver]: its row of `routes` plus 1, or 0 if it has none yet."""
    routes: np.ndarray
    uses: np.ndarray
    resources: np.ndarray
    marks: np.ndarray
    """[flow]: each route's heap of flows, by the served bits at which they end."""
    ends: Agenda
    """When each busy route's first flow ends."""
    changing: np.ndarray
    """The routes whose rates are to be found again."""
    touched: np.ndarray
    """Their resources."""
    counts: np.ndarray


def new_links(arrays: Arrays, conditions: Conditions, flows: int) -> Links:
    """Idle links, with room for so many flows."""
    nodes, shared = len(arrays.nodes), conditions.shared
    routes = min(nodes**2, _ROOM * flows) * shared
    return Links(
        np.zeros((nodes * shared, nodes), np.int32),
        np.empty(routes, _ROUTE),
        np.empty(routes * conditions.longest_route, _USE),
        np.zeros(conditions.resources * shared, _RESOURCE),
        np.empty(flows, HEAP_NODE),
        new_agenda(routes),
        np.empty(routes, np.int64),
        np.empty(conditions.resources, np.int64),
        np.zeros(1, _COUNTS),
    )


@kernel(allocates=False, internal=True, inlined=True)
def make_room(links: Links) -> None:
    """Before a simulation: forget the routes, if its flows could need more rows than are free."""
    counts = links.counts[0]
    if min(counts.routes + len(links.marks), links.route_of.size) > len(links.routes):
        for route in links.routes[: counts.routes]:
            links.route_of[route.sender, route.receiver] = 0
        counts.routes = 0


@kernel(allocates=False, internal=True)
def _trace(arrays: Arrays, conditions: Conditions, links: Links, number: int) -> None:
    """Find the resources that a route takes, and when it exists."""
    route = links.routes[number]
    route.first_use = route.end_use = number * (len(links.uses) // len(links.routes))
    route.opens_s, route.closes_s = 0.0, np.inf
    here, there = route.sender, first_hop(arrays.links, arrays.routes, route.sender, route.receiver)
    while here != route.receiver:
        hop, place = conditions.hops[here, there], route.first_use
        route.opens_s = max(route.opens_s, hop.opens_s)
        route.closes_s = min(route.closes_s, hop.closes_s)
        while place < route.end_use and links.uses[place].resource != hop.resource:
            place += 1
        use = links.uses[place]
        if place == route.end_use:
            route.end_use += 1
            use.s_per_bit, use.resource, use.route = 0.0, hop.resource, number
        use.s_per_bit += 1 / arrays.links[here, there].rate_bps
        here, there = there, arrays.routes[there, route.receiver].via


@kernel(allocates=False, internal=True, inlined=True)
def route_number(
    arrays: Arrays, conditions: Conditions, links: Links, sender: int, receiver: int
) -> int:
    """The row of `links.routes` for two nodes that have a route."""
    if links.route_of[sender, receiver] == 0:
        route = links.routes[links.counts[0].routes]
        route.sender, route.receiver, route.first_flow = sender, receiver, NOBODY
        route.flows, route.counted, route.rate_bps, route.changing = 0, 0, 0.0, False
        _trace(arrays, conditions, links, links.counts[0].routes)
        links.counts[0].routes += 1
        links.route_of[sender, receiver] = links.counts[0].routes
    return links.route_of[sender, receiver] - 1


@kernel(allocates=False, internal=True, inlined=True)
def _mark_changing(links: Links, number: int) -> None:
    if not links.routes[number].changing:
        links.routes[number].changing = True
        links.changing[links.counts[0].changing] = number
        links.counts[0].changing += 1


@kernel(allocates=False, internal=True, inlined=True)
def _join_resources(links: Links, route: np.record) -> None:
    for place in range(route.first_use, route.end_use):
        use = links.uses[place]
        resource = links.resources[use.resource]
        use.before, use.after = NOBODY, resource.first_use if resource.routes else NOBODY
        if resource.routes:
            links.uses[use.after].before = place
        resource.first_use = place
        resource.routes += 1


@kernel(allocates=False, internal=True, inlined=True)
def _leave_resources(links: Links, route: np.record) -> None:
    for place in range(route.first_use, route.end_use):
        use = links.uses[place]
        resource = links.resources[use.resource]
        resource.routes -= 1
        if use.before == NOBODY:
            resource.first_use = use.after
        else:
            links.uses[use.before].after = use.after
        if use.after != NOBODY:
            links.uses[use.after].before = use.before


@kernel(allocates=False, internal=True, inlined=True)
def _serve_until(route: np.record, now_s: float) -> None:
    route.served_bits += route.rate_bps * (now_s - route.since_s)
    route.since_s = now_s


@kernel(allocates=False, internal=True, inlined=True)
def add_flow(links: Links, number: int, flow: int, bits: float, now_s: float) -> None:
    """Let a flow begin to drain on the route of this number."""
    route = links.routes[number]
    if route.flows == 0:
        route.served_bits, route.since_s = 0.0, now_s
        _join_resources(links, route)
    _serve_until(route, now_s)
    route.flows += 1
    route.first_flow = with_item(links.marks, route.first_flow, flow, route.served_bits + bits)
    _mark_changing(links, number)


@kernel(allocates=False, internal=True, inlined=True)
def end_flow(links: Links, number: int, now_s: float) -> int:
    """Take from a route the flow that ends now, and give it."""
    route = links.routes[number]
    flow = route.first_flow
    route.served_bits, route.since_s = links.marks[flow].key, now_s
    route.first_flow = without_root(links.marks, flow)
    route.flows -= 1
    if route.flows == 0:
        _leave_resources(links, route)
    elif links.marks[route.first_flow].key <= route.served_bits:
        set_time(links.ends, number, now_s)
    _mark_changing(links, number)
    return flow


@kernel(allocates=False, internal=True, inlined=True)
def _gather(links: Links) -> int:
    """Add every route that the change can reach, and free what they use. Counts their resources."""
    touched = done = 0
    while done < links.counts[0].changing:
        route = links.routes[links.changing[done]]
        route.new_bps, done = -1.0 if route.flows else 0.0, done + 1
        for use in links.uses[route.first_use : route.end_use]:
            resource = links.resources[use.resource]
            if not resource.taking_part:
                links.touched[touched], touched = use.resource, touched + 1
                resource.demand, resource.unset, resource.taking_part = 0.0, 0, True
                place = resource.first_use if resource.limiting and resource.routes else NOBODY
                while place != NOBODY:
                    other, place = links.uses[place].route, links.uses[place].after
                    if links.routes[other].bottleneck == use.resource:
                        _mark_changing(links, other)
            resource.unset += route.flows > 0
            resource.demand += route.flows * use.s_per_bit
            resource.used -= route.counted * route.rate_bps * use.s_per_bit
        route.counted = 0
    for number in links.touched[:touched]:
        resource = links.resources[number]
        resource.used *= resource.unset < resource.routes
        resource.left, resource.limiting, resource.taking_part = 1 - resource.used, False, False
    return touched


@kernel(allocates=False, internal=True, inlined=True)
def _set_rates_on(links: Links, number: int, level_bps: float) -> float:
    """Give the routes on a full resource that have no rate yet an equal one, and return it.

    A route there that was left out, and is faster, must give way: it is marked as changing.
    """
    full = links.resources[number]
    full.limiting = True
    if full.unset < full.routes:  # Sums that were taken apart have lost digits.
        full.left, full.demand, place = 1.0, 0.0, full.first_use
        while place != NOBODY:
            use = links.uses[place]
            route, place = links.routes[use.route], use.after
            full.demand += route.flows * use.s_per_bit * (route.new_bps < 0)
            full.left -= route.flows * use.s_per_bit * max(route.new_bps, 0.0)
    level_bps, place = max(level_bps, full.left / full.demand), full.first_use
    while place != NOBODY:
        on_it, place = links.uses[place].route, links.uses[place].after
        route = links.routes[on_it]
        if route.new_bps > level_bps * _SAME_RATE:
            _mark_changing(links, on_it)
        elif route.new_bps < 0:
            route.new_bps, route.bottleneck = level_bps, number
            for use in links.uses[route.first_use : route.end_use]:
                resource = links.resources[use.resource]
                resource.left -= route.flows * use.s_per_bit * level_bps
                resource.demand -= route.flows * use.s_per_bit
                resource.unset -= 1
    return level_bps


@kernel(allocates=False, internal=True, inlined=True)
def _fill(links: Links, touched: int) -> None:
    """Raise the rates together, and fix those on each resource as it fills."""
    level_bps = 0.0
    while True:
        full, least_bps, place = NOBODY, np.inf, 0
        while place < touched:
            number = links.touched[place]
            resource = links.resources[number]
            if resource.unset == 0:
                touched -= 1
                links.touched[place], links.touched[touched] = links.touched[touched], number
                continue
            fills_at_bps = resource.left / resource.demand if resource.demand > 0 else np.inf
            if full == NOBODY or fills_at_bps < least_bps:
                full, least_bps = number, fills_at_bps
            place += 1
        if full == NOBODY:
            return
        level_bps = _set_rates_on(links, full, level_bps)


@kernel(allocates=False, internal=True, inlined=True)
def share(links: Links, now_s: float) -> int:
    """Find the rates after flows have begun or ended. Gives the number of routes that it took."""
    changed = touched = 0
    while changed < links.counts[0].changing:
        touched = _gather(links)
        changed = links.counts[0].changing
        _fill(links, touched)
    links.counts[0].changing = 0
    for number in links.touched[:touched]:
        links.resources[number].used = 1 - links.resources[number].left
    for number in links.changing[:changed]:
        route = links.routes[number]
        _serve_until(route, now_s)
        route.rate_bps, route.counted, route.changing = route.new_bps, route.flows, False
        if route.flows:
            left_bits = max(links.marks[route.first_flow].key - route.served_bits, 0.0)
            set_time(links.ends, number, now_s + left_bits / route.rate_bps)
    return changed


@kernel(allocates=False)
def reroute(arrays: Arrays, conditions: Conditions, links: Links) -> None:
    """Move the flows onto other links or rates. `share` must follow, before time passes."""
    for resource in links.resources:
        resource.routes, resource.used, resource.limiting = 0, 0.0, False
    for number in range(links.counts[0].routes):
        route = links.routes[number]
        route.counted = 0
        _trace(arrays, conditions, links, number)
        if route.flows:
            _join_resources(links, route)
            _mark_changing(links, number)
