"""XML, read without expanding anything and one top-level element at a time."""

import math
from collections.abc import Iterator
from typing import NoReturn
from xml.etree.ElementTree import Element, ParseError, TreeBuilder

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import DefusedXMLParser

from offloom.core.errors import InputError, short_repr

_MAX_DEPTH = 100
_LONGEST_NAMESPACE = 200
_LONGEST_NUMBER = 400
# Expat reads an unfinished tag again with each chunk, so small chunks make a long one slow.
_CHUNK_CHARS = 2**20


def parse_xml(text: str) -> tuple[Element, Iterator[Element]]:
    """The bare root, and its children as they are completed. Tags lose their namespace."""
    elements = _root_then_children(text.lstrip())
    return next(elements), elements


class _Collector:
    """The parser's target. It builds each child of the root apart, so that none is kept."""

    def __init__(self) -> None:
        self.finished: list[Element] = []
        self._depth, self._builder = 0, TreeBuilder()

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        self._depth += 1
        if self._depth > _MAX_DEPTH:
            raise InputError(f"its elements are nested more than {_MAX_DEPTH} deep; flatten them")
        if self._depth <= 2:
            self._builder = TreeBuilder()
        element = self._builder.start(tag.rpartition("}")[2], attributes)
        if self._depth == 1:
            self.finished.append(element)

    def data(self, text: str) -> None:
        self._builder.data(text)

    def end(self, tag: str) -> None:
        self._depth -= 1
        if self._depth:
            element = self._builder.end(tag.rpartition("}")[2])
            if self._depth == 1:
                self.finished.append(element)

    def start_ns(self, prefix: str, uri: str) -> None:
        if len(uri) > _LONGEST_NAMESPACE:  # The parser copies it into every name.
            raise InputError(f"the namespace {short_repr(uri)} is too long; delete it")


def _refuse_declaration(*_: object) -> NoReturn:
    raise DefusedXmlException


def _root_then_children(text: str) -> Iterator[Element]:
    collector = _Collector()
    parser = DefusedXMLParser(target=collector)
    parser.parser.AttlistDeclHandler = _refuse_declaration  # Defaults multiply, as entities do.
    try:
        for start in range(0, len(text), _CHUNK_CHARS):
            parser.feed(text[start : start + _CHUNK_CHARS])
            yield from collector.finished
            collector.finished.clear()
        parser.close()
    except DefusedXmlException:
        raise InputError(
            "declares XML entities or attributes, which can expand without limit; "
            "delete its <!DOCTYPE ...>"
        ) from None
    except ParseError as error:
        raise InputError(f"is not well-formed XML ({error}); mend the text there") from None
    yield from collector.finished


def attribute(element: Element, name: str, place: str) -> str:
    """The text of an attribute that must be there. `place` names the element in the error."""
    if not (text := element.get(name)):
        raise InputError(f"{place}: <{element.tag}> has no {name}; add it")
    return text


def number(text: str, field: str) -> float:
    """The finite number that an attribute holds."""
    try:
        if len(text) <= _LONGEST_NUMBER and math.isfinite(value := float(text)):
            return value
    except ValueError:
        pass
    raise InputError(f"{field}: {short_repr(text)} is not a finite number; write as in 12.5")
