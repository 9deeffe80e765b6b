"""Training a job to the end in a folder, from wherever it was last saved."""

import logging
import time
from pathlib import Path

from rich.console import Console
from rich.progress import Progress, TextColumn, TimeElapsedColumn

from offloom.core.errors import InputError
from offloom.core.io.files import PathLike
from offloom.core.policy import MANIFEST, read_policy
from offloom.learn.common.learner import RETURN
from offloom.learn.export import export_policy
from offloom.learn.recipe import Job, Recipe
from offloom.learn.storage.checkpoint import load_checkpoint, save_checkpoint
from offloom.learn.storage.folder import CHECKPOINT, claim, recorded_precision
from offloom.learn.storage.log import Log
from offloom.learn.storage.provenance import Provenance
from offloom.learn.storage.tensorboard import TensorBoardWriter

LOG_ROWS = 200
EVALUATIONS = 20
SECONDS_BETWEEN_SAVES = 20.0
# A large replay is saved more rarely, so that saving stays a small part of the time.
WORK_PER_SAVE = 30

_notices = logging.getLogger(__name__)


class Run:
    """The training of one job in a folder, with logs, checkpoints and an exported policy.

    Parameters
    ----------
    recipe
        Builds the learner, at once.
    job
        The settings, seed and instances.
    folder
        New, empty, or that of this same job. Nothing is written before `finish`.

    Examples
    --------
    >>> from offloom.learn.dqn import Dqn, DqnSettings
    >>> recipe = Recipe(DqnSettings, {}, lambda job: Dqn("CartPole-v1", job.settings))
    >>> run = Run(recipe, Job("pole", "dqn", DqnSettings(steps=300)), "runs/pole")
    >>> run.learner.progress  # run.finish() would train it.
    0.0
    """

    def __init__(self, recipe: Recipe, job: Job, folder: PathLike) -> None:
        self.recipe, self.job, self.folder = recipe, job, Path(folder)
        self.learner = recipe.build(job)
        self.log = Log()
        self.state = {"learner": self.learner, "log": self.log}

    def finish(self, progress: bool = False, resume: bool = False) -> None:
        """Start or resume, train for the rest of the budget, and export the policy.

        Parameters
        ----------
        progress
            Show a progress bar on standard error. False by default.
        resume
            Go on with a run that other code may have trained. False by default.

        Raises
        ------
        InputError
            The folder holds something else or is in use, its checkpoint is damaged, the code has
            changed, or the disk is full.
        DivergedError
            A loss or a weight is no longer finite. The last checkpoint stays.
        """
        with claim(self.folder, self.job, self.learner.precision) as self.id:
            self.learner.precision = recorded_precision(self.folder)
            provenance = Provenance(self.folder, self.recipe.source_digests())
            saved, exported = ((self.folder / name).exists() for name in (CHECKPOINT, MANIFEST))
            if saved or exported:
                provenance.check_resumable(exported, resume)
            if saved:
                load_checkpoint(self.folder / CHECKPOINT, self.state, self.id)
            if self._has_policy():
                _notices.warning("%s: the run finished before; nothing was trained.", self.folder)
                return
            if saved:
                provenance.record_resumed()
                share, steps = 100 * self.learner.progress, f"{self.learner.steps:,}"
                _notices.warning("Resuming at %.0f%% of the run, after %s steps.", share, steps)
            else:
                provenance.record_start()
            if self.learner.progress < 1:
                self._train(progress)
            export = self.recipe.export(self.learner, self.job)
            export_policy(export, self.folder, self.job.problem, self.job.method)

    def _has_policy(self) -> bool:
        try:
            read_policy(self.folder, self.job.problem)
        except InputError:
            return False
        return True

    def _train(self, progress: bool) -> None:
        learner = self.learner
        own = TimeElapsedColumn(), TextColumn("{task.fields[score]}")
        columns, console = (*Progress.get_default_columns(), *own), Console(stderr=True)
        bar = Progress(*columns, console=console, disable=not progress, refresh_per_second=2)
        # Events that were logged after the checkpoint will be logged again.
        tensorboard = TensorBoardWriter(
            self.folder / "tensorboard", learner.steps + bool(learner.steps)
        )
        due = time.monotonic() + SECONDS_BETWEEN_SAVES
        if self.recipe.evaluate and learner.steps == 0:
            tensorboard.add(0, self.log.end_row(learner, self.recipe.evaluate(learner, self.job)))
        with bar:
            task = bar.add_task(self.job.method, total=1, score="")
            bar.update(task, completed=learner.progress)
            while (before := learner.progress) < 1:
                self.log.include(learner.advance())
                if self._passed_mark(before, LOG_ROWS):
                    tensorboard.add(learner.steps, self.log.end_row(learner, self._scores(before)))
                    score = self.log.latest(RETURN)
                    shown = "" if score is None else f"return {score:.4g}"
                    bar.update(task, completed=learner.progress, score=shown)
                if learner.progress == 1 or time.monotonic() >= due:
                    due = self._save()

    def _passed_mark(self, before: float, marks: int) -> bool:
        """Whether the last round passed one of so many marks, spread evenly over the run."""
        return int(self.learner.progress * marks) > int(before * marks)

    def _scores(self, before: float) -> dict[str, float]:
        if self.recipe.evaluate and self._passed_mark(before, EVALUATIONS):
            return dict(self.recipe.evaluate(self.learner, self.job))
        return {}

    def _save(self) -> float:
        """Write the logs and the checkpoint, and return when the next save is due."""
        self.log.write(self.folder)
        start = time.monotonic()
        save_checkpoint(self.folder / CHECKPOINT, self.state, self.id)
        now = time.monotonic()
        return now + max(SECONDS_BETWEEN_SAVES, WORK_PER_SAVE * (now - start))
