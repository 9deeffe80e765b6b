"""What a plan says when its instance was migrated from a file of version 1."""

import numpy as np

from offloom.workflow.arrays import NOBODY, Arrays


def migration_notices(arrays: Arrays, node: np.ndarray) -> list[str]:
    """A notice if tasks are sent out of radio range, which version 2 forbids by default."""
    owner = arrays.workflows["owner"][arrays.tasks["workflow"]]
    reliability = arrays.routes["reliability"][owner, node]
    if not (count := np.count_nonzero((owner != NOBODY) & (reliability == 0))):
        return []
    return [
        f"The plan sends {count:,} task(s) over a radio link that is out of range. A file of "
        "version 1 allows that; to forbid it, set radio.enforce_range to true."
    ]
