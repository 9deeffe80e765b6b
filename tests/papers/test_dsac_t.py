import json


def test_every_experiment_runs_on_both_interfaces(tiny, tmp_path):
    rows = tiny("dsac-t", ["table-1", "figure-3", "figure-4"])["table-1"].rows
    assert ["paper", "dsac-t in the paper", None, None, -2.828, 0.8167, 26.7] in rows
    runs = [json.loads(file.read_text())["settings"] for file in tmp_path.glob("runs/*/*/run.json")]
    kinds = {(run["interface"], run["discount"], run["episode_steps"]) for run in runs}
    assert kinds == {("paper", 0.99, 100), ("compact", 0, 1)}
