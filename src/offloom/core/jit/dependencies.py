"""All that Numba builds into a kernel's machine code: its callees and the constants they read.

These are taken from the loaded functions, as Numba takes them. So it does not matter how they
were imported, or which package they live in.
"""

import dis
import enum
import functools
import sys
from collections.abc import Iterator
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numba
import numpy as np
from numba.extending import is_jitted

from offloom.core.digests import digest, instructions

_VERSIONED = frozenset({"numpy", "numba", *sys.stdlib_module_names})
"""Libraries whose version stands for their content."""
_LITERALS = (bool, int, float, complex, str, bytes, range, slice, type(None))


class UnknownInputError(Exception):
    """A kernel uses something whose changes cannot be seen, such as a `jitclass`."""


def stamp(compiled: Any, again: bool = False) -> str:
    """A digest of a kernel's inputs, as they were when first asked for or, with `again`, now."""
    inputs_of = _inputs.__wrapped__ if again else _inputs
    reached, digests = [compiled], []
    for each in reached:
        own, callees = inputs_of(each)
        reached += [callee for callee in dict.fromkeys(callees) if callee not in reached]
        digests.append((own, [*map(reached.index, callees)]))
    versions = sys.version, numba.__version__, np.__version__
    return digest([digests, versions, numba.config.BOUNDSCHECK])  # type: ignore[attr-defined]


def argument_classes(types: Any) -> list[Any]:
    """The named tuples and enums among Numba types, whose own names leave their fields out."""
    if isinstance(types, numba.types.Type):
        return argument_classes(types.key)
    if isinstance(types, tuple | list):
        return [found for part in types for found in argument_classes(part)]
    return [_described(types, [])] if isinstance(types, type) else []


@functools.cache
def _inputs(compiled: Any) -> tuple[str, list[Any]]:
    """A digest of one kernel or extension without its callees, and those callees."""
    function = getattr(compiled, "py_func", compiled)
    scope = function.__globals__
    codes = [*_codes(function.__code__)]
    held = [cell.cell_contents for cell in function.__closure__ or ()]
    settings = [sorted(getattr(compiled, name, {}).items()) for name in ("targetoptions", "locals")]
    if any(dis.opmap["IMPORT_NAME"] in code.co_code[::2] for code in codes):
        raise UnknownInputError(f"{function.__name__} imports as it runs")

    def with_globals(read: list[Any]) -> tuple[str, list[Any]]:
        callees: list[Any] = []
        values = _described([read, held, function.__defaults__, settings], callees)
        name = function.__module__, function.__qualname__
        return digest([name, instructions(function.__code__), values]), callees

    try:
        return with_globals([(x, scope[x]) for code in codes for x in code.co_names if x in scope])
    except UnknownInputError:
        # Those names include attributes'. Telling them apart is too slow to do for every kernel.
        return with_globals([value for code in codes for value in _globals_read(code, scope)])


def _codes(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _codes(constant)


def _globals_read(code: CodeType, scope: dict[str, Any]) -> list[Any]:
    """The value of each global that `code` reads, with `package.module.name` followed through."""
    values, in_module = [], False
    for step in dis.get_instructions(code):
        if step.opname == "EXTENDED_ARG":
            continue
        if step.opname == "LOAD_GLOBAL":
            values.append(scope.get(step.argval))
        elif in_module and step.opname in ("LOAD_ATTR", "LOAD_METHOD"):
            values[-1] = getattr(values[-1], step.argval, None)
        else:
            in_module = False
            continue
        in_module = isinstance(values[-1], ModuleType)
    return values


def _described(value: Any, callees: list[Any]) -> Any:
    """`value` as plain data. The kernels in it are added to `callees`."""
    if type(value) in _LITERALS:
        return value
    if is_jitted(value):
        callees.append(value)
        return "kernel"
    if isinstance(value, tuple | list):
        return _described(type(value), callees), [_described(item, callees) for item in value]
    if isinstance(value, set | frozenset):
        return sorted(repr(_described(item, callees)) for item in value)
    if isinstance(value, np.ndarray | np.generic):
        return repr(value.dtype), value.shape, value.strides, digest(value.tobytes())
    if isinstance(value, np.dtype | np.ufunc | np.finfo | np.iinfo | numba.types.Type):
        return repr(value)
    if isinstance(value, enum.Enum):
        return _described(type(value), callees), value.name
    if isinstance(value, enum.EnumType):
        members: Any = value.__members__
        return value.__module__, value.__name__, [(k, x.value) for k, x in members.items()]
    if isinstance(value, type) and issubclass(value, tuple) and hasattr(value, "_fields"):
        defaults = _described(value.__new__.__defaults__, callees)
        return value.__module__, value.__qualname__, value._fields, defaults
    name = getattr(value, "__name__", None)
    home = name if isinstance(value, ModuleType) else getattr(value, "__module__", None)
    if name and str(home).partition(".")[0] in _VERSIONED and not _wraps_users_code(value):
        return home, name
    if implementations := _implementations(value):
        callees += [function for function, _ in implementations]
        return "extension", _described([options for _, options in implementations], callees)
    raise UnknownInputError(f"it uses {value!r}")


def _implementations(value: Any) -> list[tuple[Any, Any]]:
    """The functions behind an `intrinsic`, `overload` or `register_jitable`, with their options."""
    from numba.core.extending import _Intrinsic
    from numba.core.typing.templates import builtin_registry

    if isinstance(value, _Intrinsic):
        return [(value._defn, None)]
    if not isinstance(value, FunctionType):
        return []
    kinds = (kind for function, kind in builtin_registry.globals if function is value)
    templates = [template for kind in kinds for template in kind.templates]
    found = [(x._overload_func, sorted(x._jit_options.items())) for x in templates]
    # `register_jitable` gives Numba a wrapper of its own, and the function is its implementation.
    return [(value if x.__module__.startswith("numba.") else x, options) for x, options in found]


def _wraps_users_code(value: Any) -> bool:
    """Whether this is a jitclass, a vectorised function, an intrinsic or the like."""
    return type(value).__module__.startswith("numba.")
