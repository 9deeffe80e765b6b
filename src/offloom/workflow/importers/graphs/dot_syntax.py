"""A parser of Graphviz's DOT language: https://graphviz.org/doc/info/lang.html.

pydot is over a hundred times slower, and leaves defaults and subgraphs to its caller.
"""

import itertools
import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field

from offloom.core.errors import InputError, short_repr
from offloom.workflow.importers.graphs.graph import refuse_oversize

Attributes = dict[str, str]

_MAX_DEPTH = 100
_MAX_MENTIONS = 10_000_000
# Text pasted from a page brings these, which Graphviz would take for letters.
_WIDE_SPACES = r"\xa0\u2000-\u200b\u202f\u3000\ufeff"
_KEYWORDS = {"strict", "graph", "digraph", "subgraph", "node", "edge"}
_TOKEN = re.compile(
    rf"""(?:[\s{_WIDE_SPACES}]++|//[^\r\n]*+|\#[^\r\n]*+|/\*.*?\*/)*+
    (?: (?P<word>(?:(?<!\w)-)?(?:\d++\.?\d*+|\.\d++)(?:[eE][+-]?\d++)?(?![\w.])
        | (?:\w++|[^\0-\x7f{_WIDE_SPACES}])++)
      | "(?P<quoted>(?:[^"\\]++|\\.)*+)"
      | (?P<mark>->|--|.|$) )""",
    re.VERBOSE | re.DOTALL | re.ASCII,
)
_ESCAPE = re.compile(r'\\(?:(")|\r?\n)|(\\\\)')
_ANGLE = re.compile("[<>]")
_START = re.compile(r"^[ \t]*+(strict[ \t]++)?digraph\b[^{\n]{0,500}+\s*+\{", re.I | re.M)
_MOST_CHARS_BEFORE = 2**20
_MAX_WANTED = 100


@dataclass
class Digraph:
    """The nodes and edges of a DOT file, each with its attributes."""

    nodes: dict[str, Attributes] = field(default_factory=dict)
    edges: list[tuple[str, str, Attributes]] = field(default_factory=list)
    node_samples: Attributes = field(default_factory=dict)
    edge_samples: Attributes = field(default_factory=dict)
    """One value of every attribute that nodes and edges have, wanted or not."""


@dataclass
class _Subgraph:
    """What Graphviz remembers of a subgraph, for when it is opened again."""

    members: dict[str, None] = field(default_factory=dict)
    defaults: dict[str, Attributes] = field(default_factory=lambda: {"node": {}, "edge": {}})
    children: dict[str, "_Subgraph"] = field(default_factory=dict)


def parse_dot(text: str, wanted: Callable[[str], bool] | None = None) -> Digraph:
    """The nodes and edges with their attributes, and defaults applied as Graphviz applies them.

    Defaults are copied to every node and edge, so only `wanted` bounds the memory.
    """
    return _Parser(text, wanted).graph()


def graph_start(text: str) -> int | None:
    """The line on which a digraph starts, if one does."""
    match = _START.search(text, 0, _MOST_CHARS_BEFORE)
    return text.count("\n", 0, match.start()) + 1 if match else None


def _tokens(text: str) -> Iterator[tuple[str, str, int]]:
    """Each token's kind, text and end. The kind is `id`, a keyword, a mark, or empty at the end."""
    end = 0
    while match := _TOKEN.match(text, end):
        end, value = match.end(), match[match.lastindex or 0]
        if match.lastgroup == "word":
            yield value.lower() if value.lower() in _KEYWORDS else "id", value, end
        elif match.lastgroup == "quoted":
            yield "id", _ESCAPE.sub(r"\1\2", value) if "\\" in value else value, end
        elif value == "<" and (close := _html_end(text, end)):
            yield "id", text[end : close - 1], (end := close)
        else:
            yield value, value, end


def _html_end(text: str, start: int) -> int | None:
    depth = 1
    for angle in _ANGLE.finditer(text, start):
        depth += 1 if angle[0] == "<" else -1
        if not depth:
            return angle.end()
    return None


class _Parser:
    def __init__(self, text: str, wanted: Callable[[str], bool] | None) -> None:
        self.text, self.wanted = text, wanted
        self.tokens = _tokens(text)
        self.kind, self.value, self.end = next(self.tokens)
        self.result = Digraph()
        self.scope = _Subgraph()
        self.kept: set[str] = set()
        self.strict_edges: dict[tuple[str, str], int] | None = None
        self.mentions = self.edge_mentions = 0

    def refusal(self, complaint: str) -> InputError:
        return InputError(f"line {len(self.text[: self.end].splitlines())}: {complaint}")

    def accept(self, kind: str) -> bool:
        if found := self.kind == kind:
            self.kind, self.value, self.end = next(self.tokens)
        return found

    def expect(self, kind: str, wanted: str) -> str:
        value = self.value
        if not self.accept(kind):
            found = short_repr(value) if self.kind else "the end of the file"
            raise self.refusal(f"not valid DOT: found {found}; write {wanted} there")
        return value

    def name(self) -> str:
        parts = [self.expect("id", "a name or a value, in quotes unless it is one word,")]
        while self.accept("+"):
            parts.append(self.expect("id", "quoted text"))
        return "".join(parts)

    def graph(self) -> Digraph:
        if self.accept("strict"):
            self.strict_edges = {}
        if self.kind == "graph":
            raise self.refusal("the graph has no directions; write digraph, and -> for edges")
        if not self.accept("digraph"):
            if line := graph_start(self.text):
                raise self.refusal(
                    f"text stands before the graph, which starts on line {line}; delete that text"
                )
            raise self.refusal(
                f"{short_repr(self.value)} is not the start of a workflow; "
                "give WfFormat JSON without comments, Pegasus DAX or a DOT digraph"
            )
        if self.kind == "id":
            self.name()
        self.block({"node": {}, "edge": {}}, depth=0)
        self.accept(";")
        self.expect("", "nothing, since a file holds one graph,")
        return self.result

    def block(self, outer: dict[str, Attributes], depth: int) -> dict[str, None]:
        """Read `{...}`, and return the nodes that it mentions if it is a subgraph."""
        if depth > _MAX_DEPTH:
            raise self.refusal(f"subgraphs are nested more than {_MAX_DEPTH} deep; flatten them")
        self.expect("{", "{")
        own = self.scope.defaults
        defaults = {kind: outer[kind] | own[kind] for kind in outer}
        members: dict[str, None] = {}
        while not self.accept("}"):
            kind = self.kind
            if self.accept("graph"):
                self.attributes()
            elif kind in ("node", "edge"):
                self.accept(kind)
                own[kind] |= self.wanted_attributes(kind)
                defaults[kind] = defaults[kind] | own[kind]
            elif not kind:
                self.expect("}", "}")
            elif not self.accept(";"):
                groups = self.statement(defaults, depth)
                for group in groups if depth else ():
                    members.update(dict.fromkeys(group))
        return members

    def statement(self, defaults: dict[str, Attributes], depth: int) -> list[Collection[str]]:
        names_nodes = self.kind == "id"
        groups = [self.group(defaults, depth)]
        while self.accept("->"):
            groups.append(self.group(defaults, depth))
        if self.kind == "--":
            self.expect("->", "->")
        attributes = self.wanted_attributes("edge" if len(groups) > 1 else "node")
        if len(groups) == 1 and names_nodes:
            for node in groups[0]:
                self.result.nodes[node] = self.result.nodes[node] | attributes
        whole = defaults["edge"] | attributes
        for parents, children in itertools.pairwise(groups):
            self.edge_mentions += len(parents) * len(children)
            refuse_oversize(0, self.edge_mentions)
            for parent, child in itertools.product(parents, children):
                self.add_edge(parent, child, whole, attributes)
        return groups

    def add_edge(self, parent: str, child: str, whole: Attributes, own: Attributes) -> None:
        """In a strict graph an edge's later mentions only add their own attributes."""
        edges = self.result.edges
        place = len(edges)
        if self.strict_edges is not None:
            place = self.strict_edges.setdefault((parent, child), place)
        if place < len(edges):
            edges[place] = parent, child, edges[place][2] | own
        else:
            edges.append((parent, child, whole))

    def group(self, defaults: dict[str, Attributes], depth: int) -> Collection[str]:
        """One end of an edge: a subgraph, or nodes with commas between them."""
        if self.accept("subgraph") or self.kind == "{":
            outer, self.scope = self.scope, _Subgraph()
            if self.kind == "id":
                self.scope = outer.children.setdefault(self.name(), self.scope)
            members = self.scope.members
            members.update(self.block(defaults, depth + 1))
            self.scope = outer
            self.mentions += len(members)
            if self.mentions > _MAX_MENTIONS:
                raise self.refusal("large subgraphs are opened too often; list each of them once")
            return members.keys()
        nodes: list[str] = []
        while not nodes or self.accept(","):
            node = self.name()
            if not nodes and self.accept("="):  # An attribute of the graph.
                self.name()
                break
            while self.accept(":"):  # A port.
                self.name()
            self.result.nodes.setdefault(node, defaults["node"])
            refuse_oversize(len(self.result.nodes), 0)
            nodes.append(node)
        return nodes

    def wanted_attributes(self, kind: str) -> Attributes:
        found = self.attributes()
        samples = self.result.node_samples if kind == "node" else self.result.edge_samples
        for key, value in found.items():
            if key not in samples and (self.wanted is None or self.wanted(key)):
                self.kept.add(key)
            samples[key] = samples.get(key) or value
        if self.wanted and len(self.kept) > _MAX_WANTED:
            raise self.refusal("attributes are spelled in too many ways; spell each in one")
        return {key: value for key, value in found.items() if key in self.kept}

    def attributes(self) -> Attributes:
        found = {}
        while self.accept("["):
            while not self.accept("]"):
                key = self.name()
                self.expect("=", "name=value")
                found[key] = self.name()
                if not self.accept(","):
                    self.accept(";")
        return found
