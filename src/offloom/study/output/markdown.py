"""A report as a page of GitHub-flavoured Markdown."""

import re
from collections.abc import Iterable, Mapping
from urllib.parse import quote

from offloom.study.output.content import VERDICTS, Cell, Chart, Report, Sheet, cell_text, one_line

# An underscore inside a word starts nothing, and the page is easier to read with it bare.
_MARKUP = re.compile(r"[\\`*\[\]<|~$&#]|(?<![^\W_])_|_(?![^\W_])")
_BLOCK_START = re.compile(r"^(\d+(?=[.)]( |$))|(?=[-+>]))")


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
