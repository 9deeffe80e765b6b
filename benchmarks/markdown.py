"""A report as a page of GitHub-flavoured Markdown, for the results in the docs."""

import io
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from urllib.parse import quote

from matplotlib.figure import Figure
from PIL import Image

from offloom.core.io.files import PathLike
from offloom.study.output.charts import draw_chart, pixels_of
from offloom.study.output.content import VERDICTS, Cell, Chart, Report, Sheet, cell_text, one_line
from offloom.study.output.files import parts_of, write_all
from offloom.study.output.styles import Styles, styles_of

# An underscore inside a word starts nothing, and the page is easier to read with it bare.
_MARKUP = re.compile(r"[\\`*\[\]<|~$&#]|(?<![^\W_])_|_(?![^\W_])")
_BLOCK_START = re.compile(r"^(\d+(?=[.)]( |$))|(?=[-+>]))")
_SCREEN_DPI, _SCREEN_COLOURS = 130, 256


def write_markdown(report: Report, path: PathLike) -> list[Path]:
    """Write one page, and its charts in a folder beside it that is named after its stem.

    Returns the paths, with the page first.
    """
    page = Path(path)
    charts = parts_of(report, Chart)
    styles = styles_of(charts)
    links = {chart.name: f"{page.stem}/{chart.name}.png" for chart in charts}
    pictures = {links[chart.name]: for_screen(chart, styles[chart.name]) for chart in charts}
    return write_all(page.parent, {page.name: markdown_page(report, links).encode(), **pictures})


def for_screen(chart: Chart, styles: Styles) -> bytes:
    """A PNG small enough to keep in a repository."""
    png = io.BytesIO()

    def save(figure: Figure) -> None:
        few = pixels_of(figure).quantize(_SCREEN_COLOURS, Image.Quantize.MAXCOVERAGE)
        few.save(png, "png", optimize=True)

    draw_chart(chart, styles, _SCREEN_DPI, save)
    return png.getvalue()


def markdown_page(report: Report, links: Mapping[str, str]) -> str:
    """The report as Markdown. `links` has each chart's relative path, by the chart's name."""
    blocks = [f"# {_escape(report.title)}"]
    for section in report.sections:
        if section.title:
            blocks.append(f"## {_escape(section.title)}")
        for part in section.parts:
            if isinstance(part, Sheet):
                blocks += [_caption(part.caption), _table(part)]
            elif isinstance(part, Chart):
                picture = f"![{_escape(part.description)}]({quote(links[part.name])})"
                blocks += [picture, _caption(part.caption)]
            else:
                blocks.append(_BLOCK_START.sub(r"\1\\", _escape(part)))
    return "\n\n".join(filter(None, blocks)) + "\n"


def _escape(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", one_line(text))


def _caption(text: str) -> str:
    escaped = _escape(text)
    return escaped and f"*{escaped}*"


def _cell(cell: Cell) -> str:
    return f"**{cell}**" if cell in VERDICTS else _escape(cell_text(cell))


def _table(sheet: Sheet) -> str:
    rule = ("--:" if numeric else "---" for numeric in sheet.numeric)
    rows: list[Iterable[str]] = [map(_escape, sheet.columns), rule]
    rows += [map(_cell, row) for row in sheet.rows]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)
