"""The user's code as bytes that a worker can load."""

import inspect
import io
import logging
import marshal
import sys
import sysconfig
from collections import ChainMap
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from pickle import PickleBuffer
from types import CodeType
from typing import Any, ClassVar

import cloudpickle

from offloom.core.errors import InputError

_log = logging.getLogger(__name__)
_INSTALLED = frozenset({"site-packages", "dist-packages"})
_LARGE_BYTES = 2**16


class _Pickler(cloudpickle.Pickler):
    """Keeps the names of source files, which a traceback needs and cloudpickle drops."""

    dispatch_table: ClassVar[Any] = ChainMap(
        {CodeType: lambda code: (marshal.loads, (marshal.dumps(code),))},
        cloudpickle.Pickler.dispatch_table,
    )


def pack_code(value: Any, field: str) -> bytes:
    """`field` names the argument in a refusal."""
    return _packed(value, field, float("inf"))[0]


def pack_in_parts(value: Any, field: str) -> tuple[bytes, list[PickleBuffer]]:
    """The same with large arrays apart, so that a worker can keep them for a later run."""
    return _packed(value, field, _LARGE_BYTES)


def _packed(value: Any, field: str, large_bytes: float) -> tuple[bytes, list[PickleBuffer]]:
    """The user's own modules go by value: a worker's copy may be missing, or older than an edit."""

    def dumps() -> tuple[bytes, list[PickleBuffer]]:
        head, apart = io.BytesIO(), []

        def stays(buffer: PickleBuffer) -> bool:
            if not (small := buffer.raw().nbytes < large_bytes):
                apart.append(buffer)
            return small

        _Pickler(head, buffer_callback=stays).dump(value)
        return head.getvalue(), apart

    with suppress(Exception), _own_modules_by_value():
        return dumps()
    try:
        packed = dumps()
    except Exception as error:
        raise InputError(
            f"{field}: cannot be sent to a worker ({error}); open such things inside the function, "
            "or move it to a module that the workers can import"
        ) from None
    _log.warning(
        "%s: uses something that cannot be sent, so each worker imports its own copy of the "
        "module. Restart a cluster's workers after editing it.",
        field,
    )
    return packed


@contextmanager
def _own_modules_by_value() -> Iterator[None]:
    library, registered = sysconfig.get_path("stdlib"), cloudpickle.list_registry_pickle_by_value()
    own = [
        module
        for name, module in [*sys.modules.items()]
        if isinstance(file := vars(module).get("__file__") if inspect.ismodule(module) else 0, str)
        and file.endswith(".py")
        and not (file.startswith(library) or _INSTALLED.intersection(Path(file).parts))
        and name.partition(".")[0] != "offloom"
        and name == module.__name__
        and name not in registered
    ]
    for module in own:
        cloudpickle.register_pickle_by_value(module)
    try:
        yield
    finally:
        for module in own:
            cloudpickle.unregister_pickle_by_value(module)
