import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

import offloom
from offloom.papers import verdicts
from offloom.papers.claims import FAILS, HOLDS, of_our_variant
from offloom.papers.experiment import Trained
from offloom.papers.listing import PAPERS, experiments_of
from offloom.papers.runs import Runs

VERSION_1 = Path(__file__).with_name("reproduction-version-1.json")


@pytest.mark.parametrize("paper", PAPERS)
def test_the_long_run_names_only_claims_that_exist(paper):
    experiments = experiments_of(paper, None, "long")
    claims = [(x.name, claim.text, claim.variant) for x in experiments for claim in x.claims]
    assert len({claim[:2] for claim in claims}) == len(claims)
    path = verdicts.long_run_path(paper)
    assert path.with_name("budgets.py").exists()
    stored = verdicts.read_long_run(path)
    assert {(row["experiment"], row["claim"], row["variant"]) for row in stored} <= set(claims)
    assert not stored or json.loads(path.read_text())["preset"] not in verdicts.SMALL_PRESETS


def test_variants_are_counted_apart_and_the_long_run_stands_beside(tmp_path, monkeypatch):
    [table] = experiments_of("sage", "table-3", "tiny")
    table.claims[2:] = of_our_variant(table.claims[2:])
    monkeypatch.setattr("offloom.papers.reproduce.experiments_of", lambda *_: [table])
    known = [{"experiment": "table-3", "claim": table.claims[0].text, "verdict": FAILS}]
    stored = {"version": 2, "paper": "sage", "preset": "long", "claims": known}
    (tmp_path / "long.json").write_text(json.dumps(stored))
    monkeypatch.setattr(verdicts, "long_run_path", lambda paper: tmp_path / "long.json")
    folder = tmp_path / "sage-table-3-tiny"
    folder.mkdir()
    shutil.copy(VERSION_1, folder / "reproduction.json")

    found = offloom.reproduce("sage", "table-3", out=tmp_path, preset="tiny", workers=1)
    record = json.loads((folder / "reproduction.json").read_text())
    for rows in (found.claims, pd.read_csv(folder / "claims.csv"), pd.DataFrame(record["claims"])):
        assert list(rows["variant"]) == [False, False, True]
        assert list(rows["long_run"]) == [FAILS, "no long run yet", "no long run yet"]
    assert record["counts"] == found.counts
    assert [sum(found.counts[key].values()) for key in ("paper", "variants")] == [2, 1]
    assert "our own variants, 1 in all" in found.report.sections[0].parts[0]
    theirs, ours = (x for x in found.report.sections[1].parts if "claims" in getattr(x, "name", ""))
    assert (len(theirs.rows), len(ours.rows), theirs.columns[-1]) == (2, 1, "long run")
    assert (folder / "earlier/1/reproduction.json").read_bytes() == VERSION_1.read_bytes()


def test_counts_read_as_a_sentence():
    rows = [{"variant": False, "verdict": verdict} for verdict in (HOLDS, HOLDS, FAILS)]
    assert verdicts.count_sentences(rows).startswith("The paper's claims, 3 in all: 2 hold, 1 fail")


def test_resume_finds_a_run_from_before_a_setting_was_added(tmp_path):
    from offloom.dispatch.training.recipes import RECIPES

    def store(name, finished=True, **changes):
        settings = RECIPES["sage"].configure("paper").model_dump(mode="json") | changes
        del settings["scan_actions"]
        folder = tmp_path / "runs/dispatch-old" / name
        folder.mkdir(parents=True)
        record = {"version": 2, "id": "a", "problem": "dispatch", "method": "sage", "seed": 0}
        record |= {"instances": [], "settings": settings, "device": "cpu", "versions": {}}
        (folder / "run.json").write_text(json.dumps(record))
        if finished:
            (folder / "policy.json").touch()
        return folder

    wanted = store("sage-a-0")
    store("sage-b-0", finished=False), store("sage-c-0", batch=7), store("sage-d-0", unknown=1)
    trained = Trained("sage", 2, "paper")
    first, second = Runs("dispatch", tmp_path, resume=True).folders(trained)
    assert first == wanted
    assert not second.exists()
    assert not Runs("dispatch", tmp_path).folders(trained)[0].exists()
