"""Arrival times against those of SimGrid, which shares nothing with this project."""

import numpy as np
import pytest

import offloom
from tests.workflow import wired


@pytest.mark.parametrize(
    ("nodes", "per_s", "together"), [(2, 50, 1), (6, 200, 1), (12, 40, 25), (30, 400, 300)]
)
def test_arrivals_equal_simgrids_on_random_wired_networks(nodes, per_s, together):
    if not wired.has_simgrid():
        pytest.skip(wired.NO_SIMGRID)
    rng = np.random.default_rng(nodes)
    site = wired.random_network(rng, nodes)
    flows = wired.random_flows(rng, site, 300, per_s, together)
    plan = offloom.plan(wired.carrying(site, flows), "heft")
    theirs, _ = wired.in_simgrid(site, flows)
    assert wired.arrivals_s(plan) == pytest.approx(theirs, rel=1e-9)
