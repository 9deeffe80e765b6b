import pytest


@pytest.mark.parametrize("command", [("profile", "a.json"), ("run", "a.json", "plan.json")])
def test_a_place_that_cannot_be_written_is_refused_before_any_work(cli, write, command):
    write("{}", "a.json")
    ran = cli(*command, "--code", "absent:TASKS", "--out", "a.json/inside/out")
    assert ran.returncode == 2
    assert "a.json: is not a folder that can be written in" in ran.stderr
