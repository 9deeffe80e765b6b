"""An edit counts if it can change a result. These edit a copy of offloom's source."""

import os
import shutil
import time
from importlib.machinery import PathFinder
from pathlib import Path

import pytest

import offloom
from offloom import catalog
from offloom.core import sources
from offloom.study.runner.trials import scoring_digest


@pytest.fixture
def edit(tmp_path, monkeypatch):
    """Adds a line to each file that matches, as if before this process began."""
    copy = tmp_path / "offloom"
    ignored = shutil.ignore_patterns("__pycache__", "trained")
    shutil.copytree(Path(offloom.__file__).parent, copy, ignore=ignored)
    monkeypatch.setattr(
        sources, "find_spec", lambda top: PathFinder.find_spec(top, [str(tmp_path)])
    )

    def add(*patterns, line="EDITED = 1"):
        files = [file for pattern in patterns for file in copy.glob(pattern)]
        assert files
        for file in files:
            file.write_text(f"{file.read_text('utf-8')}{line}\n", "utf-8")
            os.utime(file, (0, 0))

    sources._path_of.cache_clear()
    yield add
    sources._path_of.cache_clear()


@pytest.mark.parametrize("problem", catalog.BUILT_IN)
def test_cases_and_runs_follow_the_model_and_not_what_only_shows_it(problem, edit):
    def digests():
        recipes = catalog.find(problem).load_recipes().values()
        return [scoring_digest(problem), *(recipe.source_digests() for recipe in recipes)]

    def changed_by(*patterns, **line):
        before = digests()
        edit(*patterns, **line)
        cases, *runs = (old != new for old, new in zip(before, digests(), strict=True))
        return cases, set(runs)

    shows = ["*/plot/*.py", "**/figures.py", "**/output/*.py"]
    others = ["*/importers/**/*.py", "cli/**/*.py", "service/**/*.py", "learn/storage/log.py"]
    assert changed_by(*shows, *others) == (False, {False})
    assert changed_by("**/*.py", line="\n# A comment.") == (False, {False})
    assert changed_by(f"{problem}/model/cost.py") == (True, {True})
    assert changed_by(f"{problem}/scenarios/generator.py") == (True, {True})
    assert changed_by(f"{problem}/methods/planner/planner.py") == (True, {False})
    assert changed_by("learn/common/networks.py") == (False, {True})
    assert changed_by("learn/common/learner.py") == (False, {True})


def test_relative_imports_and_the_users_own_modules_are_followed(edit, tmp_path):
    for name in ("mine.py", "offloom/ris/model/added.py"):
        (tmp_path / name).touch()
    edit("ris/model/cost.py", line="import mine as m\nfrom .added import (  # Why.\n    x,\n)")
    assert {"mine", "offloom.ris.model.added"} <= sources.source_digests(
        "offloom.ris.model.cost"
    ).keys()


def test_work_done_after_an_edit_to_loaded_code_matches_no_other(edit, tmp_path, monkeypatch):
    old = scoring_digest("ris")
    edit("ris/model/cost.py")
    new = scoring_digest("ris")
    os.utime(tmp_path / "offloom/ris/model/cost.py", (time.time(), time.time()))
    assert len({old, new, scoring_digest("ris")}) == 3
