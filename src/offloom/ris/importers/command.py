"""`offloom import ris`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Context, Option

from offloom.core.schema import Instance

_Number = float | None
_Mapping = str | None
_FORM = "NAME[:AXES][:conj]"


def _list_if_unmapped(context: Context, path: Path) -> Path:
    """Refuse with the file's variables before the parser asks for anything else."""
    if not any(context.params.get(name) for name in ("direct", "to_surface", "surface_to_bs")):
        from offloom.ris.importers.files import import_channels

        import_channels(path)
    return path


def command(
    path: Annotated[
        Path,
        Argument(metavar="FILE", help="A .mat or .npz file.", callback=_list_if_unmapped),
    ],
    direct: Annotated[_Mapping, Option(metavar=_FORM, help="d: user,antenna; or none.")] = None,
    to_surface: Annotated[_Mapping, Option(metavar=_FORM, help="g: user,cell.")] = None,
    surface_to_bs: Annotated[_Mapping, Option(metavar=_FORM, help="H: antenna,cell.")] = None,
    noise_w: Annotated[_Number, Option(help="Noise at an antenna. Required.")] = None,
    surface_noise_w: Annotated[_Number, Option(help="Noise at a cell. Required.")] = None,
    surface_power_max_w: Annotated[_Number, Option(help="Amplifiers' budget. Required.")] = None,
    draw: Annotated[int | None, Option(help="Which draw, counted from 0.")] = None,
    tasks: Annotated[Path | None, Option(help="A CSV or .xlsx row for each user.")] = None,
    seed: Annotated[int, Option(help="For the tasks that are generated without --tasks.")] = 0,
    transmit: Annotated[
        list[str] | None, Option(metavar="ID", help="A user behind the surface; repeat for each.")
    ] = None,
    bandwidth_hz: Annotated[_Number, Option(help="16e6 if not given.")] = None,
    power_min_w: Annotated[_Number, Option(help="A sender's least; 0.01 if not given.")] = None,
    power_max_w: Annotated[_Number, Option(help="A sender's most; 0.1 if not given.")] = None,
    cpu_hz: Annotated[_Number, Option(help="The CPU pool; 24e9 if not given.")] = None,
    gpu_hz: Annotated[_Number, Option(help="The GPU pool; 48e9 if not given.")] = None,
    static_power_w: Annotated[_Number, Option(help="The surface's; 0.5 if not given.")] = None,
    **reading: Any,
) -> Instance:
    """Read channels for h = d + H (theta * g). With FILE alone, list its variables.

    AXES names a variable's axes in the file's order, from user, antenna, cell and draw, as in
    `--surface-to-bs H:cell,antenna:conj`. `GAIN*NAME` scales it by a number or another variable.
    """
    given = {name: value for name, value in locals().items() if value is not None}
    from offloom.ris.importers.files import import_channels

    return import_channels(**given.pop("reading"), **given)
