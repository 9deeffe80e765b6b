"""The training runs that experiments need, each trained once."""

import contextlib
import functools
import hashlib
import json
from collections import defaultdict, deque
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from offloom import catalog
from offloom.core.digests import digest
from offloom.core.errors import InputError, OffloomError
from offloom.core.io.files import read_json
from offloom.core.policy import MANIFEST
from offloom.core.schema import Schema
from offloom.papers.experiment import Trained
from offloom.study.analysis.notices import announce
from offloom.study.runner.execution import WorkerLostError, Workers
from offloom.study.runner.progress import progress_bar
from offloom.study.training import require_train_extra, train


class _TrainingRequest(NamedTuple):
    problem: str
    trained: Trained
    seed: int
    folder: Path
    resume: bool


class Runs:
    """The training runs under `out`, named after code and settings, so a change trains anew."""

    def __init__(self, problem: str, out: Path, resume: bool = False) -> None:
        require_train_extra()
        self.problem, self.resume = problem, resume
        self.root = out.absolute() / "runs"
        self.reused = {"finished": 0, "resumed": 0, "other_code": 0, "needed": 0}
        """How many of the runs that `train` needed were finished or begun, and by other code."""
        self._recipes = catalog.find(problem).load_recipes()
        self._group = functools.cache(self._group_of)
        self._earlier = functools.cache(self._earlier_runs)

    def folders(self, trained: Trained) -> list[Path]:
        """The folder of each seed's run, whether or not it is trained yet."""
        recipe = self._recipes[trained.method]
        settings = recipe.configure(trained.preset, trained.settings)
        key = _key(settings)
        return [self._folder(trained.method, key, seed) for seed in range(trained.seeds)]

    def _group_of(self, method: str) -> Path:
        """The folder for the runs that today's code trains."""
        return self.root / f"{self.problem}-{digest(self._recipes[method].source_digests())}"

    def _folder(self, method: str, key: str, seed: int) -> Path:
        """Today's folder; or, on request, that of any code: a finished one, then the latest."""
        own = self._group(method) / f"{method}-{key}-{seed}"
        if not self.resume:
            return own
        found = self._earlier(method).get((key, seed), [])
        return max(found, key=lambda x: (_finished(x), x == own, x.stat().st_mtime), default=own)

    def _earlier_runs(self, method: str) -> dict[tuple[str, int], list[Path]]:
        """The runs that were there at first, by seed and by their settings as read today.

        A folder's name does not serve, since it changes whenever a recipe gains a setting.
        """
        from offloom.learn.storage.folder import RECORD, Record

        found = defaultdict(list)
        for path in self.root.glob(f"{self.problem}-*/{method}-*/{RECORD}"):
            # A run that today's recipe cannot read is no run of it.
            with contextlib.suppress(InputError):
                record = Record.parse(read_json(path))
                if record.method == method and not record.instances:
                    settings = self._recipes[method].settings.parse(record.settings)
                    found[_key(settings), record.seed].append(path.parent)
        return found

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
        """Train, or finish, those of the wanted runs that are not finished."""
        from offloom.learn.storage.folder import CHECKPOINT

        requests = {
            folder: _TrainingRequest(self.problem, trained, seed, folder, self.resume)
            for trained in wanted
            for seed, folder in enumerate(self.folders(trained))
        }
        waiting = deque(request for folder, request in requests.items() if not _finished(folder))
        title, done = "Training" if progress else None, len(requests) - len(waiting)
        resumed = sum((request.folder / CHECKPOINT).exists() for request in waiting)
        other = sum(x.folder.parent != self._group(x.trained.method) for x in requests.values())
        self.reused.update(finished=done, resumed=resumed, other_code=other, needed=len(requests))
        announce(self.reuse_sentences())
        with progress_bar(title, len(requests), done) as advance:
            results = workers.run(_train, lambda: waiting.popleft() if waiting else None, long=True)
            for request, result in results:
                if isinstance(result, WorkerLostError):
                    raise OffloomError(f"{request.folder}: {result}; try fewer workers")
                if not _finished(request.folder):
                    raise InputError(
                        f"{request.folder}: was trained on a node that does not share it; give an "
                        "--out that every node sees"
                    )
                advance(1)


def _key(settings: Schema) -> str:
    text = json.dumps(settings.model_dump(mode="json"), sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()[:10]


def _finished(folder: Path) -> bool:
    return (folder / MANIFEST).exists()


def _train(request: _TrainingRequest) -> None:
    from offloom.learn.storage.folder import CHECKPOINT

    problem, trained, seed, folder, resume = request
    options = {"problem": problem, "preset": trained.preset, "seed": seed, "resume": resume}
    train(trained.method, folder, settings=trained.settings, **options)  # type: ignore[arg-type]
    (folder / CHECKPOINT).unlink(missing_ok=True)  # A replay can take gigabytes.
