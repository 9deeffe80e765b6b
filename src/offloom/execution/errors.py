"""How profiling or a run ends early."""

from typing import Any

from offloom.core.errors import OffloomError


class RunError(OffloomError):
    """A function raised, an output could not be sent, or a node that was needed was lost."""

    result: Any = None
    """The `RunResult` so far, if the run had begun."""


class RunInterrupted(KeyboardInterrupt):
    """Ctrl-C ended a run."""

    result: Any = None
    """The `RunResult` so far."""
