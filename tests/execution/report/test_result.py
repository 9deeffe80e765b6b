"""Reports of runs whose traces are written by hand, so that each figure has a known value."""

import csv
import json

import numpy as np
import pytest

import offloom
from offloom import InputError
from offloom.execution.report import trace as tracing
from offloom.execution.report.result import RunResult
from offloom.execution.worker.messages import OUTPUT, RESULT, Report
from tests.execution.sites import chain, site

NAME = "=cmd()"


@pytest.fixture
def result():
    """Planned: 0.1 s, 1e8 bits in 0.1 s, 0.1 s. Measured: 0.15 s, 0.4 s and 0.1 s."""
    flow = chain(NAME, a="rover", b="edge", run_s=0.1, deadline_s=0.5, time_weight=0.5)
    flow["tasks"][0]["output_bits"], flow["tasks"][1]["output_bits"] = 1e8, 8
    document = site(flow)
    document["nodes"][0]["power_w"] = 10
    plan = offloom.plan(document)
    trace = tracing.Trace(plan.instance)
    sent, back = (0, 0, OUTPUT, "edge", 1e8, 0.15, 0.55), (1, 0, RESULT, "rover", 8, 0.65, 0.65)
    trace.add("rover", Report([(0, 0, 0, 0.15)], [sent], [(0, 0, 0, 0.65)], [], [], []))
    trace.add("edge", Report([(1, 0, 0.55, 0.65)], [back], [], [], [], []))
    return RunResult(plan, trace, {1: "done"}, [], [])


def test_the_error_is_split_into_computing_and_network(result):
    parts = {"computing_error_s": 0.05, "network_error_s": 0.3}
    expected = {"workflow": NAME, "predicted_s": 0.3, "measured_s": 0.65, **parts}
    assert result.errors == [pytest.approx(expected)]


def test_metrics_are_the_models_for_the_measured_times(result):
    loss = 0.5 * 0.65 + 0.5 * 1.5 + 20 * (0.65 / 0.5 - 1)
    expected = {
        "loss": loss,
        "makespan_s": 0.65,
        "mean_latency_s": 0.65,
        "mean_energy_j": 1.5,
        "miss_rate": 1,
    }
    assert {name: result.metrics[name] for name in expected} == pytest.approx(expected)
    loads = {"rover": 0.15 / 0.65, "edge": 0.05 / 0.65, "cloud": 0}
    assert result.metrics["node_utilisation"] == pytest.approx(loads)
    assert result.metrics["resource_utilisation"]["rover -> edge"] == pytest.approx(0.4 / 0.65)
    assert result.missed_deadlines() == [f"'{NAME}' missed its deadline of 0.5 s; it took 0.65 s"]


def test_the_measured_instance_predicts_the_run(result):
    assert offloom.plan(result.measured).metrics["mean_latency_s"] == pytest.approx(0.65)
    rates = {(x.source, x.target): x.rate_bps for x in result.measured.links}
    assert (rates["rover", "edge"], rates["edge", "rover"]) == pytest.approx((2.5e8, 1e9))


def test_both_charts_share_their_axes_and_show_their_own_times(result):
    charts = {axes.get_gid(): axes for axes in result.plot().axes}
    assert charts["planned"].get_xlim() == charts["measured"].get_xlim()
    for name, ends_s in (("planned", [0.1, 0.2, 0.3]), ("measured", [0.15, 0.55, 0.65])):
        [bars] = [x for x in charts[name].collections if x.get_gid() == "bars"]
        assert sorted({round(x.vertices[:, 0].max(), 6) for x in bars.get_paths()}) == ends_s


def test_saving_keeps_an_earlier_run_and_anyone_elses_files(result, tmp_path):
    for _ in range(2):
        result.save(tmp_path)
    assert json.loads((tmp_path / "earlier/1/trace.json").read_text())["tasks"] == result.tasks
    assert offloom.load(tmp_path / "measured.json") == result.measured
    with (tmp_path / "tasks.csv").open() as file:
        assert next(csv.DictReader(file))["workflow"] == f"'{NAME}"
    (tmp_path / "trace.json").write_text('{"mine": 1}')
    with pytest.raises(InputError, match="name another folder"):
        result.save(tmp_path)


def test_a_long_stream_keeps_its_latest_rows_and_counts_them_all(monkeypatch, tmp_path):
    monkeypatch.setattr(tracing, "KEPT_ROWS", 50)
    plan = offloom.plan(site(chain(a="rover", run_s=0.01, period_s=0.1, deadline_s=0.05)))
    trace = tracing.Trace(plan.instance)
    for k in range(0, 400, 2):
        times = k / 10, k / 10 + (0.01 if k else 0.07)
        trace.add("rover", Report([(0, k, *times)], [], [(0, k, *times)], [], [], []))
    result = RunResult(plan, trace, {}, [], [])
    assert [x["frame"] for x in result.frames] == [*range(300, 400, 2)]
    latencies = {"median_latency_s": 0.01, "worst_latency_s": 0.07}
    counts = {"frames": 399, "dropped_frames": 199, "miss_rate": 200 / 399}
    assert result.metrics["streams"]["job"] == pytest.approx(latencies | counts)
    assert result.metrics["node_utilisation"]["rover"] == pytest.approx(0.05, rel=0.02)
    [measured] = [x for x in result.plot().axes if x.get_gid() == "measured"]
    assert any(len(x.get_paths()) for x in measured.collections if x.get_gid() == "bars")


def test_a_run_in_which_nothing_happened_can_be_saved(tmp_path):
    plan = offloom.plan(site(chain(a="rover", b="edge", period_s=0.1)))
    result = RunResult(plan, tracing.Trace(plan.instance), {}, [], ["it failed"])
    result.save(tmp_path)
    assert (result.errors, result.metrics) == ([], {"dropped_frames": 0, "streams": {}})
    np.testing.assert_array_equal(result.measured.arrays.run_s, plan.instance.arrays.run_s)
