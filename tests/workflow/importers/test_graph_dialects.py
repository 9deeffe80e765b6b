"""Workflow graphs as other tools write them."""

import json
from functools import partial

import pytest

from offloom import InputError
from offloom.workflow import import_files


def graph_of(instance):
    """Each task's seconds at 1 GHz, and each edge's bits."""
    [flow] = instance.workflows
    names = [task.id for task in flow.tasks]
    edges = {(names[u], names[v]): bits for bits, u, v in instance.arrays.dependencies.tolist()}
    return {task.id: task.cycles / 1e9 for task in flow.tasks}, edges


@pytest.mark.parametrize(
    ("name", "seconds", "bits"),
    [
        ("channels-as-nodes.dot", {"TRIM": 1, "ALIGN": 1}, {("TRIM", "ALIGN"): 0}),
        ("edge-weights.dot", {"a": 2, "b": 3, "c": 3}, {("a", "b"): 1e10, ("a", "c"): 1e10}),
        ("reopened-subgraph.dot", {"a": 5, "b": 5}, {("a", "b"): 0}),
        ("no-version.json", {"clean": 4, "count": 6}, {("clean", "count"): 8000}),
    ],
)
def test_cases(cases, name, seconds, bits):
    assert graph_of(import_files(cases / "graphs" / name)) == (seconds, bits)


def test_weights_of_nodes_and_edges_share_their_unit(cases):
    instance = import_files(cases / "graphs/edge-weights.dot", time_unit="ms", link_bps=5e6)
    seconds, bits = graph_of(instance)
    assert (seconds["a"], bits["a", "b"] / instance.links[0].rate_bps) == (0.002, 0.01)


@pytest.mark.parametrize("printed", ["['left', 'right']", "Building DAG...", "{'a': 1}", "<Rule>"])
def test_text_before_the_graph(cases, write, printed):
    graph = (cases / "graphs/printed-first.dot").read_text().partition("\n")[2]
    with pytest.raises(InputError, match="text stands before the graph, which starts on line 2"):
        import_files(write(f"{printed}\n{graph}"))
    assert graph_of(import_files(write(graph))) == ({"all": 1, "trim": 1}, {("trim", "all"): 0})


@pytest.mark.parametrize(
    ("body", "seconds", "bits"),
    [
        (
            r'0 [label="map\nsample: A"]; 1 [label="qc"]; 2 [label="qc"]; {1 2} -> 0',
            {"map sample: A": 1, "qc": 1, "qc-2": 1},
            {("qc", "map sample: A"): 0, ("qc-2", "map sample: A"): 0},
        ),
        (
            'p0 [label=A]; p1 [label=B]; p4 [label=C]; node [shape=circle, label=""];'
            "{p0 p1} -> p2 -> p3 -> p4; p0 -> p3",
            {"A": 1, "B": 1, "C": 1},
            {("A", "C"): 0, ("B", "C"): 0},
        ),
        (
            "j [shape=point]; a -> j -> b [bytes=1]",
            {"a": 1, "j": 0, "b": 1},
            {("a", "j"): 8, ("j", "b"): 8},
        ),
        ("0 [label=1]; 1 [label=5]; 0 -> 1", {"0": 1, "1": 1}, {("0", "1"): 0}),
        ("node [shape=point]; a -> b", {"a": 1, "b": 1}, {("a", "b"): 0}),
        ("a -> b [style=invis]", {"a": 1, "b": 1}, {}),
        ('a [size="2e9", Size=7]; b [Size=7, size="3e9"]', {"a": 2, "b": 3}, {}),
        ("node [runtime_ms=500]; a -> b [weight=9]", {"a": 0.5, "b": 0.5}, {("a", "b"): 0}),
    ],
)
def test_dot_as_tools_and_people_write_it(write, body, seconds, bits):
    assert graph_of(import_files(write(f"digraph {{ {body} }}"))) == (seconds, bits)


def test_unknown_figures_are_asked_about(write, following):
    nodes = partial(import_files, write("digraph { a [duration_min=2, fontsize=9] }", "a.dot"))
    assert graph_of(following(nodes, "--column runtime_s=duration_min"))[0] == {"a": 120}
    assert graph_of(following(nodes, "--ignore-column duration_min"))[0] == {"a": 1}
    edges = partial(import_files, write("digraph { a -> b [Weight=3] }", "b.dot"))
    assert graph_of(following(edges, "--column bytes=Weight"))[1] == {("a", "b"): 24}
    assert graph_of(following(edges, "--column transfer_s=Weight"))[1] == {("a", "b"): 3e9}


@pytest.mark.parametrize("version", [None, 1.5, "1.2", "1.7"])
def test_wfformat_is_told_by_its_shape(cases, write, version):
    stated = {} if version is None else {"schemaVersion": version}
    flat = json.loads((cases / "graphs/no-version.json").read_text())
    split = json.loads((cases.parents[1] / "examples/workflow/import/survey.json").read_text())
    del split["schemaVersion"]
    assert graph_of(import_files(write(json.dumps(flat | stated))))[0]["count"] == 6
    assert graph_of(import_files(write(json.dumps(split | stated))))[0]["east"] == 9.5


def test_wfformat_whose_parents_are_ids(write, caplog):
    tasks = [{"name": "step", "id": "a", "cores": 4}, {"name": "step", "id": "b", "parents": ["a"]}]
    path = write(json.dumps({"workflow": {"tasks": tasks}}))
    assert graph_of(import_files(path))[1] == {("a", "b"): 0}
    assert "fields not read: cores" in caplog.text
