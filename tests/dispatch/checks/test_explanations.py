"""The reasons for unserved tasks."""

import offloom


def test_each_unserved_task_gets_its_own_reason():
    def task(name, x, **fields):
        return {"id": name, "position_m": [x, 0], "class": "a", **fields}

    executor = {"id": "e", "position_m": [0, 0], "range_m": 500, "success": {"a": 0.9}}
    tasks = [
        task("served", 10, weight=2),
        task("second", 10),
        task("far", 600),
        task("urgent", 400, deadline_s=1),
        task("odd", 10) | {"class": "b"},
    ]
    plan = offloom.plan({"problem": "dispatch", "executors": [executor], "tasks": tasks})
    assert plan.unserved() == {
        "second": "every executor that could serve it is busy",
        "far": "out of range",
        "urgent": "no executor can arrive by the deadline",
        "odd": "no available executor serves its class",
    }
    legend = [text.get_text() for text in plan.plot().legends[0].get_texts()]
    assert "unserved: out of range (1)" in legend
