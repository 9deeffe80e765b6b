"""The decorator for compiled code, with a cache that notices edits in other files."""

import functools
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, overload

import numba

from offloom.core.compiling import watch_compiler

FunctionT = TypeVar("FunctionT", bound=Callable[..., Any])

_SETTINGS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}


@overload
def kernel(function: FunctionT, /) -> FunctionT: ...
@overload
def kernel(**settings: Any) -> Callable[[FunctionT], FunctionT]: ...
def kernel(function: Any = None, /, **settings: Any) -> Any:
    """Compile with Numba: cached, free of the GIL, and dividing by zero as NumPy does.

    `settings` go to `numba.njit`.
    """
    if function is None:
        return functools.partial(kernel, **settings)
    compiled: Any = numba.njit(**_SETTINGS | settings)(function)
    if compiled is function:  # NUMBA_DISABLE_JIT=1
        return function
    # With nowhere to write, or a Numba that lacks a hook, each process compiles for itself.
    with suppress(RuntimeError, ImportError, AttributeError, TypeError):
        from offloom.core.kernel_cache import KernelCache

        compiled._cache = KernelCache(compiled)
    return compiled


watch_compiler()
