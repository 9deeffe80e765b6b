"""A chart as a figure of a paper's column widths, and as the bytes of its files."""

import io
import math
from collections.abc import Callable
from typing import Any

import matplotlib as mpl
from matplotlib.artist import Artist
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.legend_handler import HandlerTuple
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.textpath import text_to_path
from PIL import Image

from offloom.core.io.figures import render
from offloom.study.output.content import Chart
from offloom.study.output.panels import CHARACTERS_PER_INCH, draw_panel, wrapped
from offloom.study.output.styles import Style, Styles, bar_look, line_look

PRINT_DPI = 300

_COLUMN_INCHES, _PAGE_INCHES, _ROW_INCHES = 3.4, 7.0, 2.2
_MOST_IN_LEGEND = 40
_STYLE: dict[Any, Any] = {
    "font.size": 8,
    "axes.titlesize": 8,
    "xtick.labelsize": 7,
    "ytick.labelsize": 7,
    "legend.fontsize": 7,
    "legend.columnspacing": 1.2,
    "legend.handletextpad": 0.5,
    "axes.linewidth": 0.6,
    "axes.axisbelow": True,
    "axes.grid": True,
    "axes.grid.axis": "y",
    "grid.color": "#E4E4E4",
    "grid.linewidth": 0.5,
    "lines.linewidth": 1.2,
    "lines.markeredgewidth": 0.7,
    "hatch.linewidth": 0.5,
    "savefig.bbox": None,
    "pdf.fonttype": 42,  # Publishers refuse Type 3.
}


def for_print(chart: Chart, styles: Styles) -> tuple[bytes, bytes]:
    """The chart as a PDF and as a PNG of print quality."""
    pdf, png = io.BytesIO(), io.BytesIO()

    def save(figure: Figure) -> None:
        pixels_of(figure).save(png, "png", dpi=(PRINT_DPI, PRINT_DPI), compress_level=3)
        figure.savefig(pdf, format="pdf", metadata={"CreationDate": None})

    draw_chart(chart, styles, PRINT_DPI, save)
    return pdf.getvalue(), png.getvalue()


def draw_chart(chart: Chart, styles: Styles, dpi: int, save: Callable[[Figure], object]) -> Figure:
    """Lay a chart out once, and call `save` while its style is in force."""

    def draw(figure: Figure) -> None:
        with mpl.rc_context(_STYLE):
            FigureCanvasAgg(figure)
            figure.set_dpi(dpi)
            _lay_out(figure, chart, styles)
            save(figure)

    return render(draw, None)


def pixels_of(figure: Figure) -> Image.Image:
    """The figure as an RGB image."""
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    return Image.frombytes("RGBA", canvas.get_width_height(), canvas.buffer_rgba()).convert("RGB")


def _lay_out(figure: Figure, chart: Chart, styles: Styles) -> None:
    count = max(len(chart.panels), 1)
    across = 2 if count == 4 else min(count, 3)
    down = math.ceil(count / across)
    width = _COLUMN_INCHES if across == 1 else _PAGE_INCHES
    grid = figure.add_gridspec(down, across)
    for at, panel in enumerate(chart.panels):
        draw_panel(figure.add_subplot(grid[at]), panel, styles, width / across)
    slanted = any(label.get_rotation() for axes in figure.axes for label in axes.get_xticklabels())
    height = down * (_ROW_INCHES + 0.4 * slanted)
    figure.set_size_inches(width, round(height + _legend(figure, chart, styles, width), 1))
    engine = figure.get_layout_engine()
    if engine and chart.panels:
        engine.execute(figure)
    figure.set_layout_engine(None)


def _legend(figure: Figure, chart: Chart, styles: Styles, width: float) -> float:
    """Put one legend below the panels, in as many columns as fit. Returns its height in inches."""
    if not any(styles):
        return 0
    names = list(styles)[:_MOST_IN_LEGEND]
    handles = [_handle(chart, name, styles[name]) for name in names]
    labels = [_label(name) for name in names]
    if len(styles) > len(names):
        handles.append(Line2D([], [], linestyle="none"))
        labels.append(f"and {len(styles) - len(names):,} more")
    kinds = {panel.kind for panel in chart.panels}
    length = 2.6 * bool(kinds & {"curves", "lines"}) or 1.0 * ("points" in kinds)
    length += 1.8 * ("bars" in kinds)
    typical = sum(map(len, labels)) / len(labels) / CHARACTERS_PER_INCH * 0.7 + 0.25
    columns = max(1, min(len(labels), int(width / typical)))
    while True:
        columns = math.ceil(len(labels) / math.ceil(len(labels) / columns))
        # Older Matplotlib drops a label that starts with an underscore.
        legend = figure.legend(
            handles,
            ["-"] * len(labels),
            loc="outside lower center",
            ncols=columns,
            handlelength=length,
            handler_map={tuple: HandlerTuple(ndivide=None, pad=0.3)},
        )
        for text, label in zip(legend.get_texts(), labels, strict=True):
            text.set_text(label)
        box = legend.get_window_extent()
        if columns == 1 or box.width / figure.dpi < width - 0.1:
            return box.height / figure.dpi
        legend.remove()
        columns -= 1


def _label(name: str) -> str:
    """A name in lines that fit a column, however broad its letters."""
    font = FontProperties(size=_STYLE["legend.fontsize"])
    for characters in range(44, 12, -4):
        label = wrapped(name, characters)
        sizes = (
            text_to_path.get_text_width_height_descent(x, font, False) for x in label.split("\n")
        )
        if max(points for points, _, _ in sizes) / 72 < _COLUMN_INCHES - 0.8:
            break
    return label


def _handle(chart: Chart, name: str, style: Style) -> Any:
    kinds = {p.kind for p in chart.panels if any(series.name == name for series in p.series)}
    marks: list[Artist] = [Patch(**bar_look(style))] if "bars" in kinds else []
    if kinds - {"bars"}:
        kind = "lines" if len(kinds - {"bars"}) > 1 else min(kinds - {"bars"})
        marks.append(Line2D([], [], **line_look(kind, style)))
    return tuple(marks)
