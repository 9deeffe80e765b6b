"""Sending work, a user's own functions included, to other processes."""

import os
import site
import sys
import sysconfig
from pathlib import Path

import cloudpickle

_NOT_THE_USERS = tuple(
    f"{folder}{os.sep}"
    for folder in (
        *(sysconfig.get_path(name) for name in ("stdlib", "platstdlib", "scripts")),
        *site.getsitepackages(),
        site.getusersitepackages(),
        Path(__file__).parents[__name__.count(".") - 1],
    )
)


def pack(work: object) -> bytes | None:
    """`work` as bytes, or None if it cannot travel.

    The user's code goes whole, with its variables as they are now: a worker that imported it
    would miss whatever the program has set since, and another machine may not have it.
    """
    before = cloudpickle.list_registry_pickle_by_value()
    added = [
        module
        for name, module in list(sys.modules.items())
        if _is_users(module) and module.__name__ == name and name not in before
    ]
    try:
        for module in added:
            cloudpickle.register_pickle_by_value(module)
        return cloudpickle.dumps(work)
    except Exception:  # A user's object may raise anything.
        return None
    finally:
        for module in added:
            cloudpickle.unregister_pickle_by_value(module)


def _is_users(module: object) -> bool:
    """Whether a module is a script or a notebook, or lies outside the installed libraries."""
    members = getattr(module, "__dict__", {})
    file = members.get("__file__")
    return members.get("__name__") == "__main__" or (
        isinstance(file, str) and not file.startswith(_NOT_THE_USERS)
    )
