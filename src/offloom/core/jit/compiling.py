"""What happens while Numba compiles: one notice, a Ctrl-C that works, and repeatable rounding."""

import logging
import signal
import threading
from typing import Any

import numba
from numba.core import event

_KEPT = "Compiling for this machine; later runs skip this."
_NOT_KEPT = "Compiling, with nowhere to keep the result; set NUMBA_CACHE_DIR to a writable folder."


class _Notice(event.Listener):
    """Says once that the wait is compilation. A cache hit raises no such event."""

    given = False

    def on_start(self, started: event.Event) -> None:
        dispatcher = started.data["dispatcher"]
        if not self.given and str(dispatcher.__module__).startswith("offloom"):
            self.given = True
            logging.getLogger(__name__).info(_KEPT if dispatcher.stats.cache_path else _NOT_KEPT)

    def on_end(self, ended: event.Event) -> None:
        pass


class _HeldInterrupt(event.Listener):
    """Holds a Ctrl-C until the compiler's current pass ends.

    LLVM calls back into Python, where a `KeyboardInterrupt` is lost or crashes the process.
    """

    def __init__(self) -> None:
        self.handlers: list[Any] = []
        self.held: tuple[Any, ...] = ()

    def hold(self, *arguments: Any) -> None:
        self.held = arguments

    def on_start(self, started: event.Event) -> None:
        if _on_main_thread() and callable(signal.getsignal(signal.SIGINT)):
            self.handlers.append(signal.signal(signal.SIGINT, self.hold))

    def on_end(self, ended: event.Event) -> None:
        if _on_main_thread() and self.handlers:
            usual = self.handlers[0]
            signal.signal(signal.SIGINT, self.handlers.pop())
            held, self.held = self.held, ()
            if held:
                usual(*held)


class _StrictPowers(event.Listener):
    """Before anything else is compiled, compiles a whole power whose rounding is strict.

    Numba compiles the code for `x ** 2` once in a process, with the options of the first kernel
    that needs it. The last digits of a vectorised kernel, and so the course of a search, would
    otherwise depend on the order in which a user first ran the problems.
    """

    done = False

    def on_start(self, started: event.Event) -> None:
        if not self.done:
            self.done = True
            # Unlike `njit`, `cfunc` raises no event that the notice of compiling would hear.
            numba.cfunc("f8(f8)", error_model="numpy", fastmath=False)(lambda x: x**2)

    def on_end(self, ended: event.Event) -> None:
        pass


def _on_main_thread() -> bool:
    return threading.current_thread() is threading.main_thread()


def watch_compiler() -> None:
    """Give the notice when compiling begins, and make Ctrl-C safe while it lasts."""
    event.register("numba:compile", _Notice())
    event.register("numba:compile", _StrictPowers())
    event.register("numba:compiler_lock", _HeldInterrupt())
