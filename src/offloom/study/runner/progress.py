"""Progress on standard error: a bar on a terminal, and an occasional line in a log."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.markup import escape
from rich.progress import MofNCompleteColumn, Progress

_SECONDS_BETWEEN_LINES = 30

_log = logging.getLogger(__name__)


@contextmanager
def progress_bar(title: str | None, total: int, done: int = 0) -> Iterator[Callable[[int], None]]:
    """Yield a function that adds to what is done. Without a title, nothing shows."""
    console = Console(stderr=True)
    bar = Progress(
        *Progress.get_default_columns(),
        MofNCompleteColumn(),
        console=console,
        transient=True,
        refresh_per_second=2,
        redirect_stdout=False,
        disable=not (title and console.is_terminal),
    )
    task = bar.add_task(escape(title or ""), total=total, completed=done)
    due = time.monotonic() + _SECONDS_BETWEEN_LINES

    def advance(count: int) -> None:
        nonlocal due
        bar.advance(task, count)
        if title and bar.disable and time.monotonic() > due:
            due = time.monotonic() + _SECONDS_BETWEEN_LINES
            _log.info("%s: %s of %s done.", title, f"{bar.tasks[0].completed:,}", f"{total:,}")

    with bar:
        yield advance
