"""Makes vectorised kernels round alike, whatever was compiled before them.

Numba compiles the code for `x ** 2` once in a process, with the options of the first kernel that
needs it, and shares it with all later ones. The last digits of a vectorised kernel, and so the
course of a search, would depend on the order in which a user first ran the problems.
"""

import numba
from numba.core import event


class _StrictPowers(event.Listener):
    """Before anything else is compiled, compiles a whole power whose rounding is strict."""

    done = False

    def on_start(self, started: event.Event) -> None:
        if not self.done:
            self.done = True
            # Unlike `njit`, `cfunc` raises no event that the notice of compiling would hear.
            numba.cfunc("f8(f8)", error_model="numpy", fastmath=False)(lambda x: x**2)

    def on_end(self, ended: event.Event) -> None:
        pass


event.register("numba:compile", _StrictPowers())
