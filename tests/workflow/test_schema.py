"""What is refused in an instance."""

import re

import pytest

import offloom
from tests.workflow.cases import changed, drifting_robot, machines

A, B, FLOW = "workflows.0.tasks.0", "workflows.0.tasks.1", "workflows.0"
AB, BA = {"from": "a", "to": "b"}, {"from": "b", "to": "a"}


def tracked(time_s, readings):
    track = {"time_s": time_s, "position_m": [[0, 0]] * readings}
    return {"nodes.0": {"id": "r", "cpu_hz": 1, "track": track}}


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({f"{FLOW}.dependencies": [AB, BA]}, "dependencies: form a cycle, 'a' -> 'b' -> 'a';"),
        ({f"{FLOW}.dependencies.0.to": "a"}, "cycle, 'a' -> 'a';"),
        (
            {f"{FLOW}.dependencies": [AB, AB]},
            "dependencies[1]: repeats workflows[0].dependencies[0]",
        ),
        (
            {f"{FLOW}.dependencies.0.to": "bb"},
            "dependencies[0].to: 'bb' is unknown; did you mean 'b'",
        ),
        ({f"{FLOW}.owner": "x"}, "workflows[0].owner: 'x' is unknown"),
        ({f"{FLOW}.tasks": []}, "workflows[0].tasks: has too few entries"),
        ({f"{FLOW}.deadline_s": 0}, "deadline_s: 0 is not allowed; use a value above 0"),
        ({f"{B}.id": "a"}, "tasks[1].id: 'a' is also the id of"),
        ({f"{A}.pin": ["r", "q"]}, "tasks[0].pin[1]: 'q' is unknown"),
        ({f"{A}.pin": ["c"]}, "no node can run 'a': it gives cycles, but no node in its pin has"),
        ({f"{A}.cycles": None}, "no node can run 'a': it gives no cycles"),
        (
            {f"{B}.pin": ["c"], "links": []},
            "tasks[1]: no node can run 'b': its owner 'r' has no route",
        ),
        ({f"{B}.runtime_s": {"clod": 1}}, "runtime_s: 'clod' is unknown; did you mean 'cloud'"),
        ({f"{B}.cycles": float("nan")}, "tasks[1].cycles: nan is not allowed"),
        ({f"{B}.input_bits": -1}, "tasks[1].input_bits: -1 is not allowed"),
        ({"links.0.to": "e"}, "links[0]: joins 'e' to itself"),
        ({"links.0.form": "e"}, "links[0].form: unknown key; did you mean 'from'"),
        ({"nodes.1.id": "r"}, "nodes[1].id: 'r' is also the id of nodes[0]"),
        ({"nodes.0.battery": 80}, "nodes[0].battery: 80 is not allowed; use at most 1"),
        ({"nodes.0.position_m": None}, "nodes[0]: has velocity_mps without position_m"),
        ({"nodes.0.future_m": [[0, 0]]}, "nodes[0].future_m: has 1 positions"),
        (tracked([0, 2, 1], 3), "nodes[0].track: the clock runs backwards at time_s[2]"),
        (tracked([0, 0], 2), "the clock stands still at time_s[1]"),
        (tracked([0, 1], 3), "position_m has 3 readings and time_s has 2"),
        (tracked([], 0), "track.time_s: has too few entries"),
    ],
)
def test_a_bad_instance_is_refused_by_its_field(changes, message):
    with pytest.raises(offloom.InputError, match=re.escape(message)):
        offloom.load(changed(drifting_robot(), changes))


def test_a_long_cycle_is_cut_short_and_leaves_out_its_tail():
    tasks = [{"id": str(n), "cycles": 1} for n in range(5000)]
    arcs = [{"from": str(n), "to": str(n % 4999 + 1)} for n in range(1, 5000)]
    flow = {"id": "w", "tasks": tasks, "dependencies": [*arcs, {"from": "1", "to": "0"}]}
    with pytest.raises(offloom.InputError, match=r"cycle, '1' -> '2' .* more\) -> '4999' -> '1';"):
        offloom.load(machines(1, cpu_hz=[1]) | {"workflows": [flow]})
