"""The `start` option: an earlier plan for a search to begin from."""

import os
from collections.abc import Mapping
from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator

from offloom.core.errors import prefix_errors, short_repr
from offloom.core.io.files import PathLike, read_json
from offloom.core.plan import Plan
from offloom.core.schema import PlanFile

PlanFileT = TypeVar("PlanFileT", bound=PlanFile)
PlanLike = Plan | Mapping[str, Any] | PathLike


def _plan_like(start: Any) -> Any:
    if start is None or isinstance(start, Plan | Mapping | str | os.PathLike):
        return start
    raise ValueError(f"{short_repr(start)} is not a plan; give a plan, its dict or its file's path")


Start = Annotated[Any, AfterValidator(_plan_like)]
"""The type of the option: a plan, its dict, its file's path or `None`."""


def read_start(start: PlanLike, file_type: type[PlanFileT]) -> PlanFileT:
    """The plan as it is stored. It may be for another instance, so nothing is scored."""
    with prefix_errors("start"):
        if isinstance(start, Plan):
            start = start.to_dict()
        if isinstance(start, Mapping):
            return file_type.parse({**start, "metrics": None})  # Checking them takes long.
        document = read_json(start)
        with prefix_errors(start):
            return file_type.parse(document)
