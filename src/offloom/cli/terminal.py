"""Output for people: short tables, with units."""

import itertools
import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import typer

from offloom.core.io.labels import label

_MOST_ROWS = 25
_WIDEST_CELL = 60


def new_app(**settings: Any) -> typer.Typer:
    """A Typer application with plain help and plain errors."""
    return typer.Typer(
        add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False, **settings
    )


def printable(text: str) -> str:
    """Users' text with its control characters spelled out, so that it cannot steer a terminal."""
    return "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in text)


def cell(value: Any, column: str = "") -> str:
    """A value as a table shows it."""
    if column in ("start_s", "finish_s") and 1e3 <= value < 1e12:  # Such as seconds since 1970.
        return f"{value:,.3f}"
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return "-"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return f"{value:,.0f}" if 1e3 <= abs(value) < 1e7 else f"{value:.4g}"
    return printable(str(value))


def print_table(columns: Sequence[str], rows: Sequence[Sequence[Any]]) -> None:
    """Print all the rows."""
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for place, name in enumerate(columns):
        numeric = any(isinstance(row[place], int | float) for row in rows)
        title = Text(label(printable(name)))
        justify: Any = "right" if numeric else "left"
        table.add_column(title, justify=justify, max_width=_WIDEST_CELL, overflow="fold")
    for row in rows:
        table.add_row(*(Text(cell(x, name)) for x, name in zip(row, columns, strict=False)))
    # Rich would cut digits off to fit a narrow terminal.
    Console(width=1000).print(table)


def print_parts(parts: Iterable[Any]) -> None:
    """A report's paragraphs and tables."""
    from offloom.study.output.content import Sheet, cell_text

    for part in parts:
        if isinstance(part, Sheet):
            rows = [
                [x if isinstance(x, int | float) else cell_text(x) for x in row]
                for row in part.rows
            ]
            print_table(part.columns, rows)
            print_sentences([f"{part.caption}\n"] if part.caption else [])
        elif isinstance(part, str):
            print_sentences([part])


def print_some(columns: Sequence[str], rows: Sequence[Sequence[Any]], where_all: str) -> None:
    """Print the first rows of a table, and say where the rest are."""
    if rows:
        print_table(columns, rows[:_MOST_ROWS])
        if len(rows) > _MOST_ROWS:
            print_sentences([f"... and {len(rows) - _MOST_ROWS:,} more rows; {where_all}"])
        print()


def print_decisions(columns: Sequence[str], rows: Sequence[Sequence[Any]]) -> None:
    """Print the first rows of a plan's table."""
    print_some(columns, rows, "--out FILE.csv writes them all")


def print_metrics(metrics: Mapping[str, Any]) -> None:
    """Print the metrics that are single values."""
    scalars = [(label(k), v) for k, v in metrics.items() if not isinstance(v, list | dict)]
    if scalars:
        print_table(("metric", "value"), scalars)


def print_sentences(sentences: Iterable[str], err: bool = False) -> None:
    """Print the first few sentences and count the rest, on standard error if `err`."""
    remaining = iter(sentences)
    for sentence in itertools.islice(remaining, _MOST_ROWS):
        typer.echo(printable(sentence), err=err)
    if more := sum(1 for _ in remaining):
        typer.echo(f"... and {more:,} more", err=err)
