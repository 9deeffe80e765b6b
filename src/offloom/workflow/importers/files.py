"""Workflow files, nodes and tracks, joined into one instance."""

import logging
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any

from offloom.core.errors import InputError, prefix_errors, require_known, short_repr
from offloom.core.io.files import PathLike, parse_json, read_bytes
from offloom.core.io.reading.options import ReadOptions, Source
from offloom.core.io.reading.text import decode
from offloom.core.limits import MAX_FILE_BYTES
from offloom.core.schema import Count, Flag, Name, NonNegative, Point, Positive, Schema, whole
from offloom.workflow.importers import defaults
from offloom.workflow.importers.graphs.dax import read_dax
from offloom.workflow.importers.graphs.dot import read_dot
from offloom.workflow.importers.graphs.dot_syntax import graph_start
from offloom.workflow.importers.graphs.graph import Graph, translate
from offloom.workflow.importers.graphs.wfformat import read_wfformat
from offloom.workflow.importers.markup import parse_xml
from offloom.workflow.importers.names import unused_name
from offloom.workflow.importers.networks.model import is_model
from offloom.workflow.importers.networks.stages import read_network
from offloom.workflow.importers.site import Document, Onto, equal_machines, own_site
from offloom.workflow.importers.tracks.robots import add_tracks, report_radios
from offloom.workflow.model.limits import MAX_NODES, MAX_TASKS
from offloom.workflow.schema import Network, WorkflowInstance

_log = logging.getLogger(__name__)
_WANTED = "a workflow in WfFormat JSON, Pegasus DAX or DOT"
_WORKFLOW_FIELD = re.compile(r"workflows\[(\d+)\]\.")


class _Settings(Schema):
    nodes: Annotated[int, *whole(1, MAX_NODES)] | None
    network: Network | None
    replace: Flag
    owner: Name | None
    deadline_s: Positive | None
    origin: Point | None
    reference_hz: Positive
    link_bps: Positive
    cycles_per_size: Positive
    default_runtime_s: NonNegative | None
    period_s: Positive | None
    stages: Annotated[int, *whole(1, MAX_TASKS)] | None
    shapes: dict[str, tuple[Count, ...]] | None


def import_files(
    paths: PathLike | Iterable[PathLike],
    *,
    nodes: int | None = None,
    onto: Onto | None = None,
    network: Network | None = None,
    tracks: PathLike | Iterable[PathLike] = (),
    replace: bool = False,
    owner: str | None = None,
    deadline_s: float | None = None,
    origin: tuple[float, float] | None = None,
    reference_hz: float = defaults.REFERENCE_HZ,
    link_bps: float = defaults.LINK_BPS,
    cycles_per_size: float = defaults.CYCLES_PER_SIZE,
    default_runtime_s: float | None = None,
    period_s: float | None = None,
    stages: int | None = None,
    shapes: Mapping[str, Sequence[int]] | None = None,
    **reading: Any,
) -> WorkflowInstance:
    """Make an instance with one workflow for each WfFormat, Pegasus DAX or DOT file.

    An ONNX model is cut into stages, and gives a workflow for each robot. Whatever is assumed or
    repaired is logged.

    Parameters
    ----------
    paths
        One workflow file, or several. The content tells the format; a model's name ends in `.onnx`.
    nodes
        Run on this many linked single-core machines, for the least makespan. Default 4.
    onto
        Or run on the nodes of this instance, dict or path.
    network
        `"shared"`, where transfers contend for links and radios have a range, or `"independent"`,
        as in the textbooks. By default it is that of `onto`, or else shared.
    tracks
        Files for `read_tracks`, each as `FILE` or `"NODE=FILE"`.
    replace
        Drop the workflows that `onto` already has. Default False.
    owner
        The node that sends the inputs and gets the results. By default, each robot in turn.
    deadline_s
        A deadline for each workflow, in seconds. By default there is none.
    origin
        The latitude and longitude of (0, 0), for tracks in degrees.
    reference_hz
        The speed, in cycles a second, at which the run times were measured. Default 1e9.
    link_bps
        The rate between the machines of `nodes`, in bits a second. Default 1e9.
    cycles_per_size
        Cycles for each unit of a DOT node's `size`. Default 1.
    default_runtime_s
        The run time, in seconds, of tasks that have none. By default such a task is refused,
        unless no task has a run time: then each takes 1 s.
    period_s
        Make each workflow a stream, with so many seconds between its frames.
    stages
        Into how many stages a model is cut, if it has that many layers. Default 8.
    shapes
        The shape of each input of a model that leaves more than its batch open.
    **reading
        How to read the files: `columns`, `ignore_columns`, `time_unit`, `plane`, `crs`,
        `encoding` and `sheet`.

    Returns
    -------
    WorkflowInstance

    Raises
    ------
    InputError
        If a file or an option is refused. The message names the file, the field and the fix.

    Examples
    --------
    >>> instance = import_files("examples/workflow/import/survey.dax", nodes=2)
    >>> [node.id for node in instance.nodes], instance.workflows[0].id
    (['n1', 'n2'], 'survey')
    """
    settings = _Settings.parse({k: v for k, v in locals().items() if k in _Settings.model_fields})
    paths, tracks = _listed(paths, "paths"), _listed(tracks, "tracks")
    if not paths:
        raise InputError("paths: is empty; give at least one workflow file")
    site = _site(onto, settings)
    kept = len(site["workflows"])
    names = dict.fromkeys((flow["id"] for flow in site["workflows"]), 1)
    options = ReadOptions(**reading)
    # The unit of a track's clock says nothing about the run times.
    sources = [options.for_file("workflows", p, ["time_unit"] if tracks else []) for p in paths]
    if (settings.stages or settings.shapes) and not any(map(is_model, paths)):
        raise InputError("--stages and --shape are for ONNX models, and no file ends in .onnx")
    graphs = [
        _network(x.path, settings) if is_model(x.path) else _tasks(x, settings) for x in sources
    ]
    if tracks:
        horizon_s = site.get("radio", {}).get("horizon_s") or deadline_s or defaults.HORIZON_S
        add_tracks(site, tracks, settings.origin, settings.reference_hz, horizon_s, options)
    options.finish()
    origins, imported = _workflows(paths, graphs, site["nodes"], names, settings)
    _fit_run_times(imported, site["nodes"], settings.reference_hz)
    site["workflows"] += imported
    try:
        instance = WorkflowInstance.parse(site)
    except InputError as error:
        if (field := _WORKFLOW_FIELD.match(str(error))) and int(field[1]) >= kept:
            source = origins[int(field[1]) - kept]
            raise InputError(f"{source}: {str(error)[field.end() :]}") from None
        raise
    if tracks:
        report_radios(instance)
    return instance


def _listed(paths: Any, field: str) -> list[PathLike]:
    several = isinstance(paths, Iterable) and not isinstance(paths, str)
    listed = list(paths) if several else [paths]
    for path in listed:
        if not isinstance(path, str | os.PathLike):
            raise InputError(f"{field}: {short_repr(path)} is not a path; name a file")
    return listed


def _site(onto: Onto | None, settings: _Settings) -> Document:
    chosen = {"network": settings.network} if settings.network else {}
    if onto is None:
        count = settings.nodes or defaults.NODES
        _log.warning(
            "assuming %d single-core machines, linked at %g Mbit/s, and the least makespan",
            count,
            settings.link_bps / 1e6,
        )
        return chosen | equal_machines(count, settings.reference_hz, settings.link_bps)
    if settings.nodes is not None:
        raise InputError("both --nodes and --onto give the machines; keep one")
    site = own_site(onto, chosen, keep_workflows=not settings.replace)
    if kept := [flow["id"] for flow in site["workflows"]]:
        _log.warning(
            "the instance keeps its own workflows, %s; --replace drops them", short_repr(kept)
        )
    return site


def _workflows(
    paths: list[PathLike],
    graphs: list[Document],
    nodes: list[Document],
    names: dict[str, int],
    settings: _Settings,
) -> tuple[list[PathLike], list[Document]]:
    """The workflows with their ids, owners and times, and the file that each comes from."""
    times = settings.model_dump(include={"deadline_s", "period_s"}, exclude_none=True)
    robots = [] if settings.owner else [x["id"] for x in nodes if x.get("kind") == "robot"]
    origins, workflows = [], []
    for path, graph in zip(paths, graphs, strict=True):
        stem, owners = Path(path).stem, robots if is_model(path) else []
        for owner in owners or [None]:
            name = unused_name(f"{stem}-{owner}" if owners[1:] else stem, names)
            origins.append(path)
            workflows.append({"id": name, **graph, **times, **({"owner": owner} if owner else {})})
    if unowned := [flow for flow in workflows if "owner" not in flow]:
        _assign_owners(unowned, nodes, settings.owner)
    return origins, workflows


def _network(path: PathLike, settings: _Settings) -> Document:
    graph = read_network(path, settings.stages or defaults.STAGES, settings.shapes or {})
    _log.warning(
        "%s: is cut into %d stages, for an input of %s. Their run times are guesses from the "
        "layers' sizes, which `offloom profile` replaces",
        path,
        len(graph["tasks"]),
        graph["tasks"][0]["extra"]["onnx"]["shapes"],
    )
    return graph


def _tasks(source: Source, settings: _Settings) -> Document:
    path = source.path
    text = decode(source, read_bytes(path, MAX_FILE_BYTES), _WANTED)
    with prefix_errors(path):
        graph = _graph(source, text, settings)
        workflow = translate(graph, settings.reference_hz, settings.default_runtime_s)
    for note in graph.notes:
        _log.warning("%s: %s", path, note)
    if any(job.runtime_s for job in graph.jobs):
        _log.warning(
            "%s: run times are taken as those at %g GHz", path, settings.reference_hz / 1e9
        )
    return workflow


def _graph(source: Source, text: str, settings: _Settings) -> Graph:
    """The content tells the format, since `.xml`, `.txt` and pipes do not."""
    first = text.lstrip()[0]
    if first not in "{[<" or (graph_start(text) and "<adag" not in text):
        return read_dot(source, text, settings.cycles_per_size, settings.link_bps)
    if first != "<":
        return read_wfformat(parse_json(text.encode()))
    root, elements = parse_xml(text)
    if root.tag != "adag":
        raise InputError(
            f"holds {short_repr(root.tag)}, not a DAX <adag>; if it is a track, use --track"
        )
    return read_dax(root, elements)


def _assign_owners(workflows: list[Document], nodes: list[Document], owner: str | None) -> None:
    if owner is not None:
        require_known(owner, [node["id"] for node in nodes], "owner")
    owners = [owner] if owner else [node["id"] for node in nodes if node.get("kind") == "robot"]
    for place, workflow in enumerate(workflows if owners else ()):
        workflow["owner"] = owners[place % len(owners)]
    if owners and not owner:
        used = short_repr(owners[: len(workflows)])
        _log.warning("the workflows belong to the robots in turn, %s; see --owner", used)


def _fit_run_times(workflows: list[Document], nodes: list[Document], reference_hz: float) -> None:
    """Cycles mean nothing where no node has a speed, so there tasks keep their recorded times."""
    unrated = [node["id"] for node in nodes if "cpu_hz" not in node]
    if len(unrated) == len(nodes):
        _log.warning("no node has cpu_hz, so each task takes its recorded time on any of them")
        kinds = sorted({node.get("kind", "edge") for node in nodes})
        for task in (task for workflow in workflows for task in workflow["tasks"]):
            task["runtime_s"] = dict.fromkeys(kinds, task["cycles"] / reference_hz)
    elif unrated:
        _log.warning("nodes without cpu_hz run none of the imported tasks: %s", short_repr(unrated))
