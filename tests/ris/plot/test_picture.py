import pytest

import offloom


@pytest.mark.parametrize(
    ("method", "options"),
    [("planner", {}), ("all-local", {}), ("fast", {"users": 90, "deadline_scale": 0.2})],
)
def test_the_picture_shows_every_latency(tmp_path, method, options):
    plan = offloom.plan(offloom.generate("ris", 7, **options), method)
    bars = plan.plot(tmp_path / "plan.png").axes[0].collections[2].get_paths()
    ends_s = [bar.vertices[:, 0].max() / 1e3 for bar in bars]
    assert ends_s == pytest.approx(list(plan.metrics["latency_s"].values()))
    assert (tmp_path / "plan.png").read_bytes().startswith(b"\x89PNG")
