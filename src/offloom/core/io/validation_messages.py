"""Pydantic's errors as one sentence that names the field and the fix."""

import re
import typing
from collections.abc import Sequence
from typing import Any

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from offloom.core.errors import short_repr, suggestion
from offloom.core.limits import MAX_NAME_LENGTH, SMALLEST

_UNION_TAG = re.compile(r"(\(\w+\))?")  # Branches of a union are tagged "(like_this)".
_FIXES = {
    "float_type": "write a number, without quotes",
    "int_type": "write a whole number, without quotes",
    "bool_type": "write true or false",
    "string_type": "write text, in quotes",
    "string_too_short": "write at least one character",
    "finite_number": "write a finite number",
    "tuple_type": "write a list, [...]",
    "list_type": "write a list, [...]",
    "dict_type": "write an object, {{...}}",
    "model_type": "write an object, {{...}}",
    "literal_error": "use {expected}",
    "greater_than": "use a value above {gt:g}",
    "greater_than_equal": "use {ge:g} or more",
    "less_than": "use a value below {lt:g}",
    "less_than_equal": "use at most {le:g}",
}


def explain(root: type[BaseModel], error: ValidationError) -> str:
    """The one fault to tell of, among those found in validating against `root`."""
    # A wrong problem or version explains all else, and a mistyped key explains a missing one.
    details = min(
        error.errors(include_url=False),
        key=lambda found: (
            found["loc"] not in (("problem",), ("version",)),
            found["type"] != "extra_forbidden",
        ),
    )
    path = "".join(
        f"[{step}]" if isinstance(step, int) else f".{step}"[:MAX_NAME_LENGTH]
        for step in details["loc"]
        if not _UNION_TAG.fullmatch(str(step))
    ).removeprefix(".")
    return (f"{path}: " if path else "") + _complaint(root, details)


def _complaint(root: type[BaseModel], details: ErrorDetails) -> str:
    kind, context = details["type"], details.get("ctx", {})
    if kind == "value_error":
        return str(context["error"])
    if kind == "missing":
        return "is missing; add it"
    if kind == "extra_forbidden":
        *parents, key = details["loc"]
        return f"unknown key; {suggestion(key, _keys_at(root, parents))}"
    if kind == "too_long":
        return f"has too many entries; give at most {context['max_length']:,}"
    if kind == "too_short":
        return f"has too few entries; give at least {context['min_length']}"
    if context.get("ge") == SMALLEST and isinstance(details["input"], int | float):
        fix = "use a value above 0" if details["input"] <= 0 else f"use {SMALLEST:g} or more"
    else:
        fix = _FIXES[kind].format(**context) if kind in _FIXES else details["msg"].lower()
    return f"{short_repr(details['input'])} is not allowed; {fix}"


def _keys_at(model: type[BaseModel], path: Sequence[str | int]) -> dict[str, Any]:
    """The keys, with their types, of the object that `path` leads to."""
    keys = {field.alias or name: field.annotation for name, field in model.model_fields.items()}
    for place, step in enumerate(path):
        if isinstance(step, str) and (inner := _model_in(keys.get(step))):
            return _keys_at(inner, path[place + 1 :])
    return keys


def _model_in(annotation: Any) -> type[BaseModel] | None:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return annotation
    return next(filter(None, map(_model_in, typing.get_args(annotation))), None)
