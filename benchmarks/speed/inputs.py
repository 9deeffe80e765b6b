"""Each problem's three sizes, as instances and as the files that its importer reads."""

import itertools
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import offloom
from offloom.core.io.files import write_csv, write_json
from offloom.core.schema import Instance

FIRST_SEED = 2_000_000
SIZES = {
    "dispatch": [
        {"sensors": 4, "executors": 6, "tasks": 4},
        {"sensors": 8, "executors": 12, "tasks": 8},
        {"sensors": 80, "executors": 120, "tasks": 80},
    ],
    "workflow": [
        {"robots": 2, "tasks": 4},
        {"robots": 10, "tasks": 10},
        {"robots": 100, "tasks": 10},
    ],
    "ris": [
        {"users": 3, "antennas": 2, "cells": 16},
        {"users": 10, "antennas": 8, "cells": 128},
        {"users": 100, "antennas": 8, "cells": 128},
    ],
}


def instance_files(problem: str) -> list[Path]:
    files = [Path(f"{problem}-{place}.json") for place in range(len(SIZES[problem]))]
    for seed, file, size in zip(itertools.count(FIRST_SEED), files, SIZES[problem]):
        offloom.generate(problem, seed, **size).save(file)
    return files


class Source(NamedTuple):
    """The arguments of an importer's command, each by the name of its parameter."""

    positional: dict[str, Any]
    options: dict[str, Any]

    def words(self) -> list[Any]:
        given = (x if isinstance(x, list) else [x] for x in self.positional.values())
        flags = (f"--{key.replace('_', '-')}={value}" for key, value in self.options.items())
        return [*itertools.chain(*given), *flags]


def _tables(instance: Any) -> Source:
    further = {"tasks": ["weight", "deadline_s"], "executors": ["speed_mps"], "sensors": []}
    for kind, fields in further.items():
        rows = (
            [each.id, *each.position_m, *(getattr(each, field) for field in fields)]
            for each in getattr(instance, kind)
        )
        write_csv(f"{kind}.csv", ["id", "x", "y", *fields], rows)
    return Source({}, {kind: Path(f"{kind}.csv") for kind in further})


def _wfformat(instance: Any) -> Source:
    """All the robots' tasks in one file."""
    tasks = {}
    for flow in instance.workflows:
        for task in flow.tasks:
            name = f"{flow.id}-{task.id}"
            seconds = task.cycles / 1e9
            tasks[name] = {"name": name, "runtimeInSeconds": seconds, "parents": [], "files": []}
        for arc in flow.dependencies:
            parent, child = (tasks[f"{flow.id}-{end}"] for end in (arc.source, arc.target))
            file = {"name": f"{parent['name']}-{child['name']}", "sizeInBytes": 250_000}
            parent["files"].append(file | {"link": "output"})
            child["files"].append(file | {"link": "input"})
            child["parents"].append(parent["name"])
    graph = {"name": "floor", "schemaVersion": "1.4", "workflow": {"tasks": list(tasks.values())}}
    write_json("floor.json", graph)
    return Source({"files": [Path("floor.json")]}, {"nodes": 16})


def _channels(instance: Any) -> Source:
    np.savez("channels.npz", **dict(zip("dgH", instance.arrays.channels(), strict=True)))
    axes = {"direct": "d:user,antenna", "to_surface": "g:user,cell"}
    axes |= {"surface_to_bs": "H:antenna,cell"}
    levels = ("noise_w", "surface_noise_w", "surface_power_max_w")
    options = axes | {name: getattr(instance.arrays.site, name) for name in levels}
    return Source({"path": Path("channels.npz")}, options)


def write_source(instance: Instance) -> Source:
    """Write what a user would bring to import an instance of this size."""
    writers = {"dispatch": _tables, "workflow": _wfformat, "ris": _channels}
    return writers[instance.problem](instance)
