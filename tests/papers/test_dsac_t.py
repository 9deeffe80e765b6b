import json

from offloom.papers.dsac_t.budgets import BUDGETS
from offloom.papers.listing import experiments_of
from offloom.ris.training.recipes import RECIPES


def test_every_experiment_runs_on_the_mended_interface(tiny, tmp_path):
    rows = tiny("dsac-t", ["table-1", "figure-3", "figure-4"])["table-1"].rows
    assert ["equivariant", "dsac-t in the paper", None, None, -2.828, 0.8167, 26.7] in rows
    runs = [json.loads(file.read_text())["settings"] for file in tmp_path.glob("runs/*/*/run.json")]
    assert {(run["interface"], run["pools"], run["scaling"]) for run in runs} == {
        ("paper", "caps", "both")
    }
    assert {run["network"] for run in runs} == {"auto", "flat"}


def test_the_long_runs_are_those_of_the_recipes_presets():
    for arms in BUDGETS["long"].learner_arms().values():
        for method, arm in arms.items():
            configure, trained = RECIPES[method].configure, arm.method
            assert configure(trained.preset, trained.settings) == configure(trained.preset)


def test_claims_have_three_seeds_and_only_the_main_network_counts_for_the_paper():
    for experiment in experiments_of("dsac-t", None, "long"):
        for claim in experiment.claims:
            learned = [x.arm.method for x in claim.rests_on if x.arm.seeds]
            assert all(each.seeds >= 3 for each in learned)
            assert claim.variant == any(each.preset != "quick" for each in learned)
