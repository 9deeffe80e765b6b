"""`python -m benchmarks.speed [PROBLEM]... [SECTION]...` prints the table of `speed.md`."""

import contextlib
import logging
import os
import sys
import tempfile

from benchmarks.harness import machine, print_table
from benchmarks.speed import sections
from benchmarks.speed.inputs import FIRST_SEED
from benchmarks.speed.processes import CAP_S
from benchmarks.speed.rows import COLUMNS
from offloom.catalog import BUILT_IN


def main(names: list[str]) -> None:
    known = [*BUILT_IN, *sections.SECTIONS]
    if unknown := set(names) - set(known):
        sys.exit(f"unknown problem or section {unknown.pop()}; use {', '.join(known)}")
    problems = [name for name in BUILT_IN if name in names] or list(BUILT_IN)
    chosen = [name for name in sections.SECTIONS if name in names] or list(sections.SECTIONS)
    print(
        f"From `{' '.join(['python -m benchmarks.speed', *names])}` on {machine()}, "
        f"with a load average of {os.getloadavg()[0]:.1f} at the start.\n"
        f"Seeds start at {FIRST_SEED:,}, and a method's command is stopped after {CAP_S} s."
    )
    logging.disable(logging.WARNING)  # Policies would repeat that these sizes are new to them.
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        rows = sections.measure(problems, chosen)
        print_table("Small / paper-size / ten times", COLUMNS, rows)


main(sys.argv[1:])
