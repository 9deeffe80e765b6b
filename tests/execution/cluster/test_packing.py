"""Users' modules as people write them, on real workers."""

import importlib
import sys

import pytest

import offloom
from offloom.workflow import profile, run
from tests.execution.sites import chain, site

MODULE = """
import dataclasses, enum, functools, threading
TABLE, SCALE, READS = bytes(10**6), 1, []
class Command(enum.Enum):
    STOP = 1
@dataclasses.dataclass
class Track:
    command: Command
    made = 0
    def __post_init__(self):
        Track.made += 1
    def size(self):
        return SCALE * len(TABLE)
@functools.cache
def model():
    return object()
def camera():
    READS.append(1)
def detect(_):
    assert model() is model() and READS
    return Track(Command.STOP)
def forward(track):
    return track
def act(track):
    Track(Command.STOP), Track(Command.STOP)
    return track, track.command is Command.STOP, Track.made
TASKS = {"detect": detect, "forward": forward, "act": act}
"""


@pytest.fixture
def mine(tmp_path, monkeypatch):
    (tmp_path / "my_tasks.py").write_text(MODULE)
    monkeypatch.syspath_prepend(tmp_path)
    yield importlib.import_module("my_tasks")
    del sys.modules["my_tasks"]


def test_classes_travel_once_and_each_node_keeps_its_own_state(cluster, mine):
    instance = site(chain(detect="rover", forward="cloud", act="edge", period_s=0.02))
    inputs = {"job": mine.camera}
    result = run(
        instance, offloom.plan(instance), mine.TASKS, inputs, cluster, frames=3, replan=False
    )
    track, same_class, made = result.outputs["job"]["act"]
    assert (type(track), same_class, made) == (mine.Track, True, 2 * len(result.frames))
    assert max(x["bits"] for x in result.transfers) < 8 * 500
    mine.SCALE = 7
    assert (track.size(), mine.Track.made) == (7 * 10**6, 0)


def test_a_profile_counts_an_output_without_its_class(cluster, mine):
    instance = site(chain(detect="rover", act="rover"))
    measured = profile(instance, mine.TASKS, {"job": mine.camera}, cluster, repeats=1)
    assert measured.workflows[0].tasks[0].output_bits < 8 * 500


def test_if_one_node_must_import_a_module_all_do_and_afresh(cluster, mine, tmp_path, caplog):
    locked = MODULE.replace(
        "def act(track):", "LOCK = threading.Lock()\ndef act(track, lock=LOCK):"
    )
    (tmp_path / "my_tasks.py").write_text(locked)
    importlib.reload(mine)
    cluster.run(lambda folder=str(tmp_path): __import__("sys").path.append(folder))
    instance = site(chain(detect="rover", act="edge"))
    for _ in range(2):
        result = run(instance, offloom.plan(instance), mine.TASKS, {"job": mine.camera}, cluster)
        assert result.outputs["job"]["act"][1:] == (True, 2)
    assert "cannot pickle '_thread.lock' object). So each worker imports" in caplog.text
