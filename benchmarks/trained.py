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
PRESETS = {("dispatch", "sage"): "varied"}
"""The presets that ship, where they are not `quick`."""


def trained(problem: str, method: str, seed: int, variant: str = "", **settings: object) -> Path:
    """The folder of a finished run of the preset that ships. `variant` names any change to it."""
    folder = Path("runs", problem, "-".join(filter(None, (method, variant, str(seed)))))
    preset = PRESETS.get((problem, method), "quick")
    return offloom.train(
        method, folder, problem=problem, preset=preset, seed=seed, settings=settings
    )


def untrained(problem: str, method: str, seed: int) -> Path:
    """The folder of the policy from which `trained` starts."""
    from offloom.learn.export import export_policy
    from offloom.learn.recipe import Job

    folder = Path("runs", problem, f"{method}-before-training-{seed}")
    recipe = catalog.find(problem).load_recipes()[method]
    job = Job(problem, method, recipe.configure(PRESETS.get((problem, method), "quick")), seed)
    folder.mkdir(parents=True, exist_ok=True)
    export_policy(recipe.export(recipe.build(job), job), folder, problem, method)
    return folder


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
