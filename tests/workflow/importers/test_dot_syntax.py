import pydot
import pytest
from hypothesis import given
from hypothesis import strategies as st

from offloom import InputError
from offloom.workflow.importers.graphs.dot_syntax import parse_dot

THOUSAND = " ".join(map(str, range(1000)))


def parse(body):
    return parse_dot(f"digraph {{\n{body}\n}}")


def pairs(body):
    return [parent + child for parent, child, _ in parse(body).edges]


@pytest.mark.filterwarnings("ignore::DeprecationWarning:pydot")
def test_public_files_parse_as_pydot_parses_them(shared_data):
    text = (shared_data / "workflows/daggen-20.gv").read_text()
    [theirs], ours = pydot.graph_from_dot_data(text), parse_dot(text)
    assert {name: found["size"] for name, found in ours.nodes.items()} == {
        node.get_name(): node.get("size").strip('"') for node in theirs.get_nodes()
    }
    assert sorted((u, v, found["size"]) for u, v, found in ours.edges) == sorted(
        (e.get_source(), e.get_destination(), e.get("size").strip('"')) for e in theirs.get_edges()
    )


names = st.text("ab1 _-é{};=#/>[", min_size=1, max_size=5).map(lambda name: f"t{name}")


@given(st.lists(st.tuples(names, names, st.integers(0, 99)), max_size=6))
def test_what_pydot_writes_comes_back(edges):
    graph = pydot.Dot(graph_type="digraph")
    for parent, child, size in edges:
        graph.add_edge(pydot.Edge(parent, child, size=size))
    found = parse_dot(graph.to_string()).edges
    assert sorted((u, v, int(attributes["size"])) for u, v, attributes in found) == sorted(edges)


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("a -> b -> c", ["ab", "bc"]),
        ("a->{b; c}->d", ["ab", "ac", "bd", "cd"]),
        ("a, b -> c", ["ac", "bc"]),
        ("subgraph s {a -> b} c -> subgraph s {}", ["ab", "ca", "cb"]),
        ("a:out:s -> b:n; rankdir=LR; GRAPH [size=9]", ["ab"]),
        ('/* x -> y */ a -> b // c -> d\n# 1 "file"\n', ["ab"]),
        ('"a" + "b" -> "\\"c\\\nd"', ['ab"cd']),
        ('a [label=<<b>x; y</b> "<br/>>] a -> "node"', ["anode"]),
        ("a\N{NO-BREAK SPACE}->\N{IDEOGRAPHIC SPACE}é", ["aé"]),
        ("1->2.5 -1->2", ["12.5", "-12"]),
    ],
)
def test_the_grammar(body, expected):
    assert pairs(body) == expected


def test_defaults_hold_from_where_they_stand_to_the_end_of_their_block():
    graph = parse("a; node [w=1]; b; {node [w=2]; edge [s=3]; c -> a} d -> a; b [w=1e3][x=y]")
    assert graph.nodes == {"a": {}, "b": {"w": "1e3", "x": "y"}, "c": {"w": "2"}, "d": {"w": "1"}}
    assert graph.edges == [("c", "a", {"s": "3"}), ("d", "a", {})]


def test_unwanted_attributes_are_named_and_not_kept():
    text = "digraph { graph [g=1]; node [w=1, x=2]; a [y=3]; a -> b [z=4] }"
    graph = parse_dot(text, lambda name: name == "w")
    assert (graph.nodes, graph.edges) == ({"a": {"w": "1"}, "b": {"w": "1"}}, [("a", "b", {})])
    assert (list(graph.node_samples), graph.edge_samples) == (["w", "x", "y"], {"z": "4"})


def test_a_subgraph_keeps_its_own_defaults_and_follows_its_parents():
    graph = parse("subgraph s {node [w=5]} node [w=1, x=2]; subgraph s {a} {subgraph s {b}}")
    assert graph.nodes == {"a": {"w": "5", "x": "2"}, "b": {"w": "1", "x": "2"}}


def test_a_strict_graph_merges_its_edges():
    graph = parse_dot("strict digraph { a -> b [s=1, S=2]; edge [t=9]; a -> b [s=3]; a -> b }")
    assert graph.edges == [("a", "b", {"s": "3", "S": "2"})]


@pytest.mark.parametrize(
    ("body", "complaint"),
    [
        ("a -> ;", "line 2: not valid DOT: found ';'"),
        ("load-1 -> b", "found '-'; write a name or a value, in quotes"),
        (f"subgraph s {{{THOUSAND}}}" + "subgraph s {}" * 10_000, "opened too often"),
        ("a -- b", "line 2: not valid DOT: found '--'; write ->"),
        ("a [size=1,5]", "line 2: not valid DOT: found ']'; write name=value"),
        ('a [label="open]', "line 2: not valid DOT"),
        ("a [label=<open]", "line 2: not valid DOT"),
        ("/* open " * 1000, "line 2: not valid DOT"),
        ("{ a", "found the end of the file"),
        ("} digraph { a", "a file holds one graph"),
        ("{" * 101, "nested more than 100 deep"),
        (f"{{{THOUSAND}}} -> {{{THOUSAND}}}", "more than 500,000 edges"),
        ("9" * 100_000 + "x ->", "line 3: not valid DOT"),
    ],
    ids=lambda value: value[:30],
)
def test_refusals(body, complaint):
    with pytest.raises(InputError) as refusal:
        parse(body)
    assert complaint in str(refusal.value)


@given(st.lists(st.sampled_from([*'ab{}[]=;,:"<>+\\ \n', "->", "node", "subgraph", "/*"])))
def test_any_text_is_parsed_or_refused_by_line(tokens):
    try:
        graph = parse("".join(tokens))
    except InputError as error:
        outcome = str(error).startswith("line ")
    else:
        outcome = all(u in graph.nodes and v in graph.nodes for u, v, _ in graph.edges)
    assert outcome
