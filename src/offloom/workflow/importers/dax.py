"""Pegasus DAX, versions 2 and 3."""

from collections.abc import Iterable
from xml.etree.ElementTree import Element

from offloom.core.errors import shown
from offloom.workflow.importers.graph import Graph, Job, refuse_oversize
from offloom.workflow.importers.markup import attribute, number

_JOB_TAGS = ("job", "dag", "dax")
_STREAMS = {"stdin": "input", "stdout": "output", "stderr": "output"}


def read_dax(elements: Iterable[Element]) -> Graph:
    graph = Graph()
    for element in elements:
        if element.tag in _JOB_TAGS:
            graph.jobs.append(_job(element, attribute(element, "id", f"job {len(graph.jobs) + 1}")))
        elif element.tag == "child":
            child = attribute(element, "ref", "the dependencies")
            place = f"child {shown(child)}"
            graph.edges += [(attribute(p, "ref", place), child) for p in element.findall("parent")]
        refuse_oversize(len(graph.jobs), len(graph.edges))
    return graph


def _job(element: Element, name: str) -> Job:
    place = f"job {shown(name)}"
    job = Job(name, _quantity(element, "runtime", place), program=element.get("name"))
    for use in element:
        if use.tag == "uses" or use.tag in _STREAMS:
            file = use.get("file") or attribute(use, "name", place)
            link = use.get("link", _STREAMS.get(use.tag, "")).lower()
            size = _quantity(use, "size", place)
            for direction, files in (("input", job.reads), ("output", job.writes)):
                if link in (direction, "inout") and files.get(file) is None:
                    files[file] = size
    return job


def _quantity(element: Element, key: str, place: str) -> float | None:
    """An attribute, as version 2 writes it, or a profile or metadata entry, as version 3 does."""
    text = element.get(key) or next((e.text for e in element if e.get("key") == key), None)
    return None if text is None else number(text, f"{place}, {key}")
