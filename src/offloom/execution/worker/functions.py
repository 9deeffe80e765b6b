"""Calling the user's code."""

import traceback
from collections.abc import Callable
from typing import Any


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


def read(source: Callable[[], Any]) -> Any:
    """What an entry of `inputs` that is a function gives now."""
    return call(source, doing="has an input function that raised")


def warm_up(function: Callable[..., Any]) -> None:
    """Let a callable that has a `warm_up` method load what it needs, before it is timed."""
    if prepare := getattr(function, "warm_up", None):
        call(prepare)
