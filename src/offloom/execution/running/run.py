"""Running a plan with the user's own functions."""

from typing import Any, cast

from offloom.core.errors import InputError, InvalidPlanError, import_extra
from offloom.core.methods import read_plan
from offloom.core.schema import Count, Flag, Positive, Schema
from offloom.core.search.start import PlanLike
from offloom.execution.errors import RunError, RunInterrupted
from offloom.execution.report.result import RunResult
from offloom.workflow.plan import WorkflowPlan
from offloom.workflow.schema import WorkflowInstance

FRAMES = 100


class _Settings(Schema):
    frames: Count | None
    replan: Flag
    timeout_s: Positive


def run(
    instance: Any,
    plan: PlanLike,
    code: Any,
    inputs: Any = None,
    cluster: Any = None,
    *,
    frames: int | None = None,
    replan: bool = True,
    timeout_s: float = 10.0,
) -> RunResult:
    """Run a plan on Dask workers, each of which pushes its outputs straight to the next.

    Parameters
    ----------
    instance
        A workflow instance, its dict or its path.
    plan
        A valid plan for it, its dict or its path.
    code
        A dict of functions by task id, or by (workflow id, task id); or the path of the ONNX model
        that the instance was imported from. A function gets its parents' outputs, in the order of
        `dependencies`.
    inputs
        By workflow id, what its tasks without parents get. An entry that is a function is called
        on the owner for each frame.
    cluster
        The address of a Dask scheduler, or a client, with a worker named after each node. By
        default, workers are started on this machine.
    frames
        How many frames each stream releases. 100 by default.
    replan
        Whether streams are planned again when times drift or a node is lost. True by default.
    timeout_s
        A node that does not answer for so many seconds is lost. 10 by default.

    Returns
    -------
    RunResult
        The outputs, the measured metrics and the trace.

    Raises
    ------
    InputError
        Before anything runs: for a plan that does not fit, a missing function or a missing worker.
    RunError
        If a function raises, an output cannot be sent, or a workflow loses a node that it cannot
        do without. Its `result` holds the trace so far, as that of a `KeyboardInterrupt` does.

    Examples
    --------
    >>> import offloom
    >>> task = {"id": "double", "runtime_s": {"edge": 0.001}}
    >>> flows = [{"id": "job", "tasks": [task]}]
    >>> instance = {"problem": "workflow", "nodes": [{"id": "pc"}], "workflows": flows}
    >>> run(instance, offloom.plan(instance), {"double": lambda x: 2 * x}, {"job": 21}).outputs
    {'job': {'double': 42}}
    """
    settings = _Settings.parse({"frames": frames, "replan": replan, "timeout_s": timeout_s})
    import_extra("distributed", "run")
    from offloom.execution.cluster.code import read_code
    from offloom.execution.cluster.connection import connect
    from offloom.execution.running.conductor import Conductor

    loaded = WorkflowInstance.load(instance)
    followed = _runnable_plan(loaded, plan)
    if frames and not followed.has_streams:
        raise InputError("frames: no workflow has a period_s; add one, or leave this out")
    found = read_code(loaded, code, inputs)
    conductor = Conductor(followed, settings.frames or FRAMES, settings.replan)
    early: RunError | RunInterrupted | None = None
    try:
        with connect(cluster, conductor.needed, settings.timeout_s, conductor.spare) as machines:
            conductor.start(machines, found)
            try:
                conductor.play()
            except RunError as error:
                early = error
            except KeyboardInterrupt:
                early = RunInterrupted()
            conductor.stop()
    except KeyboardInterrupt:  # While starting or stopping.
        if not conductor.trace.jobs.added:
            raise
        early = RunInterrupted()
    failures = [*conductor.failures, *[str(early)] * isinstance(early, RunError)]
    result = RunResult(followed, conductor.trace, conductor.outputs, conductor.changes, failures)
    result.interrupted = isinstance(early, RunInterrupted)
    if failures and not result.interrupted:
        early = RunError("\n".join(failures))
    if early is not None:
        early.result = result
        raise early
    return result


def _runnable_plan(instance: WorkflowInstance, plan: PlanLike) -> WorkflowPlan:
    if any(task.progress for flow in instance.workflows for task in flow.tasks):
        raise InputError("progress: a run starts every task itself; remove it from the tasks")
    try:
        read = cast(WorkflowPlan, read_plan(WorkflowPlan, instance, plan))
        fault = next(read.each_violation(), None)
    except InvalidPlanError as error:
        fault = error.violations[0]
    except InputError as error:
        if " is unknown; " not in str(error):
            raise
        fault = str(error).partition("; ")[0]
    if fault:
        raise InputError(f"plan: is not one for this instance ({fault}); plan the instance again")
    return read
