"""The user's code as bytes that the workers can load."""

import functools
import inspect
import io
import logging
import marshal
import operator
import sys
import sysconfig
from collections import ChainMap
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from pickle import PickleBuffer
from types import CodeType, ModuleType
from typing import Any, ClassVar

import cloudpickle

from offloom.core.digests import digest
from offloom.core.errors import InputError
from offloom.core.sources import INSTALLED
from offloom.execution.worker.messages import Parcel

_log = logging.getLogger(__name__)
_LARGE_BYTES = 2**16
_CACHED = type(functools.cache(print))


class Shipment:
    """A `Parcel` for each node. Large arrays go apart, so that workers can keep them."""

    def __init__(self, contents: Mapping[str, Any], imported: list[str]) -> None:
        self.classes: dict[int, type] = {}
        """Those that travel by value."""
        self.arrays: dict[str, bytes] = {}
        """By digest."""
        self._digests: dict[int, tuple[str, PickleBuffer]] = {}
        packed = {node: self._pack(content) for node, content in contents.items()}
        alone = functools.cache(lambda number: _Pickler.dumps(self.classes[number]))
        self.parcels = {
            node: Parcel(head, digests, {x: alone(x) for x in self.classes.keys() - own}, imported)
            for node, (head, digests, own) in packed.items()
        }

    def _pack(self, content: Any) -> tuple[bytes, list[str], dict[int, type]]:
        digests = []

        def stays(buffer: PickleBuffer) -> bool:
            if (raw := buffer.raw()).nbytes < _LARGE_BYTES:
                return True
            if id(raw.obj) not in self._digests:  # Keeping the buffer keeps its id from reuse.
                self._digests[id(raw.obj)] = digest(array := bytes(raw)), buffer
                self.arrays[self._digests[id(raw.obj)][0]] = array
            digests.append(self._digests[id(raw.obj)][0])
            return False

        pickler = _Pickler(file := io.BytesIO(), buffer_callback=stays)
        pickler.dump(content)
        pickler.dump(own := dict(pickler.classes))
        self.classes |= own
        return file.getvalue(), digests, own


def pack_code(contents: Mapping[str, Any]) -> Shipment:
    """The user's own modules go by value: a worker's copy may be missing, or older than an edit.

    If any cannot, every node imports them, or one class would exist twice and differ from itself.
    """
    own = _own_modules()
    try:
        with _by_value(own):
            return Shipment(contents, [])
    except Exception as error:
        reason = error
    try:
        shipment = Shipment(contents, [x.__name__ for x in own if x.__name__ != "__main__"])
    except Exception as error:
        raise InputError(
            f"code and inputs: cannot be sent to a worker ({error}); open such things inside the "
            "function, or move it to a module that the workers can import"
        ) from None
    _log.warning(
        "The code uses a global that cannot be sent (%s). So each worker imports your modules "
        "itself, and needs an up-to-date copy of them.",
        reason,
    )
    return shipment


@contextmanager
def _by_value(modules: list[ModuleType]) -> Iterator[None]:
    """Inside, cloudpickle writes out these modules' functions and classes, and not their names."""
    for module in modules:
        cloudpickle.register_pickle_by_value(module)
    try:
        yield
    finally:
        for module in modules:
            cloudpickle.unregister_pickle_by_value(module)


def _own_modules() -> list[ModuleType]:
    library, registered = sysconfig.get_path("stdlib"), cloudpickle.list_registry_pickle_by_value()
    return [
        module
        for name, module in [*sys.modules.items()]
        if inspect.ismodule(module)
        and (file := str(vars(module).get("__file__"))).endswith(".py")
        and not (file.startswith(library) or INSTALLED.intersection(Path(file).parts))
        and name.partition(".")[0] != "offloom"
        and name == module.__name__
        and name not in registered
    ]


class _Pickler(cloudpickle.Pickler):
    """Notes the classes that it writes out, and keeps the file names that a traceback needs."""

    dispatch_table: ClassVar[Any] = ChainMap(
        {CodeType: lambda code: (marshal.loads, (marshal.dumps(code),))},
        cloudpickle.Pickler.dispatch_table,
    )

    def __init__(self, file: io.BytesIO, **options: Any) -> None:
        super().__init__(file, **options)
        self.classes: dict[int, type] = {}

    @classmethod
    def dumps(cls, value: Any) -> bytes:
        cls(file := io.BytesIO()).dump(value)
        return file.getvalue()

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, _CACHED) and _is_own(value.__module__):  # It would go by name.
            return operator.call, (
                functools.lru_cache(**value.cache_parameters()),
                value.__wrapped__,
            )
        reduced = super().reducer_override(value)
        if isinstance(value, type) and reduced is not NotImplemented:
            self.classes[id(value)] = value
        return reduced


def _is_own(module: str) -> bool:
    return module == "__main__" or module in cloudpickle.list_registry_pickle_by_value()
