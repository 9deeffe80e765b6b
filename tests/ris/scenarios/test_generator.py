import numpy as np
import pytest
from scipy import stats

import offloom
from offloom.ris.scenarios.fading import draw_links
from offloom.ris.scenarios.generator import Sampler, Scenario


def links(rician_db, count, rows, columns):
    planes = draw_links(np.random.default_rng(0), np.full(count, 4.0), rician_db, rows, columns)
    return planes[:, :, 0] + 1j * planes[:, :, 1]


@pytest.mark.parametrize("rician_db", [-100, 2, 10])
def test_amplitudes_follow_rices_law(rician_db):
    factor = 10 ** (rician_db / 10)
    law = stats.rice(np.sqrt(2 * factor), scale=np.sqrt(2 / (1 + factor)))
    assert stats.kstest(abs(links(rician_db, 2000, 3, 17)).ravel(), law.cdf).pvalue > 0.01


def test_scattering_is_circular_and_uncorrelated():
    samples = links(-100, 20_000, 2, 4).reshape(20_000, -1) / 2
    assert abs(samples.T @ samples.conj() / 20_000 - np.eye(8)).max() < 0.03
    assert abs(samples.T @ samples / 20_000).max() < 0.04


def test_the_line_of_sight_is_a_plane_wave_from_a_uniform_angle():
    sight = links(200, 2000, 3, 11)
    steps = sight[:, :, 1:] / sight[:, :, :-1]
    assert abs(steps - steps[:, :1, :1]).max() < 1e-8
    angles = np.arcsin(np.angle(steps[:, 0, 0]) / np.pi)
    assert stats.kstest(angles, stats.uniform(-np.pi / 2, np.pi).cdf).pvalue > 0.01


def test_mean_gains_follow_the_path_loss():
    distances = {"direct_distance_m": 50, "surface_to_bs_distance_m": 10}
    distances |= {"to_surface_distance_m": 12, "blocked_to_surface_distance_m": 7}
    batch = Sampler(Scenario.parse(distances)).draw(np.random.default_rng(0), 300)
    direct, near, onward = (abs(channel) ** 2 for channel in batch.channels())
    blocked = batch.users["sector"] == 1
    assert (blocked.sum(axis=1) == 4).all()
    assert (batch.users["task"].sum(axis=1) == 5).all()
    found = [
        x.mean() for x in (direct[~blocked], direct[blocked], near[~blocked], near[blocked], onward)
    ]
    wanted = [0.8 * 50**-3.5, 0.8 * 0.05**2 * 50**-3.5, 12**-2.2, 7**-2.2, 1.1 * 10**-2.2]
    assert np.array(found) / 1e-4 == pytest.approx(wanted, rel=0.03)


@pytest.mark.parametrize("name", Scenario.model_fields)
def test_every_option_changes_the_instance(name):
    default = Scenario.model_fields[name].default
    if isinstance(default, tuple):
        value = (default[0], default[1] / 2 + default[0] / 2)
    else:
        value = "paper" if name == "objective" else type(default)(default / 2)
    assert offloom.generate("ris", **{name: value}).to_dict() != offloom.generate("ris").to_dict()
