"""Writing a report. Every file is made first, so a fault in one leaves all as they were."""

from collections import Counter
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import TypeVar

from offloom.core.io.files import PathLike, replacing
from offloom.study.output.charts import for_print
from offloom.study.output.content import Chart, Report, Sheet
from offloom.study.output.latex import latex_table
from offloom.study.output.styles import styles_of
from offloom.study.output.webpage import web_page

PartT = TypeVar("PartT", Sheet, Chart)


def write_report(report: Report, folder: PathLike) -> list[Path]:
    """Write report.html, NAME.tex for each table, and NAME.pdf and NAME.png for each chart.

    Returns the paths, with report.html first.
    """
    sheets, charts = parts_of(report, Sheet), parts_of(report, Chart)
    styles = styles_of(charts)
    contents = {f"{sheet.name}.tex": latex_table(sheet).encode() for sheet in sheets}
    pictures = {}
    for chart in charts:
        contents[f"{chart.name}.pdf"], pictures[chart.name] = for_print(chart, styles[chart.name])
        contents[f"{chart.name}.png"] = pictures[chart.name]
    return write_all(Path(folder), {"report.html": web_page(report, pictures).encode(), **contents})


def parts_of(report: Report, kind: type[PartT]) -> list[PartT]:
    """The report's tables, or its charts."""
    parts = [part for each in report.sections for part in each.parts if isinstance(part, kind)]
    for name, count in Counter(part.name for part in parts).items():
        if count > 1:
            raise ValueError(f"{count} parts are named {name!r}, and would share one file")
    return parts


def write_all(folder: Path, contents: Mapping[str, bytes]) -> list[Path]:
    """Write every file, by its name within `folder`, or none of them."""
    with ExitStack() as stack:
        for name, content in contents.items():
            stack.enter_context(replacing(folder / name)).write_bytes(content)
    return [folder / name for name in contents]
