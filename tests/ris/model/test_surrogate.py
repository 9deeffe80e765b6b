import numpy as np
import pytest

import offloom
from offloom.ris.model.surrogate import RadioState, Subproblem, surrogate


@pytest.mark.parametrize(
    ("options", "late_ok"),
    [
        ({}, False),
        ({"gpu_hz": 3e9}, False),
        ({"deadline_scale": 0.02}, False),
        ({"deadline_scale": 0.15, "objective": "paper"}, True),
        ({"antennas": 1, "direct_scale": 1e3}, False),
    ],
    ids=["plain", "pool overfull", "uploads too long", "lateness priced", "one antenna"],
)
def test_gradients_agree_with_finite_differences(options, late_ok):
    arrays = offloom.generate("ris", 3, **{"users": 7, "antennas": 3, "cells": 5, **options}).arrays
    rng, senders = np.random.default_rng(0), np.array([0, 1, 3, 4, 5, 6])
    weights, scaling = rng.random(7), rng.uniform(0.5, 2, (2, 5))
    params = Subproblem(
        senders, np.full(7, late_ok), weights, scaling, True, 2000.0, (1e-11, 2e-11)
    )
    radio = RadioState(np.zeros((3, 2, 5)), np.zeros(7), np.zeros(7))
    point = rng.normal(0, 0.7, 4 * 5 + 6 + 1)
    gradient = np.empty_like(point)

    def value(at):
        return surrogate(arrays, params, 4.0, at, radio, gradient)[0]

    differences = [(value(point + h) - value(point - h)) / 2e-6 for h in 1e-6 * np.eye(len(point))]
    value(point)
    assert abs(gradient).min() > 0
    assert gradient == pytest.approx(differences, rel=1e-5, abs=1e-7 * abs(gradient).max())
