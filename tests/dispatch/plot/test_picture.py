"""The map of a plan."""

from xml.etree import ElementTree

import offloom


def test_control_characters_in_an_id_leave_the_map_well_formed(tmp_path):
    tasks = [{"id": "\x1b[32mgate", "position_m": [9, 2]}]
    plan = offloom.plan({"problem": "dispatch", "executors": [], "tasks": tasks})
    [label] = plan.plot(tmp_path / "map.svg").axes[0].texts
    assert label.get_text() == "[32mgate"
    assert ElementTree.parse(tmp_path / "map.svg").getroot().tag.endswith("svg")
