"""The best schedule that a search has seen."""

from typing import NamedTuple

import numpy as np

from offloom.core.jit.kernel import kernel
from offloom.core.jit.records import record
from offloom.workflow.model.schedule import Schedule, empty_schedule

RANK_KEY = record("loss", "late")


class Incumbent(NamedTuple):
    """The best schedule seen."""

    schedule: Schedule
    rank_key: np.ndarray


def new_incumbent(tasks: int) -> Incumbent:
    """An incumbent that any schedule improves on."""
    return Incumbent(empty_schedule(tasks), np.array([(np.inf, tasks + 1)], RANK_KEY))


@kernel(allocates=False)
def keep_if_better(best: Incumbent, schedule: Schedule, late: int, loss: float) -> None:
    """Copy the schedule into `best` if its rank key, `(late, loss)`, is lower."""
    if (late, loss) < (best.rank_key[0].late, best.rank_key[0].loss):
        best.rank_key[0].late, best.rank_key[0].loss = late, loss
        for task in range(len(best.schedule.node)):
            best.schedule.node[task] = schedule.node[task]
            best.schedule.start_s[task] = schedule.start_s[task]
            best.schedule.finish_s[task] = schedule.finish_s[task]
