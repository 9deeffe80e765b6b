"""A report as one HTML page that loads nothing and runs nothing."""

import base64
import hashlib
import io
import re
from collections.abc import Mapping
from importlib.resources import files
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from PIL import Image

from offloom.study.output.charts import PRINT_DPI
from offloom.study.output.content import VERDICTS, Cell, Report, cell_text, is_number, one_line

_PIXELS_PER_INCH = 132
_FEWEST_FOR_CONTENTS = 4
_LONGEST_UNWRAPPED = 24
_MINUS = re.compile(r"-(?=[\di])")


def web_page(report: Report, pictures: Mapping[str, bytes]) -> str:
    """The report as HTML. `pictures` has each chart's PNG, by the chart's name."""
    environment = Environment(
        loader=PackageLoader(__package__, "templates"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters.update(one_line=one_line, shown=_shown)
    style = (files(__package__) / "templates" / "report.css").read_text(encoding="utf-8")
    return environment.get_template("report.html").render(
        report=report,
        contents=len(report.sections) >= _FEWEST_FOR_CONTENTS,
        pictures={name: _picture(png) for name, png in pictures.items()},
        style=style,
        style_hash=base64.b64encode(hashlib.sha256(style.encode()).digest()).decode(),
    )


def _shown(cell: Cell, numeric: bool) -> tuple[str, str]:
    """A cell's text and its CSS classes."""
    text = cell_text(cell)
    if cell in VERDICTS:
        return text, f"verdict {text.split()[0]}"
    if numeric and is_number(cell):
        return _MINUS.sub("\N{MINUS SIGN}", text), "number"
    if len(text) > _LONGEST_UNWRAPPED:
        return text, "long"
    return text, "number" if numeric else ""


def _picture(png: bytes) -> dict[str, Any]:
    width, height = Image.open(io.BytesIO(png)).size
    scale = _PIXELS_PER_INCH / PRINT_DPI
    return {
        "source": "data:image/png;base64," + base64.b64encode(png).decode(),
        "width": round(width * scale),
        "height": round(height * scale),
    }
