def test_every_experiment_runs_under_both_forms_of_fairness(tiny):
    sheets = tiny("rmappo", [*(f"figure-{n}" for n in range(5, 12)), "prediction"])
    assert {row[1] for row in sheets["figure-11-table"].rows} == {
        "none",
        "running-average",
        "alpha",
    }
    error_m = {row[0]: row[5].mean for row in sheets["prediction"].rows}
    assert error_m["line through the true track"] < error_m["filter"] < error_m["last position"]
