"""Tables whose rows kernels read by field name."""

import numpy as np


def record(floats: str = "", ints: str = "", flags: str = "") -> np.dtype:
    """The type of a table's row, from the names of its fields."""
    kinds = ((floats, np.float64), (ints, np.int64), (flags, np.bool_))
    fields: list = [(name, kind) for names, kind in kinds for name in names.split()]
    return np.dtype((np.record, np.dtype(fields, align=True)), align=True)
