"""The user's functions and inputs: finding each task's, checking them, and sending them."""

import inspect
import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from offloom.core.errors import InputError, require_known, short_repr
from offloom.core.io.files import PathLike
from offloom.core.methods import import_named
from offloom.execution.cluster.machines import Machines
from offloom.execution.cluster.packing import pack_code
from offloom.execution.worker.packer import Packer
from offloom.workflow.checks.names import task_name
from offloom.workflow.importers.networks.model import is_model
from offloom.workflow.schema import WorkflowInstance

CodeLike = Mapping[Any, Callable[..., Any]] | PathLike
InputsLike = Mapping[str, Any] | str | None


@dataclass(frozen=True)
class Code:
    """A function for each task, and the inputs, by their numbers in the instance."""

    functions: list[Callable[..., Any]]
    inputs: dict[int, Any]
    owners: list[str | None]

    def send(self, machines: Machines, tasks: Mapping[str, Sequence[int]]) -> Packer:
        """Give each node these tasks' functions, and its inputs. Gives what reads their outputs."""
        shipment = pack_code(
            {
                node: (
                    {task: self.functions[task] for task in own},
                    {k: x for k, x in self.inputs.items() if self.owners[k] in (node, None)},
                )
                for node, own in tasks.items()
            }
        )
        parcels, arrays = shipment.parcels, shipment.arrays
        lacking = machines.ask("lacking", {node: (x.digests,) for node, x in parcels.items()})
        sent = {
            node: (x, {key: arrays[key] for key in lacking[node]}) for node, x in parcels.items()
        }
        machines.ask("load", sent)
        return Packer(shipment.classes, {})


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
    if isinstance(code, str | os.PathLike) and is_model(code):
        from offloom.execution.cluster.onnx_code import code_and_inputs

        code, given = code_and_inputs(instance, code, given)
    functions = _mapping(code, "code", "of functions by task id, or an .onnx file")
    owners = [flow.owner for flow in instance.workflows]
    found = Code([], {places[name]: value for name, value in given.items()}, owners)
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
        given = import_named(given, field, "module:NAME")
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
