"""The one way that pictures are styled and written."""

import io
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import matplotlib as mpl
from matplotlib.figure import Figure

from offloom.core.errors import InputError
from offloom.core.io.files import PathLike, replacing

# Okabe and Ito's colours, which readers with colour blindness can tell apart.
BLUE, ORANGE, GREEN, RED = "#0072B2", "#E69F00", "#009E73", "#D55E00"
PURPLE, SKY, GREY = "#CC79A7", "#56B4E9", "#8C8C8C"

_SUFFIXES = (".png", ".pdf", ".svg")
_STYLE: dict[Any, Any] = {
    "font.size": 9,
    "figure.autolayout": False,
    "figure.constrained_layout.use": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "text.parse_math": False,  # An id with dollar signs stays text.
    "text.usetex": False,
}


def picture_format(path: PathLike) -> str:
    """The format that a file's suffix asks for. Raises `InputError` if it is not one of ours."""
    suffix = Path(path).suffix.lower()
    if suffix not in _SUFFIXES:
        raise InputError(f"{path}: unknown picture format; end the name in {', '.join(_SUFFIXES)}")
    return suffix[1:]


def render(draw: Callable[[Figure], None], path: PathLike | None) -> Figure:
    """Call `draw` on a new figure in our style, and write the picture if given a `path`."""
    with mpl.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        figure = Figure(layout="constrained", dpi=130)
        draw(figure)
        if path is not None:
            _save(figure, path)
    return figure


def _save(figure: Figure, path: PathLike) -> None:
    """`savefig` would draw a figure that has a layout engine twice, so it gets a settled one."""
    if engine := figure.get_layout_engine():
        engine.execute(figure)
    figure.set_layout_engine(None)
    picture = io.BytesIO()  # Matplotlib turns a full disk into a zlib error as it writes a PDF.
    figure.savefig(picture, format=picture_format(path))
    figure.set_layout_engine(engine)
    with replacing(path) as scratch:
        scratch.write_bytes(picture.getvalue())
