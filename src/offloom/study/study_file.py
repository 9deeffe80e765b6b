"""A comparison described in a TOML file."""

import glob
import os
from pathlib import Path
from typing import Any

from pydantic import Field, model_validator

from offloom import catalog
from offloom.core.errors import InputError, prefix_errors, require_known, short_repr
from offloom.core.io.files import PathLike, read_toml
from offloom.core.schema import FORMAT_VERSION, Count, Name, Schema, Seed, Version
from offloom.study.methods import Entry


class _Method(Schema):
    name: Name
    method: Name | None = None
    runs: list[Name] = Field(default_factory=list)
    options: dict[str, Any] = Field(default_factory=dict)

    @model_validator(mode="before")
    @classmethod
    def _a_name_alone(cls, given: Any) -> Any:
        return {"name": given} if isinstance(given, str) else given


class _Study(Schema):
    version: Version = FORMAT_VERSION
    problem: Name
    instances: list[Name] = Field(default_factory=list)
    methods: list[_Method] = Field(default_factory=list)
    cases: Count | None = None
    seed: Seed = 0
    scenario: dict[str, Any] = Field(default_factory=dict)
    sweep: dict[str, Any] = Field(default_factory=dict)
    method_options: dict[str, Any] = Field(default_factory=dict)


def read_study(path: PathLike) -> tuple[str | list[str], dict[str, Any]]:
    """The source and the keywords of `compare`. Paths start from the file's folder.

    A file names built-in methods and training runs, and never a function to import.
    """
    document, folder = read_toml(path), Path(path).parent
    with prefix_errors(path):
        study = _Study.parse(document)
        problem = catalog.find(study.problem.lower())
        with prefix_errors("scenario"):
            for option in study.scenario:
                require_known(option, problem.scenario_type.model_fields, "option")
        methods: dict[str, Entry] = {}
        for place, given in enumerate(study.methods):
            with prefix_errors(f"methods[{place}]"):
                if given.name in methods:
                    raise InputError(
                        f"{short_repr(given.name)} appears twice; give each its own name"
                    )
                methods[given.name] = Entry(_runs(given, problem.methods, folder), given.options)
        files = [file for pattern in study.instances for file in matching(pattern, folder)]
    keywords = study.model_dump(include={"cases", "seed", "sweep", "method_options"})
    return files or study.problem.lower(), keywords | study.scenario | {"methods": methods}


def _runs(given: _Method, built_in: Any, folder: Path) -> list[Any]:
    if given.method and given.runs:
        raise InputError("has both method and runs; keep one")
    if not given.runs:
        name = given.method or given.name
        if name.lower() in built_in:
            return [name]
        if not (folder / name).is_dir():
            if ":" in name:
                raise InputError(f"{short_repr(name)} is a function; give it with --method")
            require_known(name, built_in, "method")
    patterns = given.runs or [glob.escape(given.method or given.name)]
    runs = [Path(run) for pattern in patterns for run in matching(pattern, folder)]
    for run in runs:
        if not run.is_dir():
            raise InputError(f"runs: {short_repr(str(run))} is not a folder; name training runs")
    return [run.absolute() if len(run.parts) == 1 else run for run in runs]


def matching(pattern: str, folder: Path = Path()) -> list[str]:
    """The path itself if it exists, or else the paths that it matches, in order."""
    if os.path.exists(folder / pattern):  # noqa: PTH110 (false for any odd name)
        return [str(folder / pattern)]
    found = sorted(glob.glob(pattern, root_dir=folder))  # noqa: PTH207 (it may be absolute)
    if not found:
        raise InputError(f"{short_repr(pattern)} matches no file or folder; check the path")
    return [str(folder / match) for match in found]
