"""The record of a run: its latest jobs, transfers and frames, and counts of all its frames."""

import numpy as np

from offloom.core.jit.records import record
from offloom.execution.worker.messages import Report
from offloom.workflow.model.schedule import TOLERANCE_S
from offloom.workflow.schema import WorkflowInstance

KEPT_ROWS = 100_000
"""Of each table, so that a stream's memory stays flat. A run of one frame keeps all."""

JOB = np.dtype(
    [*((x, "i4") for x in ("task", "frame", "node")), ("start_s", "f8"), ("finish_s", "f8")]
)
TRANSFER = np.dtype(
    [
        *((x, "i4") for x in ("task", "frame", "kind", "sender", "receiver")),
        *((x, "f8") for x in ("bits", "start_s", "finish_s")),
    ]
)
FRAME = np.dtype([("workflow", "i4"), ("frame", "i4"), ("release_s", "f8"), ("end_s", "f8")])
_COUNTS = record("worst_s", "released ended late")


class Ring:
    """The latest rows of a table."""

    def __init__(self, dtype: np.dtype, size: int) -> None:
        self._rows, self.added = np.empty(size, dtype), 0

    def add(self, rows: list[tuple]) -> None:
        places = np.arange(self.added, self.added + len(rows))
        self._rows.put(places, np.array(rows, self._rows.dtype), mode="wrap")
        self.added += len(rows)

    def since(self, first: int = 0) -> np.ndarray:
        """A copy of the rows from this one on, as far as they are kept."""
        places = np.arange(max(first, self.added - len(self._rows), 0), self.added)
        return self._rows.take(places, mode="wrap")


class Trace:
    """Times are on the plan's clock. A frame's two are both read on its owner's machine."""

    def __init__(self, instance: WorkflowInstance) -> None:
        arrays = instance.arrays
        size = max(KEPT_ROWS, 2 * len(arrays.tasks) + len(arrays.dependencies))
        self.jobs, self.transfers, self.frames = (Ring(x, size) for x in (JOB, TRANSFER, FRAME))
        self.counts = np.zeros(len(arrays.workflows), _COUNTS)
        self.underway: dict[str, np.ndarray] = {}
        """Each node's transfers that had not arrived at its last report."""
        self._places = {name: place for place, name in enumerate(instance.node_ids())}
        self._deadline_s = arrays.workflows["deadline_s"].tolist()

    @property
    def dropped(self) -> np.ndarray:
        """[workflow]: the frames that were released and did not end."""
        return (self.counts["released"] - self.counts["ended"]).clip(min=0)

    def add(self, node: str, report: Report) -> None:
        here = self._places[node]
        self.jobs.add([(task, frame, here, *times) for task, frame, *times in report.jobs])
        sent = [
            (task, frame, kind, here, self._places[to], bits, start_s, finish_s)
            for task, frame, kind, to, bits, start_s, finish_s in report.transfers
        ]
        # Two machines' clocks agree only to within a round trip.
        self.transfers.add([(*x[:-1], max(x[-2], x[-1])) for x in sent if x[-1] is not None])
        self.underway[node] = np.array([(*x[:-1], np.inf) for x in sent if x[-1] is None], TRANSFER)
        self.frames.add(report.frames)
        for flow, number, release_s, end_s in report.frames:
            counts = self.counts[flow]
            counts["released"] = max(counts["released"], number + 1)
            counts["ended"] += 1
            counts["late"] += end_s - release_s > self._deadline_s[flow] + TOLERANCE_S
            counts["worst_s"] = max(counts["worst_s"], end_s - release_s)
