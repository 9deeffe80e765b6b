import json
import logging
from pathlib import Path

import numpy as np
import pytest

import offloom
from offloom import InputError
from offloom.workflow import import_files
from offloom.workflow.model.forecast import state_now
from offloom.workflow.plan import WorkflowPlan

SAMPLES = Path(__file__).parents[3] / "examples" / "workflow" / "import"
SURVEY, SITE, ROBOTS = SAMPLES / "survey.json", SAMPLES / "site.json", SAMPLES / "robots.csv"


@pytest.fixture
def write(tmp_path):
    def path_of(content, name="flow.txt"):
        text = content if isinstance(content, str) else json.dumps(content)
        (tmp_path / name).write_text(text, encoding="utf-8")
        return tmp_path / name

    return path_of


def graph_of(instance):
    """Each task's seconds at 1 GHz, and each edge's bytes."""
    flow = instance.workflows[-1]
    names = [task for _, task in instance.task_ids()]
    edges = {(names[u], names[v]): bits / 8 for bits, u, v in instance.arrays.dependencies.tolist()}
    return {task.id: task.cycles / 1e9 for task in flow.tasks}, edges


def flat(*tasks, version="1.4"):
    return {"schemaVersion": version, "workflow": {"tasks": list(tasks)}}


def job(name, *uses, runtime=1):
    body = "".join(f'<uses file="{file}" link="{link}" size="{n}"/>' for link, file, n in uses)
    return f'<job id="{name}" runtime="{runtime}">{body}</job>'


def public_workflows(shared_data):
    files = json.loads((shared_data / "facts.json").read_text())["files"]
    found = {shared_data / k: v["facts"] for k, v in files.items() if k.startswith("workflows/")}
    assert len(found) == 19
    return found.items()


def test_every_public_workflow_has_its_recorded_counts(shared_data):
    for path, facts in public_workflows(shared_data):
        seconds, edges = graph_of(import_files(path))
        assert (len(seconds), len(edges)) == (facts["tasks"], facts["edges"]), path
        assert len(seconds.keys() - {child for _, child in edges}) == facts["entry_tasks"]
        assert len(seconds.keys() - {parent for parent, _ in edges}) == facts["exit_tasks"]
        assert sum(edges.values()) == facts.get("edge_bytes_negatives_as_zero", facts["edge_bytes"])
        total = facts.get("total_runtime_s") or facts["total_node_size"] / 1e9
        total = facts.get("total_runtime_s_negatives_as_zero", total)
        assert sum(seconds.values()) == pytest.approx(total, rel=1e-9), path


def test_every_public_workflow_is_planned_checked_and_drawn(shared_data):
    for path, facts in public_workflows(shared_data):
        instance = import_files(path, nodes=4)
        plan = offloom.plan(instance, steps=2000)
        assert offloom.check(instance, plan.to_dict()).ok, path
        assert plan.metrics["makespan_s"] >= facts.get("critical_path_s", 0) - 1e-6
        busy = sum(task.cycles > 0 for task in instance.workflows[0].tasks)
        [bars] = plan.plot().findobj(lambda artist: artist.get_gid() == "tasks")
        assert len(bars.get_paths()) == busy, path


def test_one_run_in_three_versions_is_one_workflow(shared_data):
    paths = sorted((shared_data / "workflows").glob("srasearch*"))
    first, *others = [graph_of(import_files(path)) for path in paths]
    assert others == [first, first]


def test_the_survey_by_hand_in_two_formats():
    instance = import_files(SURVEY, nodes=2)
    assert graph_of(instance) == (
        {"split": 2, "east": 9.5, "west": 6, "merge": 1.5},
        {
            ("split", "east"): 250_000,
            ("split", "west"): 150_000,
            ("east", "merge"): 50_000,
            ("west", "merge"): 30_000,
        },
    )
    ends = [(task.input_bits / 8, task.output_bits / 8) for task in instance.workflows[0].tasks]
    assert ends == [(400_000, 0), (0, 0), (0, 0), (0, 70_000)]
    assert import_files(SAMPLES / "survey.dax", nodes=2).to_dict() == instance.to_dict()
    assert offloom.plan(instance).metrics["loss"] == pytest.approx(2 + 9.5 + 1.5)


def test_nodes_are_equal_single_core_and_all_linked():
    arrays = import_files(SURVEY, nodes=3, link_bps=5e6, reference_hz=2e9).arrays
    assert arrays.goal.makespan
    assert arrays.nodes["cores"].tolist() == [1, 1, 1]
    assert arrays.run_s[1].tolist() == [9.5] * 3
    np.testing.assert_array_equal(arrays.links["rate_bps"], 5e6 * (1 - np.eye(3)))


def test_the_network_is_the_one_asked_for_or_else_the_sites_or_else_shared():
    site = {"nodes": [{"id": "a", "cpu_hz": 1e9}]}
    for onto, own in (
        (None, "shared"),
        (site, "shared"),
        (site | {"version": 1}, "independent"),
        (site | {"network": "independent"}, "independent"),
    ):
        for asked in (None, "shared", "independent"):
            assert import_files(SURVEY, onto=onto, network=asked).network == (asked or own)


FAN_OUTS = {
    "files": "<adag>{}</adag>".format(
        job("a", ("output", "f", 4), ("output", "g", 4), ("output", "h", 1))
        + "".join(job(name, ("input", file, 4)) for name, file in ("bf", "cf", "dg"))
        + "".join(job(name, ("input", "h", 1)) for name in "xy")
    ),
    "output": "digraph { a [output_bits=32]; a -> {b c}; a -> d [size=4]; a -> {x y} [size=1] }",
}


@pytest.mark.parametrize("text", FAN_OUTS.values(), ids=FAN_OUTS)
@pytest.mark.parametrize(
    ("network", "sizes"), [("shared", [1, 1, 4, 4]), ("independent", [1, 1, 4, 4, 4])]
)
def test_the_same_data_crosses_a_shared_link_once(write, text, network, sizes):
    instance = import_files(write(text), nodes=2, network=network)
    rows = [{"workflow": "flow", "task": x, "node": "n1" if x == "a" else "n2"} for x in "abcdxy"]
    plan = WorkflowPlan.read(instance, {"schedule": rows})
    assert sorted(sent["bits"] / 8 for sent in plan.transfers) == sizes


def test_either_end_may_declare_an_edge(write):
    tasks = [{"name": "a", "children": ["b"]}, {"name": "b"}, {"name": "c", "parents": ["b"]}]
    seconds, edges = graph_of(import_files(write(flat(*tasks, version="1.1"))))
    assert (seconds, edges) == (dict.fromkeys("abc", 1), {("a", "b"): 0, ("b", "c"): 0})


def test_dax_3_keeps_figures_in_profiles_and_metadata(write):
    text = """<adag version="3.6"><file name="f"/>
      <job id="a"><profile namespace="pegasus" key="runtime">4</profile><stdout name="f"/>
        <uses name="f" link="output"><metadata key="size">9</metadata></uses></job>
      <dax id="b"><uses name="f" link="inout"/></dax>
      <child ref="b"><parent ref="a"/></child></adag>"""
    instance = import_files(write(text), default_runtime_s=7)
    assert graph_of(instance) == ({"a": 4, "b": 7}, {("a", "b"): 9})


def test_dax_3_may_state_figures_once_in_its_catalogs(write, caplog):
    text = """<adag version="3.6"><file name="f"><metadata key="size">9</metadata></file>
      <executable name="p"><profile namespace="pegasus" key="runtime">4</profile></executable>
      <job id="a" name="p"><uses name="f" link="output"/><uses name="log"/></job>
      <job id="b" name="p" version="1.0" runtime="2"><uses name="f" link="input"/></job>
      <child ref="b"><parent ref="a"/></child></adag>"""
    assert graph_of(import_files(write(text))) == ({"a": 4, "b": 2}, {("a", "b"): 9})
    assert "are left out: 1, such as 'log'" in caplog.text


def test_a_file_listed_with_two_sizes_is_reported(write, caplog):
    document = json.loads(SURVEY.read_text())
    files = document["workflow"]["specification"]["files"]
    files.append(files[0] | {"sizeInBytes": 7})
    assert import_files(write(document)).workflows[0].tasks[0].input_bits == 56
    assert "several sizes" in caplog.text


def test_a_reader_waits_for_the_only_writer_unless_that_makes_a_cycle(write, caplog):
    jobs = job("a", ("output", "f", 5)) + job("b", ("input", "f", 5))
    assert graph_of(import_files(write(f"<adag>{jobs}</adag>")))[1] == {("a", "b"): 5}
    assert "edges are added" in caplog.text
    backwards = f'<adag>{jobs}<child ref="a"><parent ref="b"/></child></adag>'
    assert graph_of(import_files(write(backwards)))[1] == {("b", "a"): 0}


def test_repairs_are_reported(write, caplog):
    jobs = job("a", ("output", "f", -5), runtime=-1) + job("b", ("input", "f", 3))
    path = write(f'<adag>{jobs}<child ref="b"><parent ref="a"/><parent ref="a"/></child></adag>')
    with caplog.at_level(logging.INFO, "offloom"):
        assert graph_of(import_files(path)) == ({"a": 0, "b": 1}, {("a", "b"): 0})
    for remark in ("negative run", "negative sizes", "count once", "writer's", "1 GHz", "4 single"):
        assert remark in caplog.text


def test_dot_attributes(write):
    text = """digraph { a [size=5, expect_size=1]; b [runtime=2, size=9]; c [cycles="3e9"]
      a -> b [size=10]; a -> c [data_bits=16]; d [Weight=4] }"""
    assert graph_of(import_files(write(text), cycles_per_size=1e9)) == (
        {"a": 5, "b": 2, "c": 3, "d": 4},
        {("a", "b"): 10, ("a", "c"): 2},
    )


def test_commands_are_never_run(write, tmp_path):
    touch = f"touch {tmp_path / 'ran'}"
    task = {"name": f"$({touch})", "runtime": 1, "command": {"program": touch}}
    instance = import_files(write(flat(task)))
    offloom.plan(instance, "heft").plot()
    assert instance.task_ids() == [("flow", f"$({touch})")]
    assert not (tmp_path / "ran").exists()


def test_a_deep_chain_does_not_overflow_the_stack(write):
    chain = " -> ".join(f"t{k}" for k in range(5000))
    assert offloom.plan(import_files(write(f"digraph {{{chain}}}")), "heft").metrics["loss"] == 5000
    with pytest.raises(InputError, match=r"cycle, 't0' -> 't1' .* -> 't4999' -> 't0'"):
        import_files(write(f"digraph {{{chain} -> t0}}"))


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        ("", "is empty"),
        ("t,x,y\n0,1,2\n", "line 1: 't' is not the start of a workflow"),
        ("graph {a -- b}", "has no directions"),
        ("digraph {}", "has no tasks"),
        ("digraph {x -> a -> b -> c -> a}", "cycle, 'a' -> 'b' -> 'c' -> 'a'"),
        ("digraph {a -> a}", "cycle, 'a' -> 'a'"),
        ("digraph {a [runtime=1]; a -> b}", "task 'b' has no run time"),
        ('digraph {a [runtime="nan"]}', "node 'a', runtime: 'nan' is not a finite number"),
        ("digraph {a [runtime=1e99]}", "tasks[0].cycles"),
        ("digraph {a -> b [size=1]; a -> b [size=2]}", "listed twice with different sizes"),
        (f"digraph {{a [runtime=1.{'0' * 400}]}}", "is not a finite number"),
        ("<adag/>", "has no tasks"),
        ('<adag version="4.0"/>', "version: '4.0' is unknown"),
        (f"<adag>{job('a', ('inptu', 'f', 1))}</adag>", "link: 'inptu' is unknown; did you mean"),
        ("<adag>" + "<a>" * 100, "nested more than 100 deep"),
        (f'<adag xmlns="{"x" * 201}"/>', "is too long"),
        ('<!DOCTYPE adag [<!ATTLIST job runtime CDATA "1">]><adag/>', "entities or attributes"),
        ("<adag><job/></adag>", "job 1: <job> has no id"),
        (f"<adag>{job('a')}{job('a')}</adag>", "two tasks are called 'a'"),
        (f"<adag>{job('a')}", "not well-formed XML"),
        ('<!DOCTYPE adag [<!ENTITY a "aa"><!ENTITY b "&a;&a;">]><adag>&b;</adag>', "entities"),
        ('<!DOCTYPE adag [<!ENTITY a SYSTEM "other.txt">]><adag>&a;</adag>', "entities"),
        ("<gpx/>", "use --track"),
        ("[" * 100_000, "nested too deeply"),
        ({"workflow": {}}, "has neither workflow.specification nor workflow.tasks"),
        ({"problem": "workflow"}, "--onto"),
        (flat(version="2.0"), "schemaVersion: '2.0' is unknown"),
        (flat(), "has no tasks"),
        (
            flat({"name": "a", "runtime": "fast"}),
            "workflow.tasks[0].runtime: 'fast' is not allowed",
        ),
        (flat({"name": "a", "parents": "b"}), "workflow.tasks[0].parents"),
        (flat({"name": "map", "parents": ["mop"]}), "'mop' is unknown; did you mean 'map'?"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_refusals_name_the_file_and_the_cause(write, content, complaint):
    with pytest.raises(InputError, match=r"^\S+flow\.txt: ") as refusal:
        import_files([SURVEY, write(content)])
    assert complaint in str(refusal.value)


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"nodes": 0}, "nodes: 0 is not allowed"),
        ({"nodes": 10**6}, "use at most 1000"),
        ({"nodes": 2, "onto": SITE}, "keep one"),
        ({"link_bps": float("nan")}, "link_bps"),
        ({"network": "wifi"}, "network: 'wifi' is"),
        ({"owner": "n9"}, "owner: 'n9' is unknown"),
        ({"onto": {"problem": "ris"}}, "is not a workflow instance"),
        ({"onto": {"nodes": [{"id": "a", "cpu": 1}]}}, "nodes[0].cpu: unknown key"),
        ({"tracks": [f"crane={ROBOTS}"]}, "none is called 'crane'"),
        ({"tracks": [ROBOTS], "origin": (91, 0)}, "is not on the map"),
        ({"tracks": [3]}, "3 is not a path"),
    ],
)
def test_bad_options(options, complaint):
    with pytest.raises(InputError) as refusal:
        import_files(SURVEY, **options)
    assert complaint in str(refusal.value)


def test_a_cut_network_names_the_stranded_task():
    nodes = [{"id": "r", "kind": "robot"}, {"id": "e", "cpu_hz": 1}]
    with pytest.raises(InputError, match=r"survey\.json: .* 'split': its owner 'r' has no route"):
        import_files(SURVEY, onto={"nodes": nodes})


def test_onto_keeps_the_users_instance_unless_told():
    first = import_files(SURVEY, onto=SITE, tracks=ROBOTS)
    document = first.to_dict()
    second = import_files(SURVEY, onto=document).to_dict()
    assert document == first.to_dict()
    assert second == document | {
        "workflows": [*document["workflows"], document["workflows"][0] | {"id": "survey-2"}]
    }
    assert import_files(SURVEY, onto=first, replace=True).to_dict() == document


def test_nodes_without_speeds_take_the_recorded_times():
    arrays = import_files(
        SURVEY, onto={"nodes": [{"id": "a"}, {"id": "b", "kind": "cloud"}]}
    ).arrays
    assert arrays.run_s[1].tolist() == [9.5, 9.5]


def test_tracks_find_their_robots_by_name_and_the_robots_own_the_workflows():
    instance = import_files([SURVEY] * 3, onto=SITE, tracks=[ROBOTS], deadline_s=20)
    assert [flow.owner for flow in instance.workflows] == ["forklift", "tugger", "forklift"]
    assert [node.id for node in instance.nodes] == ["forklift", "tugger", "server", "cloud"]
    position_m, velocity_mps = state_now(instance.nodes[1])
    np.testing.assert_allclose(position_m, [74.5, 55.1], atol=0.5)
    np.testing.assert_allclose(velocity_mps, [-2.1, -1.6], atol=0.5)
    assert offloom.check(instance, offloom.plan(instance, "heft")).ok


def test_other_tracks_go_to_the_named_node_or_the_one_free_robot(write):
    left, right = write("t,x,y\n0,1,1\n", "left.csv"), write("t,x,y\n0,2,2\n", "right.csv")
    nodes = import_files(SURVEY, onto=SITE, tracks=[right, f"tugger={left}"]).nodes
    assert [node.track and node.track.position_m for node in nodes] == [
        [(2, 2)],
        [(1, 1)],
        None,
        None,
    ]


def test_new_robots_reach_the_machines_by_radio():
    instance = import_files(SURVEY, nodes=2, tracks=[SAMPLES / "van.csv"])
    assert [node.id for node in instance.nodes] == ["n1", "n2", "van"]
    assert instance.workflows[0].owner == "van"
    assert (instance.arrays.routes["reliability"][2] == 1).all()


def test_a_track_that_gives_no_radio_link_is_reported(write, caplog):
    def radio_links(x_m, **fields):
        caplog.clear()
        track = write(f"t,x,y\n0,{x_m},30\n", "tugger.csv")
        site = json.loads(SITE.read_text()) | fields
        return import_files(SURVEY, onto=site, tracks=track).arrays.links["radio"][1].sum()

    listed = [{"from": "tugger", "to": "cloud", "rate_bps": 1e7}]
    assert (radio_links(50), "radio" in caplog.text) == (1, False)
    assert (radio_links(50, links=listed), "['tugger'] keep their" in caplog.text) == (0, True)
    assert (radio_links(50, links=listed, radio={}), "radio" in caplog.text) == (1, False)
    assert (radio_links(500), "'tugger' is out of radio range" in caplog.text) == (0, True)


def test_a_vehicle_that_has_left_is_no_robot(write):
    step = '<timestep time="{}"><vehicle id="{}" x="1" y="2"/></timestep>'.format
    track = write(f"<fcd-export>{step(0, 'gone')}{step(1, 'n1')}</fcd-export>")
    assert [node.id for node in import_files(SURVEY, nodes=1, tracks=track).nodes] == ["n1", "n1-2"]


def test_the_command_writes_the_instance_and_says_what_it_assumed(cli, tmp_path):
    track = ("--track", SAMPLES / "van.csv", "--origin", "52.52,13.405")
    site = ("--nodes", 2, "--network", "independent")
    done = cli("import", "workflow", SURVEY, *site, *track, "--out", "flow.json")
    assert done.returncode == 0, done.stderr
    assert offloom.load(tmp_path / "flow.json").network == "independent"
    assert "52.520000, 13.405000" in done.stderr
    assert offloom.load(tmp_path / "flow.json").nodes[2].track.position_m[0] == (0, 0)


def test_the_command_writes_nothing_when_it_refuses(cli, write, tmp_path):
    done = cli("import", "workflow", write("digraph {a -> b -> a}"), "--out", "flow.json")
    assert done.returncode == 2
    assert "cycle" in done.stderr
    assert not (tmp_path / "flow.json").exists()


def test_an_unsized_dot_edge_carries_its_parents_output(write, caplog):
    path = write('digraph { a [runtime=1, output_bits=8000, pin="n2"]; b [runtime=1]; a -> b }')
    with caplog.at_level(logging.INFO, "offloom"):
        assert import_files([path], nodes=2).arrays.dependencies["bits"].tolist() == [8000]
    assert "attributes not read: pin" in caplog.text
