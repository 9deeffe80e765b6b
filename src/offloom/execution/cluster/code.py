"""The user's functions and inputs: finding each task's, checking them, and sending them."""

import functools
import inspect
import logging
import os
import pkgutil
import sys
import sysconfig
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cloudpickle

from offloom.core.digests import digest
from offloom.core.errors import InputError, require_known, short_repr
from offloom.core.io.files import PathLike
from offloom.execution.cluster.machines import Machines
from offloom.workflow.checks.names import task_name
from offloom.workflow.schema import WorkflowInstance

CodeLike = Mapping[Any, Callable[..., Any]] | PathLike
InputsLike = Mapping[str, Any] | str | None

_log = logging.getLogger(__name__)
_INSTALLED = frozenset({"site-packages", "dist-packages"})


@dataclass(frozen=True)
class Code:
    """A function for each task, and the inputs, by their numbers in the instance."""

    functions: list[Callable[..., Any]]
    inputs: dict[int, Any]

    def send(self, machines: Machines, tasks: Mapping[str, Sequence[int]]) -> None:
        """Give each node the functions of these tasks."""
        parcels: dict[str, bytes] = {}
        by_id = {id(function): function for function in self.functions}

        @functools.cache
        def packed(group: tuple[int, ...]) -> str:
            parcel = pack_code([by_id[key] for key in group], "code")
            parcels[name := digest(parcel)] = parcel
            return name

        places, wanted = {}, {}
        for node, own in tasks.items():
            groups = self._groups(own)
            where = {key: (packed(x), place) for x in groups for place, key in enumerate(x)}
            places[node] = {task: where[id(self.functions[task])] for task in own}
            wanted[node] = ([*map(packed, groups)],)
        lacking = machines.ask("lacking", wanted)
        sent = {node: (places[node], {x: parcels[x] for x in lacking[node]}) for node in tasks}
        machines.ask("load", sent)

    def _groups(self, tasks: Sequence[int]) -> list[tuple[int, ...]]:
        """Functions travel together, to keep their common globals. Large models go alone."""
        own = {id(self.functions[task]): self.functions[task] for task in tasks}
        together = tuple(key for key, x in own.items() if not hasattr(x, "warm_up"))
        return [together, *((key,) for key, x in own.items() if hasattr(x, "warm_up"))]


def read_code(instance: WorkflowInstance, code: CodeLike, inputs: InputsLike) -> Code:
    """Raises `InputError` for a task without a function, or one that cannot take its arguments."""
    given = _mapping({} if inputs is None else inputs, "inputs", "by workflow id")
    places = {flow.id: place for place, flow in enumerate(instance.workflows)}
    for name, value in given.items():
        require_known(name, places, "inputs")
        if callable(value) and instance.workflows[places[name]].owner is None:
            raise InputError(
                f"inputs: {short_repr(name)} has a function, and no owner to call it; give it one"
            )
    if isinstance(code, str | os.PathLike) and Path(code).suffix.lower() == ".onnx":
        from offloom.execution.cluster.onnx_code import code_and_inputs

        code, given = code_and_inputs(instance, code, given)
    functions = _mapping(code, "code", "of functions by task id, or an .onnx file")
    found = Code([], {places[name]: value for name, value in given.items()})
    for task, (flow, name) in enumerate(instance.task_ids()):
        function = functions.get((flow, name), functions.get(name))
        if not callable(function):
            raise InputError(
                f"code: has no function for {task_name(instance, task)}; add one under "
                f"{short_repr(name)}"
            )
        _require_arguments(instance, task, function, flow in given)
        found.functions.append(function)
    return found


def _mapping(given: Any, field: str, wanted: str) -> Mapping[Any, Any]:
    if isinstance(given, str) and ":" in given:
        try:
            given = pkgutil.resolve_name(given)
        except (ImportError, AttributeError, ValueError) as error:
            raise InputError(
                f"{field}: {short_repr(given)} cannot be imported ({error}); write module:NAME"
            ) from None
    if not isinstance(given, Mapping):
        raise InputError(
            f"{field}: {short_repr(given)} is not a dict {wanted}; give one, or name it as "
            "module:NAME"
        )
    return given


def _require_arguments(
    instance: WorkflowInstance, task: int, function: Callable[..., Any], has_input: bool
) -> None:
    row = instance.arrays.tasks[task]
    parents = int(row["end_in"] - row["first_in"])
    try:
        with suppress(ValueError):  # Some built-in functions have no signature.
            inspect.signature(function).bind(*range(parents or has_input))
    except TypeError as error:
        gets = "its workflow's entry of inputs" if has_input else "nothing, without inputs"
        raise InputError(
            f"code: the function of {task_name(instance, task)} does not fit ({error}); it gets "
            + (f"the output of each of its {parents} parent(s)" if parents else gets)
        ) from None


def pack_code(value: Any, field: str) -> bytes:
    """The user's own modules go by value: a worker's copy may be missing, or older than an edit."""
    with suppress(Exception), _own_modules_by_value():
        return cloudpickle.dumps(value)
    try:
        parcel = cloudpickle.dumps(value)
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
    return parcel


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
