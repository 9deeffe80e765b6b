"""Reading the runs that format version 1 wrote.

Its checkpoints have today's keys for the learners and the log. They differ in the environment,
where every object was stored by its attributes.
"""

import itertools
from collections import ChainMap
from collections.abc import Iterator, Mapping
from typing import Any

from torch import nn

from offloom.core.schema import Instance


def version_1_state(owner: Any, saved: dict[str, Any]) -> dict[str, Any] | None:
    """The encoded `state_dict` of `owner`, from its encoded attributes; None if it takes those.

    An environment of offloom's lists in `VERSION_1_PATHS` where each key of its state used to be.
    """
    if (paths := getattr(type(owner), "VERSION_1_PATHS", None)) is None:
        return saved if isinstance(owner, nn.Module) else None
    return {"fields": {key: _at(saved, path) for key, path in paths.items()}}


def _at(saved: Any, path: str) -> Any:
    """Follow a path of attributes and indices. `*` stands for every item of a list."""
    name, _, rest = path.partition("/")
    if name == "*":
        return [_at(item, rest) for item in saved]
    found = saved[int(name)] if name.isdigit() else saved["fields"][name]
    return _at(found, rest) if rest else found


def version_1_documents(instance: Instance) -> Iterator[dict[str, Any]]:
    """Each form that `instance` may have had in version 1, before migration added fields."""
    document: dict[str, Any] = instance.to_dict() | {"version": 1}
    forms: list[list[dict[str, Any]]] = []
    for key, added in instance.VERSION_1_FIELDS.items():
        fields = document.pop(key, {})
        if not isinstance(added, Mapping):  # Version 1 had no such field.
            continue
        # The user may have written any of the added fields, or left the whole object out.
        either = [[(x,), ()] if x in added.items() else [(x,)] for x in fields.items()]
        written = [dict(itertools.chain(*chosen)) for chosen in itertools.product(*either)]
        forms.append([{key: form} for form in written] + [{}] * ({} in written))
    for parts in itertools.product(*forms):
        yield dict(ChainMap(*parts, document))
