"""Which attribute of a DOT node or edge gives which field, and in what unit."""

import re
from collections.abc import Callable, Mapping

from offloom.core.errors import InputError, short_repr
from offloom.core.io.reading import units
from offloom.core.io.reading.columns import Column, Layout, heading_key, ignored_places, option
from offloom.core.io.reading.options import Source
from offloom.workflow.importers.graphs.dot_syntax import Attributes, Digraph
from offloom.workflow.importers.markup import number

_OF_NODES = {
    "cycles": Column(),
    "runtime_s": Column(("runtime",), units.SECONDS),
    "size": Column(),
    "input_bits": Column(("input",), units.BITS, needs_unit=True),
    "output_bits": Column(("output",), units.BITS, needs_unit=True),
}
_OF_EDGES = {
    "data_bits": Column(("data",), units.BITS, bare_units=("bits", "bytes"), needs_unit=True),
    "transfer_s": Column(("transfer",), units.SECONDS),
}
_NODE_LAYOUT, _EDGE_LAYOUT = Layout("", _OF_NODES), Layout("", _OF_EDGES)
# Names that task graphs conventionally use, each with its field and its scale.
_NODE_ALIASES = {"weight": ("runtime_s", None), "expectsize": ("output_bits", 8)}
_EDGE_ALIASES = {"size": ("data_bits", 8), "weight": ("transfer_s", None)}
_TEXTS = ("label", "xlabel", "shape", "style")
# Graphviz's own attributes that may be numbers: https://graphviz.org/doc/info/attrs.html.
_DRAWING = re.compile(
    r"""(x|head|tail)?label|label(angle|distance|fontsize)|font(size|color)|(fill)?color|(pen)?width
    |height|margin|area|arrowsize|distortion|orientation|peripheries|samplepoints|sides|skew|sortv
    |gradientangle|group|id|layer|len|minlen|showboxes|tooltip|comment|z|weight|key|fixedsize
    |constraint|regular|(head|tail)(port|clip)|same(head|tail)""",
    re.VERBOSE,
)
_QUANTITY = re.compile(r"\s*[+-]?\.?\d[\d.eE+-]*\s*[A-Za-z]{0,7}\s*")

_Choices = dict[str, list[tuple[str, float | None]]]
"""For each field, the attributes that may give it, best first, with their scales."""


def wanted_attributes(source: Source) -> Callable[[str], bool]:
    """A test of whether an attribute may be read, so that the parser keeps no others."""
    keys = {
        *_NODE_LAYOUT.spellings,
        *_EDGE_LAYOUT.spellings,
        *_NODE_ALIASES,
        *_EDGE_ALIASES,
    }
    keys |= {*_TEXTS, *(heading_key(heading) for _, heading in source.options.columns)}
    return lambda name: heading_key(name) in keys


class AttributeReader:
    """Reads fields from attributes, and remembers which of them it has used."""

    def __init__(self, source: Source, digraph: Digraph) -> None:
        self._source = source
        nodes, edges = digraph.node_samples, digraph.edge_samples
        names = [*nodes, *edges]
        self._ignored = {names[place] for place in ignored_places(source, names)}
        self._of_nodes = self._choices(_NODE_LAYOUT, _NODE_ALIASES, nodes)
        weighted = any(heading_key(n) == "weight" for n, _ in self._of_nodes.get("runtime_s", ()))
        # Beside run times of another name, an edge's weight may be anything, or only for layout.
        aliases = {k: v for k, v in _EDGE_ALIASES.items() if weighted or k != "weight"}
        self._of_edges = self._choices(_EDGE_LAYOUT, aliases, edges)
        self._all = self._of_nodes | self._of_edges
        self._samples = {"node": nodes, "edge": edges}
        self._read: set[tuple[str, str]] = set()
        self._unitless: dict[str, None] = {}
        self.used: dict[str, str] = {}
        """For each field that has been read, an attribute that gave it."""
        if not self._all.keys() & {"cycles", "runtime_s", "size"}:
            self._refuse_unread_numbers("node", "run times", "runtime_s", "cycles")
        if not self._all.keys() & {"data_bits", "transfer_s", "output_bits"}:
            self._refuse_unread_numbers("edge", "data", "bytes", "transfer_s")

    def value(self, attributes: Attributes, field: str, place: str) -> float | None:
        """A field in offloom's unit, or None if this node or edge does not give it."""
        for name, scale in self._all.get(field, ()):
            if attributes.get(name):
                self.used[field] = name
                self._read.add(("node" if field in _OF_NODES else "edge", name))
                if not scale and field.endswith("_s") and not (scale := self._source.time_unit_s()):
                    self._unitless[name] = None
                return number(attributes[name], f"{place}, {name}") * (scale or 1)
        return None

    def text(self, attributes: Attributes, name: str) -> str:
        """One of Graphviz's own attributes, unless the user said to ignore it."""
        return "" if name in self._ignored else attributes.get(name, "")

    def assumed_units(self) -> list[str]:
        """A note if times without a unit have been read."""
        names = " and ".join(self._unitless)
        return [f"the unit of {names} is taken as seconds (see --time-unit)"] if names else []

    def unread(self) -> set[str]:
        """The attributes that have given nothing, and that are not to be ignored."""
        present = {(kind, name) for kind, samples in self._samples.items() for name in samples}
        return {name for _, name in present - self._read - {("node", "label")}} - self._ignored

    def _choices(
        self,
        layout: Layout,
        aliases: Mapping[str, tuple[str, float | None]],
        samples: Attributes,
    ) -> _Choices:
        names = list(samples)
        told = layout.find_told(self._source, names, "attributes")
        claimed = {names[found.place] for found in told.values()} | self._ignored
        ranked = []
        for name in names:
            # Graphviz keeps `Size` apart from `size`, so it counts only where it is alone.
            if name in claimed or (name != name.lower() and name.lower() in samples):
                continue
            spelt = layout.spelt(name)
            if meaning := spelt or aliases.get(heading_key(name)):
                ranked.append((not spelt, not meaning[1], name, *meaning))
        choices: _Choices = {f: [(names[found.place], found.scale)] for f, found in told.items()}
        for *_, name, field, scale in sorted(ranked):
            if field not in told:
                choices.setdefault(field, []).append((name, scale))
        return choices

    def _refuse_unread_numbers(self, kind: str, lacking: str, *fields: str) -> None:
        """Where nothing known gives the work or the data, an unknown number probably does."""
        own = self._of_nodes if kind == "node" else self._of_edges
        known = {name for names in own.values() for name, _ in names} | self._ignored
        for name, sample in self._samples[kind].items():
            if name in known or _DRAWING.fullmatch(name) or not _QUANTITY.fullmatch(sample[:50]):
                continue
            ways = " or ".join(option("--column", f"{field}={name}") for field in fields)
            raise InputError(
                f"the {kind}s state no {lacking}, unless their attribute {short_repr(name)} does; "
                f"read it with {ways}, or leave it with {option('--ignore-column', name)}"
            )
