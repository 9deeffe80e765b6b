"""Measuring links through Dask's own transport, and finding those that share a medium."""

import itertools
import math
import statistics
import time
from collections.abc import Callable, Sequence
from typing import NamedTuple

from offloom.execution.cluster.machines import Machines

Ends = tuple[str, str]
Send = Callable[[dict[Ends, int]], list[float]]
"""Sends so many bytes over each of these links at once, and gives the seconds that each took."""

_PINGS, _REPEATS = 7, 3
_FIRST_BYTES, _MOST_BYTES = 2**16, 2**23
_SHORTEST_S, _LONGEST_S, _LOAD_S = 0.01, 0.2, 0.1
_NEARBY_S = 2e-3
"""Within this round trip, TCP's slow start after a pause costs nothing that matters."""
_LONGEST_PAUSE_S = 1.0
_UNLIKE = 30
"""Links whose rates differ by more than this factor are not tested for a common medium."""
_SHARING = 0.5


class Measured(NamedTuple):
    """One direction of a link."""

    rate_bps: float
    latency_s: float


def sender(machines: Machines) -> Send:
    """`Send` on real machines."""

    def send(sizes: dict[Ends, int]) -> list[float]:
        at_s = machines.soon_s([*{a for a, _ in sizes}]) if len(sizes) > 1 else 0.0
        calls = [
            machines.call(a, "time_transfer", b, size, at_s and at_s + machines.ahead_s(a))
            for (a, b), size in sizes.items()
        ]
        return [called.result() for called in calls]

    return send


def measure_link(send: Send, ends: Ends, usual_bytes: int, period_s: float | None) -> Measured:
    """With transfers of the workflows' own size, as far apart as their frames."""
    round_trip_s = statistics.median(send({ends: 0})[0] for _ in range(_PINGS))

    def drain_s(size: int) -> float:
        return max(send({ends: size})[0] - round_trip_s, 1e-6)

    size = _FIRST_BYTES
    while (taken_s := drain_s(size)) < _SHORTEST_S / 2 and size < _MOST_BYTES:
        size = min(8 * size, _MOST_BYTES)
    bytes_per_s = size / taken_s
    size = int(min(max(usual_bytes, _SHORTEST_S * bytes_per_s), _LONGEST_S * bytes_per_s))
    size, times_s = min(max(size, 1024), _MOST_BYTES), []
    for _ in range(_REPEATS):
        if round_trip_s > _NEARBY_S:
            time.sleep(min(period_s or _LONGEST_PAUSE_S, _LONGEST_PAUSE_S))
        times_s.append(drain_s(size))
    return Measured(8 * size / statistics.median(times_s), round_trip_s / 2)


def find_media(send: Send, links: dict[Ends, Measured]) -> list[list[Ends]]:
    """The groups of directed links that slow each other. Each is tested against a group's first."""
    groups: list[list[Ends]] = []
    for ends in sorted(links, key=lambda x: links[x].rate_bps):
        # The likeliest group has the nearest rate.
        fitting = (x for x in reversed(groups) if _share(send, {k: links[k] for k in (ends, x[0])}))
        if group := next(fitting, None):
            group.append(ends)
        else:
            groups.append([ends])
    return [group for group in groups if len(group) > 1]


def _share(send: Send, pair: dict[Ends, Measured]) -> bool:
    """Two loads take as long as both in turn on one medium, and as the longer on two."""
    slow_bps, fast_bps = sorted(link.rate_bps for link in pair.values())
    if fast_bps > _UNLIKE * slow_bps:
        return False
    load_s = max(_LOAD_S, *(20 * link.latency_s for link in pair.values()))
    load_s = min(load_s, 8 * _MOST_BYTES / fast_bps)
    sizes = {ends: max(int(load_s * link.rate_bps / 8), 1024) for ends, link in pair.items()}
    if (together_s := max(send(sizes))) < (1 + _SHARING / 2) * load_s:
        return False
    # Slow start could also explain that. A busy moment only adds time, so the least times count.
    alone_s = dict.fromkeys(sizes, math.inf)
    for _ in range(_REPEATS):
        alone_s = {x: min(alone_s[x], send({x: size})[0]) for x, size in sizes.items()}
        together_s = min(together_s, max(send(sizes)))
        overlap = (together_s - max(alone_s.values())) / min(alone_s.values())
        if max(alone_s.values()) < 1.25 * load_s and abs(overlap - _SHARING) > _SHARING / 2:
            break
    return overlap > _SHARING


def link_entries(
    listed: Sequence[dict],
    links: dict[Ends, Measured],
    media: list[list[Ends]],
    power_w: Callable[[Ends], float],
) -> list[dict]:
    """An instance's `links`, one for each direction. A medium keeps the user's name for it."""
    stated = {(x["to"], x["from"]): x for x in listed} | {(x["from"], x["to"]): x for x in listed}
    leaving = {ends[0]: x.get("medium") for ends, x in stated.items() if ends not in links}
    names: dict[Ends, str] = {}
    for group in media:
        given = (stated[x].get("medium") if x in stated else leaving.get(x[0]) for x in group)
        numbered = (f"medium-{number}" for number in itertools.count(1))
        name = next(x for x in itertools.chain(given, numbered) if x and x not in names.values())
        names |= dict.fromkeys(group, name)
    return [
        {"from": ends[0], "to": ends[1], **link._asdict()}
        | ({"power_w": power_w(ends)} if power_w(ends) else {})
        | ({"medium": names[ends]} if ends in names else {})
        | ({"extra": stated[ends]["extra"]} if "extra" in stated.get(ends, {}) else {})
        for ends, link in links.items()
    ]
