"""Writing a report. Every file is made first, so a fault in one leaves all as they were."""

from collections import Counter
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import TypeVar

from offloom.core.io.files import PathLike, replacing
from offloom.study.output.charts import for_print, for_screen
from offloom.study.output.content import Chart, Report, Sheet
from offloom.study.output.latex import latex_table
from offloom.study.output.markdown import markdown_page
from offloom.study.output.styles import styles_of
from offloom.study.output.webpage import web_page

PartT = TypeVar("PartT", Sheet, Chart)


def write_report(report: Report, folder: PathLike) -> list[Path]:
    """Write report.html, NAME.tex for each table, and NAME.pdf and NAME.png for each chart.

    Returns the paths, with report.html first.
    """
    sheets, charts = _parts(report, Sheet), _parts(report, Chart)
    styles = styles_of(charts)
    contents = {f"{sheet.name}.tex": latex_table(sheet).encode() for sheet in sheets}
    pictures = {}
    for chart in charts:
        contents[f"{chart.name}.pdf"], pictures[chart.name] = for_print(chart, styles[chart.name])
        contents[f"{chart.name}.png"] = pictures[chart.name]
    return _write(Path(folder), {"report.html": web_page(report, pictures).encode(), **contents})


def write_markdown(report: Report, path: PathLike) -> list[Path]:
    """Write one page, and its charts in a folder beside it that is named after its stem.

    Returns the paths, with the page first.
    """
    page = Path(path)
    charts = _parts(report, Chart)
    styles = styles_of(charts)
    links = {chart.name: f"{page.stem}/{chart.name}.png" for chart in charts}
    pictures = {links[chart.name]: for_screen(chart, styles[chart.name]) for chart in charts}
    return _write(page.parent, {page.name: markdown_page(report, links).encode(), **pictures})


def _parts(report: Report, kind: type[PartT]) -> list[PartT]:
    """The report's tables, or its charts."""
    parts = [part for each in report.sections for part in each.parts if isinstance(part, kind)]
    for name, count in Counter(part.name for part in parts).items():
        if count > 1:
            raise ValueError(f"{count} parts are named {name!r}, and would share one file")
    return parts


def _write(folder: Path, contents: Mapping[str, bytes]) -> list[Path]:
    with ExitStack() as stack:
        for name, content in contents.items():
            stack.enter_context(replacing(folder / name)).write_bytes(content)
    return [folder / name for name in contents]
