"""The training runs that experiments need, each trained once."""

import hashlib
import json
from collections import deque
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from offloom import catalog
from offloom.core.digests import digest
from offloom.core.errors import InputError, OffloomError
from offloom.papers.experiment import Trained
from offloom.study.analysis.notices import announce
from offloom.study.runner.execution import WorkerLostError, Workers
from offloom.study.runner.progress import progress_bar
from offloom.study.training import require_train_extra, train


class _Order(NamedTuple):
    problem: str
    trained: Trained
    seed: int
    folder: Path
    resume: bool


class Runs:
    """Folders named after the code and the settings, so that a change trains anew."""

    def __init__(self, problem: str, out: Path, resume: bool = False) -> None:
        require_train_extra()
        self.problem, self.resume = problem, resume
        self.root = out.absolute() / "runs"
        self.reused = {"finished": 0, "resumed": 0, "other_code": 0, "needed": 0}
        """How many of the runs that `train` needed were finished or begun, and by other code."""
        self._code: dict[str, str] = {}

    def folders(self, trained: Trained) -> list[Path]:
        recipe = catalog.find(self.problem).load_recipes()[trained.method]
        settings = recipe.configure(trained.preset, trained.settings).model_dump(mode="json")
        key = hashlib.sha256(json.dumps(settings, sort_keys=True).encode()).hexdigest()[:10]
        names = (f"{trained.method}-{key}-{seed}" for seed in range(trained.seeds))
        return [self._found(self._group(trained.method) / name) for name in names]

    def _group(self, method: str) -> Path:
        if method not in self._code:
            recipe = catalog.find(self.problem).load_recipes()[method]
            self._code[method] = digest(recipe.source_digests())
        return self.root / f"{self.problem}-{self._code[method]}"

    def _found(self, folder: Path) -> Path:
        """`folder`; or, on request and if there is none, the latest such run of other code."""
        if not self.resume or folder.exists():
            return folder
        others = self.root.glob(f"{self.problem}-*/{folder.name}")
        return max(others, key=lambda run: run.stat().st_mtime, default=folder)

    def reuse_sentences(self) -> list[str]:
        """How much of the training was done before, if any was."""
        sentence = (
            "Of {needed} training runs, {finished} were finished before and are reused, and "
            "{resumed} went on from a checkpoint."
        )
        if self.reused["other_code"]:
            sentence += " Resumed as asked: {other_code} of them come from other code than today's."
        told = self.reused["finished"] or self.reused["resumed"]
        return [sentence.format(**self.reused)] if told else []

    def train(self, wanted: Iterable[Trained], workers: Workers, progress: bool) -> None:
        from offloom.learn.storage.folder import CHECKPOINT

        orders = {
            folder: _Order(self.problem, trained, seed, folder, self.resume)
            for trained in wanted
            for seed, folder in enumerate(self.folders(trained))
        }
        waiting = deque(order for folder, order in orders.items() if not _finished(folder))
        title, done = "Training" if progress else None, len(orders) - len(waiting)
        resumed = sum((order.folder / CHECKPOINT).exists() for order in waiting)
        other = sum(x.folder.parent != self._group(x.trained.method) for x in orders.values())
        self.reused.update(finished=done, resumed=resumed, other_code=other, needed=len(orders))
        announce(self.reuse_sentences())
        with progress_bar(title, len(orders), done) as advance:
            results = workers.run(_train, lambda: waiting.popleft() if waiting else None, long=True)
            for order, result in results:
                if isinstance(result, WorkerLostError):
                    raise OffloomError(f"{order.folder}: {result}; try fewer workers")
                if not _finished(order.folder):
                    raise InputError(
                        f"{order.folder}: was trained on a node that does not share it; give an "
                        "--out that every node sees"
                    )
                advance(1)


def _finished(folder: Path) -> bool:
    from offloom.core.policy import MANIFEST

    return (folder / MANIFEST).exists()


def _train(order: _Order) -> None:
    from offloom.learn.storage.folder import CHECKPOINT

    problem, trained, seed, folder, resume = order
    options = {"problem": problem, "preset": trained.preset, "seed": seed, "resume": resume}
    train(trained.method, folder, settings=trained.settings, **options)  # type: ignore[arg-type]
    (folder / CHECKPOINT).unlink(missing_ok=True)  # A replay can take gigabytes.
