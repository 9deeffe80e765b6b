"""Colours and text sizes that the panels share."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path

LABEL_PT = 7.0
LINE_PT = 1.25 * LABEL_PT
INK, ALARM = "#222222", "#B00020"

_TICK_PT = 9.0


def workflow_colours(count: int) -> np.ndarray:
    """RGBA rows: ten strong colours, then their pale forms, and round again."""
    pairs = colormaps["tab20"](np.arange(20))
    return np.resize(np.concatenate([pairs[::2], pairs[1::2]]), (count, 4))


def depth_scale(depths: int) -> ScalarMappable:
    """A colour for each depth in a graph, from 1."""
    return ScalarMappable(Normalize(0.5, depths + 0.5), colormaps["viridis"].resampled(depths))


def label_colour(background: np.ndarray) -> str:
    """What can be read on a bar of this colour."""
    return "white" if background[:3] @ (0.299, 0.587, 0.114) < 0.52 else INK


def shortened(text: str, most: int) -> str:
    """One printable line of at most `most` characters, keeping both ends."""
    line = "".join(letter if letter.isprintable() else " " for letter in text)
    if len(line) <= most:
        return line
    return line[: most // 2] + "\N{HORIZONTAL ELLIPSIS}" + line[len(line) - (most - 1) // 2 :]


def width_pt(label: str) -> float:
    """A label's length at `LABEL_PT`, with a margin for the rounding of each letter to pixels."""
    return 1.08 * sum(map(_letter_pt, label)) + 2


@functools.cache
def _letter_pt(letter: str) -> float:
    def measured(text: str) -> float:
        font = FontProperties(size=LABEL_PT)
        return text_to_path.get_text_width_height_descent(text, font, ismath=False)[0]

    return measured(f"|{letter}|") - measured("||")


def fix_size(figure: Figure, width: float, height: float) -> None:
    """Size a figure, in inches, whose panels are then placed by `add_panel`."""
    # "none" alone leaves a stand-in engine, for which saving draws everything twice.
    figure.set_layout_engine(None)
    figure.set_layout_engine("none")
    figure.set_size_inches(width, height)


def add_panel(figure: Figure, top: float, tall: float, left: float, right: float) -> Axes:
    """Axes at so many inches from the figure's top and left."""
    width, height = figure.get_size_inches()
    box = left / width, 1 - (top + tall) / height, (right - left) / width, tall / height
    return figure.add_axes(box)


def size_pt(axes: Axes) -> np.ndarray:
    """The panel's width and height."""
    return np.array(axes.bbox.size) * 72 / axes.figure.dpi


def title(axes: Axes, text: str) -> None:
    """Set the title. Its `y` is given, or Matplotlib would measure every tick label to place it."""
    axes.set_title(text, loc="left", size=9, y=1)


def name_rows(axes: Axes, centres: Sequence[float], names: Sequence[str]) -> list[int]:
    """Put on the y axis as many of the names as fit, and return which."""
    row_pt = size_pt(axes)[1] / np.ptp(axes.get_ylim())
    size = float(np.clip(row_pt / 1.25, 6, _TICK_PT))
    kept: list[int] = []
    for row, centre in enumerate(centres):
        if not kept or (centre - centres[kept[-1]]) * row_pt >= 1.2 * size:
            kept.append(row)
    axes.set_yticks([centres[row] for row in kept], [names[row] for row in kept], size=size)
    axes.tick_params(axis="y", length=0)
    return kept


def boxes(
    left: np.ndarray, right: np.ndarray, middle: np.ndarray, height: float | np.ndarray
) -> Any:
    """The corners of bars, for one `PolyCollection`; a patch for each would be slow."""
    low, high = middle - height / 2, middle + height / 2
    corners = np.array([[left, low], [left, high], [right, high], [right, low]])
    return corners.transpose(2, 0, 1)


def key_below(axes: Axes, handles: list, columns: int) -> None:
    """Put a legend under the panel's x axis."""
    below = -37 / size_pt(axes)[1]
    axes.legend(
        handles=handles,
        loc="upper left",
        bbox_to_anchor=(0, below),
        ncols=columns,
        fontsize=8,
        borderaxespad=0,
        borderpad=0,
        columnspacing=1.2,
    )
