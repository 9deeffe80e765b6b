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
HOP = record("opens_s closes_s", "resource")
TASK_STATE = record("memory_bytes start_s finish_s", flags="begun")


class Goal(NamedTuple):
    """The instance's `objective`, in a form that kernels take."""

    makespan: bool
    hard_deadlines: bool
    alpha: float
    late_weight: float
    risk_weight: float
    origin_s: float = 0.0
    """The instance's `now_s`, from which a makespan counts in the loss."""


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


class Conditions(NamedTuple):
    """What the simulator needs beyond `Arrays`: shared links, streams, memory and begun tasks."""

    shared: bool
    now_s: float
    hops: np.ndarray
    """[sender, receiver]: the link's `resource`, and the time during which the link exists."""
    resources: int
    longest_route: int
    """In hops."""
    own_data: np.ndarray
    """[dependency]: whether it has `data_bits`, and so shares its transfer with no other."""
    tasks: np.ndarray
    """The memory that each holds, and its start and finish if it has `begun`."""
    memory_bytes: np.ndarray
    """[node]; infinite if none is given."""
    period_s: np.ndarray
    """[workflow]; infinite unless it is a stream."""
