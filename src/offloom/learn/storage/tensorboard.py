"""Events for TensorBoard.

Its own writer works in a thread, which a full disk kills with a traceback.
"""

import time
from collections.abc import Mapping
from pathlib import Path

from tensorboard.compat.proto.event_pb2 import Event, SessionLog
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.summary.writer.record_writer import RecordWriter

from offloom.core.errors import InputError


class TensorBoardWriter:
    """Appends a run's figures to an event file in `folder`."""

    def __init__(self, folder: Path, first_step: int) -> None:
        """Start a file, whose events replace any earlier ones from `first_step` on."""
        self.path = folder / f"events.out.tfevents.{time.time():.6f}"
        self._append(file_version="brain.Event:2")
        self._append(step=first_step, session_log=SessionLog(status=SessionLog.START))

    def add(self, step: int, figures: Mapping[str, float]) -> None:
        values = [Summary.Value(tag=name, simple_value=x) for name, x in figures.items()]
        self._append(step=step, summary=Summary(value=values))

    def _append(self, **fields: object) -> None:
        try:
            self.path.parent.mkdir(exist_ok=True)
            with self.path.open("ab") as file:
                RecordWriter(file).write(Event(wall_time=time.time(), **fields).SerializeToString())
        except OSError as error:
            raise InputError(
                f"{self.path.parent}: cannot be written ({error.strerror}); make room, and repeat "
                "the command"
            ) from None
