"""The one list of papers."""

import pkgutil
import re

from offloom.core.errors import require_known
from offloom.papers.experiment import Experiment, Paper

PAPERS = ("sage", "rmappo", "dsac-t")


def find_paper(name: str) -> Paper:
    require_known(str(name).lower(), PAPERS, "paper")
    return pkgutil.resolve_name(f"{__package__}.{name.lower().replace('-', '_')}:PAPER")


def experiments_of(paper: str, experiment: str | None, preset: str) -> list[Experiment]:
    """All of a paper's experiments, or the one named, at a preset's budget."""
    found = find_paper(paper)
    require_known(preset, found.budgets, "preset")
    experiments = [declare(found.budgets[preset]) for declare in found.experiments]
    if experiment is None:
        return experiments
    by_name = {each.name: each for each in experiments}
    name = _as_listed(str(experiment))
    require_known(name, by_name, "experiment")
    return [by_name[name]]


def _as_listed(typed: str) -> str:
    """`Fig. 5`, `figure5` and `Table I` as `figure-5` and `table-1`."""
    if match := re.fullmatch(r"(table|fig)(?:ure)?[-_. ]*(\d+|i)", typed.lower().strip()):
        return f"{'table' if match[1] == 'table' else 'figure'}-{match[2].replace('i', '1')}"
    return typed.lower()
