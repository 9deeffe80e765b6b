"""Pegasus DAX, versions 2 and 3."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from xml.etree.ElementTree import Element

from offloom.core.errors import InputError, require_known, short_repr
from offloom.workflow.importers.graphs.graph import Graph, RecordedTask, refuse_oversize
from offloom.workflow.importers.markup import attribute, number

_MAJOR_VERSIONS = ("1", "2", "3")
_JOB_TAGS = ("job", "dag", "dax")
_READ = {"id", "name", "namespace", "version", "runtime"}
_DEFAULT_LINKS = {"uses": "", "stdin": "input", "stdout": "output", "stderr": "output"}
_LINKS = ("input", "output", "inout", "none", "checkpoint")


@dataclass
class _Catalogs:
    """What version 3 may state once, ahead of the jobs, of each file and each program."""

    sizes: dict[str | None, str | None] = field(default_factory=dict)
    runtimes: dict[tuple[str | None, ...], str | None] = field(default_factory=dict)


def read_dax(root: Element, elements: Iterable[Element]) -> Graph:
    """The graph in a DAX file, from its `<adag>` root and that element's children."""
    if (version := root.get("version")) and version.partition(".")[0] not in _MAJOR_VERSIONS:
        raise InputError(
            f"version: {short_repr(version)} is unknown; convert the file to DAX 2 or 3"
        )
    graph, catalogs = Graph(), _Catalogs()
    undirected: list[str] = []
    stated: set[str] = set()
    for element in elements:
        if element.tag in _JOB_TAGS:
            name = attribute(element, "id", f"job {len(graph.jobs) + 1}")
            graph.jobs.append(_job(element, name, catalogs, undirected))
            stated.update(element.attrib, (entry.get("key", "id") for entry in element))
        elif element.tag == "child":
            child = attribute(element, "ref", "the dependencies")
            place = f"child {short_repr(child)}"
            graph.edges += [(attribute(p, "ref", place), child) for p in element.findall("parent")]
        elif element.tag == "file":
            catalogs.sizes[element.get("name")] = _stated(element, "size")
        elif element.tag == "executable":
            catalogs.runtimes[_program(element)] = _stated(element, "runtime")
        refuse_oversize(len(graph.jobs), len(graph.edges))
    graph.note(undirected, 'files used without link="input" or "output" are left out')
    graph.note_unread(stated - _READ, "jobs' attributes")
    return graph


def _job(element: Element, name: str, catalogs: _Catalogs, undirected: list[str]) -> RecordedTask:
    place = f"job {short_repr(name)}"
    runtime = _stated(element, "runtime") or catalogs.runtimes.get(_program(element))
    job = RecordedTask(name, _quantity(runtime, f"{place}, runtime"), program=element.get("name"))
    for use in (child for child in element if child.tag in _DEFAULT_LINKS):
        file = use.get("file") or attribute(use, "name", place)
        link = use.get("link", _DEFAULT_LINKS[use.tag]).strip().lower()
        if not link:
            undirected.append(file)
        elif link not in _LINKS:
            require_known(link, _LINKS, f"{place}, link")
        size = _quantity(_stated(use, "size"), f"{place}, size")
        for direction, files in (("input", job.reads), ("output", job.writes)):
            if link in (direction, "inout") and files.get(file) is None:
                files[file] = size
    for files in (job.reads, job.writes):
        for file in [file for file, size in files.items() if size is None]:
            files[file] = _quantity(catalogs.sizes.get(file), f"file {short_repr(file)}, size")
    return job


def _program(element: Element) -> tuple[str | None, ...]:
    return element.get("namespace"), element.get("name"), element.get("version", "1.0")


def _stated(element: Element, key: str) -> str | None:
    """An attribute, as version 2 writes it, or a profile or metadata entry, as version 3 does."""
    return element.get(key) or next((e.text for e in element if e.get("key") == key), None)


def _quantity(text: str | None, field: str) -> float | None:
    return None if text is None else number(text, field)
