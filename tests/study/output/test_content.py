import math

import numpy as np
import pytest

from offloom.study.output.content import Sheet, cell_text, is_number
from tests.study.output.samples import estimate


@pytest.mark.parametrize(
    ("cell", "text"),
    [
        (None, "-"),
        (math.nan, "-"),
        (estimate(math.nan, 1), "-"),
        (0, "0"),
        (np.int64(123_456_789), "123,456,789"),
        (0.123456, "0.1235"),
        (estimate(-12.345, 0.5), "-12.3 ± 1.0"),
        ("two\n lines", "two lines"),
        ("\x1b[2J\u202e\udc80", "\ufffd[2J\ufffd\ufffd"),
    ],
)
def test_cell_text(cell, text):
    assert cell_text(cell) == text


@pytest.mark.parametrize("text", ["3.11.7", "12e345"])
def test_a_version_or_a_hash_is_no_number(text):
    assert not is_number(text)


def test_a_column_of_mostly_numbers_is_numeric():
    rows = [["a", "<0.001", "failed", None], ["7", "12%", 3.0, None], ["b", "0.2", 1, "note"]]
    assert Sheet("s", "", list("wxyz"), rows).numeric == [False, True, True, False]
