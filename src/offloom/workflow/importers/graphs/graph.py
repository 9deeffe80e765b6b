"""A workflow as another tool's file records it, and its translation into offloom's terms."""

import graphlib
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from offloom.core.errors import InputError, require_known, short_repr
from offloom.workflow.model.limits import MAX_DEPENDENCIES, MAX_TASKS

Edge = tuple[str, str]
Sizes = dict[str, float | None]

_RUNTIME_IF_NONE_HAS_ONE_S = 1.0
_MOST_LISTED = 50


@dataclass(slots=True)
class RecordedTask:
    """A task as a file records it. Its run time and sizes may be absent or negative."""

    id: str
    runtime_s: float | None = None
    cycles: float | None = None
    program: str | None = None
    reads: Sizes = field(default_factory=dict)
    writes: Sizes = field(default_factory=dict)
    """Each file's bytes."""
    input_bytes: float | None = None
    output_bytes: float | None = None


@dataclass
class Graph:
    """What a format's reader returns: the tasks and edges as the file records them."""

    jobs: list[RecordedTask] = field(default_factory=list)
    edges: list[Edge] = field(default_factory=list)
    edge_bytes: dict[Edge, float] = field(default_factory=dict)
    """Sizes stated outright. Other edges carry the files that their ends share."""
    output_edges: list[Edge] = field(default_factory=list)
    """Those of `edge_bytes` that carry their parent's output."""
    junctions: int = 0
    """How many of the jobs only pass data on, and say nothing of the others' run times."""
    notes: list[str] = field(default_factory=list)
    """What was assumed or repaired."""

    def note(self, things: Collection[object], remark: str) -> None:
        """If there are any `things`, add the remark with their count and an example."""
        if things:
            self.notes.append(
                f"{remark}: {len(things):,}, such as {short_repr(next(iter(things)))}"
            )

    def note_unread(self, names: Collection[str], what: str) -> None:
        """Add a note that lists the fields which the reader did not use."""
        if names:
            listed = ", ".join(name[:60] for name in sorted(names)[:_MOST_LISTED])
            more = f" and {len(names) - _MOST_LISTED:,} more" if len(names) > _MOST_LISTED else ""
            self.notes.append(f"{what} not read: {listed}{more}")


def translate(graph: Graph, reference_hz: float, default_runtime_s: float | None) -> dict[str, Any]:
    """The `tasks` and `dependencies` of a workflow. Adds to the graph's notes."""
    jobs = _jobs_by_id(graph)
    _repair_costs(graph, default_runtime_s)
    _repair_sizes(graph)
    edge_bytes, outside_bytes, files = _traffic(graph, jobs)
    parents = {parent for parent, _ in edge_bytes}
    common = _common_edges(edge_bytes, files | dict.fromkeys(graph.output_edges, ()))
    output_bytes = {edge[0]: edge_bytes[edge] for edge in common}
    tasks = []
    for job in graph.jobs:
        cycles = (job.runtime_s or 0) * reference_hz if job.cycles is None else job.cycles
        task: dict[str, Any] = {"id": job.id, "cycles": cycles}
        if received := job.input_bytes or outside_bytes[job.id]:
            task["input_bits"] = 8 * received
        if job.id not in parents and (returned := job.output_bytes or _total(job.writes.values())):
            task["output_bits"] = 8 * returned
        elif job.id in output_bytes:
            task["output_bits"] = 8 * output_bytes[job.id]
        if job.program and job.program != job.id:
            task["extra"] = {"program": job.program}
        tasks.append(task)
    dependencies = [
        {"from": u, "to": v} if (u, v) in common else {"from": u, "to": v, "data_bits": 8 * size}
        for (u, v), size in edge_bytes.items()
    ]
    return {"tasks": tasks, "dependencies": dependencies}


def _common_edges(
    edge_bytes: Mapping[Edge, float], files: Mapping[Edge, Collection[str]]
) -> set[Edge]:
    """The edges that take the same files from a parent to several children.

    Those files become its output, which crosses a shared network once to each node. A task has one
    output, so of several such sets it is the one with the most bytes to save.
    """
    alike: dict[tuple[str, frozenset[str]], list[Edge]] = defaultdict(list)
    for edge, names in files.items():
        if edge_bytes.get(edge):
            alike[edge[0], frozenset(names)].append(edge)
    repeated = [edges for edges in alike.values() if len(edges) > 1]
    repeated.sort(key=lambda edges: (len(edges) - 1) * edge_bytes[edges[0]])
    best = {edges[0][0]: edges for edges in repeated}
    return {edge for edges in best.values() for edge in edges}


def refuse_oversize(tasks: int, edges: int) -> None:
    """Readers call this as they go, so that a huge file is refused early."""
    if tasks > MAX_TASKS or edges > MAX_DEPENDENCIES:
        limit = f"{MAX_TASKS:,} tasks" if tasks > MAX_TASKS else f"{MAX_DEPENDENCIES:,} edges"
        raise InputError(f"has more than {limit}; split the workflow")


def _total(sizes: Iterable[float | None]) -> float:
    return sum(filter(None, sizes))


def _jobs_by_id(graph: Graph) -> dict[str, RecordedTask]:
    if not graph.jobs:
        raise InputError("has no tasks; give a workflow with at least one")
    refuse_oversize(len(graph.jobs), len(graph.edges))
    jobs: dict[str, RecordedTask] = {}
    for job in graph.jobs:
        if jobs.setdefault(job.id, job) is not job:
            raise InputError(f"two tasks are called {short_repr(job.id)}; give each its own id")
    for parent, child in graph.edges:
        if parent not in jobs or child not in jobs:
            require_known(parent, jobs, f"the parents of {short_repr(child)}")
            require_known(child, jobs, f"the children of {short_repr(parent)}")
    return jobs


def _repair_costs(graph: Graph, default_runtime_s: float | None) -> None:
    unknown = {j.id: j for j in graph.jobs if j.runtime_s is None and j.cycles is None}
    if default_runtime_s is None:
        if 0 < len(unknown) < len(graph.jobs) - graph.junctions:
            raise InputError(
                f"task {short_repr(next(iter(unknown)))} has no run time ({len(unknown):,} of "
                f"{len(graph.jobs):,} have none); add it, or set --default-runtime-s"
            )
        default_runtime_s = _RUNTIME_IF_NONE_HAS_ONE_S
    for job in unknown.values():
        job.runtime_s = default_runtime_s
    graph.note(unknown, f"tasks without a run time take {default_runtime_s:g} s")
    negative = {j.id: j for j in graph.jobs if min(j.runtime_s or 0, j.cycles or 0) < 0}
    for job in negative.values():
        job.cycles = 0.0
    graph.note(negative, "negative run times are taken as 0")


def _repair_sizes(graph: Graph) -> None:
    """Fill in each file's size from another job that knows it, and raise negative sizes to 0."""
    uses = [files for job in graph.jobs for files in (job.reads, job.writes)]
    known = {name: size for files in uses for name, size in files.items() if size is not None}
    unsized: dict[str, None] = {}
    negative: dict[object, None] = {}
    for files in uses:
        for name, size in files.items():
            if size is None or size < 0:
                size = known.get(name) if size is None else size
                files[name] = max(size or 0.0, 0.0)
                if size is None:
                    unsized[name] = None
                elif size < 0:
                    negative[name] = None
    for edge, size in graph.edge_bytes.items():
        if size < 0:
            graph.edge_bytes[edge], negative[" -> ".join(edge)] = 0.0, None
    graph.note(unsized, "files without a size are taken as empty")
    graph.note(negative, "negative sizes are taken as 0")


def _traffic(
    graph: Graph, jobs: dict[str, RecordedTask]
) -> tuple[dict[Edge, float], dict[str, float], dict[Edge, Any]]:
    """Each edge's bytes at the writer's sizes, each job's from outside, and each edge's files."""
    edge_bytes = {edge: graph.edge_bytes.get(edge, 0.0) for edge in graph.edges}
    if len(edge_bytes) < len(graph.edges):
        repeated = [" -> ".join(edge) for edge, n in Counter(graph.edges).items() if n > 1]
        graph.note(repeated, "edges listed more than once count once")
    parents, writers = defaultdict(set), defaultdict(set)
    for parent, child in edge_bytes:
        parents[child].add(parent)
    for job in graph.jobs:
        for name in job.writes:
            writers[name].add(job.id)
    outside_bytes: dict[str, float] = defaultdict(float)
    implied: dict[Edge, float] = defaultdict(float)
    disputed: dict[str, None] = {}
    files: dict[Edge, list[str]] = defaultdict(list)
    for job in graph.jobs:
        for name, size in job.reads.items():
            if sources := writers[name] & parents[job.id]:
                for source in sources:
                    edge_bytes[source, job.id] += (written := jobs[source].writes[name]) or 0
                    files[source, job.id].append(name)
                    if written != size:
                        disputed[name] = None
            elif len(writers[name]) == 1 and name not in job.writes:
                [source] = writers[name]
                implied[source, job.id] += jobs[source].writes[name] or 0
                files[source, job.id].append(name)
            else:
                outside_bytes[job.id] += size or 0
    graph.note(disputed, "files whose reader gives another size count at their writer's")
    arrows = [" -> ".join(edge) for edge in implied]
    for source, reader in implied:
        parents[reader].add(source)
    if implied and topological_order(parents):
        graph.note(arrows, "edges are added from a file's only writer to its readers")
        return edge_bytes | implied, outside_bytes, files
    graph.note(arrows, "edges that only files imply would form a cycle, and are left out")
    for (_, reader), size in implied.items():
        outside_bytes[reader] += size
    return edge_bytes, outside_bytes, files


def topological_order(before: Mapping[str, Iterable[str]]) -> list[str]:
    """The names, each after those that `before` lists for it; empty if they form a cycle."""
    try:
        return list(graphlib.TopologicalSorter(before).static_order())
    except graphlib.CycleError:
        return []
