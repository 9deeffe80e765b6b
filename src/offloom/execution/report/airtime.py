"""How long measured transfers kept a link or a medium busy, against what the instance expects."""

import functools
from collections import defaultdict
from typing import NamedTuple

import numpy as np

from offloom.workflow.arrays import NOBODY
from offloom.workflow.model.network import first_hop
from offloom.workflow.model.resources import resource_table
from offloom.workflow.schema import WorkflowInstance

_TELLING_BITS, _TELLING_S = 256e3, 2e-3


class Airtimes(NamedTuple):
    """For each transfer."""

    resource: np.ndarray
    """The most loaded one on its route, which is taken to have set its pace; or `NOBODY`."""
    expected_s: np.ndarray
    taken_s: np.ndarray
    """Its duration without the route's latency, with each moment split among those under way."""
    telling: np.ndarray
    """Whether it is large enough to say anything of a rate."""


class Network:
    """An instance's routes, as the resources that they use."""

    def __init__(self, instance: WorkflowInstance) -> None:
        self._arrays = arrays = instance.arrays
        self.resources = resource_table(instance, arrays.nodes, arrays.links)
        self.uses = functools.cache(self._uses)

    def airtimes(self, sent: np.ndarray) -> Airtimes:
        """Of rows of `trace.TRANSFER`, all of which have a finish."""
        pairs, pair = np.unique(sent[["sender", "receiver"]], return_inverse=True)
        uses = [self.uses(*ends) for ends in pairs.tolist()]
        loads: dict[int, float] = defaultdict(float)
        for own, bits in zip(uses, np.bincount(pair, sent["bits"]), strict=True):
            for each in own:
                loads[each] += bits * own[each]
        paced = [max(own, key=loads.__getitem__, default=NOBODY) for own in uses]
        resource = np.array(paced, int)[pair]
        s_per_bit = np.array([own.get(each, 0.0) for own, each in zip(uses, paced, strict=True)])
        expected_s, taken_s = sent["bits"] * s_per_bit[pair], np.zeros(len(sent))
        latency_s = self._arrays.routes["latency_s"][sent["sender"], sent["receiver"]]
        begin_s = np.minimum(sent["start_s"] + latency_s, sent["finish_s"])
        for each in set(paced):
            on_it = resource == each
            taken_s[on_it] = _shared_s(begin_s[on_it], sent["finish_s"][on_it])
        telling = (sent["bits"] >= _TELLING_BITS) | (expected_s >= _TELLING_S)
        return Airtimes(resource, expected_s, taken_s, telling & (resource != NOBODY))

    def _uses(self, sender: int, receiver: int) -> dict[int, float]:
        """The seconds that a bit takes of each resource on the route."""
        links, routes = self._arrays.links, self._arrays.routes
        uses: dict[int, float] = defaultdict(float)
        hop = getattr(first_hop, "py_func", first_hop)
        here, there = (
            sender,
            hop(links.view(np.recarray), routes.view(np.recarray), sender, receiver),
        )
        while here != receiver and there != NOBODY:
            uses[int(self.resources.of_link[here, there])] += 1 / links["rate_bps"][here, there]
            here, there = there, routes["via"][there, receiver]
        return dict(uses)


def _shared_s(begin_s: np.ndarray, end_s: np.ndarray) -> np.ndarray:
    """Each interval's length, with every moment divided among the intervals that hold it."""
    times_s, place = np.unique(np.append(begin_s, end_s), return_inverse=True)
    under_way = np.bincount(place, np.repeat([1, -1], len(begin_s))).cumsum()[:-1]
    served_s = np.append(0, (np.diff(times_s) / under_way.clip(min=1)).cumsum())
    return served_s[place[len(begin_s) :]] - served_s[place[: len(begin_s)]]
