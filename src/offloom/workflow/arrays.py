"""An instance as tables for kernels. Tasks are numbered through all workflows, in file order."""

from typing import NamedTuple

import numpy as np

from offloom.core.jit.records import record

KINDS = ("robot", "edge", "cloud")
ROBOT, EDGE, CLOUD = range(3)
NOBODY = -1

NODE = record("available_s power_w energy_weight", "kind cores home", "positioned")
WORKFLOW = record("release_s deadline_s time_weight", "owner first_task end_task")
TASK = record("input_bits output_bits", "workflow first_in end_in first_out end_out")
DEPENDENCY = record("bits", "parent child")
LINK = record("rate_bps latency_s power_w reliability", flags="radio")
ROUTE = record("latency_s s_per_bit weighted_j_per_bit reliability", "via")


class Goal(NamedTuple):
    """The instance's `objective`, in a form that kernels take."""

    makespan: bool
    hard_deadlines: bool
    alpha: float
    late_weight: float
    risk_weight: float


class Arrays(NamedTuple):
    """A whole instance as read-only tables: what `instance.arrays` holds."""

    nodes: np.ndarray
    """`home` is a robot's home edge, or `NOBODY`."""
    workflows: np.ndarray
    """`owner` may be `NOBODY`, and `deadline_s` infinite."""
    tasks: np.ndarray
    """`first_in:end_in` are its rows of `dependencies`, `first_out:end_out` of `outgoing`."""
    run_s: np.ndarray
    """[task, node]; infinite where the pin or a lack of figures rules the node out."""
    dependencies: np.ndarray
    """Sorted by child."""
    outgoing: np.ndarray
    """Row numbers of `dependencies`, sorted by parent."""
    order: np.ndarray
    """The tasks, parents first."""
    links: np.ndarray
    """[sender, receiver]; `rate_bps` is 0 where there is none."""
    routes: np.ndarray
    """[sender, receiver]; `latency_s` is infinite where there is none."""
    goal: Goal
