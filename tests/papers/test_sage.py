import itertools
import json

import numpy as np
import pytest

import offloom
from offloom.dispatch.methods.strategies import DYNAMIC_CAP, task_places
from offloom.dispatch.model.pairs import best_pairs, chains_of
from offloom.papers import runs
from offloom.papers.listing import experiments_of
from offloom.papers.sage.solver import true_optimum

NAMES = [*(f"table-{n}" for n in (2, 3, *range(7, 16))), *(f"figure-{n}" for n in (4, 5, 6))]


def test_every_experiment_runs_and_shared_runs_are_trained_once(tiny, tmp_path, monkeypatch):
    table = tiny("sage", NAMES)["table-7"]
    rows = {row[0]: row for row in table.rows}
    assert rows["sage in the paper"][3].mean == 2.878
    own = offloom.compare("dispatch", ["planner"], cases=6, seed=1_000_002)
    assert rows["planner"][3] == own.estimate("planner", "reward")
    # SAGE, MAPPO, an encoder, a cap, a penalty and two scans.
    assert len(list(tmp_path.glob("runs/*/*/policy.onnx"))) == 7
    monkeypatch.setattr(runs, "train", None)
    again = offloom.reproduce("SAGE", "Table 7", out=tmp_path, preset="tiny", workers=1)
    assert again.report.sections[1].parts[0] == table
    assert "were finished before and are reused" in again.report.sections[0].parts[-1]
    stored = json.loads((tmp_path / again.name / "reproduction.json").read_text())["reused"]
    assert stored["runs"]["finished"] == stored["runs"]["needed"] > 0
    assert stored["cases"]["table-7"]["planner"] == 6
    assert any("Reused" in str(part) for part in again.report.sections[1].parts)
    own_functions = offloom.reproduce("sage", "table-3", out=tmp_path, preset="tiny", workers=1)
    assert "optimum" in own_functions.report.sections[1].parts[-1].partition("Reused")[2]

    monkeypatch.setattr(runs, "digest", lambda code: "edited")
    with pytest.raises(TypeError):  # It trains anew.
        offloom.reproduce("sage", "table-7", out=tmp_path, preset="tiny", workers=1)
    asked = offloom.reproduce(
        "sage", "table-7", out=tmp_path, preset="tiny", resume=True, workers=1
    )
    assert "from other code" in asked.report.sections[0].parts[-1]


@pytest.mark.parametrize("seed", range(6))
def test_the_true_optimum_of_table_3_equals_enumeration(seed):
    instance = offloom.generate("dispatch", seed, executors=5, tasks=3, scenario="HD")
    pairs, budget = best_pairs(instance.arrays, False, 0.2, 0.0), 2 + seed % 3
    places, best = task_places(instance.arrays, DYNAMIC_CAP), 0
    for task_of in map(np.array, itertools.product(range(-1, 3), repeat=5)):
        sent = np.flatnonzero(task_of >= 0)
        fits = (np.bincount(task_of[sent], minlength=3) <= places).all()
        if fits and len(sent) <= budget and pairs.score[sent, task_of[sent]].all():
            found = offloom.dispatch.evaluate(instance, chains_of(pairs, task_of))
            best = max(best, found.expected_weight)
    assert true_optimum(budget, instance, None).metrics["expected_weight"] == pytest.approx(best)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("saga", None, "quick"), "did you mean 'sage'"),
        (("sage", "tabel-7", "quick"), "did you mean 'table-7'"),
        (("sage", None, "quik"), "did you mean 'quick'"),
    ],
)
def test_a_mistyped_request_gets_the_nearest_name(arguments, message):
    with pytest.raises(offloom.InputError, match=message):
        experiments_of(*arguments)


@pytest.mark.parametrize("preset", ["tiny", "quick", "long", "paper"])
def test_only_the_papers_own_settings_count_as_its_schedule(preset):
    from offloom.dispatch.training.recipes import RECIPES

    on_schedule = set()
    for experiment in experiments_of("sage", None, preset):
        for trained in (arm.method for arm in experiment.arms if arm.seeds):
            settings = RECIPES[trained.method].configure(trained.preset, trained.settings)
            assert not getattr(settings, "varied_envs", 0)
            assert trained.seeds >= 3 or preset in ("tiny", "quick")
            if trained.paper_schedule:
                on_schedule.add(experiment.name)
                assert (settings.envs, settings.learning_rate, settings.anneal) == (1, 3e-4, False)
                lengths = {"sage": [(8_000, None), (None, 57_000)], "mappo": [(5_000, None)]}
                assert (settings.episodes, settings.steps) in lengths[trained.method]
    main = {"table-7", "table-8", "table-9", "table-10", "figure-5", "figure-6"}
    assert (main <= on_schedule) == bool(on_schedule) == (preset in ("long", "paper"))
