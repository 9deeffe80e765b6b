"""Turning inputs and outputs into bytes, and back."""

import io
import pickle
import pkgutil
from typing import Any

import cloudpickle

from offloom.execution.worker.functions import TaskError, call

# A pickle must name some function to look a class up. The unpickler replaces this one.
_LOOK_UP = pkgutil.resolve_name


class Packer:
    """The user's classes came with the code, so data refers to them by number.

    Otherwise each transfer would carry a class and its globals, and overwrite the receiver's.
    """

    def __init__(self, classes: dict[int, type], packed_classes: dict[int, bytes]) -> None:
        self._classes, self._packed_classes = classes, packed_classes
        self._numbers = {id(kind): number for number, kind in classes.items()}

    def pack(self, value: Any) -> bytes:
        """A copy of the value, which later changes to it cannot reach."""
        try:
            _Pickler(file := io.BytesIO(), self._numbers).dump(value)
        except Exception as error:
            raise TaskError(
                f"returned a {type(value).__name__} that cannot be sent ({error}); return data "
                "that pickle can write"
            ) from None
        return file.getvalue()

    def unpack(self, data: bytes) -> Any:
        unpickler = _Unpickler(io.BytesIO(data))
        unpickler.packer = self
        return call(unpickler.load, doing="has data that cannot be loaded, which raised")

    def class_of(self, number: int) -> type:
        """A class that this node's own functions do not use is loaded when it is first met."""
        if number not in self._classes:
            self._classes[number] = kind = pickle.loads(self._packed_classes[number])
            self._numbers[id(kind)] = number
        return self._classes[number]


class _Pickler(cloudpickle.Pickler):
    def __init__(self, file: io.BytesIO, numbers: dict[int, int]) -> None:
        cloudpickle.Pickler.__init__(self, file)
        self.numbers = numbers

    def reducer_override(self, value: Any) -> Any:
        if id(value) in self.numbers:
            return _LOOK_UP, (self.numbers[id(value)],)
        return cloudpickle.Pickler.reducer_override(self, value)


class _Unpickler(pickle.Unpickler):
    packer: Packer

    def find_class(self, module: str, name: str) -> Any:
        found = pickle.Unpickler.find_class(self, module, name)
        return self.packer.class_of if found is _LOOK_UP else found
