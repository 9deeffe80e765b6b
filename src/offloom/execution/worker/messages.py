"""What the client and the nodes tell each other. Tasks and workflows go by their numbers."""

from typing import NamedTuple

INPUT, OUTPUT, RESULT = range(3)
"""What a transfer carries: a workflow's input, a task's output, or a childless task's result."""


class Parcel(NamedTuple):
    """The code for one node."""

    head: bytes
    """Two pickles: the functions by task with the inputs by workflow, and then their classes."""
    digests: list[str]
    """Of the large arrays that the head refers to."""
    other_classes: dict[int, bytes]
    """Those of the other nodes, which their outputs may hold."""
    imported: list[str]
    """The user's modules, if the worker has to import them itself."""


class Step(NamedTuple):
    """What a plan says of one task."""

    node: str
    parents: tuple[int, ...]
    """In the order of the workflow's `dependencies`."""
    children: tuple[int, ...]
    offset_s: float
    """Its planned start, after its frame's release. The earliest of the ready tasks goes first."""
    held: bool
    """Whether it waits for that time, as the plan has it do."""
    turn: int
    """Its place among its node's tasks that run once."""


class Route(NamedTuple):
    """What a plan says of one workflow."""

    version: int
    """The number of the last plan that moved a task. Frames of earlier versions are given up."""
    host: str
    """The node that releases its frames and times them: the owner, if it has one."""
    owned: bool
    release_s: float
    period_s: float | None
    frames: int
    window: int
    """The most frames that may be under way at once."""
    steps: dict[int, Step]


class Frame(NamedTuple):
    """One release of a workflow."""

    workflow: int
    version: int
    turn: int
    """Counts the frames of this version that were not dropped."""
    number: int
    release_s: float


class Report(NamedTuple):
    """What has happened on a node since it was last asked."""

    jobs: list[tuple[int, int, float, float]]
    """Task, frame, start and finish."""
    transfers: list[tuple[int, int, int, str, int, float, float | None]]
    """Task, frame, kind, receiver, bits, start and arrival, which is `None` while under way."""
    frames: list[tuple[int, int, float, float]]
    """Workflow, frame, release and end."""
    finished: list[int]
    """The workflows whose last frame has ended."""
    faults: list[tuple[int, int, str]]
    """Task, frame and what went wrong."""
    unreachable: list[str]
    """The nodes to which a transfer failed."""

    @classmethod
    def empty(cls) -> "Report":
        return cls([], [], [], [], [], [])
