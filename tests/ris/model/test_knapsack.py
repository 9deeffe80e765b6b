import itertools

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from offloom.ris.model.knapsack import pack


@given(st.lists(st.tuples(st.integers(-3, 20), st.integers(1, 9)), min_size=1, max_size=8))
def test_the_knapsack_matches_enumeration(items):
    values, sizes = np.array(items, float).T
    sets = np.array(list(itertools.product((0, 1), repeat=len(items))))
    chosen = pack(values, sizes, 12)
    assert sizes @ chosen <= 12
    assert values @ chosen == (sets @ values)[sets @ sizes <= 12].max()
