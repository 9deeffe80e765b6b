import numpy as np
import pytest

from offloom.core.io.reading.geo import centre, to_metres


def test_east_and_north_have_the_lengths_of_wgs84_at_the_equator():
    metres = to_metres(np.array([0, 0.01, 0]), np.array([0.01, 0, 0]), (0, 0))
    assert metres == pytest.approx(np.array([[1113.195, 0], [0, 1105.743], [0, 0]]), abs=1e-3)


def test_the_centre_of_points_across_the_date_line_lies_between_them():
    assert centre(np.array([1, 3]), np.array([178, -176])) == pytest.approx((2, -179))
