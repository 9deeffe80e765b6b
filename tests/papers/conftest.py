import pandas as pd
import pytest

import offloom
from offloom.papers.claims import VERDICTS
from offloom.papers.listing import experiments_of, find_paper
from offloom.study.output.content import Sheet


@pytest.fixture
def tiny(tmp_path):
    """Run all of a paper's experiments, and check what every paper's output must have."""

    def run(paper, names):
        for preset in find_paper(paper).budgets:
            assert {each.name for each in experiments_of(paper, None, preset)} == set(names)
        found = offloom.reproduce(paper, out=tmp_path, preset="tiny", workers=1)
        folder = tmp_path / found.name
        assert set(found.claims["experiment"]) == set(names)
        assert set(found.claims["verdict"]) <= set(VERDICTS)
        for name in names:
            cases = pd.read_csv(folder / f"{name}.csv")
            assert cases["error"].isna().all()
            assert (folder / f"{name}.tex").exists() or (folder / f"{name}.pdf").exists()
        assert (folder / "report.html").stat().st_size > 10_000
        parts = (part for section in found.report.sections for part in section.parts)
        return {part.name: part for part in parts if isinstance(part, Sheet)}

    return run
