"""Schedule DAGs on robots, edge servers and a cloud. `__init__.pyi` lists the public names."""

import importlib
from typing import Any

import lazy_loader

_own, _, _names = lazy_loader.attach_stub(__name__, __file__)
# These lie above the problems, which never import them.
_EXECUTION = {
    "RunError": "errors",
    "onnx_code": "cluster.onnx_code",
    "profile": "profiling.profile",
    "run": "running.run",
}
__all__ = [*_names, *_EXECUTION]


def __getattr__(name: str) -> Any:
    if name in _EXECUTION:
        return getattr(importlib.import_module(f"offloom.execution.{_EXECUTION[name]}"), name)
    return _own(name)


def __dir__() -> list[str]:
    return __all__
