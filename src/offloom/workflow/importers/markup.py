"""XML, read without expanding entities and one top-level element at a time."""

import io
import math
from collections.abc import Iterator
from xml.etree.ElementTree import Element, ParseError

from defusedxml import DefusedXmlException, ElementTree

from offloom.core.errors import InputError, shown


def parse_xml(text: str) -> tuple[str, Iterator[Element]]:
    """The root's name, and its children as they are completed. Tags lose their namespace."""
    elements = _root_then_children(text)
    return next(elements).tag, elements


def _root_then_children(text: str) -> Iterator[Element]:
    opened: list[Element] = []
    try:
        for event, element in ElementTree.iterparse(io.StringIO(text.lstrip()), ("start", "end")):
            if event == "start":
                element.tag = element.tag.rpartition("}")[2]
                opened.append(element)
            else:
                opened.pop()
            if len(opened) == 1:
                yield element
                del opened[0][:]
    except DefusedXmlException:
        raise InputError(
            "declares XML entities, which can expand without limit; delete its <!DOCTYPE ...>"
        ) from None
    except ParseError as error:
        raise InputError(f"is not well-formed XML ({error}); mend the text there") from None


def attribute(element: Element, name: str, place: str) -> str:
    if not (text := element.get(name)):
        raise InputError(f"{place}: <{element.tag}> has no {name}; add it")
    return text


def number(text: str, field: str) -> float:
    """The finite number that an attribute holds."""
    try:
        if math.isfinite(value := float(text)):
            return value
    except ValueError:
        pass
    raise InputError(f"{field}: {shown(text)} is not a finite number; write as in 12.5")
