"""The simulator's priority queues, in arrays. `heapq` cannot move an entry or share a pool."""

from typing import NamedTuple

import numpy as np

from offloom.core.jit.kernel import kernel
from offloom.core.jit.records import record
from offloom.workflow.arrays import NOBODY

_ENTRY = record("time_s", "number")  # Uncompiled, a field called `item` is hidden by a method.
HEAP_NODE = record("key", "left right")
"""An item of a skew heap. Many heaps share one table of them, and each is known by its root."""


class Agenda(NamedTuple):
    """A binary heap of numbered items by time, in which an item's time can change."""

    entries: np.ndarray
    """From 1. Entry 0 holds the size as its number."""
    place: np.ndarray
    """[item]: its entry, or 0."""


def new_agenda(items: int) -> Agenda:
    """An empty agenda for the items 0 to `items` - 1."""
    return Agenda(np.zeros(items + 2, _ENTRY), np.zeros(items, np.int64))


@kernel(allocates=False, internal=True, inlined=True)
def next_time_s(agenda: Agenda) -> float:
    """The earliest time; infinite if there is none."""
    return agenda.entries[1].time_s if agenda.entries[0].number else np.inf


@kernel(allocates=False, internal=True, inlined=True)
def _put(agenda: Agenda, place: int, item: int, time_s: float) -> None:
    agenda.entries[place].time_s, agenda.entries[place].number = time_s, item
    agenda.place[item] = place


@kernel(allocates=False, internal=True, inlined=True)
def _sift(agenda: Agenda, place: int, item: int, time_s: float) -> None:
    entries, size = agenda.entries, agenda.entries[0].number
    while place > 1 and entries[place >> 1].time_s > time_s:
        _put(agenda, place, entries[place >> 1].number, entries[place >> 1].time_s)
        place >>= 1
    while 2 * place <= size:
        child = 2 * place
        child += child < size and entries[child + 1].time_s < entries[child].time_s
        if entries[child].time_s >= time_s:
            break
        _put(agenda, place, entries[child].number, entries[child].time_s)
        place = child
    _put(agenda, place, item, time_s)


@kernel(allocates=False, internal=True, inlined=True)
def set_time(agenda: Agenda, item: int, time_s: float) -> None:
    """Add the item, or move it."""
    place = agenda.place[item]
    if place == 0:
        place = agenda.entries[0].number = agenda.entries[0].number + 1
    _sift(agenda, place, item, time_s)


@kernel(allocates=False, internal=True, inlined=True)
def take_next(agenda: Agenda) -> int:
    """Remove the earliest item, and give it."""
    item, last = agenda.entries[1].number, agenda.entries[agenda.entries[0].number]
    agenda.entries[0].number -= 1
    _sift(agenda, 1, last.number, last.time_s)
    agenda.place[item] = 0
    return item


@kernel(allocates=False, internal=True, inlined=True)
def _before(nodes: np.ndarray, a: int, b: int) -> bool:
    return nodes[a].key < nodes[b].key or (nodes[a].key == nodes[b].key and a < b)


@kernel(allocates=False, internal=True, inlined=True)
def _merge(nodes: np.ndarray, a: int, b: int) -> int:
    if a == NOBODY or b == NOBODY:
        return max(a, b)
    if _before(nodes, b, a):
        a, b = b, a
    root = a
    while True:
        rest, nodes[a].right = nodes[a].right, nodes[a].left
        if rest == NOBODY:
            nodes[a].left = b
            return root
        if _before(nodes, b, rest):
            rest, b = b, rest
        nodes[a].left = rest
        a = rest


@kernel(allocates=False, internal=True, inlined=True)
def with_item(nodes: np.ndarray, root: int, item: int, key: float) -> int:
    """The root of the heap with this item added. That of an empty heap is `NOBODY`."""
    nodes[item].key, nodes[item].left, nodes[item].right = key, NOBODY, NOBODY
    return _merge(nodes, root, item)


@kernel(allocates=False, internal=True, inlined=True)
def without_root(nodes: np.ndarray, root: int) -> int:
    """The root of the heap without its least item, which is `root`."""
    return _merge(nodes, nodes[root].left, nodes[root].right)
