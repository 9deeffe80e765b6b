"""The one list of papers."""

import pkgutil
import re
from dataclasses import replace

from offloom.core.errors import require_known
from offloom.papers.experiment import Experiment, Paper

PAPERS = ("sage", "rmappo", "dsac-t")


def find_paper(name: str) -> Paper:
    """The paper of this name, in any letter case. Raises `InputError` if there is none."""
    require_known(str(name).lower(), PAPERS, "paper")
    return pkgutil.resolve_name(f"{__package__}.{name.lower().replace('-', '_')}:PAPER")


def experiments_of(paper: str, experiment: str | None, preset: str) -> list[Experiment]:
    """All of a paper's experiments, or the one named, at a preset's budget."""
    found = find_paper(paper)
    require_known(preset, found.budgets, "preset")
    named = {declare.__name__.replace("_", "-"): declare for declare in found.experiments}
    names = [*named] if experiment is None else [_as_listed(str(experiment))]
    require_known(names[0], named, "experiment")
    return [replace(named[name](found.budgets[preset]), name=name) for name in names]


def _as_listed(typed: str) -> str:
    """`Fig. 5`, `figure5` and `Table I` as `figure-5` and `table-1`."""
    if match := re.fullmatch(r"(table|fig)(?:ure)?[-_. ]*(\d+|i)", typed.lower().strip()):
        return f"{'table' if match[1] == 'table' else 'figure'}-{match[2].replace('i', '1')}"
    return typed.lower()
