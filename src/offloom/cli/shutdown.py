"""Ending a command: quickly, and without a traceback after Ctrl-C, a closed pipe or a full disk."""

import _thread
import atexit
import errno
import gc
import os
import signal
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from offloom.core.errors import InputError

INTERRUPTED = 130
_SAVING_S = 10
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


@contextmanager
def ending_quietly() -> Iterator[None]:
    """Run a command so that Ctrl-C, a closed pipe or a full disk ends it without a traceback."""
    sys.unraisablehook = _repeat_lost_interrupt
    sys.stdout = sys.stdout or Path(os.devnull).open("w")  # noqa: SIM115 (it was closed, by >&-)
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        try:
            yield
        finally:
            sys.stdout.flush()
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED)
    except OSError as error:
        if error.errno not in (errno.EPIPE, *_NO_ROOM):
            raise
        # Python would try the unwritten output again as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if error.errno == errno.EPIPE:
            sys.exit(1)
        raise InputError(f"the output cannot be written ({error.strerror}); make room") from None


def _repeat_lost_interrupt(lost: Any) -> None:
    """Python prints a Ctrl-C that lands in a finaliser, and carries on."""
    if isinstance(lost.exc_value, KeyboardInterrupt):
        threading.Timer(0.01, _thread.interrupt_main).start()
    else:
        sys.__unraisablehook__(lost)


def interrupt_once() -> None:
    """Take SIGTERM as Ctrl-C, and ignore repeats for long enough to save a command's work."""
    quiet_until_s = 0.0

    def interrupt(*_: Any) -> None:
        nonlocal quiet_until_s
        if time.monotonic() > quiet_until_s:
            quiet_until_s = time.monotonic() + _SAVING_S
            raise KeyboardInterrupt

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, interrupt)


def skip_last_collection() -> None:
    """Spare Python its last walk over Numba's objects, which takes a fifth of a short command.

    Not for a command that runs users' code: that walk flushes the files which they left open.
    """
    atexit.register(gc.freeze)
