"""Trial edits of `model/cost.py`: half an edit is caught, and everything follows a whole one."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from tests.workflow.model import test_cost

SOURCE = test_cost.SOURCE
SQUARED_LATENESS = {"return max(0.0, ratio - 1)": "return max(0.0, ratio - 1) ** 2"}
SQUARED_SLOPE = {"return 1.0 if ratio > 1 else 0.0": "return 2 * max(0.0, ratio - 1)"}
SLOWER_TRANSFERS = {"latency_s + bits * s_per_bit": "latency_s + 2 * bits * s_per_bit"}


def edited(edits):
    text = SOURCE.read_text("utf-8")
    for old, new in edits.items():
        assert text.count(old) == 1, old
        text = text.replace(old, new)
    return text


ONE_SIDED_EDITS = {
    test_cost.test_lateness_slope_is_the_derivative: SQUARED_LATENESS,
    test_cost.test_time_cost_slope_is_the_derivative: {"+ late_cost": "+ 2 * late_cost"},
    test_cost.test_least_slope_bounds_the_time_cost_from_below: {
        "flow.time_weight * (end_s": "flow.time_weight / 2 * (end_s"
    },
    test_cost.test_loss_slope_is_the_derivative: {"(total / len(accounts))": "total"},
    test_cost.test_mean_transfer_time_is_the_mean: {
        "latency_s + bits *": "0.01 + latency_s + bits *"
    },
    test_cost.test_best_figures_bound_the_transfer_time_from_below: {
        "latency_s + bits *": "-latency_s + bits *"
    },
    test_cost.test_sending_energy_is_proportional_to_the_bits: {
        "bits / link.rate_bps": "bits / link.rate_bps + 1"
    },
}


@pytest.mark.parametrize("check", ONE_SIDED_EDITS)
def test_editing_a_term_alone_is_caught(check):
    with pytest.raises(AssertionError):
        check(test_cost.uncompiled(edited(ONE_SIDED_EDITS[check])))


@pytest.mark.parametrize("check", ONE_SIDED_EDITS)
def test_editing_a_term_with_its_slope_passes(check):
    check(test_cost.uncompiled(edited(SQUARED_LATENESS | SQUARED_SLOPE | SLOWER_TRANSFERS)))


# `choice` has one task: 2.2 s on the robot and 10% late, or 2 s and 2 J by way of the server.
# `chain` runs for 1 s on each of the two, and has two transfers of 0.5 s.
TRIAL = """
import json
import offloom
from offloom.workflow.methods.planner.branch_and_bound import lower_bound
from offloom.workflow.methods.planner.move_estimates import fill_slopes, new_workspace
from offloom.workflow.methods.scheduling.budget import Budget
from offloom.workflow.methods.scheduling.list_scheduler import ranks_s

def site(power_w, **flow):
    server = {"id": "server", "power_w": power_w, "energy_weight": 1}
    return offloom.load({
        "problem": "workflow",
        "network": "independent",
        "objective": {"deadlines": "soft"},
        "nodes": [{"id": "robot", "kind": "robot"}, server],
        "links": [{"from": "robot", "to": "server", "rate_bps": 2}],
        "workflows": [{"id": "w", "owner": "robot", **flow}],
    })

def task(name, input_bits=0, **runtime_s):
    return {"id": name, "runtime_s": runtime_s, "input_bits": input_bits, "output_bits": 1}

choice = site(2, deadline_s=2, tasks=[task("a", 1, robot=2.2, server=1)])
tasks, arcs = [task("a", robot=1), task("b", server=1)], [{"from": "a", "to": "b"}]
chain = site(0, deadline_s=1, tasks=tasks, dependencies=arcs)
plan, work = offloom.plan(chain), new_workspace(chain.arrays)
work.accounts[:] = plan.totals.accounts
fill_slopes(chain.arrays, work, plan.metrics["loss"], 0.0)
figure = plan.plot()
[bars] = figure.findobj(lambda artist: artist.get_gid() == "workflows")
print(json.dumps({
    "nodes": [offloom.plan(choice, x).table().rows[0][2] for x in ("planner", "exact", "greedy")],
    "loss": plan.metrics["loss"],
    "bound": lower_bound(chain.arrays, Budget(None, None, 1))[1],
    "slope": work.slopes[0].per_s,
    "rank_s": ranks_s(chain.arrays)[0],
    "drawn_end_s": bars.get_paths()[0].vertices[:, 0].max(),
    "title": figure.get_suptitle(),
}))
"""


@pytest.mark.parametrize(
    ("edits", "node", "loss", "slope", "transfer_s"),
    [
        ({}, "server", 41.5, 20.5, 0.5),
        (SQUARED_LATENESS | SQUARED_SLOPE, "robot", 81.5, 80.5, 0.5),
        (SLOWER_TRANSFERS, "robot", 62, 20.5, 1),
    ],
    ids=["unedited", "squared lateness", "slower transfers"],
)
def test_the_methods_the_bound_and_the_picture_follow_an_edit(
    edits, node, loss, slope, transfer_s, tmp_path
):
    package = tmp_path / "offloom"
    shutil.copytree(SOURCE.parents[2], package, ignore=shutil.ignore_patterns("*.nb?", "*.onnx"))
    (package / "workflow/model/cost.py").write_text(edited(edits), "utf-8")
    env = os.environ | {"PYTHONPATH": str(tmp_path), "NUMBA_DISABLE_JIT": "1"}
    command = [sys.executable, "-W", "ignore", "-c", TRIAL]
    found = json.loads(subprocess.check_output(command, cwd=tmp_path, env=env))
    assert found.pop("nodes") == [node] * 3
    assert f"loss {loss}," in found.pop("title")
    times = {"rank_s": 2 + transfer_s, "drawn_end_s": 2 + 2 * transfer_s}
    assert found == pytest.approx({"loss": loss, "bound": loss, "slope": slope} | times)
