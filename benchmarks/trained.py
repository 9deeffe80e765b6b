"""The training runs behind the shipped policies and their figures.

`python -m benchmarks.trained [PROBLEM [METHOD]]` rebuilds the shipped policies. Runs are kept
under `runs/`, so a stopped command resumes.
"""

import shutil
import sys
from pathlib import Path

import offloom
from offloom import catalog
from offloom.core.learned import shipped_folder
from offloom.core.policy import MANIFEST, MODEL

SEEDS = (0, 1, 2)
"""Reported training seeds. Settings are tuned on seeds from 100 up."""


def trained(problem: str, method: str, seed: int, variant: str = "", **settings: object) -> Path:
    """The folder of a finished `quick` run. `variant` names any change of settings."""
    folder = Path("runs", problem, "-".join(filter(None, (method, variant, str(seed)))))
    return offloom.train(method, folder, problem=problem, seed=seed, settings=settings)


def ship(problem: str, method: str) -> None:
    """The first seed's policy ships, however the others score."""
    run, target = trained(problem, method, SEEDS[0]), shipped_folder(problem, method)
    target.mkdir(parents=True, exist_ok=True)
    for name in (MODEL, MANIFEST):
        shutil.copyfile(run / name, target / name)


if __name__ == "__main__":
    for problem in sys.argv[1:2] or catalog.BUILT_IN:
        for method in sys.argv[2:] or catalog.find(problem).load_recipes():
            ship(problem, method)
