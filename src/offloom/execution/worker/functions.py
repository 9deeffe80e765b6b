"""Calling the user's code, and packing what it returns."""

import pickle
import traceback
from collections.abc import Callable
from typing import Any

import cloudpickle


class TaskError(Exception):
    """The user's code failed. The message completes a sentence that begins with the task."""


def call(function: Callable[..., Any], *arguments: Any, doing: str = "raised") -> Any:
    """What the function returns. Whatever it raises becomes a `TaskError` with its traceback."""
    try:
        return function(*arguments)
    except BaseException as error:  # A sys.exit() must not end the worker.
        own = error.__traceback__ and error.__traceback__.tb_next
        lines = traceback.format_exception(type(error), error, own)
        raise TaskError(f"{doing} {type(error).__name__}:\n{''.join(lines).rstrip()}") from None


def pack(value: Any) -> bytes:
    """A copy of the value as bytes, which later changes to it cannot reach."""
    try:
        return cloudpickle.dumps(value)
    except Exception as error:
        raise TaskError(
            f"returned a {type(value).__name__} that cannot be sent ({error}); return data that "
            "pickle can write"
        ) from None


def unpack(data: bytes) -> Any:
    """The value that `pack` was given, here or on another node."""
    return call(pickle.loads, data, doing="has data that another node cannot load, for")


def warm_up(function: Callable[..., Any]) -> None:
    """Let a callable that has a `warm_up` method load what it needs, before it is timed."""
    if prepare := getattr(function, "warm_up", None):
        call(prepare)
