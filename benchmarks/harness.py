"""Timing and printing that the benchmarks share."""

import logging
import os
import platform
import re
import resource
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import TypeVar

T = TypeVar("T")


def median_seconds(call: Callable[[], object], budget_s: float = 0.2, least: int = 3) -> float:
    """The median wall time of warm calls: at least `least`, and as many as fit the budget."""
    call()
    times: list[float] = []
    stop = time.perf_counter() + budget_s
    while len(times) < least or time.perf_counter() < stop:
        times.append(timed(call)[1])
    return statistics.median(times)


def timed(call: Callable[[], T]) -> tuple[T, float]:
    start = time.perf_counter()
    result = call()
    return result, time.perf_counter() - start


def run_cli(*arguments: object, env: Mapping[str, str] | None = None) -> str:
    """Run the command line, and return what it said on standard error."""
    command = [sys.executable, "-m", "offloom", *map(str, arguments)]
    variables = {**os.environ, **(env or {})}
    return subprocess.run(command, check=True, capture_output=True, text=True, env=variables).stderr


def peak_memory_mb(usage: resource.struct_rusage | None = None) -> float:
    """The most memory that a process has held: this one, or the one that `usage` describes."""
    unit = 1 if sys.platform == "darwin" else 1024
    return (usage or resource.getrusage(resource.RUSAGE_SELF)).ru_maxrss * unit / 1e6


def duration(seconds: float) -> str:
    for unit, scale in (("s", 1.0), ("ms", 1e-3)):
        if seconds >= scale:
            return f"{seconds / scale:.3g} {unit}"
    return f"{seconds * 1e6:.3g} µs"


def print_table(title: str, columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print Markdown, ready for the docs."""
    print(f"\n### {title}\n")
    print("| " + " | ".join(columns) + " |\n|" + " --- |" * len(columns))
    for row in rows:
        print("| " + " | ".join(map(str, row)) + " |", flush=True)


def machine() -> str:
    listing = Path("/proc/cpuinfo")
    named = listing.exists() and re.search(r"model name\s*: (.*)", listing.read_text())
    processor = named[1] if named else platform.machine()
    return f"{processor}, {os.cpu_count()} cores, Python {platform.python_version()}"


def run_sections(*sections: Callable[[], None]) -> None:
    """Run the sections named on the command line, or all of them."""
    by_name = {section.__name__: section for section in sections}
    if unknown := set(sys.argv[1:]) - set(by_name):
        sys.exit(f"unknown section {unknown.pop()}; use {', '.join(by_name)}")
    logging.disable(logging.WARNING)  # Timed calls would repeat their notices.
    print(machine())
    for name in sys.argv[1:] or by_name:
        by_name[name]()
