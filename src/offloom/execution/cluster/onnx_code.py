"""The functions of an instance whose tasks were cut from an ONNX model."""

import functools
import logging
from collections.abc import Mapping
from typing import Any

from offloom.core.errors import InputError, prefix_errors, short_repr
from offloom.core.io.files import PathLike
from offloom.execution.worker.stage import Stage
from offloom.workflow.importers.networks.model import Model
from offloom.workflow.importers.networks.stages import Cut, stored_cut
from offloom.workflow.schema import WorkflowInstance

Functions = dict[tuple[str, str], Stage]

_log = logging.getLogger(__name__)


def onnx_code(instance: Any, model: PathLike) -> Functions:
    """A function for each task that was imported from an ONNX model, to wrap or to join with yours.

    Parameters
    ----------
    instance
        A workflow instance, its dict or its path.
    model
        The model's file. Its weights may have changed since the import, but not its layers.

    Returns
    -------
    dict
        The `code` of `profile` and `run`, by workflow id and task id.

    Raises
    ------
    InputError
        If the file is refused, or no task was cut from this model.
    """
    return _functions(WorkflowInstance.load(instance), model)[0]


def code_and_inputs(
    instance: WorkflowInstance, path: PathLike, inputs: Mapping[str, Any]
) -> tuple[Functions, dict[str, Any]]:
    """The stages, and for each workflow its checked input, or else made-up data."""
    functions, models = _functions(instance, path)
    filled = dict(inputs)
    for flow, model in models.items():
        if flow not in filled:
            filled[flow] = model.example
        elif not callable(filled[flow]):
            with prefix_errors(f"inputs[{short_repr(flow)}]"):
                filled[flow] = model.checked(filled[flow])
    if made_up := [flow for flow in models if flow not in inputs]:
        _log.warning("%s: no input is given for %s, so it is made up", path, short_repr(made_up))
    return functions, filled


def _functions(instance: WorkflowInstance, path: PathLike) -> tuple[Functions, dict[str, Model]]:
    functions: Functions = {}
    by_workflow: dict[str, Model] = {}
    whole = Model(path)
    traced = functools.cache(lambda shapes: whole.traced(dict(shapes)))
    stage = functools.cache(lambda cut: _stage(traced(cut.shapes), cut))
    for flow in instance.workflows:
        for task in flow.tasks:
            cut = stored_cut(task)
            if cut and cut.digest == whole.digest and cut.first < cut.end <= len(whole.layers):
                functions[flow.id, task.id] = stage(cut)
                if cut.first == 0:
                    by_workflow[flow.id] = traced(cut.shapes)
    if not functions:
        raise InputError(
            f"{path}: no task of the instance was cut from this model; make one with `offloom "
            f"import workflow {path}`"
        )
    return functions, by_workflow


def _stage(model: Model, cut: Cut) -> Stage:
    before = {name: tuple(model.tensors[name]) for name in model.live(cut.first)}
    part = model.part(cut.first, cut.end).SerializeToString()
    return Stage(part, before, model.live(cut.end), cut.end == len(model.layers))
