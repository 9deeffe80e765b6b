"""The decorator for compiled code, with a cache that notices edits in other files."""

import functools
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, overload

import numba

from offloom.core.jit.compiling import watch_compiler

FunctionT = TypeVar("FunctionT", bound=Callable[..., Any])

_SETTINGS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}


@overload
def kernel(function: FunctionT, /) -> FunctionT: ...
@overload
def kernel(**settings: Any) -> Callable[[FunctionT], FunctionT]: ...
def kernel(
    function: Any = None,
    /,
    *,
    allocates: bool = True,
    internal: bool = False,
    inlined: bool = False,
    vectorised: bool = False,
    **settings: Any,
) -> Any:
    """Compile with Numba: cached, free of the GIL, and dividing by zero as NumPy does.

    Parameters
    ----------
    allocates
        False for a kernel that makes no array or list. Its calls then count no references, which
        can take longer than the arithmetic.
    internal
        Only other kernels call it. Without an entry for Python it compiles in half the time.
    inlined
        Its code is merged into its callers.
    vectorised
        Sums may be reordered, so that they use vector instructions. Infinities keep their meaning.
        It is also inlined: separate copies of it could round differently.
    settings
        Further options of `numba.njit`.
    """
    # `_nrt` is not a documented option, but Numba refuses unknown ones, so its removal would show.
    for wanted, option, value in (
        (not allocates, "_nrt", False),
        (internal, "no_cpython_wrapper", True),
        (inlined or vectorised, "forceinline", True),
        (vectorised, "fastmath", {"reassoc", "contract", "nsz"}),
    ):
        if wanted:
            settings[option] = value
    if function is None:
        return functools.partial(kernel, **settings)
    compiled: Any = numba.njit(**_SETTINGS | settings)(function)
    if compiled is function:  # NUMBA_DISABLE_JIT=1
        return function
    # With nowhere to write, or a Numba that lacks a hook, each process compiles for itself.
    with suppress(RuntimeError, ImportError, AttributeError, TypeError):
        from offloom.core.jit.cache import KernelCache

        compiled._cache = KernelCache(compiled)
    return compiled


watch_compiler()
