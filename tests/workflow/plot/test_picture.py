import itertools

import numpy as np
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg

import offloom
from offloom.workflow.scenarios.example import example


def drawn(plan):
    figure = plan.plot()
    FigureCanvasAgg(figure).draw()
    return figure


def tagged(figure, gid):
    return figure.findobj(lambda artist: artist.get_gid() == gid)


def spans(figure, gid):
    """Each bar's start, end and row."""
    [bars] = tagged(figure, gid)
    corners = [path.vertices[:4] for path in bars.get_paths()]
    return [(xy[:, 0].min(), xy[:, 0].max(), round(xy[:, 1].mean())) for xy in corners]


def lines(axes, label):
    [found] = [artist for artist in axes.collections if artist.get_label() == label]
    return found.get_segments()


def assert_apart(texts):
    boxes = [text.get_window_extent() for text in texts]
    assert not [(a, b) for a, b in itertools.combinations(boxes, 2) if a.overlaps(b)]


def one_workflow(tasks, nodes=({"id": "n", "cpu_hz": 1},), **fields):
    flow = {"id": "w", "tasks": tasks, **fields}
    return offloom.plan({"problem": "workflow", "nodes": list(nodes), "workflows": [flow]}, "heft")


@pytest.fixture(scope="module")
def hundred():
    plan = offloom.plan(offloom.generate("workflow", seed=1, robots=10, tasks=10), "greedy")
    return plan, drawn(plan)


def test_bars_match_the_schedule(hundred):
    plan, figure = hundred
    names = [label.get_text() for label in figure.axes[0].get_yticklabels()]
    found = [(start, finish, names[row]) for start, finish, row in spans(figure, "tasks")]
    rows = plan.to_dict()["schedule"]
    assert sorted(found) == sorted((row["start_s"], row["finish_s"], row["node"]) for row in rows)


def test_a_hundred_tasks_are_labelled_in_their_own_bars_without_overlap(hundred):
    plan, figure = hundred
    labels, axes = tagged(figure, "task label"), figure.axes[0]
    assert len(labels) >= 90
    assert_apart(labels)
    for panel in figure.axes:
        assert_apart(panel.get_yticklabels())
    assert_apart(figure.axes[1].texts)
    names = [label.get_text() for label in axes.get_yticklabels()]
    rows = plan.to_dict()["schedule"]
    for label in labels:
        (left, _), (right, _) = axes.transData.inverted().transform(label.get_window_extent())
        node = names[label.get_position()[1]]
        [under] = [r for r in rows if r["node"] == node and r["start_s"] < left < r["finish_s"]]
        assert under["task"].endswith(label.get_text())
        assert right < under["finish_s"]


def test_a_thousand_tasks_keep_every_bar_and_every_node_name():
    plan = offloom.plan(offloom.generate("workflow", robots=100, tasks=10), "heft")
    figure = drawn(plan)
    assert len(spans(figure, "tasks")) == 1000
    assert len(figure.axes[0].get_yticklabels()) == len(set(plan.schedule.node))
    assert_apart(figure.axes[0].get_yticklabels())
    assert max(figure.get_size_inches()) < 22


def test_tasks_that_run_at_once_get_lanes_of_their_own():
    bars = spans(offloom.plan(example(), "heft").plot(), "tasks")
    assert len({row for *_, row in bars}) > len(example().nodes)
    for a, b in itertools.combinations(bars, 2):
        assert a[2] != b[2] or a[1] <= b[0] + 1e-6 or b[1] <= a[0] + 1e-6


@pytest.mark.parametrize(("cycles", "expected"), [(2, [(0, 2, 0)]), (0, [])])
def test_tasks_of_zero_length_are_hidden(cycles, expected):
    figure = drawn(one_workflow([{"id": "start", "cycles": 0}, {"id": "work", "cycles": cycles}]))
    assert spans(figure, "tasks") == expected
    assert [label.get_text() for label in tagged(figure, "task label")] == ["work"] * len(expected)


def test_lateness_runs_from_the_deadline_to_the_end():
    figure = one_workflow([{"id": "a", "cycles": 5}], release_s=1, deadline_s=3).plot()
    assert (spans(figure, "workflows"), spans(figure, "late")) == ([(1, 6, 0)], [(4, 6, 0)])


@pytest.mark.filterwarnings("ignore:Glyph")
def test_awkward_ids_stay_text_and_apart(tmp_path):
    ids = ["$\\frac{$", "two\nlines", "W" * 400, "图像", "<b>&\x01", "7" * 90]
    plan = one_workflow([{"id": name, "cycles": 1} for name in ids])
    labels = tagged(drawn(plan), "task label")
    assert len(labels) == len(ids)
    assert_apart(labels)
    plan.plot(tmp_path / "plan.svg")
    assert "\x01" not in (tmp_path / "plan.svg").read_text(encoding="utf-8")


def test_the_floor_shows_tracks_forecasts_and_links():
    track = {"time_s": [0, 1], "position_m": [[90, 0], [100, 0]], "position_noise_m": 0}
    nodes = [
        {"id": "leaving", "kind": "robot", "track": track},
        {"id": "parked", "kind": "robot", "position_m": [0, 50]},
        {"id": "server", "cpu_hz": 1, "position_m": [0, 0]},
    ]
    floor = one_workflow([{"id": "a", "cycles": 1}], nodes).plot().axes[-1]
    np.testing.assert_allclose(lines(floor, "track"), [track["position_m"]])
    [forecast] = lines(floor, "forecast")
    np.testing.assert_allclose(forecast[[0, -1]], [[100, 0], [200, 0]], atol=0.1)
    np.testing.assert_allclose(lines(floor, "radio"), [[[0, 50], [0, 0]]])
    np.testing.assert_allclose(lines(floor, "radio at risk"), [[[100, 0], [0, 0]]])
    assert {text.get_text() for text in floor.texts} == {"leaving", "parked", "server"}
    across, up = np.diff(floor.transData.transform([[0, 0], [1, 1]]), axis=0)[0]
    assert across == pytest.approx(up)
