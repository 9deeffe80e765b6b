"""The arguments of `offloom import workflow`."""

import re
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from offloom.core.errors import InputError, short_repr
from offloom.workflow.importers import defaults


def command(
    files: Annotated[list[Path], Argument(help="WfFormat JSON, Pegasus DAX, DOT or ONNX files.")],
    nodes: Annotated[
        int | None,
        Option(metavar="N", help=f"Run on N linked single-core machines ({defaults.NODES})."),
    ] = None,
    onto: Annotated[
        Path | None, Option(metavar="INSTANCE", help="Run on the nodes of this instance.")
    ] = None,
    network: Annotated[
        str | None,
        Option(
            metavar="shared|independent",
            help="Whether transfers contend for links (shared, or as --onto says).",
        ),
    ] = None,
    track: Annotated[
        list[str] | None,
        Option(metavar="FILE", help="A TUM, EuRoC, SUMO, GPX, CSV or .xlsx track, or NODE=FILE."),
    ] = None,
    replace: Annotated[
        bool, Option("--replace", help="Drop the workflows that --onto already has.")
    ] = False,
    owner: Annotated[
        str | None,
        Option(
            metavar="NODE", help="Who sends the inputs and gets the results (each robot in turn)."
        ),
    ] = None,
    deadline_s: Annotated[float | None, Option(help="A deadline for each workflow.")] = None,
    period_s: Annotated[
        float | None, Option(help="Make each workflow a stream, with this time between frames.")
    ] = None,
    stages: Annotated[
        int | None, Option(metavar="N", help=f"Cut an ONNX model into N ({defaults.STAGES}).")
    ] = None,
    shape: Annotated[
        list[str] | None,
        Option(metavar="INPUT=1,3,224,224", help="The sizes that an ONNX model leaves open."),
    ] = None,
    origin: Annotated[
        str | None, Option(metavar="LAT,LON", help="Where (0, 0) lies, for tracks in degrees.")
    ] = None,
    reference_hz: Annotated[
        float, Option(help="The speed at which the run times were measured.")
    ] = defaults.REFERENCE_HZ,
    link_bps: Annotated[
        float, Option(help="The rate between the machines of --nodes.")
    ] = defaults.LINK_BPS,
    cycles_per_size: Annotated[
        float, Option(help="Cycles for each unit of a DOT node's size.")
    ] = defaults.CYCLES_PER_SIZE,
    default_runtime_s: Annotated[
        float | None, Option(help="The run time of tasks that have none.")
    ] = None,
    **reading: Any,
) -> Any:
    """Import WfFormat, Pegasus DAX or DOT workflows, ONNX models, and robots' tracks."""
    options = dict(locals())
    del options["files"], options["track"], options["reading"], options["shape"]
    options["shapes"] = dict(map(_shape, shape or ())) or None
    options["origin"] = None if origin is None else _degrees(origin)
    from offloom.workflow.importers.files import import_files

    return import_files(files, tracks=track or (), **options, **reading)


def _shape(text: str) -> tuple[str, list[int]]:
    name, _, sizes = text.rpartition("=")
    try:
        return name, [int(size) for size in re.split("[,x]", sizes.strip("[]() "))]
    except ValueError:
        raise InputError(
            f"--shape: {short_repr(text)} is not a shape; write as in images=1,3,224,224"
        ) from None


def _degrees(text: str) -> tuple[float, float]:
    try:
        latitude, longitude = map(float, text.split(","))
    except ValueError:
        raise InputError(
            f"origin: {short_repr(text)} is not a place; write as in 52.52,13.405"
        ) from None
    return latitude, longitude
