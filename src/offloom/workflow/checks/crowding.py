"""Which link or medium slows a transfer, and which node or resource cannot keep up with streams."""

import functools
from collections.abc import Iterator

import numpy as np

from offloom.core.errors import short_repr
from offloom.workflow.checks.names import node_name, transfer_name
from offloom.workflow.model.simulator.scoring import FULL
from offloom.workflow.model.simulator.simulation import Simulation
from offloom.workflow.schema import WorkflowInstance


class Crowding:
    """The transfers of a simulation, by how much longer they took than they would alone."""

    def __init__(self, instance: WorkflowInstance, simulation: Simulation) -> None:
        self._instance, self._simulation = instance, simulation
        self._table, self._usage = simulation.resources(instance), simulation.usage()
        self._sent = sent = simulation.transfers
        self._alone_s = np.full(len(sent), np.inf)
        self._alone_s[self._usage.transfer] = self._usage.alone_s
        self._delay_s = np.maximum(sent["arrive_s"] - sent["leave_s"] - self._alone_s, 0)
        # Each frame's most delayed transfer is written last.
        by_delay = self._delay_s.argsort(kind="stable")
        frames = simulation.state.jobs["frame"][sent["job"]][by_delay]
        self._slowest = dict(zip(frames.tolist(), by_delay.tolist(), strict=True))
        self._by_resource = self._usage.resource.argsort(kind="stable")
        self._used = self._usage.resource[self._by_resource]
        self._busy = functools.cache(self._busy_times)

    def delay_s(self, frame: int) -> float:
        """The most that other transfers delay one of this frame's."""
        return float(self._delay_s[self._slowest[frame]]) if frame in self._slowest else 0.0

    def cause(self, frame: int) -> str:
        """Names that transfer, and the resource that is busiest while it lasts."""
        number, usage = self._slowest[frame], self._usage
        sent = self._sent[number]
        resources = usage.resource[
            slice(*usage.transfer.searchsorted([number, number + 1]))
        ].tolist()
        (_, count), resource = max((self._meanwhile(x, sent), x) for x in resources)
        return (
            f"{transfer_name(self._instance, self._simulation, sent)} takes "
            f"{sent.arrive_s - sent.leave_s:.4g} s instead of {self._alone_s[number]:.4g} s, "
            f"because {self.name(resource)} is crowded with {count - 1:,} other transfer(s)"
        )

    def name(self, resource: int) -> str:
        """The resource in words."""
        kind = "the medium" if resource < len(self._table.media) else "the link"
        return f"{kind} {short_repr(self._table.name(resource, self._instance))}"

    def stream_bits_per_s(self, resource: int) -> float:
        """What the streams send through a resource."""
        state, sent = self._simulation.state, self._on(resource)[0]
        first = sent[sent["job"] < len(self._simulation.arrays.tasks)]
        return float(first["bits"] @ state.frames_per_s[state.jobs["frame"][first["job"]]])

    def _on(self, resource: int) -> tuple[np.ndarray, np.ndarray]:
        """The transfers on a resource, and the seconds of it that each takes."""
        rows = self._by_resource[slice(*self._used.searchsorted([resource, resource + 1]))]
        return self._sent[self._usage.transfer[rows]], self._usage.busy_s[rows]

    def _busy_times(self, resource: int) -> list[tuple[np.ndarray, np.ndarray]]:
        """Its transfers' departures and arrivals in order, each with the running sum of seconds."""
        sent, seconds = self._on(resource)
        orders = [(sent[field], sent[field].argsort()) for field in ("leave_s", "arrive_s")]
        return [(time_s[by], np.append(0, seconds[by].cumsum())) for time_s, by in orders]

    def _meanwhile(self, resource: int, sent: np.record) -> tuple[float, int]:
        """The seconds of the resource that transfers overlapping this one take, and their count."""
        (leave_s, left_sum), (arrive_s, arrived_sum) = self._busy(resource)
        left, gone = (
            leave_s.searchsorted(sent.arrive_s),
            arrive_s.searchsorted(sent.leave_s, "right"),
        )
        return float(left_sum[left] - arrived_sum[gone]), int(left - gone)


def overloaded(instance: WorkflowInstance, simulation: Simulation) -> Iterator[str]:
    """A sentence for each node and resource of which the streams ask more than there is."""
    nodes, resources = simulation.loads(simulation.state.frames_per_s)
    fastest = simulation.state.frames_per_s.argmax()
    rate_hz, stream = simulation.state.frames_per_s[fastest], instance.workflows[fastest]

    def sentence(load: float, name: str, amounts: str) -> str:
        return (
            f"the streams cannot be sustained: they ask {load:.1%} of {name} ({amounts}), so their "
            f"latency grows without end; it could carry {1 / load:.1%} of their frames, such as "
            f"{rate_hz / load:.3g} a second of {short_repr(stream.id)}, which has {rate_hz:.3g}"
        )

    for node in np.flatnonzero(nodes > FULL).tolist():
        cores = instance.nodes[node].cores
        amounts = f"{nodes[node] * cores:.3g} cores, and it has {cores}"
        yield sentence(nodes[node], f"node {node_name(instance, node)}", amounts)
    crowding = Crowding(instance, simulation)
    for resource in np.flatnonzero(resources > FULL).tolist():
        asked, load = crowding.stream_bits_per_s(resource) / 1e6, resources[resource]
        amounts = f"{asked:.4g} Mbit/s, and it carries {asked / load:.4g} Mbit/s"
        yield sentence(load, crowding.name(resource), amounts)
