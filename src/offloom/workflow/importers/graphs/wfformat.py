"""WfCommons' WfFormat, versions 1.0 to 1.6."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Literal

from pydantic import AliasChoices, ConfigDict, Field

from offloom.core.errors import InputError, index_ids, require_known, short_repr
from offloom.core.schema import Name, Real, Schema
from offloom.workflow.importers.graphs.graph import Graph, RecordedTask
from offloom.workflow.model.limits import MAX_TASKS

_VERSIONS = ("1.0", "1.1", "1.2", "1.3", "1.4", "1.5", "1.6")
_READ = {"id", "name", "category", "parents", "children", "files", "inputFiles", "outputFiles"}
_READ |= {"runtime", "runtimeInSeconds"}

# Up to 1.3 the format calls `size` kilobytes, but its published traces hold bytes.
_Bytes = Annotated[Real | None, Field(validation_alias=AliasChoices("sizeInBytes", "size"))]
_Runtime = Annotated[
    Real | None, Field(validation_alias=AliasChoices("runtimeInSeconds", "runtime"))
]


class _Part(Schema):
    model_config = ConfigDict(extra="ignore")


class _Linked(_Part):
    parents: tuple[str, ...] = ()
    children: tuple[str, ...] = ()


class _File(_Part):
    id: str = Field(validation_alias=AliasChoices("id", "name"))
    size: _Bytes = None


class _Use(_Part):
    name: str = Field(validation_alias=AliasChoices("name", "id"))
    link: Literal["input", "output"]
    size: _Bytes = None


class _FlatTask(_Linked):
    name: Name = Field(validation_alias=AliasChoices("name", "id"))
    id: Any = None
    category: str | None = None
    runtime: _Runtime = None
    files: tuple[_Use, ...] = ()
    reads: tuple[_File, ...] = Field((), alias="inputFiles")
    writes: tuple[_File, ...] = Field((), alias="outputFiles")


class _FlatWorkflow(_Part):
    tasks: list[_FlatTask] = Field(
        validation_alias=AliasChoices("tasks", "jobs"), max_length=MAX_TASKS
    )


class _FlatFile(_Part):
    workflow: _FlatWorkflow


class _SplitTask(_Linked):
    id: Name
    name: str | None = None
    reads: tuple[str, ...] = Field((), alias="inputFiles")
    writes: tuple[str, ...] = Field((), alias="outputFiles")


class _Specification(_Part):
    tasks: list[_SplitTask] = Field(max_length=MAX_TASKS)
    files: tuple[_File, ...] = ()


class _Run(_Part):
    id: Name
    runtime: _Runtime = None


class _Execution(_Part):
    tasks: tuple[_Run, ...] = ()


class _SplitWorkflow(_Part):
    specification: _Specification
    execution: _Execution | None = None


class _SplitFile(_Part):
    workflow: _SplitWorkflow


def read_wfformat(document: Mapping[str, Any]) -> Graph:
    """The graph in a WfFormat document, whose shape tells which of the two layouts it has."""
    if "problem" in document:
        raise InputError("is an offloom file already; plan it, or pass it with --onto")
    version, workflow = str(document.get("schemaVersion", "")), document.get("workflow")
    if version.partition(".")[0] not in ("", "1"):
        raise InputError(
            f"schemaVersion: {short_repr(version)} is unknown; "
            f"convert the file to WfFormat {_VERSIONS[0]} to {_VERSIONS[-1]}"
        )
    if not isinstance(workflow, dict) or not workflow.keys() & {"specification", "tasks", "jobs"}:
        raise InputError(
            "has neither workflow.specification nor workflow.tasks; "
            "give a workflow in WfFormat JSON, Pegasus DAX or DOT"
        )
    if split := "specification" in workflow:
        graph = _read_split(_SplitFile.parse(document).workflow)
        parts = [workflow["specification"], workflow.get("execution") or {}]
    else:
        graph, parts = _read_flat(_FlatFile.parse(document).workflow), [workflow]
    if version not in _VERSIONS:
        like = "1.5" if split else "1.4"
        graph.notes.append(f"states no known schemaVersion, and is read as WfFormat {like}")
    tasks = (task for part in parts for task in part.get("tasks", part.get("jobs", ())))
    graph.note_unread({key for task in tasks for key in task} - _READ, "tasks' fields")
    return graph


def _read_flat(workflow: _FlatWorkflow) -> Graph:
    tasks = workflow.tasks
    # Parents are names up to 1.4, but some tools write ids there already.
    relatives = {name for task in tasks for name in (*task.parents, *task.children)}
    ids = {task.id for task in tasks if isinstance(task.id, str)}
    by_id = len(ids) == len(tasks) and not relatives <= {task.name for task in tasks}
    by_id = by_id and relatives <= ids
    jobs = [
        RecordedTask(
            task.id if by_id else task.name,
            task.runtime,
            program=task.category or task.name,
            reads={file.name: file.size for file in task.files if file.link == "input"}
            | {file.id: file.size for file in task.reads},
            writes={file.name: file.size for file in task.files if file.link == "output"}
            | {file.id: file.size for file in task.writes},
        )
        for task in tasks
    ]
    return Graph(jobs, _edges(jobs, tasks))


def _read_split(workflow: _SplitWorkflow) -> Graph:
    tasks, files = workflow.specification.tasks, workflow.specification.files
    runs = workflow.execution.tasks if workflow.execution else ()
    known = index_ids((task.id for task in tasks), "workflow.specification.tasks")
    for name, place in index_ids((run.id for run in runs), "workflow.execution.tasks").items():
        require_known(name, known, f"workflow.execution.tasks[{place}].id")
    runtimes = {run.id: run.runtime for run in runs}
    sizes = {file.id: file.size for file in files}
    jobs = [
        RecordedTask(
            task.id,
            runtimes.get(task.id),
            program=task.name,
            reads={file: sizes.get(file) for file in task.reads},
            writes={file: sizes.get(file) for file in task.writes},
        )
        for task in tasks
    ]
    graph = Graph(jobs, _edges(jobs, tasks))
    disputed = {file.id: None for file in files if file.size != sizes[file.id]}
    graph.note(disputed, "files listed with several sizes count at the last")
    return graph


def _edges(jobs: Sequence[RecordedTask], tasks: Sequence[_Linked]) -> list[tuple[str, str]]:
    """Either end may declare an edge."""
    pairs = list(zip(jobs, tasks, strict=True))
    edges = [(parent, job.id) for job, task in pairs for parent in task.parents]
    edges += [(job.id, child) for job, task in pairs for child in task.children]
    return list(dict.fromkeys(edges))
