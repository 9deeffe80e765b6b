"""What `run` returns, and the folder that it saves."""

from __future__ import annotations

import functools
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from offloom.core.errors import prefix_errors, short_repr
from offloom.core.io.files import PathLike, read_json, write_csv, write_json
from offloom.core.io.result_folder import ResultFiles
from offloom.core.plan import Table
from offloom.core.schema import FORMAT_VERSION, Schema, Version
from offloom.execution.report.measured import with_measures
from offloom.execution.report.metrics import error_parts, measured_metrics
from offloom.execution.report.trace import Trace
from offloom.workflow.plan import WorkflowPlan
from offloom.workflow.schema import WorkflowInstance

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Rows = list[dict[str, Any]]

_KINDS = "input", "output", "result"
_MOST_NAMED = 3
_COLUMNS = {
    "tasks": ("workflow", "task", "frame", "node", "start_s", "finish_s"),
    "transfers": ("workflow", "task", "frame", "data", "from", "to", "bits", "start_s", "finish_s"),
    "frames": ("workflow", "frame", "release_s", "latency_s"),
    "errors": ("workflow", "predicted_s", "measured_s", "computing_error_s", "network_error_s"),
}


class _Stored(Schema):
    version: Version
    metrics: Any
    predicted: Any
    interrupted: Any
    failures: Any
    changes: Any
    errors: Any
    frames: Any
    tasks: Any
    transfers: Any


def _read(record: Path) -> _Stored:
    document = read_json(record)
    with prefix_errors(record):
        return _Stored.parse(document)


FILES = ResultFiles(
    "trace.json", ("gantt.png", "measured.json", *(f"{name}.csv" for name in _COLUMNS)), _read
)


class Change(NamedTuple):
    """A new plan that moved tasks while streams were running."""

    time_s: float
    reasons: list[str]
    moves: list[tuple[str, str, str, str]]
    """Each task's workflow and id, the node that it left and the one that it went to."""

    def __str__(self) -> str:
        more = len(self.reasons) - _MOST_NAMED
        reasons = "; ".join(self.reasons[:_MOST_NAMED]) + f"; and {more} more" * (more > 0)
        nodes = ", ".join(map(short_repr, dict.fromkeys(move[3] for move in self.moves)))
        return f"At {self.time_s:.2f} s, {len(self.moves)} task(s) moved to {nodes}: {reasons}."


class RunResult:
    """What happened when a plan was run. Times are seconds on the plan's clock.

    Attributes
    ----------
    plan
        The plan that the run began with. Its `metrics` are the prediction.
    outputs
        By workflow and childless task. A stream's are those of its last frame.
    changes
        A `Change` for each new plan that moved a task.
    failures
        A sentence for each fault. It is empty unless this is the `result` of a `RunError`.
    interrupted
        Whether Ctrl-C ended the run.
    """

    def __init__(
        self,
        plan: WorkflowPlan,
        trace: Trace,
        outputs: dict[int, Any],
        changes: list[Change],
        failures: list[str],
    ) -> None:
        self.plan, self.trace, self.changes, self.failures = plan, trace, changes, failures
        self.interrupted = False
        self._ids, self._nodes = plan.instance.task_ids(), plan.instance.node_ids()
        self.outputs: dict[str, dict[str, Any]] = {}
        for task in sorted(outputs):
            flow, name = self._ids[task]
            self.outputs.setdefault(flow, {})[name] = outputs[task]

    @functools.cached_property
    def metrics(self) -> dict[str, Any]:
        """As measured, under the plan's own names. Streams add `dropped_frames`."""
        return measured_metrics(self.plan, self.measured, self.trace)

    @functools.cached_property
    def errors(self) -> Rows:
        """Each workflow's predicted and measured latency, and the parts of the difference."""
        until_s = self.changes[0].time_s if self.changes else np.inf
        return error_parts(self.plan, self.trace, until_s)

    @functools.cached_property
    def measured(self) -> WorkflowInstance:
        """The instance with the run times, sizes and rates of this run, to plan again from."""
        jobs, sent = self.trace.jobs.since(), self.trace.transfers.since()
        return with_measures(self.plan.instance, jobs, sent)

    @property
    def tasks(self) -> Rows:
        """Each task that ran, in each frame, by its start."""
        jobs = np.sort(self.trace.jobs.since(), order="start_s", kind="stable").tolist()
        rows = ((*self._ids[task], frame, self._nodes[node], *x) for task, frame, node, *x in jobs)
        return _named("tasks", rows)

    @property
    def transfers(self) -> Rows:
        """Each transfer that arrived, by its start."""
        sent = np.sort(self.trace.transfers.since(), order="start_s", kind="stable").tolist()
        rows = (
            (*self._ids[task], frame, _KINDS[kind], self._nodes[a], self._nodes[b], *rest)
            for task, frame, kind, a, b, *rest in sent
        )
        return _named("transfers", rows)

    @property
    def frames(self) -> Rows:
        """Each frame that ended, by its release. A number that is missing was dropped."""
        frames = np.sort(self.trace.frames.since(), order="release_s", kind="stable").tolist()
        flows = self.plan.instance.workflows
        rows = ((flows[k].id, number, begin, end - begin) for k, number, begin, end in frames)
        return _named("frames", rows)

    def missed_deadlines(self) -> list[str]:
        """A sentence for each workflow that missed a hard deadline, or dropped a frame with one."""
        instance, sentences = self.plan.instance, []
        for flow, (worst_s, released, _, late), dropped in zip(
            instance.workflows, self.trace.counts.tolist(), self.trace.dropped.tolist(), strict=True
        ):
            if instance.objective.deadlines == "hard" and flow.deadline_s and late + dropped:
                some = f" in {late + dropped:,} of {released:,} frames ({dropped:,} were dropped)"
                sentences.append(
                    f"{short_repr(flow.id)} missed its deadline of {flow.deadline_s:g} s"
                    + (some if flow.period_s else f"; it took {worst_s:.3g} s")
                )
        return sentences

    def table(self) -> Table:
        """`errors`, for the terminal."""
        return Table(_COLUMNS["errors"], [[*row.values()] for row in self.errors])

    def plot(self, path: PathLike | None = None) -> Figure:
        """Draw the planned and the measured Gantt chart, and write a `.png`, `.pdf` or `.svg`."""
        from offloom.core.io.figures import render
        from offloom.execution.report.plot import draw

        return render(functools.partial(draw, self), path)

    def save(self, folder: PathLike) -> None:
        """Write the trace, its tables, the charts and the `measured` instance, but no `outputs`.

        An earlier run in the folder moves to `earlier/N`.
        """
        tables = {name: getattr(self, name) for name in _COLUMNS}
        head = {"version": FORMAT_VERSION, "metrics": self.metrics, "predicted": self.plan.metrics}
        ending = {"interrupted": self.interrupted, "failures": self.failures}
        changes = [change._asdict() for change in self.changes]
        with FILES.writing(folder) as scratch:
            write_json(scratch / FILES.record, head | ending | {"changes": changes} | tables)
            for name, rows in tables.items():
                write_csv(scratch / f"{name}.csv", _COLUMNS[name], ([*x.values()] for x in rows))
            self.measured.save(scratch / "measured.json")
            self.plot(scratch / "gantt.png")

    def __repr__(self) -> str:
        numbers = (f"{k}={v:.6g}" for k, v in self.metrics.items() if type(v) in (int, float))
        return f"<run of a plan by {self.plan.method}: {', '.join(numbers)}>"


def _named(table: str, rows: Any) -> Rows:
    return [dict(zip(_COLUMNS[table], row, strict=True)) for row in rows]
