"""Task graphs in DOT, as daggen, Nextflow and Snakemake write them or as people type them."""

import re
from collections import defaultdict
from collections.abc import Collection

from offloom.core.errors import InputError, short_repr
from offloom.core.io.reading.options import Source
from offloom.workflow.importers.graphs.dot_attributes import AttributeReader, wanted_attributes
from offloom.workflow.importers.graphs.dot_syntax import Attributes, parse_dot
from offloom.workflow.importers.graphs.graph import (
    Edge,
    Graph,
    RecordedTask,
    refuse_oversize,
    topological_order,
)
from offloom.workflow.importers.names import unused_name

_NUMBERED = re.compile(r"[pv]?\d+")
_FIGURE = re.compile(r"[\d\s.,+-]+")
_LINE_BREAKS = re.compile(r"(\\[nlr]|\s)+")
_LONGEST_LABEL = 400


def read_dot(source: Source, text: str, cycles_per_size: float, link_bps: float) -> Graph:
    """The graph in a DOT file. A time on an edge becomes the data that `link_bps` carries in it."""
    digraph = parse_dot(text, wanted_attributes(source))
    reader = AttributeReader(source, digraph)
    graph = Graph([_job(reader, *node, cycles_per_size) for node in digraph.nodes.items()])
    hidden = []
    for parent, child, attributes in digraph.edges:
        if "invis" in reader.text(attributes, "style"):
            hidden.append(f"{parent} -> {child}")
            continue
        graph.edges.append((parent, child))
        place = f"edge {short_repr(parent)} -> {short_repr(child)}" if attributes else ""
        size = _edge_bytes(reader, attributes, place, link_bps)
        if size is not None and graph.edge_bytes.setdefault((parent, child), size) != size:
            raise InputError(f"{place}: is listed twice with different sizes; keep one")
    graph.note(hidden, "invisible edges only arrange the picture, and are left out")
    _bridge(graph, {n: None for n, found in digraph.nodes.items() if _is_junction(reader, found)})
    outputs = {job.id: job.output_bytes for job in graph.jobs}
    unsized = [edge for edge in dict.fromkeys(graph.edges) if edge not in graph.edge_bytes]
    carried = {edge: size for edge in unsized if (size := outputs[edge[0]])}
    graph.edge_bytes |= carried
    graph.output_edges = list(carried)
    _name_by_labels(graph)
    if "size" in reader.used:
        graph.notes.append(
            f"a node's size is taken as {cycles_per_size:g} cycles a unit (see --cycles-per-size)"
        )
    if "transfer_s" in reader.used:
        graph.notes.append(
            f"an edge's {reader.used['transfer_s']} is taken as its time between machines that are "
            f"linked at {link_bps / 1e6:g} Mbit/s (see --link-bps and --column)"
        )
    if empty := sum(edge not in graph.edge_bytes for edge in unsized):
        graph.notes.append(f"edges without size (in bytes) or data_bits carry no data: {empty:,}")
    graph.notes += reader.assumed_units()
    graph.note_unread(reader.unread(), "attributes")
    return graph


def _job(
    reader: AttributeReader, name: str, attributes: Attributes, cycles_per_size: float
) -> RecordedTask:
    place = f"node {short_repr(name)}"
    job = RecordedTask(name, cycles=reader.value(attributes, "cycles", place))
    if job.cycles is None:
        job.runtime_s = reader.value(attributes, "runtime_s", place)
    if job.cycles is None and job.runtime_s is None:
        size = reader.value(attributes, "size", place)
        job.cycles = None if size is None else size * cycles_per_size
    job.input_bytes = _bytes(reader.value(attributes, "input_bits", place))
    job.output_bytes = _bytes(reader.value(attributes, "output_bits", place))
    label = reader.text(attributes, "label")
    if len(label) <= _LONGEST_LABEL and "<" not in label and "\\N" not in label:
        job.program = _LINE_BREAKS.sub(" ", label).strip() or None
    return job


def _bytes(bits: float | None) -> float | None:
    return None if bits is None else bits / 8


def _edge_bytes(
    reader: AttributeReader, attributes: Attributes, place: str, link_bps: float
) -> float | None:
    bits = reader.value(attributes, "data_bits", place)
    if bits is None and (seconds := reader.value(attributes, "transfer_s", place)) is not None:
        bits = seconds * link_bps
    return _bytes(bits)


def _is_junction(reader: AttributeReader, attributes: Attributes) -> bool:
    """A point or an unlabelled circle, as Nextflow draws its channels and operators."""
    shape = reader.text(attributes, "shape")
    blank = attributes.get("label") == "" and (shape == "circle" or "xlabel" in attributes)
    return blank or shape == "point" or "invis" in reader.text(attributes, "style")


def _bridge(graph: Graph, drawn: Collection[str]) -> None:
    """Join the tasks on either side of junctions, which do no work."""
    idle = {j.id: j for j in graph.jobs if j.id in drawn and j.runtime_s is j.cycles is None}
    if len(idle) in (0, len(graph.jobs)):
        return
    graph.note(idle, "points, unlabelled circles and invisible nodes do no work")
    children: dict[str, dict[str, None]] = defaultdict(dict)
    for parent, child in graph.edges:
        children[parent][child] = None
    carries_data = any(parent in idle or child in idle for parent, child in graph.edge_bytes)
    order = topological_order({name: children[name].keys() & idle.keys() for name in idle})
    if carries_data or not order or any(j.input_bytes or j.output_bytes for j in idle.values()):
        for job in idle.values():
            job.cycles = 0.0
        graph.junctions = len(idle)
        return
    graph.jobs = [job for job in graph.jobs if job.id not in idle]
    count = 0
    for name in (*order, *(job.id for job in graph.jobs)):
        ends = [children[child] if child in idle else [child] for child in children[name]]
        refuse_oversize(0, count := count + sum(map(len, ends)))
        children[name] = {task: None for tasks in ends for task in tasks}
    graph.edges = [(job.id, child) for job in graph.jobs for child in children[job.id]]


def _name_by_labels(graph: Graph) -> None:
    """Nextflow and Snakemake number their nodes, and put the names in labels."""
    if not all(_NUMBERED.fullmatch(job.id) for job in graph.jobs):
        return
    labelled = {
        j.id: j.program for j in graph.jobs if j.program and not _FIGURE.fullmatch(j.program)
    }
    taken = {job.id: 1 for job in graph.jobs if job.id not in labelled}
    names = {name: unused_name(label, taken) for name, label in labelled.items()}

    def renamed(edge: Edge) -> Edge:
        return names.get(edge[0], edge[0]), names.get(edge[1], edge[1])

    for job in graph.jobs:
        job.id = names.get(job.id, job.id)
    graph.edges = list(map(renamed, graph.edges))
    graph.output_edges = list(map(renamed, graph.output_edges))
    graph.edge_bytes = {renamed(edge): size for edge, size in graph.edge_bytes.items()}
