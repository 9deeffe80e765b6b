import itertools
import json
from pathlib import Path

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
    corners = [path.vertices[:4] for bars in tagged(figure, gid) for path in bars.get_paths()]
    return [(xy[:, 0].min(), xy[:, 0].max(), round(xy[:, 1].mean())) for xy in corners]


def lines(axes, label):
    [found] = [artist for artist in axes.collections if artist.get_label() == label]
    return found.get_segments()


def names(axes):
    return [label.get_text() for label in axes.get_yticklabels()]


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
    found = [
        (start, finish, names(figure.axes[0])[row]) for start, finish, row in spans(figure, "tasks")
    ]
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
    rows = plan.to_dict()["schedule"]
    for label in labels:
        (left, _), (right, _) = axes.transData.inverted().transform(label.get_window_extent())
        node = names(axes)[label.get_position()[1]]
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


def two_uploads(network="shared", medium="air", **fields):
    """Each robot sends 4 bits to the server at 1 bit/s, works there for 1 s, and gets 1 back."""
    task = {"id": "t", "runtime_s": {"s": 1}, "input_bits": 4, "output_bits": 1}
    document = {
        "problem": "workflow",
        "network": network,
        "nodes": [{"id": "a"}, {"id": "b"}, {"id": "s", "cores": 2}],
        "links": [{"from": x, "to": "s", "rate_bps": 1, "medium": medium} for x in "ab"],
        "workflows": [{"id": x, "owner": x, "tasks": [task], **fields} for x in "ab"],
    }
    return offloom.plan(document, "heft").plot()


def test_transfers_that_share_a_medium_lie_side_by_side_in_its_band():
    figure = two_uploads()
    assert names(figure.axes[1]) == ["air"]
    assert sorted(spans(figure, "transfers")) == [(0, 8, 0), (0, 8, 1), (9, 11, 0), (9, 11, 1)]
    assert tagged(figure.axes[1], "load")[0].get_text() == "91%"
    assert figure.axes[0].get_xlim() == figure.axes[1].get_xlim()


@pytest.mark.parametrize(
    ("network", "there_s", "back_s"), [("shared", 8, 11), ("independent", 4, 6)]
)
def test_inputs_and_results_run_between_the_owner_and_the_task(network, there_s, back_s):
    figure = two_uploads(network)
    [data], [results] = tagged(figure, "data"), tagged(figure, "results")
    assert sorted(line.tolist() for line in data.get_segments()) == [
        *([[0, robot], [there_s, 2 + robot]] for robot in (0, 1)),
        *([[there_s + 1, 2 + robot], [back_s, robot]] for robot in (0, 1)),
    ]
    assert sorted(results.get_offsets().tolist()) == [[back_s, 0], [back_s, 1]]
    assert figure.axes[0].get_xlim()[1] > back_s
    assert bool(tagged(figure, "transfers")) == (network == "shared")


def test_a_mediums_name_stays_text(tmp_path):
    figure = two_uploads(medium="$\\frac{$\n<b>\x01", period_s=1)
    FigureCanvasAgg(figure).draw()
    assert names(figure.axes[1]) == ["$\\frac{$ <b> "]
    assert "$\\frac{$ <b>  is asked for 1000.0%" in figure.get_suptitle()


def test_streams_show_three_periods_and_each_frames_latency():
    figure = two_uploads(period_s=20, deadline_s=10, release_s=5)
    assert sorted({start for start, *_ in spans(figure, "tasks")}) == [13, 33, 53]
    assert spans(figure, "workflows") == [(0, 11, 0), (0, 11, 1)]
    assert spans(figure, "late") == [(10, 11, 0), (10, 11, 1)]
    [latencies] = tagged(figure, "latencies")
    assert {y for line in latencies.get_segments() for y in line[:, 1]} == {11}
    assert "worst 11 s" in figure.get_suptitle()
    assert "0 of 2 deadlines met" in figure.get_suptitle()


def test_an_unsustainable_plan_claims_no_deadline():
    figure = two_uploads(period_s=8, deadline_s=1000)
    assert figure.get_suptitle().endswith("sustained; air is asked for 125.0% of what it has")
    for line in tagged(figure, "latencies")[0].get_segments():
        assert line[-1, 1] == line[:, 1].max() > line[0, 1]


def test_a_robots_streams_have_one_colour_in_every_frame():
    document = example().to_dict()
    document["workflows"].append(document["workflows"][0] | {"id": "rear", "period_s": 0.2})
    figure = offloom.plan(document, "local").plot()
    [bars], [flows] = tagged(figure, "tasks"), tagged(figure, "workflows")
    colours = [tuple(colour) for colour in flows.get_facecolors()]
    assert (len(set(colours)), colours[4]) == (4, colours[0])
    by_lane = sorted(
        zip(spans(figure, "tasks"), bars.get_facecolors(), strict=True), key=lambda x: x[0][2]
    )
    assert [key for key, _ in itertools.groupby(tuple(x) for _, x in by_lane)] == colours[:4]


def test_begun_tasks_stand_before_now():
    document = json.loads((Path(__file__).parents[3] / "examples/workflow/robot.json").read_text())
    capture, _, localise, _ = document["workflows"][0]["tasks"]
    capture["progress"] = {"state": "finished", "node": "robot", "start_s": 0, "finish_s": 0.05}
    localise["progress"] = {"state": "running", "node": "server", "start_s": 0.2}
    figure = offloom.plan(document | {"now_s": 0.3}, "heft").plot()
    first, second, *_ = sorted(spans(figure, "tasks"))
    assert (*first[:2], *second[:2]) == pytest.approx((0, 0.05, 0.2, 0.5))
    assert [line.get_xdata()[0] for line in tagged(figure, "now")] == [0.3, 0.3]


def test_many_links_and_many_transfers_stay_legible():
    nodes = [{"id": f"n{k}", "cpu_hz": 1} for k in range(40)]
    places = [1] * 2500 + list(range(2, 40))
    tasks = [
        {"id": f"t{k}", "cycles": 1, "input_bits": 1, "pin": [f"n{place}"]}
        for k, place in enumerate(places)
    ]
    document = {
        "problem": "workflow",
        "nodes": nodes,
        "links": [{"from": "n0", "to": node["id"], "rate_bps": 1} for node in nodes[1:]],
        "workflows": [{"id": "w", "owner": "n0", "tasks": tasks}],
    }
    network = drawn(offloom.plan(document, "heft")).axes[1]
    assert (len(names(network)), names(network)[0]) == (12, "n0 \N{RIGHTWARDS ARROW} n1")
    assert "the 12 busiest of 39" in network.get_title("left")
    assert "up to 2,500" in [text.get_text() for text in network.texts]
    assert len(spans(network, "transfers")) == 11
    assert_apart(network.get_yticklabels())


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
