"""Each stated limit, just above its value."""

import numpy as np
import pytest

import offloom
from offloom.workflow import import_files
from offloom.workflow.importers.tracks import robots
from offloom.workflow.importers.tracks.files import RecordedTrack
from offloom.workflow.schema import Dependency, Placement, Task
from tests.workflow.cases import drifting_robot, layered

# Entries that are models already are not validated again, which keeps these tests quick.
TASK, ARC = Task.parse({"id": "t"}), Dependency.parse({"from": "a", "to": "b"})


def flows(count, tasks=1, dependencies=0):
    flow = {"id": "w", "tasks": [TASK] * tasks, "dependencies": [ARC] * dependencies}
    return {"workflows": [flow] * count}


def nodes(count, **fields):
    return {"nodes": [{"id": "n"} | fields] * count}


@pytest.mark.parametrize(
    ("changes", "complaint"),
    [
        (lambda: nodes(1001), "nodes: has too many entries; give at most 1,000"),
        (lambda: flows(1, tasks=50_001), "tasks: has too many entries; give at most 50,000"),
        (lambda: flows(3, tasks=16_667), "50,001 tasks and the limit is 50,000"),
        (lambda: flows(1, dependencies=500_001), "give at most 500,000"),
        (lambda: flows(3, dependencies=166_667), "500,001 dependencies and the limit is 500,000"),
        (lambda: nodes(1000) | flows(1, tasks=10_001), "the limit is 10,000,000"),
        (
            lambda: nodes(1, track={"time_s": [0.0] * 1_000_001, "position_m": []}),
            "time_s: has too many entries; give at most 1,000,000",
        ),
        (lambda: {"radio": {"samples": 201}}, "samples: 201 is not allowed; use at most 200"),
    ],
)
def test_instances(changes, complaint):
    with pytest.raises(offloom.InputError, match=complaint):
        offloom.load(drifting_robot() | changes())


@pytest.mark.parametrize(("robots", "tasks"), [(996, 1), (3, 16_667), (995, 11), (900, 900)])
def test_the_generator(robots, tasks):
    with pytest.raises(offloom.InputError, match="ask for fewer"):
        offloom.generate("workflow", robots=robots, tasks=tasks)


def test_exact():
    assert offloom.plan(layered(0, 30, 2), "exact", steps=1).violations() == []
    with pytest.raises(offloom.InputError, match="at most 30 tasks and this instance has 31"):
        offloom.plan(layered(0, 31, 2), "exact")


def test_a_plan():
    entry = Placement(workflow="w", task="a", node="r")
    with pytest.raises(offloom.InputError, match="give at most 400,000"):
        offloom.check(drifting_robot(), {"schedule": [entry] * 400_001})


@pytest.mark.parametrize(
    ("mebibytes", "read"), [(200, import_files), (50, offloom.workflow.read_tracks)]
)
def test_file_sizes(mebibytes, read, tmp_path):
    with (tmp_path / "huge").open("wb") as file:
        file.truncate(mebibytes * 2**20 + 1)
    with pytest.raises(offloom.InputError, match=f"larger than the limit of {mebibytes} MiB"):
        read(tmp_path / "huge")


def test_an_imported_graph(tmp_path):
    (tmp_path / "flow").write_text(f"digraph {{{','.join(map(str, range(50_001)))} unread [")
    with pytest.raises(offloom.InputError, match="has more than 50,000 tasks"):
        import_files(tmp_path / "flow")


@pytest.mark.parametrize(
    ("vehicles", "readings", "complaint"),
    [
        (1, 1_000_001, "'van' has 1,000,001 readings and the limit is 1,000,000"),
        (1000, 1, "1,000 vehicles make more than 1,000 nodes"),
    ],
)
def test_imported_tracks(vehicles, readings, complaint, tmp_path, monkeypatch):
    track = RecordedTrack("van", np.arange(readings), np.zeros((readings, 2)))
    monkeypatch.setattr(robots, "read_track_files", lambda *_: [[track] * vehicles])
    (tmp_path / "flow").write_text("digraph {a}")
    with pytest.raises(offloom.InputError, match=complaint):
        import_files(tmp_path / "flow", nodes=1, tracks="van.csv")
